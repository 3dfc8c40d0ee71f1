//! The chip beneath: one of MOC's boards, or one that C code describes.

#[cfg(feature = "rt")]
mod assertion;
#[cfg(feature = "rt")]
mod board;
#[cfg(not(feature = "rt"))]
mod described;
#[cfg(not(feature = "rt"))]
mod engine;
pub mod job;
#[cfg(all(feature = "rt", target_os = "none"))]
mod one_thread;
mod roll_call;
#[cfg(not(feature = "rt"))]
mod sleepers;
#[cfg(all(feature = "rt", not(target_os = "none")))]
mod threads;

#[cfg(feature = "rt")]
use self::board as chip;
#[cfg(feature = "rt")]
pub use self::board::world;
pub use self::chip::{
    BESIDE_RUST, CAN_REPORT, CORES, Hal, abort, can_mask, finish, images, offer_crash, print_log,
    report, start, wake, warn,
};
#[cfg(not(feature = "rt"))]
use self::described::{self as chip, self as system};
#[cfg(all(feature = "rt", target_os = "none"))]
use self::one_thread as system;
pub use self::system::{as_handler, lock, thread};
#[cfg(all(feature = "rt", not(target_os = "none")))]
use self::threads as system;
use crate::settings::Settings;

pub type Communicator = moc_kernel::Communicator<Settings, Hal>;
pub type Kernel = moc_kernel::Kernel<Settings, Hal>;
pub type Pinned = moc_kernel::raw::Pinned<'static, Settings, Hal>;
pub type Raw<'a> = moc_kernel::raw::Raw<'a, Settings, Hal>;
pub type Run<'a, D> = moc_kernel::raw::Run<'a, Settings, Hal, D>;
