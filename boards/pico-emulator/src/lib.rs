//! Flash images for the Raspberry Pi Pico, and an emulated Pico with a debugger to run them on.
//!
//! This is part of `cargo-moc`, and a crate of its own so that a debug build can optimise it.
//! It may change in any release.
#![doc(hidden)]

mod flash;
mod pico;
mod semihosting;

pub use flash::Flash;
pub use pico::{End, run};
pub use semihosting::Debugger;
