//! Messages of any length, as pieces in a channel or in a series of calls.
//!
//! A piece starts with a word that has its kind, and above that the bytes from there to the message's end.
//! A receiver puts one message together at a time, in a buffer that it keeps between its calls.

mod channel;
mod client;
mod server;

pub use self::channel::{Inbox, LongReceiver, LongSender, Outgoing};
pub use self::client::{Exchange, LongClient};
pub use self::server::{LongServer, Reply, Request};
use crate::code::Code;
use crate::encoder::{Encoder, Place};
use crate::error::Error;
use crate::format::LONGEST_MESSAGE;
use crate::room::{Bytes, Room, copy_slice};

/// The kinds. Calls also have the answer to a piece that is not the last, and the refusal of one.
const NEXT: u32 = 0;
const FIRST: u32 = 1;
const MORE: u32 = 2;
const REFUSED: u32 = 3;
const KIND_BITS: u32 = 2;

/// A refusal, with its reason: the message has to start anew, or is too long for the buffer.
const START_AGAIN: u32 = REFUSED;
const OVERFLOWS: u32 = REFUSED | 1 << KIND_BITS;

const LONGEST: usize = (u32::MAX >> KIND_BITS) as usize;

/// What writes a message's encoding, the same each time.
pub type Encode<'a> = &'a dyn Fn(&mut Encoder<'_, '_>);

/// The room for a piece of about so many bytes, its first word included.
fn piece(bytes: usize) -> Result<usize, Code> {
    let is_in_range = (8..=LONGEST_MESSAGE).contains(&bytes);
    is_in_range.then(|| bytes.next_multiple_of(4)).ok_or(Code::of(Error::BadReserve))
}

/// A piece that is one word.
fn word(word: &u32) -> Bytes<'_> {
    Bytes::in_place(bytemuck::bytes_of(word)).unwrap_or(Bytes::NONE)
}

/// The first word of a piece. One that has none asks for the next.
fn head(piece: &[u8]) -> u32 {
    piece.first_chunk().map_or(NEXT, |&head| u32::from_le_bytes(head))
}

/// How far a message has been cut into pieces.
#[derive(Default)]
struct Cutter {
    /// Its length, once that is known.
    len: Option<usize>,
    place: Place,
    has_begun: bool,
}

impl Cutter {
    fn len(&mut self, encode: Encode<'_>) -> Result<usize, Code> {
        let len = *self.len.get_or_insert_with(|| Encoder::measure(encode));
        if len <= LONGEST { Ok(len) } else { Err(Code::TOO_LONG) }
    }

    /// Cuts the next piece, of at most `longest` bytes, after the message has been measured.
    fn cut<'r>(&mut self, encode: Encode<'_>, room: &'r mut Room<'_>, longest: usize) -> Bytes<'r> {
        let left = self.len.unwrap_or(0).saturating_sub(self.place.offset());
        let kind = if core::mem::replace(&mut self.has_begun, true) { MORE } else { FIRST };
        let piece = room.compose((left as u32) << KIND_BITS | kind, longest, |into| {
            Encoder::resume(encode, &mut self.place, into);
        });
        // A value that has become shorter since it was measured ends here, and is never whole.
        if piece.len() <= 4 {
            self.len = Some(self.place.offset());
        }
        piece
    }

    fn is_done(&self) -> bool {
        self.has_begun && self.len.is_some_and(|len| self.place.offset() >= len)
    }

    fn restart(&mut self) {
        (self.place, self.has_begun) = (Place::default(), false);
    }
}

/// How far a message has been put together.
#[derive(Clone, Copy, Default)]
pub struct Assembly {
    len: usize,
    /// The bytes that are still to come. It is 0 unless a message is half done.
    left: usize,
}

/// What a piece has done.
enum Added {
    Whole,
    Part,
    /// It goes on from no piece that has come, and any message under way is dropped.
    Stray,
    TooLong,
}

impl Assembly {
    /// The message, once it is whole.
    pub fn message<'b>(&self, buffer: &'b [u8]) -> &'b [u8] {
        buffer.get(..self.len).unwrap_or(&[])
    }

    fn add(&mut self, buffer: &mut [u8], piece: &[u8]) -> Added {
        let (head, bytes) = (head(piece), piece.get(4..).unwrap_or(&[]));
        let (left, expected) = ((head >> KIND_BITS) as usize, core::mem::take(&mut self.left));
        match head % (1 << KIND_BITS) {
            FIRST if left > buffer.len() => return Added::TooLong,
            FIRST => self.len = 0,
            MORE if left == expected && left != 0 => {}
            _ => return Added::Stray,
        }
        let into = buffer.get_mut(self.len..).and_then(|rest| rest.get_mut(..bytes.len()));
        let is_sound = bytes.len() == left || (1..left).contains(&bytes.len());
        let Some(into) = into.filter(|_| is_sound) else { return Added::Stray };
        copy_slice(bytes, into);
        (self.len, self.left) = (self.len + bytes.len(), left - bytes.len());
        if self.left == 0 { Added::Whole } else { Added::Part }
    }
}
