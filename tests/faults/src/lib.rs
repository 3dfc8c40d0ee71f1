//! What the fault tests, the soak and the fuzz target share: the real kernel on a simulated chip.

#[allow(unsafe_code)]
mod buffers;
pub mod garbage;
pub mod hostile;
#[allow(unsafe_code)]
mod rig;
pub mod soak;
mod tasks;

pub use buffers::{Buffers, Lease};
pub use rig::{Tiny, World, boot, chip, lane, pattern, run, simulate, ticks, with_sender};
pub use tasks::{Task, run_tasks};
