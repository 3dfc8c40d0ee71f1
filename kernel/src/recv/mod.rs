//! Receiving: MPI's matching rules over the posted queue and each peer's unexpected queue.
//!
//! Between calls, no unmatched message of an unexpected queue matches a posted receive. Envelopes
//! are taken in only for a reason: a receive that is posted, a probe, or a notice from the sender.
//!
//! A receive enters a chain only as a [`Registered`], so every receive in one is as that says. Its state
//! names the chain that it is in.

mod bulk;
#[deny(unsafe_code)]
mod contexts;
mod early;
mod inbound;
mod op;
mod proofs;
mod spill;
mod transfer;
#[deny(unsafe_code)]
mod turns;
mod view;

use moc_hal::{Event, Hal};

pub(crate) use self::contexts::Contexts;
pub(crate) use self::early::Miss;
use self::inbound::{Inbound, Marks};
pub(crate) use self::op::{Filter, Receive, Spilled, State, Target};
pub(crate) use self::proofs::{Fillable, Registered, Unposted};
pub(crate) use self::spill::Spent;
use self::spill::Spills;
use self::transfer::Transfers;
use self::turns::Turns;
use crate::chain::Chain;
use crate::config::{Config, Id, IfSpills, Peer, spills};
use crate::error::{End, Fault};
use crate::link::{Envelope, Link, Links, Rx};
use crate::names::{Rank, Status, Tag};
use crate::per_core::{PerCore, Progress};
use crate::slab::{Array, RankSet};
use crate::wire::envelope::{Context, Header, Label};
use crate::wire::lane::{Layout, Reply};

/// Zeros are valid, and hold nothing.
#[repr(C)]
pub(crate) struct Receives<C: Config> {
    posted: Chain<Receive<C>>,
    /// Among them are the sources of all receives that have not ended.
    watched: RankSet,
    /// The peers that may send in a communicator that does not exist here. Each message of theirs has
    /// to be looked at, or its sender could wait for ever.
    strays: RankSet,
    transfers: Transfers<C>,
    turns: Turns<C>,
    peers: Array<Inbound<C>, C::Ranks>,
    /// The communicators that exist here, beside the world.
    contexts: Contexts<C>,
    spills: IfSpills<Spills<C>, C>,
}

impl<C: Config> Receives<C> {
    /// The peers whose envelopes the next pass looks for.
    pub fn take_watched(&mut self) -> RankSet {
        let watched = self.watched;
        if watched != RankSet::EMPTY
            && self.posted.is_empty()
            && self.transfers.is_empty()
            && !self.awaits_confirmation()
        {
            self.watched = RankSet::EMPTY;
        }
        watched | self.strays
    }

    /// Whether no receive has a message under way, and no peer may send strays.
    pub fn is_idle(&self) -> bool {
        self.transfers.is_empty() & (self.strays == RankSet::EMPTY)
    }

    /// Has the next pass look at these peers too.
    pub fn watch(&mut self, peers: RankSet) {
        self.watched = self.watched | peers;
    }

    /// From now on these peers' messages are looked at as they come.
    pub fn expect_strays(&mut self, peers: RankSet) {
        self.strays = self.strays | peers;
    }

    pub fn rx(&self, peer: Peer<C>) -> &Rx<C> {
        &self.peers[peer].rx
    }

    /// The posted queue for a context.
    fn queue(&mut self, context: Context) -> &mut Chain<Receive<C>> {
        if spills::<C>() && context == Context::CONFIRMATIONS {
            &mut self.spills.confirmations
        } else {
            &mut self.posted
        }
    }

    fn awaits_confirmation(&self) -> bool {
        spills::<C>() && !self.spills.confirmations.is_empty()
    }

