//! Channels for messages that borrow, or are longer than their room.

use core::cell::RefCell;
use core::future::poll_fn;
use core::marker::PhantomData;

use moc_hal::{Deadline, Interrupts};
use moc_kernel::{Config, Rank};

use super::{Reserve, declared, if_any};
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::error::Error;
use crate::format::Role;
use crate::node::{Node, Ready};
use crate::payload::{Payload, fingerprint};
use crate::queue::{Apart, Queued, Turn};
use crate::raw::{self, Inbox};
use crate::wait::{block, once, polled};

/// The sending end of a channel whose messages go in pieces.
pub struct LongSender<T>(raw::LongSender, PhantomData<fn(T)>);
super::copyable!(LongSender);

/// Its receiving end, which puts each message together in a buffer. Any number of ranks may send to it.
///
/// It assembles one message at a time, which is lost if this handle is dropped.
pub struct LongReceiver<'b, T> {
    raw: raw::LongReceiver,
    /// `select` fills it too, and has only a shared borrow.
    inbox: RefCell<(Inbox, &'b mut [u8])>,
    source: Option<Rank>,
    messages: PhantomData<fn() -> T>,
}

impl<C: Config, H: Interrupts> Node<C, H> {
    /// Declares this rank a sender on the long channel `name`, with room for so many pieces of
    /// `piece` bytes, 8 to 1,024. Four bytes of each are the channel's own.
    pub fn long_sender<T: Payload>(
        self,
        name: &str,
        room: Reserve,
        piece: usize,
    ) -> Result<LongSender<T>, Error> {
        const { Self::assert_fits(Role::LongSender, 1, 8, 0) };
        let fingerprint = const { fingerprint::<T>() };
        let named = Named { name: name.as_bytes(), fingerprint, longest: piece };
        Ok(LongSender(declared(raw::LongSender::declare(self, named, room.0), name)?, PhantomData))
    }

    /// Declares this rank the receiver of the long channel `name`. A message whose encoding does not fit
    /// `buffer` is [`Error::TooLong`] for its sender. There is one such handle for a name at a time.
    pub fn long_receiver<'b, T: Payload>(
        self,
        name: &str,
        buffer: &'b mut [u8],
    ) -> Result<LongReceiver<'b, T>, Error> {
        const { Self::assert_fits(Role::LongReceiver, 1, 8, 0) };
        let fingerprint = const { fingerprint::<T>() };
        let named = Named { name: name.as_bytes(), fingerprint, longest: buffer.len() };
        let raw = declared(raw::LongReceiver::declare(self, named), name)?;
        // SAFETY: it stays with this end.
        #[allow(unsafe_code)]
        let inbox = RefCell::new((unsafe { Inbox::new() }, buffer));
        Ok(LongReceiver { raw, inbox, source: None, messages: PhantomData })
    }
}

impl<T: Payload> LongSender<T> {
    /// Sends `message`, and waits until its last piece has room. If that fails, the receiver gets none of it.
    pub fn send(&self, message: &T::Of<'_>, deadline: Deadline) -> Result<(), Error> {
        let mut outgoing = self.0.begin();
        let check = || outgoing.go_on(&|to| message.write_whole(to));
        Ok(block(self.0.pieces.kernel(), &deadline, check)?)
    }

    /// [`send`](Self::send) as a future. If that is dropped, the receiver gets none of it.
    pub async fn send_async(&self, message: &T::Of<'_>) -> Result<(), Error> {
        let pieces = &self.0.pieces;
        let (mut turn, mut outgoing) = (Turn::new(pieces.kernel(), pieces.at), self.0.begin());
        let sent = poll_fn(|task| {
            let is_under_way = outgoing.is_under_way();
            let check = || outgoing.go_on(&|to| message.write_whole(to));
            polled(turn.poll_until_begun(task, is_under_way, Queued(check, || self.0.has_room())))
        });
        sent.await
    }

    /// Sends `message` if all of it has room now. One that never can is [`Error::TooLong`].
    pub fn try_send(&self, message: &T::Of<'_>) -> Result<(), Error> {
        let mut outgoing = self.0.begin();
        let check = || outgoing.send_at_once(&|to| message.write_whole(to));
        Ok(once(self.0.pieces.kernel(), self.0.pieces.at, check)?)
    }

    /// Waits until the receiver has taken every piece. It gives [`Error::Gone`], once, if a receiver has
    /// been lost before it was seen to.
    pub fn flush(&self, deadline: Deadline) -> Result<(), Error> {
        Ok(self.0.pieces.flush(deadline)?)
    }

    /// [`flush`](Self::flush) as a future.
    pub fn flush_async(&self) -> impl Future<Output = Result<(), Error>> {
        let mut turn = Turn::new(self.0.pieces.kernel(), self.0.pieces.at);
        poll_fn(move |task| polled(turn.poll(task, Apart(|| self.0.pieces.is_flushed()))))
    }
}

impl<T> LongReceiver<'_, T> {
    fn check(&self) -> Outcome {
        let (inbox, buffer) = &mut *self.inbox.try_borrow_mut().map_err(|_| Code::BUSY)?;
        self.raw.fill(inbox, buffer)
    }
}

impl<T: Payload> LongReceiver<'_, T> {
    /// Hands out the message that is whole.
    fn take(&mut self) -> Result<T::Of<'_>, Error> {
        let (inbox, buffer) = self.inbox.get_mut();
        let peer = *self.source.insert(inbox.take());
        T::read_whole(inbox.assembly.message(buffer)).ok_or(Error::Malformed { peer })
    }

    /// Waits for a message, which borrows the buffer. What has come of one by the deadline is kept for the
    /// next call.
    pub fn receive(&mut self, deadline: Deadline) -> Result<T::Of<'_>, Error> {
        block(self.raw.pieces.kernel(), &deadline, || self.check())?;
        self.take()
    }

    /// [`receive`](Self::receive) as a future. If that is dropped, nothing is lost.
    pub async fn receive_async(&mut self) -> Result<T::Of<'_>, Error> {
        let mut turn = Turn::new(self.raw.pieces.kernel(), self.raw.pieces.at);
        poll_fn(|task| polled(turn.poll(task, Apart(|| self.check())))).await?;
        self.take()
    }

    /// Takes what has come, and gives a message if that makes one whole.
    pub fn try_receive(&mut self) -> Result<Option<T::Of<'_>>, Error> {
        match once(self.raw.pieces.kernel(), self.raw.pieces.at, || self.check()) {
            Ok(()) => self.take().map(Some),
            Err(Code::ABSENT) => Ok(None),
            Err(code) => if_any(Err(code.into())),
        }
    }

    /// The rank that sent the last message taken.
    pub fn last_source(&self) -> Option<Rank> {
        self.source
    }
}

impl<T> Ready for LongReceiver<'_, T> {
    fn is_ready(&self) -> bool {
        self.check().is_ok()
    }
}

impl<T> Drop for LongReceiver<'_, T> {
    fn drop(&mut self) {
        self.raw.leave();
    }
}
