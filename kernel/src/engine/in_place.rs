//! Lending a slot to a closure that fills or reads it. The closure may call the kernel meanwhile.

use moc_hal::Hal;

use super::{Call, Engine, Gate};
use crate::config::Config;
use crate::error::Error;
use crate::wire::envelope::Context;

impl<C: Config, H: Hal> Engine<C, H> {
    /// A slot, or else a block and its ID, for the call's message. Gives the payload's address.
    pub fn find_place(&mut self, call: &Call) -> Result<(usize, Option<usize>), Error> {
        let (peer, len) = (call.peer, call.buffer.len);
        self.glance(peer);
        self.open_gates(peer);
        if self.require_slot(peer).is_ok() {
            let link = &mut self.links[peer];
            if link.may_inline(len) && link.lanes.bus().by_cpu() {
                link.outward |= Gate::LENT;
                return Ok((link.next_slot().payload(), None));
            }
        }
        self.reserve_block(call).map(|(id, address)| (address, Some(id)))
    }

    /// Sends the slot that was lent, and then whatever has queued behind it.
    pub fn send_lent_slot(
        &mut self,
        peer: u8,
        context: Context,
        tag: u32,
        len: usize,
    ) -> Result<(), Error> {
        let link = &mut self.links[peer];
        link.outward -= Gate::LENT;
        if !link.is_up() {
            return Err(link.loss());
        }
        // SAFETY: a slot is lent only if the CPU reaches it and the message fits.
        unsafe { link.send_slot(link.next_slot(), context.inline_stamp(), tag, len) };
        self.step(peer);
        Ok(())
    }

    /// Consumes the message that was read in its slot.
    pub fn return_slot(&mut self, peer: u8) {
        let link = &mut self.links[peer];
        link.inward -= Gate::LENT;
        if link.is_up() {
            link.release_slot(link.taken);
        }
        // Another task's receive may have slept behind the slot.
        if self.posted != 0 {
            self.wake_tasks();
        }
    }
}
