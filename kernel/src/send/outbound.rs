//! The sends to one peer, from the ID that each takes until its envelope has come back.

use moc_hal::{Hal, Table, Wait};

use super::ids::{BATCH, Ids, Marks, Record, Stage};
use super::message::{Message, Mode, is_medium};
use super::outcomes::{Flush, Outcomes};
use super::payload::{answer, copy, offer, release};
use super::proofs::{Loan, OwnTurn};
use super::queue::WaitQueue;
use super::staging::Staging;
use crate::arena::BlockKey;
use crate::config::{Config, Id, IfSpills, spills};
use crate::error::{End, Fault, ensure};
use crate::link::{Link, Outgoing, Tx};
use crate::names::Owner;
use crate::wire::envelope::{Header, Label};
use crate::wire::lane::{KEPT_IDS, Layout, Reply};

/// What the sends to all peers have in common. Zeros are valid, and hold nothing.
#[repr(C)]
pub(super) struct Common<C: Config> {
    /// Somebody has found no ID or no block, and must be woken when this rank itself frees one.
    pub is_wanted: bool,
    pub outcomes: Outcomes,
    pub staging: Staging<C>,
}

/// Zeros are valid, and hold nothing.
#[repr(C)]
pub(super) struct Outbound<C: Config> {
    pub tx: Tx<C>,
    pub queue: WaitQueue<C>,
    /// How many sends have an owner.
    pub owned: u16,
    /// How many synchronous messages the peer has spilled.
    spilled: IfSpills<u32, C>,
    pub ids: Ids<C>,
}

impl<C: Config> Outbound<C> {
    /// Whether any send is ahead of a new one.
    pub fn is_queueing(&self) -> bool {
        !self.queue.is_empty() || self.ids.backlog().is_some()
    }

    /// Whether a collective is seen to have the ID that is kept for those. Only a few are looked at.
    pub fn has_collective(&self) -> bool {
        self.ids.all().take(4 * BATCH).any(|id| self.ids[id].header.context().is_collective())
    }

