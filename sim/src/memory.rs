//! The chip's RAM: what is left when every cache and store buffer is taken away.

use crate::chip::{Chip, Fill};
use crate::random::Random;
use crate::store::{Bytes, Layout, holds};

/// A byte in some rank's local store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub owner: usize,
    pub offset: usize,
}

impl Place {
    #[inline]
    pub fn plus(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }

    /// A slot in a direct-mapped table of `slots` entries, each for `unit` bytes.
    #[inline]
    pub fn slot(self, unit: usize, slots: usize) -> usize {
        ((self.offset >> unit.trailing_zeros()) + self.owner * 37) & (slots - 1)
    }
}

/// One local store. A program's plain accesses go to `view`, unseen by the simulator, so behind a
/// cache `view` stands for the cache, and a line is dirty when it differs from `synced`.
#[derive(Debug)]
pub(crate) struct Store {
    pub view: Bytes,
    pub behind: Option<Behind>,
    /// For each line of the window, the rank that writes it.
    writers: Vec<Option<u8>>,
}

#[derive(Debug)]
pub(crate) struct Behind {
    pub ram: Bytes,
    /// Each line as it was when last filled or written back.
    pub synced: Bytes,
}

impl Store {
    #[inline]
    pub fn ram(&self) -> &Bytes {
        self.behind.as_ref().map_or(&self.view, |behind| &behind.ram)
    }

    fn copies(&self) -> impl Iterator<Item = &Bytes> {
        let behind = self.behind.iter().flat_map(|behind| [&behind.ram, &behind.synced]);
        behind.chain([&self.view])
    }
}

/// A recent change to a word of a window, which a load that runs early may miss.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Landing {
    pub place: Place,
    /// Its place in the order of all landings.
    pub order: u64,
    pub tick: u64,
    pub old: u32,
    /// No earlier than the landing of `old`.
    pub old_order: u64,
    /// A bit for each rank that can no longer miss it.
    pub seen_by: u32,
}

const LANDINGS: usize = 256;

#[derive(Debug)]
pub(crate) struct Memory {
    pub layout: Layout,
    pub line: usize,
    pub stores: Vec<Store>,
    /// How many words have landed in windows.
    pub order: u64,
    /// Virtual time.
    pub now: u64,
    landings: Vec<Landing>,
}

impl Memory {
    pub fn new(chip: &Chip, random: &mut Random) -> Self {
        let layout = Layout::of(chip);
        let bytes = || Bytes::new(layout.stack.end);
        let peers = |rank| layout.peer_base(rank, 0)..layout.peer_base(rank, chip.cores.len());
        let stores = chip.cores.iter().enumerate().map(|(rank, kind)| Store {
            view: Bytes::outside(layout.stack.end, peers(rank)),
            behind: kind.cached.then(|| Behind { ram: bytes(), synced: bytes() }),
            writers: vec![None; chip.window.div_ceil(chip.line)],
        });
        let stores: Vec<_> = stores.collect();
        let mut content = vec![0; layout.bounce.end];
        for (owner, store) in stores.iter().enumerate() {
            store.view.forbid(layout.guard());
            match &chip.fill {
                Fill::Byte(byte) => content.fill(*byte),
                Fill::Noise => random.fill(&mut content),
                Fill::Image(windows) => content[..chip.window].copy_from_slice(&windows[owner]),
            }
            store.copies().for_each(|copy| copy.write(0, &content));
        }
        let landings = vec![Landing::default(); LANDINGS];
        Self { layout, line: chip.line, stores, order: 0, now: 0, landings }
    }

    #[inline]
    pub fn in_window(&self, place: Place, len: usize) -> bool {
        holds(&self.layout.window, place.offset, len)
    }

    #[inline]
    pub fn ram(&self, owner: usize) -> &Bytes {
        self.stores[owner].ram()
    }

    /// The last landing at `place`, or a later one elsewhere that has taken its slot.
    #[inline]
    pub fn landing(&mut self, place: Place) -> &mut Landing {
        &mut self.landings[place.slot(4, LANDINGS)]
    }

    /// Puts a word that `writer` stored into a window's RAM.
    #[inline]
    pub fn land(&mut self, writer: usize, place: Place, value: u32) {
        let ram = self.ram(place.owner);
        let old = ram.word(place.offset);
        if old != value {
            ram.set_word(place.offset, value);
            self.order += 1;
            let (order, tick) = (self.order, self.now);
            let landing = self.landing(place);
            let old_order = landing.order;
            *landing = Landing { place, order, tick, old, old_order, seen_by: 1 << writer };
        }
    }

    /// Puts `bytes` into RAM, in a window or elsewhere.
    pub fn land_bytes(&mut self, writer: usize, place: Place, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        if place.offset >= self.layout.window.end || place.offset & 3 != 0 || !rest.is_empty() {
            return self.ram(place.owner).write(place.offset, bytes);
        }
        for (index, word) in words.iter().enumerate() {
            self.land(writer, place.plus(4 * index), u32::from_le_bytes(*word));
        }
    }

    /// Records that `writer` writes these bytes of a window, which must be its lines alone.
    #[inline]
    pub fn claim(&mut self, writer: usize, place: Place, len: usize) -> Result<(), String> {
        let shift = self.line.trailing_zeros();
        for line in place.offset >> shift..=(place.offset + len - 1) >> shift {
            let first = *self.stores[place.owner].writers[line].get_or_insert(writer as u8);
            if usize::from(first) != writer {
                return Err(format!(
                    "wrote the cache line at offset {} of rank {}'s window, which rank {first} \
                     also writes",
                    line << shift,
                    place.owner
                ));
            }
        }
        Ok(())
    }

    /// Does to the memory of `rank` what a board does at a reset.
    pub fn reset(&mut self, rank: usize, keeps_window: bool, random: &mut Random) {
        let start = Place { owner: rank, offset: 0 };
        self.land(rank, start, 0);
        if !keeps_window {
            let mut lost = vec![0; self.layout.window.end - 4];
            if random.one_in(2) {
                random.fill(&mut lost);
            }
            self.land_bytes(rank, start.plus(4), &lost);
        }
        let (store, layout) = (&self.stores[rank], &self.layout);
        if let Some(Behind { ram, synced }) = &store.behind {
            store.view.copy_from(ram, 0, layout.window.end);
            synced.copy_from(ram, 0, layout.window.end);
        }
        for copy in store.copies() {
            copy.fill(layout.bounce.start..layout.data.end, 0);
            copy.discard(layout.stack.clone());
        }
    }

    pub fn windows(&self) -> Vec<Vec<u8>> {
        let window = |store: &Store| {
            let mut bytes = vec![0; self.layout.window.end];
            store.ram().read(0, &mut bytes);
            bytes
        };
        self.stores.iter().map(window).collect()
    }
}
