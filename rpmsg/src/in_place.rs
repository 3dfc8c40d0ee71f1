//! Messages that are read and written where they lie, in shared memory.
//!
//! A host that starts anew rewrites every buffer, whoever has it. So only `unsafe` gives a Rust reference to one.

use core::{fmt, slice};

use moc_hal::{Deadline, Interrupts};

use crate::endpoint::Endpoint;
use crate::error::Error;
use crate::link::Link;
use crate::virtio::{Buffer, HEADER, Incoming};
use crate::wait;

/// A message that stays in its buffer. Dropping it gives the buffer back, and until then the peer has one less.
pub struct InPlace<'a, H: Interrupts + 'static, const IS_HOST: bool, const N: usize> {
    link: &'a Link<H, IS_HOST, N>,
    message: Incoming,
    restarts: u32,
}

/// A message that is being written in a buffer. If it is dropped, nothing is sent.
pub struct Draft<'a, H: Interrupts + 'static, const IS_HOST: bool, const N: usize> {
    end: Endpoint<'a, Link<H, IS_HOST, N>>,
    /// It is `None` once it is sent.
    buffer: Option<Buffer>,
    len: usize,
    capacity: usize,
    restarts: u32,
}

impl<'a, H: Interrupts, const IS_HOST: bool, const N: usize> Endpoint<'a, Link<H, IS_HOST, N>> {
    /// Waits for a message, and leaves it in its buffer.
    pub fn receive_in_place(
        &self,
        deadline: Deadline,
    ) -> Result<InPlace<'a, H, IS_HOST, N>, Error> {
        wait::block_for(self.link, &deadline, || self.lend())
    }

    /// The same, if there is a message.
    pub fn try_receive_in_place(&self) -> Result<Option<InPlace<'a, H, IS_HOST, N>>, Error> {
        wait::if_any(self.lend())
    }

    /// The same as a future. If that is dropped, no message is lost.
    pub fn receive_in_place_async(
        &self,
    ) -> impl Future<Output = Result<InPlace<'a, H, IS_HOST, N>, Error>> {
        wait::future(self.link, false, || self.lend())
    }

    #[inline(never)]
    fn lend(&self) -> Result<InPlace<'a, H, IS_HOST, N>, Error> {
        let mut message = Incoming::NONE;
        let restarts = self.link.try_lend(self, &mut message)?;
        Ok(InPlace { link: self.link, message, restarts })
    }

    /// Waits as [`send`](Self::send) does, and gives an empty buffer to write a message in.
    pub fn draft(&self, deadline: Deadline) -> Result<Draft<'a, H, IS_HOST, N>, Error> {
        wait::block_for(self.link, &deadline, || self.try_draft())
    }

    /// The same, and fails where that would wait.
    #[inline(never)]
    pub fn try_draft(&self) -> Result<Draft<'a, H, IS_HOST, N>, Error> {
        let (link, mut buffer) = (self.link, Buffer::NONE);
        link.masked(|| {
            link.may_send(self, 1)?;
            let room = link.virtio.reserve(&mut buffer);
            let capacity = link.checked(room.map(drop)).and(room)?.min(link.longest());
            link.virtio.lend(true, &mut buffer);
            Ok(Draft {
                end: *self,
                buffer: Some(buffer),
                len: 0,
                capacity,
                restarts: link.restarts(),
            })
        })
    }

    /// The same as a future.
    pub fn draft_async(&self) -> impl Future<Output = Result<Draft<'a, H, IS_HOST, N>, Error>> {
        wait::future(self.link, true, || self.try_draft())
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> InPlace<'_, H, IS_HOST, N> {
    /// The message's bytes.
    pub fn len(&self) -> usize {
        self.message.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The address of the endpoint that sent it.
    pub fn source(&self) -> u32 {
        self.message.source
    }

    /// Fills `into` from the message's byte `offset`, as far as it goes, and gives the count. It fails if the
    /// link has started anew, and the bytes may be another message's.
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<usize, Error> {
        let len = self.message.read(self.link.virtio.hal, offset, into);
        self.link.virtio.hal.fence(moc_hal::Fence::Acquire);
        self.link.masked(|| self.link.check_since(self.restarts)).map(|()| len)
    }

    /// The message itself, which starts on a word.
    ///
    /// # Safety
    ///
    /// The host does not start the link anew while the slice lives, and the peer keeps to the protocol. Linux
    /// does that only after it has stopped this core, or has detached from it.
    pub unsafe fn as_slice(&self) -> &[u8] {
        let (hal, words) = (self.link.virtio.hal, self.message.buffer.words);
        words.invalidate(hal);
        // SAFETY: the message lies in its buffer, which the caller promises that nobody writes.
        unsafe { slice::from_raw_parts(hal.pointer(words.span().address() + HEADER), self.len()) }
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> Drop for InPlace<'_, H, IS_HOST, N> {
    fn drop(&mut self) {
        let (link, buffer) = (self.link, &mut self.message.buffer);
        link.masked(|| {
            if link.check_since(self.restarts).is_ok() && link.virtio.take_back(false, buffer) {
                link.release(buffer);
            }
        });
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> Draft<'_, H, IS_HOST, N> {
    /// The bytes that it has so far.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The most bytes that it can have.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Adds `bytes`, or none of them if they do not all fit.
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let (link, at) = (self.end.link, HEADER + self.len);
        if bytes.len() > self.capacity - self.len {
            return Err(Error::TooLong { limit: self.capacity as u32 });
        }
        let (hal, words) = (link.virtio.hal, self.buffer.unwrap_or(Buffer::NONE).words);
        let (head, rest) = bytes.split_at(bytes.len().min(at.wrapping_neg() % 4));
        link.masked(|| {
            // After a restart the buffer may hold another message.
            link.check_since(self.restarts)?;
            if !head.is_empty() {
                let mut word = words.load(hal, at).to_le_bytes();
                word.iter_mut().skip(at % 4).zip(head).for_each(|(to, from)| *to = *from);
                words.store(hal, at, u32::from_le_bytes(word));
            }
            words.write(hal, at + head.len(), rest);
            self.len += bytes.len();
            Ok(())
        })
    }

    /// Makes the message `len` bytes long, and gives them, from a word on. They hold whatever the buffer held.
    ///
    /// # Safety
    ///
    /// As for [`InPlace::as_slice`].
    pub unsafe fn as_mut_slice(&mut self, len: usize) -> Result<&mut [u8], Error> {
        let buffer = self.buffer.filter(|_| len <= self.capacity);
        let address =
            buffer.ok_or(Error::TooLong { limit: self.capacity as u32 })?.words.span().address();
        self.len = len;
        // SAFETY: the buffer has so many bytes behind its header, and the caller promises that nobody else uses them.
        Ok(unsafe {
            slice::from_raw_parts_mut(
                self.end.link.virtio.hal.pointer(address + HEADER).cast_mut(),
                len,
            )
        })
    }

    /// Sends it, without waiting.
    pub fn send(mut self) -> Result<(), Error> {
        let (end, link) = (self.end, self.end.link);
        link.masked(|| {
            let destination = link.may_finish(&end, self.len, self.restarts)?;
            let mut buffer = self.buffer.take().unwrap_or(Buffer::NONE);
            if !link.virtio.take_back(true, &mut buffer) {
                return link.checked(Err(crate::error::Fault::Index.into()));
            }
            link.virtio.hal.clean(buffer.words.span().address() + HEADER, self.len);
            link.virtio.post(&buffer, end.address, destination, self.len);
            Ok(())
        })
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> fmt::Write for Draft<'_, H, IS_HOST, N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes()).map_err(|_| fmt::Error)
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> Drop for Draft<'_, H, IS_HOST, N> {
    fn drop(&mut self) {
        let (link, Some(buffer)) = (self.end.link, &mut self.buffer) else { return };
        // What was written through a slice must not be written back over a later message.
        buffer.words.invalidate(link.virtio.hal);
        link.masked(|| {
            if link.check_since(self.restarts).is_ok() && link.virtio.take_back(true, buffer) {
                link.virtio.wake_tasks();
            }
        });
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> fmt::Debug for InPlace<'_, H, IS_HOST, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InPlace").field("len", &self.len()).finish_non_exhaustive()
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> fmt::Debug for Draft<'_, H, IS_HOST, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draft").field("len", &self.len).finish_non_exhaustive()
    }
}
