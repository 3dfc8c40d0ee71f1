//! What a board gives `moc-rt`, and what a rank tells the tool that runs it.
//!
//! ```
//! use moc_board::report::{self, Kind};
//!
//! // Rank 1 prints a line, and the tool reads it from the pipe.
//! let mut pipe = Vec::new();
//! report::encode(1, Kind::Stdout, b"hello\n", |bytes| pipe.extend_from_slice(bytes));
//! let record = report::decode(&mut &pipe[..]).unwrap().unwrap();
//! assert_eq!((record.rank, record.kind, record.payload), (1, Kind::Stdout, &b"hello\n"[..]));
//! ```
//!
//! Firmware with its own start-up code needs none of this: it implements [`moc_hal::Hal`] alone.
//!
//! To add a board that the tool can run:
//!
//! 1. Write a crate that implements [`Board`]. A RISC-V machine implements the smaller
//!    `moc_riscv::Chip`, and a dual-core Cortex-M `moc_arm::Chip` and `moc_arm::Startup`. Another
//!    architecture gets its sleep, wakers and timer by implementing `waiting::Core`.
//! 2. On bare metal, say where each rank's memory is in `runtime/link/NAME/board.x`, from the
//!    symbols `MOC_RANK`, `MOC_RANKS` and `MOC_LOADED`. The architecture's `moc.x` includes that
//!    file.
//! 3. Name the board in `build.rs`, `Cargo.toml` and `src/board.rs` of `runtime`. Boards may share
//!    a Rust target.
//! 4. Tell the tool how to start it, with a file in `qemu/src/board/`. All ranks write the records
//!    of [`report`] to one pipe, and the tool does the rest.
//!
//! `./moc run --board NAME runtime` then checks its sleep, timer and wakers, and
//! `runtime -- reboot` checks its reboot.
//!
//! This crate is internal to MOC, and may change in any release.
#![no_std]

#[cfg(all(target_os = "none", feature = "semihosting"))]
#[allow(unsafe_code)]
pub mod console;
#[cfg(not(target_os = "none"))]
pub mod launched;
#[cfg(target_os = "none")]
#[allow(unsafe_code)]
pub mod linked;
pub mod remoteproc;
pub mod report;
#[cfg(all(target_os = "linux", feature = "signals"))]
#[allow(unsafe_code)]
pub mod signals;
#[cfg(not(target_os = "none"))]
pub mod tasks;
pub mod trace;
#[allow(unsafe_code)]
pub mod waiting;

use core::ops::Range;
use core::time::Duration;

use moc_hal::{CoreError, Deadline};

/// What the tool has told this rank.
#[cfg(not(target_os = "none"))]
pub use crate::launched as given;
/// What the tool has told this rank.
#[cfg(target_os = "none")]
pub use crate::linked as given;

/// How long a rank has to take the interrupt that stops it. An emulated core may be kept waiting.
pub const STOP_SECONDS: u64 = 2;

/// The shared memory that a program's configuration asks for.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    /// The length of each rank's window.
    pub window_bytes: usize,
    /// The alignment of each window.
    pub line: usize,
}

/// A fault of this rank's.
#[derive(Clone, Copy, Debug)]
pub struct Trap {
    /// Its kind, such as "hard fault".
    pub what: &'static str,
    /// The address of the instruction.
    pub pc: usize,
    /// The register or the number that says why.
    pub status: u32,
    /// The address that it could not reach, or 0.
    pub address: usize,
}

/// One of the machines of a run that may have several.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// Its host name.
    pub name: &'static str,
    /// The lowest of the ranks that can share memory with this one.
    pub first_rank: usize,
}

/// Everything that `moc-rt` asks of a board. Each function acts for the rank that calls it.
///
/// # Safety
///
/// Between [`mask`](Self::mask) and its [`unmask`](Self::unmask), no other code that shares this
/// rank's statics is between such a pair.
#[allow(unsafe_code)]
pub unsafe trait Board {
    /// The board's port of the kernel.
    type Hal: moc_hal::Hal + 'static;

    /// The name that `--board` takes.
    const NAME: &str;

    /// The most ranks that it can run.
    const MOST_RANKS: usize;

    /// Whether a rank that panics has to unwind before it can halt, since it shares its thread.
    const UNWINDS: bool = false;

    /// Called by `main`. A board that has all its ranks in one image runs `rank_main` for each.
    /// `needs` gives what [`start`](Self::start) will be asked for, from the number of ranks.
    fn launch(rank_main: fn() -> !, needs: fn(usize) -> Needs) -> ! {
        let _ = needs;
        rank_main()
    }

    /// This rank.
    fn rank() -> usize {
        given::rank()
    }

    /// How many ranks run.
    fn ranks() -> usize {
        given::ranks()
    }

