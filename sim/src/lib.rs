//! A simulated chip whose cores run in lock-step under one seeded scheduler and virtual time. It has
//! the incoherent caches, weak ordering and slow DMA that emulators lack.
//!
//! ```
//! use std::mem::MaybeUninit;
//!
//! use moc_hal::Hal;
//! use moc_kernel::{Config, Deadline, Kernel, Rank, Small, Tag, window_bytes};
//! use moc_sim::{Chip, Core, Random};
//!
//! type Settings = Small<2>;
//!
//! fn program(core: Core) {
//!     let mut storage = MaybeUninit::uninit();
//!     let storage = &raw mut storage;
//!     // SAFETY: the kernel is used only in this function, which its storage outlasts.
//!     let world = Kernel::<Settings, Core>::start(unsafe { &mut *storage }, core).unwrap();
//!     let mut value = [42u32];
//!     if core.rank() == 0 {
//!         world.send_synchronous(Rank::new(1), Tag::new(0), &value, Deadline::NEVER).unwrap();
//!     } else {
//!         value[0] = 0;
//!         world.receive(Rank::new(0), Tag::new(0), &mut value, Deadline::NEVER).unwrap();
//!         assert_eq!(value, [42]);
//!     }
//! }
//!
//! for seed in 0..20 {
//!     let window = window_bytes::<Settings>(2);
//!     let chip = Chip::random(&mut Random::new(seed), 2, window, Settings::LINE);
//!     // SAFETY: nothing outside a core keeps the core or a pointer into its stack.
//!     let report = unsafe { moc_sim::run(&chip, seed, &program) };
//!     assert_eq!(report.failure, None, "seed {seed}");
//! }
//! ```
//!
//! Each rank is a coroutine that gets a [`Core`], which is a [`Hal`](moc_hal::Hal). Every call on
//! it is a *step*, which takes one tick of 10 ns. Between two steps another rank may run, a store may
//! land, a cache line may be evicted, a DMA engine may move some words or a [`Fault`] may strike.
//! The same [`Chip`] and seed give the same run.
//!
//! [`Core::inject`] schedules a fault after a number of steps, shared writes or ticks. A [`Chip`] can
//! also lose a window at reset, fail transfers, or let DMA outlive a reset, as a faulty board would.
//! Once a core has the services' `Node`, each doorbell ring runs their handler unless interrupts are
//! masked: between two steps, in a sleep, or in [`Core::pause`], which stands for computing.
//! For async firmware, `moc-sim-tasks` is easier to use.
//!
//! # What it models
//!
//! | part | model |
//! |---|---|
//! | Weak ordering | On a core without a cache, stores land late and in any order until a release fence, and loads may miss recent stores until an acquire or full fence. |
//! | Caches | Write-back and not coherent, with lines of the configuration's `LINE`, at most 128 bytes. Lines in recent use are evicted and prefetched at any step, and a clean takes effect only by the next fence. |
//! | DMA | A core has no engine, has one beside its CPU, or reaches peers only by DMA. Alignment is 1 byte to a line, and the longest transfer as short as one line. A transfer lands late, in up to six parts and any order. |
//! | Addresses | Each rank sees each peer at an address of its own: rank 0 below 4 GiB, the others above. |
//! | Reach | Peers and DMA reach a rank's stack, unless it declares no regions. They never reach its statics, which therefore go in chunks or through the bounce buffer. |
//! | Doorbells | Rings merge and come late, and those before a rank's start are lost. Some bells also forget a ring that came before `arm`. |
//! | Power-on | Windows hold noise, zeros or ones. Ranks start at different times, and the clock just below a multiple of 2<sup>32</sup>. |
//! | Halt | The core stops at any step. Its DMA goes on. |
//! | Restart | After a halt the board stops the core's DMA, drops its cache, voids its incarnation and clears its memory. The program starts again with fresh statics. |
//!
//! # What fails a run
//!
//! - Two ranks write the same cache line of a window, whether or not they have caches.
//!   [`Chip::checks_writers`] turns that rule off, as RPMsg needs.
//! - An access is outside shared memory, out of the core's reach, or not a whole aligned word.
//! - A transfer breaks the engine's limits, starts on a busy channel, or writes a partial or dirty line.
//! - A receive buffer goes back to its owner while DMA still fills it, or a stack frame is left while
//!   DMA writes it or before its lines are invalidated.
//! - Every rank that is left sleeps with no deadline, or a rank panics or traps.
//! - A wake-up is lost.
//!
//! To find lost wake-ups, the simulator waits until no core runs and no ring or transfer is on its
//! way. It then stops time and rings each rank that sleeps in the kernel or has a task pending. If
//! the kernel ends a wait, starts a fetch or writes shared memory, the run fails, even if a deadline
//! or a later message would have hidden the loss. Tasks see this as a spurious poll, and
//! [`Chip::checks_wake_ups`] turns it off. It is suspended while a fault has a core stopped, and for
//! good after a corrupt word or a failed transfer, since those ring nobody.
//!
//! # Limits
//!
//! - Ranks change turns, and time passes, only at calls on the HAL or the runtime. A loop that makes
//!   none never ends.
//! - A load is never delayed past a later store. MOC's `loom` models cover that ordering.
//! - A plain store that leaves a byte as it was does not make its line dirty.
//! - On the board `sim`, each rank has 8 MiB of stack.
//! - The coroutines, from the `corosensei` crate, do not support Windows on Arm.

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
mod flight;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod image;
mod machine;
mod memory;
mod ordering;
mod random;
#[allow(unsafe_code)]
mod run;
#[allow(unsafe_code)]
mod shared;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod statics;
#[allow(unsafe_code)]
mod store;
mod task;

#[cfg(target_os = "linux")]
#[doc(hidden)]
pub use board::Board;
pub use chip::{Chip, CoreKind, Fill, TICKS_PER_SECOND};
pub use failure::Failure;
pub use fault::{Fault, When};
pub use random::Random;
pub use run::{Report, run};
pub use task::Task;

pub use crate::core::Core;
