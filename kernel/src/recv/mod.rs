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
pub(crate) use self::op::{Filter, Receive, State, Target};
use self::unexpected::{EntryKey, Unexpected};
use crate::bus::Unreached;
use crate::chain::Chain;
use crate::config::{Config, Peer};
use crate::error::{End, Fault};
use crate::link::{Envelope, Link, Links, Place, Rx};
use crate::names::{Rank, Status, Tag};
use crate::port::Port;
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

    /// Gives a receive its message if that has come, and moves it as far as it can. Says whether to
    /// look again without sleeping. Every receive starts here, and goes on here in its own turns.
    ///
    /// # Safety
    ///
    /// The receive is this kernel's, and its buffer is valid now. If it is left unfinished, it
    /// keeps the module's promise until it has ended or is given up.
    #[inline(always)]
    pub unsafe fn poll<H: Hal>(&mut self, links: &mut Links<C, H>, op: &Receive<C>) -> bool {
        if op.is_unmatched() {
            let (named, mut sources) = (op.filter().named(), op.filter().sources());
            let mut next = named.or_else(|| sources.take_from(self.turn));
            while let Some(peer) = next {
                // SAFETY: the caller's promise.
                unsafe { self.seek(&mut links[peer], peer, op) };
                if op.state() == State::Done {
                    return true;
                }
                next = (named.is_none() && op.is_unmatched())
                    .then(|| sources.take_from(self.turn))
                    .flatten();
            }
        }
        match op.state() {
            State::New => {
                op.set_state(State::Posted);
                // SAFETY: the caller's promise.
                unsafe { self.posted.push(op) };
                false
            }
            State::Posted => false,
            // SAFETY: the caller's promise.
            _ => unsafe { self.advance(&mut links[op.peer()], op, &mut { C::STEP_BYTES }) },
        }
    }

    /// Looks for an unmatched receive's message from one peer.
    #[inline(always)]
    unsafe fn seek<H: Hal>(&mut self, link: &mut Link<C, H>, peer: Peer<C>, op: &Receive<C>) {
        // SAFETY: the caller's promise.
        unsafe {
            if !link.is_current() && !self.reconnect(link, op) {
                return;
            }
            // A posted receive has seen them all.
            let is_behind = self.peers[peer].unexpected.may_have_unmatched();
            if !(is_behind && op.state() == State::New && self.match_unexpected(link, op)) {
                self.drain(link, peer, Some(op));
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
    #[inline(never)]
    unsafe fn match_unexpected<H: Hal>(&mut self, link: &mut Link<C, H>, op: &Receive<C>) -> bool {
        let (peer, filter) = (link.peer(), op.filter());
        let Some(key) = self.review(link, |label| filter.matches(peer, label)) else {
            return false;
        };
        // SAFETY: the caller's promise.
        unsafe { self.claim(link, op, key, true) };
        true
    }

    /// The first unmatched message whose label is `wanted`. Those before it that their sender wants
    /// back are dropped on the way.
    #[inline(always)]
    fn review<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        mut wanted: impl FnMut(Label) -> bool,
    ) -> Option<EntryKey<C>> {
        let Inbound { rx, unexpected, .. } = &mut self.peers[link.peer()];
        let mut next = unexpected.next_unmatched(None);
        while let Some(key) = next {
            let is_cancelled =
                Unexpected::<C>::id(key).is_some_and(|id| Rx::is_cancelled(link, id));
            if !is_cancelled && wanted(unexpected.get(key).label()) {
                return Some(key);
            }
            next = unexpected.next_unmatched(Some(key));
            if is_cancelled {
                unexpected.consume(link, rx, key, Completion::Dropped);
            }
        }
        None
    }

    /// Takes envelopes in and matches them, until `own` has its message. That counts as the last of
    /// the posted receives, if it is not among them. Says whether there were any.
    #[inline(always)]
    unsafe fn drain<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        peer: Peer<C>,
        own: Option<&Receive<C>>,
    ) -> bool {
        let Some(mut envelope) = self.peers[peer].rx.peek(link) else { return false };
        // No more come before they are acknowledged, unless the peer breaks the rules.
        for _ in 0..C::SLOTS {
            let takes = |op: &&Receive<C>| op.filter().matches(peer, envelope.label);
            // SAFETY: the module's promise, and the caller's for its own.
            unsafe {
                let taker = self.posted.nodes().find(takes).or(own.filter(takes));
                let is_own = taker.zip(own).is_some_and(|(taker, own)| ptr::eq(taker, own));
                let is_matched = match (taker, envelope.body) {
                    (Some(op), Body::Eager(len)) if is_own || op.target() == Target::Borrowed => {
                        self.deliver(link, peer, op, envelope.label.tag, len);
                        true
                    }
                    _ => self.enqueue(link, envelope, taker, is_own),
                };
                // What follows is cheaper left in its slot for the receives to come.
                if is_matched && (is_own || (own.is_none() && self.posted.is_empty())) {
                    break;
                }
            }
            let Some(next) = link.is_up().then(|| self.peers[peer].rx.peek(link)).flatten() else {
                break;
            };
            self.peers[peer].rx.prefetch(link);
            envelope = next;
        }
        let Inbound { rx, unexpected, .. } = &self.peers[peer];
        rx.acknowledge(link, unexpected.used());
        true
    }

    /// Copies the eager message in the next slot to a receive's buffer, or lends a view the slot.
    #[inline(always)]
    unsafe fn deliver<H: Hal>(
        &mut self,
        link: &Link<C, H>,
        peer: Peer<C>,
        op: &Receive<C>,
        tag: u32,
        len: u32,
    ) {
        // SAFETY: the caller's promise.
        unsafe { self.note_match(link, op, tag, None) };
        op.set_done(len);
        let rx = &mut self.peers[peer].rx;
        if op.target() == Target::View {
            rx.lend();
            return op.set_state(State::InSlot);
        }
        // SAFETY: the caller's promise, and the length fits both ends.
        unsafe { rx.read_eager(link, op.buffer(), op.stop(len) as usize) };
        rx.pop(link);
        op.set_state(State::Done);
        op.trace_release(link.port());
    }

    /// Takes an unmatched receive out of the posted queue, and passes a wildcard's turn on. The
    /// caller sets its state.
    #[inline(always)]
    unsafe fn note_match<H: Hal>(
        &mut self,
        link: &Link<C, H>,
        op: &Receive<C>,
        tag: u32,
        entry: Option<EntryKey<C>>,
    ) {
        if op.state() == State::Posted {
            // SAFETY: its state says so.
            unsafe { self.posted.remove(op) };
        }
        if op.filter().named().is_none() {
            self.turn = link.peer().next(link.hal().ranks());
        }
        op.set_message(link.peer(), tag, entry);
    }

    /// Moves the next envelope to the unexpected queue, and says whether `taker` has got it.
    #[inline(never)]
    unsafe fn enqueue<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        envelope: Envelope,
        taker: Option<&Receive<C>>,
        is_own: bool,
    ) -> bool {
        let Inbound { rx, unexpected, .. } = &mut self.peers[link.peer()];
        let pushed = unexpected.push(link, rx, envelope);
        let Some(key) = link.accept(pushed) else { return false };
        rx.pop(link);
        self.active.insert(link.peer());
        // SAFETY: the caller's promise.
        unsafe { self.assign(link, key, taker, is_own) }
    }

    /// Gives an unmatched message to `taker`, unless its sender wants it back. Says whether it did.
    #[inline(always)]
    unsafe fn assign<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        key: EntryKey<C>,
        taker: Option<&Receive<C>>,
        is_own: bool,
    ) -> bool {
        let (Inbound { rx, unexpected, .. }, id) =
            (&mut self.peers[link.peer()], Unexpected::<C>::id(key));
        let completion = if id.is_some_and(|id| Rx::is_cancelled(link, id)) {
            Completion::Dropped
        } else if let Some(op) = taker {
            // SAFETY: the caller's promise.
            unsafe { self.claim(link, op, key, is_own) };
            return true;
        } else if !self.contexts.contains(unexpected.get(key).label().context)
            && (id.is_none() || link.hears_discards())
        {
            // Nobody can ever receive it, and it would hold its sender's room.
            Completion::Discarded
        } else {
            return false;
        };
        unexpected.consume(link, rx, key, completion);
        false
    }

    /// Matches a receive with an unexpected message. Its own caller then goes on with it.
    #[inline(always)]
    unsafe fn claim<H: Hal>(
        &mut self,
        link: &Link<C, H>,
        op: &Receive<C>,
        key: EntryKey<C>,
        is_own: bool,
    ) {
        let unexpected = &mut self.peers[link.peer()].unexpected;
        let tag = unexpected.get(key).label().tag;
        // A probe and then a receive that names what it found are a wildcard receive in two steps.
        if unexpected.claim(key) {
            self.turn = link.peer().next(link.hal().ranks());
        }
        // SAFETY: the caller's promise.
        unsafe {
            self.note_match(link, op, tag, Some(key));
            op.set_state(State::Matched);
            if !is_own {
                self.file(op, key);
            }
        }
    }

    /// Puts an unfinished receive in the chain of whoever moves its message next.
    #[inline(never)]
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
    #[inline(always)]
    unsafe fn set_state(&mut self, op: &Receive<C>, state: State) {
        // SAFETY: the caller's promise, and a receive's state names the chain that it is in.
        unsafe {
            if op.state() != State::Matched {
                self.unlink(op);
            }
            op.set_state(state);
            if let Some(chain) = self.chain(op) {
                chain.push(op);
            }
        }
    }

    #[inline(never)]
    unsafe fn unlink(&mut self, op: &Receive<C>) {
        let inbound = &mut self.peers[op.peer()];
        if inbound.chunking.iter().next().is_some_and(|first| ptr::eq(first, op)) {
            inbound.has_requested = false;
        }
        if let Some(chain) = self.chain(op) {
            // SAFETY: its state says that it is there.
            unsafe { chain.remove(op) };
        }
    }

    #[inline(always)]
    fn chain(&mut self, op: &Receive<C>) -> Option<&mut Chain<Receive<C>>> {
        Some(match op.state() {
            State::Posted => &mut self.posted,
            State::Fetching => &mut self.fetching,
            State::Chunking => &mut self.peers[op.peer()].chunking,
            State::Held | State::Viewing => &mut self.held,
            _ => return None,
        })
    }

    /// Lets go of a receive's buffer.
    #[inline(always)]
    unsafe fn end<H: Hal>(&mut self, port: &Port<C, H>, op: &Receive<C>, state: State) {
        if self.bulk.stop(port.hal(), op) {
            port.wake_tasks();
        }
        // SAFETY: the caller's promise.
        unsafe { self.set_state(op, state) };
        op.trace_release(port);
    }

    /// Moves a matched message towards a buffer that is valid now, and says whether to look again
    /// without sleeping.
    #[inline(never)]
    unsafe fn advance<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        op: &Receive<C>,
        budget: &mut usize,
    ) -> bool {
        let Some(key) = op.entry().filter(|_| !op.is_ready()) else { return false };
        let unexpected = &mut self.peers[link.peer()].unexpected;
        let (source, end) = (unexpected.get(key).source(), op.stop(unexpected.get(key).len()));
        let (done, mut moved) = (op.done(), false);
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
                return true;
            }
            self.file(op, key);
            if op.state() == State::Chunking {
                moved |= self.pull(link, Some(op));
            }
        }
        moved
    }

    /// Ends a receive that has all that it will get, and consumes its message. With `keeps`, a view
    /// whose bytes were sound holds on to it instead.
    #[inline]
    unsafe fn conclude<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        op: &Receive<C>,
        key: EntryKey<C>,
        keeps: bool,
    ) {
        let confirmed = Unexpected::<C>::id(key).map_or(Some(true), |id| Rx::confirm(link, id));
        let (state, completion) = match confirmed {
            // The link is down, and will be seen to.
            // SAFETY: the caller's promise.
            None => return unsafe { self.set_state(op, State::Held) },
            // SAFETY: the caller's promise.
            Some(true) if keeps => return unsafe { self.set_state(op, State::Viewing) },
            Some(true) => (State::Done, Completion::Delivered),
            Some(false) => (State::Failed(End::Withdrawn), Completion::Dropped),
        };
        // SAFETY: the caller's promise.
        unsafe { self.end(link.port(), op, state) };
        let Inbound { rx, unexpected, .. } = &mut self.peers[link.peer()];
        op.set_done(unexpected.get(key).len());
        unexpected.consume(link, rx, key, completion);
    }

    /// Takes the chunk that has come and requests the next, and says whether anything moved.
    #[inline(never)]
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

    /// Does what can be done with what has come from a peer that is up, and says whether anything moved.
    #[inline]
    pub fn serve<H: Hal>(&mut self, link: &mut Link<C, H>) -> bool {
        let (peer, mut moved) = (link.peer(), false);
        let Inbound { rx, unexpected, .. } = &mut self.peers[peer];
        if unexpected.is_empty() {
            self.active.remove(peer);
        } else if rx.has_new_cancels(link) {
            self.obey_cancels(link);
            moved = true;
        }
        // SAFETY: no receive is named as the caller's own.
        unsafe {
            moved |= self.drain(link, peer, None);
            if !self.peers[peer].chunking.is_empty() {
                moved |= self.pull(link, None);
            }
        }
        moved
    }

    #[cold]
    fn obey_cancels<H: Hal>(&mut self, link: &mut Link<C, H>) {
        self.review(link, |_| false);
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

    /// Advances the receives that fetch, within one budget, and says whether anything moved.
    #[inline(never)]
    pub fn fetch<H: Hal>(&mut self, links: &mut Links<C, H>, mut budget: usize) -> bool {
        let mut moved = false;
        // SAFETY: the module's promise; only the receive last given leaves the chain.
        for op in unsafe { self.fetching.nodes() } {
            if budget == 0 {
                return true;
            }
            // SAFETY: the module's promise; no future's receive is in this chain.
            moved |= unsafe { self.advance(&mut links[op.peer()], op, &mut budget) };
        }
        moved
    }

    /// The serial number of the chunk that holds `op` up, if that waits for another's future.
    pub fn blocker<H: Hal>(&self, link: &Link<C, H>, op: &Receive<C>) -> Option<u8> {
        let Inbound { rx, chunking, has_requested, .. } = &self.peers[link.peer()];
        let first = chunking.iter().next().filter(|_| op.state() == State::Chunking)?;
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
    #[inline]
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
        let (peer, state) = (op.peer(), op.state());
        let link = &mut links[peer];
        if op.has_ended() {
            return;
        }
        // SAFETY: the caller's promise, and the module's.
        unsafe {
            self.end(link.port(), op, State::Failed(End::Cancelled));
            let Inbound { rx, unexpected, .. } = &mut self.peers[peer];
            if let Some(key) = op.entry() {
                unexpected.put_back(key);
                let label = unexpected.get(key).label();
                let taker = self.posted.nodes().find(|op| op.filter().matches(peer, label));
                self.assign(link, key, taker, false);
            } else if state == State::InSlot {
                rx.end_loan(link);
            } else {
                return;
            }
        }
        link.port().wake_tasks();
    }

    /// The length of a view's message, and its address if that is in its slot.
    #[inline(always)]
    pub fn view(&self, op: &Receive<C>) -> (u32, Option<usize>) {
        let Inbound { rx, unexpected, .. } = &self.peers[op.peer()];
        op.entry().map_or((op.done(), Some(rx.payload())), |key| (unexpected.get(key).len(), None))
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
        let was_chunking = op.state() == State::Chunking;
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
    #[inline(always)]
    pub unsafe fn consume_view<H: Hal>(&mut self, link: &mut Link<C, H>, op: &Receive<C>) {
        match (op.state(), op.entry()) {
            (State::InSlot, _) => {
                op.set_state(State::Done);
                let Inbound { rx, unexpected, .. } = &mut self.peers[link.peer()];
                rx.end_loan(link);
                if link.is_up() {
                    rx.pop(link);
                    rx.acknowledge(link, unexpected.used());
                }
            }
            // SAFETY: the caller's promise.
            (State::Viewing, Some(key)) => unsafe { self.conclude(link, op, key, false) },
            _ => {}
        }
    }

    pub fn is_lent(&self, peer: Peer<C>) -> bool {
        self.peers[peer].rx.is_lent()
    }

    /// Describes the message from this peer that a receive with `filter` would take.
    pub fn probe<H: Hal>(&mut self, link: &mut Link<C, H>, filter: &Filter<C>) -> Option<Status> {
        let peer = link.peer();
        let key = self.review(link, |label| filter.matches(peer, label))?;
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
    pub fn has_unmatched<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        wanted: &dyn Fn(Label) -> bool,
    ) -> bool {
        self.review(link, wanted).is_some()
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
        for chain in [&self.posted, &self.fetching, &self.held, &self.peers[peer].chunking]
            // SAFETY: the module's promise; only the receive last given leaves a chain.
            .map(|chain| unsafe { chain.nodes() })
        {
            for op in chain.filter(|op| op.filter().named() == Some(peer)) {
                // SAFETY: the module's promise.
                unsafe { self.end(link.port(), op, State::Failed(End::Lost(fault))) };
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
