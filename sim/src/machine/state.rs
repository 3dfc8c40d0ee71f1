//! The whole chip's state.

use std::collections::BTreeSet;
use std::fmt;
use std::task::Waker;

use moc_board::Trap;
use moc_board::tasks::Tasks;
use moc_hal::{RingHandler, Wait};

use super::probing::Probing;
use crate::cache::Cache;
use crate::chip::Chip;
use crate::failure::Failure;
use crate::fault::{Fault, When};
use crate::flight::DmaChannel;
use crate::memory::Memory;
use crate::ordering::Reordering;
use crate::random::Random;

pub(crate) const NEVER: u64 = u64::MAX;

/// What lies between a core and RAM.
#[derive(Debug)]
pub(crate) enum Path {
    Direct(Reordering),
    Cached(Cache),
}

impl Path {
    pub(super) fn new(chip: &Chip, rank: usize, memory: &Memory) -> Self {
        if chip.cores[rank].cached {
            Self::Cached(Cache::new(rank, memory))
        } else {
            Self::Direct(Reordering::new(rank))
        }
    }
}

/// A core's state. Each lasts until the core's `until` tick at most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// Waiting to start.
    Off,
    Running,
    /// Waiting for a ring or an interrupt.
    Asleep,
    /// Deaf to both, but that a ring's handler interrupts a pause.
    Frozen,
    /// Stopped, and waiting for its reset.
    Halted {
        boot_after: u64,
    },
    Finished,
}

/// The handler of a core's doorbell interrupt.
#[derive(Clone, Copy)]
pub(crate) struct OnRing(pub &'static dyn RingHandler);

impl fmt::Debug for OnRing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OnRing")
    }
}

#[derive(Debug)]
pub(crate) struct CoreState {
    pub state: State,
    pub until: u64,
    pub boots: u32,
    /// What it was last loaded with, and whether that load was finished.
    pub program: Vec<u8>,
    pub has_program: bool,
    /// Whether the scheduler has yet to make the coroutine for this boot.
    pub is_fresh: bool,
    pub steps: u64,
    pub writes: u64,
    pub transfers: u64,
    pub path: Path,
    pub channels: [DmaChannel; 2],
    pub bell: bool,
    /// The ranks that this core has rung and that have yet to hear it, and when they will.
    pub(super) ringing: u32,
    pub(super) rings_at: u64,
    pub wakers: Tasks,
    pub rung_wakers: Vec<Waker>,
    pub on_ring: Option<OnRing>,
    /// That handler, from a ring until it starts to run.
    pub rung_handler: Option<OnRing>,
    pub interrupts_pending: u32,
    /// What a fault of the program's own leads to, and the fault whose handler has yet to start.
    pub on_trap: Option<fn(Trap) -> !>,
    pub trap: Option<Trap>,
    pub masked: bool,
    /// What it last said that it waits for, and what it is saying now.
    pub waits: Vec<Wait>,
    pub coming_waits: Vec<Wait>,
    /// Its sleep is one of the kernel's.
    pub is_in_wait: bool,
    /// The futures that have registered a waker since it was last rung.
    pub(super) listeners: BTreeSet<usize>,
    /// It took its last probe for a reason to work, so it gets none until something else wakes it.
    pub(super) has_own_work: bool,
    /// It is frozen by a fault, and not by its program.
    pub(super) is_struck: bool,
    /// The offset in its store below which the stack holds none of the program's frames.
    pub stack_floor: usize,
    /// Faults to come, each with the count at which it strikes.
    pub(super) faults: Vec<(When, Fault)>,
}

#[derive(Debug)]
pub(crate) struct Machine {
    pub chip: Chip,
    pub random: Random,
    pub memory: Memory,
    pub cores: Vec<CoreState>,
    pub failure: Option<Failure>,
    pub steps: u64,
    pub faults_struck: u64,
    pub fingerprint: u64,
    pub scratch: Vec<u8>,
    pub probing: Probing,
    /// The steps left before the scheduler picks again.
    pub turn_left: usize,
    /// Nothing timed happens before this tick.
    pub(super) next_due: u64,
    /// One step in this many stirs a store buffer or cache.
    pub(super) calm: usize,
}

impl Machine {
    pub fn new(chip: &Chip, seed: u64) -> Self {
        let mut random = Random::new(Random::new(!seed).bits());
        let memory = Memory::new(chip, &mut random);
        let core = |rank: usize| CoreState {
            state: State::Off,
            until: chip.cores[rank].boots_at.unwrap_or(NEVER),
            boots: 0,
            program: Vec::new(),
            has_program: true,
            is_fresh: false,
            steps: 0,
            writes: 0,
            transfers: 0,
            path: Path::new(chip, rank, &memory),
            channels: Default::default(),
            bell: false,
            ringing: 0,
            rings_at: NEVER,
            wakers: Tasks::new(),
            rung_wakers: Vec::new(),
            on_ring: None,
            rung_handler: None,
            interrupts_pending: 0,
            on_trap: None,
            trap: None,
            masked: false,
            waits: Vec::new(),
            coming_waits: Vec::new(),
            is_in_wait: false,
            listeners: BTreeSet::new(),
            has_own_work: false,
            is_struck: false,
            stack_floor: 0,
            faults: Vec::new(),
        };
        Self {
            chip: chip.clone(),
            cores: (0..chip.cores.len()).map(core).collect(),
            calm: random.pick(&[1, 3, 10, 50]),
            random,
            memory,
            failure: None,
            steps: 0,
            faults_struck: 0,
            fingerprint: 0,
            scratch: Vec::new(),
            probing: Probing::default(),
            turn_left: 0,
            next_due: 0,
        }
    }

    pub fn forbid(&mut self, rank: usize, what: String) {
        self.failure.get_or_insert(Failure::Forbidden { rank, what });
    }

    pub fn wake_by(&mut self, tick: u64) {
        self.next_due = self.next_due.min(tick);
    }

    pub fn enter(&mut self, rank: usize, state: State, ticks: u64) {
        let until = self.memory.now.saturating_add(ticks);
        (self.cores[rank].state, self.cores[rank].until) = (state, until);
        self.cores[rank].is_struck = false;
        if self.probing.end() && state == State::Asleep {
            self.cores[rank].has_own_work = false;
        }
        self.wake_by(until);
    }
}
