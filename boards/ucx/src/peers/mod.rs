//! How this rank stands with each peer: batches out and in, their order, and when a peer is lost.
//! It makes no call to UCX.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use crate::batch::Batch;
use crate::contact::Contact;
use crate::loans::{MOST_OFFERS, Span, Ticket};
use crate::lock::lock;
use crate::memory::Memory;
use crate::record::{EVERYONE, HEAD, Heading, Kind, Record};

/// A peer is lost when it has been silent for so many beats. They are counted, not timed, so that a
/// rank that was itself stopped blames nobody.
pub(crate) const BEATS: u32 = 4;

/// A peer is also lost once so many bytes wait for it, on top of two windows.
const BACKLOG: usize = 64 << 20;

/// The bytes of a fetch that go at a time. With their headings they fit one of UCX's TCP segments.
const PIECE: usize = 255 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum State {
    /// Nothing goes to it, and only a later boot is heard.
    #[default]
    Away,
    /// It has been sent a hello, and has not answered.
    Called,
    Up,
    /// One of the two has left, and the other has all that was sent before.
    Parted,
}

#[derive(Default)]
struct Peer {
    state: State,
    boot: Option<u32>,
    /// That boot is known to have ended, so what it still has on the way is dropped.
    is_void: bool,
    key: u64,
    address: Vec<u8>,
    /// The next batch, if it has been begun. It grows while the one before is on its way.
    batch: Batch,
    sent: u64,
    received: u64,
    /// Batches that came before their turn, by boot and number.
    early: BTreeMap<(u32, u64), Vec<u8>>,
    silent_beats: u32,
    /// The number of each fetch of its, and what is left to send of that.
    fetches: VecDeque<(usize, Span)>,
}

pub(crate) struct Peers {
    pub(crate) memory: &'static Memory,
    rank: usize,
    contact: Contact,
    /// Whether every contact is known to be a running rank's, so that no answer is a failure.
    is_roll_exact: bool,
    all: Vec<Peer>,
    /// The notice with which this rank is leaving.
    leaving: Option<Kind>,
    /// Something has changed that the kernel has to look at.
    has_news: bool,
}

