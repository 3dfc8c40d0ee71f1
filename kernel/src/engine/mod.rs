//! The protocol's state machine: the links, the sends and the receives together. It never waits
//! for a peer and runs no code of the user's.

mod links;

use moc_hal::Hal;

use self::links::Hook;
pub use self::links::PeerState;
use crate::config::{Config, Id, Peer, Tagged};
use crate::error::Error;
use crate::link::{Audit, Link, Links, window};
use crate::names::Status;
use crate::port::{Port, Progress};
use crate::recv::{Contexts, Eager, Filter, Miss, Receive, Receives};
use crate::send::{Message, Sends, Started, Turn, Waiter};
use crate::slab::RankSet;
use crate::wire::envelope::Label;
use crate::wire::lane::Completion;

/// How thorough a pass over every peer is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    Plain,
    /// It also reads each peer's header, which alone shows a peer that is being reloaded.
    Audit,
}

/// The occasions on which a future found itself behind an idle one, at its last two polls.
#[derive(Clone, Copy, Default)]
pub(crate) struct Patience([Option<u8>; 2]);

impl Patience {
    /// A future that holds another up gets one whole round of the executor, which lies between the
    /// first and the third poll in any order. Then it is overtaken, so not even a leaked one blocks.
    #[inline(always)]
    fn has_run_out(&mut self, blocker: Option<u8>) -> bool {
        let earlier = [blocker, self.0[0]];
        blocker.is_some() && core::mem::replace(&mut self.0, earlier) == [blocker; 2]
    }
}

#[repr(C)]
pub(crate) struct Engine<C: Config, H: Hal + 'static> {
    /// Set by the first tagged call. Until then the tables below are as new.
    hook: Option<&'static Hook<C, H>>,
    links: Links<C, H>,
    sends: Tagged<Sends<C>, C>,
    receives: Tagged<Receives<C>, C>,
}

impl<C: Config, H: Hal> Engine<C, H> {
    /// Builds an engine in place, since a large one would not fit the stack, and publishes its header.
    ///
    /// # Safety
    ///
    /// `this` is valid for writes and all zeros, and [`window::admit`] has given `own` for the port.
    pub unsafe fn init(this: *mut Self, port: &'static Port<C, H>, own: Peer<C>) {
        // SAFETY: zeros are valid for every field but those written here. Links past the last rank
        // get this rank's own lanes, and are never used.
        let this = unsafe {
            let links = (&raw mut (*this).links).cast::<Link<C, H>>();
            for peer in Peer::<C>::all(usize::MAX) {
                let known = if peer.index() < port.hal().ranks() { peer } else { own };
                links.add(peer.index()).write(Link::new(port, known));
            }
            if C::SLOTS != 0 {
                Receives::init((&raw mut (*this).receives).cast(), &(*this).links);
            }
            &mut *this
        };
        if C::SLOTS != 0 {
            this.sends.reset();
        }
        window::publish(&this.links);
    }

