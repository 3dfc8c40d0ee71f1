//! Memory that a window allocates, on a chip. Peers reach it as they do the rest of the heap.

use moc_hal::{Dma, Hal};
use moc_kernel::Rank;
use moc_kernel::raw::{Place, Remote};

use super::reach::{Location, Reach};
use crate::error::Result;
use crate::memory::Block;
use crate::port::Kernel;

/// What tells a peer where a segment is.
pub type Address = Location;

/// The bytes last until this is dropped.
pub struct Segment {
    start: Reach,
    _block: Option<Block>,
}

impl Segment {
    pub fn new(kernel: &Kernel, len: usize) -> Result<(Self, Address)> {
        let block = Block::new(len)?;
        let address = Location::of(kernel, block.start(), len);
        Ok((Self { start: Reach::Cpu(block.start()), _block: Some(block) }, address))
    }

    /// The segment of `core`, another rank of the chip.
    pub fn open(kernel: &Kernel, core: Rank, address: Address) -> Self {
        Self { start: address.reach(kernel, core), _block: None }
    }

    /// Every peer has opened it, or never will.
    pub fn seal(&self) {}

    pub fn start(&self) -> Reach {
        self.start
    }

    /// The way to the queues, with which it starts.
    pub fn queues(&self, kernel: &Kernel) -> Reach {
        let moves_words = kernel.hal().dma().is_some_and(|dma| dma.limits().align <= 4);
        match self.start {
            Reach::Engine(_) if !moves_words => Reach::Orders,
            start => start,
        }
    }
}

/// A number that is the same for the ranks that can load and store each other's segments.
pub fn sharing_group(kernel: &Kernel) -> u32 {
    let hal = kernel.hal();
    let start = |core| Remote::new(hal, Rank::new(core as u8), Place { region: 0, offset: 0 }, 0);
    let shares = (0..hal.ranks()).all(|core| start(core).and_then(|it| it.pointer(hal)).is_some());
    if shares { 0 } else { 1 + hal.rank() as u32 }
}
