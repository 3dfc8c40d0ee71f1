//! Collectives. Each is written once, as an `async` schedule of exchanges, and a [`Driver`] makes
//! it block or yield. Progress knows nothing of them, so those that are not called are not linked.
//!
//! The schedules are `unsafe`, since they cut raw buffers into parts without checking each part. Their
//! caller promises that the buffers are *live*: valid whenever the schedule is polled, or with [`Stepped`]
//! until it ends, writable if it fills them, and as long as the collective's counts say.
#![allow(clippy::missing_safety_doc, reason = "the module states the one contract")]
#![allow(private_bounds, reason = "`Drives` stands for `Driver`")]

#[deny(unsafe_code)]
mod blocking;
#[deny(unsafe_code)]
mod derive;
mod driver;
#[deny(unsafe_code)]
mod futures;
mod gather;
#[deny(unsafe_code)]
mod leave;
#[deny(unsafe_code)]
mod notice;
mod parts;
#[deny(unsafe_code)]
mod recover;
mod reduce;
mod spread;
mod typed;

use core::cell::Cell;
use core::mem::ManuallyDrop;

use moc_hal::{Deadline, Hal};

use self::driver::{Driver, ToFill, ToSend, Yielding};
pub use self::driver::{Drives, Half, Stepped, block_on};
use self::leave::Round;
pub use self::parts::Blocks;
use self::parts::steps;
pub use self::reduce::Reduction;
pub use self::typed::{InPlace, Input};
use crate::buffer::Buffer;
use crate::comm::{Communicator, Group};
use crate::config::Config;
use crate::error::Error;
use crate::kernel::{Check, Kernel};
use crate::names::{Rank, Tag};
use crate::wire::envelope::Label;
use crate::wire::lane::Reply;

/// A collective's tag is an epoch above a sequence number. These mark the other kinds.
const NUMBERED: u32 = 0b01 << 30;
const SUBGROUP: u32 = 0b10 << 30;
const RECOVERY: u32 = 0b11 << 30;
const SUBGROUP_BODY: u32 = (1 << 30) - 1;
const TAG_BODY: u32 = (1 << 28) - 1;
const MARK: u32 = 0b11 << 28;

/// What a tag says of its sender's schedule. Ranks whose counts differ may pick different ones, and
/// their messages must not match even if the lengths happen to agree.
#[derive(Clone, Copy)]
#[repr(u32)]
enum Mark {
    Short = 0,
    Long = 1 << 28,
    /// A step of a long schedule that is not the last with that partner.
    More = 2 << 28,
    Left = MARK,
}

impl Mark {
    fn long_if(is_long: bool) -> Self {
        if is_long { Self::Long } else { Self::Short }
    }
}

/// Whether `tag` has room for a [`Mark`]. The other kinds have no counts that could differ.
fn has_mark(tag: u32) -> bool {
    tag < SUBGROUP
}

/// One collective under way. Unless it [`end`](Self::end)s well or for counts that differ, the
/// communicator needs recovery, since its messages may be left over.
pub struct Run<'a, C: Config, H: Hal + 'static, D> {
    round: Round<'a, C, H>,
    group: &'a Group<C>,
    /// A member whose messages a wait looks at too: if that follows the other schedule, it sends here.
    witness: Cell<Option<Rank>>,
    driver: D,
}

impl<'a, C: Config, H: Hal, D> Run<'a, C, H, D> {
    fn new(comm: &'a Communicator<C, H>, group: &'a Group<C>, tag: u32, driver: D) -> Self {
        Self { round: Round { comm, tag: Cell::new(tag) }, group, witness: Cell::new(None), driver }
    }
}

impl<C: Config, H: Hal> Communicator<C, H> {
    /// Whether collectives may go on: none was given up, and no member has been lost.
    fn is_intact(&self) -> bool {
        let (history, seen) = (self.history(), self.history().losses_seen());
        self.kernel().with(|engine| {
            if seen != engine.losses() {
                let is_lost = |peer| engine.is_lost_since(peer, seen);
                history.see_losses(engine.losses(), self.group().members().any(is_lost));
            }
        });
        history.is_sound()
    }

    /// Starts this communicator's next collective.
    pub(crate) fn begin<D: Driver>(&self, driver: D) -> Result<Run<'_, C, H, D>, Error> {
        self.run(self.group(), self.history().next_tag(), driver)
    }

    /// Starts a collective among some members only, outside the sequence.
    pub(crate) fn begin_among<'a, D>(
        &'a self,
        group: &'a Group<C>,
        tag: Tag,
        driver: D,
    ) -> Result<Run<'a, C, H, D>, Error> {
        self.run(group, SUBGROUP | tag.value() & SUBGROUP_BODY, driver)
    }

    /// Starts a collective outside the sequence. The members tell it from others by its `number`.
    pub(crate) fn begin_numbered<D>(
        &self,
        number: u32,
        driver: D,
    ) -> Result<Run<'_, C, H, D>, Error> {
        self.run(self.group(), NUMBERED | number & TAG_BODY, driver)
    }

    /// Drops what has come for the collective of that `number`, which will not start again.
    pub(crate) fn retire_numbered(&self, number: u32) {
        let label = Label {
            context: self.group().context().collective(),
            tag: NUMBERED | MARK | number & TAG_BODY,
        };
        let is_leftover = &mut |_, it: Label| Label { tag: it.tag | MARK, ..it } == label;
        self.kernel().with(|engine| engine.purge(Reply::Delivered, is_leftover));
    }

    fn run<'a, D>(
        &'a self,
        group: &'a Group<C>,
        tag: u32,
        driver: D,
    ) -> Result<Run<'a, C, H, D>, Error> {
        if !self.is_intact() {
            return Err(Error::NeedsRecovery);
        }
        self.history().count_running(1);
        Ok(Run::new(self, group, tag, driver))
    }
}

