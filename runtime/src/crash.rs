//! A panic or a fault says where it was. It ends the run, unless rank 0 supervises crashes.

use core::cell::Cell;
use core::fmt;
use core::panic::Location;
use core::time::Duration;

use moc_board::report::{self, Kind, PANICKED, TRAPPED};
use moc_board::{Board, Trap};
use moc_hal::Clock;
use moc_kernel::{Cause, Registers};

use crate::board::{Current, tell};
use crate::mask::{Mask, masked};
use crate::port::{Hal, report_observations};

/// How long a rank that has crashed waits for rank 0 to declare what it offers.
const PATIENCE: Duration = Duration::from_secs(2);

/// The message of a panic that `defmt` has logged.
const LOGGED: &str = "see the rank's last log line";

/// A port, and the way to leave a report with it. That says whether rank 0 hears of it.
type Reporter = (&'static Hal, fn(&Hal, &Cause) -> bool);

struct Shared {
    reporter: Cell<Option<Reporter>>,
    /// The panic that is unwinding.
    #[cfg(not(target_os = "none"))]
    unwinding: Cell<Option<(Reporter, Cause)>>,
}

// SAFETY: the cells are used under the mask.
unsafe impl Sync for Shared {}

static SHARED: Shared = Shared {
    reporter: Cell::new(None),
    #[cfg(not(target_os = "none"))]
    unwinding: Cell::new(None),
};

/// Lets rank 0 hear of this rank's crash from now on.
pub(crate) fn supervise(hal: &'static Hal) {
    masked(|| SHARED.reporter.set(Some((hal, leave_report))));
    Current::catch_traps(trapped);
}

/// Whether rank 0 supervises crashes.
///
/// # Safety
///
/// It is this rank's port, interrupts are masked, and the kernel is not used again.
unsafe fn is_supervised(hal: &Hal) -> bool {
    let end = hal.after(PATIENCE);
    // SAFETY: with the kernel out of use, no other transfer needs the port.
    unsafe {
        while Cause::is_awaited(hal, 0).is_none() && !end.has_passed(hal) {
            Current::linger();
        }
        Cause::is_awaited(hal, 0) == Some(true)
    }
}

fn leave_report(hal: &Hal, cause: &Cause) -> bool {
    // The tool has to know before the supervisor acts.
    // SAFETY: it is this rank's port, interrupts are masked, and the rank halts afterwards.
    unsafe { is_supervised(hal) && (tell(Kind::Supervised, &[]), cause.report(hal)).1 }
}

/// Tells the tool of a crash. A second one, such as within its report, finds no reporter.
fn begin(status: u8, cause: fmt::Arguments<'_>) -> Option<Reporter> {
    Current::mask();
    report::explain(Current::rank(), cause, Current::report);
    tell(Kind::Crashed, &[status]);
    let reporter = SHARED.reporter.take();
    // A fault may have spoilt the listener's notes too.
    if status == PANICKED || reporter.is_some() {
        report_observations();
    }
    reporter
}

fn end(status: u8, reporter: Option<Reporter>, cause: impl FnOnce() -> Cause) -> ! {
    if reporter.is_some_and(|(hal, leave_report)| leave_report(hal, &cause())) {
        Current::park(status)
    }
    tell(Kind::Abort, &[status]);
    Current::halt(status)
}

#[cfg_attr(target_os = "none", unsafe(export_name = "_moc_trapped"))]
fn trapped(Trap { what, pc, status, address }: Trap) -> ! {
    let registers = Registers { pc: pc as u64, status, address: address as u64 };
    let reporter = begin(TRAPPED, format_args!("{}", registers.sentence(what)));
    end(TRAPPED, reporter, || Cause::fault(what, registers))
}

/// Ends this rank as a panic or a fault would, for a program in C.
pub fn crash(cause: Cause) -> ! {
    let status = if cause.registers().is_some() { TRAPPED } else { PANICKED };
    end(status, begin(status, format_args!("{cause}")), || cause)
}

/// Does as [`crash`] if rank 0 supervises crashes. Otherwise it returns, and has told nobody.
///
/// # Safety
///
/// If it returns, the caller ends this rank with no further use of its kernel.
pub unsafe fn crash_if_supervised(cause: &Cause) {
    let _mask = Mask::new();
    // SAFETY: the reporter has this rank's port, the mask is held, and the rank ends either way.
    if SHARED.reporter.get().is_some_and(|(hal, _)| unsafe { is_supervised(hal) }) {
        crash(*cause)
    }
}

/// `defmt` has logged the message and the place, and passes on neither.
#[defmt::panic_handler]
fn after_defmt_panic() -> ! {
    #[cfg(target_os = "none")]
    crash(Cause::panic_at("", [0, 0], LOGGED));
    #[cfg(not(target_os = "none"))]
    std::panic::panic_any(LOGGED)
}

/// The tool gets all of the message, however long.
fn begin_panic(message: &dyn fmt::Display, place: Option<&Location<'_>>) -> Option<Reporter> {
    match place {
        Some(place) => begin(PANICKED, format_args!("panicked at {place}: {message}")),
        None => begin(PANICKED, format_args!("panicked: {message}")),
    }
}

#[cfg(target_os = "none")]
#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    let reporter = begin_panic(&info.message(), info.location());
    end(PANICKED, reporter, || Cause::panic(info.message(), info.location()))
}

/// Runs a rank's program, with its panics reported.
#[cfg(not(target_os = "none"))]
pub fn guard(program: fn() -> !) -> ! {
    std::panic::set_hook(std::boxed::Box::new(|info| {
        let payload = info.payload();
        let owned = || payload.downcast_ref::<std::string::String>().map(|text| text.as_str());
        let message = payload.downcast_ref::<&str>().copied().or_else(owned).unwrap_or("?");
        let place = info.location().filter(|_| message != LOGGED);
        let (reporter, cause) = (begin_panic(&message, place), Cause::panic(message, place));
        match reporter.filter(|_| Current::UNWINDS) {
            Some(reporter) => SHARED.unwinding.set(Some((reporter, cause))),
            None => end(PANICKED, reporter, || cause),
        }
    }));
    let _ = std::panic::catch_unwind(program);
    Current::mask();
    let unwound = SHARED.unwinding.take();
    end(PANICKED, unwound.map(|it| it.0), || unwound.map_or(Cause::panic("?", None), |it| it.1))
}

/// Runs a rank's program.
#[cfg(target_os = "none")]
#[inline(always)]
pub fn guard(program: fn() -> !) -> ! {
    program()
}
