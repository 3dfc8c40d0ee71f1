//! An interrupt mask that costs no system call.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// The thread that has masked interrupts, or 0. Other threads wait for it.
static HOLDER: AtomicUsize = AtomicUsize::new(0);

/// What a pending interrupt runs, under the mask.
static HANDLER: spin::Once<fn()> = spin::Once::new();

thread_local! {
    /// The interrupt came while this thread held the mask.
    static PENDING: AtomicBool = const { AtomicBool::new(false) };
    static IDENTITY: Cell<u8> = const { Cell::new(0) };
}

/// Sets the one interrupt's handler, for good.
#[cfg(target_os = "linux")]
pub(crate) fn on_interrupt(handler: fn()) {
    HANDLER.call_once(|| handler);
}

/// Says whether this thread has to run the handler when it next unmasks.
#[cfg(target_os = "linux")]
pub(crate) fn set_pending(is_pending: bool) {
    PENDING.with(|pending| pending.store(is_pending, SeqCst));
}

pub(crate) fn this_thread() -> usize {
    IDENTITY.with(|byte| byte.as_ptr() as usize)
}

pub(crate) fn mask() -> bool {
    let me = this_thread();
    loop {
        match HOLDER.compare_exchange(0, me, SeqCst, SeqCst) {
            Ok(_) => return true,
            Err(holder) if holder == me => return false,
            Err(_) => std::thread::yield_now(),
        }
    }
}

/// Only for the thread whose `mask` returned `true`.
pub(crate) fn unmask() {
    HOLDER.store(0, SeqCst);
    while PENDING.with(|pending| pending.swap(false, SeqCst)) {
        mask();
        if let Some(handler) = HANDLER.get() {
            handler();
        }
        HOLDER.store(0, SeqCst);
    }
}

pub(crate) fn masked<R>(run: impl FnOnce() -> R) -> R {
    struct Unmask;
    impl Drop for Unmask {
        fn drop(&mut self) {
            unmask();
        }
    }
    let _unmask = mask().then(|| Unmask);
    run()
}
