//! What a service can carry, and how that becomes bytes.

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use postcard::experimental::max_size::MaxSize;
use postcard::ser_flavors::Flavor;
use postcard_schema::Schema;
use postcard_schema::schema::NamedType;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::error::Error;
use crate::fingerprint;
use crate::room::{Bytes, Room};

/// The most bytes of a `u32` in postcard's encoding.
const LONGEST_NUMBER: usize = 5;

/// A value of at most 1,024 bytes that a service can carry.
///
/// Derive it with [`Message`](macro@crate::Message). Numbers, tuples, short arrays, `Option`, `Result` and the
/// strings and lists of `heapless` are messages too, and so is [`Plain`] data. So is any type that has serde's
/// `Serialize` and `Deserialize`, `postcard_schema::Schema` and postcard's `MaxSize`.
///
/// # When two types agree
///
/// Ends whose types have different fingerprints give [`Mismatch`](crate::Error::Mismatch) to the
/// caller, to the subscriber, or to a sender that does not drop. The fingerprint covers a type's
/// structure, the names in it, and its longest encoding, or for plain data its size.
/// `#[derive(Message)]` and the four separate derives give the same one. Bytes from C with no
/// generated header agree with any type.
///
/// The names of fields and variants count, and so does the name of a struct with no named fields:
/// `Millis(u32)` is not `Micros(u32)`. Any other struct, and an enum, may be renamed. Capacities
/// count only through the longest encoding of the whole message. So `String<8>` is not
/// `String<64>`, but two fields may swap their capacities unnoticed, and a value that then does not
/// fit is [`Malformed`](crate::Error::Malformed).
///
/// `#[derive(Message)]` fails the build at anything else that would change the encoding, such as
/// `#[serde(with)]` or `#[serde(skip)]`. With the four separate derives the fingerprint cannot see
/// those, nor a `PhantomData` or the scale of a fixed-point number.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a message",
    note = "add `#[derive(moc_services::Message)]` to it",
    note = "an array of more than 32 items goes as `Plain<[u8; N]>`, or in a struct that has that derive",
    note = "a type that borrows goes by `long_sender` or `long_endpoint!`"
)]
pub trait Message: Sized {
    /// The bytes of its longest encoding.
    const LONGEST: usize;

    /// Differs between types that must not be taken for each other. With 0 it suits any.
    const FINGERPRINT: u32;

    /// What a C header is made from: its schema, and whether it is sent as its bytes.
    const FORM: Option<(&'static NamedType, bool)> = None;

    /// Encodes it into `bytes`, which are at least [`LONGEST`](Self::LONGEST), and gives the count.
    fn encode(&self, bytes: &mut [u8]) -> Option<usize>;

    /// The value that is all of `bytes`.
    fn decode(bytes: &[u8]) -> Option<Self>;

    /// Its encoding, if it holds that as it is.
    fn as_encoded(&self) -> Option<&[u8]> {
        None
    }
}

impl<T: Serialize + DeserializeOwned + Schema + MaxSize> Message for T {
    const LONGEST: usize = T::POSTCARD_MAX_SIZE;
    const FINGERPRINT: u32 = fingerprint::of_encoded(T::SCHEMA, Self::LONGEST);
    const FORM: Option<(&'static NamedType, bool)> = Some((T::SCHEMA, false));

    #[inline]
    fn encode(&self, bytes: &mut [u8]) -> Option<usize> {
        postcard::serialize_with_flavor(self, Writer { bytes, len: 0 }).ok()
    }

    #[inline]
    fn decode(bytes: &[u8]) -> Option<Self> {
        decode(bytes)
    }
}

/// The value whose encoding is all of `bytes`.
pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    postcard::take_from_bytes(bytes)
        .ok()
        .filter(|(_, rest)| rest.is_empty())
        .map(|(value, _)| value)
}

/// Postcard's own writer calls `memcpy` for each number, which costs a small core ten times its bytes.
struct Writer<'a> {
    bytes: &'a mut [u8],
    len: usize,
}

