//! A group of ranks with a context of its own, and every way to send and receive in it.
//!
//! The calls here decide how long a buffer is borrowed and translate ranks. They all go through
//! the kernel's one send and one receive.

#[allow(unsafe_code)]
mod blocking;
#[allow(unsafe_code)]
mod future;
mod group;
mod history;
#[allow(unsafe_code)]
mod interrupt;
#[allow(unsafe_code)]
mod request;
#[allow(unsafe_code)]
mod scope;
mod stream;
#[allow(unsafe_code)]
mod zero_copy;

use core::cell::Cell;
use core::mem::MaybeUninit;

use moc_hal::{Event, Hal, Table};

pub(crate) use self::group::Group;
pub(crate) use self::history::{Agreement, History, is_earlier};
pub use self::interrupt::{InterruptSender, Outbox};
pub use self::request::{Pending, Request};
pub use self::scope::Scope;
pub use self::stream::Stream;
pub use self::zero_copy::{Draft, View};
use crate::capacity::Capacity;
use crate::config::{Config, Tagged, is_tagged};
use crate::error::{Error, StartError};
use crate::kernel::Kernel;
use crate::names::{Rank, Status};
use crate::operation::Receiving;
use crate::slab::IfTagged;
use crate::wire::envelope::Context;
use crate::wire::lane::Reply;

/// A group of ranks whose messages match only each other's receives.
///
/// Messages from one sender match in the order sent, and receives in the order posted. Dropping a
/// communicator frees its context, and discards the messages that were sent to it.
///
/// # Futures
///
/// Any number of futures may wait at once, and they keep the order of their first polls. One that
/// waits for a table and is not polled holds up nobody: its message takes its place in the order
/// when there is room, and is copied at the next poll. A future that is forgotten is safe, but
/// keeps its envelope, or any message that it matches, for good. Every collective but `recover` has
/// a future.
///
/// No loop round these futures starves the core's other tasks, even if each ends at once. After 31
/// futures, a kernel's next ones are pending for one poll, until one of them is polled again, so a
/// `select` of up to 57 yields too. A send or receive whose peer is lost always yields. A future
/// that yields has already taken its place in the order: if it is dropped then, a send may have
/// left, and a receive has consumed nothing.
#[repr(C)]
pub struct Communicator<C: Config, H: Hal + 'static> {
    kernel: &'static Kernel<C, H>,
    group: Group<C>,
    history: Tagged<History, C>,
    /// A truncated message is never empty, so a length of 0 says that there has been none.
    truncated: Tagged<Cell<Status>, C>,
    /// Frees its context. The world's is never reused, since a restarted peer would send in it.
    on_drop: Tagged<Option<fn(&Self)>, C>,
}

impl<C: Config, H: Hal> Kernel<C, H> {
    /// Starts this rank in `storage`, and gives the communicator of all ranks.
    ///
    /// It waits for nobody, and shared memory may hold anything. A peer that starts later is
    /// greeted by this rank's next call that waits or makes [`progress`](Self::progress).
    pub fn start(
        storage: &'static mut MaybeUninit<Self>,
        hal: H,
    ) -> Result<Communicator<C, H>, StartError> {
        let (kernel, own) = Self::boot(storage, hal)?;
        Ok(Communicator::new(kernel, Group::world(own, kernel.hal().ranks()), 0))
    }
}

impl<C: Config, H: Hal> Communicator<C, H> {
    fn new(kernel: &'static Kernel<C, H>, group: Group<C>, losses_seen: u32) -> Self {
        let (history, truncated) =
            (IfTagged::new(History::new(losses_seen)), IfTagged::new(Status::EMPTY.into()));
        Self { kernel, group, history, truncated, on_drop: IfTagged::new(None) }
    }

    /// Makes a communicator of `group`'s ranks in a free context, dropping what its last user left.
    pub(crate) fn derive(&self, group: &Group<C>, context: Context) -> Self {
        self.set_context(context, true);
        let mut made =
            Self::new(self.kernel, group.in_context(context), self.history.losses_seen());
        *made.on_drop = Some(|comm| comm.set_context(comm.group.context(), false));
        made
    }

