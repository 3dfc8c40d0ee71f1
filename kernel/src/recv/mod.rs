//! Receiving: MPI's matching rules, and moving a matched message to its buffer.
//!
//! Between calls, no unmatched message of an unexpected queue matches a posted receive.
//!
//! A receive that is in one of these chains is valid, and so is its buffer as its [`Target`] says.
//! A function that takes one as its caller's own may use its buffer in any case.

mod bulk;
mod contexts;
mod op;
mod unexpected;

use core::ptr;

use moc_hal::{Event, Hal};

use self::bulk::Bulk;
pub(crate) use self::contexts::Contexts;
pub(crate) use self::op::{Eager, Filter, Receive, State, Target};
use self::unexpected::{EntryKey, Unexpected};
use crate::buffer::Buffer;
use crate::bus::Unreached;
use crate::capacity::Capacity;
use crate::chain::Chain;
use crate::config::{Config, Peer};
use crate::error::{End, Fault};
use crate::link::{Envelope, Link, Links, Place, Rx};
use crate::names::{Rank, Status, Tag};
use crate::port::{Port, Progress};
use crate::slab::{Array, RankSet};
use crate::wire::envelope::{Body, Context, Label};
use crate::wire::lane::Completion;

/// What has come from one peer.
#[repr(C)]
struct Inbound<C: Config> {
    rx: Rx<C>,
    /// The receives whose messages come in chunks. The first has the chunk buffer.
    chunking: Chain<Receive<C>>,
    /// The last chunk request was for that one, and its answer has not been taken.
    has_requested: bool,
    unexpected: Unexpected<C>,
}

impl<C: Config> Inbound<C> {
    /// Gives the peer the slot that has been read.
    #[inline(always)]
    fn release_slot<H: Hal>(&mut self, link: &mut Link<C, H>) {
        self.rx.pop(link);
        self.rx.acknowledge(link, self.unexpected.used());
    }
}

/// Why a receive has not ended at its early return.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Miss {
    /// No message has come.
    Nothing,
    Other,
}

#[repr(C)]
pub(crate) struct Receives<C: Config> {
    posted: Chain<Receive<C>>,
    fetching: Chain<Receive<C>>,
    held: Chain<Receive<C>>,
    /// Among them are the peers with an unexpected message.
    active: RankSet,
    /// The peer that a wildcard tries first.
    turn: Peer<C>,
    bulk: Bulk,
    /// The communicators that exist here.
    contexts: Contexts<C>,
    peers: Array<Inbound<C>, C::Ranks>,
}

impl<C: Config> Receives<C> {
    /// # Safety
    ///
    /// `this` is valid for writes and all zeros.
    #[inline(always)]
    pub unsafe fn init<H: Hal>(this: *mut Self, links: &Links<C, H>) {
        // SAFETY: the caller's promise; zeros are valid for the other fields.
        unsafe {
            let peers = (&raw mut (*this).peers).cast::<Inbound<C>>();
            for (index, link) in links.as_slice().iter().enumerate() {
                (&raw mut (*peers.add(index)).rx).write(Rx::new(link));
            }
            (*this).contexts.set(Context::user(0), true);
        }
    }

    #[inline(always)]
    pub fn active(&self) -> RankSet {
        self.active
    }

    #[inline(always)]
    pub fn turn(&self) -> Peer<C> {
        self.turn
    }

    #[inline(always)]
    pub fn may_have_envelope<H: Hal>(&self, peer: Peer<C>, link: &Link<C, H>) -> bool {
        self.peers[peer].rx.may_have_envelope(link)
    }

