//! Making communicators from others, and reusing their contexts.

use moc_hal::{Deadline, Hal, Table};

use super::{Driver, Run, Yielding, block_on, typed};
use crate::comm::{Communicator, Group};
use crate::config::{Config, Peer};
use crate::engine::Engine;
use crate::error::Error;
use crate::names::{Rank, Tag};
use crate::slab::Array;
use crate::wire::envelope::{Context, Label};

/// 2<sup>32</sup> divided by the golden ratio.
const SCATTER: u32 = 0x9e37_79b9;

impl<C: Config, H: Hal> Communicator<C, H> {
    /// A communicator of this rank alone. It involves no other rank.
    pub fn alone(&self) -> Result<Self, Error> {
        let context = self.kernel().with(Engine::busy_contexts).free_from(0);
        let group = self.select([self.rank()].into_iter())?;
        Ok(self.derive(&group, context.ok_or(Error::Full(Table::Contexts))?))
    }

    /// A communicator of the same ranks whose messages cannot meet this one's: give one to each
    /// library. All ranks call it together.
    pub fn duplicate(&self, deadline: Deadline) -> Result<Self, Error> {
        block_on(self.begin(deadline)?.duplicate())
    }

    /// [`duplicate`](Self::duplicate) as a future. Dropping it unfinished calls for recovery.
    pub async fn duplicate_async(&self) -> Result<Self, Error> {
        let result = async { self.begin(Yielding)?.duplicate().await }.await;
        self.give_way().await;
        result
    }

    /// Divides the ranks by `colour`, ordering each part by `key` and then by rank. All ranks call
    /// it together; one without a colour gets `None`.
    ///
    /// ```
    /// # use moc_kernel::Deadline;
    /// # moc_host::run_threads(4, |world| {
    /// let parity = world.rank().index() as u32 % 2;
    /// let half = world.split(Some(parity), 0, Deadline::NEVER).unwrap().unwrap();
    /// assert_eq!((half.size(), half.rank().index()), (2, world.rank().index() / 2));
    /// # });
    /// ```
    pub fn split(
        &self,
        colour: Option<u32>,
        key: i32,
        deadline: Deadline,
    ) -> Result<Option<Self>, Error> {
        block_on(self.split_by(colour, key, deadline))
    }

    /// [`split`](Self::split) as a future. It is two collectives, so start no other on this
    /// communicator until it has ended. Dropping it unfinished calls for recovery.
    pub async fn split_async(&self, colour: Option<u32>, key: i32) -> Result<Option<Self>, Error> {
        let result = self.split_by(colour, key, Yielding).await;
        self.give_way().await;
        result
    }

    async fn split_by(
        &self,
        colour: Option<u32>,
        key: i32,
        driver: impl Driver,
    ) -> Result<Option<Self>, Error> {
        let wish = [colour.is_some().into(), colour.unwrap_or(0), key as u32];
        let mut wishes = Array::<[u32; 3], C::Ranks>::filled(wish);
        let all = wishes.as_mut_slice().get_mut(..self.size()).unwrap_or_default();
        self.all_gather_cut(None, all, None, driver).await?;
        let wish_of = |rank: Rank| Peer::<C>::checked(rank.index()).map_or(wish, |at| wishes[at]);
        let place = |rank: Rank| (wish_of(rank)[2] as i32, rank);
        let part = || self.ranks().filter(|rank| wish_of(*rank)[..2] == wish[..2]).map(place);
        let ordered =
            core::iter::successors(part().min(), |last| part().filter(|next| next > last).min());
        // The parts are apart, so they can all use one context.
        let group = self.select(ordered.map(|(_, rank)| rank))?;
        let comm = self.begin(driver)?.derive(&group).await?;
        Ok(colour.map(|_| comm))
    }

