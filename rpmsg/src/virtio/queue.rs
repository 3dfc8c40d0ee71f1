//! One direction of a link: a split ring of virtio, from either role's side.
//!
//! The peer passes buffers in its part of the ring, and this core passes them back in its own. Buffers that
//! it holds meanwhile are listed, oldest first, in the entries of its own part that it has not yet published.
//! There is always room for them there, so the list takes no memory, and it outlasts a reset of this core.
//! The word behind a device's entries, its *mark*, says where the list ends.

use core::cell::Cell;

use moc_hal::{Fence, Hal};

use crate::error::{Error, Fault, Flaw};
use crate::layout::{Habits, MOST_BUFFERS, READY, Ring};
use crate::memory::{Memory, Span, Word, Words, line_mask};

/// In a part's flags: its writer wants no kick.
pub(super) const NO_KICK: u32 = 1;
/// In a descriptor's flags.
const DEVICE_WRITES: u32 = 2;
/// In an entry of the list: the application has the buffer.
const LENT: usize = 0x8000;
/// A mark is the count of buffers taken, shifted by this, and [`READY`]. A host's new rings have 0 there.
const MARK_SHIFT: u32 = 3;
const MARK_COUNTS: usize = 0xffff >> MARK_SHIFT;

/// A buffer that is this core's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Buffer {
    pub words: Words,
    /// Its length, as its descriptor has it.
    pub len: usize,
    /// Its place in the list. The one behind the list's end has yet to be taken.
    pub place: usize,
    entry: usize,
}

impl Buffer {
    pub const NONE: Self = Self { words: Words::EMPTY, len: 0, place: 0, entry: 0 };

    #[inline(always)]
    pub fn is_lent(&self) -> bool {
        self.entry & LENT != 0
    }

    #[inline(always)]
    pub fn set_lent(&mut self, is_lent: bool) {
        self.entry = self.entry & !LENT | if is_lent { LENT } else { 0 };
    }
}

/// Its words are always those of a ring of `mask + 1` entries, which lies in shared memory.
#[derive(Debug)]
pub(crate) struct Queue<const IS_HOST: bool> {
    descriptors: Cell<Word>,
    /// The first word of each part: its flags, and the count of entries published.
    theirs: Cell<Word>,
    ours: Cell<Word>,
    mark: Cell<Word>,
    mask: Cell<usize>,
    taken: Cell<usize>,
    given: Cell<usize>,
    held: Cell<usize>,
    pub(super) flags: Cell<u32>,
    /// A host's buffers, the size of each, and how many have never been in the ring.
    pool: Cell<(Span, usize)>,
    unused: Cell<usize>,
}

impl<const IS_HOST: bool> Queue<IS_HOST> {
    /// One that is not to be used until it is [placed](Self::place), but would stay within `memory`.
    #[inline(always)]
    pub fn new(memory: Words) -> Option<Self> {
        let first = memory.word(0).filter(|_| memory.len() >= 16)?;
        Some(Self {
            descriptors: Cell::new(first),
            theirs: Cell::new(first),
            ours: Cell::new(first),
            mark: Cell::new(first),
            mask: Cell::new(0),
            taken: Cell::new(0),
            given: Cell::new(0),
            held: Cell::new(0),
            flags: Cell::new(0),
            pool: Cell::new((Span::EMPTY, 0)),
            unused: Cell::new(0),
        })
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.mask.get() + 1
    }

    #[inline(always)]
    pub fn held(&self) -> usize {
        self.held.get()
    }

    /// It rises with each buffer that is passed back.
    #[inline(always)]
    pub fn given(&self) -> usize {
        self.given.get()
    }

