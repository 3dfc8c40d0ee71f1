//! One peer's unexpected queue: messages that have left their slots and are not yet consumed.
//!
//! Whatever the peer may send has a place here: an eager message by its credit, and an offer by
//! its ID. So the envelope queue can always be emptied. A matched message keeps its place until it
//! is consumed, so that a receive that is given up can put it back.

use moc_hal::{Event, Hal, Reach, Table};

use crate::buffer::Buffer;
use crate::capacity::Capacity;
use crate::config::{Config, Id};
use crate::error::{Fault, check};
use crate::link::{Envelope, Link, Offered, Place, Rx};
use crate::slab::{Array, Fifo, Key, Linked, Slab, Sum};
use crate::wire::envelope::{Body, Context, Label};

/// The places for eager messages, and then one for each of the peer's IDs.
type Places<C> = Sum<<C as Config>::Unmatched, <C as Config>::Ids>;

pub(crate) type EntryKey<C> = Key<Places<C>>;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum State {
    Vacant,
    Unmatched,
    /// Unmatched, and a wildcard probe has described it.
    Probed,
    Matched,
}

pub(super) struct Entry<C: Config> {
    address: usize,
    len: u32,
    tag: u32,
    context: Context,
    next: Option<EntryKey<C>>,
    state: State,
    generation: u8,
    place: Place,
    reach: Reach,
}

impl<C: Config> Linked<Places<C>> for Entry<C> {
    #[inline(always)]
    fn next(&mut self) -> &mut Option<EntryKey<C>> {
        &mut self.next
    }
}

impl<C: Config> Entry<C> {
    #[inline(always)]
    pub fn len(&self) -> u32 {
        self.len
    }

    #[inline(always)]
    pub fn label(&self) -> Label {
        Label { context: self.context, tag: self.tag }
    }

    /// Where an offered message lies, checked against the peer's memory, and how it is reached.
    #[inline(always)]
    pub fn source(&self) -> (Place, usize, Reach) {
        (self.place, self.address, self.reach)
    }
}

/// Zeros are an empty queue.
#[repr(C)]
pub(super) struct Unexpected<C: Config> {
    queue: Fifo<Places<C>>,
    /// A search starts here, since all before it are matched. With `None`, all are.
    unmatched: Option<EntryKey<C>>,
    entries: Slab<Entry<C>, Places<C>>,
    payloads: Array<Array<u32, C::InlineWords>, C::Unmatched>,
}

impl<C: Config> Unexpected<C> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.queue.first().is_none()
    }

    #[inline(always)]
    pub fn may_have_unmatched(&self) -> bool {
        self.unmatched.is_some()
    }

    /// How many of the places for eager messages are taken.
    #[inline(always)]
    pub fn used(&self) -> usize {
        self.entries.used()
    }

    #[inline(always)]
    pub fn get(&self, key: EntryKey<C>) -> &Entry<C> {
        &self.entries[key]
    }

    /// The peer's ID for a message, unless it is eager.
    #[inline(always)]
    pub fn id(key: EntryKey<C>) -> Option<Id<C>> {
        key.split().err()
    }

    /// The bytes of an eager message.
    #[inline(always)]
    pub fn payload(&self, key: Key<C::Unmatched>) -> *const u8 {
        self.payloads[key].as_slice().as_ptr().cast()
    }

    /// Puts the next envelope in last.
    #[cfg_attr(for_speed, inline(always))]
    pub fn push<H: Hal>(
        &mut self,
        link: &Link<C, H>,
        rx: &Rx<C>,
        Envelope { label, body }: Envelope,
    ) -> Result<EntryKey<C>, Fault> {
        let key = match body {
            Body::Eager(len) => self.push_eager(link, rx, len)?,
            Body::Rendezvous => {
                let Offered { id, generation, len, place, address, reach } = rx.read_offer(link)?;
                let entry = &mut self.entries[Key::second(id)];
                check(entry.state == State::Vacant, Fault::BadId)?;
                (entry.len, entry.generation) = (len, generation);
                (entry.place, entry.address, entry.reach) = (place, address, reach);
                Key::second(id)
            }
        };
        let entry = &mut self.entries[key];
        (entry.context, entry.tag, entry.state) = (label.context, label.tag, State::Unmatched);
        self.queue.push(&mut self.entries, key);
        self.unmatched = self.unmatched.or(Some(key));
        Ok(key)
    }

    #[cfg_attr(for_speed, inline(always))]
    fn push_eager<H: Hal>(
        &mut self,
        link: &Link<C, H>,
        rx: &Rx<C>,
        len: u32,
    ) -> Result<EntryKey<C>, Fault> {
        let key = self.entries.take(C::Unmatched::N).ok_or(Fault::BadCredit)?;
        let payload = self.payloads[key.split().map_err(|_| Fault::BadCredit)?].as_mut_slice();
        let len = (len as usize).min(size_of_val(payload));
        // SAFETY: the length is within the payload's place, which is as long as an envelope's.
        unsafe { rx.read_eager(link, Buffer::new(payload.as_mut_ptr().cast(), len), len) };
        self.entries[key].len = len as u32;
        let capacity = C::Unmatched::N;
        link.port().trace(|| Event::Level { table: Table::Unmatched, used: self.used(), capacity });
        Ok(key)
    }

    /// The unmatched message that follows `after`, or the first. `after` is still in the queue.
    #[cfg_attr(for_speed, inline(always))]
    pub fn next_unmatched(&self, after: Option<EntryKey<C>>) -> Option<EntryKey<C>> {
        let mut next = after.map_or(self.unmatched, |after| self.entries[after].next);
        while let Some(key) = next.filter(|key| self.entries[*key].state == State::Matched) {
            next = self.entries[key].next;
        }
        next
    }

    /// Marks a message as matched, and says whether a wildcard probe had described it.
    #[cfg_attr(for_speed, inline(always))]
    pub fn claim(&mut self, key: EntryKey<C>) -> bool {
        let state = core::mem::replace(&mut self.entries[key].state, State::Matched);
        if self.unmatched == Some(key) {
            self.unmatched = self.next_unmatched(Some(key));
        }
        state == State::Probed
    }

    pub fn mark_probed(&mut self, key: EntryKey<C>) {
        self.entries[key].state = State::Probed;
    }

    /// Makes a matched message unmatched again, where it stood.
    pub fn put_back(&mut self, key: EntryKey<C>) {
        self.entries[key].state = State::Unmatched;
        self.unmatched = self.queue.first();
    }

    /// Has an offered message come in chunks, since fetching it has failed.
    pub fn set_unreachable(&mut self, key: EntryKey<C>) {
        self.entries[key].place = Place::Nowhere;
    }

    /// Takes a message out, and gives its offer's generation.
    #[cfg_attr(for_speed, inline(always))]
    pub fn remove(&mut self, key: EntryKey<C>) -> u8 {
        let entry = &mut self.entries[key];
        let generation = entry.generation;
        entry.state = State::Vacant;
        if self.unmatched == Some(key) {
            self.unmatched = entry.next;
        }
        self.queue.remove(&mut self.entries, key);
        if Self::id(key).is_none() {
            self.entries.give(key);
        }
        generation
    }

    /// The labels of the eager messages, if they have taken all their places.
    pub fn holders(&self) -> impl Iterator<Item = Label> {
        let keys = self.entries.keys().filter(|_| self.used() == C::Unmatched::N);
        keys.map(|key| self.entries[key].label())
    }

    /// Forgets every message.
    pub fn clear(&mut self) {
        // SAFETY: zeros are an empty queue.
        unsafe { crate::buffer::zero(self) };
    }
}
