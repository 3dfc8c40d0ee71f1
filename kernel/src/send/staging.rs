//! What all peers' sends share: the arena, and the buffers for chunks.

use moc_hal::Hal;

use crate::arena::{Arena, BlockKey};
use crate::capacity::Capacity;
use crate::config::{Config, Id, Peer};
use crate::slab::Array;
use crate::wire;

/// What one peer's sends hold.
struct Share {
    bytes: u32,
    blocks: u16,
}

/// Zeros are valid, and hold nothing.
#[repr(C)]
pub(super) struct Staging<C: Config> {
    /// The message that has each chunk buffer, or 0.
    chunk_owners: [u32; wire::MOST_CHUNK_BUFFERS],
    /// The address of this rank's window, once there has been a search.
    window: usize,
    shares: Array<Share, C::Ranks>,
    arena: Arena<C>,
}

impl<C: Config> Staging<C> {
    /// Among more than two ranks a peer's first block may have any size, but further ones must keep
    /// it within half of the bytes and half of the blocks, so that a stalled peer starves nobody.
    fn is_within_share(&self, hal: &impl Hal, peer: Peer<C>, len: usize) -> bool {
        let Share { bytes, blocks } = self.shares[peer];
        C::Ranks::N <= 2
            || hal.ranks() <= 2
            || blocks == 0
            || bytes as usize + len <= C::ARENA / 2 && usize::from(blocks) < C::Blocks::N / 2
    }

    /// False only if the sends to `peer` hold no block.
    pub fn may_have_block(&self, peer: Peer<C>) -> bool {
        C::Ranks::N <= 2 || self.shares[peer].blocks != 0
    }

    /// Looks for a place for `len` bytes, and says whether [`allocate`](Self::allocate) would succeed.
    pub fn search(&mut self, hal: &impl Hal, peer: Peer<C>, len: usize) -> bool {
        self.window = hal.window(hal.rank()).base;
        self.arena.place(wire::arena_offset::<C>(hal.ranks()));
        self.is_within_share(hal, peer, len) && self.arena.search(len)
    }

    /// A block of `len` bytes, if one fits without a search.
    #[inline(always)]
    pub fn allocate(&mut self, hal: &impl Hal, peer: Peer<C>, len: usize) -> Option<BlockKey<C>> {
        if !self.is_within_share(hal, peer, len) {
            return None;
        }
        let block = self.arena.allocate(len)?;
        if C::Ranks::N > 2 {
            let share = &mut self.shares[peer];
            share.bytes += self.arena.size(block) as u32;
            share.blocks += 1;
        }
        Some(block)
    }

    pub fn free(&mut self, peer: Peer<C>, block: BlockKey<C>) {
        if C::Ranks::N > 2 {
            let share = &mut self.shares[peer];
            share.bytes -= self.arena.size(block) as u32;
            share.blocks -= 1;
        }
        self.arena.free(block);
    }

    /// A block's offset in the window, and its address.
    pub fn place(&self, block: BlockKey<C>) -> (usize, usize) {
        (self.arena.offset(block), self.window + self.arena.offset(block))
    }

    pub fn arena(&self) -> &Arena<C> {
        &self.arena
    }

    /// Where in the window the message `id` to `peer` has a chunk buffer, if it has or can get one.
    pub fn chunk_buffer(&mut self, hal: &impl Hal, peer: Peer<C>, id: Id<C>) -> Option<usize> {
        self.free_chunk_buffer(peer, id);
        let owners = self.chunk_owners.iter_mut().take(wire::chunk_buffers(hal.ranks()));
        let mut offset = wire::chunks_offset::<C>(hal.ranks());
        for owner in owners {
            if *owner == 0 {
                *owner = chunk_owner::<C>(peer, id);
                return Some(offset);
            }
            offset += const { C::PIECE.next_multiple_of(C::LINE) };
        }
        None
    }

    pub fn free_chunk_buffer(&mut self, peer: Peer<C>, id: Id<C>) {
        for owner in &mut self.chunk_owners {
            if *owner == chunk_owner::<C>(peer, id) {
                *owner = 0;
            }
        }
    }
}

fn chunk_owner<C: Config>(peer: Peer<C>, id: Id<C>) -> u32 {
    (id.index() << 8 | peer.index()) as u32 + 1
}
