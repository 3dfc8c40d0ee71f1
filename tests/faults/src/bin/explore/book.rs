//! What each call was told, and the promises that must hold between those results.

use moc_kernel::Error;

use crate::call::{Call, LARGE, Outcome, Way};
use crate::verdict::{Verdict, require};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    Pending,
    /// It has succeeded.
    Done,
    /// It has failed with no effect.
    Refused,
    /// It has failed, or died with its rank, and a send's message arrives whole or not at all.
    Unsure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub rank: usize,
    pub call: Call,
    pub tag: u8,
    /// The boots that it is between, by rank, as its own rank knew them.
    pub boots: [u8; 2],
    pub status: Status,
    pub is_signalled: bool,
    /// For a send, the receive that has its message. One past the last is the final sweep.
    pub taker: Option<usize>,
}

impl Entry {
    pub fn is_send(&self) -> bool {
        matches!(self.call, Call::Send(..))
    }

    fn takes(&self, send: &Self) -> bool {
        let is_for_it = send.is_send() && send.rank != self.rank;
        matches!(self.call, Call::Receive(_, tag) if is_for_it && tag.is_none_or(|tag| tag == send.tag))
    }

    /// Whether its message has yet to arrive, and must.
    fn is_owed(&self, boots: [u8; 2]) -> bool {
        let is_promised =
            self.status == Status::Done || (self.status == Status::Pending && !self.is_signalled);
        self.is_send() && self.boots == boots && is_promised && self.taker.is_none()
    }
}

/// The calls in the order in which they were started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Book {
    pub entries: Vec<Entry>,
    /// The boots that each rank knows of: its own, and the one of its peer that it talks to.
    pub known: [[u8; 2]; 2],
}

impl Book {
    pub fn boots(&self) -> [u8; 2] {
        [self.known[0][0], self.known[1][1]]
    }

    pub fn pending(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.entries.iter().enumerate().filter(|(_, entry)| entry.status == Status::Pending)
    }

    /// Enters the end of a call, with the bytes that its buffer holds.
    pub fn end(&mut self, task: usize, outcome: Outcome, bytes: [u8; LARGE]) -> Verdict {
        let Entry { rank, call, boots, is_signalled, .. } = self.entries[task];
        let (Call::Send(way, _) | Call::Receive(way, _)) = call;
        let (status, is_true) = match outcome {
            Ok(_) => (Status::Done, true),
            Err(Error::PeerRestarted { .. }) => (Status::Unsure, boots != self.boots()),
            Err(Error::Unconfirmed) => (Status::Unsure, is_signalled || way == Way::Blocking),
            Err(Error::TimedOut) => {
                (Status::Refused, is_signalled || way.blocks() || way == Way::Try)
            }
            Err(Error::Cancelled) => (Status::Refused, is_signalled),
            Err(Error::Full(_)) => (Status::Refused, matches!(way, Way::Request | Way::Try)),
            Err(Error::InPieces | Error::PeerAbsent { .. }) => (Status::Refused, way == Way::Try),
            Err(Error::Withdrawn { .. }) => (
                Status::Refused,
                self.entries.iter().any(|it| it.is_send() && it.status == Status::Unsure),
            ),
            Err(_) => (Status::Refused, false),
        };
        self.entries[task].status = status;
        require(is_true, "a call fails for a reason that does not hold")?;
        if let (Call::Receive(..), Ok(message)) = (call, outcome) {
            let send = self.deliver(task, rank, message, bytes)?;
            require(self.entries[task].takes(&send), "a receive gets what it did not ask for")?;
            require(
                send.boots[1 - rank] >= boots[1 - rank],
                "a message outlasts its sender's restart",
            )?;
        }
        let has_arrived = |it: &Entry| it.status == Status::Refused && it.taker.is_some();
        require(!self.entries.iter().any(has_arrived), "a send that was refused arrives")
    }

