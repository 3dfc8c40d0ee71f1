//! A short time in which an end waits for a rank that may be about to start.

use moc_hal::{Clock, Deadline};

use crate::words::Own;

/// A grace is one word: 0 before it has begun, this afterwards, and else the low bits of its last tick.
const OVER: u32 = 1;

/// The end of the grace in the word at `offset`, which lasts `whole` ticks from the first call. Once it
/// has passed, or is not `wanted`, it is over.
pub fn end_of<H: moc_hal::Interrupts>(
    own: Own<'_, H>,
    offset: usize,
    (clock, whole): (&impl Clock, u32),
    is_wanted: impl FnOnce() -> bool,
) -> Option<Deadline> {
    let now = clock.now();
    if own.get(offset) == 0 {
        own.keep(offset, (now as u32).wrapping_add(whole).max(OVER + 1));
    }
    let left = own.get(offset).wrapping_sub(now as u32);
    if !is_wanted() || own.get(offset) == OVER || !(1..=whole.saturating_add(2)).contains(&left) {
        own.update(offset, OVER);
        return None;
    }
    Some(Deadline::at(now.wrapping_add(left.into())))
}
