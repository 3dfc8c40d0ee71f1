//! The calling core's interrupt mask and controller.

use core::arch::asm;

use crate::Register;

// SAFETY: each core has its NVIC here, and only lines that have a handler are enabled.
const NVIC: Register = unsafe { Register::new(0xe000_e000) };
pub(crate) const ENABLE: Register = NVIC.at(0x100);
pub(crate) const DISABLE: Register = NVIC.at(0x180);
pub(crate) const PEND: Register = NVIC.at(0x200);
pub(crate) const UNPEND: Register = NVIC.at(0x280);
#[cfg(feature = "runtime")]
pub(crate) const FAULT_STATUS: Register = NVIC.at(0xd28);
#[cfg(feature = "runtime")]
pub(crate) const MEMORY_FAULT_ADDRESS: Register = NVIC.at(0xd34);
#[cfg(feature = "runtime")]
pub(crate) const BUS_FAULT_ADDRESS: Register = NVIC.at(0xd38);
#[cfg(feature = "runtime")]
pub(crate) const ACTIVE: Register = NVIC.at(0x300);

/// Orders the accesses before it, to memory or to a device, ahead of those after it.
#[inline(always)]
pub fn barrier() {
    // SAFETY: it only orders.
    unsafe { asm!("dmb", options(nostack, preserves_flags)) };
}

/// Lets earlier writes to devices take effect.
#[inline(always)]
pub(crate) fn settle() {
    // SAFETY: it only waits.
    unsafe { asm!("dsb", options(nostack, preserves_flags)) };
}

/// Sleeps until an enabled interrupt is pending, masked or not.
#[inline(always)]
pub(crate) fn wait_for_interrupt() {
    // SAFETY: it only waits.
    unsafe { asm!("dsb", "wfi", options(nostack, preserves_flags)) };
}

/// Masks interrupts, and says whether they were unmasked.
#[inline(always)]
pub(crate) fn mask() -> bool {
    let primask: u32;
    // SAFETY: masking is always sound, and the compiler moves no access across the block.
    unsafe {
        asm!("mrs {}, primask", "cpsid i", out(reg) primask, options(nostack, preserves_flags))
    };
    primask & 1 == 0
}

/// # Safety
///
/// Nothing relies on interrupts being masked.
#[inline(always)]
pub(crate) unsafe fn unmask() {
    // SAFETY: the caller's promise, and the compiler moves no access across the block.
    unsafe { asm!("cpsie i", options(nostack, preserves_flags)) };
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
