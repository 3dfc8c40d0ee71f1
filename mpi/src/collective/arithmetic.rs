//! The predefined operations, on packed values.

use core::cmp::Ordering::{self, Equal, Greater, Less};
use core::ffi::c_int;
use core::mem::MaybeUninit;
use core::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg};

use moc_kernel::op;

use crate::datatype::{Kind, LongDouble, Message, Number};

const SUM: usize = 0x21;
const MIN: usize = 0x22;
const MAX: usize = 0x23;
const PROD: usize = 0x24;
const BAND: usize = 0x28;
const BXOR: usize = 0x2a;
const LAND: usize = 0x30;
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

pub fn is_predefined(op: usize) -> bool {
    matches!(op, SUM..=PROD | BAND..=BXOR | LAND..=LXOR | MINLOC | MAXLOC | REPLACE | NO_OP)
}

/// `op` for `kind`, if the standard defines it.
#[inline]
pub fn find(op: usize, kind: Kind) -> Option<Arithmetic> {
    let number = match (kind, op) {
        (Kind::Number(it) | Kind::Complex(it) | Kind::Pair(it) | Kind::Twins(it), _) => it,
        (Kind::Byte, BAND..=BXOR) | (Kind::Bool, LAND..=LXOR) => Number::U8,
        (Kind::Logical, LAND..=LXOR) => Number::U32,
        _ => return None,
    } as usize;
    let (bytes, product) = (usize::from(BYTES[number]), usize::from(op == PROD));
    let real = number.checked_sub(Number::Float as usize);
    // Only the order depends on an integer's sign, so the other routines go by its width.
    let width = number % INTEGERS.len();
    let (combine, element) = match (kind, op, real) {
        (Kind::Complex(_), SUM | PROD, Some(real)) => (COMPLEX[real][product], 2 * bytes),
        (Kind::Pair(_), MINLOC | MAXLOC, _) => {
            let pair =
                real.map_or_else(|| INTEGER_PAIRS.get(number.wrapping_sub(1)), |it| PAIRS.get(it));
            (pair?[op - MINLOC], bytes + size_of::<c_int>())
        }
        (Kind::Twins(_), MINLOC | MAXLOC, Some(real)) => (TWINS.get(real)?[op - MINLOC], 2 * bytes),
        (Kind::Complex(_) | Kind::Pair(_) | Kind::Twins(_), ..) => return None,
        (_, MIN | MAX, _) => (ORDERED[number][op - MIN], bytes),
        (_, SUM | PROD, Some(real)) => (REALS[real][product], bytes),
        (_, SUM | PROD, None) => (INTEGERS[width].sums[product], bytes),
        (_, BAND..=BXOR, None) => (INTEGERS[width].bits[op - BAND], bytes),
        (_, LAND..=LXOR, None) => (INTEGERS[width].truths[op - LAND], bytes),
        _ => return None,
    };
    Some(Arithmetic { combine, element })
}

/// Makes the tables that have a row for each [`Number`], from its types in that order.
macro_rules! numbers {
    ($($type:ty),*) => {
        const BYTES: [u8; 11] = [$(size_of::<$type>() as u8),*];
        static ORDERED: [[Combine; 2]; 11] = [$(ordered::<$type>()),*];
    };
}

// As a `match`, these tables would take twice the room.
numbers!(i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, LongDouble);
static INTEGERS: [Integer; 4] =
    [integer::<u8>(), integer::<u16>(), integer::<u32>(), integer::<u64>()];
static REALS: [[Combine; 2]; 3] = [real::<f32>(), real::<f64>(), real::<LongDouble>()];
static COMPLEX: [[Combine; 2]; 3] = [complex::<f32>(), complex::<f64>(), complex::<LongDouble>()];
static INTEGER_PAIRS: [[Combine; 2]; 3] =
    [located::<i16, AfterShort>(), located::<i32, c_int>(), located::<i64, c_int>()];
static PAIRS: [[Combine; 2]; 3] =
    [located::<f32, c_int>(), located::<f64, c_int>(), located::<LongDouble, c_int>()];
static TWINS: [[Combine; 2]; 2] = [located::<f32, f32>(), located::<f64, f64>()];

/// The [`Combine`] of an operation on two values.
macro_rules! each {
    ($type:ty, $operation:expr) => {
        |left, right, count| {
            let (left, right) = (left.cast::<$type>(), right.cast::<$type>());
            for at in 0..count {
                // SAFETY: the caller of a `Combine` passes that many values on each side.
                unsafe {
                    right.add(at).write($operation(left.add(at).read(), right.add(at).read()))
                };
            }
        }
    };
}

const fn ordered<T: PartialOrd>() -> [Combine; 2] {
    [each!(T, op::min), each!(T, op::max)]
}

/// The routines for one width, each in the order of its operations' handles.
struct Integer {
    sums: [Combine; 2],
    bits: [Combine; 3],
    truths: [Combine; 3],
}

const fn integer<T>() -> Integer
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
    Integer {
        sums: [each!(T, op::sum), each!(T, op::product)],
        bits: [each!(T, op::and), each!(T, op::or), each!(T, op::xor)],
        truths: [
            each!(T, |left, right| T::from(truth(left) & truth(right))),
            each!(T, |left, right| T::from(truth(left) | truth(right))),
            each!(T, |left, right| T::from(truth(left) ^ truth(right))),
        ],
    }
}

const fn real<T: Add<Output = T> + Mul<Output = T>>() -> [Combine; 2] {
    [each!(T, T::add), each!(T, T::mul)]
}

const fn complex<T: Copy + Add<Output = T> + Neg<Output = T> + Mul<Output = T>>() -> [Combine; 2] {
    /// In software a subtraction is a routine as long as the addition's, and the optimiser would
    /// make one of a sum with a negation that it can see.
    fn negative<T: Neg<Output = T>>(value: T) -> T {
        if cfg!(target_os = "none") { core::hint::black_box(-value) } else { -value }
    }
    [
        |left, right, count| {
            // SAFETY: each value is two real ones.
            unsafe { real::<T>()[0](left, right, 2 * count) }
        },
        each!([T; 2], |[a, b]: [T; 2], [c, d]: [T; 2]| [a * c + negative(b * d), a * d + b * c]),
    ]
}

/// Every packed pair is whole words, but for that of a `short`.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Located<T: Copy, Index: Copy>(T, Index);

/// The index of that pair.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
#[repr(C, packed(2))]
struct AfterShort(c_int);

const fn located<T: Copy + PartialOrd, Index: Copy + PartialOrd>() -> [Combine; 2] {
    /// Keeps on the right the pair whose value `beats` the other's, and of equals the first index.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    unsafe fn best<T: Copy + PartialOrd, Index: Copy + PartialOrd>(
        (left, right): (*const u8, *mut u8),
        count: usize,
        beats: Ordering,
    ) {
        let (left, right) = (left.cast::<Located<T, Index>>(), right.cast::<Located<T, Index>>());
        for at in 0..count {
            // SAFETY: the caller of a `Combine` passes that many values on each side.
            unsafe {
                let (ours, theirs) = (left.add(at).read(), right.add(at).read());
                let order = { ours.0 }.partial_cmp(&{ theirs.0 });
                if order == Some(beats) || order == Some(Equal) && { ours.1 } < { theirs.1 } {
                    right.add(at).write(ours);
                }
            }
        }
    }
    [
        // SAFETY: it is a `Combine`'s arguments that are passed on.
        |left, right, count| unsafe { best::<T, Index>((left, right), count, Less) },
        // SAFETY: the same.
        |left, right, count| unsafe { best::<T, Index>((left, right), count, Greater) },
    ]
}
