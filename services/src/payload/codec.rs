//! Serde's two traits for every field, which serde itself lacks for an array of more than 32 items.

use core::fmt;
use core::marker::PhantomData;

use serde::de::{Error, SeqAccess, Visitor};
use serde::ser::{SerializeSeq, SerializeTuple};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_big_array::BigArray;

/// A field's `Serialize`.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be a field of a message")]
pub trait WriteField {
    /// As `Serialize::serialize`.
    fn write_field<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error>;
}

/// A field's `Deserialize`.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be a field of a message")]
pub trait ReadField<'de>: Sized {
    /// As `Deserialize::deserialize`.
    fn read_field<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error>;
}

/// Gives a part of a field serde's traits.
struct Part<T>(T);

impl<T: WriteField> Serialize for Part<&T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.0.write_field(to)
    }
}

impl<'de, T: ReadField<'de>> Deserialize<'de> for Part<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        T::read_field(from).map(Self)
    }
}

/// Implements both traits by serde's own, for a type with these parameters.
macro_rules! by_serde {
    ($type:ty $(, $($parameters:tt)*)?) => {
        impl<$($($parameters)*)?> $crate::payload::WriteField for $type {
            fn write_field<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(self, to)
            }
        }

        impl<'de, $($($parameters)*)?> $crate::payload::ReadField<'de> for $type
        where
            Self: serde::Deserialize<'de>,
        {
            fn read_field<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                serde::Deserialize::deserialize(from)
            }
        }
    };
}

pub(super) use by_serde;

by_serde!(&str);
by_serde!(&[u8]);
by_serde!(heapless::String<N>, const N: usize);

impl<T: WriteField, const N: usize> WriteField for [T; N] {
    fn write_field<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut items = to.serialize_tuple(N)?;
        for item in self {
            items.serialize_element(&Part(item))?;
        }
        items.end()
    }
}

impl<'de, T: ReadField<'de>, const N: usize> ReadField<'de> for [T; N] {
    fn read_field<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(<[Part<T>; N] as BigArray<_>>::deserialize(from)?.map(|item| item.0))
    }
}

impl<T: WriteField, const N: usize> WriteField for heapless::Vec<T, N> {
    fn write_field<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut items = to.serialize_seq(Some(self.len()))?;
        for item in self {
            items.serialize_element(&Part(item))?;
        }
        items.end()
    }
}

impl<'de, T: ReadField<'de>, const N: usize> ReadField<'de> for heapless::Vec<T, N> {
    fn read_field<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_seq(List(PhantomData))
    }
}

struct List<T, const N: usize>(PhantomData<T>);

impl<'de, T: ReadField<'de>, const N: usize> Visitor<'de> for List<T, N> {
    type Value = heapless::Vec<T, N>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut list = heapless::Vec::new();
        while let Some(Part(item)) = items.next_element()? {
            list.push(item).map_err(|_| A::Error::invalid_length(N + 1, &self))?;
        }
        Ok(list)
    }
}

impl<T: WriteField> WriteField for Option<T> {
    fn write_field<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(Part).serialize(to)
    }
}

impl<'de, T: ReadField<'de>> ReadField<'de> for Option<T> {
    fn read_field<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Option::<Part<T>>::deserialize(from)?.map(|it| it.0))
    }
}

impl<T: WriteField, E: WriteField> WriteField for Result<T, E> {
    fn write_field<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(Part).map_err(Part).serialize(to)
    }
}

impl<'de, T: ReadField<'de>, E: ReadField<'de>> ReadField<'de> for Result<T, E> {
    fn read_field<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Result::<Part<T>, Part<E>>::deserialize(from)?.map(|it| it.0).map_err(|it| it.0))
    }
}

macro_rules! tuples {
    ($(($($index:tt $type:ident),*))*) => {$(
        impl<$($type: WriteField),*> WriteField for ($($type,)*) {
            fn write_field<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                ($(Part(&self.$index),)*).serialize(to)
            }
        }

        impl<'de, $($type: ReadField<'de>),*> ReadField<'de> for ($($type,)*) {
            fn read_field<R: Deserializer<'de>>(from: R) -> Result<Self, R::Error> {
                let parts = <($(Part<$type>,)*)>::deserialize(from)?;
                Ok(($(parts.$index.0,)*))
            }
        }
    )*};
}

super::each_tuple!(tuples);
