//! The part of a handle that an interrupt handler may use.

use super::{Publisher, Receiver, Sender};
use crate::error::Error;
use crate::message::{Message, encoded};
use crate::wait::found;

/// A handle for interrupt handlers, which may be kept in a static.
///
/// Its calls work also when they have interrupted the kernel. They cannot bring a link up, though,
/// so some task has to wait on the node or call the kernel now and then.
#[derive(Clone, Copy)]
pub struct Masked<S>(S);

// SAFETY: its methods use the kernel only within `Interrupts::masked`, which any holder may
// call and which keeps all other users out, and uses only the annex's methods for handlers. No
// message is kept in the handles that it can hold.
unsafe impl<S> Send for Masked<S> {}
// SAFETY: as for `Send`.
unsafe impl<S> Sync for Masked<S> {}

impl<T: Message> Sender<T> {
    /// This sender for interrupt handlers.
    pub fn for_handler(self) -> Masked<Self> {
        Masked(self)
    }
}

impl<T: Message> Receiver<T> {
    /// This receiver for interrupt handlers.
    pub fn for_handler(self) -> Masked<Self> {
        Masked(self)
    }
}

impl<T: Message> Publisher<T> {
    /// This publisher for interrupt handlers.
    pub fn for_handler(self) -> Masked<Self> {
        Masked(self)
    }
}

impl<T: Message> Masked<Sender<T>> {
    /// See [`Sender::try_send`].
    pub fn try_send(&self, message: &T) -> Result<(), Error> {
        let sender = &self.0.0;
        encoded(message, |frame| sender.settle(sender.put(frame)))
    }
}

impl<T: Message> Masked<Receiver<T>> {
    /// See [`Receiver::try_receive`].
    pub fn try_receive(&self) -> Result<Option<T>, Error> {
        found(self.0.take())
    }
}

impl<T: Message> Masked<Publisher<T>> {
    /// See [`Publisher::publish`].
    pub fn publish(&self, value: &T) -> Result<(), Error> {
        encoded(value, |frame| self.0.0.put(frame))
    }
}
