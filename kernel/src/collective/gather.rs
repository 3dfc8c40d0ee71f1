//! Gather, scatter, all-gather and all-to-all.
//!
//! `even` says that every block on every rank has one length. Small ones then take O(log n) rounds
//! through the scratch space; otherwise each block goes straight to its place.

use moc_hal::Hal;

use super::parts::{Arc, Blocks, Part, Scratch, closed_steps, join};
use super::spread::Tree;
use super::{Driver, Mark, Run};
use crate::buffer::Buffer;
use crate::capacity::Capacity;
use crate::config::Config;
use crate::error::Error;

/// Up to this many bytes a rank, an all-gather takes O(log n) rounds rather than going round a ring.
const SMALL_SHARE: usize = 256;

/// Blocks `places` of equal blocks of `len` bytes at `base`.
fn span(base: *mut u8, len: usize, places: core::ops::Range<usize>) -> Buffer {
    Buffer::new(base.wrapping_add(places.start * len), places.len() * len)
}

impl<C: Config, H: Hal, D: Driver> Run<'_, C, H, D> {
    /// Whether `copies` of every rank's block of `len` bytes fit the scratch space, and are worth it.
    fn fits_scratch(&self, len: usize, copies: usize) -> bool {
        self.size() > 3 && len <= SMALL_SHARE && len * self.size() * copies <= C::ScratchBytes::N
    }

    /// `own` is `None` on a root whose block is in place. Only the root's `blocks` are used.
    pub async unsafe fn gather(
        &self,
        root: usize,
        own: Option<Buffer>,
        blocks: Blocks<'_>,
        even: bool,
    ) -> Result<(), Error> {
        let (tree, is_root) = (Tree::new(self.rank(), root, self.size()), self.rank() == root);
        let len = own.unwrap_or_else(|| blocks(root)).len();
        let mut scratch = Scratch::<C>::new();
        let held = scratch.bytes().cast::<u8>();
        // SAFETY: the buffers are live, and the spans lie in the scratch space.
        unsafe {
            let small = even && self.fits_scratch(len, 1);
            self.mark(Mark::long_if(!small));
            match own {
                Some(own) if is_root => self.copy(own, blocks(root))?,
                Some(own) if small => {
                    self.copy(own, span(held, len, tree.place..tree.place + 1))?
                }
                _ => {}
            }
            // Long blocks go straight, but an empty message still goes where a short one would, unless
            // that is the root. Otherwise a short block could end at a rank that has already returned.
            if small || !is_root && even && self.fits_scratch(0, 1) {
                let subtree =
                    |place| span(held, if small { len } else { 0 }, place..tree.end(place));
                for child in tree.children() {
                    self.receive(tree.rank(child), subtree(child)).await?;
                }
                if let Some(parent) = tree.parent().filter(|parent| small || *parent != root) {
                    self.send(parent, subtree(tree.place)).await?;
                }
            }
            if !is_root {
                let Some(own) = own.filter(|_| !small) else { return Ok(()) };
                return self.send(root, own).await;
            }
            for place in 1..self.size() {
                let (rank, block) = (tree.rank(place), blocks(tree.rank(place)));
                if small {
                    self.copy(span(held, len, place..place + 1), block)?;
                } else {
                    self.receive(rank, block).await?;
                }
            }
        }
        Ok(())
    }

    /// `own` is `None` on a root that leaves its block in place. Only the root's `blocks` are used.
    pub async unsafe fn scatter(
        &self,
        root: usize,
        blocks: Blocks<'_>,
        own: Option<Buffer>,
        even: bool,
    ) -> Result<(), Error> {
        let tree = Tree::new(self.rank(), root, self.size());
        let len = own.unwrap_or_else(|| blocks(root)).len();
        let small = even && self.fits_scratch(len, 1);
        self.mark(Mark::long_if(!small));
        if let Some(parent) = tree.parent().filter(|parent| even && *parent != root) {
            self.watch(if small { root } else { parent });
        }
        let mut scratch = Scratch::<C>::new();
        let held = scratch.bytes().cast::<u8>();
        // SAFETY: the buffers are live, and the spans lie in the scratch space.
        unsafe {
            match (tree.parent(), own) {
                (Some(parent), Some(own)) if small => {
                    self.receive(parent, span(held, len, tree.place..tree.end(tree.place))).await?;
                    self.copy(span(held, len, tree.place..tree.place + 1), own)?;
                }
                (Some(_), own) => return self.receive(root, own.ok_or(Error::Counts)?).await,
                (None, own) => {
                    own.map_or(Ok(()), |own| self.copy(blocks(root), own))?;
                    for place in 1..self.size() {
                        let (rank, block) = (tree.rank(place), blocks(tree.rank(place)));
                        if small {
                            self.copy(block, span(held, len, place..place + 1))?;
                        } else {
                            self.send(rank, block).await?;
                        }
                    }
                }
            }
            for child in tree.children().rev().filter(|_| small) {
                self.send(tree.rank(child), span(held, len, child..tree.end(child))).await?;
            }
        }
        Ok(())
    }

    /// `own` is `None` if this rank's block is in place. Small blocks double their spread each
    /// round: by Bruck's method, or for a power of two between partners, whose messages never wrap.
    /// Large ones go round the ring, each with one copy.
    pub async unsafe fn all_gather(
        &self,
        own: Option<Buffer>,
        blocks: Blocks<'_>,
    ) -> Result<(), Error> {
        let (rank, size) = (self.rank(), self.size());
        let (len, whole) = join(blocks, size);
        let small = len <= SMALL_SHARE * size;
        self.mark(Mark::long_if(!small));
        // Bruck's first round is the ring's, but that of partners is not.
        let has_partners = small && size.is_power_of_two();
        if has_partners && size > 2 {
            self.watch((rank + 1) & (size - 1));
        }
        // SAFETY: the buffers are live, and each arc is made of their blocks.
        unsafe {
            own.map_or(Ok(()), |own| self.copy(own, blocks(rank)))?;
            let mut held = 1;
            while held < size {
                let (distance, count) = if small { (held, held.min(size - held)) } else { (1, 1) };
                let (to, from, firsts) = if has_partners {
                    let partner = rank ^ held;
                    (partner, partner, [rank, partner].map(|rank| rank & !(held - 1)))
                } else {
                    let first = if small { rank } else { self.wrap(rank + held - 1) };
                    let firsts = [first, self.wrap(rank + held)];
                    (self.wrap(rank + size - distance), self.wrap(rank + distance), firsts)
                };
                let arcs = firsts.map(|first| Arc::new(blocks, size, whole, first, count));
                let [giving, getting] = arcs.each_ref().map(Arc::buffer);
                self.exchange(Some((to, giving)), Some((from, getting))).await?;
                held += count;
            }
        }
        Ok(())
    }

    /// `outgoing` is `None`, on every rank, if each block is replaced in place.
    pub async unsafe fn all_to_all(
        &self,
        outgoing: Option<Blocks<'_>>,
        incoming: Blocks<'_>,
        even: bool,
    ) -> Result<(), Error> {
        let (rank, size) = (self.rank(), self.size());
        let mut scratch = Scratch::<C>::new();
        let scratch = scratch.bytes();
        // SAFETY: the buffers are live, and the parts lie in their blocks and the scratch space.
        unsafe {
            if even && self.fits_scratch(incoming(rank).len(), 2) {
                return self.relay(outgoing.unwrap_or(incoming), incoming, scratch.cast()).await;
            }
            self.mark(Mark::Long);
            if even && self.fits_scratch(0, 2) {
                self.watch(self.wrap(rank + size - 1));
            }
            // In round r, ranks that add up to r are partners.
            for partner in (0..size).map(|round| self.wrap(round + size - rank)) {
                let block = incoming(partner);
                match outgoing {
                    Some(outgoing) if partner == rank => self.copy(outgoing(rank), block)?,
                    Some(outgoing) => {
                        self.exchange(Some((partner, outgoing(partner))), Some((partner, block)))
                            .await?
                    }
                    None if partner == rank => {}
                    None => {
                        for bytes in closed_steps(block.len(), scratch.len()) {
                            let (saved, part) =
                                (Buffer::new(scratch.cast(), bytes.len()), Part::new(block, bytes));
                            self.copy(part.buffer(), saved)?;
                            self.exchange(Some((partner, saved)), Some((partner, part.buffer())))
                                .await?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Bruck's all-to-all: a block that must go d ranks on moves 2<sup>k</sup> for each bit k of d.
    async unsafe fn relay(
        &self,
        outgoing: Blocks<'_>,
        incoming: Blocks<'_>,
        scratch: *mut u8,
    ) -> Result<(), Error> {
        let (rank, size, len) = (self.rank(), self.size(), incoming(self.rank()).len());
        let block = |place: usize| span(scratch, len, place..place + 1);
        // SAFETY: the buffers are live. At most half of the blocks move in a round, so they and
        // their replacements fit the second `size` places.
        unsafe {
            for way in 0..size {
                self.copy(outgoing(self.wrap(rank + way)), block(way))?;
            }
            for distance in (0..5).map(|bit| 1 << bit).filter(|distance| *distance < size) {
                let moving = || (0..size).filter(move |way| way & distance != 0);
                let count = moving().count();
                for (way, place) in moving().zip(size..) {
                    self.copy(block(way), block(place))?;
                }
                let send = (self.wrap(rank + distance), span(scratch, len, size..size + count));
                let receive = (
                    self.wrap(rank + size - distance),
                    span(scratch, len, size + count..size + 2 * count),
                );
                self.exchange(Some(send), Some(receive)).await?;
                for (way, place) in moving().zip(size + count..) {
                    self.copy(block(place), block(way))?;
                }
            }
            (0..size)
                .try_for_each(|way| self.copy(block(way), incoming(self.wrap(rank + size - way))))
        }
    }
}
