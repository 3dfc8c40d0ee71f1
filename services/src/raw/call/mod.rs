//! A call: a request in one of its client's slots, and a reply in the same one of its server's.
//!
//! A *ticket* is an even number, new for each call, under which both are published. The client
//! withdraws a call by making its ticket odd. Handlers make no calls, so nothing here is masked.

pub(super) mod client;
pub(super) mod server;

pub use self::client::{Call, Client};
pub use self::server::{Server, Ticket};
use crate::format::{Lengths, Shape, binding, frame};

/// In a client's binding the low bits of its last ticket, above a bit for each slot that was in use with
/// that. In a server's, the last such word with which it found no other call waiting. While they are
/// equal, the server need not look at the slots.
pub(super) const NEWEST: usize = binding::ROLE;

/// That word. It is even, and so never what a binding starts with.
fn newest(ticket: u32, slots: u8) -> u32 {
    ticket << 8 | u32::from(slots) << 1
}

/// In a client's binding the ticket of a slot, and in a server's the last that it has taken there.
pub(super) fn ticket_at(slot: usize) -> usize {
    NEWEST + 4 + 4 * slot
}

/// In the binding of a server with this shape and these lengths: the ticket that it last answered in a
/// slot, and the frame of that reply.
fn reply_at(shape: Shape, lengths: Lengths, slot: usize) -> (usize, usize) {
    (ticket_at(shape.depth() + slot), ticket_at(2 * shape.depth()) + slot * frame(lengths.reply()))
}
