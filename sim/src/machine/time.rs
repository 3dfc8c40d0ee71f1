//! What happens as time passes: deadlines, rings and faults.

use moc_hal::Wait;

use super::state::{CoreState, Machine, NEVER, Path, State};
use crate::fault::{Fault, When};
use crate::memory::Place;

impl Machine {
    /// Lets a tick pass before a step of `rank`, and says whether that rank may go straight on.
    #[inline]
    pub fn tick(&mut self, rank: usize) -> bool {
        if self.probing.takes_step() {
            return true;
        }
        if !self.cores[rank].faults.is_empty() {
            self.strike_due(rank);
        }
        self.cores[rank].steps += 1;
        self.steps += 1;
        self.memory.now += 1;
        self.fingerprint = (self.fingerprint ^ rank as u64 ^ self.memory.order << 5)
            .wrapping_mul(0x0000_0100_0000_01b3)
            .rotate_left(17);
        if self.random.one_in(self.calm) {
            let victim = self.random.below(self.cores.len());
            match &mut self.cores[victim].path {
                Path::Direct(path) => path.land_one(&mut self.memory, &mut self.random),
                Path::Cached(cache) => cache.stir(&mut self.memory, &mut self.random),
            }
        }
        if self.memory.now >= self.next_due {
            self.run_due(Some(rank));
        }
        self.turn_left = self.turn_left.saturating_sub(1);
        self.turn_left > 0 && self.cores[rank].state == State::Running && self.failure.is_none()
    }

    /// With no core running, moves on to the next thing that happens, if there is one.
    pub fn skip_idle_time(&mut self) -> bool {
        if self.next_due == NEVER {
            return false;
        }
        if self.next_due > self.memory.now + 100 {
            (0..self.cores.len()).for_each(|rank| self.release(rank));
        }
        self.memory.now = self.memory.now.max(self.next_due);
        self.run_due(None);
        true
    }

    /// Does what is due, except to the core that is `running`: its reset would wipe this stack.
    fn run_due(&mut self, running: Option<usize>) {
        self.next_due = NEVER;
        for rank in 0..self.cores.len() {
            for channel in 0..2 {
                if let Err(what) = self.advance_transfer(rank, channel) {
                    self.forbid(rank, what);
                }
            }
            if self.cores[rank].rings_at <= self.memory.now {
                self.deliver_rings(rank);
            }
            self.strike_due(rank);
            while self.cores[rank].until <= self.memory.now && running != Some(rank) {
                self.time_out(rank);
            }
            let core = &self.cores[rank];
            let transfers = core.channels.iter().filter_map(|channel| Some(channel.flight?.due));
            let faults = core.faults.iter().filter_map(|(when, _)| match when {
                When::Ticks(tick) => Some(*tick),
                _ => None,
            });
            self.wake_by(transfers.chain(faults).fold(core.until.min(core.rings_at), u64::min));
        }
    }

    fn time_out(&mut self, rank: usize) {
        match self.cores[rank].state {
            State::Halted { boot_after } => {
                self.reset(rank);
                return self.enter(rank, State::Off, boot_after);
            }
            State::Off => {
                let core = &mut self.cores[rank];
                (core.is_fresh, core.bell) = (true, false);
                core.boots += 1;
            }
            State::Asleep => self.cores[rank].has_own_work = false,
            _ => {}
        }
        self.catch_up(rank);
        self.enter(rank, State::Running, NEVER);
    }

    /// Resets a core that is not the running one, and holds it there.
    pub fn park(&mut self, rank: usize) {
        self.reset(rank);
        self.enter(rank, State::Off, NEVER);
        self.cores[rank].faults.clear();
    }

    fn reset(&mut self, rank: usize) {
        self.memory.reset(rank, self.chip.cores[rank].keeps_window, &mut self.random);
        let core = &mut self.cores[rank];
        core.path = Path::new(&self.chip, rank, &self.memory);
        if self.chip.reset_stops_dma {
            core.channels = Default::default();
        }
        core.forget_wakers();
        (core.on_ring, core.rung_handler, core.on_trap, core.trap) = (None, None, None, None);
        (core.interrupts_pending, core.masked) = (0, false);
        (core.is_in_wait, core.stack_floor) = (false, 0);
        core.listeners.clear();
        (core.waits, core.coming_waits) = Default::default();
    }

    /// A ring waits for its core's earlier stores, but does not hold up the later ones.
    pub fn post_ring(&mut self, rank: usize, peer: usize) {
        self.probing.note_ring();
        let delay = self.random.pick(&[0, 0, 3, 30]);
        let core = &mut self.cores[rank];
        core.ringing |= 1 << peer;
        core.rings_at = core.rings_at.min(self.memory.now + delay);
        self.wake_by(self.memory.now + delay);
    }

