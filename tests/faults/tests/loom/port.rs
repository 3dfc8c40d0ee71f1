//! A [`Hal`] whose shared words are loom's.
//!
//! Control words are relaxed atomics, so only the kernel's fences order them. The words that they
//! guard are cells, so any access that they fail to order is a data race. Most models run
//! the handshake on plain memory first, which keeps them small.

use std::cell::{Cell, OnceCell};
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::sync::atomic::Ordering;

use loom::cell::UnsafeCell;
use loom::sync::Notify;
use loom::sync::atomic::{AtomicU32, fence};
use moc_hal::{Clock, Deadline, Doorbell, Fence, Hal, Mask, NoDma, Reach, Region};
use moc_kernel::{Any, Communicator, Config, Count, Kernel, Rank, Tag, window_bytes};

pub struct Least;

impl Config for Least {
    type Ranks = Count<2>;
    type InlineWords = Count<4>;
    type Ids = Count<3>;
    type Receives = Count<2>;
    type Blocks = Count<1>;
    type ContextWords = Count<1>;
    type ScratchBytes = Count<32>;
    const LINE: usize = 4;
    const PIECE: usize = 12;
    const ARENA: usize = 20;
    const STAGED: usize = 0;
    /// Room for one end of a service.
    const ANNEX: usize = 348;
    const FRAMES: usize = 4;
}

const WINDOW: usize = window_bytes::<Least>(2);
/// The windows' addresses, which nothing dereferences.
const BASE: usize = 0x1000;
/// Where the replies, the offsets of chunks and the envelopes start in a lane, and an envelope's length.
const REPLIES: usize = 28;
const OFFSETS: usize = REPLIES + 4 * 6;
const ENVELOPES: usize = OFFSETS + 4 * 4;
const ENVELOPE: usize = 28;

/// The part of an annex that does not change once its end is declared, or that only its owner reads.
const DECLARED: usize = 12 + 80;

/// Rank 0's region, too long for an envelope. Only its address counts: the model holds its first
/// word, and the others are 0.
pub static LENT: [u32; 5] = [0; 5];

pub type World = Communicator<Least, Port>;

enum Word {
    /// Not shared once the handshake is over.
    Plain(Cell<u32>),
    /// With its last value. Storing that again would only multiply the runs.
    Control(AtomicU32, Cell<u32>),
    Guarded(UnsafeCell<u32>),
}

impl Word {
    fn control(value: u32) -> Self {
        Self::Control(AtomicU32::new(value), Cell::new(value))
    }

    fn load(&self) -> u32 {
        match self {
            Self::Plain(word) => word.get(),
            Self::Control(word, _) => word.load(Ordering::Relaxed),
            // SAFETY: loom checks that nothing races with this.
            Self::Guarded(word) => word.with(|word| unsafe { *word }),
        }
    }

    fn store(&self, value: u32) {
        match self {
            Self::Plain(word) => word.set(value),
            Self::Control(_, last) if last.replace(value) == value => {}
            Self::Control(word, _) => word.store(value, Ordering::Relaxed),
            // SAFETY: loom checks that nothing races with this.
            Self::Guarded(word) => word.with_mut(|word| unsafe { *word = value }),
        }
    }
}

struct Chip {
    at_start: Vec<Word>,
    modelled: OnceCell<(Vec<Word>, [Notify; 2])>,
    lent: [Word; 5],
}

#[derive(Clone)]
pub struct Port {
    chip: Rc<Chip>,
    rank: usize,
}

impl Port {
    fn word(&self, address: usize) -> &Word {
        if let Some(word) = self.chip.lent.get(address.wrapping_sub(LENT.as_ptr().addr()) / 4) {
            return word;
        }
        let words = self.chip.modelled.get().map_or(&self.chip.at_start, |(words, _)| words);
        &words[(address - BASE) / 4]
    }

