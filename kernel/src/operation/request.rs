//! A request: a send or a receive whose state lies in the kernel's tables.

use moc_hal::{Deadline, Event, Hal, Table};

use super::Operation;
use super::receive::Received;
use super::send::{cancel_send, finish_send, has_send_ended};
use crate::capacity::Capacity;
use crate::config::{Config, Id, Peer};
use crate::error::Error;
use crate::kernel::{Check, Kernel, Moment, RequestKey};
use crate::names::{Owner, Rank, Status};
use crate::recv::Receive;
use crate::send::{Loan, Started};

/// Names a request from its start until it is finished.
pub(crate) enum Handle<C: Config> {
    /// A send that ended as it started, and holds nothing.
    Sent,
    Send(Peer<C>, Id<C>),
    Receive(RequestKey<C>),
}

impl<C: Config> Clone for Handle<C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config> Copy for Handle<C> {}

impl<C: Config> Handle<C> {
    /// Starts a send as a request, or fails with no effect.
    #[cfg_attr(for_speed, inline(always))]
    pub fn send<H: Hal>(kernel: &Kernel<C, H>, loan: Loan<'_, C>) -> Result<Self, Error> {
        let message = loan.message();
        // `Kernel::send` spelt out, since the early return has to be inlined here and that is not.
        if kernel.send_now(message, false) {
            return Ok(Self::Sent);
        }
        kernel
            .start_send(loan)
            .map(|it| Self::started(message.peer, it))
            .map_err(|end| end.error(Rank::of(message.peer), 0))
    }

    pub fn started(peer: Peer<C>, started: Started<C>) -> Self {
        if let Started::Pending(id) = started { Self::Send(peer, id) } else { Self::Sent }
    }

    /// Starts a new receive as a request, or fails with no effect.
    ///
    /// # Safety
    ///
    /// The buffer stays valid for writes, and is left alone, until the request is finished.
    #[cfg_attr(for_speed, inline(always))]
    pub unsafe fn receive<H: Hal>(
        kernel: &Kernel<C, H>,
        op: Receive<C>,
        owner: Owner,
    ) -> Result<Self, Error> {
        let requests = kernel.requests();
        let key = requests.insert(op, owner).ok_or(Error::Full(Table::Receives))?;
        let (table, used, capacity) = (Table::Receives, requests.used(), C::Receives::N);
        kernel.trace(Event::Level { table, used, capacity });
        // SAFETY: the buffer stays valid until the request is finished. The entry was just taken, so its
        // receive is new, and one that fails to begin has ended.
        unsafe {
            Received::new(kernel, requests.get(key))
                .begin()
                .inspect_err(|_| requests.remove(key))?
        };
        Ok(Self::Receive(key))
    }

    /// The request of `owner` that follows `last` in the tables, or the first.
    pub fn next_of<H: Hal>(
        kernel: &Kernel<C, H>,
        owner: Owner,
        last: Option<Self>,
    ) -> Option<Self> {
        let (first_peer, mut start) = match last {
            Some(Self::Receive(key)) => {
                return kernel.requests().owned_by(owner, key.index() + 1).map(Self::Receive);
            }
            Some(Self::Send(peer, id)) => (peer.index(), id.index() + 1),
            _ => (0, 0),
        };
        let send = kernel.with(|engine| {
            engine.peers().skip(first_peer).find_map(|peer| {
                let id =
                    engine.outbound(peer).0.owned_by(owner, peer, core::mem::take(&mut start))?;
                Some(Self::Send(peer, id))
            })
        });
        send.or_else(|| kernel.requests().owned_by(owner, 0).map(Self::Receive))
    }

    /// # Safety
    ///
    /// The request is this kernel's, and is not finished while the result is used, except by that.
    pub unsafe fn on<H: Hal>(self, kernel: &Kernel<C, H>) -> Running<'_, C, H> {
        Running { kernel, handle: self }
    }
}

/// Holding one proves that its request is this kernel's and is not finished. Finishing consumes it.
pub(crate) struct Running<'a, C: Config, H: Hal + 'static> {
    kernel: &'a Kernel<C, H>,
    handle: Handle<C>,
}

impl<'a, C: Config, H: Hal> Running<'a, C, H> {
    /// See [`Handle::send`].
    pub fn send(kernel: &'a Kernel<C, H>, loan: Loan<'_, C>) -> Result<Self, Error> {
        Ok(Self { kernel, handle: Handle::send(kernel, loan)? })
    }

    fn receive(&self, key: RequestKey<C>) -> Received<'_, C, H> {
        // SAFETY: the request is not finished, so it has its entry.
        unsafe { Received::new(self.kernel, self.kernel.requests().get(key)) }
    }

    /// Whether [`finish`](Self::finish) would give its natural end. It makes no progress.
    pub fn has_ended(&self) -> bool {
        match self.handle {
            Handle::Sent => true,
            Handle::Send(peer, id) => has_send_ended(self.kernel, peer, id),
            Handle::Receive(key) => self.receive(key).has_ended(),
        }
    }

    /// Asks for it to end with no effect, if it still can.
    pub fn cancel(&self) {
        match self.handle {
            Handle::Sent => {}
            Handle::Send(peer, id) => cancel_send(self.kernel, peer, id),
            Handle::Receive(key) => self.receive(key).cancel(),
        }
    }

    /// Waits for its end, or gives it up at the deadline.
    pub fn wait(self, deadline: Deadline, status: &mut Status) -> Result<(), Error> {
        if self.check(Moment::Woken) != Check::Ready {
            self.block(deadline);
        }
        self.finish(status)
    }

    /// Ends it, giving it up if need be, and releases its buffer. A receive that has consumed a
    /// message fills in `status`, with the source as a rank in the world.
    #[cfg_attr(for_speed, inline(always))]
    pub fn finish(self, status: &mut Status) -> Result<(), Error> {
        match self.handle {
            Handle::Sent => Ok(()),
            Handle::Send(peer, id) => finish_send(self.kernel, peer, id).result(Rank::of(peer), 0),
            Handle::Receive(key) => {
                let receive = self.receive(key);
                let result = receive.finish();
                *status = receive.op().status();
                // SAFETY: it has ended, and this was its entry.
                unsafe { self.kernel.requests().remove(key) };
                result
            }
        }
    }
}

impl<C: Config, H: Hal> Operation<C, H> for Running<'_, C, H> {
    fn kernel(&self) -> &Kernel<C, H> {
        self.kernel
    }

    #[inline(always)]
    fn check(&self, moment: Moment) -> Check {
        match self.handle {
            Handle::Receive(key) => self.receive(key).check(moment),
            _ => Check::new(self.has_ended(), false),
        }
    }
}
