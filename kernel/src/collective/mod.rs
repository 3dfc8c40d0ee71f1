//! Collectives. Each is written once, as an `async` schedule of exchanges, and a [`Driver`] makes
//! it block or yield. Progress knows nothing of them, so those that are not called are not linked.
//!
//! The schedules are `unsafe` for one reason: their buffers must be valid, those that they fill for
//! writes, whenever they are polled. Each `unsafe` block in them passes that promise on.

mod driver;
mod gather;
mod parts;
mod recover;
mod reduce;
mod spread;
mod typed;

use core::cell::Cell;

use moc_hal::{Deadline, Hal};

use self::driver::Half;
pub(crate) use self::driver::{Driver, Yielding, block_on};
pub use self::parts::Blocks;
pub use self::reduce::Reduction;
pub use self::typed::{InPlace, Input};
use crate::buffer::Buffer;
use crate::comm::{Communicator, Group};
use crate::config::Config;
use crate::engine::{Call, Engine, Phase, Stage};
use crate::error::Error;
use crate::names::{Rank, Tag};

/// A collective's tag is an epoch above a sequence number. These mark the two other kinds.
const SUBGROUP: u32 = 0b10 << 30;
const RECOVERY: u32 = 0b11 << 30;
const TAG_BODY: u32 = (1 << 30) - 1;
const SEQUENCE_BITS: u32 = 19;
/// Just below the wrap, so that every run crosses it.
const FIRST_SEQUENCE: u32 = (1 << SEQUENCE_BITS) - 8;

/// What a communicator's collectives have been through.
#[derive(Clone, Copy)]
pub(crate) struct History {
    epoch: u32,
    sequence: u32,
    /// The engine's count of losses when the members were last looked at.
    losses_seen: u32,
    /// Every member has been up, so none can restart unnoticed.
    linked: bool,
    broken: bool,
    /// A recovery ran out of time, and the next may go on from [`Self::told`] and [`Self::heard`].
    resumable: bool,
    /// Sets of ranks in the world: those that have this epoch from us, and have given it to us.
    told: u32,
    heard: u32,
}

impl History {
    pub const fn new(losses_seen: u32) -> Self {
        Self {
            epoch: 0,
            sequence: FIRST_SEQUENCE,
            losses_seen,
            linked: false,
            broken: false,
            resumable: false,
            told: 0,
            heard: 0,
        }
    }

    pub fn losses_seen(self) -> u32 {
        self.losses_seen
    }
}

fn update(history: &Cell<History>, change: impl FnOnce(&mut History)) {
    let mut value = history.get();
    change(&mut value);
    history.set(value);
}

/// One collective under way. Unless it [`end`](Self::end)s well, the communicator needs recovery,
/// since its messages may be left over.
pub(crate) struct Run<'a, C: Config, H: Hal + 'static, D> {
    comm: &'a Communicator<C, H>,
    group: &'a Group<C>,
    tag: u32,
    driver: D,
}

impl<C: Config, H: Hal> Communicator<C, H> {
    /// Whether collectives may go on: none was given up, and no member has been lost.
    #[inline]
    fn is_intact(&self, engine: &Engine<C, H>) -> bool {
        let seen = self.history.get().losses_seen;
        if seen != engine.losses {
            let is_recent =
                |at: u32| at.wrapping_sub(seen).wrapping_sub(1) < engine.losses.wrapping_sub(seen);
            let lost = self.group.members().any(|peer| is_recent(engine.links[peer].lost_at));
            update(&self.history, |history| {
                (history.losses_seen, history.broken) = (engine.losses, history.broken || lost);
                history.resumable &= !lost;
            });
        }
        !self.history.get().broken
    }

