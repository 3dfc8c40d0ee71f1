//! The frame of every call: it takes its turn, and a failure goes to an error handler.

use core::ffi::c_int;

use moc_kernel::{Blame, Deadline};

use crate::comm::{self, Comm};
use crate::error::{Error, Result, class_of};
use crate::failure::{self, Failure};
use crate::fatal::{Sentence, fatal};
use crate::table::{Entry, Handle};
use crate::tasks::Turn;

/// Runs the body of a call on a communicator, whose handler gets its error.
#[inline(always)]
pub fn call_on(
    name: &'static str,
    comm: Handle<Comm>,
    body: impl FnOnce(&'static Entry<Comm>) -> Result,
) -> c_int {
    comm::with(
        comm,
        #[inline(always)]
        |comm| run_on(name, comm, body),
    )
}

/// [`call_on`] while no other task uses the library.
#[inline(always)]
pub fn call_alone(
    name: &'static str,
    comm: Handle<Comm>,
    body: impl FnOnce(&'static Entry<Comm>) -> Result,
) -> c_int {
    run_on(name, comm::find(comm), body)
}

#[inline(always)]
fn run_on(
    name: &'static str,
    comm: Result<&'static Entry<Comm>>,
    body: impl FnOnce(&'static Entry<Comm>) -> Result,
) -> c_int {
    match comm.and_then(body) {
        Ok(()) => 0,
        Err(error) => raise(name, comm.ok(), error),
    }
}

/// Runs the body of a call that has no communicator.
#[inline(always)]
pub fn call(name: &'static str, body: impl FnOnce() -> Result) -> c_int {
    let _turn = Turn::take();
    body().map_or_else(|error| raise(name, None, error), |()| 0)
}

/// Gives the code to return, unless the handler ends the run.
#[cold]
#[inline(never)]
pub fn raise(name: &str, comm: Option<&Entry<Comm>>, error: Error) -> c_int {
    end_unless(comm::survives(comm, error.code()), name, error)
}

#[inline(always)]
pub fn end_unless(survives: bool, name: &str, error: Error) -> c_int {
    if !survives {
        fatal(class_of(error.code()), format_args!("{name}: {error}"));
    }
    error.code()
}

/// The end of a call of `moc.h`. Only the caller's own mistakes go to the error handler: a missed
/// deadline or a lost peer is what those calls are there to report.
pub fn outcome(name: &str, comm: Option<&Entry<Comm>>, result: Result) -> c_int {
    match result {
        Ok(()) => 0,
        Err(error @ Error::Kernel(cause)) if cause.blame() != Blame::Caller => error.code(),
        // It is a missed deadline too, which must not end the run.
        Err(error @ Error::Kernel(moc_kernel::Error::TooSlow { .. })) => error.code(),
        Err(error) => raise(name, comm, error),
    }
}

/// Runs the body of a call of `moc.h` that needs nothing of MPI's, and links none of that.
#[inline(always)]
pub fn attempt(name: &str, body: impl FnOnce() -> failure::Result) -> c_int {
    let _turn = Turn::take();
    body().map_or_else(|failure| conclude(name, failure), |()| 0)
}

/// [`outcome`] for such a call. Until the program has used MPI, it can have set no error handler.
#[cold]
#[inline(never)]
fn conclude(name: &str, failure: Failure) -> c_int {
    let (code, mistake) = failure.judge();
    if let Some((_, cause)) = mistake
        && !comm::SURVIVES.get().is_some_and(|survives| survives(None, code))
    {
        Sentence::with(|line| line.text(name).text(": ").text(cause).end(code));
    }
    code
}

/// A call's name of 8 or 16 bytes, as part of a longer text. LLVM puts all constants of such a length in
/// one section, which GNU's linker keeps or drops whole.
macro_rules! unpooled {
    ($name:literal) => {
        const { concat!($name, " ").split_at($name.len()).0 }
    };
}
pub(crate) use unpooled;

/// `MOC_NEVER`.
pub const NEVER: u64 = u64::MAX;

pub fn deadline(tick: u64) -> Deadline {
    if tick == NEVER { Deadline::NEVER } else { Deadline::at(tick) }
}
