//! One rank's kernel: its storage, the way in to the engine, and the two ways to wait.

mod requests;

use core::cell::{Cell, UnsafeCell};
use core::mem::MaybeUninit;
use core::task::{Context, Poll};
use core::time::Duration;

use moc_hal::{Deadline, Event, Hal, Table, Wait};

pub(crate) use self::requests::{RequestKey, Requests};
use crate::buffer::zero;
use crate::config::{self, Config, Peer};
use crate::engine::{Engine, Pass, PeerState};
use crate::error::{Error, StartError};
use crate::link::window;
use crate::names::Rank;
use crate::port::Port;
use crate::recv::Receive;
use crate::send::{Message, Started};

/// Calls that end at once serve another peer once in so many, unless requests are under way.
const CALLS_BETWEEN_ERRANDS: u8 = 64;

/// The messages that interrupt handlers have left, whatever their number.
pub(crate) trait Deferred<C: Config, H: Hal> {
    /// Sends what there is room for, and says whether that was all.
    fn post(&self, kernel: &Kernel<C, H>) -> bool;
}

/// What a look at a wait's condition has found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Look {
    Pending,
    /// Not yet, but there is more to do without sleeping.
    Again,
    Ready,
}

impl Look {
    #[inline(always)]
    pub fn new(is_ready: bool, again: bool) -> Self {
        match (is_ready, again) {
            (true, _) => Self::Ready,
            (false, true) => Self::Again,
            (false, false) => Self::Pending,
        }
    }

    /// The look at two conditions that must both hold.
    #[inline(always)]
    pub fn and(self, other: Self) -> Self {
        Self::new(self == other && self == Self::Ready, self == Self::Again || other == Self::Again)
    }
}

/// When a wait looks at its condition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    /// Just after a pass over every peer.
    Served,
    /// Just after a sleep. The look's own way to its message is the cheapest, so it comes first.
    Woken,
}

/// The state of one rank, for configuration `C` on the port `H`.
///
/// It is neither `Send` nor `Sync`: tasks that take turns on one core share it through `&self`,
/// and interrupt handlers use an [`InterruptSender`](crate::InterruptSender).
#[repr(C)]
pub struct Kernel<C: Config, H: Hal + 'static> {
    port: Port<C, H>,
    /// How many calls may end at once before one runs an errand, and whom the last one served.
    calls_left: Cell<u8>,
    last_errand: Cell<Peer<C>>,
    /// A bit for each open scope.
    scopes: Cell<u32>,
    outbox: Cell<Option<&'static dyn Deferred<C, H>>>,
    engine: UnsafeCell<Engine<C, H>>,
    requests: Requests<C>,
}

impl<C: Config, H: Hal> Kernel<C, H> {
    /// See [`start`](Self::start). Gives this rank too.
    #[inline(always)]
    pub(crate) fn boot(
        storage: &'static mut MaybeUninit<Self>,
        hal: H,
    ) -> Result<(&'static Self, Peer<C>), StartError> {
        const { config::validate::<C>() };
        let (own, this) = (window::admit::<C, H>(&hal)?, storage.as_mut_ptr());
        // SAFETY: the storage is ours for good. Zeros are valid for the fields that are not written
        // here, and the HAL has been admitted.
        unsafe {
            zero(this);
            (&raw mut (*this).outbox).write(Cell::new(None));
            Port::init(&raw mut (*this).port, hal);
            Engine::init(UnsafeCell::raw_get(&raw const (*this).engine), &(*this).port, own);
            Ok((&*this, own))
        }
    }

    /// The port.
    #[inline(always)]
    pub fn hal(&self) -> &H {
        self.port.hal()
    }

    /// The deadline that is `wait` from now.
    #[inline]
    pub fn after(&self, wait: Duration) -> Deadline {
        self.hal().after(wait)
    }

    /// Does a bounded amount of pending work with every peer, without waiting, and says whether
    /// there was any. Call it now and then from a long computation if requests are under way.
    pub fn progress(&self) -> bool {
        self.with(|engine| engine.progress(Pass::Plain))
    }

    /// Waits until every staged or buffered message has been received. Call it before this rank
    /// stops or restarts. It fails if such a message may have been lost with its peer, unless that
    /// peer's restart has been acknowledged, or if the peer dropped its communicator instead. What a
    /// failed collective sent counts as unreceived until its receiver calls
    /// [`recover`](crate::Communicator::recover).
    ///
    /// A small message that has left in an envelope is not waited for. It outlasts this rank's stop,
    /// but not its restart.
    pub fn flush(&self, deadline: Deadline) -> Result<(), Error> {
        let is_posted = || self.outbox.get().is_none_or(|outbox| outbox.post(self));
        if !self.wait_until(deadline, None, &mut || is_posted() && self.with(Engine::is_flushed)) {
            return Err(Error::TimedOut);
        }
        self.with(Engine::report_undelivered)
    }

    /// This rank's incarnation, which changes at each start.
    pub fn incarnation(&self) -> u32 {
        self.port.incarnation()
    }

