//! A send that its caller waits for.

use moc_hal::Hal;

use super::Operation;
use crate::config::{Config, Id, Peer};

use crate::error::Error;
use crate::kernel::{Kernel, Look, Moment};
use crate::send::{Message, Mode, Started, Waiter};

/// A send that could not end as it started.
pub(crate) struct Sending<'a, C: Config, H: Hal + 'static> {
    kernel: &'a Kernel<C, H>,
    waiter: Waiter<C>,
}

impl<'a, C: Config, H: Hal> Sending<'a, C, H> {
    /// # Safety
    ///
    /// `started` is what the kernel's `send` has just given for `message`, whose buffer stays as that
    /// needs. This does not move between [`enlist`](Self::enlist) and its drop.
    #[inline(always)]
    pub unsafe fn new(
        kernel: &'a Kernel<C, H>,
        message: &Message<C>,
        started: Result<Started<C>, Error>,
    ) -> Self {
        Self { kernel, waiter: Waiter::new(message, started) }
    }

    /// Takes a place in line if a table was full, and says whether it is under way.
    pub fn enlist(&self) -> bool {
        if let Err(Error::Full(_)) = self.waiter.outcome() {
            self.kernel.with(|engine| {
                let (sends, link) = engine.outbound(self.peer());
                // SAFETY: what `new` was promised, and the drop takes it out.
                unsafe { sends.enlist(link, &self.waiter) };
            });
        }
        self.waiter.is_in_line() || self.id().is_some()
    }

    #[inline(always)]
    pub fn peer(&self) -> Peer<C> {
        self.waiter.message().peer
    }

    #[inline(always)]
    fn id(&self) -> Option<Id<C>> {
        if let Ok(Started::Pending(id)) = self.waiter.outcome() { Some(id) } else { None }
    }

    pub fn is_in_line(&self) -> bool {
        self.waiter.is_in_line()
    }

    pub fn is_ready(&self) -> bool {
        let is_draft = self.waiter.message().mode == Mode::Draft;
        !self.waiter.is_in_line()
            && self.id().is_none_or(|id| is_draft || has_send_ended(self.kernel, self.peer(), id))
    }

    /// A future's turn with its send.
    #[inline(never)]
    fn poll(&self) {
        // SAFETY: what `new` was promised, and this is its caller's turn.
        self.kernel.with(|engine| unsafe {
            if self.waiter.is_in_line() {
                engine.poll_line(&self.waiter);
            }
            let (sends, link) = engine.outbound(self.peer());
            self.id().into_iter().for_each(|id| sends.poll(link, id));
        });
    }

    /// Why it has failed, if it has.
    pub fn failure(&self) -> Option<Error> {
        if self.is_ready() {
            let result = self.finish();
            self.waiter.set_outcome(result.map(|()| Started::Done));
            return result.err();
        }
        None
    }

    /// Takes it out of the line, and gives what it holds to the caller.
    pub fn release(&self) -> Result<Started<C>, Error> {
        if self.waiter.is_in_line() {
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
    #[inline(never)]
    pub fn finish(&self) -> Result<(), Error> {
        match self.release()? {
            Started::Pending(id) => finish_send(self.kernel, self.peer(), id),
            Started::Done => Ok(()),
        }
    }
}

impl<C: Config, H: Hal> Operation<C, H> for Sending<'_, C, H> {
    #[inline(always)]
    fn kernel(&self) -> &Kernel<C, H> {
        self.kernel
    }

    #[inline(always)]
    fn look(&self, _: Moment) -> Look {
        // A pass does all for a send whose buffer is always in reach.
        if self.waiter.message().mode == Mode::Polled {
            self.poll();
        }
        Look::new(self.is_ready(), false)
    }
}

impl<C: Config, H: Hal> Drop for Sending<'_, C, H> {
    fn drop(&mut self) {
        if !matches!(self.waiter.outcome(), Ok(Started::Done)) {
            let _ = self.finish();
        }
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

pub(super) fn finish_send<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    peer: Peer<C>,
    id: Id<C>,
) -> Result<(), Error> {
    kernel.with(|engine| {
        let (sends, link) = engine.outbound(peer);
        sends.finish(link, id)
    })
}
