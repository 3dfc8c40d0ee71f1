//! An endpoint's calls that copy, which are the same on every kind of link.

use core::fmt;

use moc_hal::Deadline;

use crate::error::Error;
use crate::wait::{self, Waitable};

/// A link that has endpoints: a [`Device`](crate::Device), a [`Host`](crate::Host) or an
/// [`Icmsg`](crate::Icmsg). It is for code that takes an [`Endpoint`] of any of them.
pub trait Transport: Attempts {}

impl<L: Attempts> Transport for L {}

/// One try at each call, which never waits. It has no effect if it fails in a way that may pass.
pub trait Attempts: Waitable + Sized {
    /// What the link keeps for an endpoint.
    type Slot;

    /// Sends `bytes`.
    fn try_send(end: &Endpoint<'_, Self>, bytes: &[u8]) -> Result<(), Error>;

    /// Takes a message, copies what fits `into`, and gives its whole length.
    fn try_receive(
        end: &Endpoint<'_, Self>,
        into: &mut [u8],
        received: &mut Received,
    ) -> Result<(), Error>;

    /// Fails as a receive would for lack of a message, and takes none.
    fn is_ready(end: &Endpoint<'_, Self>) -> Result<(), Error>;
}

/// What a receive has taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Received {
    /// The message's bytes.
    pub len: usize,
    /// The address of the endpoint that sent it. ICMsg has no addresses, and gives 0.
    pub source: u32,
}

/// One end of a conversation over the link `L`. Its copies are the same endpoint, so one task can send while
/// another receives.
///
/// Its messages arrive in order. They go to the name that it is connected to, or else to the sender of the last
/// message that it has received. A send waits until that address is known.
pub struct Endpoint<'a, L: Transport> {
    pub(crate) link: &'a L,
    pub(crate) slot: &'a L::Slot,
    pub(crate) address: u32,
    pub(crate) destination: Option<u32>,
}

// SAFETY: the slot is part of the link, and is used only as that allows.
#[allow(unsafe_code)]
unsafe impl<L: Transport + Sync> Send for Endpoint<'_, L> {}
// SAFETY: as for `Send`, since a shared endpoint can be copied.
#[allow(unsafe_code)]
unsafe impl<L: Transport + Sync> Sync for Endpoint<'_, L> {}

impl<'a, L: Transport> Endpoint<'a, L> {
    pub(crate) fn new(link: &'a L, slot: &'a L::Slot, address: u32) -> Self {
        Self { link, slot, address, destination: None }
    }

    /// Sends `message`. It waits for the link, for the peer's address and for room.
    pub fn send(&self, message: &[u8], deadline: Deadline) -> Result<(), Error> {
        wait::block(self.link, &deadline, || self.try_send(message))
    }

    /// Sends `message`, and fails where [`send`](Self::send) would wait. An interrupt handler may call it.
    #[inline(never)]
    pub fn try_send(&self, message: &[u8]) -> Result<(), Error> {
        L::try_send(self, message)
    }

    /// [`send`](Self::send) as a future. If that is dropped, nothing was sent.
    pub fn send_async(&self, message: &[u8]) -> impl Future<Output = Result<(), Error>> {
        wait::future(self.link, true, move || self.try_send(message))
    }

    /// Waits for a message, and copies it to the start of `into`.
    pub fn receive(&self, into: &mut [u8], deadline: Deadline) -> Result<Received, Error> {
        let mut received = Received { len: 0, source: 0 };
        wait::block(self.link, &deadline, || self.take(into, &mut received)).map(|()| received)
    }

    /// Takes a message if there is one. An interrupt handler may call it.
    pub fn try_receive(&self, into: &mut [u8]) -> Result<Option<Received>, Error> {
        wait::if_any(self.take_one(into))
    }

    /// [`receive`](Self::receive) as a future. If that is dropped, no message is lost.
    pub fn receive_async(&self, into: &mut [u8]) -> impl Future<Output = Result<Received, Error>> {
        wait::future(self.link, false, move || self.take_one(into))
    }

    #[inline(never)]
    fn take(&self, into: &mut [u8], received: &mut Received) -> Result<(), Error> {
        L::try_receive(self, into, received)?;
        if received.len > into.len() {
            Err(Error::Truncated { len: received.len as u32 })
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    pub(crate) fn take_one(&self, into: &mut [u8]) -> Result<Received, Error> {
        let mut received = Received { len: 0, source: 0 };
        self.take(into, &mut received).map(|()| received)
    }
}

impl<L: Transport> Clone for Endpoint<'_, L> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<L: Transport> Copy for Endpoint<'_, L> {}

impl<L: Transport> fmt::Debug for Endpoint<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("address", &self.address).finish_non_exhaustive()
    }
}
