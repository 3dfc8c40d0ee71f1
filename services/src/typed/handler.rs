//! The part of a handle that an interrupt handler may use.

use super::{Publisher, Receiver, Sender, Stream};
use crate::error::Error;
use crate::message::Message;

/// A handle for interrupt handlers, which may be kept in a static.
///
/// Its calls work also when they have interrupted the kernel, and they greet a peer that has started.
///
/// A task that waits for a message may first finish one step of a long transfer, of at most
/// `STEP_BYTES`. A handler that receives does not.
///
/// A core that reaches its peers only by DMA masks interrupts for each transfer, and cannot read a
/// peer while the interrupted code is in the kernel. A send then uses the room that it already knew
/// of, and a receive gives [`Error::Busy`].
#[derive(Clone, Copy)]
pub struct Masked<S>(pub(crate) S);

// SAFETY: its methods use only the annex's methods for handlers. Words that go together change only within
// `Interrupts::masked`, which any holder may call and which keeps all other users out. Outside it they fill a slot
// that they have claimed, or store single words that are valid in any order. No message is kept in the handles.
unsafe impl<S> Send for Masked<S> {}
// SAFETY: shared or not, it changes words only in those ways.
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

impl<T: Message> Stream<T> {
    /// This stream for interrupt handlers.
    pub fn for_handler(self) -> Masked<Self> {
        Masked(self)
    }
}

impl<T: Message> Masked<Stream<T>> {
    /// See [`Stream::try_publish`].
    pub fn try_publish(&self, event: &T) -> Result<(), Error> {
        self.0.try_publish(event)
    }
}

impl<T: Message> Masked<Sender<T>> {
    /// See [`Sender::try_send`].
    pub fn try_send(&self, message: &T) -> Result<(), Error> {
        self.0.try_send(message)
    }
}

impl<T: Message> Masked<Receiver<T>> {
    /// See [`Receiver::try_receive`].
    pub fn try_receive(&self) -> Result<Option<T>, Error> {
        self.0.try_receive()
    }
}

impl<T: Message> Masked<Publisher<T>> {
    /// See [`Publisher::publish`].
    pub fn publish(&self, value: &T) -> Result<(), Error> {
        self.0.publish(value)
    }
}
