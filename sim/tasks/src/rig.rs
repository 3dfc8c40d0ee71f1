//! A chip, its programs and its faults.

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::time::Duration;

use moc_hal::{Cores, Hal};
use moc_kernel::{Communicator, Config, Kernel, window_bytes};
use moc_services::ImageHeader;
use moc_sim::{Chip, Core, Fault, Random, Report, TICKS_PER_SECOND, When};

use crate::crash;
use crate::time::block_on;

/// The world on a simulated core. Its HAL is the [`Core`], which is also the port's `Cores`.
pub type World<C> = Communicator<C, Core>;

type Program<'a> = Box<dyn Fn(Core) + 'a>;

/// One seeded run. It ends when the future of rank 0 does.
#[must_use = "it does nothing until it is run"]
pub struct Rig<'a> {
    seed: u64,
    random: Random,
    programs: Vec<Program<'a>>,
    loadable: Vec<(&'a str, Program<'a>)>,
    /// The window that each program needs among so many ranks, and the shortest of their lines.
    windows: Vec<fn(usize) -> usize>,
    line: usize,
    faults: Vec<(usize, u64, Fault)>,
    /// The hard faults that have yet to strike, each with its rank and its tick.
    crashes: Rc<RefCell<Vec<(usize, u64)>>>,
}

/// An image that the core of `world` can spawn on `rank`, of the [loadable](Rig::loadable) program `name`.
///
/// # Panics
///
/// If that is no other rank of the chip.
pub fn image<C: Config>(world: &World<C>, name: &str, rank: usize) -> Vec<u8> {
    let core = world.kernel().hal();
    let slot = core.slot(rank).expect("the image is for another rank of the chip");
    let header =
        ImageHeader::new(name, [rank as u8, core.ranks() as u8], &slot, 0, name.as_bytes());
    [header.bytes(), name.as_bytes()].concat()
}

fn ticks(time: Duration) -> u64 {
    u64::try_from(time.as_nanos() * u128::from(TICKS_PER_SECOND) / 1_000_000_000)
        .unwrap_or(u64::MAX)
}

impl<'a> Rig<'a> {
    /// A chip with no cores yet.
    pub fn new(seed: u64) -> Self {
        let random = Random::new(seed);
        Self {
            seed,
            random,
            programs: Vec::new(),
            loadable: Vec::new(),
            windows: Vec::new(),
            line: 128,
            faults: Vec::new(),
            crashes: Rc::default(),
        }
    }

    /// Adds the next rank, which runs `program` at each of its boots.
    pub fn core<C: Config>(mut self, program: impl AsyncFn(&'static World<C>) + 'a) -> Self {
        let program = self.program(program);
        self.programs.push(program);
        self
    }

    /// Adds a program that a core runs once it has been loaded with the [`image`] of this name.
    pub fn loadable<C: Config>(
        mut self,
        name: &'a str,
        program: impl AsyncFn(&'static World<C>) + 'a,
    ) -> Self {
        let program = self.program(program);
        self.loadable.push((name, program));
        self
    }

    fn program<C: Config>(&mut self, program: impl AsyncFn(&'static World<C>) + 'a) -> Program<'a> {
        self.windows.push(window_bytes::<C>);
        self.line = self.line.min(C::LINE);
        let crashes = self.crashes.clone();
        Box::new(move |core| {
            let mut storage = MaybeUninit::uninit();
            let storage = &raw mut storage;
            // SAFETY: both last for as long as this boot, and `run` is promised that nothing keeps them.
            unsafe {
                let world =
                    Kernel::<C, Core>::start(&mut *storage, core).expect("the kernel starts");
                let program = || program(&*std::ptr::from_ref(&world));
                crash::guard(core, || {
                    block_on(core, crash::with_faults(core, &crashes, program()))
                });
            }
            core.clear_ring_handler();
        })
    }

    /// Restarts `rank` at a moment that the seed picks `within` this time from power-on.
    pub fn restart(mut self, rank: usize, within: Duration) -> Self {
        let mut delay = || self.random.pick(&[0, 100, 10_000]);
        let fault = Fault::Restart { reset_after: delay(), boot_after: delay() };
        self.fault(rank, within, fault)
    }

    /// Halts `rank` at such a moment, until another core resets it.
    pub fn halt(self, rank: usize, within: Duration) -> Self {
        self.fault(rank, within, Fault::Halt)
    }

    /// Has `rank` take a hard fault at such a moment, between two polls. Like a panic, that fails the run
    /// unless rank 0 supervises crashes.
    pub fn crash(mut self, rank: usize, within: Duration) -> Self {
        let tick = self.moment(within);
        self.crashes.borrow_mut().push((rank, tick));
        self
    }

    fn moment(&mut self, within: Duration) -> u64 {
        self.random.below(usize::try_from(ticks(within)).unwrap_or(usize::MAX)) as u64
    }

    /// Has any other `fault` befall `rank` at such a moment.
    pub fn fault(mut self, rank: usize, within: Duration, fault: Fault) -> Self {
        let tick = self.moment(within);
        self.faults.push((rank, tick, fault));
        self
    }

    /// Runs the chip.
    ///
    /// # Panics
    ///
    /// With the seed, if a core crashes with no supervisor or breaks a rule of the chip, or if rank 0 has not finished
    /// within `limit` of virtual time.
    ///
    /// # Safety
    ///
    /// A core loses its stack when it stops, with no destructor run. So nothing outside a core keeps
    /// its world, a handle made from that, or any other pointer into its stack or its future.
    #[track_caller]
    pub unsafe fn run(mut self, limit: Duration) -> Report {
        let (seed, ranks) = (self.seed, self.programs.len());
        assert!(
            self.faults.iter().all(|fault| fault.0 < ranks),
            "a fault is for a rank that has no program"
        );
        let window =
            self.windows.iter().map(|window| window(ranks)).max().expect("there is a core");
        let mut chip = Chip::random(&mut self.random, ranks, window, self.line);
        chip.most_ticks = ticks(limit);
        chip.stack = 8 << 20;
        let (is_first, has_finished) = (Cell::new(true), Cell::new(false));
        let program = |core: Core| {
            for &(rank, tick, fault) in self.faults.iter().filter(|_| is_first.get()) {
                core.inject(rank, When::Ticks(tick.saturating_sub(core.elapsed())), fault);
            }
            is_first.set(false);
            match &core.program()[..] {
                [] => self.programs[core.rank()](core),
                name => {
                    let found = self.loadable.iter().find(|loadable| loadable.0.as_bytes() == name);
                    found.expect("a core was loaded with a program that the rig lacks").1(core);
                }
            }
            if core.rank() == 0 {
                core.call_off_faults();
                has_finished.set(true);
                (1..ranks).for_each(|rank| _ = core.stop(rank));
            }
        };
        // SAFETY: the caller keeps no pointer into a core's stack or future outside that core.
        let report = unsafe { moc_sim::run(&chip, seed, &program) };
        match &report.failure {
            Some(failure) => panic!("seed {seed}: {failure}"),
            None => assert!(has_finished.get(), "seed {seed}: rank 0 has halted"),
        }
        report
    }
}
