//! A rank that several threads take turns at, under a lock that is not this crate's.

static MEANWHILE: spin::Once<fn(&mut dyn FnMut())> = spin::Once::new();

/// Lets any thread use this process's kernel. `meanwhile` runs a pause without the lock.
///
/// # Safety
///
/// From now on, the kernel is used only by the thread that holds that lock, and the timer is not.
pub unsafe fn share_rank(meanwhile: fn(&mut dyn FnMut())) {
    MEANWHILE.call_once(|| meanwhile);
}

#[inline(always)]
pub(crate) fn is_shared() -> bool {
    MEANWHILE.is_completed()
}

/// Runs `pause`, during which another thread may use the kernel.
#[inline(always)]
pub(crate) fn give_way(mut pause: impl FnMut()) {
    match MEANWHILE.get() {
        Some(meanwhile) => meanwhile(&mut pause),
        None => pause(),
    }
}
