//! One direction of a link: a split ring of virtio, from either role's side.
//!
//! The peer passes buffers in its part of the ring, and this core passes them back in its own. Buffers that
//! it holds meanwhile are listed, oldest first, in the entries of its own part that it has not yet published.
//! There is always room for them there, so the list takes no memory, and it outlasts a reset of this core.
//! The word behind a device's entries, its *mark*, says where the list ends.

use core::cell::Cell;

use moc_hal::{Fence, Hal};

use crate::error::{Error, Fault, Flaw};
use crate::layout::{Habits, READY, Ring};
use crate::memory::{Memory, Span, Word, Words, line_mask};

/// The bytes in front of each message: source, destination, a word for the receiver's use, and length.
pub(crate) const HEADER: usize = 16;
/// In a part's flags: its writer wants no kick.
const NO_KICK: u32 = 1;
/// In a descriptor's flags.
const DEVICE_WRITES: u32 = 2;
/// In an entry of the list: the application has the buffer.
pub(crate) const LENT: usize = 0x8000;
/// A mark is the count of buffers taken, shifted by this, with [`READY`] and two flags. A host's new rings have 0 there.
const MARK_SHIFT: u32 = 3;

/// A buffer that is this core's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Buffer {
    pub words: Words,
    /// Its place in the list. The one behind the list's end has yet to be taken.
    pub place: usize,
    pub entry: usize,
}

/// Where a host's buffers start out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    WithDevice,
    WithHost,
    /// With the host, as if the device had given them back.
    Prefilled,
}

/// The word of entry `index`. In the used part, the next word is its length.
///
/// # Safety
///
/// `part` is the first word of the used or the available part of a ring that has that entry.
#[inline(always)]
unsafe fn entry_word(part: Word, is_used: bool, index: usize) -> Word {
    // SAFETY: the entries follow the first word: of 8 bytes, or two to a word.
    unsafe { part.add(4 + if is_used { 8 * index } else { (2 * index) & !3 }) }
}

/// # Safety
///
/// As for [`entry_word`].
#[inline(always)]
unsafe fn load_entry(hal: &impl Hal, part: Word, is_used: bool, index: usize) -> usize {
    // SAFETY: the caller has checked that the part has the entry.
    let word = unsafe { entry_word(part, is_used, index) }.load(hal);
    if is_used { word as usize } else { usize::from(word.wrapping_shr(index as u32 * 16) as u16) }
}

/// Its words are always those of a ring of `mask + 1` entries, which lies in shared memory.
#[derive(Debug)]
pub(crate) struct Queue<const IS_HOST: bool> {
    descriptors: Cell<Word>,
    /// The first word of each part: its flags, and above them the count of entries published.
    theirs: Cell<Word>,
    ours: Cell<Word>,
    mark: Cell<Word>,
    mask: Cell<usize>,
    /// What `ours` has, or is about to.
    head: Cell<u32>,
    taken: Cell<usize>,
    held: Cell<usize>,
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
            head: Cell::new(0),
            taken: Cell::new(0),
            held: Cell::new(0),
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

    /// The count of buffers passed back, in 16 bits.
    #[inline(always)]
    fn given(&self) -> usize {
        self.head.get() as usize >> 16
    }

    /// Whether the next buffer is one that the peer passes, with none before it.
    #[inline(always)]
    pub fn is_in_step(&self) -> bool {
        self.held.get() == 0 && (!IS_HOST || self.unused.get() == 0)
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
        ring.check()?;
        let (used, len) = ring.used_and_len(habits);
        if (ring.address | used) & line_mask(hal) != 0 || used <= 18 * ring.count || len < used {
            return Err(Flaw::Alignment);
        }
        let words = memory.at(ring.address, len).and_then(Span::words).ok_or(Flaw::Ring)?;
        let first = words.word(0).ok_or(Flaw::Ring)?;
        // SAFETY: `len` covers the descriptors, and both parts with their entries and the mark.
        let (available, used, mark) =
            unsafe { (first.add(16 * ring.count), first.add(used), first.add(len - 4)) };
        words.invalidate(hal);
        self.descriptors.set(first);
        self.theirs.set(if IS_HOST { used } else { available });
        self.ours.set(if IS_HOST { available } else { used });
        self.mark.set(mark);
        self.mask.set(ring.count - 1);
        Ok(words)
    }

    /// The word of entry `number` in a part.
    #[inline(always)]
    fn entry_word(&self, part: Word, is_used: bool, number: usize) -> Word {
        // SAFETY: the index is one of the part's.
        unsafe { entry_word(part, is_used, number & self.mask.get()) }
    }

