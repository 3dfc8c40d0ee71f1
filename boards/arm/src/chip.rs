//! What differs from one chip to the next.

use moc_hal::Dma;

/// The cores of a chip. Rank `n` runs on core `n`.
pub const CORES: usize = 2;

/// A doorbell and an alarm for each core, and a clock for both.
///
/// # Safety
///
/// [`core`](Self::core) is 0 on one core and 1 on the other, and no method calls into the kernel.
pub unsafe trait Chip: 'static {
    /// The driver of one core's DMA channels.
    type Dma: Dma;

    /// How fast [`now`](Self::now) counts.
    const TICKS_PER_SECOND: u32;

    /// How many doorbells [`ring`](Self::ring) takes. Those after the cores' lead off the chip.
    const DOORBELLS: usize = CORES;

    /// The core that calls.
    fn core() -> usize;

    /// The time in ticks.
    fn now() -> u64;

    /// A bit for each interrupt line that the doorbell and the alarm of `core` raise.
    fn lines(core: usize) -> u32;

    /// Raises the doorbell of `core`, which stays raised until it is taken.
    fn ring(core: usize);

    /// Lowers the doorbell of `core`, and says whether it was raised.
    fn take_ring(core: usize) -> bool;

    /// Lowers the alarm of `core`, and has it raised at `tick`. It may come early if that is far
    /// off, and need not come if that has passed when this returns.
    fn set_alarm(core: usize, tick: Option<u64>);

    /// Whether a transfer is under way whose end will not ring, so that the core must stay awake.
    fn must_watch(dma: &Self::Dma) -> bool {
        let _ = dma;
        false
    }
}

/// A device's 32-bit register.
#[derive(Clone, Copy, Debug)]
pub struct Register(usize);

impl Register {
    /// The register at `address`.
    ///
    /// # Safety
    ///
    /// It is one, as is each that is reached from it by [`at`](Self::at), and the module that
    /// keeps it writes nothing that makes the device break Rust's rules.
    pub const unsafe fn new(address: usize) -> Self {
        Self(address)
    }

    /// The register `offset` bytes on.
    #[inline(always)]
    #[must_use]
    pub const fn at(self, offset: usize) -> Self {
        Self(self.0 + offset)
    }

    /// Its address.
    pub const fn address(self) -> usize {
        self.0
    }

    /// Reads it.
    #[inline(always)]
    pub fn read(self) -> u32 {
        // SAFETY: `new` was promised a register.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    /// Writes it.
    #[inline(always)]
    pub fn write(self, value: u32) {
        // SAFETY: `new` was promised a register, and a sound use of it.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }

    /// Waits until all of `bits` are set.
    pub fn wait_for(self, bits: u32) {
        while self.read() & bits != bits {}
    }
}
