//! Endpoints with the services of MOC: their messages, and a node's `select`.

use core::fmt;
use core::marker::PhantomData;

use moc_hal::{Deadline, Doorbell, Hal};
use moc_services::{Message, Ready};

use crate::endpoint::{Endpoint, Transport};
use crate::error::Error;
use crate::wait;

/// An endpoint whose messages are values of `T`.
///
/// A `repr(C)` struct goes as its bytes, as C has it, and any other type in postcard's encoding. Nothing tells
/// the peer the type, so both sides have to agree on it.
pub struct Typed<'a, L: Transport, T>(Endpoint<'a, L>, PhantomData<fn(T) -> T>);

impl<'a, L: Transport> Endpoint<'a, L> {
    /// The endpoint for values of `T`. Call it twice for another type each way.
    pub fn typed<T: Message>(self) -> Typed<'a, L, T> {
        const { assert!(T::LONGEST <= 1024, "a typed message has at most 1,024 bytes") };
        Typed(self, PhantomData)
    }
}

/// Lends aligned room for a `T` from the stack. The compiler keeps only the array that it needs.
#[inline(always)]
fn with_room<T: Message, R>(work: impl FnOnce(&mut [u8]) -> R) -> R {
    use bytemuck::cast_slice_mut as bytes;
    match T::LONGEST {
        ..=16 => work(bytes(&mut [0u32; 4])),
        17..=64 => work(bytes(&mut [0u32; 16])),
        65..=256 => work(bytes(&mut [0u32; 64])),
        _ => work(bytes(&mut [0u32; 256])),
    }
}

impl<L: Transport, T: Message> Typed<'_, L, T> {
    /// See [`Endpoint::send`].
    pub fn send(&self, message: &T, deadline: Deadline) -> Result<(), Error> {
        Self::encoded(message, |bytes| self.0.send(bytes, deadline))
    }

    /// See [`Endpoint::try_send`].
    pub fn try_send(&self, message: &T) -> Result<(), Error> {
        Self::encoded(message, |bytes| self.0.try_send(bytes))
    }

    /// See [`Endpoint::send_async`].
    pub fn send_async(&self, message: &T) -> impl Future<Output = Result<(), Error>> {
        wait::future::<true, _>(self.0.link, || self.try_send(message))
    }

    /// See [`Endpoint::receive`].
    pub fn receive(&self, deadline: Deadline) -> Result<T, Error> {
        Self::decoded(|room| Ok(self.0.receive(room, deadline)?.len))
    }

    /// See [`Endpoint::try_receive`].
    pub fn try_receive(&self) -> Result<Option<T>, Error> {
        wait::if_any(self.take())
    }

    /// See [`Endpoint::receive_async`].
    pub fn receive_async(&self) -> impl Future<Output = Result<T, Error>> {
        wait::future::<false, _>(self.0.link, || self.take())
    }

    fn take(&self) -> Result<T, Error> {
        Self::decoded(|room| Ok(self.0.take_until(room, None)?.len))
    }

    #[inline(always)]
    fn encoded(message: &T, send: impl FnOnce(&[u8]) -> Result<(), Error>) -> Result<(), Error> {
        if let Some(bytes) = message.as_encoded() {
            return send(bytes);
        }
        with_room::<T, _>(|room| {
            let bytes = message.encode(room).and_then(|len| room.get(..len));
            send(bytes.ok_or(Error::TooLong { limit: T::LONGEST as u32 })?)
        })
    }

    #[inline(always)]
    fn decoded(receive: impl FnOnce(&mut [u8]) -> Result<usize, Error>) -> Result<T, Error> {
        with_room::<T, _>(|room| match receive(room) {
            Ok(len) => {
                room.get(..len).and_then(T::decode).ok_or(Error::Malformed { len: len as u32 })
            }
            Err(Error::Truncated { len }) => Err(Error::Malformed { len }),
            Err(error) => Err(error),
        })
    }
}

/// An endpoint is ready when its next receive will not wait. That may be for an error.
impl<L: Transport> Ready for Endpoint<'_, L> {
    fn is_ready(&self) -> bool {
        let Some(lack) = L::is_ready(self).err().filter(|lack| lack.may_pass()) else {
            return true;
        };
        // A `select` has no timer, so it has to look again at once.
        if self.link.needs_timer(lack) {
            self.link.hal().ring(self.link.hal().rank());
        }
        false
    }
}

impl<L: Transport, T> Ready for Typed<'_, L, T> {
    fn is_ready(&self) -> bool {
        self.0.is_ready()
    }
}

impl<L: Transport, T> Clone for Typed<'_, L, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<L: Transport, T> Copy for Typed<'_, L, T> {}

impl<L: Transport, T> fmt::Debug for Typed<'_, L, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Typed").field(&self.0).finish()
    }
}
