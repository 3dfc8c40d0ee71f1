//! The calling core's interrupt mask and controller.

use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use cortex_m::peripheral::{NVIC, nvic};
use cortex_m::register::primask;
use cortex_m::{asm, interrupt};

/// The calling core's controller. Its first 32 lines are the bits of `lines` below.
#[inline(always)]
fn nvic() -> &'static nvic::RegisterBlock {
    // SAFETY: each core has its NVIC at this address.
    unsafe { &*NVIC::PTR }
}

/// Enables `lines`, each of which has a handler.
#[inline(always)]
pub(crate) fn enable(lines: u32) {
    // SAFETY: critical sections here rest on PRIMASK, and never on a line being disabled.
    unsafe { nvic().iser[0].write(lines) }
}

#[inline(always)]
pub(crate) fn disable(lines: u32) {
    // SAFETY: the write changes only these lines, and runs no handler.
    unsafe { nvic().icer[0].write(lines) }
}

#[inline(always)]
pub(crate) fn pend(lines: u32) {
    // SAFETY: the write changes only these lines, whose handlers expect to run for no reason.
    unsafe { nvic().ispr[0].write(lines) }
}

#[inline(always)]
pub(crate) fn unpend(lines: u32) {
    // SAFETY: the write changes only these lines, and runs no handler.
    unsafe { nvic().icpr[0].write(lines) }
}

/// The lines whose handlers have begun and not ended. ARMv6-M does not say.
#[cfg(feature = "runtime")]
pub(crate) fn active() -> u32 {
    #[cfg(target_has_atomic = "32")]
    return nvic().iabr[0].read();
    #[cfg(not(target_has_atomic = "32"))]
    0
}

/// Orders the accesses before it, to memory or to a device, ahead of those after it.
#[inline(always)]
pub fn barrier() {
    asm::dmb();
}

/// Lets earlier writes to devices take effect.
#[inline(always)]
pub(crate) fn settle() {
    asm::dsb();
}

/// Sleeps until an enabled interrupt is pending, masked or not.
#[inline(always)]
pub(crate) fn wait_for_interrupt() {
    asm::dsb();
    asm::wfi();
    // `wfi` does not tell the compiler that memory changes meanwhile.
    compiler_fence(SeqCst);
}

/// Masks interrupts, and says whether they were unmasked.
#[inline(always)]
pub(crate) fn mask() -> bool {
    let were_unmasked = primask::read().is_active();
    interrupt::disable();
    were_unmasked
}

/// # Safety
///
/// Nothing relies on interrupts being masked.
#[inline(always)]
pub(crate) unsafe fn unmask() {
    // SAFETY: the caller says that nothing relies on the mask.
    unsafe { interrupt::enable() };
}

/// Interrupts are masked until this is dropped, which is before any older one is.
pub(crate) struct Masked {
    outermost: bool,
}

impl Masked {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self { outermost: mask() }
    }
}

impl Drop for Masked {
    #[inline(always)]
    fn drop(&mut self) {
        if self.outermost {
            // SAFETY: interrupts were unmasked when this was made.
            unsafe { unmask() };
        }
    }
}
