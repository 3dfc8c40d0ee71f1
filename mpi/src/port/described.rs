//! A chip that C code describes in a `moc_hal`.

use core::cell::{Cell, UnsafeCell};
use core::ffi::{CStr, c_char, c_int, c_void};
use core::mem::MaybeUninit;

use moc_hal::{Clock, Deadline, Doorbell, Fence, Hal as _, Mask, Reach, Region, RingHandler};
use moc_kernel::{Cause, Rank, StartError};

use super::engine::Engine;
use super::sleepers::{self, Sleeper};
use crate::error::Class;
use crate::failure::{Failure, Result, ensure};
use crate::ffi::Global;
use crate::settings::{CACHE, DMA, OPEN, Settings};
use crate::tasks::{self, Lock};

type Communicator = moc_kernel::Communicator<Settings, Hal>;
type Kernel = moc_kernel::Kernel<Settings, Hal>;

const VERSION: u32 = 1;

type Context = *mut c_void;
type Print = extern "C" fn(Context, *const c_char);
type CacheOperation = Option<extern "C" fn(Context, usize, usize)>;

/// `moc_hal`, where each field is explained.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Hal {
    size: u32,
    version: u32,
    context: Context,
    rank: u32,
    ranks: u32,
    shared: usize,
    window_bytes: usize,
    ticks_per_second: u32,
    now: Option<extern "C" fn(Context) -> u64>,
    ring: Option<extern "C" fn(Context, u32)>,
    sleep: Option<extern "C" fn(Context, u64)>,
    mask: Option<extern "C" fn(Context) -> usize>,
    unmask: Option<extern "C" fn(Context, usize)>,
    lendable: usize,
    lendable_bytes: usize,
    cache_line: usize,
    clean: CacheOperation,
    invalidate: CacheOperation,
    task: Option<extern "C" fn(Context) -> usize>,
    print: Option<Print>,
    lock: Option<extern "C" fn(Context)>,
    unlock: Option<extern "C" fn(Context)>,
    wake: Option<extern "C" fn(Context, usize)>,
    dma: Engine,
}

static PRINT: Global<Cell<Option<(Print, Context)>>> = Global(Cell::new(None));
static STARTED: Global<Cell<Option<&Hal>>> = Global(Cell::new(None));
/// Used only with the doorbell's handler masked. A program starts one kernel, so it is never stale.
static HANDLER: Global<Cell<Option<&dyn RingHandler>>> = Global(Cell::new(None));

fn read(hal: *const c_void) -> Result<Hal> {
    ensure(!hal.is_null(), &(Class::Arg, "this build knows no board: give moc_start a moc_hal"))?;
    // SAFETY: every version of the struct starts with these two.
    let [size, version] = unsafe { hal.cast::<[u32; 2]>().read() };
    ensure(
        version == VERSION && size as usize == size_of::<Hal>(),
        &(
            Class::Arg,
            "the moc_hal's size or version is not this library's: compile with its moc.h, and start from MOC_HAL_INIT",
        ),
    )?;
    // SAFETY: the struct is that long, and all bit patterns are valid.
    Ok(unsafe { hal.cast::<Hal>().read() })
}

pub fn start(hal: *const c_void) -> Result<&'static Communicator> {
    type Place<T> = Global<UnsafeCell<MaybeUninit<T>>>;
    static KERNEL: Place<Kernel> = Global(UnsafeCell::new(MaybeUninit::uninit()));
    static WORLD: Place<Communicator> = Global(UnsafeCell::new(MaybeUninit::uninit()));

    let hal = read(hal)?;
    PRINT.set(hal.print.zip(Some(hal.context)));
    ensure(
        hal.now.is_some() && hal.ticks_per_second != 0,
        &(Class::Arg, "the moc_hal has no clock"),
    )?;
    ensure(hal.shared != 0, &(Class::Arg, "the moc_hal names no shared memory"))?;
    let whole_words = (hal.lendable | hal.lendable_bytes | hal.window_bytes).is_multiple_of(4);
    ensure(whole_words, &(Class::Arg, "the moc_hal's memory is not in whole words"))?;
    let kept = hal.cache_line <= 1 || hal.clean.is_some() && hal.invalidate.is_some();
    ensure(kept, &(Class::Arg, "a moc_hal with a cache needs clean and invalidate"))?;
    let is_cached = hal.clean.is_some() || hal.invalidate.is_some();
    ensure(CACHE || !is_cached, &(Class::Arg, "the moc_hal has a cache, but MOC_MPI_CACHE is 0"))?;
    let for_tasks = [hal.unlock.is_some(), hal.wake.is_some(), hal.task.is_some(), can_mask(&hal)];
    let has_bell = hal.ring.is_some() && hal.sleep.is_some();
    ensure(
        hal.lock.is_none() || for_tasks == [true; 4] && has_bell,
        &(Class::Arg, "a moc_hal with lock needs unlock, wake, task, ring, sleep, mask and unmask"),
    )?;
    if hal.dma.is_given() {
        ensure(DMA, &(Class::Arg, "a moc_hal with a DMA engine needs the setting MOC_MPI_DMA=1"))?;
        hal.dma.check(hal.cache_line, hal.lendable | hal.lendable_bytes)?;
    }
    // SAFETY: the caller comes here only until a start has succeeded, so nothing refers to these.
    let (kernel, world) = unsafe { (&mut *KERNEL.get(), &mut *WORLD.get()) };
    let world = world.write(Kernel::start(kernel, hal).map_err(refusal)?);
    STARTED.set(Some(world.kernel().hal()));
    Ok(world)
}

