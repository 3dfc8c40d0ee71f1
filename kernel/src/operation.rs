//! A send or receive that somebody waits for, from before it has room until its end.

use core::future::poll_fn;

use moc_hal::{Deadline, Hal};

use crate::config::Config;
use crate::engine::{ANY_PEER, Call, Engine, Lone, Stage, Ticket};
use crate::error::Error;
use crate::kernel::{Kernel, Pause};
use crate::names::Status;

/// One of the engine's ways to start a call. Passing it as a value keeps the others unlinked.
pub(crate) type Start<C, H> = unsafe fn(&mut Engine<C, H>, &Call) -> Result<Ticket, Error>;

#[derive(Clone, Copy)]
enum State {
    /// Not started: it has not been tried, or a table was full.
    Waiting,
    Running(Ticket),
    Ended(Error),
}

/// Dropping it gives the call up, so the buffer is free afterwards even on unwinding.
pub(crate) struct Operation<'a, C: Config, H: Hal + 'static> {
    kernel: &'a Kernel<C, H>,
    start: Start<C, H>,
    call: &'a Call,
    state: State,
    patience: Option<u8>,
}

impl<'a, C: Config, H: Hal> Operation<'a, C, H> {
    /// # Safety
    ///
    /// The call's buffer is valid, for writes if `start` receives, until this is finished or
    /// dropped. For a polled call it need be valid only during [`attend`](Self::attend).
    #[inline(always)]
    pub unsafe fn new(kernel: &'a Kernel<C, H>, start: Start<C, H>, call: &'a Call) -> Self {
        Self { kernel, start, call, state: State::Waiting, patience: None }
    }

    /// Starts the call if it has room by now, and says whether it has ended.
    #[inline]
    pub fn advance(&mut self, engine: &mut Engine<C, H>) -> bool {
        if let State::Waiting = self.state {
            // SAFETY: what `new` was promised.
            self.state = match unsafe { (self.start)(engine, self.call) } {
                Ok(ticket) => State::Running(ticket),
                Err(Error::Full(table)) => {
                    if H::TRACES {
                        engine.awaited = Some(table);
                    }
                    return false;
                }
                Err(error) => State::Ended(error),
            };
        }
        self.ticket().is_none_or(|ticket| engine.is_finished(ticket))
    }

    /// [`advance`](Self::advance), from a caller that blocks. After a sleep, a step with this one
    /// peer often spares a round of all.
    #[inline]
    pub fn look(&mut self, engine: &mut Engine<C, H>, again: &mut bool) -> bool {
        let peer = self.call.peer;
        *again |= self.ticket().is_some() && peer != ANY_PEER && engine.step(peer);
        self.advance(engine)
    }

    /// [`advance`](Self::advance), from the poll of the future that owns the buffer.
    pub fn attend(&mut self, engine: &mut Engine<C, H>, again: &mut bool) -> bool {
        if self.advance(engine) {
            return true;
        }
        self.ticket().is_some_and(|ticket| {
            *again |= engine.attend(ticket, &mut self.patience);
            engine.is_finished(ticket)
        })
    }

    #[inline(always)]
    pub fn ticket(&self) -> Option<Ticket> {
        if let State::Running(ticket) = self.state { Some(ticket) } else { None }
    }

    /// Ends the call, giving it up if need be.
    #[inline]
    pub fn finish(&mut self, engine: &mut Engine<C, H>, status: &mut Status) -> Result<(), Error> {
        match core::mem::replace(&mut self.state, State::Ended(Error::Cancelled)) {
            State::Waiting => Err(engine.explain(self.call.peer, Stage::New)),
            State::Running(ticket) => engine.finish(ticket, status),
            State::Ended(error) => Err(error),
        }
    }

    /// Waits for the call's end, or gives it up at the deadline.
    #[inline]
    pub fn block(mut self, deadline: Deadline, status: &mut Status) -> Result<(), Error> {
        let kernel = self.kernel;
        kernel.wait_on(deadline, |engine, again| self.look(engine, again));
        kernel.with(|engine| self.finish(engine, status))
    }

