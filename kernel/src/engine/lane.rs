//! The two lanes between this rank and one peer: it reads one, locally, and writes the other.

use core::marker::PhantomData;

use moc_hal::{Fence, Hal, Reach};

use crate::buffer::Buffer;
use crate::bus::{Bus, Unreached};
use crate::config::Config;
use crate::error::Fault;
use crate::wire::lane::{Layout, Word};
use crate::wire::{self, header};

/// Holding one proves that both windows have room for configuration `C`.
pub(crate) struct Lanes<C, H: 'static> {
    pub hal: &'static H,
    inbound: usize,
    outbound: usize,
    pub peer: u8,
    /// A put has failed. Later ones are skipped, so that no half-written body is published.
    broken: bool,
    config: PhantomData<C>,
}

impl<C: Config, H: Hal> Lanes<C, H> {
    /// # Safety
    ///
    /// The value is used only if both windows are as long as [`wire::window_bytes`] asks.
    #[inline(always)]
    pub unsafe fn new(hal: &'static H, peer: usize) -> Self {
        let inbound = hal.window(hal.rank()).base + wire::lane_offset::<C>(hal.ranks(), peer);
        let outbound = hal.window(peer).base + wire::lane_offset::<C>(hal.ranks(), hal.rank());
        Self { hal, inbound, outbound, peer: peer as u8, broken: false, config: PhantomData }
    }

