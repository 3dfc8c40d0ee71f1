//! The protocol's state machine: the links, the sends and the receives together. It never waits
//! for a peer and runs no code of the user's.

mod links;

use moc_hal::Hal;

use self::links::Hook;
pub use self::links::PeerState;
use crate::capacity::Capacity;
use crate::config::{Config, Peer, Tagged};
use crate::error::{End, Error};
use crate::link::{Link, Links, window};
use crate::names::Status;
use crate::per_core::{PerCore, Progress};
use crate::recv::{Contexts, Fillable, Filter, Receives, Registered, Unposted};
use crate::send::{Flush, Loan, Sendable, Sends, Started};
use crate::slab::RankSet;
use crate::wire::envelope::Label;
use crate::wire::lane::Reply;

/// How thorough a pass over every peer is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    Plain,
    /// It also reads each peer's header, which alone shows a peer that is being reloaded.
    Audit,
}

#[repr(C)]
pub(crate) struct Engine<C: Config, H: Hal + 'static> {
    /// Set by the first tagged call. Until then the tables below are as new.
    hook: Option<&'static Hook<C, H>>,
    links: Links<C, H>,
    receives: Tagged<Receives<C>, C>,
    sends: Tagged<Sends<C>, C>,
}

impl<C: Config, H: Hal> Engine<C, H> {
    /// Builds an engine in place, since a large one would not fit the stack, and publishes its header.
    ///
    /// # Safety
    ///
    /// `this` is valid for writes and all zeros, and [`window::admit`] has given `own` for the port.
    #[allow(unsafe_code)]
    pub unsafe fn init(this: *mut Self, per_core: &'static PerCore<C, H>, own: Peer<C>) {
        // SAFETY: zeros are valid for every field but those written here. Links past the last rank
        // get this rank's own lanes, and are never used.
        let this = unsafe {
            let links = (&raw mut (*this).links).cast::<Link<C, H>>();
            for peer in Peer::<C>::all(usize::MAX) {
                let known = if peer.index() < per_core.hal().ranks() { peer } else { own };
                links.add(peer.index()).write(Link::new(per_core, known));
            }
            &mut *this
        };
        window::publish(&this.links);
    }

    /// Has the links serve the tagged messages from now on. A program that never comes here links
    /// none of their code.
    pub fn hook_up(&mut self) {
        self.hook = Some(
            const {
                &Hook {
                    pass: |engine, pass| {
                        engine
                            .find_due(pass)
                            .map_or(Progress::empty(), |due| engine.serve(due, pass))
                    },
                    service: Self::service,
                    reap: Self::reap,
                }
            },
        );
    }

    /// Ends the traffic of the peers that have been lost.
    fn reap(&mut self) {
        self.peers().for_each(|peer| self.reap_peer(peer));
    }

    fn reap_peer(&mut self, peer: Peer<C>) {
        if let Some(fault) = self.links[peer].take_failure() {
            self.sends.abandon(&mut self.links[peer], fault);
            self.receives.abandon(&self.links[peer], fault);
            self.links[peer].forget_notices();
            self.per_core().wake_tasks();
        }
    }

    /// Acknowledges a restart unasked. Nobody has been told, so a flush still reports what was lost.
    /// A peer is thus lost only briefly, and a wait that must know of it counts [`losses`](Self::losses).
    fn relink(&mut self, peer: Peer<C>) {
        if C::RELINKS && self.links[peer].loss().is_some() {
            self.resume(peer);
        }
    }

    fn resume(&mut self, peer: Peer<C>) {
        // The outbox has to drop what it holds for the old boot first, on this call's way out.
        if self.links[peer].is_unreaped() && self.per_core().has_outbox_messages.get() {
            return;
        }
        self.reap_peer(peer);
        self.reopen_if_restarted(peer);
        self.links[peer].resume();
    }

