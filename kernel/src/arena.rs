//! The staging allocator, after MPI On Cell's bmalloc: next fit in the gaps between live blocks.
//!
//! The list of blocks is private, so no size header sits where a peer could spoil it. Blocks that
//! are freed in the order taken cost a fixed time.

use crate::config::Config;
use crate::slab::{Key, Linked, Slab};

pub(crate) type BlockKey<C> = Key<<C as Config>::Blocks>;

struct Block<C: Config> {
    start: u32,
    len: u32,
    /// Its neighbours by address.
    previous: Option<BlockKey<C>>,
    next: Option<BlockKey<C>>,
}

impl<C: Config> Linked<C::Blocks> for Block<C> {
    #[inline(always)]
    fn next(&mut self) -> &mut Option<BlockKey<C>> {
        &mut self.next
    }
}

/// Zeros are an empty arena.
pub(crate) struct Arena<C: Config> {
    /// The lowest block.
    first: Option<BlockKey<C>>,
    /// The search starts after this block, or with `None` at the arena's start.
    rover: Option<BlockKey<C>>,
    blocks: Slab<Block<C>, C::Blocks>,
}

impl<C: Config> Arena<C> {
    /// Blocks start on multiples of this.
    const ALIGN: usize = if C::LINE > 16 { C::LINE } else { 16 };

    /// A block of `len` bytes that lies inside the arena, and apart from every live one.
    #[cfg_attr(for_speed, inline(always))]
    pub fn allocate(&mut self, len: usize) -> Option<BlockKey<C>> {
        let key = self.blocks.take(usize::MAX)?;
        let mut previous = self.rover;
        loop {
            let (start, next) = previous.map_or((0, self.first), |previous| {
                let Block { start, len, next, .. } = self.blocks[previous];
                (((start + len) as usize + Self::ALIGN - 1) & !(Self::ALIGN - 1), next)
            });
            let end = next.map_or(C::ARENA, |next| self.blocks[next].start as usize);
            if end.checked_sub(start).is_some_and(|gap| gap >= len) {
                self.blocks[key] = Block { start: start as u32, len: len as u32, previous, next };
                self.join(previous, Some(key));
                self.join(Some(key), next);
                self.rover = Some(key);
                return Some(key);
            }
            previous = next;
            if previous == self.rover {
                self.blocks.give(key);
                return None;
            }
        }
    }

    #[cfg_attr(for_speed, inline(always))]
    pub fn free(&mut self, key: BlockKey<C>) {
        let Block { previous, next, .. } = self.blocks[key];
        self.join(previous, next);
        if self.rover == Some(key) {
            self.rover = previous;
        }
        self.blocks.give(key);
    }

    #[inline(always)]
    fn join(&mut self, left: Option<BlockKey<C>>, right: Option<BlockKey<C>>) {
        *left.map_or(&mut self.first, |left| &mut self.blocks[left].next) = right;
        if let Some(right) = right {
            self.blocks[right].previous = left;
        }
    }

    /// Where a block starts in the arena.
    #[inline(always)]
    pub fn offset(&self, key: BlockKey<C>) -> usize {
        self.blocks[key].start as usize
    }

    /// The bytes of all live blocks.
    pub fn used(&self) -> usize {
        let keys = core::iter::successors(self.first, |key| self.blocks[*key].next);
        keys.map(|key| self.blocks[key].len as usize).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capacity::Capacity;
    use crate::config::Standard;

    type Tables = Standard<2>;

    #[test]
    fn an_allocation_overlaps_no_other_and_fails_only_if_nothing_fits() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            // SAFETY: zeros are an empty arena.
            let mut arena: Arena<Tables> = unsafe { core::mem::zeroed() };
            let (mut taken, mut live) = ([false; Tables::ARENA], Vec::new());
            for _ in 0..200 {
                if random.u8(..5) < 2 && !live.is_empty() {
                    let (key, len) = live.remove(random.usize(..live.len()));
                    taken[arena.offset(key)..][..len].fill(false);
                    arena.free(key);
                    continue;
                }
                let len = random.usize(1..900);
                let is_free = |at| taken.get(at..at + len).is_some_and(|run| !run.contains(&true));
                let fits = live.len() < <Tables as Config>::Blocks::N
                    && (0..Tables::ARENA).step_by(Tables::LINE).any(is_free);
                let key = arena.allocate(len);
                assert_eq!(key.is_some(), fits, "seed {seed}");
                if let Some(key) = key {
                    let at = arena.offset(key);
                    assert!(is_free(at) && at.is_multiple_of(Tables::LINE), "seed {seed}");
                    taken[at..][..len].fill(true);
                    live.push((key, len));
                }
                assert_eq!(arena.used(), taken.iter().filter(|byte| **byte).count());
            }
        }
    }
}
