//! This rank's interrupt mask.

use moc_board::Board;

use crate::board::Current;

/// Interrupts are masked until this is dropped. Masks are dropped in the reverse of their order.
pub(crate) struct Mask {
    pub(crate) outermost: bool,
}

impl Mask {
    pub(crate) fn new() -> Self {
        Self { outermost: Current::mask() }
    }
}

impl Drop for Mask {
    fn drop(&mut self) {
        if self.outermost {
            // SAFETY: the masks that were made since have been dropped.
            unsafe { Current::unmask() };
        }
    }
}

/// Calls `run` with this rank's interrupts masked.
pub fn masked<R>(run: impl FnOnce() -> R) -> R {
    let _mask = Mask::new();
    run()
}
