//! The whole chip's state, and what happens to it as time passes.

mod access;
mod probe;
mod probing;
mod state;
mod time;

pub(crate) use state::{Machine, NEVER, OnRing, Path, State};
