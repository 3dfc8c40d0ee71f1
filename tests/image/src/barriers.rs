//! The port of `docs/firmware.md`, which has no barrier of its own. Its listing shows MOC's.
#![no_std]
#![allow(unsafe_code)]

use moc_hal::{Clock, Deadline, Doorbell, Fence, Hal, Mask, SharedRam, Wakers};

/// A doorbell and a clock that do nothing.
pub struct Port;

impl Doorbell for Port {
    fn ring(&self, _: usize) {}

    fn sleep(&self, _: Deadline) {}
}

impl Clock for Port {
    fn now(&self) -> u64 {
        0
    }

    fn ticks_per_second(&self) -> u32 {
        1
    }
}

// SAFETY: this is compiled and never run.
unsafe impl Mask for Port {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        run()
    }
}

/// Does each thing that needs a barrier, once.
#[inline(never)]
pub fn order(hal: &SharedRam<Port>, wakers: &Wakers<Port>) {
    hal.fence(Fence::Acquire);
    hal.fence(Fence::Release);
    hal.fence(Fence::Full);
    hal.ring(1);
    hal.sleep(Deadline::NEVER);
    wakers.wake();
}
