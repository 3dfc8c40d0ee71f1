//! The simulator as a board for `moc-rt`: one process that runs every rank.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{env, fmt, process};

use moc_board::{Needs, Trap, report, signals};
use moc_hal::{CoreError, Cores, Deadline, Doorbell, MAX_RANKS, Program};

use crate::chip::{Chip, TICKS_PER_SECOND};
use crate::core::Core;
use crate::failure::Failure;
use crate::fault::{Fault, When};
use crate::image::{self, Image};
use crate::machine::{NEVER, State};
use crate::random::Random;
use crate::run::run_switching;
use crate::statics::{self, Statics};

/// What the tool puts in `MOC_SIM`: the ranks, the seed, the descriptor for reports and then any
/// faults, each as `halt` or `restart`, a rank and a step. Commas come between them all.
struct Launch {
    ranks: usize,
    seed: u64,
    reports: RawFd,
    faults: Vec<(Fault, usize, u64)>,
    arguments: Vec<u8>,
    images: Option<Vec<u8>>,
}

impl Launch {
    fn parse(text: &str, first_rank: usize) -> Option<Self> {
        let words: Vec<_> = text.split(',').collect();
        let ([ranks, seed, reports], faults) = words.split_first_chunk()?;
        let ranks = ranks.parse().ok().filter(|ranks| (1..=MAX_RANKS).contains(ranks))?;
        let fault = |words: &[&str]| {
            let (fault, rank, step) = match words {
                ["halt", rank, step] => (Fault::Halt, rank, step),
                ["restart", rank, step] => (Fault::RESTART, rank, step),
                _ => return None,
            };
            Some((fault, rank.parse().ok().filter(|&rank| rank < ranks)?, step.parse().ok()?))
        };
        let ended = |argument: OsString| argument.into_vec().into_iter().chain([0]);
        let name = env::var_os(format!("MOC_SIM_NAME_{first_rank}")).or(env::args_os().next());
        Some(Self {
            ranks,
            seed: seed.parse().ok()?,
            reports: reports.parse().ok()?,
            faults: faults.chunks(3).map(fault).collect::<Option<_>>()?,
            arguments: name.into_iter().chain(env::args_os().skip(1)).flat_map(ended).collect(),
            images: env::var_os("MOC_IMAGES").and_then(|file| std::fs::read(file).ok()),
        })
    }
}

/// The board's state. Like every static, each rank has its own.
struct Local {
    launch: Cell<Option<&'static Launch>>,
    core: Cell<Option<Core>>,
    woken: Cell<bool>,
}

// SAFETY: a simulated program has one thread.
unsafe impl Sync for Local {}

static LOCAL: Local =
    Local { launch: Cell::new(None), core: Cell::new(None), woken: Cell::new(false) };

fn launch() -> &'static Launch {
    LOCAL.launch.get().expect("a program on the sim board starts with `moc_rt::main!`")
}

fn core() -> Core {
    LOCAL.core.get().expect("a program on the sim board starts with `moc_rt::main!`")
}

fn abort(rank: usize, cause: fmt::Arguments<'_>) -> ! {
    report::abort(rank, 1, cause, <Board as moc_board::Board>::report);
    process::exit(1)
}

/// The rank that runs, whichever program it is in.
static TURN: AtomicUsize = AtomicUsize::new(0);

/// Has the rank whose turn it is go on in its handler for faults. If it has none, that ends the run.
fn trapped(trap: Trap) -> ! {
    use moc_board::Board as _;
    Core::with_running(|core| core.abandon_stack(trap));
    let cause = format_args!("trapped: {}", trap.what);
    report::abort(TURN.load(Ordering::Relaxed), report::TRAPPED, cause, Board::report);
    // SAFETY: ending the process is always sound.
    unsafe { libc::_exit(report::TRAPPED.into()) }
}

