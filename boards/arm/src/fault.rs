//! Faults and stack overflows.

use core::arch::{asm, global_asm};

use moc_board::{Trap, console, linked};

use crate::cpu;

/// The word below the stack, for as long as the stack has not grown over it.
const STACK_MARK: u32 = 0x57ac_ce4d;

/// Bits of the fault status.
const STACK_LIMIT: u32 = 1 << 20;

const OVERFLOW: &str = "stack overflow";

unsafe extern "C" {
    static mut _moc_stack_mark: u32;
    static _stack_end: u8;
}

// With no debugger attached, a semihosting call faults. It is made to fail instead, so that an
// image runs on a bare board. Any other fault ends this boot, and may come from a full stack, so its
// report starts a fresh one.
global_asm!(
    ".section .text.HardFault, \"ax\"
    .global HardFault
    .type HardFault, %function
    .thumb_func
HardFault:
    mov r0, sp
    movs r1, #0
    ldr r2, =_stack_end
    cmp r0, r2
    bls 1f
    ldr r1, [r0, #24]
    ldr r2, =__stext
    cmp r1, r2
    blo 1f
    ldr r2, =__etext
    cmp r1, r2
    bhs 1f
    ldrh r2, [r1]
    ldr r3, ={semihosting_call}
    cmp r2, r3
    bne 1f
    adds r1, #2
    str r1, [r0, #24]
    movs r1, #0
    mvns r1, r1
    str r1, [r0]
    bx lr
1:  ldr r2, =_stack_start
    mov sp, r2
    bl {hard_fault}
    .ltorg",
    semihosting_call = const 0xbeab,
    hard_fault = sym hard_fault,
);

/// The fault status, which also shows a stack limit, and the address at fault or 0.
#[cfg(target_has_atomic = "32")]
fn take_status() -> (u32, u32) {
    const MEMORY_ADDRESS_VALID: u32 = 1 << 7;
    const BUS_ADDRESS_VALID: u32 = 1 << 15;
    // SAFETY: each core has its system control block at this address.
    let scb = unsafe { &*cortex_m::peripheral::SCB::PTR };
    let status = scb.cfsr.read();
    let address = match status {
        _ if status & BUS_ADDRESS_VALID != 0 => scb.bfar.read(),
        _ if status & MEMORY_ADDRESS_VALID != 0 => scb.mmfar.read(),
        _ => 0,
    };
    if status != 0 {
        // SAFETY: the write only clears the bits, which a stop would otherwise leave for the next boot.
        unsafe { scb.cfsr.write(status) };
    }
    (status, address)
}

/// Of the cores here, those without atomics have no fault status.
#[cfg(not(target_has_atomic = "32"))]
fn take_status() -> (u32, u32) {
    (0, 0)
}

extern "C" fn hard_fault(stack: usize, at: usize) -> ! {
    let (status, address) = take_status();
    let is_overflow =
        status & STACK_LIMIT != 0 || stack <= &raw const _stack_end as usize || !is_marked();
    let what = if is_overflow { OVERFLOW } else { "hard fault" };
    fail(Trap { what, pc: at, status, address: address as usize })
}

/// # Safety
///
/// The stack has not reached its end.
pub(crate) unsafe fn mark_stack() {
    // SAFETY: `moc.x` keeps the word for this.
    unsafe { (&raw mut _moc_stack_mark).write_volatile(STACK_MARK) }
}

/// Ends the run if the stack has overflowed. ARMv8-M traps that at once, but ARMv6-M cannot.
#[inline]
pub(crate) fn check_stack() {
    if !is_marked() {
        fail(Trap { what: OVERFLOW, pc: 0, status: 0, address: 0 });
    }
}

fn is_marked() -> bool {
    // SAFETY: `moc.x` keeps the word for this.
    unsafe { (&raw const _moc_stack_mark).read_volatile() == STACK_MARK }
}

/// The exception that is being handled.
pub(crate) fn exception_number() -> u32 {
    let number;
    // SAFETY: it only reads a register.
    unsafe { asm!("mrs {}, ipsr", out(reg) number, options(nomem, nostack, preserves_flags)) };
    number
}

/// Ends this boot.
#[cold]
pub(crate) fn fail(trap: Trap) -> ! {
    cpu::mask();
    // The fault may have overwritten any static.
    console::forget_handles();
    // SAFETY: the overflow has been found, and its report is not to find it again.
    unsafe { mark_stack() };
    linked::trapped(trap)
}

pub(crate) fn halt() -> ! {
    cpu::mask();
    cpu::disable(u32::MAX);
    loop {
        cpu::wait_for_interrupt();
    }
}
