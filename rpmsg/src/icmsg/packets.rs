//! One direction of ICMsg: a ring of packets, which Zephyr calls a `pbuf`.

use core::cell::Cell;

use moc_hal::{Fence, Hal};

use crate::error::{Error, Fault, Flaw};
use crate::memory::{Memory, Word, Words, line_mask};

/// The bytes of a packet's header. As many always stay free, so that a full ring does not look empty.
const HEADER: usize = 4;
/// Zephyr's least ring has room for the first packet of a link with no sessions.
const LEAST: usize = 24;

/// The reader's index and its handshake come first. The writer's index and the packets follow, a line later.
#[derive(Debug)]
pub(super) struct Packets {
    pub read_index: Word,
    /// Without sessions it is not used.
    pub handshake: Word,
    write_index: Word,
    data: Words,
    /// This core's own index, which is a multiple of 4 within the data.
    pub at: Cell<usize>,
}

impl Packets {
    /// The ring in `memory`, whose first part has `first` bytes.
    pub fn new(hal: &impl Hal, memory: &Memory, first: usize) -> Result<Self, Error> {
        let (span, needed) = (memory.span, first.saturating_add(4 + LEAST));
        if (span.address() | span.len() | first) & line_mask(hal) != 0 {
            return Err(Flaw::Alignment.into());
        }
        let parts = || {
            let (all, len) = (span.words()?, span.len().checked_sub(needed)? + LEAST);
            all.invalidate(hal);
            Some(Self {
                read_index: all.word(0)?,
                handshake: all.word(4)?,
                write_index: all.word(first)?,
                data: span.part(first + 4, len)?.words()?,
                at: Cell::new(0),
            })
        };
        parts().ok_or(Error::too_small(needed))
    }

    /// The most bytes of a packet.
    pub fn longest(&self) -> usize {
        (self.data.len() - 2 * HEADER).min(u16::MAX.into())
    }

    /// The index so many bytes after `at`, which are no more than the ring has.
    #[inline(always)]
    fn after(&self, at: usize, bytes: usize) -> usize {
        (at + bytes).checked_sub(self.data.len()).unwrap_or(at + bytes)
    }

    /// The bytes from this core's index up to the peer's.
    #[inline(always)]
    fn up_to(&self, hal: &impl Hal, index: Word) -> Result<usize, Error> {
        let index = index.load(hal) as usize;
        if index >= self.data.len() || index & 3 != 0 {
            return Err(Fault::Index.into());
        }
        hal.fence(Fence::Acquire);
        Ok(self.after(index, self.data.len() - self.at.get()))
    }

    /// Empties the ring, as its writer.
    pub fn clear(&self, hal: &impl Hal) {
        self.at.set(0);
        self.write_index.store(hal, 0);
        // This is the reader's line. Writing it back from a cache could undo the reader's handshake.
        if self.read_index.load(hal) != 0 {
            hal.fence(Fence::Release);
            self.read_index.store(hal, 0);
        }
        hal.fence(Fence::Release);
    }

    /// Adds a packet of `bytes`, which are no more than the [`longest`](Self::longest). Unless it `may_wrap`,
    /// there is no room for one that would.
    #[inline(always)]
    pub fn push(&self, hal: &impl Hal, bytes: &[u8], may_wrap: bool) -> Result<(), Error> {
        let (at, whole) = (self.at.get(), HEADER + bytes.len().next_multiple_of(4));
        let free = self.up_to(hal, self.read_index)?;
        if free != 0 && whole >= free {
            return Err(Error::Full);
        }
        let start = if may_wrap { self.after(at, HEADER) } else { at + HEADER };
        let (head, wrapped) = match self.data.part(start, bytes.len()) {
            Some(_) => (bytes, &[][..]),
            None if may_wrap => {
                bytes.split_at_checked(self.data.len() - start).ok_or(Error::Full)?
            }
            None => return Err(Error::Full),
        };
        self.data.store(hal, at, (bytes.len() as u16).swap_bytes().into());
        self.at.set(self.after(at, whole));
        self.data.write(hal, start, head);
        if !wrapped.is_empty() {
            self.data.write(hal, 0, wrapped);
        }
        hal.fence(Fence::Release);
        self.write_index.store(hal, self.at.get() as u32);
        Ok(())
    }

    /// Copies what fits of the next packet `into` a buffer, and gives the packet's length. Unless it
    /// `may_be_in_parts`, one that wraps or does not fit is too long.
    #[inline(always)]
    pub fn peek(
        &self,
        hal: &impl Hal,
        into: &mut [u8],
        may_be_in_parts: bool,
    ) -> Result<usize, Error> {
        let written = self.up_to(hal, self.write_index)?.checked_sub(HEADER).ok_or(Error::Empty)?;
        let len = usize::from((self.data.load(hal, self.at.get()) as u16).swap_bytes());
        if len > written {
            return Err(Fault::Length.into());
        }
        if !may_be_in_parts {
            let parts = self.data.part(self.at.get() + HEADER, len).zip(into.get_mut(..len));
            return parts
                .map(|(packet, into)| packet.read(hal, 0, into))
                .ok_or(Error::TooLong { limit: 0 });
        }
        let fits = len.min(into.len());
        let into = &mut into[..fits];
        let head = self.data.read(hal, self.after(self.at.get(), HEADER), into);
        if let Some(wrapped @ [_, ..]) = into.get_mut(head..) {
            self.data.read(hal, 0, wrapped);
        }
        Ok(len)
    }

    /// Gives back the room of a packet of `len` bytes that was just peeked at.
    #[inline(always)]
    pub fn pop(&self, hal: &impl Hal, len: usize) {
        self.at.set(self.after(self.at.get(), HEADER + len.next_multiple_of(4)));
        hal.fence(Fence::Release);
        self.read_index.store(hal, self.at.get() as u32);
    }
}
