//! The whole port: the AN521's mailbox as the doorbell, and SysTick as the clock.

use core::cell::Cell;

use cortex_m::asm;
use cortex_m::interrupt::{self, Mutex};
use moc_hal::{Clock, Deadline, Doorbell};

static MILLISECONDS: Mutex<Cell<u64>> = Mutex::new(Cell::new(0));

#[cortex_m_rt::exception]
fn SysTick() {
    interrupt::free(|cs| MILLISECONDS.borrow(cs).update(|count| count + 1));
}

/// The port of the core with this number.
pub struct Port(pub usize);

impl Clock for Port {
    fn now(&self) -> u64 {
        interrupt::free(|cs| MILLISECONDS.borrow(cs).get())
    }
    fn ticks_per_second(&self) -> u32 {
        1000
    }
}

impl Doorbell for Port {
    fn ring(&self, peer: usize) {
        write(0x5000_3004 + 0x10 * (peer % 2), 1);
    }
    // Every tick ends the sleep too, so the deadline needs no alarm.
    fn sleep(&self, _deadline: Deadline) {
        interrupt::free(|_| {
            write(0xe000_e100, 1 << 6); // Enabled but masked, the interrupt needs no handler.
            asm::wfi();
            write(0x5000_3008 + 0x10 * (self.0 % 2), 1); // Lower the doorbell,
            write(0xe000_e180, 1 << 6); // disable its interrupt,
            write(0xe000_e280, 1 << 6); // and forget that it was pending.
        });
    }
}

fn write(register: usize, value: u32) {
    asm::dsb();
    // SAFETY: the callers name registers of the mailbox and of the interrupt controller.
    unsafe { (register as *mut u32).write_volatile(value) };
    asm::dsb();
}
