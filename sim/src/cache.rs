//! A write-back cache that nobody keeps coherent.
//!
//! Lines of other cores' memory are held here. The core's own store is always cached whole, in
//! its [`Store`](crate::memory::Store), since plain accesses to it cannot be seen. A clean takes
//! effect late, and lines that were used lately are evicted and prefetched at random.

use std::ops::Range;

use crate::memory::{Behind, Memory, Place};
use crate::random::Random;
use crate::store::{Bytes, holds};

pub(crate) const LONGEST_LINE: usize = 128;
const LINES: usize = 128;

#[derive(Clone, Debug)]
struct Line {
    place: Option<Place>,
    dirty: bool,
    bytes: [u8; LONGEST_LINE],
}

#[derive(Debug)]
pub(crate) struct Cache {
    rank: usize,
    line: usize,
    remote: Vec<Line>,
    /// The lines of the core's own window that the next access fetches anew.
    absent: Vec<bool>,
    /// Cleans that have yet to take effect.
    cleaning: Vec<(Place, usize)>,
    /// The lines of the stack that DMA has written since they were last filled.
    stale_stack: Vec<usize>,
    recent: [Place; 8],
    uses: usize,
}

impl Cache {
    pub fn new(rank: usize, memory: &Memory) -> Self {
        Self {
            rank,
            line: memory.line,
            remote: vec![Line { place: None, dirty: false, bytes: [0; LONGEST_LINE] }; LINES],
            absent: vec![false; memory.layout.window.end.div_ceil(memory.line)],
            cleaning: Vec::new(),
            stale_stack: Vec::new(),
            recent: [Place { owner: rank, offset: 0 }; 8],
            uses: 0,
        }
    }

    #[inline]
    fn line_of(&self, place: Place) -> Place {
        Place { offset: place.offset & !(self.line - 1), ..place }
    }

    #[inline]
    fn lines(&self, place: Place, len: usize) -> impl Iterator<Item = Place> + use<> {
        let end = if len == 0 { 0 } else { place.offset + len };
        let offsets = (self.line_of(place).offset..end).step_by(self.line);
        offsets.map(move |offset| Place { offset, ..place })
    }

    /// Makes the line at `place` a candidate for eviction and prefetch.
    #[inline]
    pub fn note(&mut self, place: Place) {
        self.uses += 1;
        self.recent[self.uses % self.recent.len()] = self.line_of(place);
    }

    /// Notes that DMA has written these bytes of the RAM behind the core's own store.
    pub fn note_landing(&mut self, memory: &Memory, place: Place, len: usize) {
        for Place { offset, .. } in self.lines(place, len) {
            if memory.layout.stack.contains(&offset) && !self.stale_stack.contains(&offset) {
                self.stale_stack.push(offset);
            }
        }
    }

    pub fn stale_stack(&self) -> impl Iterator<Item = usize> {
        self.stale_stack.iter().copied()
    }

