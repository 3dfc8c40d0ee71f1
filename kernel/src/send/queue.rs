//! The message-ID table for one peer: a send from when it is accepted until it is finished.
//!
//! A record's buffer is valid until the send has ended, been staged or been withdrawn; a future's
//! only during its poll.

use moc_hal::{Event, Hal, Table, Wait};

use super::message::{Message, Mode, Started};
use super::staging::Staging;
use crate::arena::BlockKey;
use crate::buffer::Buffer;
use crate::capacity::Capacity;
use crate::config::{Config, Id, Peer};
use crate::error::{End, Error, Fault};
use crate::link::{Link, Room, Tx};
use crate::names::{Owner, Rank};
use crate::slab::{Fifo, Linked, Slab};
use crate::wire::envelope::{Context, Label, Offer};
use crate::wire::lane::{CancelFlag, Completion};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum State {
    Vacant,
    /// Not yet submitted. A draft stays so while its block is filled.
    New,
    /// In the backlog.
    Queued,
    /// Offered from its buffer.
    Lent,
    /// The same, and the receiver has been asked to drop it.
    Cancelling,
    /// Offered from the arena.
    Staged,
    /// Its buffer has been taken back. The ID stays taken until the receiver has seen that.
    Withdrawn,
    Ended(End),
}

struct Record<C: Config> {
    address: *mut u8,
    len: u32,
    tag: u32,
    context: Context,
    next: Option<Id<C>>,
    block: Option<BlockKey<C>>,
    state: State,
    mode: Mode,
    is_listed: bool,
    generation: u8,
    owner: Owner,
}

impl<C: Config> Linked<C::Ids> for Record<C> {
    #[inline(always)]
    fn next(&mut self) -> &mut Option<Id<C>> {
        &mut self.next
    }
}

impl<C: Config> Record<C> {
    #[inline(always)]
    fn buffer(&self) -> Buffer {
        Buffer::from_parts(self.address, self.is_listed, self.len as usize)
    }

    #[inline(always)]
    fn label(&self) -> Label {
        Label { context: self.context, tag: self.tag }
    }

    #[inline(always)]
    fn is_lent(&self) -> bool {
        matches!(self.state, State::Lent | State::Cancelling)
    }
}

/// Zeros are valid, and need a [`reset`](Self::reset).
#[repr(C)]
pub(super) struct Queue<C: Config> {
    tx: Tx<C>,
    /// The sends that wait for a slot.
    backlog: Fifo<C::Ids>,
    /// The staged and withdrawn sends that have left, for whose completion nobody looks.
    lingering: Fifo<C::Ids>,
    lingering_count: u16,
    records: Slab<Record<C>, C::Ids>,
}

impl<C: Config> Queue<C> {
    pub fn reset(&mut self) {
        self.tx.reset();
    }

    #[inline(always)]
    pub fn tx(&mut self) -> &mut Tx<C> {
        &mut self.tx
    }

    #[inline(always)]
    pub fn has_backlog(&self) -> bool {
        self.backlog.first().is_some()
    }

