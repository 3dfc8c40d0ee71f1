//! This rank's place in its launch. A chip that C code describes has no launcher.

#[cfg(feature = "rt")]
pub use moc_rt::program;

#[cfg(not(feature = "rt"))]
pub fn program() -> usize {
    0
}

/// Its machine's name and lowest rank, unless all ranks are on one chip.
pub fn machine() -> Option<(&'static str, usize)> {
    #[cfg(feature = "rt")]
    return moc_rt::machine().map(|machine| (machine.name, machine.first_rank));
    #[cfg(not(feature = "rt"))]
    None
}

/// Takes leave of the launcher and the other ranks, so that the program may end in any way. A spawned
/// core still has to give itself back, and leaves when it has.
///
/// # Safety
///
/// MPI has stopped, so that no call sends or receives any more.
#[cfg_attr(not(feature = "rt"), allow(unused_variables))]
pub unsafe fn leave(has_universe: bool) {
    #[cfg(feature = "rt")]
    if !has_universe || moc_rt::boot_count() == 0 {
        // SAFETY: MPI has stopped, and only a spawned core has more to say.
        unsafe { moc_rt::leave() };
    }
}
