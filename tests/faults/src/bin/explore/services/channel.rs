//! The promises of a channel, also one of frames or of long messages.

use moc_services::{Error, WhenFull};

use super::call::{self, Call, Outcome, RESERVE, Service, Way};
use super::chip::{Chip, RANKS};
use super::facts::{Boot, Facts, Phase, Scene, Task, ranks_in};
use crate::verdict::{Verdict, require};

/// A message that a send has accepted.
#[derive(Clone, Copy, PartialEq, Hash)]
struct Message {
    id: u8,
    from: Boot,
    /// A bit for each rank that it may be for, and the boots that those were in.
    to: u8,
    resets: [u8; RANKS],
    /// Whether it may be for a boot that had just ended.
    is_unsure: bool,
    is_taken: bool,
    /// Whether it is a frame that has been taken, and not given back.
    is_held: bool,
    /// Whether a flush may have told of its loss.
    is_mourned: bool,
}

impl Message {
    fn live_receivers(&self, facts: &Facts) -> u8 {
        ranks_in(self.to).filter(|&it| facts.is_live((it, self.resets[it]))).map(|it| 1 << it).sum()
    }

    fn may_be_lost(&self, facts: &Facts) -> bool {
        self.is_unsure || self.live_receivers(facts) != self.to
    }

    /// Whether it has yet to arrive, and must.
    fn is_owed(&self, facts: &Facts) -> bool {
        !self.is_taken && facts.is_live(self.from) && !self.may_be_lost(facts)
    }

    fn may_hold_room(&self, facts: &Facts) -> bool {
        (!self.is_taken || self.is_held)
            && (self.live_receivers(facts) != 0 || facts.has_fresh_loss)
    }
}

#[derive(Clone, Default, PartialEq, Hash)]
pub struct Book {
    /// In the order of their acceptance.
    messages: Vec<Message>,
    /// For each rank, whether its last call was a `select` that found a message, and whether any was.
    is_promised: [bool; RANKS],
    was_promised: [bool; RANKS],
    mournings: u8,
}

