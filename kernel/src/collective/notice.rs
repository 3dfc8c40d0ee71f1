//! The empty messages by which members tell each other that they have left, or are recovering.

use moc_hal::Hal;

use crate::buffer::Readable;
use crate::config::{Config, Peer};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::names::{Owner, Status};
use crate::operation::Running;
use crate::send::{Loan, Mode, Sendable};
use crate::wire::envelope::Label;

/// Starts one as a request.
pub(super) fn start<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    peer: Peer<C>,
    label: Label,
    mode: Mode,
) -> Result<Running<'_, C, H>, Error> {
    let message = Sendable::new(Readable::EMPTY, label, peer, mode, Owner::CALLER);
    Running::send(kernel, Loan::checked(&message).ok_or(Error::TooLong)?)
}

/// Sends one in a `mode` that copies it, so that nothing has to wait.
pub(super) fn send<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    peer: Peer<C>,
    label: Label,
    mode: Mode,
) -> Result<(), Error> {
    start(kernel, peer, label, mode)?.finish(&mut { Status::EMPTY })
}
