//! Sending: finding room for a message, and the order of the sends that wait for it.
//!
//! A send that finds no message ID or no block waits in its peer's [`WaitQueue`]. One that has those
//! waits in the backlog if its link is not up yet.

#[deny(unsafe_code)]
mod draft;
mod ids;
#[deny(unsafe_code)]
mod message;
mod outbound;
#[deny(unsafe_code)]
mod outcomes;
mod payload;
mod proofs;
mod queue;
#[deny(unsafe_code)]
mod staging;

use moc_hal::{Event, Hal, Table, Wait};

use self::ids::Stage;
use self::message::is_medium;
pub(crate) use self::message::{Message, Mode, Started, is_short};
use self::outbound::{Common, Outbound};
pub(crate) use self::outcomes::Flush;
pub(crate) use self::proofs::{Loan, OwnTurn, Sendable};
pub(crate) use self::queue::Waiter;
use crate::capacity::Capacity;
use crate::config::{Config, Id, Peer, spills};
use crate::error::{End, Error, Fault};
use crate::link::{Link, Links, Outgoing, Tx};
use crate::names::Owner;
use crate::per_core::PerCore;
use crate::slab::{Array, RankSet};
use crate::wire::envelope::{Context, Label};
use crate::wire::lane::{KEPT_IDS, Layout};

/// Zeros are valid, and hold nothing.
#[repr(C)]
pub(crate) struct Sends<C: Config> {
    /// Among them are the peers with a send that has an owner, is in the wait queue or has yet to leave.
    active: RankSet,
    common: Common<C>,
    peers: Array<Outbound<C>, C::Ranks>,
}

impl<C: Config> Sends<C> {
    pub fn active(&self) -> RankSet {
        self.active
    }

    /// Whether a pass may have something to do for the sends to an active peer whose link is up.
    pub fn is_due<H: Hal>(&self, link: &Link<C, H>) -> bool {
        let outbound = &self.peers[link.peer()];
        outbound.owned == 0 || outbound.is_queueing() || outbound.tx.may_have_reply(link)
    }

    /// Tells the cache that a message to the link's peer may follow.
    pub fn expect<H: Hal>(&self, link: &Link<C, H>) {
        link.hal().expect_store(Tx::payload(link, self.peers[link.peer()].ids.head()));
    }

    /// A peer to which a send waits for a table, and that table.
    pub fn first_waiting(&self) -> Option<(Peer<C>, Table)> {
        let mut active = self.active;
        core::iter::from_fn(|| active.take_from(Peer::<C>::FIRST))
            .find_map(|peer| Some((peer, self.peers[peer].queue.iter().next()?.full_table()?)))
    }

    /// The early return of every send: see [`Outbound::take`]. If it gives nothing, the send has had no
    /// effect, and goes on to [`start`](Self::start).
    #[inline(always)]
    pub fn take<H: Hal>(
        &mut self,
        links: &mut Links<C, H>,
        peer: Peer<C>,
        label: Label,
        len: usize,
    ) -> Option<Outgoing> {
        let outgoing =
            self.peers[peer].take(&mut links[peer], &mut self.common.staging, label, len)?;
        self.trace_levels(links, peer);
        Some(outgoing)
    }