    /// Takes an ID and any block for a message of `len` bytes, if the early return may and there is room.
    /// It has to be copied before the engine is left.
    #[inline(always)]
    pub fn take<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        staging: &mut Staging<C>,
        label: Label,
        len: usize,
    ) -> Option<Outgoing> {
        if !self.is_clear(link) {
            return None;
        }
        let block = match len {
            _ if len <= Layout::<C>::INLINE => None,
            _ if is_medium::<C>(len) => Some(staging.allocate(link.hal(), link.peer(), len)?),
            _ => return None,
        };
        let id = self.ids.claim();
        self.ids.pop_backlog(id);
        let record = &mut self.ids[id];
        let mut header = record.header | Header::of_context(label.context);
        (record.stage, record.header) = (Stage::Left, header);
        if H::TRACES {
            record.tag = label.tag;
        }

        let place = block.map(|block| {
            record.set_block(block);
            header |= Header::STAGED;
            staging.place(block)
        });
        Some(Tx::prepare(link, id, (label, len as u32), header, place))
    }

    /// Whether a send can take an ID and leave, with nothing to look at first.
    pub fn is_clear<H: Hal>(&self, link: &Link<C, H>) -> bool {
        self.ids.is_below_limit() && link.is_steady()
    }

    /// Lets the early returns take IDs again, unless a send is ahead.
    pub fn clear_if_idle(&mut self) {
        if !self.is_queueing() && self.tx.is_open() {
            self.ids.set_limit(Some(KEPT_IDS));
        }
    }

    /// The early return of a send that stays in its buffer. The way [`is_clear`](Self::is_clear), and
    /// the message has an owner and is too long to be copied.
    pub fn lend<H: Hal>(&mut self, link: &mut Link<C, H>, loan: Loan<'_, C>) -> Id<C> {
        let id = self.ids.claim();
        self.ids.pop_backlog(id);
        self.record(id, loan.message());
        let record = &mut self.ids[id];
        // SAFETY: a loan's buffer stays until the send is finished, which releases it.
        let kind = unsafe { offer(link, id, record) };
        (record.stage, record.header) = (Stage::Sent, record.header | kind | wish(record));
        publish(link, id, record.header);
        id
    }

    /// Takes in a send that has yet to leave. With a `block`, it has been staged.
    pub fn accept(&mut self, id: Id<C>, message: &Message<C>, block: Option<BlockKey<C>>) {
        self.record(id, message);
        let record = &mut self.ids[id];
        block.into_iter().for_each(|block| record.set_block(block));
        record.stage = if message.mode == Mode::Draft { Stage::Draft } else { Stage::Queued };
        self.ids.set_limit(None);
    }

    /// Fills in the record of a send whose length fits 32 bits.
    fn record(&mut self, id: Id<C>, message: &Message<C>) {
        let record = &mut self.ids[id];
        record.set_buffer(message.buffer);
        record.marks |= match message.mode {
            Mode::Polled => Marks::POLLED,
            Mode::Synchronous => Marks::SYNCHRONOUS,
            _ => Marks::empty(),
        };
        record.header |= Header::of_context(message.label.context);
        (record.tag, record.owner) = (message.label.tag, message.owner);
        self.owned += u16::from(message.owner != Owner::NOBODY);
    }

    /// Has the first of the backlog leave, and says whether it could. With `only_staged`, a send that
    /// is still in its buffer stays.
    pub fn transmit<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        staging: &mut Staging<C>,
        polled: Option<OwnTurn<'_, C>>,
        only_staged: bool,
    ) -> bool {
        let Some(id) = self.ids.backlog().filter(|_| link.is_up()) else { return false };
        let record = &mut self.ids[id];
        if record.stage != Stage::Queued || only_staged && record.block().is_none() {
            return false;
        }
        if !self.tx.is_open() {
            for id in self.ids.all() {
                Tx::clear(link, id);
            }
            self.tx.open(link, id);
        }
        self.ids.pop_backlog(id);
        let record = &mut self.ids[id];
        let is_polled = record.marks.intersects(Marks::POLLED);
        // SAFETY: the buffer of a queued record is a loan's, so it is valid until `release`. A future's is
        // copied only in its own turn.
        let kind = unsafe {
            let copy = (!is_polled || polled.is_some_and(|turn| turn.id() == id))
                .then(|| copy(link, staging, id, record));
            match copy.flatten() {
                Some(kind) => {
                    Tx::describe(link, id, record.label(), record.len);
                    kind
                }
                None => offer(link, id, record),
            }
        };
        record.header |= kind;
        record.header |= wish(record);
        let is_forgotten = record.owner == Owner::NOBODY && record.is_on_its_own();
        record.stage = if is_forgotten { Stage::Left } else { Stage::Sent };
        publish(link, id, record.header);
        true
    }

    /// A future's turn with its send, which has left. One that left in another's turn is copied now
    /// if it can be, and a chunk that has been asked for is written.
    pub fn poll<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        staging: &mut Staging<C>,
        turn: OwnTurn<'_, C>,
    ) {
        let id = turn.id();
        let record = &mut self.ids[id];
        if record.stage != Stage::Sent || record.header.is_copied() || !link.is_up() {
            return;
        }
        // SAFETY: it is the send's own turn, and one that has not been copied has a buffer.
        unsafe {
            if !record.marks.intersects(Marks::ANSWERED)
                && let Some(kind) = copy(link, staging, id, record)
            {
                record.header = record.header & !(Header::KIND | Header::WISH) | kind;
                publish(link, id, record.header);
            } else if record.marks.intersects(Marks::ASKED) {
                answer(link, Some(staging), id, record);
            }
        }
    }

    /// [`reap`](Self::reap) for a caller that expects mostly deliveries that nobody waits for.
    pub fn reap_run<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        common: &mut Common<C>,
        is_masked: bool,
    ) {
        if !(is_masked || self.tx.wants_ring()) && self.tx.replies(link).is_some() {
            self.take_back(link, &mut common.staging, Layout::<C>::REPLIES);
        }
        self.reap(link, common, is_masked);
    }

    /// Reads the peer's replies, and says whether there were any. A caller that `is_masked` has to be
    /// quick, so it reads only a few, and answers a request for a chunk with a short one.
    #[inline(always)]
    pub fn reap<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        common: &mut Common<C>,
        is_masked: bool,
    ) -> bool {
        self.tx.may_have_reply(link) && self.read_replies(link, common, is_masked)
    }

    fn read_replies<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        common: &mut Common<C>,
        is_masked: bool,
    ) -> bool {
        let most = if is_masked { BATCH / 2 } else { Layout::<C>::REPLIES };
        let mut left = most;
        while left != 0
            && let Some(mut cursor) = self.tx.replies(link)
            && let Some((index, reply)) = Tx::reply(link, cursor)
        {
            if Id::<C>::checked(index).is_some_and(|id| matches!(self.ids[id].stage, Stage::Left))
                && let taken @ 1.. = self.take_back(link, &mut common.staging, left)
            {
                left -= taken;
                continue;
            }
            cursor.advance::<C>();
            self.tx.have_read(link, cursor);
            left -= 1;
            let heard = self.hear(link, common, index, reply, is_masked);
            if link.accept(heard).is_none() {
                break;
            }
        }
        if left != most {
            self.tx.end_want(link);
        }
        left != most
    }

    /// Reads a run of at `most` so many deliveries that nobody waits for, and counts them. That is
    /// what [`hear`](Self::hear) would do, in a loop that fits the registers.
    fn take_back<H: Hal>(
        &mut self,
        link: &Link<C, H>,
        staging: &mut Staging<C>,
        most: usize,
    ) -> usize {
        let start = self.tx.cursor();
        let cursor = self.ids.take_back(
            start..start.ahead::<C>(most),
            |cursor| Tx::delivery(link, cursor),
            |block| staging.free(link.peer(), block),
        );
        self.tx.have_read(link, cursor);
        cursor.since(start)
    }

    /// Any reply.
    fn hear<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        common: &mut Common<C>,
        index: usize,
        reply: Reply,
        is_masked: bool,
    ) -> Result<(), Fault> {
        let id = Id::<C>::checked(index).ok_or(Fault::BadId)?;
        let record = &mut self.ids[id];
        ensure(matches!(record.stage, Stage::Left | Stage::Sent), Fault::BadId)?;
        let end = match reply {
            Reply::Delivered => End::Done,
            Reply::Discarded => End::Discarded,
            Reply::Dropped => ensure(record.header.is_wanted_back(), Fault::BadOutcome)
                .map(|()| End::Cancelled)?,
            Reply::Spilled => {
                let is_synchronous = record.marks.intersects(Marks::SYNCHRONOUS);
                ensure(spills::<C>() && is_synchronous, Fault::BadOutcome)?;
                *self.spilled = self.spilled.wrapping_add(1);
                record.tag = *self.spilled;
                // It is too late to cancel it, and its owner must not wait for its receiver any more.
                if record.header.is_wanted_back() { End::Done } else { End::Spilled }
            }
            Reply::Chunk => {
                // A request may cross its message's withdrawal, or its copy.
                let has_buffer = !record.header.is_copied() && record.owner != Owner::NOBODY;
                if has_buffer && link.is_up() {
                    record.marks |= Marks::ASKED;
                    if !record.marks.intersects(Marks::POLLED) {
                        // SAFETY: it has an owner and a buffer, and is no future's, so its loan holds.
                        unsafe {
                            answer(link, (!is_masked).then_some(&mut common.staging), id, record)
                        };
                    }
                }
                return Ok(());
            }
        };
        record.header.toggle(Header::GENERATION);
        self.end(link, common, id, end);
        Ok(())
    }

    /// Ends a send that is not in the backlog. It keeps its ID until its owner has heard of that.
    pub fn end<H: Hal>(&mut self, link: &Link<C, H>, common: &mut Common<C>, id: Id<C>, end: End) {
        let record = &mut self.ids[id];
        let is_inline = record.stage == Stage::Left && record.block().is_none();
        let is_unheard = matches!(record.stage, Stage::Left | Stage::Queued);
        release(link, &mut common.staging, id, record);
        if let Some(block) = record.block() {
            common.staging.free(link.peer(), block);
            record.marks.remove(Marks::STAGED);
        }
        if record.owner != Owner::NOBODY {
            record.stage = Stage::Ended(end);
        } else {
            if is_unheard && !record.header.is_wanted_back() {
                common.outcomes.note(link.peer(), end, is_inline);
            }
            self.ids.free(id);
        }
        if common.is_wanted {
            common.is_wanted = false;
            link.per_core().wake_tasks();
        }
    }

    /// Whether [`finish`](Self::finish) would give the send's natural end.
    pub fn has_ended(&self, id: Id<C>) -> bool {
        self.ids[id].has_ended()
    }

    /// Notes that nobody will ask how a send has ended.
    pub fn disown(&mut self, id: Id<C>) {
        let record = &mut self.ids[id];
        self.owned -=
            u16::from(core::mem::replace(&mut record.owner, Owner::NOBODY) != Owner::NOBODY);
        if record.stage == Stage::Sent && record.is_on_its_own() {
            record.stage = Stage::Left;
        }
    }

    /// Lets go of a send, and withdraws it if it has not ended. Any send that can leave has left.
    pub fn finish<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        common: &mut Common<C>,
        id: Id<C>,
    ) -> End {
        self.disown(id);
        let record = &self.ids[id];
        let end = match record.stage {
            Stage::Left => return End::Done,
            Stage::Sent => {
                release(link, &mut common.staging, id, record);
                self.wish(link, id, Header::WITHDRAWN);
                return End::Unconfirmed;
            }
            // All else that it held was freed as it ended.
            Stage::Ended(end) if record.block().is_none() && !common.is_wanted => {
                self.ids.free(id);
                return end;
            }
            Stage::Ended(end) => end,
            _ => {
                self.ids.unlink(id);
                link.end_silence(End::TimedOut)
            }
        };
        self.end(link, common, id, End::Cancelled);
        end
    }

    /// Asks for a send back. One that has left ends when the receiver answers. Any that can leave has.
    pub fn cancel<H: Hal>(&mut self, link: &mut Link<C, H>, common: &mut Common<C>, id: Id<C>) {
        let record = &self.ids[id];
        if record.stage == Stage::Queued {
            self.ids.unlink(id);
            self.end(link, common, id, End::Cancelled);
        } else if record.stage == Stage::Sent && !record.is_on_its_own() {
            self.wish(link, id, Header::CANCELLED);
        }
    }

    /// Tells the receiver that a message is wanted back. That lands before the buffer's next contents.
    fn wish<H: Hal>(&mut self, link: &mut Link<C, H>, id: Id<C>, wish: Header) {
        let record = &mut self.ids[id];
        record.header = record.header & !Header::WISH | wish;
        publish(link, id, record.header);
        self.tx.notify(link);
    }

    /// Ends every send, since the peer is lost. What it had returned by then was received.
    pub fn abandon<H: Hal>(&mut self, link: &mut Link<C, H>, common: &mut Common<C>, fault: Fault) {
        self.reap(link, common, false);
        self.ids.reset();
        (self.tx, self.spilled) = (Tx::CLOSED, IfSpills::<_, C>::new(0));
        for id in self.ids.all() {
            match self.ids[id].stage {
                // Its confirmation will never come, and the next boot counts anew.
                Stage::Ended(End::Spilled) if spills::<C>() => {
                    self.ids[id].stage = Stage::Ended(End::Lost(fault));
                }
                Stage::Free | Stage::Ended(_) => {}
                // It keeps its block, which is being filled.
                Stage::Draft => self.ids[id].stage = Stage::Ended(End::Lost(fault)),
                _ => self.end(link, common, id, End::Lost(fault)),
            }
        }
    }

    /// Whether a message that `flush` is about has been sent, and not seen to be received.
    pub fn has_unreceived(&self, flush: Flush) -> bool {
        self.ids.iter().any(|record| match record.stage {
            Stage::Left | Stage::Sent => {
                record.is_on_its_own() && (flush == Flush::All || record.block().is_some())
            }
            Stage::Queued => record.owner == Owner::NOBODY && !record.header.is_wanted_back(),
            _ => false,
        })
    }

    /// The IDs, and the bytes of the arena, that the replies which are still unread will free.
    pub fn returned<H: Hal>(&self, link: &Link<C, H>, staging: &Staging<C>) -> (usize, usize) {
        let cursors = core::iter::successors(self.tx.replies(link), |&(mut it)| {
            it.advance::<C>();
            Some(it)
        });
        let replies =
            cursors.take(self.ids.used()).map_while(|it| Id::<C>::checked(Tx::reply(link, it)?.0));
        let records = replies.map(|id| &self.ids[id]).filter(|it| it.stage == Stage::Left);
        records.fold((0, 0), |(ids, bytes), record| {
            (ids + 1, bytes + record.block().map_or(0, |block| staging.arena().size(block)))
        })
    }

    /// The sends to `peer` that are in `table`: the arena, or the IDs.
    pub fn holders(&self, peer: usize, table: Table) -> impl Iterator<Item = Wait> {
        let held = self.ids.iter().filter(move |it| table == Table::Ids || it.block().is_some());
        held.map(move |it| Wait::Holder { table, peer, tag: it.label().user_tag(), count: 1 })
    }

    /// What the unfinished sends to `peer` wait for. Those that have gone on count only for a flush.
    pub fn waits(&self, peer: usize) -> impl Iterator<Item = Wait> {
        let is_flushing = self.tx.wants_ring() && self.queue.is_empty();
        let unfinished = self.ids.iter().filter(move |record| match record.stage {
            Stage::Left => is_flushing,
            Stage::Ended(_) => false,
            _ => record.header.wish() != Header::WITHDRAWN,
        });
        unfinished.map(move |record| {
            let label = record.label();
            Wait::Send { peer, tag: label.user_tag(), collective: label.context.is_collective() }
        })
    }
}

/// The wish with which a message leaves.
fn wish<C: Config>(record: &Record<C>) -> Header {
    const { assert!(Marks::SYNCHRONOUS.bits() as u32 == Header::AWAITED.bits()) };
    Header::from_bits_retain((record.marks & Marks::SYNCHRONOUS).bits().into())
}

fn publish<C: Config, H: Hal>(link: &mut Link<C, H>, id: Id<C>, header: Header) {
    // The lane of a peer that is lost may be its next boot's by now.
    if link.is_up() {
        Tx::publish(link, id, header);
    }
}
