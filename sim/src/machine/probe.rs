//! The check that no wake-up is lost.
//!
//! When the whole chip is quiet, each rank that waits in the kernel or has a task pending is rung
//! once more, with time stopped. If the kernel then finds anything to do, nothing had told it.

use moc_hal::Event;

use super::probing::Probe;
use super::state::{Machine, NEVER, State};

/// A program that runs this long on the extra ring has work of its own.
const LONGEST: u32 = 100_000;

impl Machine {
    pub fn note_event(&mut self, rank: usize, event: Event) -> Result<(), String> {
        let listeners = &mut self.cores[rank].listeners;
        let is_looking_again = match event {
            Event::Returned { is_ready: true } => {
                return self.probing.note_change("ended its wait");
            }
            Event::Returned { .. } | Event::Sleeping => false,
            Event::Woke => true,
            // One that has been woken since its last poll may well find something.
            Event::Polling { future } => listeners.remove(&future),
            Event::Listening { future } => {
                listeners.insert(future);
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.probing.running.iter_mut().for_each(|it| it.is_looking_again = is_looking_again);
        Ok(())
    }

    /// With no core running, rings the next rank that is to be probed, and gives it.
    pub fn start_probe(&mut self) -> Option<usize> {
        // A core that a fault has stopped may be between a store and its ring, and voiding rings nobody.
        let is_quiet = self.cores.iter().enumerate().all(|(rank, core)| {
            let is_void = core.boots != 0 && self.memory.ram(rank).word(0) == 0;
            let is_stopped = match core.state {
                State::Halted { .. } => true,
                State::Off => core.boots != 0,
                State::Frozen => core.is_struck,
                _ => false,
            };
            !is_stopped
                && !is_void
                && core.rings_at == NEVER
                && core.channels.iter().all(|it| it.flight.is_none())
        });
        if !is_quiet || self.probing.is_excused || !self.chip.checks_wake_ups {
            return None;
        }
        if std::mem::replace(&mut self.probing.quiet_at, self.steps) != self.steps {
            self.probing.next = 0;
        }
        let rank = (self.probing.next..self.cores.len()).find(|&rank| {
            let core = &self.cores[rank];
            core.state == State::Asleep
                && !core.has_own_work
                && (core.is_in_wait || !core.wakers.is_empty())
        })?;
        (0..self.cores.len()).for_each(|rank| self.release(rank));
        let listeners = std::mem::take(&mut self.cores[rank].listeners);
        // The handler would quietly do what the wait is about to be blamed for.
        self.ring_waiters(rank);
        (self.cores[rank].listeners, self.cores[rank].has_own_work) = (listeners, true);
        self.probing.next = rank + 1;
        self.probing.running = Some(Probe { is_looking_again: false, steps_left: LONGEST });
        Some(rank)
    }
}
