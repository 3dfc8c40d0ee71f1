//! The message-ID table for one peer. An ID names a record here, and an envelope in the peer's window.
//!
//! Every envelope names the one that follows it, so the order of IDs is fixed before they are used.
//! One list runs through the records: first the sends that have yet to leave, and then the free IDs.

use core::ops::Range;

use moc_hal::Hal;

use crate::arena::BlockKey;
use crate::buffer::Buffer;
use crate::capacity::Capacity;
use crate::config::{Config, Envelopes, Id};
use crate::error::End;
use crate::link::{Link, Tx};
use crate::names::Owner;
use crate::slab::Array;
use crate::wire::envelope::{Header, Label, Ticket};
use crate::wire::lane::Cursor;

/// About so many IDs are brought into use at a time. After the second time they have to be needed, so
/// a pair that needs few touches few envelopes.
pub(super) const BATCH: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Stage {
    Free,
    /// It is copied and has left, and nobody waits for it.
    Left,
    /// It has left with an owner, or has been withdrawn since.
    Sent,
    /// It waits for its link to come up, or for a draft ahead of it.
    Queued,
    /// Its owner is filling its envelope or its block.
    Draft,
    /// Its owner has yet to hear how.
    Ended(End),
}

bitflags::bitflags! {
    /// What is known of a send beside its header.
    #[derive(Clone, Copy)]
    pub(super) struct Marks: u8 {
        /// It has a block in place of a buffer.
        const STAGED = 1;
        /// Its buffer is a list.
        const LISTED = 1 << 1;
        /// Its buffer may be read only in its future's poll.
        const POLLED = 1 << 2;
        const SYNCHRONOUS = 1 << 3;
        /// It has no buffer, since a draft has filled its envelope.
        const FILLED = 1 << 4;
        /// The receiver has asked for a chunk, and has not had it.
        const ASKED = 1 << 5;
        /// It has had one, and the parity of their number.
        const ANSWERED = 1 << 6;
        const PARITY = 1 << 7;
    }
}

/// Where a message's bytes are, as [`Marks::STAGED`] says.
union Bytes<C: Config> {
    address: *mut u8,
    block: BlockKey<C>,
}

/// A send. Its buffer is valid until it has been copied, has ended or is withdrawn; a future's only
/// during its poll. Zeros are a free ID.
#[repr(C)]
pub(super) struct Record<C: Config> {
    bytes: Bytes<C>,
    pub len: u32,
    pub tag: u32,
    /// As it is or will be published, but with the generation of the envelope's last use. Its next
    /// ID is always in range.
    pub header: Header,
    pub stage: Stage,
    pub owner: Owner,
    pub marks: Marks,
}

impl<C: Config> Record<C> {
    pub fn block(&self) -> Option<BlockKey<C>> {
        // SAFETY: only `set_block` sets the mark, and `set_buffer` clears it.
        if self.marks.intersects(Marks::STAGED) { Some(unsafe { self.bytes.block }) } else { None }
    }

    pub fn set_block(&mut self, block: BlockKey<C>) {
        self.bytes.block = block;
        self.marks |= Marks::STAGED;
    }

    /// The buffer of a send that has no block.
    pub fn buffer(&self) -> Buffer {
        // SAFETY: the record starts as zeros, so any bytes that a block has left are an address.
        let address = unsafe { self.bytes.address };
        Buffer::from_parts(address, self.marks.intersects(Marks::LISTED), self.len as usize)
    }

    /// The length fits 32 bits.
    pub fn set_buffer(&mut self, buffer: Buffer) {
        let (address, is_listed) = buffer.into_parts();
        (self.bytes.address, self.len) = (address, buffer.len() as u32);
        self.marks = if is_listed { Marks::LISTED } else { Marks::empty() };
    }

    pub fn label(&self) -> Label {
        Label { context: self.header.context(), tag: self.tag }
    }

    pub fn next(&self) -> Id<C> {
        // SAFETY: the header is private, and only `with_next` has set that field.
        unsafe { Id::<C>::checked(self.header.next().index()).unwrap_unchecked() }
    }

