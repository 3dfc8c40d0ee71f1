//! Up to three ranks, their tasks and their shared memory in one place, so that a copy of it is a state.

use std::cell::{Cell, UnsafeCell};
use std::hash::{Hash, Hasher};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::MutexGuard;
use std::task::{Context, RawWaker, RawWakerVTable, Waker};

use ahash::AHasher;
use moc_hal::{
    Clock, Deadline, Doorbell, Hal, Mask, NoDma, Reach, Region, RingHandler, void_incarnation,
};
use moc_kernel::{Communicator, Kernel, config, window_bytes};
use moc_services::{Error, Registers, ServicesOnly};

use super::Bounds;
use super::bulk::Buffer;
use super::call::{self, Call, Mailbox, Observer, Outcome, Service, Signal};
use crate::place::{self, Place, hash_bytes, is_same};

pub const RANKS: usize = 3;
/// The most calls under way, of all ranks together.
pub const TASKS: usize = 4;
const WINDOW: usize = window_bytes::<OneEnd>(RANKS);

config!(pub struct OneEnd: ServicesOnly<RANKS> { LINE: 4, ANNEX: 736, FRAMES: 16 });

pub type World = Communicator<OneEnd, Port>;
/// The room for one task.
type Room = [u64; 112];

/// Zeros are valid.
pub struct Memory {
    windows: UnsafeCell<[[u32; WINDOW / 4]; RANKS]>,
    cores: [Core; RANKS],
    tasks: [Task; TASKS],
    /// Rank 0's, and a hash of the histories of the tasks that have used it.
    observer: UnsafeCell<MaybeUninit<Option<Observer>>>,
    observed: Cell<u64>,
    /// The observer's.
    buffer: UnsafeCell<Buffer>,
    /// A hash of what the task that is being polled has read.
    read: Cell<u64>,
    /// A bit for each task that has been woken.
    woken: Cell<u8>,
    ranks: Cell<usize>,
    has_interrupt: Cell<bool>,
    now: Cell<u64>,
}

struct Core {
    kernel: UnsafeCell<MaybeUninit<Kernel<OneEnd, Port>>>,
    world: UnsafeCell<MaybeUninit<World>>,
    handler: Cell<MaybeUninit<Option<&'static dyn RingHandler>>>,
    /// A bit for each task that its next ring wakes.
    listeners: Cell<u8>,
    is_rung: Cell<bool>,
}

struct Task {
    room: UnsafeCell<MaybeUninit<Room>>,
    future: Cell<MaybeUninit<*mut dyn Future<Output = ()>>>,
    mailbox: UnsafeCell<MaybeUninit<Mailbox>>,
    /// A hash of all that it has been told and has read, which decides what its room holds.
    history: Cell<u64>,
}

// SAFETY: zeros are valid, and all of it is in cells.
static PLACE: Place<Memory> = unsafe { Place::new() };

fn memory() -> &'static Memory {
    PLACE.get()
}

pub type Snapshot = place::Snapshot<Memory>;

fn fold(hash: &Cell<u64>, what: impl Hash) {
    let mut hasher = AHasher::default();
    (hash.get(), what).hash(&mut hasher);
    hash.set(hasher.finish());
}

pub struct Port(usize);

// SAFETY: the windows are aligned words that stay where they are, and one thread runs all ranks.
// A reset voids the incarnation before anything else is lost.
unsafe impl Hal for Port {
    type Dma = NoDma;

    fn rank(&self) -> usize {
        self.0
    }

    fn ranks(&self) -> usize {
        memory().ranks.get()
    }

    fn window(&self, owner: usize) -> Region {
        let base = memory().windows.get() as usize + owner * WINDOW;
        Region { base, len: WINDOW, reach: Reach::CPU }
    }

    unsafe fn load(&self, address: usize) -> u32 {
        // SAFETY: the trait asks for an aligned word of a window.
        let word = unsafe { *(address as *const u32) };
        fold(&memory().read, word);
        word
    }

    unsafe fn read(&self, from: usize, into: *mut u8, len: usize) {
        // SAFETY: the trait asks for bytes of a window, and room for them.
        unsafe {
            into.copy_from(from as *const u8, len);
            fold(&memory().read, std::slice::from_raw_parts(into, len));
        }
    }
}

// SAFETY: an interrupt is a step of its own, and so never comes within a call.
unsafe impl Mask for Port {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        run()
    }
}

impl Core {
    fn wake_listeners(&self) {
        memory().woken.update(|woken| woken | self.listeners.take());
    }
}

