//! A core's accesses to shared memory: where they go, and whether they may.

use moc_hal::{Fence, Reach};

use super::state::{Machine, Path};
use crate::memory::Place;
use crate::store::holds;

/// Past this many bytes, a copy's loads are all fresh.
const REORDERED_BYTES: usize = 256;

impl Machine {
    /// Where `rank` sees the store of `owner`. Only its own is host memory.
    #[inline]
    pub fn base(&self, rank: usize, owner: usize) -> usize {
        if rank == owner {
            self.memory.stores[rank].view.address()
        } else {
            self.memory.layout.peer_base(rank, owner)
        }
    }

    /// The place of bytes that lie within one part of the store of `rank`.
    #[inline]
    pub fn own_place(&self, rank: usize, address: usize, len: usize) -> Option<Place> {
        let offset = address.wrapping_sub(self.base(rank, rank));
        let layout = &self.memory.layout;
        let parts = [&layout.window, &layout.bounce, &layout.data, &layout.stack];
        parts.iter().any(|part| holds(part, offset, len)).then_some(Place { owner: rank, offset })
    }

    #[inline]
    fn peer_place(&self, rank: usize, address: usize, len: usize) -> Option<Place> {
        let layout = &self.memory.layout;
        let (apart, stride) = (address.checked_sub(layout.peer_base(rank, 0))?, layout.stride());
        let place = Place { owner: apart >> stride.trailing_zeros(), offset: apart & (stride - 1) };
        let lends = self.chip.cores.get(place.owner).filter(|_| place.owner != rank)?.lends;
        let in_region = |region: &_| holds(region, place.offset, len);
        let is_shared = self.memory.in_window(place, len)
            || lends && layout.regions().into_iter().any(in_region);
        is_shared.then_some(place)
    }

    /// The place of bytes that `rank` accesses by `means`.
    #[inline]
    pub fn locate(
        &self,
        rank: usize,
        address: usize,
        len: usize,
        means: Reach,
    ) -> Result<Place, String> {
        if let Some(place) = self.own_place(rank, address, len) {
            return Ok(place);
        }
        match self.peer_place(rank, address, len) {
            Some(place) if self.chip.cores[rank].reach.contains(means) => Ok(place),
            Some(Place { owner, .. }) => {
                let means = if means == Reach::CPU { "CPU" } else { "DMA engine" };
                Err(format!("touched rank {owner}'s memory, which its {means} cannot reach"))
            }
            None => Err(format!("touched {len} bytes at {address:#x}, outside shared memory")),
        }
    }

    /// Checks and counts a write to a window, by CPU or DMA.
    #[inline]
    pub fn begin_write(&mut self, rank: usize, place: Place, len: usize) -> Result<(), String> {
        if !self.memory.in_window(place, len) {
            return Err(format!("wrote rank {}'s memory outside its window", place.owner));
        }
        if (place.offset | len) & 3 != 0 {
            return Err(format!("wrote part of a word of rank {}'s window", place.owner));
        }
        self.probing.note_change("made it write shared memory")?;
        self.cores[rank].writes += 1;
        if self.chip.checks_writers { self.memory.claim(rank, place, len) } else { Ok(()) }
    }

    #[inline]
    pub fn load(&mut self, rank: usize, address: usize) -> Result<u32, String> {
        if address & 3 != 0 {
            return Err(format!("loaded a word from the unaligned address {address:#x}"));
        }
        let place = self.locate(rank, address, 4, Reach::CPU)?;
        if let Path::Direct(path) = &mut self.cores[rank].path
            && self.memory.in_window(place, 4)
        {
            return Ok(path.load(&mut self.memory, &mut self.random, place));
        }
        let mut word = [0; 4];
        self.read(rank, place, &mut word);
        Ok(u32::from_le_bytes(word))
    }

    #[inline]
    pub fn read(&mut self, rank: usize, place: Place, into: &mut [u8]) {
        let memory = &mut self.memory;
        let path = match &mut self.cores[rank].path {
            Path::Cached(cache) => return cache.read(memory, place, into),
            Path::Direct(path) => path,
        };
        if !memory.in_window(place, into.len()) {
            memory.ram(place.owner).read(place.offset, into);
        } else if into.len() > REORDERED_BYTES {
            path.release(memory);
            memory.ram(place.owner).read(place.offset, into);
            path.catch_up(memory);
        } else {
            let skip = place.offset & 3;
            let first = Place { offset: place.offset - skip, ..place };
            let mut words = [[0; 4]; REORDERED_BYTES / 4 + 1];
            for (index, word) in words[..(skip + into.len()).div_ceil(4)].iter_mut().enumerate() {
                *word = path.load(memory, &mut self.random, first.plus(4 * index)).to_le_bytes();
            }
            into.copy_from_slice(&words.as_flattened()[skip..][..into.len()]);
        }
        path.observe_all(memory);
    }