    /// Whether its owner has nothing more to wait for.
    pub fn has_ended(&self) -> bool {
        match self.stage {
            Stage::Sent => self.is_on_its_own(),
            stage => matches!(stage, Stage::Ended(_)),
        }
    }

    /// Whether it has left, and needs neither its buffer nor its receiver.
    pub fn is_on_its_own(&self) -> bool {
        self.header.is_copied() && self.header.wish().is_empty()
    }
}

/// Zeros are a table of which only the first ID is in use, and that is free.
#[repr(C)]
pub(super) struct Ids<C: Config> {
    /// How many are taken.
    used: u16,
    /// The early return may take one while `used` is below this. It is 0 if a send may be ahead.
    limit: u16,
    /// The first and the last of the free IDs. There is always one.
    head: Id<C>,
    tail: Id<C>,
    /// The highest ID that has been brought into use.
    highest: Id<C>,
    /// The first of the sends that have yet to leave, or else `head`.
    backlog: Id<C>,
    records: Array<Record<C>, Envelopes<C>>,
}

impl<C: Config> core::ops::Index<Id<C>> for Ids<C> {
    type Output = Record<C>;

    fn index(&self, id: Id<C>) -> &Record<C> {
        &self.records[id]
    }
}

impl<C: Config> core::ops::IndexMut<Id<C>> for Ids<C> {
    fn index_mut(&mut self, id: Id<C>) -> &mut Record<C> {
        &mut self.records[id]
    }
}

impl<C: Config> Ids<C> {
    pub fn used(&self) -> usize {
        self.used.into()
    }

    /// How many more can be taken. Unless that is a few, [`grow`](Self::grow) may add to it.
    pub fn spare(&self) -> usize {
        self.highest.index() - self.used()
    }

    pub fn is_below_limit(&self) -> bool {
        self.used < self.limit
    }

    /// Lets the early return take all but `kept` of the spare IDs, or with `None` none.
    pub fn set_limit(&mut self, kept: Option<usize>) {
        self.limit = kept.map_or(0, |kept| self.highest.index().saturating_sub(kept) as u16);
    }

    /// All that have been brought into use.
    pub fn all(&self) -> impl Iterator<Item = Id<C>> + use<C> {
        Id::<C>::all(self.highest.index() + 1)
    }

    /// The sends, in any order.
    pub fn iter(&self) -> impl Iterator<Item = &Record<C>> {
        self.all().map(|id| &self[id]).filter(|record| record.stage != Stage::Free)
    }

    /// Brings more IDs into use if few are, and for a caller that `is_masked` only a few. Their
    /// envelopes are cleared if the link `is_open`.
    pub fn grow<H: Hal>(&mut self, link: &mut Link<C, H>, is_open: bool, is_masked: bool) {
        if self.highest.index() != C::Ids::N {
            self.add(link, is_open, if is_masked { 3 } else { BATCH + 1 });
        }
    }

    #[inline(never)]
    fn add<H: Hal>(&mut self, link: &mut Link<C, H>, is_open: bool, count: usize) {
        if self.spare() < BATCH / 2 || self.highest.index() <= 2 * BATCH {
            for _ in 0..count {
                let Some(id) = Id::<C>::checked(self.highest.index() + 1) else { break };
                if is_open {
                    Tx::clear(link, id);
                }
                self.highest = id;
                self.append(id);
            }
        }
    }

    fn append(&mut self, id: Id<C>) {
        // The last one names none.
        let ticket = Ticket::new::<C>(id, self[id].header);
        let tail = &mut self.records[core::mem::replace(&mut self.tail, id)];
        tail.header |= Header::empty().with_next(ticket);
    }

    /// The first send that has yet to leave.
    pub fn backlog(&self) -> Option<Id<C>> {
        (self.backlog != self.head).then_some(self.backlog)
    }

    /// The one that is claimed next.
    pub fn head(&self) -> Id<C> {
        self.head
    }

