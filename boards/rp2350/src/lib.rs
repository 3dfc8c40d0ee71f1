//! MOC on the two Cortex-M33 of the RP2350, in secure state. The crate is empty on other targets.
//!
//! Firmware with one image for both cores, on `embassy-rp` or `rp235x-hal`, splits a
//! [`SharedMemory`] between them. MOC then uses alarms 2 and 3 of `TIMER0`, and leaves alone the
//! FIFO, the SIO's doorbells, the spinlocks and the DMA interrupts.
#![no_std]
#![cfg(all(target_os = "none", target_arch = "arm", target_has_atomic = "32"))]

#[cfg(feature = "runtime")]
#[allow(unsafe_code)]
mod boot;
#[allow(unsafe_code)]
mod chip;

/// The chip.
pub type Rp2350 = moc_arm::rp::Rp<chip::Rp2350>;

/// The memory that both cores' kernels share. `moc_kernel::shared_bytes` gives its size.
pub type SharedMemory<const BYTES: usize> = moc_arm::rp::SharedMemory<chip::Rp2350, BYTES>;

/// The right to be one rank. It may be sent to its core.
pub type Seat = moc_arm::rp::Seat<chip::Rp2350>;

/// A seat was taken on the other core, and here it is back.
pub type WrongCore = moc_arm::rp::WrongCore<chip::Rp2350>;

/// One core's DMA channels: three of the sixteen.
pub type Channels = moc_arm::rp::Channels<chip::Rp2350>;

/// One core's port of the kernel.
pub type Port = moc_arm::Port<Rp2350>;

/// The board, for `moc-rt`.
#[cfg(feature = "runtime")]
#[doc(hidden)]
pub type Board = moc_arm::Arm<Rp2350>;

/// Serves the calling core's doorbell. Firmware with its own vector table calls this from the
/// handlers of `TIMER0_IRQ_2`, which is core 0's, and of `TIMER0_IRQ_3`, which is core 1's.
pub fn on_interrupt() {
    moc_arm::on_interrupt::<Rp2350>();
}
