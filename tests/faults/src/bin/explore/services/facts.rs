//! What has truly become of each rank, which is what results are held to.

use super::call::Call;
use super::chip::RANKS;

#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub enum Phase {
    #[default]
    Off,
    /// Its kernel has started, and it has declared nothing.
    Booted,
    Running,
}

/// A rank, and how often it had been reset.
pub type Boot = (usize, u8);

#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub struct Facts {
    pub phases: [Phase; RANKS],
    pub resets: [u8; RANKS],
    /// A bit for each provider that is running.
    pub providers: u8,
    /// Whether all has been at rest since the last change of a phase, so that every rank knows of it.
    pub is_known: bool,
    /// Whether there has been a reset since all was last at rest.
    pub has_fresh_loss: bool,
}

impl Facts {
    pub fn boot(&self, rank: usize) -> Boot {
        (rank, self.resets[rank])
    }

    pub fn is_live(&self, boot: Boot) -> bool {
        self.boot(boot.0) == boot
    }

    /// Whether every rank must know that this boot has ended.
    pub fn is_known_dead(&self, boot: Boot) -> bool {
        !self.is_live(boot) && !self.has_fresh_loss
    }

    pub fn providers(&self) -> impl Iterator<Item = usize> {
        ranks_in(self.providers)
    }

    /// The bit of the lowest provider that is running, or 0.
    pub fn lowest(&self) -> u8 {
        self.providers & self.providers.wrapping_neg()
    }

    /// Whether no rank has changed its phase since `earlier`, when all knew of them.
    pub fn is_steady_since(&self, earlier: &Self) -> bool {
        earlier.is_known && (self.phases, self.resets) == (earlier.phases, earlier.resets)
    }
}

pub fn ranks_in(bits: u8) -> impl Iterator<Item = usize> {
    (0..RANKS).filter(move |rank| bits >> rank & 1 != 0)
}

/// A call that is under way.
#[derive(Clone, Copy, PartialEq, Hash)]
pub struct Task {
    pub rank: usize,
    pub call: Call,
    /// It is unique, and rises with each call of a rank.
    pub id: u8,
    pub began: Facts,
    pub is_timed_out: bool,
    /// The request that a server holds.
    pub held: Option<u8>,
}

/// What a book is shown beside a result.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub facts: &'a Facts,
    pub tasks: &'a [Option<Task>],
}

impl<'a> Scene<'a> {
    pub fn pending(self) -> impl Iterator<Item = &'a Task> {
        self.tasks.iter().flatten()
    }

    /// Whether the same kind of call of the same rank has waited for longer.
    pub fn has_elder(self, task: &Task) -> bool {
        let is_rival = |it: &&Task| (it.rank, it.call, it.held) == (task.rank, task.call, None);
        self.pending().filter(is_rival).any(|it| it.id < task.id)
    }
}
