//! The promises of a log, which rank 1 writes and rank 0 reads.

use moc_services::{Error, Node};

use super::bulk;
use super::call::{Call, Outcome};
use super::chip::Chip;
use super::facts::{Boot, Facts, Phase, Scene, Task};
use crate::verdict::{Verdict, require};

#[derive(Clone, Copy, PartialEq, Hash)]
struct Record {
    id: u8,
    from: Boot,
    /// The last boot of the reader that has had it.
    read_by: Option<Boot>,
}

#[derive(Clone, Default, PartialEq, Hash)]
pub struct Book {
    records: Vec<Record>,
    /// The drops that were told, with the boots of the reader and the writer at that time.
    drops: Vec<([Boot; 2], u32)>,
}

impl Book {
    pub fn note(&mut self, facts: &Facts, task: &Task, outcome: Outcome) -> Verdict {
        match (task.call, outcome) {
            (Call::Publish, Outcome::Done) => {
                self.records.push(Record { id: task.id, from: facts.boot(1), read_by: None });
                Ok(())
            }
            (Call::Read(_), Outcome::Failed(Error::Empty)) => {
                require(!facts.is_known || self.is_all_told(facts), "a frame is kept back")
            }
            _ => self.forward(facts, outcome),
        }
    }

    fn forward(&mut self, facts: &Facts, outcome: Outcome) -> Verdict {
        let Outcome::Forwarded(id, dropped) = outcome else { return Err("a result is not true") };
        let me = Some(facts.boot(0));
        self.drops.extend((dropped != 0).then_some(([facts.boot(0), facts.boot(1)], dropped)));
        let Some(id) = id else { return require(dropped != 0, "a frame is empty") };
        let is_late = self.records.iter().any(|it| it.id >= id && it.read_by == me);
        let record =
            self.records.iter_mut().find(|it| it.id == id).ok_or("a frame was never logged")?;
        record.read_by = me;
        require(!is_late && facts.is_live(record.from), "a frame is out of order")
    }

    /// Whether the frames of the writer's boot that no reader has had are just those said to be dropped.
    fn is_all_told(&self, facts: &Facts) -> bool {
        let boots = [facts.boot(0), facts.boot(1)];
        let unread = self.records.iter().filter(|it| it.from == boots[1] && it.read_by.is_none());
        unread.count() as u32
            == self.drops.iter().filter(|it| it.0 == boots).map(|it| it.1).sum::<u32>()
    }

    /// What must hold whenever nothing is on its way. It spoils `chip`.
    pub fn audit(&self, scene: Scene, chip: &Chip) -> Verdict {
        let mut book = self.clone();
        if scene.facts.phases[0] != Phase::Running {
            return Ok(());
        }
        while let Some(outcome) = bulk::try_forward(Node::new(chip.world(0))) {
            require(scene.pending().next().is_none(), "a reader sleeps through a frame")?;
            book.forward(scene.facts, outcome)?;
        }
        require(book.is_all_told(scene.facts), "a frame is neither forwarded nor counted")
    }
}
