//! What `#[derive(Message)]` is made of, and what a long channel or a long call can carry.

mod builtin;
mod codec;

use postcard_schema::schema::NamedType;
use serde::Deserialize;

pub use self::codec::{ReadField, WriteField};
use crate::encoder::Encoder;
use crate::{fingerprint, message};

/// A type whose schema says all about its encoding, and so can be a field of one that derives `Message`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a message",
    note = "a type of your own needs `#[derive(moc_services::Message)]`, in place of serde's derives",
    note = "for `usize` or `isize`, name the width; for a list, use `heapless::Vec` or `&[u8]`"
)]
pub trait Field: Sized {
    /// Its shape. The name of a `heapless` string or list is its capacity.
    const SCHEMA: &'static NamedType;
    /// The bytes of its longest encoding, or `usize::MAX` if it borrows.
    const MOST_BYTES: usize;

    /// Writes it in postcard's encoding.
    fn write(&self, to: &mut Encoder<'_, '_>);

    /// Writes these, one after the other.
    fn write_all(items: &[Self], to: &mut Encoder<'_, '_>) {
        to.parts(items.len(), &mut |index, to| {
            items.get(index).into_iter().for_each(|it| it.write(to))
        });
    }
}

/// What a long channel or a long call carries: a type that derives [`Message`](macro@crate::Message), a
/// `&str`, a `&[u8]`, a number, or a tuple, an `Option`, a `Result` or a `heapless` list of those.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a long message",
    note = "a type of your own needs `#[derive(moc_services::Message)]`, in place of serde's derives",
    note = "an array of more than 32 items goes in a struct that has that derive, or as a `&[u8]`"
)]
pub trait Payload: Field {
    /// The same type, with what it borrows lasting for `'a`.
    type Of<'a>: Payload + Deserialize<'a>;

    /// Whether it is sent as its bytes.
    const IS_PLAIN: bool = false;

    /// Writes a payload that is a whole message, and not part of one.
    fn write_whole(&self, to: &mut Encoder<'_, '_>) {
        self.write(to);
    }

    /// Reads such a message.
    fn read_whole(bytes: &[u8]) -> Option<Self::Of<'_>> {
        message::decode(bytes)
    }
}

/// A type of which any bytes are a value.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not plain data, so it cannot be a field of a `repr(C)` message",
    note = "use a number of a fixed width, or remove `repr(C)` to have the message encoded"
)]
pub trait PlainField {}

#[diagnostic::do_not_recommend]
impl<T: bytemuck::Pod> PlainField for T {}

/// Its size, which only plain data has.
pub const fn plain_size<T: PlainField>() -> usize {
    size_of::<T>()
}

/// The bytes of the longest message of that type.
pub const fn longest<T: Payload>() -> usize {
    if T::IS_PLAIN { size_of::<T>() } else { T::MOST_BYTES }
}

pub const fn fingerprint<T: Payload>() -> u32 {
    match T::IS_PLAIN {
        true => fingerprint::of_plain(T::SCHEMA, longest::<T>()),
        false => fingerprint::of_encoded(T::SCHEMA, longest::<T>()),
    }
}

/// The bytes of the varint of `number`, which is not 0.
pub const fn varint_bytes(number: usize) -> usize {
    (usize::BITS - number.leading_zeros()).div_ceil(7) as usize
}

/// The longest encoding of fields that take these.
pub const fn sum(mut lengths: &[usize]) -> usize {
    let mut sum = 0usize;
    while let [length, rest @ ..] = lengths {
        (sum, lengths) = (sum.saturating_add(*length), rest);
    }
    sum
}

/// The longest encoding of an enum whose variants' fields take these.
pub const fn of_variants(mut lengths: &[usize]) -> usize {
    let (index, mut most) = (varint_bytes(lengths.len()), 0);
    while let [length, rest @ ..] = lengths {
        (most, lengths) = (if *length > most { *length } else { most }, rest);
    }
    most.saturating_add(index)
}

/// Gives the macro `$implement` each tuple that can be a field, as its indices and its types.
macro_rules! each_tuple {
    ($implement:ident) => {
        $implement! {
            (0 A)
            (0 A, 1 B)
            (0 A, 1 B, 2 C)
            (0 A, 1 B, 2 C, 3 D)
            (0 A, 1 B, 2 C, 3 D, 4 E)
            (0 A, 1 B, 2 C, 3 D, 4 E, 5 F)
        }
    };
}
use each_tuple;
