//! Typed communication between the cores of one chip: channels, calls, latest values, streams,
//! frames and logs, with supervision and spawn.
//!
//! Each core, or *rank*, makes a [`Node`] and declares on it, by name, what it offers and what it
//! uses. Here two threads of a PC stand in for the cores, and one calls the other:
//!
//! ```
//! use moc_kernel::Deadline;
//! use moc_services::{Node, Services, endpoint};
//!
//! endpoint!(Square: u16 => u32);
//!
//! moc_host::run_threads_with::<Services<2>, _>(2, |world| {
//!     let node = Node::new(world);
//!     if world.rank().index() == 0 {
//!         let square = node.client::<Square>().unwrap();
//!         assert_eq!(square.call(&12, Deadline::NEVER), Ok(144));
//!     } else {
//!         let (number, caller) = node.server::<Square>().unwrap().next(Deadline::NEVER).unwrap();
//!         caller.reply(&u32::from(number).pow(2));
//!     }
//! });
//! ```
//!
//! Nothing allocates, panics or uses a static. Each service has room of its own, so none can hold
//! up another. The manual's page for this crate is `docs/services.md`.
#![cfg_attr(not(test), no_std)]

#[allow(unsafe_code)]
mod bind;
#[allow(unsafe_code)]
mod code;
#[allow(unsafe_code)]
mod crash;
mod describe;
#[allow(unsafe_code)]
mod directory;
mod encoder;
#[allow(unsafe_code)]
mod entry;
mod error;
mod fingerprint;
mod format;
#[cfg(feature = "defmt")]
#[allow(unsafe_code)]
mod logger;
mod message;
mod node;
mod payload;
mod places;
mod preset;
mod queue;
#[doc(hidden)]
pub mod raw;
#[allow(unsafe_code)]
mod room;
#[allow(unsafe_code)]
mod spawn;
mod typed;
mod wait;
mod watch;
#[allow(unsafe_code)]
mod words;

pub use heapless;
pub use moc_derive::Message;
pub use moc_kernel::{Cause, Registers};

pub use crate::crash::{Crash, Crashes, report_fault, report_panic};
pub use crate::error::{CallError, Error, Name};
#[cfg(feature = "defmt")]
pub use crate::logger::Logger;
pub use crate::message::{Message, Plain};
pub use crate::node::{Node, Ready};
pub use crate::payload::Payload;
pub use crate::preset::{Services, ServicesOnly};
#[doc(inline)]
pub use crate::raw::{WhenFull, WhenSlow};
pub use crate::spawn::Header as ImageHeader;
pub use crate::spawn::{Loader, SpawnError, Supervisor, find_image};
pub use crate::typed::{
    Client, Endpoint, Frame, FrameMut, FrameReceiver, FrameSender, Item, Listener, LogReader,
    LogWriter, LongClient, LongEndpoint, LongReceiver, LongResponder, LongSender, LongServer,
    Masked, Publisher, Reading, Receiver, Reserve, Responder, Sender, Server, Stream, Subscriber,
};
pub use crate::watch::{Event, Heartbeats, Watch};

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use postcard::experimental::max_size::MaxSize;
    pub use postcard_schema::{Schema, schema};
    pub use serde_big_array::BigArray;
    pub use {bytemuck, serde};

    pub use crate::describe::Text;
    pub use crate::encoder::Encoder;
    pub use crate::payload::{Field, ReadField, WriteField, of_variants, plain_size, sum};

    /// A function that gives `Output`.
    pub trait Returns {
        type Output;
    }

    impl<T> Returns for fn(&'static ()) -> T {
        type Output = T;
    }
}

/// Keeps the manual's samples true.
#[cfg(doctest)]
#[doc = include_str!("../../docs/guide.md")]
#[doc = include_str!("../../docs/messages.md")]
#[doc = include_str!("../../docs/services.md")]
struct Manual;

/// What has to fail the build. Each case differs in one place from this, which builds.
///
/// ```
/// #[derive(moc_services::Message)]
/// struct Speed { #[serde(rename = "speed")] rpm: u16 }
/// moc_kernel::config!(struct Config: moc_services::Services<2> { ANNEX: 1024 });
/// moc_host::run_threads_with::<Config, _>(2, |world| {
///     let node = moc_services::Node::new(world);
///     node.publisher::<moc_services::Plain<[u8; 200]>>("picture").unwrap();
/// });
/// ```
///
/// ```compile_fail
/// #[derive(moc_services::Message)]
/// struct Speed { #[serde(with = "postcard::fixint::le")] rpm: u16 }
/// ```
///
/// ```compile_fail
/// #[derive(moc_services::Message)]
/// struct Speed { #[serde(skip)] rpm: u16 }
/// ```
///
/// ```compile_fail,E0277
/// #[derive(moc_services::Message)]
/// struct Speed { rpm: usize }
/// ```
///
/// ```compile_fail,E0080
/// moc_kernel::config!(struct Config: moc_services::Services<2> { ANNEX: 1024 });
/// moc_host::run_threads_with::<Config, _>(2, |world| {
///     let node = moc_services::Node::new(world);
///     node.publisher::<moc_services::Plain<[u8; 400]>>("picture").unwrap();
/// });
/// ```
#[cfg(doctest)]
struct Refusals;
