//! A board that has no threads.

use crate::failure::Result;
use crate::tasks::Lock;

pub fn lock(_is_wanted: bool) -> Option<&'static dyn Lock> {
    None
}

/// The board's mask keeps a handler apart from the program.
pub fn as_handler(send: impl FnOnce() -> Result) -> Result {
    send()
}

pub fn thread() -> usize {
    0
}
