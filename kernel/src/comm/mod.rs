//! A group of ranks with a context of its own, and every way to send and receive in it.

mod blocking;
mod derive;
mod future;
mod interrupt;
mod request;
mod scope;
mod short;
mod stream;
mod ways;
mod zero_copy;

use core::cell::Cell;
use core::mem::MaybeUninit;

use moc_hal::Hal;

pub(crate) use self::interrupt::Drain;
pub use self::interrupt::{InterruptSender, Outbox};
pub use self::request::{Pending, Request};
pub use self::scope::Scope;
pub use self::stream::Stream;
pub use self::zero_copy::{Draft, View};
use crate::buffer::Buffer;
use crate::capacity::Array;
use crate::collective::History;
use crate::config::Config;
use crate::engine::{ANY_PEER, Call, Flags, Link};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::names::{Rank, Status, Tag};
use crate::wire::envelope::{Context, InlineStamp};

/// A group of ranks whose messages match only each other's receives.
///
/// Messages from one sender match in the order sent, and receives in the order posted. Dropping a
/// communicator frees its context.
pub struct Communicator<C: Config, H: Hal + 'static> {
    pub(crate) kernel: &'static Kernel<C, H>,
    pub(crate) group: Group<C>,
    pub(crate) history: Cell<History>,
    stamp: InlineStamp,
    /// Each member's link, for the short way.
    routes: Array<MaybeUninit<*mut Link<C, H>>, C::Ranks>,
}

/// Who is in a communicator, and how its messages are marked.
pub(crate) struct Group<C: Config> {
    pub context: Context,
    pub size: u8,
    pub rank: u8,
    /// Each member's rank in the world.
    pub members: Array<u8, C::Ranks>,
}

impl<C: Config> Group<C> {
    pub fn members(&self) -> impl Iterator<Item = u8> {
        self.members.as_slice().iter().copied().take(self.size.into())
    }

    /// The rank in the world of the member `rank`.
    #[inline(always)]
    pub fn peer(&self, rank: Rank) -> Result<u8, Error> {
        if rank.0 < self.size { Ok(self.members[rank.0]) } else { Err(Error::NoSuchRank { rank }) }
    }

    #[inline(always)]
    pub fn sending(&self, to: Rank, tag: Tag, buffer: Buffer, flags: Flags) -> Result<Call, Error> {
        Ok(Call {
            buffer,
            tag: tag.0,
            context: self.context,
            peer: self.peer(to)?,
            flags,
            scope: 0,
        })
    }

    #[inline(always)]
    pub fn receiving(
        &self,
        from: Option<Rank>,
        tag: Option<Tag>,
        buffer: Buffer,
        flags: Flags,
    ) -> Result<Call, Error> {
        let peer = from.map_or(Ok(ANY_PEER), |from| self.peer(from))?;
        let (tag, flags) = tag.map_or((0, flags | Flags::ANY_TAG), |tag| (tag.0, flags));
        Ok(Call { buffer, tag, context: self.context, peer, flags, scope: 0 })
    }

    /// Turns the source of `status` from a rank in the world into one of this group.
    #[inline(always)]
    pub fn localise(&self, Status { source, tag, len }: Status) -> Status {
        Status { source: self.rank_of(source.0), tag, len }
    }

    #[inline]
    fn rank_of(&self, peer: u8) -> Rank {
        if C::SHORT_WAYS && peer < self.size && self.members[peer] == peer {
            return Rank(peer);
        }
        let mut rank = 0;
        while rank < usize::from(self.size) && self.members[rank] != peer {
            rank += 1;
        }
        Rank(rank as u8)
    }
}

impl<C: Config, H: Hal> Communicator<C, H> {
    pub(crate) fn world(kernel: &'static Kernel<C, H>) -> Self {
        let mut members = Array::filled(0);
        members.as_mut_slice().iter_mut().zip(0..).for_each(|(member, rank)| *member = rank);
        let (size, rank) = (kernel.hal().ranks() as u8, kernel.hal().rank() as u8);
        let group = Group { context: Context::user(0), size, rank, members };
        Self::new(kernel, group, History::new(0))
    }

    /// This core's rank.
    #[inline]
    pub fn rank(&self) -> Rank {
        Rank(self.group.rank)
    }

    /// How many ranks there are.
    #[inline]
    pub fn size(&self) -> usize {
        self.group.size.into()
    }

    /// Every rank, in order.
    pub fn ranks(&self) -> impl DoubleEndedIterator<Item = Rank> + Clone + use<C, H> {
        (0..self.group.size).map(Rank)
    }

    /// The rank `steps` places round the ring from this one; negative steps go backwards.
    pub fn neighbour(&self, steps: i32) -> Rank {
        let size = i32::from(self.group.size).max(1);
        Rank((i32::from(self.group.rank) + steps.rem_euclid(size)).rem_euclid(size) as u8)
    }

    /// The rank in the world of the member `rank`, as [`Kernel`]'s calls and errors name it.
    pub fn world_rank(&self, rank: Rank) -> Result<Rank, Error> {
        self.group.peer(rank).map(Rank)
    }

    /// This rank's kernel: for deadlines, progress and the state of peers.
    #[inline]
    pub fn kernel(&self) -> &'static Kernel<C, H> {
        self.kernel
    }
}

impl<C: Config, H: Hal> Drop for Communicator<C, H> {
    fn drop(&mut self) {
        // The world's context is never reused, since a restarted peer would send in it.
        if self.group.context.communicator() != 0 {
            self.kernel.free_context(self.group.context);
        }
    }
}

impl<C: Config> Clone for Group<C> {
    fn clone(&self) -> Self {
        let mut members = Array::filled(0);
        members.as_mut_slice().iter_mut().zip(self.members()).for_each(|(to, from)| *to = from);
        Self { members, ..*self }
    }
}
