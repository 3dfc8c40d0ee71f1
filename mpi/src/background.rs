//! The way from the kernel's waits up to the library's own pending work.

use moc_kernel::raw::Background;

use crate::ffi::Hook;

/// That of the requests, once there is one, and of spilling, once there is an allocator.
pub static REQUESTS: Hook<&Background> = Hook::new();
pub static SPILLS: Hook<&Background> = Hook::new();

/// Core 0's work for the other cores, in a run that may spawn. It says whether there was any.
type Service = fn() -> bool;

pub static SERVICE: Hook<Service> = Hook::new();

/// One round of all of it, which says whether there was any.
#[inline(always)]
pub fn advance() -> bool {
    let advance = |hook: &Hook<&Background>| hook.get().is_some_and(|work| work.advance());
    SERVICE.get().is_some_and(|serve| serve()) | advance(&REQUESTS) | advance(&SPILLS)
}

pub const HOOKS: Background = {
    let alarm = |deadline| {
        let alarm = |deadline, hook: &Hook<&Background>| {
            hook.get().map_or(deadline, |work| work.alarm(deadline))
        };
        alarm(alarm(deadline, &REQUESTS), &SPILLS)
    };
    let release = || _ = SPILLS.get().inspect(|work| work.release());
    // SAFETY: its release is only that of another background.
    unsafe { Background::new(advance, alarm, release) }
};
