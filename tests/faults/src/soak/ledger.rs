//! The model: every message sent, what its sender was told, and who received it.

use moc_kernel::{Error, PeerState};
use moc_sim::Failure;

use super::Totals;
use crate::pattern;

/// The tag of the messages that interrupt handlers send. They keep an order of their own.
pub const INTERRUPT_TAG: u32 = 77;
/// A message too short to spell its number has that number, plus this, for a tag.
const NUMBERED_TAGS: u32 = u32::MAX - 0xffff;

/// What a send's result says of its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    /// It arrives whole or not at all.
    Unsure,
    /// It arrives, unless the pair is parted.
    Accepted,
    /// It never arrives.
    Refused,
    /// A receive has consumed it.
    Received,
}

/// Where a message goes. The fields are those of [`Message`].
pub struct Route {
    pub from: usize,
    pub to: usize,
    pub comm: u32,
    pub meant_for: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct Message {
    pub from: usize,
    pub boot: u32,
    pub to: usize,
    /// The number of its communicator. Only the world, 0, is never dropped.
    pub comm: u32,
    /// The incarnation of the receiver that the sender knew it was talking to.
    pub meant_for: Option<u32>,
    pub tag: u32,
    pub len: usize,
    /// The moment at which its call began, and so took its place in line.
    pub turn: u64,
    pub promise: Promise,
    pub taken_by: Option<Receive>,
}

#[derive(Clone, Copy, Debug)]
pub struct Receive {
    pub comm: u32,
    pub from: Option<usize>,
    pub tag: Option<u32>,
    /// The moment at which its call began, and so took its place in line.
    pub turn: u64,
    /// The moment at which the calls that were under way together with it began.
    pub batch: u64,
}

/// What is known of a rank's latest boot.
#[derive(Clone, Debug)]
pub struct Life {
    pub boot: u32,
    pub incarnation: u32,
    /// How many of the meetings that follow the storm it has reached.
    pub meetings: u32,
    pub sees: Vec<Option<PeerState>>,
    /// The peers that its kernel has said are down.
    pub knows_down: Vec<bool>,
}

impl Life {
    pub fn new(ranks: usize) -> Self {
        let (sees, knows_down) = (vec![None; ranks], vec![false; ranks]);
        Self { boot: 0, incarnation: 0, meetings: 0, sees, knows_down }
    }
}

pub struct Ledger {
    pub lives: Vec<Life>,
    pub messages: Vec<Message>,
    /// The pairs of which one rank has declared the other failed.
    pub declared: Vec<[usize; 2]>,
    /// The batches in which a receive may have put a message back, behind later ones.
    pub disturbed: Vec<u64>,
    pub calls: usize,
    pub totals: Totals,
    moment: u64,
}

impl Ledger {
    pub fn new(ranks: usize) -> Self {
        Self {
            lives: vec![Life::new(ranks); ranks],
            messages: Vec::new(),
            declared: Vec::new(),
            disturbed: Vec::new(),
            calls: 0,
            totals: Totals::default(),
            moment: 0,
        }
    }

    pub fn moment(&mut self) -> u64 {
        self.moment += 1;
        self.moment
    }

    /// Records a message that is about to be sent, and gives its number and tag.
    pub fn write(
        &mut self,
        Route { from, to, comm, meant_for }: Route,
        tag: u32,
        len: usize,
    ) -> (usize, u32) {
        let (number, boot, turn) = (self.messages.len(), self.lives[from].boot, self.moment());
        let tag = if len < 2 { NUMBERED_TAGS + number as u32 } else { tag };
        let (promise, taken_by) = (Promise::Unsure, None);
        self.messages.push(Message {
            from,
            boot,
            to,
            comm,
            meant_for,
            tag,
            len,
            turn,
            promise,
            taken_by,
        });
        (number, tag)
    }

    pub fn sent(&mut self, number: usize, result: Result<(), Error>) {
        let message = &mut self.messages[number];
        message.promise = match result {
            Ok(()) => Promise::Accepted,
            Err(Error::Unconfirmed | Error::PeerRestarted { .. } | Error::PeerFailed { .. }) => {
                Promise::Unsure
            }
            Err(_) => Promise::Refused,
        };
    }

    /// The number of the message whose start is `bytes`.
    pub fn identify(tag: Option<u32>, bytes: &[u8]) -> usize {
        match (bytes, tag) {
            ([low, high, ..], _) => u16::from_le_bytes([*low, *high]).into(),
            (_, tag) => tag.unwrap_or(0).wrapping_sub(NUMBERED_TAGS) as usize,
        }
    }

    /// Records that `receive` of rank `to` got message `number`, and checks that it may.
    pub fn deliver(&mut self, to: usize, receive: Receive, number: usize, bytes: &[u8]) -> Message {
        let Some(message) = self.messages.get_mut(number) else {
            panic!("{receive:?} got {bytes:?}, which nobody sent");
        };
        let wrong = if message.len < bytes.len() || bytes != pattern(number, bytes.len()) {
            Some("the wrong bytes")
        } else if message.to != to || !receive.takes(message) {
            Some("a message that it did not ask for")
        } else if message.taken_by.is_some() {
            Some("a message twice")
        } else if message.meant_for.is_some_and(|old| old != self.lives[to].incarnation) {
            Some("a message for an earlier boot")
        } else {
            None
        };
        assert!(wrong.is_none(), "{receive:?} got {}: {number}, {message:?}", wrong.unwrap_or(""));
        message.taken_by = Some(receive);
        self.totals.messages += 1;
        *message
    }

    /// A message from `from` to `to` that was accepted between their present boots, and is missing.
    pub fn owed(&self, from: usize, to: usize) -> Option<(usize, &Message)> {
        let (sender, receiver) = (&self.lives[from], &self.lives[to]);
        self.messages.iter().enumerate().find(|(_, message)| {
            (message.from, message.boot, message.to) == (from, sender.boot, to)
                && (message.meant_for == Some(receiver.incarnation) || receiver.boot == 0)
                && match message.promise {
                    Promise::Accepted => message.comm == 0,
                    promise => promise == Promise::Received,
                }
                && message.taken_by.is_none()
        })
    }

    /// Checks, once all is over, that no refused message arrived and that none overtook another.
    pub fn audit_order(&self) -> Result<(), Failure> {
        let taken = self.messages.iter().enumerate();
        let taken: Vec<_> = taken.filter_map(|(n, m)| Some((n, m, m.taken_by?))).collect();
        for (count, &(number, later, receive)) in taken.iter().enumerate() {
            let fail = |what| Err(Failure::Forbidden { rank: later.to, what });
            if later.promise == Promise::Refused {
                return fail(format!(
                    "received message {number}, whose send said it had no effect"
                ));
            }
            let line = |m: &Message| (m.from, m.boot, m.to, m.tag == INTERRUPT_TAG);
            let overtaken = taken[..count].iter().find(|(_, earlier, its_receive)| {
                line(earlier) == line(later)
                    && earlier.turn < later.turn
                    && receive.takes(earlier)
                    && receive.turn < its_receive.turn
            });
            if let Some((first, ..)) =
                overtaken.filter(|_| !self.disturbed.contains(&receive.batch))
            {
                return fail(format!("received message {number} before message {first}"));
            }
        }
        Ok(())
    }
}

impl Receive {
    fn takes(&self, message: &Message) -> bool {
        self.comm == message.comm
            && self.from.is_none_or(|from| from == message.from)
            && self.tag.is_none_or(|tag| tag == message.tag)
    }
}
