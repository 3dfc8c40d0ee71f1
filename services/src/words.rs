//! The only code here that touches shared memory.

use moc_hal::{Fence, Interrupts, Mirror};
use moc_kernel::Config;
use moc_kernel::annex::{Annex, PeerAnnex, Unread};

use crate::format::ENTRIES;
use crate::room::{Bytes, Room};

/// A part of this rank's annex: an entry, a binding or a slot.
///
/// Holding one proves that it starts on a word of the annex. This crate alone writes there, and uses
/// only offsets that `format` gives for the entry's own shape, so all lie within the entry.
pub struct Own<'a, H> {
    hal: &'a H,
    address: usize,
}

impl<H> Clone for Own<'_, H> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<H> Copy for Own<'_, H> {}

/// Where an entry or a binding of a kernel is. A handle keeps it together with that kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct At(usize);

impl At {
    /// For a future of no end, which never uses it.
    pub const NOWHERE: Self = Self(0);

    /// How far it is after `start`.
    pub fn after(self, start: usize) -> usize {
        self.0 - start
    }
}

impl<'a, H: Interrupts> Own<'a, H> {
    /// The start of the annex, unless it is too short for the words that come before the entries.
    pub fn annex<C: Config>(annex: Annex<'a, C, H>) -> Option<Self> {
        (C::ANNEX >= ENTRIES).then(|| Self { hal: annex.kernel().hal(), address: annex.address() })
    }

    pub fn new(hal: &'a H, at: At) -> Self {
        Self { hal, address: at.0 }
    }

    pub fn place(self) -> At {
        At(self.address)
    }

    pub fn at(self, offset: usize) -> Self {
        Self { address: self.address + offset, ..self }
    }

    pub fn get(self, offset: usize) -> u32 {
        // SAFETY: it is a word of the annex. Only this core writes it, so no cache is stale.
        unsafe { self.hal.load(self.address + offset) }
    }

    /// Stores a word that no peer reads, and which may therefore stay in the cache.
    pub fn keep(self, offset: usize, word: u32) {
        // SAFETY: it is a word of the annex.
        unsafe { self.hal.store(self.address + offset, word) };
    }

    /// The same, unless it is so already. A check that finds nothing new writes nothing.
    pub fn update(self, offset: usize, word: u32) {
        if self.get(offset) != word {
            self.keep(offset, word);
        }
    }

    /// Stores a word for peers. It lands by the next release fence.
    pub fn set(self, offset: usize, word: u32) {
        self.keep(offset, word);
        self.hal.clean(self.address + offset, 4);
    }

    /// [Sets](Self::set) each word from here up to `end`, and at least one.
    pub fn fill(mut self, end: At, word: u32) {
        loop {
            self.set(0, word);
            self.address += 4;
            if self.address >= end.0 {
                break;
            }
        }
    }

    /// Has what was kept in its first `len` bytes land by the next release fence.
    pub fn clean(self, len: usize) {
        self.hal.clean(self.address, len);
    }

    /// Stores a word that vouches for the accesses before it.
    pub fn publish(self, offset: usize, word: u32) {
        self.hal.fence(Fence::Release);
        self.set(offset, word);
    }

    #[inline(always)]
    pub fn write(self, bytes: Bytes<'_>) {
        let (to, len) = (self.address, bytes.len());
        // SAFETY: the words go to a slot of the annex, and each caller has checked that they fit it.
        unsafe { self.hal.write_words(to, bytes.words(), len) };
        self.hal.clean(to, len);
        if let Some(mirror) = self.hal.mirror() {
            // SAFETY: they have just been written.
            unsafe { mirror.offer_annex(to, len) };
        }
    }

    /// Writes the length of a frame, and gives the place of its bytes.
    pub fn begin_frame(self, len: usize) -> Self {
        self.set(0, len as u32);
        self.at(4)
    }
}

/// A part of a peer's annex.
///
/// Holding one proves that it is part of an entry which `directory` has found to lie within that annex,
/// with the size that its shape calls for. Windows never move, so that holds across a restart too.
pub struct Theirs<'a, C: Config, H: Interrupts + 'static> {
    pub peer: PeerAnnex<'a, C, H>,
    address: usize,
}

impl<C: Config, H: Interrupts> Clone for Theirs<'_, C, H> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config, H: Interrupts> Copy for Theirs<'_, C, H> {}

impl<'a, C: Config, H: Interrupts> Theirs<'a, C, H> {
    /// # Safety
    ///
    /// Whatever is read from the aligned `address` on lies in the peer's annex.
    pub unsafe fn new(peer: PeerAnnex<'a, C, H>, address: usize) -> Self {
        Self { peer, address }
    }

    /// The words before the entries, if the peer has them.
    pub fn start(peer: PeerAnnex<'a, C, H>) -> Option<Self> {
        (peer.room().ok()? >= ENTRIES).then(|| Self { peer, address: peer.address() })
    }

    pub fn at(self, offset: usize) -> Self {
        Self { address: self.address + offset, ..self }
    }

    /// Whether its address has these low bits.
    pub fn is_at(self, low_bits: u32) -> bool {
        self.address as u32 == low_bits
    }

    /// The place so many bytes earlier in the same entry.
    pub fn before(self, bytes: usize) -> Self {
        Self { address: self.address - bytes, ..self }
    }

    /// Reads a word ahead of all later accesses.
    pub fn get(self, offset: usize) -> Result<u32, Unread> {
        // SAFETY: it is a word of a checked entry.
        unsafe { self.peer.word(self.address + offset) }
    }

    /// Reads a word with no order.
    pub fn glance(self, offset: usize) -> Result<u32, Unread> {
        // SAFETY: it is a word of a checked entry.
        unsafe { self.peer.unordered_word(self.address + offset) }
    }

    /// Copies the `len` bytes of the frame that starts here, and says so, if they fit both `room` and the
    /// `longest` that the frame can hold.
    #[inline(always)]
    pub fn read_frame(self, len: u32, longest: usize, room: &mut Room<'_>) -> Result<bool, Unread> {
        let fits = len as usize <= longest && room.expect(len as usize, self.peer.rank());
        if fits {
            // SAFETY: the room expects so many bytes, which lie in the slot of a checked entry.
            unsafe {
                let (into, len) = room.words();
                self.peer.read(self.address + 4, into, len)?;
            }
        }
        Ok(fits)
    }

    /// Copies `len` bytes from `position` of the `ring` at that offset, and says whether they fit both that
    /// and `room`. The ring lies in the entry and has `size` bytes, which are one or more words.
    pub fn read_ring(
        self,
        (ring, size): (usize, usize),
        position: u32,
        len: usize,
        room: &mut Room<'_>,
    ) -> Result<bool, Unread> {
        let fits = len < size && room.expect(len, self.peer.rank());
        if fits {
            let start = position as usize & (size - 4) & !3;
            let first = len.min(size - start);
            // SAFETY: both parts lie in the ring, and the room expects so many bytes. A first part that is
            // not all of them ends with the ring, and so on a word.
            unsafe {
                let (into, _) = room.words();
                self.peer.read(self.address + (ring + start), into, first)?;
                self.peer.read(self.address + ring, into.add(first / 4), len - first)?;
            }
        }
        Ok(fits)
    }
}
