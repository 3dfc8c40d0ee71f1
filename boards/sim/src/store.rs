//! A core's local store: host memory that holds its window, bounce buffer, data and stack.

use std::io;
use std::ops::Range;
use std::ptr;

use crate::Chip;

/// A multiple of every host's page size.
const PAGE: usize = 64 << 10;

/// Where things lie in every local store. Gaps between them catch overruns.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub window: Range<usize>,
    pub bounce: Range<usize>,
    pub data: Range<usize>,
    pub stack: Range<usize>,
}

impl Layout {
    pub fn of(chip: &Chip) -> Self {
        let bounce = chip.window.next_multiple_of(256) + 256;
        let data = (bounce + chip.bounce).next_multiple_of(256) + 256;
        let data = data..data + chip.data.next_multiple_of(256);
        let stack = data.end.next_multiple_of(PAGE) + PAGE;
        Self {
            window: 0..chip.window,
            bounce: bounce..bounce + chip.bounce,
            data,
            stack: stack..stack + chip.stack.next_multiple_of(PAGE),
        }
    }

    /// The inaccessible page below the stack.
    pub fn guard(&self) -> Range<usize> {
        self.stack.start - PAGE..self.stack.start
    }

    /// The regions that a core may lend.
    pub fn regions(&self) -> [&Range<usize>; 2] {
        [&self.data, &self.stack]
    }
}

/// Whether `range` holds the `len` bytes at `offset`.
pub(crate) fn holds(range: &Range<usize>, offset: usize, len: usize) -> bool {
    range.start <= offset && offset <= range.end && len <= range.end - offset
}

/// Zeroed host memory. A program may hold references into it, so the simulator holds none.
#[derive(Debug)]
pub(crate) struct Bytes {
    base: *mut u8,
    len: usize,
}

impl Bytes {
    pub fn new(len: usize) -> Self {
        // SAFETY: a new mapping, at an address that the system picks.
        let base = unsafe { map(ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, 0) };
        Self { base, len }
    }

    #[inline]
    pub fn address(&self) -> usize {
        self.base as usize
    }

    #[inline]
    fn at(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(holds(&(0..self.len), offset, len), "outside the local store");
        self.base.wrapping_add(offset)
    }

    /// Makes whole pages inaccessible.
    pub fn forbid(&self, pages: Range<usize>) {
        let start = self.at(pages.start, pages.len());
        // SAFETY: the pages are this value's own.
        unsafe { map(start, pages.len(), libc::PROT_NONE, libc::MAP_FIXED) };
    }

    /// Zeroes whole pages without touching them.
    pub fn discard(&self, pages: Range<usize>) {
        let start = self.at(pages.start, pages.len());
        // SAFETY: the pages are this value's own.
        unsafe { map(start, pages.len(), libc::PROT_READ | libc::PROT_WRITE, libc::MAP_FIXED) };
    }

    pub fn fill(&self, range: Range<usize>, byte: u8) {
        // SAFETY: `at` checks the range.
        unsafe { self.at(range.start, range.len()).write_bytes(byte, range.len()) }
    }

    #[inline]
    pub fn word(&self, offset: usize) -> u32 {
        // SAFETY: `at` checks the range.
        unsafe { self.at(offset, 4).cast::<u32>().read_unaligned() }
    }

    #[inline]
    pub fn set_word(&self, offset: usize, value: u32) {
        // SAFETY: `at` checks the range.
        unsafe { self.at(offset, 4).cast::<u32>().write_unaligned(value) }
    }

    #[inline]
    pub fn read(&self, offset: usize, into: &mut [u8]) {
        // SAFETY: `at` checks the range.
        unsafe { self.at(offset, into.len()).copy_to(into.as_mut_ptr(), into.len()) }
    }

    #[inline]
    pub fn write(&self, offset: usize, from: &[u8]) {
        // SAFETY: `at` checks the range.
        unsafe { self.at(offset, from.len()).copy_from(from.as_ptr(), from.len()) }
    }

    /// Takes `len` bytes at `offset` from the same place in `other`.
    #[inline]
    pub fn copy_from(&self, other: &Self, offset: usize, len: usize) {
        // SAFETY: `at` checks both ranges.
        unsafe { self.at(offset, len).copy_from(other.at(offset, len), len) }
    }

    #[inline]
    pub fn differs(&self, other: &Self, offset: usize, len: usize) -> bool {
        // SAFETY: `at` checks both ranges.
        unsafe { libc::memcmp(self.at(offset, len).cast(), other.at(offset, len).cast(), len) != 0 }
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own, and the run that used it is over.
        unsafe { libc::munmap(self.base.cast(), self.len) };
    }
}

/// # Safety
///
/// With `MAP_FIXED`, the caller owns the pages at `address`.
unsafe fn map(address: *mut u8, len: usize, protection: i32, flags: i32) -> *mut u8 {
    let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the caller's promise.
    let base = unsafe { libc::mmap(address.cast(), len, protection, flags, -1, 0) };
    assert!(base != libc::MAP_FAILED, "no memory for a core: {}", io::Error::last_os_error());
    base.cast()
}
