//! A chip that C code describes in a `moc_hal`.

use core::cell::{Cell, UnsafeCell};
use core::ffi::{CStr, c_char, c_int, c_void};
use core::mem::MaybeUninit;

use moc_hal::{Clock, Deadline, Doorbell, Interrupts, NoDma, Reach, Region};
use moc_kernel::StartError;

use crate::error::{Class, Error, Result, require};
use crate::ffi::Global;

use crate::{Communicator, Kernel};

const VERSION: u32 = 1;

type Context = *mut c_void;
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
    print: Option<extern "C" fn(Context, *const c_char)>,
}

static DESCRIBED: Global<Cell<Option<Hal>>> = Global(Cell::new(None));

pub fn start(hal: *const c_void) -> Result<&'static Communicator> {
    type Place<T> = Global<UnsafeCell<MaybeUninit<T>>>;
    static KERNEL: Place<Kernel> = Global(UnsafeCell::new(MaybeUninit::uninit()));
    static WORLD: Place<Communicator> = Global(UnsafeCell::new(MaybeUninit::uninit()));

    require(!hal.is_null(), Class::Arg, "this build knows no board: give moc_start a moc_hal")?;
    // SAFETY: every version of the struct starts with these two.
    let [size, version] = unsafe { hal.cast::<[u32; 2]>().read() };
    let known = version == VERSION && size as usize >= size_of::<Hal>();
    require(known, Class::Arg, "the moc_hal's size or version is not this library's")?;
    // SAFETY: the struct is at least that long, and all bit patterns are valid.
    let hal = unsafe { hal.cast::<Hal>().read() };
    DESCRIBED.set(Some(hal));
    require(
        hal.now.is_some() && hal.ticks_per_second != 0,
        Class::Arg,
        "the moc_hal has no clock",
    )?;
    require(hal.shared != 0, Class::Arg, "the moc_hal has no shared memory")?;
    let whole_words = (hal.lendable | hal.lendable_bytes | hal.window_bytes).is_multiple_of(4);
    require(whole_words, Class::Arg, "the moc_hal's memory is not in whole words")?;
    let kept = hal.cache_line <= 1 || hal.clean.is_some() && hal.invalidate.is_some();
    require(kept, Class::Arg, "a moc_hal with a cache needs clean and invalidate")?;
    // SAFETY: the caller comes here only until a start has succeeded, so nothing refers to these.
    let (kernel, world) = unsafe { (&mut *KERNEL.get(), &mut *WORLD.get()) };
    Ok(world.write(Kernel::start(kernel, hal).map_err(refusal)?))
}

fn refusal(error: StartError) -> Error {
    let cause = match error {
        StartError::Ranks { .. } => "the moc_hal's rank or ranks is beyond MOC_MPI_RANKS",
        StartError::WindowTooSmall { .. } => "window_bytes is less than moc_window_bytes() gives",
        StartError::LineTooSmall { .. } => "cache_line is more than MOC_MPI_LINE",
        _ => "the windows are not aligned to MOC_MPI_LINE",
    };
    Error::Call(Class::Arg, cause)
}

/// Only the tool knows what the other ranks run.
pub const BESIDE_RUST: bool = false;

/// Waits until no rank needs anything more of this one.
pub fn finish(world: &Communicator) -> Result {
    Ok(world.barrier(Deadline::NEVER)?)
}

pub fn abort(_code: c_int, line: &CStr) -> ! {
    unsafe extern "C" {
        safe fn abort() -> !;
    }
    if let Some(Hal { print: Some(print), context, .. }) = DESCRIBED.get() {
        print(context, line.as_ptr());
    }
    abort()
}

#[cfg(target_os = "none")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    crate::error::fatal(
        Class::Other as c_int,
        format_args!("the MPI library found a fault of its own"),
    )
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
    DESCRIBED.get().and_then(|hal| Some(hal.task?(hal.context))).unwrap_or(0)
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
    #[inline]
    fn ring(&self, peer: usize) {
        if let Some(ring) = self.ring {
            core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
            ring(self.context, peer as u32);
        }
    }

    fn sleep(&self, deadline: Deadline) {
        if let Some(sleep) = self.sleep {
            sleep(self.context, deadline.ticks_left(self.now()).unwrap_or(u64::MAX));
            core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
        }
    }
}

// SAFETY: the struct is a private copy, and `moc.h` passes the trait's duties on to its author.
unsafe impl moc_hal::Hal for Hal {
    type Dma = NoDma;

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
        Region { base: self.shared + owner * len, len, reach: Reach::CPU }
    }

    #[inline(always)]
    fn region(&self, _owner: usize, index: usize) -> Option<Region> {
        let (base, len) = (self.lendable, self.lendable_bytes);
        (index == 0 && len != 0).then_some(Region { base, len, reach: Reach::CPU })
    }

    fn cache_line(&self) -> usize {
        self.cache_line.max(1)
    }

    #[inline(always)]
    fn clean(&self, address: usize, len: usize) {
        self.clean.inspect(|clean| clean(self.context, address, len));
    }

    #[inline(always)]
    unsafe fn invalidate(&self, address: usize, len: usize) {
        self.invalidate.inspect(|invalidate| invalidate(self.context, address, len));
    }
}

// SAFETY: interrupt sends are enabled only if `can_mask`, and `moc.h` says what masking must do.
unsafe impl Interrupts for Hal {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        let before = self.mask.map_or(0, |mask| mask(self.context));
        let result = run();
        self.unmask.inspect(|unmask| unmask(self.context, before));
        result
    }
}
