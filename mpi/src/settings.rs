//! Table sizes, read from the environment when the library is built.

use moc_kernel::raw::Background;
use moc_kernel::{Config, Large, Settings as Values, Standard};

use crate::background;

const LARGE: bool = match option_env!("MOC_MPI_PRESET") {
    None => false,
    Some(name) => match name.as_bytes() {
        b"small" => false,
        b"large" => true,
        _ => panic!("MOC_MPI_PRESET must be small or large"),
    },
};

/// The number in a variable, if that is set.
macro_rules! number {
    ($variable:literal) => {
        match option_env!($variable) {
            None => None,
            Some(text) => match usize::from_str_radix(text, 10) {
                Ok(number) => Some(number),
                Err(_) => panic!(concat!($variable, " must be a whole number")),
            },
        }
    };
}

macro_rules! setting {
    ($variable:literal, $small:expr, $large:expr) => {
        match number!($variable) {
            Some(number) => number,
            None if LARGE => $large,
            None => $small,
        }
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

/// The presets are the kernel's, so that a C core and a Rust core agree by default.
const PRESET: Values = match (LARGE, IS_HOST) {
    (false, _) => Values::of::<Standard<1>>(),
    (true, false) => Values::of::<Large<1>>(),
    // On `host` the one copy of a lent message is a system call. Up to this length, two copies are
    // faster, since both cores work on a stream at once.
    (true, true) => Values { STAGED: 128 << 10, ARENA: 2 << 20, ..Values::of::<Large<1>>() },
};

const KERNEL: Values = {
    let chosen = moc_kernel::__settings!(overridden(PRESET, number));
    Values {
        Ranks: RANKS,
        // Requests hold their own receives.
        Receives: 2,
        ContextWords: COMMUNICATORS.div_ceil(32),
        // One that was inherited may be after a version that was set.
        OLDEST_APP_VERSION: match chosen.OLDEST_APP_VERSION {
            Some(oldest) if oldest < chosen.APP_VERSION => Some(oldest),
            _ => None,
        },
        ..chosen
    }
};

pub const SCRATCH: usize = KERNEL.ScratchBytes;

const _: () = {
    assert!(
        option_env!("MOC_MPI_SLOTS").is_none() && option_env!("MOC_MPI_UNMATCHED").is_none(),
        "MOC_MPI_SLOTS and MOC_MPI_UNMATCHED are gone: MOC_MPI_IDS sets both. See CHANGELOG.md"
    );

    // To the kernel, 0 means that there are no tagged messages.
    assert!(KERNEL.Ids != 0, "Ids must be 3 to 8,191");
    assert!(COMMUNICATORS >= 2, "MOC_MPI_COMMUNICATORS must be at least 2");
    assert!(WORKSPACE >= SCRATCH, "MOC_MPI_WORKSPACE must be at least MOC_MPI_SCRATCH_BYTES");
};

/// The kernel's configuration.
pub struct Settings;

impl Config for Settings {
    moc_kernel::__settings!(items(KERNEL, spills = 1));
    const BACKGROUND: Option<Background> = Some(background::HOOKS);
}
