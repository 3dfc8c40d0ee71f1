//! The chip beneath: one of MOC's boards, or one that C code describes.

#[cfg(feature = "rt")]
mod board;
#[cfg(not(feature = "rt"))]
mod described;

#[cfg(feature = "rt")]
pub use self::board::{BESIDE_RUST, CORES, Hal, abort, can_mask, finish, images, start, thread};
#[cfg(not(feature = "rt"))]
pub use self::described::{
    BESIDE_RUST, CORES, Hal, abort, can_mask, finish, images, start, thread,
};
