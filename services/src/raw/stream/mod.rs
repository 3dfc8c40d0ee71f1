//! A stream: a ring of events in its publisher's annex, which each listener reads at its own pace.
//!
//! The publisher counts an event as begun before it writes the slot, so a listener knows when it has been
//! overtaken. For a publisher that waits, each rank shows how far its slowest listener has come.

mod listener;
mod publisher;

pub use self::listener::{Heard, Listener};
pub use self::publisher::{Stream, WhenSlow};
use crate::format::entry::{NOTES, STATE};
use crate::format::{binding, frame};

/// In a publisher's body: the counts of events that are whole and that are begun, and whether it has waited.
const SENT: usize = 0;
const BEGUN: usize = 4;
const HAS_WAITED: usize = 8;

/// In its bindings: the first event that is for that rank, and the boot that it last saw there, or 0.
/// What was published before a boot was lost is not for the next.
const FLOOR: usize = binding::LASTING;
const FLOOR_BOOT: usize = binding::LASTING + 4;

/// In a listener's binding: the first count, plus how far the rank's slowest is past the floor.
const SLOWEST: usize = binding::ROLE;
/// In a binding of either: a word that stays the first count.
const FIRST_COUNT: usize = binding::ROLE + 4;
/// In a listener's state: a bit for each that the rank has.
const LISTENERS: usize = STATE;

/// Where the event of that number is in the body. The depth is a power of two, so the count may wrap.
fn slot_at(number: u32, depth: u32, longest: usize) -> usize {
    NOTES + (number & depth.wrapping_sub(1)) as usize * frame(longest)
}
