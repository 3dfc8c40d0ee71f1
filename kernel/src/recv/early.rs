//! The early returns of every receive, for a message that is next in its lane.

use moc_hal::Hal;

use super::op::{Receive, State};
use super::{Receives, Registered};
use crate::bus::Bus;
use crate::capacity::Capacity;
use crate::config::{Config, Peer};
use crate::link::{Incoming, Link, Links};
use crate::per_core::PerCore;
use crate::slab::RankSet;
use crate::wire::envelope::Label;

/// Why a receive has not ended at its early return.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Miss {
    /// No message has come.
    Nothing,
    Other,
}

impl<C: Config> Receives<C> {
    pub fn has_none_posted(&self) -> bool {
        self.posted.is_empty()
    }

    /// Takes the next message of `peer`, if that has this `label`, is copied, and has at most `room`
    /// bytes. Otherwise nothing has changed. Its receive must be first in order for it.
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

    /// Matches a new receive that names its source with the next message from there, of any kind, if
    /// it takes that and nothing is ahead of either. If it says no, the receive has to seek. The link
    /// is that of the receive's peer.
    pub(super) fn bind_next<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        op: Registered<'_, C>,
    ) -> bool {
        let (inbound, filter) = (&mut self.peers[link.peer()], op.filter());
        let is_first = self.posted.is_empty() && !inbound.may_have_unmatched();
        if is_first
            && filter.named().is_some()
            && link.is_steady()
            && inbound.rx.is_open()
            && let Some(header) = inbound.rx.peek(link)
            && !header.is_wanted_back()
            && filter.takes(inbound.rx.next(link).label(header))
        {
            let queued = inbound.queue(link, header);
            let Some(id) = link.accept(queued) else { return false };
            self.watch(RankSet::of(link.peer()));
            self.bind(link, op, id);
            return true;
        }
        false
    }

    /// The source and the tag that a receive may [`take`](Self::take), since it is first in order
    /// for them.
    #[inline(always)]
    pub fn choose<H: Hal>(
        &mut self,
        hal: &H,
        links: &Links<C, H>,
        op: &Receive<C>,
    ) -> Result<(Peer<C>, u32), Miss> {
        let (mut peer, mut tag) = (op.peer(), op.filter().tag());
        if !op.is_plain() {
            if !op.is_slice() {
                return Err(Miss::Other);
            }
            if op.filter().named().is_none() {
                peer = self.next_with_mail(hal, links, op).ok_or(Miss::Nothing)?;
            }
            // It is only a guess, until the envelope has been found to be there.
            tag = op.filter().tag_or(self.peers[peer].rx.next(&links[peer]).tag());
        }
        if self.posted.iter().next().is_some_and(|first| !core::ptr::eq(first, op)) {
            self.pass_earlier(&links[peer], op, tag)?;
        }
        Ok((peer, tag))
    }

    /// The source whose turn it is with a wildcard, of those that have sent anything.
    fn next_with_mail<H: Hal>(
        &mut self,
        hal: &H,
        links: &Links<C, H>,
        op: &Receive<C>,
    ) -> Option<Peer<C>> {
        let mut mail = RankSet::EMPTY;
        for peer in Peer::<C>::all(if C::Ranks::N <= 2 { C::Ranks::N } else { hal.ranks() }) {
            if self.peers[peer].has_mail(&links[peer]) {
                mail = mail | RankSet::of(peer);
            }
        }
        mail.0 &= op.filter().sources().0;
        if mail == RankSet::EMPTY {
            return None;
        }
        mail.take_from(op.with_filter(|filter| self.turns.of(filter, hal.ranks()).peer))
    }

    /// Fails if a receive that was posted before `op` would take its message with this `tag`.
    fn pass_earlier<H: Hal>(
        &self,
        link: &Link<C, H>,
        op: &Receive<C>,
        tag: u32,
    ) -> Result<(), Miss> {
        if !self.peers[link.peer()].has_mail(link) {
            // The posted queue may be long, and a wildcard has yet to look at its other sources.
            let is_all = link.is_steady() && op.filter().named().is_some();
            return Err(if is_all { Miss::Nothing } else { Miss::Other });
        }
        let label = Label { context: op.filter().context(), tag };
        let mut earlier = self.posted.iter().take_while(|it| !core::ptr::eq(*it, op));
        if earlier.any(|it| it.filter().matches(link.peer(), label)) {
            Err(Miss::Other)
        } else {
            Ok(())
        }
    }

    /// Ends a receive that has taken a message of `peer`.
    ///
    /// # Safety
    ///
    /// It is unmatched.
    pub unsafe fn have_taken<H: Hal>(
        &mut self,
        per_core: &PerCore<C, H>,
        op: Registered<'_, C>,
        peer: Peer<C>,
        tag: u32,
        len: u32,
    ) {
        self.unpost(op);
        if op.filter().named().is_none() {
            // The turn has just been looked up.
            self.turns.pass(peer.next(per_core.hal().ranks()));
        }
        op.set_message(peer, tag, len);
        op.set_state(State::Done);
        op.trace_release(per_core);
    }
}
