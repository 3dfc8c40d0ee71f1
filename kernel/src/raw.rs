//! The kernel without borrows, for `moc-mpi` alone: it may change in any release.
//!
//! The caller answers for every [`Buffer`]: it stays valid, and for a receive writable and left
//! alone, until the call returns or its [`Handle`] is finished.

use moc_hal::{Deadline, Hal, Table};

pub use crate::buffer::{Buffer, Listed, Walk};
pub use crate::collective::{Blocks, Drives, Half, Members, Reduction, Run, Stepped, block_on};
use crate::comm::Communicator;
pub use crate::config::Background;
use crate::config::{Config, Id, Peer};
use crate::error::{End, Error};
use crate::kernel::{Kernel, RequestKey};
use crate::names::{Owner, Rank, Status, Tag};
use crate::operation::{self, Running, Sending};
use crate::recv::{Receive, Target};
pub use crate::remote::{Place, Remote};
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

/// A rank in the world to which a send waits for a table, and that table.
#[inline]
pub fn first_in_line<C: Config, H: Hal>(kernel: &Kernel<C, H>) -> Option<(Rank, Table)> {
    kernel.with(|engine| engine.first_in_line()).map(|(peer, table)| (Rank::of(peer), table))
}

/// Ends the sleep of this core's tasks, for something that no peer will ring for.
pub fn wake_tasks<C: Config, H: Hal>(kernel: &Kernel<C, H>) {
    kernel.port().wake_tasks();
}

/// A communicator's raw calls.
pub struct Raw<'a, C: Config, H: Hal + 'static>(pub &'a Communicator<C, H>);

#[allow(clippy::missing_safety_doc, reason = "the module states the one contract")]
impl<'a, C: Config, H: Hal> Raw<'a, C, H> {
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
        self.describe(result, status)
    }

    #[inline(always)]
    fn describe(&self, result: Result<Status, Error>, status: &mut Status) -> Result<(), Error> {
        *status = match result {
            Ok(found) => found,
            Err(Error::Truncated) => self.0.last_truncated().unwrap_or(BLANK),
            Err(_) => BLANK,
        };
        result.map(drop)
    }

    /// Sends a copy of a message if that can leave at once, and says whether it did.
    #[inline(always)]
    pub unsafe fn send_at_once(&self, to: Rank, tag: Tag, buffer: Buffer) -> bool {
        let message = self.0.group().message(to, tag, buffer, send::Mode::Standard);
        // SAFETY: the module's contract.
        message.is_ok_and(|message| unsafe { self.0.kernel().send_now(&message) })
    }

    /// Starts a send, or fails with no effect. If a table is full it waits in `place`, which must not
    /// move from then on, and there is no handle yet.
    #[inline]
    pub unsafe fn start_send(
        &self,
        (to, tag): (Rank, Tag),
        buffer: Buffer,
        mode: Mode,
        place: &mut Option<Queued<'a, C, H>>,
    ) -> Result<Option<Handle>, Error> {
        let mode =
            if mode == Mode::Synchronous { send::Mode::Synchronous } else { send::Mode::Standard };
        let (kernel, message) = (self.0.kernel(), self.0.group().message(to, tag, buffer, mode)?);
        // SAFETY: the module's contract, and the caller's promise.
        unsafe {
            match kernel.send(&message) {
                full @ Err(End::NoId | End::NoBlock) => {
                    place.insert(Queued(Sending::new(kernel, &message, full))).0.enlist();
                    Ok(None)
                }
                Err(end) => Err(end.error(Rank::of(message.peer), 0)),
                Ok(started) => {
                    Ok(Some(Handle::of(operation::Handle::started(message.peer, started))))
                }
            }
        }
    }

    /// Takes the message that a probe has just found out of the matching. The receive is started, and
    /// goes on once it has been given a buffer by [`fill`](Self::fill).
    pub fn claim(&self, found: Status) -> Result<Handle, Error> {
        let filter = self.0.group().filter(Some(found.source), Some(found.tag))?;
        let op = Receive::new(filter, Buffer::EMPTY, Target::View);
        // SAFETY: it has no buffer.
        unsafe { operation::Handle::receive(self.0.kernel(), op, Owner::CALLER) }.map(Handle::of)
    }

    /// See [`claim`](Self::claim).
    pub unsafe fn fill(&self, handle: Handle, buffer: Buffer) {
        // SAFETY: the module's contract.
        unsafe { self.running(handle).fill(buffer) }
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

    /// A communicator of these ranks from which to make a [`subgroup`](Communicator::subgroup),
    /// whichever of them have restarted before. It shares the world's context, and involves no
    /// other rank.
    pub fn afresh(&self, ranks: &[Rank]) -> Result<Communicator<C, H>, Error> {
        self.0.afresh(ranks)
    }

    /// Starts the next collective.
    #[inline(always)]
    pub fn begin<D: Drives>(&self, driver: D) -> Result<Run<'a, C, H, D>, Error> {
        self.0.begin(driver)
    }

    /// Starts a collective outside the sequence. The members tell it from others by its `number`.
    pub fn begin_numbered<D: Drives>(
        &self,
        number: u32,
        driver: D,
    ) -> Result<Run<'a, C, H, D>, Error> {
        self.0.begin_numbered(number, driver)
    }
}

/// The place of a send that has found a table full. Dropping it takes the send back.
pub struct Queued<'a, C: Config, H: Hal + 'static>(Sending<'a, C, H>);

impl<C: Config, H: Hal> Queued<'_, C, H> {
    /// The send, once it has had its turn. Progress sees to that. It is given only once.
    pub fn started(&self) -> Option<Result<Handle, Error>> {
        let handle = |started| Handle::of(operation::Handle::started(self.0.peer(), started));
        (!self.0.is_in_line())
            .then(|| self.0.release().map(handle).map_err(|end| self.0.error(end)))
    }
}
