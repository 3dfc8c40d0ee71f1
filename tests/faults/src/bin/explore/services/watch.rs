//! The promises of a watch and of heartbeats, with which rank 0 follows rank 1.

use moc_services::Event;

use super::call::{Call, LIMIT, Outcome, PERIOD};
use super::facts::{Facts, Phase, Scene, Task};
use crate::verdict::{Verdict, require};

const PEER: usize = 1;

#[derive(Clone, Default, PartialEq, Hash)]
pub struct Book {
    /// If the last event was `Up`, the resets that the peer had had, and whether one was fresh.
    told_up: Option<(u8, bool)>,
    ups: u8,
    /// The time since the last beat, and the part of it in which the watcher knew that boot.
    quiet: Option<(u64, u64)>,
    beaten_by: u8,
    is_cut_off: bool,
}

impl Book {
    pub fn is_cut_off(&self) -> bool {
        self.is_cut_off
    }

    pub fn note_reset(&mut self, rank: usize) {
        self.is_cut_off = false;
        if rank != PEER {
            (self.told_up, self.ups) = (None, 0);
            self.quiet = self.quiet.map(|(all, _)| (all, 0));
        }
    }

    pub fn note(&mut self, facts: &Facts, task: &Task, outcome: Outcome) -> Verdict {
        let (resets, is_off) = (facts.resets[PEER], facts.phases[PEER] == Phase::Off);
        let is_true = match (task.call, outcome) {
            (Call::Watch, Outcome::Event(Event::Up { peer, .. })) => {
                self.ups += 1;
                let is_news = self.told_up.replace((resets, facts.has_fresh_loss)).is_none();
                let is_there = !is_off || facts.has_fresh_loss;
                peer.index() == PEER && is_news && is_there && self.ups <= resets + 1
            }
            (Call::Watch, Outcome::Event(Event::Restarted { peer })) => {
                let told = self.told_up.take();
                peer.index() == PEER && told.is_some_and(|(then, fresh)| fresh || then != resets)
            }
            (Call::Beat, Outcome::Done) => {
                (self.quiet, self.beaten_by) = (Some((0, 0)), resets);
                true
            }
            (Call::Check, _) => return self.check(facts, outcome != Outcome::Done),
            _ => false,
        };
        require(is_true, "an event is not true")
    }

    fn check(&mut self, facts: &Facts, is_silent: bool) -> Verdict {
        let is_watched =
            facts.is_known && facts.is_live((PEER, self.beaten_by)) && !self.is_cut_off;
        self.quiet = self
            .quiet
            .map(|(all, watched)| (all + PERIOD, if is_watched { watched + PERIOD } else { 0 }));
        let (all, watched) = self.quiet.unwrap_or_default();
        if !is_silent {
            return require(watched < LIMIT + 8, "a halt is not reported within the limit");
        }
        require(!std::mem::replace(&mut self.is_cut_off, true), "a silence is reported twice")?;
        require(all >= LIMIT / 2, "a peer that beats is silent")
    }

    /// What must hold whenever nothing is on its way.
    pub fn audit(&self, scene: Scene) -> Verdict {
        let facts = scene.facts;
        let is_told = match (facts.phases[PEER], self.told_up) {
            (Phase::Running, None) | (Phase::Off, Some(_)) => false,
            (_, Some((then, _))) => then == facts.resets[PEER],
            (_, None) => true,
        };
        require(is_told || scene.pending().next().is_none(), "a watch sleeps through a change")
    }
}
