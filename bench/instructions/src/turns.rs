//! Two ranks that take turns on one hart, each on a stack of its own, over a port that sleeps
//! without spinning. A rank that sleeps hands the hart over, and that time is not counted.

use core::arch::{asm, naked_asm};
use core::cell::{Cell, RefCell};
use core::mem::MaybeUninit;
use core::pin::{Pin, pin};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};
use core::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use moc_hal::{Clock, Deadline, Doorbell, MAX_RANKS, Mask, SharedRam};
use moc_kernel::{Communicator, Config, Kernel, Rank, shared_bytes};
use riscv::register::minstret;

pub type World<C> = Communicator<C, SharedRam<Port>>;

static BELLS: [AtomicBool; MAX_RANKS] = [const { AtomicBool::new(false) }; MAX_RANKS];

/// The stack pointer of the side that is not running, and whether each side has work left.
static PARKED: AtomicUsize = AtomicUsize::new(0);
static IS_WORKING: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

/// The instructions that each rank has spent asleep, and how often it has slept.
static ASLEEP: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
static SLEEPS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

/// The instructions of the polls that each rank's executor has made in the current call.
static POLLED: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

/// A doorbell in RAM, with the fence and the store of a real one, and the machine's clock.
pub struct Port {
    rank: usize,
    waker: RefCell<Option<Waker>>,
}

impl Doorbell for Port {
    #[inline(always)]
    fn ring(&self, peer: usize) {
        BELLS[peer % MAX_RANKS].store(true, Relaxed);
    }

    fn sleep(&self, _: Deadline) {
        sleep(self.rank);
    }

    fn register_waker(&self, waker: &Waker) {
        self.masked(|| {
            let mut known = self.waker.borrow_mut();
            if !known.as_ref().is_some_and(|known| known.will_wake(waker)) {
                *known = Some(waker.clone());
            }
        });
    }
}

// SAFETY: one hart runs this image, and this masks its interrupts.
unsafe impl Mask for Port {
    #[inline(always)]
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        let status: usize;
        // SAFETY: masking is sound, and the second block puts back what the first found.
        unsafe {
            asm!("csrrci {}, mstatus, 8", out(reg) status, options(nostack));
            let result = run();
            asm!("csrs mstatus, {}", in(reg) status & 8, options(nostack));
            result
        }
    }
}

impl Clock for Port {
    #[inline]
    fn now(&self) -> u64 {
        // SAFETY: reading the time has no effect.
        let half = |index| unsafe { (0x200_bff8 as *const u32).add(index).read_volatile() };
        loop {
            let (high, low) = (half(1), half(0));
            if half(1) == high {
                return u64::from(high) << 32 | u64::from(low);
            }
        }
    }

    #[inline]
    fn ticks_per_second(&self) -> u32 {
        10_000_000
    }
}

#[inline(never)]
extern "C" fn sleep(rank: usize) {
    let before = minstret::read();
    while !BELLS[rank].swap(false, Relaxed) {
        assert!(IS_WORKING[1 - rank].load(Relaxed), "rank {rank} would sleep for ever");
        // SAFETY: the other side has work left, so it is parked in a switch.
        unsafe { switch(PARKED.as_ptr()) };
    }
    SLEEPS[rank].fetch_add(1, Relaxed);
    ASLEEP[rank].fetch_add(minstret::read().wrapping_sub(before), Relaxed);
}

/// Swaps the running stack with the one whose pointer is at `parked`.
#[unsafe(naked)]
unsafe extern "C" fn switch(parked: *mut usize) {
    naked_asm!(
        "addi sp, sp, -64",
        "sw ra, 48(sp)",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11",
        "sw s\\n, 4*\\n(sp)",
        ".endr",
        "lw t0, (a0)",
        "sw sp, (a0)",
        "mv sp, t0",
        "lw ra, 48(sp)",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11",
        "lw s\\n, 4*\\n(sp)",
        ".endr",
        "addi sp, sp, 64",
        "ret",
    )
}

