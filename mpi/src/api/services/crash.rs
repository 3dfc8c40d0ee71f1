//! Crash reports.

use core::cell::RefCell;
use core::ffi::{c_char, c_int, c_void};

use moc_services::raw::{Code, block};
use moc_services::{Cause, Crashes, Ready, Registers};

use super::buffer::number;
use super::node::node;
use super::service::{End, Kind, Service, declare};
use crate::call::{attempt, deadline};
use crate::error::Class;
use crate::failure::given;
use crate::ffi::{Global, Ptr};
use crate::port;
use crate::running::{kernel, rank};
use crate::settings::Settings;

/// It is too large for a `moc_service`. It is borrowed only within a look.
static CRASHES: Global<RefCell<Option<Crashes<Settings, port::Hal>>>> = Global(RefCell::new(None));

fn with_crashes<R>(look: impl FnOnce(&mut Crashes<Settings, port::Hal>) -> Option<R>) -> Option<R> {
    CRASHES.try_borrow_mut().ok()?.as_mut().and_then(look)
}

struct Supervisor;

impl End for Supervisor {
    const KIND: Kind = Kind::Crashes;
    const IS_READY: Option<fn(&Self) -> bool> =
        Some(|_| with_crashes(|crashes| crashes.is_ready().then_some(())).is_some());
}

/// A `moc_crash`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Crash {
    peer: c_int,
    is_halted: c_int,
    is_fault: c_int,
    status: u32,
    pc: u64,
    address: u64,
    line: u32,
    column: u32,
    file: [u8; 84],
    message: [u8; 224],
}

impl From<moc_services::Crash> for Crash {
    fn from(crash: moc_services::Crash) -> Self {
        let (registers, place) = (crash.cause.registers(), crash.cause.place());
        let (Registers { pc, status, address }, (file, line, column)) =
            (registers.unwrap_or_default(), place.unwrap_or_default());
        let (peer, is_halted, is_fault) =
            (number(crash.peer), crash.is_halted.into(), registers.is_some().into());
        let (file, message) = (string(file), string(crash.cause.message()));
        Self { peer, is_halted, is_fault, status, pc, address, line, column, file, message }
    }
}

/// As much of `text` as fits a C string.
fn string<const N: usize>(text: &str) -> [u8; N] {
    let mut string = [0; N];
    string.iter_mut().zip(text.bytes().take(N - 1)).for_each(|(to, from)| *to = from);
    string
}

#[unsafe(no_mangle)]
extern "C" fn moc_crash_supervisor(service: Ptr<Service>) -> c_int {
    declare("moc_crash_supervisor", service, (c"".into(), 0, 0), |node, _| {
        if let Ok(mut crashes) = CRASHES.try_borrow_mut() {
            crashes.get_or_insert_with(|| node.crashes());
        }
        Ok(Supervisor)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_crash_next(service: Ptr<Service>, crash: Ptr<Crash>, until: u64) -> c_int {
    attempt("moc_crash_next", || {
        let (Supervisor, to) = (service.end()?, given(crash.cell())?);
        let look =
            || with_crashes(Crashes::try_next).map(|it| to.set(it.into())).ok_or(Code::EMPTY);
        Ok(block(kernel()?, &deadline(until), look)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_crash_last(peer: c_int, crash: Ptr<Crash>, found: Ptr<c_int>) -> c_int {
    attempt("moc_crash_last", || {
        let last = node()?.last_crash(rank(peer)?);
        last.inspect(|&last| crash.offer(last.into()));
        given(found.set(last.is_some().into()))
    })
}

/// A string up to its first byte that is no UTF-8. A null one is empty.
fn text<'call>(string: Ptr<c_char>) -> &'call str {
    string.text().unwrap_or_default().utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

/// It takes no turn, since the crash may have come in the middle of another task's.
fn report(hal: *const c_void, cause: &Cause) -> c_int {
    // SAFETY: `moc.h` asks the same of the caller.
    if unsafe { port::report(hal, cause) } { 0 } else { Class::Other as c_int }
}

#[unsafe(no_mangle)]
extern "C" fn moc_report_panic(
    hal: *const c_void,
    file: Ptr<c_char>,
    line: u32,
    message: Ptr<c_char>,
) -> c_int {
    report(hal, &Cause::panic_at(text(file), [line, 0], text(message)))
}

#[unsafe(no_mangle)]
extern "C" fn moc_report_fault(
    hal: *const c_void,
    what: Ptr<c_char>,
    pc: u64,
    status: u32,
    address: u64,
) -> c_int {
    report(hal, &Cause::fault(text(what), Registers { pc, status, address }))
}
