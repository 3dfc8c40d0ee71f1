//! Embassy's executor on any board: it sleeps in `moc_rt::idle`, and a waker ends that.

use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use embassy_executor::Spawner;
use embassy_executor::raw::Executor;

static UNFINISHED: AtomicU32 = AtomicU32::new(0);

/// Embassy calls this when a task has been woken, perhaps from the doorbell's handler.
#[unsafe(export_name = "__pender")]
fn pend(_context: *mut ()) {
    moc_rt::wake();
}

/// Runs the tasks that `spawn` starts until that many have finished, and counts its turns.
pub fn run(tasks: u32, spawn: impl FnOnce(Spawner)) -> u32 {
    static mut EXECUTOR: MaybeUninit<Executor> = MaybeUninit::uninit();
    static TAKEN: AtomicBool = AtomicBool::new(false);
    assert!(!TAKEN.load(Relaxed), "there is one executor");
    TAKEN.store(true, Relaxed);
    let place = &raw mut EXECUTOR;
    // SAFETY: the program has one thread, and gets past the check once.
    let executor = &*unsafe { &mut *place }.write(Executor::new(core::ptr::null_mut()));
    UNFINISHED.store(tasks, Relaxed);
    spawn(executor.spawner());
    let mut turns = 0;
    while UNFINISHED.load(Relaxed) > 0 {
        moc_rt::idle();
        // SAFETY: nothing that it calls polls it again.
        unsafe { executor.poll() };
        turns += 1;
    }
    turns
}

/// Each task calls this last. Tasks take turns, so the two steps need not be one.
pub fn task_finished() {
    UNFINISHED.store(UNFINISHED.load(Relaxed) - 1, Relaxed);
}