    /// Puts the queue on `ring`, and gives that ring's words.
    #[inline(always)]
    pub fn place(
        &self,
        hal: &impl Hal,
        memory: Span,
        ring: Ring,
        habits: Habits,
    ) -> Result<Words, Flaw> {
        if !ring.count.is_power_of_two() || ring.count > MOST_BUFFERS {
            return Err(Flaw::Count);
        }
        let (used, len) = ring.used_and_len(habits);
        if !ring.align.is_power_of_two() || (ring.address | used) & line_mask(hal) != 0 {
            return Err(Flaw::Alignment);
        }
        let words = memory.at(ring.address, len).and_then(Span::words).ok_or(Flaw::Ring)?;
        let first = words.word(0).filter(|_| used > 16 * ring.count).ok_or(Flaw::Ring)?;
        // SAFETY: `len` covers the descriptors, and both parts with their entries and the mark.
        let [available, used, mark] =
            [16 * ring.count, used, len - 4].map(|offset| unsafe { first.add(offset) });
        words.invalidate(hal);
        self.descriptors.set(first);
        self.theirs.set(if IS_HOST { used } else { available });
        self.ours.set(if IS_HOST { available } else { used });
        self.mark.set(mark);
        self.mask.set(ring.count - 1);
        Ok(words)
    }

    /// The word of entry `number` in a part. In the used part, the next word is its length.
    #[inline(always)]
    fn entry_word(&self, part: Word, is_used: bool, number: usize) -> Word {
        let index = number & self.mask.get();
        // SAFETY: the part has so many entries behind its first word: of 8 bytes, or two to a word.
        unsafe { part.add(4 + if is_used { 8 * index } else { 2 * (index & !1) }) }
    }

    #[inline(always)]
    fn load_entry(&self, hal: &impl Hal, part: Word, is_used: bool, number: usize) -> usize {
        let word = self.entry_word(part, is_used, number).load(hal) as usize;
        if is_used { word } else { word >> ((number & self.mask.get() & 1) * 16) & 0xffff }
    }

    #[inline(always)]
    fn listed(&self, hal: &impl Hal, place: usize) -> usize {
        self.load_entry(hal, self.ours.get(), !IS_HOST, self.given.get().wrapping_add(place))
    }

    #[inline(always)]
    fn list(&self, hal: &impl Hal, place: usize, entry: usize) {
        let number = self.given.get().wrapping_add(place);
        let word = self.entry_word(self.ours.get(), !IS_HOST, number);
        let shift = (number & self.mask.get() & 1) * 16;
        let value = match IS_HOST {
            true => word.load(hal) & 0xffff_0000 >> shift | (entry as u32) << shift,
            false => entry as u32,
        };
        word.store(hal, value);
    }

    /// The length in the device's next entry. Until that is published, it keeps an entry that is being moved.
    #[inline(always)]
    fn next_len(&self) -> Word {
        // SAFETY: an entry of the used part has two words.
        unsafe { self.entry_word(self.ours.get(), true, self.given.get()).add(4) }
    }

    /// How many buffers the peer has passed that are not yet taken.
    #[inline(always)]
    pub fn pending(&self, hal: &impl Hal) -> usize {
        let published = self.theirs.get().load(hal) as usize >> 16;
        let unused = if IS_HOST { self.unused.get() } else { 0 };
        (published.wrapping_sub(self.taken.get()) & 0xffff) + unused
    }

    /// Whether the peer wants a kick for what has been published.
    #[inline(always)]
    pub fn wants_kick(&self, hal: &impl Hal) -> bool {
        hal.fence(Fence::Full);
        self.theirs.get().load(hal) & NO_KICK == 0
    }

