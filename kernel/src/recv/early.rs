//! The early return of every receive, for a message that is copied and next in its lane.

use moc_hal::Hal;

use super::Receives;
use super::op::{Receive, State};
use crate::bus::Bus;
use crate::config::{Config, Peer};
use crate::error::{End, Fault};
use crate::link::{Incoming, Link, Links};
use crate::wire::envelope::Label;

/// Why a receive has not ended at its early return.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Miss {
    /// No message has come.
    Nothing,
    Other,
}

impl<C: Config> Receives<C> {
    #[inline(always)]
    pub fn has_none_posted(&self) -> bool {
        self.posted.is_empty()
    }

    /// Takes the next message of `peer`, if that has this `label`, is copied, and has at most `room`
    /// bytes. Otherwise nothing has changed. Its receive must be first in line for it.
    #[inline(always)]
    pub fn take<H: Hal>(
        &mut self,
        link: &Link<C, H>,
        peer: Peer<C>,
        label: Label,
        room: usize,
    ) -> Result<Incoming, Miss> {
        let inbound = &mut self.peers[peer];
        if inbound.may_have_unmatched() || !link.is_steady() {
            return Err(Miss::Other);
        }
        let envelope = inbound.rx.next(link);
        let Some(header) = inbound.rx.peek(link) else { return Err(Miss::Nothing) };
        // The word that names a link's first envelope is never plain.
        if header.is_plain_in(label.context)
            && envelope.tag() == label.tag
            && let len = envelope.len()
            && len as usize <= room
            && let Ok(source) = envelope.copy(header, len)
            && Bus::new(link.hal(), peer.index(), source.reach).by_cpu()
            && let Some(incoming) = inbound.rx.pass(link, header, source)
        {
            return Ok(incoming);
        }
        Err(Miss::Other)
    }

    /// Whether a receive is first in line for whatever it names, and names its source and its tag.
    #[inline(always)]
    pub fn is_plainly_first(&self, op: &Receive<C>) -> bool {
        op.is_plain() && self.posted.iter().next().is_none_or(|first| core::ptr::eq(first, op))
    }

    /// The source and the tag of the message for which any other receive is first in line, if that is
    /// next in its lane.
    #[inline(always)]
    pub fn choose<H: Hal>(
        &mut self,
        links: &Links<C, H>,
        op: &Receive<C>,
    ) -> Result<(Peer<C>, u32), Miss> {
        let (filter, ranks) = (op.filter(), links[Peer::<C>::FIRST].hal().ranks());
        let mut peer = op.peer();
        if filter.named().is_none() {
            let first = op.with_filter(|filter| self.turns.of(filter, ranks).peer);
            peer = first;
            while !(self.peers[peer].has_mail(&links[peer]) && filter.sources().contains(peer)) {
                peer = peer.next(ranks);
                if peer == first {
                    return Err(Miss::Nothing);
                }
            }
        }
        let (link, inbound) = (&links[peer], &self.peers[peer]);
        let Some(header) = inbound.rx.peek(link) else {
            // A wildcard has yet to look at the peers after this one.
            let is_all =
                filter.named().is_some() && !inbound.may_have_unmatched() && link.is_steady();
            return Err(if is_all { Miss::Nothing } else { Miss::Other });
        };
        let label = inbound.rx.next(link).label(header);
        let mut earlier = self.posted.iter().take_while(|it| !core::ptr::eq(*it, op));
        let is_first = op.is_slice()
            && filter.takes(label)
            && !earlier.any(|it| it.filter().matches(peer, label));
        if is_first { Ok((peer, label.tag)) } else { Err(Miss::Other) }
    }

    /// Ends a receive that has taken a message with this `tag`: with its length, or the loss of its sender.
    ///
    /// # Safety
    ///
    /// It is this kernel's, and unmatched.
    #[inline(always)]
    pub unsafe fn have_taken<H: Hal>(
        &mut self,
        link: &Link<C, H>,
        op: &Receive<C>,
        tag: u32,
        ended: Result<u32, Fault>,
    ) {
        // SAFETY: it is this kernel's.
        unsafe { self.unpost(op) };
        if op.filter().named().is_none() {
            // `choose` has just looked the turn up.
            self.turns.pass(link.peer().next(link.hal().ranks()));
        }
        op.set_message(link.peer(), tag, ended.unwrap_or(0));
        op.set_state(if ended.is_ok() { State::Done } else { State::Failed });
        if let Err(fault) = ended {
            op.set_end(End::Lost(fault));
        }
        op.trace_release(link.port());
    }
}
