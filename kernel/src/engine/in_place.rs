//! Lending a slot to a closure that fills or reads it. The closure may call the kernel meanwhile.

use moc_hal::Hal;

use super::fast::Waiting;
use super::{Call, Engine};
use crate::config::Config;
use crate::error::Error;
use crate::wire::envelope::{self, Context};
use crate::wire::lane::Layout;

impl<C: Config, H: Hal> Engine<C, H> {
    /// Reserves the next slot out, if a message of `len` bytes may go there, and gives its address.
    /// The backlog must be empty.
    #[inline(always)]
    pub fn lend_slot(&mut self, peer: u8, len: usize) -> Option<usize> {
        let link = &mut self.links[peer];
        let slot = link.free_slot().filter(|_| len <= Layout::<C>::INLINE)?;
        (link.lent_limit, link.limit, link.filling) = (link.limit, link.sent, true);
        Some(slot)
    }

    /// Sends the slot that [`lend_slot`](Self::lend_slot) gave.
    #[inline(always)]
    pub fn send_lent_slot(
        &mut self,
        peer: u8,
        context: Context,
        tag: u32,
        len: usize,
    ) -> Result<(), Error> {
        let link = &mut self.links[peer];
        link.filling = false;
        if !link.is_up() {
            return Err(link.loss());
        }
        link.limit = link.lent_limit;
        // SAFETY: the tag is a word of the slot.
        unsafe {
            link.lanes.write_words(Layout::<C>::stamp(link.sent).offset() + envelope::TAG, [tag])
        };
        link.trace_sent(context, tag, len as u32);
        link.publish(context.inline_stamp() + len as u32);
        if self.pending != 0 {
            self.step(peer);
        }
        Ok(())
    }

    /// A slot, or else a block and its ID, for the call's message. Gives the payload's address.
    pub fn find_place(&mut self, call: &Call) -> Result<(usize, Option<u16>), Error> {
        let (peer, len) = (call.peer, call.buffer.len);
        self.glance();
        if self.require_slot(peer).is_ok()
            && let Some(slot) = self.lend_slot(peer, len)
        {
            return Ok((slot + envelope::PAYLOAD, None));
        }
        self.reserve_block(call).map(|(id, address)| (address, Some(id)))
    }

    /// Holds the next message in, if it is small and matches, in its slot.
    #[inline(always)]
    pub fn borrow_slot(&mut self, peer: u8, context: Context, tag: Option<u32>) -> Option<Waiting> {
        let link = &mut self.links[peer];
        if self.pending != 0 {
            return None;
        }
        let message = link.waiting(context, tag, Layout::<C>::INLINE)?;
        (link.reading, link.clear) = (true, false);
        Some(message)
    }

    /// Consumes the message that [`borrow_slot`](Self::borrow_slot) gave.
    #[inline(always)]
    pub fn return_slot(&mut self, peer: u8) {
        let link = &mut self.links[peer];
        link.reading = false;
        if link.is_up() {
            link.clear = true;
            link.release_slot();
        }
    }
}
