//! Times messages between two kernels that take turns on core 0, so that nothing is waited for
//! but DMA. At 125 MHz, the microseconds of 125 messages are the cycles of one.
#![no_std]
#![no_main]

use core::hint::black_box;
use core::mem::MaybeUninit;

use moc_arm::{Chip, Layout};
use moc_hal::{Dma, DmaLimits};
use moc_kernel::{
    Capacity, Communicator, Config, Deadline, Error, Kernel, Packet, Rank, Standard, Tag,
    window_bytes,
};
use moc_rp2040::{Channels, Port, Rp2040};

moc_rt::main!(run, config = moc_kernel::Small);

const MESSAGES: u32 = 125;
const LONGEST: usize = 64 * 1024;
/// Core 1's RAM, which is free when one rank runs, holds the two buffers.
const BUFFERS: usize = 0x2002_1000;
const NO_DMA: usize = usize::MAX;

const RECEIVER: Rank = Rank::new(0);
const SENDER: Rank = Rank::new(1);
const TAG: Tag = Tag::new(1);
const NEVER: Deadline = Deadline::NEVER;

/// Its window is the larger of the two presets that are timed.
const WINDOW: usize = window_bytes::<Packet<2>>(2);

#[repr(C, align(64))]
struct Windows([u8; 2 * WINDOW]);

/// The receiver and the sender.
type Pair<C> = [Communicator<C, Port>; 2];
type Way<C> = fn(&Pair<C>, &[u32], &mut [u32]) -> Result<(), Error>;

/// Gives `measure` two new kernels, which may lend their buffers, and which use DMA for gets and
/// puts above these sizes.
fn with_pair<C: Config, R>((get, put): (usize, usize), measure: impl FnOnce(&Pair<C>) -> R) -> R {
    type Largest = Kernel<Standard<2>, Port>;
    static mut WINDOWS: Windows = Windows([0; 2 * WINDOW]);
    static mut KERNELS: [MaybeUninit<Largest>; 2] = [const { MaybeUninit::uninit() }; 2];
    const {
        assert!(size_of::<Kernel<C, Port>>() <= size_of::<Largest>());
        assert!(align_of::<Kernel<C, Port>>() <= align_of::<Largest>());
    }
    let base = &raw mut WINDOWS as usize;
    let regions = [(BUFFERS, 2 * LONGEST); 2];
    let layout = Layout { windows: [base, base + WINDOW], window_len: WINDOW, regions };
    // SAFETY: calls do not nest, the last pair is gone, and the storage suits these kernels. The
    // runtime's own kernel has other DMA channels.
    let pair = unsafe {
        (&raw mut WINDOWS).write_bytes(0, 1);
        [0, 1].map(|rank| {
            let dma = Channels::claim(3 * rank).above(get, put);
            let (storage, port) = (&raw mut KERNELS[rank], Port::new(rank, 2, layout));
            Kernel::start(&mut *storage.cast(), port.with_dma(dma)).expect("the windows fit")
        })
    };
    while pair[0].kernel().progress() | pair[1].kernel().progress() {}
    measure(&pair)
}

#[inline(never)]
fn receive<C: Config>([receiver, _]: &Pair<C>, into: &mut [u32]) -> Result<(), Error> {
    Rp2040::take_ring(0);
    receiver.receive(black_box(SENDER), TAG, into, NEVER).map(drop)
}

/// A send that returns at once, and then the receive.
fn in_turn<C: Config>(pair: &Pair<C>, data: &[u32], into: &mut [u32]) -> Result<(), Error> {
    pair[1].send(black_box(RECEIVER), TAG, data, NEVER)?;
    receive(pair, into)
}

/// A non-blocking send that is never staged, the receive, and the wait for the send.
fn waiting<C: Config>(pair: &Pair<C>, data: &[u32], into: &mut [u32]) -> Result<(), Error> {
    pair[1].scope(NEVER, |scope| {
        let send = scope.send_synchronous(black_box(RECEIVER), TAG, data)?;
        receive(pair, into)?;
        send.wait(NEVER)?;
        Ok(())
    })
}

/// The cycles of one message of `len` bytes, with about 20 for the loop and its check.
fn cycles<C: Config>(pair: &Pair<C>, way: Way<C>, len: usize) -> u64 {
    // SAFETY: nothing else uses this RAM, and the last call's slices are gone.
    let [data, into] = [BUFFERS, BUFFERS + LONGEST]
        .map(|base| unsafe { core::slice::from_raw_parts_mut(base as *mut u32, len / 4) });
    let (seed, last) = (Rp2040::now() as u32, data.len() - 1);
    data.iter_mut().zip(seed..).for_each(|(word, value)| *word = value);
    let (way, began) = (black_box(way), Rp2040::now());
    for message in 0..MESSAGES {
        data[last] = message;
        way(pair, data, into).expect("the message is sent and received");
        assert!(into[last] == message, "a message of {len} bytes is stale");
    }
    let microseconds = Rp2040::now() - began;
    assert!(data == into, "a message of {len} bytes is wrong");
    microseconds
}

/// The longest message, in steps of 32 bytes, that is no slower by CPU than by `dma`.
fn threshold<C: Config>(way: Way<C>, dma: (usize, usize)) -> usize {
    let is_cpus = |&len: &usize| {
        let time = |dma| with_pair(dma, |pair| cycles(pair, way, len));
        time((NO_DMA, NO_DMA)) <= time(dma)
    };
    // The CPU's copy has steps, so DMA has to win over a whole one of them, 128 bytes.
    let mut longest = 64;
    while let Some(len) = (1..=4).map(|step| longest + 32 * step).rfind(is_cpus) {
        assert!(len < 4 * <Packet<2> as Config>::InlineWords::N, "DMA never wins");
        longest = len;
    }
    longest
}

fn run(world: &'static moc_rt::World<moc_kernel::Small>) {
    assert!(world.size() == 1, "run it as one rank: it needs the other core's RAM");
    // SAFETY: nothing else uses these channels yet, and the driver is dropped at once.
    let DmaLimits { get_above, put_above, .. } = unsafe { Channels::claim(0) }.limits();
    for len in [8, 64, 496, 4096, LONGEST] {
        let way = if len <= Standard::<2>::STAGED { in_turn } else { waiting };
        let time = |dma| with_pair::<Standard<2>, _>(dma, |pair| cycles(pair, way, len));
        let (usual, by_cpu) = (time((get_above, put_above)), time((NO_DMA, NO_DMA)));
        defmt::println!("{} bytes: {} cycles, or {} with no DMA", len, usual, by_cpu);
    }
    let get = threshold::<Standard<2>>(waiting, (0, NO_DMA));
    defmt::println!("DMA wins a get above {} bytes; the driver is set to {}", get, get_above);
    // Only what fits an envelope is put into the peer's window.
    let put = threshold::<Packet<2>>(in_turn, (NO_DMA, 64));
    defmt::println!("DMA wins a put above {} bytes; the driver is set to {}", put, put_above);
}