    /// The eager message in the next slot of the peer whose turn it is, if the receive `own`, or else
    /// a new one, is the first in line for it.
    #[inline(always)]
    fn next<H: Hal>(
        &mut self,
        links: &Links<C, H>,
        filter: &Filter<C>,
        own: Option<&Receive<C>>,
    ) -> Result<Eager<C>, Miss> {
        let peer = match filter.named() {
            Some(peer) => peer,
            None => {
                let mut peer = self.turn;
                while !(self.has_mail(peer, &links[peer]) && filter.sources().contains(peer)) {
                    peer = peer.next(C::Ranks::N);
                    if peer == self.turn {
                        return Err(Miss::Nothing);
                    }
                }
                peer
            }
        };
        let (link, Inbound { rx, unexpected, .. }) = (&links[peer], &mut self.peers[peer]);
        // A peer that restarts clears its envelopes, so its hello needs no look.
        if unexpected.may_have_unmatched() || !link.is_up() {
            return Err(Miss::Other);
        }
        let (label, len) = match rx.peek(link) {
            Ok(Some(Envelope { label, body: Body::Eager(len) })) if filter.matches(peer, label) => {
                (label, len)
            }
            Ok(None) if filter.named().is_some() => return Err(Miss::Nothing),
            _ => return Err(Miss::Other),
        };
        for earlier in self.posted.iter() {
            if own.is_some_and(|own| ptr::eq(own, earlier)) {
                break;
            }
            if earlier.filter().matches(peer, label) {
                return Err(Miss::Other);
            }
        }
        Ok(Eager { peer, tag: label.tag, len })
    }

    /// False only if a receive would find nothing from this peer.
    #[inline(always)]
    fn has_mail<H: Hal>(&self, peer: Peer<C>, link: &Link<C, H>) -> bool {
        self.peers[peer].unexpected.may_have_unmatched() || self.may_have_envelope(peer, link)
    }

    /// The first posted receive that takes such a message.
    #[cfg_attr(for_speed, inline(always))]
    fn taker(&self, peer: Peer<C>, label: Label) -> Option<&Receive<C>> {
        self.posted.iter().find(|op| op.filter().matches(peer, label))
    }

    #[inline(always)]
    fn pass_turn(&mut self, filter: &Filter<C>, peer: Peer<C>) {
        if filter.named().is_none() {
            self.turn = peer.next(C::Ranks::N);
        }
    }

    /// The early return of every receive: it ends here if its message is next in a slot and fits.
    /// Otherwise nothing has changed, and it goes on to [`poll`](Self::poll). A new receive needs
    /// no record for this; one that has a record is `own`.
    ///
    /// # Safety
    ///
    /// The `capacity` bytes at `into` are valid for writes, and `own` is unmatched and this kernel's.
    #[inline(always)]
    pub unsafe fn receive<H: Hal>(
        &mut self,
        links: &mut Links<C, H>,
        filter: &Filter<C>,
        (into, capacity): (*mut u8, usize),
        own: Option<&Receive<C>>,
    ) -> Result<Eager<C>, Miss> {
        let message = self.next(links, filter, own)?;
        if message.len as usize > capacity {
            return Err(Miss::Other);
        }
        // SAFETY: the caller's promise, and the message fits.
        unsafe {
            self.deliver(
                &mut links[message.peer],
                &message,
                filter,
                Buffer::new(into, message.len as usize),
                own,
            )
        };
        Ok(message)
    }