    /// Writes the lent word, as a program does before and after a send.
    pub fn set_lent(&self, value: u32) {
        self.chip.lent[0].store(value);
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
        let (base, len) = (LENT.as_ptr().addr(), size_of_val(&LENT));
        (owner == 0 && index == 0).then_some(Region { base, len, reach: Reach::CPU })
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

// SAFETY: each port stays on one of loom's threads, which nothing interrupts.
unsafe impl Mask for Port {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        run()
    }
}

/// Time stands still once the preparation has taken a tick, so a deadline has either passed or never comes.
impl Clock for Port {
    fn now(&self) -> u64 {
        self.chip.modelled.get().is_some().into()
    }

    fn ticks_per_second(&self) -> u32 {
        1
    }
}

/// Whether that word of an annex is part of a frame that changes hands. The end has one slot, for one word.
fn is_frame(annex: &[Word], word: usize) -> bool {
    let (role, waits) = (annex[4].load() >> 8 & 15, annex[4].load() & 1 << 12 != 0);
    match role {
        // A sender's or a client's body, and the ends of a server's lanes.
        2 | 4 => matches!(word, 23 | 24),
        5 => matches!(word, 34 | 35 | 47 | 48),
        // The same with pieces of two words.
        0 | 10 => matches!(word, 23..=25),
        1 => matches!(word, 34..=36 | 48..=50),
        // The place of a frame, the ring of a log, and the slot of a stream that never overwrites.
        8 => word == 31,
        12 => matches!(word, 31..47),
        14 => waits && matches!(word, 31 | 32),
        _ => false,
    }
}

/// Whether the word at this offset in a lane changes hands. An envelope's header does not, and nor
/// does the word that publishes a chunk, which is also the first of a payload.
fn is_guarded(offset: usize) -> bool {
    offset.checked_sub(ENVELOPES).map_or(offset >= OFFSETS, |at| !matches!(at % ENVELOPE, 0 | 12))
}

/// A word at power-on. Unless it is cleared, it reads as a reply or as an envelope that has come.
fn noise(index: usize) -> Word {
    let is_in_queue = (0..2)
        .map(|writer| moc_faults::lane::<Least>(2, writer))
        .any(|lane| (lane.start + REPLIES..lane.end).contains(&(4 * index % WINDOW)));
    Word::Plain(Cell::new(is_in_queue.into()))
}

/// What a word of the windows is in the model.
fn model_of(words: &[Word], index: usize, start: Start) -> Word {
    let (value, is_linked) = (words[index].load(), start.is_linked());
    let (owner, offset) = (4 * index / WINDOW, 4 * index % WINDOW);
    let lane = |writer| moc_faults::lane::<Least>(2, writer);
    let (inbound, annex) = (lane(1 - owner), lane(1).end..lane(1).end + Least::ANNEX);
    let is_in_arena = offset >= annex.end;
    let is_shared =
        inbound.contains(&offset) || (annex.start + DECLARED..annex.end).contains(&offset);
    let (is_greeting, is_settings) =
        ([0, 64 + 4 * (1 - owner), inbound.start].contains(&offset), (8..64).contains(&offset));
    let is_frame = start == Start::Linked
        && annex.contains(&offset)
        && is_frame(&words[(owner * WINDOW + annex.start) / 4..], (offset - annex.start) / 4);
    let is_loose = start == Start::Racing || matches!(start, Start::Loose { .. }) && !is_in_arena;
    if is_loose {
        Word::control(value)
    } else if is_in_arena
        || is_settings
        || is_frame
        || inbound.contains(&offset) && is_guarded(offset - inbound.start)
    {
        Word::Guarded(UnsafeCell::new(value))
    } else if if is_greeting { !is_linked } else { is_shared } {
        Word::control(value)
    } else {
        Word::Plain(Cell::new(value))
    }
}

/// Where a model begins.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    /// At power-on.
    Cold,
    /// After the handshake.
    Linked,
    /// The same, and every word is an atomic, since the model races on a payload on purpose.
    Racing,
    /// Every word but the arena's is an atomic, so a rank may declare an end or restart.
    Loose { is_linked: bool },
}

impl Start {
    fn is_linked(self) -> bool {
        !matches!(self, Self::Cold | Self::Loose { is_linked: false })
    }
}