fn refusal(error: StartError) -> Failure {
    Failure::Mistake(match error {
        StartError::Ranks { .. } => {
            &(Class::Arg, "the moc_hal's rank or ranks is beyond MOC_MPI_RANKS")
        }
        StartError::WindowTooSmall { .. } => {
            &(Class::Arg, "window_bytes is less than moc_window_bytes() gives")
        }
        StartError::LineTooSmall { .. } => {
            &(Class::Arg, "cache_line or the moc_dma's align is more than MOC_MPI_LINE")
        }
        _ => &(Class::Arg, "the windows are not aligned to MOC_MPI_LINE"),
    })
}

/// Leaves a crash report by the `moc_hal` that is given, or else by that of the start.
///
/// # Safety
///
/// As for [`Cause::report`].
pub unsafe fn report(hal: *const c_void, cause: &Cause) -> bool {
    let hal = if hal.is_null() { STARTED.get().copied() } else { read(hal).ok() };
    // SAFETY: this function asks the same.
    hal.is_some_and(|hal| hal.shared != 0 && unsafe { cause.report(&hal) })
}

pub fn print_log(_source: Rank, _frame: &[u8], _dropped: u32) -> Result {
    Err(Failure::Mistake(&(Class::Other, "this build has no tool to print a log")))
}

/// Only the tool knows what the other ranks run.
pub const BESIDE_RUST: bool = false;

/// Waits until no rank needs anything more of this one.
pub fn finish(world: &Communicator) -> crate::error::Result {
    super::roll_call::roll_call(world)
}

/// Firmware reports its own crashes.
pub const CAN_REPORT: bool = false;

/// # Safety
///
/// It asks nothing, unlike that of a board.
pub unsafe fn offer_crash(_file: &[u8], _line: u32, _message: &[u8]) {}

pub fn abort(_code: c_int, line: &CStr) -> ! {
    unsafe extern "C" {
        safe fn abort() -> !;
    }
    warn(line);
    abort()
}

pub fn warn(line: &CStr) {
    PRINT.get().inspect(|(print, context)| print(*context, line.as_ptr()));
}

/// The program describes its control of other cores, and keeps its images, itself.
pub const CORES: Option<&dyn moc_hal::Cores> = None;

pub fn images() -> &'static [u8] {
    &[]
}

pub fn can_mask(hal: &Hal) -> bool {
    hal.mask.is_some() && hal.unmask.is_some()
}

/// A number that differs between tasks.
pub fn thread() -> usize {
    STARTED.get().map_or(0, Lock::task)
}

/// A port that has a lock is there to be used by several tasks, whatever the program asks for.
pub fn lock(_is_wanted: bool) -> Option<&'static dyn Lock> {
    STARTED.get().filter(|hal| hal.lock.is_some()).map(|hal| hal as _)
}

/// The port's `mask` keeps a handler apart from the tasks.
pub fn as_handler(send: impl FnOnce() -> Result) -> Result {
    send()
}

/// See `moc_wake`.
pub fn wake() {
    let Some(hal) = STARTED.get() else { return };
    if let Some(handler) = hal.masked(|| HANDLER.get()) {
        handler.rung();
    }
    // Until then no task sleeps, and start-up may be half done.
    if tasks::is_shared() {
        hal.masked(|| sleepers::ring(|task| _ = hal.wake.inspect(|wake| wake(hal.context, task))));
    }
}

