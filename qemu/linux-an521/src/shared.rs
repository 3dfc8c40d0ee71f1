//! What both sides know. The shared file holds, in this order:
//!
//! ```text
//! rank 0's window | rank 1's window | STARTED, ENTRY, LOADED | a program for rank 1
//! ```

use core::ops::Range;

pub const NAME: &str = "linux-an521";

pub const WINDOW: usize = 4 << 20;

/// A word that is 0 until rank 0 has first reset the core.
pub const STARTED: usize = 2 * WINDOW;
/// The vector table of the program that rank 0 has loaded, or 0 for that of power-on.
pub const ENTRY: usize = STARTED + 4;
/// That program's length.
pub const LOADED: usize = STARTED + 8;
/// Its bytes.
pub const PROGRAM: usize = STARTED + 4096;

/// Where such a program runs, as in `board.x`.
pub const PROGRAM_MEMORY: Range<u32> = 0x1020_0000..0x1040_0000;
