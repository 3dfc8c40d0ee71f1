//! The AN521 as RTIC and MOC see it. `tasks.rs` is the program.
#![no_std]

use cortex_m::interrupt::{InterruptNumber, free};
use moc_hal::{Clock, Deadline, Doorbell, Mask, RingHandler, SharedRam, Wakers};
use {cortex_m_rt as _, semihosting as _};

/// What RTIC needs of a peripheral access crate.
pub const NVIC_PRIO_BITS: u8 = 3;

#[derive(Clone, Copy)]

pub enum Interrupt {
    MAILBOX = 6,
    /// The second mailbox is unused, so RTIC can run software tasks from its line.
    SPARE = 7,
}

// SAFETY: the numbers differ, and are lines of the chip.
unsafe impl InterruptNumber for Interrupt {
    fn number(self) -> u16 {
        self as u16
    }
}

pub use Interrupt as interrupt;

unsafe extern "C" {
    fn DefaultHandler();
    fn MAILBOX();
    fn SPARE();
}

#[unsafe(link_section = ".vector_table.interrupts")]
#[unsafe(no_mangle)]
static __INTERRUPTS: [unsafe extern "C" fn(); 8] = {
    let mut lines = [DefaultHandler as unsafe extern "C" fn(); 8];
    (lines[6], lines[7]) = (MAILBOX, SPARE);
    lines
};

/// The number of the core that calls.
pub fn core() -> u8 {
    read(0x5001_f000) as u8
}

/// Lets core 1 run.
pub fn start_core1() {
    write(0x5002_1114, 0x1010_0000);
    write(0x5002_1118, 0);
}

pub struct Port;

static WAKERS: Wakers<Port> = Wakers::new(Port);

/// The mailbox's task calls this first.
pub fn answer_doorbell() {
    write(0x5000_3008 + 0x10 * usize::from(core()), 1);
    WAKERS.wake();
}

impl Doorbell for Port {
    fn ring(&self, peer: usize) {
        write(0x5000_3004 + 0x10 * (peer % 2), 1);
    }

    // The sampling task ends the sleep too, so the deadline needs no alarm.
    fn sleep(&self, _deadline: Deadline) {
        WAKERS.sleep(cortex_m::asm::wfi);
    }

    fn on_ring(&self, handler: &'static dyn RingHandler) {
        WAKERS.on_ring(handler);
    }
}

impl Clock for Port {
    /// The FPGA's slow counter, which takes over a year to wrap.
    fn now(&self) -> u64 {
        read(0x5030_2014).into()
    }

    fn ticks_per_second(&self) -> u32 {
        100
    }
}

// SAFETY: each core has an image of its own, and this holds off its tasks of every priority.
unsafe impl Mask for Port {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        free(|_| run())
    }
}

/// # Safety
///
/// Each core calls it once.
pub unsafe fn hal() -> SharedRam<Port> {
    // SAFETY: `memory.x` keeps this RAM for the kernels, and the port never calls one.
    unsafe {
        SharedRam::new(
            core::ptr::slice_from_raw_parts_mut(0x3820_0000 as _, 64 << 10),
            core(),
            2,
            Port,
        )
    }
}

fn read(register: usize) -> u32 {
    // SAFETY: the callers name registers, which reading leaves alone.
    unsafe { (register as *const u32).read_volatile() }
}

fn write(register: usize, value: u32) {
    cortex_m::asm::dsb();
    // SAFETY: the callers name registers of the mailbox, and those that start core 1.
    unsafe { (register as *mut u32).write_volatile(value) };
    cortex_m::asm::dsb();
}