    /// # Safety
    ///
    /// As for [`Chain::nodes`].
    unsafe fn all_posted<'a>(&self) -> impl Iterator<Item = &'a Receive<C>> + use<'a, C> {
        // SAFETY: only the receive last given leaves either chain, and no owner runs meanwhile.
        let (mut posted, mut confirmations) = unsafe {
            (self.posted.nodes(), spills::<C>().then(|| self.spills.confirmations.nodes()))
        };
        core::iter::from_fn(move || posted.next().or_else(|| confirmations.as_mut()?.next()))
    }

    /// Puts a new receive last in the posted queue. No unexpected message may match it afterwards.
    pub fn post(&mut self, op: Unposted<'_, C>) {
        op.set_state(State::Posted);
        self.watch(op.filter().sources());
        // SAFETY: an `Unposted` is in no chain, and stays where it is until it has ended.
        unsafe { self.queue(op.filter().context()).push(&op) };
    }

    /// Posts a new receive without a check of the envelopes if it takes just what the last posted one
    /// does, and says whether it did. A check would only pull at the line that the peer is writing.
    /// The link is that of the receive's peer.
    pub fn post_behind<H: Hal>(&mut self, link: &Link<C, H>, op: Unposted<'_, C>) -> bool {
        let is_behind =
            link.is_up() && self.posted.last().is_some_and(|last| last.filter() == op.filter());
        if is_behind {
            // No unexpected message matches, or the other would have it.
            self.post(op);
        }
        is_behind
    }

    /// Takes a receive out of the posted queue, if it is there.
    fn unpost(&mut self, op: Registered<'_, C>) {
        if op.is_posted() {
            op.set_state(State::New);
            // SAFETY: its state has said that it is in this engine's queue.
            unsafe { self.queue(op.filter().context()).remove(&op) };
        }
    }

    /// The peer that a receive or a probe with `filter` tries first.
    pub fn first_source<H: Hal>(&mut self, hal: &H, filter: &Filter<C>) -> Peer<C> {
        filter.named().unwrap_or_else(|| self.turns.of(filter, hal.ranks()).peer)
    }

    /// Notes that a receive, which still has its own filter, has a message of the link's peer.
    fn pass_turn<H: Hal>(&mut self, link: &Link<C, H>, op: &Receive<C>) {
        if op.filter().named().is_none() {
            op.with_filter(|filter| self.turns.of(filter, link.hal().ranks()));
            self.turns.pass(link.peer().next(link.hal().ranks()));
        }
    }

    /// Posts a receive if it is new, and gives it its message if that has come. That consumes
    /// nothing of a future's, so the message can still be put back.
    pub fn seek<H: Hal>(&mut self, links: &mut Links<C, H>, op: Fillable<'_, C>) {
        let (is_new, filter) = (op.state() == State::New, op.filter());
        let (mut sources, first) =
            (filter.sources(), self.first_source(links[op.peer()].hal(), &filter));
        if is_new {
            // SAFETY: its state has just said that it is new.
            self.post(unsafe { Unposted::new(op) });
        }
        while op.is_posted()
            && let Some(peer) = sources.take_from(first)
        {
            let link = &mut links[peer];
            let is_up = link.poll(false);

            // SAFETY: it is still posted, since polling a link matches nothing.
            if unsafe {
                is_up && is_new && self.peers[peer].has_spilled() && self.seek_spilled(link, op)
            } {
                break;
            }
            let inbound = &mut self.peers[peer];
            if !is_up {
                if let Some(fault) =
                    link.per_core().standings().fault(peer).filter(|_| filter.named().is_some())
                {
                    self.fail(link.per_core(), op.registered(), End::Lost(fault));
                }
            // One that was posted before has seen all that are in the unexpected queue.
            } else if is_new
                && inbound.may_have_unmatched()
                && let Some(id) = inbound.find(link, Some(&filter))
            {
                self.bind(link, op.registered(), id);
            } else if inbound.rx.has_envelope(link) {
                self.drain(link, Until::Matched(&op));
            }
        }
    }

    /// Gives a new receive its place in order. A message that is still in its lane stays there.
    pub fn reserve<H: Hal>(&mut self, links: &mut Links<C, H>, op: Unposted<'_, C>) {
        let is_clear =
            |peer: Peer<C>| links[peer].is_up() && !self.peers[peer].may_have_unmatched();
        // It is posted at once only if no unexpected message can match.
        if op.filter().named().is_some_and(is_clear) {
            self.post(op)
        } else {
            self.seek(links, op.into_fillable())
        }
    }

    /// [`seek`](Self::seek)s, and then moves the message as far as it can. It is for the receive's own
    /// caller.
    pub fn poll<H: Hal>(&mut self, links: &mut Links<C, H>, op: Fillable<'_, C>) -> Progress {
        if op.is_unmatched() && !self.bind_next(&mut links[op.peer()], op.registered()) {
            self.seek(links, op);
        }
        if !op.is_moving() {
            return Progress::empty();
        }
        let (link, inbound) = (&mut links[op.peer()], &mut self.peers[op.peer()]);
        // A future that is dropped says nothing, so the next one has to.
        if op.target() == Target::Polled && inbound.marks(op.id()).intersects(Marks::FUTILE) {
            op.set_done(op.len());
            self.give_up(link, op.registered());
            return Progress::empty();
        }
        if H::SWITCHES_TASKS {
            self.transfers.favour(op.registered());
        }
        // SAFETY: it has just been found to be moving.
        unsafe { self.transfers.advance(link, inbound, op, &mut { C::STEP_BYTES }) }
    }

    /// Takes envelopes in and matches them, and says whether there were any.
    fn drain<H: Hal>(&mut self, link: &mut Link<C, H>, until: Until<'_, C>) -> bool {
        let mut moved = false;
        // No more can have been sent before now. Any later one rings.
        for _ in 0..Layout::<C>::REPLIES {
            let is_enough = match until {
                Until::Matched(op) => !op.is_posted(),
                Until::AllMatched => {
                    !self.awaits_confirmation()
                        && !self.posted.iter().any(|op| op.filter().sources().contains(link.peer()))
                }
                Until::Empty => false,
            };
            if is_enough || !link.is_up() {
                break;
            }
            let taken = self.peers[link.peer()].take_in(link, &mut self.strays);
            let Some(Some(id)) = link.accept(taken) else { break };
            self.assign(link, id);
            moved = true;
        }
        moved
    }

    /// Gives an unmatched message to the first posted receive that takes it, unless its sender
    /// wants it back.
    fn assign<H: Hal>(&mut self, link: &mut Link<C, H>, id: Id<C>) {
        let peer = link.peer();
        let Some(label) = self.peers[peer].label_unless_dropped(link, id) else { return };
        // SAFETY: what is in this engine's queue is registered with it, and no owner runs meanwhile.
        let first = unsafe {
            self.queue(label.context)
                .nodes()
                .find(|op| op.filter().matches(peer, label))
                .map(|op| Registered::new(op))
        };
        if let Some(op) = first {
            self.bind(link, op, id);
        } else if !self.contexts.contains(label.context) {
            // Nobody can ever receive it, and it would hold its sender's ID.
            self.peers[peer].consume(link, id, Reply::Discarded);
        } else if spills::<C>() {
            self.spills.note_unmatched(peer, label);
        }
    }

    /// Matches a receive that is first in order for an unmatched message with that.
    fn bind<H: Hal>(&mut self, link: &mut Link<C, H>, op: Registered<'_, C>, id: Id<C>) {
        let (peer, header) = (link.peer(), Envelope::of(link, id).header());

        if self.peers[peer].marks(id).intersects(Marks::PROBED) {
            self.turns.pass_probed(peer, id, peer.next(link.hal().ranks()));
        }
        self.peers[peer].mark_matched(id);
        if spills::<C>() {
            self.spills.note_match(peer, op.filter().context());
        }
        let state = if op.target() == Target::View { State::Viewing } else { State::Fetching };
        self.unpost(op);
        self.pass_turn(link, &op);
        let tag = op.filter().tag_or(Envelope::of(link, id).tag());
        op.set_message(peer, tag, Envelope::of(link, id).len());
        op.set_id(id);
        // SAFETY: it has left the posted queue, and the state is that of a match.
        unsafe { self.transfers.enter(link.per_core(), op, state) };
        // It would otherwise wait behind the long ones.
        if op.target() == Target::Borrowed && header.kind() == Header::INLINE {
            // SAFETY: it has just begun to move, and a borrowed buffer is always valid.
            unsafe {
                self.transfers
                    .advance(link, &mut self.peers[peer], Fillable::new(&op), &mut { usize::MAX })
            };
        }
    }

    /// # Safety
    ///
    /// It is used only until its owner runs.
    pub unsafe fn first_posted<'a>(&self) -> Option<&'a Receive<C>> {
        // SAFETY: a posted receive stays where it is, and its owner does not run meanwhile.
        unsafe { self.posted.nodes() }.next()
    }

    /// Does what can be done with what has come from a peer that is up. If the pass `has_moved`, its
    /// caller may have what it waits for, and strays are left for the next.
    pub fn serve<H: Hal>(&mut self, link: &mut Link<C, H>, has_moved: bool) -> Progress {
        let peer = link.peer();
        let has_notice = link.take_notice();
        let has_strays = self.strays.contains(peer);
        let is_thorough = has_notice || has_strays && !has_moved;
        let moved = self.drain(link, if is_thorough { Until::Empty } else { Until::AllMatched });
        if has_notice {
            self.peers[peer].find(link, None);
        }
        if has_strays && !is_thorough { Progress::MORE } else { (moved || has_notice).into() }
    }

    /// Takes in all that the peer has sent so far. It has to be up.
    pub fn take_in<H: Hal>(&mut self, link: &mut Link<C, H>) {
        self.drain(link, Until::Empty);
    }

    pub fn is_fetching(&self) -> bool {
        !self.transfers.moving().is_empty()
    }

    /// Advances the receives that have a message and belong to no future, within one budget.
    pub fn fetch<H: Hal>(&mut self, links: &mut Links<C, H>, mut budget: usize) -> Progress {
        let mut progress = Progress::empty();
        // SAFETY: this chain holds the moving receives of no future, whose buffers are always valid. Only
        // the one last given leaves it.
        unsafe {
            for op in self.transfers.moving().nodes() {
                if budget == 0 {
                    return Progress::MORE;
                }
                let (link, inbound) = (&mut links[op.peer()], &mut self.peers[op.peer()]);
                progress |= self.transfers.advance(link, inbound, Fillable::new(op), &mut budget);
            }
        }
        progress
    }

    /// See [`Transfers::favour`].
    pub fn favour(&mut self, op: Registered<'_, C>) {
        self.transfers.favour(op)
    }

    /// Ends a receive that has not ended.
    fn fail<H: Hal>(&mut self, per_core: &PerCore<C, H>, op: Registered<'_, C>, end: End) {
        self.unpost(op);
        // SAFETY: it has left the posted queue, and is given its end next.
        unsafe { self.transfers.enter(per_core, op, State::Failed) };
        op.set_end(end);
    }

    /// Ends a receive, unless it has ended. A message that it has matched goes back to where it stood.
    /// If that has been given up half way time and again, the receive ends as too slow. The link is
    /// that of its peer.
    pub fn give_up<H: Hal>(&mut self, link: &mut Link<C, H>, op: Registered<'_, C>) {
        if op.has_ended() {
            return;
        }
        let (is_matched, inbound, mut end) =
            (!op.is_unmatched(), &mut self.peers[op.peer()], End::Cancelled);
        let has_begun = op.done() != 0 || self.transfers.is_under_way(link.hal(), &op);
        if op.is_moving() && op.target() != Target::View && has_begun {
            let marks = inbound.marks(op.id());
            let is_futile = marks.intersects(Marks::FUTILE);
            // The count starts again, since the carry falls out at the top.
            let step = if is_futile { Marks::FUTILE } else { Marks::ATTEMPT };
            *marks = Marks::from_bits_retain(marks.bits().wrapping_add(step.bits()));
            end = if is_futile { End::TooSlow } else { end };
        }
        self.fail(link.per_core(), op, end);
        if is_matched {
            self.peers[op.peer()].put_back(op.id());
            // The envelope of a peer that is lost may be its next boot's by now.
            if link.is_up() {
                self.assign(link, op.id());
            }
            link.per_core().wake_tasks();
        }
    }

    /// Describes the message from this peer that a receive with `filter` would take.
    pub fn probe<H: Hal>(&mut self, link: &mut Link<C, H>, filter: &Filter<C>) -> Option<Status> {
        let peer = link.peer();
        if let Some(found) = self.find_spilled(peer, filter).map(|it| it.op.received()) {
            if filter.named().is_none() {
                self.turns.of(filter, link.hal().ranks()).peer = peer;
            }
            return Some(found);
        }
        let inbound = &mut self.peers[peer];
        let id = inbound.find(link, Some(filter))?;
        if filter.named().is_none() {
            *inbound.marks(id) |= Marks::PROBED;
            let turn = self.turns.of(filter, link.hal().ranks());
            (turn.peer, turn.probed) = (peer, Some(id.into()));
        }
        let tag = Tag::new(filter.tag_or(Envelope::of(link, id).tag()));
        Some(Status { source: Rank::of(peer), tag, len: Envelope::of(link, id).len() as usize })
    }

    /// Whether a message of the peer's that has been taken in, and is unmatched, is `wanted`.
    pub fn has_unmatched<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        wanted: impl Fn(Label) -> bool,
    ) -> bool {
        let inbound = &mut self.peers[link.peer()];
        inbound.find_from(link, inbound.next_unmatched(None), wanted).is_some()
    }

    /// See [`Inbound::may_have_unmatched`].
    pub fn may_have_unmatched(&self, peer: Peer<C>) -> bool {
        self.peers[peer].may_have_unmatched()
    }

    /// See [`Inbound::purge`].
    pub fn purge<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        reply: Reply,
        stale: &mut dyn FnMut(Label) -> bool,
    ) {
        if self.peers[link.peer()].has_spilled() {
            self.purge_spilled(link, stale);
        }
        self.peers[link.peer()].purge(link, reply, stale);
    }

    /// Ends every receive that names a lost peer or has matched its message, and forgets those.
    pub fn abandon<H: Hal>(&mut self, link: &Link<C, H>, fault: Fault) {
        // SAFETY: what is in these queues is registered, and only the one last given leaves.
        unsafe {
            for op in self.all_posted().filter(|op| op.filter().named() == Some(link.peer())) {
                self.fail(link.per_core(), Registered::new(op), End::Lost(fault));
            }
        }
        self.transfers.abandon(link, fault);
        if spills::<C>() {
            self.abandon_spilled(link, fault);
        } else {
            self.peers[link.peer()].reset();
        }
    }

    pub fn contexts(&mut self) -> &mut Contexts<C> {
        &mut self.contexts
    }

    /// Every receive that has not ended.
    pub fn iter(&self) -> impl Iterator<Item = &Receive<C>> {
        // SAFETY: the borrow keeps the queues as they are.
        unsafe { self.all_posted() }.chain(self.transfers.iter())
    }

    /// Tells the HAL what every unfinished receive waits for.
    pub fn trace_waits<H: Hal>(&self, per_core: &PerCore<C, H>) {
        for op in self.iter().filter(|op| !op.is_ready()) {
            per_core.trace(|| Event::Waiting(op.filter().wait()));
        }
    }
}

/// How long envelopes are taken in. Those that are left are cheaper to receive where they are.
enum Until<'a, C: Config> {
    Matched(&'a Receive<C>),
    AllMatched,
    Empty,
}
