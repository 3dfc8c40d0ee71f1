//! An interrupt mask that costs no system call.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

/// The thread that has masked interrupts, or 0. Other threads wait for it.
static HOLDER: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IDENTITY: Cell<u8> = const { Cell::new(0) };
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
    #[cfg(target_os = "linux")]
    while crate::timer::take_pending() {
        mask();
        crate::timer::tick();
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
