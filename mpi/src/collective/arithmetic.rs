//! The predefined operations, on packed values.

use core::ffi::c_int;
use core::mem::MaybeUninit;
use core::ops::{Add, BitAnd, BitOr, BitXor, Mul, Sub};

use moc_kernel::op;

use crate::datatype::{Kind, LongDouble, Message, Number};

const SUM: usize = 0x21;
const MIN: usize = 0x22;
const MAX: usize = 0x23;
const PROD: usize = 0x24;
const BAND: usize = 0x28;
const BOR: usize = 0x29;
const BXOR: usize = 0x2a;
const LAND: usize = 0x30;
const LOR: usize = 0x31;
const LXOR: usize = 0x32;
const MINLOC: usize = 0x38;
const MAXLOC: usize = 0x39;
// Only one-sided calls take these two.
pub const REPLACE: usize = 0x3c;
pub const NO_OP: usize = 0x3d;

/// Sets each of `count` aligned values on the right to the left one combined with it.
type Combine = unsafe fn(*const u8, *mut u8, usize);

/// An operation on one kind of value, and the bytes of that value.
#[derive(Clone, Copy)]
pub struct Arithmetic {
    pub combine: Combine,
    pub element: usize,
}

impl Arithmetic {
    /// Combines the values of `left` into the first ones of `right`.
    ///
    /// # Safety
    ///
    /// The messages are valid and hold such values, and `right` is no shorter.
    pub unsafe fn apply(self, left: &Message, right: &Message) {
        /// Room for one value of any predefined datatype or more.
        #[repr(align(16))]
        struct Values([MaybeUninit<u8>; 256]);

        let (Self { combine, element }, len) = (self, left.len());
        let align = (1 << element.trailing_zeros()).min(align_of::<Values>());
        let in_place = |side: &Message| side.run().filter(|run| run.addr().is_multiple_of(align));
        // SAFETY: both sides are valid and aligned, and each step fits them and the copies.
        unsafe {
            if let Some((left, right)) = in_place(left).zip(in_place(right)) {
                return combine(left, right, len / element);
            }
            let mut sides = [const { Values([MaybeUninit::uninit(); 256]) }; 2];
            let [ours, theirs] = sides.each_mut().map(|side| side.0.as_mut_ptr().cast());
            let step = size_of::<Values>() / element * element;
            for offset in (0..len).step_by(step) {
                let now = step.min(len - offset);
                left.pack(offset, ours, now);
                right.pack(offset, theirs, now);
                combine(ours, theirs, now / element);
                right.unpack(offset, theirs, now);
            }
        }
    }
}

macro_rules! each {
    ($type:ty, $operation:expr) => {
        Arithmetic {
            combine: |left, right, count| {
                let (left, right) = (left.cast::<$type>(), right.cast::<$type>());
                for at in 0..count {
                    // SAFETY: the caller of a `Combine` passes that many values on each side.
                    unsafe {
                        right.add(at).write($operation(left.add(at).read(), right.add(at).read()))
                    };
                }
            },
            element: size_of::<$type>(),
        }
    };
}

pub fn is_predefined(op: usize) -> bool {
    matches!(op, SUM..=PROD | BAND..=BXOR | LAND..=LXOR | MINLOC | MAXLOC | REPLACE | NO_OP)
}

