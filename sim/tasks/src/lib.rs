//! Async firmware in an ordinary `#[test]`. Each core of a simulated chip runs one future, with
//! `embassy-time` on the virtual clock. The seed picks the chip, the timing and the faults.
//!
//! ```
//! use std::time::Duration;
//!
//! use embassy_time::Timer;
//! use moc_services::{Node, Services, endpoint};
//! use moc_sim_tasks::{Rig, World};
//!
//! endpoint!(Double: u8 => u8);
//!
//! async fn app(world: &'static World<Services<2>>) {
//!     let double = Node::new(world).client::<Double>().unwrap();
//!     while double.call_async(&4, Timer::after_millis(1)).await != Ok(8) {}
//! }
//!
//! async fn server(world: &'static World<Services<2>>) {
//!     Node::new(world).server::<Double>().unwrap().serve_async(async |it| 2 * it).await
//! }
//!
//! for seed in 0..20 {
//!     let rig = Rig::new(seed).core(app).core(server).restart(1, Duration::from_micros(20));
//!     // SAFETY: no core's world or tasks leave it.
//!     unsafe { rig.run(Duration::from_secs(1)) };
//! }
//! ```
//!
//! Here rank 1 restarts within the first 20 µs. The run ends when rank 0's future does, and panics
//! with its seed if that takes more than a virtual second. [`Rig`] has the other faults.
//!
//! The cores share the test's statics, so join a core's tasks into its future, as with
//! `embassy_futures::join`, in place of an executor's static ones. Firmware that logs with `defmt`
//! needs `use moc_rt as _;` in the test, which discards the logs.

#[allow(unsafe_code)]
mod crash;
#[allow(unsafe_code)]
mod rig;
#[allow(unsafe_code)]
mod time;

pub use moc_sim::Core;
pub use rig::{Rig, World, image};
