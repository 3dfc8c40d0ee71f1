//! What every rank has done with the services, and the rules that it must have kept.

use std::collections::BTreeMap;

use moc_services::{CallError, Reading};

use super::bulk::{Crashed, Logged};

/// A rank and the number of its boot.
pub type Boot = (usize, u32);

/// A message: its sender's rank and boot, its channel, its number there, and a check of all those.
pub type Note = [u32; 6];

pub fn note((rank, boot): Boot, channel: u32, number: u32) -> Note {
    let check = (number ^ boot << 20 ^ channel << 12).wrapping_mul(0x9e37_79b9) ^ rank as u32;
    [rank as u32, boot, channel, number, check, !check]
}

/// The sender, channel and number of a note, which must be whole.
pub fn read(found: Note) -> (Boot, u32, u32) {
    let (from, channel, number) = ((found[0] as usize, found[1]), found[2], found[3]);
    assert_eq!(found, note(from, channel, number), "a value is torn");
    (from, channel, number)
}

#[derive(Default)]
pub struct Model {
    pub boots: [u32; 4],
    pub checked: u64,
    /// How many ranks have ended their programs.
    pub ended: usize,
    /// When each rank did, which a slow one may long after the others.
    pub left_storm: [Option<u64>; 4],
    /// For each message that was accepted, the boot that its receiver had reached by then.
    accepted: BTreeMap<(Boot, u32, u32), u32>,
    /// For each sender and channel, the last number received, and by which boot.
    received: BTreeMap<(Boot, u32), (u32, u32)>,
    /// For each call, whether it has run. False says that it never may.
    calls: BTreeMap<Note, bool>,
    /// The tick at which each value's publishing began.
    published: BTreeMap<(Boot, u32), u64>,
    read: BTreeMap<(Boot, Boot), u32>,
    /// The rank that rank 0 is resetting.
    pub resetting: Option<usize>,
    /// Of the channel with several receivers: each message that was accepted, with the boots that
    /// all had reached by then, each that was received, and each sender's last `unconfirmed`.
    offered: BTreeMap<(Boot, u32), [u32; 4]>,
    receipts: Vec<(Boot, u32)>,
    unconfirmed: BTreeMap<Boot, u32>,
    /// How many events each rank's present boot has begun to publish.
    pub streamed: [u32; 4],
    pub logged: [Logged; 4],
    pub crashed: [Crashed; 4],
}

impl Model {
    pub fn accept(&mut self, sent: Note, to: usize) {
        self.accepted.insert(read(sent), self.boots[to]);
    }

    /// Accepted messages are numbered without gaps.
    pub fn receive(&mut self, found: Note, (_, boot): Boot) {
        let key @ (from, channel, number) = read(found);
        assert!(
            self.accepted.get(&key).is_none_or(|&meant| meant >= boot),
            "{key:?} went to a later boot"
        );
        match self.received.insert((from, channel), (number, boot)) {
            Some((last, by)) if by == boot => {
                assert_eq!(number, last + 1, "{key:?} is out of order")
            }
            Some((last, _)) => assert!(number > last, "{key:?} came twice"),
            None => assert!(number == 0 || boot > 1, "{key:?} came without those before it"),
        }
        self.checked += 1;
    }

    pub fn accept_shared(&mut self, sent: Note) {
        let (from, _, number) = read(sent);
        self.offered.insert((from, number), self.boots);
    }

    pub fn shared_receipts(&self) -> usize {
        self.receipts.len()
    }

    /// How many of the messages received have this number or a higher one.
    pub fn shared_from(&self, number: u32) -> usize {
        self.receipts.iter().filter(|it| it.1 >= number).count()
    }

    /// There had been `before` receipts when this receive began. Later ones may be noted in any order.
    pub fn receive_shared(&mut self, found: Note, (rank, boot): Boot, before: usize) {
        let (from, _, number) = read(found);
        let key = (from, number);
        assert!(!self.receipts.contains(&key), "{key:?} came twice");
        assert!(
            self.offered.get(&key).is_none_or(|boots| boots[rank] >= boot),
            "{key:?} went to a later boot"
        );
        assert!(
            !self.receipts[..before].iter().any(|it| it.0 == from && it.1 > number),
            "{key:?} was under way when its sender moved on"
        );
        self.receipts.push(key);
        self.checked += 1;
    }

    pub fn own_up(&mut self, sender: Boot, unconfirmed: u32) {
        self.unconfirmed.insert(sender, unconfirmed);
    }

    /// At the end of a run: a message that has not come was counted, unless its receiver was
    /// restarted just as it took it, which each boot can be once.
    pub fn audit_losses(&self) {
        let restarts: u32 = self.boots[1..].iter().map(|boots| boots.saturating_sub(1)).sum();
        let uncounted = self.unconfirmed.iter().map(|(&sender, &unconfirmed)| {
            let sent = self.offered.keys().filter(|it| it.0 == sender);
            (sent.filter(|it| !self.receipts.contains(it)).count() as u32)
                .saturating_sub(unconfirmed)
        });
        assert!(uncounted.sum::<u32>() <= restarts, "a message is lost in silence");
    }

    pub fn serve(&mut self, request: Note) {
        read(request);
        assert_eq!(
            self.calls.insert(request, true),
            None,
            "{request:?} ran twice, or against its caller's word"
        );
    }

    pub fn end_call(&mut self, request: Note, result: Result<Note, CallError>) {
        match result {
            Ok(reply) => assert_eq!(reply, request.map(|word| !word), "a reply is another call's"),
            Err(failed) if failed.may_have_run => {}
            Err(failed) => {
                assert_eq!(self.calls.insert(request, false), None, "it ran, yet: {failed}")
            }
        }
        self.checked += 1;
    }

    pub fn publish(&mut self, from: Boot, number: u32, now: u64) {
        self.published.insert((from, number), now);
    }

    /// Gives the number of the value.
    pub fn read(&mut self, reading: &Reading<Note>, by: Boot, now: u64) -> u32 {
        let (from, _, number) = read(reading.value);
        assert_eq!(reading.source.index(), from.0);
        let oldest = 10 * u128::from(now - self.published[&(from, number)]);
        assert!(reading.age.as_nanos() <= oldest, "a value is said to be older than it is");
        assert!(self.read.insert((by, from), number) <= Some(number), "an older value came back");
        self.checked += 1;
        number
    }
}
