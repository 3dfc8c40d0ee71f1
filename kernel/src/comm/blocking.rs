//! Point-to-point calls that borrow their buffer only until they return.
//!
//! A private `_any` function holds the one copy of a call's code for all types of buffer.

use core::mem::MaybeUninit;

use moc_hal::{Deadline, Event, Hal};

use super::Communicator;
use crate::buffer::{Data, DataMut, Readable, Writable};
use crate::config::Config;
use crate::error::{End, Error};
use crate::kernel::{Call, Check, GoOn, Moment, Outcome};
use crate::names::{Pattern, Rank, Status, Tag};
use crate::operation::{Operation, Receiving, Sending, blocking};
use crate::recv::{Filter, Receive, State, Target};
use crate::send::{Loan, Mode, Sendable};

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
        let buffer = Readable::of(data);
        let Some(data) = buffer.bytes() else {
            return self.send_any(to, tag, buffer, Mode::Standard, deadline);
        };
        let message = self.group.message(to, tag, buffer, Mode::Standard)?;
        let (kernel, peer, label, mut call) =
            (self.kernel, message.peer, message.label, Call::new(deadline));
        let go_on = GoOn::to(blocking::send_bytes::<C, H>, &mut call);
        let outcome = kernel.send_bytes(peer, label.context, label.tag, data, go_on);
        if outcome.len().is_none() {
            // SAFETY: no send fails for a receive's length.
            return Err(unsafe { self.fail_call(outcome, tag, MaybeUninit::uninit()) });
        }
        self.kernel.leave();
        Ok(())
    }

    fn send_any(
        &self,
        to: Rank,
        tag: Tag,
        buffer: Readable<'_>,
        mode: Mode,
        deadline: Deadline,
    ) -> Result<(), Error> {
        let message = self.group.message(to, tag, buffer, mode)?;
        if self.kernel.send_now(&message, false) {
            return Ok(());
        }
        blocking::send(self.kernel, &message, &deadline).result(Rank::of(message.peer), 0)
    }

    /// Sends `data`, and returns once it has been received.
    pub fn send_synchronous(
        &self,
        to: Rank,
        tag: Tag,
        data: &(impl Data + ?Sized),
        deadline: Deadline,
    ) -> Result<(), Error> {
        self.send_any(to, tag, Readable::of(data), Mode::Synchronous, deadline)
    }

    /// Copies `data` and returns, even if the peer has not started. It waits
    /// only for room. That is not delivery: see [`Kernel::flush`](crate::Kernel::flush).
    ///
    /// The message has at most [`ARENA`](Config::ARENA) bytes, unless it fits an envelope.
    pub fn send_buffered(
        &self,
        to: Rank,
        tag: Tag,
        data: &(impl Data + ?Sized),
        deadline: Deadline,
    ) -> Result<(), Error> {
        self.send_any(to, tag, Readable::of(data), Mode::Buffered, deadline)
    }

    /// Sends `data` now, in an envelope or through the arena, or fails with no effect.
    pub fn try_send(&self, to: Rank, tag: Tag, data: &(impl Data + ?Sized)) -> Result<(), Error> {
        self.try_send_any(to, tag, Readable::of(data))
    }

    fn try_send_any(&self, to: Rank, tag: Tag, buffer: Readable<'_>) -> Result<(), Error> {
        let message = self.group.message(to, tag, buffer, Mode::Immediate)?;
        let started = self.kernel.send(Loan::checked(&message).ok_or(Error::TooLong)?);
        // A loop of tries must serve whatever they wait for.
        started.map(drop).map_err(|end| {
            self.kernel.progress();
            end.error(Rank::of(message.peer), 0)
        })
    }

    /// Receives the first message that matches `from` and `tag`, either of which may be
    /// [`Any`](crate::Any). A wildcard serves the peers in turn.
    ///
    /// If the deadline passes, the message stays to be received, though `into` may hold a part.
    ///
    /// The kernel remembers whose turn it is for four kinds of wildcard, told apart by tag and
    /// communicator. A further kind starts at a random rank, so its shares may be uneven, but no
    /// peer starves.
    #[inline(always)]
    pub fn receive(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
        into: &mut (impl DataMut + ?Sized),
        deadline: Deadline,
    ) -> Result<Status, Error> {
        let (from, tag, into) = (from.exactly(), tag.exactly(), Writable::of(into));
        let filter = self.group.filter(from, tag)?;
        let buffer = into.buffer();
        let (Some(source), Some(tag), Some(room)) = (from, tag, into.into_bytes()) else {
            // SAFETY: the buffer is borrowed, and the receive stays here until it has ended.
            let receiving = unsafe {
                Receiving::new(self.kernel, Receive::new(filter, buffer, Target::Borrowed))
            };
            let (end, op) = (blocking::receive(&receiving, &deadline), receiving.op());
            let (peer, status) = (op.peer(), op.received());
            core::mem::forget(receiving);
            return match end {
                End::Done => Ok(Status { source: self.group.rank_of(peer), ..status }),
                end => {
                    let (outcome, len) =
                        (Outcome::of::<C>(end, peer, 0), MaybeUninit::new(status.len as u32));
                    // SAFETY: the length is set.
                    Err(unsafe { self.fail_call(outcome, status.tag, len) })
                }
            };
        };
        let (kernel, peer, mut call) = (self.kernel, self.group.peer(source)?, Call::new(deadline));
        let go_on = GoOn::to(blocking::receive_bytes::<C, H>, &mut call);
        let (address, _) = room.parts();
        let outcome = kernel.receive_bytes(peer, filter.context(), tag.value(), room, go_on);
        let Some(len) = outcome.len() else {
            // SAFETY: a receive that fails for its length sets that in its call.
            return Err(unsafe { self.fail_call(outcome, tag, call.len) });
        };
        kernel.trace(Event::Released { address: address.addr(), len: buffer.len() });
        self.kernel.leave();
        Ok(Status { source, tag, len })
    }

    /// The error of a call whose `outcome` is no length. It notes a message that was too long.
    ///
    /// # Safety
    ///
    /// The length is set if the call has failed for that.
    unsafe fn fail_call(&self, outcome: Outcome, tag: Tag, len: MaybeUninit<u32>) -> Error {
        let (end, source) = outcome.failure().unwrap_or((End::Cancelled, Rank::new(0)));
        let len = if matches!(end, End::Truncated | End::TooSlow) {
            // SAFETY: the length is set for these.
            unsafe { len.assume_init() }
        } else {
            0
        };
        if matches!(end, End::Truncated) {
            self.truncated.set(self.group.localise(Status { source, tag, len: len as usize }));
        }
        self.kernel.leave();
        end.error(source, len)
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
        self.try_receive_any(filter, Writable::of(into))
    }

    fn try_receive_any(
        &self,
        filter: Filter<C>,
        buffer: Writable<'_>,
    ) -> Result<Option<Status>, Error> {
        let op = Receive::new(filter, buffer.buffer(), Target::Borrowed);
        // SAFETY: the buffer is borrowed, and the receive stays here until its drop.
        let receiving = unsafe { Receiving::new(self.kernel, op) };
        if receiving.get().check(Moment::Woken) != Check::Ready {
            // A loop of tries must serve whatever they wait for. A fetch needs nothing of the sender.
            while {
                self.kernel.progress();
                receiving.op().state() == State::Fetching
            } {}
        }
        let state = receiving.op().state();
        if state == State::Chunking {
            // That was no try at the whole message.
            receiving.op().set_done(0);
        }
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
        let message = self.group.message(to, send_tag, Readable::of(data), Mode::Standard)?;
        let filter = self.group.filter(from.exactly(), receive_tag.exactly())?;
        self.send_receive_any(message, filter, Writable::of(into), deadline)
    }

    fn send_receive_any(
        &self,
        message: Sendable<'_, C>,
        filter: Filter<C>,
        buffer: Writable<'_>,
        deadline: Deadline,
    ) -> Result<Status, Error> {
        let (kernel, op) = (self.kernel, Receive::new(filter, buffer.buffer(), Target::Borrowed));
        // SAFETY: the buffers are borrowed, and both stay here until their drops end them.
        let (sending, receiving) = unsafe {
            (
                Sending::new(kernel, &message, kernel.send(Loan::new(&message))),
                Receiving::new(kernel, op),
            )
        };
        sending.enlist();
        if receiving.get().check(Moment::Woken).and(sending.check(Moment::Served)) != Check::Ready {
            kernel.wait(&deadline, None, &mut |moment| {
                sending.check(moment).and(receiving.get().check(moment))
            });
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
        let mut seen = None;
        self.kernel.wait_until(deadline, Some(filter.wait()), &mut || {
            found = self.kernel.with(|engine| {
                let (seen, found) = (*seen.get_or_insert(engine.losses()), engine.probe(&filter));
                filter.named().map_or(Ok(()), |peer| engine.health_since(peer, seen)).and(found)
            });
            found != Ok(None)
        });
        let silence = || {
            let end = self.kernel.with(|engine| engine.silence(filter.named()));
            end.error(filter.named().map_or(self.rank(), Rank::of), 0)
        };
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
