//! Reading and writing a peer's own memory without its help, for MPI's one-sided calls.

use moc_hal::{Direction, Hal, Reach};

use crate::bus::Bus;
use crate::config::Config;
use crate::kernel::Kernel;
use crate::link::find_region;
use crate::names::Rank;

/// A cache that nothing keeps coherent would write its lines back over a peer's bytes.
fn is_open(hal: &impl Hal) -> bool {
    hal.opens_regions() && hal.cache_line() == 1
}

/// Where some bytes of a rank lie, in terms that hold on every core.
#[derive(Clone, Copy)]
pub struct Place {
    /// The number of its region.
    pub region: u32,
    /// The offset in that.
    pub offset: usize,
}

impl Place {
    /// That of these bytes of this rank's, if peers may use them.
    pub fn of(hal: &impl Hal, address: usize, len: usize) -> Option<Self> {
        let (region, offset) = is_open(hal).then(|| find_region(hal, address, len))??;
        Some(Self { region, offset })
    }
}

/// An address in a peer's region, which this core reaches by its CPU or its engine.
#[derive(Clone, Copy)]
pub struct Remote {
    address: usize,
    peer: u8,
    reach: Reach,
}

impl Remote {
    /// The start of the `len` bytes at `place` of `peer`, a rank in the world, if this core reaches them.
    pub fn new(hal: &impl Hal, peer: Rank, place: Place, len: usize) -> Option<Self> {
        let region = hal.region(peer.index(), place.region as usize).filter(|_| is_open(hal))?;
        let is_within = region.len.checked_sub(place.offset).is_some_and(|rest| len <= rest);
        let is_reached = region.reach.contains(Reach::CPU) || hal.dma().is_some();
        (is_within && is_reached).then(|| Self {
            address: region.base + place.offset,
            peer: peer.index() as u8,
            reach: region.reach,
        })
    }

    /// The address for loads and stores, if the CPU reaches it.
    pub fn pointer(self, hal: &impl Hal) -> Option<*mut u8> {
        self.reach.contains(Reach::CPU).then(|| hal.pointer(self.address).cast_mut())
    }

    /// The address that lies `bytes` further on.
    pub fn offset(self, bytes: usize) -> Self {
        Self { address: self.address.wrapping_add(bytes), ..self }
    }

    /// A handler that sends uses the engine too, so the kernel is busy meanwhile.
    fn with_bus<C: Config, H: Hal, R>(
        self,
        kernel: &Kernel<C, H>,
        work: impl FnOnce(Bus<'_, H>) -> R,
    ) -> R {
        kernel.with_links(|_| work(Bus::new(kernel.hal(), self.peer.into(), self.reach)))
    }

    /// Has the engine move `len` bytes, and says whether it has. If not, any of them may have moved.
    ///
    /// # Safety
    ///
    /// `local` has that many, and so has this address within the bytes that [`new`](Self::new) was
    /// given. For a put, their owner has agreed to have them written.
    pub unsafe fn transfer<C: Config, H: Hal>(
        self,
        kernel: &Kernel<C, H>,
        direction: Direction,
        local: *mut u8,
        len: usize,
    ) -> bool {
        // SAFETY: both ends are valid, and an open region has no cache.
        self.with_bus(kernel, |bus| unsafe {
            bus.transfer_exactly(direction, self.address, local, len).is_ok()
        })
    }

    /// Loads the word here, unless the engine fails.
    ///
    /// # Safety
    ///
    /// It is aligned, and within the bytes that [`new`](Self::new) was given.
    pub unsafe fn load<C: Config, H: Hal>(self, kernel: &Kernel<C, H>) -> Option<u32> {
        // SAFETY: an open region can be read as a window can.
        self.with_bus(kernel, |bus| unsafe { bus.get_word(self.address).ok() })
    }

    /// Stores the word here, unless the engine fails.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load), and the engine's alignment is at most a word's.
    pub unsafe fn store<C: Config, H: Hal>(self, kernel: &Kernel<C, H>, word: u32) -> Option<()> {
        // SAFETY: with no cache and that alignment, no neighbouring word is written.
        self.with_bus(kernel, |bus| unsafe { bus.put_word(self.address, word).ok() })
    }
}
