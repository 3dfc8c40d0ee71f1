//! Reports what each collective costs among the ranks that this is started as.
#![no_std]
#![no_main]

use core::cell::Cell;
use core::mem::MaybeUninit;
use core::task::Waker;

use moc_bench::pair::NEVER;
use moc_bench::{count, report};
use moc_hal::{Clock, Deadline, Doorbell, Event, Hal, NoDma, Reach, Region};
use moc_kernel::{Communicator, Error, InPlace, Kernel, Rank, op, window_bytes};
use moc_rt::{DefaultConfig, MOST_RANKS, World};

moc_rt::main!(run);

const ROOT: Rank = Rank::new(0);

/// The words of the long vectors.
const LONG: usize = 16 * 1024;

/// These are measured with 8 bytes a rank.
const SHORT_ONES: [&str; 11] = [
    "barrier",
    "broadcast",
    "reduce",
    "all_reduce",
    "scan",
    "exclusive_scan",
    "reduce_scatter",
    "gather",
    "scatter",
    "all_gather",
    "all_to_all",
];

/// And these with a long vector, too.
const LONG_ONES: [&str; 5] = ["broadcast", "reduce", "all_reduce", "all_gather", "all_to_all"];

/// Makes one call. `own` is what a rank has or gets, and `all` has a block for each rank.
fn call<H: Hal>(
    world: &Communicator<DefaultConfig, H>,
    name: &str,
    own: &mut [u32],
    all: &mut [u32],
) -> Result<(), Error> {
    let counts = &[2; MOST_RANKS][..world.size()];
    match name {
        "barrier" => world.barrier(NEVER),
        "broadcast" => world.broadcast(ROOT, own, NEVER),
        "reduce" => world.reduce(ROOT, InPlace, own, op::sum, NEVER),
        "all_reduce" => world.all_reduce(InPlace, own, op::sum, NEVER),
        "scan" => world.scan(InPlace, own, op::sum, NEVER),
        "exclusive_scan" => world.exclusive_scan(InPlace, own, op::sum, NEVER),
        "reduce_scatter" => world.reduce_scatter(InPlace, all, counts, op::sum, NEVER),
        "gather" => world.gather(ROOT, &*own, all, NEVER),
        "scatter" => world.scatter(ROOT, all, own, NEVER),
        "all_gather" => world.all_gather(InPlace, all, NEVER),
        "all_to_all" if own.len() == all.len() => world.all_to_all(&*own, all, NEVER),
        "all_to_all" => world.all_to_all(InPlace, all, NEVER),
        _ => panic!("there is no collective called {name}"),
    }
}

/// The port of a second kernel that counts its messages, so that the first does not pay for that.
struct Counting {
    board: &'static moc_rt::Hal,
    windows: [usize; MOST_RANKS],
    /// Messages sent, messages taken, and bytes sent.
    counts: [Cell<u32>; 3],
}

const WINDOW_BYTES: usize = window_bytes::<DefaultConfig>(MOST_RANKS);

#[repr(align(64))]
struct Window(#[allow(dead_code, reason = "it is used by address")] [u8; WINDOW_BYTES]);

// SAFETY: it is the board's port, with windows that nothing else uses.
unsafe impl Hal for Counting {
    type Dma = NoDma;

    const TRACES: bool = true;

    fn trace(&self, event: Event) {
        let add = |index: usize, more| self.counts[index].update(|count| count + more);
        match event {
            Event::Sent { len, .. } => {
                add(0, 1);
                add(2, len);
            }
            Event::Arrived { .. } => add(1, 1),
            _ => {}
        }
    }

    fn rank(&self) -> usize {
        self.board.rank()
    }

    fn ranks(&self) -> usize {
        self.board.ranks()
    }

    fn window(&self, owner: usize) -> Region {
        Region { base: self.windows[owner], len: WINDOW_BYTES, reach: Reach::CPU }
    }

    fn region(&self, owner: usize, index: usize) -> Option<Region> {
        self.board.region(owner, index)
    }
}

impl Doorbell for Counting {
    fn ring(&self, peer: usize) {
        self.board.ring(peer);
    }

    fn sleep(&self, deadline: Deadline) {
        self.board.sleep(deadline);
    }

    fn register_waker(&self, waker: &Waker) {
        self.board.register_waker(waker);
    }
}

impl Clock for Counting {
    fn now(&self) -> u64 {
        self.board.now()
    }

    fn ticks_per_second(&self) -> u32 {
        self.board.ticks_per_second()
    }
}

fn start_counting(world: &'static World) -> Result<Communicator<DefaultConfig, Counting>, Error> {
    static mut WINDOW: Window = Window([0; WINDOW_BYTES]);
    static mut KERNEL: MaybeUninit<Kernel<DefaultConfig, Counting>> = MaybeUninit::uninit();
    let mut windows = [&raw mut WINDOW as usize; MOST_RANKS];
    world.all_gather(InPlace, &mut windows[..world.size()], NEVER)?;
    let port = Counting { board: world.kernel().hal(), windows, counts: Default::default() };
    let storage = &raw mut KERNEL;
    // SAFETY: this is called once.
    let counting = Kernel::start(unsafe { &mut *storage }, port).expect("the windows suit it");
    counting.barrier(NEVER)?;
    counting.kernel().hal().counts.iter().for_each(|count| count.set(0));
    Ok(counting)
}

/// The instructions of all ranks for `repeats` calls and a barrier.
fn instructions(
    world: &World,
    repeats: usize,
    mut call: impl FnMut() -> Result<(), Error>,
) -> Result<usize, Error> {
    world.barrier(NEVER)?;
    let mut result = Ok(());
    let spent = count(|| result = (0..repeats).try_for_each(|_| call()).and(world.barrier(NEVER)));
    // What a rank does next must not fall into another's count.
    result.and(world.barrier(NEVER)).map(|()| spent)
}

fn run(world: &'static World) -> Result<(), Error> {
    let (counting, size) = (start_counting(world)?, world.size());
    let overhead = instructions(world, 0, || Ok(()))?;
    let (mut own, mut all) = ([1; LONG], [1; LONG]);
    let short = SHORT_ONES.map(|name| (name, "", 16, 2, 2 * size));
    let long = LONG_ONES.map(|name| (name, "_65536", 2, LONG, LONG));
    for (name, length, repeats, own_words, all_words) in short.into_iter().chain(long) {
        let (own, all) = (&mut own[..own_words], &mut all[..all_words]);
        let spent = instructions(world, repeats, || call(world, name, own, all))?;

        call(&counting, name, own, all)?;
        counting.kernel().flush(NEVER)?;
        let [sent, taken, bytes] = counting.kernel().hal().counts.each_ref().map(Cell::take);
        let mut most = [sent.max(taken), bytes];
        world.all_reduce(InPlace, &mut most, op::max, NEVER)?;
        if world.rank() == ROOT {
            let mean = spent.saturating_sub(overhead) / repeats / size;
            report(format_args!("{name}{length}_instructions_{size}"), mean);
            report(format_args!("{name}{length}_messages_{size}"), most[0] as usize);
            report(format_args!("{name}{length}_bytes_{size}"), most[1] as usize);
        }
    }
    Ok(())
}
