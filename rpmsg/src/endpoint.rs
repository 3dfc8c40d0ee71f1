//! An endpoint's calls that copy, which are the same on every kind of link.

use core::fmt;

use moc_hal::Deadline;

use crate::error::Error;
use crate::wait::{self, Wait, Waitable};

/// In place of an address.
pub(crate) const NOWHERE: u32 = u32::MAX;

/// What a receive's short way gives if it does not apply. It is never the call's result.
pub(crate) const UNUSUAL: Error = Error::Down;

/// A link that has endpoints: a [`Device`](crate::Device), a [`Host`](crate::Host) or an
/// [`Icmsg`](crate::Icmsg). It is for code that takes an [`Endpoint`] of any of them.
pub trait Transport: Attempts {}

impl<L: Attempts> Transport for L {}

/// One try at each call, which never waits. It has no effect if it fails in a way that may pass.
///
/// Any code with a [`Transport`] can call these, so each masks interrupts itself.
pub trait Attempts: Waitable + Sized {
    /// What the link keeps for an endpoint.
    type Slot;

    /// Sends `bytes` if nothing is unusual, and says whether it has.
    fn send_quickly(end: &Endpoint<'_, Self>, bytes: &[u8]) -> bool;

    /// The same for a receive. Any error but [`Error::Empty`] means only that it has done nothing.
    fn receive_quickly(
        end: &Endpoint<'_, Self>,
        into: &mut [u8],
        received: &mut Received,
    ) -> Result<(), Error>;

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
    pub(crate) destination: u32,
}

// SAFETY: the slot is part of the link, and is used only as that allows.
#[allow(unsafe_code)]
unsafe impl<L: Transport + Sync> Send for Endpoint<'_, L> {}
// SAFETY: as for `Send`, since a shared endpoint can be copied.
#[allow(unsafe_code)]
unsafe impl<L: Transport + Sync> Sync for Endpoint<'_, L> {}

impl<'a, L: Transport> Endpoint<'a, L> {
    pub(crate) fn new(link: &'a L, slot: &'a L::Slot, address: u32) -> Self {
        Self { link, slot, address, destination: NOWHERE }
    }

    /// Sends `message`. It waits for the link, for the peer's address and for room.
    #[inline]
    pub fn send(&self, message: &[u8], deadline: Deadline) -> Result<(), Error> {
        self.put(message, Some(&mut Wait::new(deadline)))
    }

    /// Sends `message`, and fails where [`send`](Self::send) would wait. An interrupt handler may call it.
    #[inline]
    pub fn try_send(&self, message: &[u8]) -> Result<(), Error> {
        self.put(message, None)
    }

    /// [`send`](Self::send) as a future. If that is dropped, nothing was sent.
    pub fn send_async(&self, message: &[u8]) -> impl Future<Output = Result<(), Error>> {
        wait::future::<true, _>(self.link, move || self.try_send(message))
    }

    #[inline(never)]
    fn put(&self, message: &[u8], until: Option<&mut Wait>) -> Result<(), Error> {
        let is_sent = !cfg!(least_code) && L::send_quickly(self, message);
        if is_sent { Ok(()) } else { self.put_with_care(message, until) }
    }

    #[inline(never)]
    fn put_with_care(&self, message: &[u8], until: Option<&mut Wait>) -> Result<(), Error> {
        wait::repeat(
            self.link,
            until,
            #[inline(always)]
            || L::try_send(self, message),
        )
    }

    /// Waits for a message, and copies it to the start of `into`.
    #[inline]
    pub fn receive(&self, into: &mut [u8], deadline: Deadline) -> Result<Received, Error> {
        self.take_until(into, Some(&mut Wait::new(deadline)))
    }

    /// Takes a message if there is one. An interrupt handler may call it.
    #[inline]
    pub fn try_receive(&self, into: &mut [u8]) -> Result<Option<Received>, Error> {
        wait::if_any(self.take_until(into, None))
    }

    /// [`receive`](Self::receive) as a future. If that is dropped, no message is lost.
    pub fn receive_async(&self, into: &mut [u8]) -> impl Future<Output = Result<Received, Error>> {
        wait::future::<false, _>(self.link, move || self.take_until(into, None))
    }

    #[inline(always)]
    pub(crate) fn take_until(
        &self,
        into: &mut [u8],
        until: Option<&mut Wait>,
    ) -> Result<Received, Error> {
        let mut received = Received { len: 0, source: 0 };
        self.take(into, &mut received, until).map(|()| received)
    }

    #[inline(never)]
    fn take(
        &self,
        into: &mut [u8],
        received: &mut Received,
        until: Option<&mut Wait>,
    ) -> Result<(), Error> {
        wait::repeat(
            self.link,
            until,
            #[inline(always)]
            || match self.take_quickly(into, received) {
                Ok(()) => Ok(()),
                Err(Error::Empty) => Err(Error::Empty),
                Err(_) => self.take_with_care(into, received),
            },
        )
    }

    #[inline(always)]
    pub(crate) fn take_quickly(
        &self,
        into: &mut [u8],
        received: &mut Received,
    ) -> Result<(), Error> {
        if cfg!(least_code) {
            return Err(UNUSUAL);
        }
        L::receive_quickly(self, into, received)
    }

    #[inline(never)]
    fn take_with_care(&self, into: &mut [u8], received: &mut Received) -> Result<(), Error> {
        L::try_receive(self, into, received)?;
        if received.len > into.len() {
            Err(Error::Truncated { len: received.len as u32 })
        } else {
            Ok(())
        }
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
