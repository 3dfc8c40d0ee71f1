//! A rank's start and end.

use core::cell::{Cell, UnsafeCell};
use core::fmt;
use core::mem::MaybeUninit;

use moc_board::report::{self, Kind};
use moc_board::{Board, Needs, given};
use moc_kernel::{Capacity, Cause, Config, Deadline, Error, Kernel, Settings};

use crate::board::{Current, tell};
use crate::mask::{Mask, masked};
use crate::port::{Hal, MOST_RANKS, World, report_observations};

/// What a program may return.
pub trait Outcome {
    /// The rank's exit status: 0 for success.
    fn status(self) -> u8;
}

impl Outcome for () {
    fn status(self) -> u8 {
        0
    }
}

impl Outcome for u8 {
    fn status(self) -> u8 {
        self
    }
}

/// An error ends the run with its text and status 1.
impl<T: Outcome, E: fmt::Display> Outcome for Result<T, E> {
    fn status(self) -> u8 {
        self.map_or_else(|error| fail(1, format_args!("failed: {error}")), T::status)
    }
}

trait Flush {
    fn flush(&self) -> Result<(), Error>;
}

impl<C: Config> Flush for World<C> {
    fn flush(&self) -> Result<(), Error> {
        tell(Kind::Flushing, &[]);
        loop {
            match self.kernel().flush_to_stop(Deadline::NEVER) {
                // Its receiver chose not to have it, which fails no run.
                Err(Error::Discarded { .. }) => {}
                result => return result,
            }
        }
    }
}

/// Waits until this rank's messages have been received, for a program that sends no more.
pub fn flush_and_go_on<C: Config>(world: &World<C>) -> Result<(), Error> {
    let flushed = world.flush();
    tell(Kind::Flushed, &[]);
    flushed
}

/// The rank's kernel, and the context that may use it.
struct Started {
    claimed: Cell<bool>,
    world: Cell<Option<(&'static dyn Flush, Context)>>,
}

// SAFETY: the cells are used under the mask, and `exit` uses the world only in its own context.
unsafe impl Sync for Started {}

static STARTED: Started = Started { claimed: Cell::new(false), world: Cell::new(None) };

/// Tells the main code from an interrupt handler, which runs masked, and from another thread.
#[derive(Clone, Copy, PartialEq)]
struct Context {
    unmasked: bool,
    thread: usize,
}

impl Context {
    fn current() -> Self {
        #[cfg(not(target_os = "none"))]
        let thread = {
            std::thread_local!(static PLACE: u8 = const { 0 });
            PLACE.with(|place| core::ptr::from_ref(place) as usize)
        };
        #[cfg(target_os = "none")]
        let thread = 0;
        Self { unmasked: Mask::new().outermost, thread }
    }
}

/// The static home of a rank's kernel.
pub struct Storage<C: Config + 'static> {
    kernel: UnsafeCell<MaybeUninit<Kernel<C, Hal>>>,
    world: UnsafeCell<MaybeUninit<World<C>>>,
}

// SAFETY: only the first call of `start` gets at the fields.
unsafe impl<C: Config> Sync for Storage<C> {}

impl<C: Config> Storage<C> {
    /// Storage that takes no room in the image.
    #[allow(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        Self {
            kernel: UnsafeCell::new(MaybeUninit::uninit()),
            world: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    /// Starts the kernel, or ends the run.
    pub fn start(&'static self) -> &'static World<C> {
        if masked(|| STARTED.claimed.replace(true)) {
            fail(1, format_args!("started its kernel twice"));
        }
        // SAFETY: the claim lets only one call come here in each boot.
        let (hal, kernel, world) = unsafe {
            let hal = Current::start(needs::<C>(Current::ranks()));
            (hal, &mut *self.kernel.get(), &mut *self.world.get())
        };
        #[cfg(feature = "stats")]
        let hal = crate::observe::Observed(hal);
        let world = match Kernel::start(kernel, hal) {
            Ok(started) => &*world.write(started),
            Err(error) => fail(1, format_args!("cannot start its kernel: {error}")),
        };
        if C::ANNEX > Cause::BYTES && Current::rank() != 0 {
            crate::crash::supervise(world.kernel().hal());
        }
        let context = Context::current();
        masked(|| STARTED.world.set(Some((world, context))));
        world
    }
}

/// The body of `main`.
pub fn launch<C: Config>(rank_main: fn() -> !) -> ! {
    Current::launch(rank_main, needs::<C>)
}

/// The bytes of window among the most ranks that both the configuration and the board allow.
pub const fn longest_window<C: Config>() -> usize {
    let most = if C::Ranks::N < MOST_RANKS { C::Ranks::N } else { MOST_RANKS };
    moc_kernel::window_bytes::<C>(most)
}

fn needs<C: Config>(ranks: usize) -> Needs {
    // The image has no room for more, and the kernel refuses to start with more.
    let ranks = ranks.min(C::Ranks::N);
    Needs { window_bytes: moc_kernel::window_bytes::<C>(ranks).max(given::window()), line: C::LINE }
}

/// What the tool reads from a program that is to run beside others: the window that it needs, and
/// the settings that a C program inherits.
pub type Record = [u32; 1 + Settings::INHERITED];

/// That record, for configuration `C`.
pub const fn settings<C: Config>() -> Record {
    let (mut record, mut at) = ([longest_window::<C>() as u32; 1 + Settings::INHERITED], 0);
    while at < Settings::INHERITED {
        record[1 + at] = Settings::inherited::<C>()[at].1;
        at += 1;
    }
    record
}

/// Ends this rank. With status 0 it first waits until its messages have been received, unless it
/// is called from an interrupt handler; any other status fails the run.
pub fn exit(status: u8) -> ! {
    if let Some((world, context)) = masked(|| STARTED.world.take())
        && status == 0
        && context == Context::current()
    {
        report_observations();
        if let Err(error) = world.flush() {
            fail(1, format_args!("could not deliver its last messages: {error}"));
        }
    }
    report_observations();
    tell(Kind::Exit, &[status]);
    Current::halt(status)
}

/// Ends every rank at once, and makes `status` the tool's own.
pub fn abort(status: u8) -> ! {
    report_observations();
    tell(Kind::Abort, &[status]);
    Current::halt(status)
}

/// Starts this rank's program again with fresh statics, as a watchdog would. Nothing is flushed,
/// and the other ranks run on.
pub fn reboot() -> ! {
    report_observations();
    Current::reboot()
}

/// Ends the run. The cause goes on from "rank 3 ".
pub(crate) fn fail(status: u8, cause: fmt::Arguments<'_>) -> ! {
    Current::mask();
    report_observations();
    report::abort(Current::rank(), status, cause, Current::report);
    Current::halt(status)
}
