//! A send or receive that somebody waits for, from its start to its end.
//!
//! [`Sending`] and [`Receiving`] lie in a caller's frame or a pinned future, and dropping one gives
//! it up, so its buffer is free afterwards even on unwinding. A [`Handle`] names a request, whose
//! state lies in the kernel's tables, and a [`Pinned`] is one that needs none.

pub(crate) mod blocking;
mod pinned;
mod receive;
mod request;
mod send;
mod turn;

use core::future::poll_fn;

use moc_hal::{Deadline, Hal};

pub use self::pinned::Pinned;
pub(crate) use self::receive::Receiving;
pub(crate) use self::request::{Handle, Running};
pub(crate) use self::send::Sending;
pub(crate) use self::turn::Turn;
use crate::config::Config;
use crate::kernel::{Age, Check, Kernel, Moment};

/// Something that a blocking call or a future waits for.
pub(crate) trait Operation<C: Config, H: Hal + 'static> {
    fn kernel(&self) -> &Kernel<C, H>;

    /// Moves it along in its own caller's turn.
    fn check(&self, moment: Moment) -> Check;

    /// Waits until it is ready or the deadline passes, after a first check.
    fn block(&self, deadline: Deadline) -> bool {
        self.kernel().wait(&deadline, None, &mut |moment| self.check(moment))
    }

    /// Waits until it is ready, as a future.
    fn ready(&self, mut age: Age) -> impl Future<Output = ()> {
        poll_fn(move |task| self.kernel().poll(task, &mut age, |moment| self.check(moment)))
    }
}
