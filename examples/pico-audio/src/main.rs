//! Core 0 makes a block of 48 kHz stereo every millisecond. Core 1 mixes it down to mono and sends
//! it back, and core 0 checks it. Between blocks both cores sleep in their executors.
#![no_std]
#![no_main]

use core::mem::MaybeUninit;

use embassy_executor::Executor;
use embassy_futures::join::join;
use embassy_rp::gpio::{Level, Output};
use embassy_rp::interrupt;
use embassy_rp::multicore::{Stack, spawn_core1};
use embassy_time::{Duration, Instant, Ticker};
use moc_kernel::{Communicator, Kernel, Rank, Small, Tag, shared_bytes};
use moc_rp2040::{Port, Seat, SharedMemory};
use static_cell::{ConstStaticCell, StaticCell};

const FRAMES: usize = 48;
const BLOCKS: u32 = 500;
const PERIOD: Duration = Duration::from_millis(1);

const SOURCE: Rank = Rank::new(0);
const MIXER: Rank = Rank::new(1);
const AUDIO: Tag = Tag::new(1);

// A stereo block fits an envelope, so a send never waits for the other core.
moc_kernel::config!(struct Audio: Small<2> { InlineWords: FRAMES });

static SHARED: ConstStaticCell<SharedMemory<{ shared_bytes::<Audio>(2) }>> =
    ConstStaticCell::new(SharedMemory::new());
static CORE1_STACK: ConstStaticCell<Stack<8192>> = ConstStaticCell::new(Stack::new());
static KERNELS: [StaticCell<MaybeUninit<Kernel<Audio, Port>>>; 2] =
    [const { StaticCell::new() }; 2];
static EXECUTORS: [StaticCell<Executor>; 2] = [const { StaticCell::new() }; 2];

#[interrupt]
fn TIMER_IRQ_2() {
    moc_rp2040::on_interrupt();
}

#[interrupt]
fn TIMER_IRQ_3() {
    moc_rp2040::on_interrupt();
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let chip = embassy_rp::init(Default::default());
    let [first, second] = SHARED.take().split();
    spawn_core1(chip.CORE1, CORE1_STACK.take(), move || {
        EXECUTORS[1].init(Executor::new()).run(|spawner| spawner.spawn(mixer(second).unwrap()))
    });
    let led = Output::new(chip.PIN_25, Level::Low);
    EXECUTORS[0].init(Executor::new()).run(|spawner| spawner.spawn(source(first, led).unwrap()))
}

fn start(seat: Seat, rank: Rank) -> Communicator<Audio, Port> {
    let storage = KERNELS[rank.index()].init_with(MaybeUninit::uninit);
    Kernel::start(storage, seat.take().unwrap()).unwrap()
}

/// A sawtooth on each side, at different pitches.
fn stereo(block: u32) -> [[i16; 2]; FRAMES] {
    core::array::from_fn(|frame| {
        let time = block * FRAMES as u32 + frame as u32;
        [(time * 600) as i16, (time * 900) as i16]
    })
}

fn mono(stereo: &[[i16; 2]; FRAMES]) -> [i16; FRAMES] {
    stereo.map(|[left, right]| left.midpoint(right))
}

#[embassy_executor::task]
async fn mixer(seat: Seat) {
    let (world, mut block) = (start(seat, MIXER), [[0; 2]; FRAMES]);
    loop {
        world.receive_async(SOURCE, AUDIO, &mut block).await.unwrap();
        world.send_async(SOURCE, AUDIO, &mono(&block)).await.unwrap();
    }
}

#[embassy_executor::task]
async fn source(seat: Seat, mut led: Output<'static>) {
    let world = start(seat, SOURCE);
    let (began, mut ticker) = (Instant::now(), Ticker::every(PERIOD));
    let record = async {
        for block in 0..BLOCKS {
            ticker.next().await;
            world.send_async(MIXER, AUDIO, &stereo(block)).await.unwrap();
        }
    };
    let play = async {
        let (mut mixed, mut longest) = ([0; FRAMES], Duration::MIN);
        for block in 0..BLOCKS {
            world.receive_async(MIXER, AUDIO, &mut mixed).await.unwrap();
            longest = longest.max((began + PERIOD * (block + 1)).elapsed());
            assert_eq!(mixed, mono(&stereo(block)));
        }
        longest
    };
    let ((), longest) = join(record, play).await;
    assert!(longest < PERIOD, "a block came back after the next was due");
    led.set_high();
    semihosting::println!(
        "{BLOCKS} blocks came back right, each within {} us of its tick",
        longest.as_micros()
    );
    semihosting::process::exit(0)
}