    /// Starts this communicator's next collective.
    #[inline]
    pub(crate) fn begin<D: Driver>(&self, driver: D) -> Result<Run<'_, C, H, D>, Error> {
        let History { epoch, sequence, .. } = self.history.get();
        update(&self.history, |history| history.sequence = (sequence + 1) % (1 << SEQUENCE_BITS));
        self.run(&self.group, (epoch << SEQUENCE_BITS | sequence) & (u32::MAX >> 1), driver)
    }

    /// Starts a collective among some members only, outside the sequence.
    pub(crate) fn begin_among<'a>(
        &'a self,
        group: &'a Group<C>,
        tag: Tag,
        deadline: Deadline,
    ) -> Result<Run<'a, C, H, Deadline>, Error> {
        self.run(group, SUBGROUP | tag.0 & TAG_BODY, deadline)
    }

    #[inline]
    fn run<'a, D>(
        &'a self,
        group: &'a Group<C>,
        tag: u32,
        driver: D,
    ) -> Result<Run<'a, C, H, D>, Error> {
        if !self.kernel.with(|engine| self.is_intact(engine)) {
            return Err(Error::NeedsRecovery);
        }
        Ok(Run { comm: self, group, tag, driver })
    }
}

impl<C: Config, H: Hal, D: Driver> Run<'_, C, H, D> {
    #[inline(always)]
    fn rank(&self) -> usize {
        self.group.rank.into()
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.group.size.into()
    }

    /// `rank`, which is below twice the size, taken round the ring.
    #[inline(always)]
    fn wrap(&self, rank: usize) -> usize {
        if rank < self.size() { rank } else { rank - self.size() }
    }

    #[inline(always)]
    fn call(&self, (rank, buffer): (usize, Buffer)) -> Call {
        let (peer, context) = (self.group.members[rank], self.group.context.collective());
        Call { buffer, tag: self.tag, context, peer, flags: D::FLAGS, scope: 0 }
    }

    /// Sends one buffer to a member and fills another, exactly, from a member.
    #[inline(always)]
    unsafe fn exchange(
        &self,
        send: Half,
        receive: Half,
    ) -> impl Future<Output = Result<(), Error>> {
        // SAFETY: the module's promise.
        unsafe { D::exchange(self, send, receive) }
    }

    /// Waits until every member is up.
    async fn link(&self) -> Result<(), Error> {
        let mut absent = None;
        let mut ready = |engine: &mut Engine<C, H>, _: &mut bool| {
            absent = self.group.members().find(|peer| !engine.links[*peer].is_up());
            absent.is_none()
                || self.group.members().any(|peer| engine.links[peer].phase == Phase::Down)
        };
        self.driver.wait(self.comm.kernel, &mut ready).await;
        self.comm.kernel.with(|engine| {
            let down = self.group.members().find(|peer| engine.links[*peer].phase == Phase::Down);
            match (down, absent) {
                (Some(peer), _) => Err(engine.links[peer].loss()),
                (None, Some(peer)) => Err(engine.explain(peer, Stage::New)),
                (None, None) => Ok(()),
            }
        })?;
        if core::ptr::eq(self.group, &self.comm.group) {
            update(&self.comm.history, |history| history.linked = true);
        }
        Ok(())
    }

    #[inline(always)]
    unsafe fn send(&self, to: usize, buffer: Buffer) -> impl Future<Output = Result<(), Error>> {
        // SAFETY: the module's promise.
        unsafe { self.exchange(Some((to, buffer)), None) }
    }

    #[inline(always)]
    unsafe fn receive(
        &self,
        from: usize,
        buffer: Buffer,
    ) -> impl Future<Output = Result<(), Error>> {
        // SAFETY: the module's promise.
        unsafe { self.exchange(None, Some((from, buffer))) }
    }

    /// Ends the collective with the result of its schedule.
    #[inline(always)]
    pub fn end(self, result: Result<(), Error>) -> Result<(), Error> {
        if result.is_ok() {
            core::mem::forget(self);
        }
        result
    }
}

impl<C: Config, H: Hal, D> Drop for Run<'_, C, H, D> {
    fn drop(&mut self) {
        update(&self.comm.history, |history| history.broken = true);
    }
}

impl<C: Config, H: Hal> Run<'_, C, H, Deadline> {
    /// Sets in `words` the bits that are set on any member.
    pub fn merge_bits(&self, words: &mut [u32]) -> Result<(), Error> {
        block_on(typed::all_reduce(self, None, words, &crate::op::or))
    }

    /// Ends the collective with a barrier.
    pub fn synchronise(self) -> Result<(), Error> {
        let result = block_on(self.barrier());
        self.end(result)
    }
}

/// The index of `root`, if the group has such a rank.
pub(crate) fn root_index<C: Config>(group: &Group<C>, root: Rank) -> Result<usize, Error> {
    group.peer(root).map(|_| root.index())
}
