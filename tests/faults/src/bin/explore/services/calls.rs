//! The promises of calls and their replies.

use moc_services::{CallError, Error};

use super::call::{Call, Outcome, Way};
use super::facts::{Boot, Scene, Task};
use crate::verdict::{Verdict, require};

/// A request that a server has taken.
#[derive(Clone, Copy, PartialEq, Hash)]
struct Run {
    id: u8,
    by: Boot,
    /// Whether it was replied to, once the server has let go of it.
    has_reply: Option<bool>,
}

#[derive(Clone, Default, PartialEq, Hash)]
pub struct Book {
    runs: Vec<Run>,
    /// The calls that were under way when their rank was reset.
    orphans: Vec<(u8, Boot)>,
    /// The calls that began with none of their rank's under way.
    unhindered: Vec<u8>,
}

impl Book {
    fn run(&self, id: u8) -> Option<&Run> {
        self.runs.iter().find(|run| run.id == id)
    }

    pub fn note_start(&mut self, scene: Scene, task: &Task) {
        if matches!(task.call, Call::Ask(_)) && !scene.pending().any(|it| it.rank == task.rank) {
            self.unhindered.push(task.id);
        }
    }

    pub fn note_death(&mut self, task: &Task) {
        self.orphans.push((task.id, task.began.boot(task.rank)));
    }

    pub fn note(&mut self, scene: Scene, task: &Task, outcome: Outcome) -> Verdict {
        let has_reply = self.run(task.id).and_then(|run| run.has_reply);
        let is_true = match (task.call, outcome) {
            (Call::Ask(_), Outcome::Got(reply)) => reply == !task.id && has_reply == Some(true),
            (Call::Ask(_), Outcome::CallFailed(failed)) => return self.fail(scene, task, failed),
            (Call::Serve(_), Outcome::Got(id)) => return self.take(scene, task.rank, id),
            (Call::Serve(_), Outcome::Done | Outcome::Dropped) => {
                let run = self.runs.iter_mut().find(|run| Some(run.id) == task.held);
                run.map(|run| run.has_reply = Some(outcome == Outcome::Done)).is_some()
            }
            (Call::Serve(Way::Try), Outcome::Failed(Error::Empty)) => true,
            (Call::Serve(_), Outcome::GivenUp) => task.is_timed_out,
            _ => false,
        };
        require(is_true, "a result is not true")
    }

    fn fail(&self, scene: Scene, task: &Task, failed: CallError) -> Verdict {
        let (facts, run) = (scene.facts, self.run(task.id));
        require(failed.may_have_run || run.is_none(), "a call has run against its caller's word")?;
        let is_up = task.is_timed_out || task.call == Call::Ask(Way::Blocking);
        let has_loss = task.began.has_fresh_loss || task.began.resets != facts.resets;
        let is_true = match failed.error {
            Error::TimedOut => is_up && (has_loss || failed.may_have_run == run.is_some()),
            Error::Absent => {
                let is_there = facts.is_steady_since(&task.began) && facts.providers != 0;
                is_up && !is_there && !failed.may_have_run
            }
            Error::Restarted { peer } => has_loss && facts.resets[peer.index()] != 0,
            Error::Unanswered { .. } => run.is_some_and(|run| run.has_reply == Some(false)),
            _ => false,
        };
        require(is_true, "a call fails for a reason that does not hold")
    }

    fn take(&mut self, scene: Scene, rank: usize, id: u8) -> Verdict {
        let facts = scene.facts;
        require(self.run(id).is_none(), "a call runs twice")?;
        if let Some(caller) = scene.pending().find(|it| it.id == id) {
            let is_free = self.unhindered.contains(&id) && facts.is_steady_since(&caller.began);
            require(!is_free || facts.lowest() == 1 << rank, "a call passes the lowest server")?;
            let is_passed = |it: &Task| {
                let is_elder = it.rank == caller.rank && it.id < id;
                is_elder && facts.is_steady_since(&it.began) && self.run(it.id).is_none()
            };
            let is_in_turn = !scene.pending().any(is_passed);
            require(is_in_turn, "a call overtakes another")?;
        } else {
            let orphan = self.orphans.iter().find(|orphan| orphan.0 == id);
            let (_, caller) = orphan.ok_or("a call runs after it was withdrawn")?;
            require(!facts.is_known_dead(*caller), "a call outlasts its caller's restart")?;
        }
        self.runs.push(Run { id, by: facts.boot(rank), has_reply: None });
        Ok(())
    }

    /// What must hold whenever nothing is on its way.
    pub fn audit(&self, scene: Scene) -> Verdict {
        let facts = scene.facts;
        let waits = |rank| scene.pending().any(|it| it.rank == rank && it.held.is_none());
        let is_awaited = facts.providers != 0 && facts.providers().all(waits);
        for task in scene.pending().filter(|it| matches!(it.call, Call::Ask(_))) {
            if let Some(run) = self.run(task.id) {
                require(run.has_reply.is_none(), "a call that was answered does not end")?;
                require(facts.is_live(run.by), "a call outlasts its server's restart")?;
            } else {
                let has_slot = |it: &Task| it.rank == task.rank && self.run(it.id).is_some();
                let has_cause = !is_awaited || scene.pending().any(has_slot);
                require(has_cause, "a call does not reach a server that waits")?;
            }
        }
        Ok(())
    }
}
