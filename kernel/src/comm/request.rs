//! A send or receive that goes on while its owner does something else.

use core::future::poll_fn;
use core::mem::{ManuallyDrop, MaybeUninit};

use moc_hal::{Deadline, Hal};

use super::Communicator;
use crate::buffer::{Data, DataMut};
use crate::config::Config;
use crate::engine::{Call, Engine, Flags, Kind, Round, Ticket};
use crate::error::{Error, Failed};
use crate::names::{Pattern, Rank, Status, Tag};

/// A send or receive under way, which holds the buffer `B` until it is waited for.
///
/// If it is dropped, a request of a [`Scope`](crate::Scope) is waited for at the scope's end, and
/// an owned one is given up.
pub struct Request<'a, B, C: Config, H: Hal + 'static> {
    comm: &'a Communicator<C, H>,
    ticket: Ticket,
    scoped: bool,
    /// Not a plain `B`, whose every move would claim that nothing else uses the bytes.
    buffer: MaybeUninit<B>,
}

/// Something to wait for: a [`Request`], a reference to one, or an `Option` whose `None` is skipped.
pub trait Pending: sealed::Test {}

impl<P: sealed::Test + ?Sized> Pending for P {}

pub(super) mod sealed {
    pub trait Test {
        /// Whether the request has ended, making no progress, or `None` if there is no request.
        fn has_ended(&self) -> Option<bool>;
    }
}

impl<B, C: Config, H: Hal> sealed::Test for Request<'_, B, C, H> {
    fn has_ended(&self) -> Option<bool> {
        Some(self.comm.kernel.with(|engine| engine.is_finished(self.ticket)))
    }
}

impl<P: Pending> sealed::Test for Option<P> {
    fn has_ended(&self) -> Option<bool> {
        self.as_ref()?.has_ended()
    }
}

impl<P: Pending + ?Sized> sealed::Test for &P {
    fn has_ended(&self) -> Option<bool> {
        (**self).has_ended()
    }
}

impl<B, C: Config, H: Hal> Request<'_, B, C, H> {
    /// Makes progress, and says whether [`wait`](Self::wait) would return at once.
    pub fn test(&self) -> bool {
        self.comm.kernel.with(|engine| {
            engine.is_finished(self.ticket) || {
                engine.round(Round::Plain);
                engine.is_finished(self.ticket)
            }
        })
    }

    /// Asks for the request to be cancelled. It still has to be waited for, and then either fails
    /// with [`Error::Cancelled`], having had no effect, or ends as usual. A send that has left
    /// needs its receiver's answer.
    pub fn cancel(&self) {
        self.comm.kernel.with(|engine| engine.cancel(self.ticket));
    }

    /// Waits for the request's end, and hands the buffer back. At the deadline it is given up, as a
    /// blocking call is. Only a receive's status says anything.
    #[inline(always)]
    pub fn wait(self, deadline: Deadline) -> Result<(B, Status), Failed<B>> {
        let (comm, ticket) = (self.comm, self.ticket);
        if C::SHORT_WAYS
            && comm.kernel.with(
                #[inline(always)]
                |engine| engine.finish_promptly(ticket),
            )
        {
            return self.into_result(Ok(()), Status::EMPTY);
        }
        let mut status = Status::EMPTY;
        let result = comm.kernel.wait_for(ticket, deadline, &mut status);
        self.into_result(result, status)
    }

    /// [`wait`](Self::wait) as a future. The transfer goes on between polls, by DMA where there is
    /// an engine.
    pub async fn finished(self) -> Result<(B, Status), Failed<B>> {
        let (kernel, ticket, mut patience) = (self.comm.kernel, self.ticket, None);
        let mut ready = |engine: &mut Engine<C, H>, again: &mut bool| {
            *again |= engine.attend(ticket, &mut patience);
            engine.is_finished(ticket)
        };
        poll_fn(|task| kernel.poll(task, &mut ready)).await;
        self.wait(Deadline::NEVER)
    }

    /// Takes the buffer out of a request whose ticket has been finished.
    #[inline(always)]
    fn into_result(
        self,
        result: Result<(), Error>,
        status: Status,
    ) -> Result<(B, Status), Failed<B>> {
        let this = ManuallyDrop::new(self);
        // SAFETY: the buffer is set when a request is made, and taken only here.
        let buffer = unsafe { this.buffer.assume_init_read() };
        match result {
            Ok(()) if this.ticket.kind == Kind::Receive => {
                Ok((buffer, this.comm.group.localise(status)))
            }
            Ok(()) => Ok((buffer, Status::EMPTY)),
            Err(error) => Err(Failed { error, buffer }),
        }
    }
}

