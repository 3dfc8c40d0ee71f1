//! An endpoint as a stream of bytes, as Linux's `ttyRPMSG` has it.

use core::time::Duration;

use moc_hal::{Clock, Deadline, Interrupts};

use crate::endpoint::Endpoint;
use crate::error::Error;
use crate::in_place::{Draft, InPlace};
use crate::link::Link;

/// An endpoint with the traits of `embedded-io` and `embedded-io-async`.
///
/// A write sends one message, of as many bytes as fit. A read gives the rest of one message, or as much as fits.
/// To read and write in two tasks, make a stream for each.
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
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    fn deadline(&self) -> Deadline {
        self.timeout
            .map_or(Deadline::NEVER, |timeout| Clock::after(self.end.link.virtio.hal, timeout))
    }

    /// Goes on with `message`. An empty one is passed over, since a read of no bytes would mean the end.
    fn keep(&mut self, message: InPlace<'a, H, IS_HOST, N>) {
        self.rest = Some((message, 0)).filter(|(message, _)| !message.is_empty());
    }

    fn read_rest(&mut self, into: &mut [u8]) -> Result<usize, Error> {
        let Some((message, done)) = self.rest.take() else { return Ok(0) };
        let len = message.read(done, into)?;
        self.rest = Some((message, done + len)).filter(|(message, done)| *done < message.len());
        Ok(len)
    }

    fn write_in(mut draft: Draft<'_, H, IS_HOST, N>, bytes: &[u8]) -> Result<usize, Error> {
        let len = bytes.len().min(draft.capacity()).max(1);
        draft.push(bytes.get(..len).unwrap_or(bytes))?;
        draft.send().map(|()| len)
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
        let deadline = self.deadline();
        while self.rest.is_none() && !into.is_empty() {
            let message = self.end.receive_in_place(deadline)?;
            self.keep(message);
            if self.rest.is_none() && deadline.has_passed(self.end.link.virtio.hal) {
                return Err(Error::TimedOut);
            }
        }
        self.read_rest(into)
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> embedded_io::ReadReady
    for Stream<'_, H, IS_HOST, N>
{
    fn read_ready(&mut self) -> Result<bool, Error> {
        if self.rest.is_none()
            && let Some(message) = self.end.try_receive_in_place()?
        {
            self.keep(message);
        }
        Ok(self.rest.is_some())
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> embedded_io::Write
    for Stream<'_, H, IS_HOST, N>
{
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        if bytes.is_empty() {
            Ok(0)
        } else {
            Self::write_in(self.end.draft(self.deadline())?, bytes)
        }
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
        while self.rest.is_none() && !into.is_empty() {
            let message = self.end.receive_in_place_async().await?;
            self.keep(message);
        }
        self.read_rest(into)
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> embedded_io_async::Write
    for Stream<'_, H, IS_HOST, N>
{
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        if bytes.is_empty() { Ok(0) } else { Self::write_in(self.end.draft_async().await?, bytes) }
    }

    /// Each write has been sent when it returns.
    async fn flush(&mut self) -> Result<(), Error> {
        Ok(())
    }
}