impl Doorbell for Port {
    fn ring(&self, peer: usize) {
        memory().cores[peer].is_rung.set(true);
        if !memory().has_interrupt.get() {
            memory().cores[peer].wake_listeners();
        }
    }

    fn sleep(&self, _: Deadline) {
        unreachable!("every deadline has passed");
    }

    fn register_waker(&self, waker: &Waker) {
        memory().cores[self.0].listeners.update(|listeners| listeners | waker.data() as u8);
    }

    fn on_ring(&self, handler: &'static dyn RingHandler) {
        memory().cores[self.0].handler.set(MaybeUninit::new(Some(handler)));
    }
}

impl Clock for Port {
    fn now(&self) -> u64 {
        fold(&memory().read, memory().now.get());
        memory().now.get()
    }

    fn ticks_per_second(&self) -> u32 {
        1000
    }
}

/// Lets `millis` pass for all ranks.
pub fn pass_time(millis: u64) {
    memory().now.update(|now| now + millis);
}

/// Has the rank that is making the call `id` leave a report of that. Its reset has to come next.
pub fn report_fault(id: u8) {
    let registers = Registers { pc: id.into(), ..Registers::default() };
    // SAFETY: it is that rank's port, and nothing of it runs until it has been reset.
    unsafe { moc_services::report_fault(&Port(usize::from(id / 16)), "", registers) };
}

/// A waker's data is its task's bit.
static WAKER: RawWakerVTable =
    RawWakerVTable::new(|bit| RawWaker::new(bit, &WAKER), wake, wake, drop);

fn wake(bit: *const ()) {
    memory().woken.update(|woken| woken | bit as u8);
}

/// A kernel's padding is copied from the stack, and would tell equal states apart.
#[inline(never)]
fn clear_stack() {
    std::hint::black_box([0u8; 4096]);
}

#[inline(never)]
fn start(storage: &'static mut MaybeUninit<Kernel<OneEnd, Port>>, rank: usize) -> World {
    Kernel::start(storage, Port(rank)).expect("the windows fit")
}

