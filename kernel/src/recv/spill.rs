//! Moving a peer's unmatched messages out of their envelopes, so that later ones can come.
//!
//! A peer's spilled messages are older than those of its unexpected queue in the same contexts, and no
//! posted receive matches one. Only the last may still be on its way. The memory is lent from outside
//! the engine, and is handed back as [`Spent`].

use core::cell::Cell;
use core::ptr::NonNull;

use moc_hal::Hal;

use super::op::{Filter, Receive, Spilled, State, Target};
use super::{Fillable, Receives, Registered};
use crate::buffer::Buffer;
use crate::capacity::Capacity;
use crate::chain::{Chain, Hook};
use crate::config::{Config, Id, Peer, spills};
use crate::error::{End, Fault};
use crate::link::{Envelope, Link, Rx};
use crate::per_core::PerCore;
use crate::slab::RankSet;
use crate::wire::envelope::{Context, Header, Label};
use crate::wire::lane::{KEPT_IDS, Reply};

/// Zeros are valid, and hold nothing.
pub(super) struct Spills<C: Config> {
    /// The posted receives of confirmations. They may be very many, and no other message has to pass them.
    pub confirmations: Chain<Receive<C>>,
    /// The messages that have left the matching for one receive.
    claimed: Chain<Spilled<C>>,
    /// The peers with messages whose memory is to be handed back.
    spent: RankSet,
    /// The peers that one survey has found held up, and those that two have, with no match since.
    held_up: RankSet,
    stuck: RankSet,
    /// The peers from which a confirmation has come, since the last survey, that nothing waited for.
    early: RankSet,
}

impl<C: Config> Spills<C> {
    /// A peer whose messages are being received is only ahead, and may wait. A collective's have an ID of
    /// their own, and so show nothing.
    pub fn note_match(&mut self, peer: Peer<C>, context: Context) {
        if !context.is_collective() {
            self.acquit(peer);
        }
    }

    fn acquit(&mut self, peer: Peer<C>) {
        self.held_up.remove(peer);
        self.stuck.remove(peer);
    }

    pub fn note_unmatched(&mut self, peer: Peer<C>, label: Label) {
        if label.context == Context::CONFIRMATIONS {
            self.early.insert(peer);
        }
    }
}

/// A context's bit in a summary of those of spilled messages. The confirmations have one to themselves.
fn bit_of(context: Context) -> u32 {
    match context {
        _ if context.is_collective() => 0,
        Context::CONFIRMATIONS => 1 << 31,
        _ => 1 << (context.communicator() % 31),
    }
}

/// A spilled message that has been received or dropped.
pub(crate) struct Spent<C: Config> {
    pub memory: NonNull<[u8]>,
    pub peer: Peer<C>,
    /// The tag of the confirmation that the peer waits for.
    pub confirmation: Option<u32>,
    pub is_discarded: bool,
}

impl<C: Config> Spilled<C> {
    fn label(&self) -> Label {
        Label { context: self.op.filter().context(), tag: self.op.filter().tag() }
    }

    /// Whether its sender has taken it back on the way.
    fn has_failed(&self) -> bool {
        self.op.has_ended() && !self.op.is_whole()
    }

    /// The filter of a receive of just this message.
    pub fn filter(&self) -> Filter<C> {
        self.op.filter()
    }

    fn spent(&self) -> Spent<C> {
        // The receive's address, unlike `self`, may reach the whole of the memory.
        let (bytes, len) = self.op.slice();
        // SAFETY: `spill` has put the bytes just after this.
        let start = unsafe { NonNull::new_unchecked(bytes.sub(size_of::<Self>())) };
        Spent {
            memory: NonNull::slice_from_raw_parts(start, size_of::<Self>() + len),
            peer: self.op.peer(),
            confirmation: self.confirmation.get(),
            is_discarded: self.is_discarded.get(),
        }
    }
}

