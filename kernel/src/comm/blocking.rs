//! Point-to-point calls that borrow their buffer only until they return.

use moc_hal::{Deadline, Hal};

use super::Communicator;
use crate::buffer::{Buffer, Data, DataMut};
use crate::config::Config;
use crate::error::Error;
use crate::kernel::{Look, Moment};
use crate::names::{Pattern, Rank, Status, Tag};
use crate::operation::{Operation, Receiving, Sending};
use crate::recv::{Receive, State, Target};
use crate::send::{Message, Mode, Started};

impl<C: Config, H: Hal> Communicator<C, H> {
    /// Sends `data`, and returns when the buffer may be used again.
    ///
    /// A small or medium message is copied and needs no receiver yet, while room lasts. Any other
    /// waits to be received, so two ranks that send to each other should use
    /// [`send_receive`](Self::send_receive). See the crate's front page for an example.
    #[inline(always)]
    pub fn send(
        &self,
        to: Rank,
        tag: Tag,
        data: &(impl Data + ?Sized),
        deadline: Deadline,
    ) -> Result<(), Error> {
        // SAFETY: the buffer is borrowed until this returns.
        unsafe { self.send_buffer(to, tag, data.buffer(), Mode::Standard, deadline) }
    }

    /// # Safety
    ///
    /// The buffer is valid.
    #[inline(always)]
    pub(crate) unsafe fn send_buffer(
        &self,
        to: Rank,
        tag: Tag,
        buffer: Buffer,
        mode: Mode,
        deadline: Deadline,
    ) -> Result<(), Error> {
        let message = self.group.message(to, tag, buffer, mode)?;
        // SAFETY: the caller's promise, and the send is finished before this returns.
        unsafe {
            match self.kernel.start_send(&message) {
                Ok(Started::Done) => Ok(()),
                started => self.finish_send(&message, started, deadline),
            }
        }
    }

    #[inline(never)]
    unsafe fn finish_send(
        &self,
        message: &Message<C>,
        started: Result<Started<C>, Error>,
        deadline: Deadline,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise, and it stays here.
        let sending = unsafe { Sending::new(self.kernel, *message, started) };
        sending.enlist();
        if sending.is_under_way() {
            sending.block(deadline);
        }
        sending.finish()
    }

    /// Sends `data`, and returns once it has been received.
    pub fn send_synchronous(
        &self,
        to: Rank,
        tag: Tag,
        data: &(impl Data + ?Sized),
        deadline: Deadline,
    ) -> Result<(), Error> {
        // SAFETY: the buffer is borrowed until this returns.
        unsafe { self.send_buffer(to, tag, data.buffer(), Mode::Synchronous, deadline) }
    }

    /// Copies `data` to the staging arena and returns, even if the peer has not started. It waits
    /// only for room there. That is not delivery: see [`Kernel::flush`](crate::Kernel::flush).
    pub fn send_buffered(
        &self,
        to: Rank,
        tag: Tag,
        data: &(impl Data + ?Sized),
        deadline: Deadline,
    ) -> Result<(), Error> {
        // SAFETY: the buffer is borrowed until this returns.
        unsafe { self.send_buffer(to, tag, data.buffer(), Mode::Buffered, deadline) }
    }

    /// Sends `data` now, in an envelope or through the arena, or fails with no effect.
    pub fn try_send(&self, to: Rank, tag: Tag, data: &(impl Data + ?Sized)) -> Result<(), Error> {
        let message = self.group.message(to, tag, data.buffer(), Mode::Immediate)?;
        // SAFETY: the buffer is borrowed until this returns, and such a send keeps nothing of it.
        let started = unsafe { self.kernel.start_send(&message) };
        // A loop of tries must serve whatever they wait for.
        started.map(drop).inspect_err(|_| _ = self.kernel.progress())
    }

    /// Receives the first message that matches `from` and `tag`, either of which may be
    /// [`Any`](crate::Any). A wildcard serves the peers in turn.
    ///
    /// If the deadline passes, the message stays to be received, though `into` may hold a part.
    #[inline(always)]
    pub fn receive(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
        into: &mut (impl DataMut + ?Sized),
        deadline: Deadline,
    ) -> Result<Status, Error> {
        // SAFETY: the buffer is borrowed until this returns.
        unsafe { self.receive_buffer(from.exactly(), tag.exactly(), into.buffer_mut(), deadline) }
    }

