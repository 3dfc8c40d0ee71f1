//! The kernel without borrows, for `moc-mpi` alone: it may change in any release.
//!
//! The caller answers for every [`Buffer`]: it stays valid, and for a receive writable and left
//! alone, until the call returns or its [`Handle`] is finished.

use moc_hal::{Deadline, Hal};

pub use crate::buffer::{Buffer, Listed, Walk};
use crate::collective::root_index;
pub use crate::collective::{Blocks, Reduction};
use crate::comm::Communicator;
use crate::config::{Config, Id, Peer};
use crate::error::Error;
use crate::kernel::{Kernel, RequestKey};
use crate::names::{Owner, Rank, Status, Tag};
use crate::operation::{self, Running};
use crate::recv::{Receive, Target};
use crate::send;

/// A request under way. It belongs to the kernel that made it, until it is finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(4))]
pub enum Handle {
    /// A send that ended as it started. It holds nothing, and need not be finished.
    Sent,
    /// A send, by its peer and its ID.
    Send(u8, u16),
    /// A receive, by its index.
    Receive(u16),
}

impl Handle {
    #[inline(always)]
    fn of<C: Config>(handle: operation::Handle<C>) -> Self {
        match handle {
            operation::Handle::Sent => Self::Sent,
            operation::Handle::Send(peer, id) => Self::Send(peer.index() as u8, id.index() as u16),
            operation::Handle::Receive(key) => Self::Receive(key.index() as u16),
        }
    }

    #[inline(always)]
    fn typed<C: Config>(self) -> Option<operation::Handle<C>> {
        Some(match self {
            Self::Sent => operation::Handle::Sent,
            Self::Send(peer, id) => operation::Handle::Send(
                Peer::<C>::checked(peer.into())?,
                Id::<C>::checked(id.into())?,
            ),
            Self::Receive(index) => {
                operation::Handle::Receive(RequestKey::<C>::checked(index.into())?)
            }
        })
    }
}

/// When a send ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// When its buffer may be used again.
    Standard,
    /// When it has been received.
    Synchronous,
}

/// A status for a raw call to fill in.
pub const BLANK: Status = Status::EMPTY;

/// Waits, making progress, until `ready` or the deadline. `ready` may call the kernel.
pub fn wait<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    deadline: Deadline,
    ready: &mut dyn FnMut() -> bool,
) -> bool {
    kernel.wait_until(deadline, None, ready)
}