    /// Stores whole words.
    #[inline]
    pub fn write(&mut self, rank: usize, address: usize, words: &[u8]) -> Result<(), String> {
        if address & 3 != 0 {
            return Err(format!("stored a word at the unaligned address {address:#x}"));
        }
        let place = self.locate(rank, address, words.len(), Reach::CPU)?;
        if place.owner == rank && !self.memory.in_window(place, words.len()) {
            self.memory.stores[rank].view.write(place.offset, words);
            return Ok(());
        }
        self.begin_write(rank, place, words.len())?;
        match &mut self.cores[rank].path {
            Path::Cached(cache) => cache.write(&mut self.memory, place, words),
            Path::Direct(path) => {
                for (index, word) in words.as_chunks().0.iter().enumerate() {
                    let (place, value) = (place.plus(4 * index), u32::from_le_bytes(*word));
                    path.store(&mut self.memory, &mut self.random, place, value);
                }
            }
        }
        Ok(())
    }

    /// Notes that the frames of the program of `rank` end at `address`.
    #[inline]
    pub fn set_stack_floor(&mut self, rank: usize, address: usize) -> Result<(), String> {
        self.cores[rank].stack_floor = address.wrapping_sub(self.base(rank, rank));
        match &self.cores[rank].path {
            Path::Cached(cache) => cache
                .stale_stack()
                .try_for_each(|offset| self.check_live(Place { owner: rank, offset })),
            Path::Direct(_) => Ok(()),
        }
    }

    /// Checks that DMA writes no dead part of a stack, where the simulator's own frames lie.
    pub fn check_live(&self, Place { owner, offset }: Place) -> Result<(), String> {
        if (self.memory.layout.stack.start..self.cores[owner].stack_floor).contains(&offset) {
            return Err(
                "left a stack frame before DMA's writes to it had ended and been seen".into()
            );
        }
        Ok(())
    }

    pub fn fence(&mut self, rank: usize, fence: Fence) {
        if fence != Fence::Acquire {
            self.release(rank);
        }
        match (fence, &mut self.cores[rank].path) {
            (Fence::Acquire, Path::Direct(path)) => path.acquire(),
            (Fence::Full, _) => self.catch_up(rank),
            _ => {}
        }
    }

    /// Lands the stores and cleans that `rank` has made.
    pub fn release(&mut self, rank: usize) {
        match &mut self.cores[rank].path {
            Path::Direct(path) => path.release(&mut self.memory),
            Path::Cached(cache) => cache.release(&mut self.memory),
        }
    }

    /// Keeps later loads of `rank` from running early.
    pub fn catch_up(&mut self, rank: usize) {
        if let Path::Direct(path) = &mut self.cores[rank].path {
            path.catch_up(&self.memory);
        }
    }

    /// The place for a cache operation. Memory that no other core or engine sees has none.
    fn cached_place(&self, rank: usize, address: usize, len: usize) -> Option<Place> {
        self.own_place(rank, address, len).or_else(|| self.peer_place(rank, address, len))
    }

    pub fn clean(&mut self, rank: usize, address: usize, len: usize) {
        if let (Some(place), Path::Cached(cache)) =
            (self.cached_place(rank, address, len), &mut self.cores[rank].path)
        {
            cache.clean(place, len);
        }
    }

    pub fn invalidate(&mut self, rank: usize, address: usize, len: usize) -> Result<(), String> {
        match (self.cached_place(rank, address, len), &mut self.cores[rank].path) {
            (Some(place), Path::Cached(cache)) => {
                cache.invalidate(&mut self.memory, &mut self.random, place, len)
            }
            (None, Path::Cached(_)) if len > 0 => {
                Err(format!("invalidated {len} bytes at {address:#x}, outside shared memory"))
            }
            _ => Ok(()),
        }
    }
}
