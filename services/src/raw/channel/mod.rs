//! A channel: a ring of slots and a count of messages sent in its sender's annex, and a count of
//! those taken in its receiver's.
//!
//! Handlers and tasks may share an end. Each claims or finds a slot under the mask, copies outside
//! it, and commits under it again.

pub(super) mod receiver;
pub(super) mod sender;

pub use self::receiver::Receiver;
pub use self::sender::{Sender, WhenFull};
use crate::format::{Lengths, Shape, binding, frame};

/// In a sender's binding the count of messages sent, and in a receiver's of those taken.
pub(super) const COUNT: usize = binding::ROLE;
/// In a sender's binding: 0 once it has waited, and so wants a ring for each message that is taken.
pub(super) const UNWANTED: usize = binding::ROLE + 4;

/// Where the slot after `slot` is in the body of a sender with this shape and these lengths. They are
/// used from the last to the first, which spares most messages a multiplication.
pub(super) fn slot_after(slot: u32, shape: Shape, lengths: Lengths) -> u32 {
    let len = frame(lengths.message()) as u32;
    if slot == 0 { len * (shape.depth() as u32 - 1) } else { slot - len }
}