    /// Copies the start of an eager message to all of `buffer`, consumes it, and ends `op` with it.
    #[inline(always)]
    unsafe fn deliver<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        &Eager { peer, tag, len }: &Eager<C>,
        filter: &Filter<C>,
        buffer: Buffer,
        op: Option<&Receive<C>>,
    ) {
        self.pass_turn(filter, peer);
        // SAFETY: the callers have an unmatched receive, and a buffer no longer than the message.
        unsafe {
            if let Some(op) = op {
                self.note_match(peer, op, tag);
                op.set_done(len);
                op.set_state(if buffer.len() == len as usize {
                    State::Done
                } else {
                    State::Truncated
                });
            }
            self.peers[peer].rx.read_eager(link, buffer, buffer.len());
        }
        self.peers[peer].release_slot(link);
        op.inspect(|op| op.trace_release(link.port()));
    }

    /// Puts a receive last in the posted queue, unless it is there.
    ///
    /// # Safety
    ///
    /// It is as [`poll`](Self::poll) needs, unmatched, and has missed for [`Miss::Nothing`] just now.
    #[inline(always)]
    pub unsafe fn post(&mut self, op: &Receive<C>) {
        if !op.is_posted() {
            op.set_state(State::Posted);
            // SAFETY: the caller's promise.
            unsafe { self.posted.push(op) };
        }
    }

    /// Lends a view the next slot, if its message is there, and gives the payload's address too.
    #[inline(always)]
    pub fn borrow_slot<H: Hal>(
        &mut self,
        links: &Links<C, H>,
        filter: &Filter<C>,
    ) -> Option<(Eager<C>, usize)> {
        let message = self.next(links, filter, None).ok()?;
        self.pass_turn(filter, message.peer);
        let rx = &mut self.peers[message.peer].rx;
        rx.lend();
        Some((message, rx.payload()))
    }

    /// Ends that loan, and consumes the message or leaves it.
    #[inline(always)]
    pub fn return_slot<H: Hal>(&mut self, link: &mut Link<C, H>, consumes: bool) {
        let inbound = &mut self.peers[link.peer()];
        inbound.rx.end_loan(link);
        if consumes && link.is_up() {
            inbound.release_slot(link);
        }
    }

    /// Posts a receive if it is new, gives it its message if that has come, and moves that as far
    /// as it can. It is for the receive's own caller.
    ///
    /// # Safety
    ///
    /// The receive is this kernel's, and its buffer is valid now. If it is left unfinished, it
    /// keeps the module's promise until it has ended or is given up.
    #[inline(always)]
    pub unsafe fn poll<H: Hal>(&mut self, links: &mut Links<C, H>, op: &Receive<C>) -> Progress {
        let is_new = matches!(op.state(), State::New);
        // SAFETY: the caller's promise.
        unsafe {
            if is_new {
                self.post(op);
            }
            let (named, mut sources) = (op.filter().named(), op.filter().sources());
            while op.is_posted() {
                let Some(peer) = named.or_else(|| sources.take_from(self.turn)) else { break };
                let link = &mut links[peer];
                if !link.is_up() || self.has_mail(peer, link) {
                    self.seek(link, op, is_new);
                }
                if named.is_some() {
                    break;
                }
            }
            if op.is_posted() || op.is_ready() {
                return Progress::empty();
            }
            self.advance(&mut links[op.peer()], op, &mut { C::STEP_BYTES })
        }
    }

    /// Looks for a posted receive's message from one peer. Unless it is new, it has seen all that
    /// are in the unexpected queue.
    unsafe fn seek<H: Hal>(&mut self, link: &mut Link<C, H>, op: &Receive<C>, is_new: bool) {
        // SAFETY: the caller's promise.
        unsafe {
            if !link.is_current() && !self.reconnect(link, op) {
                return;
            }
            let is_behind = is_new && self.peers[link.peer()].unexpected.may_have_unmatched();
            if !(is_behind && self.match_unexpected(link, op)) {
                self.drain(link, Some(op));
            }
        }
    }

    /// Tries to bring a link up. If it is down, ends a receive that names it.
    #[cold]
    unsafe fn reconnect<H: Hal>(&mut self, link: &mut Link<C, H>, op: &Receive<C>) -> bool {
        let is_up = link.poll(false);
        if let Some(fault) =
            link.port().fault(link.peer()).filter(|_| op.filter().named().is_some())
        {
            // SAFETY: the caller's promise.
            unsafe { self.end(link.port(), op, State::Failed(End::Lost(fault))) };
        }
        is_up
    }

    /// Matches a new receive with the first unexpected message that it takes, if there is one.
    unsafe fn match_unexpected<H: Hal>(&mut self, link: &mut Link<C, H>, op: &Receive<C>) -> bool {
        let Some(key) = self.review(link, Some(&op.filter())) else { return false };
        // SAFETY: the caller's promise.
        unsafe { self.claim(link.peer(), op, key) };
        true
    }

    /// The first unmatched message that `filter` takes. Those before it that their sender wants
    /// back are dropped on the way.
    fn review<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        filter: Option<&Filter<C>>,
    ) -> Option<EntryKey<C>> {
        let Inbound { rx, unexpected, .. } = &mut self.peers[link.peer()];
        let mut next = unexpected.next_unmatched(None);
        while let Some(key) = next {
            let is_cancelled =
                Unexpected::<C>::id(key).is_some_and(|id| Rx::is_cancelled(link, id));
            let label = unexpected.get(key).label();
            if !is_cancelled && filter.is_some_and(|filter| filter.matches(link.peer(), label)) {
                return Some(key);
            }
            next = unexpected.next_unmatched(Some(key));
            if is_cancelled {
                unexpected.consume(link, rx, key, Completion::Dropped);
            }
        }
        None
    }

    /// Takes envelopes in and matches them. It stops once `own` has its message, or without one
    /// once no receive is left, since what follows is cheaper to receive where it is.
    unsafe fn drain<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        own: Option<&Receive<C>>,
    ) -> Progress {
        let (peer, mut progress) = (link.peer(), Progress::empty());
        for _ in 0..C::SLOTS {
            let envelope = self.peers[peer].rx.peek(link);
            let Some(Some(envelope)) = link.accept(envelope) else { return progress };
            progress = Progress::MOVED;
            // SAFETY: the module's promise, and the caller's for its own.
            unsafe {
                let taker = self.taker(peer, envelope.label).map(|op| &*ptr::from_ref(op));
                let is_own = taker.is_some() && taker.map(ptr::from_ref) == own.map(ptr::from_ref);
                match (taker, envelope.body) {
                    (Some(op), Body::Eager(len)) if op.takes_slot(is_own) => {
                        self.peers[peer].rx.prefetch(link);
                        let ((address, is_listed), tag) =
                            (op.buffer().into_parts(), envelope.label.tag);
                        let buffer = Buffer::from_parts(address, is_listed, op.stop(len) as usize);
                        self.deliver(
                            link,
                            &Eager { peer, tag, len },
                            &op.filter(),
                            buffer,
                            Some(op),
                        );
                    }
                    _ => self.enqueue(link, envelope, taker, is_own),
                }
                if taker.is_some_and(|op| !op.is_posted() && (is_own || self.posted.is_empty())) {
                    break;
                }
            }
            if !link.is_up() {
                return progress;
            }
        }
        if own.is_none() && self.may_have_envelope(peer, link) { Progress::MORE } else { progress }
    }

    /// Names an unmatched receive's message, and takes it out of the posted queue. The caller sets
    /// its state.
    #[inline(always)]
    unsafe fn note_match(&mut self, peer: Peer<C>, op: &Receive<C>, tag: u32) {
        if op.is_posted() {
            // SAFETY: its state says that it is there.
            unsafe { self.posted.remove(op) };
        }
        op.set_message(peer, tag);
    }

    /// Moves the next envelope to the unexpected queue, and gives it to `taker`.
    #[cfg_attr(for_speed, inline(always))]
    unsafe fn enqueue<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        envelope: Envelope,
        taker: Option<&Receive<C>>,
        is_own: bool,
    ) {
        let inbound = &mut self.peers[link.peer()];
        let pushed = inbound.unexpected.push(link, &inbound.rx, envelope);
        let Some(key) = link.accept(pushed) else { return };
        inbound.release_slot(link);
        self.active.insert(link.peer());
        // SAFETY: the caller's promise.
        unsafe { self.assign(link, key, taker, is_own) }
    }

    /// Gives an unmatched message to `taker`, unless its sender wants it back. The receive's own
    /// caller goes on with it, and any other leaves it to progress.
    #[cfg_attr(for_speed, inline(always))]
    unsafe fn assign<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        key: EntryKey<C>,
        taker: Option<&Receive<C>>,
        is_own: bool,
    ) {
        let (Inbound { rx, unexpected, .. }, id) =
            (&mut self.peers[link.peer()], Unexpected::<C>::id(key));
        let completion = if id.is_some_and(|id| Rx::is_cancelled(link, id)) {
            Completion::Dropped
        } else if let Some(op) = taker {
            // SAFETY: the caller's promise.
            unsafe {
                self.claim(link.peer(), op, key);
                if !is_own {
                    self.file(op, key);
                }
            }
            return;
        } else if !self.contexts.contains(unexpected.get(key).label().context)
            && (id.is_none() || link.hears_discards())
        {
            // Nobody can ever receive it, and it would hold its sender's room.
            Completion::Discarded
        } else {
            return;
        };
        unexpected.consume(link, rx, key, completion);
    }

    /// Matches a posted receive with an unexpected message.
    #[cfg_attr(for_speed, inline(always))]
    unsafe fn claim(&mut self, peer: Peer<C>, op: &Receive<C>, key: EntryKey<C>) {
        let unexpected = &mut self.peers[peer].unexpected;
        let tag = unexpected.get(key).label().tag;
        // A probe and then a receive that names what it found are a wildcard receive in two steps.
        if unexpected.claim(key) || op.filter().named().is_none() {
            self.turn = peer.next(C::Ranks::N);
        }
        // SAFETY: the caller's promise.
        unsafe { self.note_match(peer, op, tag) };
        op.set_entry(key);
        op.set_state(State::Matched);
    }

    /// Puts an unfinished receive in the chain of whoever moves its message next.
    unsafe fn file(&mut self, op: &Receive<C>, key: EntryKey<C>) {
        let entry = self.peers[op.peer()].unexpected.get(key);
        let is_far = Unexpected::<C>::id(key).is_some() && entry.source().0 == Place::Nowhere;
        let state = match op.target() {
            _ if is_far && op.done() < op.stop(entry.len()) => State::Chunking,
            Target::Polled => State::Held,
            Target::Borrowed | Target::View => State::Fetching,
        };
        if state != op.state() {
            // SAFETY: the caller's promise.
            unsafe { self.set_state(op, state) };
        }
    }

    /// Moves a receive from the chain of its state to the end of that of `state`.
    unsafe fn set_state(&mut self, op: &Receive<C>, state: State) {
        if matches!((op.state(), state), (State::Matched, State::Done)) {
            return op.set_state(state);
        }
        // SAFETY: the caller's promise.
        unsafe { self.relink(op, state) }
    }

    #[inline(never)]
    unsafe fn relink(&mut self, op: &Receive<C>, state: State) {
        let inbound = &mut self.peers[op.peer()];
        if inbound.chunking.iter().next().is_some_and(|first| ptr::eq(first, op)) {
            inbound.has_requested = false;
        }
        // SAFETY: the caller's promise, and a receive's state names the chain that it is in.
        unsafe {
            self.chain(op.state(), op.peer()).into_iter().for_each(|chain| chain.remove(op));
            op.set_state(state);
            self.chain(op.state(), op.peer()).into_iter().for_each(|chain| chain.push(op));
        }
    }

    fn chain(&mut self, state: State, peer: Peer<C>) -> Option<&mut Chain<Receive<C>>> {
        Some(match state {
            State::Posted => &mut self.posted,
            State::Fetching => &mut self.fetching,
            State::Chunking => &mut self.peers[peer].chunking,
            State::Held | State::Viewing => &mut self.held,
            _ => return None,
        })
    }

    /// Lets go of a receive's buffer.
    #[cfg_attr(for_speed, inline(always))]
    unsafe fn end<H: Hal>(&mut self, port: &Port<C, H>, op: &Receive<C>, state: State) {
        if self.bulk.stop(port.hal(), op) {
            port.wake_tasks();
        }
        // SAFETY: the caller's promise.
        unsafe { self.set_state(op, state) };
        op.trace_release(port);
    }

    /// Moves a matched message towards a buffer that is valid now.
    #[cfg_attr(for_speed, inline(always))]
    unsafe fn advance<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        op: &Receive<C>,
        budget: &mut usize,
    ) -> Progress {
        let Some(key) = op.entry() else { return Progress::empty() };
        let unexpected = &mut self.peers[link.peer()].unexpected;
        let (source, end) = (unexpected.get(key).source(), op.stop(unexpected.get(key).len()));
        let (done, mut moved) = (op.done(), Progress::empty());
        // SAFETY: the caller's promise; `end` is within the buffer and the message.
        unsafe {
            match key.split() {
                _ if done >= end => {}
                Ok(place) => {
                    let from = unexpected.payload(place).add(done as usize);
                    op.buffer().fill(done as usize, from, (end - done) as usize);
                    op.set_done(end);
                }
                Err(_) if source.0 == Place::Nowhere => {}
                Err(_) => match self.bulk.fetch(link, op, source, end, budget) {
                    Ok(again) => moved = again,
                    Err(Unreached) if source.0 == Place::Window => link.fail(Fault::Dma),
                    Err(Unreached) => unexpected.set_unreachable(key),
                },
            }
            if op.done() >= end {
                self.conclude(link, op, key, op.target() == Target::View);
                return Progress::MORE;
            }
            self.file(op, key);
            if matches!(op.state(), State::Chunking) {
                moved |= self.pull(link, Some(op)).into();
            }
        }
        moved
    }

    /// Ends a receive that has all that it will get, and consumes its message. With `keeps`, a view
    /// whose bytes were sound holds on to it instead.
    #[cfg_attr(for_speed, inline(always))]
    unsafe fn conclude<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        op: &Receive<C>,
        key: EntryKey<C>,
        keeps: bool,
    ) {
        let len = self.peers[link.peer()].unexpected.get(key).len();
        let confirmed = Unexpected::<C>::id(key).map_or(Some(true), |id| Rx::confirm(link, id));
        let (state, completion) = match confirmed {
            // The link is down, and will be seen to.
            // SAFETY: the caller's promise.
            None => return unsafe { self.set_state(op, State::Held) },
            // SAFETY: the caller's promise.
            Some(true) if keeps => return unsafe { self.set_state(op, State::Viewing) },
            Some(true) => (op.end_with(len), Completion::Delivered),
            Some(false) => (State::Failed(End::Withdrawn), Completion::Dropped),
        };
        // SAFETY: the caller's promise.
        unsafe { self.end(link.port(), op, state) };
        let Inbound { rx, unexpected, .. } = &mut self.peers[link.peer()];
        op.set_done(len);
        unexpected.consume(link, rx, key, completion);
    }

    /// Takes the chunk that has come and requests the next, and says whether anything moved.
    unsafe fn pull<H: Hal>(&mut self, link: &mut Link<C, H>, own: Option<&Receive<C>>) -> bool {
        let mut moved = false;
        // SAFETY: the module's promise, and the caller's for its own.
        while let Some(op) =
            unsafe { self.peers[link.peer()].chunking.nodes() }.next().filter(|_| link.is_up())
        {
            let Some((key, id)) = op.entry().and_then(|key| Some((key, Unexpected::<C>::id(key)?)))
            else {
                break;
            };
            let Inbound { rx, has_requested, unexpected, .. } = &mut self.peers[link.peer()];
            let (answer, end) = (rx.chunk_answer(link), op.stop(unexpected.get(key).len()));
            let in_reach = op.target() != Target::Polled || own.is_some_and(|own| ptr::eq(own, op));
            // SAFETY: as above, and `end` is within the buffer.
            unsafe {
                match answer {
                    _ if Rx::is_gone(link, id) => self.conclude(link, op, key, false),
                    None => break,
                    // A request that is answered holds the chunk buffer no longer.
                    Some(_) if !*has_requested => {
                        *has_requested = true;
                        rx.request_chunk(link, id, op.done());
                        return true;
                    }
                    // Others go first.
                    Some(false) => self.set_state(op, State::Chunking),
                    Some(true) if !in_reach => break,
                    Some(true) => {
                        *has_requested = false;
                        op.set_done(op.done() + Rx::read_chunk(link, op.buffer(), op.done(), end));
                        if op.done() >= end {
                            self.conclude(link, op, key, op.target() == Target::View);
                        }
                    }
                }
            }
            moved = true;
        }
        moved
    }

    /// Does what can be done with what has come from a peer that is up.
    pub fn serve<H: Hal>(&mut self, link: &mut Link<C, H>) -> Progress {
        let (peer, mut progress) = (link.peer(), Progress::empty());
        let Inbound { rx, unexpected, .. } = &mut self.peers[peer];
        if unexpected.is_empty() {
            self.active.remove(peer);
        } else if rx.has_new_cancels(link) {
            self.obey_cancels(link);
            progress = Progress::MOVED;
        }
        // SAFETY: no receive is named as the caller's own.
        unsafe {
            if self.may_have_envelope(peer, link) {
                progress |= self.drain(link, None);
            }
            if !self.peers[peer].chunking.is_empty() {
                progress |= self.pull(link, None).into();
            }
        }
        progress
    }

    #[cold]
    fn obey_cancels<H: Hal>(&mut self, link: &mut Link<C, H>) {
        self.review(link, None);
        // SAFETY: the module's promise; only the receive last given leaves the chain.
        for op in unsafe { self.peers[link.peer()].chunking.nodes() } {
            let is_gone = |key: &EntryKey<C>| {
                Unexpected::<C>::id(*key).is_some_and(|id| Rx::is_gone(link, id))
            };
            if let Some(key) = op.entry().filter(is_gone) {
                // SAFETY: the module's promise.
                unsafe { self.conclude(link, op, key, false) };
            }
        }
    }

    #[inline(always)]
    pub fn is_fetching(&self) -> bool {
        !self.fetching.is_empty()
    }

    /// Advances the receives that fetch, within one budget.
    pub fn fetch<H: Hal>(&mut self, links: &mut Links<C, H>, mut budget: usize) -> Progress {
        let mut moved = Progress::empty();
        // SAFETY: the module's promise; only the receive last given leaves the chain.
        for op in unsafe { self.fetching.nodes() } {
            if budget == 0 {
                return Progress::MORE;
            }
            // SAFETY: the module's promise; no future's receive is in this chain.
            moved |= unsafe { self.advance(&mut links[op.peer()], op, &mut budget) };
        }
        moved
    }

    /// The serial number of the chunk that holds `op` up, if that waits for another's future.
    pub fn blocker<H: Hal>(&self, link: &Link<C, H>, op: &Receive<C>) -> Option<u8> {
        let Inbound { rx, chunking, has_requested, .. } = &self.peers[link.peer()];
        let first = chunking.iter().next().filter(|_| matches!(op.state(), State::Chunking))?;
        let is_idle = !ptr::eq(first, op) && first.target() == Target::Polled && *has_requested;
        (is_idle && rx.chunk_answer(link).is_some()).then(|| rx.chunk_serial())
    }

    /// Gives `op` the chunk buffer. The future that had it loses only its place.
    ///
    /// # Safety
    ///
    /// The receive is this kernel's, and [`blocker`](Self::blocker) has found one for it.
    pub unsafe fn overtake<H: Hal>(&mut self, link: &mut Link<C, H>, op: &Receive<C>) {
        let inbound = &mut self.peers[link.peer()];
        inbound.has_requested = false;
        // SAFETY: it is in that chain, and no receive is named as the caller's own.
        unsafe {
            inbound.chunking.remove(op);
            inbound.chunking.push_front(op);
            self.pull(link, None);
        }
    }

    /// Before a sleep, in which no future runs: lets other receives pass one that has the chunk buffer.
    pub fn overtake_futures<H: Hal>(&mut self, link: &mut Link<C, H>) {
        // SAFETY: the module's promise, and the walk ends before the chain changes.
        unsafe {
            let next =
                self.peers[link.peer()].chunking.nodes().find(|op| op.target() != Target::Polled);
            if let Some(op) = next.filter(|op| self.blocker(link, op).is_some()) {
                self.overtake(link, op);
            }
        }
    }

    /// Ends a receive that has not ended. A message that it has matched goes back to where it stood.
    ///
    /// # Safety
    ///
    /// The receive is this kernel's.
    #[cold]
    pub unsafe fn give_up<H: Hal>(&mut self, links: &mut Links<C, H>, op: &Receive<C>) {
        let (peer, link) = (op.peer(), &mut links[op.peer()]);
        if op.has_ended() {
            return;
        }
        // SAFETY: the caller's promise, and the module's.
        unsafe {
            self.end(link.port(), op, State::Failed(End::Cancelled));
            let (Some(key), unexpected) = (op.entry(), &mut self.peers[peer].unexpected) else {
                return;
            };
            unexpected.put_back(key);
            let label = unexpected.get(key).label();
            let taker = self.taker(peer, label).map(|op| &*ptr::from_ref(op));
            self.assign(link, key, taker, false);
        }
        link.port().wake_tasks();
    }

    /// The length of the message that a receive has matched.
    pub fn message_len(&self, op: &Receive<C>) -> u32 {
        op.entry().map_or(op.done(), |key| self.peers[op.peer()].unexpected.get(key).len())
    }

    /// Has a view fetch `len` bytes from `offset` to `into`, or with none stops it.
    ///
    /// # Safety
    ///
    /// The view is this kernel's. `into` is valid for writes, and left alone, until the view is
    /// ready or this is called again.
    pub unsafe fn aim<H: Hal>(
        &mut self,
        port: &Port<C, H>,
        op: &Receive<C>,
        part: Option<(u32, *mut u8, u32)>,
    ) {
        if op.has_ended() || op.entry().is_none() {
            return;
        }
        let was_chunking = matches!(op.state(), State::Chunking);
        // SAFETY: the caller's promise.
        unsafe {
            self.end(port, op, if part.is_some() { State::Fetching } else { State::Viewing })
        };
        let (offset, into, len) = part.unwrap_or((0, ptr::null_mut(), 0));
        op.aim(offset, into, len);
        if was_chunking {
            port.wake_tasks();
        }
    }

    /// Consumes a view's message. Every part read was confirmed then, so how it ends does not matter.
    ///
    /// # Safety
    ///
    /// The view is this kernel's.
    pub unsafe fn consume_view<H: Hal>(&mut self, link: &mut Link<C, H>, op: &Receive<C>) {
        if let (State::Viewing, Some(key)) = (op.state(), op.entry()) {
            // SAFETY: the caller's promise.
            unsafe { self.conclude(link, op, key, false) };
        }
    }

    pub fn is_lent(&self, peer: Peer<C>) -> bool {
        self.peers[peer].rx.is_lent()
    }

    /// Describes the message from this peer that a receive with `filter` would take.
    pub fn probe<H: Hal>(&mut self, link: &mut Link<C, H>, filter: &Filter<C>) -> Option<Status> {
        let peer = link.peer();
        let key = self.review(link, Some(filter))?;
        let unexpected = &mut self.peers[peer].unexpected;
        if filter.named().is_none() {
            unexpected.mark_probed(key);
            self.turn = peer;
        }
        let entry = unexpected.get(key);
        Some(Status {
            source: Rank::of(peer),
            tag: Tag::new(entry.label().tag),
            len: entry.len() as usize,
        })
    }

    /// Whether the peer has sent a message, still unmatched, whose label is `wanted`.
    pub fn has_unmatched(&self, peer: Peer<C>, wanted: impl Fn(Label) -> bool) -> bool {
        let unexpected = &self.peers[peer].unexpected;
        let mut keys = core::iter::successors(unexpected.next_unmatched(None), |key| {
            unexpected.next_unmatched(Some(*key))
        });
        keys.any(|key| wanted(unexpected.get(key).label()))
    }

    /// Consumes the peer's unmatched messages that are `stale`, and ends their sends with `completion`.
    pub fn purge<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        completion: Completion,
        stale: &mut dyn FnMut(Label) -> bool,
    ) {
        // The released kernel knows no better answer.
        let completion = if link.hears_discards() { completion } else { Completion::Delivered };
        let Inbound { rx, unexpected, .. } = &mut self.peers[link.peer()];
        let mut next = unexpected.next_unmatched(None);
        while let Some(key) = next {
            next = unexpected.next_unmatched(Some(key));
            if stale(unexpected.get(key).label()) {
                unexpected.consume(link, rx, key, completion);
            }
        }
    }

    /// Ends every receive that names a lost peer or has matched its message, and forgets those.
    pub fn abandon<H: Hal>(&mut self, link: &Link<C, H>, fault: Fault) {
        let peer = link.peer();
        for state in [State::Posted, State::Fetching, State::Held, State::Chunking] {
            // SAFETY: the module's promise; only the receive last given leaves a chain.
            unsafe {
                let ops = self.chain(state, peer).map(|chain| chain.nodes());
                for op in ops.into_iter().flatten().filter(|op| op.filter().named() == Some(peer)) {
                    self.end(link.port(), op, State::Failed(End::Lost(fault)));
                }
            }
        }
        self.peers[peer].rx.reset(link);
        self.peers[peer].unexpected.clear();
    }

    pub fn contexts(&mut self) -> &mut Contexts<C> {
        &mut self.contexts
    }

    /// What each unfinished receive asks for, and whether it still waits.
    pub fn each(&self, mut visit: impl FnMut(Filter<C>, bool)) {
        let chunking = self.peers.as_slice().iter().map(|peer| &peer.chunking);
        for chain in [&self.posted, &self.fetching, &self.held].into_iter().chain(chunking) {
            chain.iter().for_each(|op| visit(op.filter(), !op.is_ready()));
        }
    }

    /// Tells the HAL what every unfinished receive waits for.
    pub fn trace_waits<H: Hal>(&self, port: &Port<C, H>) {
        self.each(|filter, waits| {
            if waits {
                port.trace(|| Event::Waiting(filter.wait()));
            }
        });
    }
}
