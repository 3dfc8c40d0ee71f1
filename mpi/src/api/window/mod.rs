//! The one-sided calls.

mod access;
mod epoch;
pub mod frame;
mod life;
