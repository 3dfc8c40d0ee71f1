//! Ready-made operations for reductions. Any `Fn(T, T) -> T` that is associative will do as well;
//! its first argument comes from the lower ranks.

use core::ops::{Add, BitAnd, BitOr, BitXor, Mul};

/// A built-in number. Integers wrap on overflow.
pub trait Number: Copy + sealed::Arithmetic {}

mod sealed {
    pub trait Arithmetic {
        fn plus(self, other: Self) -> Self;
        fn times(self, other: Self) -> Self;
    }
}

macro_rules! numbers {
    ($plus:ident, $times:ident: $($number:ty)*) => {$(
        impl Number for $number {}

        impl sealed::Arithmetic for $number {
            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }

            fn times(self, other: Self) -> Self {
                self.$times(other)
            }
        }
    )*};
}

numbers!(wrapping_add, wrapping_mul: u8 u16 u32 u64 u128 i8 i16 i32 i64 i128);
numbers!(add, mul: f32 f64);

/// The sum.
pub fn sum<T: Number>(left: T, right: T) -> T {
    left.plus(right)
}

/// The product.
pub fn product<T: Number>(left: T, right: T) -> T {
    left.times(right)
}

/// The least, and of equals the one from the lowest rank. On `[value, index]` arrays, it finds where
/// the least value is.
pub fn min<T: PartialOrd>(left: T, right: T) -> T {
    if right < left { right } else { left }
}

/// The greatest, and of equals the one from the lowest rank.
pub fn max<T: PartialOrd>(left: T, right: T) -> T {
    if right > left { right } else { left }
}

/// The bits set everywhere.
pub fn and<T: BitAnd<Output = T>>(left: T, right: T) -> T {
    left & right
}

/// The bits set anywhere.
pub fn or<T: BitOr<Output = T>>(left: T, right: T) -> T {
    left | right
}

/// The bits set an odd number of times.
pub fn xor<T: BitXor<Output = T>>(left: T, right: T) -> T {
    left ^ right
}
