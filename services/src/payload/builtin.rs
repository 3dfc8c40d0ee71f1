//! The types of `core` and `heapless` as fields and as payloads.

use core::num::NonZero;
use core::time::Duration;

use postcard::experimental::max_size::MaxSize;
use postcard_schema::Schema;
use postcard_schema::schema::{DataModelType, DataModelVariant, NamedType, NamedVariant};
use serde::Deserialize;

use super::codec::by_serde;
use super::{Field, Payload, of_variants, sum, varint_bytes};
use crate::encoder::Encoder;

macro_rules! scalars {
    ($($type:ty $({ $($more:item)* })?),*) => {$(
        impl Field for $type {
            const SCHEMA: &'static NamedType = <Self as Schema>::SCHEMA;
            const MOST_BYTES: usize = Self::POSTCARD_MAX_SIZE;

            fn write(&self, to: &mut Encoder<'_, '_>) {
                to.scalar(self);
            }

            $($($more)*)?
        }

        impl Payload for $type {
            type Of<'a> = Self;
        }

        by_serde!($type);
    )*};
}

scalars! {
    u8 {
        fn write_all(items: &[Self], to: &mut Encoder<'_, '_>) {
            to.bytes(items);
        }
    },
    (), bool, char, u16, u32, u64, u128, i8, i16, i32, i64, i128, f32, f64, Duration,
    NonZero<u8>, NonZero<u16>, NonZero<u32>, NonZero<u64>
}

/// Writes a list, or the bytes of a string.
fn write_list<T: Field>(items: &[T], to: &mut Encoder<'_, '_>) {
    to.scalar(&(items.len() as u32));
    T::write_all(items, to);
}

impl Field for &str {
    const SCHEMA: &'static NamedType = &NamedType { name: "&str", ty: &DataModelType::String };
    const MOST_BYTES: usize = usize::MAX;

    fn write(&self, to: &mut Encoder<'_, '_>) {
        write_list(self.as_bytes(), to);
    }
}

impl Payload for &str {
    type Of<'a> = &'a str;
}

impl Field for &[u8] {
    const SCHEMA: &'static NamedType =
        &NamedType { name: "&[u8]", ty: &DataModelType::Seq(<u8 as Field>::SCHEMA) };
    const MOST_BYTES: usize = usize::MAX;

    fn write(&self, to: &mut Encoder<'_, '_>) {
        write_list(self, to);
    }
}

impl Payload for &[u8] {
    type Of<'a> = &'a [u8];
}

/// A capacity as ten digits. A schema has no place for it but the name, which no fingerprint covers.
struct Capacity<const N: usize>;

impl<const N: usize> Capacity<N> {
    const DIGITS: [u8; 10] = {
        let (mut digits, mut rest, mut at) = ([b'0'; 10], N, 10);
        while at != 0 {
            at -= 1;
            (digits[at], rest) = (b'0' + (rest % 10) as u8, rest / 10);
        }
        digits
    };
    const NAME: &str = match str::from_utf8(&Self::DIGITS) {
        Ok(name) => name,
        Err(_) => "",
    };
    /// The bytes of the longest length.
    const PREFIX: usize = varint_bytes(N | 1);
}

impl<const N: usize> Field for heapless::String<N> {
    const SCHEMA: &'static NamedType =
        &NamedType { name: Capacity::<N>::NAME, ty: &DataModelType::String };
    const MOST_BYTES: usize = Capacity::<N>::PREFIX + N;

    fn write(&self, to: &mut Encoder<'_, '_>) {
        write_list(self.as_bytes(), to);
    }
}

impl<const N: usize> Payload for heapless::String<N> {
    type Of<'a> = Self;
}

impl<T: Field, const N: usize> Field for heapless::Vec<T, N> {
    const SCHEMA: &'static NamedType =
        &NamedType { name: Capacity::<N>::NAME, ty: &DataModelType::Seq(T::SCHEMA) };
    const MOST_BYTES: usize = sum(&[Capacity::<N>::PREFIX, <[T; N]>::MOST_BYTES]);

    fn write(&self, to: &mut Encoder<'_, '_>) {
        write_list(self, to);
    }
}

impl<T: Payload, const N: usize> Payload for heapless::Vec<T, N> {
    type Of<'a> = heapless::Vec<T::Of<'a>, N>;
}

impl<T: Field, const N: usize> Field for [T; N] {
    const SCHEMA: &'static NamedType =
        &NamedType { name: "[T; N]", ty: &DataModelType::Tuple(&[T::SCHEMA; N]) };
    const MOST_BYTES: usize = T::MOST_BYTES.saturating_mul(N);

    fn write(&self, to: &mut Encoder<'_, '_>) {
        T::write_all(self, to);
    }
}

impl<T: Payload, const N: usize> Payload for [T; N]
where
    Self: for<'a> Deserialize<'a>,
{
    type Of<'a> = Self;
}

impl<T: Field> Field for Option<T> {
    const SCHEMA: &'static NamedType =
        &NamedType { name: "Option<T>", ty: &DataModelType::Option(T::SCHEMA) };
    const MOST_BYTES: usize = of_variants(&[0, T::MOST_BYTES]);

    fn write(&self, to: &mut Encoder<'_, '_>) {
        to.scalar(&self.is_some());
        self.iter().for_each(|value| value.write(to));
    }
}

impl<T: Payload> Payload for Option<T> {
    type Of<'a> = Option<T::Of<'a>>;
}

impl<T: Field, E: Field> Field for Result<T, E> {
    const SCHEMA: &'static NamedType = &NamedType {
        name: "Result<T, E>",
        ty: &DataModelType::Enum(&[
            &NamedVariant { name: "Ok", ty: &DataModelVariant::NewtypeVariant(T::SCHEMA) },
            &NamedVariant { name: "Err", ty: &DataModelVariant::NewtypeVariant(E::SCHEMA) },
        ]),
    };
    const MOST_BYTES: usize = of_variants(&[T::MOST_BYTES, E::MOST_BYTES]);

    fn write(&self, to: &mut Encoder<'_, '_>) {
        to.scalar(&self.is_err());
        match self {
            Ok(value) => value.write(to),
            Err(error) => error.write(to),
        }
    }
}

impl<T: Payload, E: Payload> Payload for Result<T, E> {
    type Of<'a> = Result<T::Of<'a>, E::Of<'a>>;
}

macro_rules! tuples {
    ($(($($index:tt $type:ident),*))*) => {$(
        impl<$($type: Field),*> Field for ($($type,)*) {
            const SCHEMA: &'static NamedType =
                &NamedType { name: "()", ty: &DataModelType::Tuple(&[$($type::SCHEMA),*]) };
            const MOST_BYTES: usize = sum(&[$($type::MOST_BYTES),*]);

            fn write(&self, to: &mut Encoder<'_, '_>) {
                to.parts([$($index),*].len(), &mut |index, to| match index {
                    $($index => self.$index.write(to),)*
                    _ => {}
                });
            }
        }

        impl<$($type: Payload),*> Payload for ($($type,)*) {
            type Of<'a> = ($($type::Of<'a>,)*);
        }
    )*};
}

super::each_tuple!(tuples);
