//! The sender's end of a link: envelopes and chunks out, and replies in.

use core::marker::PhantomData;

use moc_hal::{Event, Fence, Hal, Mirror};

use super::{LaneEnvelope, Link};
use crate::buffer::Buffer;
use crate::config::{Config, Id, spills};
use crate::wire::envelope::{self, Answer, Header, Label, Ticket};
use crate::wire::lane::{Cursor, Layout, Reply};

/// How many envelopes early an access is announced to the cache. A run of messages mostly takes
/// its IDs in order.
pub(super) const PREFETCH: usize = 4;

/// A message that has its envelope and has yet to be copied, and the word that will publish it.
pub(crate) struct Outgoing {
    pub to: usize,
    pub header_at: LaneEnvelope,
    pub header: u32,
}

/// Zeros are the end of a link on which nothing has been sent.
pub(crate) struct Tx<C> {
    /// The word that has named the first envelope, or 0.
    first: u32,
    replies: Cursor,
    notices: u16,
    /// The peer has been asked to ring for its next reply, or will be as the link is opened.
    wants_ring: bool,
    config: PhantomData<C>,
}

impl<C: Config> Tx<C> {
    pub const CLOSED: Self = Self {
        first: 0,
        replies: Cursor::START,
        notices: 0,
        wants_ring: false,
        config: PhantomData,
    };

    pub fn is_open(&self) -> bool {
        self.first != 0
    }

    /// Makes an envelope that this link has not used read as empty. That comes before it is named.
    pub fn clear<H: Hal>(link: &mut Link<C, H>, id: Id<C>) {
        link.store(Layout::envelope(id), 0);
    }

    /// Names the first envelope.
    pub fn open<H: Hal>(&mut self, link: &mut Link<C, H>, id: Id<C>) {
        // No early return takes an envelope of this kind.
        let mut first =
            (Header::GENERATION | Header::CHUNKED).with_next(Ticket::new::<C>(id, Header::empty()));
        first.set(Header::RELINKED, link.lost_at() != 0);
        first.set(Header::SPILLABLE, spills::<C>());
        first.set(Header::NONCE, first.bits() == link.load(Layout::OPENED));
        self.first = first.bits();
        if self.wants_ring {
            link.store(Layout::WANT, 1);
        }
        link.hal().fence(Fence::Release);
        link.store(Layout::FIRST, self.first);
        if link.lost_at() != 0 {
            self.notify(link);
        }
    }

    /// Has the peer look at all its envelopes, whatever it waits for.
    pub fn notify<H: Hal>(&mut self, link: &mut Link<C, H>) {
        self.notices = self.notices.wrapping_add(1);
        link.announce(Layout::NOTICES, self.notices.into());
        if link.peer.index() == link.hal().rank() {
            link.per_core.has_own_notices.set(true);
        }
    }

    /// Writes an envelope's tag and length, and gives it.
    pub fn describe<H: Hal>(
        link: &mut Link<C, H>,
        id: Id<C>,
        label: Label,
        len: u32,
    ) -> LaneEnvelope {
        Self::put_body(link, id, label, [label.tag, len])
    }

    /// Writes an envelope's `words` from its tag and its length on, and gives it.
    fn put_body<H: Hal, const N: usize>(
        link: &mut Link<C, H>,
        id: Id<C>,
        label: Label,
        words: [u32; N],
    ) -> LaneEnvelope {
        let (peer, tag, collective) = (link.peer.index(), label.tag, label.context.is_collective());
        link.per_core.trace(|| Event::Sent { peer, tag, len: words[1], collective });
        let envelope = LaneEnvelope::of(link, id);
        link.put(|_, bus| envelope.put_body(&bus, words));
        envelope
    }

    /// The same for a message that goes in its envelope, or in a block whose `place` is an offset in this
    /// rank's window and its address.
    #[inline(always)]
    pub fn prepare<H: Hal>(
        link: &mut Link<C, H>,
        id: Id<C>,
        (label, len): (Label, u32),
        header: Header,
        place: Option<(usize, usize)>,
    ) -> Outgoing {
        let (header_at, header) =
            (Self::describe(link, id, label, len), (header ^ Header::GENERATION).bits());
        let Some((offset, to)) = place else {
            return Outgoing { to: header_at.address() + envelope::PAYLOAD, header_at, header };
        };
        Self::put_place(link, header_at, offset);
        Outgoing { to, header_at, header }
    }

