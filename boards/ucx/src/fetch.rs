//! One get from a buffer that a peer has on offer.

use std::time::Duration;
use std::{ptr, thread};

use moc_hal::{DmaState, Transfer};

use crate::loans::{Loans, Span, Ticket};
use crate::node::{Node, masked};
use crate::os;
use crate::record::{Kind, Record};

/// A try to receive polls its fetch to the end. So one fails when it has been polled for this long
/// with nothing coming from its peer, and the message then goes in chunks.
const GIVE_UP: Duration = Duration::from_millis(20);

/// No more than this counts of the time between two polls, in which the rank may have slept.
const LONGEST_GAP: Duration = Duration::from_micros(500);

/// How long a future's first poll waits. Later bytes cost a wake-up and one more copy.
const ON_THE_SPOT: Duration = Duration::from_micros(500);

pub(crate) struct Fetch {
    node: &'static Node,
    pub(crate) ticket: Ticket,
    pub(crate) into: Span,
    /// Where its last bytes go once it has let go of the buffer, and their count.
    spill: Option<(Vec<u8>, usize)>,
    started_at: Duration,
    watch: Watch,
}

impl Fetch {
    /// Asks for the bytes at the address `remote` of the peer's.
    ///
    /// # Safety
    ///
    /// The near end can be written, and is left alone, until this is dropped. After
    /// [`let_go`](Self::let_go), that has to hold only within [`poll`](Self::poll).
    pub(crate) unsafe fn start(node: &'static Node, serial: u32, transfer: Transfer) -> Self {
        let Transfer { peer, remote, local, len, .. } = transfer;
        let (ticket, now) = (Ticket { peer, serial }, os::now());
        let into = Span { address: local.expose_provenance(), len };
        // SAFETY: the caller leaves the near end to this until it is dropped, and dropping this
        // ends the fetch.
        masked(|_| unsafe { node.memory.loans.begin_fetch(ticket, into) });
        let watch = Watch::new(&node.memory.loans, peer, now);
        let fetch = Self { node, ticket, into, spill: None, started_at: now, watch };
        fetch.ask(Span { address: remote, len });
        fetch
    }

    fn ask(&self, span: Span) {
        let (offset, bytes) = (self.ticket.serial as usize, &span.to_bytes());
        self.node.post(Record { kind: Kind::Get, to: self.ticket.peer as u8, offset, bytes });
        self.node.flush();
    }

    pub(crate) fn has_let_go(&self) -> bool {
        self.spill.is_some()
    }

    /// Has the rest land in memory of its own, unless it has only just started. It says which.
    pub(crate) fn let_go(&mut self) -> bool {
        if !self.has_let_go() && os::now() - self.started_at > ON_THE_SPOT {
            let mut spill = Vec::<u8>::with_capacity(self.into.len);
            let address = spill.as_mut_ptr().expose_provenance();
            // SAFETY: it has room for all, and is freed only after `drop` has ended the fetch.
            let len =
                masked(|_| unsafe { self.node.memory.loans.divert_fetch(self.ticket, address) });
            self.spill = Some((spill, len));
        }
        self.has_let_go()
    }

    /// With `watches`, it also works the network, and fails if that is in vain for too long.
    pub(crate) fn poll(&mut self, watches: bool) -> DmaState {
        if watches {
            self.node.look();
        }
        match masked(|_| self.node.memory.loans.missing(self.ticket)) {
            None => DmaState::Failed,
            Some(0) => {
                if let Some((spill, len)) = &self.spill {
                    let end = self.into.address + self.into.len;
                    let to = ptr::with_exposed_provenance_mut::<u8>(end - len);
                    // SAFETY: these last bytes have all landed, and the buffer is valid in a poll.
                    unsafe { to.copy_from_nonoverlapping(spill.as_ptr(), *len) };
                }
                DmaState::Done
            }
            Some(_) if watches && self.is_in_vain() => DmaState::Failed,
            Some(_) => DmaState::Busy,
        }
    }

    fn is_in_vain(&mut self) -> bool {
        let in_vain = self.watch.look(&self.node.memory.loans, os::now());
        // The peer may need this CPU to answer.
        if in_vain > LONGEST_GAP {
            thread::yield_now();
        }
        in_vain > GIVE_UP
    }
}

impl Drop for Fetch {
    fn drop(&mut self) {
        if masked(|_| self.node.memory.loans.end_fetch(self.ticket)) {
            self.ask(Span { address: 0, len: 0 });
        }
    }
}

/// How a peer stood when it was last watched. It serves its fetches in order, so one that gets
/// nothing is only waiting its turn while any other gets something.
struct Watch {
    peer: usize,
    landed: usize,
    at: Duration,
    in_vain: Duration,
}

impl Watch {
    fn new(loans: &Loans, peer: usize, now: Duration) -> Self {
        Self { peer, landed: loans.landed(peer), at: now, in_vain: Duration::ZERO }
    }

    /// For how long it has been watched with nothing coming.
    fn look(&mut self, loans: &Loans, now: Duration) -> Duration {
        let landed = loans.landed(self.peer);
        let so_far = self.in_vain + (now - self.at).min(LONGEST_GAP);
        self.in_vain = if landed == self.landed { so_far } else { Duration::ZERO };
        (self.landed, self.at) = (landed, now);
        self.in_vain
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_silent_peer_is_watched_in_vain() {
        let loans = Loans::new(3);
        let mut watches = [1, 2].map(|peer| Watch::new(&loans, peer, Duration::ZERO));
        for now in (1..100).map(|poll| poll * LONGEST_GAP) {
            loans.fill(Ticket { peer: 1, serial: 7 }, b"for a fetch that is ahead");
            let in_vain = watches.each_mut().map(|watch| watch.look(&loans, now));
            assert_eq!(in_vain, [Duration::ZERO, now]);
        }
    }
}
