//! Holding off a core's interrupts.

/// The core-local lock of a port. With it, interrupt handlers can send and the services can run. It also
/// guards [`Wakers`](crate::Wakers). [`SharedRam`](crate::SharedRam) has one if its doorbell and clock have.
///
/// # Safety
///
/// Any code that can get at this value may call [`masked`](Self::masked), and while `run` runs,
/// no other code that can get at it runs at all: the kernel's own calls take no lock. Masking
/// interrupts meets that where each core has its own image. Where cores or threads share one,
/// `masked` must also refuse to run on another.
pub unsafe trait Mask {
    /// Calls `run` with this core's interrupts masked.
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R;
}
