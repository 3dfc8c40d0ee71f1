//! Random workloads under random faults, judged by a model that sees every rank.
//!
//! A seed's run has three parts. In the *storm*, ranks make random calls with short deadlines
//! while faults strike. They then *settle*: restarts are acknowledged, and every message that is
//! still owed must arrive. Last comes a *plan* of calls with no deadlines, so that a lost wake-up
//! or a leaked table entry ends in a deadlock. One seed in eight also has a run of the services.
//!
//! A run has 2 to 6 ranks, with the `Small`, `Standard` or `Packet` preset or with tables of a few entries.
//!
//! | part of a run | what happens | what the model checks |
//! |---|---|---|
//! | Storm | Ranks make every kind of call with short deadlines: blocking, `try_`, scoped and cancelled, futures that are dropped, lists, in place, from interrupts, collectives and recovery. Floods and crowds of tasks fill every table, and communicators are made, used and dropped. Ranks restart, halt, freeze, never start or are declared failed; transfers fail; words are corrupted. | Each message is whole, comes once, in order and in its own communicator, and is not from before an acknowledged restart. A refused send never arrives, and a synchronous one that succeeds has. No collective gives a wrong result. No sound peer is blamed. No byte outside a buffer changes. |
//! | Settling | Faults cease and restarts are acknowledged. | Every link that can come up does, and every accepted message between ranks that were not parted arrives. |
//! | Plan | Streams, exchanges, crowds of futures, a message behind unread ones, collectives and split communicators, with no deadlines. | Every call succeeds, and wildcards serve peers in turn. Then the whole arena and every context, ID and receive can be used at once, so none leaked. |

mod actor;
mod calls;
mod collectives;
#[allow(unsafe_code)]
mod crowd;
mod ledger;
mod plan;
pub mod services;

use std::cell::RefCell;
use std::fmt;
use std::ops::AddAssign;
use std::rc::Rc;

use moc_kernel::{Config, Packet, Small, Standard};
use moc_sim::{Failure, Random};

use self::actor::Actor;
use self::ledger::Ledger;
use crate::{Buffers, Tiny, boot, chip, lane, simulate, with_sender};

/// What some seeds came through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are counts of what they name")]
pub struct Totals {
    pub seeds: u64,
    pub messages: u64,
    pub collectives: u64,
    pub services: u64,
    pub faults: u64,
    pub restarts: u64,
    pub steps: u64,
}

impl AddAssign for Totals {
    fn add_assign(&mut self, more: Self) {
        self.seeds += more.seeds;
        self.messages += more.messages;
        self.collectives += more.collectives;
        self.services += more.services;
        self.faults += more.faults;
        self.restarts += more.restarts;
        self.steps += more.steps;
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seeds, messages, collectives, services, faults, restarts, steps } = self;
        write!(
            f,
            "{seeds} seeds passed: {messages} messages, {collectives} collective calls and {services} \
             uses of services checked, {faults} faults survived ({restarts} restarts), {steps} steps"
        )
    }
}

/// What a seed has in store, beside its chip.
#[derive(Debug)]
struct Weather {
    seed: u64,
    verbose: bool,
    /// The calls of all ranks in the storm.
    calls: usize,
    /// The ticks that a typical deadline allows.
    patience: usize,
    /// One call in this many brings each of these, or none if it is 0.
    restart_one_in: usize,
    halt_one_in: usize,
    declare_one_in: usize,
    freeze_one_in: usize,
    interrupt_one_in: usize,
    has_collectives: bool,
    /// One call in this many sends more than the tables hold, or none if it is 0.
    flood_one_in: usize,
    dma_fails: bool,
    /// The window and the offsets in it that get corrupted, and the ranks that read or write them.
    spoilt: Option<(usize, std::ops::Range<usize>, Option<usize>)>,
}

impl Weather {
    /// Whether a link may be cut though neither of its ranks restarts.
    fn may_part_pairs(&self) -> bool {
        self.dma_fails || self.declare_one_in != 0
    }

    /// Whether corruption may have reached what these two ranks say to each other.
    fn is_tainted(&self, one: usize, other: usize) -> bool {
        self.spoilt.as_ref().is_some_and(|&(owner, _, writer)| {
            let meet = |one, other| one == owner && writer.is_none_or(|writer| writer == other);
            meet(one, other) || meet(other, one)
        })
    }
}

/// Runs one seed.
pub fn run(seed: u64, verbose: bool) -> Result<Totals, Failure> {
    let mut totals = match seed % 8 {
        0 | 1 => run_with::<Small<6>>(seed, verbose),
        2 => run_with::<Standard<6>>(seed, verbose),
        3 => run_with::<Packet<6>>(seed, verbose),
        _ => run_with::<Tiny>(seed, verbose),
    }?;
    if seed.is_multiple_of(8) {
        totals += Totals { seeds: 0, ..services::run(seed / 8)? };
    }
    Ok(totals)
}

fn run_with<C: Config>(seed: u64, verbose: bool) -> Result<Totals, Failure> {
    let mut random = Random::new(seed ^ 0x5eed);
    let ranks = random.pick(&[2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 6]);
    let mut chip = chip::<C>(seed, ranks);
    chip.dma_fails_one_in = if random.one_in(8) { random.pick(&[100, 1_000]) } else { 0 };
    for core in &mut chip.cores {
        core.keeps_window = !random.one_in(4);
        core.boots_at = core.boots_at.filter(|_| !random.one_in(60));
    }
    let (owner, writer) = (random.below(ranks), random.below(ranks));
    let spoilt = match random.below(16) {
        0 => Some((owner, 0..lane::<C>(ranks, 0).start, None)),
        1 | 2 => Some((owner, lane::<C>(ranks, writer), Some(writer))),
        _ => None,
    };
    let weather = Weather {
        seed,
        verbose,
        calls: 30 * ranks + random.below(120),
        patience: random.pick(&[100, 600, 3_000, 20_000]),
        restart_one_in: random.pick(&[0, 0, 12, 30, 80]),
        halt_one_in: random.pick(&[0, 0, 0, 0, 0, 150]),
        declare_one_in: random.pick(&[0, 0, 0, 0, 0, 60]),
        freeze_one_in: random.pick(&[0, 10]),
        interrupt_one_in: random.pick(&[0, 0, 4]),
        has_collectives: random.one_in(2),
        flood_one_in: random.pick(&[0, 10, 40]),
        dma_fails: chip.dma_fails_one_in != 0,
        spoilt,
    };
    if verbose {
        println!("{}\n{weather:?}", std::any::type_name::<C>());
        chip.cores.iter().enumerate().for_each(|(rank, core)| println!("rank {rank}: {core}"));
    }
    let ledger = Rc::new(RefCell::new(Ledger::new(ranks)));
    let report = simulate(&chip, seed, |core| {
        let buffers = Buffers::new(core);
        boot::<C>(core, |world| {
            with_sender(world, |sender| Actor::new(world, &weather, &ledger, &buffers).act(sender));
        });
    });
    let ledger = ledger.borrow();
    report.failure.map_or_else(|| ledger.audit_order(), Err)?;
    Ok(Totals { seeds: 1, faults: report.faults, steps: report.steps, ..ledger.totals })
}
