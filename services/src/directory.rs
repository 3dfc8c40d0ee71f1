//! The list of entries in an annex: adding to this rank's, and finding a name in a peer's.

use bytemuck::cast_slice_mut;
use moc_hal::{Event, Interrupts};
use moc_kernel::Config;
use moc_kernel::annex::{Annex, PeerAnnex, Unread, annex_used};

use crate::code::{Code, Outcome};
use crate::error::{Error, Name};
use crate::format::entry::{BINDING, EPOCH, FINGERPRINT, HEADER, LENGTHS, NAME, SHAPE, SIZE};
use crate::format::{ENTRIES, KINDS, Lengths, NO_EPOCH, Shape, binding_and_size};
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
    pub shape: Shape,
    pub lengths: Lengths,
    pub fingerprint: u32,
    /// Where its binding for the viewer is.
    pub binding: usize,
}

/// Writes a name into a header that has none.
fn put_name(header: &mut Header, name: &[u8]) -> Outcome {
    let room = cast_slice_mut(&mut header[NAME / 4..]).get_mut(..name.len());
    room.filter(|room| !room.is_empty()).ok_or(Code::of(Error::BadName))?.copy_from_slice(name);
    Ok(())
}

/// Adds an entry, or gives the same one if it is there. No message is longer than the longest.
pub fn declare<C: Config, H: Interrupts>(
    annex: Annex<'_, C, H>,
    name: &[u8],
    fingerprint: u32,
    shape: Shape,
    lengths: Lengths,
) -> Result<At, Code> {
    let (binding, size) = binding_and_size(shape, lengths, annex.kernel().hal().ranks());
    let mut header = [size as u32, shape.0, lengths.0, fingerprint, 0, 0, 0, 0, 0, 0];
    put_name(&mut header, name)?;
    if size == 0 {
        return Err(Code::of(Error::BadReserve));
    }
    let (mut known, used) = (Found::default(), annex_used(annex.news()));
    // SAFETY: this rank has only ever added entries that fit.
    let at = unsafe { search(annex.own(), used, &header, shape.role(), shape.rank(), &mut known) }?;
    let start = Own::annex(annex).filter(|_| at != 0 || used + size <= C::ANNEX);
    let start = start.ok_or(Code::no_room((used + size).wrapping_sub(C::ANNEX) as u32, false))?;
    if at != 0 {
        let is_same = (known.shape.0, known.lengths.0, known.fingerprint)
            == (shape.0, lengths.0, fingerprint);
        return if is_same { Ok(start.at(at).place()) } else { Err(Code::of(Error::Redeclared)) };
    }
    let entry = start.at(used);
    (0..size / 4).for_each(|word| entry.keep(4 * word, header.get(word).copied().unwrap_or(0)));
    entry.keep(BINDING, binding as u32);
    entry.keep(EPOCH, NO_EPOCH);
    entry.clean(size);
    annex.trace(|| Event::Declared {
        end: used as u32,
        kind: KINDS[shape.role() as usize],
        name: Name::new(name).0,
        bytes: size as u32,
    });
    // SAFETY: an entry of that size has just been written after the last, and fits the annex.
    unsafe { annex.grow(size as u32) };
    // The other end may be one of this rank's own.
    annex.refresh();
    Ok(entry.place())
}

/// Whether this rank has an entry that [`declare`] would give again, or refuse to.
pub fn is_declared<C: Config, H: Interrupts>(
    annex: Annex<'_, C, H>,
    name: &[u8],
    shape: Shape,
) -> Result<bool, Code> {
    let (mut header, known) = (Header::default(), &mut Found::default());
    put_name(&mut header, name)?;
    let used = annex_used(annex.news());
    // SAFETY: this rank has only ever added entries that fit.
    Ok(unsafe { search(annex.own(), used, &header, shape.role(), shape.rank(), known) }? != 0)
}

/// The bytes of the annex that no entry has taken.
pub fn free_bytes<C: Config, H: Interrupts>(annex: Annex<'_, C, H>) -> usize {
    C::ANNEX.saturating_sub(annex_used(annex.news()))
}

/// Each entry that `peer` has told of in `news`, with its size and its role, up to the first that is
/// impossible. Its size is all that is checked. The caller stops at one that cannot be read.
pub fn entries<'a, C: Config, H: Interrupts>(
    peer: PeerAnnex<'a, C, H>,
    news: u32,
) -> impl Iterator<Item = Result<(Theirs<'a, C, H>, usize, u32), Unread>> {
    let (mut at, end) = (ENTRIES, peer.room().map(|room| room.min(annex_used(news))));
    let mut next = move || {
        let Some(left) = end?.checked_sub(at).filter(|&left| left >= HEADER) else {
            return Ok(None);
        };
        // SAFETY: a header from there on lies within the room, and so does the entry that is given.
        let entry = unsafe { Theirs::new(peer, peer.address() + at) };
        let (size, role) = (entry.glance(SIZE)? as usize, Shape(entry.glance(SHAPE)?).role());
        at = at.saturating_add(size);
        Ok(is_possible(size, left).then_some((entry, size, role)))
    };
    core::iter::from_fn(move || next().transpose())
}

/// Whether an entry can have that size, with so many bytes `left`.
fn is_possible(size: usize, left: usize) -> bool {
    size >= HEADER && size <= left && size.is_multiple_of(4)
}

/// Among the entries of `peer` up to `end`, finds the one that has the name in `wanted` and this `role`, and
/// [admits](Shape::admits) the rank `viewer`. It gives its offset or else 0, and fails if they are impossible.
///
/// # Safety
///
/// `end` is where entries start, or else is later and within the peer's room.
pub unsafe fn search<C: Config, H: Interrupts>(
    peer: PeerAnnex<'_, C, H>,
    end: usize,
    wanted: &Header,
    role: u32,
    viewer: u8,
    found: &mut Found,
) -> Result<usize, Code> {
    let mut at = ENTRIES;
    while end - at >= HEADER {
        // SAFETY: a header from there on lies within the room, since `end` does.
        let entry = unsafe { Theirs::new(peer, peer.address() + at) };
        let (size, shape) = (entry.glance(SIZE)? as usize, Shape(entry.glance(SHAPE)?));
        if !is_possible(size, end - at) {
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
            let (binding, needed) = binding_and_size(shape, lengths, peer.kernel().hal().ranks());
            if needed != size {
                break;
            }
            let binding = at + size - usize::from(viewer) * binding;
            *found = Found { shape, lengths, fingerprint, binding };
            return Ok(at);
        }
        at += size;
    }
    if at == end { Ok(0) } else { Err(Code::IMPOSSIBLE) }
}