/// Runs `program` on the next boot of this rank. The last is not to be used again.
pub fn restart(world: &World, program: impl FnOnce(&World)) {
    program(Core::new(world.kernel().hal().clone()).world());
}

/// Explores two ranks, with up to `preemptions`.
pub fn explore(preemptions: usize, start: Start, ranks: [fn(&World); 2]) {
    explore_after([|_| {}; 2], preemptions, start, ranks);
}

/// The same, once each rank has done its `preparation` on plain memory.
pub fn explore_after(
    preparation: [fn(&World); 2],
    preemptions: usize,
    start: Start,
    ranks: [fn(&World); 2],
) {
    let prepare = move |cores: &mut [Core; 2]| {
        for rank in [0, 1, 0, 1].into_iter().filter(|_| start.is_linked()) {
            cores[rank].world().kernel().progress();
            preparation[rank](cores[rank].world());
        }
    };
    check(prepare, preemptions, start, ranks);
}

/// The same, once rank 1 has received so many `messages`. From the second on they take the early
/// returns, the fifth reuses an envelope, and the seventh reply starts a new lap.
pub fn explore_later(messages: usize, preemptions: usize, start: Start, ranks: [fn(&World); 2]) {
    let prepare = move |cores: &mut [Core; 2]| {
        [0, 1, 0, 1].into_iter().for_each(|rank| _ = cores[rank].world().kernel().progress());
        for _ in 0..messages {
            cores[0].world().try_send(Rank::new(1), Tag::new(0), &[0u32]).unwrap();
            cores[1].world().try_receive(Any, Any, &mut [0u32]).unwrap().unwrap();
        }
    };
    check(prepare, preemptions, start, ranks);
}

fn check(
    prepare: impl Fn(&mut [Core; 2]) + Send + Sync + 'static,
    preemptions: usize,
    start: Start,
    ranks: [fn(&World); 2],
) {
    let mut model = loom::model::Builder::new();
    (model.preemption_bound, model.max_branches) = (Some(preemptions), 10_000);
    model.check(move || {
        let at_start = (0..WINDOW / 2).map(noise).collect();
        let lent = std::array::from_fn(|index| match (index, start) {
            (0, Start::Racing) => Word::control(0),
            (0, _) => Word::Guarded(UnsafeCell::new(0)),
            _ => Word::Plain(Cell::new(0)),
        });
        let chip = Rc::new(Chip { at_start, modelled: OnceCell::new(), lent });
        let mut cores = [0, 1].map(|rank| Core::new(Port { chip: chip.clone(), rank }));
        prepare(&mut cores);
        let words = (0..chip.at_start.len()).map(|at| model_of(&chip.at_start, at, start));
        chip.modelled.get_or_init(|| (words.collect(), [Notify::new(), Notify::new()]));
        let threads = cores.into_iter().zip(ranks).map(|(mut core, program)| {
            let builder = loom::thread::Builder::new().stack_size(1 << 14);
            builder.spawn(move || program(core.world())).unwrap()
        });
        threads.collect::<Vec<_>>().into_iter().for_each(|thread| thread.join().unwrap());
    });
}

struct Core {
    port: Option<Port>,
    home: *mut MaybeUninit<Kernel<Least, Port>>,
    world: Option<World>,
}

// SAFETY: it goes only to one of loom's threads, which is a coroutine of the thread that made it.
unsafe impl Send for Core {}

impl Core {
    fn new(port: Port) -> Self {
        Self { port: Some(port), home: Box::into_raw(Box::new(MaybeUninit::uninit())), world: None }
    }

    /// Starts the kernel if need be.
    fn world(&mut self) -> &World {
        if let Some(port) = self.port.take() {
            // SAFETY: the storage is freed only with this value, after its world.
            self.world = Kernel::start(unsafe { &mut *self.home }, port).ok();
        }
        self.world.as_ref().expect("the port suits the configuration")
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        if self.world.take().is_some() {
            // SAFETY: the kernel was started there, and nothing uses it any more.
            drop(unsafe { Box::from_raw(self.home).assume_init() });
        }
    }
}
