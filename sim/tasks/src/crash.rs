//! A simulated core that panics or faults reports that to rank 0, and halts.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::Once;

use embassy_time_driver::{TICK_HZ, schedule_wake};
use moc_hal::{Hal, Mask};
use moc_kernel::{Cause, Registers};
use moc_sim::{Core, Fault, TICKS_PER_SECOND, When};

/// The milliseconds for which a core that has crashed waits for rank 0 to declare what it offers.
const PATIENCE: u32 = 100;

thread_local! {
    /// The last panic on a simulated core. Only a hook is told its place.
    static PANIC: Cell<Option<Cause>> = const { Cell::new(None) };
}

/// Runs a core's program. A panic unwinds it, and fails the run unless it is supervised.
///
/// # Safety
///
/// Nothing but `program` uses the core's kernel.
pub unsafe fn guard(core: Core, program: impl FnOnce()) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let owned = || info.payload().downcast_ref::<String>().map(String::as_str);
            let message = info.payload().downcast_ref::<&str>().copied().or_else(owned);
            PANIC.set(Some(Cause::panic(message.unwrap_or("?"), info.location())));
            earlier(info);
        }));
    });
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(program)) {
        // SAFETY: the program has ended.
        unsafe { report(core, &PANIC.take().unwrap_or(Cause::panic("?", None))) };
        panic::resume_unwind(payload)
    }
}

/// Runs `program`, until the tick of one of the core's `crashes` has come.
///
/// # Safety
///
/// As for [`guard`].
pub async unsafe fn with_faults(
    core: Core,
    crashes: &RefCell<Vec<(usize, u64)>>,
    program: impl Future<Output = ()>,
) {
    let mut program = pin!(program);
    let polls = poll_fn(|task| {
        let due = crashes.borrow().iter().copied().filter(|it| it.0 == core.rank()).min();
        match due {
            Some(due) if due.1 <= core.elapsed() => {
                crashes.borrow_mut().retain(|it| *it != due);
                let cause = Cause::fault("hard fault", Registers::default());
                // SAFETY: the program is not polled again.
                unsafe { report(core, &cause) };
                core.fail(cause.to_string())
            }
            Some((_, tick)) => {
                let at = (u128::from(tick) * u128::from(TICK_HZ)).div_ceil(TICKS_PER_SECOND.into());
                schedule_wake(at as u64, task.waker());
            }
            None => {}
        }
        program.as_mut().poll(task)
    });
    polls.await;
}

/// It returns if rank 0 does not supervise crashes.
///
/// # Safety
///
/// The core's kernel is not used again.
unsafe fn report(core: Core, cause: &Cause) {
    core.masked(|| {
        // SAFETY: interrupts are masked until the core has halted, and the caller vouches for the rest.
        unsafe {
            for _ in (0..PATIENCE).take_while(|_| Cause::is_awaited(&core, 0).is_none()) {
                core.pause(u64::from(TICKS_PER_SECOND) / 1000);
            }
            if Cause::is_awaited(&core, 0) == Some(true) && cause.report(&core) {
                core.inject(core.rank(), When::Steps(0), Fault::Halt);
                loop {
                    core.pause(1);
                }
            }
        }
    });
}