    /// Enters that `taker`, of `rank`, has a message, and gives its send.
    pub fn deliver(
        &mut self,
        taker: usize,
        rank: usize,
        (tag, len): (u32, usize),
        bytes: [u8; LARGE],
    ) -> Result<Entry, &'static str> {
        let boot = self.boots()[rank];
        let send = self.entries.get_mut(usize::from(bytes[0])).ok_or("a message is nobody's")?;
        let is_as_sent = matches!(send.call, Call::Send(_, sent) if sent == len)
            && (send.rank, u32::from(send.tag)) == (1 - rank, tag)
            && bytes[..len].iter().all(|byte| *byte == bytes[0]);
        require(is_as_sent, "a message is not as it was sent")?;
        require(send.boots[rank] == boot, "a message reaches another boot")?;
        require(send.status != Status::Refused, "a send that was refused arrives")?;
        require(send.taker.replace(taker).is_none(), "a message arrives twice")?;
        Ok(*send)
    }

    /// What must hold whenever nothing is on its way, with both ranks linked.
    pub fn audit_at_rest(&self) -> Verdict {
        let (boots, entries) = (self.boots(), &self.entries);
        let numbered = || entries.iter().enumerate();
        // A receive that is given up may put a message back behind a later one.
        let is_disturbed = entries.iter().any(|it| !it.is_send() && it.is_signalled);
        for (number, send) in numbered().filter(|(_, it)| it.is_send() && it.boots == boots) {
            let earlier =
                || entries[..number].iter().filter(|it| it.is_send() && it.rank == send.rank);
            let is_wanted_before = |end| self.pending().any(|(at, it)| at < end && it.takes(send));
            match send.taker {
                None if send.is_owed(boots) => {
                    let has_room = earlier().filter(|it| it.is_owed(boots)).count() < 2;
                    let is_accepted = has_room || send.status == Status::Done;
                    require(
                        !(is_accepted && is_wanted_before(usize::MAX)),
                        "a message that has room does not move",
                    )?;
                    let is_synchronous = matches!(send.call, Call::Send(_, LARGE));
                    require(
                        !(is_synchronous && send.status == Status::Done),
                        "a lent send ends unreceived",
                    )?;
                }
                Some(taker) => {
                    require(
                        send.status != Status::Pending,
                        "a send that was received does not end",
                    )?;
                    let is_passed = |it: &Entry| {
                        let is_later = it.taker.map_or(it.is_owed(boots), |other| other > taker);
                        is_later && it.boots == boots && entries[taker].takes(it)
                    };
                    require(
                        is_disturbed || !earlier().any(is_passed),
                        "a message overtakes another",
                    )?;
                    require(!is_wanted_before(taker), "a receive overtakes another")?;
                }
                None => {}
            }
        }
        let is_for_old_boot = |(_, it): (usize, &Entry)| {
            it.boots != boots && !matches!(it.call, Call::Receive(_, None))
        };
        require(!self.pending().any(is_for_old_boot), "a call outlasts its peer's restart")
    }

    /// Whether a flush by `rank` may have this result, while nothing is on its way.
    pub fn audit_flush(&self, rank: usize, is_ok: bool) -> Verdict {
        let mut unreceived = self.entries.iter().filter(|it| {
            it.is_send() && it.rank == rank && it.boots == self.known[rank] && it.taker.is_none()
        });
        if !is_ok {
            let has_cause = unreceived.any(|it| it.status != Status::Refused);
            return require(has_cause, "a flush fails though all was received");
        }
        // A receive that has died with its rank may have had a message.
        let unsure = self.entries.iter().filter(|it| !it.is_send() && it.status == Status::Unsure);
        let lost = unreceived.filter(|it| it.status == Status::Done);
        require(lost.count() <= unsure.count(), "a flush hides a message that was not received")
    }

    /// Whether a message that must arrive has not.
    pub fn is_owing(&self) -> bool {
        self.entries.iter().any(|entry| entry.is_owed(self.boots()))
    }
}