    /// A communicator of these ranks in the world's context, which knows of no earlier loss.
    pub(crate) fn afresh(&self, ranks: &[Rank]) -> Result<Self, Error> {
        let members = ranks.iter().map(|rank| self.group.peer(*rank));
        let group = Group::new(Context::user(0), self.group.own(), members)?;
        Ok(Self::new(self.kernel, group, self.kernel.with(|engine| engine.losses())))
    }

    fn set_context(&self, context: Context, exists: bool) {
        let number = context.communicator();
        self.kernel.with(|engine| {
            engine.purge(Reply::Discarded, &mut |_, label| label.context.communicator() == number);
            engine.contexts().set(context, exists);
            if !exists {
                engine.inbound(self.group.own()).0.expect_strays(self.group.set());
            }
            self.kernel.per_core().trace(|| {
                let (used, capacity) = (engine.contexts().count(), 32 * C::ContextWords::N);
                Event::Level { table: Table::Contexts, used, capacity }
            });
        });
    }

    pub(crate) fn group(&self) -> &Group<C> {
        &self.group
    }

    pub(crate) fn history(&self) -> &History {
        &self.history
    }

    /// This core's rank.
    pub fn rank(&self) -> Rank {
        self.group.rank()
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.group.size().into()
    }

    /// Every rank, in order.
    pub fn ranks(&self) -> impl DoubleEndedIterator<Item = Rank> + Clone + use<C, H> {
        (0..self.group.size()).map(Rank::new)
    }

    /// The rank `steps` places round the ring from this one; negative steps go backwards.
    pub fn neighbour(&self, steps: i32) -> Rank {
        let size = i32::from(self.group.size()).max(1);
        Rank::new((self.rank().index() as i32 + steps.rem_euclid(size)).rem_euclid(size) as u8)
    }

    /// The rank in the world of the member `rank`, as [`Kernel`]'s calls and errors name it.
    pub fn world_rank(&self, rank: Rank) -> Result<Rank, Error> {
        self.group.peer(rank).map(Rank::of)
    }

    /// This rank's kernel: for deadlines, progress and the state of peers.
    pub fn kernel(&self) -> &'static Kernel<C, H> {
        self.kernel
    }

    /// The source, tag and whole length of the message for which a call of this communicator last
    /// gave [`Error::Truncated`]. Ask at once, before another task can receive.
    ///
    /// ```
    /// # use moc_kernel::{Any, Deadline, Error, Rank, Tag};
    /// # moc_host::run_threads(1, |world| {
    /// world.send(Rank::new(0), Tag::new(3), b"too long", Deadline::NEVER).unwrap();
    /// let result = world.receive(Any, Any, &mut [0u8; 3], Deadline::NEVER);
    /// assert_eq!(result, Err(Error::Truncated));
    /// assert_eq!(world.last_truncated().map(|status| status.len), Some(8));
    /// # });
    /// ```
    pub fn last_truncated(&self) -> Option<Status> {
        (is_tagged::<C>()).then(|| self.truncated.get()).filter(|status| status.len != 0)
    }

    /// Ends a receive, giving it up if it has not ended.
    fn finish_receive(&self, receiving: &Receiving<'_, C, H>) -> Result<Status, Error> {
        let op = receiving.op();
        if op.is_whole() {
            return Ok(Status { source: self.group.rank_of(op.peer()), ..op.received() });
        }
        Err(self.fail_receive(receiving))
    }

    fn fail_receive(&self, receiving: &Receiving<'_, C, H>) -> Error {
        let result = self.report(receiving.get().finish(), receiving.op().status());
        result.err().unwrap_or(Error::TimedOut)
    }

    /// What a caller is told of a receive, given its status with the source as a rank in the world.
    pub(crate) fn report(
        &self,
        result: Result<(), Error>,
        status: Status,
    ) -> Result<Status, Error> {
        let status = self.group.localise(status);
        if let Err(Error::Truncated) = result {
            self.truncated.set(status);
        }
        result.map(|()| status)
    }
}

impl<C: Config, H: Hal> Drop for Communicator<C, H> {
    fn drop(&mut self) {
        if is_tagged::<C>()
            && let Some(on_drop) = *self.on_drop
        {
            on_drop(self);
        }
    }
}
