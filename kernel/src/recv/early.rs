//! The early return of every receive, for a message that is copied and next in its lane.

use moc_hal::Hal;

use super::Receives;
use super::op::{Receive, State};
use crate::bus::Bus;
use crate::config::{Config, Peer};

use crate::link::{Incoming, Link, Links};
use crate::port::Port;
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
    /// next in its lane. It starts at the receive's `first` source.
    #[cfg_attr(for_speed, inline(always))]
    #[cfg_attr(not(for_speed), inline(never))]
    pub fn choose<H: Hal>(
        &self,
        links: &Links<C, H>,
        op: &Receive<C>,
        first: Peer<C>,
    ) -> Result<(Peer<C>, u32), Miss> {
        let (filter, ranks) = (op.filter(), links[Peer::<C>::FIRST].hal().ranks());
        let mut peer = first;
        if filter.named().is_none() {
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

    /// Ends a receive that has taken a message of `peer`.
    ///
    /// # Safety
    ///
    /// It is this kernel's, and unmatched.
    #[inline(always)]
    pub unsafe fn have_taken<H: Hal>(
        &mut self,
        port: &Port<C, H>,
        op: &Receive<C>,
        peer: Peer<C>,
        tag: u32,
        len: u32,
    ) {
        // SAFETY: it is this kernel's.
        unsafe { self.unpost(op) };
        if op.filter().named().is_none() {
            // The turn has just been looked up.
            self.turns.pass(peer.next(port.hal().ranks()));
        }
        op.set_message(peer, tag, len);
        op.set_state(State::Done);
        op.trace_release(port);
    }
}