/// Runs the work of ranks 0 and 1, which starts with rank `first`, until both have ended.
pub fn take_turns(first: usize, mut work: [&mut dyn FnMut(); 2]) {
    #[repr(align(16))]
    struct Stack([usize; 8192]);
    static mut STACK: Stack = Stack([0; 8192]);
    static SECOND: AtomicUsize = AtomicUsize::new(0);

    extern "C" fn second() -> ! {
        // SAFETY: `take_turns` has put this there, and waits for its end.
        let (rank, work) =
            unsafe { &mut *(SECOND.load(Relaxed) as *mut (usize, &mut dyn FnMut())) };
        work();
        IS_WORKING[*rank].store(false, Relaxed);
        // SAFETY: the first side is parked in a switch.
        unsafe { switch(PARKED.as_ptr()) };
        unreachable!("a side that has ended is not resumed")
    }

    IS_WORKING.iter().for_each(|flag| flag.store(true, Relaxed));
    work.swap(0, first);
    let [ours, theirs] = work;
    let mut other = (1 - first, theirs);
    SECOND.store(&raw mut other as usize, Relaxed);
    // SAFETY: the stack is free, and gets the frame that `switch` returns through.
    unsafe {
        let frame = (&raw mut STACK.0).cast::<usize>().add(8192 - 16);
        frame.add(12).write(second as *const () as usize);
        PARKED.store(frame as usize, Relaxed);
    }
    ours();
    IS_WORKING[first].store(false, Relaxed);
    if IS_WORKING[1 - first].load(Relaxed) {
        // SAFETY: it has work left, so it is parked or has yet to start.
        unsafe { switch(PARKED.as_ptr()) };
    }
}

/// Counts the instructions of calls, less their sleeps.
pub struct Meter {
    total: Cell<usize>,
    /// What a sleep takes outside its own two reads of the counter.
    sleep_overhead: usize,
}

impl Meter {
    /// It clears every doorbell.
    pub fn start() -> Self {
        BELLS.iter().enumerate().for_each(|(rank, bell)| bell.store(rank == 0, Relaxed));
        let before = ASLEEP[0].load(Relaxed);
        // SAFETY: the function takes a rank, and its bell has rung.
        let (whole, _) = unsafe { crate::call(sleep as _, [0; 4]) };
        let sleep_overhead = whole - ASLEEP[0].load(Relaxed).wrapping_sub(before);
        Self { total: Cell::new(0), sleep_overhead }
    }

    pub fn total(&self) -> usize {
        self.total.get()
    }

    /// Has `rank` call `function`, counted from its first instruction to its return. If it runs an
    /// executor, only the polls count.
    ///
    /// # Safety
    ///
    /// It is an `extern "C"` function that may be called with these arguments.
    pub unsafe fn call(&self, rank: usize, function: *const (), arguments: [usize; 4]) -> usize {
        let slept = || {
            let overhead = SLEEPS[rank].load(Relaxed).wrapping_mul(self.sleep_overhead);
            ASLEEP[rank].load(Relaxed).wrapping_add(overhead)
        };
        let before = slept();
        // SAFETY: the caller gives an `extern "C"` function that takes these arguments.
        let (instructions, result) = unsafe { crate::call(function, arguments) };
        let awake = instructions.wrapping_sub(slept().wrapping_sub(before));
        let polled = POLLED[rank].swap(0, Relaxed);
        self.total.set(self.total.get() + if polled == 0 { awake } else { polled });
        result
    }
}

/// Counts `work` as a call of `rank`.
pub fn counted<F: FnMut()>(meter: &Meter, rank: usize, mut work: F) -> usize {
    extern "C" fn call<F: FnMut()>(work: &mut F) {
        work();
    }
    let before = meter.total();
    // SAFETY: that is the function's argument.
    unsafe { meter.call(rank, call::<F> as _, [&raw mut work as _, 0, 0, 0]) };
    meter.total() - before
}

