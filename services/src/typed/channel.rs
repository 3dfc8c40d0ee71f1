//! Channels.

use core::future::poll_fn;
use core::marker::PhantomData;
use core::task::Poll;

use moc_hal::{Deadline, Interrupts};
use moc_kernel::{Config, Rank};

use super::declared;
use crate::code::Code;
use crate::error::Error;
use crate::format::Role;
use crate::message::{Message, encoded, named, taken};
use crate::node::{Node, Ready};
use crate::queue::{Apart, Turn};
use crate::raw::{self, WhenFull};
use crate::wait::polled;

/// How many unread messages a channel or a stream has room for, 1 to 4,096, or how many frames, 1 to 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reserve(pub usize);

/// The sending end of a channel. Its room is its own, whatever else is unread or under way.
///
/// A message counts as taken just before `receive` returns it. Unread messages can still be
/// received after the sender's program has ended or has missed its heartbeat, but not after it has
/// restarted or has moved to another receiver.
pub struct Sender<T>(raw::Sender, PhantomData<fn(T)>);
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
        const { Self::assert_fits(Role::Sender, 1, T::LONGEST, 0) };
        let sender = raw::Sender::declare(self, named::<T>(name), room.0, when_full);
        Ok(Sender(declared(sender, name)?, PhantomData))
    }

    /// Declares this rank the receiver of the channel `name`.
    pub fn receiver<T: Message>(self, name: &str) -> Result<Receiver<T>, Error> {
        const { Self::assert_fits(Role::Receiver, 1, T::LONGEST, 0) };
        Ok(Receiver(declared(raw::Receiver::declare(self, named::<T>(name)), name)?, PhantomData))
    }
}

impl<T: Message> Sender<T> {
    /// Sends `message`. Only a channel with [`WhenFull::Wait`] waits for room or for a receiver. One with
    /// [`WhenFull::Refuse`] waits an eighth of a second at most, for a rank that is just being linked.
    #[inline]
    pub fn send(&self, message: &T, deadline: Deadline) -> Result<(), Error> {
        Ok(encoded(message, |bytes| self.0.send(bytes, deadline))?)
    }

    /// [`send`](Self::send) as a future. If that is dropped, nothing was sent.
    pub fn send_async(&self, message: &T) -> impl Future<Output = Result<(), Error>> {
        let mut turn = Turn::new(self.0.kernel(), self.0.at);
        poll_fn(move |task| match encoded(message, |bytes| self.0.poll(&mut turn, task, bytes)) {
            Ok(()) => Poll::Ready(Ok(())),
            Err(Code::EMPTY) => Poll::Pending,
            Err(code) => Poll::Ready(Err(code.into())),
        })
    }

    /// Sends `message`, and fails where [`send`](Self::send) would wait.
    #[inline]
    pub fn try_send(&self, message: &T) -> Result<(), Error> {
        Ok(encoded(message, |bytes| self.0.try_send(bytes))?)
    }

    /// Waits until the receiver has taken all that was sent. It gives [`Error::Gone`], once, if a
    /// receiver has been lost before it was seen to.
    pub fn flush(&self, deadline: Deadline) -> Result<(), Error> {
        Ok(self.0.flush(deadline)?)
    }

    /// [`flush`](Self::flush) as a future.
    pub fn flush_async(&self) -> impl Future<Output = Result<(), Error>> {
        let mut turn = Turn::new(self.0.kernel(), self.0.at);
        poll_fn(move |task| polled(turn.poll(task, Apart(|| self.0.is_flushed()))))
    }

    /// How many messages [`WhenFull::Drop`] has dropped in this boot.
    pub fn dropped(&self) -> u32 {
        self.0.dropped()
    }

    /// How many messages were sent to a receiver that was then lost, and had not been seen to take
    /// them. None of them goes to another boot.
    ///
    /// The count is exact if the receiving rank has at most eight receivers, or two if `Ids` is 3
    /// to 9. With more, it may include messages that were taken since this sender's last call.
    pub fn unconfirmed(&self) -> u32 {
        self.0.unconfirmed()
    }
}

impl<T: Message> Receiver<T> {
    /// Waits for a message. Each rank's come in order, and the ranks take turns.
    #[inline]
    pub fn receive(&self, deadline: Deadline) -> Result<T, Error> {
        Ok(taken(|room| self.0.receive(room, &deadline))?)
    }

    /// [`receive`](Self::receive) as a future. If that is dropped, no message is lost.
    pub fn receive_async(&self) -> impl Future<Output = Result<T, Error>> {
        let mut turn = Turn::new(self.0.kernel(), self.0.at);
        poll_fn(move |task| polled(taken(|room| turn.poll(task, (&self.0, room)))))
    }

    /// Takes a message if there is one.
    pub fn try_receive(&self) -> Result<Option<T>, Error> {
        super::if_any(taken(|room| self.0.try_receive(room)).map_err(Error::from))
    }

    /// The rank that sent the last message taken.
    pub fn last_source(&self) -> Option<Rank> {
        self.0.last_source()
    }
}

impl<T> Ready for Receiver<T> {
    fn is_ready(&self) -> bool {
        self.0.is_ready()
    }
}
