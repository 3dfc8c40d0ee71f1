//! Why a core was not started.

use core::fmt;

use moc_hal::CoreError;
use moc_kernel::Rank;

/// Why a core was not stopped, or not started. It is then as it was, or parked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are named by their variant's sentence")]
pub enum SpawnError {
    /// The bytes are no image, or one of a later format.
    NotAnImage,
    /// The image ends before its header says.
    CutShort,
    /// The image does not match its checksum, goes on after its end, or starts outside itself.
    Corrupt,
    /// The image has `len` bytes, and the core has `room` for them.
    TooLarge { len: u32, room: u32 },
    /// The image is for another board.
    OtherBoard,
    /// The image is for `rank`.
    OtherCore { rank: Rank },
    /// The image is for another number of ranks, or another memory map.
    OtherLayout,
    /// Another load has begun, or the core has been stopped again, since this one began.
    Superseded,
    /// The core, or the port, did not do as it was told.
    Core(CoreError),
}

impl From<CoreError> for SpawnError {
    fn from(error: CoreError) -> Self {
        Self::Core(error)
    }
}

impl fmt::Display for SpawnError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAnImage => f.write_str("the bytes are no image that this release can load"),
            Self::CutShort => f.write_str("the image is cut short"),
            Self::Corrupt => f.write_str("the image is corrupt"),
            Self::TooLarge { len, room } => {
                write!(f, "the image has {len} bytes, and the core has room for {room}")
            }
            Self::OtherBoard => f.write_str("the image is for another board"),
            Self::OtherCore { rank } => write!(f, "the image is for rank {rank}"),
            Self::OtherLayout => {
                f.write_str("the image is for another number of ranks or memory map")
            }
            Self::Superseded => f.write_str("another load or a stop has come between"),
            Self::Core(error) => error.fmt(f),
        }
    }
}

impl core::error::Error for SpawnError {}
