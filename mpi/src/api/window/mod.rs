//! The one-sided calls.

mod access;
mod epoch;
mod frame;
mod life;

pub use self::frame::call_on_window;
