//! The standard's portable form, external32: big-endian numbers of fixed widths, with no gaps.

use core::ptr;

use super::blocks;
use super::layout::{Kind, Layout, Number, Shape, TOO_LARGE};
use super::message::Message;
use super::quadruple;
use crate::error::Result;

const _: () = assert!(cfg!(target_endian = "little"));

/// One number of a predefined datatype.
#[derive(Clone, Copy)]
struct Field {
    offset: usize,
    native: usize,
    external: usize,
    number: Option<Number>,
}

fn fields(layout: &Layout) -> impl Iterator<Item = Field> {
    let number = match layout.kind {
        Kind::Number(it) | Kind::Complex(it) | Kind::Pair(it) | Kind::Twins(it) => Some(it),
        _ => None,
    };
    let whole = Field { offset: 0, native: layout.size, external: layout.external.into(), number };
    let (first, second) = match (layout.kind, layout.shape) {
        (Kind::Pair(_), Shape::Pair { value, index_at }) => {
            let index = Field { offset: index_at, native: 4, external: 4, number: None };
            (Field { native: value, ..whole }, Some(index))
        }
        // `MPI_COMPLEX32` has no kind, but no one number is that long.
        (kind, _) if matches!(kind, Kind::Complex(_) | Kind::Twins(_)) || layout.size > 16 => {
            let half = Field { native: layout.size / 2, ..whole };
            (half, Some(Field { offset: half.native, ..half }))
        }
        _ => (whole, None),
    };
    core::iter::once(first).chain(second)
}

impl Field {
    /// Fills the bits above a number of `len` bytes, in case it is to get wider.
    fn extend(self, bits: u128, len: usize) -> u128 {
        let is_signed = matches!(self.number, Some(Number::I32 | Number::I64));
        let spare = 128 - 8 * len;
        if is_signed { ((bits << spare) as i128 >> spare) as u128 } else { bits }
    }

    fn export(self, bits: u128) -> u128 {
        let is_long_double = self.number == Some(Number::LongDouble);
        if is_long_double { quadruple::from_native(bits) } else { self.extend(bits, self.native) }
    }

    fn import(self, bits: u128) -> u128 {
        let is_long_double = self.number == Some(Number::LongDouble);
        if is_long_double { quadruple::to_native(bits) } else { self.extend(bits, self.external) }
    }
}

/// Visits each number in `len` bytes of the elements at `base`, in order.
fn each(layout: &Layout, base: *mut u8, len: usize, visit: &mut dyn FnMut(Field, *mut u8)) {
    for index in 0..len.checked_div(layout.size).unwrap_or(0) {
        let base = base.wrapping_offset(layout.extent.wrapping_mul(index as isize));
        match layout.shape {
            Shape::Basic | Shape::Pair { .. } => {
                fields(layout).for_each(|field| visit(field, base.wrapping_add(field.offset)));
            }
            Shape::Strided { child, start, block, stride } => {
                for (index, done) in (0..layout.size).step_by(block).enumerate() {
                    let at = start.wrapping_add(stride.wrapping_mul(index as isize));
                    each(child, base.wrapping_offset(at), block.min(layout.size - done), visit);
                }
            }
            Shape::Blocks => blocks::from(layout, 0).for_each(|(block, bytes)| {
                each(block.child, base.wrapping_offset(block.displacement), bytes.len(), visit);
            }),
        }
    }
}

/// How long `len` bytes of whole elements are in external32.
pub fn size(layout: &Layout, len: usize) -> Result<usize> {
    let one = match layout.shape {
        _ if len == 0 => 0,
        Shape::Basic | Shape::Pair { .. } => fields(layout).map(|field| field.external).sum(),
        Shape::Strided { child, .. } => size(child, layout.size)?,
        Shape::Blocks => blocks::from(layout, 0).try_fold(0, |sum, (block, bytes)| {
            size(block.child, bytes.len())?.checked_add(sum).ok_or(TOO_LARGE)
        })?,
    };
    one.checked_mul(len.checked_div(layout.size).unwrap_or(0)).ok_or(TOO_LARGE)
}

/// # Safety
///
/// The message is valid, and `into` has room for its [`size`].
pub unsafe fn pack(message: &Message, mut into: *mut u8) {
    // SAFETY: the message is valid, `into` has room, and no number is longer than 16 bytes.
    each(message.layout(), message.base(), message.len(), &mut |field, place| unsafe {
        let mut bytes = [0; 16];
        ptr::copy(place, bytes.as_mut_ptr(), field.native);
        bytes = field.export(u128::from_le_bytes(bytes)).to_be_bytes();
        ptr::copy(bytes[16 - field.external..].as_ptr(), into, field.external);
        into = into.add(field.external);
    });
}

/// # Safety
///
/// The message may be written, and `from` holds its [`size`].
pub unsafe fn unpack(message: &Message, mut from: *const u8) {
    // SAFETY: the message may be written, `from` holds it, and no number is longer than 16 bytes.
    each(message.layout(), message.base(), message.len(), &mut |field, place| unsafe {
        let mut bytes = [0; 16];
        ptr::copy(from, bytes[16 - field.external..].as_mut_ptr(), field.external);
        from = from.add(field.external);
        bytes = field.import(u128::from_be_bytes(bytes)).to_le_bytes();
        ptr::copy(bytes.as_ptr(), place, field.native);
    });
}