    /// Sets `buffer` to the one at `place` in the list, or from its end on to the next that the peer has passed.
    #[inline(always)]
    pub fn peek(
        &self,
        hal: &impl Hal,
        memory: &Memory,
        place: usize,
        buffer: &mut Buffer,
    ) -> Result<(), Error> {
        let held = self.held.get();
        let (entry, id) = if place < held {
            let entry = self.listed(hal, place);
            (entry, entry & !LENT)
        } else if IS_HOST && self.unused.get() != 0 {
            (self.unused.get() - 1, self.unused.get() - 1)
        } else {
            match self.pending(hal) {
                0 => return Err(Error::Empty),
                pending if pending + held > self.count() => return Err(Fault::Index.into()),
                _ => hal.fence(Fence::Acquire),
            }
            let id = self.load_entry(hal, self.theirs.get(), IS_HOST, self.taken.get());
            (id, id)
        };
        if id > self.mask.get() {
            return Err(Fault::Index.into());
        }
        let (span, len) = if IS_HOST {
            let (pool, size) = self.pool.get();
            (pool.part(id * size, size), size)
        } else {
            // SAFETY: the ring has that descriptor, of four words.
            let field = |offset| unsafe { self.descriptors.get().add(16 * id + offset) }.load(hal);
            let (address, len) =
                (u64::from(field(0)) | u64::from(field(4)) << 32, field(8) as usize);
            (memory.translate(address, len.wrapping_add(3) & !3), len)
        };
        let words = span.ok_or(Fault::Address)?.words().ok_or(Fault::Alignment)?;
        *buffer = Buffer { words, len, place, entry };
        Ok(())
    }

    /// Counts the next buffer as taken, once its entry is written.
    #[inline(always)]
    fn take(&self, hal: &impl Hal) {
        if IS_HOST && self.unused.get() != 0 {
            return self.unused.set(self.unused.get() - 1);
        }
        self.taken.set(self.taken.get().wrapping_add(1));
        if !IS_HOST {
            hal.fence(Fence::Release);
            self.set_mark(hal);
        }
    }

    #[inline(always)]
    pub fn set_mark(&self, hal: &impl Hal) {
        self.mark.get().store(hal, (self.taken.get() as u32) << MARK_SHIFT | READY);
    }

    /// A device's mark. Its bit [`READY`] is clear once the host has set up the rings anew.
    #[inline(always)]
    pub fn mark(&self) -> Word {
        self.mark.get()
    }

    /// Keeps a buffer that was just peeked at in the list, with its flag.
    #[inline(never)]
    pub fn hold(&self, hal: &impl Hal, buffer: &Buffer) {
        self.list(hal, buffer.place, buffer.entry);
        if buffer.place >= self.held.get() {
            self.held.set(self.held.get() + 1);
            self.take(hal);
        }
    }

    /// Passes a buffer that was just peeked at back to the peer.
    #[inline(always)]
    pub fn give(&self, hal: &impl Hal, buffer: &Buffer) {
        if self.held.get() == 0 {
            self.list(hal, 0, buffer.entry);
            self.take(hal);
        } else {
            self.move_to_front(hal, buffer);
        }
        if !IS_HOST {
            // OpenAMP and RPMsg-Lite take this for the buffer's size from then on.
            self.next_len().store(hal, buffer.len as u32);
        }
        self.given.set(self.given.get().wrapping_add(1));
        self.publish(hal);
    }

    /// Makes `buffer` the next entry, and takes it off the list. At each step a reset can be [repaired](Self::resume).
    #[inline(never)]
    fn move_to_front(&self, hal: &impl Hal, buffer: &Buffer) {
        self.hold(hal, buffer);
        if !IS_HOST {
            self.next_len().store(hal, buffer.entry as u32);
        }
        for place in (0..=buffer.place).rev() {
            let entry = place
                .checked_sub(1)
                .map_or(buffer.entry & !LENT, |before| self.listed(hal, before));
            hal.fence(Fence::Release);
            self.list(hal, place, entry);
        }
        hal.fence(Fence::Release);
        self.held.set(self.held.get() - 1);
    }

    /// Shows the peer this core's flags and entries.
    #[inline(always)]
    pub fn publish(&self, hal: &impl Hal) {
        hal.fence(Fence::Release);
        self.ours.get().store(hal, (self.given.get() as u32) << 16 | self.flags.get());
    }

    /// The first place in the list whose buffer is not lent, or else its end.
    pub fn first_spare(&self, hal: &impl Hal) -> usize {
        (0..self.held.get())
            .find(|&place| self.listed(hal, place) & LENT == 0)
            .unwrap_or(self.held.get())
    }

