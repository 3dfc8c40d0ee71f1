//! What a simulated chip is made of.

use std::fmt;

use moc_hal::{DmaLimits, Reach};

use crate::random::Random;

/// The rate of the virtual clock. A step of any core takes one tick.
pub const TICKS_PER_SECOND: u32 = 100_000_000;

/// What the windows hold at power-on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fill {
    /// This byte throughout.
    Byte(u8),
    /// Seeded noise.
    Noise,
    /// The [`Report::windows`](crate::Report::windows) of an earlier run.
    Image(Vec<Vec<u8>>),
}

/// One core of a [`Chip`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CoreKind {
    /// Whether it has a write-back cache that nobody keeps coherent. If not, its loads and stores
    /// are weakly ordered.
    pub cached: bool,
    /// Its DMA engine.
    pub engine: Option<DmaLimits>,
    /// How it gets at other cores' memory.
    pub reach: Reach,
    /// Whether it declares its stack and data as regions, from which peers fetch.
    pub lends: bool,
    /// Whether its bell keeps a ring that came before [`arm`](moc_hal::Doorbell::arm).
    pub latches: bool,
    /// How many looks it takes before it sleeps.
    pub spins: u32,
    /// Whether its window outlasts a reset. If not, the board gives a boot count.
    pub keeps_window: bool,
    /// The tick at which it starts, or `None` if it is absent.
    pub boots_at: Option<u64>,
}

impl CoreKind {
    /// A core on coherent shared RAM.
    pub const PLAIN: Self = Self {
        cached: false,
        engine: None,
        reach: Reach::CPU,
        lends: true,
        latches: true,
        spins: 0,
        keeps_window: true,
        boots_at: Some(0),
    };

    /// A core behind a write-back cache.
    pub const CACHED: Self = Self { cached: true, ..Self::PLAIN };

    /// A core that has only `engine` to get at other cores' memory.
    pub const fn accelerator(engine: DmaLimits) -> Self {
        Self { engine: Some(engine), reach: Reach::DMA, ..Self::PLAIN }
    }

    fn random(random: &mut Random, line: usize) -> Self {
        let engine = DmaLimits {
            align: random.pick(&[1, 4, 8, 16, line]).min(line),
            longest: line * random.pick(&[1, 3, 16, 256]),
            get_above: random.pick(&[0, 24, 156]),
            put_above: random.pick(&[0, 24, 2210]),
        };
        let reach = random.pick(&[Reach::CPU, Reach::DMA, Reach::all()]);
        Self {
            cached: random.one_in(2),
            engine: reach.contains(Reach::DMA).then_some(engine),
            reach,
            lends: !random.one_in(5),
            latches: random.one_in(2),
            spins: random.pick(&[0, 0, 1, 3]),
            keeps_window: true,
            boots_at: Some(random.pick(&[0, 1, 30]) * random.below(300) as u64),
        }
    }
}

impl fmt::Display for CoreKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.cached { "write-back cache" } else { "weak ordering" })?;
        if let Some(DmaLimits { align, longest, .. }) = self.engine {
            let only = if self.reach.contains(Reach::CPU) { "" } else { " only" };
            write!(f, ", DMA{only} ({align}-byte aligned, up to {longest} bytes)")?;
        }
        f.write_str(if self.lends { "" } else { ", no regions" })
    }
}

/// A chip to simulate. Start from [`Chip::uniform`] or [`Chip::random`] and change what matters.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chip {
    /// The cores, by rank.
    pub cores: Vec<CoreKind>,
    /// The bytes of each window.
    pub window: usize,
    /// The bytes of each core's [`data`](crate::Core::data).
    pub data: usize,
    /// The bytes of each core's stack.
    pub stack: usize,
    /// The bytes of each engine's bounce buffer: whole lines.
    pub bounce: usize,
    /// The cache line: a power of two from 4 to 128.
    pub line: usize,
    /// Whether the run fails if two ranks write the same line of a window, cached or not. RPMsg and
    /// ICMsg need this off, since one side sets up what the other then writes.
    pub checks_writers: bool,
    /// What the windows hold at power-on.
    pub fill: Fill,
    /// The clock's first reading.
    pub first_tick: u64,
    /// One transfer in this many fails part of the way, or none if it is 0.
    pub dma_fails_one_in: usize,
    /// Whether a reset stops the core's DMA, as a board must. Until the reset, the transfers of a
    /// halted core go on in any case.
    pub reset_stops_dma: bool,
    /// Whether a rank that waits is rung once more whenever the chip is quiet, and fails the run if
    /// that lets it move. It takes no time, but its tasks see an extra poll.
    pub checks_wake_ups: bool,
    /// Whether a ring runs the [`RingHandler`](moc_hal::RingHandler) that a core has set. If not, the
    /// cores are like those of a port with no doorbell interrupt.
    pub runs_ring_handlers: bool,
    /// The most steps that a core usually takes before the scheduler picks again, or 0 for the
    /// seed to say.
    pub longest_turn: usize,
    /// The steps after which the run counts as endless.
    pub most_steps: u64,
    /// The same in virtual time.
    pub most_ticks: u64,
}

impl Chip {
    /// `ranks` cores of one kind, with windows of `window` bytes and lines of `line` bytes.
    pub fn uniform(ranks: usize, kind: CoreKind, window: usize, line: usize) -> Self {
        Self {
            cores: vec![kind; ranks],
            window,
            data: 64 << 10,
            stack: 512 << 10,
            bounce: 2 * line,
            line,
            checks_writers: true,
            fill: Fill::Noise,
            first_tick: 0,
            dma_fails_one_in: 0,
            reset_stops_dma: true,
            checks_wake_ups: true,
            runs_ring_handlers: true,
            longest_turn: 0,
            most_steps: u64::MAX,
            most_ticks: u64::MAX,
        }
    }

    /// A seeded mix of cores for a kernel whose `LINE` setting is `line`.
    pub fn random(random: &mut Random, ranks: usize, window: usize, line: usize) -> Self {
        let mut chip = Self::uniform(ranks, CoreKind::random(random, line), window, line);
        if !random.one_in(3) {
            chip.cores.fill_with(|| CoreKind::random(random, line));
        }
        chip.bounce = line * random.pick(&[1, 2, 5, 16]);
        chip.fill = match random.below(4) {
            0 => Fill::Byte(random.pick(&[0, 0xff])),
            _ => Fill::Noise,
        };
        chip.first_tick = random.pick(&[0, 1 << 32, 1 << 63, 0u64]).wrapping_sub(5_000);
        chip
    }
}
