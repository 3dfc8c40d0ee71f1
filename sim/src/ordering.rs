//! The weak ordering of a core that has no cache.
//!
//! Stores wait in a buffer and land in any order until a fence releases them. A load may run
//! early, and so miss a recent landing, but never earlier than its core's horizon.

use crate::memory::{Memory, Place};
use crate::random::Random;

const BUFFERED_STORES: usize = 12;
/// The most ticks by which a load runs early.
const LONGEST_LEAD: u64 = 2_000;

#[derive(Debug)]
pub(crate) struct Reordering {
    rank: usize,
    buffer: Vec<(Place, u32)>,
    /// Every load sees the landings up to this one.
    horizon: u64,
    /// The latest landing that a load has seen.
    observed: u64,
}

impl Reordering {
    pub fn new(rank: usize) -> Self {
        Self { rank, buffer: Vec::new(), horizon: 0, observed: 0 }
    }

    #[inline]
    pub fn load(&mut self, memory: &mut Memory, random: &mut Random, place: Place) -> u32 {
        if let Some(&(_, value)) = self.buffer.iter().find(|(at, _)| *at == place) {
            return value;
        }
        let now = memory.now;
        let landing = memory.landing(place);
        if landing.place == place {
            let missable = landing.order > self.horizon
                && landing.seen_by & 1 << self.rank == 0
                && now - landing.tick < LONGEST_LEAD;
            if missable && random.one_in(2) {
                self.observed = self.observed.max(landing.old_order);
                return landing.old;
            }
            landing.seen_by |= 1 << self.rank;
        }
        self.observed = self.observed.max(landing.order);
        memory.ram(place.owner).word(place.offset)
    }

    /// Notes a load of memory whose owner may have changed it by plain stores.
    pub fn observe_all(&mut self, memory: &Memory) {
        self.observed = memory.order;
    }

    #[inline]
    pub fn store(&mut self, memory: &mut Memory, random: &mut Random, place: Place, value: u32) {
        if let Some((_, old)) = self.buffer.iter_mut().find(|(at, _)| *at == place) {
            return memory.land(self.rank, place, std::mem::replace(old, value));
        }
        if self.buffer.len() == BUFFERED_STORES {
            self.land_one(memory, random);
        }
        self.buffer.push((place, value));
    }

    pub fn land_one(&mut self, memory: &mut Memory, random: &mut Random) {
        if !self.buffer.is_empty() {
            let (place, value) = self.buffer.swap_remove(random.below(self.buffer.len()));
            memory.land(self.rank, place, value);
        }
    }

    pub fn release(&mut self, memory: &mut Memory) {
        for (place, value) in self.buffer.drain(..) {
            memory.land(self.rank, place, value);
        }
    }

    pub fn acquire(&mut self) {
        self.horizon = self.horizon.max(self.observed);
    }

    /// Later loads see everything that has landed.
    pub fn catch_up(&mut self, memory: &Memory) {
        self.horizon = memory.order;
    }
}
