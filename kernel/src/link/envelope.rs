//! Reading an envelope that has come, and finding the bytes of its message.

use moc_hal::{Fence, Hal, Reach, Region};

use super::Link;
use crate::config::{Config, Id};
use crate::error::{Fault, ensure};
use crate::wire::envelope::{
    ANSWER, Answer, Header, LEN, Label, OFFSET, PAYLOAD, PLACE, REGION, TAG,
};
use crate::wire::lane::Layout;

/// Where a part of a message lies. Holding one proves that all of the part is in the peer's memory,
/// or in its lane.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    /// The address that the message's first byte would have, and the offset at which the part ends.
    pub origin: usize,
    pub end: u32,
    pub reach: Reach,
    /// It is the sender's own buffer, which can come in chunks if fetching it fails.
    pub is_lent: bool,
}

/// What the sender has said to the requests for chunks.
pub(crate) enum Chunk {
    /// It has yet to answer the last.
    Awaited,
    /// It has answered all, and the byte that is needed is not there.
    Elsewhere,
    At(Source),
}

/// An envelope in the peer's lane. Holding one proves that its words up to [`REGION`] lie there, and
/// all of it if its header is that of a copy.
pub(crate) struct Envelope<'a, C: Config, H: 'static> {
    pub(super) link: &'a Link<C, H>,
    pub(super) address: usize,
}

impl<'a, C: Config, H: Hal> Envelope<'a, C, H> {
    pub fn of(link: &'a Link<C, H>, id: Id<C>) -> Self {
        Self { link, address: link.inbound(Layout::envelope(id)) }
    }

    fn word(&self, offset: usize) -> u32 {
        // SAFETY: the callers name words up to `REGION`, in a lane, which is never left dirty.
        unsafe {
            self.link.hal().invalidate(self.address + offset, 4);
            self.link.hal().load(self.address + offset)
        }
    }

    /// Its sender may change the wish and the kind.
    pub fn header(&self) -> Header {
        Header::from_bits_retain(self.word(0))
    }

    pub fn tag(&self) -> u32 {
        self.word(TAG)
    }

    pub fn label(&self, header: Header) -> Label {
        Label { context: header.context(), tag: self.tag() }
    }

    pub fn len(&self) -> u32 {
        self.word(LEN)
    }

    /// Where the `len` bytes of a message whose header [`is_copied`](Header::is_copied) lie.
    #[inline(always)]
    pub fn copy(&self, header: Header, len: u32) -> Result<Source, Fault> {
        if header.intersects(Header::STAGED) {
            self.in_window(len)
        } else {
            self.within(PAYLOAD, len)
        }
    }

    fn within(&self, offset: usize, len: u32) -> Result<Source, Fault> {
        ensure(len as usize <= Layout::<C>::ENVELOPE - offset, Fault::BadEnvelope)?;
        Ok(Source { origin: self.address + offset, end: len, reach: Reach::CPU, is_lent: false })
    }

    #[inline(always)]
    fn in_window(&self, len: u32) -> Result<Source, Fault> {
        let window = self.link.hal().window(self.link.peer.index());
        let offset = self.word(PLACE) as usize;
        ensure(fits(offset, len, window.len), Fault::BadRange)?;
        Ok(Source {
            origin: self.link.header + offset,
            end: len,
            reach: window.reach,
            is_lent: false,
        })
    }

    /// Where a lent message lies, if this core reaches that.
    pub fn loan(&self, len: u32) -> Result<Option<Source>, Fault> {
        let (hal, peer, index) = (self.link.hal(), self.link.peer.index(), self.word(REGION));
        let region = (index < super::MOST_REGIONS).then(|| hal.region(peer, index as usize));
        let Some(Region { base, len: whole, reach }) = region.flatten() else { return Ok(None) };
        let offset = u64::from(self.word(PLACE)) << 32 | u64::from(self.word(OFFSET));
        ensure(usize::try_from(offset).is_ok_and(|it| fits(it, len, whole)), Fault::BadRange)?;
        let reach = match hal.dma() {
            Some(_) if peer == hal.rank() => Reach::CPU,
            Some(_) => reach,
            None => reach & Reach::CPU,
        };
        let origin = base.wrapping_add(offset as usize);
        Ok((!reach.is_empty()).then_some(Source { origin, end: len, reach, is_lent: true }))
    }

    /// The chunk that holds byte `needed`. `parity` flips with each request.
    pub fn chunk(&self, parity: bool, needed: u32) -> Result<Chunk, Fault> {
        let answer = Answer(self.word(ANSWER));
        if answer.parity() != parity {
            return Ok(Chunk::Awaited);
        }
        self.link.hal().fence(Fence::Acquire);
        let (start, len) = (self.word(OFFSET), answer.len());
        if needed < start || needed - start >= len {
            return Ok(Chunk::Elsewhere);
        }
        let chunk =
            if answer.is_in_envelope() { self.within(PLACE, len) } else { self.in_window(len) }?;
        let origin = chunk.origin.wrapping_sub(start as usize);
        Ok(Chunk::At(Source { origin, end: start.saturating_add(len), ..chunk }))
    }
}

fn fits(offset: usize, len: u32, whole: usize) -> bool {
    offset <= whole && len as usize <= whole - offset
}
