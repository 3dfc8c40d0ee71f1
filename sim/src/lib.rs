//! A simulated chip whose cores run in lock-step under one seeded scheduler and virtual time.
//!
//! Each rank is a coroutine that gets a [`Core`], which is a [`Hal`](moc_hal::Hal). Every call on
//! it is a step at which another rank may run, a store may land, a cache line may be evicted, a
//! DMA engine may move some words or a [`Fault`] may strike. The same [`Chip`] and seed give the
//! same run.

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod board;
mod cache;
mod chip;
#[allow(unsafe_code)]
mod control;
#[allow(unsafe_code)]
mod core;
#[allow(unsafe_code)]
mod dma;
mod failure;
mod fault;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod image;
mod machine;
mod memory;
mod ordering;
mod random;
#[allow(unsafe_code)]
mod run;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod statics;
#[allow(unsafe_code)]
mod store;

#[cfg(target_os = "linux")]
#[doc(hidden)]
pub use board::Board;
pub use chip::{Chip, CoreKind, Fill};
pub use failure::Failure;
pub use fault::{Fault, When};
pub use random::Random;
pub use run::{Report, run};

pub use crate::core::Core;

/// The rate of the virtual clock. A step of any core takes one tick.
pub const TICKS_PER_SECOND: u32 = 100_000_000;
