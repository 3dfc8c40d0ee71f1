//! The trace buffer: text that the host reads straight from this core's memory.

use core::fmt;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicUsize};

use moc_hal::Interrupts;

/// A buffer of `N` bytes for the newest lines of text. Name it in the
/// [`ResourceTable`](crate::ResourceTable), and keep it in memory that the host reaches.
///
/// When it is full, the older half makes way. So the text always reads in order, from the start.
#[derive(Debug)]
#[repr(C)]
pub struct Trace<const N: usize> {
    text: [AtomicU8; N],
    len: AtomicUsize,
}

impl<const N: usize> Trace<N> {
    /// An empty buffer.
    pub const fn new() -> Self {
        const { assert!(N >= 4, "a trace buffer has at least 4 bytes") };
        Self { text: [const { AtomicU8::new(0) }; N], len: AtomicUsize::new(0) }
    }

    /// Where its text starts, which ends with a zero byte.
    pub const fn text(&self) -> *const u8 {
        self.text.as_ptr().cast()
    }

    /// What `write!` takes. Interrupt handlers may write too.
    pub fn writer<'a, H: Interrupts>(&'a self, hal: &'a H) -> impl fmt::Write + 'a {
        Writer { trace: self, hal }
    }

    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).map_or(0, |byte| byte.load(Relaxed))
    }

    /// Moves the newer half to the start, from a whole line if it has one, and gives its length.
    fn halve(&self) -> usize {
        let start = (N / 2..N - 1).find(|&at| self.byte(at - 1) == b'\n').unwrap_or(N / 2);
        for (at, byte) in self.text.iter().enumerate() {
            byte.store(self.byte(start + at), Relaxed);
        }
        N - 1 - start
    }

    /// Adds `bytes`, and gives the part of the buffer that has changed.
    fn push(&self, bytes: &[u8]) -> (usize, usize) {
        let mut len = self.len.load(Relaxed);
        let (mut from, mut to) = (len, 0);
        for &new in bytes.iter().filter(|&&byte| byte != 0) {
            if len >= N - 1 {
                (len, from, to) = (self.halve(), 0, N);
            }
            self.text.get(len).into_iter().for_each(|byte| byte.store(new, Relaxed));
            len += 1;
        }
        self.len.store(len, Relaxed);
        (from, to.max(len) - from)
    }
}

impl<const N: usize> Default for Trace<N> {
    fn default() -> Self {
        Self::new()
    }
}

struct Writer<'a, H, const N: usize> {
    trace: &'a Trace<N>,
    hal: &'a H,
}

impl<H: Interrupts, const N: usize> fmt::Write for Writer<'_, H, N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let is_first = self.trace.byte(0) == 0;
        let changed = self.hal.masked(|| self.trace.push(text.as_bytes()));
        // The zeros that the start-up code has written may still be in the cache.
        let (offset, len) = if is_first { (0, N) } else { changed };
        self.hal.clean(self.trace.text().addr() + offset, len);
        Ok(())
    }
}
