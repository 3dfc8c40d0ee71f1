//! What has come from one peer. A message stays in its envelope until it is consumed, so the
//! unexpected queue is a list of IDs, in the order of their arrival.
//!
//! A matched message keeps its place there, so that a receive that is given up can put it back.

use moc_hal::Hal;

use super::op::Spilled;
use crate::chain::Chain;
use crate::config::{Config, Envelopes, Id, IfSpills, spills};
use crate::error::{Fault, ensure};
use crate::link::{Envelope, Link, Rx};
use crate::slab::{Array, Key, RankSet};
use crate::wire::envelope::{Header, Label};
use crate::wire::lane::Reply;

bitflags::bitflags! {
    /// What is known of a message that is in the queue.
    #[derive(Clone, Copy)]
    pub(super) struct Marks: u8 {
        const QUEUED = 1;
        const MATCHED = 1 << 1;
        /// A wildcard probe has described it.
        const PROBED = 1 << 2;
        /// It is lent, but has to come in chunks.
        const UNREACHABLE = 1 << 3;
        /// Flips with each request for a chunk.
        const PARITY = 1 << 4;
        /// One in the count, in the top bits, of the receives that have given it up half way.
        const ATTEMPT = 1 << 5;
        /// That count has come to four.
        const FUTILE = 1 << 7;

        const _ = !0;
    }
}

/// Zeros are valid, and hold nothing.
#[repr(C)]
pub(super) struct Inbound<C: Config> {
    pub rx: Rx<C>,
    /// A search starts here, since all before it are matched. With `None`, all are.
    unmatched: MaybeId<C>,
    first: MaybeId<C>,
    last: Id<C>,
    pub heap: IfSpills<Heaped<C>, C>,
    /// For each message, the one after it, and what is known of it.
    next: Array<Id<C>, Envelopes<C>>,
    marks: Array<Marks, Envelopes<C>>,
}

/// What a kernel that spills keeps for each peer.
pub(super) struct Heaped<C: Config> {
    /// The length of the unexpected queue.
    len: u16,
    /// The messages that have left it for the heap, and how many of all such were synchronous.
    pub spilled: Chain<Spilled<C>>,
    pub spilled_synchronous: u32,
    /// A summary of their contexts, so that a receive in another need not search them.
    pub spilled_contexts: u32,
    /// Those whose memory is to be handed back, once any confirmation has left.
    pub spent: Chain<Spilled<C>>,
}

/// An ID or none, in one half word that is zero for none.
type MaybeId<C> = Option<Key<Envelopes<C>>>;

impl<C: Config> Inbound<C> {
    /// Forgets every message, for the peer's next boot.
    pub fn reset(&mut self) {
        // SAFETY: zeros are valid.
        unsafe { crate::buffer::zero(self) };
    }

    pub fn may_have_unmatched(&self) -> bool {
        self.unmatched.is_some() | self.has_spilled()
    }

    pub fn has_spilled(&self) -> bool {
        spills::<C>() && !self.heap.spilled.is_empty()
    }

    /// In a kernel that spills: how many messages are in the queue, and the last if that is unmatched.
    pub fn tail(&self) -> (usize, Option<Id<C>>) {
        let is_unmatched = self.heap.len != 0 && !self.marks[self.last].intersects(Marks::MATCHED);
        (self.heap.len.into(), is_unmatched.then_some(self.last))
    }

    /// False only if a receive would find nothing.
    pub fn has_mail<H: Hal>(&self, link: &Link<C, H>) -> bool {
        self.may_have_unmatched() || self.rx.has_envelope(link)
    }

    pub fn marks(&mut self, id: Id<C>) -> &mut Marks {
        &mut self.marks[id]
    }