    #[inline(always)]
    fn store_entry(&self, hal: &impl Hal, number: usize, entry: usize) -> Word {
        let shift = (number & self.mask.get()) as u32 * 16;
        let word = self.entry_word(self.ours.get(), !IS_HOST, number);
        // A host's entry shares its word with one that the device may be reading, which keeps its value.
        let change = |old: u32| {
            old ^ ((old.wrapping_shr(shift) ^ entry as u32) & 0xffff).wrapping_shl(shift)
        };
        word.store(hal, if IS_HOST { change(word.load(hal)) } else { entry as u32 });
        word
    }

    #[inline(always)]
    fn listed(&self, hal: &impl Hal, place: usize) -> usize {
        // SAFETY: the index is one of the part's.
        unsafe {
            load_entry(hal, self.ours.get(), !IS_HOST, (self.given() + place) & self.mask.get())
        }
    }

    /// The length in the device's next entry. Until that is published, it keeps an entry that is being moved.
    #[inline(always)]
    fn next_len(&self) -> Word {
        // SAFETY: an entry of the used part has two words.
        unsafe { self.entry_word(self.ours.get(), true, self.given()).add(4) }
    }

    /// How many buffers the peer has passed that are not yet taken.
    #[inline(always)]
    pub fn pending(&self, hal: &impl Hal) -> usize {
        let published = self.theirs.get().load(hal) as usize >> 16;
        usize::from(published.wrapping_sub(self.taken.get()) as u16)
    }

    /// Whether the peer wants a kick for what has been published.
    #[inline(always)]
    pub fn is_kick_wanted(&self, hal: &impl Hal) -> bool {
        hal.fence(Fence::Full);
        self.theirs.get().load(hal) & NO_KICK == 0
    }

    /// Whether this core wants kicks, as it says at its next [`publish`](Self::publish).
    #[inline(always)]
    pub fn wants_kicks(&self) -> bool {
        self.head.get() & NO_KICK == 0
    }

    #[inline(always)]
    pub fn want_kicks(&self, is_wanted: bool) {
        self.head.set(self.head.get() & !NO_KICK | if is_wanted { 0 } else { NO_KICK });
    }

    /// The number of the next buffer that the peer has passed, while this core holds so many.
    #[inline(always)]
    fn next_id(&self, hal: &impl Hal, held: usize) -> Result<usize, Error> {
        let (theirs, taken, mask) = (self.theirs.get(), self.taken.get(), self.mask.get());
        match self.pending(hal) {
            0 => return Err(Error::Empty),
            pending if pending - 1 + held > mask => return Err(Fault::Index.into()),
            _ => hal.fence(Fence::Acquire),
        }
        // SAFETY: the index is one of the part's.
        let id = unsafe { load_entry(hal, theirs, IS_HOST, taken & mask) };
        if id > mask { Err(Fault::Index.into()) } else { Ok(id) }
    }

    /// The words of buffer `id`, which have room for a header.
    ///
    /// # Safety
    ///
    /// The ring has that descriptor.
    #[inline(always)]
    unsafe fn words_of(&self, hal: &impl Hal, memory: &Memory, id: usize) -> Result<Words, Error> {
        let span = if IS_HOST {
            let (pool, size) = self.pool.get();
            pool.part(id * size, size)
        } else {
            // SAFETY: the caller has checked that the ring has that descriptor, of four words.
            let descriptor = unsafe { self.descriptors.get().add(16 * id) };
            // SAFETY: likewise.
            let field = |offset| unsafe { descriptor.add(offset) }.load(hal);
            memory.translate(field(0), field(4), field(8) as usize)
        };
        let words = span.ok_or(Fault::Address)?.words().ok_or(Fault::Alignment)?;
        if words.len() < HEADER { Err(Fault::Length.into()) } else { Ok(words) }
    }

    /// The next buffer of a queue that [is in step](Self::is_in_step).
    #[inline(always)]
    pub fn peek_next(&self, hal: &impl Hal, memory: &Memory) -> Result<Buffer, Error> {
        let entry = self.next_id(hal, 0)?;
        // SAFETY: that has checked the number.
        Ok(Buffer { words: unsafe { self.words_of(hal, memory, entry) }?, place: 0, entry })
    }

