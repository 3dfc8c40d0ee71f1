//! Embassy's executor, with the port's sleep. The stock one sleeps in a bare `wfe`, after which an
//! nRF5340 may read memory wrongly.

use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

use embassy_executor::{Spawner, raw::Executor};
use static_cell::StaticCell;

static HAS_WORK: AtomicBool = AtomicBool::new(false);

// SAFETY: the executor calls it by this name, and no platform's own is linked.
#[unsafe(export_name = "__pender")]
fn pend(_context: *mut ()) {
    HAS_WORK.store(true, SeqCst);
}

pub fn run(wait: fn(), spawn: impl FnOnce(Spawner)) -> ! {
    static EXECUTOR: StaticCell<Executor> = StaticCell::new();
    let executor = &*EXECUTOR.init(Executor::new(core::ptr::null_mut()));
    spawn(executor.spawner());
    loop {
        // SAFETY: only this loop polls it, and never from within a poll.
        unsafe { executor.poll() };
        cortex_m::interrupt::free(|_| {
            if !HAS_WORK.swap(false, SeqCst) {
                wait();
            }
        });
    }
}
