//! This hart's interrupt mask, and its part in [`moc_board::waiting`].

use core::arch::asm;
use core::task::Waker;

use moc_board::waiting::{self, Core, Listeners};
use moc_hal::{Deadline, Mask, RingHandler};
use riscv::register::{mie, mip};

use crate::{clint, control};

const MSTATUS_MIE: usize = 1 << 3;
const MIE_EXTERNAL: usize = 1 << 11;

/// Masks interrupts, and says whether they were unmasked.
#[inline(always)]
pub(crate) fn mask() -> bool {
    let status: usize;
    // SAFETY: masking is always sound. The block is a compiler barrier.
    unsafe { asm!("csrrci {}, mstatus, {}", out(reg) status, const MSTATUS_MIE, options(nostack)) };
    status & MSTATUS_MIE != 0
}

/// # Safety
///
/// Nothing relies on interrupts being masked.
#[inline(always)]
pub(crate) unsafe fn unmask() {
    // SAFETY: the caller says that nothing relies on the mask. The block is a compiler barrier.
    unsafe { asm!("csrsi mstatus, {}", const MSTATUS_MIE, options(nostack)) };
}

/// Calls `run` with this hart's interrupts masked.
#[inline(always)]
pub fn masked<R>(run: impl FnOnce() -> R) -> R {
    let was_unmasked = mask();
    let result = run();
    if was_unmasked {
        // SAFETY: this undoes the outermost mask.
        unsafe { unmask() };
    }
    result
}

/// The hart that runs this image.
#[derive(Clone, Copy)]
pub(crate) struct Hart;

// SAFETY: only one hart runs this image, and this masks its interrupts.
unsafe impl Mask for Hart {
    #[inline(always)]
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        masked(run)
    }
}

impl Core for Hart {
    type Mask = Self;

    fn listeners() -> &'static Listeners<Self> {
        static LISTENERS: Listeners<Hart> = Listeners::new(Hart);
        &LISTENERS
    }

    fn now() -> u64 {
        clint::now()
    }

    fn take_ring() -> bool {
        let rung = mip::read().msoft();
        if rung {
            clint::clear_ring();
        }
        rung
    }

    fn set_alarm(tick: Option<u64>) {
        // SAFETY: interrupts are masked, and this one has a handler.
        unsafe {
            match tick {
                Some(tick) => {
                    clint::set_alarm(tick);
                    mie::set_mtimer();
                }
                None => mie::clear_mtimer(),
            }
        }
    }

    /// The alarm's interrupt is enabled for as long as it is set.
    fn listen(ring: bool, _alarm: Option<u64>) {
        // SAFETY: interrupts are masked, and this one has a handler.
        unsafe { if ring { mie::set_msoft() } else { mie::clear_msoft() } }
    }

    fn wait_for_interrupt() {
        riscv::asm::wfi();
    }
}

/// See [`Doorbell::sleep`](moc_hal::Doorbell::sleep).
pub fn sleep(deadline: Deadline) {
    waiting::sleep::<Hart>(deadline);
}

/// See [`Doorbell::register_waker`](moc_hal::Doorbell::register_waker).
pub fn register_waker(waker: &Waker) {
    waiting::register_waker::<Hart>(waker);
}

/// See [`Doorbell::on_ring`](moc_hal::Doorbell::on_ring).
pub fn on_ring(handler: &'static dyn RingHandler) {
    waiting::on_ring::<Hart>(handler);
}

pub(crate) fn halt() -> ! {
    mask();
    // SAFETY: interrupts are masked, and only a request to stop ends `wfi`.
    unsafe { asm!("csrw mie, {}", in(reg) MIE_EXTERNAL, options(nostack)) };
    loop {
        control::obey();
        riscv::asm::wfi();
    }
}

/// Gives a chip's port the hart's mask and the CLINT's clock.
macro_rules! mask_and_clock {
    ($port:ty) => {
        // SAFETY: each hart runs an image of its own, and this masks its interrupts.
        unsafe impl moc_hal::Mask for $port {
            #[inline(always)]
            fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
                $crate::hart::masked(run)
            }
        }

        impl moc_hal::Clock for $port {
            #[inline]
            fn now(&self) -> u64 {
                $crate::clint::now()
            }

            #[inline]
            fn ticks_per_second(&self) -> u32 {
                Self::TICKS_PER_SECOND
            }

            fn is_shared(&self) -> bool {
                true
            }
        }
    };
}
pub(crate) use mask_and_clock;