fn no_statics(error: io::Error) -> ! {
    abort(0, format_args!("cannot have statics of its own: {error}"))
}

/// The chip that `seed` names.
fn chip(seed: u64, ranks: usize, needs: Needs) -> Chip {
    let line = needs.line.min(crate::cache::LONGEST_LINE);
    let mut chip = Chip::random(&mut Random::new(seed), ranks, needs.window_bytes, line);
    (chip.stack, chip.data) = (8 << 20, 0);
    chip.bounce = chip.bounce.max(512);
    // A switch swaps the statics, so turns are longer than in the library's own runs.
    chip.longest_turn = Random::new(seed).pick(&[100, 400, 2_000]);
    chip
}

/// The board, for `moc-rt`.
#[derive(Debug)]
pub struct Board;

// SAFETY: a rank's statics are its own, and its handler and wakers wait while it is masked.
unsafe impl moc_board::Board for Board {
    type Hal = Core;

    const NAME: &str = "sim";
    const MOST_RANKS: usize = MAX_RANKS;
    const UNWINDS: bool = true;

    fn launch(rank_main: fn() -> !, needs: fn(usize) -> Needs) -> ! {
        let (mut images, first_rank) = image::earlier();
        let parse = |text: String| Launch::parse(&text, first_rank);
        let Some(launch) = env::var("MOC_SIM").ok().and_then(parse) else {
            eprintln!("This is a simulated MOC program: start it with `cargo moc run`.");
            process::exit(2)
        };
        let launch = &*Box::leak(Box::new(launch));
        LOCAL.launch.set(Some(launch));
        let enter = |core| LOCAL.core.set(Some(core));
        images.push(Image { first_rank, statics: statics::own(), needs, enter, rank_main });
        let images = image::pass_on(images)
            .unwrap_or_else(|(rank, cause)| abort(rank, format_args!("{cause}")));
        // A program that is loaded later is in this process already, as if it ran on a further rank.
        // Its image holds that rank's number.
        let image_of = |rank, program: &[u8]| {
            let rank = program.first().map_or(rank, |&further| further.into());
            images.partition_point(|image| image.first_rank <= rank) - 1
        };

        signals::catch(trapped);
        let chip = chip(launch.seed, launch.ranks, (images[0].needs)(launch.ranks));
        // SAFETY: no `main` has yet put anything in its statics that is ever dropped.
        let capture =
            |image: &Image| unsafe { Statics::capture(image.statics.clone(), launch.ranks) };
        let statics: Result<Vec<_>, _> = images.iter().map(capture).collect();
        let mut statics = statics.unwrap_or_else(|error| no_statics(error));
        let program = |core: Core| {
            let image = &images[image_of(core.rank, &core.program())];
            (image.enter)(core);
            for &(fault, rank, step) in &launch.faults {
                if rank == core.rank && core.restarts() == 0 {
                    core.inject(rank, When::Steps(step), fault);
                }
            }
            (image.rank_main)()
        };
        let mut switch = |rank, is_booting, program: &[u8]| {
            if let Err(error) = statics[image_of(rank, program)].switch_to(rank, is_booting) {
                no_statics(error);
            }
            TURN.store(rank, Ordering::Relaxed);
        };
        // SAFETY: all that a rank has lies in its stack and its statics, which it loses together.
        let outcome = unsafe { run_switching(&chip, launch.seed, &program, &mut switch) };
        match outcome.failure {
            Some(Failure::Forbidden { rank, what }) => {
                abort(rank, format_args!("({}) {what}", chip.cores[rank]))
            }
            Some(ref failure @ Failure::Deadlock(ref sleepers)) => {
                abort(sleepers[0].0, format_args!("is in a {failure}"))
            }
            Some(failure) => abort(0, format_args!("was stopped: {failure}")),
            None => {}
        }
        // A rank that was halted on purpose has not failed.
        for &(fault, rank, _) in &launch.faults {
            if fault == Fault::Halt {
                report::encode(rank, report::Kind::Exit, &[0], Self::report);
            }
        }
        process::exit(0)
    }

