//! The kernel without borrows, for a binding to another language, such as `moc-mpi`. A Rust program needs
//! nothing here, and it may change in any release.
//!
//! The caller answers for every [`Buffer`]: it stays valid, and for a receive writable and left
//! alone, until the call returns or its [`Pinned`] is finished. That stays where it is
//! meanwhile, and is idle when it is given to a call that starts something.

use moc_hal::{Deadline, Hal, Table};

pub use crate::buffer::{Buffer, Listed, Walk};
use crate::buffer::{Readable, Writable};
pub use crate::collective::{Blocks, Drives, Half, Members, Reduction, Run, Stepped, block_on};
use crate::comm::Communicator;
pub use crate::config::Background;
use crate::config::Config;
use crate::error::Error;
use crate::kernel::Kernel;
use crate::names::{Rank, Status, Tag};
pub use crate::operation::Pinned;
use crate::recv::{Receive, Target};
pub use crate::remote::{Place, Remote};
use crate::send;
pub use crate::spill::{Heap, Spiller};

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

/// A rank in the world to which a send or a confirmation waits for a table, and that table.
pub fn first_waiting<C: Config, H: Hal>(kernel: &Kernel<C, H>) -> Option<(Rank, Table)> {
    let first = kernel.with(|engine| {
        let unconfirmed = engine.receives().0.spent().iter::<C::Ranks>().next();
        engine.first_waiting().or(unconfirmed.map(|peer| (peer, Table::Ids)))
    });
    first.map(|(peer, table)| (Rank::of(peer), table))
}

/// Whether one of those waits for an ID that a send keeps only until it is finished.
pub fn waits_for_owner<C: Config, H: Hal>(kernel: &Kernel<C, H>) -> bool {
    kernel.with(|engine| {
        let unconfirmed = engine.receives().0.spent();
        engine.sends().0.waits_for_owner(unconfirmed)
    })
}

/// Ends the sleep of this core's tasks, for something that no peer will ring for.
pub fn wake_tasks<C: Config, H: Hal>(kernel: &Kernel<C, H>) {
    kernel.per_core().wake_tasks();
}

/// A count that changes whenever the kernel notices that it has lost a peer.
pub fn losses<C: Config, H: Hal>(kernel: &Kernel<C, H>) -> u32 {
    kernel.with(|engine| engine.losses())
}

/// A communicator's raw calls.
pub struct Raw<'a, C: Config, H: Hal + 'static>(pub &'a Communicator<C, H>);

#[allow(clippy::missing_safety_doc, reason = "the module states the one contract")]
impl<'a, C: Config, H: Hal> Raw<'a, C, H> {
    /// [`Communicator::send`].
    pub unsafe fn send(
        &self,
        to: Rank,
        tag: Tag,
        buffer: Buffer,
        deadline: Deadline,
    ) -> Result<(), Error> {
        // SAFETY: the buffer is valid until this returns.
        self.0.send(to, tag, &unsafe { Readable::new(buffer) }, deadline)
    }

    /// [`Communicator::receive`]. It fills in `status` for a truncated message too.
    #[cfg_attr(for_speed, inline(always))]
    pub unsafe fn receive(
        &self,
        from: Option<Rank>,
        tag: Option<Tag>,
        buffer: Buffer,
        deadline: Deadline,
        status: &mut Status,
    ) -> Result<(), Error> {
        // SAFETY: the buffer is writable, and left alone, until this returns.
        let result = self.0.receive(from, tag, &mut unsafe { Writable::new(buffer) }, deadline);
        self.describe(result, status)
    }

    fn describe(&self, result: Result<Status, Error>, status: &mut Status) -> Result<(), Error> {
        *status = match result {
            Ok(found) => found,
            Err(Error::Truncated) => self.0.last_truncated().unwrap_or(BLANK),
            Err(_) => BLANK,
        };
        result.map(drop)
    }

    /// Sends a copy of a message if that can leave at once, and says whether it did.
    #[cfg_attr(for_speed, inline(always))]
    pub unsafe fn send_at_once(&self, to: Rank, tag: Tag, buffer: Buffer) -> bool {
        // SAFETY: the buffer is valid until this returns.
        let buffer = unsafe { Readable::new(buffer) };
        let Ok(message) = self.0.group().message(to, tag, buffer, send::Mode::Standard) else {
            return false;
        };
        self.0.kernel().send_now(&message, false)
    }

    /// Starts a send in `place`, or fails with no effect. If a table is full it waits there.
    pub unsafe fn start_send(
        &self,
        (to, tag): (Rank, Tag),
        buffer: Buffer,
        mode: Mode,
        place: &Pinned<'static, C, H>,
    ) -> Result<(), Error> {
        let mode =
            if mode == Mode::Synchronous { send::Mode::Synchronous } else { send::Mode::Standard };
        // SAFETY: the place is idle and stays, and the buffer is valid, until it is finished.
        unsafe {
            place.send(
                self.0.kernel(),
                &*self.0.group().message(to, tag, Readable::new(buffer), mode)?,
            )
        }
    }

    /// Takes the message that a probe has just found out of the matching, until another place
    /// [takes it over](Pinned::take_over).
    pub unsafe fn claim(&self, found: Status, place: &Pinned<'static, C, H>) -> Result<(), Error> {
        let filter = self.0.group().filter(Some(found.source), Some(found.tag))?;
        // SAFETY: the place is idle, and stays until it has handed the message over.
        unsafe { place.claim(self.0.kernel(), filter) }
    }

    /// Starts a receive in `place`, or fails with no effect.
    #[cfg_attr(for_speed, inline(always))]
    pub unsafe fn start_receive(
        &self,
        (from, tag): (Option<Rank>, Option<Tag>),
        buffer: Buffer,
        place: &Pinned<'static, C, H>,
    ) -> Result<(), Error> {
        let op = Receive::new(self.0.group().filter(from, tag)?, buffer, Target::Borrowed);
        // SAFETY: the place is idle and stays, and the buffer is writable, until it is finished.
        unsafe { place.receive(self.0.kernel(), op) }
    }

    /// Finishes a receive of this communicator's if it has its whole message, and gives its status.
    pub fn take_received(&self, place: &Pinned<'static, C, H>) -> Option<Status> {
        Some(self.0.group().localise(place.take_received()?))
    }

    /// Finishes a request of this communicator's, giving it up if it has not ended. A receive that has
    /// consumed a message fills in `status`, even if it was truncated.
    pub fn finish(&self, place: &Pinned<'static, C, H>, status: &mut Status) -> Result<(), Error> {
        let result = place.finish(status);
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

    /// Drops what such a collective has left over, once it will not start again.
    pub fn retire_numbered(&self, number: u32) {
        self.0.retire_numbered(number);
    }
}
