//! The scheduler: one coroutine a rank, and a seeded choice of which runs next.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};

use corosensei::stack::{Stack, StackPointer};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use moc_hal::MAX_RANKS;

use crate::cache::LONGEST_LINE;
use crate::chip::Chip;
use crate::core::Core;
use crate::failure::Failure;
use crate::machine::{Machine, NEVER, State};
use crate::shared::Shared;

/// How a run went.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Why it ended early, if it did. Ranks that are halted or absent need not finish.
    pub failure: Option<Failure>,
    /// The steps of all cores.
    pub steps: u64,
    /// The virtual time that it took.
    pub ticks: u64,
    /// The faults that struck, failed transfers among them.
    pub faults: u64,
    /// A hash of the order of the steps, which a replay repeats.
    pub fingerprint: u64,
    /// The RAM of each window at the end.
    pub windows: Vec<Vec<u8>>,
}

thread_local! {
    /// The core whose turn it is on this thread.
    static RUNNING: Cell<Option<Core>> = const { Cell::new(None) };
}

impl Core {
    /// Calls `work` with the core whose code is running, if any is.
    pub fn with_running<R>(work: impl FnOnce(&Self) -> R) -> Option<R> {
        RUNNING.get().as_ref().map(work)
    }
}

/// The stack within a local store.
struct StoreStack {
    base: StackPointer,
    limit: StackPointer,
}

// SAFETY: it is whole pages of a store, the lowest of them a guard.
unsafe impl Stack for StoreStack {
    fn base(&self) -> StackPointer {
        self.base
    }

    fn limit(&self) -> StackPointer {
        self.limit
    }

    /// Windows grows a stack between `StackLimit` and `DeallocationStack`. This one is committed
    /// whole, so only its guard lies there, and an overflow is an access violation.
    #[cfg(windows)]
    fn teb_fields(&self) -> corosensei::stack::StackTebFields {
        corosensei::stack::StackTebFields {
            StackBase: self.base.get(),
            StackLimit: self.limit.get() + crate::store::PAGE,
            DeallocationStack: self.limit.get(),
            GuaranteedStackBytes: 0,
        }
    }

    /// There is nothing to keep: the stack never grows, and each boot makes a new one.
    #[cfg(windows)]
    fn update_teb_fields(&mut self, _stack_limit: usize, _guaranteed_stack_bytes: usize) {}
}

/// A rank's program. A core that stops runs no destructors, so this is never dropped.
type Life = ManuallyDrop<Coroutine<(), (), (), StoreStack>>;

/// Runs `program` on each core of `chip`, from the top again after each restart.
///
/// # Panics
///
/// If the chip has no cores or too many, or sizes that break what [`Chip`] says of them.
///
/// # Safety
///
/// 1. No [`Core`], and no pointer that one gave, is used after its core has stopped.
/// 2. A core that stops loses its stack without running destructors, so nothing outside a core
///    points into its stack.
pub unsafe fn run(chip: &Chip, seed: u64, program: &dyn Fn(Core)) -> Report {
    // SAFETY: the caller keeps no core, and no pointer into one, after that core has stopped.
    unsafe { run_switching(chip, seed, program, &mut |_, _, _| ()) }
}

