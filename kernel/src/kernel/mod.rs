//! One rank's kernel: its storage, and the way in to the engine.

mod early;
mod requests;
#[deny(unsafe_code)]
mod wait;

use core::cell::{Cell, UnsafeCell};
use core::mem::MaybeUninit;
use core::time::Duration;

use moc_hal::{Deadline, Hal, Table, Wait};

pub(crate) use self::early::{Call, GoOn, Outcome};
pub(crate) use self::requests::{RequestKey, Requests};
pub(crate) use self::wait::{Age, Check, Moment};
use crate::buffer::zero;
use crate::config::{self, Config, Peer, Tagged, is_tagged};
use crate::engine::{Engine, Pass, PeerState};
use crate::error::{End, Error, StartError};
use crate::link::window;
use crate::names::Rank;
use crate::per_core::{PerCore, Progress};
use crate::recv::{Fillable, Miss, State, Unposted};
use crate::send::{Flush, Loan, Started};

/// One call in so many serves another peer: with no request under way, and with one.
const CALLS_BETWEEN_PEERS: [u8; 2] = [128, 8];

/// The messages that interrupt handlers have left, whatever their number.
pub(crate) trait Deferred<C: Config, H: Hal> {
    /// Sends what there is room for, and says whether that was all.
    fn post(&self, kernel: &Kernel<C, H>) -> bool;
}

/// A call that is linked only by whatever asks for it.
type Later<C, H> = Tagged<Cell<Option<fn(&Kernel<C, H>)>>, C>;

/// The state of one rank, for configuration `C` on the port `H`.
///
/// It is neither `Send` nor `Sync`: tasks that take turns on one core share it through `&self`,
/// and interrupt handlers use an [`InterruptSender`](crate::InterruptSender).
#[repr(C)]
pub struct Kernel<C: Config, H: Hal + 'static> {
    per_core: PerCore<C, H>,
    /// How many calls may end at once before one serves another peer, and whom the last one served.
    calls_left: Cell<u8>,
    last_served: Cell<Peer<C>>,
    futures_in_a_row: Cell<u8>,
    /// A bit for each open scope.
    scopes: Tagged<Cell<u32>, C>,
    outbox: Tagged<Cell<Option<&'static dyn Deferred<C, H>>>, C>,
    /// Set from the first declaration in the annex until the first tagged message or wait.
    announce: Later<C, H>,
    engine: UnsafeCell<Engine<C, H>>,
    requests: Tagged<Requests<C>, C>,
}

/// Fails the build if `C` has no tagged messages.
fn assert_tagged<C: Config>() {
    const {
        assert!(
            is_tagged::<C>(),
            "tagged messages and collectives need tables, and this configuration has Ids: 0"
        );
    }
}

/// Makes `work` part of a tagged call.
fn tagged<C: Config, H: Hal + 'static, R>(
    work: impl FnOnce(&mut Engine<C, H>) -> R,
) -> impl FnOnce(&mut Engine<C, H>) -> R {
    assert_tagged::<C>();
    |engine| {
        engine.hook_up();
        work(engine)
    }
}