impl<B, C: Config, H: Hal> Drop for Request<'_, B, C, H> {
    fn drop(&mut self) {
        if !self.scoped {
            self.comm.kernel.give_up(self.ticket);
        }
    }
}

impl<C: Config, H: Hal> Communicator<C, H> {
    /// # Safety
    ///
    /// The bytes stay borrowed until the request has ended, even if it is forgotten.
    #[inline(always)]
    pub(super) unsafe fn request_send<'b, D: Data + ?Sized>(
        &self,
        to: Rank,
        tag: Tag,
        data: &'b D,
        flags: Flags,
        scope: u8,
    ) -> Result<Request<'_, &'b D, C, H>, Failed<&'b D>> {
        // SAFETY: the caller's promise.
        let started = unsafe { self.start_send(to, tag, data.buffer(), flags, scope) };
        self.request(started, MaybeUninit::new(data), scope)
    }

    /// # Safety
    ///
    /// The bytes stay borrowed until the request has ended, even if it is forgotten.
    #[inline(always)]
    pub(super) unsafe fn request_receive<'b, D: DataMut + ?Sized>(
        &self,
        from: Option<Rank>,
        tag: Option<Tag>,
        into: &'b mut D,
        scope: u8,
    ) -> Result<Request<'_, &'b mut D, C, H>, Failed<&'b mut D>> {
        let mut into = MaybeUninit::new(into);
        // SAFETY: it was just set.
        let buffer = unsafe { into.assume_init_mut() }.buffer_mut();
        let started = self.group.receiving(from, tag, buffer, Flags::empty()).and_then(|call| {
            // SAFETY: the caller's promise.
            self.kernel.with(|engine| unsafe { engine.start_receive(&Call { scope, ..call }) })
        });
        self.request(started, into, scope)
    }

    #[inline(always)]
    fn request<B>(
        &self,
        started: Result<Ticket, Error>,
        buffer: MaybeUninit<B>,
        scope: u8,
    ) -> Result<Request<'_, B, C, H>, Failed<B>> {
        match started {
            Ok(ticket) => Ok(Request { comm: self, ticket, scoped: scope != 0, buffer }),
            // SAFETY: both callers have set the buffer.
            Err(error) => Err(Failed { error, buffer: unsafe { buffer.assume_init() } }),
        }
    }

    /// Starts a send from a `'static` buffer, which needs no [`scope`](Self::scope). A mutable
    /// buffer comes back mutable.
    pub fn send_owned<D: Data + ?Sized>(
        &self,
        to: Rank,
        tag: Tag,
        data: &'static mut D,
    ) -> Result<Request<'_, &'static mut D, C, H>, Failed<&'static mut D>> {
        let data = MaybeUninit::new(data);
        // SAFETY: it was just set.
        let buffer = unsafe { data.assume_init_ref() }.buffer();
        // SAFETY: only the request can hand the buffer back, so forgetting it just leaks both.
        let started = unsafe { self.start_send(to, tag, buffer, Flags::empty(), 0) };
        self.request(started, data, 0)
    }

    /// Starts a receive into a `'static` buffer, which needs no [`scope`](Self::scope). If the
    /// request is dropped after it has ended, its message goes with the buffer.
    pub fn receive_owned<D: DataMut + ?Sized>(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
        into: &'static mut D,
    ) -> Result<Request<'_, &'static mut D, C, H>, Failed<&'static mut D>> {
        // SAFETY: only the request can hand the buffer back, so forgetting it just leaks both.
        unsafe { self.request_receive(from.exactly(), tag.exactly(), into, 0) }
    }

    /// Waits until one of `requests` has ended, and gives its index, or `None` if there are none.
    /// At the deadline they all go on.
    pub fn wait_any(
        &self,
        requests: &[impl Pending],
        deadline: Deadline,
    ) -> Result<Option<usize>, Error> {
        let mut found = None;
        let ready = self.kernel.wait(deadline, None, &mut || {
            found = requests.iter().position(|request| request.has_ended() == Some(true));
            found.is_some() || requests.iter().all(|request| request.has_ended().is_none())
        });
        if ready { Ok(found) } else { Err(Error::TimedOut) }
    }

    /// Waits until all of `requests` have ended. At the deadline they go on.
    pub fn wait_all(&self, requests: &[impl Pending], deadline: Deadline) -> Result<(), Error> {
        let mut left = requests;
        let ready = self.kernel.wait(deadline, None, &mut || {
            while let [first, rest @ ..] = left
                && first.has_ended() != Some(false)
            {
                left = rest;
            }
            left.is_empty()
        });
        if ready { Ok(()) } else { Err(Error::TimedOut) }
    }
}
