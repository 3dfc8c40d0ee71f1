//! An endpoint as a stream of bytes, as Linux's `ttyRPMSG` has it.

use core::mem::ManuallyDrop;
use core::time::Duration;

use moc_hal::{Clock, Deadline, Interrupts};

use crate::endpoint::{Endpoint, Received};
use crate::error::Error;
use crate::in_place::InPlace;
use crate::layout::MOST_BUFFERS;
use crate::link::Link;
use crate::wait;

/// An endpoint with the traits of `embedded-io` and `embedded-io-async`.
///
/// A write sends one message, of as many bytes as fit. A read gives the rest of one message, or as much as fits.
/// To read and write in two tasks, make a stream for each. What a stream leaves of a message is there for the next.
#[derive(Debug)]
pub struct Stream<'a, H: Interrupts + 'static, const IS_HOST: bool, const N: usize> {
    end: Endpoint<'a, Link<H, IS_HOST, N>>,
    /// A message that is partly read, and how far.
    rest: Option<(InPlace<'a, H, IS_HOST, N>, usize)>,
    timeout: Option<Duration>,
}

impl<'a, H: Interrupts, const IS_HOST: bool, const N: usize> Endpoint<'a, Link<H, IS_HOST, N>> {
    /// The endpoint as a stream of bytes.
    pub fn stream(self) -> Stream<'a, H, IS_HOST, N> {
        Stream { end: self, rest: None, timeout: None }
    }
}

impl<'a, H: Interrupts, const IS_HOST: bool, const N: usize> Stream<'a, H, IS_HOST, N> {
    /// Has each blocking read and write give up after `timeout`.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    fn deadline(&self) -> Deadline {
        self.timeout
            .map_or(Deadline::NEVER, |timeout| Clock::after(self.end.link.virtio.hal, timeout))
    }

    /// Keeps the next message that has bytes, since a read of none would mean the end. One that comes after
    /// a whole ring of them brings a kick of its own.
    fn fetch(&mut self) -> Result<(), Error> {
        for _ in 0..MOST_BUFFERS {
            let (message, read) = self.end.link.lend_rest(&self.end, || self.end.lend())?;
            if read < message.len() {
                self.rest = Some((message, read));
                return Ok(());
            }
        }
        Err(Error::Empty)
    }

    /// One try at a read. Only a message that does not fit, or is not next, is kept in place.
    fn try_read(&mut self, into: &mut [u8]) -> Result<usize, Error> {
        let mut received = Received { len: 0, source: 0 };
        if self.rest.is_none() && !into.is_empty() {
            match self.end.take_quickly(into, &mut received) {
                Ok(()) => return Ok(received.len),
                Err(Error::Empty) => return Err(Error::Empty),
                Err(_) => self.fetch()?,
            }
        }
        let Some((message, done)) = &mut self.rest else { return Ok(0) };
        let read = message.read(*done, into);
        *done += read.unwrap_or(0);
        if read.is_err() || *done == message.len() {
            self.rest = None;
        }
        read
    }

    /// One try at a write. The peer's buffers may be smaller than the layout says, and each round is shorter.
    fn try_write(&self, bytes: &[u8]) -> Result<usize, Error> {
        let mut limit = self.end.link.longest();
        loop {
            let part = bytes.get(..limit).unwrap_or(bytes);
            match self.end.try_send(part) {
                Err(Error::TooLong { limit: less }) => limit = less as usize,
                sent => return sent.map(|()| part.len()),
            }
        }
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> Drop for Stream<'_, H, IS_HOST, N> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some((message, read)) = self.rest.take() {
            self.end.link.return_rest(&self.end, &ManuallyDrop::new(message).loan, read);
        }
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> embedded_io::ErrorType
    for Stream<'_, H, IS_HOST, N>
{
    type Error = Error;
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> embedded_io::Read
    for Stream<'_, H, IS_HOST, N>
{
    fn read(&mut self, into: &mut [u8]) -> Result<usize, Error> {
        wait::block(self.end.link, self.deadline(), || self.try_read(into))
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> embedded_io::ReadReady
    for Stream<'_, H, IS_HOST, N>
{
    fn read_ready(&mut self) -> Result<bool, Error> {
        Ok(self.rest.is_some() || wait::if_any(self.fetch())?.is_some())
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> embedded_io::Write
    for Stream<'_, H, IS_HOST, N>
{
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        if bytes.is_empty() {
            return Ok(0);
        }
        wait::block(self.end.link, self.deadline(), || self.try_write(bytes))
    }

    /// Each write has been sent when it returns.
    fn flush(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> embedded_io_async::Read
    for Stream<'_, H, IS_HOST, N>
{
    async fn read(&mut self, into: &mut [u8]) -> Result<usize, Error> {
        wait::future::<false, _>(self.end.link, || self.try_read(into)).await
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> embedded_io_async::Write
    for Stream<'_, H, IS_HOST, N>
{
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        if bytes.is_empty() {
            return Ok(0);
        }
        wait::future::<true, _>(self.end.link, || self.try_write(bytes)).await
    }

    /// Each write has been sent when it returns.
    async fn flush(&mut self) -> Result<(), Error> {
        Ok(())
    }
}
