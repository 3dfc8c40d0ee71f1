//! The least executor: one future, and the port's own sleep, which is under test. Embassy's would
//! clash with the one that the firmware links.

use core::pin::pin;
use core::sync::atomic::{AtomicBool, Ordering};
use core::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use moc_hal::{Deadline, Hal, MAX_RANKS};

/// One for each rank, since ranks may be threads. A waker's data is its index.
static WOKEN: [AtomicBool; MAX_RANKS] = [const { AtomicBool::new(false) }; MAX_RANKS];

static VTABLE: RawWakerVTable =
    RawWakerVTable::new(|rank| RawWaker::new(rank, &VTABLE), wake, wake, |_| {});

fn wake(rank: *const ()) {
    WOKEN[rank as usize].store(true, Ordering::SeqCst);
}

pub fn block_on<T>(hal: &impl Hal, future: impl Future<Output = T>) -> T {
    // SAFETY: the functions take the data for an index, own nothing, and run on any thread.
    let waker = unsafe { Waker::new(hal.rank() as *const (), &VTABLE) };
    let (mut future, woken) = (pin!(future), &WOKEN[hal.rank()]);
    loop {
        woken.store(false, Ordering::SeqCst);
        hal.arm();
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return value;
        }
        if !woken.load(Ordering::SeqCst) {
            hal.sleep(Deadline::NEVER);
        }
    }
}
