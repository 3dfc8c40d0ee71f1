//! The message-ID table of one link: a send from its offer to the receiver's verdict.

use moc_hal::{Event, Fence, Hal, Table};

use super::{Flags, Link, Stage};
use crate::bus::trace;
use crate::capacity::Capacity;
use crate::config::Config;
use crate::error::{Fault, check};
use crate::wire::envelope::{Context, Offer};
use crate::wire::lane::{self, Layout};

/// Nobody waits for a staged send, so such sends leave one ID for a send that somebody does wait
/// for, and one for collectives.
pub(super) const IDS_KEPT_FREE: usize = 2;

impl<C: Config, H: Hal> Link<C, H> {
    /// A free ID, if a send in `context` may have one.
    #[inline(always)]
    pub fn take_id(&mut self, context: Context) -> Result<Option<usize>, Fault> {
        // Built for size, the search is left to test for itself.
        if !C::SHORT_WAYS || (self.sends.free() <= IDS_KEPT_FREE && self.detached != 0) {
            self.reclaim_ids()?;
        }
        let id = self.sends.take((!context.is_collective()).into());
        self.trace_ids();
        Ok(id)
    }

    #[inline(always)]
    pub fn trace_ids(&self) {
        trace(self.lanes.hal, || Event::Level {
            table: Table::Ids,
            used: self.sends.used(),
            capacity: C::Ids::N,
        });
    }

    /// Frees the IDs of detached sends that the peer has finished with.
    #[inline]
    pub fn reclaim_ids(&mut self) -> Result<(), Fault> {
        let (mut left, mut id) = (usize::from(self.detached), 0);
        while left != 0 {
            if self.sends[id].flags.contains(Flags::DETACHED) {
                left -= 1;
                self.settle(id)?;
            }
            id += 1;
        }
        Ok(())
    }

    /// Tells the peer, in the free slot, where to fetch a send whose flags are `flags`.
    #[inline(always)]
    pub fn offer(&mut self, id: usize, flags: Flags) {
        let send = &mut self.sends[id];
        (send.stage, send.generation) = (Stage::Moving, send.generation.wrapping_add(1));
        let (place, offset) = if flags.contains(Flags::STAGED) {
            (Offer::WINDOW, send.address as usize)
        } else if flags.intersects(Flags::LISTED | Flags::POLLED) {
            (Offer::NOWHERE, 0)
        } else {
            lend(self.lanes.hal, send.address as usize, send.len as usize)
        };
        let (len, generation, offset) = (send.len, send.generation, offset as u64);
        let (context, tag) = (send.context, send.tag);
        self.put_offer(context, tag, Offer { len, id, generation, place, offset });
    }

    /// Ends a send if the receiver has given its verdict.
    #[inline]
    pub fn settle(&mut self, id: usize) -> Result<(), Fault> {
        let send = &mut self.sends[id];
        if send.stage != Stage::Moving {
            return Ok(());
        }
        // Any other generation leaves more than an outcome's bits.
        let outcome = self.lanes.load(Layout::<C>::outcome(id)) ^ u32::from(send.generation) << 8;
        if !(1..=0xff).contains(&outcome) {
            return Ok(());
        }
        // The receiver has read the bytes before they are used again.
        self.lanes.hal.fence(Fence::Acquire);
        let obeyed = outcome == lane::DROPPED && send.flags.contains(Flags::MARKED);
        check(outcome == lane::DELIVERED || obeyed, Fault::BadOutcome)?;
        self.end_send(id, if obeyed { Stage::Cancelled } else { Stage::Done });
        Ok(())
    }

    /// Records the end of a send that is not in the backlog. If it is detached, its ID is freed.
    #[inline]
    pub fn end_send(&mut self, id: usize, stage: Stage) {
        let send = &mut self.sends[id];
        send.stage = stage;
        let flags = send.flags;
        if flags.contains(Flags::MARKED) && stage != Stage::Lost {
            self.lanes.store(Layout::<C>::mark(id), 0);
        }
        if flags.contains(Flags::DETACHED) {
            self.detached -= 1;
            self.free_id(id);
        }
    }

    #[inline]
    pub fn free_id(&mut self, id: usize) {
        let send = &mut self.sends[id];
        (send.stage, send.flags) = (Stage::Vacant, Flags::empty());
        self.sends.give(id);
    }

    /// Lets go of a send that is not in the backlog, withdrawing it if it needs its buffer still.
    /// Gives the stage that it ended at.
    #[inline]
    pub fn let_go(&mut self, id: usize) -> Stage {
        let send = &mut self.sends[id];
        let stage = send.stage;
        if stage != Stage::Moving {
            self.free_id(id);
            return stage;
        }
        self.detach(id);
        if self.sends[id].flags.contains(Flags::STAGED) {
            return Stage::Done;
        }
        self.mark(id, lane::GONE);
        Stage::Moving
    }

    /// Leaves a send that has been offered without an owner. Its ID stays taken until the verdict.
    #[inline(always)]
    pub fn detach(&mut self, id: usize) {
        let send = &mut self.sends[id];
        (send.flags, send.scope) = (send.flags | Flags::DETACHED, 0);
        self.detached += 1;
    }

    /// Asks the receiver to drop a send.
    #[cold]
    pub fn mark(&mut self, id: usize, mark: u32) {
        self.sends[id].flags |= Flags::MARKED;
        self.lanes.store(Layout::<C>::mark(id), mark);
        self.notices_made = self.notices_made.wrapping_add(1);
        // The mark lands before the notice, and before the buffer's next contents.
        self.lanes.announce(Layout::<C>::NOTICES, self.notices_made.into());
    }
}

/// The place and offset at which peers can fetch these bytes of this rank's, made visible to them.
#[inline(always)]
fn lend<H: Hal>(hal: &H, address: usize, len: usize) -> (u8, usize) {
    for place in Offer::FIRST_REGION..u8::MAX {
        let Some(region) = hal.region(hal.rank(), (place - Offer::FIRST_REGION).into()) else {
            break;
        };
        let offset = address.wrapping_sub(region.base);
        if offset <= region.len && len <= region.len - offset {
            hal.clean(address, len);
            return (place, offset);
        }
    }
    (Offer::NOWHERE, 0)
}
