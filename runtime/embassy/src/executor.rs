//! The executor's loop.

use embassy_executor::Spawner;
use embassy_executor::raw::Executor;
use moc_kernel::Config;
use static_cell::StaticCell;

use crate::time;

/// Embassy calls this when a task has been woken, perhaps from the doorbell's handler.
#[unsafe(export_name = "__pender")]
fn pend(_context: *mut ()) {
    moc_rt::wake();
}

/// Runs the tasks that `spawn` starts, until one calls `moc_rt::exit`. `embassy-time` counts from here.
///
/// # Panics
///
/// If it is called twice.
pub fn run<C: Config>(world: &'static moc_rt::World<C>, spawn: impl FnOnce(Spawner)) -> ! {
    static EXECUTOR: StaticCell<Executor> = StaticCell::new();
    let executor = &*EXECUTOR.init(Executor::new(core::ptr::null_mut()));
    time::start(world.kernel().hal());
    spawn(executor.spawner());
    loop {
        moc_rt::idle_until(time::wake_due());
        // SAFETY: nothing that it calls polls it again.
        unsafe { executor.poll() };
    }
}