    /// Copies that message, hands it over, and says whether it has landed.
    ///
    /// # Safety
    ///
    /// The bytes are valid, and fit where they go. With `IS_ALIGNED`, they start on a word.
    #[inline(always)]
    pub unsafe fn send<H: Hal, const IS_ALIGNED: bool>(
        link: &mut Link<C, H>,
        outgoing: Outgoing,
        data: *const u8,
        len: usize,
    ) -> bool {
        let (Outgoing { to, header_at, header }, hal) = (outgoing, link.hal());
        let header = Header::from_bits_retain(header);
        let is_staged = header.intersects(Header::STAGED);
        // SAFETY: the bytes are valid, and their target is this rank's to write and has room.
        unsafe {
            if IS_ALIGNED && hal.dma().is_none() {
                let (whole, mut last) = (len & !3, 0);
                if whole != len {
                    let mut end = data.add(len);
                    while end != data.add(whole) {
                        end = end.sub(1);
                        last = last << 8 | u32::from(*end);
                    }
                    hal.store(to + whole, last);
                }
                hal.write_words(to, data.cast(), whole);
                hal.clean(to, len);
            } else if is_staged
                && hal.dma().is_none()
                && len.wrapping_neg() % C::LINE >= data.addr() % 4
            {
                // With the buffer's own misalignment, at most the receiver has to shift the words.
                let (skew, head) = (data.addr() % 4, data.addr().wrapping_neg() % 4);
                let first =
                    (0..head).fold(0, |word, at| word >> 8 | u32::from(*data.add(at)) << 24);
                hal.store(to, first);
                hal.write(to + 4, data.add(head), len - head);
                hal.clean(to, skew + len);
                Self::put_place(link, header_at, to + skew - link.own(0));
            } else {
                link.write(to, is_staged, Buffer::new(data, len), 0, len);
            }
            if is_staged && let Some(mirror) = hal.mirror() {
                mirror.offer_staged(link.peer.index(), to - link.own(0), len);
            }
        }
        Self::put_header(link, header_at, header);
        link.has_landed()
    }

    pub fn inline_chunk<H: Hal>(link: &Link<C, H>, id: Id<C>) -> usize {
        link.outbound(Layout::field::<{ envelope::PLACE }>(id))
    }

    pub fn payload<H: Hal>(link: &Link<C, H>, id: Id<C>) -> usize {
        link.outbound(Layout::field::<{ envelope::PAYLOAD }>(id))
    }

    /// Says where in this rank's window a message or a chunk of it lies.
    ///
    /// # Safety
    ///
    /// These bytes lie in the window, and have all been written.
    pub unsafe fn point<H: Hal>(link: &mut Link<C, H>, id: Id<C>, offset: usize, len: usize) {
        if let Some(mirror) = link.hal().mirror() {
            // SAFETY: the bytes lie in the window, and have all been written.
            unsafe { mirror.offer_staged(link.peer.index(), offset, len) };
        }
        Self::put_place(link, LaneEnvelope::of(link, id), offset);
    }

    fn put_place<H: Hal>(link: &mut Link<C, H>, header_at: LaneEnvelope, offset: usize) {
        link.put(|_, bus| header_at.word::<{ envelope::PLACE }>().put(&bus, offset as u32));
    }

    /// Prepares the envelope of a message that stays in its buffer, and gives its kind. It is lent
    /// if there is an `address`, and that lies in a region.
    ///
    /// # Safety
    ///
    /// The `count` bytes at `address` stay as they are until [`end_loan`](Self::end_loan).
    pub unsafe fn offer<H: Hal>(
        link: &mut Link<C, H>,
        id: Id<C>,
        (label, count): (Label, u32),
        address: Option<*mut u8>,
    ) -> Header {
        let (hal, len) = (link.hal(), count as usize);
        let lent = address.and_then(|address| find_region(hal, address as usize, len));
        let (region, offset) = lent.unwrap_or_default();
        if lent.is_some()
            && link.is_up()
            && let Some(mirror) = hal.mirror()
        {
            // SAFETY: the bytes stay as they are until `end_loan`, or the link's cut, ends the offer.
            unsafe { mirror.offer_lent(link.peer.index(), id.index(), offset, len) };
        }
        let (low, high) = (offset as u32, (offset as u64 >> 32) as u32);
        Self::put_body(link, id, label, [label.tag, count, 0, low, high, region]);
        if lent.is_some() { Header::LENT } else { Header::CHUNKED }
    }