    /// Brings the place of a lent buffer up to date, and says whether the list still has it.
    pub fn find(&self, hal: &impl Hal, buffer: &mut Buffer) -> bool {
        let place = (0..self.held.get()).find(|&place| self.listed(hal, place) == buffer.entry);
        place.map(|place| buffer.place = place).is_some()
    }
}

/// How a device finds a ring.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    /// As no host leaves it: the host is still at work, or this is noise.
    Unfinished,
    New,
    /// As this core has left it.
    InUse,
}

impl<const IS_HOST: bool> Queue<IS_HOST> {
    /// Takes up a device's counts from the ring, in which the host has made the first `prefilled` used entries.
    #[inline(always)]
    pub(super) fn resume(&self, hal: &impl Hal, prefilled: usize) -> Found {
        let mark = self.mark.get().load(hal);
        hal.fence(Fence::Acquire);
        let ours = self.ours.get().load(hal);
        let passed = (ours as usize >> 16).wrapping_sub(prefilled);
        let held = (mark as usize >> MARK_SHIFT).wrapping_sub(passed) & MARK_COUNTS;
        let is_marked = mark & READY != 0;
        // A reset may have come between the entry's publication and its mark.
        let held = if is_marked && held <= self.count() { held } else { 0 };
        self.given.set(ours as usize >> 16);
        self.taken.set(passed.wrapping_add(held));
        self.held.set(held);
        hal.fence(Fence::Acquire);
        if self.pending(hal) + held > self.count() || ours as u16 > 1 || !is_marked && passed != 0 {
            return Found::Unfinished;
        }
        if is_marked { Found::InUse } else { Found::New }
    }

    /// Mends the list of a device that was reset, and keeps only those `flags` of its entries.
    #[inline(always)]
    pub(super) fn repair(&self, hal: &impl Hal, keeps_lent: bool) {
        let mut later = usize::MAX;
        for place in (0..self.held.get()).rev() {
            // A move that was cut short has left one entry twice.
            let entry = self.listed(hal, place);
            let meant = if entry == later { self.next_len().load(hal) as usize } else { entry };
            self.list(hal, place, if keeps_lent { meant } else { meant & !LENT });
            later = entry;
        }
    }

    /// Sets up a host's ring, which is all zeros, with buffers of `size` from `pool`.
    pub(super) fn fill(
        &self,
        hal: &impl Hal,
        memory: &Memory,
        (pool, size): (Span, usize),
        way: Way,
    ) {
        self.pool.set((pool, size));
        for counter in [&self.taken, &self.given, &self.held, &self.unused] {
            counter.set(0);
        }
        let address = memory.peer_address_of(pool);
        for id in 0..self.count() {
            let address = address.wrapping_add((id * size) as u64);
            let flags = if way == Way::Sending { 0 } else { DEVICE_WRITES };
            for (offset, value) in
                [address as u32, (address >> 32) as u32, size as u32, flags].into_iter().enumerate()
            {
                // SAFETY: the ring has that descriptor, of four words.
                unsafe { self.descriptors.get().add(16 * id + 4 * offset) }.store(hal, value);
            }
            match way {
                Way::Receiving => self.list(hal, id, id),
                Way::Sending => self.unused.set(id + 1),
                Way::Prefilled => {
                    let entry = self.entry_word(self.theirs.get(), true, id);
                    entry.store(hal, id as u32);
                    // SAFETY: an entry of the used part has two words.
                    unsafe { entry.add(4) }.store(hal, size as u32);
                }
            }
        }
        self.given.set(if way == Way::Receiving { self.count() } else { 0 });
        self.publish(hal);
        if way == Way::Prefilled {
            hal.fence(Fence::Release);
            self.theirs.get().store(hal, (self.count() as u32) << 16);
        }
    }
}

/// Where a host's buffers start out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    /// With the device.
    Receiving,
    /// With the host.
    Sending,
    /// With the host, as if the device had given them back.
    Prefilled,
}
