//! A byte stream over one peer and tag, for code written against `embedded-io`.

use core::ops::Range;
use core::time::Duration;

use embedded_io::ErrorKind;
use moc_hal::{Deadline, Hal};

use super::Communicator;
use crate::config::Config;
use crate::error::Error;
use crate::names::{Rank, Tag};
use crate::operation::Turn;

/// A two-way byte stream that implements the `Read` and `Write` of `embedded-io` and of
/// `embedded-io-async`. Each write is one message of at most `N` bytes, so both ends use one `N`.
///
/// ```
/// # use moc_kernel::Tag;
/// use embedded_io::{Read, Write};
///
/// # moc_host::run_threads(2, |world| {
/// let mut stream = world.stream::<64>(world.neighbour(1), Tag::new(9));
/// let mut greeting = [0; 5];
/// stream.write_all(b"hello").unwrap();
/// stream.read_exact(&mut greeting).unwrap();
/// assert_eq!(&greeting, b"hello");
/// # });
/// ```
///
/// A write whose error kind is `TimedOut` has sent nothing, and may be repeated. After any other
/// error it may have arrived.
pub struct Stream<'a, C: Config, H: Hal + 'static, const N: usize> {
    comm: &'a Communicator<C, H>,
    peer: Rank,
    tag: Tag,
    timeout: Option<Duration>,
    /// The last message, of which `unread` has yet to be handed out.
    message: [u8; N],
    unread: Range<usize>,
    ended: bool,
}

impl<C: Config, H: Hal> Communicator<C, H> {
    /// The stream to and from `peer` on `tag`.
    pub fn stream<const N: usize>(&self, peer: Rank, tag: Tag) -> Stream<'_, C, H, N> {
        const { assert!(N > 0, "a stream needs a buffer") };
        Stream { comm: self, peer, tag, timeout: None, message: [0; N], unread: 0..0, ended: false }
    }
}

impl<C: Config, H: Hal, const N: usize> Stream<'_, C, H, N> {
    /// Limits each blocking read and write. There is no limit at first.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// Ends what this end writes: once the peer has read the rest, its reads give 0.
    pub fn end_writing(&mut self) -> Result<(), Error> {
        self.comm.send(self.peer, self.tag, &[0u8; 0], self.deadline())
    }

    fn deadline(&self) -> Deadline {
        self.timeout.map_or(Deadline::NEVER, |timeout| self.comm.kernel.after(timeout))
    }

    fn needs_message(&self, into: &[u8]) -> bool {
        self.unread.is_empty() && !self.ended && !into.is_empty()
    }

    fn refilled(&mut self, len: usize) {
        (self.unread, self.ended) = (0..len, len == 0);
    }

    fn hand_out(&mut self, into: &mut [u8]) -> usize {
        let unread = self.message.get(self.unread.clone()).unwrap_or_default();
        let len = into.iter_mut().zip(unread).map(|(to, from)| *to = *from).count();
        self.unread.start += len;
        len
    }
}

impl embedded_io::Error for Error {
    fn kind(&self) -> ErrorKind {
        match self {
            // Not `Unconfirmed`, after which a retry could send the bytes twice.
            Self::TimedOut => ErrorKind::TimedOut,
            Self::PeerAbsent { .. } => ErrorKind::NotConnected,
            Self::PeerRestarted { .. } => ErrorKind::ConnectionReset,
            Self::PeerFailed { .. } => ErrorKind::ConnectionAborted,
            Self::Discarded { .. } => ErrorKind::BrokenPipe,
            Self::NoSuchRank { .. } | Self::TooLong | Self::TooSlow { .. } => {
                ErrorKind::InvalidInput
            }
            Self::Truncated => ErrorKind::InvalidData,
            Self::Withdrawn { .. } => ErrorKind::Interrupted,
            Self::Full(_) => ErrorKind::OutOfMemory,
            _ => ErrorKind::Other,
        }
    }
}

impl<C: Config, H: Hal, const N: usize> embedded_io::ErrorType for Stream<'_, C, H, N> {
    type Error = Error;
}

impl<C: Config, H: Hal, const N: usize> embedded_io::Read for Stream<'_, C, H, N> {
    fn read(&mut self, into: &mut [u8]) -> Result<usize, Error> {
        if self.needs_message(into) {
            let deadline = self.deadline();
            let status = self.comm.receive(self.peer, self.tag, &mut self.message, deadline)?;
            self.refilled(status.len);
        }
        Ok(self.hand_out(into))
    }
}

impl<C: Config, H: Hal, const N: usize> embedded_io_async::Read for Stream<'_, C, H, N> {
    async fn read(&mut self, into: &mut [u8]) -> Result<usize, Error> {
        if self.needs_message(into) {
            let status = self.comm.receive_async(self.peer, self.tag, &mut self.message).await?;
            self.refilled(status.len);
        } else {
            Turn::new(self.comm.kernel).await;
        }
        Ok(self.hand_out(into))
    }
}

impl<C: Config, H: Hal, const N: usize> embedded_io::Write for Stream<'_, C, H, N> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        let part = bytes.get(..N).unwrap_or(bytes);
        if !part.is_empty() {
            self.comm.send(self.peer, self.tag, part, self.deadline())?;
        }
        Ok(part.len())
    }

    /// What has been written has already left.
    fn flush(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

impl<C: Config, H: Hal, const N: usize> embedded_io_async::Write for Stream<'_, C, H, N> {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        let part = bytes.get(..N).unwrap_or(bytes);
        if part.is_empty() {
            Turn::new(self.comm.kernel).await;
        } else {
            self.comm.send_async(self.peer, self.tag, part).await?;
        }
        Ok(part.len())
    }

    /// What has been written has already left.
    async fn flush(&mut self) -> Result<(), Error> {
        Turn::new(self.comm.kernel).await;
        Ok(())
    }
}
