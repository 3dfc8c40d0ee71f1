//! A send or receive that somebody waits for, from its start to its end.
//!
//! [`Sending`] and [`Receiving`] lie in a caller's frame or a pinned future, and dropping one gives
//! it up, so its buffer is free afterwards even on unwinding. A [`Handle`] names a request, whose
//! state lies in the kernel's tables.

use core::future::poll_fn;

use moc_hal::{Deadline, Event, Hal, Table};

use crate::capacity::Capacity;
use crate::config::{Config, Id, Peer};
use crate::engine::Patience;
use crate::error::Error;
use crate::kernel::{Kernel, Look, Moment, RequestKey};
use crate::names::{Owner, Status};
use crate::port::Progress;
use crate::recv::{Miss, Receive, State, Target};
use crate::send::{Message, Mode, Started, Waiter};

/// Something that a blocking call or a future waits for.
pub(crate) trait Operation<C: Config, H: Hal + 'static> {
    fn kernel(&self) -> &Kernel<C, H>;

    /// Moves it along in its own caller's turn.
    fn look(&self, moment: Moment) -> Look;

    /// Says whether it is behind an idle future, and overtakes that if it was at the last poll too.
    fn hurry(&self, patience: &mut Patience) -> bool;

    /// A look from a future's poll.
    #[inline(always)]
    fn attend(&self, moment: Moment, patience: &mut Patience) -> Look {
        match self.look(moment) {
            Look::Pending if moment == Moment::Served => Look::new(false, self.hurry(patience)),
            look => look,
        }
    }

    /// Waits until it is ready or the deadline passes, after a first look.
    #[inline(always)]
    fn block(&self, deadline: Deadline) -> bool {
        self.kernel().wait(
            deadline,
            None,
            #[inline(always)]
            |moment| self.look(moment),
        )
    }

    /// Waits until it is ready, as a future. `has_looked` says that it has only just started.
    #[inline(always)]
    fn ready(&self, has_looked: bool) -> impl Future<Output = ()> {
        let (mut patience, mut has_looked) = (Patience::default(), has_looked);
        poll_fn(
            #[inline(always)]
            move |task| {
                let has_looked = core::mem::take(&mut has_looked);
                self.kernel().poll(
                    task,
                    has_looked,
                    #[inline(always)]
                    |moment| self.attend(moment, &mut patience),
                )
            },
        )
    }
}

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
        message: Message<C>,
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

    pub fn is_ready(&self) -> bool {
        let is_draft = self.waiter.message().mode == Mode::Draft;
        !self.waiter.is_in_line()
            && self.id().is_none_or(|id| is_draft || has_send_ended(self.kernel, self.peer(), id))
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

    #[inline(never)]
    fn look(&self, moment: Moment) -> Look {
        if self.is_ready() {
            return Look::Ready;
        }
        // A pass does all for a send that has an ID and whose buffer is always in reach.
        let needs_turn = self.waiter.is_in_line() || self.waiter.message().mode == Mode::Polled;
        // SAFETY: what `new` was promised, and this is its caller's turn.
        let moved = (needs_turn || moment == Moment::Woken)
            && self.kernel.with(|engine| unsafe { engine.poll_send(&self.waiter) });
        Look::new(moved && self.is_ready(), false)
    }

    fn hurry(&self, patience: &mut Patience) -> bool {
        self.kernel.with(|engine| match self.id() {
            Some(id) => engine.hurry_send(self.peer(), id, patience),
            None => self.waiter.is_in_line() && engine.hurry_waiter(&self.waiter, patience),
        })
    }
}

impl<C: Config, H: Hal> Drop for Sending<'_, C, H> {
    fn drop(&mut self) {
        if !matches!(self.waiter.outcome(), Ok(Started::Done)) {
            let _ = self.finish();
        }
    }
}

fn has_send_ended<C: Config, H: Hal>(kernel: &Kernel<C, H>, peer: Peer<C>, id: Id<C>) -> bool {
    kernel.with(|engine| {
        let (sends, link) = engine.outbound(peer);
        sends.has_ended(link, id)
    })
}

fn finish_send<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    peer: Peer<C>,
    id: Id<C>,
) -> Result<(), Error> {
    kernel.with(|engine| {
        let (sends, link) = engine.outbound(peer);
        sends.finish(link, id)
    })
}

/// A receive, wherever it lies. Holding one proves that it is this kernel's, that it stays where
/// it is until it has ended, and that its buffer is valid whenever this is used.
pub(crate) struct Received<'a, C: Config, H: Hal + 'static> {
    kernel: &'a Kernel<C, H>,
    op: &'a Receive<C>,
}