    /// A communicator of `members`, in that order. Only they call it, all with the same list and
    /// `tag`, whose low 30 bits tell apart such calls that overlap.
    pub fn subgroup(&self, members: &[Rank], tag: Tag, deadline: Deadline) -> Result<Self, Error> {
        let group = self.select(members.iter().copied())?;
        block_on(self.begin_among(&group, tag, deadline)?.derive(&group))
    }

    /// [`subgroup`](Self::subgroup) as a future. Dropping it unfinished calls for recovery.
    pub async fn subgroup_async(&self, members: &[Rank], tag: Tag) -> Result<Self, Error> {
        let result = async {
            let group = self.select(members.iter().copied())?;
            self.begin_among(&group, tag, Yielding)?.derive(&group).await
        }
        .await;
        self.give_way().await;
        result
    }

    /// The group of `ranks`, which name this rank once and no rank twice, in this one's context.
    pub(super) fn select(&self, ranks: impl Iterator<Item = Rank>) -> Result<Group<C>, Error> {
        let group = self.group();
        Group::new(group.context(), group.own(), ranks.map(|rank| group.peer(rank)))
    }
}

impl<C: Config, H: Hal, D: Driver> Run<'_, C, H, D> {
    /// Whether another call may take a context while this one waits.
    const OVERLAPS: bool = !D::BLOCKS || H::SWITCHES_TASKS || C::BACKGROUND.is_some();

    /// Ends the collective with a communicator of the same ranks.
    pub fn duplicate(self) -> impl Future<Output = Result<Communicator<C, H>, Error>> {
        let group = self.group;
        self.derive(group)
    }

    /// Ends the collective with a communicator of `group`, in a context that is free on every member.
    async fn derive(self, group: &Group<C>) -> Result<Communicator<C, H>, Error> {
        // Every rank finds the same, so a full table leaves the collectives in step.
        let agreed = self.agree(group).await;
        self.end(agreed)?.ok_or(Error::Full(Table::Contexts))
    }

    async fn agree(&self, group: &Group<C>) -> Result<Option<Communicator<C, H>>, Error> {
        let (Label { context, tag }, mut place) = (self.round.label(), 0u32);
        if self.size() > 1 && !self.round.comm.history().is_linked() {
            self.link().await?;
        }
        let mut is_bid = false;
        loop {
            let mut busy = self.round.comm.kernel().with(Engine::busy_contexts);
            // Only a bid can make up for a context that is taken during the merge.
            if Self::OVERLAPS && !is_bid {
                busy.words().fill(!0);
            }
            self.merge_bits(busy.words()).await?;
            let Some(free) = busy.free_from((place >> 16) as u16) else {
                if is_bid {
                    return Ok(None);
                }
                is_bid = true;
                continue;
            };
            if !H::ORDERS_PEERS {
                // What the context's last user left must have come before it is purged.
                self.roll_call().await?;
            }
            let comm = self.claim(group, free);
            if !is_bid {
                // Nobody may send in the new context until everybody has purged it.
                comm.as_ref().ok_or(Error::NeedsRecovery)?;
                return self.barrier().await.map(|()| comm);
            }
            let mut has_lost = [comm.is_none().into()];
            self.merge_bits(&mut has_lost).await?;
            if has_lost == [0] {
                return Ok(comm);
            }
            // Two calls that have got in each other's way go on to different places.
            let caller = tag ^ u32::from(context.communicator()) << 16;
            place = place.wrapping_add(caller).wrapping_mul(SCATTER).wrapping_add(1);
        }
    }

    /// Makes the communicator, unless another call has taken its context since the merge began.
    fn claim(&self, group: &Group<C>, context: Context) -> Option<Communicator<C, H>> {
        let is_taken = Self::OVERLAPS
            && self.round.comm.kernel().with(Engine::busy_contexts).contains(context);
        (!is_taken).then(|| self.round.comm.derive(group, context))
    }

    /// Sets in `words` the bits that are set on any member.
    async fn merge_bits(&self, words: &mut [u32]) -> Result<(), Error> {
        typed::all_reduce(self, None, words, &crate::op::or).await
    }
}
