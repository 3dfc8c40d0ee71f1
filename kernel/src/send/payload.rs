//! Getting one send's bytes to where its receiver reads them: copied, lent, or in chunks.

use moc_hal::Hal;

use super::ids::{Marks, Record};
use super::message::is_medium;
use super::staging::Staging;
use crate::arena::BlockKey;
use crate::buffer::Buffer;
use crate::config::{Config, Id};
use crate::error::{Fault, ensure};
use crate::link::{Link, Tx};
use crate::wire::envelope::{Answer, Header};
use crate::wire::lane::Layout;

/// Writes the envelope of a message that stays in its buffer, but for its header, and gives its kind.
///
/// # Safety
///
/// The buffer stays as it is until [`release`], unless it is a future's.
pub(super) unsafe fn offer<C: Config, H: Hal>(
    link: &mut Link<C, H>,
    id: Id<C>,
    record: &Record<C>,
) -> Header {
    let address = record.buffer().contiguous().filter(|_| !record.marks.intersects(Marks::POLLED));
    // SAFETY: a future's buffer is not lent, and any other stays as it is until `release`.
    unsafe { Tx::offer(link, id, (record.label(), record.len), address) }
}

/// Takes a block for `buffer`, which is no longer than the arena, and unless that `is_draft` copies it.
///
/// # Safety
///
/// The buffer is valid now, unless it is a draft's.
pub(super) unsafe fn stage<C: Config, H: Hal>(
    link: &mut Link<C, H>,
    staging: &mut Staging<C>,
    buffer: &Buffer,
    is_draft: bool,
) -> Option<BlockKey<C>> {
    // An empty block would be lost among its neighbours.
    let (hal, len) = (link.hal(), buffer.len().max(1));
    staging.search(hal, link.peer(), len);
    let block = staging.allocate(hal, link.peer(), len)?;
    if !is_draft {
        // SAFETY: the buffer is valid, and the block has room for it.
        unsafe { link.copy_out(staging.place(block).1, true, buffer, 0, buffer.len()) };
    }
    Some(block)
}

/// Has the envelope hold a copy of the message, or the place of one, and gives its kind. It fails if
/// the message is to stay in its buffer, or finds no block.
///
/// # Safety
///
/// The record's buffer, if it has one, is valid now.
pub(super) unsafe fn copy<C: Config, H: Hal>(
    link: &mut Link<C, H>,
    staging: &mut Staging<C>,
    id: Id<C>,
    record: &mut Record<C>,
) -> Option<Header> {
    let (len, buffer) = (record.len as usize, record.buffer());
    // SAFETY: the buffer is valid, and fits where it is copied. A block has been written whole.
    unsafe {
        if record.block().is_none() {
            if len <= Layout::<C>::INLINE {
                if !record.marks.intersects(Marks::FILLED) {
                    link.copy_out(Tx::payload(link, id), false, &buffer, 0, len);
                }
                return Some(Header::INLINE);
            }
            if !is_medium::<C>(len) || record.marks.intersects(Marks::SYNCHRONOUS) {
                return None;
            }
            let Some(block) = stage(link, staging, &buffer, false) else {
                // Nobody would be woken for a block, so a future does not try again at its next poll.
                record.marks.set(Marks::SYNCHRONOUS, record.marks.intersects(Marks::POLLED));
                return None;
            };
            record.set_block(block);
        }
        Tx::point(link, id, staging.arena().offset(record.block()?), len);
    }
    Some(Header::STAGED)
}

/// Writes the chunk that has been asked for: in a chunk buffer, or in the message's own envelope if
/// there is no `staging` or others have all of those. So no transfer ever waits for another.
///
/// # Safety
///
/// The record has a buffer, which is valid now.
pub(super) unsafe fn answer<C: Config, H: Hal>(
    link: &mut Link<C, H>,
    staging: Option<&mut Staging<C>>,
    id: Id<C>,
    record: &mut Record<C>,
) {
    let (offset, buffer) = (Tx::chunk_offset(link, id), record.buffer());
    if link.accept(ensure(offset < buffer.len(), Fault::BadRange)).is_none() {
        return;
    }
    let place = staging.and_then(|staging| staging.chunk_buffer(link.hal(), link.peer(), id));
    let most = if place.is_some() { C::PIECE } else { Layout::<C>::INLINE_CHUNK };
    let len = (buffer.len() - offset).min(most);
    // SAFETY: the buffer is valid and holds the range, which fits where it is copied.
    unsafe {
        let to = place.map_or(Tx::inline_chunk(link, id), |place| link.own(place));
        link.copy_out(to, place.is_some(), &buffer, offset, len);
        place.into_iter().for_each(|place| Tx::point(link, id, place, len));
    }
    record.marks = (record.marks ^ Marks::PARITY | Marks::ANSWERED) & !Marks::ASKED;
    let answer = Answer::new(record.marks.intersects(Marks::PARITY), place.is_none(), len);
    Tx::answer(link, id, offset, answer);
}

/// Ends the use of a send's buffer. Nothing may be written to its chunk buffer before the receiver
/// has returned its envelope, or been told that it is withdrawn or cut off.
pub(super) fn release<C: Config, H: Hal>(
    link: &Link<C, H>,
    staging: &mut Staging<C>,
    id: Id<C>,
    record: &Record<C>,
) {
    if record.header.kind() == Header::LENT {
        Tx::end_loan(link, id);
    }
    if record.marks.intersects(Marks::ANSWERED) {
        staging.free_chunk_buffer(link.peer(), id);
    }
}
