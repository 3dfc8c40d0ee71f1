//! The first Rust code after reset, and the trap handlers.

use core::arch::global_asm;

use moc_board::{Trap, console, linked, waiting};
use riscv::register::{mcause, mepc, mie, mtval};

use crate::{control, hart, image, pmp};

const SOFTWARE_INTERRUPT: usize = 3;
const TIMER_INTERRUPT: usize = 7;
const EXTERNAL_INTERRUPT: usize = 11;

// An exception never returns and may come from a full stack, so its handler starts a fresh one.
global_asm!(
    ".section .trap.moc, \"ax\"
    .balign 4
    .global _start_trap
_start_trap:
    csrw mscratch, t0
    csrr t0, mcause
    bgez t0, 1f
    csrr t0, mscratch
    j _default_start_trap
1:  mv a0, sp
    la sp, _stack_start
    tail {exception}",
    exception = sym exception,
);

#[unsafe(no_mangle)]
fn _moc_boot() -> ! {
    unsafe extern "C" {
        fn main() -> !;
    }
    // The protection is locked, and another image would have its data there.
    if linked::rank() == 0 || linked::images().is_none() {
        pmp::protect_code(image::code());
    }
    // SAFETY: the one interrupt source that is enabled has a handler, and `moc_rt::main!` defines `main` so.
    unsafe {
        mie::set_mext();
        hart::unmask();
        main()
    }
}

#[unsafe(no_mangle)]
extern "C" fn _dispatch_core_interrupt(code: usize) {
    match code {
        SOFTWARE_INTERRUPT | TIMER_INTERRUPT => waiting::on_interrupt::<hart::Hart>(),
        EXTERNAL_INTERRUPT => control::obey(),
        _ => fail("an interrupt that has no handler"),
    }
}

/// `riscv-rt` links against this, though `_start_trap` takes exceptions first.
#[unsafe(no_mangle)]
extern "C" fn _dispatch_exception(frame: &riscv_rt::TrapFrame, _code: usize) {
    exception(core::ptr::from_ref(frame) as usize)
}

extern "C" fn exception(stack: usize) -> ! {
    fail(match mcause::read().code() {
        _ if stack < image::code().end => "stack overflow",
        0 | 1 => "instruction fetch fault",
        2 => "illegal instruction",
        3 => "breakpoint",
        4 => "misaligned load",
        5 => "load access fault",
        6 => "misaligned store",
        7 => "store access fault",
        _ => "exception",
    })
}

fn fail(what: &'static str) -> ! {
    // The fault may have overwritten any static.
    console::forget_handles();
    let status = mcause::read().code() as u32;
    linked::trapped(Trap { what, pc: mepc::read(), status, address: mtval::read() })
}
