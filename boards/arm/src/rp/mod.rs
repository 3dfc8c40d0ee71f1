//! The doorbell, DMA and start-up shared by MOC's ports for the RP2040 and the RP2350. A chip says
//! where its registers are, and gets the rest.
//!
//! Use it through `moc-rp2040` or `moc-rp2350`.

#[allow(unsafe_code)]
mod chip;
#[allow(unsafe_code)]
mod dma;
#[allow(unsafe_code)]
mod one_image;
#[cfg(feature = "runtime")]
#[allow(unsafe_code)]
mod startup;
#[allow(unsafe_code)]
mod timer;

pub use chip::{CLEAR, ControlBits, Facts, Rp};
pub use dma::Channels;
pub use one_image::{Seat, SharedMemory, WrongCore};
#[cfg(feature = "runtime")]
pub use startup::{BootFacts, ResetBits};
