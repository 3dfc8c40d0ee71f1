//! What a DMA channel holds.

use moc_hal::Direction;

use crate::memory::Place;

/// A transfer under way.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flight {
    pub direction: Direction,
    pub local: Place,
    pub remote: Place,
    pub len: usize,
    pub part_len: usize,
    /// A bit for each part that has yet to land.
    pub parts_left: u32,
    /// The most ticks between parts.
    pub pace: usize,
    pub fails: bool,
    /// The start of the core that began it.
    pub boot: u32,
    /// The tick at which the next part lands.
    pub due: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DmaChannel {
    pub flight: Option<Flight>,
    pub failed: bool,
}
