//! Configurations to start from.

use moc_kernel::{Config, Count, Standard};

/// [`Standard`] with an annex of 3,200 bytes, and with restarts acknowledged unasked.
///
/// A program links the code for tagged messages only if it makes a tagged call, and `progress`
/// counts as one. Until its first, a rank leaves such messages in their envelopes and answers no
/// request to cancel one.
#[derive(Debug)]
pub struct Services<const RANKS: usize>;

impl<const RANKS: usize> Config for Services<RANKS> {
    moc_kernel::__settings!(counts_of(Standard<RANKS>));
    const RELINKS: bool = true;
    const ANNEX: usize = 3200;
}

/// [`Services`] with no tables for tagged messages, for a product that uses only the services.
/// A tagged call or a collective fails the build:
///
/// ```compile_fail,E0080
/// use moc_kernel::Deadline;
///
/// moc_host::run_threads_with::<moc_services::ServicesOnly<2>, _>(2, |world| {
///     world.barrier(Deadline::NEVER).unwrap();
/// });
/// ```
#[derive(Debug)]
pub struct ServicesOnly<const RANKS: usize>;

impl<const RANKS: usize> Config for ServicesOnly<RANKS> {
    type Ranks = Count<RANKS>;
    type InlineWords = Count<0>;
    type Ids = Count<0, 0>;
    type Receives = Count<0>;
    type Blocks = Count<0>;
    type ContextWords = Count<0>;
    type ScratchBytes = Count<0>;
    const PIECE: usize = 0;
    const ARENA: usize = 0;
    const STAGED: usize = 0;
    const RELINKS: bool = true;
    const ANNEX: usize = Services::<RANKS>::ANNEX;
}
