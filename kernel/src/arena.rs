//! The staging allocator, after MPI On Cell's bmalloc: next fit in the gaps between live blocks.
//!
//! The list of blocks is private, so no size header sits where a peer could spoil it. Blocks that
//! are freed in the order taken cost a fixed time.

use core::mem::MaybeUninit;

use crate::config::Config;
use crate::slab::{Array, Index, OneMore};

type Blocks<C> = OneMore<<C as Config>::Blocks>;
pub(crate) type BlockKey<C> = Index<Blocks<C>>;

/// Its size is a power of two, which makes finding one cheap.
struct Block<C: Config> {
    start: u32,
    end: u32,
    /// Its neighbours by address. Vacant entries are listed through `higher`.
    lower: BlockKey<C>,
    higher: BlockKey<C>,
    _padding: MaybeUninit<u32>,
}

/// The live blocks are a ring. Its first entry stands for all that is outside: it ends where the
/// arena starts, and starts where that ends. Zeros are an arena with no room, until it is placed.
#[repr(C)]
pub(crate) struct Arena<C: Config> {
    /// The next block goes after this one.
    rover: BlockKey<C>,
    /// A vacant entry, or the first entry if there is none.
    vacant: BlockKey<C>,
    blocks: Array<Block<C>, Blocks<C>>,
}

impl<C: Config> Arena<C> {
    const OUTSIDE: BlockKey<C> = BlockKey::<C>::FIRST;

    /// In a longer arena, short blocks keep to the start, and so to memory that is mapped and cached.
    const CACHED: usize = 64 << 10;

    /// Has the blocks lie from the offset `start` on, unless that has been done.
    pub fn place(&mut self, start: usize) {
        if self.blocks[Self::OUTSIDE].end == 0 {
            let outside = &mut self.blocks[Self::OUTSIDE];
            (outside.end, outside.start) = (start as u32, (start + Self::padded(C::ARENA)) as u32);
            for key in BlockKey::<C>::all(usize::MAX).skip(1) {
                self.blocks[key].higher = core::mem::replace(&mut self.vacant, key);
            }
        }
    }

    fn padded(len: usize) -> usize {
        (len + C::LINE - 1) & !(C::LINE - 1)
    }

    /// Whether a block of `len` bytes, which is at most the arena's length, fits after the rover.
    pub fn fits(&self, len: usize) -> bool {
        let Block { end, higher, .. } = self.blocks[self.rover];
        self.vacant != Self::OUTSIDE && (self.blocks[higher].start - end) as usize >= len
    }

    /// Whether the gap at the start holds `len` bytes, and is more than half of all up to the rover's end.
    fn is_mostly_behind(&self, len: usize) -> bool {
        let Block { end: start, higher, .. } = self.blocks[Self::OUTSIDE];
        let gap = self.blocks[higher].start - start;
        gap as usize >= len && gap > (self.blocks[self.rover].end - start) / 2
    }

    /// Moves the rover on until such a block [`fits`](Self::fits), and says whether it does.
    pub fn search(&mut self, len: usize) -> bool {
        if C::ARENA > Self::CACHED && self.is_mostly_behind(len) {
            self.rover = Self::OUTSIDE;
        }
        let first = self.rover;
        while !self.fits(len) {
            self.rover = self.blocks[self.rover].higher;
            if self.rover == first || self.vacant == Self::OUTSIDE {
                return false;
            }
        }
        true
    }

    /// A block of `len` bytes that lies inside the arena and apart from every live one, if that fits.
    #[inline(always)]
    pub fn allocate(&mut self, len: usize) -> Option<BlockKey<C>> {
        if !self.fits(len) {
            return None;
        }
        let (key, lower) = (self.vacant, self.rover);
        let Block { end: start, higher, .. } = self.blocks[lower];
        (self.vacant, self.rover) = (self.blocks[key].higher, key);
        self.blocks[key] = Block {
            start,
            end: start + Self::padded(len) as u32,
            lower,
            higher,
            _padding: MaybeUninit::uninit(),
        };
        (self.blocks[lower].higher, self.blocks[higher].lower) = (key, key);
        Some(key)
    }

    pub fn free(&mut self, key: BlockKey<C>) {
        let Block { lower, higher, .. } = self.blocks[key];
        (self.blocks[lower].higher, self.blocks[higher].lower) = (higher, lower);
        if self.rover == key {
            self.rover = lower;
        }
        self.blocks[key].higher = core::mem::replace(&mut self.vacant, key);
    }

    pub fn offset(&self, key: BlockKey<C>) -> usize {
        self.blocks[key].start as usize
    }

    /// The bytes that a block takes.
    pub fn size(&self, key: BlockKey<C>) -> usize {
        (self.blocks[key].end - self.blocks[key].start) as usize
    }

    /// The bytes of all live blocks.
    pub fn used(&self) -> usize {
        let next =
            |key: &BlockKey<C>| Some(self.blocks[*key].higher).filter(|it| *it != Self::OUTSIDE);
        core::iter::successors(next(&Self::OUTSIDE), next).map(|key| self.size(key)).sum()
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
        const START: usize = 640;
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            // SAFETY: zeros are an arena that has yet to be placed.
            let mut arena: Arena<Tables> = unsafe { core::mem::zeroed() };
            arena.place(START);
            let (mut taken, mut live) = ([false; Tables::ARENA], Vec::new());
            for _ in 0..200 {
                if random.u8(..5) < 2 && !live.is_empty() {
                    let (key, size) = live.remove(random.usize(..live.len()));
                    taken[arena.offset(key) - START..][..size].fill(false);
                    arena.free(key);
                    continue;
                }
                let len = random.usize(1..900);
                let is_free = |at| taken.get(at..at + len).is_some_and(|run| !run.contains(&true));
                let fits = live.len() < <Tables as Config>::Blocks::N
                    && (0..Tables::ARENA).step_by(Tables::LINE).any(is_free);
                assert_eq!(arena.search(len), fits, "seed {seed}");
                if let Some(key) = arena.allocate(len) {
                    let (at, size) =
                        (arena.offset(key) - START, len.next_multiple_of(Tables::LINE));
                    assert!(fits && is_free(at) && at.is_multiple_of(Tables::LINE), "seed {seed}");
                    taken[at..][..size].fill(true);
                    live.push((key, size));
                }
                assert_eq!(arena.used(), taken.iter().filter(|byte| **byte).count());
            }
        }
    }
}
