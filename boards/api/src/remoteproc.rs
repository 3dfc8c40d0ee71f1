//! The memory that the board `remoteproc` shares with Linux. `board.x` and the tool's `linux.dts`
//! say the same.
//!
//! ```text
//! rank 0's code | rank 0's RAM | rank 1's RAM | rings and buffers | registers
//! ```

use core::ops::Range;

/// Where the firmware sees it.
pub const BASE: usize = 0x8000_0000;

/// Where Linux sees it.
pub const BASE_IN_LINUX: usize = 0x5000_0000;

/// The offset of rank 0's RAM.
pub const RAM: usize = 2 << 20;

/// The offsets of the rings and their buffers.
pub const RPMSG: Range<usize> = 6 << 20..(6 << 20) + (512 << 10);

/// The offset of the registers, which are plain words that the tool watches.
pub const REGISTERS: usize = 7 << 20;

/// The offset among them of a word for each ring, which the firmware sets to kick Linux.
pub const KICKED: usize = 0x3000;

/// What [`Doorbell::ring`](moc_hal::Doorbell::ring) takes to kick each ring. They follow the ranks.
pub const KICKS: [usize; 2] = [2, 3];
