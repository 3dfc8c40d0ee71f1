//! A rank as a process that the tool has started, or as one that is alone in its world.

use std::io::Write;
use std::os::fd::{BorrowedFd, IntoRawFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fmt, io, process};

use moc_board::Needs;
use moc_board::launched::{Launch, rank};
use moc_board::report::{self, Kind};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{PTracer, getppid, set_ptracer};

use crate::hal::{Chip, Host};
use crate::mailbox::Mailbox;
use crate::{control, exec, linux, mask, timer};

static CHIP: spin::Once<Chip> = spin::Once::new();

fn launch() -> &'static Launch {
    static ALONE: spin::Once<Launch> = spin::Once::new();
    Launch::find().unwrap_or_else(|| ALONE.call_once(alone))
}

/// A world of one, which is what MPI makes of a program that is started without a launcher.
fn alone() -> Launch {
    let memory = memfd_create(c"moc", MemfdFlags::CLOEXEC)
        .unwrap_or_else(|error| fail(format_args!("cannot make its memory: {error}")))
        .into_raw_fd();
    Launch { rank: 0, ranks: 1, memory, report: -1, has_images: false }
}

fn map(window_len: usize) -> Chip {
    let launch = launch();
    // SAFETY: the descriptor is this process's from the tool or from `alone`, and is never closed.
    let file = unsafe { BorrowedFd::borrow_raw(launch.memory) };
    // SAFETY: the mapping is never undone, and the file was made for the ranks alone.
    unsafe { Chip::map(launch.ranks, window_len, |len| linux::map(Some(file), len)) }
        .unwrap_or_else(|error| fail(format_args!("cannot map its shared memory: {error}")))
}

fn mailbox() -> &'static Mailbox {
    static MAILBOX: spin::Once<&Mailbox> = spin::Once::new();
    MAILBOX.call_once(|| &map(0).mailboxes[rank()])
}

pub(crate) fn fail(cause: fmt::Arguments<'_>) -> ! {
    report::abort(rank(), 1, cause, report);
    halt(1)
}

fn wait_for_debugger() {
    // Under Yama, a debugger otherwise may not attach.
    let _ = set_ptracer(PTracer::Any);
    let is_alone = |status: String| status.contains("\nTracerPid:\t0\n");
    while std::fs::read_to_string("/proc/self/status").is_ok_and(is_alone) {
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Ends the process unless the tool started it. Only the tool can decode a Rust program's logs.
pub(crate) fn expect_launch() {
    if Launch::find().is_none() {
        eprintln!("This is one rank of a MOC program: start it with `cargo moc run`.");
        process::exit(2)
    }
}

/// # Safety
///
/// Called at most once for each boot.
pub(crate) unsafe fn start(needs: Needs) -> Host {
    let chip = *CHIP.call_once(|| map(needs.window_bytes));
    if env::var_os("MOC_GDB").is_some() && boot_count() == 0 {
        wait_for_debugger();
    }
    if rank() != 0 {
        control::listen(chip, rank(), || {});
    }
    if Launch::find().is_some() {
        // Under Yama, this lets the tool's other children read this process.
        let _ = set_ptracer(getppid().map_or(PTracer::None, PTracer::ProcessID));
    }
    // SAFETY: there is one process for each rank, and the caller comes here once.
    unsafe { Host::new(chip, rank()) }
}

/// Lets rank 0 stop, load and start this rank, whose kernel has its window elsewhere.
pub(crate) fn share_control(before_exec: fn()) {
    // A stop voids the start of a window, so there is a page for it.
    let chip = *CHIP.call_once(|| map(1));
    if rank() != 0 {
        control::listen(chip, rank(), before_exec);
    }
    mailbox().process.store(process::id().cast_signed(), Ordering::Release);
}

/// Says what the tool would say of a record's errors.
fn report_alone(mut record: &[u8]) {
    static HAS_CAUSE: AtomicBool = AtomicBool::new(false);
    let Ok(Some(record)) = report::decode(&mut record) else { return };
    let words: [&[u8]; 2] = match record.kind {
        Kind::Cause if !HAS_CAUSE.swap(true, Ordering::Relaxed) => [b"rank 0 ", record.payload],
        Kind::Cause | Kind::Stderr => [b"", record.payload],
        Kind::Abort if HAS_CAUSE.load(Ordering::Relaxed) => [b"", b"\n"],
        _ => return,
    };
    // With standard error closed there is nobody to tell.
    let _ = words.iter().try_for_each(|bytes| io::stderr().write_all(bytes));
}

pub(crate) fn report(record: &[u8]) {
    let Some(launch) = Launch::find() else { return report_alone(record) };
    // SAFETY: the tool has left this descriptor open, and nothing closes it.
    let pipe = unsafe { BorrowedFd::borrow_raw(launch.report) };
    // A pipe takes all of a record or none.
    let _ = rustix::io::retry_on_intr(|| rustix::io::write(pipe, record));
}

pub(crate) fn halt(status: u8) -> ! {
    mask::mask();
    // Rank 0 may yet start it again, and the tool ends it with the run.
    while status == 0 && Launch::find().is_some_and(|it| it.rank != 0 && it.has_images) {
        std::thread::sleep(Duration::from_secs(3600));
    }
    // SAFETY: ending the process is always sound. It may be inside `exit` or a signal handler.
    unsafe { libc::_exit(status.into()) }
}

pub(crate) fn reboot() -> ! {
    mask::mask();
    set_timer(None);
    control::hold_stops(true);
    mailbox().boots.fetch_add(1, Ordering::Relaxed);
    if let Some(chip) = CHIP.get() {
        // SAFETY: it is this rank's window, and its kernel ends with this image.
        unsafe { moc_hal::void_incarnation(chip.window(rank())) };
    }
    fail(format_args!("cannot reboot: {}", exec::exec(exec::SAME)))
}

/// The chip, once this rank has started.
pub(crate) fn chip() -> Result<Chip, moc_hal::CoreError> {
    CHIP.get().copied().ok_or(moc_hal::CoreError::NotControlled)
}

pub(crate) fn boot_count() -> u32 {
    mailbox().boots.load(Ordering::Relaxed)
}

pub(crate) fn set_timer(timer: Option<(Duration, fn())>) {
    // Mapped now, so that the signal handler does not have to.
    mailbox();
    set_timer_ringing(timer, || mailbox().ring());
}

pub(crate) fn set_timer_ringing(timer: Option<(Duration, fn())>, ring: fn()) {
    // The handler may reboot or end the rank.
    exec::arguments();
    Launch::find();
    if let Err(error) = timer::set_timer(timer, ring) {
        fail(format_args!("cannot start its timer: {error}"));
    }
}
