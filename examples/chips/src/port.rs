//! The part of a port that is the same on any Cortex-M with `embassy-time`.

use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use core::task::{RawWaker, RawWakerVTable, Waker};

use cortex_m::interrupt::{self, InterruptNumber};
use cortex_m::{asm, peripheral::NVIC};
use moc_hal::{Clock, Deadline, Doorbell, Mask, RingHandler, Wakers};

/// What differs from chip to chip, and from core to core.
pub struct Core {
    /// 0 or 1.
    pub rank: u8,
    /// The number of the doorbell's interrupt, whose handler calls [`on_ring`].
    pub line: u16,
    /// Sets the doorbell up.
    pub listen: fn(),
    /// Rings the other core. It never blocks, and a handler may call it while it runs.
    pub ring: fn(),
    /// Sleeps until an interrupt is pending, as [`wait_for_interrupt`] does. It may return early.
    pub wait: fn(),
}

// SAFETY: a core has one line, which is one of its chip's.
unsafe impl InterruptNumber for &Core {
    fn number(self) -> u16 {
        self.line
    }
}

static WAKERS: Wakers<Masking> = Wakers::new(Masking);
/// Whether the doorbell or an alarm has gone off since the last sleep.
static IS_DUE: AtomicBool = AtomicBool::new(false);

/// The doorbell's handler calls this once it has lowered the bell.
pub fn on_ring() {
    IS_DUE.store(true, SeqCst);
    WAKERS.wake();
}

pub fn wait_for_interrupt() {
    asm::dsb();
    asm::wfi();
}

pub struct Port(&'static Core);

impl Port {
    pub fn listen(core: &'static Core) -> Self {
        (core.listen)();
        // SAFETY: no critical section relies on this line being disabled.
        unsafe { NVIC::unmask(core) };
        Self(core)
    }
}

impl Doorbell for Port {
    fn ring(&self, peer: usize) {
        if peer == usize::from(self.0.rank) { NVIC::pend(self.0) } else { (self.0.ring)() }
    }

    fn sleep(&self, deadline: Deadline) {
        let now = self.now();
        if let Some(ticks) = deadline.ticks_left(now) {
            static ALARM: fn() = on_ring;
            call_at(now + ticks, &ALARM);
        }
        // Other interrupts do not end it, so a tick cannot hide a doorbell that is broken.
        while !IS_DUE.swap(false, SeqCst) {
            WAKERS.sleep(self.0.wait);
        }
    }

    fn register_waker(&self, waker: &Waker) {
        WAKERS.register(waker);
    }

    fn on_ring(&self, handler: &'static dyn RingHandler) {
        WAKERS.on_ring(handler);
    }
}

impl Clock for Port {
    fn now(&self) -> u64 {
        embassy_time_driver::now()
    }

    fn ticks_per_second(&self) -> u32 {
        embassy_time_driver::TICK_HZ as u32
    }
}

/// Has the time driver call `alarm`, which must not call the driver, at `tick`. Of several times
/// for one alarm, only the earliest is kept.
pub fn call_at(tick: u64, alarm: &'static fn()) {
    static TABLE: RawWakerVTable =
        RawWakerVTable::new(|data| RawWaker::new(data, &TABLE), call, call, drop);
    fn call(alarm: *const ()) {
        // SAFETY: a waker with this table is made only below, from a `&'static fn()`.
        unsafe { (*alarm.cast::<fn()>())() }
    }
    // SAFETY: the waker owns nothing, and any thread or handler may call a `fn()`.
    let waker = unsafe { Waker::new(core::ptr::from_ref(alarm).cast(), &TABLE) };
    embassy_time_driver::schedule_wake(tick, &waker);
}

struct Masking;

// SAFETY: each core has an image of its own, and this masks its interrupts.
unsafe impl Mask for Masking {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        interrupt::free(|_| run())
    }
}

// SAFETY: as for `Masking`.
unsafe impl Mask for Port {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        Masking.masked(run)
    }
}
