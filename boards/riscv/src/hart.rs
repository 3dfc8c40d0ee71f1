//! This hart's sleep, wakers and periodic timer.
//!
//! The doorbell interrupts only while a waker is registered. Otherwise a ring stays latched until
//! the next sleep, so a blocking program never pays for a handler.

use core::arch::asm;
use core::cell::RefCell;
use core::sync::atomic::{AtomicBool, Ordering};
use core::task::Waker;

use moc_hal::Deadline;
use riscv::register::{mie, mip};

use crate::clint;

/// A task beyond this many is woken at once, so it polls.
const WAKERS: usize = 16;

const MSTATUS_MIE: usize = 1 << 3;

#[derive(Clone, Copy)]
struct Timer {
    due: u64,
    period: u64,
    handler: fn(),
}

struct State {
    wakers: heapless::Deque<Waker, WAKERS>,
    timer: Option<Timer>,
}

struct Shared(RefCell<State>);

// SAFETY: only one hart runs this image, and `with_state` masks its interrupts.
unsafe impl Sync for Shared {}

static STATE: Shared = Shared(RefCell::new(State { wakers: heapless::Deque::new(), timer: None }));

/// A handler has run, so the kernel must look again before it sleeps.
static STIRRED: AtomicBool = AtomicBool::new(false);

/// The executor has work.
static WOKEN: AtomicBool = AtomicBool::new(false);

fn with_state<R>(change: impl FnOnce(&mut State) -> R) -> R {
    masked(|| change(&mut STATE.0.borrow_mut()))
}

/// Masks interrupts, and says whether they were unmasked.
#[inline(always)]
pub(crate) fn mask() -> bool {
    let status: usize;
    // SAFETY: masking is always sound. The block is a compiler barrier.
    unsafe { asm!("csrrci {}, mstatus, {}", out(reg) status, const MSTATUS_MIE, options(nostack)) };
    status & MSTATUS_MIE != 0
}

/// # Safety
///
/// Nothing relies on interrupts being masked.
#[inline(always)]
pub(crate) unsafe fn unmask() {
    // SAFETY: the caller's promise. The block is a compiler barrier.
    unsafe { asm!("csrsi mstatus, {}", const MSTATUS_MIE, options(nostack)) };
}

/// Calls `run` with this hart's interrupts masked.
#[inline(always)]
pub fn masked<R>(run: impl FnOnce() -> R) -> R {
    let was_unmasked = mask();
    let result = run();
    if was_unmasked {
        // SAFETY: this undoes the outermost mask.
        unsafe { unmask() };
    }
    result
}

/// Enables the interrupts that have a listener, and those that the sleep under way waits for.
fn listen(state: &State, ring: bool, alarm: Option<u64>) {
    let alarm = alarm.into_iter().chain(state.timer.map(|timer| timer.due)).min();
    // SAFETY: interrupts are masked, and both sources have handlers.
    unsafe {
        match alarm {
            Some(tick) => {
                clint::set_alarm(tick);
                mie::set_mtimer();
            }
            None => mie::clear_mtimer(),
        }
        if ring || !state.wakers.is_empty() { mie::set_msoft() } else { mie::clear_msoft() }
    }
}

/// See [`Doorbell::sleep`](moc_hal::Doorbell::sleep).
pub fn sleep(deadline: Deadline) {
    let alarm = (deadline != Deadline::NEVER).then(|| {
        let now = clint::now();
        now.saturating_add(deadline.ticks_left(now).unwrap_or(0))
    });
    with_state(|state| {
        if !STIRRED.load(Ordering::Relaxed) {
            // An enabled interrupt ends `wfi` although it is masked, so none can slip in between.
            listen(state, true, alarm);
            riscv::asm::wfi();
            listen(state, false, None);
        }
    });
    if mip::read().msoft() {
        take_ring();
    }
    // The caller looks again after this, so it sees whatever a handler has done up to here.
    masked(|| STIRRED.store(false, Ordering::Relaxed));
}

/// Clears the doorbell and wakes every waker.
pub(crate) fn take_ring() {
    clint::clear_ring();
    STIRRED.store(true, Ordering::Relaxed);
    let waiting = with_state(|state| {
        // SAFETY: the interrupt is about to have no listener left.
        unsafe { mie::clear_msoft() };
        state.wakers.len()
    });
    // One at a time, since a waker's own code runs outside the borrow.
    (0..waiting).map_while(|_| with_state(|state| state.wakers.pop_front())).for_each(Waker::wake);
}

/// See [`Doorbell::register_waker`](moc_hal::Doorbell::register_waker).
pub fn register_waker(waker: &Waker) {
    // A waker's own code, its clone and drop included, runs outside the borrow.
    let waker = waker.clone();
    let spare = with_state(|state| {
        // SAFETY: the interrupt has a handler.
        unsafe { mie::set_msoft() };
        if state.wakers.iter().any(|known| known.will_wake(&waker)) {
            return Ok(Some(waker));
        }
        state.wakers.push_back(waker).map(|()| None)
    });
    if let Err(waker) = spare {
        waker.wake();
    }
}

/// Starts the timer with a period in ticks, or stops it.
pub(crate) fn set_timer(timer: Option<(u64, fn())>) {
    with_state(|state| {
        state.timer = timer.map(|(period, handler)| Timer {
            due: clint::now().saturating_add(period),
            period,
            handler,
        });
        listen(state, false, None);
    });
}

/// The timer's interrupt handler.
pub(crate) fn take_tick() {
    let Some(timer) = with_state(|state| state.timer) else { return };
    (timer.handler)();
    STIRRED.store(true, Ordering::Relaxed);
    with_state(|state| {
        let now = clint::now();
        if let Some(timer) = state.timer.as_mut().filter(|timer| timer.due <= now) {
            // Missed ticks are dropped, so that a slow handler cannot starve the main code.
            let next = timer.due.saturating_add(timer.period);
            timer.due = if next > now { next } else { now.saturating_add(timer.period) };
        }
        listen(state, false, None);
    });
}

pub(crate) fn idle() {
    masked(|| {
        if !WOKEN.load(Ordering::Relaxed) {
            riscv::asm::wfi();
        }
    });
    // The handler has run by now, and the caller polls after this.
    masked(|| WOKEN.store(false, Ordering::Relaxed));
}

pub(crate) fn wake() {
    WOKEN.store(true, Ordering::Relaxed);
}

pub(crate) fn halt() -> ! {
    mask();
    // SAFETY: with no source enabled, `wfi` sleeps for good.
    unsafe { asm!("csrw mie, zero", options(nostack)) };
    loop {
        riscv::asm::wfi();
    }
}
