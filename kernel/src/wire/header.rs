//! The header at the start of a window, which its owner writes. Its first four words and the place
//! of its echoes are the same in every format, so that ranks of different ones refuse each other.

use super::lane::Layout;
use crate::capacity::Capacity;
use crate::config::{Config, oldest_version};
use crate::error::{Fault, ensure};

/// The owner's incarnation, or 0 while it is not running.
pub const INCARNATION: usize = 0;
/// The owner's latest incarnation, which voiding leaves alone.
pub const LATEST: usize = 4;
/// Holds [`MAGIC`].
pub const MARK: usize = 8;
/// The start of the words that must be equal on both ranks of a pair. The first is the format.
pub const SHARED: usize = 12;
/// The distance between windows as the owner sees them, or 0.
pub const SPACING: usize = 36;
/// The oldest version of the application's protocol that the owner speaks, and the newest.
pub const OLDEST_VERSION: usize = 40;
pub const VERSION: usize = 44;
/// The length of the owner's annex.
pub const ANNEX: usize = 48;
/// Starts as 0, and changes whenever the owner has something new in its annex for peers to find.
pub const NEWS: usize = 52;
/// The length of a lane, and where the first starts, for a peer whose own settings give others.
pub const LANE_BYTES: usize = 56;
pub const LANES: usize = 60;
/// The incarnation of each rank that the owner has greeted, or 0.
pub const ECHOES: usize = 64;

/// "MOC!" in memory order.
pub const MAGIC: u32 = u32::from_le_bytes(*b"MOC!");
/// The format, in both halves.
pub const FORMAT: u32 = 2 << 16 | 2;
pub const RANKS: usize = SHARED + 4;

/// In the news: the owner has declared what it offers.
pub const ANNOUNCED: u32 = 1 << 31;
/// In the news: it hears of crashes. The bits below this count the bytes of its entries.
pub const SUPERVISES: u32 = 1 << 30;

/// The words at the start of an annex that are zeroed at each start, before its entries.
pub const ANNEX_START: usize = 12;

/// The bytes of an annex that are in use, by its owner's news.
pub const fn annex_used(news: u32) -> usize {
    ANNEX_START + (news % SUPERVISES) as usize
}

/// What a difference in each of the [`SHARED`] words is called.
pub const DIFFERENCES: [Fault; (SPACING - SHARED) / 4] = [
    Fault::WireVersion,
    Fault::Ranks,
    Fault::Line,
    Fault::InlineWords,
    Fault::Ids,
    Fault::ScratchBytes,
];

/// The words from [`MARK`] on in a new header, with 0 for those that the port gives.
pub fn fixed<C: Config>() -> &'static [u32; (LANES - MARK) / 4] {
    &const {
        [
            MAGIC,
            FORMAT,
            0,
            C::LINE as u32,
            C::InlineWords::N as u32,
            C::Ids::N as u32,
            C::ScratchBytes::N as u32,
            0,
            oldest_version::<C>(),
            C::APP_VERSION,
            C::ANNEX as u32,
            0,
            Layout::<C>::BYTES as u32,
        ]
    }
}

/// The word with which a rank tells rank 0 of a `difference`. It names both boots, so that it needs no
/// order with the hello, and neither noise nor the protest of two earlier boots can pass for it.
pub fn protest(first_rank: u32, protester: u32, difference: Fault) -> u32 {
    first_rank.rotate_left(16)
        ^ protester
        ^ MAGIC
        ^ (Fault::BlockSize as u32 - difference as u32).rotate_right(3)
}

/// The difference that such a `word` names, if it is one.
pub fn read_protest(first_rank: u32, protester: u32, word: u32) -> Option<Fault> {
    use Fault::{AppVersion, BlockSize, Ids, InlineWords, Line, Ranks, ScratchBytes};
    let number = (word ^ protest(first_rank, protester, BlockSize)).rotate_left(3);
    [BlockSize, ScratchBytes, Ids, InlineWords, Line, Ranks, AppVersion]
        .get(number as usize)
        .copied()
}

/// Whether this rank shares a version with one that speaks those from `oldest` to `newest`.
pub fn compare_versions<C: Config>(oldest: u32, newest: u32) -> Result<(), Fault> {
    ensure(oldest <= C::APP_VERSION && newest >= oldest_version::<C>(), Fault::AppVersion)
}