    /// Whether `id` is all of the backlog.
    pub fn is_backlog(&self, id: Id<C>) -> bool {
        self.backlog == id && self[id].next() == self.head
    }

    /// Takes a spare ID as the last of the backlog.
    pub fn claim(&mut self) -> Id<C> {
        let id = self.head;
        (self.head, self.used) = (self[id].next(), self.used + 1);
        id
    }

    /// Notes that `id`, the first of the backlog, has left.
    pub fn pop_backlog(&mut self, id: Id<C>) {
        self.backlog = self[id].next();
    }

    /// Takes a send out of the backlog. The peer must not be watching its envelope.
    pub fn unlink(&mut self, id: Id<C>) {
        let (mut before, next) = (self.backlog, self[id].next());
        if id == before {
            self.backlog = next;
            return;
        }
        while self[before].next() != id {
            before = self[before].next();
        }
        self[before].header = self[before].header.with_next(self[id].header.next());
    }

    /// Takes a spare ID that has no place in the order of envelopes.
    pub fn set_aside(&mut self) -> Id<C> {
        let (head, id) = (self.head, self[self.head].next());
        self[head].header = self[head].header.with_next(self[id].header.next());
        self.tail = if self.tail == id { head } else { self.tail };
        self.used += 1;
        id
    }

    /// Undoes the last [`claim`](Self::claim), if that was of `id`, and says whether it was.
    pub fn unclaim(&mut self, id: Id<C>) -> bool {
        let (was_last, next) = (self[id].next() == self.head, self[id].header.next());
        if was_last {
            self.clear(id, self[id].header);
            self.used -= 1;
            (self[id].header, self.head) = (self[id].header.with_next(next), id);
        }
        was_last
    }

    fn clear(&mut self, id: Id<C>, last: Header) {
        let record = &mut self.records[id];
        (record.stage, record.marks, record.header) =
            (Stage::Free, Marks::empty(), last & Header::GENERATION);
    }

    /// Frees the IDs that are `delivered` at these `places` of the queue of replies, and their blocks,
    /// for as long as nobody waits for them. It gives the place at which it has stopped.
    pub fn take_back(
        &mut self,
        places: Range<Cursor>,
        delivered: impl Fn(Cursor) -> Option<Id<C>>,
        mut free_block: impl FnMut(BlockKey<C>),
    ) -> Cursor {
        let (records, mut place, mut last) =
            (self.records.as_mut_slice().as_mut_ptr(), places.start, self.tail);
        // SAFETY: every ID is an index of the records, which are reached only through that pointer.
        unsafe {
            // The last free one names none, so its header is written only once, with the next.
            let mut tail = records.add(last.index());
            let mut generation = (*tail).header & Header::GENERATION;
            while let Some(next) = place.next_before(places.end)
                && let Some(id) = delivered(place)
                && let record = records.add(id.index())
                && matches!((*record).stage, Stage::Left)
            {
                if !(*record).marks.is_empty() {
                    (*record).block().into_iter().for_each(&mut free_block);
                    (*record).marks = Marks::empty();
                }
                let used = !(*record).header & Header::GENERATION;
                (*tail).header = generation.with_next(Ticket::new::<C>(id, used));
                (*record).stage = Stage::Free;
                (tail, last, generation, place) = (record, id, used, next);
            }
            (*tail).header = generation;
        }
        self.tail = last;
        self.used -= place.since(places.start) as u16;
        place
    }

    /// Frees an ID that has neither an owner nor a block, and is not in the backlog.
    pub fn free(&mut self, id: Id<C>) {
        self.clear(id, self[id].header);
        self.append(id);
        self.used -= 1;
    }

    /// Empties the backlog and forgets the generations, for the peer's next boot.
    pub fn reset(&mut self) {
        (self.backlog, self.limit) = (self.head, 0);
        self.all()
            .for_each(|id| self[id].header.remove(Header::GENERATION | Header::NEXT_GENERATION));
    }
}
