//! Starting kernels on simulated cores.
//!
//! What these functions lend as `'static` lives in a core's stack, and so only as long as that
//! boot. No test keeps such a reference, or a [`Core`], outside the core that it belongs to.

use std::mem::MaybeUninit;
use std::ops::Range;

use moc_hal::{Clock, Deadline, Hal};
use moc_kernel::{Communicator, Config, Count, InterruptSender, Kernel, Outbox, window_bytes};
use moc_sim::{Chip, Core, Random, Report};

/// The world on a simulated core.
pub type World<C> = Communicator<C, Core>;

/// Tables so small that every run fills them.
#[derive(Debug)]
pub struct Tiny<const LINE: usize = 32>;

impl<const LINE: usize> Config for Tiny<LINE> {
    type Ranks = Count<6>;
    type InlineWords = Count<9>;
    type Ids = Count<5>;
    type Receives = Count<4>;
    type Blocks = Count<4>;
    type ContextWords = Count<1>;
    type ScratchBytes = Count<96>;
    const LINE: usize = LINE;

    const PIECE: usize = 96;
    const ARENA: usize = 512;
    const STAGED: usize = 100;
    const STEP_BYTES: usize = 300;
}

/// The random chip that `seed` names, with windows for `C`.
pub fn chip<C: Config>(seed: u64, ranks: usize) -> Chip {
    let mut chip = Chip::random(&mut Random::new(seed), ranks, window_bytes::<C>(ranks), C::LINE);
    chip.most_steps = 30_000_000;
    // Some ports have no doorbell interrupt.
    chip.runs_ring_handlers = seed % 3 != 2;
    chip
}

/// The offsets, in any window, of the lane that `writer` writes.
pub fn lane<C: Config>(ranks: usize, writer: usize) -> Range<usize> {
    let header = (64 + 4 * ranks).next_multiple_of(C::LINE);
    let [annex, arena, chunk, frames] =
        [C::ANNEX, C::ARENA, C::PIECE, C::FRAMES].map(|len| len.next_multiple_of(C::LINE));
    let after = annex + arena + ranks.min(4) * chunk + frames;
    let len = (window_bytes::<C>(ranks) - header - after) / ranks;
    header + writer * len..header + (writer + 1) * len
}

/// Runs `program` on each core.
pub fn simulate(chip: &Chip, seed: u64, program: impl Fn(Core)) -> Report {
    // SAFETY: the module's rule.
    unsafe { moc_sim::run(chip, seed, &program) }
}

/// Starts a kernel on `core` for the rest of this boot.
pub fn boot<C: Config>(core: Core, program: impl FnOnce(&'static World<C>)) {
    let mut storage = MaybeUninit::uninit();
    let storage = &raw mut storage;
    // SAFETY: the module's rule.
    let started = Kernel::<C, Core>::start(unsafe { &mut *storage }, core);
    let world = &started.expect("the chip suits the configuration");
    // SAFETY: the module's rule.
    program(unsafe { &*std::ptr::from_ref(world) });
    core.clear_ring_handler();
}

/// Runs `program` on a kernel on each core, with that core's rank, and insists that all goes well.
#[track_caller]
pub fn run<C: Config>(
    chip: &Chip,
    seed: u64,
    program: impl Fn(&'static World<C>, usize),
) -> Report {
    let report = simulate(chip, seed, |core| boot(core, |world| program(world, core.rank())));
    if let Some(failure) = &report.failure {
        let cores: Vec<_> = chip.cores.iter().map(ToString::to_string).collect();
        panic!("seed {seed} on {cores:?}: {failure}");
    }
    report
}

/// Gives `program` the world's interrupt sender, which only this core's handler may keep.
pub fn with_sender<C: Config>(
    world: &'static World<C>,
    program: impl FnOnce(InterruptSender<C, Core, 3>),
) {
    let mut outbox = Outbox::new();
    let outbox = &raw mut outbox;
    // SAFETY: the module's rule.
    program(world.interrupt_sender(unsafe { &mut *outbox }).expect("it is the first outbox"));
}

/// The deadline `count` ticks from now.
pub fn ticks<C: Config>(world: &World<C>, count: u64) -> Deadline {
    Deadline::at(world.kernel().hal().now().wrapping_add(count))
}

/// The `len` bytes of message `number`, whose first two spell that number.
pub fn pattern(number: usize, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len.max(2).next_multiple_of(8)];
    Random::new(number as u64).fill(&mut bytes);
    bytes[..2].copy_from_slice(&(number as u16).to_le_bytes());
    bytes.truncate(len);
    bytes
}