impl<C: Config> Receives<C> {
    /// Whether the peer may be unable to send, or to go on, until one of its messages is taken.
    fn is_held_up<H: Hal>(&self, link: &Link<C, H>) -> bool {
        let (len, last) = self.peers[link.peer()].tail();
        // A send that has found no room in its arena waits, though it is short.
        let lacks_block = |last: Envelope<'_, C, H>| {
            let header = last.header();
            !header.is_copied() && header.wish().is_empty() && last.len() as usize <= C::STAGED
        };
        (len + KEPT_IDS >= C::Ids::N || last.is_some_and(|id| lacks_block(Envelope::of(link, id))))
            && Rx::is_spillable(link)
    }

    /// Whether a [`survey`](Self::survey) of a peer that is up could lead to anything.
    pub fn needs_survey<H: Hal>(&self, link: &Link<C, H>) -> bool {
        self.peers[link.peer()].rx.has_envelope(link)
            || self.spills.early.contains(link.peer())
            || self.is_held_up(link)
    }

    /// Judges a peer that is up by what has been taken in. One that two surveys find held up is stuck.
    /// It drops the confirmations that no send `awaits` any more.
    pub fn survey<H: Hal>(&mut self, link: &mut Link<C, H>, awaits: impl Fn(u32) -> bool) {
        if self.spills.early.contains(link.peer()) {
            self.spills.early.remove(link.peer());
            self.purge(link, Reply::Delivered, &mut |label| {
                label.context == Context::CONFIRMATIONS && !awaits(label.tag)
            });
        }
        if self.is_held_up(link) {
            if self.spills.held_up.contains(link.peer()) {
                self.spills.stuck.insert(link.peer());
            }
            self.spills.held_up.insert(link.peer());
        } else {
            self.spills.acquit(link.peer());
        }
    }

    /// The peers whose messages are spilled as soon as they hold them up.
    pub fn stuck(&self) -> RankSet {
        self.spills.stuck
    }

    /// Takes in what a stuck peer has sent, and says whether there was any and whether to spill now.
    pub fn review<H: Hal>(&mut self, link: &mut Link<C, H>) -> (bool, bool) {
        let has_moved = self.drain(link, super::Until::Empty);
        (has_moved, self.stuck().contains(link.peer()) && self.is_held_up(link))
    }

    /// The oldest message that is no collective's. While another is on its way there is none, since that
    /// may yet be put back.
    fn oldest<H: Hal>(&mut self, link: &mut Link<C, H>) -> Option<Id<C>> {
        if !link.is_up() || self.transfers.moving().iter().any(|op| op.peer() == link.peer()) {
            return None;
        }
        self.drop_withdrawn(link);
        let inbound = &mut self.peers[link.peer()];
        inbound.find_from(link, inbound.next_unmatched(None), |it| !it.context.is_collective())
    }

    /// Drops the last spilled message if its sender has taken it back on the way. No other can be so.
    fn drop_withdrawn<H: Hal>(&mut self, link: &mut Link<C, H>) {
        if let Some(last) = self.peers[link.peer()].heap.spilled.last().filter(|it| it.has_failed())
        {
            let last = NonNull::from(last);
            // SAFETY: it is in that chain, and lies in lent memory.
            unsafe { self.unspill(link, last.as_ref()) };
        }
    }

    /// How much memory the next [`spill`](Self::spill) needs, if there is a message for it.
    pub fn room_to_spill<H: Hal>(&mut self, link: &mut Link<C, H>) -> Option<usize> {
        let id = self.oldest(link)?;
        size_of::<Spilled<C>>().checked_add(Envelope::of(link, id).len() as usize)
    }

    /// Starts to move the oldest message into `memory`, and says whether that has the length for it.
    ///
    /// # Safety
    ///
    /// The memory is aligned for any type. If this says yes, it is the kernel's until it is [`Spent`].
    pub unsafe fn spill<H: Hal>(&mut self, link: &mut Link<C, H>, memory: NonNull<[u8]>) -> bool {
        let (peer, Some(id)) = (link.peer(), self.oldest(link)) else { return false };
        let envelope = Envelope::of(link, id);
        let (header, len) = (envelope.header(), envelope.len() as usize);
        if memory.len().checked_sub(size_of::<Spilled<C>>()) != Some(len) {
            return false;
        }
        let (label, node) = (envelope.label(header), memory.cast::<Spilled<C>>());
        let filter = Filter::new(label.context, RankSet::EMPTY, Some(peer), Some(label.tag));
        let is_synchronous = header.intersects(Header::AWAITED);
        let tag = self.peers[peer].heap.spilled_synchronous.wrapping_add(1);
        // SAFETY: the memory holds the node and the message, and stays until it is spent. No receive is
        // ahead of this one for the message, since none that is posted matches it.
        unsafe {
            let bytes = Buffer::new(node.add(1).cast().as_ptr(), len);
            node.write(Spilled {
                hook: Hook::new(),
                op: Receive::new(filter, bytes, Target::Borrowed),
                confirmation: Cell::new(is_synchronous.then_some(tag)),
                is_discarded: Cell::new(false),
            });
            let node = node.as_ref();
            if is_synchronous {
                node.op.set_unconfirmed();
            }
            let inbound = &mut self.peers[peer];
            let known = if inbound.has_spilled() { inbound.heap.spilled_contexts } else { 0 };
            inbound.heap.spilled_contexts = known | bit_of(label.context);
            inbound.heap.spilled.push(node);
            self.watch(RankSet::of(peer));
            let op = Fillable::new(&node.op);
            self.bind(link, op.registered(), id);
            if op.is_moving() {
                self.transfers.advance(link, &mut self.peers[peer], op, &mut { C::STEP_BYTES });
            }
        }
        self.spills.held_up.insert(peer);
        self.spills.stuck.insert(peer);
        true
    }

    /// The first spilled message that a receive with `filter` would take.
    pub(super) fn find_spilled(&self, peer: Peer<C>, filter: &Filter<C>) -> Option<&Spilled<C>> {
        let inbound = Some(&self.peers[peer]).filter(|it| {
            it.has_spilled() && it.heap.spilled_contexts & bit_of(filter.context()) != 0
        })?;
        inbound.heap.spilled.iter().find(|it| filter.takes(it.label()) && !it.has_failed())
    }

    /// Takes that message out of the matching. One that is still on its way goes back to its envelope,
    /// and to any posted receive.
    ///
    /// # Safety
    ///
    /// The message is used only until it is given to [`spend_claimed`](Self::spend_claimed).
    pub unsafe fn claim_spilled<'a, H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        filter: &Filter<C>,
    ) -> Option<&'a Spilled<C>> {
        self.drop_withdrawn(link);
        // SAFETY: it lies in lent memory, and not in `self`.
        let node = unsafe { NonNull::from(self.find_spilled(link.peer(), filter)?).as_ref() };
        self.spills.acquit(link.peer());
        // SAFETY: it has just been found in its peer's chain, and if it is whole is then in none.
        unsafe { self.unspill(link, node).then(|| self.spills.claimed.push(node)) }.map(|()| node)
    }

    /// Takes a message out of its peer's chain, and says whether it is whole. If
    /// not, it is spent.
    ///
    /// # Safety
    ///
    /// It is in the chain of the link's peer.
    unsafe fn unspill<H: Hal>(&mut self, link: &mut Link<C, H>, node: &Spilled<C>) -> bool {
        // SAFETY: it is in that chain, and `spill` has registered its receive.
        unsafe {
            self.peers[link.peer()].heap.spilled.remove(node);
            if !node.op.is_whole() {
                self.give_up(link, Registered::new(&node.op));
                node.confirmation.set(None);
                self.spend(link.per_core(), node);
            }
        }
        node.op.is_whole()
    }

    /// Gives a receive that has just been posted a spilled message, and says whether it is matched.
    ///
    /// # Safety
    ///
    /// It is posted.
    pub(super) unsafe fn seek_spilled<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        op: Fillable<'_, C>,
    ) -> bool {
        // SAFETY: the message is spent here. A claim that succeeds matches no receive, so this one is in no
        // chain once it has left the posted queue.
        unsafe {
            if let Some(node) = self.claim_spilled(link, &op.filter()) {
                self.unpost(op.registered());
                self.pass_turn(link, &op);
                self.deliver_spilled(link.per_core(), node, op);
            }
        }
        !op.is_posted()
    }

    /// Ends a new receive with a message that has been claimed.
    ///
    /// # Safety
    ///
    /// The receive is in no chain, and the message is not used again.
    pub unsafe fn deliver_spilled<H: Hal>(
        &mut self,
        per_core: &PerCore<C, H>,
        node: &Spilled<C>,
        op: Fillable<'_, C>,
    ) {
        op.set_message(node.op.peer(), node.label().tag, node.op.len());
        // SAFETY: the message is claimed and has all its bytes, and the buffer has room up to its end.
        unsafe {
            if let Some(lost @ End::Lost(_)) = node.op.ended() {
                self.fail(per_core, op.registered(), lost);
            } else {
                op.buffer().fill(0, node.op.slice().0, op.end() as usize);
                op.set_state(op.natural_end());
            }
            self.spend_claimed(per_core, node);
        }
    }

    /// # Safety
    ///
    /// The message has been claimed, and is not used again.
    pub unsafe fn spend_claimed<H: Hal>(&mut self, per_core: &PerCore<C, H>, node: &Spilled<C>) {
        // SAFETY: a claimed message is in that chain, and its receive has ended.
        unsafe {
            self.spills.claimed.remove(node);
            self.spend(per_core, node);
        }
    }

    /// # Safety
    ///
    /// The message is in no chain, its receive has ended, and it is not used again.
    unsafe fn spend<H: Hal>(&mut self, per_core: &PerCore<C, H>, node: &Spilled<C>) {
        let spent = &mut self.peers[node.op.peer()].heap.spent;
        // SAFETY: it is in no chain, and stays until it is handed back.
        unsafe {
            spent.push(node);
            // It need not wait behind confirmations that find no ID.
            if node.confirmation.get().is_none() {
                spent.move_to_front(node);
            }
        }
        self.spills.spent.insert(node.op.peer());
        per_core.has_deferred_work.set(true);
    }

    /// Drops the spilled messages that are `stale`.
    pub(super) fn purge_spilled<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        stale: &mut dyn FnMut(Label) -> bool,
    ) {
        // SAFETY: only the message last given leaves the chain, and it is spent once.
        unsafe {
            for node in self.peers[link.peer()].heap.spilled.nodes() {
                if stale(node.label()) && self.unspill(link, node) {
                    node.is_discarded.set(true);
                    self.spend(link.per_core(), node);
                }
            }
        }
    }

    /// Resets a lost peer, whose transfers have been ended, but for the memory that is to be handed back.
    /// Its next boot gets no confirmation.
    pub(super) fn abandon_spilled<H: Hal>(&mut self, link: &Link<C, H>, fault: Fault) {
        let peer = link.peer();
        for node in self.spills.claimed.iter().filter(|it| it.op.peer() == peer) {
            node.confirmation.set(None);
            node.op.set_state(State::Failed);
            node.op.set_end(End::Lost(fault));
        }
        // SAFETY: the reset forgets both chains, and a walk has read a message's successor before that
        // joins another.
        unsafe {
            let nodes =
                self.peers[peer].heap.spilled.nodes().chain(self.peers[peer].heap.spent.nodes());
            self.peers[peer].reset();
            for node in nodes {
                node.confirmation.set(None);
                self.spend(link.per_core(), node);
            }
        }
        self.spills.acquit(peer);
    }

    /// The peers with memory to hand back. Outside a release, they have confirmations that wait for IDs.
    pub fn spent(&self) -> RankSet {
        if spills::<C>() { self.spills.spent } else { RankSet::EMPTY }
    }

    /// The first of a peer's spent messages.
    pub fn next_spent(&self, peer: Peer<C>) -> Option<Spent<C>> {
        self.peers[peer].heap.spent.iter().next().map(Spilled::spent)
    }

    /// Lets go of that message's memory.
    pub fn forget_spent(&mut self, peer: Peer<C>) {
        let chain = &mut self.peers[peer].heap.spent;
        chain.pop();
        if chain.is_empty() {
            self.spills.spent.remove(peer);
        }
    }
}
