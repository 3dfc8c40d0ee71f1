//! Point-to-point calls that borrow their buffer only until they return.

use moc_hal::{Deadline, Hal, Wait};

use super::Communicator;
use crate::buffer::{Buffer, Data, DataMut};
use crate::config::Config;
use crate::engine::{ANY_PEER, Engine, Flags, Lone, Stage};
use crate::error::Error;
use crate::names::{Pattern, Rank, Status, Tag};
use crate::operation::{Operation, Start};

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
        unsafe { self.send_buffer(to, tag, data.buffer(), deadline) }
    }

    /// # Safety
    ///
    /// The buffer is valid.
    #[inline]
    pub(super) unsafe fn send_by(
        &self,
        start: Start<C, H>,
        flags: Flags,
        to: Rank,
        tag: Tag,
        buffer: Buffer,
        deadline: Deadline,
    ) -> Result<(), Error> {
        let (call, mut ignored) = (self.group.sending(to, tag, buffer, flags)?, Status::EMPTY);
        // SAFETY: the caller's promise.
        unsafe { self.kernel.block_on(start, &call, deadline, &mut ignored) }
    }

    /// A standard or synchronous send by the general way.
    ///
    /// # Safety
    ///
    /// The buffer is valid.
    #[inline(always)]
    pub(super) unsafe fn send_waiting(
        &self,
        flags: Flags,
        to: Rank,
        tag: Tag,
        buffer: Buffer,
        deadline: Deadline,
    ) -> Result<(), Error> {
        if Engine::<C, H>::IS_NEVER_ALONE || buffer.listed {
            // SAFETY: the caller's promise.
            return unsafe { self.send_by(Engine::start_send, flags, to, tag, buffer, deadline) };
        }
        let call = self.group.sending(to, tag, buffer, flags)?;
        u32::try_from(buffer.len).map_err(|_| Error::TooLong)?;
        // SAFETY: the caller's promise.
        unsafe { self.kernel.block(&mut Lone::new(&call, true), deadline) }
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
        unsafe { self.send_waiting(Flags::SYNCHRONOUS, to, tag, data.buffer(), deadline) }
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
        unsafe {
            self.send_by(Engine::start_buffered, Flags::empty(), to, tag, data.buffer(), deadline)
        }
    }

    /// Sends `data` now, in an envelope or through the arena, or fails with no effect.
    pub fn try_send(&self, to: Rank, tag: Tag, data: &(impl Data + ?Sized)) -> Result<(), Error> {
        // SAFETY: the buffer is borrowed until this returns.
        if unsafe { self.send_short::<true>(to, tag, data.buffer()) } {
            return Ok(());
        }
        let call = self.group.sending(to, tag, data.buffer(), Flags::empty())?;
        self.kernel.with(|engine| {
            engine.glance(ANY_PEER);
            // SAFETY: the buffer is borrowed until this returns, and the call keeps nothing of it.
            unsafe { engine.try_send(&call) }
        })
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
        let (result, status) = unsafe {
            self.receive_buffer(from.exactly(), tag.exactly(), into.buffer_mut(), deadline)
        };
        result.map(|()| status)
    }

    /// Receives a matching message if all of it can be had without waiting for its sender, and
    /// otherwise consumes nothing.
    pub fn try_receive(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
        into: &mut (impl DataMut + ?Sized),
    ) -> Result<Option<Status>, Error> {
        let call = self.group.receiving(
            from.exactly(),
            tag.exactly(),
            into.buffer_mut(),
            Flags::empty(),
        )?;
        let mut status = Status::EMPTY;
        self.kernel.with(|engine| {
            engine.glance(ANY_PEER);
            // SAFETY: the buffer is borrowed until this returns, and the ticket is finished here.
            let ticket = unsafe { engine.start_receive(&call) }?;
            while engine.is_fetching_alone(ticket.index()) {
                engine.fetch_all();
            }
            let stage = engine.receives[ticket.index()].stage;
            match (engine.finish(ticket, &mut status), stage) {
                (_, Stage::Moving) => Err(Error::InPieces),
                (Err(Error::TimedOut), _) => Ok(None),
                (result, _) => result.map(|()| Some(self.group.localise(status))),
            }
        })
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
        let (kernel, none) = (self.kernel, Flags::empty());
        let outgoing = self.group.sending(to, send_tag, data.buffer(), none)?;
        let incoming =
            self.group.receiving(from.exactly(), receive_tag.exactly(), into.buffer_mut(), none)?;
        // SAFETY: the buffers are borrowed until this returns, and the operations end here.
        let (mut send, mut receive) = unsafe {
            (
                Operation::new(kernel, Engine::start_send, &outgoing),
                Operation::new(kernel, Engine::start_receive, &incoming),
            )
        };
        kernel.wait(deadline, None, &mut || {
            kernel.with(|engine| send.advance(engine) & receive.advance(engine))
        });
        let mut status = Status::EMPTY;
        kernel.with(|engine| {
            send.finish(engine, &mut status).and(receive.finish(engine, &mut status))
        })?;
        Ok(self.group.localise(status))
    }

    /// Waits for a matching message and describes it, leaving it to be received.
    pub fn probe(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
        deadline: Deadline,
    ) -> Result<Status, Error> {
        let call =
            self.group.receiving(from.exactly(), tag.exactly(), Buffer::EMPTY, Flags::empty())?;
        let peer = (call.peer != ANY_PEER).then_some(call.peer.into());
        let why = Wait::Receive { peer, tag: tag.exactly().map(Tag::value), collective: false };
        let mut found = Ok(None);
        self.kernel.wait(deadline, Some(why), &mut || {
            found = self.kernel.with(|engine| engine.probe(&call));
            found != Ok(None)
        });
        let silence = || self.kernel.with(|engine| engine.explain(call.peer, Stage::New));
        found?.map(|status| self.group.localise(status)).ok_or_else(silence)
    }

    /// Describes a matching message, if one is there, leaving it to be received.
    pub fn try_probe(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
    ) -> Result<Option<Status>, Error> {
        let call =
            self.group.receiving(from.exactly(), tag.exactly(), Buffer::EMPTY, Flags::empty())?;
        let found = self.kernel.with(|engine| {
            engine.glance(ANY_PEER);
            engine.probe(&call)
        });
        Ok(found?.map(|status| self.group.localise(status)))
    }
}
