//! Who is in a communicator, and how its messages are marked.

use crate::buffer::Readable;
use crate::config::{Config, Peer};
use crate::error::Error;
use crate::names::{Owner, Rank, Status, Tag};
use crate::recv::Filter;
use crate::send::{Mode, Sendable};
use crate::slab::{Array, RankCount, RankSet};
use crate::wire::envelope::{Context, Label};

#[repr(C)]
pub(crate) struct Group<C: Config> {
    set: RankSet,
    context: Context,
    size: RankCount<C::Ranks>,
    rank: u8,
    /// Each member's rank in the world, and the other way round.
    members: Array<Peer<C>, C::Ranks>,
    ranks: Array<u8, C::Ranks>,
}

impl<C: Config> Group<C> {
    /// The group of `members` in that order. It fails unless they name `own` once and no rank twice.
    pub fn new(
        context: Context,
        own: Peer<C>,
        members: impl Iterator<Item = Result<Peer<C>, Error>>,
    ) -> Result<Self, Error> {
        let mut group = Self::empty(context);
        for peer in members {
            let peer = peer?;
            if group.set.contains(peer) {
                return Err(Error::Counts);
            }
            group.add(peer, own);
        }
        if group.set.contains(own) { Ok(group) } else { Err(Error::Counts) }
    }

    /// The group of all `ranks`.
    pub fn world(own: Peer<C>, ranks: usize) -> Self {
        let mut group = Self::empty(Context::user(0));
        for peer in Peer::<C>::all(ranks) {
            (group.members[peer], group.ranks[peer]) = (peer, peer.index() as u8);
            group.set.insert(peer);
        }
        (group.size, group.rank) = (RankCount::at_most(ranks), own.index() as u8);
        group
    }

    fn empty(context: Context) -> Self {
        let (members, ranks) = (Array::filled(Peer::<C>::FIRST), Array::filled(0));
        Self { set: RankSet::EMPTY, context, size: RankCount::NONE, rank: 0, members, ranks }
    }

    fn add(&mut self, peer: Peer<C>, own: Peer<C>) {
        if let Some(place) = Peer::<C>::checked(self.size().into()) {
            (self.members[place], self.ranks[peer]) = (peer, self.size());
            self.rank = if peer == own { self.size() } else { self.rank };
            self.set.insert(peer);
            self.size = RankCount::through(place);
        }
    }

    /// The same ranks in another context.
    pub fn in_context(&self, context: Context) -> Self {
        let mut copy = Self::empty(context);
        self.members().for_each(|peer| copy.add(peer, self.own()));
        copy
    }

    pub fn context(&self) -> Context {
        self.context
    }

    pub fn size(&self) -> u8 {
        self.size.get()
    }

    pub fn rank(&self) -> Rank {
        Rank::new(self.rank)
    }

    /// This core's rank in the world.
    pub fn own(&self) -> Peer<C> {
        self.peer(self.rank()).unwrap_or(Peer::<C>::FIRST)
    }

    pub fn set(&self) -> RankSet {
        self.set
    }

    pub fn members(&self) -> impl Iterator<Item = Peer<C>> + Clone {
        self.members.as_slice().iter().copied().take(self.size().into())
    }

    /// The rank in the world of the member `rank`.
    pub fn peer(&self, rank: Rank) -> Result<Peer<C>, Error> {
        let Some(place) = self.size.key(rank.index()) else {
            return Err(Error::NoSuchRank { rank });
        };
        Ok(self.members[place])
    }

    pub fn message<'a>(
        &self,
        to: Rank,
        tag: Tag,
        data: Readable<'a>,
        mode: Mode,
    ) -> Result<Sendable<'a, C>, Error> {
        let label = Label { context: self.context, tag: tag.value() };
        Ok(Sendable::new(data, label, self.peer(to)?, mode, Owner::CALLER))
    }

    /// A wildcard takes only what members send: a context may have had other members before.
    pub fn filter(&self, from: Option<Rank>, tag: Option<Tag>) -> Result<Filter<C>, Error> {
        let peer = from.map(|from| self.peer(from)).transpose()?;
        Ok(Filter::new(self.context, self.set, peer, tag.map(Tag::value)))
    }

    /// Turns the source of `status` from a rank in the world into one of this group.
    pub fn localise(&self, status: Status) -> Status {
        let peer = Peer::<C>::checked(status.source.index()).unwrap_or(Peer::<C>::FIRST);
        Status { source: self.rank_of(peer), ..status }
    }

    pub fn rank_of(&self, peer: Peer<C>) -> Rank {
        Rank::new(self.ranks[peer])
    }
}
