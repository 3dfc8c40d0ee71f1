//! A [`Hal`] whose shared words are loom's.
//!
//! Control words are relaxed atomics, so only the kernel's fences order them. The words that they
//! guard are cells, so any access that they fail to order is a data race. The handshake runs on
//! plain memory first, which keeps the models small.

use std::cell::{Cell, OnceCell};
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::sync::atomic::Ordering;

use loom::cell::UnsafeCell;
use loom::sync::Notify;
use loom::sync::atomic::{AtomicU32, fence};
use moc_hal::{Clock, Deadline, Doorbell, Fence, Hal, NoDma, Reach, Region};
use moc_kernel::{Communicator, Config, Count, Kernel, window_bytes};

pub struct Least;

impl Config for Least {
    type Ranks = Count<2>;
    type InlineWords = Count<4>;
    type Ids = Count<3>;
    type Unmatched = Count<1>;
    type Receives = Count<2>;
    type Blocks = Count<1>;
    type ContextWords = Count<1>;
    type ScratchBytes = Count<32>;
    const LINE: usize = 4;
    const SLOTS: usize = 1;
    const PIECE: usize = 4;
    const ARENA: usize = 20;
    const STAGED: usize = 0;
}

const WINDOW: usize = window_bytes::<Least>(2);
/// The windows' addresses, which nothing dereferences.
const BASE: usize = 0x1000;
/// The end of a lane: the body of its one slot, and its piece buffer.
const GUARDED: usize = 4 + 16 + Least::PIECE;

/// Rank 0's region. Only its address counts: the model holds its one word.
pub static LENT: [u32; 1] = [0];

pub type World = Communicator<Least, Port>;

enum Word {
    /// Not shared once the handshake is over.
    Plain(Cell<u32>),
    Control(AtomicU32),
    Guarded(UnsafeCell<u32>),
}

impl Word {
    fn load(&self) -> u32 {
        match self {
            Self::Plain(word) => word.get(),
            Self::Control(word) => word.load(Ordering::Relaxed),
            // SAFETY: loom checks that nothing races with this.
            Self::Guarded(word) => word.with(|word| unsafe { *word }),
        }
    }

    fn store(&self, value: u32) {
        match self {
            Self::Plain(word) => word.set(value),
            Self::Control(word) => word.store(value, Ordering::Relaxed),
            // SAFETY: loom checks that nothing races with this.
            Self::Guarded(word) => word.with_mut(|word| unsafe { *word = value }),
        }
    }
}

struct Chip {
    at_start: Vec<Word>,
    modelled: OnceCell<(Vec<Word>, [Notify; 2])>,
    lent: Word,
}

pub struct Port {
    chip: Rc<Chip>,
    rank: usize,
}

impl Port {
    fn word(&self, address: usize) -> &Word {
        if address == LENT.as_ptr().addr() {
            return &self.chip.lent;
        }
        let words = self.chip.modelled.get().map_or(&self.chip.at_start, |(words, _)| words);
        &words[(address - BASE) / 4]
    }

    /// Writes the lent word, as a program does before and after a send.
    pub fn set_lent(&self, value: u32) {
        self.chip.lent.store(value);
    }
}

// SAFETY: every access goes to a checked word of the model, and nothing calls into the kernel.
unsafe impl Hal for Port {
    type Dma = NoDma;

    fn rank(&self) -> usize {
        self.rank
    }

    fn ranks(&self) -> usize {
        2
    }

    fn window(&self, owner: usize) -> Region {
        Region { base: BASE + owner * WINDOW, len: WINDOW, reach: Reach::CPU }
    }

    fn region(&self, owner: usize, index: usize) -> Option<Region> {
        let region = Region { base: LENT.as_ptr().addr(), len: 4, reach: Reach::CPU };
        ((owner, index) == (0, 0)).then_some(region)
    }

    unsafe fn load(&self, address: usize) -> u32 {
        self.word(address).load()
    }

    unsafe fn store(&self, address: usize, value: u32) {
        self.word(address).store(value);
    }

