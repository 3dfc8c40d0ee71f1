//! Making communicators from others, and reusing their contexts.

use moc_hal::{Deadline, Event, Hal, Table};

use super::{Communicator, Group};
use crate::bus::trace;
use crate::capacity::{Array, Capacity};
use crate::collective::{History, InPlace, Run};
use crate::config::Config;
use crate::error::Error;
use crate::kernel::Kernel;
use crate::names::{Rank, Tag};
use crate::wire::envelope::Context;

impl<C: Config, H: Hal> Kernel<C, H> {
    /// Takes the lowest context that is not `busy`, dropping what its last user left unreceived.
    fn take_context(&self, busy: &[u32]) -> Result<Context, Error> {
        let free = busy.iter().zip(0u16..).find(|(word, _)| **word != u32::MAX);
        let (word, index) = free.ok_or(Error::Full(Table::Contexts))?;
        let number = index * 32 + word.trailing_ones() as u16;
        self.with(|engine| {
            engine.contexts[index] |= 1 << (number % 32);
            engine.purge(&mut |_, context, _| context.communicator() == number);
            trace(self.hal(), || {
                let used =
                    engine.contexts.as_slice().iter().map(|word| word.count_ones() as usize).sum();
                Event::Level { table: Table::Contexts, used, capacity: 32 * C::ContextWords::N }
            });
        });
        Ok(Context::user(number))
    }

    pub(super) fn free_context(&self, context: Context) {
        let number = context.communicator();
        self.with(|engine| {
            engine.contexts[number / 32] &= !(1 << (number % 32));
            engine.purge(&mut |_, context, _| context.communicator() == number);
        });
    }
}

impl<C: Config, H: Hal> Communicator<C, H> {
    /// A communicator of this rank alone. It involves no other rank.
    pub fn alone(&self) -> Result<Self, Error> {
        let busy = self.kernel.with(|engine| engine.busy_contexts());
        let context = self.kernel.take_context(busy.as_slice())?;
        Ok(self.adopt(Group { context, ..self.select([self.rank()].into_iter())? }))
    }

    /// A communicator of the same ranks whose messages cannot meet this one's: give one to each
    /// library. All ranks call it together.
    pub fn duplicate(&self, deadline: Deadline) -> Result<Self, Error> {
        self.agree_on_context(self.begin(deadline)?, self.group.clone())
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
        let place = |rank: Rank| (wishes[rank.0][2] as i32, rank);
        let part = || self.ranks().filter(|rank| wishes[rank.0][..2] == wish[..2]).map(place);
        let ordered =
            core::iter::successors(part().min(), |last| part().filter(|next| next > last).min());
        // The parts are apart, so they can all use one context.
        let group = self.select(ordered.map(|(_, rank)| rank))?;
        let comm = self.agree_on_context(self.begin(deadline)?, group)?;
        Ok(colour.map(|_| comm))
    }

    /// A communicator of `members`, in that order. Only they call it, all with the same list and
    /// `tag`, whose low 30 bits tell apart such calls that overlap.
    pub fn subgroup(&self, members: &[Rank], tag: Tag, deadline: Deadline) -> Result<Self, Error> {
        let group = self.select(members.iter().copied())?;
        self.agree_on_context(self.begin_among(&group, tag, deadline)?, group.clone())
    }

    /// The group of `ranks`, which name this rank once and no rank twice, in this one's context.
    fn select(&self, ranks: impl Iterator<Item = Rank>) -> Result<Group<C>, Error> {
        let mut group = Group { size: 0, ..self.group.clone() };
        let mut chosen = 0u32;
        for rank in ranks {
            let peer = self.group.peer(rank)?;
            if chosen >> (rank.0 % 32) & 1 != 0 {
                return Err(Error::Counts);
            }
            chosen |= 1 << (rank.0 % 32);
            if rank == self.rank() {
                group.rank = group.size;
            }
            group.members[group.size] = peer;
            group.size += 1;
        }
        if chosen >> (self.group.rank % 32) & 1 != 0 { Ok(group) } else { Err(Error::Counts) }
    }

    fn agree_on_context(
        &self,
        run: Run<'_, C, H, Deadline>,
        group: Group<C>,
    ) -> Result<Self, Error> {
        let mut busy = self.kernel.with(|engine| engine.busy_contexts());
        run.merge_bits(busy.as_mut_slice())?;
        // Every rank finds the same, so a full table leaves the collectives in step.
        let context = match self.kernel.take_context(busy.as_slice()) {
            Ok(context) => context,
            Err(full) => return run.end(Ok(())).and(Err(full)),
        };
        let comm = self.adopt(Group { context, ..group });
        // Nobody may send in the new context until everybody has purged it.
        run.synchronise().map(|()| comm)
    }

    fn adopt(&self, group: Group<C>) -> Self {
        let history = History::new(self.history.get().losses_seen());
        Self::new(self.kernel, group, history)
    }
}