/// `op` for `kind`, if the standard defines it.
#[inline]
pub fn find(op: usize, kind: Kind) -> Option<Arithmetic> {
    match kind {
        Kind::Number(Number::I8) => integer::<i8, u8>(op),
        Kind::Number(Number::I16) => integer::<i16, u16>(op),
        Kind::Number(Number::I32) => integer::<i32, u32>(op),
        Kind::Number(Number::I64) => integer::<i64, u64>(op),
        Kind::Number(Number::U8) => integer::<u8, u8>(op),
        Kind::Number(Number::U16) => integer::<u16, u16>(op),
        Kind::Number(Number::U32) => integer::<u32, u32>(op),
        Kind::Number(Number::U64) => integer::<u64, u64>(op),
        Kind::Number(Number::Float) => real::<f32>(op),
        Kind::Number(Number::Double) => real::<f64>(op),
        Kind::Number(Number::LongDouble) => real::<LongDouble>(op),
        Kind::Complex(Number::Float) => complex::<f32>(op),
        Kind::Complex(Number::Double) => complex::<f64>(op),
        Kind::Complex(Number::LongDouble) => complex::<LongDouble>(op),
        Kind::Pair(Number::I16) => located::<i16, c_int>(op),
        Kind::Pair(Number::I32) => located::<i32, c_int>(op),
        Kind::Pair(Number::I64) => located::<i64, c_int>(op),
        Kind::Pair(Number::Float) => located::<f32, c_int>(op),
        Kind::Pair(Number::Double) => located::<f64, c_int>(op),
        Kind::Pair(Number::LongDouble) => located::<LongDouble, c_int>(op),
        Kind::Twins(Number::Float) => located::<f32, f32>(op),
        Kind::Twins(Number::Double) => located::<f64, f64>(op),
        Kind::Logical if matches!(op, LAND..=LXOR) => integer::<u32, u32>(op),
        Kind::Byte if matches!(op, BAND..=BXOR) => integer::<u8, u8>(op),
        Kind::Bool if matches!(op, LAND..=LXOR) => integer::<u8, u8>(op),
        _ => None,
    }
}

fn ordered<T: PartialOrd>(op: usize) -> Option<Arithmetic> {
    match op {
        MIN => Some(each!(T, op::min)),
        MAX => Some(each!(T, op::max)),
        _ => None,
    }
}

/// Only the order depends on the sign, so the rest is done in `Bits`, to share its code.
fn integer<T: PartialOrd, Bits>(op: usize) -> Option<Arithmetic>
where
    Bits: op::Number
        + PartialEq
        + From<bool>
        + BitAnd<Output = Bits>
        + BitOr<Output = Bits>
        + BitXor<Output = Bits>,
{
    ordered::<T>(op).or_else(|| unordered::<Bits>(op))
}

fn unordered<T>(op: usize) -> Option<Arithmetic>
where
    T: op::Number
        + PartialEq
        + From<bool>
        + BitAnd<Output = T>
        + BitOr<Output = T>
        + BitXor<Output = T>,
{
    fn truth<T: PartialEq + From<bool>>(value: T) -> bool {
        value != false.into()
    }
    Some(match op {
        SUM => each!(T, op::sum),
        PROD => each!(T, op::product),
        BAND => each!(T, op::and),
        BOR => each!(T, op::or),
        BXOR => each!(T, op::xor),
        LAND => each!(T, |left, right| T::from(truth(left) & truth(right))),
        LOR => each!(T, |left, right| T::from(truth(left) | truth(right))),
        LXOR => each!(T, |left, right| T::from(truth(left) ^ truth(right))),
        _ => return None,
    })
}

fn real<T: PartialOrd + Add<Output = T> + Mul<Output = T>>(op: usize) -> Option<Arithmetic> {
    match op {
        SUM => Some(each!(T, T::add)),
        PROD => Some(each!(T, T::mul)),
        _ => ordered::<T>(op),
    }
}

fn complex<T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>>(
    op: usize,
) -> Option<Arithmetic> {
    match op {
        SUM => Some(each!([T; 2], |[a, b]: [T; 2], [c, d]: [T; 2]| [a + c, b + d])),
        PROD => {
            Some(each!([T; 2], |[a, b]: [T; 2], [c, d]: [T; 2]| [a * c - b * d, a * d + b * c]))
        }
        _ => None,
    }
}

#[derive(Clone, Copy)]
#[repr(C, packed(2))]
struct Located<T: Copy, Index: Copy>(T, Index);

fn located<T: Copy + PartialOrd, Index: Copy + PartialOrd>(op: usize) -> Option<Arithmetic> {
    fn best<T: Copy + PartialOrd, Index: Copy + PartialOrd>(
        left: Located<T, Index>,
        right: Located<T, Index>,
        beats: fn(&T, &T) -> bool,
    ) -> Located<T, Index> {
        let (ours, theirs) = (left.0, right.0);
        if beats(&ours, &theirs) || ours == theirs && { left.1 } < { right.1 } {
            left
        } else {
            right
        }
    }
    match op {
        MINLOC => Some(each!(Located<T, Index>, |left, right| best(left, right, T::lt))),
        MAXLOC => Some(each!(Located<T, Index>, |left, right| best(left, right, T::gt))),
        _ => None,
    }
}
