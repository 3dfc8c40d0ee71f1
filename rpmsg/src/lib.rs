//! RPMsg and ICMsg, for firmware whose peer is not MOC: Linux with remoteproc, OpenAMP, RPMsg-Lite or Zephyr.
//! Nothing allocates or panics, and no word of the peer's is trusted.
#![no_std]

mod endpoint;
mod error;
mod icmsg;
#[allow(unsafe_code)]
mod in_place;
mod layout;
mod link;
#[allow(unsafe_code)]
mod memory;
mod name;
mod stream;
#[allow(unsafe_code)]
mod table;
mod trace;
#[cfg(feature = "services")]
mod typed;
mod virtio;
mod wait;

pub use moc_hal::Deadline;

pub use crate::endpoint::{Endpoint, Received, Transport};
pub use crate::error::{Error, Fault, Flaw};
pub use crate::icmsg::{Icmsg, IcmsgConfig};
pub use crate::in_place::{Draft, InPlace};
pub use crate::layout::{Layout, LiteConfig, ZephyrConfig};
pub use crate::link::{Device, Host, Link};
pub use crate::memory::Memory;
pub use crate::name::Name;
pub use crate::stream::Stream;
pub use crate::table::{ResourceTable, Rings};
pub use crate::trace::Trace;
#[cfg(feature = "services")]
pub use crate::typed::Typed;