    /// # Safety
    ///
    /// The buffer is valid for writes.
    #[inline(always)]
    pub(crate) unsafe fn receive_buffer(
        &self,
        from: Option<Rank>,
        tag: Option<Tag>,
        buffer: Buffer,
        deadline: Deadline,
    ) -> Result<Status, Error> {
        let op = Receive::new(self.group.filter(from, tag)?, buffer, Target::Borrowed);
        // SAFETY: the caller's promise, and it stays here.
        let receiving = unsafe { Receiving::new(self.kernel, op) };
        receiving.run(deadline);
        self.finish_receive(&receiving)
    }

    /// Receives a matching message if all of it can be had without waiting for its sender, and
    /// otherwise consumes nothing.
    pub fn try_receive(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
        into: &mut (impl DataMut + ?Sized),
    ) -> Result<Option<Status>, Error> {
        let filter = self.group.filter(from.exactly(), tag.exactly())?;
        let op = Receive::new(filter, into.buffer_mut(), Target::Borrowed);
        // SAFETY: the buffer is borrowed until this returns, and it stays here.
        let receiving = unsafe { Receiving::new(self.kernel, op) };
        if receiving.get().look(Moment::Woken) != Look::Ready {
            // A loop of tries must serve whatever they wait for. A fetch needs nothing of the sender.
            while {
                self.kernel.progress();
                receiving.op().state() == State::Fetching
            } {}
        }
        let state = receiving.op().state();
        match self.finish_receive(&receiving) {
            _ if state == State::Chunking => Err(Error::InPieces),
            Err(Error::TimedOut) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Sends and receives at once, so that a ring or a pair of such calls cannot deadlock.
    ///
    /// ```
    /// # use moc_kernel::{Deadline, Tag};
    /// # moc_host::run_threads(3, |world| {
    /// let (tag, mut left) = (Tag::new(0), [0u8]);
    /// let to = (world.neighbour(1), tag);
    /// let from = (world.neighbour(-1), tag);
    /// world.send_receive(to, &[world.rank().index() as u8], from, &mut left, Deadline::NEVER).unwrap();
    /// assert_eq!(usize::from(left[0]), world.neighbour(-1).index());
    /// # });
    /// ```
    ///
    /// Each half runs to its own end. If both fail, the error is the send's; if only the send
    /// fails, `into` still holds the message received.
    pub fn send_receive(
        &self,
        (to, send_tag): (Rank, Tag),
        data: &(impl Data + ?Sized),
        (from, receive_tag): (impl Pattern<Rank>, impl Pattern<Tag>),
        into: &mut (impl DataMut + ?Sized),
        deadline: Deadline,
    ) -> Result<Status, Error> {
        let kernel = self.kernel;
        let message = self.group.message(to, send_tag, data.buffer(), Mode::Standard)?;
        let filter = self.group.filter(from.exactly(), receive_tag.exactly())?;
        let op = Receive::new(filter, into.buffer_mut(), Target::Borrowed);
        // SAFETY: the buffers are borrowed until this returns, and both stay here.
        let (sending, receiving) = unsafe {
            (Sending::new(kernel, message, kernel.start_send(&message)), Receiving::new(kernel, op))
        };
        sending.enlist();
        let look = |moment| sending.look(moment).and(receiving.get().look(moment));
        if look(Moment::Woken) != Look::Ready {
            kernel.wait(deadline, None, look);
        }
        sending.finish().and(self.finish_receive(&receiving))
    }

    /// Waits for a matching message and describes it, leaving it to be received. A wildcard serves
    /// the peers in turn, as the messages that it has described are received.
    pub fn probe(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
        deadline: Deadline,
    ) -> Result<Status, Error> {
        let (filter, mut found) = (self.group.filter(from.exactly(), tag.exactly())?, Ok(None));
        self.kernel.wait_until(deadline, Some(filter.wait()), &mut || {
            found = self.kernel.with(|engine| engine.probe(&filter));
            found != Ok(None)
        });
        let silence = || self.kernel.with(|engine| engine.silence(filter.named()));
        found?.map(|status| self.group.localise(status)).ok_or_else(silence)
    }

    /// Describes a matching message, if one is there, leaving it to be received.
    pub fn try_probe(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
    ) -> Result<Option<Status>, Error> {
        let filter = self.group.filter(from.exactly(), tag.exactly())?;
        self.kernel.progress();
        let found = self.kernel.with(|engine| engine.probe(&filter))?;
        Ok(found.map(|status| self.group.localise(status)))
    }
}
