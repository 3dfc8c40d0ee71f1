//! A board of `moc-rt`, under the tool.

use core::cell::OnceCell;
use core::ffi::{CStr, c_int, c_void};

use moc_kernel::{Cause, Config, Rank};
pub use moc_rt::{Hal, images};

use crate::error::{Class, Result};
use crate::failure::{self, ensure};
use crate::ffi::Global;
use crate::settings::Settings;

type Communicator = moc_rt::World<Settings>;

unsafe extern "C" {
    static stdout: *mut c_void;
    fn fflush(file: *mut c_void) -> c_int;
}

pub fn start(hal: *const c_void) -> failure::Result<&'static Communicator> {
    ensure(
        hal.is_null(),
        &(Class::Arg, "this build runs on the tool's boards, and takes no moc_hal"),
    )?;
    // Output is a pipe, and what a rank has printed must survive another's abort.
    #[cfg(not(target_os = "none"))]
    {
        unsafe extern "C" {
            fn setlinebuf(file: *mut c_void);
        }
        // SAFETY: it is the C library's own stream.
        unsafe {
            fflush(stdout);
            setlinebuf(stdout);
        }
    }
    Ok(world())
}

/// The C library's clock needs the kernel too, perhaps before `MPI_Init`.
pub fn world() -> &'static Communicator {
    static WORLD: Global<OnceCell<&Communicator>> = Global(OnceCell::new());
    WORLD.get_or_init(|| moc_rt::start!(Settings))
}

/// The runtime masks interrupts, tells the tool, leaves the report and halts the rank.
///
/// # Safety
///
/// It asks nothing, unlike that of a described chip.
pub unsafe fn report(_hal: *const c_void, cause: &Cause) -> bool {
    moc_rt::__private::crash(*cause)
}

/// Whether the annex has room for a crash report. If not, none of the code for one is linked.
#[allow(clippy::absurd_extreme_comparisons, reason = "it is a setting")]
pub const CAN_REPORT: bool = Settings::ANNEX > Cause::BYTES;

/// Crashes as a panic does if rank 0 supervises crashes, and otherwise returns. Each text counts up to
/// its first byte that is no UTF-8.
///
/// # Safety
///
/// If it returns, the caller ends this rank with no further use of the library.
pub unsafe fn offer_crash(file: &[u8], line: u32, message: &[u8]) {
    let [file, message] =
        [file, message].map(|text| text.utf8_chunks().next().map_or("", |chunk| chunk.valid()));
    // SAFETY: it is the C library's own stream, and the caller ends the rank.
    unsafe {
        fflush(stdout);
        moc_rt::__private::crash_if_supervised(&Cause::panic_at(file, [line, 0], message));
    }
}

pub fn print_log(source: Rank, frame: &[u8], dropped: u32) -> failure::Result {
    moc_rt::print_log(source, frame, dropped);
    Ok(())
}

/// Whether the tool runs a Rust program beside this one. That would never join a barrier.
pub const BESIDE_RUST: bool = option_env!("MOC_BESIDE_RUST").is_some();

/// Waits until no rank needs anything more of this one.
pub fn finish(world: &Communicator) -> Result {
    if BESIDE_RUST {
        return Ok(moc_rt::__private::flush_and_go_on(world)?);
    }
    super::roll_call::roll_call(world)
}

pub fn abort(code: c_int, line: &CStr) -> ! {
    // SAFETY: it is the C library's own stream.
    unsafe { fflush(stdout) };
    warn(line);
    // A status has 8 bits, and a failure must not be cut down to success.
    moc_rt::abort(if code as u8 == 0 { (code != 0).into() } else { code as u8 })
}

pub fn warn(line: &CStr) {
    moc_rt::write_stderr(line.to_bytes());
    moc_rt::write_stderr(b"\n");
}

/// The board's own control of its cores.
pub const CORES: Option<&dyn moc_hal::Cores> = Some(&moc_rt::Cores);

pub fn can_mask(_: &Hal) -> bool {
    true
}

/// A board's doorbell has its own handler.
pub fn wake() {}

/// What `runtime/start.c` builds the C library's system calls from.
#[cfg(target_os = "none")]
mod system {
    use core::ffi::c_int;
    use core::slice;

    use moc_hal::Clock;

    #[unsafe(no_mangle)]
    extern "C" fn moc_rt_command_line(len: &mut usize) -> *const u8 {
        *len = moc_rt::command_line().len();
        moc_rt::command_line().as_ptr()
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn moc_rt_write(file: c_int, bytes: *const u8, len: usize) {
        // SAFETY: the caller passes that many bytes.
        let bytes = unsafe { slice::from_raw_parts(bytes, len) };
        if file == 1 { moc_rt::write_stdout(bytes) } else { moc_rt::write_stderr(bytes) }
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn moc_rt_read(bytes: *mut u8, len: usize) -> usize {
        // SAFETY: the caller passes room for that many bytes.
        moc_rt::read_stdin(unsafe { slice::from_raw_parts_mut(bytes, len) })
    }

    #[unsafe(no_mangle)]
    extern "C" fn moc_rt_exit(status: c_int) -> ! {
        moc_rt::exit(status as u8)
    }

    #[unsafe(no_mangle)]
    extern "C" fn moc_rt_microseconds() -> u64 {
        let hal = super::world().kernel().hal();
        hal.duration(hal.now()).as_micros() as u64
    }

    /// Unlike a sleep it makes no progress, so it runs none of the program's code. It may end early.
    #[unsafe(no_mangle)]
    extern "C" fn moc_rt_pause(microseconds: u64) {
        let kernel = super::world().kernel();
        moc_rt::idle_until(kernel.after(core::time::Duration::from_micros(microseconds)));
    }

    #[unsafe(no_mangle)]
    extern "C" fn moc_rt_sleep(microseconds: u64) {
        let kernel = super::world().kernel();
        let deadline = kernel.after(core::time::Duration::from_micros(microseconds));
        moc_kernel::raw::wait(kernel, deadline, &mut || false);
    }
}