impl Book {
    fn sent_by(&self, from: Boot) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(move |it| it.from == from)
    }

    fn unread(&self, facts: &Facts, rank: usize) -> impl Iterator<Item = &Message> {
        self.sent_by(facts.boot(rank)).filter(|it| it.may_hold_room(facts))
    }

    fn may_be_full(&self, facts: &Facts, rank: usize) -> bool {
        let is_stranded = |it: &Message| {
            it.from.0 == rank && it.is_held && !facts.is_live(it.from) && it.may_hold_room(facts)
        };
        self.unread(facts, rank).count() >= RESERVE || self.messages.iter().any(is_stranded)
    }

    fn is_owed_to(&self, facts: &Facts, rank: usize) -> bool {
        facts.is_known && self.messages.iter().any(|it| it.to == 1 << rank && it.is_owed(facts))
    }

    pub fn note(
        &mut self,
        scene: Scene,
        task: &Task,
        outcome: Outcome,
        service: Service,
    ) -> Verdict {
        let policy = if let Service::Channel(policy) = service { policy } else { WhenFull::Wait };
        let (facts, rank) = (scene.facts, task.rank);
        let is_promised = std::mem::take(&mut self.is_promised[rank]);
        let may_be_absent = !facts.is_known || facts.providers == 0;
        let is_true = match (task.call, outcome) {
            (_, Outcome::GivenUp) => task.is_timed_out,
            (Call::Send(way), Outcome::Done) => {
                // Frames go in the order of their sends, and the line is for their room.
                let is_in_line = way == Way::Future && service != Service::Frames;
                require(!is_in_line || !scene.has_elder(task), "a send overtakes another")?;
                return self.accept(facts, task);
            }
            (Call::Send(_), Outcome::Dropped) => {
                policy == WhenFull::Drop && (may_be_absent || self.may_be_full(facts, rank))
            }
            (Call::Send(_), Outcome::Failed(Error::Restarted { peer })) => {
                let has_loss = task.began.has_fresh_loss || task.began.resets != facts.resets;
                service == Service::LongChannel && has_loss && facts.resets[peer.index()] != 0
            }
            (Call::Send(way), Outcome::Failed(error)) => {
                let waits = policy == WhenFull::Wait && way != Way::Try;
                let full = if waits { Error::TimedOut } else { Error::Full };
                let may_fail = policy != WhenFull::Drop && !(waits && way == Way::Future);
                may_fail
                    && (error == Error::Absent && may_be_absent
                        || error == full && self.may_be_full(facts, rank))
            }
            (Call::Flush(_), Outcome::Done) => self
                .sent_by(facts.boot(rank))
                .all(|it| it.id > task.id || it.is_taken || it.is_mourned),
            (Call::Flush(_), Outcome::Failed(Error::Gone { peer })) => {
                self.mournings += 1;
                let lost = self.messages.iter_mut().filter(|it| it.may_be_lost(facts));
                lost.map(|it| it.is_mourned = true).count() != 0
                    && facts.resets[peer.index()] != 0
                    && self.mournings <= facts.resets.iter().sum::<u8>()
            }
            (Call::Flush(Way::Blocking), Outcome::Failed(Error::TimedOut)) => {
                self.unread(facts, rank).next().is_some()
            }
            (Call::Receive(way), Outcome::Got(id)) => {
                let is_first = way != Way::Future || !scene.has_elder(task);
                require(is_first, "a receive overtakes another")?;
                return self.deliver(facts, rank, id);
            }
            (Call::Hold, Outcome::Got(id)) => {
                self.hold(Some(id), true);
                return self.deliver(facts, rank, id);
            }
            (Call::Hold, Outcome::Done) => {
                self.hold(task.held, false);
                true
            }
            (Call::Receive(_), Outcome::Failed(Error::Gone { peer })) => {
                self.was_promised[rank] && facts.resets[peer.index()] != 0
            }
            (Call::Receive(Way::Blocking), Outcome::Failed(Error::TimedOut)) => {
                !is_promised && !self.is_owed_to(facts, rank)
            }
            (Call::Receive(Way::Try), Outcome::Failed(Error::Empty))
            | (Call::Select, Outcome::Failed(Error::TimedOut)) => !self.is_owed_to(facts, rank),
            (Call::Select, Outcome::Done) => {
                (self.is_promised[rank], self.was_promised[rank]) = (true, true);
                let is_there = |it: &Message| {
                    let is_for_it = it.live_receivers(facts) >> rank & 1 != 0;
                    is_for_it && !it.is_taken && !facts.is_known_dead(it.from)
                };
                self.messages.iter().any(is_there)
            }
            _ => false,
        };
        require(is_true, "a result is not true")
    }

    fn hold(&mut self, id: Option<u8>, is_held: bool) {
        self.messages.iter_mut().filter(|it| Some(it.id) == id).for_each(|it| it.is_held = is_held);
    }

    pub fn note_reset(&mut self, rank: usize) {
        (self.is_promised[rank], self.was_promised[rank]) = (false, false);
    }

    fn accept(&mut self, facts: &Facts, task: &Task) -> Verdict {
        let from = facts.boot(task.rank);
        let owed = || self.sent_by(from).filter(|it| it.is_owed(facts));
        require(owed().count() < RESERVE, "a channel holds more than its reserve")?;
        let to = match owed().last() {
            Some(under_way) => under_way.to,
            None if facts.is_known && self.unread(facts, task.rank).count() == 0 => facts.lowest(),
            None => facts.providers,
        };
        require(to != 0 || facts.has_fresh_loss, "a send succeeds with no receiver")?;
        self.messages.push(Message {
            id: task.id,
            from,
            to,
            resets: facts.resets,
            is_unsure: facts.has_fresh_loss,
            is_taken: false,
            is_held: false,
            is_mourned: false,
        });
        Ok(())
    }

    fn deliver(&mut self, facts: &Facts, rank: usize, id: u8) -> Verdict {
        let at = self.messages.iter().position(|it| it.id == id);
        let (earlier, rest) = self.messages.split_at_mut(at.ok_or("a message was never accepted")?);
        let (message, later) = rest.split_first_mut().expect("it was found");
        require(!message.is_taken, "a message arrives twice")?;
        require(message.resets[rank] == facts.resets[rank], "a message reaches another boot")?;
        require(message.to >> rank & 1 != 0, "a message reaches another provider")?;
        require(!facts.is_known_dead(message.from), "a message outlasts its sender's restart")?;
        let is_passed = earlier.iter().any(|it| it.from == message.from && it.is_owed(facts));
        let is_late = later.iter().any(|it| it.from.0 == message.from.0 && it.is_taken);
        message.is_taken = true;
        require(!is_passed && !is_late, "a message overtakes another")
    }

    /// What must hold whenever nothing is on its way. It spoils `chip`.
    pub fn audit(&self, scene: Scene, chip: &Chip, service: Service, senders: u8) -> Verdict {
        let facts = scene.facts;
        for task in scene.pending() {
            let has_cause = match task.call {
                Call::Send(_) if service == Service::LongChannel => {
                    !scene.pending().any(|it| it.call.is_providers())
                }
                Call::Hold if task.held.is_some() => true,
                Call::Send(_) => facts.providers == 0 || self.may_be_full(facts, task.rank),
                Call::Flush(_) => self.unread(facts, task.rank).next().is_some(),
                _ => !self.is_owed_to(facts, task.rank),
            };
            require(has_cause, "a call waits for what is there")?;
        }
        let mut book = self.clone();
        for rank in facts.providers() {
            while let Some(id) = chip.try_receive(rank, service).map_err(|_| "a receive fails")? {
                book.deliver(facts, rank, id)?;
            }
        }
        // A long message that is half sent comes before those of other ranks.
        let is_held_up =
            service == Service::LongChannel && scene.pending().any(|it| !it.call.is_providers());
        require(
            is_held_up || !book.messages.iter().any(|it| it.is_owed(facts)),
            "a message is lost",
        )?;
        for rank in ranks_in(senders).filter(|&rank| facts.phases[rank] == Phase::Running) {
            let sent = || book.sent_by(facts.boot(rank));
            let least = sent().filter(|it| !it.is_taken).count();
            let most = sent().filter(|it| it.may_be_lost(facts)).count();
            let unconfirmed = call::unconfirmed(chip.world(rank), service);
            require(
                unconfirmed.is_none_or(|it| (least..=most).contains(&(it as usize))),
                "`unconfirmed` is not true",
            )?;
        }
        Ok(())
    }
}