/// [`run`], telling `switch` of each rank that is about to have a turn, whether it is booting,
/// and what it was loaded with.
///
/// # Safety
///
/// As for `run`.
pub(crate) unsafe fn run_switching(
    chip: &Chip,
    seed: u64,
    program: &dyn Fn(Core),
    switch: &mut dyn FnMut(usize, bool, &[u8]),
) -> Report {
    let ranks = chip.cores.len();
    assert!((1..=MAX_RANKS).contains(&ranks), "a chip has 1 to {MAX_RANKS} cores");
    assert!(
        chip.line.is_power_of_two() && (4..=LONGEST_LINE).contains(&chip.line),
        "a line is a power of two from 4 to {LONGEST_LINE} bytes"
    );
    assert!(chip.window >= 4 && chip.window & 3 == 0, "a window is whole words");
    let shared = Shared {
        machine: RefCell::new(Machine::new(chip, seed)),
        handlers: (0..ranks).map(|_| RefCell::new(None)).collect(),
        running: Cell::new(0),
        yielders: vec![Cell::new(ptr::null()); ranks],
        suspend: |yielder| yielder.suspend(()),
    };
    let mut lives: Vec<Option<Life>> = (0..ranks).map(|_| None).collect();
    let seeded_turn = shared.machine.borrow_mut().random.pick(&[2, 6, 20, 100, 500]);
    let longest_turn = if chip.longest_turn == 0 { seeded_turn } else { chip.longest_turn };
    loop {
        let Some(rank) = pick(&mut shared.machine.borrow_mut(), longest_turn) else { break };
        let is_booting = std::mem::take(&mut shared.machine.borrow_mut().cores[rank].is_fresh);
        switch(rank, is_booting, &shared.machine.borrow().cores[rank].program);
        if is_booting || shared.machine.borrow().cores[rank].trap.is_some() {
            // SAFETY: the coroutine is resumed only below, while both references live.
            lives[rank] = Some(unsafe { boot(&shared, rank, program) });
        }
        let life = lives[rank].as_mut().expect("a running core has booted");
        shared.running.set(rank);
        let outer = RUNNING.replace(Some(Core { shared: NonNull::from(&shared), rank }));
        let resumed = panic::catch_unwind(AssertUnwindSafe(|| life.resume(())));
        RUNNING.set(outer);
        match resumed {
            Ok(CoroutineResult::Yield(())) => {}
            Ok(CoroutineResult::Return(())) => {
                shared.machine.borrow_mut().enter(rank, State::Finished, NEVER);
            }
            Err(payload) => {
                let failure = Failure::Panic { rank, message: message_of(&*payload) };
                shared.machine.borrow_mut().failure.get_or_insert(failure);
            }
        }
    }
    let mut machine = shared.machine.borrow_mut();
    for rank in 0..ranks {
        machine.release(rank);
        machine.cores[rank].forget_wakers();
    }
    Report {
        failure: machine.failure.take(),
        steps: machine.steps,
        ticks: machine.memory.now,
        faults: machine.faults_struck,
        fingerprint: machine.fingerprint,
        windows: machine.memory.windows(),
    }
}

/// # Safety
///
/// The result is not resumed once `shared` or `program` is gone.
unsafe fn boot(shared: &Shared, rank: usize, program: &dyn Fn(Core)) -> Life {
    shared.handlers[rank].take();
    let mut machine = shared.machine.borrow_mut();
    let trapped = machine.cores[rank]
        .trap
        .take()
        .and_then(|it| Some((machine.cores[rank].on_trap.take()?, it)));
    let (store, layout) = (machine.base(rank, rank), &machine.memory.layout);
    let pointer = |offset| StackPointer::new(store + offset).expect("a mapping is not at zero");
    let stack =
        StoreStack { base: pointer(layout.stack.end), limit: pointer(layout.guard().start) };
    let body = move |yielder: &Yielder<(), ()>, ()| {
        shared.yielders[rank].set(yielder);
        match trapped {
            Some((handler, trap)) => handler(trap),
            None => program(Core { shared: NonNull::from(shared), rank }),
        }
    };
    // SAFETY: the caller does not resume the coroutine once `shared` or `program` is gone.
    ManuallyDrop::new(unsafe { Coroutine::with_stack_unchecked(stack, body) })
}

/// The rank to run next, or `None` at the end of the run.
fn pick(machine: &mut Machine, longest_turn: usize) -> Option<usize> {
    if machine.steps >= machine.chip.most_steps || machine.memory.now > machine.chip.most_ticks {
        machine.failure.get_or_insert(Failure::Endless);
    }
    while machine.failure.is_none() {
        let running = || (0..machine.cores.len()).filter(|&rank| is_running(machine, rank));
        let count = running().count();
        if count > 0 {
            let choice = machine.random.below(count);
            let stretch = if machine.random.one_in(32) { 16 } else { 1 };
            machine.turn_left = 1 + machine.random.below(longest_turn * stretch);
            return (0..machine.cores.len()).filter(|&rank| is_running(machine, rank)).nth(choice);
        }
        if let probed @ Some(_) = machine.start_probe() {
            return probed;
        }
        let sleepers = machine.cores.iter().enumerate();
        let sleepers = sleepers.filter(|(_, core)| core.state == State::Asleep);
        if sleepers.count() == 0 && machine.cores.iter().all(|core| core.until == NEVER) {
            break;
        }
        if !machine.skip_idle_time() {
            let cores = machine.cores.iter().enumerate();
            let asleep = cores.filter(|(_, core)| core.state == State::Asleep);
            let waits = asleep.map(|(rank, core)| (rank, core.waits.clone())).collect();
            machine.failure = Some(Failure::Deadlock(waits));
        }
    }
    None
}

fn is_running(machine: &Machine, rank: usize) -> bool {
    machine.cores[rank].state == State::Running
}

fn message_of(payload: &(dyn Any + Send)) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message").into()
}