/// The right to run the chip.
pub struct Chip(#[allow(dead_code, reason = "it is held")] MutexGuard<'static, ()>);

impl Chip {
    /// A chip on which no rank has started.
    pub fn new(bounds: &Bounds) -> Self {
        let chip = Self(PLACE.load(None));
        memory().ranks.set(bounds.ranks.len());
        memory().has_interrupt.set(bounds.has_interrupt);
        chip
    }

    pub fn load(snapshot: &Snapshot) -> Self {
        Self(PLACE.load(Some(snapshot)))
    }

    pub fn snapshot(&self) -> Snapshot {
        let (memory, mut hasher) = (memory(), AHasher::default());
        hash_bytes(&memory.windows, &mut hasher);
        for core in &memory.cores {
            hash_bytes(&core.kernel, &mut hasher);
            (core.listeners.get(), core.is_rung.get()).hash(&mut hasher);
        }
        memory.tasks.iter().for_each(|task| task.history.get().hash(&mut hasher));
        (memory.observed.get(), memory.now.get()).hash(&mut hasher);
        PLACE.snapshot(hasher.finish())
    }

    /// Stops `rank` as a supervisor does, which rings the others.
    pub fn reset(&self, rank: usize) {
        // SAFETY: its kernel does not run again, and nothing refers to it any more.
        unsafe {
            void_incarnation(Port(rank).window(rank).base);
            memory().cores[rank].kernel.get().write_bytes(0, 1);
        }
        memory().cores[rank].listeners.set(0);
        (0..memory().ranks.get()).for_each(|peer| Port(rank).ring(peer));
    }

    /// Starts the kernel of a rank that is stopped. Earlier rings are lost.
    pub fn boot(&self, rank: usize) {
        let core = &memory().cores[rank];
        core.is_rung.set(false);
        core.handler.set(MaybeUninit::new(None));
        clear_stack();
        // SAFETY: nothing uses the rank's earlier kernel or observer any more.
        unsafe {
            (*core.world.get()).write(start(&mut *core.kernel.get(), rank));
            if rank == 0 {
                (*memory().observer.get()).write(None);
                memory().observed.set(0);
            }
        }
    }

    /// The world of a rank that has booted.
    pub fn world(&self, rank: usize) -> &'static World {
        // SAFETY: `boot` has written it.
        unsafe { (*memory().cores[rank].world.get()).assume_init_ref() }
    }

    /// Has a rank that has booted declare its end.
    pub fn declare(&self, rank: usize, service: Service, is_provider: bool) {
        // SAFETY: only the observer takes the buffer, and that of an earlier boot is not used again.
        let buffer = || unsafe { &mut *memory().buffer.get() };
        if let Some(observer) = call::declare(self.world(rank), service, is_provider, buffer) {
            assert_eq!(rank, 0, "only rank 0 observes");
            // SAFETY: the rank has had no task since its boot.
            unsafe { (*memory().observer.get()).write(Some(observer)) };
            // What it has read decides what it holds.
            let mut hasher = AHasher::default();
            hash_bytes(&memory().windows, &mut hasher);
            memory().observed.set(hasher.finish());
        }
    }

    /// Has a rank that is running take a message. No task may be polled afterwards.
    pub fn try_receive(&self, rank: usize, service: Service) -> Result<Option<u8>, Error> {
        // SAFETY: the boot of rank 0 has written it, and a task that has it is not used again.
        let observer = || unsafe { (*memory().observer.get()).assume_init_mut() }.as_mut();
        let observer = (rank == 0).then(observer).flatten();
        call::try_receive(self.world(rank), service, observer)
    }

    pub fn is_rung(&self, rank: usize) -> bool {
        memory().cores[rank].is_rung.get()
    }

    /// Has a rank that has booted answer its bell: in the interrupt, or without one in a wait.
    pub fn answer(&self, rank: usize) {
        let core = &memory().cores[rank];
        core.is_rung.set(false);
        if !memory().has_interrupt.get() {
            return call::idle(self.world(rank));
        }
        // SAFETY: `boot` has written it.
        if let Some(handler) = unsafe { core.handler.get().assume_init() } {
            handler.rung();
        }
        core.wake_listeners();
    }

    /// The tasks that have been woken since this was last asked.
    pub fn take_woken(&self) -> u8 {
        memory().woken.take()
    }

    /// Makes `call` the task with this number, which is free. Only one observes at a time.
    pub fn spawn(&self, task: usize, rank: usize, bounds: &Bounds, (call, id): (Call, u8)) {
        fn place<F: Future<Output = ()> + 'static>(task: &Task, future: F) {
            const { assert!(size_of::<F>() <= size_of::<Room>() && align_of::<F>() <= 8) };
            let room = task.room.get().cast::<F>();
            // SAFETY: it fits, and the room is free.
            unsafe { room.write(future) };
            task.future.set(MaybeUninit::new(room));
        }
        let task = &memory().tasks[task];
        fold(&task.history, (call, id));
        // SAFETY: no other task uses either, and the boot of rank 0 has written the observer.
        let (mailbox, observer) = unsafe {
            let observer = || (*memory().observer.get()).assume_init_mut();
            (
                (*task.mailbox.get()).write(Mailbox::default()),
                call.observes(bounds.service).then(observer),
            )
        };
        place(task, call::make(self.world(rank), bounds.service, (call, id), observer, mailbox));
    }

    /// Polls a task that has not ended. It gives what that has to report, and whether it has now.
    pub fn poll(
        &self,
        task: usize,
        rank: usize,
        signal: Option<Signal>,
    ) -> (Option<Outcome>, bool) {
        let (bit, task, mut kernel) = (1 << task, &memory().tasks[task], AHasher::default());
        hash_bytes(&memory().cores[rank].kernel, &mut kernel);
        memory().read.set(kernel.finish());
        // SAFETY: the task is there, and runs only at this address. The waker owns nothing.
        let (mailbox, future, waker) = unsafe {
            let future = Pin::new_unchecked(&mut *task.future.get().assume_init());
            let mailbox = (*task.mailbox.get()).assume_init_ref();
            (mailbox, future, Waker::new(bit as *const (), &WAKER))
        };
        mailbox.signal.set(signal);
        let has_ended = future.poll(&mut Context::from_waker(&waker)).is_ready();
        fold(&task.history, (signal, memory().read.get()));
        (mailbox.outcome.take(), has_ended)
    }

    /// Forgets a poll that has left its task asleep and as it was in `before`. One that spins is
    /// remembered, so that it shows as a search with no end.
    pub fn forget_if_idle(&self, task: usize, before: &Snapshot) {
        let is_awake = memory().woken.get() >> task & 1 != 0;
        let (now, before) = (memory(), before.memory());
        if !is_awake
            && is_same(&now.tasks[task].room, &before.tasks[task].room)
            && is_same(&now.observer, &before.observer)
        {
            now.tasks[task].history.set(before.tasks[task].history.get());
        }
    }

    /// Frees the number of a task that has ended, or has died with its rank.
    pub fn free(&self, task: usize, has_observed: bool) {
        let history = memory().tasks[task].history.take();
        if has_observed {
            fold(&memory().observed, history);
        }
        for core in &memory().cores {
            core.listeners.update(|listeners| listeners & !(1 << task));
        }
    }
}
