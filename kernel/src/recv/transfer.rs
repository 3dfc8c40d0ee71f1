//! Moving matched messages to their buffers, from wherever their envelopes say that they lie.
//!
//! A receive comes here with its peer's link and inbound queue.

use moc_hal::{Fence, Hal};

use super::bulk::Bulk;
use super::inbound::{Inbound, Marks};
use super::op::{Receive, State, Target};
use super::proofs::{Fillable, Registered};
use crate::bus::Unreached;
use crate::chain::Chain;
use crate::config::Config;
use crate::error::{End, Fault};
use crate::link::{Chunk, Envelope, Link, Rx, Source};
use crate::per_core::{PerCore, Progress};
use crate::wire::envelope::Header;
use crate::wire::lane::{Layout, Reply};

/// Zeros are valid, and hold nothing.
pub(super) struct Transfers<C: Config> {
    /// The receives that any progress moves, and those that wait for their owners.
    moving: Chain<Receive<C>>,
    held: Chain<Receive<C>>,
    bulk: Bulk,
}

impl<C: Config> Transfers<C> {
    pub fn moving(&self) -> &Chain<Receive<C>> {
        &self.moving
    }

    pub fn is_empty(&self) -> bool {
        self.moving.is_empty() & self.held.is_empty()
    }

    /// Every receive here.
    pub fn iter(&self) -> impl Iterator<Item = &Receive<C>> {
        self.moving.iter().chain(self.held.iter())
    }

    /// The chain that a receive is in, by its state.
    fn chain(&mut self, op: &Receive<C>) -> Option<&mut Chain<Receive<C>>> {
        match op.state() {
            State::Fetching | State::Chunking if op.target() != Target::Polled => {
                Some(&mut self.moving)
            }
            State::Fetching | State::Chunking | State::Viewing => Some(&mut self.held),
            _ => None,
        }
    }

    /// Stops any transfer to a receive's buffer, and moves it to the chain of `state`, if that has
    /// one. Whoever cuts a transfer short wakes the tasks, since another may wait for its channel.
    ///
    /// # Safety
    ///
    /// The receive is not posted, and `state` is neither new nor posted. If it fails, it is given its end
    /// before the engine is left.
    pub unsafe fn enter<H: Hal>(
        &mut self,
        per_core: &PerCore<C, H>,
        op: Registered<'_, C>,
        state: State,
    ) {
        let op = op.get();
        self.bulk.stop(per_core.hal(), op);
        // SAFETY: a registered receive stays where it is, and its state names the chain that it is in.
        unsafe {
            self.chain(op).into_iter().for_each(|chain| chain.remove(op));
            op.set_state(state);
            self.chain(op).into_iter().for_each(|chain| chain.push(op));
        }
        if op.has_ended() {
            op.trace_release(per_core);
        }
    }

