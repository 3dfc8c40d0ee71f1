//! The services' protocols, on words. Each function is one look, which never waits.
//!
//! A message is a *frame*: its length in bytes, and then its bytes, padded to a word. This is the C
//! library's way in, and may change in any release.
//!
//! Each end is an entry, and the kernel as a trait object that has that end's looks.
#![allow(missing_docs)]

mod call;
mod channel;
mod latest;

pub use self::call::{Call, Client, Server, Ticket};
pub use self::channel::{Receiver, Sender, WhenFull};
pub use self::latest::{Publisher, Seen, Subscriber};
pub use crate::directory::Named;
use crate::error::Error;
pub use crate::format::LONGEST_MESSAGE;
use crate::format::words;
pub use crate::wait::{Wait, block, once};

/// The used part of a frame, unless that is more than `longest` bytes.
#[inline]
fn used(frame: &[u32], longest: u16) -> Result<&[u32], Error> {
    let len = frame.first().filter(|&&len| len <= longest.into());
    len.and_then(|&len| frame.get(..1 + words(len as usize))).ok_or(Error::TooLong)
}

/// Lends a frame from the stack, with room for `longest` bytes or else for the most that there can be.
/// It zeroes one of a few lengths, and where `longest` is a constant the compiler keeps only that.
#[inline(always)]
pub fn with_frame<R>(longest: usize, work: impl FnOnce(&mut [u32]) -> R) -> R {
    let (mut tiny, mut short, mut long, mut whole);
    work(match longest {
        ..=16 => {
            tiny = [0; 1 + 4];
            &mut tiny
        }
        17..=64 => {
            short = [0; 1 + 16];
            &mut short
        }
        65..=256 => {
            long = [0; 1 + 64];
            &mut long
        }
        _ => {
            whole = [0; 1 + LONGEST_MESSAGE / 4];
            &mut whole
        }
    })
}
