//! From a device's name to a running kernel.

use std::io::{self, Error, ErrorKind};

use moc_hal::Hal;
use moc_kernel::{Capacity, Communicator, Config, Kernel, StartError};

use crate::bell::Bell;
use crate::port::Port;
use crate::uio::{Mailbox, Uio};

/// The communicator of all ranks.
pub type World<C> = Communicator<C, Port>;

/// Makes this process `rank` of `ranks`, on the UIO device called `name`, until it ends. It waits
/// for no peer.
///
/// The device's first mapping is the mailbox. Its second is the block that the firmware gives
/// [`SharedRam`](moc_hal::SharedRam).
///
/// The process claims the device with a lock on its file, so containers have to share that file and
/// not each make their own.
///
/// # Errors
///
/// Each error's text says what to do.
///
/// | kind | cause |
/// |---|---|
/// | `NotFound` | there is no such device |
/// | `PermissionDenied` | this user may not open it |
/// | `ResourceBusy` | a process, perhaps this one, is already its rank |
/// | `InvalidInput` | its memory is too small, its node lacks something, or `C` has no such rank |
pub fn start<C: Config>(
    name: &str,
    rank: usize,
    ranks: usize,
    mailbox: impl Mailbox,
) -> io::Result<World<C>> {
    let most = C::Ranks::N;
    if rank >= ranks || ranks > most {
        return Err(Error::new(ErrorKind::InvalidInput, StartError::Ranks { rank, ranks, most }));
    }
    let port = open(name, [rank, ranks], moc_kernel::shared_bytes::<C>(ranks), mailbox)?;
    if !(port.window(0).base | port.window(0).len).is_multiple_of(C::LINE) {
        let advice = format!(
            "the shared memory of {name:?} does not divide into {ranks} aligned windows: make its size a multiple of {} bytes and of a page",
            ranks * C::LINE
        );
        return Err(Error::new(ErrorKind::InvalidInput, advice));
    }
    Kernel::start(Box::leak(Box::new_uninit()), port)
        .map_err(|error| Error::new(ErrorKind::InvalidInput, error))
}

/// The port for a rank and a number of ranks, with at least `needed` bytes of memory.
pub(crate) fn open(
    name: &str,
    place: [usize; 2],
    needed: usize,
    mailbox: impl Mailbox,
) -> io::Result<Port> {
    let (uio, memory) = Uio::open(name, needed, mailbox)?;
    // SAFETY: the device tree has set the memory aside for MOC, and the claim keeps other kernels
    // off the device. Safe code cannot install a signal's handler.
    Ok(unsafe { Port::new(memory, place, Bell::new(uio)?, |run| run()) })
}