    fn own<'a>(&self, memory: &'a Memory) -> (&'a Bytes, &'a Behind) {
        let store = &memory.stores[self.rank];
        (&store.view, store.behind.as_ref().expect("a cached core's store has RAM behind it"))
    }

    /// Whether any line that holds these bytes of the core's own store is dirty.
    pub fn is_dirty(&self, memory: &Memory, offset: usize, len: usize) -> bool {
        let (view, behind) = self.own(memory);
        let start = offset & !(self.line - 1);
        view.differs(&behind.synced, start, (offset + len).next_multiple_of(self.line) - start)
    }

    fn refill_own(&mut self, memory: &Memory, offset: usize) {
        self.stale_stack.retain(|stale| *stale != offset);
        let (view, Behind { ram, synced }) = self.own(memory);
        view.copy_from(ram, offset, self.line);
        synced.copy_from(ram, offset, self.line);
    }

    fn write_back(&mut self, memory: &mut Memory, line: Place) {
        if line.owner != self.rank {
            let held = &mut self.remote[line.slot(self.line, LINES)];
            if held.place == Some(line) && std::mem::take(&mut held.dirty) {
                memory.land_bytes(self.rank, line, &held.bytes[..self.line]);
            }
        } else if self.is_dirty(memory, line.offset, self.line) {
            let bytes = &mut [0; LONGEST_LINE][..self.line];
            let (view, behind) = self.own(memory);
            // The line may hold this very frame, so it is read only once.
            behind.synced.copy_from(view, line.offset, self.line);
            behind.synced.read(line.offset, bytes);
            memory.land_bytes(self.rank, line, bytes);
        }
    }

    /// The line of another core's memory, fetched if need be.
    #[inline]
    fn fetch(&mut self, memory: &mut Memory, line: Place) -> &mut Line {
        let slot = line.slot(self.line, LINES);
        if self.remote[slot].place != Some(line) {
            if let Some(victim) = self.remote[slot].place {
                self.write_back(memory, victim);
            }
            self.remote[slot].place = Some(line);
            memory.ram(line.owner).read(line.offset, &mut self.remote[slot].bytes[..self.line]);
        }
        &mut self.remote[slot]
    }

    #[inline]
    fn fetch_own(&mut self, memory: &Memory, line: Place) {
        let absent = self.absent.get_mut(line.offset >> self.line.trailing_zeros());
        if absent.is_some_and(std::mem::take) && !self.is_dirty(memory, line.offset, self.line) {
            self.refill_own(memory, line.offset);
        }
    }

    /// The part of `len` bytes at `place` that lies in `line`: within it, and within them.
    #[inline]
    fn overlap(&self, line: Place, place: Place, len: usize) -> (Range<usize>, Range<usize>) {
        let start = line.offset.max(place.offset);
        let end = (line.offset + self.line).min(place.offset + len);
        (start - line.offset..end - line.offset, start - place.offset..end - place.offset)
    }

    #[inline]
    pub fn read(&mut self, memory: &mut Memory, place: Place, into: &mut [u8]) {
        self.note(place);
        for line in self.lines(place, into.len()) {
            let (within, part) = self.overlap(line, place, into.len());
            if line.owner == self.rank {
                self.fetch_own(memory, line);
                self.own(memory).0.read(line.offset + within.start, &mut into[part]);
            } else {
                into[part].copy_from_slice(&self.fetch(memory, line).bytes[within]);
            }
        }
    }

    #[inline]
    pub fn write(&mut self, memory: &mut Memory, place: Place, from: &[u8]) {
        self.note(place);
        for line in self.lines(place, from.len()) {
            let (within, part) = self.overlap(line, place, from.len());
            if line.owner == self.rank {
                self.fetch_own(memory, line);
                self.own(memory).0.write(line.offset + within.start, &from[part]);
            } else {
                let held = self.fetch(memory, line);
                held.bytes[within].copy_from_slice(&from[part]);
                held.dirty = true;
            }
        }
    }

    pub fn clean(&mut self, place: Place, len: usize) {
        self.cleaning.push((place, len));
    }

    fn finish_clean(&mut self, memory: &mut Memory, index: usize) {
        let (place, len) = self.cleaning.swap_remove(index);
        self.lines(place, len).for_each(|line| self.write_back(memory, line));
    }

    /// Lets every clean take effect.
    pub fn release(&mut self, memory: &mut Memory) {
        while !self.cleaning.is_empty() {
            self.finish_clean(memory, 0);
        }
    }

    pub fn invalidate(
        &mut self,
        memory: &mut Memory,
        random: &mut Random,
        place: Place,
        len: usize,
    ) -> Result<(), String> {
        let size = self.line;
        for line in self.lines(place, len) {
            // Operations on one line keep their order.
            let is_cleaning = |&(at, len): &(Place, usize)| {
                at.owner == line.owner
                    && at.offset < line.offset + size
                    && line.offset < at.offset + len
            };
            if self.cleaning.iter().any(is_cleaning) {
                self.write_back(memory, line);
            }
            let prefetched = random.one_in(2);
            if line.owner != self.rank {
                let held = &mut self.remote[line.slot(size, LINES)];
                if held.place == Some(line) {
                    (held.place, held.dirty) = (None, false);
                }
                if prefetched {
                    self.fetch(memory, line);
                }
                continue;
            }
            let is_the_programs = line.offset >= memory.layout.data.start;
            let is_whole = holds(&(place.offset..place.offset + len), line.offset, size);
            if is_the_programs && !is_whole {
                return Err("invalidated a cache line that a buffer shares with other data".into());
            }
            self.refill_own(memory, line.offset);
            if let Some(absent) = self.absent.get_mut(line.offset >> size.trailing_zeros()) {
                *absent = !prefetched;
            }
        }
        Ok(())
    }

    /// Does one thing that a cache may do at any time.
    pub fn stir(&mut self, memory: &mut Memory, random: &mut Random) {
        if !self.cleaning.is_empty() && random.one_in(2) {
            return self.finish_clean(memory, random.below(self.cleaning.len()));
        }
        let line = random.pick(&self.recent);
        self.write_back(memory, line);
        if line.owner == self.rank {
            // The stack holds live frames, so it is refilled only where DMA has written.
            if !memory.layout.stack.contains(&line.offset)
                || self.stale_stack.contains(&line.offset)
            {
                self.refill_own(memory, line.offset);
            }
        } else {
            let held = &mut self.remote[line.slot(self.line, LINES)];
            held.place.take_if(|held| *held == line);
            if random.one_in(2) {
                self.fetch(memory, line);
            }
        }
    }
}
