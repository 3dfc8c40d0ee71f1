//! Receiving: MPI's matching rules over the posted queue and each peer's unexpected queue.
//!
//! Between calls, no unmatched message of an unexpected queue matches a posted receive.
//!
//! A receive that is posted or matched is valid, and so is its buffer as its [`Target`] says. A
//! function that takes one as its caller's own may use its buffer in any case.

mod bulk;
mod contexts;
mod inbound;
mod op;
mod transfer;
mod unexpected;

use core::ptr;

use moc_hal::{Event, Hal, Table, Wait};

pub(crate) use self::contexts::Contexts;
use self::inbound::Inbound;
pub(crate) use self::op::{Eager, Filter, Receive, State, Target};
use self::transfer::Transfers;
use self::unexpected::EntryKey;
use crate::buffer::Buffer;
use crate::chain::Chain;
use crate::config::{Config, Peer};
use crate::error::{End, Fault};
use crate::link::{Envelope, Link, Links};
use crate::names::{Rank, Status, Tag};
use crate::port::{Port, Progress};
use crate::slab::{Array, RankSet};
use crate::wire::envelope::{Body, Context, Label};
use crate::wire::lane::Completion;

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
    /// Among them are the peers with a message in their unexpected queues, matched or not.
    active: RankSet,
    /// The peer that a wildcard tries first.
    turn: Peer<C>,
    transfers: Transfers<C>,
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
                Inbound::init(peers.add(index), link);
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
        self.peers[peer].rx().may_have_envelope(link)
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
        let (link, buffer) = (&mut links[message.peer], Buffer::new(into, message.len as usize));
        // SAFETY: the caller's promise, and the message fits.
        unsafe { self.deliver(link, &message, filter, buffer, own) };
        Ok(message)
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
        let mut peer = filter.named().unwrap_or(self.turn);
        if filter.named().is_none() {
            let (first, ranks) = (peer, links[peer].hal().ranks());
            while !(self.peers[peer].has_mail(&links[peer]) && filter.sources().contains(peer)) {
                peer = peer.next(ranks);
                if peer == first {
                    return Err(Miss::Nothing);
                }
            }
        }
        let (link, inbound) = (&links[peer], &mut self.peers[peer]);
        if inbound.unexpected().may_have_unmatched() || !link.is_up() {
            return Err(Miss::Other);
        }
        let (label, len) = match inbound.rx_mut().peek(link) {
            // A peer that restarts clears its envelopes, so its hello needs no look here.
            Ok(Some(Envelope { label, body: Body::Eager(len) })) if filter.matches(peer, label) => {
                (label, len)
            }
            Ok(None) if filter.named().is_some() && link.is_steady(None) => {
                return Err(Miss::Nothing);
            }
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

    /// Copies the start of an eager message to all of `buffer`, consumes it, and ends `op` with it.
    #[cfg_attr(for_speed, inline(always))]
    unsafe fn deliver<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        &Eager { peer, tag, len }: &Eager<C>,
        filter: &Filter<C>,
        buffer: Buffer,
        op: Option<&Receive<C>>,
    ) {
        self.pass_turn(link, filter);
        // SAFETY: the callers have an unmatched receive, and a buffer no longer than the message.
        unsafe {
            if let Some(op) = op {
                self.unpost(op);
                op.set_message(peer, tag);
                op.set_done(len);
                op.set_state(if buffer.len() == len as usize {
                    State::Done
                } else {
                    State::Truncated
                });
            }
            self.peers[peer].rx().read_eager(link, buffer, buffer.len());
        }
        self.peers[peer].release_slot(link);
        op.inspect(|op| op.trace_release(link.port()));
    }

    #[inline(always)]
    fn pass_turn<H: Hal>(&mut self, link: &Link<C, H>, filter: &Filter<C>) {
        if filter.named().is_none() {
            self.turn = link.peer().next(link.hal().ranks());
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
        self.pass_turn(&links[message.peer], filter);
        let rx = self.peers[message.peer].rx_mut();
        rx.lend();
        Some((message, rx.payload()))
    }

    /// Ends that loan, and consumes the message or leaves it.
    #[inline(always)]
    pub fn return_slot<H: Hal>(&mut self, link: &mut Link<C, H>, consumes: bool) {
        let inbound = &mut self.peers[link.peer()];
        inbound.rx_mut().end_loan(link);
        if consumes && link.is_up() {
            inbound.release_slot(link);
        }
    }

    pub fn is_lent(&self, peer: Peer<C>) -> bool {
        self.peers[peer].rx().is_lent()
    }

    /// Puts a receive last in the posted queue, unless it is there.
    ///
    /// # Safety
    ///
    /// It is as [`poll`](Self::poll) needs, and unmatched.
    #[cfg_attr(for_speed, inline(always))]
    pub unsafe fn post(&mut self, op: &Receive<C>) {
        if !op.is_posted() {
            op.set_state(State::Posted);
            // SAFETY: the caller's promise.
            unsafe { self.posted.push(op) };
        }
    }

    /// Posts a new receive without a look at the slots if it takes just what the last posted one
    /// does, and says whether it did. A look would only pull at the line that the peer is writing.
    ///
    /// # Safety
    ///
    /// As for [`post`](Self::post), and the link is that of the receive's peer.
    #[inline(always)]
    pub unsafe fn post_behind<H: Hal>(&mut self, link: &Link<C, H>, op: &Receive<C>) -> bool {
        let is_behind =
            link.is_up() && self.posted.last().is_some_and(|last| last.filter() == op.filter());
        if is_behind {
            // SAFETY: the caller's promise. No unexpected message matches, or the other would have it.
            unsafe { self.post(op) };
        }
        is_behind
    }

    /// Takes a receive of this kernel's out of the posted queue, if it is there.
    #[cfg_attr(for_speed, inline(always))]
    unsafe fn unpost(&mut self, op: &Receive<C>) {
        if op.is_posted() {
            op.set_state(State::Matched);
            // SAFETY: its state has said that it is there.
            unsafe { self.posted.remove(op) };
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
            let mut sources = op.filter().sources();
            while op.is_posted()
                && let Some(peer) = sources.take_from(op.filter().named().unwrap_or(self.turn))
            {
                self.seek(&mut links[peer], op, is_new);
            }
            if op.is_posted() || op.is_ready() {
                return Progress::empty();
            }
            let (link, inbound) = (&mut links[op.peer()], &mut self.peers[op.peer()]);
            let progress = self.transfers.advance(link, inbound, op, &mut { C::STEP_BYTES });
            if H::SWITCHES_TASKS {
                self.transfers.favour(op);
            }
            progress
        }
    }

    /// Looks for a newly posted receive's message from one peer, and matches it as a pass would. For a
    /// future that consumes nothing, so the message can still be put back.
    ///
    /// # Safety
    ///
    /// The receive is in this kernel's posted queue.
    pub unsafe fn reserve<H: Hal>(&mut self, link: &mut Link<C, H>, op: &Receive<C>) {
        if !link.poll(false) {
            return;
        }
        let found = self.peers[link.peer()].find(link, Some(&op.filter()));
        // SAFETY: it is posted, and is not named as the caller's own, so a future's buffer is left alone.
        unsafe {
            match found {
                Some(key) => {
                    self.claim(link, op, key);
                    self.transfers.file(&self.peers[link.peer()], op, key);
                }
                None => _ = self.drain(link, None),
            }
        }
    }

    /// Looks for a posted receive's message from one peer. Unless it is new, it has seen all that
    /// are in the unexpected queue. If it names a peer that is down, it ends.
    #[inline(always)]
    unsafe fn seek<H: Hal>(&mut self, link: &mut Link<C, H>, op: &Receive<C>, is_new: bool) {
        let (filter, inbound) = (op.filter(), &mut self.peers[link.peer()]);
        // SAFETY: the caller's promise.
        unsafe {
            if !link.poll(false) {
                if let Some(fault) =
                    link.port().standings().fault(link.peer()).filter(|_| filter.named().is_some())
                {
                    self.fail(link.port(), op, End::Lost(fault));
                }
            } else if is_new
                && inbound.unexpected().may_have_unmatched()
                && let Some(key) = inbound.find(link, Some(&{ filter }))
            {
                self.claim(link, op, key);
            } else if inbound.rx().may_have_envelope(link) {
                self.drain(link, Some(op));
            }
        }
    }

    /// Takes envelopes in and matches them. It stops once `own` has its message, or no receive is
    /// left, since what follows is cheaper to receive where it is.
    unsafe fn drain<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        own: Option<&Receive<C>>,
    ) -> Progress {
        let (peer, mut progress) = (link.peer(), Progress::empty());
        for _ in 0..C::SLOTS {
            let envelope = self.peers[peer].rx_mut().peek(link);
            let Some(Some(envelope)) = link.accept(envelope) else { return progress };
            progress = Progress::MOVED;
            // SAFETY: the module's promise, and the caller's for its own.
            unsafe {
                let taker = self.taker(peer, envelope.label);
                let is_own = taker.is_some() && taker.map(ptr::from_ref) == own.map(ptr::from_ref);
                if let (Some(op), Body::Eager(len)) = (taker, envelope.body)
                    && op.takes_slot(is_own)
                {
                    self.peers[peer].rx().prefetch(link);
                    let message = Eager { peer, tag: envelope.label.tag, len };
                    self.deliver(
                        link,
                        &message,
                        &op.filter(),
                        op.buffer().first(len as usize),
                        Some(op),
                    );
                } else if let Some(key) = self.peers[peer].enqueue(link, envelope) {
                    self.active.insert(peer);
                    self.assign(link, key, taker, is_own);
                }
                if !link.is_up() {
                    return progress;
                }
                if taker.is_some_and(|op| !op.is_posted() && (is_own || self.posted.is_empty())) {
                    break;
                }
            }
        }
        if own.is_none() && self.may_have_envelope(peer, link) { Progress::MORE } else { progress }
    }

    /// The first posted receive that takes such a message.
    ///
    /// # Safety
    ///
    /// It is used only until the engine is left.
    #[cfg_attr(for_speed, inline(always))]
    unsafe fn taker<'a>(&self, peer: Peer<C>, label: Label) -> Option<&'a Receive<C>> {
        // SAFETY: the caller's promise, and no receive's owner runs inside the engine.
        unsafe { self.posted.nodes() }.find(|op| op.filter().matches(peer, label))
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
        let inbound = &mut self.peers[link.peer()];
        if inbound.obey_cancel(link, key) {
            return;
        }
        if let Some(op) = taker {
            // SAFETY: the callers have it from the posted queue.
            unsafe {
                self.claim(link, op, key);
                if !is_own {
                    self.transfers.file(&self.peers[link.peer()], op, key);
                }
            }
        } else if !self.contexts.contains(inbound.unexpected().get(key).label().context) {
            // Nobody can ever receive it, and it would hold its sender's room.
            inbound.drop_message(link, key, Completion::Discarded);
        }
    }

    /// Matches a posted receive with an unexpected message.
    #[cfg_attr(for_speed, inline(always))]
    unsafe fn claim<H: Hal>(&mut self, link: &Link<C, H>, op: &Receive<C>, key: EntryKey<C>) {
        let (peer, unexpected) = (link.peer(), self.peers[link.peer()].unexpected_mut());
        let tag = unexpected.get(key).label().tag;
        // A probe and then a receive that names what it found are a wildcard receive in two steps.
        if unexpected.claim(key) || op.filter().named().is_none() {
            self.turn = peer.next(link.hal().ranks());
        }
        // SAFETY: the caller's promise.
        unsafe { self.unpost(op) };
        op.set_message(peer, tag);
        op.set_entry(key);
    }

    /// Does what can be done with what has come from a peer that is up.
    #[inline(always)]
    pub fn serve<H: Hal>(&mut self, link: &mut Link<C, H>) -> Progress {
        let (peer, mut progress) = (link.peer(), Progress::empty());
        let inbound = &mut self.peers[peer];
        if inbound.unexpected().is_empty() {
            self.active.remove(peer);
        } else if inbound.rx_mut().has_new_cancels(link) {
            inbound.find(link, None);
            self.transfers.obey_withdrawals(link, inbound);
            progress = Progress::MOVED;
        }
        // SAFETY: no receive is named as the caller's own.
        unsafe {
            if self.may_have_envelope(peer, link) {
                progress |= self.drain(link, None);
            }
            if self.transfers.is_chunking(peer) {
                progress |= self.transfers.pull(link, &mut self.peers[peer], None).into();
            }
        }
        progress
    }

    #[inline(always)]
    pub fn is_fetching(&self) -> bool {
        !self.transfers.fetching().is_empty()
    }

    /// Advances the receives that fetch, within one budget.
    #[inline(never)]
    pub fn fetch<H: Hal>(&mut self, links: &mut Links<C, H>, mut budget: usize) -> Progress {
        let mut progress = Progress::empty();
        // SAFETY: the module's promise; no future's receive is in this chain, and only the one last
        // given leaves it.
        unsafe {
            for op in self.transfers.fetching().nodes() {
                if budget == 0 {
                    return Progress::MORE;
                }
                let (link, inbound) = (&mut links[op.peer()], &mut self.peers[op.peer()]);
                progress |= self.transfers.advance(link, inbound, op, &mut budget);
            }
        }
        progress
    }

    /// See [`Transfers::favour`].
    ///
    /// # Safety
    ///
    /// The receive is this kernel's.
    pub unsafe fn favour(&mut self, op: &Receive<C>) {
        // SAFETY: the caller's promise, and the module's.
        unsafe { self.transfers.favour(op) }
    }

    /// A number for the occasion, if a receive waits for the chunk buffer behind an idle future.
    pub fn blocker<H: Hal>(&self, link: &Link<C, H>, op: &Receive<C>) -> Option<u8> {
        self.transfers.blocker(link, self.peers[link.peer()].rx(), op)
    }

    /// # Safety
    ///
    /// The receive is this kernel's, and [`blocker`](Self::blocker) has found one for it.
    pub unsafe fn overtake<H: Hal>(&mut self, link: &mut Link<C, H>, op: &Receive<C>) {
        // SAFETY: the caller's promise.
        unsafe { self.transfers.overtake(link, &mut self.peers[op.peer()], op) }
    }

    /// Before a sleep, in which no future runs: lets other receives pass one that has the chunk buffer.
    pub fn overtake_futures<H: Hal>(&mut self, link: &mut Link<C, H>) {
        let inbound = &mut self.peers[link.peer()];
        self.transfers.overtake_futures(link, inbound);
    }

    /// Ends a receive of this kernel's that has not ended.
    #[cold]
    unsafe fn fail<H: Hal>(&mut self, port: &Port<C, H>, op: &Receive<C>, end: End) {
        // SAFETY: the caller's promise.
        unsafe {
            self.unpost(op);
            self.transfers.end(port, op, State::Failed(end));
        }
    }

    /// Ends a receive, unless it has ended. A message that it has matched goes back to where it stood.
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
            self.fail(link.port(), op, End::Cancelled);
            let (Some(key), unexpected) = (op.entry(), self.peers[peer].unexpected_mut()) else {
                return;
            };
            unexpected.put_back(key);
            let label = unexpected.get(key).label();
            self.assign(link, key, self.taker(peer, label), false);
        }
        link.port().wake_tasks();
    }

    /// The length of the message that a receive has matched.
    pub fn message_len(&self, op: &Receive<C>) -> u32 {
        op.entry().map_or(op.done(), |key| self.peers[op.peer()].unexpected().get(key).len())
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
        if !op.has_ended() && op.entry().is_some() {
            // SAFETY: the caller's promise, and it is matched.
            unsafe { self.transfers.aim(port, op, part) };
        }
    }

    /// Has a view that has read nothing receive all of its message, as if it had been posted so.
    ///
    /// # Safety
    ///
    /// The view is this kernel's, and `buffer` is valid for writes until it has ended.
    pub unsafe fn fill_view(&mut self, op: &Receive<C>, buffer: Buffer) {
        if let Some(key) = op.entry().filter(|_| !op.has_ended()) {
            op.settle_in(buffer);
            // SAFETY: the caller's promise, and it is matched.
            unsafe { self.transfers.file(&self.peers[op.peer()], op, key) };
        }
    }

    /// Consumes a view's message. Every part read was confirmed then, so how it ends does not matter.
    ///
    /// # Safety
    ///
    /// The view is this kernel's.
    pub unsafe fn consume_view<H: Hal>(&mut self, link: &mut Link<C, H>, op: &Receive<C>) {
        if matches!(op.state(), State::Viewing) {
            // SAFETY: the caller's promise, and it is matched.
            unsafe { self.transfers.finish(link, &mut self.peers[op.peer()], op, false) };
        }
    }

    /// Describes the message from this peer that a receive with `filter` would take.
    pub fn probe<H: Hal>(&mut self, link: &mut Link<C, H>, filter: &Filter<C>) -> Option<Status> {
        let (peer, inbound) = (link.peer(), &mut self.peers[link.peer()]);
        let key = inbound.find(link, Some(filter))?;
        if filter.named().is_none() {
            inbound.unexpected_mut().mark_probed(key);
            self.turn = peer;
        }
        let entry = inbound.unexpected().get(key);
        Some(Status {
            source: Rank::of(peer),
            tag: Tag::new(entry.label().tag),
            len: entry.len() as usize,
        })
    }

    /// Whether the peer has sent a message, still unmatched, whose label is `wanted`.
    #[inline(always)]
    pub fn has_unmatched(&self, peer: Peer<C>, wanted: impl Fn(Label) -> bool) -> bool {
        self.peers[peer].has_unmatched(wanted)
    }

    /// Consumes the peer's unmatched messages that are `stale`, and ends their sends with `completion`.
    pub fn purge<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        completion: Completion,
        stale: &mut dyn FnMut(Label) -> bool,
    ) {
        self.peers[link.peer()].purge(link, completion, stale);
    }

    /// Ends every receive that names a lost peer or has matched its message, and forgets those.
    pub fn abandon<H: Hal>(&mut self, link: &Link<C, H>, fault: Fault) {
        // SAFETY: the module's promise; only the receive last given leaves the chain.
        unsafe {
            for op in self.posted.nodes().filter(|op| op.filter().named() == Some(link.peer())) {
                self.fail(link.port(), op, End::Lost(fault));
            }
        }
        self.transfers.abandon(link, fault);
        self.peers[link.peer()].reset(link);
    }

    pub fn contexts(&mut self) -> &mut Contexts<C> {
        &mut self.contexts
    }

    /// Every receive that has not ended.
    pub fn iter(&self) -> impl Iterator<Item = &Receive<C>> {
        self.posted.iter().chain(self.transfers.iter())
    }

    /// Tells the HAL what every unfinished receive waits for, and which messages hold all the credit.
    pub fn trace_waits<H: Hal>(&self, port: &Port<C, H>) {
        for op in self.iter().filter(|op| !op.is_ready()) {
            port.trace(|| Event::Waiting(op.filter().wait()));
        }
        for (peer, inbound) in self.peers.as_slice().iter().enumerate() {
            for tag in inbound.unexpected().holders().map(Label::user_tag) {
                let table = Table::Unmatched;
                port.trace(|| Event::Waiting(Wait::Holder { table, peer, tag, count: 1 }));
            }
        }
    }
}
