//! Two kernels, their tasks and their shared memory in one place, so that a copy of it is a state.

use std::cell::{Cell, UnsafeCell};
use std::hash::{Hash, Hasher};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::MutexGuard;
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use ahash::AHasher;
use moc_hal::{Clock, Deadline, Doorbell, Hal, NoDma, Reach, Region};
use moc_kernel::{Communicator, Kernel, window_bytes};

use crate::call::{self, Call, LARGE, Least, Outcome, Signal};
use crate::place::{self, Place, is_same};

/// The most calls in a program, of both ranks together.
pub const TASKS: usize = 6;
const WINDOW: usize = window_bytes::<Least>(2);

pub type World = Communicator<Least, Port>;
/// The room for one task.
type Room = [u64; 128];

/// Zeros are valid.
pub struct Memory {
    windows: UnsafeCell<[[u32; WINDOW / 4]; 2]>,
    buffers: UnsafeCell<[[u32; LARGE / 4]; TASKS]>,
    kernels: [UnsafeCell<MaybeUninit<Kernel<Least, Port>>>; 2],
    worlds: [UnsafeCell<MaybeUninit<World>>; 2],
    futures: [UnsafeCell<MaybeUninit<Room>>; TASKS],
    tasks: [Cell<MaybeUninit<*mut dyn Future<Output = Outcome>>>; TASKS],
    signals: [Cell<MaybeUninit<Option<Signal>>>; TASKS],
    cores: [Core; 2],
    /// A bit for each task that has been woken.
    woken: Cell<u8>,
    stores: Cell<u32>,
}

struct Core {
    /// A hash of all that it has been told and has read, which decides its private memory.
    history: Cell<u64>,
    /// A bit for each task that its next ring wakes.
    listeners: Cell<u8>,
    is_rung: Cell<bool>,
}

// SAFETY: zeros are valid, and all of it is in cells.
static PLACE: Place<Memory> = unsafe { Place::new() };

fn memory() -> &'static Memory {
    PLACE.get()
}

pub type Snapshot = place::Snapshot<Memory>;

pub struct Port(usize);

impl Port {
    fn core(&self) -> &'static Core {
        &memory().cores[self.0]
    }

    fn remember(&self, what: impl Hash) {
        let mut hasher = AHasher::default();
        (self.core().history.get(), what).hash(&mut hasher);
        self.core().history.set(hasher.finish());
    }
}

// SAFETY: the windows and buffers are aligned words that stay where they are, and one thread runs
// both ranks. A start voids the incarnation before anything else is lost.
unsafe impl Hal for Port {
    type Dma = NoDma;

    fn rank(&self) -> usize {
        self.0
    }

    fn ranks(&self) -> usize {
        2
    }

    fn window(&self, owner: usize) -> Region {
        let base = memory().windows.get() as usize + owner * WINDOW;
        Region { base, len: WINDOW, reach: Reach::CPU }
    }

    fn region(&self, _owner: usize, index: usize) -> Option<Region> {
        let base = memory().buffers.get() as usize;
        (index == 0).then_some(Region { base, len: TASKS * LARGE, reach: Reach::CPU })
    }

    unsafe fn load(&self, address: usize) -> u32 {
        // SAFETY: the caller gives an aligned word of a window.
        let word = unsafe { *(address as *const u32) };
        self.remember(word);
        word
    }

    unsafe fn store(&self, address: usize, value: u32) {
        memory().stores.update(|stores| stores.wrapping_add(1));
        // SAFETY: the caller gives an aligned word of a window.
        unsafe { *(address as *mut u32) = value };
    }

    unsafe fn read(&self, from: usize, into: *mut u8, len: usize) {
        // SAFETY: the caller gives `len` valid bytes at both ends.
        unsafe {
            into.copy_from(from as *const u8, len);
            self.remember(std::slice::from_raw_parts(into, len));
        }
    }
}

impl Doorbell for Port {
    fn ring(&self, peer: usize) {
        let core = &memory().cores[peer];
        core.is_rung.set(true);
        memory().woken.update(|woken| woken | core.listeners.take());
    }

    fn sleep(&self, _: Deadline) {
        unreachable!("every deadline has passed");
    }

    fn register_waker(&self, waker: &Waker) {
        self.core().listeners.update(|listeners| listeners | waker.data() as u8);
    }
}

impl Clock for Port {
    fn now(&self) -> u64 {
        1
    }

    fn ticks_per_second(&self) -> u32 {
        1
    }
}

/// A waker's data is its task's bit.
static WAKER: RawWakerVTable =
    RawWakerVTable::new(|bit| RawWaker::new(bit, &WAKER), wake, wake, drop);

fn wake(bit: *const ()) {
    memory().woken.update(|woken| woken | bit as u8);
}

