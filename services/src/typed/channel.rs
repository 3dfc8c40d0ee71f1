//! Channels.

use core::marker::PhantomData;

use moc_hal::{Deadline, Interrupts};
use moc_kernel::{Config, Rank};

use crate::error::Error;
use crate::message::{Message, decoded, encoded, named, with_frame};
use crate::node::{Node, Ready};
use crate::raw::{self, WhenFull};
use crate::wait::{block, fairly, found, once, until};

/// How many unread messages a channel has room for: 1 to 4,096.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reserve(pub usize);

/// The sending end of a channel. Its room is its own, whatever else is unread or under way.
pub struct Sender<T>(pub(super) raw::Sender, PhantomData<fn(T)>);
super::copyable!(Sender);

/// The receiving end of a channel, to which any number of ranks may send.
pub struct Receiver<T>(raw::Receiver, PhantomData<fn() -> T>);
super::copyable!(Receiver);

impl<C: Config, H: Interrupts> Node<C, H> {
    /// Declares this rank a sender on the channel `name`, whichever rank receives it.
    pub fn sender<T: Message>(
        self,
        name: &str,
        room: Reserve,
        when_full: WhenFull,
    ) -> Result<Sender<T>, Error> {
        Ok(Sender(raw::Sender::declare(self, named::<T>(name), room.0, when_full)?, PhantomData))
    }

    /// Declares this rank the receiver of the channel `name`.
    pub fn receiver<T: Message>(self, name: &str) -> Result<Receiver<T>, Error> {
        Ok(Receiver(raw::Receiver::declare(self, named::<T>(name))?, PhantomData))
    }
}

impl<T: Message> Sender<T> {
    fn put(&self, message: &T) -> Result<(), Error> {
        encoded(message, |frame| self.0.put(frame))
    }

    /// Sends `message`. Only a channel with [`WhenFull::Wait`] ever waits.
    pub fn send(&self, message: &T, deadline: Deadline) -> Result<(), Error> {
        if self.0.waits() {
            block(self.0.kernel(), deadline, || self.put(message))
        } else {
            self.try_send(message)
        }
    }

    /// [`send`](Self::send) as a future. If that is dropped, nothing was sent.
    pub async fn send_async(&self, message: &T) -> Result<(), Error> {
        let sent = if self.0.waits() {
            until(self.0.kernel(), || self.put(message)).await
        } else {
            self.try_send(message)
        };
        fairly(sent).await
    }

    /// Sends `message`, and fails where [`send`](Self::send) would wait.
    pub fn try_send(&self, message: &T) -> Result<(), Error> {
        self.0.settle(once(self.0.kernel(), || self.put(message)))
    }

    /// How many messages [`WhenFull::Drop`] has dropped in this boot.
    pub fn dropped(&self) -> u32 {
        self.0.dropped()
    }

    /// How many messages were sent to a receiver that was then lost, and had not been seen to take
    /// them. None of them goes to another boot.
    pub fn unconfirmed(&self) -> u32 {
        self.0.unconfirmed()
    }
}

impl<T: Message> Receiver<T> {
    pub(super) fn take(&self) -> Result<T, Error> {
        with_frame::<T, _>(|frame| {
            let peer = self.0.take(frame)?;
            decoded(frame).ok_or(Error::Malformed { peer })
        })
    }

    /// Waits for a message. Each rank's come in order, and the ranks take turns.
    pub fn receive(&self, deadline: Deadline) -> Result<T, Error> {
        block(self.0.kernel(), deadline, || self.take())
    }

    /// [`receive`](Self::receive) as a future. If that is dropped, no message is lost.
    pub fn receive_async(&self) -> impl Future<Output = Result<T, Error>> {
        until(self.0.kernel(), || self.take())
    }

    /// Takes a message if there is one.
    pub fn try_receive(&self) -> Result<Option<T>, Error> {
        found(once(self.0.kernel(), || self.take()))
    }

    /// The rank that sent the last message taken.
    pub fn last_source(&self) -> Option<Rank> {
        self.0.last_source()
    }
}

impl<T> Ready for Receiver<T> {
    fn is_ready(&self) -> bool {
        self.0.has_message()
    }
}
