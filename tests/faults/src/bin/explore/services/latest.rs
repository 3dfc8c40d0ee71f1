//! The promises of a latest value, whose subscriber is rank 0.

use moc_services::{Error, Reading};

use super::call::{Call, Outcome, Way};
use super::facts::{Boot, Facts, Scene, Task};
use crate::verdict::{Verdict, require};

#[derive(Clone, Copy, PartialEq, Hash)]
struct Value {
    id: u8,
    from: Boot,
    /// How many that boot had published before.
    number: u32,
}

#[derive(Clone, Default, PartialEq, Hash)]
pub struct Book {
    values: Vec<Value>,
    last_read: Option<Value>,
}

impl Book {
    fn newest(&self, from: Boot) -> Option<Value> {
        self.values.iter().rfind(|value| value.from == from).copied()
    }

    /// The value that a look has to find now.
    fn due(&self, facts: &Facts) -> Option<Value> {
        self.newest(facts.boot(facts.providers().next().filter(|_| facts.is_known)?))
    }

    pub fn note_reset(&mut self, rank: usize) {
        self.last_read = self.last_read.filter(|_| rank != 0);
    }

    pub fn note(&mut self, facts: &Facts, task: &Task, outcome: Outcome) -> Verdict {
        let is_true = match (task.call, outcome) {
            (Call::Publish, Outcome::Done) => {
                let from = facts.boot(task.rank);
                let number = self.newest(from).map_or(0, |value| value.number + 1);
                self.values.push(Value { id: task.id, from, number });
                true
            }
            (Call::Read(way), Outcome::Read(reading)) => return self.read(facts, way, reading),
            (Call::Read(Way::Try), Outcome::Failed(error)) => {
                let may_be_absent = !facts.is_known || facts.providers == 0;
                let has_none = self.last_read.or(self.due(facts)).is_none();
                has_none && (error == Error::Empty || error == Error::Absent && may_be_absent)
            }
            (_, Outcome::GivenUp) => task.is_timed_out,
            _ => false,
        };
        require(is_true, "a result is not true")
    }

    fn read(&mut self, facts: &Facts, way: Way, reading: Reading<u8>) -> Verdict {
        let value = self.values.iter().find(|value| value.id == reading.value);
        let value = *value.ok_or("a value was never published")?;
        require(reading.source.index() == value.from.0, "a value has another source")?;
        require(self.due(facts).is_none_or(|due| due == value), "a value is not the newest")?;
        let is_live = facts.is_live(value.from);
        require(reading.is_live == is_live || !is_live && facts.has_fresh_loss, "`is_live` lies")?;
        let last = self.last_read.replace(value);
        if last == Some(value) {
            return require(way == Way::Try, "a change is given twice");
        }
        require(self.newest(value.from) == Some(value), "a value that was replaced is read")?;
        require(!facts.is_known_dead(value.from), "a value outlasts its publisher's restart")?;
        let next = last.filter(|last| last.from == value.from).map_or(0, |last| last.number + 1);
        require(value.number.checked_sub(next) == Some(reading.missed), "`missed` is not true")
    }

    /// What must hold whenever nothing is on its way.
    pub fn audit(&self, scene: Scene) -> Verdict {
        let has_news = self.due(scene.facts).is_some_and(|due| Some(due) != self.last_read);
        require(
            !has_news || scene.pending().next().is_none(),
            "a subscriber sleeps through a value",
        )
    }
}
