//! The `critical-section` crate, for libraries that use it. Ranks share no statics, so masking
//! this rank's interrupts is enough.

use moc_board::Board;

use crate::board::Current;

struct Section;

critical_section::set_impl!(Section);

// SAFETY: a board's mask shuts out all other code that shares this rank's statics.
unsafe impl critical_section::Impl for Section {
    unsafe fn acquire() -> bool {
        Current::mask()
    }

    unsafe fn release(was_unmasked: bool) {
        if was_unmasked {
            // SAFETY: the caller releases sections in the reverse of their order.
            unsafe { Current::unmask() };
        }
    }
}
