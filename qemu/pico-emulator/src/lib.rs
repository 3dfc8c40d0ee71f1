//! Flash images for the Raspberry Pi Pico and Pico 2, and emulators with a debugger to run them on.
//!
//! ```no_run
//! use moc_pico_emulator::{Chip, End, Flash};
//!
//! let mut flash = Flash::new(Chip::Rp2040);
//! flash.load(&std::fs::read("firmware.uf2")?)?;
//! assert_eq!(moc_pico_emulator::run(&flash, None)?, End::Asleep { led: true });
//! # anyhow::Ok(())
//! ```
//!
//! This is part of `cargo-moc`, and a crate of its own so that a debug build can optimise it.
//! It may change in any release.

mod boot;
mod chip;
mod end;
mod flash;
mod rp2040;
mod rp2350;
mod semihosting;

pub use chip::Chip;
pub use end::End;
pub use flash::Flash;
pub use semihosting::Debugger;

/// Runs the image in `flash`, if its chip's boot ROM would.
pub fn run(flash: &Flash, debugger: Option<Debugger<'_>>) -> anyhow::Result<End> {
    let bytes = flash.bytes();
    boot::check(flash.chip, &bytes)?;
    match flash.chip {
        Chip::Rp2040 => rp2040::run(&bytes, debugger),
        Chip::Rp2350 => rp2350::run(&bytes, debugger),
    }
}
