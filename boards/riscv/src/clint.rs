//! The core-local interruptor: a doorbell and an alarm for each hart, and the time.

use core::arch::asm;

use riscv::register::mhartid;

pub(crate) const MSIP: usize = 0x200_0000;
const MTIMECMP: usize = 0x200_4000;
const MTIME: usize = 0x200_bff8;

/// Raises the software interrupt of `hart`, after this hart's earlier stores.
#[inline(always)]
pub fn ring(hart: usize) {
    // SAFETY: a byte's worth of words stays among the doorbell registers, where a store is
    // harmless. The kernel keeps ranks in bytes, so the narrowing is free.
    unsafe {
        asm!("fence w, o", options(nostack, preserves_flags));
        (MSIP as *mut u32).add(usize::from(hart as u8)).write_volatile(1);
    }
}

/// Clears this hart's doorbell, ahead of its later loads.
pub(crate) fn clear_ring() {
    // SAFETY: it is this hart's own register.
    unsafe {
        (MSIP as *mut u32).add(mhartid::read()).write_volatile(0);
        asm!("fence iorw, iorw", options(nostack, preserves_flags));
    }
}

/// The ticks since the machine started.
#[inline]
pub fn now() -> u64 {
    // SAFETY: reading the time has no effect.
    unsafe {
        if cfg!(target_pointer_width = "64") {
            return (MTIME as *const u64).read_volatile();
        }
        let (low, high) = (MTIME as *const u32, (MTIME + 4) as *const u32);
        loop {
            let (before, ticks) = (high.read_volatile(), low.read_volatile());
            if high.read_volatile() == before {
                return u64::from(before) << 32 | u64::from(ticks);
            }
        }
    }
}

/// Makes this hart's timer interrupt pending from `tick` on. Call it with interrupts masked,
/// since on a 32-bit hart the register passes through a mixed value.
pub(crate) fn set_alarm(tick: u64) {
    let register = MTIMECMP + 8 * mhartid::read();
    // SAFETY: it is this hart's own register.
    unsafe {
        if cfg!(target_pointer_width = "64") {
            (register as *mut u64).write_volatile(tick);
        } else {
            ((register + 4) as *mut u32).write_volatile((tick >> 32) as u32);
            (register as *mut u32).write_volatile(tick as u32);
        }
    }
}
