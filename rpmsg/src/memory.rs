//! The memory that the two cores share, and every access to it.

use moc_hal::Hal;

/// RAM that this core shares with its peer. A link touches nothing outside what it is given.
///
/// With a port that maintains its cache, the link cleans and invalidates all that it touches. The
/// rings' alignment and the buffers then have to be whole cache lines, or the link refuses them.
#[derive(Debug)]
pub struct Memory {
    pub(crate) span: Span,
    /// Where the peer sees its start.
    pub(crate) peer_address: u64,
}

impl Memory {
    /// The `len` bytes at `address`, which the peer sees at the same address.
    ///
    /// # Safety
    ///
    /// The port's loads and stores reach these bytes for good, and nothing on this core uses them but
    /// the one link that gets this value. If they are cached, they are whole lines.
    pub const unsafe fn new(address: usize, len: usize) -> Self {
        let len = (address.wrapping_add(len) & !3).saturating_sub(address);
        Self { span: Span { address, len }, peer_address: address as u64 }
    }

    /// Says that the peer has this memory at another address. For Linux, that is its physical address.
    /// The memory must not cross a multiple of 4 GiB there.
    #[must_use]
    pub const fn seen_by_peer_at(self, address: u64) -> Self {
        Self { peer_address: address, ..self }
    }

    /// The `len` bytes that the peer has at the address with these halves.
    #[inline(always)]
    pub(crate) fn translate(&self, low: u32, high: u32, len: usize) -> Option<Span> {
        let offset = low.wrapping_sub(self.peer_address as u32) as usize;
        self.span.part(offset, len).filter(|_| high == (self.peer_address >> 32) as u32)
    }

    /// The peer's address for a `part` of this memory.
    pub(crate) fn peer_address_of(&self, part: Span) -> u64 {
        self.peer_address.wrapping_add(part.address.wrapping_sub(self.span.address) as u64)
    }
}

/// Holding one proves that its bytes are part of some [`Memory`], which ends on a word. Its methods stay within them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    address: usize,
    len: usize,
}

impl Span {
    pub const EMPTY: Self = Self { address: 0, len: 0 };

    #[inline(always)]
    pub fn address(self) -> usize {
        self.address
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn part(self, offset: usize, len: usize) -> Option<Self> {
        (len <= self.len.checked_sub(offset)?).then(|| Self { address: self.address + offset, len })
    }

    /// The part that this core has at `address`.
    #[inline(always)]
    pub fn at(self, address: usize, len: usize) -> Option<Self> {
        self.part(address.wrapping_sub(self.address), len)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.address < other.address + other.len && other.address < self.address + self.len
    }

    /// Its words, if it starts on one.
    #[inline(always)]
    pub fn words(self) -> Option<Words> {
        (self.address & 3 == 0).then_some(Words(self))
    }
}

/// The low bits that are zero in an address at which one core's stores may follow the other's.
#[inline(always)]
pub(crate) fn line_mask(hal: &impl Hal) -> usize {
    hal.cache_line().wrapping_sub(1) | 3
}

/// A [`Span`] that starts on a word. A load outside it gives 0, and a store there does nothing.
///
/// A load comes from memory and a store goes there, whatever the cache has. So no line stays dirty,
/// and any may be dropped.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Words(Span);

impl Words {
    pub const EMPTY: Self = Self(Span::EMPTY);

    #[inline(always)]
    pub fn span(self) -> Span {
        self.0
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.len
    }

    /// The `len` bytes from the word that holds the byte at `offset`.
    #[inline(always)]
    pub fn part(self, offset: usize, len: usize) -> Option<Self> {
        self.0.part(offset & !3, len).map(Self)
    }

    /// The word that holds the byte at `offset`.
    #[inline(always)]
    pub fn word(self, offset: usize) -> Option<Word> {
        (offset < self.0.len).then(|| Word(self.0.address + (offset & !3)))
    }

    #[inline(always)]
    pub fn load(self, hal: &impl Hal, offset: usize) -> u32 {
        self.word(offset).map_or(0, |word| word.load(hal))
    }

    #[inline(always)]
    pub fn store(self, hal: &impl Hal, offset: usize, value: u32) {
        if let Some(word) = self.word(offset) {
            word.store(hal, value);
        }
    }

    /// Fills `into` from `offset`, as far as the words go, and gives the count.
    #[inline(always)]
    pub fn read(self, hal: &impl Hal, offset: usize, into: &mut [u8]) -> usize {
        let Some(left) = self.0.len.checked_sub(offset) else { return 0 };
        let (from, len) = (self.0.address + offset, into.len().min(left));
        // SAFETY: the words that hold those bytes are shared memory, of which no line is dirty.
        unsafe {
            hal.invalidate(from, len);
            hal.read(from, into.as_mut_ptr(), len);
        }
        len
    }

    /// Copies `bytes` to the word at `offset`, if they fit. It may overwrite the rest of their last word.
    #[inline(always)]
    pub fn write(self, hal: &impl Hal, offset: usize, bytes: &[u8]) {
        if let Some(Self(Span { address, len })) = self.part(offset, bytes.len()) {
            // SAFETY: the address is aligned, and the words from it are shared memory.
            unsafe { hal.write(address, bytes.as_ptr(), len) };
            hal.clean(address, len);
        }
    }

    /// Drops whatever the cache has of them, so that a store does not write old neighbours back.
    #[inline(always)]
    pub fn invalidate(self, hal: &impl Hal) {
        // SAFETY: no line of shared memory stays dirty.
        unsafe { hal.invalidate(self.0.address, self.0.len) };
    }
}

/// Holding one proves that its address is an aligned word of some [`Memory`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Word(usize);

impl Word {
    /// The word `offset` bytes on.
    ///
    /// # Safety
    ///
    /// That is an aligned word of the same [`Words`].
    #[inline(always)]
    pub unsafe fn add(self, offset: usize) -> Self {
        Self(self.0 + offset)
    }

    #[inline(always)]
    pub fn load(self, hal: &impl Hal) -> u32 {
        // SAFETY: it is an aligned word of shared memory, of which no line is dirty.
        unsafe {
            hal.invalidate(self.0, 4);
            hal.load(self.0)
        }
    }

    #[inline(always)]
    pub fn store(self, hal: &impl Hal, value: u32) {
        // SAFETY: it is an aligned word of shared memory.
        unsafe { hal.store(self.0, value) };
        hal.clean(self.0, 4);
    }
}