    /// Moves a message towards its buffer, and ends the receive if that was all.
    ///
    /// # Safety
    ///
    /// The receive [`is_moving`](Receive::is_moving).
    pub unsafe fn advance<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        inbound: &mut Inbound<C>,
        op: Fillable<'_, C>,
        budget: &mut usize,
    ) -> Progress {
        let (id, end, mut progress) = (op.id(), op.end(), Progress::empty());
        // A peer that is lost is seen to on the way out.
        while link.is_up() {
            let header = Envelope::of(link, id).header();
            link.hal().fence(Fence::Acquire);
            let is_withdrawn = !header.is_copied() && header.wish() == Header::WITHDRAWN;
            if is_withdrawn || op.done() >= end {
                // A message in its envelope outlasts its sender's stop.
                if header.kind() != Header::INLINE && link.accept(Rx::confirm(link)).is_none() {
                    break;
                }
                let state = match op.target() {
                    _ if is_withdrawn => State::Failed,
                    Target::View => State::Viewing,
                    _ => op.natural_end(),
                };
                // SAFETY: it is matched, and if it fails is given its end next.
                unsafe { self.enter(link.per_core(), op.registered(), state) };
                if is_withdrawn {
                    op.set_end(End::Withdrawn);
                }
                if state != State::Viewing {
                    let reply = match () {
                        () if is_withdrawn => Reply::Dropped,
                        () if op.is_unconfirmed() => {
                            inbound.heap.spilled_synchronous =
                                inbound.heap.spilled_synchronous.wrapping_add(1);
                            Reply::Spilled
                        }
                        () => Reply::Delivered,
                    };
                    inbound.consume(link, id, reply);
                }
                return Progress::MORE;
            }
            let source = locate(link, inbound, &op, header);
            let Some(Some(source)) = link.accept(source) else {
                // Only a bad sender takes a loan back in this way. Others may need the channel.
                if self.bulk.is_under_way(link.hal(), &op) {
                    self.bulk.stop(link.hal(), &op);
                    return Progress::MORE;
                }
                break;
            };
            let part_end = source.end.min(end);
            // SAFETY: the source holds the bytes up to there, and so does the buffer, which is fillable.
            match unsafe { self.bulk.fetch(link, &op, source, part_end, budget) } {
                Ok(fetched) if op.done() < part_end => return progress | fetched,
                Ok(_) => progress = Progress::MOVED,
                Err(Unreached) if source.is_lent => {
                    *inbound.marks(id) |= Marks::UNREACHABLE;
                    // Another receive may have waited for the channel.
                    progress = Progress::MORE;
                }
                Err(Unreached) => link.fail(Fault::Dma),
            }
            // The header is read after the bytes that it vouches for.
            link.hal().fence(Fence::Acquire);
        }
        progress
    }

    /// See [`Bulk::is_under_way`]. The receive is to be ended next.
    pub fn is_under_way<H: Hal>(&mut self, hal: &H, op: &Receive<C>) -> bool {
        self.bulk.is_under_way(hal, op)
    }

    /// Has the next step go to this receive, if progress moves it.
    pub fn favour(&mut self, op: Registered<'_, C>) {
        if op.is_moving() && op.target() != Target::Polled {
            // SAFETY: its state names this chain.
            unsafe { self.moving.move_to_front(&op) };
        }
    }

    /// Ends every receive that has matched a message of a lost peer.
    pub fn abandon<H: Hal>(&mut self, link: &Link<C, H>, fault: Fault) {
        // SAFETY: what is in these chains is registered and matched, and only the one last given leaves.
        unsafe {
            for ops in [self.moving.nodes(), self.held.nodes()] {
                for op in ops.filter(|op| op.peer() == link.peer()) {
                    self.enter(link.per_core(), Registered::new(op), State::Failed);
                    op.set_end(End::Lost(fault));
                }
            }
        }
    }
}

/// Where the next byte of a receive's message lies. If it is not there yet, it is asked for.
fn locate<C: Config, H: Hal>(
    link: &mut Link<C, H>,
    inbound: &mut Inbound<C>,
    op: &Receive<C>,
    header: Header,
) -> Result<Option<Source>, Fault> {
    let (id, len) = (op.id(), op.len());
    let marks = inbound.marks(id);
    op.set_state(State::Fetching);
    if header.is_copied() {
        return Envelope::of(link, id).copy(header, len).map(Some);
    }
    if header.kind() == Header::LENT && !marks.intersects(Marks::UNREACHABLE) {
        if let source @ Some(_) = Envelope::of(link, id).loan(len)? {
            return Ok(source);
        }
        *marks |= Marks::UNREACHABLE;
    }
    // A short message has left ahead of its future's poll, which will put it in the envelope.
    if len as usize > Layout::<C>::INLINE {
        match Envelope::of(link, id).chunk(marks.intersects(Marks::PARITY), op.done())? {
            Chunk::At(source) => return Ok(Some(source)),
            Chunk::Awaited => {}
            Chunk::Elsewhere => {
                marks.toggle(Marks::PARITY);
                inbound.rx.request_chunk(link, id, op.done());
            }
        }
    }
    op.set_state(State::Chunking);
    Ok(None)
}