    /// How `peer`, a rank in the world, stands now.
    pub fn peer_state(&self, peer: Rank) -> Result<PeerState, Error> {
        let peer = self.peer(peer)?;
        Ok(self.with(|engine| engine.peer_state(peer)))
    }

    /// Gives up on `peer`, as a watchdog does after a missed deadline. Every request that names it
    /// fails, and all that it held is freed. If it is in fact running, it finds itself cut off.
    pub fn declare_failed(&self, peer: Rank) -> Result<(), Error> {
        let peer = self.peer(peer)?;
        self.with(|engine| engine.declare_failed(peer));
        Ok(())
    }

    /// Waits until `peer` is up, or has come back from a restart, and gives its state.
    pub fn wait_for_peer(&self, peer: Rank, deadline: Deadline) -> Result<PeerState, Error> {
        let (key, mut state) = (self.peer(peer)?, PeerState::Absent);
        let is_there =
            self.wait_until(deadline, Some(Wait::Peer { peer: peer.index() }), &mut || {
                state = self.with(|engine| engine.peer_state(key));
                matches!(
                    state,
                    PeerState::Up { .. } | PeerState::Restarted { incarnation: Some(_) }
                )
            });
        if is_there { Ok(state) } else { state.health(peer).and(Err(Error::TimedOut)) }
    }

    /// Accepts that `peer` has restarted, so that traffic with it resumes. Nothing from before is
    /// delivered. It does nothing if the peer is up or absent, and fails if it is cut off.
    ///
    /// Collectives resume after [`Communicator::recover`](crate::Communicator::recover).
    pub fn acknowledge_restart(&self, peer: Rank) -> Result<(), Error> {
        // On its way out, that call drops what the outbox holds for the old boot.
        let PeerState::Restarted { .. } = self.peer_state(peer)?.health(peer)? else {
            return Ok(());
        };
        let peer = self.peer(peer)?;
        self.with(|engine| engine.reopen(peer))
    }

    fn peer(&self, rank: Rank) -> Result<Peer<C>, Error> {
        let peer = Peer::<C>::checked(rank.index()).filter(|_| rank.index() < self.hal().ranks());
        peer.ok_or(Error::NoSuchRank { rank })
    }

    #[inline(always)]
    pub(crate) fn port(&self) -> &Port<C, H> {
        &self.port
    }

    #[inline(always)]
    pub(crate) fn requests(&self) -> &Requests<C> {
        &self.requests
    }

    /// Takes the lowest number that no open scope has.
    #[inline]
    pub(crate) fn open_scope(&self) -> Result<u8, Error> {
        let open = self.scopes.get();
        let number = (0..32).find(|number| open >> number & 1 == 0).ok_or(Error::TooManyScopes)?;
        self.scopes.set(open | 1 << number);
        Ok(number)
    }

    #[inline]
    pub(crate) fn close_scope(&self, number: u8) {
        self.scopes.set(self.scopes.get() & !1u32.wrapping_shl(number.into()));
    }

    /// Has every call post what `outbox` holds on its way out. A kernel has one.
    pub(crate) fn set_outbox(&self, outbox: &'static dyn Deferred<C, H>) -> Result<(), Error> {
        if self.outbox.get().is_some() {
            return Err(Error::Full(Table::Outbox));
        }
        self.outbox.set(Some(outbox));
        Ok(())
    }

