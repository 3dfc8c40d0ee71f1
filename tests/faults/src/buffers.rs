//! Message buffers at every alignment, in and out of peers' reach, that notice stray writes.

use std::cell::{Cell, UnsafeCell};
use std::ops::{Deref, DerefMut};
use std::slice;

use moc_sim::{Core, Random};

const SLOTS: usize = 6;
const SLOT: usize = 4096;
const MARGIN: usize = 256;

#[repr(align(256))]
struct Far(UnsafeCell<[u8; SLOTS * SLOT]>);

/// One core's buffers. Bytes that are not leased hold a filler, which nothing may change.
pub struct Buffers {
    near: *mut u8,
    far: Box<Far>,
    /// For each slot, the near ones first: its filler, or `None` while it is leased.
    fillers: [Cell<Option<u8>>; 2 * SLOTS],
}

/// A buffer. Dropping it overwrites it, so that a late read gets the wrong bytes.
pub struct Lease<'a> {
    buffers: &'a Buffers,
    slot: usize,
    start: usize,
    len: usize,
    filler: u8,
}

impl Buffers {
    /// The longest lease.
    pub const LONGEST: usize = SLOT - 2 * MARGIN;

    /// Takes the data of `core`, which must be untouched since it started.
    pub fn new(core: Core) -> Self {
        assert!(core.data().len() >= SLOTS * SLOT);
        let far = Box::new(Far(UnsafeCell::new([0; SLOTS * SLOT])));
        Self { near: core.data().cast(), far, fillers: std::array::from_fn(|_| Cell::new(Some(0))) }
    }

    fn slot(&self, slot: usize) -> *mut u8 {
        let base = if slot < SLOTS { self.near } else { self.far.0.get().cast() };
        base.wrapping_add(slot % SLOTS * SLOT)
    }

    #[track_caller]
    fn expect_filler(&self, slot: usize, start: usize, end: usize, filler: u8) {
        // SAFETY: these bytes of the slot are not leased.
        let bytes = unsafe { slice::from_raw_parts(self.slot(slot).add(start), end - start) };
        let is_intact = bytes[0] == filler && bytes[1..] == bytes[..bytes.len() - 1];
        assert!(is_intact, "bytes outside any call's buffer were written");
    }

    /// `len` bytes that start `offset` past a cache line: `near`, where peers reach them, or not.
    pub fn at(&self, near: bool, offset: usize, len: usize) -> Lease<'_> {
        assert!(offset <= 128 && len <= Self::LONGEST);
        let mut slots = if near { 0..SLOTS } else { SLOTS..2 * SLOTS };
        let free = slots.find_map(|slot| Some((slot, self.fillers[slot].take()?)));
        let (slot, filler) = free.expect("a slot is free");
        self.expect_filler(slot, 0, SLOT, filler);
        Lease { buffers: self, slot, start: 128 + offset, len, filler }
    }

    /// `len` bytes at a random place.
    pub fn any(&self, random: &mut Random, len: usize) -> Lease<'_> {
        let offset = random.below(129) & random.pick(&[0, 0, !3, !0]);
        self.at(!random.one_in(3), offset, len)
    }
}

impl Lease<'_> {
    /// The same buffer, holding `bytes`.
    pub fn holding(mut self, bytes: &[u8]) -> Self {
        self.copy_from_slice(bytes);
        self
    }
}

impl Deref for Lease<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the range lies in the slot, which this lease alone has.
        unsafe { slice::from_raw_parts(self.buffers.slot(self.slot).add(self.start), self.len) }
    }
}

impl DerefMut for Lease<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`.
        unsafe { slice::from_raw_parts_mut(self.buffers.slot(self.slot).add(self.start), self.len) }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        self.buffers.expect_filler(self.slot, 0, self.start, self.filler);
        self.buffers.expect_filler(self.slot, self.start + self.len, SLOT, self.filler);
        let filler = self.filler.wrapping_add(37);
        // SAFETY: this lease alone has the slot.
        unsafe { self.buffers.slot(self.slot).write_bytes(filler, SLOT) };
        self.buffers.fillers[self.slot].set(Some(filler));
    }
}