/// The right to run the chip.
pub struct Chip(#[allow(dead_code, reason = "it is held")] MutexGuard<'static, ()>);

impl Chip {
    /// The chip as `snapshot` has it, or without one with both ranks started and linked.
    pub fn load(snapshot: Option<&Snapshot>) -> Self {
        let chip = Self(PLACE.load(snapshot));
        if snapshot.is_none() {
            (0..2).for_each(|rank| chip.boot(rank));
            while chip.progress(0) | chip.progress(1) {}
        }
        chip
    }

    /// Forgets a step that has left the private memory of `rank` as it was in `before`.
    pub fn forget_if_idle(&self, rank: usize, before: &Snapshot) {
        let (now, before) = (memory(), before.memory());
        if is_same(&now.kernels[rank], &before.kernels[rank])
            && is_same(&now.futures, &before.futures)
        {
            now.cores[rank].history.set(before.cores[rank].history.get());
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        PLACE.snapshot(self.fingerprint())
    }

    fn fingerprint(&self) -> u64 {
        let (memory, mut hasher) = (memory(), AHasher::default());
        // SAFETY: no kernel is running.
        unsafe { (*memory.windows.get(), *memory.buffers.get()) }.hash(&mut hasher);
        for core in &memory.cores {
            (core.history.get(), core.listeners.get(), core.is_rung.get()).hash(&mut hasher);
        }
        memory.woken.get().hash(&mut hasher);
        hasher.finish()
    }

    /// Starts `rank` afresh. Its tasks must not be polled again.
    pub fn boot(&self, rank: usize) {
        let core = &memory().cores[rank];
        core.history.set(0);
        core.listeners.set(0);
        core.is_rung.set(false);
        // SAFETY: nothing uses the rank's earlier kernel any more.
        unsafe {
            let world = Kernel::start(&mut *memory().kernels[rank].get(), Port(rank));
            (*memory().worlds[rank].get()).write(world.expect("the windows fit"));
        }
    }

    /// The world of `rank`, for a call that `why` names.
    pub fn world(&self, rank: usize, why: impl Hash) -> &'static World {
        Port(rank).remember(why);
        // SAFETY: every state has both ranks started.
        unsafe { (*memory().worlds[rank].get()).assume_init_ref() }
    }

    pub fn progress(&self, rank: usize) -> bool {
        memory().cores[rank].is_rung.set(false);
        let moved = self.world(rank, "progress").kernel().progress();
        // As a program does that has nothing else to do.
        memory().cores[rank].is_rung.update(|is_rung| is_rung || moved);
        moved
    }

    pub fn is_rung(&self, rank: usize) -> bool {
        memory().cores[rank].is_rung.get()
    }

    /// The tasks that have been woken since this was last asked.
    pub fn take_woken(&self) -> u8 {
        memory().woken.take()
    }

    pub fn stores(&self) -> u32 {
        memory().stores.get()
    }

    fn buffer(task: usize) -> *mut [u8; LARGE] {
        memory().buffers.get().cast::<[u8; LARGE]>().wrapping_add(task)
    }

    /// The bytes that a task which has ended leaves. They are then spoilt, so that a late read shows.
    pub fn take_bytes(&self, task: usize) -> [u8; LARGE] {
        // SAFETY: the task has ended, so nothing borrows its buffer.
        unsafe { Self::buffer(task).replace([0xee; LARGE]) }
    }

    /// Makes `call` the task with this number, which has none yet. Each byte of its buffer is that number.
    pub fn spawn(&self, task: usize, rank: usize, call: (Call, u8)) {
        fn place<F: Future<Output = Outcome> + 'static>(task: usize, future: F) {
            let room = memory().futures[task].get();
            assert!(size_of::<F>() <= size_of::<Room>() && align_of::<F>() <= 8);
            // SAFETY: it fits, and the room is free.
            unsafe { room.cast::<F>().write(future) };
            memory().tasks[task].set(MaybeUninit::new(room.cast::<F>()));
        }
        // SAFETY: only this task uses the buffer.
        let buffer = unsafe { &mut *Self::buffer(task) };
        buffer.fill(task as u8);
        place(
            task,
            call::make(self.world(rank, (task, call)), call, buffer, Self::signal(task, None)),
        );
    }

    fn signal(task: usize, signal: Option<Signal>) -> &'static Cell<Option<Signal>> {
        let cell = &memory().signals[task];
        cell.set(MaybeUninit::new(signal));
        // SAFETY: it has just been set, and the two types are laid out alike.
        unsafe { &*std::ptr::from_ref(cell).cast() }
    }

    /// Polls a task of `rank` that has been spawned and has not ended.
    pub fn poll(&self, task: usize, rank: usize, signal: Option<Signal>) -> Poll<Outcome> {
        Self::signal(task, signal);
        Port(rank).remember((task, signal));
        // SAFETY: the task is there, and runs only at this address. The waker owns nothing.
        unsafe {
            let future = Pin::new_unchecked(&mut *memory().tasks[task].get().assume_init());
            future.poll(&mut Context::from_waker(&Waker::new((1 << task) as *const (), &WAKER)))
        }
    }
}
