//! Receives that hold on to their message, and read only the parts that their owners ask for.

use moc_hal::Hal;

use super::op::{Receive, State};
use super::{Receives, Registered};
use crate::config::Config;
use crate::link::{Envelope, Link};
use crate::per_core::PerCore;
use crate::wire::envelope::Header;
use crate::wire::lane::Reply;

impl<C: Config> Receives<C> {
    /// Where a view's message lies, if that is in its envelope. It stays there until the peer is lost.
    pub fn envelope_of<H: Hal>(link: &Link<C, H>, op: &Receive<C>) -> Option<usize> {
        let header = Envelope::of(link, op.id()).header();
        link.hal().fence(moc_hal::Fence::Acquire);
        let is_inline = link.is_up() && header.kind() == Header::INLINE;
        let address =
            Envelope::of(link, op.id()).copy(header, op.len()).ok().filter(|_| is_inline)?.origin;
        // SAFETY: the bytes lie in the peer's lane, which is never left dirty.
        unsafe { link.hal().invalidate(address, op.len() as usize) };
        Some(address)
    }

    /// Has a view fetch `len` bytes from `offset` to `into`, or with none stops it.
    ///
    /// # Safety
    ///
    /// The receive is a view. `into` is valid for writes, and left alone, until that is ready or this is
    /// called again.
    pub unsafe fn aim<H: Hal>(
        &mut self,
        per_core: &PerCore<C, H>,
        op: Registered<'_, C>,
        part: Option<(u32, *mut u8, u32)>,
    ) {
        if op.is_unmatched() || op.has_ended() {
            return;
        }
        if op.is_moving() {
            per_core.wake_tasks();
        }
        let state = if part.is_some() { State::Fetching } else { State::Viewing };
        // SAFETY: it is matched, and it has its buffer before anything is fetched.
        unsafe { self.transfers.enter(per_core, op, state) };
        let (offset, into, len) = part.unwrap_or((0, core::ptr::null_mut(), 0));
        op.aim(offset, into, len);
    }

    /// Passes the message of a view that has read nothing, or its failure, on to a new receive.
    ///
    /// # Safety
    ///
    /// Neither is posted, and `op` has the view's filter.
    pub unsafe fn hand_over<H: Hal>(
        &mut self,
        per_core: &PerCore<C, H>,
        view: Registered<'_, C>,
        op: Registered<'_, C>,
    ) {
        // SAFETY: neither is posted, and the message has one receive at a time.
        unsafe {
            if let Some(end) = view.ended() {
                return self.fail(per_core, op, end);
            }
            self.transfers.enter(per_core, view, State::Done);
            op.set_id(view.id());
            self.transfers.enter(per_core, op, State::Fetching);
        }
    }

    /// Consumes a view's message. Every part read was confirmed then, so how it ends does not matter.
    /// The link is that of its peer.
    pub fn consume_view<H: Hal>(&mut self, link: &mut Link<C, H>, op: Registered<'_, C>) {
        if op.state() == State::Viewing {
            // SAFETY: a receive in that state is matched.
            unsafe { self.transfers.enter(link.per_core(), op, State::Done) };
            self.peers[op.peer()].consume(link, op.id(), Reply::Delivered);
        }
    }
}
