//! All the memory that peers reach: this rank's window, its copies of theirs, and its loans.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::loans::Loans;
use crate::lock::lock;

/// A window starts on one of these, which is longer than any cache line.
const PAGE: usize = 4096;

/// What a peer has shown of its window: all zeros until it is heard from.
#[derive(Debug)]
pub(crate) struct View {
    pub(crate) bytes: Vec<u8>,
    /// The peer is lost, so every transfer fails.
    pub(crate) is_lost: bool,
}

impl View {
    /// Fails if the bytes do not lie in the window.
    pub(crate) fn update(&mut self, offset: usize, bytes: &[u8]) -> Option<()> {
        self.bytes.get_mut(offset..)?.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(())
    }
}

#[derive(Debug)]
pub(crate) struct Memory {
    window: &'static [AtomicU32],
    /// One for each rank. This rank's own is what it has shown to everyone. A signal handler may
    /// wait for a peer's, so nothing is allocated or freed under its lock.
    pub(crate) views: Vec<Mutex<View>>,
    pub(crate) loans: Loans,
}

impl Memory {
    pub(crate) fn new(ranks: usize, window_len: usize) -> Self {
        let words = window_len.div_ceil(4);
        let block = Vec::from_iter((0..words + PAGE / 4).map(|_| AtomicU32::new(0))).leak();
        let start = block.as_ptr().addr().wrapping_neg() % PAGE / 4;
        let view = |_| Mutex::new(View { bytes: vec![0; 4 * words], is_lost: false });
        let views = (0..ranks).map(view).collect();
        Self { window: &block[start..][..words], views, loans: Loans::new(ranks) }
    }

    #[inline(always)]
    pub(crate) fn base(&self) -> usize {
        self.window.as_ptr().expose_provenance()
    }

    #[inline(always)]
    pub(crate) fn window_len(&self) -> usize {
        size_of_val(self.window)
    }

    /// Shows `rank` as reset. It is not lost then, though its connection may have broken first.
    pub(crate) fn clear_view(&self, rank: usize) {
        // Fresh zeros take no memory until they are written.
        let mut view = View { bytes: vec![0; self.window_len()], is_lost: false };
        std::mem::swap(&mut *lock(&self.views[rank]), &mut view);
    }

    /// Lands a peer's put after all its earlier ones. Fails unless it is whole words of the window.
    pub(crate) fn put(&self, offset: usize, bytes: &[u8]) -> Option<()> {
        let (values, []) = bytes.as_chunks() else { return None };
        let words = self.window.get(offset / 4..).filter(|_| offset.is_multiple_of(4))?;
        for (word, value) in words.get(..values.len())?.iter().zip(values) {
            word.store(u32::from_ne_bytes(*value), Ordering::Release);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peer_writes_only_whole_words_of_the_window() {
        let memory = Memory::new(1, 64);
        for (offset, len) in [(64, 4), (60, 8), (2, 4), (0, 3), (usize::MAX - 3, 4)] {
            assert_eq!(memory.put(offset, &vec![1; len]), None, "{len} bytes at {offset}");
        }
        assert_eq!(lock(&memory.views[0]).update(61, &[1; 4]), None);
        assert_eq!(memory.put(60, &[1; 4]), Some(()));
        let words = memory.window.iter().map(|word| word.load(Ordering::Relaxed));
        assert!(words.eq([0; 15].into_iter().chain([0x0101_0101])));
        assert_eq!(memory.base() % PAGE, 0);
    }
}
