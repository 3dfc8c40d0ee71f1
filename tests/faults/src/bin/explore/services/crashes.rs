//! The promises of crash reports, of which rank 0 hears. A crash ends in a reset.

use super::call::Outcome;
use super::chip::RANKS;
use super::facts::{Facts, Phase, Scene, Task};
use crate::verdict::{Verdict, require};

#[derive(Clone, Default, PartialEq, Hash)]
pub struct Book {
    /// Each rank's last crash, if this boot of the supervisor has seen it happen and has yet to be told.
    untold: [Option<u8>; RANKS],
}

impl Book {
    pub fn note_reset(&mut self, rank: usize) {
        if rank == 0 {
            *self = Self::default();
        }
    }

    pub fn note(&mut self, facts: &Facts, task: &Task, outcome: Outcome) -> Verdict {
        if outcome == Outcome::Crashed {
            self.untold[task.rank] = (facts.phases[0] == Phase::Running).then_some(task.id);
            return Ok(());
        }
        let told = self.untold.iter_mut().find(|it| it.map(Outcome::Got) == Some(outcome));
        require(told.map(Option::take).is_some(), "a crash is told that is not new")
    }

    /// What must hold whenever nothing is on its way.
    pub fn audit(&self, scene: Scene) -> Verdict {
        let has_cause = scene.pending().next().is_none() || self.untold == [None; RANKS];
        require(has_cause, "a supervisor sleeps through a crash")
    }
}