    unsafe fn read(&self, from: usize, into: *mut u8, len: usize) {
        for at in (0..len).step_by(4) {
            let word = self.word(from + at).load().to_le_bytes();
            // SAFETY: the caller has `len` bytes at `into`.
            unsafe { into.add(at).copy_from(word.as_ptr(), (len - at).min(4)) };
        }
    }

    unsafe fn write(&self, to: usize, from: *const u8, len: usize) {
        for at in (0..len).step_by(4) {
            let mut word = [0; 4];
            // SAFETY: the caller has `len` bytes at `from`.
            unsafe { from.add(at).copy_to(word.as_mut_ptr(), (len - at).min(4)) };
            self.word(to + at).store(u32::from_le_bytes(word));
        }
    }

    fn fence(&self, kind: Fence) {
        if self.chip.modelled.get().is_some() {
            fence(match kind {
                Fence::Acquire => Ordering::Acquire,
                Fence::Release => Ordering::Release,
                Fence::Full => Ordering::SeqCst,
            });
        }
    }
}

impl Doorbell for Port {
    fn ring(&self, peer: usize) {
        if let Some((_, bells)) = self.chip.modelled.get() {
            bells[peer].notify();
        }
    }

    fn sleep(&self, _: Deadline) {
        self.chip.modelled.get().expect("the handshake does not sleep").1[self.rank].wait();
    }
}

/// Time stands still, so a deadline has either passed or never comes.
impl Clock for Port {
    fn now(&self) -> u64 {
        0
    }

    fn ticks_per_second(&self) -> u32 {
        1
    }
}

/// What a word of the windows becomes once the ranks are linked.
fn model_of(index: usize, value: u32) -> Word {
    let (owner, offset) = (4 * index / WINDOW, 4 * index % WINDOW);
    let lane = moc_faults::lane::<Least>(2, 1 - owner);
    if offset >= moc_faults::lane::<Least>(2, 1).end
        || (lane.end - GUARDED..lane.end).contains(&offset)
    {
        Word::Guarded(UnsafeCell::new(value))
    } else if lane.contains(&offset) && offset != lane.start {
        Word::Control(AtomicU32::new(value))
    } else {
        Word::Plain(Cell::new(value))
    }
}

/// Explores two linked ranks, with up to `preemptions`. If `lent_races`, the lent word is an atomic.
pub fn explore(preemptions: usize, lent_races: bool, ranks: [fn(&World); 2]) {
    let mut model = loom::model::Builder::new();
    (model.preemption_bound, model.max_branches) = (Some(preemptions), 10_000);
    model.check(move || {
        let at_start = (0..WINDOW / 2).map(|_| Word::Plain(Cell::new(0))).collect();
        let lent = match lent_races {
            true => Word::Control(AtomicU32::new(0)),
            false => Word::Guarded(UnsafeCell::new(0)),
        };
        let chip = Rc::new(Chip { at_start, modelled: OnceCell::new(), lent });
        let homes = [0, 1].map(|_| Box::into_raw(Box::new(MaybeUninit::uninit())));
        let worlds = [0, 1].map(|rank| {
            // SAFETY: the storage is freed below, after the last use of its kernel.
            Kernel::start(unsafe { &mut *homes[rank] }, Port { chip: chip.clone(), rank }).unwrap()
        });
        worlds.iter().cycle().take(4).for_each(|world| _ = world.kernel().progress());
        let words = chip.at_start.iter().enumerate().map(|(at, word)| model_of(at, word.load()));
        chip.modelled.get_or_init(|| (words.collect(), [Notify::new(), Notify::new()]));
        let threads = worlds.into_iter().zip(ranks).map(|(world, program)| {
            // Loom's threads are coroutines of this one, so nothing really changes threads.
            let moved = Unmoved(world);
            let builder = loom::thread::Builder::new().stack_size(1 << 15);
            builder.spawn(move || program(&{ moved }.0)).unwrap()
        });
        threads.collect::<Vec<_>>().into_iter().for_each(|thread| thread.join().unwrap());
        for home in homes {
            // SAFETY: the kernel was started there, and nothing uses it any more.
            drop(unsafe { Box::from_raw(home).assume_init() });
        }
    });
}

struct Unmoved(World);

// SAFETY: it goes only to one of loom's threads, which runs on the thread that made it.
unsafe impl Send for Unmoved {}
