//! The threads of a rank that is a Linux process.

use core::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::Class;
use crate::failure::{Failure, Result};
use crate::ffi::Global;
use crate::tasks::{self, Lock};

static MUTEX: Mutex<()> = Mutex::new(());
static GUARD: Global<Cell<Option<MutexGuard<'static, ()>>>> = Global(Cell::new(None));

struct Threads;

impl Lock for Threads {
    fn task(&self) -> usize {
        thread()
    }

    fn lock(&self) {
        GUARD.set(Some(MUTEX.lock().unwrap_or_else(PoisonError::into_inner)));
    }

    fn unlock(&self) {
        drop(GUARD.take());
    }
}

/// Only `host` can let a thread in while another sleeps.
pub fn lock(is_wanted: bool) -> Option<&'static dyn Lock> {
    if !is_wanted || moc_rt::BOARD != "host" {
        return None;
    }
    // SAFETY: every call takes the lock from now on, and `meanwhile` lets go of just that.
    unsafe { moc_host::share_rank(tasks::meanwhile) };
    Some(&Threads)
}

/// A signal may come to a thread that does not hold the lock, and its handler cannot wait for that.
pub fn as_handler(send: impl FnOnce() -> Result) -> Result {
    let must_lock = tasks::is_shared() && !tasks::is_holder();
    let guard = must_lock.then(|| MUTEX.try_lock()).transpose();
    let _guard = guard.map_err(|_| Failure::Mistake(&(Class::NoMem, "")))?;
    send()
}

/// A number that differs between threads.
pub fn thread() -> usize {
    std::thread_local!(static PLACE: u8 = const { 0 });
    PLACE.with(|place| core::ptr::from_ref(place).addr())
}
