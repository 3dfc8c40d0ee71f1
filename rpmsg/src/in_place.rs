//! Messages that are read and written where they lie, in shared memory.
//!
//! A host that starts anew rewrites every buffer, whoever has it. So only `unsafe` gives a Rust reference to one.

use core::{fmt, slice};

use moc_hal::{Deadline, Interrupts};

use crate::endpoint::Endpoint;
use crate::error::Error;
use crate::link::{Link, Loan};
use crate::virtio::HEADER;
use crate::wait;

/// A message that stays in its buffer. Dropping it gives the buffer back, and until then the peer has one less.
pub struct InPlace<'a, H: Interrupts + 'static, const IS_HOST: bool, const N: usize> {
    link: &'a Link<H, IS_HOST, N>,
    pub(crate) loan: Loan,
    source: u32,
}

/// A message that is being written in a buffer. If it is dropped, nothing is sent.
pub struct Draft<'a, H: Interrupts + 'static, const IS_HOST: bool, const N: usize> {
    end: Endpoint<'a, Link<H, IS_HOST, N>>,
    loan: Loan,
}

impl<'a, H: Interrupts, const IS_HOST: bool, const N: usize> Endpoint<'a, Link<H, IS_HOST, N>> {
    /// Waits for a message, and leaves it in its buffer.
    #[inline]
    pub fn receive_in_place(
        &self,
        deadline: Deadline,
    ) -> Result<InPlace<'a, H, IS_HOST, N>, Error> {
        wait::block(
            self.link,
            deadline,
            #[inline(always)]
            || self.lend(),
        )
    }

    /// The same, if there is a message.
    pub fn try_receive_in_place(&self) -> Result<Option<InPlace<'a, H, IS_HOST, N>>, Error> {
        wait::if_any(self.lend())
    }

    /// The same as a future. If that is dropped, no message is lost.
    pub fn receive_in_place_async(
        &self,
    ) -> impl Future<Output = Result<InPlace<'a, H, IS_HOST, N>, Error>> {
        wait::future::<false, _>(self.link, || self.lend())
    }

    #[inline(always)]
    pub(crate) fn lend(&self) -> Result<InPlace<'a, H, IS_HOST, N>, Error> {
        let (loan, source) = self.link.lend_message(self)?;
        Ok(InPlace { link: self.link, loan, source })
    }

    /// Waits as [`send`](Self::send) does, and gives an empty buffer to write a message in.
    #[inline]
    pub fn draft(&self, deadline: Deadline) -> Result<Draft<'a, H, IS_HOST, N>, Error> {
        wait::block(
            self.link,
            deadline,
            #[inline(always)]
            || self.try_draft(),
        )
    }

    /// The same, and fails where that would wait.
    #[inline(always)]
    pub fn try_draft(&self) -> Result<Draft<'a, H, IS_HOST, N>, Error> {
        Ok(Draft { end: *self, loan: self.link.lend_room(self)? })
    }

    /// The same as a future.
    pub fn draft_async(&self) -> impl Future<Output = Result<Draft<'a, H, IS_HOST, N>, Error>> {
        wait::future::<true, _>(self.link, || self.try_draft())
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> InPlace<'_, H, IS_HOST, N> {
    /// The message's bytes.
    pub fn len(&self) -> usize {
        self.loan.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The address of the endpoint that sent it.
    pub fn source(&self) -> u32 {
        self.source
    }

    /// Fills `into` from the message's byte `offset`, as far as it goes, and gives the count. It fails if the
    /// link has started anew, and the bytes may be another message's.
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<usize, Error> {
        let len = into.len().min(self.len().saturating_sub(offset));
        self.loan.words.read(self.link.virtio.hal, HEADER.saturating_add(offset), &mut into[..len]);
        self.link.virtio.hal.fence(moc_hal::Fence::Acquire);
        self.link.attempt(|link| link.check_loan(&self.loan)).map(|()| len)
    }

    /// The message itself, which starts on a word.
    ///
    /// # Safety
    ///
    /// The host does not start the link anew while the slice lives, and the peer keeps to the protocol. Linux
    /// does that only after it has stopped this core, or has detached from it.
    #[inline]
    pub unsafe fn as_slice(&self) -> &[u8] {
        let (hal, words) = (self.link.virtio.hal, self.loan.words);
        words.invalidate(hal);
        // SAFETY: the message lies in its buffer, which the caller promises that nobody writes.
        unsafe { slice::from_raw_parts(hal.pointer(self.loan.payload()), self.len()) }
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> Drop for InPlace<'_, H, IS_HOST, N> {
    #[inline]
    fn drop(&mut self) {
        self.link.return_message(&self.loan);
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> Draft<'_, H, IS_HOST, N> {
    /// The bytes that it has so far.
    pub fn len(&self) -> usize {
        self.loan.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.loan.len == 0
    }

    /// The most bytes that it can have.
    pub fn capacity(&self) -> usize {
        self.loan.words.len().saturating_sub(HEADER).min(self.end.link.longest())
    }

    /// Adds `bytes`, or none of them if they do not all fit.
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let (link, at) = (self.end.link, HEADER + self.loan.len);
        if bytes.len() > self.capacity() - self.loan.len {
            return Err(Error::TooLong { limit: self.capacity() as u32 });
        }
        let (hal, words) = (link.virtio.hal, self.loan.words);
        let (head, rest) = bytes.split_at(bytes.len().min(at.wrapping_neg() % 4));
        link.attempt(|_| {
            // After a restart the buffer may hold another message.
            link.check_loan(&self.loan)?;
            if !head.is_empty() {
                self.loan.clean(hal);
                let mut word = words.load(hal, at).to_le_bytes();
                word.iter_mut().skip(at % 4).zip(head).for_each(|(to, from)| *to = *from);
                words.store(hal, at, u32::from_le_bytes(word));
            }
            words.write(hal, at + head.len(), rest);
            self.loan.len += bytes.len();
            Ok(())
        })
    }

    /// Makes the message `len` bytes long, and gives them, from a word on. They hold whatever the buffer held.
    ///
    /// # Safety
    ///
    /// As for [`InPlace::as_slice`].
    #[inline]
    pub unsafe fn as_mut_slice(&mut self, len: usize) -> Result<&mut [u8], Error> {
        if len > self.capacity() {
            return Err(Error::TooLong { limit: self.capacity() as u32 });
        }
        self.loan.clean(self.end.link.virtio.hal);
        self.loan.len = len;
        let start = self.end.link.virtio.hal.pointer(self.loan.payload()).cast_mut();
        // SAFETY: the buffer has so many bytes behind its header, and the caller promises that nobody else uses them.
        Ok(unsafe { slice::from_raw_parts_mut(start, len) })
    }

    /// Sends it, without waiting.
    #[inline]
    pub fn send(self) -> Result<(), Error> {
        self.end.link.post_loan(&self.end, &self.loan).map(|()| core::mem::forget(self))
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> fmt::Write for Draft<'_, H, IS_HOST, N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes()).map_err(|_| fmt::Error)
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> Drop for Draft<'_, H, IS_HOST, N> {
    #[inline]
    fn drop(&mut self) {
        self.end.link.return_room(&self.loan);
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> fmt::Debug for InPlace<'_, H, IS_HOST, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InPlace").field("len", &self.len()).finish_non_exhaustive()
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> fmt::Debug for Draft<'_, H, IS_HOST, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draft").field("len", &self.loan.len).finish_non_exhaustive()
    }
}