/// The waker of rank `rank`'s one task, which rings its bell.
pub fn waker(rank: usize) -> Waker {
    static TABLE: RawWakerVTable =
        RawWakerVTable::new(|data| RawWaker::new(data, &TABLE), wake, wake, drop);
    fn wake(rank: *const ()) {
        BELLS[rank as usize].store(true, Relaxed);
    }
    // SAFETY: the functions own nothing.
    core::hint::black_box(unsafe { Waker::new(rank as *const (), &TABLE) })
}

/// Polls `future` whenever the bell of `rank` has rung.
pub fn block_on<F: Future>(rank: usize, waker: &Waker, future: F) -> F::Output {
    extern "C" fn poll<F: Future>(
        output: &mut Poll<F::Output>,
        future: Pin<&mut F>,
        task: &mut Context<'_>,
    ) {
        *output = future.poll(task);
    }
    let (mut future, mut task) = (pin!(future), Context::from_waker(waker));
    loop {
        let mut output = Poll::Pending;
        // SAFETY: those are the function's arguments, and the future is not moved.
        let (instructions, _) = unsafe {
            let future = core::ptr::from_mut(future.as_mut().get_unchecked_mut());
            let arguments = [&raw mut output as _, future as _, &raw mut task as _, 0];
            crate::call(poll::<F> as _, arguments)
        };
        POLLED[rank].fetch_add(instructions, Relaxed);
        if let Poll::Ready(output) = output {
            return output;
        }
        sleep(rank);
    }
}

/// The ports of ranks 0 and 1, for a program that starts no kernel. It is called once.
pub fn hals() -> [&'static SharedRam<Port>; 2] {
    static mut HALS: MaybeUninit<[SharedRam<Port>; 2]> = MaybeUninit::uninit();
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    assert!(!IS_TAKEN.swap(true, Relaxed), "the ports are taken");
    let (storage, none) =
        (&raw mut HALS, core::ptr::slice_from_raw_parts_mut(core::ptr::null_mut(), 0));
    let port = |rank: u8| Port { rank: rank.into(), waker: RefCell::new(None) };
    // SAFETY: only this call has the storage, and no kernel starts on windows of no bytes.
    unsafe {
        (*storage).write([0, 1].map(|rank| SharedRam::new(none, rank, 2, port(rank)))).each_ref()
    }
}

/// Starts `ranks` ranks, whose peers can fetch from `lendable`, and lets them greet each other.
///
/// # Safety
///
/// What an earlier call has given is no longer used.
pub unsafe fn start<C: Config>(
    ranks: usize,
    lendable: *const [u8],
) -> heapless::Vec<&'static World<C>, MAX_RANKS> {
    #[repr(align(64))]
    struct Memory {
        _bytes: [u8; 8 << 20],
    }
    static mut MEMORY: MaybeUninit<Memory> = MaybeUninit::uninit();
    let (base, mut used) = ((&raw mut MEMORY).cast::<u8>(), 0);
    let mut take = |len: usize| {
        let at = base.wrapping_add(used);
        used += len.next_multiple_of(64);
        assert!(used <= size_of::<Memory>(), "the ranks do not fit");
        at
    };
    let len = shared_bytes::<C>(ranks);
    let shared = core::ptr::slice_from_raw_parts_mut(take(len), len);
    // SAFETY: the caller no longer uses what an earlier call gave, and each rank gets memory of its
    // own.
    let start = |rank| unsafe {
        let port = Port { rank, waker: RefCell::new(None) };
        let hal = SharedRam::new(shared, rank as u8, ranks as u8, port).lending(lendable);
        let kernel = take(size_of::<Kernel<C, SharedRam<Port>>>()).cast();
        let world = take(size_of::<World<C>>()).cast::<World<C>>();
        world.write(crate::pair::start(kernel, hal));
        &*world
    };
    let worlds: heapless::Vec<_, MAX_RANKS> = (0..ranks).map(start).collect();
    // This is no tagged call, which a program with only services would not make.
    for world in worlds.iter().cycle().take(3 * ranks) {
        (0..ranks as u8).for_each(|peer| _ = world.kernel().peer_state(Rank::new(peer)));
    }
    worlds
}