impl Hal {
    /// How this core gets at the memory of `owner`.
    #[inline(always)]
    fn reach(&self, owner: usize) -> Reach {
        match moc_hal::Hal::dma(self) {
            Some(engine) if owner != self.rank as usize => engine.reach(),
            _ => Reach::CPU,
        }
    }

    fn doze(&self, deadline: Deadline) {
        let ticks = deadline.ticks_left(self.now()).unwrap_or(u64::MAX);
        self.sleep.inspect(|sleep| sleep(self.context, ticks));
    }
}

impl Lock for Hal {
    fn task(&self) -> usize {
        self.task.map_or(0, |task| task(self.context))
    }

    fn lock(&self) {
        self.lock.inspect(|lock| lock(self.context));
    }

    fn unlock(&self) {
        self.unlock.inspect(|unlock| unlock(self.context));
    }
}

impl Clock for Hal {
    fn now(&self) -> u64 {
        self.now.map_or(0, |now| now(self.context))
    }

    fn ticks_per_second(&self) -> u32 {
        self.ticks_per_second
    }
}

impl Doorbell for Hal {
    const SWITCHES_TASKS: bool = true;

    #[inline]
    fn ring(&self, peer: usize) {
        if let Some(ring) = self.ring {
            self.fence(Fence::Full);
            ring(self.context, peer as u32);
        }
    }

    fn sleep(&self, deadline: Deadline) {
        if tasks::is_shared() {
            let sleeper = Sleeper::new(Lock::task(self));
            // SAFETY: it leaves below.
            if self.masked(|| unsafe { sleeper.join() }) {
                tasks::meanwhile(&mut || self.doze(deadline));
                self.masked(|| sleeper.leave());
            }
        } else {
            self.doze(deadline);
        }
        self.fence(Fence::Full);
    }

    fn arm(&self) {
        if tasks::is_shared() {
            self.masked(sleepers::arm);
            self.fence(Fence::Full);
        }
    }

    fn spin(&self, _round: u32) -> bool {
        tasks::meanwhile(&mut || {});
        false
    }

    fn on_ring(&self, handler: &'static dyn RingHandler) {
        // A new handler answers for the rings that were taken before it came.
        if can_mask(self) && self.masked(|| HANDLER.replace(Some(handler))).is_none() {
            handler.rung();
        }
    }
}

// SAFETY: the struct is a private copy, and `moc.h` passes the trait's duties on to its author.
unsafe impl moc_hal::Hal for Hal {
    type Dma = Engine;

    #[inline(always)]
    fn rank(&self) -> usize {
        self.rank as usize
    }

    #[inline(always)]
    fn ranks(&self) -> usize {
        self.ranks as usize
    }

    #[inline(always)]
    fn window(&self, owner: usize) -> Region {
        let len = self.window_bytes;
        Region { base: self.shared + owner * len, len, reach: self.reach(owner) }
    }

    #[inline(always)]
    fn region(&self, owner: usize, index: usize) -> Option<Region> {
        let (base, len) = (self.lendable, self.lendable_bytes);
        (index == 0 && len != 0).then_some(Region { base, len, reach: self.reach(owner) })
    }

    fn opens_regions(&self) -> bool {
        OPEN && self.lendable_bytes != 0
    }

    #[inline(always)]
    fn dma(&self) -> Option<&Engine> {
        (DMA && self.dma.is_given()).then_some(&self.dma)
    }

    /// The program may be a Linux process, whose peers are outside its cluster.
    #[inline(always)]
    fn fence(&self, fence: Fence) {
        moc_hal::barrier::fence(fence);
    }

    fn cache_line(&self) -> usize {
        if CACHE { self.cache_line.max(1) } else { 1 }
    }

    #[inline(always)]
    fn clean(&self, address: usize, len: usize) {
        self.clean.filter(|_| CACHE).inspect(|clean| clean(self.context, address, len));
    }

    #[inline(always)]
    unsafe fn invalidate(&self, address: usize, len: usize) {
        self.invalidate
            .filter(|_| CACHE)
            .inspect(|invalidate| invalidate(self.context, address, len));
    }
}

// SAFETY: interrupt sends and the ring's handler are enabled only if `can_mask`, and `moc.h` says what masking must do.
unsafe impl Mask for Hal {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        let before = self.mask.map_or(0, |mask| mask(self.context));
        let result = run();
        self.unmask.inspect(|unmask| unmask(self.context, before));
        result
    }
}