impl Flavor for Writer<'_> {
    type Output = usize;

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        *self.bytes.get_mut(self.len).ok_or(postcard::Error::SerializeBufferFull)? = byte;
        self.len += 1;
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, more: &[u8]) -> postcard::Result<()> {
        let room = self.bytes.get_mut(self.len..).and_then(|rest| rest.get_mut(..more.len()));
        let room = room.ok_or(postcard::Error::SerializeBufferFull)?;
        self.len += more.len();
        if more.len() > LONGEST_NUMBER {
            room.copy_from_slice(more);
            return Ok(());
        }
        // A loop would become that call again.
        macro_rules! bytes {
            ($($index:literal)*) => {$(
                let (Some(to), Some(from)) = (room.get_mut($index), more.get($index)) else { return Ok(()) };
                *to = *from;
            )*};
        }
        bytes!(0 1 2 3 4);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<usize> {
        Ok(self.len)
    }
}

/// Plain data, sent as its bytes, as C has it.
///
/// Numbers of a fixed width and arrays of them work as they are. A `repr(C)` struct that derives
/// [`Message`](macro@crate::Message) is plain without this wrapper.
///
/// It also takes a struct that derives `Pod` and `Schema`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Plain<T>(pub T);

impl<T: Pod + Schema> Message for Plain<T> {
    const LONGEST: usize = size_of::<T>();
    const FINGERPRINT: u32 = fingerprint::of_plain(T::SCHEMA, Self::LONGEST);
    const FORM: Option<(&'static NamedType, bool)> = Some((T::SCHEMA, true));

    fn encode(&self, bytes: &mut [u8]) -> Option<usize> {
        bytes.get_mut(..Self::LONGEST)?.copy_from_slice(bytes_of(&self.0));
        Some(Self::LONGEST)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        if bytes.len() != Self::LONGEST {
            return None;
        }
        // Word by word, a short value goes through registers to wherever it ends up. As a block, each
        // move of the result would be a call of `memcpy`.
        macro_rules! words {
            ($($index:literal)*) => {
                [$(bytes.get(4 * $index..4 * $index + 4).map_or(0u32, pod_read_unaligned)),*]
            };
        }
        let words = words!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        let short = bytes_of(&words).get(..Self::LONGEST).filter(|it| it.len().is_multiple_of(4));
        Some(Self(pod_read_unaligned(short.unwrap_or(bytes))))
    }

    fn as_encoded(&self) -> Option<&[u8]> {
        Some(bytes_of(&self.0))
    }
}

pub(crate) fn named<T: Message>(name: &str) -> Named<'_> {
    Named { name: name.as_bytes(), fingerprint: T::FINGERPRINT, longest: T::LONGEST }
}

/// Lends room for a `T`.
pub(crate) fn with_room<T: Message, R>(work: impl FnOnce(&mut Room<'_>) -> R) -> R {
    Room::lend(T::LONGEST, work)
}

/// Lends the encoding of `message`.
pub(crate) fn encoded<T: Message>(message: &T, work: impl FnOnce(Bytes<'_>) -> Outcome) -> Outcome {
    with_room::<T, _>(|room| {
        let bytes = match message.as_encoded().and_then(Bytes::in_place) {
            Some(bytes) => bytes,
            None => room.encode(|bytes| message.encode(bytes)).ok_or(Code::TOO_LONG)?,
        };
        work(bytes)
    })
}

/// The message that `take` leaves in its room.
pub(crate) fn taken<T: Message>(take: impl FnOnce(&mut Room<'_>) -> Outcome) -> Result<T, Code> {
    with_room::<T, _>(|room| {
        let (bytes, peer) = room.fill(take)?;
        T::decode(bytes).ok_or(Code::of(Error::Malformed { peer }))
    })
}
