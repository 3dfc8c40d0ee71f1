//! The least executor that sleeps. A product would use Embassy's or RTIC's.

use core::pin::pin;
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use core::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use cortex_m::{asm, interrupt};

static WOKEN: AtomicBool = AtomicBool::new(false);
static TABLE: RawWakerVTable =
    RawWakerVTable::new(|data| RawWaker::new(data, &TABLE), wake, wake, drop);

fn wake(_: *const ()) {
    WOKEN.store(true, SeqCst);
}

/// Runs `future` to its end, and says how often it was polled.
pub fn block_on<T>(future: impl Future<Output = T>) -> (T, u32) {
    // SAFETY: the functions own nothing, and may be called from anywhere.
    let waker = unsafe { Waker::new(core::ptr::null(), &TABLE) };
    let (mut future, mut polls) = (pin!(future), 0);
    loop {
        WOKEN.store(false, SeqCst);
        polls += 1;
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return (output, polls);
        }
        while !WOKEN.load(SeqCst) {
            // Masked, a wake cannot slip in between the look and the sleep.
            interrupt::free(|_| {
                if !WOKEN.load(SeqCst) {
                    asm::wfi();
                }
            });
        }
    }
}
