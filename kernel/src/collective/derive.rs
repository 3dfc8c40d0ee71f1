//! Making communicators from others, and reusing their contexts.

use moc_hal::{Deadline, Hal, Table};

use super::{InPlace, Run};
use crate::comm::{Communicator, Group};
use crate::config::{Config, Peer};
use crate::engine::Engine;
use crate::error::Error;
use crate::names::{Rank, Tag};
use crate::slab::Array;

impl<C: Config, H: Hal> Communicator<C, H> {
    /// A communicator of this rank alone. It involves no other rank.
    pub fn alone(&self) -> Result<Self, Error> {
        let context = self.kernel().with(Engine::busy_contexts).lowest_free();
        let group = self.select([self.rank()].into_iter())?;
        Ok(self.derive(&group, context.ok_or(Error::Full(Table::Contexts))?))
    }

    /// A communicator of the same ranks whose messages cannot meet this one's: give one to each
    /// library. All ranks call it together.
    pub fn duplicate(&self, deadline: Deadline) -> Result<Self, Error> {
        self.agree_on_context(self.begin(deadline)?, self.group())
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
        let wish = [colour.is_some().into(), colour.unwrap_or(0), key as u32];
        let mut wishes = Array::<[u32; 3], C::Ranks>::filled(wish);
        let all = wishes.as_mut_slice().get_mut(..self.size()).unwrap_or_default();
        self.all_gather(InPlace, all, deadline)?;
        let wish_of = |rank: Rank| Peer::<C>::checked(rank.index()).map_or(wish, |at| wishes[at]);
        let place = |rank: Rank| (wish_of(rank)[2] as i32, rank);
        let part = || self.ranks().filter(|rank| wish_of(*rank)[..2] == wish[..2]).map(place);
        let ordered =
            core::iter::successors(part().min(), |last| part().filter(|next| next > last).min());
        // The parts are apart, so they can all use one context.
        let group = self.select(ordered.map(|(_, rank)| rank))?;
        let comm = self.agree_on_context(self.begin(deadline)?, &group)?;
        Ok(colour.map(|_| comm))
    }

    /// A communicator of `members`, in that order. Only they call it, all with the same list and
    /// `tag`, whose low 30 bits tell apart such calls that overlap.
    pub fn subgroup(&self, members: &[Rank], tag: Tag, deadline: Deadline) -> Result<Self, Error> {
        let group = self.select(members.iter().copied())?;
        self.agree_on_context(self.begin_among(&group, tag, deadline)?, &group)
    }

    /// The group of `ranks`, which name this rank once and no rank twice, in this one's context.
    fn select(&self, ranks: impl Iterator<Item = Rank>) -> Result<Group<C>, Error> {
        let group = self.group();
        Group::new(group.context(), group.own(), ranks.map(|rank| group.peer(rank)))
    }

    fn agree_on_context(
        &self,
        run: Run<'_, C, H, Deadline>,
        group: &Group<C>,
    ) -> Result<Self, Error> {
        let mut busy = self.kernel().with(Engine::busy_contexts);
        run.merge_bits(busy.words())?;
        // Every rank finds the same, so a full table leaves the collectives in step.
        let Some(context) = busy.lowest_free() else {
            return run.end(Ok(())).and(Err(Error::Full(Table::Contexts)));
        };
        let comm = self.derive(group, context);
        // Nobody may send in the new context until everybody has purged it.
        run.synchronise().map(|()| comm)
    }
}
