//! The receiver's end of a link: envelopes and chunks in, and replies out.

use moc_hal::{Event, Fence, Hal};

use super::tx::PREFETCH;
use super::{Envelope, LaneWord, Link, Source};
use crate::config::{Config, Id};
use crate::error::Fault;
use crate::wire::envelope::Header;
use crate::wire::lane::{Cursor, Layout, Reply, Watched};

/// A message that has been taken and has yet to be copied, and the return of its envelope.
pub(crate) struct Incoming {
    pub from: usize,
    pub len: usize,
    pub is_staged: bool,
    pub reply_at: LaneWord,
    pub reply: u32,
}

/// Zeros are the end of a link on which nothing has come.
pub(crate) struct Rx<C: Config> {
    watched: Watched<C>,
    replies: Cursor,
}

impl<C: Config> Rx<C> {
    fn watched<H: Hal>(&self, link: &Link<C, H>) -> Option<Header> {
        let word = link.load(self.watched.field::<0>());
        self.watched.ticket().is_used(word).then_some(Header::from_bits_retain(word))
    }

    /// Whether [`peek`](Self::peek) would find something. This is only a hint, so it orders nothing.
    pub fn has_envelope<H: Hal>(&self, link: &Link<C, H>) -> bool {
        self.watched(link).is_some()
    }

    /// The header of the next envelope, if that has come. Until the link [`is_open`](Self::is_open),
    /// it is the word that names the first.
    pub fn peek<H: Hal>(&self, link: &Link<C, H>) -> Option<Header> {
        let header = self.watched(link)?;
        link.hal().fence(Fence::Acquire);
        link.hal().expect_load(
            link.inbound(self.watched.field::<0>()) + PREFETCH * Layout::<C>::ENVELOPE,
        );
        Some(header)
    }

    /// That envelope.
    pub fn next<'a, H: Hal>(&self, link: &'a Link<C, H>) -> Envelope<'a, C, H> {
        Envelope { link, address: link.inbound(self.watched.field::<0>()) }
    }

    pub fn next_id(&self) -> Id<C> {
        self.watched.id()
    }

    pub fn is_open(&self) -> bool {
        !self.watched.is_first()
    }

    /// Whether the peer, whose link is open, lets its messages be spilled.
    pub fn is_spillable<H: Hal>(link: &Link<C, H>) -> bool {
        Header::from_bits_retain(link.load(Layout::FIRST)).intersects(Header::SPILLABLE)
    }

    /// Gets ready to reply to the envelopes that start with the word `first`.
    pub fn open<H: Hal>(link: &mut Link<C, H>, first: Header) {
        Layout::replies().for_each(|word| link.store(word, 0));
        link.hal().fence(Fence::Release);
        link.store(Layout::OPENED, first.bits());
    }

    /// Goes on to the envelope that `header` names. It fails with no effect if there is no such one.
    pub fn follow(&mut self, header: Header) -> Result<(), Fault> {
        self.watched = Watched::envelope(header.next()).ok_or(Fault::BadId)?;
        Ok(())
    }

    /// [`follow`](Self::follow)s the next envelope's `header`, and so takes its message from `source`.
    #[inline(always)]
    pub fn pass<H: Hal>(
        &mut self,
        link: &Link<C, H>,
        header: Header,
        source: Source,
    ) -> Option<Incoming> {
        let id = self.watched.ticket().index();
        self.follow(header).ok()?;
        Self::trace_arrival(link);
        let (reply_at, reply) = self.draw_up(link, id, Reply::Delivered);
        let is_staged = header.intersects(Header::STAGED);
        Some(Incoming { from: source.origin, len: source.end as usize, is_staged, reply_at, reply })
    }

    /// Copies that message and returns its envelope, unless its sender turns out to be lost.
    ///
    /// # Safety
    ///
    /// The CPU reaches the message, and `into` is valid and has room. With `IS_ALIGNED`, both ends
    /// start on a word.
    #[inline(always)]
    pub unsafe fn receive<H: Hal, const IS_ALIGNED: bool>(
        link: &mut Link<C, H>,
        incoming: Incoming,
        into: *mut u8,
    ) -> bool {
        let (Incoming { from, len, is_staged, reply_at, reply }, hal) = (incoming, link.hal());
        // SAFETY: both ends are valid, and the source is a lane or a window, where nothing is left dirty.
        unsafe {
            hal.invalidate(from, len);
            if IS_ALIGNED && hal.dma().is_none() {
                let whole = len & !3;
                if whole != len {
                    let mut last = hal.load(from + whole);
                    // A plain loop would become a call of `memcpy`.
                    for at in whole..len {
                        into.add(at).write_volatile(last as u8);
                        last >>= 8;
                    }
                }
                hal.read_words(from, into.cast(), whole);
            } else {
                hal.read(from, into, len);
            }
        }
        // The sender's arena is not this rank's alone, as its lane is.
        let is_whole = !is_staged || Self::confirm(link).is_ok();
        if is_whole {
            Self::send(link, (reply_at, reply), false);
        }
        is_whole
    }

    pub fn trace_arrival<H: Hal>(link: &Link<C, H>) {
        link.per_core.trace(|| Event::Arrived { peer: link.peer.index() });
    }

    /// Asks for the chunk from `offset` on. The last request for this message has been answered.
    pub fn request_chunk<H: Hal>(&mut self, link: &mut Link<C, H>, id: Id<C>, offset: u32) {
        link.store(Layout::chunk_offset(id), offset);
        self.reply(link, id, Reply::Chunk, true);
    }

    /// Fails unless all that was just read from the peer's memory was still meant for this rank.
    pub fn confirm<H: Hal>(link: &Link<C, H>) -> Result<(), Fault> {
        link.hal().fence(Fence::Acquire);
        // A peer whose DMA has failed can change no word of its lane, only its own header.
        link.read_header()
    }

    /// Takes the next place in the queue of replies, and gives its address and the reply's word.
    fn draw_up<H: Hal>(&mut self, link: &Link<C, H>, id: usize, reply: Reply) -> (LaneWord, u32) {
        let cursor = self.replies;
        self.replies.advance::<C>();
        (LaneWord::of(link, cursor.word()), cursor.encode(id, reply))
    }

    /// Sends that over a link that is up. It rings if the sender `is_waiting` for it, or wants a ring.
    #[cfg_attr(for_speed, inline(always))]
    fn send<H: Hal>(link: &mut Link<C, H>, (address, word): (LaneWord, u32), is_waiting: bool) {
        let hal = link.hal();
        hal.fence(Fence::Release);
        link.put(|_, bus| address.put(&bus, word));
        let rings = is_waiting
            || hal.may_sleep(link.peer.index()) && {
                // Either this sees the peer's want, or the peer's next read sees the reply.
                hal.fence(Fence::Full);
                link.load(Layout::WANT) != 0
            };
        if rings {
            link.ring();
        }
    }

    /// Both of those, unless the peer is lost: the lane may be its next boot's by now.
    pub fn reply<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        id: Id<C>,
        reply: Reply,
        is_waiting: bool,
    ) {
        if link.is_up() {
            let replying = self.draw_up(link, id.index(), reply);
            Self::send(link, replying, is_waiting);
        }
    }
}