    /// The early return of a send that is too long to be copied. If it gives the loan back, the send has
    /// had no effect.
    pub fn lend<'a, H: Hal>(
        &mut self,
        links: &mut Links<C, H>,
        loan: Loan<'a, C>,
    ) -> Result<Id<C>, Loan<'a, C>> {
        let message = loan.message();
        let (peer, len) = (message.peer, message.buffer.len());
        let (link, outbound) = (&mut links[peer], &mut self.peers[peer]);
        let is_long = !is_short::<C>(len) && u32::try_from(len).is_ok();
        if !is_long || message.mode.must_copy() || !outbound.is_clear(link) {
            return Err(loan);
        }
        let id = outbound.lend(link, loan);
        self.active.insert(peer);
        self.trace_levels(links, peer);
        Ok(id)
    }

    /// Takes back what `peer` has returned, and says whether the early return may now
    /// succeed for a message of `len` bytes, which is to be copied.
    #[inline(never)]
    pub fn refill<H: Hal>(&mut self, link: &mut Link<C, H>, len: usize, is_masked: bool) -> bool {
        let outbound = &mut self.peers[link.peer()];
        if outbound.is_queueing() || !outbound.tx.is_open() || !link.is_steady() {
            return false;
        }
        outbound.reap_run(link, &mut self.common, is_masked);
        outbound.ids.grow(link, true, is_masked);
        outbound.ids.set_limit(Some(KEPT_IDS));
        outbound.ids.is_below_limit()
            && (len <= Layout::<C>::INLINE
                || self.common.staging.search(link.hal(), link.peer(), len))
    }

    /// Whether any send to `peer` is ahead of a new one.
    pub fn is_queueing(&self, peer: Peer<C>) -> bool {
        self.peers[peer].is_queueing()
    }

    /// Fails if a send in the message's context waits for a table, and so must go first.
    pub fn yield_to_waiting(&self, message: &Message<C>) -> Result<(), End> {
        let leader = self.peers[message.peer].queue.any_in(message.label.context);
        leader.map_or(Ok(()), |leader| leader.outcome().map(drop))
    }

    /// Starts a send that is behind nothing in its wait queue, or fails with no effect. Whoever finds a
    /// table full is woken when that may have changed.
    ///
    /// # Safety
    ///
    /// The message is a [`Loan`]'s, or that of a waiter in the queue. Its buffer is valid now if `is_polled`.
    unsafe fn start<H: Hal>(
        &mut self,
        links: &mut Links<C, H>,
        message: &Message<C>,
        is_polled: bool,
    ) -> Result<Started<C>, End> {
        let (peer, mode, len) = (message.peer, message.mode, message.buffer.len());
        let longest = if mode.must_copy() { C::ARENA.max(Layout::<C>::INLINE) } else { usize::MAX };
        if len > longest || u32::try_from(len).is_err() {
            return Err(End::TooLong);
        }
        let (link, outbound) = (&mut links[peer], &mut self.peers[peer]);
        let is_up = link.is_current();
        link.check_loss()?;
        if mode == Mode::Immediate && !is_up {
            return Err(link.end_silence(End::Absent));
        }
        let is_next = is_up && outbound.ids.backlog().is_none();
        let has_envelope =
            is_next && len <= Layout::<C>::INLINE && (mode != Mode::Draft || link.is_by_cpu());
        let needs_block = mode.must_copy() && !has_envelope;
        let room = self.make_room(links, message, needs_block);
        let (link, outbound) = (&mut links[peer], &mut self.peers[peer]);
        link.check_loss()?;
        room?;

        let (staging, is_draft) = (&mut self.common.staging, mode == Mode::Draft);
        // SAFETY: only a future's buffer may be invalid now, and none is copied here. A draft's is not read.
        let block = needs_block
            .then(|| unsafe { payload::stage(link, staging, &message.buffer, is_draft) });
        let id =
            if is_draft && needs_block { outbound.ids.set_aside() } else { outbound.ids.claim() };
        outbound.accept(id, message, block.flatten());
        // A handler copies no other send's bytes.
        if is_next || mode != Mode::Interrupt {
            // SAFETY: the send has just taken this ID of the link's peer, and it is its turn.
            let turn = if is_polled { Some(unsafe { OwnTurn::new(id) }) } else { None };
            self.transmit_with(link, turn);
        }
        self.trace_levels(links, peer);
        let (link, outbound) = (&mut links[peer], &mut self.peers[peer]);
        outbound.clear_if_idle();
        let is_pending = is_draft || !mode.must_copy() && !outbound.has_ended(id);
        if is_pending || outbound.is_queueing() {
            self.active.insert(peer);
        }
        if is_pending {
            return Ok(Started::Pending(id));
        }
        outbound.disown(id);
        link.check_loss().map(|()| Started::Done)
    }

    /// [`start`](Self::start) for a send's own caller.
    pub fn start_own<H: Hal>(
        &mut self,
        links: &mut Links<C, H>,
        loan: Loan<'_, C>,
    ) -> Result<Started<C>, End> {
        // SAFETY: it is a loan's message, and so its buffer is valid now.
        unsafe { self.start(links, loan.message(), true) }
    }

    /// Takes back what has been returned, until there is an ID for the message and, if it is to be
    /// staged, a block. Only if it `needs_block` is it a failure to find none.
    fn make_room<H: Hal>(
        &mut self,
        links: &mut Links<C, H>,
        message: &Message<C>,
        needs_block: bool,
    ) -> Result<(), End> {
        let (peer, hal, len) = (message.peer, links[message.peer].hal(), message.buffer.len());
        let wants_block = needs_block || len > Layout::<C>::INLINE && is_medium::<C>(len);
        let is_masked = message.mode == Mode::Interrupt;
        // First as things stand, then with the returns, and last with a ring asked for the next.
        for round in 0..3 {
            let outbound = &mut self.peers[peer];
            let kept = match message.label.context.is_collective() {
                true => 0,
                false => KEPT_IDS - usize::from(!message.mode.must_copy() || outbound.owned != 0),
            };
            if round != 0 {
                outbound.ids.grow(&mut links[peer], outbound.tx.is_open(), is_masked);
            }
            let has_own = round == 2 && kept != 0 && outbound.has_collective();
            let lack = if outbound.ids.spare() + usize::from(has_own) <= kept {
                End::NoId
            } else if wants_block
                && !self.common.staging.search(hal, peer, len.max(1))
                && (needs_block || round == 0)
            {
                End::NoBlock
            } else {
                return Ok(());
            };
            if round == 2 {
                self.common.is_wanted = true;
                return Err(lack);
            }
            for other in Peer::<C>::all(hal.ranks()) {
                let (link, outbound) = (&mut links[other], &mut self.peers[other]);
                if other == peer || wants_block && self.common.staging.may_have_block(other) {
                    if round == 1 && (other == peer || needs_block) {
                        outbound.tx.want_ring(link);
                    }
                    outbound.reap(link, &mut self.common, is_masked);
                }
            }
        }
        Ok(())
    }

    /// Has all of the backlog leave that can, and says whether there was any.
    fn transmit<H: Hal>(&mut self, link: &mut Link<C, H>) -> bool {
        self.transmit_with(link, None)
    }

    fn transmit_with<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        polled: Option<OwnTurn<'_, C>>,
    ) -> bool {
        let (outbound, mut moved) = (&mut self.peers[link.peer()], false);
        while outbound.transmit(link, &mut self.common.staging, polled, false) {
            moved = true;
        }
        moved
    }

    /// For a handler: has the first of the backlog leave if it is staged, and says whether it was.
    pub fn transmit_staged<H: Hal>(&mut self, link: &mut Link<C, H>) -> bool {
        self.peers[link.peer()].transmit(link, &mut self.common.staging, None, true)
    }

    /// Does what can be done for the sends to `peer`, and says whether anything moved. A future's
    /// send that waits for a table is copied only if its message is the caller's `own`.
    pub fn serve<H: Hal>(
        &mut self,
        links: &mut Links<C, H>,
        peer: Peer<C>,
        own: Option<&Sendable<'_, C>>,
    ) -> bool {
        let (link, outbound) = (&mut links[peer], &mut self.peers[peer]);
        if outbound.owned == 0 && !outbound.is_queueing() {
            self.active.remove(peer);
            return false;
        }
        let is_reaped = outbound.reap(link, &mut self.common, false);
        let mut has_started = outbound.ids.backlog().is_some() && self.transmit(link);
        let mut has_no_id = false;
        // SAFETY: only the waiter last given leaves, and the engine runs no owner's code.
        for waiter in unsafe { self.peers[peer].queue.walk() } {
            let (queue, message) = (&self.peers[peer].queue, waiter.message());
            // A wait queue that only memory limits is not searched for sends that cannot start.
            if spills::<C>() && has_no_id && !message.label.context.is_collective() {
                if queue.has_collective() {
                    continue;
                }
                break;
            }
            if !queue.leader(message.label.context).is_some_and(|it| core::ptr::eq(it, waiter)) {
                if queue.is_mixed() {
                    continue;
                }
                break;
            }
            let is_own = own.is_some_and(|own| core::ptr::eq(&**own, message));
            // SAFETY: the waiter is in the queue, and if its message is `own`, that proves its buffer valid.
            match unsafe { self.start(links, message, is_own) } {
                full @ Err(End::NoId | End::NoBlock) => {
                    has_no_id |= matches!(full, Err(End::NoId)) && !message.mode.must_copy();
                    waiter.set_outcome(full);
                }
                outcome => {
                    // SAFETY: it is in this wait queue.
                    unsafe { self.peers[peer].queue.leave(waiter, outcome) };
                    has_started = true;
                }
            }
        }
        if has_started {
            links[peer].per_core().wake_tasks();
        }
        is_reaped | has_started
    }

    /// See [`Outbound::poll`].
    pub fn poll<H: Hal>(&mut self, link: &mut Link<C, H>, turn: OwnTurn<'_, C>) {
        let outbound = &mut self.peers[link.peer()];
        outbound.reap(link, &mut self.common, false);
        outbound.poll(link, &mut self.common.staging, turn);
    }

    /// Puts a send that has found a table full last in the wait queue.
    ///
    /// # Safety
    ///
    /// The waiter is in no wait queue, and stays where it is until [`delist`](Self::delist) or its start.
    /// Its buffer stays valid as a [`Loan`]'s does.
    pub unsafe fn enlist<H: Hal>(&mut self, link: &Link<C, H>, waiter: &Waiter<C>) {
        if let Err(error) = link.check_loss() {
            return waiter.set_outcome(Err(error));
        }
        let outbound = &mut self.peers[link.peer()];
        // SAFETY: the waiter is in no wait queue, and stays until it has left this one.
        unsafe { outbound.queue.join(waiter) };
        outbound.ids.set_limit(None);
        self.active.insert(link.peer());
    }

    /// Takes a send out of the wait queue, if it is there.
    pub fn delist<H: Hal>(&mut self, link: &Link<C, H>, waiter: &Waiter<C>) {
        if waiter.is_waiting() {
            let queue = &mut self.peers[link.peer()].queue;
            // SAFETY: a waiter is only ever in its own peer's wait queue.
            unsafe { queue.leave(waiter, Err(link.end_silence(End::TimedOut))) };
            if !queue.is_empty() {
                link.per_core().wake_tasks();
            }
        }
    }

    /// Whether [`finish`](Self::finish) would give the send's natural end.
    pub fn has_ended<H: Hal>(&mut self, link: &mut Link<C, H>, id: Id<C>) -> bool {
        let outbound = &mut self.peers[link.peer()];
        outbound.reap(link, &mut self.common, false);
        outbound.has_ended(id)
    }

    /// The tag of the confirmation that a send has yet to get, if its receiver has spilled it.
    pub fn confirmation(&self, peer: Peer<C>, id: Id<C>) -> Option<u32> {
        let record = &self.peers[peer].ids[id];
        (record.stage == Stage::Ended(End::Spilled)).then_some(record.tag)
    }

    /// Reads the peer's replies. It then tells whether a send that still has its ID awaits a confirmation.
    pub fn awaited<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
    ) -> impl Fn(u32) -> bool + use<'_, C, H> {
        let peer = link.peer();
        self.peers[peer].reap(link, &mut self.common, false);
        let this = &*self;
        move |tag| this.peers[peer].ids.all().any(|id| this.confirmation(peer, id) == Some(tag))
    }

    /// Whether a send waits in the wait queue for an ID which another holds only until its owner finishes it.
    /// For the `unconfirmed` peers, one waits outside the wait queue.
    pub fn waits_for_owner(&self, unconfirmed: RankSet) -> bool {
        self.active.iter::<C::Ranks>().any(|peer| {
            let outbound = &self.peers[peer];
            (!outbound.queue.is_empty() || unconfirmed.contains(peer))
                && outbound.ids.iter().any(|it| it.owner != Owner::NOBODY && it.has_ended())
        })
    }

    /// Lets go of a send, and withdraws it if it has not ended.
    pub fn finish<H: Hal>(&mut self, link: &mut Link<C, H>, id: Id<C>) -> End {
        self.settle(link, id);
        let outbound = &mut self.peers[link.peer()];
        let result = outbound.finish(link, &mut self.common, id);
        if outbound.owned == 0 && !outbound.is_queueing() {
            self.active.remove(link.peer());
        }
        result
    }

    pub fn cancel<H: Hal>(&mut self, link: &mut Link<C, H>, id: Id<C>) {
        self.settle(link, id);
        self.peers[link.peer()].cancel(link, &mut self.common, id);
        link.per_core().wake_tasks();
    }

    /// Brings a send up to date. It does not stay first in the backlog of a link that is up, where
    /// the peer would be watching its envelope.
    fn settle<H: Hal>(&mut self, link: &mut Link<C, H>, id: Id<C>) {
        // Whatever lets the backlog leave has woken its tasks.
        if !self.has_ended(link, id) && self.peers[link.peer()].tx.is_open() {
            self.transmit(link);
        }
    }

    /// Ends every send to a peer that is lost.
    pub fn abandon<H: Hal>(&mut self, link: &mut Link<C, H>, fault: Fault) {
        let outbound = &mut self.peers[link.peer()];
        let error = End::Lost(fault);
        // SAFETY: each waiter is in this wait queue, and leaves it after it has been given.
        unsafe {
            outbound.queue.walk().for_each(|waiter| outbound.queue.leave(waiter, Err(error)))
        };
        outbound.abandon(link, &mut self.common, fault);
    }

    /// Whether the peer has received all that `flush` is about. If not, its next reply rings.
    pub fn is_flushed<H: Hal>(&mut self, link: &mut Link<C, H>, flush: Flush) -> bool {
        let outbound = &mut self.peers[link.peer()];
        outbound.reap(link, &mut self.common, false);
        if !outbound.has_unreceived(flush) {
            return true;
        }
        self.common.is_wanted = true;
        outbound.tx.want_ring(link);
        outbound.reap(link, &mut self.common, false);
        !outbound.has_unreceived(flush)
    }

    /// Has the next flush report a message that was accepted for `peer`, and lost with it.
    pub fn note_loss(&mut self, peer: Peer<C>) {
        self.common.outcomes.note(peer, End::Lost(Fault::Restarted), false);
    }

    pub fn forget_losses(&mut self, peer: Peer<C>) {
        self.common.outcomes.forget_losses(peer);
    }

    /// Fails, once for each peer, if a send that nobody waited for was not received.
    pub fn report<H: Hal>(&mut self, per_core: &PerCore<C, H>, flush: Flush) -> Result<(), Error> {
        self.common.outcomes.report(per_core, flush)
    }

    /// The first send to `peer`, from index `start` on, that `owner` has not finished.
    pub fn owned_by(&self, owner: Owner, peer: Peer<C>, start: usize) -> Option<Id<C>> {
        let ids = &self.peers[peer].ids;
        ids.all().skip(start).find(|id| ids[*id].owner == owner)
    }

    /// The contexts in which a send may yet leave, or be asked about.
    pub fn contexts(&self) -> impl Iterator<Item = Context> {
        self.peers.as_slice().iter().flat_map(|Outbound { queue, ids, .. }| {
            let live =
                ids.iter().filter(|it| it.owner != Owner::NOBODY || it.stage == Stage::Queued);
            let waiting = queue.iter().map(|waiter| waiter.message().label.context);
            waiting.chain(live.map(|record| record.header.context()))
        })
    }

    /// Tells the HAL how full the tables are. What has been returned does not count, read or not.
    fn trace_levels<H: Hal>(&self, links: &Links<C, H>, peer: Peer<C>) {
        let (per_core, staging) = (links[peer].per_core(), &self.common.staging);
        let returned = |peer: Peer<C>| self.peers[peer].returned(&links[peer], staging);
        per_core.trace(|| {
            let used = self.peers[peer].ids.used() - returned(peer).0;
            Event::Level { table: Table::Ids, used, capacity: C::Ids::N }
        });
        if H::TRACES && staging.arena().used() != 0 {
            let freed: usize =
                Peer::<C>::all(per_core.hal().ranks()).map(|peer| returned(peer).1).sum();
            let used = staging.arena().used().saturating_sub(freed).min(C::ARENA);
            per_core.trace(|| Event::Level { table: Table::Arena, used, capacity: C::ARENA });
        }
    }

    /// Tells the HAL what every unfinished send waits for, and which sends hold the full tables.
    pub fn trace_waits<H: Hal>(&self, per_core: &PerCore<C, H>) {
        let tables = |peer: &'_ Outbound<C>| {
            peer.queue.iter().fold((false, false), |(ids, arena), waiter| {
                match waiter.full_table() {
                    Some(table) => (ids || table == Table::Ids, arena || table == Table::Arena),
                    _ => (ids, arena),
                }
            })
        };
        let is_arena_full = self.peers.as_slice().iter().any(|peer| tables(peer).1);
        for (peer, outbound) in self.peers.as_slice().iter().enumerate() {
            let (lacks_id, lacks_block) = tables(outbound);
            let pick = |is_so: bool, table| is_so.then_some(table).into_iter();
            let lacking = pick(lacks_id, Table::Ids).chain(pick(lacks_block, Table::Arena));
            let full = pick(lacks_id, Table::Ids).chain(pick(is_arena_full, Table::Arena));
            let holders = full.flat_map(|table| outbound.holders(peer, table));
            let rooms = lacking.map(|table| Wait::Room { table });
            for wait in rooms.chain(outbound.waits(peer)).chain(holders) {
                per_core.trace(|| Event::Waiting(wait));
            }
        }
    }
}
