//! The header at the start of a window, which its owner writes. Its format never changes.

use crate::capacity::Capacity;
use crate::config::Config;
use crate::error::{Fault, check};

/// The owner's incarnation, or 0 while it is not running.
pub const INCARNATION: usize = 0;
/// The owner's latest incarnation, which voiding leaves alone.
pub const LATEST: usize = 4;
/// The start of the [`Settings`].
pub const SETTINGS: usize = 8;
/// The incarnation of each rank that the owner has greeted, or 0.
pub const SEEN: usize = 64;

/// The first word of the settings: "MOC!" in memory order.
pub const MAGIC: u32 = u32::from_le_bytes(*b"MOC!");
const VERSION: u32 = 1;

/// The magic, the range of wire versions, the feature bits, then the words that must be equal.
pub type Settings = [u32; 11];

/// What a difference in each of the last words of [`Settings`] is called.
const MUST_BE_EQUAL: [Fault; 8] = [
    Fault::AppVersion,
    Fault::Ranks,
    Fault::Line,
    Fault::Slots,
    Fault::InlineWords,
    Fault::Ids,
    Fault::Piece,
    Fault::ScratchBytes,
];

pub fn settings<C: Config>(ranks: usize) -> Settings {
    [
        MAGIC,
        VERSION << 16 | VERSION,
        0,
        C::APP_VERSION,
        ranks as u32,
        C::LINE as u32,
        C::SLOTS as u32,
        C::InlineWords::N as u32,
        C::Ids::N as u32,
        C::PIECE as u32,
        C::ScratchBytes::N as u32,
    ]
}

/// Whether a rank with the settings `theirs` can talk to one with `ours`.
pub fn compare(ours: &Settings, theirs: &Settings) -> Result<(), Fault> {
    check(theirs[1] & 0xffff <= VERSION && VERSION <= theirs[1] >> 16, Fault::WireVersion)?;
    // The low half holds features that a peer must understand, the high half optional ones.
    check(theirs[2] & 0xffff == 0, Fault::Features)?;
    for (word, setting) in (3..ours.len()).zip(MUST_BE_EQUAL) {
        check(ours[word] == theirs[word], setting)?;
    }
    Ok(())
}