    /// Runs `work` on the engine, then sees to failed links and to what handlers left meanwhile.
    /// Neither `work` nor anything that it calls may come back to the kernel.
    #[inline(always)]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut Engine<C, H>) -> R) -> R {
        let result = self.enter(work);
        if self.port.has_chores() {
            self.do_chores();
        }
        result
    }

    /// Runs `work` on the engine, unless that is in use. For a caller with interrupts masked.
    #[inline(always)]
    pub(crate) fn try_enter<R>(&self, work: impl FnOnce(&mut Engine<C, H>) -> R) -> Option<R> {
        (!self.port.is_busy()).then(
            #[inline(always)]
            || self.enter(work),
        )
    }

    #[inline(always)]
    fn enter<R>(&self, work: impl FnOnce(&mut Engine<C, H>) -> R) -> R {
        debug_assert!(!self.port.is_busy(), "the kernel was called from inside the kernel");
        self.port.set_busy(true);
        // SAFETY: the kernel is not `Sync`, neither `work` nor the HAL calls back into it, and an
        // interrupt handler stays out while it is busy.
        let result = work(unsafe { &mut *self.engine.get() });
        self.port.set_busy(false);
        result
    }

    #[cold]
    #[inline(never)]
    fn do_chores(&self) {
        self.port.set_chores(false);
        if self.outbox.get().is_some_and(|outbox| !outbox.post(self)) {
            self.port.set_chores(true);
        }
        self.enter(Engine::reap);
    }

    /// Counts a call with `peer` that has ended at once. Such calls alone would starve the rest.
    #[inline(always)]
    fn count_call(&self, peer: Peer<C>) {
        match self.calls_left.get().checked_sub(1) {
            Some(left) => self.calls_left.set(left),
            None => self.run_errand(peer),
        }
    }

    /// Serves the next peer in turn, so that the cost does not grow with the ranks.
    #[inline(never)]
    fn run_errand(&self, busy: Peer<C>) {
        let peer = self.last_errand.get().next(self.hal().ranks());
        self.last_errand.set(peer);
        self.with(|engine| {
            let has_requests = self.requests.used() != 0 || engine.is_sending();
            self.calls_left.set(if has_requests { 0 } else { CALLS_BETWEEN_ERRANDS - 1 });
            // What `busy` has sent is cheapest to receive where it is.
            if peer != busy || has_requests {
                engine.service(peer, Pass::Plain);
            }
            engine.fetch(C::STEP_BYTES.div_ceil(16));
        });
    }

    /// Starts a send, or fails with no effect.
    ///
    /// # Safety
    ///
    /// As for [`Engine::send`].
    #[inline(never)]
    pub(crate) unsafe fn start_send(&self, message: &Message<C>) -> Result<Started<C>, Error> {
        // SAFETY: the caller's promise.
        let started = self.with(
            #[inline(always)]
            |engine| unsafe { engine.send(message) },
        );
        if let Ok(Started::Done | Started::InSlot) = started {
            self.count_call(message.peer);
        }
        started
    }

    /// Starts a receive or moves it along, and says whether to look again without sleeping.
    ///
    /// # Safety
    ///
    /// As for [`Engine::poll_receive`].
    #[inline(never)]
    pub(crate) unsafe fn poll_receive(&self, op: &Receive<C>) -> bool {
        // SAFETY: the caller's promise.
        let moved = self.with(
            #[inline(always)]
            |engine| unsafe { engine.poll_receive(op) },
        );
        if moved {
            self.count_call(op.peer());
        }
        moved
    }

    /// Makes progress, sleeping when there is none to make, until a look is ready or the deadline
    /// passes. The caller has had a first look. A deadline that has passed still allows one pass.
    #[inline(always)]
    pub(crate) fn wait(
        &self,
        deadline: Deadline,
        why: Option<Wait>,
        mut look: impl FnMut(Moment) -> Look,
    ) -> bool {
        let (mut idle, mut moment) = (1, Moment::Woken);
        loop {
            moment = match self.pause(&mut idle, moment, deadline, why) {
                Some(moment) => moment,
                None => return false,
            };
            match look(moment) {
                Look::Ready => return true,
                Look::Again => idle = 1,
                Look::Pending => {}
            }
        }
    }

    /// What a wait does between two looks: a pass, or a sleep if the last one was armed and found
    /// nothing. `idle` counts the looks in vain, and is 0 when it is time to sleep.
    #[inline]
    fn pause(
        &self,
        idle: &mut u32,
        last: Moment,
        deadline: Deadline,
        why: Option<Wait>,
    ) -> Option<Moment> {
        let hal = self.hal();
        if last == Moment::Served && deadline.has_passed(hal) {
            return None;
        }
        if *idle == 0 {
            self.sleep(deadline, why);
            *idle = 1;
            return Some(Moment::Woken);
        }
        let spins = hal.spin(*idle);
        if !spins {
            hal.arm();
        }
        let moved = self
            .with(|engine| engine.progress(if spins { Pass::Plain } else { Pass::BeforeSleep }));
        *idle = match (moved, spins) {
            (true, _) => 1,
            (false, true) => idle.saturating_add(1),
            (false, false) => 0,
        };
        Some(Moment::Served)
    }

    #[inline(always)]
    fn sleep(&self, deadline: Deadline, why: Option<Wait>) {
        if H::TRACES {
            self.with(|engine| {
                why.into_iter().for_each(|why| self.port.trace(|| Event::Waiting(why)));
                engine.trace_waits();
                self.port.trace(|| Event::Sleeping);
            });
        }
        self.hal().sleep(deadline);
        if H::TRACES {
            self.with(|_| self.port.trace(|| Event::Woke));
        }
    }

    /// [`wait`](Self::wait) for a plain condition, which may call the kernel.
    pub(crate) fn wait_until(
        &self,
        deadline: Deadline,
        why: Option<Wait>,
        is_ready: &mut dyn FnMut() -> bool,
    ) -> bool {
        is_ready() || self.wait(deadline, why, |_| Look::new(is_ready(), false))
    }

    /// One poll of a future.
    #[inline(always)]
    pub(crate) fn poll(
        &self,
        task: &Context<'_>,
        mut look: impl FnMut(Moment) -> Look,
    ) -> Poll<()> {
        if look(Moment::Woken) == Look::Ready {
            return Poll::Ready(());
        }
        // From here on every ring wakes the task, so nothing after the pass below is missed.
        self.hal().register_waker(task.waker());
        let moved = self.with(|engine| engine.progress(Pass::Audit));
        match look(Moment::Served) {
            Look::Ready => return Poll::Ready(()),
            Look::Pending if !moved => {}
            _ => task.waker().wake_by_ref(),
        }
        Poll::Pending
    }
}