impl<C: Config, H: Hal> Received<'_, C, H> {
    /// Its own caller's turn, unless it is ready.
    #[cfg_attr(for_speed, inline(always))]
    fn turn(&self) -> Progress {
        let Self { kernel, op } = *self;
        // SAFETY: see the type's doc.
        unsafe {
            let mut miss = Miss::Other;
            if op.is_unmatched() && op.target() != Target::View {
                let Err(found) = kernel.receive_now(&op.filter(), op.buffer(), Some(op)) else {
                    return Progress::empty();
                };
                miss = found;
            }
            if op.is_ready() { Progress::empty() } else { kernel.go_on(op, miss) }
        }
    }

    #[inline(never)]
    fn turn_out_of_line(self) -> Progress {
        self.turn()
    }

    /// Ends it, giving it up if it has not ended.
    #[inline(always)]
    pub fn finish(&self) -> Result<(), Error> {
        if self.op.is_whole() { Ok(()) } else { Self::fail(self.kernel, self.op) }
    }

    #[cold]
    #[inline(never)]
    fn fail(kernel: &Kernel<C, H>, op: &Receive<C>) -> Result<(), Error> {
        op.result().unwrap_or_else(|| {
            kernel.with(|engine| {
                // SAFETY: see the type's doc.
                unsafe { engine.give_up(op) };
                Err(engine.silence(op.filter().named()))
            })
        })
    }
}

impl<C: Config, H: Hal> Operation<C, H> for Received<'_, C, H> {
    #[inline(always)]
    fn kernel(&self) -> &Kernel<C, H> {
        self.kernel
    }

    #[inline(always)]
    fn look(&self, moment: Moment) -> Look {
        let more = match moment {
            // A pass has looked for its message.
            Moment::Served if self.op.is_posted() => return Look::Pending,
            Moment::Served => Self { ..*self }.turn_out_of_line(),
            Moment::Woken => self.turn(),
        } == Progress::MORE;
        Look::new(self.op.is_ready(), more)
    }

    #[inline(always)]
    fn hurry(&self, patience: &mut Patience) -> bool {
        // SAFETY: see the type's doc.
        self.op.state() == State::Chunking
            && self.kernel.with(|engine| unsafe { engine.hurry_receive(self.op, patience) })
    }
}

/// A receive in its caller's memory.
pub(crate) struct Receiving<'a, C: Config, H: Hal + 'static> {
    kernel: &'a Kernel<C, H>,
    op: Receive<C>,
}

impl<'a, C: Config, H: Hal> Receiving<'a, C, H> {
    /// The receive starts at its first look, or with [`start`](Self::start).
    ///
    /// # Safety
    ///
    /// It is new, and its buffer is valid as its target says until this is dropped. This does not
    /// move between its first look and its drop.
    #[inline(always)]
    pub unsafe fn new(kernel: &'a Kernel<C, H>, op: Receive<C>) -> Self {
        Self { kernel, op }
    }

    #[inline(always)]
    pub fn kernel(&self) -> &'a Kernel<C, H> {
        self.kernel
    }

    #[inline(always)]
    pub fn op(&self) -> &Receive<C> {
        &self.op
    }

    #[inline(always)]
    pub fn get(&self) -> Received<'_, C, H> {
        Received { kernel: self.kernel, op: &self.op }
    }

    /// Starts a receive that has just had this `miss`, and says whether it is ready.
    #[inline(always)]
    pub fn start(&self, miss: Miss) -> bool {
        // SAFETY: what `new` was promised.
        unsafe { self.kernel.go_on(&self.op, miss) };
        self.op.is_ready()
    }

    /// The same, and then waits until it is ready or the deadline passes.
    #[inline(always)]
    pub fn run(&self, miss: Miss, deadline: Deadline) {
        if !self.start(miss) {
            self.get().block(deadline);
        }
    }
}

