//! Starting and ending, and what a program may ask about its surroundings.

use core::cell::Cell;
use core::ffi::{c_char, c_int, c_void};
use core::fmt::Write;

use moc_hal::{Clock, Hal};

use super::attribute;
use crate::call::{attempt, call, call_on};
use crate::comm::{self, Comm};
use crate::error::{Class, class_of};
use crate::failure::{self, ensure};
use crate::fatal::fatal;
use crate::ffi::{Global, Ptr};
use crate::running;
use crate::table::Handle;
use crate::tasks::{self, Turn};
use crate::universe::{COMMAND_NUMBER, UNIVERSE};
use crate::{port, request, spill};

pub const THREAD_SERIALIZED: c_int = 2048;
const THREAD_MULTIPLE: c_int = 4096;

static FINALIZED: Global<Cell<bool>> = Global(Cell::new(false));
static THREAD_LEVEL: Global<Cell<c_int>> = Global(Cell::new(0));
static MAIN_THREAD: Global<Cell<usize>> = Global(Cell::new(0));

/// Starts the kernel, on the chip that `hal` describes or else on the board's own. The world is made
/// at its first use.
pub fn start(hal: *const c_void, threads: c_int) -> failure::Result {
    ensure(running::started_kernel().is_none(), &(Class::Other, "MPI has been started before"))?;
    let all = port::start(hal)?;
    running::start(all);
    if cfg!(feature = "rt") {
        spill::enable();
    }
    COMMAND_NUMBER.set(port::job::program() as c_int);
    // No error handler can have been set yet.
    if let Some(Err(error)) = UNIVERSE.get().map(|universe| universe.start(all)) {
        fatal(class_of(error.code()), format_args!("MPI_Init: {error}"));
    }
    let lock = port::lock(threads > THREAD_SERIALIZED);
    THREAD_LEVEL.set(lock.map_or(threads.clamp(0, THREAD_SERIALIZED), |_| THREAD_MULTIPLE));
    MAIN_THREAD.set(port::thread());
    lock.into_iter().for_each(tasks::share);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Init(_argc: *mut c_int, _argv: *mut c_void) -> c_int {
    attempt("MPI_Init", || start(core::ptr::null(), 0))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Init_thread(
    _argc: *mut c_int,
    _argv: *mut c_void,
    required: c_int,
    provided: Ptr<c_int>,
) -> c_int {
    attempt("MPI_Init_thread", || {
        start(core::ptr::null(), required)?;
        provided.optional(0).inspect(|provided| provided.set(THREAD_LEVEL.get()));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Finalize() -> c_int {
    call_on("MPI_Finalize", comm::WORLD, |world| {
        attribute::delete_all(comm::SELF)?;
        attribute::delete_all(comm::WORLD)?;
        request::buffered::finish(None)?;
        request::finish(port::BESIDE_RUST, &|| port::finish(world.inner()))?;
        UNIVERSE.get().map_or(Ok(()), |universe| universe.finish())?;
        comm::stop();
        // SAFETY: it has just been stopped.
        unsafe { port::job::leave(UNIVERSE.get().is_some()) };
        FINALIZED.set(true);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Abort(_comm: Handle<Comm>, code: c_int) -> c_int {
    let _turn = Turn::take();
    crate::fatal::abort(code, format_args!("MPI_Abort was called with code {code}"))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Initialized(flag: Ptr<c_int>) -> c_int {
    call("MPI_Initialized", || flag.set(running::started_kernel().is_some().into()))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Finalized(flag: Ptr<c_int>) -> c_int {
    call("MPI_Finalized", || flag.set(FINALIZED.get().into()))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Query_thread(provided: Ptr<c_int>) -> c_int {
    call("MPI_Query_thread", || provided.set(THREAD_LEVEL.get()))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Is_thread_main(flag: Ptr<c_int>) -> c_int {
    call("MPI_Is_thread_main", || flag.set((port::thread() == MAIN_THREAD.get()).into()))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Get_version(version: Ptr<c_int>, subversion: Ptr<c_int>) -> c_int {
    call("MPI_Get_version", || version.set(5).and(subversion.set(0)))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Get_library_version(text: Ptr<c_char>, len: Ptr<c_int>) -> c_int {
    let version = concat!("MOC ", env!("CARGO_PKG_VERSION"));
    call("MPI_Get_library_version", || text.set_text(version.as_bytes(), len))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Get_processor_name(text: Ptr<c_char>, len: Ptr<c_int>) -> c_int {
    call("MPI_Get_processor_name", || {
        let (rank, mut name) = (comm::kernel()?.hal().rank(), heapless::String::<8>::new());
        if let Some((machine, _)) = port::job::machine() {
            return text.set_text(machine.as_bytes(), len);
        }
        // A rank has at most two digits.
        let _ = write!(name, "core-{rank}");
        text.set_text(name.as_bytes(), len)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Wtime() -> f64 {
    running::started_kernel().map_or(0.0, |kernel| {
        kernel.hal().now() as f64 / f64::from(kernel.hal().ticks_per_second())
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Wtick() -> f64 {
    running::started_kernel().map_or(0.0, |kernel| 1.0 / f64::from(kernel.hal().ticks_per_second()))
}

/// It is a hook for profilers, and takes any further arguments.
#[unsafe(no_mangle)]
extern "C" fn PMPI_Pcontrol(_level: c_int) -> c_int {
    0
}
