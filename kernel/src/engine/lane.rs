//! The two lanes between this rank and one peer: it reads one, locally, and writes the other.

use core::marker::PhantomData;

use moc_hal::{Hal, Reach};

use crate::buffer::Buffer;
use crate::bus::{Bus, Unreached};
use crate::config::Config;
use crate::error::Fault;
use crate::wire::lane::Word;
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
    pub unsafe fn new(hal: &'static H, peer: usize) -> Self {
        let lane =
            |owner, writer| hal.window(owner).base + wire::lane_offset::<C>(hal.ranks(), writer);
        let (inbound, outbound) = (lane(hal.rank(), peer), lane(peer, hal.rank()));
        Self { hal, inbound, outbound, peer: peer as u8, broken: false, config: PhantomData }
    }

    #[inline(always)]
    pub fn bus(&self) -> Bus<'static, H> {
        Bus::to_window(self.hal, self.peer.into())
    }

    /// The way to a message that the peer has offered.
    #[inline(always)]
    pub fn bus_with(&self, reach: Reach) -> Bus<'static, H> {
        Bus { reach, ..self.bus() }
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

    pub fn mend(&mut self) {
        self.broken = false;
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
        self.attempt(|bus| unsafe { bus.put_word(to, value) });
    }

    /// Copies `len` bytes at `offset` in the inbound lane to `buffer` at `at`.
    ///
    /// # Safety
    ///
    /// The source lies in the lane, and the buffer is valid for writes and holds the range.
    pub unsafe fn read(&self, offset: usize, buffer: Buffer, at: usize, len: usize) {
        let from = self.inbound + offset;
        // SAFETY: the caller's promise; the lane is never left dirty.
        unsafe {
            self.hal.invalidate(from, len);
            buffer.runs(at, len, |done, run, len| self.hal.read(from + done, run, len));
        }
    }

    /// Copies `len` bytes of `buffer` from `at` to `offset` in the outbound lane.
    ///
    /// # Safety
    ///
    /// The target is word-aligned and lies in the lane, and the buffer is valid and holds the range.
    pub unsafe fn write(&mut self, offset: usize, buffer: Buffer, at: usize, len: usize) {
        let to = self.outbound + offset;
        // SAFETY: the caller's promise; only this rank writes the lane.
        self.attempt(|bus| unsafe { bus.put_buffer(to, buffer, at, len) });
    }

    /// Stores `words` from `offset` in the outbound lane.
    ///
    /// # Safety
    ///
    /// The target is word-aligned and lies in the lane.
    #[inline(always)]
    pub unsafe fn write_words<const N: usize>(&mut self, offset: usize, words: [u32; N]) {
        let to = self.outbound + offset;
        // SAFETY: the caller's promise; only this rank writes the lane.
        self.attempt(|bus| unsafe {
            if !bus.by_cpu() {
                return bus.put(to, words.as_ptr().cast(), 4 * N);
            }
            for (index, word) in words.iter().enumerate() {
                bus.hal.store(to + 4 * index, *word);
            }
            bus.hal.clean(to, 4 * N);
            Ok(())
        });
    }

    #[inline(always)]
    pub fn header_address(&self) -> usize {
        self.hal.window(self.peer.into()).base
    }

    /// Loads the word at `offset` in the peer's header.
    pub fn header(&self, offset: usize) -> Result<u32, Fault> {
        debug_assert!(offset < header::SEEN + 4 * self.hal.ranks() && offset.is_multiple_of(4));
        // SAFETY: callers pass the header's own offsets, and every window holds a header.
        unsafe { self.bus().get_word(self.header_address() + offset) }
            .map_err(|Unreached| Fault::Dma)
    }

    /// The incarnation of this rank that the peer has greeted.
    pub fn echo(&self) -> Result<u32, Fault> {
        self.header(header::SEEN + 4 * self.hal.rank())
    }
}

/// Stores the word at `offset` in this rank's own header.
pub(crate) fn set_header<H: Hal>(hal: &H, offset: usize, value: u32) {
    debug_assert!(offset < header::SEEN + 4 * hal.ranks() && offset.is_multiple_of(4));
    let address = hal.window(hal.rank()).base + offset;
    // SAFETY: callers pass the header's own offsets, after the window's length was checked.
    unsafe { hal.store(address, value) };
    hal.clean(address, 4);
}
