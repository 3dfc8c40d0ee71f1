//! The receiver's end of a link: envelopes in, acknowledgements, completions, and chunk requests.

use core::marker::PhantomData;

use moc_hal::{Event, Fence, Hal, Reach, Region};

use super::Link;
use super::tx::PREFETCH;
use crate::buffer::Buffer;
use crate::config::{Config, Id};
use crate::error::{Fault, check};
use crate::wire::envelope::{self, Body, Label, Offer};
use crate::wire::lane::{self, CancelFlag, Completion, FIRST_SEQUENCE, Layout};

/// The next envelope in, checked.
#[derive(Clone, Copy)]
pub(crate) struct Envelope {
    pub label: Label,
    pub body: Body,
}

/// Where an offered message lies.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Place {
    /// Out of this core's reach, so it comes in chunks.
    Nowhere,
    /// In the sender's arena. If DMA fails there, the sender has no chunks to give.
    Window,
    Region,
}

/// An offer whose ID is in range, and whose bytes are wholly inside the peer's memory.
pub(crate) struct Offered<C: Config> {
    pub id: Id<C>,
    pub generation: u8,
    pub len: u32,
    pub place: Place,
    pub address: usize,
    pub reach: Reach,
}

/// Whether a closure is reading the next slot.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Loan {
    None,
    Open,
    /// Somebody has looked for a message meanwhile.
    Contended,
}

pub(crate) struct Rx<C> {
    /// The address of the next envelope's slot.
    slot: usize,
    /// Its sequence number.
    taken: u8,
    loan: Loan,
    /// The serial number of the last chunk request.
    requested: u8,
    cancels_seen: u16,
    config: PhantomData<C>,
}

impl<C: Config> Rx<C> {
    pub fn new<H: Hal>(link: &Link<C, H>) -> Self {
        let (slot, taken) = (link.inbound(Layout::slot(FIRST_SEQUENCE)), FIRST_SEQUENCE);
        Self { slot, taken, loan: Loan::None, requested: 0, cancels_seen: 0, config: PhantomData }
    }

    /// Starts the counts again, for the peer's next incarnation. A slot that is lent stays so.
    pub fn reset<H: Hal>(&mut self, link: &Link<C, H>) {
        *self = Self { loan: self.loan, ..Self::new(link) };
    }

    #[inline(always)]
    fn header_word<H: Hal>(&self, link: &Link<C, H>) -> u32 {
        // SAFETY: the slot lies in this rank's window, which is never left dirty.
        unsafe {
            link.hal().invalidate(self.slot, 4);
            link.hal().load(self.slot)
        }
    }

    /// False only if [`peek`](Self::peek) would find nothing.
    #[inline(always)]
    pub fn may_have_envelope<H: Hal>(&self, link: &Link<C, H>) -> bool {
        envelope::is_numbered(self.header_word(link), self.taken)
    }

    /// The next envelope, if there is one. Its body can be read until [`pop`](Self::pop).
    #[cfg_attr(for_speed, inline(always))]
    pub fn peek<H: Hal>(&mut self, link: &Link<C, H>) -> Result<Option<Envelope>, Fault> {
        let (hal, word) = (link.hal(), self.header_word(link));
        if !envelope::is_numbered(word, self.taken) || word == 0 {
            return Ok(None);
        }
        if self.is_lent() {
            self.loan = Loan::Contended;
            return Ok(None);
        }
        let (context, body) = envelope::parse(word, Layout::<C>::EAGER)?;
        hal.fence(Fence::Acquire);
        // SAFETY: the slot lies in this rank's window, which is never left dirty.
        let tag = unsafe {
            hal.invalidate(self.slot, Layout::<C>::SLOT);
            hal.load(self.slot + envelope::TAG)
        };
        Ok(Some(Envelope { label: Label { context, tag }, body }))
    }

    /// The address of the next envelope's payload.
    #[inline(always)]
    pub fn payload(&self) -> usize {
        self.slot + envelope::PAYLOAD
    }

    /// Copies the start of that payload to `buffer`.
    ///
    /// # Safety
    ///
    /// The buffer is valid for writes, and `len` is within it and an envelope.
    #[inline(always)]
    pub unsafe fn read_eager<H: Hal>(&self, link: &Link<C, H>, buffer: Buffer, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { link.read(self.payload(), buffer, 0, len) };
    }

    /// The next envelope's offer, and where this core finds the message.
    #[cfg_attr(for_speed, inline(always))]
    pub fn read_offer<H: Hal>(&self, link: &Link<C, H>) -> Result<Offered<C>, Fault> {
        let (hal, peer) = (link.hal(), link.peer.index());
        // SAFETY: every slot has room for four words of payload.
        let word = |index: usize| unsafe { hal.load(self.payload() + 4 * index) };
        let Offer { len, id, generation, place, offset } =
            Offer::from_words([word(0), word(1), word(2), word(3)]);
        let (id, address, reach) = (super::checked_id::<C>(id)?, 0, Reach::empty());
        let unreached = Offered { id, generation, len, place: Place::Nowhere, address, reach };
        let (place, region) = match place {
            Offer::NOWHERE => return Ok(unreached),
            Offer::WINDOW => (Place::Window, Some(hal.window(peer))),
            place => (Place::Region, hal.region(peer, usize::from(place - Offer::FIRST_REGION))),
        };
        let Some(Region { base, len: whole, reach }) = region else { return Ok(unreached) };
        let room = usize::try_from(offset).ok().and_then(|offset| whole.checked_sub(offset));
        check(room.is_some_and(|room| len as usize <= room), Fault::BadRange)?;
        let reach = match hal.dma() {
            Some(_) if peer == hal.rank() => Reach::CPU,
            Some(_) => reach,
            None => reach & Reach::CPU,
        };
        let place = if reach.is_empty() { Place::Nowhere } else { place };
        Ok(Offered { place, address: base.wrapping_add(offset as usize), reach, ..unreached })
    }