    fn per_core(&self) -> &'static PerCore<C, H> {
        self.links[Peer::<C>::FIRST].per_core()
    }

    pub fn peers(&self) -> impl Iterator<Item = Peer<C>> + use<C, H> {
        Peer::<C>::all(self.per_core().hal().ranks())
    }

    pub fn link(&self, peer: Peer<C>) -> &Link<C, H> {
        &self.links[peer]
    }

    pub fn link_mut(&mut self, peer: Peer<C>) -> &mut Link<C, H> {
        &mut self.links[peer]
    }

    /// The sends, with the link to `peer`, for work that concerns no other table.
    pub fn outbound(&mut self, peer: Peer<C>) -> (&mut Sends<C>, &mut Link<C, H>) {
        (&mut self.sends, &mut self.links[peer])
    }

    /// The same for the receives.
    pub fn inbound(&mut self, peer: Peer<C>) -> (&mut Receives<C>, &mut Link<C, H>) {
        (&mut self.receives, &mut self.links[peer])
    }

    /// The sends with all links, for an early return.
    pub fn sends(&mut self) -> (&mut Sends<C>, &mut Links<C, H>) {
        (&mut self.sends, &mut self.links)
    }

    /// See [`Sends::refill`].
    pub fn refill(&mut self, peer: Peer<C>, len: usize, is_masked: bool) -> bool {
        self.sends.refill(&mut self.links[peer], len, is_masked)
    }

    /// Starts a send behind all that must go before it, or fails with no effect.
    pub fn start_send(&mut self, loan: Loan<'_, C>) -> Result<Started<C>, End> {
        let (message, peer) = (loan.message(), loan.message().peer);
        let loan = match self.sends.lend(&mut self.links, loan) {
            Ok(id) => return Ok(Started::Pending(id)),
            Err(loan) => loan,
        };
        if self.sends.is_queueing(peer) || !self.links[peer].is_up() {
            self.relink(peer);
            self.links[peer].poll(false);
            self.sends.serve(&mut self.links, peer, None);
            self.links[peer].check_loss()?;
            self.sends.yield_to_waiting(message)?;
        }
        self.sends.start_own(&mut self.links, loan)
    }

    /// For an interrupt handler: one short step towards a send to `peer` having nothing ahead of it.
    /// It copies no other send's bytes, and says whether there was a step to take.
    pub fn clear_way(&mut self, peer: Peer<C>) -> bool {
        // The peer has rung for whatever allows the step, so the tasks need no other waking.
        self.links[peer].handshake() || self.sends.transmit_staged(&mut self.links[peer])
    }

    /// Starts an interrupt handler's send. It has no order with the sends of tasks, so it passes
    /// those in the wait queue and does nothing for them.
    pub fn send_masked(&mut self, loan: Loan<'_, C>) -> Result<(), End> {
        self.sends.start_own(&mut self.links, loan).map(drop)
    }

    /// Gives a send that is in the wait queue its own caller's turn. The `message` is its waiter's.
    pub fn poll_waiting(&mut self, message: &Sendable<'_, C>) {
        self.sends.serve(&mut self.links, message.peer, Some(message));
    }

    /// The receives with all links, for an early return.
    pub fn receives(&mut self) -> (&mut Receives<C>, &mut Links<C, H>) {
        (&mut self.receives, &mut self.links)
    }

    /// See [`Receives::reserve`].
    pub fn reserve(&mut self, op: Unposted<'_, C>) {
        self.relink(op.peer());
        self.receives.reserve(&mut self.links, op)
    }

    /// See [`Receives::poll`].
    pub fn poll_receive(&mut self, op: Fillable<'_, C>) -> Progress {
        self.relink(op.peer());
        self.receives.poll(&mut self.links, op)
    }

    /// See [`Receives::give_up`].
    pub fn give_up(&mut self, op: Registered<'_, C>) {
        self.receives.give_up(&mut self.links[op.peer()], op)
    }

    /// The message that a receive with `filter` would take, with its source as a rank in the world.
    pub fn probe(&mut self, filter: &Filter<C>) -> Result<Option<Status>, Error> {
        let mut sources = filter.sources();
        let hal = self.per_core().hal();
        let first = self.receives.first_source(hal, filter);
        self.receives.watch(sources);
        while let Some(peer) = sources.take_from(first) {
            if self.take_in(peer) {
                if let found @ Some(_) = self.receives.probe(&mut self.links[peer], filter) {
                    return Ok(found);
                }
            } else if filter.named().is_some() {
                self.links[peer].health()?;
            }
        }
        Ok(None)
    }

    /// Takes in all that the peer has sent so far, and says whether it is up.
    fn take_in(&mut self, peer: Peer<C>) -> bool {
        self.relink(peer);
        if self.links[peer].poll(false) {
            self.receives.take_in(&mut self.links[peer]);
        }
        self.links[peer].is_up()
    }

    /// See [`Receives::survey`].
    pub fn survey(&mut self, peer: Peer<C>) {
        if self.take_in(peer) {
            // A confirmation comes after the reply that announces it.
            let awaits = self.sends.awaited(&mut self.links[peer]);
            self.receives.survey(&mut self.links[peer], awaits);
        }
    }

    /// Whether `peer` has sent a message, still unmatched, whose label is `wanted`.
    pub fn has_unmatched(&mut self, peer: Peer<C>, wanted: impl Fn(Label) -> bool) -> bool {
        self.receives.watch(RankSet::of(peer));
        let (receives, link) = self.inbound(peer);
        receives.take_in(link);
        link.is_up() && receives.has_unmatched(link, wanted)
    }

    /// Consumes the unmatched messages that are `stale`, of all that have been sent so far.
    pub fn purge(&mut self, reply: Reply, stale: &mut dyn FnMut(Peer<C>, Label) -> bool) {
        for peer in self.peers() {
            self.receives.watch(RankSet::of(peer));
            if self.take_in(peer) {
                self.receives.purge(&mut self.links[peer], reply, &mut |label| stale(peer, label));
            }
        }
    }

    /// Whether the link to `peer` is up, and that has no notice. It reads only two words.
    fn is_quiet(&self, peer: Peer<C>) -> bool {
        self.links[peer].is_up() && self.links[peer].is_quiet()
    }

    /// Whether a peer that something waits for has sent nothing, and is still there.
    #[inline(always)]
    fn is_silent(&self, peer: Peer<C>, pass: Pass) -> bool {
        let link = &self.links[peer];
        !self.receives.rx(peer).has_envelope(link)
            && (pass == Pass::Plain || link.has_steady_header())
    }

    /// Whether nothing is under way, every link is quiet, and `source` is silent. No receive is posted.
    pub fn is_idle(&self, per_core: &PerCore<C, H>, pass: Pass, source: Peer<C>) -> bool {
        // A pair needs no loop.
        let is_pair = C::Ranks::N == 2 && source.index() != per_core.hal().rank();
        self.is_resting()
            && (is_pair && !per_core.has_own_notices.get() || self.are_all_quiet())
            && (C::Ranks::N != 2 || self.is_quiet(source))
            && self.is_silent(source, pass)
    }

    /// Whether a pass would have nothing to do for a wildcard with these `sources`. That outlasts
    /// their restarts, so their headers do not matter.
    pub fn is_idle_for_any(&mut self, sources: RankSet) -> bool {
        self.receives.has_none_posted() && self.is_resting() && {
            self.receives.watch(sources);
            self.find_due(Pass::Plain).is_none()
        }
    }

    fn is_resting(&self) -> bool {
        (self.sends.active() == RankSet::EMPTY) & self.receives.is_idle()
    }

    fn are_all_quiet(&self) -> bool {
        let links = self.links.as_slice().get(..self.per_core().hal().ranks()).unwrap_or_default();
        links.iter().all(|link| link.is_up() && link.is_quiet())
    }

    /// The peers with which there may be something to do, unless a pass has nothing at all to do, as
    /// most before a sleep.
    pub fn find_due(&mut self, pass: Pass) -> Option<RankSet> {
        let (sending, mut due) = (self.sends.active(), RankSet::EMPTY);
        let watched = self.receives.take_watched() | sending;
        for peer in self.peers() {
            if !self.is_quiet(peer)
                || watched.contains(peer)
                    && (!self.is_silent(peer, pass)
                        || sending.contains(peer) && self.sends.is_due(&self.links[peer]))
            {
                due = due | RankSet::of(peer);
                // What has been waited for is mostly answered.
                self.sends.expect(&self.links[peer]);
            }
        }
        (due != RankSet::EMPTY || self.receives.is_fetching()).then_some(due)
    }

    /// Does what can be done with those peers.
    pub fn serve(&mut self, due: RankSet, pass: Pass) -> Progress {
        let mut progress = Progress::empty();
        for peer in due.iter::<C::Ranks>() {
            progress |= self.service_after(peer, pass, !progress.is_empty());
        }
        progress | self.fetch(C::STEP_BYTES)
    }

    /// Advances the receives that fetch by at most `budget` bytes. Their peers are all active.
    pub fn fetch(&mut self, budget: usize) -> Progress {
        if self.receives.is_fetching() {
            self.receives.fetch(&mut self.links, budget)
        } else {
            Progress::empty()
        }
    }

    /// Does what can be done with one peer's lanes.
    pub fn service(&mut self, peer: Peer<C>, pass: Pass) -> Progress {
        self.service_after(peer, pass, false)
    }

    /// The same, in a pass that `has_moved` something already.
    fn service_after(&mut self, peer: Peer<C>, pass: Pass, has_moved: bool) -> Progress {
        self.relink(peer);
        let link = &mut self.links[peer];
        let was_up = link.is_up();
        if !link.poll(pass == Pass::Audit) {
            return was_up.into();
        }
        let mut progress = Progress::from(!was_up);
        if self.sends.active().contains(peer) {
            progress |= self.sends.serve(&mut self.links, peer, None).into();
        }
        let link = &mut self.links[peer];
        if link.is_up() { progress | self.receives.serve(link, has_moved) } else { progress }
    }

    /// See [`Sends::first_waiting`].
    pub fn first_waiting(&self) -> Option<(Peer<C>, moc_hal::Table)> {
        self.sends.first_waiting()
    }

    /// Whether any send needs progress.
    pub fn is_sending(&self) -> bool {
        self.sends.active() != RankSet::EMPTY
    }

    /// Whether all that `flush` is about has been received, or lost.
    pub fn is_flushed(&mut self, flush: Flush) -> bool {
        let mut is_flushed = true;
        for peer in self.peers() {
            if !self.sends.is_flushed(&mut self.links[peer], flush) {
                self.receives.watch(RankSet::of(peer));
                is_flushed = false;
            }
        }
        is_flushed
    }

    /// Fails, once for each peer, if a send that nobody waited for was not received.
    pub fn report_undelivered(&mut self, flush: Flush) -> Result<(), Error> {
        let per_core = self.per_core();
        self.sends.report(per_core, flush)
    }

    /// The communicators that exist here.
    pub fn contexts(&mut self) -> &mut Contexts<C> {
        self.receives.contexts()
    }

    /// Those, and the ones that an unfinished send or receive still uses.
    pub fn busy_contexts(&mut self) -> Contexts<C> {
        let mut busy = self.receives.contexts().clone();
        self.sends.contexts().for_each(|context| busy.set(context, true));
        self.receives.iter().for_each(|op| busy.set(op.filter().context(), true));
        busy
    }

    /// Tells the HAL of every unfinished send and receive.
    pub fn trace_waits(&self) {
        if self.is_hooked_up() {
            self.sends.trace_waits(self.per_core());
            self.receives.trace_waits(self.per_core());
        }
    }

    /// Why a wait for `peer`, or for any, has got nothing.
    pub fn silence(&self, peer: Option<Peer<C>>) -> End {
        peer.map_or(End::TimedOut, |peer| self.links[peer].end_silence(End::TimedOut))
    }
}