    /// The buffer at `place` in the list, or from its end on the next that there is.
    #[inline(always)]
    pub fn peek(&self, hal: &impl Hal, memory: &Memory, place: usize) -> Result<Buffer, Error> {
        let entry = if place < self.held.get() {
            self.listed(hal, place)
        } else if IS_HOST && self.unused.get() != 0 {
            self.unused.get() - 1
        } else {
            self.next_id(hal, self.held.get())?
        };
        // SAFETY: the mask keeps the number within the ring, whatever has happened to the list.
        let words = unsafe { self.words_of(hal, memory, entry & self.mask.get()) }?;
        Ok(Buffer { words, place, entry })
    }

    /// Counts the peer's next buffer as taken, once its entry is written.
    #[inline(always)]
    fn take(&self, hal: &impl Hal) {
        self.taken.set(self.taken.get().wrapping_add(1));
        if !IS_HOST {
            self.set_mark(hal, 0);
        }
    }

    #[inline(always)]
    fn set_mark(&self, hal: &impl Hal, flag: u32) {
        let mark = (self.taken.get() as u32) << MARK_SHIFT | READY | flag;
        hal.fence(Fence::Release);
        self.mark.get().store(hal, mark);
    }

    /// The flag in a mark that says that the next entry was lent. It lapses when that is published.
    #[inline(always)]
    fn was_lent(&self) -> u32 {
        1 << (self.given() % 2)
    }

    /// A device's mark. Its bit [`READY`] is clear once the host has set up the rings anew.
    #[inline(always)]
    pub fn mark(&self) -> Word {
        self.mark.get()
    }

    /// Keeps the buffer that was just peeked at in the list, as `entry`.
    #[inline(never)]
    pub fn hold(&self, hal: &impl Hal, place: usize, entry: usize) {
        self.store_entry(hal, self.given() + place, entry);
        if place >= self.held.get() {
            self.held.set(self.held.get() + 1);
            match self.unused.get() {
                unused @ 1.. if IS_HOST => self.unused.set(unused - 1),
                _ => self.take(hal),
            }
        }
    }

    /// Makes the buffer of [`peek_next`](Self::peek_next) the next entry, to be [passed](Self::pass).
    #[inline(always)]
    pub fn stage_next(&self, hal: &impl Hal, buffer: &Buffer) {
        let entry = self.store_entry(hal, self.taken.get(), buffer.entry);
        if !IS_HOST {
            // OpenAMP and RPMsg-Lite take this for the buffer's size from then on.
            // SAFETY: an entry of the used part has two words.
            unsafe { entry.add(4) }.store(hal, buffer.words.len() as u32);
        }
        self.take(hal);
    }

    /// The same for any buffer that was just peeked at. After a reset at any step, the list can be
    /// [repaired](Self::repair).
    #[inline(always)]
    pub fn stage(&self, hal: &impl Hal, buffer: &Buffer) {
        self.hold(hal, buffer.place, buffer.entry);
        self.stage_held(hal, buffer);
    }

    /// The same for one that is in the list.
    #[inline(always)]
    pub fn stage_held(&self, hal: &impl Hal, buffer: &Buffer) {
        let (mut place, entry) = (buffer.place, buffer.entry);
        let len = self.next_len();
        if !IS_HOST && place != 0 {
            len.store(hal, entry as u32);
        }
        while place != 0 {
            hal.fence(Fence::Release);
            self.store_entry(hal, self.given() + place, self.listed(hal, place - 1));
            place -= 1;
        }
        hal.fence(Fence::Release);
        if !IS_HOST {
            // The entry has to lose its flag before it is published, so the mark keeps that meanwhile.
            self.store_entry(hal, self.given(), entry);
            self.set_mark(hal, if entry & LENT == 0 { 0 } else { self.was_lent() });
            hal.fence(Fence::Release);
        }
        self.store_entry(hal, self.given(), entry & !LENT);
        self.held.set(self.held.get() - 1);
        if !IS_HOST {
            len.store(hal, buffer.words.len() as u32);
        }
    }

    /// Keeps the buffer of [`peek_next`](Self::peek_next) for the application, and gives its entry.
    #[inline(always)]
    pub fn lend_next(&self, hal: &impl Hal, buffer: &Buffer) -> usize {
        self.store_entry(hal, self.taken.get(), buffer.entry | LENT);
        self.held.set(1);
        self.take(hal);
        buffer.entry | LENT
    }

    /// Passes the next entry's buffer back to the peer.
    #[inline(always)]
    pub fn pass(&self, hal: &impl Hal) {
        self.head.set(self.head.get().wrapping_add(1 << 16));
        self.publish(hal);
    }

