//! The small runtime that lets one MOC program run unchanged on every board.
//!
//! A program is a `#![no_std]`, `#![no_main]` binary that names its entry with [`main!`] and logs
//! with `defmt`. `cargo moc run` builds it for a board and starts it on every core, or *rank*. In
//! this one, the ranks add up their numbers:
//!
//! ```
//! use moc_kernel::{Deadline, Error, op};
//!
//! # #[cfg(any())] // Only the tool can start that `main`, so the test calls `run` as a lone rank.
//! moc_rt::main!(run);
//!
//! fn run(world: &'static moc_rt::World) -> Result<(), Error> {
//!     let (mine, mut sum) = ([world.rank().index() as u32 + 1], [0]);
//!     world.all_reduce(&mine, &mut sum, op::sum, Deadline::NEVER)?;
//!     defmt::info!("the sum is {}", sum[0]);
//! #   assert_eq!(sum, [1]);
//!     Ok(())
//! }
//! # fn main() { run(moc_rt::start!(moc_rt::DefaultConfig)).unwrap() }
//! ```
//!
//! A panic or a fault, or C's `assert` or `abort`, is printed and fails the run, unless rank 0
//! supervises crashes with `moc-services`. A rank that crashes early waits up to 2 s for rank 0 to
//! declare that it does.
#![no_std]

#[cfg(not(target_os = "none"))]
extern crate std;

mod board;
#[allow(unsafe_code)]
mod cores;
#[allow(unsafe_code)]
mod crash;
#[allow(unsafe_code)]
mod life;
#[allow(unsafe_code)]
mod log;
#[allow(unsafe_code)]
mod mask;
#[cfg(feature = "stats")]
#[allow(unsafe_code)]
mod observe;
mod port;
mod remoteproc;
#[cfg(feature = "critical-section")]
#[allow(unsafe_code)]
mod section;

use core::time::Duration;

use moc_board::Board;
use moc_board::report::Kind;

use crate::board::{Current, tell};
pub use crate::cores::Cores;
pub use crate::life::{Outcome, abort, exit, reboot};
pub use crate::log::{forward_logs, print_log};
pub use crate::mask::masked;
pub use crate::port::{BOARD, DefaultConfig, Hal, MOST_RANKS, World};
pub use crate::remoteproc::{Remoteproc, remoteproc};

/// Makes a function the program that every rank runs.
///
/// It takes a `&'static` [`World`] and returns an [`Outcome`], such as `Result<(), Error>`.
/// `main!(run, config = MyConfig)` picks the kernel's table sizes; `run` then takes a
/// `&'static World<MyConfig>`.
#[macro_export]
macro_rules! main {
    ($run:expr $(,)?) => {
        $crate::main!($run, config = $crate::DefaultConfig);
    };
    ($run:expr, config = $config:ty $(,)?) => {
        const _: () = {
            #[cfg_attr(not(test), unsafe(export_name = "main"))]
            #[allow(dead_code)]
            extern "C" fn __moc_main() -> ! {
                $crate::__private::launch::<$config>(|| {
                    $crate::__private::guard(|| {
                        $crate::exit($crate::Outcome::status($run($crate::start!($config))))
                    })
                })
            }
        };
    };
}

/// Starts this rank's kernel with a configuration, and gives its `&'static` [`World`].
///
/// [`main!`] does this. It is for `moc-mpi`, whose programs have their `main` in C and
/// end with [`exit`]. It may appear once in a program; running it twice ends the run.
#[doc(hidden)]
#[macro_export]
macro_rules! start {
    ($config:ty) => {{
        #[cfg(target_os = "none")]
        #[unsafe(link_section = ".moc.window")]
        #[used]
        static mut __MOC_WINDOW: ::core::mem::MaybeUninit<
            [u8; $crate::__private::longest_window::<$config>()],
        > = ::core::mem::MaybeUninit::uninit();
        #[used]
        static __MOC_SETTINGS: $crate::__private::Record = $crate::__private::settings::<$config>();
        static __MOC_STORAGE: $crate::__private::Storage<$config> =
            $crate::__private::Storage::new();
        __MOC_STORAGE.start()
    }};
}

#[doc(hidden)]
pub mod __private {
    pub use crate::crash::{crash, crash_if_supervised, guard};
    pub use crate::life::{Record, Storage, flush_and_go_on, launch, longest_window, settings};
}

/// The program's name and then its arguments, each ended by a zero byte, as C wants them.
pub fn command_line() -> &'static [u8] {
    Current::arguments()
}

/// This core's rank, also before its kernel has started.
pub fn rank() -> usize {
    Current::rank()
}

/// Which of the programs of `a : b` this rank runs, counted from 0.
pub fn program() -> usize {
    Current::program()
}

/// Where this rank runs, once its kernel has started, unless all ranks are on one chip.
#[doc(hidden)]
pub fn machine() -> Option<moc_board::Machine> {
    Current::machine()
}

/// Says that this rank is done with its kernel, for a program that may end without [`exit`].
///
/// # Safety
///
/// Nothing of this rank's uses its kernel afterwards, not even a handler or a destructor. On `ucx`
/// a send would succeed, and never arrive.
#[doc(hidden)]
#[allow(unsafe_code)]
pub unsafe fn leave() {
    // SAFETY: the caller's rank does not use its kernel afterwards.
    unsafe { Current::leave() };
}

/// The arguments that followed `--` on the tool's command line.
pub fn args() -> impl Iterator<Item = &'static str> + Clone {
    let text = core::str::from_utf8(command_line()).unwrap_or_default();
    text.split_terminator('\0').skip(1)
}

/// Reads the tool's standard input, and gives the count: 0 at its end, and on any rank but 0.
pub fn read_stdin(into: &mut [u8]) -> usize {
    if Current::rank() == 0 { Current::read_input(into) } else { 0 }
}

/// Writes to the tool's standard output, which passes on each rank's lines whole and unmarked.
pub fn write_stdout(bytes: &[u8]) {
    tell(Kind::Stdout, bytes);
}

/// Writes to the tool's standard error, as [`write_stdout`] does to its output.
pub fn write_stderr(bytes: &[u8]) {
    tell(Kind::Stderr, bytes);
}

/// The loadable images that the package lists as `images`, as if in flash: one after the other.
/// A program that was itself loaded has none.
pub fn images() -> &'static [u8] {
    Current::images().unwrap_or_default()
}

/// How often this rank has called [`reboot`], or has been started through [`Cores`].
pub fn boot_count() -> u32 {
    Current::boot_count()
}

/// Calls `handler` from a timer interrupt once every `period`, in place of any earlier handler.
/// Ticks that come while it is still running are dropped.
///
/// On a PC it runs on the thread that it interrupts. It must not use that thread's `thread_local!`
/// values, nor reach the kernel through one, and the compiler cannot check that.
pub fn start_timer(period: Duration, handler: fn()) {
    Current::set_timer(Some((period, handler)));
}

/// Stops the timer. Its handler may call this.
pub fn stop_timer() {
    Current::set_timer(None);
}

/// An executor's sleep: it lasts until [`wake`], unless that was called since the last `idle`.
/// It may return early.
pub fn idle() {
    idle_until(moc_kernel::Deadline::NEVER);
}

/// [`idle`], for no longer than until the deadline.
pub fn idle_until(deadline: moc_kernel::Deadline) {
    Current::idle(deadline);
}

/// Ends the current or the next [`idle`]. Wakers and interrupt handlers may call it.
pub fn wake() {
    Current::wake();
}