impl<C: Config, H: Hal> Kernel<C, H> {
    /// See [`start`](Self::start). Gives this rank too.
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
            (&raw mut (*this).outbox).write(Tagged::<_, C>::new(Cell::new(None)));
            PerCore::init(&raw mut (*this).per_core, hal);
            Engine::init(UnsafeCell::raw_get(&raw const (*this).engine), &(*this).per_core, own);
            (*this).enter_links(|engine| engine.peers().for_each(|peer| engine.keep_link(peer)));
            Ok((&*this, own))
        }
    }

    /// The port.
    pub fn hal(&self) -> &H {
        self.per_core.hal()
    }

    /// The deadline that is `wait` from now.
    pub fn after(&self, wait: Duration) -> Deadline {
        self.hal().after(wait)
    }

    /// Does a bounded amount of pending work with every peer, without waiting, and says whether
    /// there was any. Call it now and then from a long computation if requests are under way.
    ///
    /// Where there are tables for tagged messages it serves those, and so links their code.
    pub fn progress(&self) -> bool {
        let moved = self.with_links(|engine| {
            if is_tagged::<C>() {
                engine.hook_up();
            }
            engine.tend_all(Pass::Plain)
        });
        !moved.is_empty()
    }

    /// Waits until every message whose send has succeeded has been received. Call it before this rank
    /// restarts. It fails, once for each peer, if one was not seen to be received before its peer was
    /// lost, or if the peer dropped its communicator instead. Only
    /// [`acknowledge_restart`](Self::acknowledge_restart) forgets such a loss. What a
    /// failed collective sent counts as unreceived until its receiver calls
    /// [`recover`](crate::Communicator::recover).
    pub fn flush(&self, deadline: Deadline) -> Result<(), Error> {
        self.wait_for_receivers(Flush::All, deadline)
    }

    /// [`flush`](Self::flush) for a rank that is about to stop for good. It leaves out the messages
    /// that fit an envelope, since their receivers can get those afterwards.
    pub fn flush_to_stop(&self, deadline: Deadline) -> Result<(), Error> {
        self.wait_for_receivers(Flush::BeforeStop, deadline)
    }

    fn wait_for_receivers(&self, flush: Flush, deadline: Deadline) -> Result<(), Error> {
        // It is no tagged call, so that a program may always end with it.
        if const { !is_tagged::<C>() } || !self.is_hooked_up() {
            return Ok(());
        }
        let is_posted = || self.outbox.get().is_none_or(|outbox| outbox.post(self));
        let is_flushed = &mut || is_posted() && self.with_links(|engine| engine.is_flushed(flush));
        if !self.wait_for(deadline, None, is_flushed) {
            return Err(Error::TimedOut);
        }
        self.with_links(|engine| engine.report_undelivered(flush))
    }

    /// This rank's incarnation, which changes at each start.
    pub fn incarnation(&self) -> u32 {
        self.per_core.incarnation()
    }

    /// How `peer`, a rank in the world, stands now.
    pub fn peer_state(&self, peer: Rank) -> Result<PeerState, Error> {
        let peer = self.peer(peer)?;
        Ok(self.with_links(|engine| engine.peer_state(peer)))
    }

    /// The [`APP_VERSION`](Config::APP_VERSION) of `peer`. It fails unless that rank is up.
    pub fn peer_version(&self, peer: Rank) -> Result<u32, Error> {
        self.peer_state(peer)?;
        let peer = self.peer(peer)?;
        self.with_links(|engine| engine.link_mut(peer).version())
    }

    /// Gives up on `peer`, as a watchdog does after a missed deadline. Every request that names it
    /// fails, and all that it held is freed. If it is in fact running, it finds itself cut off.
    pub fn declare_failed(&self, peer: Rank) -> Result<(), Error> {
        let peer = self.peer(peer)?;
        self.with_links(|engine| engine.declare_failed(peer));
        Ok(())
    }

    /// Waits until `peer` is up, or has come back from a restart, and gives its state.
    pub fn wait_for_peer(&self, peer: Rank, deadline: Deadline) -> Result<PeerState, Error> {
        let (key, mut state) = (self.peer(peer)?, PeerState::Absent);
        let is_there =
            self.wait_for(deadline, Some(Wait::Peer { peer: peer.index() }), &mut || {
                state = self.with_links(|engine| engine.peer_state(key));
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
        self.with_links(|engine| engine.reopen(peer));
        Ok(())
    }

    pub(crate) fn peer(&self, rank: Rank) -> Result<Peer<C>, Error> {
        let peer = Peer::<C>::checked(rank.index()).filter(|_| rank.index() < self.hal().ranks());
        peer.ok_or(Error::NoSuchRank { rank })
    }

    pub(crate) fn per_core(&self) -> &PerCore<C, H> {
        &self.per_core
    }

    pub(crate) fn requests(&self) -> &Requests<C> {
        &self.requests
    }

    /// How many futures have started since one let other tasks run.
    pub(crate) fn futures_in_a_row(&self) -> &Cell<u8> {
        &self.futures_in_a_row
    }

    /// Takes the lowest number that no open scope has.
    pub(crate) fn open_scope(&self) -> Result<u8, Error> {
        let open = self.scopes.get();
        let number = (0..32).find(|number| open >> number & 1 == 0).ok_or(Error::TooManyScopes)?;
        self.scopes.set(open | 1 << number);
        Ok(number)
    }

    pub(crate) fn close_scope(&self, number: u8) {
        self.scopes.set(self.scopes.get() & !1u32.wrapping_shl(number.into()));
    }

    /// Has every call post what `outbox` holds on its way out. A kernel has one.
    pub(crate) fn set_outbox(&self, outbox: &'static dyn Deferred<C, H>) -> Result<(), Error> {
        if self.outbox.get().is_some() {
            return Err(Error::Full(Table::Outbox));
        }
        self.outbox.set(Some(outbox));
        // A handler's message may be the first, and may have to be left here.
        self.with(|_| {});
        Ok(())
    }

    /// Runs `work` on the engine, then sees to failed links and to what handlers left meanwhile.
    /// Neither `work` nor anything that it calls may come back to the kernel.
    #[inline(always)]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut Engine<C, H>) -> R) -> R {
        let result = self.enter_links(tagged(work));
        self.catch_up();
        result
    }

    /// The same for work that is no tagged call.
    pub(crate) fn with_links<R>(&self, work: impl FnOnce(&mut Engine<C, H>) -> R) -> R {
        let result = self.enter_links(work);
        self.catch_up();
        result
    }

    fn catch_up(&self) {
        if self.per_core.has_deferred_work.get() {
            self.run_deferred_work();
        }
    }

    /// Runs `work` on the engine, unless that is in use. For a caller with interrupts masked.
    pub(crate) fn try_enter<R>(&self, work: impl FnOnce(&mut Engine<C, H>) -> R) -> Option<R> {
        self.try_enter_links(tagged(work))
    }

    /// The same for work that is no tagged call.
    pub(crate) fn try_enter_links<R>(
        &self,
        work: impl FnOnce(&mut Engine<C, H>) -> R,
    ) -> Option<R> {
        (!self.per_core.is_busy()).then(|| self.enter_links(work))
    }

    /// [`with`](Self::with) for a caller that goes on to that, or to [`leave`](Self::leave).
    pub(crate) fn enter<R>(&self, work: impl FnOnce(&mut Engine<C, H>) -> R) -> R {
        self.enter_links(tagged(work))
    }

    #[inline(always)]
    fn enter_links<R>(&self, work: impl FnOnce(&mut Engine<C, H>) -> R) -> R {
        debug_assert!(!self.per_core.is_busy(), "the kernel was called from inside the kernel");
        self.per_core.set_busy(true);
        // SAFETY: the kernel is not `Sync`, neither `work` nor the HAL calls back into it, and an
        // interrupt handler stays out while it is busy.
        let result = work(unsafe { &mut *self.engine.get() });
        self.per_core.set_busy(false);
        result
    }

    #[cold]
    fn run_deferred_work(&self) {
        // Posting may find another failure, and a handler may come while one is reaped.
        let mut is_posted = true;
        while self.per_core.has_deferred_work.get() {
            self.per_core.has_deferred_work.set(false);
            self.enter_links(Engine::end_lost_traffic);
            if let Some(background) = C::BACKGROUND {
                background.release();
            }
            is_posted =
                !is_tagged::<C>() || self.outbox.get().is_none_or(|outbox| outbox.post(self));
        }
        if !is_posted {
            self.per_core.has_deferred_work.set(true);
        }
        // Within the loop, each ring's interrupt could be late enough to miss in the next round.
        if C::ANNEX != 0 && self.per_core.has_missed_ring.get() {
            self.per_core.has_missed_ring.set(false);
            self.per_core.wake_tasks();
        }
    }

    /// The way out of a send or a receive. Calls that end at once would starve the other peers, so now
    /// and then one serves another peer.
    pub(crate) fn leave(&self) {
        if self.is_next_peer_due() {
            self.serve_next_peer();
        }
    }

    fn is_next_peer_due(&self) -> bool {
        let left = self.calls_left.get();
        self.calls_left.set(left.wrapping_sub(1));
        left == 0 || self.per_core.has_deferred_work.get()
    }

    /// Whether a tagged call has been made.
    pub(crate) fn is_hooked_up(&self) -> bool {
        // SAFETY: it is this kernel's.
        unsafe { Engine::has_hook(self.engine.get()) }
    }

    /// Has the next tagged send, receive or wait call `announce`.
    pub(crate) fn announce_later(&self, announce: fn(&Self)) {
        self.announce.set(Some(announce));
        self.calls_left.set(0);
    }

    fn is_announcement_due(&self) -> bool {
        is_tagged::<C>() && C::ANNEX != 0 && self.announce.get().is_some()
    }

    fn announce_if_due(&self) {
        if is_tagged::<C>()
            && C::ANNEX != 0
            && let Some(announce) = self.announce.get()
        {
            self.announce.set(None);
            announce(self);
        }
    }

    /// Serves the next peer in turn, so that the cost does not grow with the ranks.
    #[cold]
    fn serve_next_peer(&self) {
        let peer = self.last_served.get().next(self.hal().ranks());
        self.last_served.set(peer);
        self.announce_if_due();
        // The general way below would cost each of them several times as much.
        if Self::TAKES_RUNS && self.is_hooked_up() {
            self.receive_posted();
        }
        self.with(|engine| {
            let has_requests = self.requests.used() != 0 || engine.is_sending();
            self.calls_left.set(CALLS_BETWEEN_PEERS[usize::from(has_requests)] - 1);
            engine.service(peer, Pass::Plain);
            engine.fetch(C::STEP_BYTES.div_ceil(16));
        });
    }

    pub(crate) fn start_send(&self, loan: Loan<'_, C>) -> Result<Started<C>, End> {
        let started = self.enter(|engine| engine.start_send(loan));
        self.leave();
        started
    }

    /// [`send_now`](Self::send_now), or else that.
    pub(crate) fn send(&self, loan: Loan<'_, C>) -> Result<Started<C>, End> {
        if self.send_now(loan.message(), false) { Ok(Started::Done) } else { self.start_send(loan) }
    }

    /// Moves a receive along in its own caller's turn, after that `miss`.
    #[inline(always)]
    pub(crate) fn go_on(&self, op: Fillable<'_, C>, miss: Miss) -> Progress {
        if miss == Miss::Other {
            return self.poll_receive(op);
        }
        if matches!(op.state(), State::New) {
            // SAFETY: its state has just said that it is new.
            let op = unsafe { Unposted::new(op) };
            self.with(|engine| engine.inbound(op.peer()).0.post(op));
        }
        Progress::empty()
    }

    fn poll_receive(&self, op: Fillable<'_, C>) -> Progress {
        let progress = self.enter(|engine| engine.poll_receive(op));
        self.leave();
        progress
    }
}