impl Peers {
    pub(crate) fn new(
        memory: &'static Memory,
        rank: usize,
        contact: Contact,
        is_roll_exact: bool,
    ) -> Self {
        let all = memory.views.iter().map(|_| Peer::default()).collect();
        Self { memory, rank, contact, is_roll_exact, all, leaving: None, has_news: false }
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    /// The boot of `rank` that batches are for, and its address.
    pub(crate) fn route(&self, rank: usize) -> Option<(u32, &[u8])> {
        let peer = &self.all[rank];
        Some((peer.boot.filter(|_| peer.state != State::Away)?, &peer.address))
    }

    /// Greets that boot of `rank`, and tells it all that the others have been told.
    pub(crate) fn call(&mut self, rank: usize, contact: &Contact) {
        self.void_known(rank);
        self.turn_to(rank, contact.boot);
        let peer = &mut self.all[rank];
        (peer.state, peer.key, peer.address) =
            (State::Called, contact.key, contact.address.clone());

        self.add(rank, Record::notice(Kind::Hello, &self.contact.to_bytes()));
        (0..self.len()).for_each(|other| self.tell_if_void(rank, other));
        const BLOCK: usize = 256;
        for (index, bytes) in lock(&self.memory.views[self.rank]).bytes.chunks(BLOCK).enumerate() {
            if *bytes != [0; BLOCK][..bytes.len()] {
                let offset = index * BLOCK;
                self.add(rank, Record { offset, ..Record::notice(Kind::Show, bytes) });
            }
        }
        if let Some(notice) = self.leaving {
            self.add(rank, Record::notice(notice, &[]));
        }
    }

    /// Forgets all of the boots of `rank` before `boot`.
    fn turn_to(&mut self, rank: usize, boot: u32) {
        let mut early = mem::take(&mut self.all[rank].early);
        early.retain(|&(from, _), _| from >= boot);
        self.all[rank] = Peer { boot: Some(boot), early, ..Peer::default() };
    }

    /// Takes it that this boot of `rank` has ended, even if it has not been heard from yet.
    fn void(&mut self, rank: usize, boot: u32) {
        if Some(boot) > self.all[rank].boot {
            self.turn_to(rank, boot);
        }
        if Some(boot) == self.all[rank].boot {
            self.void_known(rank);
        }
    }

    /// Forgets the window of the known boot of `rank`, and tells the others. As with shared memory,
    /// none of them can then hear of the reset from this rank and still find that boot running.
    fn void_known(&mut self, rank: usize) {
        let peer = &mut self.all[rank];
        if peer.boot.is_some() && !mem::replace(&mut peer.is_void, true) {
            self.memory.clear_view(rank);
            self.has_news = true;
            (0..self.len()).for_each(|to| self.tell_if_void(to, rank));
        }
    }

    fn tell_if_void(&mut self, to: usize, rank: usize) {
        if let Peer { boot: Some(boot), is_void: true, .. } = self.all[rank]
            && to != rank
        {
            self.add(
                to,
                Record { offset: rank, ..Record::notice(Kind::Void, &boot.to_le_bytes()) },
            );
        }
    }

    fn is_expected(&self, peer: &Peer) -> bool {
        let is_called = peer.state == State::Called && self.is_roll_exact;
        !peer.is_void && (peer.state == State::Up || is_called)
    }

    /// Gives up on this boot of `rank`. One that has left in good order has not failed.
    pub(crate) fn lose(&mut self, rank: usize) {
        if self.is_expected(&self.all[rank]) {
            lock(&self.memory.views[rank]).is_lost = true;
            self.has_news = true;
        }
        let peer = &mut self.all[rank];
        (peer.state, peer.batch, peer.fetches) = (State::Away, Batch::default(), VecDeque::new());
    }

    /// The next batch for `rank`, begun now if need be, unless it takes none.
    fn begin(&mut self, rank: usize) -> Option<&mut Batch> {
        let peer = &mut self.all[rank];
        if !matches!(peer.state, State::Called | State::Up) {
            return None;
        }
        if peer.batch.is_empty() {
            let (rank, boot) = (self.rank as u8, self.contact.boot);
            peer.batch.begin(Heading { key: peer.key, rank, boot, number: peer.sent });
            peer.sent += 1;
        }
        Some(&mut peer.batch)
    }

    fn add(&mut self, rank: usize, record: Record<'_>) {
        if let Some(batch) = self.begin(rank) {
            batch.add(record);
        }
    }

    /// Adds a write of the kernel's to the batch of each peer that it is for, or heeds news of a reset.
    pub(crate) fn post(&mut self, record: Record<'_>) {
        if let (Kind::Void, Ok(boot)) = (record.kind, record.bytes.try_into()) {
            self.void(record.offset, u32::from_le_bytes(boot));
        } else if record.to == EVERYONE {
            lock(&self.memory.views[self.rank]).update(record.offset, record.bytes);
            (0..self.len()).for_each(|rank| self.add(rank, record));
        } else {
            self.add(record.to.into(), record);
        }
    }

    pub(crate) fn is_swamped(&self, rank: usize) -> bool {
        self.all[rank].batch.bytes.len() > BACKLOG + 2 * self.memory.window_len()
    }

    /// The batch that `rank` is to get next, which the caller empties. With no write waiting, it is
    /// the next piece of a fetch.
    pub(crate) fn outgoing(&mut self, rank: usize) -> Option<&mut Vec<u8>> {
        let peer = &mut self.all[rank];
        if peer.batch.is_empty()
            && let Some((serial, mut rest)) = peer.fetches.pop_front()
        {
            let data = Record { offset: serial, ..Record::notice(Kind::Data, &[]) };
            let (loans, piece) = (&self.memory.loans, rest.take(PIECE));
            self.begin(rank)?.bytes.reserve(HEAD + piece.len);
            match loans.read(rank, piece, |bytes| self.add(rank, Record { bytes, ..data })) {
                Some(()) if rest.len == 0 => {}
                Some(()) => self.all[rank].fetches.push_front((serial, rest)),
                None => self.add(rank, data),
            }
        }
        Some(&mut self.all[rank].batch.bytes).filter(|batch| !batch.is_empty())
    }

    pub(crate) fn take_news(&mut self) -> bool {
        mem::take(&mut self.has_news)
    }

    /// Lands a batch in its turn.
    pub(crate) fn receive(&mut self, batch: &[u8]) {
        let Some(Heading { key, rank, boot, number }) = Heading::parse(batch) else { return };
        let (rank, records) = (usize::from(rank), &batch[Heading::LEN..]);
        if key != self.contact.key || rank == self.rank || rank >= self.len() {
            return;
        }
        if Some(boot) > self.all[rank].boot && number == 0 {
            let hello =
                Record::take(&mut { records }).and_then(|hello| Contact::parse(hello.bytes));
            let Some(contact) = hello.filter(|contact| contact.boot == boot) else { return };
            self.call(rank, &contact);
        }
        let peer = &mut self.all[rank];
        if Some(boot) < peer.boot || Some(boot) == peer.boot && peer.state == State::Away {
            return;
        }
        if (Some(boot), number) != (peer.boot, peer.received) {
            peer.early.insert((boot, number), records.to_vec());
            return;
        }
        let mut landed = self.land(rank, records);
        while landed.is_some()
            && let peer = &mut self.all[rank]
            && let Some(records) = peer.early.remove(&(boot, peer.received))
        {
            landed = self.land(rank, &records);
        }
        if landed.is_none() {
            self.lose(rank);
        }
    }

    /// Does what the records say, or fails at one that is impossible. Of the writes between two other
    /// records, the kernel's reads of the view see all or none.
    fn land(&mut self, rank: usize, mut records: &[u8]) -> Option<()> {
        let peer = &mut self.all[rank];
        (peer.received, peer.silent_beats) = (peer.received + 1, 0);
        let (views, mut held) = (&self.memory.views, None);
        self.has_news |= !records.is_empty();
        while !records.is_empty() {
            let Record { kind, offset, bytes, .. } = Record::take(&mut records)?;
            held = held.filter(|_| matches!(kind, Kind::Put | Kind::Show));
            match kind {
                Kind::Put | Kind::Show if self.all[rank].is_void => {}
                Kind::Put => self.memory.put(offset, bytes)?,
                Kind::Show => {
                    held.get_or_insert_with(|| lock(&views[rank])).update(offset, bytes)?
                }
                Kind::Get => self.take_request(rank, offset, Span::parse(bytes)?),
                Kind::Data => {
                    self.memory.loans.fill(Ticket { peer: rank, serial: offset as u32 }, bytes);
                }
                Kind::Hello => {
                    (self.all[rank].state, lock(&views[rank]).is_lost) = (State::Up, false)
                }
                Kind::Halt | Kind::Reset => {
                    self.add(rank, Record::notice(Kind::Farewell, &[]));
                    self.all[rank].state = State::Parted;
                    if kind == Kind::Reset {
                        self.void_known(rank);
                        break;
                    }
                }
                Kind::Void if offset >= self.len() || offset == rank => return None,
                Kind::Void if offset == self.rank => {}
                Kind::Void => self.void(offset, u32::from_le_bytes(bytes.try_into().ok()?)),
                Kind::Farewell => self.all[rank].state = State::Parted,
            }
        }
        Some(())
    }

    fn take_request(&mut self, rank: usize, serial: usize, span: Span) {
        let fetches = &mut self.all[rank].fetches;
        if span.len == 0 {
            fetches.retain(|(other, _)| *other != serial);
        } else if fetches.len() < MOST_OFFERS {
            fetches.push_back((serial, span));
        } else {
            self.add(rank, Record { offset: serial, ..Record::notice(Kind::Data, &[]) });
        }
    }

    /// Lets each peer hear from this rank, and loses those that have been silent for too long.
    pub(crate) fn beat(&mut self) {
        for rank in 0..self.len() {
            self.begin(rank);
            let peer = &mut self.all[rank];
            peer.silent_beats = peer.silent_beats.saturating_add(1);
            if peer.silent_beats > BEATS {
                self.lose(rank);
            }
        }
    }

    /// Tells every peer that this rank halts or resets.
    pub(crate) fn leave(&mut self, notice: Kind) {
        self.leaving = Some(notice);
        (0..self.len()).for_each(|rank| self.add(rank, Record::notice(notice, &[])));
    }

    /// Whether no peer has yet to confirm that it has all from this rank.
    pub(crate) fn has_left(&self) -> bool {
        !self.all.iter().any(|peer| self.is_expected(peer))
    }

    /// Whether anything has yet to go out, or waits for its first answer.
    pub(crate) fn is_sending(&self) -> bool {
        self.all.iter().any(|peer| !peer.batch.is_empty() || peer.state == State::Called)
    }
}

#[cfg(test)]
mod tests;