    /// Has the links serve the tagged messages from now on. A program that never comes here links
    /// none of their code.
    #[inline(always)]
    pub fn hook_up(&mut self) {
        self.hook = Some(
            const {
                &Hook {
                    pass: |engine, pass| engine.serve(engine.due(pass), pass),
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
            self.sends.abandon(&self.links[peer], fault);
            self.receives.abandon(&self.links[peer], fault);
            self.port().wake_tasks();
        }
    }

    /// Acknowledges a restart unasked. Nobody has been told, so a flush still reports what was lost.
    /// A peer is thus lost only briefly, and a wait that must know of it counts [`losses`](Self::losses).
    #[inline(always)]
    fn relink(&mut self, peer: Peer<C>) {
        if C::RELINKS && self.links[peer].loss().is_some() {
            self.resume(peer);
        }
    }

    #[cold]
    fn resume(&mut self, peer: Peer<C>) {
        // The outbox has to drop what it holds for the old boot first, on this call's way out.
        if self.links[peer].is_unreaped() && self.port().has_letters.get() {
            return;
        }
        self.reap_peer(peer);
        self.reopen_if_restarted(peer);
        self.links[peer].resume();
    }

    #[inline(always)]
    fn port(&self) -> &'static Port<C, H> {
        self.links[Peer::<C>::FIRST].port()
    }

    #[inline(always)]
    pub fn peers(&self) -> impl Iterator<Item = Peer<C>> + use<C, H> {
        Peer::<C>::all(self.port().hal().ranks())
    }

    #[inline(always)]
    pub fn link(&self, peer: Peer<C>) -> &Link<C, H> {
        &self.links[peer]
    }

    #[inline(always)]
    pub fn link_mut(&mut self, peer: Peer<C>) -> &mut Link<C, H> {
        &mut self.links[peer]
    }

    /// The sends, with the link to `peer`, for work that concerns no other table.
    #[inline(always)]
    pub fn outbound(&mut self, peer: Peer<C>) -> (&mut Sends<C>, &mut Link<C, H>) {
        (&mut self.sends, &mut self.links[peer])
    }

    /// The same for the receives.
    #[inline(always)]
    pub fn inbound(&mut self, peer: Peer<C>) -> (&mut Receives<C>, &mut Link<C, H>) {
        (&mut self.receives, &mut self.links[peer])
    }

    /// See [`Sends::send`].
    ///
    /// # Safety
    ///
    /// As for that.
    #[inline(always)]
    pub unsafe fn send(&mut self, message: &Message<C>) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.sends.send(&mut self.links, message) }
    }

    /// Starts a send behind all that must go before it, or fails with no effect.
    ///
    /// # Safety
    ///
    /// As for [`Sends::start_new`].
    pub unsafe fn start_send(&mut self, message: &Message<C>) -> Result<Started<C>, Error> {
        let peer = message.peer;
        // SAFETY: the caller's promise, and no other send is named as the caller's own.
        unsafe {
            if self.sends.is_queueing(peer) || !self.links[peer].is_up() {
                self.relink(peer);
                self.links[peer].poll(false);
                let turn = Turn { own: None, overtakes: message.overtakes() };
                self.sends.serve(&mut self.links, peer, &turn);
                self.sends.yield_to_line(&self.links[peer], message)?;
            }
            self.sends.start_new(&mut self.links, message)
        }
    }

    /// For an interrupt handler: one short step towards a send to `peer` having nothing ahead of it.
    /// It copies no other send's bytes, and says whether there was a step to take.
    pub fn clear_way(&mut self, peer: Peer<C>) -> bool {
        // The peer has rung for whatever allows the step, so the tasks need no other waking.
        self.links[peer].handshake() || self.sends.transmit_next(&mut self.links, peer, true)
    }

    /// Starts an interrupt handler's send. It has no order with the sends of tasks, so it passes
    /// those in line and does nothing for them.
    ///
    /// # Safety
    ///
    /// The buffer is valid now.
    #[inline(always)]
    pub unsafe fn send_masked(&mut self, message: &Message<C>) -> Result<(), Error> {
        // SAFETY: the caller's promise, and such a send is copied.
        unsafe { self.sends.start_new(&mut self.links, message) }.map(drop)
    }

    /// Frees what one staged send holds that has been received, if there is one.
    pub fn reclaim(&mut self) -> bool {
        self.sends.reclaim(&mut self.links, usize::MAX)
    }

    /// Moves a send along in its own caller's turn, and says whether anything moved.
    /// A blocking call overtakes idle futures at once, since none can run.
    ///
    /// # Safety
    ///
    /// Its buffer is valid now.
    pub unsafe fn poll_send(&mut self, waiter: &Waiter<C>) -> bool {
        let turn = Turn { own: Some(waiter), overtakes: waiter.message().overtakes() };
        // SAFETY: the caller's promise.
        unsafe { self.sends.serve(&mut self.links, waiter.message().peer, &turn) }
    }

    /// Says whether a future's waiting send is behind an idle future, and overtakes that in the end.
    ///
    /// # Safety
    ///
    /// Its buffer is valid now.
    pub unsafe fn hurry_waiter(&mut self, waiter: &Waiter<C>, patience: &mut Patience) -> bool {
        let Message { peer, label, .. } = *waiter.message();
        let blocker = self.sends.line_blocker(&mut self.links[peer], waiter);
        if patience.has_run_out(blocker) {
            let turn = Turn { own: Some(waiter), overtakes: Some(label.context) };
            // SAFETY: the caller's promise.
            unsafe { self.sends.serve(&mut self.links, peer, &turn) };
        }
        blocker.is_some()
    }

    /// The same for a send that has left.
    pub fn hurry_send(&mut self, peer: Peer<C>, id: Id<C>, patience: &mut Patience) -> bool {
        let (sends, link) = self.outbound(peer);
        let blocker = sends.chunk_blocker(link, id);
        if patience.has_run_out(blocker) {
            sends.refuse_chunk(link);
        }
        blocker.is_some()
    }

    /// The same for a receive.
    ///
    /// # Safety
    ///
    /// The receive is this kernel's.
    pub unsafe fn hurry_receive(&mut self, op: &Receive<C>, patience: &mut Patience) -> bool {
        let (receives, link) = self.inbound(op.peer());
        let blocker = receives.blocker(link, op);
        if patience.has_run_out(blocker) {
            // SAFETY: the caller's promise, and it has a blocker.
            unsafe { receives.overtake(link, op) };
        }
        blocker.is_some()
    }

    /// Sends a draft as a message with this label and length, or without those discards it.
    pub fn end_draft(
        &mut self,
        peer: Peer<C>,
        draft: Started<C>,
        message: Option<(Label, u32)>,
    ) -> Result<(), Error> {
        let result = self.sends.end_draft(&mut self.links[peer], draft, message);
        if self.sends.is_queueing(peer) {
            self.service(peer, Pass::Plain);
            self.port().wake_tasks();
        }
        result
    }

    /// See [`Receives::receive`].
    ///
    /// # Safety
    ///
    /// As for that.
    #[inline(always)]
    pub unsafe fn receive(
        &mut self,
        filter: &Filter<C>,
        into: (*mut u8, usize),
        own: Option<&Receive<C>>,
    ) -> Result<Eager<C>, Miss> {
        // SAFETY: the caller's promise.
        unsafe { self.receives.receive(&mut self.links, filter, into, own) }
    }

    /// See [`Receives::borrow_slot`].
    #[inline(always)]
    pub fn borrow_slot(&mut self, filter: &Filter<C>) -> Option<(Eager<C>, usize)> {
        self.receives.borrow_slot(&self.links, filter)
    }

    /// See [`Receives::poll`].
    ///
    /// # Safety
    ///
    /// As for that.
    #[inline(always)]
    pub unsafe fn poll_receive(&mut self, op: &Receive<C>) -> Progress {
        self.relink(op.peer());
        // SAFETY: the caller's promise.
        unsafe { self.receives.poll(&mut self.links, op) }
    }

    /// See [`Receives::give_up`].
    ///
    /// # Safety
    ///
    /// As for that.
    pub unsafe fn give_up(&mut self, op: &Receive<C>) {
        // SAFETY: the caller's promise.
        unsafe { self.receives.give_up(&mut self.links, op) }
    }

    /// The message that a receive with `filter` would take, with its source as a rank in the world.
    pub fn probe(&mut self, filter: &Filter<C>) -> Result<Option<Status>, Error> {
        let (mut sources, turn) = (filter.sources(), self.receives.turn());
        while let Some(peer) = sources.take_from(turn) {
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
        // A pass stops early only at the last posted receive, so a second one is complete.
        if self.service(peer, Pass::Plain) == Progress::MORE {
            self.service(peer, Pass::Plain);
        }
        self.links[peer].is_up()
    }

    /// Consumes the unmatched messages that are `stale`, of all that have been sent so far.
    pub fn purge(&mut self, completion: Completion, stale: &mut dyn FnMut(Peer<C>, Label) -> bool) {
        for peer in self.peers() {
            if self.take_in(peer) {
                self.receives
                    .purge(&mut self.links[peer], completion, &mut |label| stale(peer, label));
            }
        }
    }

    /// The peers with which there may be something to do.
    #[inline(always)]
    pub fn due(&self, pass: Pass) -> RankSet {
        let mut due = self.sends.active() | self.receives.active();
        let audit = (pass == Pass::Audit).then(|| Audit::of(self.port()));
        for peer in self.peers() {
            let link = &self.links[peer];
            if !link.is_steady(audit) || self.receives.may_have_envelope(peer, link) {
                due.insert(peer);
            }
        }
        due
    }

    /// Does what can be done with those peers.
    pub fn serve(&mut self, mut due: RankSet, pass: Pass) -> Progress {
        // Wildcard receives that are already posted serve the peers in turn, too.
        let (turn, mut progress) = (self.receives.turn(), Progress::empty());
        while let Some(peer) = due.take_from(turn) {
            progress |= self.service(peer, pass);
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
        self.relink(peer);
        let link = &mut self.links[peer];
        let was_up = link.is_up();
        if !link.poll(pass == Pass::Audit) {
            return was_up.into();
        }
        let mut progress = Progress::from(!was_up);
        if self.sends.active().contains(peer) {
            let turn = Turn { own: None, overtakes: None };
            // SAFETY: no send is named as the caller's own.
            progress |= unsafe { self.sends.serve(&mut self.links, peer, &turn) }.into();
        }
        let link = &mut self.links[peer];
        if link.is_up() { progress | self.receives.serve(link) } else { progress }
    }

    /// Before a sleep, in which no future runs: lets others pass the futures that hold a chunk buffer.
    pub fn overtake_futures(&mut self) {
        let mut active = self.sends.active() | self.receives.active();
        while let Some(peer) = active.take_from(Peer::<C>::FIRST) {
            let link = &mut self.links[peer];
            if link.is_up() {
                self.sends.overtake_futures(link);
                self.receives.overtake_futures(link);
            }
        }
    }

    /// See [`Sends::first_in_line`].
    pub fn first_in_line(&self) -> Option<(Peer<C>, moc_hal::Table)> {
        self.sends.first_in_line()
    }

    /// Whether any send needs progress.
    pub fn is_sending(&self) -> bool {
        self.sends.active() != RankSet::EMPTY
    }

    /// Whether every staged send has been received.
    pub fn is_flushed(&mut self) -> bool {
        self.sends.is_flushed(&mut self.links)
    }

    /// Fails, once for each peer, if a send that nobody waited for was not received.
    pub fn report_undelivered(&mut self) -> Result<(), Error> {
        let port = self.port();
        self.sends.report(port)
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
            self.sends.trace_waits(self.port());
            self.receives.trace_waits(self.port());
        }
    }

    /// Why a wait for `peer`, or for any, has got nothing.
    #[cold]
    pub fn silence(&self, peer: Option<Peer<C>>) -> Error {
        peer.map_or(Error::TimedOut, |peer| self.links[peer].silence(Error::TimedOut))
    }
}
