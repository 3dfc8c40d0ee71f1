//! Table sizes, read from the environment when the library is built.

use moc_kernel::raw::Background;
use moc_kernel::{Capacity, Config, Count, Large, Standard};

use crate::background;

const LARGE: bool = match option_env!("MOC_MPI_PRESET") {
    None => false,
    Some(name) => match name.as_bytes() {
        b"small" => false,
        b"large" => true,
        _ => panic!("MOC_MPI_PRESET must be small or large"),
    },
};

macro_rules! setting {
    ($variable:literal, $small:expr, $large:expr) => {
        match option_env!($variable) {
            None if LARGE => $large,
            None => $small,
            Some(text) => match usize::from_str_radix(text, 10) {
                Ok(number) => number,
                Err(_) => panic!(concat!($variable, " must be a whole number")),
            },
        }
    };
}

/// A setting of the kernel's. The presets are its `Standard` and `Large`, so that a C core and a
/// Rust core agree by default.
macro_rules! inherited {
    ($variable:literal, type $name:ident) => {
        setting!($variable, <Standard<1> as Config>::$name::N, <Large<1> as Config>::$name::N)
    };
    ($variable:literal, $name:ident) => {
        setting!($variable, Standard::<1>::$name, Large::<1>::$name)
    };
}

#[cfg(feature = "rt")]
pub const RANKS: usize = moc_rt::MOST_RANKS;
#[cfg(not(feature = "rt"))]
pub const RANKS: usize = setting!("MOC_MPI_RANKS", 4, moc_hal::MAX_RANKS);

#[cfg(feature = "rt")]
const IS_HOST: bool = matches!(moc_rt::BOARD.as_bytes(), b"host");
#[cfg(not(feature = "rt"))]
const IS_HOST: bool = false;

pub const REQUESTS: usize = setting!("MOC_MPI_REQUESTS", 32, 16_384);
pub const COMMUNICATORS: usize = setting!("MOC_MPI_COMMUNICATORS", 12, 4095);
pub const GROUPS: usize = setting!("MOC_MPI_GROUPS", 12, 8192);
pub const TYPES: usize = setting!("MOC_MPI_TYPES", 24, 8192);
pub const TYPE_BLOCKS: usize = setting!("MOC_MPI_TYPE_BLOCKS", 128, 1_200_000);
pub const OPERATIONS: usize = setting!("MOC_MPI_OPERATIONS", 8, 1024);
pub const KEYS: usize = setting!("MOC_MPI_KEYS", 8, 1024);
pub const ATTRIBUTES: usize = setting!("MOC_MPI_ATTRIBUTES", 8, 8192);
pub const INFOS: usize = setting!("MOC_MPI_INFOS", 8, 8192);
pub const NAMES: usize = setting!("MOC_MPI_NAMES", 4, 2048);
pub const DIMENSIONS: usize = setting!("MOC_MPI_DIMENSIONS", 6, 32);
pub const OUTBOX: usize = setting!("MOC_MPI_OUTBOX", 4, 64);
pub const HANDLERS: usize = setting!("MOC_MPI_HANDLERS", 4, 1024);
pub const ERROR_CODES: usize = setting!("MOC_MPI_ERROR_CODES", 8, 1024);
pub const BUFFERS: usize = setting!("MOC_MPI_BUFFERS", 2, 1024);
pub const WINDOWS: usize = setting!("MOC_MPI_WINDOWS", 4, 2048);
pub const MESSAGES: usize = setting!("MOC_MPI_MESSAGES", 2, 1024);
// The tool's boards have a heap. On Linux, pages that are never touched cost nothing.
pub const WORKSPACE: usize = setting!(
    "MOC_MPI_WORKSPACE",
    2 * SCRATCH,
    match (cfg!(feature = "rt"), cfg!(target_os = "none")) {
        (true, _) => 2 * SCRATCH,
        (false, true) => 4 << 20,
        (false, false) => 256 << 20,
    }
);
#[cfg(not(feature = "rt"))]
pub const DMA: bool = setting!("MOC_MPI_DMA", 0, 0) != 0;
#[cfg(not(feature = "rt"))]
pub const CACHE: bool = setting!("MOC_MPI_CACHE", 1, 1) != 0;
#[cfg(not(feature = "rt"))]
pub const OPEN: bool = setting!("MOC_MPI_OPEN", 0, 0) != 0;
/// The large preset's arena, and its longest staged message. On `host` the one copy of a lent message is a
/// system call. Up to this length, two copies are faster, since both cores work on a stream at once.
const LARGE_STAGING: (usize, usize) =
    if IS_HOST { (2 << 20, 128 << 10) } else { (Large::<1>::ARENA, Large::<1>::STAGED) };
const IDS: usize = inherited!("MOC_MPI_IDS", type Ids);
pub const SCRATCH: usize = inherited!("MOC_MPI_SCRATCH_BYTES", type ScratchBytes);

const _: () = {
    assert!(
        option_env!("MOC_MPI_SLOTS").is_none() && option_env!("MOC_MPI_UNMATCHED").is_none(),
        "MOC_MPI_SLOTS and MOC_MPI_UNMATCHED are gone: MOC_MPI_IDS sets both. See CHANGELOG.md"
    );

    assert!(COMMUNICATORS >= 2, "MOC_MPI_COMMUNICATORS must be at least 2");
    assert!(WORKSPACE >= SCRATCH, "MOC_MPI_WORKSPACE must be at least MOC_MPI_SCRATCH_BYTES");
};

/// The kernel's configuration.
pub struct Settings;

impl Config for Settings {
    type Ranks = Count<RANKS>;
    type InlineWords = Count<{ inherited!("MOC_MPI_INLINE_WORDS", type InlineWords) }>;
    type Ids = Count<IDS>;
    // Requests hold their own receives, and unmatched messages may be spilled.
    type Receives = Count<2, 1, 1>;
    type Blocks = Count<{ inherited!("MOC_MPI_BLOCKS", type Blocks) }>;
    type ContextWords = Count<{ COMMUNICATORS.div_ceil(32) }>;
    type ScratchBytes = Count<SCRATCH>;
    const LINE: usize = inherited!("MOC_MPI_LINE", LINE);
    const PIECE: usize = inherited!("MOC_MPI_PIECE", PIECE);
    const ARENA: usize = setting!("MOC_MPI_ARENA", Standard::<1>::ARENA, LARGE_STAGING.0);
    const STAGED: usize = setting!("MOC_MPI_STAGED", Standard::<1>::STAGED, LARGE_STAGING.1);
    const STEP_BYTES: usize = inherited!("MOC_MPI_STEP_BYTES", STEP_BYTES);
    const APP_VERSION: u32 = setting!("MOC_MPI_APP_VERSION", 0, 0) as u32;
    // One that was inherited may be after a version that was set.
    const OLDEST_APP_VERSION: Option<u32> =
        match setting!("MOC_MPI_OLDEST_APP_VERSION", usize::MAX, usize::MAX) {
            oldest if oldest < Self::APP_VERSION as usize => Some(oldest as u32),
            _ => None,
        };
    const RELINKS: bool = setting!("MOC_MPI_RELINKS", 0, 0) != 0;
    const ANNEX: usize = setting!("MOC_MPI_ANNEX", 0, 0);
    const FRAMES: usize = setting!("MOC_MPI_FRAMES", 0, 0);
    const BACKGROUND: Option<Background> = Some(background::HOOKS);
}
