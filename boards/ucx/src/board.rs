//! The board. A rank is a process as on `host`, with that board's mask, timer and idle.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::process;
use std::sync::OnceLock;
use std::time::Duration;

use moc_board::{Board as _, Machine, Needs, report};
use moc_hal::{CoreError, Deadline, MAX_RANKS};
use moc_host::Board as Host;

use crate::hal::Ucx;
use crate::launcher::{Folder, Launch};
use crate::node::{Node, Parting, masked};
use crate::record::Kind;
use crate::{console, os, setup};

/// The tool tells by this section that an executable is not for `host`.
#[unsafe(link_section = ".moc.ucx")]
static MARK: u8 = 1;

static LAUNCH: OnceLock<Launch> = OnceLock::new();
static NODE: OnceLock<&Node> = OnceLock::new();
static MACHINE: OnceLock<Machine> = OnceLock::new();
/// The rank's process, so that one which it forks is told apart.
static PROCESS: OnceLock<u32> = OnceLock::new();

fn launch() -> &'static Launch {
    LAUNCH.get_or_init(|| {
        // A signal handler must not be the first to read the environment for this.
        console::decoder();
        os::without_signals(Launch::find).unwrap_or_else(|cause| {
            eprintln!("moc: this process {cause}");
            process::exit(2)
        })
    })
}

/// The tool's folder, if that has started the ranks.
fn folder() -> Option<&'static Folder> {
    launch().folder()
}

/// A signal handler may call this.
fn before_exec() {
    folder().into_iter().for_each(Folder::close_on_exec);
}

fn fail(cause: &str) -> ! {
    report::abort(Board::rank(), 1, format_args!("{cause}"), Board::report);
    Host::halt(1)
}

/// Tells the launcher that this rank ends on purpose.
fn finish() {
    launch().outside().into_iter().for_each(|outside| outside.finish());
}

/// Tells the peers, who would otherwise take this rank for failed, and then the launcher.
fn leave(notice: Kind) {
    if let Some(folder) = folder() {
        folder.withdraw(launch().rank);
    }
    match NODE.get() {
        Some(node) => node.leave(Parting { notice: Some(notice), then: (|_| finish(), 0) }),
        None => finish(),
    }
}

/// For a Rust program that ends by `std::process::exit`.
extern "C" fn leave_at_exit(status: c_int, _: *mut c_void) {
    if status as u8 == 0 && PROCESS.get() == Some(&process::id()) {
        // SAFETY: the program has ended.
        unsafe { Board::leave() };
    }
}

/// Ends the run that an outside launcher has started.
fn abort(status: u8) -> ! {
    let tell = |status| launch().outside().into_iter().for_each(|outside| outside.abort(status));
    Host::mask();
    console::drain();
    match NODE.get().filter(|_| Host::is_in_handler()) {
        Some(node) => node.leave(Parting { notice: None, then: (tell, status) }),
        None => tell(status),
    }
    Host::halt(status)
}

/// The board, for `moc-rt`.
#[derive(Debug)]
pub struct Board;

// SAFETY: the mask is that of `host`.
unsafe impl moc_board::Board for Board {
    type Hal = Ucx;

    const NAME: &str = "ucx";
    const MOST_RANKS: usize = MAX_RANKS;

    fn launch(rank_main: fn() -> !, _: fn(usize) -> Needs) -> ! {
        PROCESS.get_or_init(process::id);
        os::at_exit(leave_at_exit);
        rank_main()
    }

    fn rank() -> usize {
        launch().rank
    }

    fn ranks() -> usize {
        launch().ranks
    }

    fn program() -> usize {
        launch().program
    }

    fn machine() -> Option<Machine> {
        MACHINE.get().copied()
    }

    fn boot_count() -> u32 {
        launch().boot()
    }

    unsafe fn start(needs: Needs) -> Ucx {
        std::hint::black_box(&MARK);
        let started = os::without_signals(|| setup::start(launch(), needs));
        // A launcher that has to kill ranks may lose what they have said.
        let (node, machine) =
            started.inspect_err(|_| finish()).unwrap_or_else(|cause| fail(&cause));
        NODE.get_or_init(|| node);
        MACHINE.get_or_init(|| machine);
        if folder().is_some() {
            Host::share_control(before_exec);
        }
        // SAFETY: the node has just been made.
        unsafe { Ucx::new(node, Self::rank(), Self::boot_count()) }
    }

    fn report(record: &[u8]) {
        if folder().is_some() {
            Host::report(record);
        } else if let Some(status) = console::print(record) {
            abort(status);
        }
    }

    unsafe fn leave() {
        masked(|_| leave(Kind::Halt));
    }

    fn halt(status: u8) -> ! {
        Host::mask();
        // After a failure the launcher ends all ranks.
        if status == 0 {
            leave(Kind::Halt);
        }
        Host::halt(status)
    }

    fn catch_traps(handler: fn(moc_board::Trap) -> !) {
        Host::catch_traps(handler);
    }

    fn linger() {
        Host::linger();
    }

    fn park(status: u8) -> ! {
        NODE.get().into_iter().for_each(|node| node.hand_over());
        Host::park(status)
    }

    fn reboot() -> ! {
        if folder().is_none() {
            fail("cannot reboot, since only `moc run` lets a rank join again")
        }
        Host::mask();
        leave(Kind::Reset);
        before_exec();
        Host::reboot()
    }

    fn set_timer(timer: Option<(Duration, fn())>) {
        Host::set_timer_ringing(timer, || NODE.get().into_iter().for_each(|node| node.bell.ring()));
    }

    fn idle(deadline: Deadline) {
        NODE.get().into_iter().for_each(|node| node.hand_over());
        Host::idle(deadline);
    }

    fn wake() {
        Host::wake();
    }

    fn mask() -> bool {
        Host::mask()
    }

    unsafe fn unmask() {
        // SAFETY: the caller has left every `mask` since the one that this undoes.
        unsafe { Host::unmask() }
    }

    /// No order and no program crosses the network, so only the tool's ranks are controlled.
    fn program_memory(rank: usize) -> Option<Range<u32>> {
        folder().and(Host::program_memory(rank))
    }

    fn stop_core(rank: usize) -> Result<(), CoreError> {
        let (folder, node) = folder().zip(NODE.get()).ok_or(CoreError::NotControlled)?;
        Host::stop_core(rank)?;
        folder.withdraw(rank).into_iter().for_each(|boot| node.void(rank, boot));
        Ok(())
    }

    fn request_stop(rank: usize, is_wanted: bool) {
        Host::request_stop(rank, is_wanted);
    }

    fn is_stopping(rank: usize) -> bool {
        Host::is_stopping(rank)
    }

    unsafe fn load_core(rank: usize, address: u32, bytes: &[u8]) -> Result<(), CoreError> {
        // SAFETY: the caller has stopped the rank, and the bytes lie in its program memory.
        unsafe { Host::load_core(rank, address, bytes) }
    }

    unsafe fn start_core(rank: usize, entry: Option<u32>) -> Result<(), CoreError> {
        // SAFETY: the caller has stopped the rank, and any `entry` is that of the program just loaded.
        unsafe { Host::start_core(rank, entry) }
    }
}
