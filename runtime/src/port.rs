//! The kernel's port on this board, and the types that follow from it.

use moc_board::Board;

use crate::board::Current;
#[cfg(feature = "stats")]
use crate::observe;

/// The board's name, as `--board` takes it.
pub const BOARD: &str = Current::NAME;

/// The most ranks that the board can run.
pub const MOST_RANKS: usize = Current::MOST_RANKS;

/// The board's port of the kernel.
#[cfg(not(feature = "stats"))]
pub type Hal = <Current as Board>::Hal;

/// The board's port of the kernel, with a listener for the kernel's events.
#[cfg(feature = "stats")]
pub type Hal = observe::Observed<<Current as Board>::Hal>;

/// The configuration of a program that names none.
pub type DefaultConfig = moc_kernel::Standard<MOST_RANKS>;

/// The communicator of all ranks.
pub type World<C = DefaultConfig> = moc_kernel::Communicator<C, Hal>;

pub(crate) fn report_observations() {
    #[cfg(feature = "stats")]
    observe::report();
}
