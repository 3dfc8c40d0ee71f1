//! Requests, and the work that they leave to later calls.

pub mod buffered;
mod detached;
mod job;
mod progress;
mod state;

#[cfg(feature = "rt")]
pub use self::detached::{awaited_strangers, cancel_receives};
pub use self::detached::{collect, finish, free};
pub use self::job::{Job, Schedule};
pub use self::progress::{for_job, launch, new, progress, start_boxed, start_job};
pub use self::state::{Action, NULL, Request, SENT};
