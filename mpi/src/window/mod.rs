//! One-sided communication.
//!
//! An origin does for itself whatever it can reach: a put or a get is a copy or a DMA transfer, and a
//! lock is a place in a [`queue`] in the target's memory. For the rest it sends [`order`]s, which the
//! target's [`server`] carries out within any call of the library. The server stands in the same
//! queues for its clients, so the two ways mix.

mod access;
mod attached;
mod client;
mod create;
mod epoch;
mod order;
mod queue;
mod reach;
#[cfg_attr(all(feature = "rt", not(target_os = "none")), path = "segment_mapped.rs")]
mod segment;
mod server;
mod state;
mod update;

pub use self::access::Access;
pub use self::create::{Plan, create, free};
pub use self::segment::sharing_group;
pub use self::state::{Flavour, NULL, Window};
pub use self::update::Update;
