//! MOC on the RP2040. The crate is empty on other targets.
//!
//! Firmware with one image for both cores, on `embassy-rp` or `rp2040-hal`, splits a
//! [`SharedMemory`] between them. MOC then uses the timer's alarms 2 and 3, and leaves alone the
//! FIFO, the spinlocks and the DMA interrupts, which those crates use.
//!
//! ```no_run
//! # // Only `./moc test samples` compiles what is in the module.
//! # #![cfg_attr(target_os = "none", no_std, no_main)]
//! # fn main() {}
//! # #[cfg(target_os = "none")]
//! # mod firmware {
//! # #[panic_handler]
//! # fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
//! use core::mem::MaybeUninit;
//!
//! use moc_kernel::{Communicator, Kernel, Small, shared_bytes};
//! use moc_rp2040::{Port, Seat, SharedMemory};
//!
//! type Shared = SharedMemory<{ shared_bytes::<Small<2>>(2) }>;
//! type Storage = MaybeUninit<Kernel<Small<2>, Port>>;
//!
//! /// Core 0 calls this once, and passes the second seat to core 1.
//! fn split(shared: &'static mut Shared) -> [Seat; 2] {
//!     shared.split()
//! }
//!
//! /// Each core calls this with its own seat.
//! fn start(seat: Seat, storage: &'static mut Storage) -> Communicator<Small<2>, Port> {
//!     Kernel::start(storage, seat.take().unwrap()).unwrap()
//! }
//!
//! /// The handler of both `TIMER_IRQ_2` and `TIMER_IRQ_3`.
//! fn doorbell() {
//!     moc_rp2040::on_interrupt();
//! }
//! # }
//! ```
//!
//! The timer must be counting microseconds before a seat is taken, as it is after
//! `embassy_rp::init`.
//!
//! The port copies with the CPU, unless it is given three DMA [`Channels`], as in
//! `port.with_dma(unsafe { Channels::claim(9) })`. DMA must be out of reset by then, which
//! `embassy_rp::init` also ensures.
#![no_std]
#![cfg(all(target_os = "none", target_arch = "arm", not(target_has_atomic = "32")))]

#[cfg(feature = "runtime")]
#[allow(unsafe_code)]
mod boot;
#[allow(unsafe_code)]
mod chip;

/// The chip.
pub type Rp2040 = moc_arm::rp::Rp<chip::Rp2040>;

/// The memory that both cores' kernels share. `moc_kernel::shared_bytes` gives its size.
pub type SharedMemory<const BYTES: usize> = moc_arm::rp::SharedMemory<chip::Rp2040, BYTES>;

/// The right to be one rank. It may be sent to its core.
pub type Seat = moc_arm::rp::Seat<chip::Rp2040>;

/// A seat was taken on the other core, and here it is back.
pub type WrongCore = moc_arm::rp::WrongCore<chip::Rp2040>;

/// One core's DMA channels: three of the twelve.
pub type Channels = moc_arm::rp::Channels<chip::Rp2040>;

/// One core's port of the kernel.
pub type Port = moc_arm::Port<Rp2040>;

/// Serves the calling core's doorbell. Firmware with its own vector table calls this from the
/// handlers of `TIMER_IRQ_2`, which is core 0's, and of `TIMER_IRQ_3`, which is core 1's.
pub fn on_interrupt() {
    moc_arm::on_interrupt::<Rp2040>();
}