    fn rank() -> usize {
        LOCAL.core.get().map_or(0, |core| core.rank)
    }

    fn ranks() -> usize {
        launch().ranks
    }

    fn arguments() -> &'static [u8] {
        &launch().arguments
    }

    unsafe fn start(_: Needs) -> Core {
        core()
    }

    fn report(record: &[u8]) {
        let Some(launch) = LOCAL.launch.get() else { return };
        // SAFETY: the tool passed this descriptor, and it is never closed.
        let mut pipe = ManuallyDrop::new(unsafe { File::from_raw_fd(launch.reports) });
        if pipe.write_all(record).is_err() {
            process::exit(1);
        }
    }

    fn read_input(into: &mut [u8]) -> usize {
        // Short reads depend on the writer's timing, and would keep a run from repeating.
        io::copy(&mut io::stdin().take(into.len() as u64), &mut &mut *into).unwrap_or(0) as usize
    }

    fn halt(status: u8) -> ! {
        if status != 0 {
            process::exit(status.into());
        }
        core().stop_as(State::Finished, NEVER)
    }

    fn catch_traps(handler: fn(Trap) -> !) {
        core().machine().cores[core().rank].on_trap = Some(handler);
    }

    fn linger() {
        core().pause(u64::from(TICKS_PER_SECOND) / 1000);
    }

    fn park(_: u8) -> ! {
        core().stop_as(State::Finished, NEVER)
    }

    fn reboot() -> ! {
        core().stop_as(State::Halted { boot_after: 100 }, 100)
    }

    fn boot_count() -> u32 {
        core().restarts()
    }

    fn mask() -> bool {
        LOCAL.core.get().is_some_and(|core| !core.set_masked(true))
    }

    unsafe fn unmask() {
        core().set_masked(false);
        core().step(|_| Ok(()));
    }

    fn set_timer(timer: Option<(Duration, fn())>) {
        let core = core();
        core.machine().cancel_interrupts(core.rank);
        let Some((period, handler)) = timer else { return };
        let ticks = period.as_nanos() * u128::from(TICKS_PER_SECOND) / 1_000_000_000;
        let period = When::Ticks(u64::try_from(ticks).unwrap_or(u64::MAX).max(100));
        core.inject(core.rank, period, Fault::Interrupt);
        core.on_interrupt(move || {
            // Set first, so that the handler may stop the timer.
            core.inject(core.rank, period, Fault::Interrupt);
            handler();
            if core.machine().cores[core.rank].interrupts_pending > 0 {
                core.machine().cancel_interrupts(core.rank);
                core.inject(core.rank, period, Fault::Interrupt);
            }
            core.ring(core.rank);
        });
    }

    fn idle(deadline: Deadline) {
        if !LOCAL.woken.replace(false) {
            core().sleep(deadline);
            LOCAL.woken.set(false);
        }
    }

    fn wake() {
        LOCAL.woken.set(true);
    }

    fn images() -> Option<&'static [u8]> {
        launch().images.as_deref()
    }

    fn program_memory(rank: usize) -> Option<std::ops::Range<u32>> {
        Some(core().slot(rank)?.memory)
    }

    fn stop_core(rank: usize) -> Result<(), CoreError> {
        core().stop(rank)
    }

    unsafe fn load_core(rank: usize, address: u32, bytes: &[u8]) -> Result<(), CoreError> {
        // SAFETY: `load_core` asks for what `load` does.
        unsafe { core().load(rank, address, bytes) }
    }

    unsafe fn start_core(rank: usize, entry: Option<u32>) -> Result<(), CoreError> {
        // SAFETY: `start_core` asks for what `start` does.
        unsafe { Cores::start(&core(), rank, entry.map(|entry| Program { entry, checksum: 0 })) }
    }
}