    /// The buffer of the message `id` may change once this returns.
    pub fn end_loan<H: Hal>(link: &Link<C, H>, id: Id<C>) {
        if let Some(mirror) = link.hal().mirror() {
            mirror.end_offers(link.peer.index(), Some(id.index()));
        }
    }

    /// Hands an envelope over, or changes what its header says. `header` has the generation of the
    /// envelope's last use.
    pub fn publish<H: Hal>(link: &mut Link<C, H>, id: Id<C>, header: Header) {
        Self::put_header(link, LaneEnvelope::of(link, id), header ^ Header::GENERATION);
    }

    #[cfg_attr(for_speed, inline(always))]
    fn put_header<H: Hal>(link: &mut Link<C, H>, envelope: LaneEnvelope, word: Header) {
        link.hal().fence(Fence::Release);
        link.put(|_, bus| envelope.word::<0>().put(&bus, word.bits()));
        link.ring();
        link.hal().expect_store(envelope.address() + (PREFETCH - 1) * Layout::<C>::ENVELOPE);
    }

    /// False only if there is no unread reply. This is only a hint, so it orders nothing.
    pub fn may_have_reply<H: Hal>(&self, link: &Link<C, H>) -> bool {
        self.replies.decode(link.load(self.replies.word())).is_some()
    }

    /// Where the unread replies start, if the peer has begun to make any.
    pub fn replies<H: Hal>(&self, link: &Link<C, H>) -> Option<Cursor> {
        let is_opened = self.is_open() && link.load(Layout::OPENED) == self.first;
        link.hal().fence(Fence::Acquire);
        is_opened.then_some(self.replies)
    }

    /// The reply at `cursor` and the unchecked ID that it is about, if it has come. This orders
    /// nothing, so [`have_read`](Self::have_read) comes before what it frees is used.
    pub fn reply<H: Hal>(link: &Link<C, H>, cursor: Cursor) -> Option<(usize, Reply)> {
        cursor.decode(link.load(cursor.word()))
    }

    /// The same if that reply is a sound one that says its message was delivered.
    pub fn delivery<H: Hal>(link: &Link<C, H>, cursor: Cursor) -> Option<Id<C>> {
        Id::<C>::checked(cursor.decode_delivery(link.load(cursor.word())))
    }

    pub fn cursor(&self) -> Cursor {
        self.replies
    }

    /// Notes that replies have been read, up to `cursor`.
    pub fn have_read<H: Hal>(&mut self, link: &Link<C, H>, cursor: Cursor) {
        self.replies = cursor;
        link.hal().fence(Fence::Acquire);
    }

    /// Takes back a wish for a ring, once the reply that it was for has been read.
    pub fn end_want<H: Hal>(&mut self, link: &mut Link<C, H>) {
        if self.wants_ring {
            self.wants_ring = false;
            link.store(Layout::WANT, 0);
            // The peer may see that before it has rung. Whoever still waits asks again.
            link.per_core.wake_tasks();
        }
    }

    pub fn wants_ring(&self) -> bool {
        self.wants_ring
    }

    /// Asks the peer to ring for its next reply. The caller then reads the replies once more.
    pub fn want_ring<H: Hal>(&mut self, link: &mut Link<C, H>) {
        if !core::mem::replace(&mut self.wants_ring, true) && self.is_open() {
            link.store(Layout::WANT, 1);
            // Either the peer sees the want, or the next read sees its reply.
            link.hal().fence(Fence::Full);
        }
    }

    /// Where the chunk that the peer has asked for starts in the message `id`.
    pub fn chunk_offset<H: Hal>(link: &Link<C, H>, id: Id<C>) -> usize {
        link.load(Layout::chunk_offset(id)) as usize
    }

    /// Hands over the chunk from `offset` on.
    pub fn answer<H: Hal>(link: &mut Link<C, H>, id: Id<C>, offset: usize, answer: Answer) {
        link.store(Layout::field::<{ envelope::OFFSET }>(id), offset as u32);
        link.announce(Layout::field::<{ envelope::ANSWER }>(id), answer.0);
    }
}

/// The region of this rank's that holds these bytes, and their offset there. It makes them visible.
pub(crate) fn find_region<H: Hal>(hal: &H, address: usize, len: usize) -> Option<(u32, usize)> {
    for index in 0..super::MOST_REGIONS {
        let region = hal.region(hal.rank(), index as usize)?;
        let offset = address.wrapping_sub(region.base);
        if offset <= region.len && len <= region.len - offset {
            hal.clean(address, len);
            return Some((index, offset));
        }
    }
    None
}