    /// Puts the next envelope last in the queue, if it has come. A sender that has lost an earlier
    /// boot of this rank joins the `strays`.
    pub fn take_in<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        strays: &mut RankSet,
    ) -> Result<Option<Id<C>>, Fault> {
        while let Some(header) = self.rx.peek(link) {
            if self.rx.is_open() {
                return self.queue(link, header).map(Some);
            }
            self.rx.follow(header)?;
            Rx::open(link, header);
            if header.intersects(Header::RELINKED) {
                strays.insert(link.peer());
            }
        }
        Ok(None)
    }

    /// The same on a link that is open, for the envelope that has come with this `header`.
    pub fn queue<H: Hal>(&mut self, link: &Link<C, H>, header: Header) -> Result<Id<C>, Fault> {
        let id = self.rx.next_id();
        self.rx.follow(header)?;
        ensure(!self.marks(id).intersects(Marks::QUEUED), Fault::BadId)?;
        Rx::trace_arrival(link);
        *self.marks(id) = Marks::QUEUED;
        if spills::<C>() {
            self.heap.len += 1;
        }
        match self.first {
            Some(_) => self.next[self.last] = id,
            None => self.first = Some(id.into()),
        }
        (self.last, self.unmatched) = (id, self.unmatched.or(Some(id.into())));
        Ok(id)
    }

    fn after(&self, id: Id<C>) -> Option<Id<C>> {
        (id != self.last).then_some(self.next[id])
    }

    /// The unmatched message that follows `after`, or the first. `after` is still in the queue.
    pub fn next_unmatched(&self, after: Option<Id<C>>) -> Option<Id<C>> {
        let mut next = after.map_or(self.unmatched.map(Into::into), |after| self.after(after));
        while let Some(id) = next.filter(|id| self.marks[*id].intersects(Marks::MATCHED)) {
            next = self.after(id);
        }
        next
    }

    pub fn mark_matched(&mut self, id: Id<C>) {
        *self.marks(id) = *self.marks(id) & !Marks::PROBED | Marks::MATCHED;
        if self.unmatched == Some(id.into()) {
            self.unmatched = self.next_unmatched(Some(id)).map(Into::into);
        }
    }

    /// Makes a matched message unmatched again, where it stood.
    pub fn put_back(&mut self, id: Id<C>) {
        self.marks(id).remove(Marks::MATCHED);
        self.unmatched = self.first;
    }

    /// Takes a message out of the queue, and returns its envelope. That costs a step for each
    /// message before it.
    pub fn consume<H: Hal>(&mut self, link: &mut Link<C, H>, id: Id<C>, reply: Reply) {
        let Some(mut before) = self.first.map(Id::<C>::from) else { return };
        let after = self.after(id).map(Into::into);
        if self.unmatched == Some(id.into()) {
            self.unmatched = after;
        }
        if before == id {
            self.first = after;
        } else {
            while self.next[before] != id {
                before = self.next[before];
            }
            self.next[before] = self.next[id];
            self.last = if after.is_none() { before } else { self.last };
        }
        *self.marks(id) = Marks::empty();
        if spills::<C>() {
            self.heap.len -= 1;
        }
        let is_waiting = Envelope::of(link, id).header().is_waited_for();
        self.rx.reply(link, id, reply, is_waiting);
    }

    /// The label of an unmatched message. If its sender wants that back, it is dropped instead.
    pub fn label_unless_dropped<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        id: Id<C>,
    ) -> Option<Label> {
        let header = Envelope::of(link, id).header();
        if header.is_wanted_back() {
            self.consume(link, id, Reply::Dropped);
            return None;
        }
        Some(Envelope::of(link, id).label(header))
    }

    /// The first unmatched message that `is_wanted`, from `start` on. Those before it that their
    /// sender wants back are dropped on the way.
    pub fn find_from<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        mut start: Option<Id<C>>,
        mut is_wanted: impl FnMut(Label) -> bool,
    ) -> Option<Id<C>> {
        while let Some(id) = start {
            start = self.next_unmatched(Some(id));
            if self.label_unless_dropped(link, id).is_some_and(&mut is_wanted) {
                return Some(id);
            }
        }
        None
    }

    /// The same from the first, for a receive with `filter`. Without one it only drops.
    pub fn find<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        filter: Option<&super::op::Filter<C>>,
    ) -> Option<Id<C>> {
        let (peer, first) = (link.peer(), self.next_unmatched(None));
        self.find_from(link, first, |label| filter.is_some_and(|it| it.matches(peer, label)))
    }

    /// Consumes the unmatched messages that are `stale`, with this `reply`.
    pub fn purge<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        reply: Reply,
        stale: &mut dyn FnMut(Label) -> bool,
    ) {
        let mut start = self.next_unmatched(None);
        while let Some(id) = self.find_from(link, start, &mut *stale) {
            start = self.next_unmatched(Some(id));
            self.consume(link, id, reply);
        }
    }
}
