//! The way from a full table or heap up to the requests that nobody waits for. As those end, they
//! give back their entries and whatever only they have kept alive.

use crate::error::Error;
use crate::ffi::Hook;

/// What a call has run out of.
#[derive(Clone, Copy, PartialEq)]
pub enum Shortage {
    Requests,
    /// Communicators, datatypes, their parts, or memory.
    Objects,
}

type Wait = fn(Shortage, Error, &mut dyn FnMut() -> bool);

/// Set once there has been such a request.
pub static WAIT: Hook<Wait> = Hook::new();

/// Lets go of those that have ended, with no wait. It is set at the same time.
pub static COLLECT: Hook<fn()> = Hook::new();

/// Waits until `has_room`, for as long as such a request may bring that about. Other tasks may use
/// the library meanwhile. It does not ask again once the answer is yes. `full` is the call's error
/// if there is no room, for a warning to name.
#[cold]
pub fn outlast(shortage: Shortage, full: Error, has_room: &mut dyn FnMut() -> bool) {
    WAIT.get().inspect(|wait| wait(shortage, full, has_room));
}
