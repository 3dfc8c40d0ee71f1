//! Stopping and starting another rank's process. It stays the same process, so the tool keeps it.
//!
//! A signal parks it in its handler, and it is started by `exec`.

use std::ffi::CStr;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use moc_hal::{CoreError, MAX_RANKS};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::hal::Chip;
use crate::{exec, linux, timer};

/// A mailbox's order, which is 0 while the rank runs.
const STOP: u32 = 1;
const PARKED: u32 = 2;
const GO: u32 = 3;

/// A mailbox's program: the one that it runs, none, or else a descriptor of rank 0's.
const SAME: i32 = 0;
const NONE: i32 = -1;

/// All that the handler needs, since it must not allocate.
struct Parking {
    chip: Chip,
    rank: usize,
    before_exec: fn(),
}

static PARKING: spin::Once<Parking> = spin::Once::new();

/// The file that each rank was last loaded with.
static LOADED: spin::Mutex<[Option<File>; MAX_RANKS]> =
    spin::Mutex::new([const { None }; MAX_RANKS]);

fn signal() -> libc::c_int {
    timer::signal() + 1
}

/// Holds the signal back or lets it in. It has to be held across an `exec`, which drops its handler.
pub(crate) fn hold_stops(is_held: bool) {
    // SAFETY: zeros are valid for the set, and the calls touch only that.
    unsafe {
        let mut signals = mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, signal());
        let how = if is_held { libc::SIG_BLOCK } else { libc::SIG_UNBLOCK };
        libc::pthread_sigmask(how, &signals, ptr::null_mut());
    }
}

/// Lets rank 0 stop this process from now on. A signal handler calls `before_exec`.
pub(crate) fn listen(chip: Chip, rank: usize, before_exec: fn()) {
    exec::arguments();
    PARKING.call_once(|| Parking { chip, rank, before_exec });
    // SAFETY: the handler makes only calls that a handler may.
    unsafe { libc::signal(signal(), park as extern "C" fn(_) as usize) };
    hold_stops(false);
}

extern "C" fn park(_: libc::c_int) {
    let Some(Parking { chip, rank, before_exec }) = PARKING.get() else { return };
    let mailbox = &chip.mailboxes[*rank];
    if mailbox.order.compare_exchange(STOP, PARKED, SeqCst, SeqCst).is_err() {
        return;
    }
    // SAFETY: ignoring the timer's signal also discards one that is on its way.
    unsafe { libc::signal(timer::signal(), libc::SIG_IGN) };
    while mailbox.order.compare_exchange(GO, 0, SeqCst, SeqCst).is_err() {
        let _ = mailbox.order.compare_exchange(STOP, PARKED, SeqCst, SeqCst);
        linux::wait(&mailbox.order, PARKED, Some(100_000_000));
    }
    let mut path = [0u8; 48];
    let program = match mailbox.program.swap(SAME, SeqCst) {
        SAME => exec::SAME,
        file => {
            let _ =
                write!(&mut path[..], "/proc/{}/fd/{file}", chip.mailboxes[0].process.load(SeqCst));
            CStr::from_bytes_until_nul(&path).unwrap_or_default()
        }
    };
    before_exec();
    exec::exec(program);
    // SAFETY: ending the process is always sound.
    unsafe { libc::_exit(126) }
}

/// What each rank's order was before it was asked to stop, and a bit for each that has yet to be signalled.
static BEFORE: [AtomicU32; MAX_RANKS] = [const { AtomicU32::new(0) }; MAX_RANKS];
static UNTOLD: AtomicU32 = AtomicU32::new(0);

/// Asks `rank` to park, or takes that back. It says whether a request was still open.
pub(crate) fn request_stop(chip: Chip, rank: usize, is_wanted: bool) -> bool {
    let order = &chip.mailboxes[rank].order;
    if !is_wanted {
        return order.compare_exchange(STOP, BEFORE[rank].load(SeqCst), SeqCst, SeqCst).is_ok();
    }
    let before = order.swap(STOP, SeqCst);
    if before != STOP {
        BEFORE[rank].store(before, SeqCst);
    }
    UNTOLD.fetch_or(1 << rank, SeqCst);
    linux::wake_all(order);
    before == STOP
}

/// Whether that request is open. The first look that can signals the rank.
pub(crate) fn is_stopping(chip: Chip, rank: usize) -> bool {
    let mailbox = &chip.mailboxes[rank];
    // It gives its number once it has its handler.
    let (is_open, process) = (mailbox.order.load(SeqCst) == STOP, mailbox.process.load(SeqCst));
    if is_open && process != 0 && UNTOLD.fetch_and(!(1 << rank), SeqCst) >> rank & 1 != 0 {
        // SAFETY: the call touches no memory. The rank runs on the process's first thread.
        unsafe { libc::syscall(libc::SYS_tgkill, process, process, signal()) };
    }
    is_open
}

pub(crate) fn stop(chip: Chip, rank: usize) -> Result<(), CoreError> {
    let started = Instant::now();
    // One that is parked has nothing to answer.
    if chip.mailboxes[rank].order.load(SeqCst) != PARKED {
        request_stop(chip, rank, true);
    }
    while is_stopping(chip, rank) && started.elapsed().as_secs() < moc_board::STOP_SECONDS {
        thread::sleep(Duration::from_micros(50));
    }
    if request_stop(chip, rank, false) {
        return Err(CoreError::Unresponsive);
    }
    // SAFETY: it is that rank's window, and its kernel has stopped for good.
    unsafe { moc_hal::void_incarnation(chip.window(rank)) };
    Ok(())
}

pub(crate) fn load(chip: Chip, rank: usize, offset: u32, bytes: &[u8]) -> Result<(), CoreError> {
    chip.mailboxes[rank].program.store(NONE, SeqCst);
    let file = &mut LOADED.lock()[rank];
    if offset == 0 {
        *file = memfd_create(c"program", MemfdFlags::CLOEXEC).ok().map(File::from);
    }
    file.as_ref()
        .and_then(|file| file.write_all_at(bytes, offset.into()).ok())
        .ok_or(CoreError::Unwritable)
}

pub(crate) fn start(chip: Chip, rank: usize, is_new: bool) -> Result<(), CoreError> {
    let mailbox = &chip.mailboxes[rank];
    if let Some(file) = LOADED.lock()[rank].as_ref().filter(|_| is_new) {
        mailbox.program.store(file.as_raw_fd(), SeqCst);
    }
    if mailbox.program.load(SeqCst) == NONE {
        return Err(CoreError::NoProgram);
    }
    mailbox.boots.fetch_add(1, SeqCst);
    mailbox.order.store(GO, SeqCst);
    linux::wake_all(&mailbox.order);
    Ok(())
}
