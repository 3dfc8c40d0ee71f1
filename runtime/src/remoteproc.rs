//! What a program needs to speak RPMsg to Linux on the board `remoteproc`.

use moc_board::remoteproc::{BASE, BASE_IN_LINUX, KICKS, RPMSG};

/// Where Linux puts the rings and their buffers, and how it is kicked.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Remoteproc {
    /// The address of that memory. It is not cached, and the runtime keeps nothing in it.
    pub ram: usize,
    /// Its bytes.
    pub len: usize,
    /// The physical address at which Linux sees it.
    pub ram_in_linux: u64,
    /// What the port's doorbell is rung with to kick ring 0 and ring 1.
    pub kicks: [usize; 2],
}

/// Describes the link to Linux. It ends the run on any board but `remoteproc`, and on any rank but 0.
pub fn remoteproc() -> Remoteproc {
    if !cfg!(board = "remoteproc") || crate::rank() != 0 {
        crate::life::fail(1, format_args!("has no Linux beside it, as rank 0 of remoteproc has"));
    }
    Remoteproc {
        ram: BASE + RPMSG.start,
        len: RPMSG.len(),
        ram_in_linux: (BASE_IN_LINUX + RPMSG.start) as u64,
        kicks: KICKS,
    }
}
