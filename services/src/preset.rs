//! A configuration to start from.

use moc_kernel::{Config, Standard};

/// [`Standard`] with an annex of 2 KiB, and with restarts acknowledged unasked.
#[derive(Debug)]
pub struct Services<const RANKS: usize>;

impl<const RANKS: usize> Config for Services<RANKS> {
    type Ranks = <Standard<RANKS> as Config>::Ranks;
    type InlineWords = <Standard<RANKS> as Config>::InlineWords;
    type Ids = <Standard<RANKS> as Config>::Ids;
    type Unmatched = <Standard<RANKS> as Config>::Unmatched;
    type Receives = <Standard<RANKS> as Config>::Receives;
    type Blocks = <Standard<RANKS> as Config>::Blocks;
    type ContextWords = <Standard<RANKS> as Config>::ContextWords;
    type ScratchBytes = <Standard<RANKS> as Config>::ScratchBytes;
    const RELINKS: bool = true;
    const ANNEX: usize = 2048;
}
