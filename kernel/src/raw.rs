//! The kernel without borrows, for `moc-mpi` alone: it may change in any release.
//!
//! The caller answers for every [`Buffer`]: it stays valid, and for a receive writable and left
//! alone, until the call returns or its [`Handle`] is finished.

use moc_hal::{Deadline, Hal};

pub use crate::buffer::{Buffer, Listed, Walk};
use crate::collective::root_index;
pub use crate::collective::{Blocks, Reduction};
use crate::comm::Communicator;
use crate::config::Config;
use crate::engine::{Flags, Kind, Ticket};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::names::{Rank, Status, Tag};

/// A request under way. It belongs to the kernel that made it, until it is finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle(Ticket);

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
    kernel.wait(deadline, None, ready)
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
        unsafe { self.0.send_buffer(to, tag, buffer, deadline) }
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
        let (result, found) = unsafe { self.0.receive_buffer(from, tag, buffer, deadline) };
        *status = found;
        result
    }

    /// Sends a small message by the short way, and says whether it did.
    #[inline(always)]
    pub unsafe fn send_at_once(&self, to: Rank, tag: Tag, buffer: Buffer) -> bool {
        // SAFETY: the module's contract.
        unsafe { self.0.send_short::<false>(to, tag, buffer) }
    }

    /// Receives a small message by the short way, if it is there.
    #[inline(always)]
    pub unsafe fn receive_at_once(
        &self,
        from: Option<Rank>,
        tag: Option<Tag>,
        buffer: Buffer,
    ) -> Option<Status> {
        // SAFETY: the module's contract.
        unsafe { self.0.receive_at_once(from, tag, buffer) }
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
        let flags = if mode == Mode::Synchronous { Flags::SYNCHRONOUS } else { Flags::empty() };
        // SAFETY: the module's contract.
        unsafe { self.0.start_send(to, tag, buffer, flags, 0) }.map(Handle)
    }

    /// Starts a receive, or fails with no effect.
    #[inline(always)]
    pub unsafe fn start_receive(
        &self,
        from: Option<Rank>,
        tag: Option<Tag>,
        buffer: Buffer,
    ) -> Result<Handle, Error> {
        let call = self.0.group.receiving(from, tag, buffer, Flags::empty())?;
        // SAFETY: the module's contract.
        self.0
            .kernel
            .with(
                #[inline(always)]
                |engine| unsafe { engine.post(&call) },
            )
            .map(Handle)
    }

    /// Whether an unfinished handle's request has ended. It makes no progress.
    #[inline]
    pub unsafe fn has_ended(&self, handle: Handle) -> bool {
        self.0.kernel.with(|engine| engine.is_finished(handle.0))
    }

    /// Finishes a receive of this communicator's, if it has its whole message.
    #[inline(always)]
    pub unsafe fn collect(&self, handle: Handle) -> Option<Status> {
        let status = self.0.kernel.with(
            #[inline(always)]
            |engine| engine.collect(handle.0),
        );
        status.map(|status| self.0.group.localise(status))
    }

    /// [`Request::cancel`](crate::Request::cancel), on an unfinished handle.
    pub unsafe fn cancel(&self, handle: Handle) {
        self.0.kernel.with(|engine| engine.cancel(handle.0));
    }

    /// Finishes a handle of this communicator's, giving its request up if it has not ended. A
    /// receive that was matched fills in `status`, even if it was truncated.
    #[inline]
    pub unsafe fn finish(&self, handle: Handle, status: &mut Status) -> Result<(), Error> {
        let result = self.0.kernel.with(|engine| engine.finish(handle.0, status));
        if handle.0.kind == Kind::Receive {
            *status = self.0.group.localise(*status);
        }
        result
    }

    /// [`Communicator::broadcast`]. The root's buffer is only read.
    pub unsafe fn broadcast(
        &self,
        root: Rank,
        buffer: Buffer,
        deadline: Deadline,
    ) -> Result<(), Error> {
        let root = root_index(&self.0.group, root)?;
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
        let root = root_index(&self.0.group, root)?;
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
        let root = root_index(&self.0.group, root)?;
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
        let root = root_index(&self.0.group, root)?;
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