/// A communicator's raw calls.
pub struct Raw<'a, C: Config, H: Hal + 'static>(pub &'a Communicator<C, H>);

#[allow(clippy::missing_safety_doc, reason = "the module states the one contract")]
impl<C: Config, H: Hal> Raw<'_, C, H> {
    /// [`Communicator::send`].
    #[inline(always)]
    pub unsafe fn send(
        &self,
        to: Rank,
        tag: Tag,
        buffer: Buffer,
        deadline: Deadline,
    ) -> Result<(), Error> {
        // SAFETY: the module's contract.
        unsafe { self.0.send_buffer(to, tag, buffer, send::Mode::Standard, deadline) }
    }

    /// [`Communicator::receive`]. It fills in `status` for a truncated message too.
    #[inline(always)]
    pub unsafe fn receive(
        &self,
        from: Option<Rank>,
        tag: Option<Tag>,
        buffer: Buffer,
        deadline: Deadline,
        status: &mut Status,
    ) -> Result<(), Error> {
        // SAFETY: the module's contract.
        let result = unsafe { self.0.receive_buffer(from, tag, buffer, deadline) };
        self.fill(result, status)
    }

    #[inline(always)]
    fn fill(&self, result: Result<Status, Error>, status: &mut Status) -> Result<(), Error> {
        *status = match result {
            Ok(found) => found,
            Err(Error::Truncated) => self.0.last_truncated().unwrap_or(BLANK),
            Err(_) => BLANK,
        };
        result.map(drop)
    }

    /// Sends a message that fits an envelope if it can leave at once, and says whether it did.
    #[inline(always)]
    pub unsafe fn send_at_once(&self, to: Rank, tag: Tag, buffer: Buffer) -> bool {
        let message = self.0.group().message(to, tag, buffer, send::Mode::Immediate);
        let Some(message) = message.ok().filter(|message| message.may_be_eager()) else {
            return false;
        };
        // SAFETY: the module's contract.
        unsafe { self.0.kernel().send(&message) }.is_ok()
    }

    /// Starts a send, or fails with no effect.
    #[inline]
    pub unsafe fn start_send(
        &self,
        to: Rank,
        tag: Tag,
        buffer: Buffer,
        mode: Mode,
    ) -> Result<Handle, Error> {
        let mode =
            if mode == Mode::Synchronous { send::Mode::Synchronous } else { send::Mode::Request };
        let message = self.0.group().message(to, tag, buffer, mode)?;
        // SAFETY: the module's contract.
        unsafe { operation::Handle::send(self.0.kernel(), &message) }.map(Handle::of)
    }

    /// Starts a receive, or fails with no effect.
    #[inline(always)]
    pub unsafe fn start_receive(
        &self,
        from: Option<Rank>,
        tag: Option<Tag>,
        buffer: Buffer,
    ) -> Result<Handle, Error> {
        let op = Receive::new(self.0.group().filter(from, tag)?, buffer, Target::Borrowed);
        // SAFETY: the module's contract.
        unsafe { operation::Handle::receive(self.0.kernel(), op, Owner::CALLER) }.map(Handle::of)
    }

    #[inline(always)]
    unsafe fn running(&self, handle: Handle) -> Running<'_, C, H> {
        // SAFETY: the module's contract.
        unsafe { handle.typed().unwrap_or(operation::Handle::Sent).on(self.0.kernel()) }
    }

    /// Whether an unfinished handle's request has ended. It makes no progress.
    #[inline(always)]
    pub unsafe fn has_ended(&self, handle: Handle) -> bool {
        // SAFETY: the module's contract.
        unsafe { self.running(handle) }.has_ended()
    }

    /// [`Request::cancel`](crate::Request::cancel), on an unfinished handle.
    pub unsafe fn cancel(&self, handle: Handle) {
        // SAFETY: the module's contract.
        unsafe { self.running(handle) }.cancel();
    }

    /// Finishes a handle of this communicator's, giving its request up if it has not ended. A
    /// receive that has consumed a message fills in `status`, even if it was truncated.
    #[inline(always)]
    pub unsafe fn finish(&self, handle: Handle, status: &mut Status) -> Result<(), Error> {
        // SAFETY: the module's contract.
        let result = unsafe { self.running(handle) }.finish(status);
        *status = self.0.group().localise(*status);
        result
    }

    /// [`Communicator::broadcast`]. The root's buffer is only read.
    pub unsafe fn broadcast(
        &self,
        root: Rank,
        buffer: Buffer,
        deadline: Deadline,
    ) -> Result<(), Error> {
        let root = root_index(self.0.group(), root)?;
        // SAFETY: the module's contract.
        self.0.collective(deadline, async |run| unsafe { run.broadcast(root, buffer) }.await)
    }

    /// [`Communicator::reduce`]. The root's `output` is as long as `input`, and may be the same.
    pub unsafe fn reduce(
        &self,
        root: Rank,
        input: Buffer,
        output: Buffer,
        how: Reduction<'_>,
        deadline: Deadline,
    ) -> Result<(), Error> {
        let root = root_index(self.0.group(), root)?;
        self.0.collective(deadline, async |run| {
            // SAFETY: the module's contract.
            unsafe { run.reduce(root, input, output, how) }.await
        })
    }

    /// [`Communicator::all_reduce`], in place if `input` is `None`.
    pub unsafe fn all_reduce(
        &self,
        input: Option<Buffer>,
        output: Buffer,
        how: Reduction<'_>,
        deadline: Deadline,
    ) -> Result<(), Error> {
        // SAFETY: the module's contract.
        self.0.collective(deadline, async |run| unsafe { run.all_reduce(input, output, how) }.await)
    }

    /// [`Communicator::reduce_scatter`] with `len(r)` bytes for rank `r`. The lengths add up to
    /// `input`'s, and `output` holds this rank's; it may be `input`.
    pub unsafe fn reduce_scatter(
        &self,
        input: Buffer,
        output: Buffer,
        len: &dyn Fn(usize) -> usize,
        how: Reduction<'_>,
        deadline: Deadline,
    ) -> Result<(), Error> {
        self.0.collective(deadline, async |run| {
            // SAFETY: the module's contract.
            unsafe { run.reduce_scatter(input, output, len, how) }.await
        })
    }

    /// [`Communicator::scan`] or [`Communicator::exclusive_scan`]. `output` is as long as `input`,
    /// and may be the same.
    pub unsafe fn scan(
        &self,
        input: Buffer,
        output: Buffer,
        exclusive: bool,
        how: Reduction<'_>,
        deadline: Deadline,
    ) -> Result<(), Error> {
        self.0.collective(deadline, async |run| {
            // SAFETY: the module's contract.
            unsafe { run.scan(input, output, exclusive, how) }.await
        })
    }

    /// [`Communicator::gather`]. `own` is `None` only on a root whose block is in place, and only
    /// the root's `blocks` are used. `even` says, on all ranks, that all blocks have one length.
    pub unsafe fn gather(
        &self,
        root: Rank,
        own: Option<Buffer>,
        blocks: Blocks<'_>,
        even: bool,
        deadline: Deadline,
    ) -> Result<(), Error> {
        let root = root_index(self.0.group(), root)?;
        self.0.collective(deadline, async |run| {
            // SAFETY: the module's contract.
            unsafe { run.gather(root, own, blocks, even) }.await
        })
    }

    /// [`Communicator::scatter`], with the arguments of [`gather`](Self::gather).
    pub unsafe fn scatter(
        &self,
        root: Rank,
        blocks: Blocks<'_>,
        own: Option<Buffer>,
        even: bool,
        deadline: Deadline,
    ) -> Result<(), Error> {
        let root = root_index(self.0.group(), root)?;
        self.0.collective(deadline, async |run| {
            // SAFETY: the module's contract.
            unsafe { run.scatter(root, blocks, own, even) }.await
        })
    }

    /// [`Communicator::all_gather`], in place if `own` is `None`.
    pub unsafe fn all_gather(
        &self,
        own: Option<Buffer>,
        blocks: Blocks<'_>,
        deadline: Deadline,
    ) -> Result<(), Error> {
        // SAFETY: the module's contract.
        self.0.collective(deadline, async |run| unsafe { run.all_gather(own, blocks) }.await)
    }

    /// [`Communicator::all_to_all`], in place if `outgoing` is `None`. `even` is as for
    /// [`gather`](Self::gather).
    pub unsafe fn all_to_all(
        &self,
        outgoing: Option<Blocks<'_>>,
        incoming: Blocks<'_>,
        even: bool,
        deadline: Deadline,
    ) -> Result<(), Error> {
        self.0.collective(deadline, async |run| {
            // SAFETY: the module's contract.
            unsafe { run.all_to_all(outgoing, incoming, even) }.await
        })
    }
}