    #[inline(always)]
    pub fn bus(&self) -> Bus<'static, H> {
        Bus::to_window(self.hal, self.peer.into())
    }

    /// The way to a message that the peer has offered.
    #[inline(always)]
    pub fn bus_with(&self, reach: Reach) -> Bus<'static, H> {
        // Without an engine only the CPU can have reached it, and the compiler can drop the rest.
        Bus { reach: if self.hal.dma().is_some() { reach } else { Reach::CPU }, ..self.bus() }
    }

    #[inline(always)]
    pub fn ring(&self) {
        self.hal.ring(self.peer.into());
    }

    /// Whether every put so far has landed.
    #[inline(always)]
    pub fn health(&self) -> Result<(), Fault> {
        if self.hal.dma().is_some() && self.broken { Err(Fault::Dma) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn mend(&mut self) {
        if self.hal.dma().is_some() {
            self.broken = false;
        }
    }

    #[inline(always)]
    fn attempt(&mut self, put: impl FnOnce(Bus<'static, H>) -> Result<(), Unreached>) {
        if self.health().is_ok() && put(self.bus()).is_err() {
            self.broken = true;
        }
    }

    /// The address of a word that the peer writes.
    #[inline(always)]
    pub fn inbound(&self, word: Word) -> usize {
        self.inbound + word.offset()
    }

    /// The address of a word that this rank writes.
    #[inline(always)]
    pub fn outbound(&self, word: Word) -> usize {
        self.outbound + word.offset()
    }

    /// Loads a word that the peer writes.
    #[inline(always)]
    pub fn load(&self, word: Word) -> u32 {
        // SAFETY: a `Word` lies in the lane, which is in this rank's window and never left dirty.
        unsafe {
            self.hal.invalidate(self.inbound(word), 4);
            self.hal.load(self.inbound(word))
        }
    }

    /// Stores a word for the peer.
    #[inline(always)]
    pub fn store(&mut self, word: Word, value: u32) {
        let to = self.outbound(word);
        // SAFETY: a `Word` lies in the lane, which only this rank writes.
        self.attempt(
            #[inline(always)]
            |bus| unsafe { bus.put_word(to, value) },
        );
    }

    /// Stores a word that vouches for the stores before it, and rings.
    #[inline]
    pub fn announce(&mut self, word: Word, value: u32) {
        self.hal.fence(Fence::Release);
        self.store(word, value);
        self.ring();
    }

    /// Copies `len` bytes of the piece buffer to `buffer` at `at`.
    ///
    /// # Safety
    ///
    /// They fit a piece, and the buffer is valid for writes and holds the range.
    #[inline(always)]
    pub unsafe fn read_piece(&self, buffer: Buffer, at: usize, len: usize) {
        let from = self.inbound + Layout::<C>::PIECE;
        // SAFETY: the caller's promise; the lane is never left dirty.
        unsafe {
            self.hal.invalidate(from, len);
            self.read(from, buffer, at, len);
        }
    }

    /// Copies `len` bytes at the address `from` to `buffer` at `at`.
    ///
    /// # Safety
    ///
    /// The source lies in the inbound lane, and the buffer is valid for writes and holds the range.
    #[inline(always)]
    pub unsafe fn read(&self, from: usize, buffer: Buffer, at: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            buffer.runs(
                at,
                len,
                #[inline(always)]
                |done, run, len| self.hal.read(from + done, run, len),
            )
        };
    }

    /// Copies `len` bytes of `buffer` from `at` to `offset` in the outbound lane.
    ///
    /// # Safety
    ///
    /// The target is word-aligned and lies in the lane, and the buffer is valid and holds the range.
    #[inline(always)]
    pub unsafe fn write(&mut self, offset: usize, buffer: Buffer, at: usize, len: usize) {
        let to = self.outbound + offset;
        // SAFETY: the caller's promise; only this rank writes the lane.
        self.attempt(
            #[inline(always)]
            |bus| unsafe { bus.put_buffer(to, buffer, at, len) },
        );
    }

    /// Stores a tag and the words of an offer from `offset` in the outbound lane.
    ///
    /// # Safety
    ///
    /// The target is word-aligned and lies in the lane.
    #[inline(always)]
    pub unsafe fn write_offer(&mut self, offset: usize, words: [u32; 5]) {
        let (hal, to) = (self.hal, self.outbound + offset);
        // SAFETY: the caller's promise; only this rank writes the lane.
        unsafe {
            if !self.bus().by_cpu() {
                return self.attempt(|bus| bus.put(to, words.as_ptr().cast(), size_of_val(&words)));
            }
            hal.store(to, words[0]);
            hal.store(to + 4, words[1]);
            hal.store(to + 8, words[2]);
            hal.store(to + 12, words[3]);
            hal.store(to + 16, words[4]);
        }
        hal.clean(to, size_of_val(&words));
    }

    #[inline(always)]
    fn header_address(&self) -> usize {
        self.hal.window(self.peer.into()).base
    }

    /// Gives the loads of the word at an offset in the peer's header.
    #[inline(always)]
    pub fn header_reader(&self) -> impl Fn(usize) -> Result<u32, Fault> + use<C, H> {
        let (bus, header) = (self.bus(), self.header_address());
        #[inline(always)]
        move |offset| {
            debug_assert!(offset < header::SEEN + 4 * bus.hal.ranks() && offset.is_multiple_of(4));
            // SAFETY: callers pass the header's own offsets, and every window holds a header.
            unsafe { bus.get_word(header + offset) }.map_err(|Unreached| Fault::Dma)
        }
    }

    /// The incarnation of this rank that the peer has greeted.
    #[inline(always)]
    pub fn echo(&self) -> Result<u32, Fault> {
        self.header_reader()(header::SEEN + 4 * self.hal.rank())
    }
}

/// This rank's own header. Callers pass its own offsets, after the window's length was checked.
pub(crate) struct OwnHeader<'a, H> {
    hal: &'a H,
    address: usize,
}

impl<'a, H: Hal> OwnHeader<'a, H> {
    #[inline(always)]
    pub fn of(hal: &'a H) -> Self {
        Self { hal, address: hal.window(hal.rank()).base }
    }

    /// Loads a word that only this core writes, so that its cache cannot be stale.
    #[inline(always)]
    pub fn get(&self, offset: usize) -> u32 {
        // SAFETY: see the type's doc.
        unsafe { self.hal.load(self.address + offset) }
    }

    #[inline(always)]
    pub fn set(&self, offset: usize, value: u32) {
        debug_assert!(offset < header::SEEN + 4 * self.hal.ranks() && offset.is_multiple_of(4));
        // SAFETY: see the type's doc.
        unsafe { self.hal.store(self.address + offset, value) };
        self.hal.clean(self.address + offset, 4);
    }
}
