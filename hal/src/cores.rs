//! Stopping, loading and starting another core.

use core::fmt;
use core::ops::Range;

/// What a core can be loaded with. An image must have been made for all of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    /// The board's name, of at most 16 bytes.
    pub board: &'static str,
    /// A number that differs between memory maps that do not go together.
    pub layout: u32,
    /// The addresses that a program may fill, as that core sees them.
    pub memory: Range<u32>,
}

/// A program that has been loaded whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Program {
    /// Where it starts: on a Cortex-M, the address of its vector table.
    pub entry: u32,
    /// The checksum of its image, which names it.
    pub checksum: u32,
}

/// Why a core did not do as it was told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum CoreError {
    /// This core does not control that one.
    NotControlled,
    /// It has not stopped. A chip that cannot reset one core needs it to take an interrupt.
    /// It may be about to, and a second stop then succeeds.
    Unresponsive,
    /// It has to be stopped first.
    Running,
    /// Its last load was not finished, so it has nothing to start.
    NoProgram,
    /// Its memory could not be written.
    Unwritable,
}

impl fmt::Display for CoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotControlled => "this core does not control that one",
            Self::Unresponsive => "the core has not stopped",
            Self::Running => "the core has not been stopped",
            Self::NoProgram => "the core has no whole program",
            Self::Unwritable => "the core's memory cannot be written",
        })
    }
}

impl core::error::Error for CoreError {}

/// One core's control over others. `moc-services` checks images and calls these in order.
///
/// Safe code cannot have a core jump to an address of its choice:
///
/// ```compile_fail,E0133
/// fn jump(cores: impl moc_hal::Cores) {
///     let _ = cores.start(1, Some(moc_hal::Program { entry: 0x1234, checksum: 0 }));
/// }
/// ```
pub trait Cores {
    /// What `rank` can be loaded with, if this core controls it.
    fn slot(&self, rank: usize) -> Option<Slot>;

    /// Parks `rank`, whatever it is doing, and keeps the [reset contract](crate::Hal#safety) for it:
    /// its DMA is stopped, its cache dropped and its incarnation voided. It waits a bounded time.
    fn stop(&self, rank: usize) -> Result<(), CoreError>;

    /// For a chip on which a stop takes time: asks `rank` to park and does not wait, or with `false`
    /// takes that back. Once it [`is_stopping`](Self::is_stopping) no more, [`stop`](Self::stop) is quick.
    fn request_stop(&self, rank: usize, is_wanted: bool) {
        let _ = (rank, is_wanted);
    }

    /// Whether `rank` has yet to obey that request.
    fn is_stopping(&self, rank: usize) -> bool {
        let _ = rank;
        false
    }

    /// Writes part of a program into the slot of a parked `rank`, whose old program is then gone.
    /// The parts come in order, and have any length.
    ///
    /// # Safety
    ///
    /// [`stop`](Self::stop) has parked `rank`, and the bytes lie in its [`Slot::memory`].
    unsafe fn load(&self, rank: usize, address: u32, bytes: &[u8]) -> Result<(), CoreError>;

    /// Starts a parked `rank` with the `program` just loaded, or else with the one that it had.
    ///
    /// # Safety
    ///
    /// [`stop`](Self::stop) has parked `rank`. Any `program` is that of an image which was made for
    /// its slot, and all of which has been loaded since.
    unsafe fn start(&self, rank: usize, program: Option<Program>) -> Result<(), CoreError>;
}

impl<P: Cores + ?Sized> Cores for &P {
    fn slot(&self, rank: usize) -> Option<Slot> {
        (**self).slot(rank)
    }

    fn stop(&self, rank: usize) -> Result<(), CoreError> {
        (**self).stop(rank)
    }

    fn request_stop(&self, rank: usize, is_wanted: bool) {
        (**self).request_stop(rank, is_wanted);
    }

    fn is_stopping(&self, rank: usize) -> bool {
        (**self).is_stopping(rank)
    }

    unsafe fn load(&self, rank: usize, address: u32, bytes: &[u8]) -> Result<(), CoreError> {
        // SAFETY: it is the same call, on the same cores.
        unsafe { (**self).load(rank, address, bytes) }
    }

    unsafe fn start(&self, rank: usize, program: Option<Program>) -> Result<(), CoreError> {
        // SAFETY: it is the same call, on the same cores.
        unsafe { (**self).start(rank, program) }
    }
}
