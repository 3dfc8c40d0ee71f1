//! The staging allocator: first fit in the gaps between live blocks.
//!
//! The list of blocks is private, so no size header sits where a peer could spoil it.

use heapless::VecView;

/// A live block of the arena, named by the send that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub offset: u32,
    pub len: u32,
    pub id: u16,
    pub peer: u8,
}

/// An arena's live blocks, in address order.
pub(crate) struct Arena<'a> {
    pub blocks: &'a mut VecView<Block>,
    pub len: usize,
    /// Blocks start on multiples of this power of two.
    pub align: usize,
    /// Whether one peer must leave room for others.
    pub shared: bool,
}

impl Arena<'_> {
    /// Finds `len` bytes for the send `id` to `peer`, and gives their offset.
    ///
    /// In a shared arena a peer's first block may have any size, but further ones must keep it
    /// within half of the bytes and half of the list, so that a stalled peer starves nobody.
    pub fn allocate(&mut self, peer: u8, id: u16, len: usize) -> Option<usize> {
        let (mut held_blocks, mut held_bytes) = (0, 0);
        let (mut gap, mut found) = (0usize, None);
        for (position, block) in self.blocks.iter().enumerate() {
            if found.is_none() && block.offset as usize - gap >= len {
                found = Some((position, gap));
            }
            gap = ((block.offset + block.len) as usize + self.align - 1) & !(self.align - 1);
            if block.peer == peer {
                held_blocks += 1;
                held_bytes += block.len as usize;
            }
        }
        let at_end = || (self.len.checked_sub(gap)? >= len).then_some((self.blocks.len(), gap));
        let (position, offset) = found.or_else(at_end)?;
        let greedy = held_bytes + len > self.len / 2 || held_blocks >= self.blocks.capacity() / 2;
        if self.shared && held_blocks > 0 && greedy {
            return None;
        }
        let block = Block { offset: offset as u32, len: len as u32, id, peer };
        self.blocks.push(block).ok()?;
        // `insert` would bring a panic path with it.
        if position + 1 < self.blocks.len() {
            self.blocks
                .iter_mut()
                .skip(position)
                .fold(block, |moving, at| core::mem::replace(at, moving));
        }
        Some(offset)
    }

    pub fn used(&self) -> usize {
        self.blocks.iter().map(|block| block.len as usize).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEN: usize = 512;
    const ALIGN: usize = 16;

    /// The first aligned run of `len` free bytes in a map of the arena.
    fn first_fit(taken: &[bool; LEN], len: usize) -> Option<usize> {
        let free =
            |start: &usize| taken.get(*start..start + len).is_some_and(|run| !run.contains(&true));
        (0..LEN).step_by(ALIGN).find(free)
    }

    #[test]
    fn allocation_is_first_fit_against_a_map_of_bytes() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut blocks = heapless::Vec::<Block, 12>::new();
            let mut arena = Arena { blocks: &mut blocks, len: LEN, align: ALIGN, shared: false };
            let mut taken = [false; LEN];
            for id in 0..200 {
                if random.u8(..5) < 2 && !arena.blocks.is_empty() {
                    let block = arena.blocks.remove(random.usize(..arena.blocks.len()));
                    taken[block.offset as usize..][..block.len as usize].fill(false);
                    continue;
                }
                let len = random.usize(1..130);
                let expected = first_fit(&taken, len).filter(|_| !arena.blocks.is_full());
                assert_eq!(arena.allocate(0, id, len), expected, "seed {seed}, block {id}");
                if let Some(offset) = expected {
                    taken[offset..][..len].fill(true);
                }
                assert_eq!(arena.used(), taken.iter().filter(|byte| **byte).count());
            }
        }
    }

    #[test]
    fn a_stalled_peer_leaves_half_of_a_shared_arena() {
        let mut blocks = heapless::Vec::<Block, 12>::new();
        let mut arena = Arena { blocks: &mut blocks, len: LEN, align: ALIGN, shared: true };
        assert_eq!((0..8).filter(|id| arena.allocate(1, *id, 64).is_some()).count(), 4);
        assert_eq!(arena.allocate(2, 0, LEN / 2), Some(LEN / 2));
        assert_eq!(arena.allocate(3, 0, usize::MAX), None);
    }
}
