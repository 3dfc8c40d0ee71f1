//! A core's local store: host memory that holds its window, bounce buffer, data and stack.

use std::ops::Range;

use region::{Allocation, Protection};

use crate::chip::Chip;

/// A multiple of every host's page size.
pub(crate) const PAGE: usize = 64 << 10;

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

    /// How far apart a core sees the stores of its peers.
    #[inline]
    pub fn stride(&self) -> usize {
        self.stack.end.next_power_of_two()
    }

    /// The made-up address at which `rank` sees the store of its peer `owner`. No two ranks share
    /// one: rank 0's are below 4 GiB, and the rest above.
    #[inline]
    pub fn peer_base(&self, rank: usize, owner: usize) -> usize {
        (rank << 39) + (1 << 30) + owner * self.stride()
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
pub(crate) struct Bytes {
    base: *mut u8,
    len: usize,
    _pages: Allocation,
}

impl std::fmt::Debug for Bytes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes at {:p}", self.len, self.base)
    }
}

impl Bytes {
    pub fn new(len: usize) -> Self {
        let mut pages = region::alloc(len, Protection::READ_WRITE)
            .unwrap_or_else(|error| panic!("no memory for a core: {error}"));
        Self { base: pages.as_mut_ptr(), len, _pages: pages }
    }

    /// Memory that has none of `addresses`. Windows may hand out any address.
    pub fn outside(len: usize, addresses: Range<usize>) -> Self {
        // Kept until the end, so that the system does not offer them again.
        let mut unfit = Vec::new();
        loop {
            let bytes = Self::new(len);
            if bytes.address() + len <= addresses.start || addresses.end <= bytes.address() {
                return bytes;
            }
            unfit.push(bytes);
        }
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
        unsafe { region::protect(start, pages.len(), Protection::NONE) }
            .unwrap_or_else(|error| panic!("no guard for a core's stack: {error}"));
    }

    /// Zeroes whole pages, on Linux without touching them.
    pub fn discard(&self, pages: Range<usize>) {
        #[cfg(target_os = "linux")]
        {
            use rustix::mm::{Advice, madvise};
            let start = self.at(pages.start, pages.len());
            // SAFETY: the pages are this value's own, and private, so they come back as zeros.
            if unsafe { madvise(start.cast(), pages.len(), Advice::LinuxDontNeed) }.is_ok() {
                return;
            }
        }
        self.fill(pages, 0);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_avoids_the_addresses_that_the_system_would_give_next() {
        let next = Bytes::new(PAGE).address();
        let avoided = next - 4 * PAGE..next + 4 * PAGE;
        let address = Bytes::outside(PAGE, avoided.clone()).address();
        assert!(!avoided.contains(&address) && !avoided.contains(&(address + PAGE - 1)));
    }

    #[test]
    fn discarding_zeroes_those_pages_and_no_others() {
        let bytes = Bytes::new(3 * PAGE);
        bytes.fill(0..3 * PAGE, 0xff);
        bytes.discard(PAGE..2 * PAGE);
        let edges = [PAGE - 4, PAGE, 2 * PAGE - 4, 2 * PAGE].map(|offset| bytes.word(offset));
        assert_eq!(edges, [u32::MAX, 0, 0, u32::MAX]);
    }

    #[test]
    fn forbidding_protects_those_pages_and_no_others() {
        let bytes = Bytes::new(3 * PAGE);
        bytes.forbid(PAGE..2 * PAGE);
        let is_readable = |offset| region::query(bytes.at(offset, 1)).unwrap().is_readable();
        let edges = [PAGE - 1, PAGE, 2 * PAGE - 1, 2 * PAGE].map(is_readable);
        assert_eq!(edges, [true, false, false, true]);
    }
}