impl<C: Config, H: Hal> Drop for Receiving<'_, C, H> {
    fn drop(&mut self) {
        if !self.op.has_ended() {
            let _ = self.get().finish();
        }
    }
}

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
    ///
    /// # Safety
    ///
    /// The buffer stays valid, and unchanged, until the request is finished.
    #[inline(always)]
    pub unsafe fn send<H: Hal>(kernel: &Kernel<C, H>, message: &Message<C>) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        Ok(match unsafe { kernel.send(message) }? {
            Started::Pending(id) => Self::Send(message.peer, id),
            _ => Self::Sent,
        })
    }

    /// Starts a new receive as a request, or fails with no effect.
    ///
    /// # Safety
    ///
    /// The buffer stays valid for writes, and is left alone, until the request is finished.
    #[inline(always)]
    pub unsafe fn receive<H: Hal>(
        kernel: &Kernel<C, H>,
        op: Receive<C>,
        owner: Owner,
    ) -> Result<Self, Error> {
        let requests = kernel.requests();
        let key = requests.insert(op, owner).ok_or(Error::Full(Table::Receives))?;
        if H::TRACES {
            let (table, used, capacity) = (Table::Receives, requests.used(), C::Receives::N);
            kernel.with(|_| kernel.port().trace(|| Event::Level { table, used, capacity }));
        }
        // SAFETY: the caller's promise, and the entry was just taken.
        unsafe {
            let op = requests.get(key);
            Received { kernel, op }.turn();
            if let (State::Failed(_), None, Some(Err(lost))) = (op.state(), op.entry(), op.result())
            {
                requests.remove(key);
                return Err(lost);
            }
        }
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
    #[inline(always)]
    pub unsafe fn on<H: Hal>(self, kernel: &Kernel<C, H>) -> Running<'_, C, H> {
        Running { kernel, handle: self }
    }
}

/// A request that is not finished.
pub(crate) struct Running<'a, C: Config, H: Hal + 'static> {
    kernel: &'a Kernel<C, H>,
    handle: Handle<C>,
}

impl<C: Config, H: Hal> Running<'_, C, H> {
    #[inline(always)]
    fn receive(&self, key: RequestKey<C>) -> Received<'_, C, H> {
        // SAFETY: the request is not finished, so it has its entry.
        Received { kernel: self.kernel, op: unsafe { self.kernel.requests().get(key) } }
    }

    /// Whether [`finish`](Self::finish) would give its natural end. It makes no progress.
    pub fn has_ended(&self) -> bool {
        match self.handle {
            Handle::Sent => true,
            Handle::Send(peer, id) => has_send_ended(self.kernel, peer, id),
            Handle::Receive(key) => self.receive(key).op.has_ended(),
        }
    }

    /// Asks for it to end with no effect, if it still can.
    pub fn cancel(&self) {
        self.kernel.with(|engine| match self.handle {
            Handle::Send(peer, id) => {
                let (sends, link) = engine.outbound(peer);
                sends.cancel(link, id);
            }
            Handle::Receive(key) if self.receive(key).op.is_unmatched() => {
                // SAFETY: the request is this kernel's.
                unsafe { engine.give_up(self.receive(key).op) };
                self.kernel.port().wake_tasks();
            }
            _ => {}
        });
    }

    /// Waits for its end, or gives it up at the deadline.
    #[inline(never)]
    pub fn wait(self, deadline: Deadline, status: &mut Status) -> Result<(), Error> {
        if self.look(Moment::Woken) != Look::Ready {
            self.block(deadline);
        }
        self.finish(status)
    }

    /// Ends it, giving it up if need be, and releases its buffer. A receive that has consumed a
    /// message fills in `status`, with the source as a rank in the world.
    pub fn finish(self, status: &mut Status) -> Result<(), Error> {
        match self.handle {
            Handle::Sent => Ok(()),
            Handle::Send(peer, id) => finish_send(self.kernel, peer, id),
            Handle::Receive(key) => {
                let receive = self.receive(key);
                let result = receive.finish();
                *status = receive.op.status();
                // SAFETY: it has ended, and this was its entry.
                unsafe { self.kernel.requests().remove(key) };
                result
            }
        }
    }
}

impl<C: Config, H: Hal> Operation<C, H> for Running<'_, C, H> {
    #[inline(always)]
    fn kernel(&self) -> &Kernel<C, H> {
        self.kernel
    }

    #[inline(always)]
    fn look(&self, moment: Moment) -> Look {
        match self.handle {
            Handle::Receive(key) => self.receive(key).look(moment),
            _ => Look::new(self.has_ended(), false),
        }
    }

    fn hurry(&self, patience: &mut Patience) -> bool {
        match self.handle {
            Handle::Sent => false,
            Handle::Send(peer, id) => {
                self.kernel.with(|engine| engine.hurry_send(peer, id, patience))
            }
            Handle::Receive(key) => self.receive(key).hurry(patience),
        }
    }
}