    /// Which of the programs of `a : b` this rank runs, counted from 0.
    fn program() -> usize {
        given::program()
    }

    /// Where this rank runs, once it has started, unless all ranks are on one chip.
    fn machine() -> Option<Machine> {
        None
    }

    /// The program's name and then its arguments, each in UTF-8 and ended by a zero byte.
    fn arguments() -> &'static [u8] {
        given::arguments()
    }

    /// Makes this rank's HAL. On bare metal, the section `.moc.window` reserves room for one
    /// window at [`MOST_RANKS`](Self::MOST_RANKS).
    ///
    /// # Safety
    ///
    /// Called at most once for each boot.
    unsafe fn start(needs: Needs) -> Self::Hal;

    /// Hands one [`report`] record to the tool, in one piece. Interrupt handlers call it too.
    fn report(record: &[u8]);

    /// Reads the tool's standard input, and gives the count: 0 at its end. Only rank 0 calls it.
    #[cfg(target_os = "none")]
    fn read_input(into: &mut [u8]) -> usize;

    /// Reads the tool's standard input, and gives the count: 0 at its end. Only rank 0 calls it.
    #[cfg(not(target_os = "none"))]
    fn read_input(into: &mut [u8]) -> usize {
        launched::read_input(into)
    }

    /// Tells whoever would miss this rank that it is done with its kernel. The program goes on, and
    /// may end without a [`halt`](Self::halt).
    ///
    /// # Safety
    ///
    /// Nothing of this rank's uses its kernel afterwards.
    unsafe fn leave() {}

    /// Stops this rank for good. Its window stays readable, and its status has been reported.
    fn halt(status: u8) -> !;

    /// Has a fault call `handler`. On bare metal every fault goes to the runtime in any case.
    fn catch_traps(handler: fn(Trap) -> !) {
        let _ = handler;
    }

    /// Lets a little time pass with interrupts masked, in a rank that has crashed.
    fn linger() {}

    /// Halts a rank that has crashed, so that it can still be stopped and started.
    fn park(status: u8) -> ! {
        Self::halt(status)
    }

    /// Starts this rank again with fresh statics, by the reset contract of [`moc_hal::Hal`].
    fn reboot() -> !;

    /// How often this rank has rebooted.
    fn boot_count() -> u32;

    /// Masks interrupts, and says whether they were unmasked.
    fn mask() -> bool;

    /// Undoes a [`mask`](Self::mask) that returned `true`.
    ///
    /// # Safety
    ///
    /// Every `mask` since that one has been left.
    unsafe fn unmask();

    /// Calls the handler from a timer interrupt once a period, or stops doing so. A sleep of the
    /// kernel ends after each call, also one that was about to begin.
    fn set_timer(timer: Option<(Duration, fn())>);

    /// Sleeps until the deadline or [`wake`](Self::wake), unless that was called since the last
    /// `idle`. Wakers and the timer are served meanwhile. It may return early.
    fn idle(deadline: Deadline);

    /// Ends the current or the next [`idle`](Self::idle).
    fn wake();

    /// The run's loadable images, one after the other, if it is one that may load any.
    fn images() -> Option<&'static [u8]> {
        given::images()
    }

    /// See [`Slot::memory`](moc_hal::Slot::memory), or `None` on a board with no control of its cores.
    /// Only rank 0 calls this and the next five, and for another rank of the run.
    fn program_memory(rank: usize) -> Option<Range<u32>> {
        let _ = rank;
        None
    }

    /// See [`Cores::stop`](moc_hal::Cores::stop). A rank that has halted stops too.
    fn stop_core(rank: usize) -> Result<(), CoreError> {
        let _ = rank;
        Err(CoreError::NotControlled)
    }

    /// See [`Cores::request_stop`](moc_hal::Cores::request_stop).
    fn request_stop(rank: usize, is_wanted: bool) {
        let _ = (rank, is_wanted);
    }

    /// See [`Cores::is_stopping`](moc_hal::Cores::is_stopping).
    fn is_stopping(rank: usize) -> bool {
        let _ = rank;
        false
    }

    /// See [`Cores::load`](moc_hal::Cores::load).
    ///
    /// # Safety
    ///
    /// The rank is stopped, and the bytes lie in its program memory.
    unsafe fn load_core(rank: usize, address: u32, bytes: &[u8]) -> Result<(), CoreError> {
        let _ = (rank, address, bytes);
        Err(CoreError::NotControlled)
    }

    /// See [`Cores::start`](moc_hal::Cores::start). It counts as a reboot.
    ///
    /// # Safety
    ///
    /// The rank is stopped, and any `entry` is that of the program just loaded.
    unsafe fn start_core(rank: usize, entry: Option<u32>) -> Result<(), CoreError> {
        let _ = (rank, entry);
        Err(CoreError::NotControlled)
    }
}
