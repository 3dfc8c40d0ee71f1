//! The empty messages by which members tell each other that they have left, or are recovering.

use moc_hal::Hal;

use crate::buffer::Buffer;
use crate::config::{Config, Peer};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::names::{Owner, Status};
use crate::operation::Handle;
use crate::send::{Message, Mode};
use crate::wire::envelope::Label;

/// Starts one as a request.
pub(super) fn start<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    peer: Peer<C>,
    label: Label,
    mode: Mode,
) -> Result<Handle<C>, Error> {
    let message = Message { buffer: Buffer::EMPTY, label, peer, mode, owner: Owner::CALLER };
    // SAFETY: the buffer is empty.
    unsafe { Handle::send(kernel, &message) }
}

/// Sends one in a `mode` that copies it, so that nothing has to wait.
pub(super) fn send<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    peer: Peer<C>,
    label: Label,
    mode: Mode,
) -> Result<(), Error> {
    let handle = start(kernel, peer, label, mode)?;
    // SAFETY: it is new, and is forgotten here.
    unsafe { handle.on(kernel) }.finish(&mut { Status::EMPTY })
}