    fn deliver_rings(&mut self, rank: usize) {
        self.release(rank);
        self.cores[rank].rings_at = NEVER;
        let rung = std::mem::take(&mut self.cores[rank].ringing);
        for peer in (0..self.cores.len()).filter(|peer| rung >> peer & 1 != 0) {
            self.cores[peer].has_own_work &= peer == rank;
            self.ring(peer);
        }
    }

    pub fn ring(&mut self, rank: usize) {
        let core = &mut self.cores[rank];
        core.rung_handler = core.on_ring;
        if core.on_ring.is_some() && core.state == State::Frozen && !core.is_struck && !core.masked
        {
            self.enter(rank, State::Running, NEVER);
        }
        self.ring_waiters(rank);
    }

    /// A ring that leaves out the handler.
    pub(super) fn ring_waiters(&mut self, rank: usize) {
        let core = &mut self.cores[rank];
        core.bell = true;
        core.listeners.clear();
        core.rung_wakers.extend(core.wakers.take());
        self.rouse(rank);
    }

    fn rouse(&mut self, rank: usize) {
        if self.cores[rank].state == State::Asleep {
            self.enter(rank, State::Running, NEVER);
        }
    }

    pub fn inject(&mut self, rank: usize, when: When, fault: Fault) {
        let core = &self.cores[rank];
        let when = match when {
            When::Steps(more) => When::Steps(core.steps.saturating_add(more)),
            When::Writes(more) => When::Writes(core.writes.saturating_add(more)),
            When::Ticks(more) => When::Ticks(self.memory.now.saturating_add(more)),
        };
        self.cores[rank].faults.push((when, fault));
        self.wake_by(self.memory.now);
    }

    pub fn call_off_faults(&mut self) {
        self.chip.dma_fails_one_in = 0;
        self.cores.iter_mut().for_each(|core| core.faults.clear());
    }

    #[cfg(target_os = "linux")]
    pub fn cancel_interrupts(&mut self, rank: usize) {
        self.cores[rank].faults.retain(|(_, fault)| *fault != Fault::Interrupt);
        self.cores[rank].interrupts_pending = 0;
    }

    fn strike_due(&mut self, rank: usize) {
        loop {
            let core = &mut self.cores[rank];
            let due = core.faults.iter().position(|(when, _)| match *when {
                When::Steps(count) => core.steps >= count,
                When::Writes(count) => core.writes >= count,
                When::Ticks(tick) => self.memory.now >= tick,
            });
            let Some(due) = due else { return };
            let (_, fault) = core.faults.remove(due);
            self.strike(rank, fault);
        }
    }

    fn strike(&mut self, rank: usize, fault: Fault) {
        let is_up =
            matches!(self.cores[rank].state, State::Running | State::Asleep | State::Frozen);
        match fault {
            Fault::Restart { .. } if !self.cores[rank].has_program => return,
            Fault::Halt => self.enter(rank, State::Halted { boot_after: 0 }, NEVER),
            Fault::Restart { reset_after, boot_after } => {
                self.enter(rank, State::Halted { boot_after }, reset_after);
            }
            Fault::Freeze { ticks } if is_up => {
                self.enter(rank, State::Frozen, ticks);
                self.cores[rank].is_struck = true;
            }
            Fault::Interrupt if is_up => {
                self.cores[rank].interrupts_pending += 1;
                self.rouse(rank);
            }
            Fault::Freeze { .. } | Fault::Interrupt => return,
            Fault::Corrupt { owner, offset, keep, flip } => {
                let word = self.memory.ram(owner).word(offset);
                self.memory.land(rank, Place { owner, offset }, word & keep ^ flip);
                self.probing.excuse();
            }
        }
        self.faults_struck += 1;
    }
}

impl CoreState {
    /// Adds a wait to those that are coming, each once, with like holders counted together.
    pub fn note_wait(&mut self, wait: Wait) {
        for known in &mut self.coming_waits {
            match (known, wait) {
                (Wait::Holder { table, peer, tag, count }, Wait::Holder { .. })
                    if wait
                        == (Wait::Holder { table: *table, peer: *peer, tag: *tag, count: 1 }) =>
                {
                    return *count += 1;
                }
                (known, _) if *known == wait => return,
                _ => {}
            }
        }
        self.coming_waits.push(wait);
    }

    /// A waker may point into a stack that is gone, so it is not dropped.
    pub fn forget_wakers(&mut self) {
        self.wakers.take().into_iter().chain(self.rung_wakers.drain(..)).for_each(std::mem::forget);
    }
}
