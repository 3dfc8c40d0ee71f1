//! The promises of a stream, whose listener is rank 0 and whose publisher is rank 1.

use moc_services::{Error, Item, WhenSlow};

use super::call::{Call, Outcome, RESERVE, Way};
use super::facts::{Boot, Facts, Phase, Scene, Task};
use crate::verdict::{Verdict, require};

#[derive(Clone, Copy, PartialEq, Hash)]
struct Event {
    id: u8,
    from: Boot,
    /// How many that boot had published before.
    number: u32,
    /// The boot of the listener that the publisher knew of, if it must have.
    owed_to: Option<Boot>,
}

#[derive(Clone, Default, PartialEq, Hash)]
pub struct Book {
    events: Vec<Event>,
    last_read: Option<Event>,
}

impl Book {
    /// The events of `from` after the last that was read.
    fn unread(&self, from: Boot) -> impl Iterator<Item = &Event> {
        let last = self.last_read.filter(|last| last.from == from).map(|last| last.number);
        self.events.iter().filter(move |it| it.from == from && Some(it.number) > last)
    }

    fn is_owed(&self, facts: &Facts) -> bool {
        facts.is_known && self.unread(facts.boot(1)).any(|it| it.owed_to == Some(facts.boot(0)))
    }

    pub fn note_reset(&mut self, rank: usize) {
        self.last_read = self.last_read.filter(|_| rank != 0);
    }

    pub fn note(
        &mut self,
        facts: &Facts,
        task: &Task,
        outcome: Outcome,
        policy: WhenSlow,
    ) -> Verdict {
        let is_true = match (task.call, outcome) {
            (Call::Publish, Outcome::Done) => {
                let (from, is_heard) =
                    (facts.boot(1), facts.is_known && facts.phases[0] == Phase::Running);
                let number = self.events.iter().filter(|it| it.from == from).count() as u32;
                self.events.push(Event {
                    id: task.id,
                    from,
                    number,
                    owed_to: is_heard.then(|| facts.boot(0)),
                });
                true
            }
            (Call::Read(_), Outcome::Heard(item)) => return self.hear(facts, item, policy),
            (Call::Read(Way::Try), Outcome::Failed(Error::Empty)) => !self.is_owed(facts),
            (_, Outcome::GivenUp) => task.is_timed_out,
            _ => false,
        };
        require(is_true, "a result is not true")
    }

    fn hear(&mut self, facts: &Facts, item: Item<u8>, policy: WhenSlow) -> Verdict {
        let event = *self
            .events
            .iter()
            .find(|it| it.id == item.value)
            .ok_or("an event was never published")?;
        let me = facts.boot(0);
        require(!facts.is_known_dead(event.from), "an event outlasts its publisher's restart")?;
        require(event.owed_to.is_none_or(|it| it == me), "an event reaches a later boot")?;
        let skipped = || self.unread(event.from).filter(|it| it.number < event.number);
        let (owed, all) =
            (skipped().filter(|it| it.owed_to == Some(me)).count(), skipped().count());
        let goes_on = self.last_read.is_some_and(|last| last.from == event.from);
        let least = if goes_on || me.1 == 0 { all } else { owed };
        require(self.unread(event.from).any(|it| *it == event), "an event comes twice")?;
        require((least..=all).contains(&(item.missed as usize)), "`missed` is not true")?;
        require(policy != WhenSlow::Wait || owed == 0, "a stream has not waited")?;
        require(
            item.missed == 0 || self.unread(event.from).count() - all == RESERVE,
            "an event that is kept is missed",
        )?;
        let has_restarted =
            !goes_on && (self.last_read.is_some() || item.has_restarted && event.from.1 != 0);
        self.last_read = Some(event);
        require(item.has_restarted == has_restarted, "`has_restarted` is not true")
    }

    /// What must hold whenever nothing is on its way.
    pub fn audit(&self, scene: Scene) -> Verdict {
        let facts = scene.facts;
        let is_behind =
            facts.phases[0] == Phase::Running && self.unread(facts.boot(1)).count() >= RESERVE;
        let has_cause = |task: &Task| if task.rank == 0 { !self.is_owed(facts) } else { is_behind };
        require(scene.pending().all(has_cause), "a call waits for what is there")
    }
}
