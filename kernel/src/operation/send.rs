//! A send that its caller waits for.

use moc_hal::Hal;

use super::Operation;
use crate::config::{Config, Id, Peer};
use crate::error::{End, Error};
use crate::kernel::{Check, Kernel, Moment};
use crate::names::Rank;
use crate::send::{Loan, Message, Mode, OwnTurn, Sendable, Started, Waiter};

/// A send in its caller's memory. Holding one proves that it stays where it is once it has started, and
/// that its buffer is valid whenever this is used and, unless it is a future's, until this has ended it.
pub(crate) struct Sending<'a, C: Config, H: Hal + 'static> {
    kernel: &'a Kernel<C, H>,
    waiter: Waiter<C>,
}

impl<'a, C: Config, H: Hal> Sending<'a, C, H> {
    /// # Safety
    ///
    /// `started` is what the kernel's `send` has just given for `message`, or `Done` for a send that has
    /// yet to [`start`](Self::start). It starts once, and the send and its buffer are as the type says.
    pub unsafe fn new(
        kernel: &'a Kernel<C, H>,
        message: &Message<C>,
        started: Result<Started<C>, End>,
    ) -> Self {
        Self { kernel, waiter: Waiter::new(message, started) }
    }

    pub fn kernel(&self) -> &'a Kernel<C, H> {
        self.kernel
    }

    fn message(&self) -> &Sendable<'_, C> {
        // SAFETY: the buffer is valid whenever this is used.
        unsafe { Sendable::from_ref(self.waiter.message()) }
    }

    /// The early return of a send that has yet to start. It says whether the send has ended.
    pub fn send_now(&self) -> bool {
        self.kernel.send_now(self.message(), false)
    }

    /// Starts a send that has missed that, or has none, and says whether it is under way.
    pub fn start(&self) -> bool {
        // SAFETY: this ends the send before its buffer is released.
        let loan = unsafe { Loan::new(self.message()) };
        self.waiter.set_outcome(self.kernel.start_send(loan));
        self.enlist()
    }

    /// Takes a place in the wait queue if a table was full, and says whether it is under way.
    pub fn enlist(&self) -> bool {
        if self.waiter.full_table().is_some() {
            self.kernel.with(|engine| {
                let (sends, link) = engine.outbound(self.peer());
                // SAFETY: a send that has started stays where it is, and the drop takes it out.
                unsafe { sends.enlist(link, &self.waiter) };
            });
        }
        self.waiter.is_waiting() || self.id().is_some()
    }

    pub fn peer(&self) -> Peer<C> {
        self.waiter.message().peer
    }

    fn id(&self) -> Option<Id<C>> {
        if let Ok(Started::Pending(id)) = self.waiter.outcome() { Some(id) } else { None }
    }

    pub fn is_waiting(&self) -> bool {
        self.waiter.is_waiting()
    }

    pub fn is_ready(&self) -> bool {
        let is_draft = self.waiter.message().mode == Mode::Draft;
        !self.waiter.is_waiting()
            && self.id().is_none_or(|id| is_draft || has_send_ended(self.kernel, self.peer(), id))
    }

    /// Asks for it to end with no effect, if it still can.
    pub fn cancel(&self) {
        if self.is_waiting() {
            let _ = self.release();
            self.waiter.set_outcome(Err(End::Cancelled));
            self.kernel.per_core().wake_tasks();
        } else if let Some(id) = self.id() {
            cancel_send(self.kernel, self.peer(), id);
        }
    }

    /// The tag of the confirmation that it has yet to get, if it is ready only since it was spilled.
    pub fn confirmation(&self) -> Option<u32> {
        let id = self.id().filter(|_| self.waiter.message().mode == Mode::Synchronous)?;
        self.kernel.with(|engine| engine.sends().0.confirmation(self.peer(), id))
    }

    /// A future's turn with its send.
    fn poll(&self) {
        self.kernel.with(|engine| {
            if self.waiter.is_waiting() {
                engine.poll_waiting(self.message());
            }
            let (sends, link) = engine.outbound(self.peer());
            if let Some(id) = self.id() {
                // SAFETY: the buffer is valid whenever this is used, and the link is that of its peer.
                sends.poll(link, unsafe { OwnTurn::new(id) });
            }
        });
    }

    /// [`end`](Self::end)s it, and keeps how for the next call of that.
    pub fn settle(&self) -> End {
        let end = self.end();
        self.waiter.set_outcome(if end == End::Done { Ok(Started::Done) } else { Err(end) });
        end
    }

    /// Why it has failed, if it has.
    pub fn failure(&self) -> Option<Error> {
        let end = self.is_ready().then(|| self.settle())?;
        (end != End::Done).then(|| self.error(end))
    }

    /// What its caller is told of a bad `end`.
    pub fn error(&self, end: End) -> Error {
        end.error(Rank::of(self.peer()), 0)
    }

    /// Takes it out of the wait queue, and gives what it holds to the caller.
    pub fn release(&self) -> Result<Started<C>, End> {
        if self.waiter.is_waiting() {
            self.kernel.with(|engine| {
                let (sends, link) = engine.outbound(self.peer());
                sends.delist(link, &self.waiter);
            });
        }
        let outcome = self.waiter.outcome();
        self.waiter.set_outcome(Ok(Started::Done));
        outcome
    }

    /// Ends it, giving it up if it is not ready.
    pub fn end(&self) -> End {
        if matches!(self.waiter.outcome(), Ok(Started::Done)) { End::Done } else { self.let_go() }
    }

    fn let_go(&self) -> End {
        match self.release() {
            Ok(Started::Pending(id)) => finish_send(self.kernel, self.peer(), id),
            Ok(Started::Done) => End::Done,
            Err(end) => end,
        }
    }

    /// The same, for a call that returns how.
    pub fn finish(&self) -> Result<(), Error> {
        self.end().result(Rank::of(self.peer()), 0)
    }
}

impl<C: Config, H: Hal> Operation<C, H> for Sending<'_, C, H> {
    fn kernel(&self) -> &Kernel<C, H> {
        self.kernel
    }

    fn check(&self, _: Moment) -> Check {
        // A pass does all for a send whose buffer is always in reach.
        if self.waiter.message().mode == Mode::Polled {
            self.poll();
        }
        Check::new(self.is_ready(), false)
    }
}

impl<C: Config, H: Hal> Drop for Sending<'_, C, H> {
    fn drop(&mut self) {
        self.end();
    }
}

pub(super) fn has_send_ended<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    peer: Peer<C>,
    id: Id<C>,
) -> bool {
    kernel.with(|engine| {
        let (sends, link) = engine.outbound(peer);
        sends.has_ended(link, id)
    })
}

pub(super) fn cancel_send<C: Config, H: Hal>(kernel: &Kernel<C, H>, peer: Peer<C>, id: Id<C>) {
    kernel.with(|engine| {
        let (sends, link) = engine.outbound(peer);
        sends.cancel(link, id);
    });
}

pub(super) fn finish_send<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    peer: Peer<C>,
    id: Id<C>,
) -> End {
    kernel.with(|engine| {
        let (sends, link) = engine.outbound(peer);
        sends.finish(link, id)
    })
}