    /// Shows the peer this core's flags and entries.
    #[inline(always)]
    pub fn publish(&self, hal: &impl Hal) {
        let head = self.head.get();
        hal.fence(Fence::Release);
        self.ours.get().store(hal, head);
    }

    /// The first place in the list whose buffer is not lent, or else its end.
    #[inline(always)]
    pub fn first_spare(&self, hal: &impl Hal) -> usize {
        let mut place = 0;
        while place < self.held.get() && self.listed(hal, place) & LENT != 0 {
            place += 1;
        }
        place
    }

    /// The place of `entry` in the list.
    #[inline(always)]
    pub fn find(&self, hal: &impl Hal, entry: usize) -> Option<usize> {
        (0..self.held.get()).find(|&place| self.listed(hal, place) == entry)
    }

    /// Takes up a device's counts from the ring, in which the host has made the first `prefilled` used entries.
    /// It says whether this core has used the ring. It gives nothing unless the ring is as a host sets it up or, if
    /// it `may_be_in_use`, as this core has left it.
    #[inline(always)]
    pub(super) fn resume(
        &self,
        hal: &impl Hal,
        prefilled: usize,
        may_be_in_use: bool,
    ) -> Option<bool> {
        let mark = self.mark.get().load(hal);
        hal.fence(Fence::Acquire);
        let head = self.ours.get().load(hal);
        let passed = (head as usize >> 16).wrapping_sub(prefilled);
        let is_in_use = mark & READY != 0;
        let held = (mark as usize >> MARK_SHIFT).wrapping_sub(passed) & 0xffff >> MARK_SHIFT;
        let held = if is_in_use { held } else { 0 };
        self.head.set(head);
        self.taken.set(passed.wrapping_add(held));
        self.held.set(held);
        hal.fence(Fence::Acquire);
        let is_plausible = self.pending(hal) + held <= self.count() && head as u16 <= 1;
        (is_plausible && if is_in_use { may_be_in_use } else { passed == 0 }).then_some(is_in_use)
    }

    /// Mends the list of a device that was reset, and marks the ring. Only if it `keeps_lent` is any buffer lent.
    #[inline(always)]
    pub(super) fn repair(&self, hal: &impl Hal, keeps_lent: bool) {
        let (mut later, mark) = (0, self.mark.get().load(hal));
        for place in (0..self.held.get()).rev() {
            // A move that was cut short has left one entry twice. An earlier repair may have changed a flag.
            let entry = self.listed(hal, place);
            let mut meant =
                if entry | LENT == later { self.next_len().load(hal) as usize } else { entry };
            if place == 0 && mark & self.was_lent() != 0 {
                meant |= LENT;
            }
            self.store_entry(
                hal,
                self.given() + place,
                if keeps_lent { meant } else { meant & !LENT },
            );
            later = entry | LENT;
        }
        self.set_mark(hal, 0);
    }

    /// Sets up a host's ring, which is all zeros, with buffers of `size` from `pool`.
    pub(super) fn fill(
        &self,
        hal: &impl Hal,
        memory: &Memory,
        (pool, size): (Span, usize),
        start: Start,
    ) {
        self.pool.set((pool, size));
        self.taken.set(0);
        self.held.set(0);
        self.unused.set(if start == Start::WithHost { self.count() } else { 0 });
        for id in 0..self.count() {
            let address = memory.peer_address_of(pool).wrapping_add((id * size) as u64);
            let flags = if start == Start::WithHost { 0 } else { DEVICE_WRITES };
            for (offset, value) in
                (0..).zip([address as u32, (address >> 32) as u32, size as u32, flags])
            {
                // SAFETY: the ring has that descriptor, of four words.
                unsafe { self.descriptors.get().add(16 * id + 4 * offset) }.store(hal, value);
            }
            if start == Start::WithDevice {
                self.store_entry(hal, id, id);
            } else if start == Start::Prefilled {
                let entry = self.entry_word(self.theirs.get(), true, id);
                entry.store(hal, id as u32);
                // SAFETY: an entry of the used part has two words.
                unsafe { entry.add(4) }.store(hal, size as u32);
            }
        }
        let all = (self.count() as u32) << 16;
        self.head.set(if start == Start::WithDevice { all } else { NO_KICK });
        self.publish(hal);
        if start == Start::Prefilled {
            hal.fence(Fence::Release);
            self.theirs.get().store(hal, all);
        }
    }
}
