//! A port of which the compiler knows nothing, so that none of the kernel's paths is left out.

use core::hint::black_box;

use moc_hal::{
    Channel, Clock, Deadline, Dma, DmaLimits, DmaState, Doorbell, Event, Hal, Mask, Region,
    Transfer,
};

/// Any value at all.
pub fn unknown<T>() -> T {
    // SAFETY: the image is linked and never run.
    unsafe { black_box(core::ptr::dangling::<T>()).read_volatile() }
}

pub struct Port;

// SAFETY: the image is linked and never run.
unsafe impl Hal for Port {
    type Dma = Self;

    const TRACES: bool = true;

    fn rank(&self) -> usize {
        unknown()
    }

    fn ranks(&self) -> usize {
        unknown()
    }

    fn window(&self, _: usize) -> Region {
        unknown()
    }

    fn region(&self, _: usize, _: usize) -> Option<Region> {
        unknown()
    }

    fn dma(&self) -> Option<&Self> {
        unknown()
    }

    fn boot_count(&self) -> Option<u32> {
        unknown()
    }

    fn cache_line(&self) -> usize {
        unknown()
    }

    fn trace(&self, event: Event) {
        black_box(event);
    }
}

// SAFETY: the image is linked and never run.
unsafe impl Dma for Port {
    fn limits(&self) -> DmaLimits {
        unknown()
    }

    fn bounce(&self) -> *mut [u8] {
        unknown()
    }

    fn reaches(&self, _: *const u8, _: usize) -> bool {
        unknown()
    }

    unsafe fn start(&self, channel: Channel, transfer: Transfer) {
        black_box((channel, transfer));
    }

    unsafe fn poll(&self, _: Channel) -> DmaState {
        unknown()
    }

    unsafe fn stop(&self, channel: Channel) {
        black_box(channel);
    }
}

// SAFETY: the image is linked and never run.
unsafe impl Mask for Port {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        run()
    }
}

impl Doorbell for Port {
    fn ring(&self, peer: usize) {
        black_box(peer);
    }

    fn sleep(&self, deadline: Deadline) {
        black_box(deadline);
    }
}

impl Clock for Port {
    fn now(&self) -> u64 {
        unknown()
    }

    fn ticks_per_second(&self) -> u32 {
        unknown()
    }
}

/// Makes each call, and keeps its result.
macro_rules! keep {
    ($($call:expr;)*) => { $(let _ = core::hint::black_box($call);)* };
}