    /// Waits for the call's end as a future.
    pub async fn run(mut self, status: &mut Status) -> Result<(), Error> {
        let kernel = self.kernel;
        // A call that ends at once need not look at other lanes.
        if !kernel.with(|engine| self.attend(engine, &mut false)) {
            poll_fn(|task| kernel.poll(task, &mut |engine, again| self.attend(engine, again)))
                .await;
        }
        kernel.with(|engine| self.finish(engine, status))
    }
}

impl<C: Config, H: Hal> Drop for Operation<'_, C, H> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket() {
            self.kernel.give_up(ticket);
        }
    }
}

/// Gives a lone call up if a sleep unwinds.
struct Unwinding<'a, C: Config, H: Hal + 'static>(&'a Kernel<C, H>, &'a mut Lone);

impl<C: Config, H: Hal> Drop for Unwinding<'_, C, H> {
    fn drop(&mut self) {
        let _ = self.0.with(|engine| engine.end(self.1));
    }
}

impl<C: Config, H: Hal> Kernel<C, H> {
    /// Makes a blocking call by the lone way, unless there may be requests.
    ///
    /// # Safety
    ///
    /// Its buffer is valid, and for a receive writable.
    #[inline(never)]
    pub(crate) unsafe fn block(&self, call: &mut Lone, deadline: Deadline) -> Result<(), Error> {
        if let Some(requests) = self.with(|engine| engine.requests()) {
            // SAFETY: the caller's promise.
            return unsafe { (requests.block)(self, call, deadline) };
        }
        // With no request there is no interrupt sender, and so no outbox to drain.
        let (guard, mut pause) = (Unwinding(self, call), Pause::new(deadline));
        loop {
            // SAFETY: the caller's promise, and the call is ended below or by the guard.
            let moved = self.enter(|engine| unsafe { engine.look(guard.1) });
            if guard.1.has_ended() || !self.pause(&mut pause, moved, guard.1.why()) {
                break;
            }
        }
        core::mem::forget(guard);
        self.enter(|engine| engine.end(call))
    }

    /// # Safety
    ///
    /// As for [`block`](Self::block).
    pub(crate) unsafe fn block_in_line(
        &self,
        lone: &mut Lone,
        deadline: Deadline,
    ) -> Result<(), Error> {
        let ((call, sends), mut status) = (lone.call(), lone.status());
        let start: Start<C, H> = if sends { Engine::start_send } else { Engine::start_receive };
        // SAFETY: the caller's promise.
        let result = unsafe { self.block_on(start, &call, deadline, &mut status) };
        lone.set_status(status);
        result
    }

    /// Makes a blocking call as a request.
    ///
    /// # Safety
    ///
    /// Its buffer is valid, and writable if `start` receives.
    #[inline]
    pub(crate) unsafe fn block_on(
        &self,
        start: Start<C, H>,
        call: &Call,
        deadline: Deadline,
        status: &mut Status,
    ) -> Result<(), Error> {
        // With short ways, the prompt one has had this look.
        if !C::SHORT_WAYS {
            self.with(|engine| engine.glance(call.peer));
        }
        // SAFETY: the caller's promise, and the operation ends here.
        unsafe { Operation::new(self, start, call) }.block(deadline, status)
    }

    /// Waits for a request's end, or gives it up at the deadline.
    #[inline(never)]
    pub(crate) fn wait_for(
        &self,
        ticket: Ticket,
        deadline: Deadline,
        status: &mut Status,
    ) -> Result<(), Error> {
        if C::SHORT_WAYS
            && let Some(found) = self.with(|engine| engine.complete_promptly(ticket))
        {
            *status = found;
            return Ok(());
        }
        self.wait_at_length(ticket, deadline, status)
    }

    #[inline(never)]
    fn wait_at_length(
        &self,
        ticket: Ticket,
        deadline: Deadline,
        status: &mut Status,
    ) -> Result<(), Error> {
        let mut ended = || self.with(|engine| engine.is_finished(ticket));
        if !ended() {
            self.wait(deadline, None, &mut ended);
        }
        self.with(|engine| engine.finish(ticket, status))
    }

    /// Ends a request whose result nobody wants.
    #[cold]
    pub(crate) fn give_up(&self, ticket: Ticket) {
        let mut ignored = Status::EMPTY;
        let _ = self.with(|engine| {
            engine.is_finished(ticket);
            engine.finish(ticket, &mut ignored)
        });
    }
}
