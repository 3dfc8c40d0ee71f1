//! The port's doorbell, for blocking calls and for futures: the AN521's mailbox.

use core::task::Waker;

use cortex_m::{asm, interrupt};
use moc_hal::{Deadline, Doorbell, Mask, RingHandler, Wakers};

pub struct Port;
static WAKERS: Wakers<Port> = Wakers::new(Port);

/// The mailbox's interrupt is the only one that is enabled.
#[cortex_m_rt::exception]
unsafe fn DefaultHandler(_line: i16) {
    write(0x5000_3008 + 0x10 * crate::core(), 1); // Lower the doorbell.
    WAKERS.wake();
}

impl Doorbell for Port {
    fn ring(&self, peer: usize) {
        write(0x5000_3004 + 0x10 * (peer % 2), 1);
    }
    // Every tick of the clock ends the sleep too, so the deadline needs no alarm.
    fn sleep(&self, _deadline: Deadline) {
        WAKERS.sleep(asm::wfi);
    }
    fn register_waker(&self, waker: &Waker) {
        WAKERS.register(waker);
    }
    fn on_ring(&self, handler: &'static dyn RingHandler) {
        WAKERS.on_ring(handler);
    }
}

// SAFETY: each core has an image of its own, and this masks its interrupts.
unsafe impl Mask for Port {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        interrupt::free(|_| run())
    }
}

/// Enables the mailbox's interrupt.
pub fn listen() {
    write(0xe000_e100, 1 << 6);
}

fn write(register: usize, value: u32) {
    // SAFETY: the callers name registers of the mailbox and of the interrupt controller.
    unsafe { (register as *mut u32).write_volatile(value) };
}