    /// Whether no send needs a slot or may be asked for a chunk.
    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.records.used() == usize::from(self.lingering_count)
    }

    #[inline(always)]
    pub fn free_ids(&self) -> usize {
        C::Ids::N - self.records.used()
    }

    /// Takes an ID for a message whose length fits 32 bits.
    #[cfg_attr(for_speed, inline(always))]
    pub fn take<H: Hal>(
        &mut self,
        link: &Link<C, H>,
        message: &Message<C>,
        block: Option<BlockKey<C>>,
    ) -> Option<Id<C>> {
        let id = self.records.take(C::Ids::N)?;
        let ((address, is_listed), record) = (message.buffer.into_parts(), &mut self.records[id]);
        (record.address, record.is_listed) = (address, is_listed);
        (record.len, record.block) = (message.buffer.len() as u32, block);
        (record.context, record.tag) = (message.label.context, message.label.tag);
        (record.state, record.mode, record.owner) = (State::New, message.mode, message.owner);
        let capacity = C::Ids::N;
        link.port().trace(|| Event::Level {
            table: Table::Ids,
            used: self.records.used(),
            capacity,
        });
        Some(id)
    }

    pub fn block(&self, id: Id<C>) -> Option<BlockKey<C>> {
        self.records[id].block
    }

    /// Offers a new send in the slot that was reserved, or without one puts it in the backlog.
    #[cfg_attr(for_speed, inline(always))]
    pub fn submit<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        staging: &Staging<C>,
        id: Id<C>,
        room: Room,
    ) -> Started<C> {
        if room == Room::None {
            self.records[id].state = State::Queued;
            self.backlog.push(&mut self.records, id);
        } else {
            self.offer(link, staging, id);
        }
        let record = &mut self.records[id];
        if record.state != State::Staged && !record.mode.must_copy() {
            return Started::Pending(id);
        }
        record.owner = Owner::NOBODY;
        Started::Done
    }

    /// The send to `peer` that is next to leave.
    pub fn next_out(&self, peer: Peer<C>) -> Option<(Id<C>, Message<C>)> {
        let id = self.backlog.first()?;
        let record @ &Record { mode, owner, .. } = &self.records[id];
        Some((id, Message { buffer: record.buffer(), label: record.label(), peer, mode, owner }))
    }

    /// Offers the first of the backlog, which has just been staged if there is a `block`.
    pub fn offer_next<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        staging: &Staging<C>,
        id: Id<C>,
        block: Option<BlockKey<C>>,
    ) {
        self.backlog.remove(&mut self.records, id);
        self.records[id].block = block.or(self.records[id].block);
        self.offer(link, staging, id);
    }

    /// Tells the peer, in the slot that was reserved, where to fetch a send.
    #[cfg_attr(for_speed, inline(always))]
    fn offer<H: Hal>(&mut self, link: &mut Link<C, H>, staging: &Staging<C>, id: Id<C>) {
        let record = &mut self.records[id];
        record.generation = record.generation.wrapping_add(1);
        let (label, len, generation) = (record.label(), record.len, record.generation);
        let (place, offset) = if let Some(block) = record.block {
            self.linger(id, State::Staged);
            (Offer::WINDOW, staging.offset(link.hal(), block))
        } else {
            record.state = State::Lent;
            let lendable = record.buffer().contiguous().filter(|_| record.mode != Mode::Polled);
            lendable
                .and_then(|at| lend(link.hal(), at as usize, len))
                .unwrap_or((Offer::NOWHERE, 0))
        };
        let offer = Offer { len, id: id.index(), generation, place, offset: offset as u64 };
        self.tx.send_offer(link, label, offer);
    }

    fn linger(&mut self, id: Id<C>, state: State) {
        self.records[id].state = state;
        self.lingering.push(&mut self.records, id);
        self.lingering_count += 1;
    }

    /// How the receiver has ended a send that has left, if it has.
    #[cfg_attr(for_speed, inline(always))]
    fn completion<H: Hal>(&self, link: &mut Link<C, H>, id: Id<C>) -> Option<End> {
        let Record { state, generation, .. } = self.records[id];
        let is_flagged = matches!(state, State::Cancelling | State::Withdrawn);
        Some(match Tx::completion(link, id, generation, is_flagged)? {
            Completion::Delivered => End::Done,
            Completion::Dropped => End::Cancelled,
            Completion::Discarded => End::Discarded,
        })
    }

    /// Frees what one lingering send holds, if the receiver has ended one of the `looks` oldest.
    #[cfg_attr(for_speed, inline(always))]
    pub fn reclaim<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        staging: &mut Staging<C>,
        mut looks: usize,
    ) -> bool {
        let mut next = self.lingering.first();
        while let (Some(id), 1..) = (next, looks) {
            if let Some(end) = self.completion(link, id) {
                self.end(link, staging, id, end);
                return true;
            }
            (next, looks) = (self.records[id].next, looks - 1);
        }
        false
    }

    /// Takes a send out of its queue, and frees its block. If it has no owner, its ID too.
    #[cfg_attr(for_speed, inline(always))]
    pub fn end<H: Hal>(
        &mut self,
        link: &Link<C, H>,
        staging: &mut Staging<C>,
        id: Id<C>,
        end: End,
    ) {
        let state = core::mem::replace(&mut self.records[id].state, State::Ended(end));
        let is_lingering = matches!(state, State::Staged | State::Withdrawn);
        if is_lingering || state == State::Queued {
            self.lingering_count -= u16::from(is_lingering);
            let queue = if is_lingering { &mut self.lingering } else { &mut self.backlog };
            queue.remove(&mut self.records, id);
        }
        let record = &mut self.records[id];
        if let Some(block) = record.block.take() {
            staging.free(link.peer(), block, record.len);
            // A draft that its peer's loss has ended was never sent.
            if !matches!(state, State::Ended(_)) {
                staging.note(link.peer(), end);
            }
        }
        if record.owner == Owner::NOBODY {
            record.state = State::Vacant;
            self.records.give(id);
        }
        staging.room_freed(link.port());
    }

    /// Whether [`finish`](Self::finish) would give the send's natural end.
    #[cfg_attr(for_speed, inline(always))]
    pub fn has_ended<H: Hal>(&mut self, link: &mut Link<C, H>, id: Id<C>) -> bool {
        if !self.records[id].is_lent() {
            return matches!(self.records[id].state, State::Staged | State::Ended(_));
        }
        let Some(end) = self.completion(link, id) else { return false };
        self.records[id].state = State::Ended(end);
        true
    }

    /// Lets go of a send, and withdraws it if it still needs its buffer.
    #[cfg_attr(for_speed, inline(always))]
    pub fn finish<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        staging: &mut Staging<C>,
        id: Id<C>,
    ) -> Result<(), Error> {
        let record = &mut self.records[id];
        if core::mem::replace(&mut record.owner, Owner::NOBODY) == Owner::NOBODY {
            return Ok(());
        }
        let (end, result) = match record.state {
            State::Staged => return Ok(()),
            State::Lent | State::Cancelling => {
                self.linger(id, State::Withdrawn);
                self.tx.cancel(link, id, CancelFlag::Gone);
                return Err(Error::Unconfirmed);
            }
            State::Ended(end) => (end, end.result(Rank::of(link.peer()))),
            _ => (End::Cancelled, Err(link.silence(Error::TimedOut))),
        };
        self.end(link, staging, id, end);
        result
    }

    /// Asks for a send back. One that has left ends when the receiver answers.
    pub fn cancel<H: Hal>(&mut self, link: &mut Link<C, H>, staging: &mut Staging<C>, id: Id<C>) {
        self.has_ended(link, id);
        match self.records[id].state {
            State::Queued => self.end(link, staging, id, End::Cancelled),
            State::Lent => {
                self.records[id].state = State::Cancelling;
                self.tx.cancel(link, id, CancelFlag::Cancel);
            }
            _ => {}
        }
    }

    /// Submits a draft whose block is filled, unless its peer was lost meanwhile.
    pub fn submit_draft<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        staging: &mut Staging<C>,
        id: Id<C>,
    ) -> Result<(), Error> {
        if self.records[id].state != State::New {
            return self.finish(link, staging, id);
        }
        let room = if self.has_backlog() { Room::None } else { self.tx.reserve(link) };
        self.submit(link, staging, id, room);
        link.health()
    }

    /// Answers the peer's request for a chunk, and says whether it did. The request for a future's
    /// send waits for `polled` to be that one, unless it is to be refused.
    ///
    /// # Safety
    ///
    /// The buffer of `polled` is valid now.
    pub unsafe fn serve_chunk<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        polled: Option<Id<C>>,
        refuse_futures: bool,
    ) -> bool {
        let Some(request) = self.tx.chunk_request(link) else { return false };
        let record = &self.records[request.id];
        let is_absent = record.mode == Mode::Polled && polled != Some(request.id);
        if record.is_lent() && is_absent && !refuse_futures {
            return false;
        }
        let message = (record.is_lent() && !is_absent).then(|| record.buffer());
        // SAFETY: the module's promise, and the caller's.
        unsafe { self.tx.answer(link, &request, message) };
        true
    }

    /// An idle queue gets no progress, so it may have left a request that outlived its message
    /// unanswered. The peer can make no other until then, and will not ring for that again.
    #[cfg_attr(for_speed, inline(always))]
    pub fn refuse_stale_request<H: Hal>(&mut self, link: &mut Link<C, H>) {
        if let Some(request) = self.tx.chunk_request(link) {
            // SAFETY: no message is named.
            unsafe { self.tx.answer(link, &request, None) };
        }
    }

    /// The serial number of a chunk request for another send, which waits for that one's future
    /// and may keep the peer from asking for `id`.
    pub fn blocker<H: Hal>(&self, link: &mut Link<C, H>, id: Id<C>) -> Option<u8> {
        let request = self.tx.chunk_request(link).filter(|request| request.id != id)?;
        let is_idle = self.records[request.id].mode == Mode::Polled;
        (is_idle && self.records[id].is_lent()).then_some(request.serial)
    }

    /// Whether a send that belongs to no future is lent.
    pub fn lends_borrowed(&self) -> bool {
        self.records().any(|(_, record)| record.is_lent() && record.mode != Mode::Polled)
    }

    /// Ends every send, since the peer is lost.
    pub fn abandon<H: Hal>(&mut self, link: &Link<C, H>, staging: &mut Staging<C>, fault: Fault) {
        let lost = End::Lost(fault);
        while let Some(id) = self.backlog.first().or(self.lingering.first()) {
            self.end(link, staging, id, lost);
        }
        for id in self.records.keys() {
            // A draft keeps its block, which is being filled.
            let record = &mut self.records[id];
            if record.is_lent() || record.state == State::New {
                record.state = State::Ended(lost);
            }
        }
        self.reset();
    }

    fn records(&self) -> impl Iterator<Item = (Id<C>, &Record<C>)> {
        let records = self.records.keys().map(|id| (id, &self.records[id]));
        records.filter(|(_, record)| record.state != State::Vacant)
    }

    /// Whether a staged send is yet to be received.
    pub fn has_staged(&self) -> bool {
        let is_staged = |record: &Record<C>| {
            record.block.is_some() && matches!(record.state, State::Queued | State::Staged)
        };
        self.records().any(|(_, record)| is_staged(record))
    }

    /// The first send from index `start` on that `owner` has not finished.
    pub fn owned_by(&self, owner: Owner, start: usize) -> Option<Id<C>> {
        self.records.keys_from(start).find(|id| self.records[*id].owner == owner)
    }

    /// The contexts of the sends that have yet to leave, or that have an owner.
    pub fn contexts(&self) -> impl Iterator<Item = Context> {
        let is_live =
            |record: &Record<C>| record.owner != Owner::NOBODY || record.state == State::Queued;
        self.records().filter(move |(_, record)| is_live(record)).map(|(_, record)| record.context)
    }

    /// The sends to `peer` that are in `table`: the arena, or the IDs.
    pub fn holders(&self, peer: usize, table: Table) -> impl Iterator<Item = Wait> {
        let held = self.records().filter(move |(_, it)| table == Table::Ids || it.block.is_some());
        held.map(move |(_, it)| Wait::Holder { table, peer, tag: it.label().user_tag(), count: 1 })
    }

    /// What the unfinished sends to `peer` wait for.
    pub fn waits(&self, peer: usize) -> impl Iterator<Item = Wait> {
        let unfinished = self
            .records()
            .filter(|(_, record)| !matches!(record.state, State::Withdrawn | State::Ended(_)));
        unfinished.map(move |(_, record)| {
            let collective = record.context.is_collective();
            Wait::Send { peer, tag: record.label().user_tag(), collective }
        })
    }
}

/// The place and offset at which peers can fetch these bytes of this rank's, made visible to them.
#[inline(always)]
fn lend<H: Hal>(hal: &H, address: usize, len: u32) -> Option<(u8, usize)> {
    for place in Offer::FIRST_REGION..u8::MAX {
        let region = hal.region(hal.rank(), (place - Offer::FIRST_REGION).into())?;
        let offset = address.wrapping_sub(region.base);
        if offset <= region.len && len as usize <= region.len - offset {
            hal.clean(address, len as usize);
            return Some((place, offset));
        }
    }
    None
}