/// Some of a collective's members, in an order of their own.
pub struct Members<C: Config>(Group<C>);

impl<C: Config, H: Hal, D: Driver> Run<'_, C, H, D> {
    /// Picks the members with these `ranks`, of which this rank is one.
    pub fn pick(&self, ranks: impl Iterator<Item = Rank>) -> Result<Members<C>, Error> {
        self.round.comm.select(ranks).map(Members)
    }

    /// A part of this collective in which only `members` take part.
    ///
    /// # Safety
    ///
    /// A run on this kernel has [`pick`](Self::pick)ed them, so it has a link to each.
    pub unsafe fn among<'a>(&'a self, members: &'a Members<C>) -> ManuallyDrop<Run<'a, C, H, D>> {
        ManuallyDrop::new(Run::new(self.round.comm, &members.0, self.round.tag.get(), self.driver))
    }

    /// This core's rank among the members.
    pub fn rank(&self) -> usize {
        self.group.rank().index()
    }

    /// How many members there are.
    pub fn size(&self) -> usize {
        self.group.size().into()
    }

    /// `rank`, which is below twice the size, taken round the ring.
    fn wrap(&self, rank: usize) -> usize {
        if rank < self.size() { rank } else { rank - self.size() }
    }

    /// Marks the messages from now on.
    fn mark(&self, mark: Mark) {
        self.round.tag.update(|tag| if has_mark(tag) { tag & !MARK | mark as u32 } else { tag });
    }

    /// Makes `rank` the witness. Only a schedule that is the whole collective may, and it keeps one mark.
    fn watch(&self, rank: usize) {
        self.witness.set(Some(Rank::new(rank as u8)));
    }

    /// Sends one buffer to a member and fills another, exactly, from a member.
    pub unsafe fn exchange(
        &self,
        send: Half,
        receive: Half,
    ) -> impl Future<Output = Result<(), Error>> {
        // SAFETY: both buffers are live.
        unsafe { D::exchange(self, ToSend::new(send), ToFill::new(receive)) }
    }

    /// Waits until every member is up.
    async fn link(&self) -> Result<(), Error> {
        let (kernel, mut result) = (self.round.comm.kernel(), Ok(()));
        let mut check = |_| {
            kernel.with(|engine| {
                let mut links = self.group.members().map(|peer| engine.link(peer));
                let down = links.clone().try_for_each(|link| link.health());
                let absent = links.find(|link| !link.is_up());
                result = down.and(absent.map_or(Ok(()), |link| Err(link.silence(Error::TimedOut))));
                Check::new(down.is_err() || absent.is_none(), false)
            })
        };
        self.driver.wait(kernel, &mut check).await;
        if result.is_ok() && core::ptr::eq(self.group, self.round.comm.group()) {
            self.round.comm.history().set_linked();
        }
        result
    }

    unsafe fn send(&self, to: usize, buffer: Buffer) -> impl Future<Output = Result<(), Error>> {
        // SAFETY: the buffer is live.
        unsafe { self.exchange(Some((to, buffer)), None) }
    }

    unsafe fn receive(
        &self,
        from: usize,
        buffer: Buffer,
    ) -> impl Future<Output = Result<(), Error>> {
        // SAFETY: the buffer is live.
        unsafe { self.exchange(None, Some((from, buffer))) }
    }

    /// Copies this rank's own block to a place apart from it.
    unsafe fn copy(&self, from: Buffer, to: Buffer) -> Result<(), Error> {
        // SAFETY: both buffers are live, and they lie apart.
        unsafe { copy(self.round.comm.kernel(), from, to, D::BLOCKS && H::SWITCHES_TASKS) }
    }

    /// Lets other tasks use the kernel, between two steps of work that waits for nothing.
    fn offer_turn(&self) {
        if D::BLOCKS {
            self.round.comm.kernel().offer_turn();
        }
    }

    /// Ends the collective with the result of its schedule.
    pub fn end<T>(self, result: Result<T, Error>) -> Result<T, Error> {
        let run = ManuallyDrop::new(self);
        run.round.comm.history().count_running(-1);
        result.map_err(|error| run.round.fail(error))
    }
}

impl<C: Config, H: Hal, D> Drop for Run<'_, C, H, D> {
    fn drop(&mut self) {
        self.round.comm.history().count_running(-1);
        self.round.comm.history().give_up();
    }
}

impl<C: Config, H: Hal> Run<'_, C, H, Deadline> {
    /// Ends the collective with a barrier.
    fn synchronise(self) -> Result<(), Error> {
        let result = block_on(self.barrier());
        self.end(result)
    }
}

/// # Safety
///
/// Both buffers are live, and they lie apart.
unsafe fn copy<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    from: Buffer,
    to: Buffer,
    gives_way: bool,
) -> Result<(), Error> {
    if from.len() != to.len() {
        return Err(Error::Counts);
    }
    let step = if gives_way { C::STEP_BYTES } else { usize::MAX };
    for bytes in steps(0..from.len(), step) {
        if gives_way {
            kernel.offer_turn();
        }
        let fill = |done, run: *mut u8, len| {
            // SAFETY: both buffers are live and lie apart, and their lengths agree.
            unsafe { to.fill(bytes.start + done, run, len) }
        };
        // SAFETY: the buffer is live, and a step lies in it.
        unsafe { from.runs(bytes.start, bytes.len(), fill) };
    }
    Ok(())
}

/// The index of `root`, if the group has such a rank.
fn root_index<C: Config>(group: &Group<C>, root: Rank) -> Result<usize, Error> {
    group.peer(root).map(|_| root.index())
}