    /// Moves on to the next envelope. The peer learns of it from [`acknowledge`](Self::acknowledge).
    #[inline(always)]
    pub fn pop<H: Hal>(&mut self, link: &Link<C, H>) {
        self.taken = self.taken.wrapping_add(1);
        self.slot = link.inbound(Layout::slot(self.taken));
        link.port.trace(|| Event::Arrived { peer: link.peer.index() });
    }

    /// Tells the cache that a run of envelopes is being read.
    #[inline(always)]
    pub fn prefetch<H: Hal>(&self, link: &Link<C, H>) {
        link.hal().expect_load(link.inbound(Layout::slot(self.taken.wrapping_add(PREFETCH))));
    }

    /// Gives the peer its slots back, and credit for all places but the `used` ones.
    #[cfg_attr(for_speed, inline(always))]
    pub fn acknowledge<H: Hal>(&self, link: &mut Link<C, H>, used: usize) {
        let hal = link.hal();
        hal.fence(Fence::Release);
        link.store(Layout::ACK, Layout::<C>::ack(self.taken, used));
        if hal.may_sleep(link.peer.index()) {
            // Either this sees the peer's want, or the peer's next look sees the acknowledgement.
            hal.fence(Fence::Full);
            if link.load(Layout::WANT) != 0 {
                link.ring();
            }
        }
    }

    #[inline(always)]
    pub fn is_lent(&self) -> bool {
        self.loan != Loan::None
    }

    /// While the slot is lent, [`peek`](Self::peek) finds nothing.
    #[inline(always)]
    pub fn lend(&mut self) {
        self.loan = Loan::Open;
    }

    /// Ends the loan, and wakes whoever may have slept behind it.
    #[cfg_attr(for_speed, inline(always))]
    pub fn end_loan<H: Hal>(&mut self, link: &Link<C, H>) {
        if core::mem::replace(&mut self.loan, Loan::None) == Loan::Contended {
            link.port.wake_tasks();
        }
    }

    /// Whether the peer has raised a cancel flag since this last said so.
    pub fn has_new_cancels<H: Hal>(&mut self, link: &Link<C, H>) -> bool {
        let cancels = link.load(Layout::CANCELS) as u16;
        let are_new = core::mem::replace(&mut self.cancels_seen, cancels) != cancels;
        if are_new {
            link.hal().fence(Fence::Acquire);
        }
        are_new
    }

    /// Whether the peer wants its send `id` back.
    #[inline(always)]
    pub fn is_cancelled<H: Hal>(link: &Link<C, H>, id: Id<C>) -> bool {
        link.load(Layout::cancel_flag(id)) != CancelFlag::Clear as u32
    }

    /// Whether the peer has taken the buffer of its send `id` back.
    #[inline(always)]
    pub fn is_gone<H: Hal>(link: &Link<C, H>, id: Id<C>) -> bool {
        link.load(Layout::cancel_flag(id)) == CancelFlag::Gone as u32
    }

    /// Whether the bytes just fetched for the peer's send `id` were still its message, or `None`
    /// if the link is down.
    #[cfg_attr(for_speed, inline(always))]
    pub fn confirm<H: Hal>(link: &mut Link<C, H>, id: Id<C>) -> Option<bool> {
        link.hal().fence(Fence::Acquire);
        let is_gone = Self::is_gone(link, id);
        // A peer whose DMA has failed can change no word of its lane, only its own header.
        link.accept(link.check_header()).filter(|()| link.is_up()).map(|()| !is_gone)
    }

    /// Tells the peer how its send `id` ended, which lets it reuse the bytes.
    #[inline(always)]
    pub fn complete<H: Hal>(link: &mut Link<C, H>, id: Id<C>, generation: u8, how: Completion) {
        link.announce(Layout::completion(id), u32::from(generation) << 8 | how as u32);
    }

    /// The answer to the last chunk request, if it has come: whether the chunk was written. A new
    /// lane reads as if a request had been answered.
    pub fn chunk_answer<H: Hal>(&self, link: &Link<C, H>) -> Option<bool> {
        let answer = link.load(Layout::CHUNK_ANSWER);
        if answer as u8 != self.requested {
            return None;
        }
        link.hal().fence(Fence::Acquire);
        Some(answer & lane::REFUSED == 0)
    }

    pub fn chunk_serial(&self) -> u8 {
        self.requested
    }

    /// Copies the chunk that was written to `buffer` from `at`, but not past `end`. Gives its length.
    ///
    /// # Safety
    ///
    /// The buffer is valid for writes from `at` to `end`.
    pub unsafe fn read_chunk<H: Hal>(link: &Link<C, H>, buffer: Buffer, at: u32, end: u32) -> u32 {
        let (from, len) = (link.inbound(Layout::CHUNK), ((end - at) as usize).min(C::PIECE));
        // SAFETY: the caller's promise; the range lies in the lane, which is never left dirty.
        unsafe {
            link.hal().invalidate(from, len);
            link.read(from, buffer, at as usize, len);
        }
        len as u32
    }

    /// Requests the chunk at `offset` of the peer's send `id`. The last request has been answered.
    pub fn request_chunk<H: Hal>(&mut self, link: &mut Link<C, H>, id: Id<C>, offset: u32) {
        self.requested = self.requested.wrapping_add(1);
        link.store(Layout::CHUNK_OFFSET, offset);
        // That also frees the chunk buffer, which has been read.
        link.announce(Layout::CHUNK_REQUEST, u32::from(self.requested) << 16 | id.index() as u32);
    }
}
