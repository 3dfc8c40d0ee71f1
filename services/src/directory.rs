//! The list of entries in an annex: adding to this rank's, and finding a name in a peer's.

use bytemuck::cast_slice_mut;
use moc_hal::Interrupts;
use moc_kernel::{ANNOUNCED, Annex, Config, PeerAnnex};

use crate::code::{Code, Outcome};
use crate::error::Error;
use crate::format::entry::{EPOCH, FINGERPRINT, HEADER, LANE, LENGTHS, NAME, SHAPE, SIZE};
use crate::format::{ENTRIES, LONGEST_MESSAGE, Lengths, NO_EPOCH, Shape, lane_and_size};
use crate::words::{At, Own, Theirs};

/// The words at the start of an entry.
pub type Header = [u32; HEADER / 4];

/// A name and its types, on which the two ends of a service have to agree.
#[derive(Clone, Copy)]
pub struct Named<'a> {
    /// At most 24 bytes.
    pub name: &'a [u8],
    /// A hash of the types, or 0 for plain bytes.
    pub fingerprint: u32,
    /// The bytes of the longest message or request.
    pub longest: usize,
}

/// An entry that has been found and checked. Offsets are in its annex.
#[derive(Default)]
pub struct Found {
    /// Where it starts, or 0 if there is none.
    pub at: usize,
    pub shape: Shape,
    pub lengths: Lengths,
    pub fingerprint: u32,
    /// Where its lanes end, and the length of each.
    pub lanes_end: usize,
    pub lane: usize,
}

/// Adds an entry, or gives the same one if it is there.
#[inline(never)]
pub fn declare<C: Config, H: Interrupts>(
    annex: Annex<'_, C, H>,
    name: &[u8],
    fingerprint: u32,
    shape: Shape,
    lengths: Lengths,
) -> Result<At, Code> {
    let (lane, size) = lane_and_size(shape, lengths, annex.kernel().hal().ranks());
    let mut header = [size as u32, shape.0, lengths.0, fingerprint, 0, 0, 0, 0, 0, 0];
    let room = cast_slice_mut(&mut header[NAME / 4..]).get_mut(..name.len());
    room.filter(|room| !room.is_empty()).ok_or(Code::of(Error::BadName))?.copy_from_slice(name);
    if lengths.message().max(lengths.reply()) > LONGEST_MESSAGE {
        return Err(Code::TOO_LONG);
    }
    if size == 0 {
        return Err(Code::of(Error::BadReserve));
    }
    let (start, mut known) = (Own::annex(annex).ok_or(Code::of(Error::NoRoom))?, Found::default());
    search(annex.own(), annex.news(), &header, shape.role(), shape.rank(), &mut known)?;
    if known.at != 0 {
        let is_same = (known.shape.0, known.lengths.0, known.fingerprint)
            == (shape.0, lengths.0, fingerprint);
        return if is_same {
            Ok(start.at(known.at).place())
        } else {
            Err(Code::of(Error::Redeclared))
        };
    }
    if size > free_bytes(annex) {
        return Err(Code::of(Error::NoRoom));
    }
    let entry = start.at(C::ANNEX - free_bytes(annex));
    header.iter().enumerate().for_each(|(index, &word)| entry.set(4 * index, word));
    entry.keep(LANE, lane as u32);
    entry.keep(EPOCH, NO_EPOCH);
    annex.grow(size as u32);
    // The other end may be one of this rank's own.
    annex.refresh();
    Ok(entry.place())
}

/// The bytes of the annex that no entry has taken.
#[inline(always)]
pub fn free_bytes<C: Config, H: Interrupts>(annex: Annex<'_, C, H>) -> usize {
    C::ANNEX.saturating_sub(ENTRIES) - (annex.news() & !ANNOUNCED) as usize
}

/// Among the entries that `peer` has told of in `news`, finds the one that has the name in `wanted` and this
/// `role`, and [admits](Shape::admits) the rank `viewer`. It fails if they are impossible.
#[inline(never)]
pub fn search<C: Config, H: Interrupts>(
    peer: PeerAnnex<'_, C, H>,
    news: u32,
    wanted: &Header,
    role: u32,
    viewer: u8,
    found: &mut Found,
) -> Outcome {
    let mut at = ENTRIES;
    let end = ENTRIES + (news & !ANNOUNCED) as usize;
    let is_in_room = at == end || end <= peer.room()?;
    while is_in_room && end - at >= HEADER {
        // SAFETY: a header from there on lies within the room, which has just been checked.
        let entry = unsafe { Theirs::new(peer, peer.address() + at) };
        let (size, shape) = (entry.glance(SIZE)? as usize, Shape(entry.glance(SHAPE)?));
        if size < HEADER || size > end - at || !size.is_multiple_of(4) {
            break;
        }
        let mut word = NAME / 4;
        if shape.role() == role && shape.admits(viewer) {
            while word < wanted.len() && entry.glance(4 * word)? == wanted[word] {
                word += 1;
            }
        }
        if word == wanted.len() {
            let (lengths, fingerprint) = (Lengths(entry.glance(LENGTHS)?), entry.get(FINGERPRINT)?);
            let (lane, needed) = lane_and_size(shape, lengths, peer.kernel().hal().ranks());
            if needed != size {
                break;
            }
            *found = Found { at, shape, lengths, fingerprint, lanes_end: at + size, lane };
            return Ok(());
        }
        at += size;
    }
    if at == end { Ok(()) } else { Err(Code::IMPOSSIBLE) }
}
