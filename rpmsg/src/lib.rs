//! RPMsg and ICMsg, for firmware whose peer is not MOC: Linux with remoteproc, OpenAMP, RPMsg-Lite or Zephyr.
//! Nothing allocates or panics, and no word of the peer's is trusted.
//!
//! Make a [`Device`] or a [`Host`] on the [`Layout`] that the peer has, or an [`Icmsg`], and open its
//! [`Endpoint`]s. Here two threads stand for the cores, with one in each role:
//!
//! ```
//! use moc_rpmsg::{Deadline, Device, Host, Layout, LiteConfig, Memory};
//!
//! let address = vec![0u128; 256].leak().as_mut_ptr().expose_provenance();
//! moc_host::run_threads(2, move |world| {
//!     // SAFETY: the memory is leaked, and each core has one link on it.
//!     let layout = Layout::rpmsg_lite(unsafe { Memory::new(address, 4096) }, LiteConfig::MCU);
//!     let hal = world.kernel().hal();
//!     if world.rank().index() == 0 {
//!         let host = Host::<_, 1>::new(hal, layout, [1, 1]).unwrap();
//!         host.connect("greeter").unwrap().send(b"hello", Deadline::NEVER).unwrap();
//!     } else {
//!         let (device, mut text) = (Device::<_, 1>::new(hal, layout, [0, 0]).unwrap(), [0; 8]);
//!         let received = device.announce("greeter").unwrap().receive(&mut text, Deadline::NEVER);
//!         assert_eq!(&text[..received.unwrap().len], b"hello");
//!     }
//! });
//! ```
//!
//! The *host* sets up two rings of buffers in shared memory, and the other core is the *device*. A
//! *kick* is the interrupt that tells the other side to look at a ring. For firmware under Linux,
//! start with [`Layout::linux`].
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

/// Keeps the manual's samples true.
#[cfg(doctest)]
#[doc = include_str!("../../docs/other-systems.md")]
struct Manual;
