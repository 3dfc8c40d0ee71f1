//! The services' protocols, on bytes. Each function is one check, which never waits.
//!
//! This is the C library's way in, and may change in any release.
#![allow(missing_docs)]

mod call;
mod channel;
#[allow(unsafe_code)]
mod frames;
mod grace;
mod latest;
mod log;
mod long;
mod ready;
mod stream;

pub use self::call::{Call, Client, Server, Ticket};
pub use self::channel::{Receiver, Sender, WhenFull};
pub use self::frames::{Frame, FrameReceiver, FrameSender};
pub use self::latest::{Publisher, Seen, Subscriber};
pub use self::log::{LogReader, LogWriter};
pub use self::long::{
    Assembly, Exchange, Inbox, LongClient, LongReceiver, LongSender, LongServer, Outgoing, Reply,
    Request,
};
pub use self::stream::{Heard, Listener, Stream, WhenSlow};
pub use crate::code::{Code, Outcome};
pub use crate::directory::Named;
pub use crate::encoder::Encoder;
pub use crate::format::LONGEST_MESSAGE;
pub use crate::room::{Bytes, Room};
pub use crate::wait::{Wait, block};

/// Safe code cannot take a rank to a kernel that does not have it.
///
/// ```compile_fail,E0599
/// moc_services::raw::Ticket::default();
/// ```
///
/// ```compile_fail,E0133
/// moc_services::raw::Ticket::new();
/// ```
///
/// ```compile_fail,E0599
/// moc_services::raw::Seen::default();
/// ```
///
/// ```compile_fail,E0133
/// moc_services::raw::Seen::new();
/// ```
///
/// ```compile_fail,E0599
/// moc_services::raw::Inbox::default();
/// ```
///
/// ```compile_fail,E0133
/// moc_services::raw::Inbox::new();
/// ```
///
/// ```compile_fail,E0599
/// moc_services::raw::Request::default();
/// ```
///
/// ```compile_fail,E0133
/// moc_services::raw::Request::new();
/// ```
///
/// Nor can it give a long end the entry of another role or kernel.
///
/// ```compile_fail,E0616
/// fn change(one: &mut moc_services::raw::LongSender, other: moc_services::raw::LongSender) { one.pieces = other.pieces }
/// ```
///
/// ```compile_fail,E0616
/// fn change(one: &mut moc_services::raw::LongReceiver, other: moc_services::raw::LongReceiver) { one.pieces = other.pieces }
/// ```
///
/// ```compile_fail,E0616
/// fn change(one: &mut moc_services::raw::LongClient, other: moc_services::raw::LongClient) { one.pieces = other.pieces }
/// ```
///
/// ```compile_fail,E0616
/// fn change(one: &mut moc_services::raw::LongServer, other: moc_services::raw::LongServer) { one.pieces = other.pieces }
/// ```
#[cfg(doctest)]
struct Refusals;
