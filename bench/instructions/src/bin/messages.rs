//! What one message costs on `virt-rv32`, with the board's own port and the default configuration.
#![no_std]
#![no_main]

use core::mem::MaybeUninit;

use moc_bench::pair::{Calls, End, NEVER, Pair, Plain, TAG, start};
use moc_bench::{Buffers, Interleaved, clear_doorbell, in_turn, report, together};
use moc_hal::Hal;
use moc_kernel::{Any, Communicator, Config, Error, Kernel, Small, Tag, window_bytes};
use moc_riscv::virt::Virt;
use moc_rt::DefaultConfig as Standard;

moc_rt::main!(run, config = Small<32>);

type World = Communicator<Standard, Virt>;
type Two<'a, K = Plain> = Pair<'a, Standard, Virt, K>;

const WINDOW: usize = window_bytes::<Standard>(32);
const BULK_WORDS: usize = 64 * 1024;

/// One rank's share of RAM, as the board lays it out.
#[repr(C, align(64))]
struct Share {
    window: [u8; WINDOW],
    buffers: Buffers,
    bulk: [u32; BULK_WORDS],
}

static mut SHARES: [Share; 32] =
    [const { Share { window: [0; WINDOW], buffers: Buffers::EMPTY, bulk: [0; BULK_WORDS] } }; 32];
static mut KERNELS: [MaybeUninit<Kernel<Standard, Virt>>; 32] =
    [const { MaybeUninit::uninit() }; 32];

/// Starts `ranks` ranks, and gives them to `measure` with the last one's buffers.
fn with_ranks(ranks: usize, measure: impl FnOnce(&[World], &mut Buffers, &'static mut [u32])) {
    let base = &raw mut SHARES as usize;
    // SAFETY: each rank has a share and a kernel of its own, and those of an earlier call are gone.
    let (worlds, buffers, bulk) = unsafe {
        let world = |rank| {
            start(&raw mut KERNELS[rank], Virt::new(rank, ranks, base, size_of::<Share>(), WINDOW))
        };
        let last = &raw mut SHARES[ranks - 1];
        (
            (0..ranks).map(world).collect::<heapless::Vec<_, 32>>(),
            &mut (*last).buffers,
            &mut (*last).bulk,
        )
    };
    while worlds.iter().fold(false, |moved, world| moved | world.kernel().progress()) {}
    measure(&worlds, buffers, bulk);
}

fn run(_: &'static moc_rt::World<Small<32>>) -> Result<(), Error> {
    with_ranks(2, |worlds, buffers, bulk| {
        let mut pair: Two<'_> = Pair::new(&worlds[1], &worlds[0]);
        sizes(&mut pair, buffers);
        variants(Pair::new(&worlds[1], &worlds[0]), buffers);
        during_bulk(&mut pair, buffers, bulk);
    });
    with_ranks(32, |worlds, buffers, _| {
        let mut pair: Two<'_> = Pair::new(&worlds[31], &worlds[0]);
        report(
            format_args!("instructions_8_of_32_ranks"),
            buffers.measure(&mut pair, in_turn, 8).mean,
        );
        for world in &worlds[1..31] {
            (0..16).for_each(|_| world.try_send(pair.to, TAG, &[0u32]).expect("there is an ID"));
        }
        pair.receiver.kernel().progress();
        report(
            format_args!("instructions_8_past_480_unmatched"),
            buffers.measure(&mut pair, in_turn, 8).mean,
        );
    });
    Ok(())
}

fn sizes(pair: &mut Two<'_>, buffers: &mut Buffers) {
    for len in [8, 64, 256, 496, 4096, 65536] {
        let mut cost = |offsets| match len <= Standard::STAGED {
            true => buffers.measure_with(pair, in_turn, len, offsets, &mut |_| {}).mean,
            false => pair.waiting(buffers, len, offsets).mean,
        };
        report(format_args!("instructions_{len}"), cost((0, 0)));
        let worst = cost((1, 0)).max(cost((0, 1))).max(cost((1, 3)));
        report(format_args!("instructions_{len}_misaligned"), worst);
    }
}

/// Two words, written to the envelope and read from it.
struct InPlace;

impl Calls for InPlace {
    #[inline(always)]
    fn send<C: Config, H: Hal>((world, to): End<'_, C, H>, data: &[u8]) {
        let words = data.as_ptr().cast::<u32>();
        let _ = world.send_in_place(to, TAG, data.len(), NEVER, move |draft| {
            // SAFETY: this is measured with two aligned words.
            unsafe { draft.set_word(0, words.read()).and(draft.set_word(1, words.add(1).read())) }
        });
    }

    #[inline(always)]
    fn receive<C: Config, H: Hal>((world, from): End<'_, C, H>, into: &mut [u8]) -> usize {
        let words = into.as_mut_ptr().cast::<[u32; 2]>();
        clear_doorbell();
        let len = world.receive_in_place(from, TAG, NEVER, move |view| {
            // SAFETY: this is measured with two aligned words.
            unsafe { words.write([view.word(0)?, view.word(1)?]) };
            Ok(view.status().len)
        });
        len.unwrap_or(0)
    }
}

struct Wildcard;

impl Calls for Wildcard {
    #[inline(always)]
    fn receive<C: Config, H: Hal>((world, _): End<'_, C, H>, into: &mut [u8]) -> usize {
        clear_doorbell();
        world.receive(Any, Any, into, NEVER).map_or(0, |status| status.len)
    }
}

struct PostedFirst;

impl Interleaved<Two<'_>> for PostedFirst {
    #[inline(always)]
    fn transfer(pair: &mut Two<'_>, data: &[u8], into: &mut [u8]) -> usize {
        let moved = pair.receiver.scope(NEVER, |scope| {
            let receive = scope.receive(pair.from, TAG, into)?;
            pair.sender.send(pair.to, TAG, data, NEVER)?;
            clear_doorbell();
            Ok(receive.wait(NEVER)?.1.len)
        });
        moved.unwrap_or(0)
    }
}

fn variants(mut pair: Two<'_>, buffers: &mut Buffers) {
    report(
        format_args!("instructions_8_posted_first"),
        buffers.measure(&mut pair, together::<_, PostedFirst>, 8).mean,
    );
    let mut in_place = Two::<InPlace>::new(pair.sender, pair.receiver);
    report(
        format_args!("instructions_8_zero_copy"),
        buffers.measure(&mut in_place, in_turn, 8).mean,
    );
    let mut wildcard = Two::<Wildcard>::new(pair.sender, pair.receiver);
    report(
        format_args!("instructions_8_wildcard"),
        buffers.measure(&mut wildcard, in_turn, 8).mean,
    );
}

/// A 192-byte message while 128 KiB messages between the same ranks are always under way.
fn during_bulk(pair: &mut Two<'_>, buffers: &mut Buffers, bulk: &'static mut [u32]) {
    let (sender, receiver, tag) = (pair.sender, pair.receiver, Tag::new(2));
    let start = |out: &'static mut [u32], into: &'static mut [u32]| {
        let send = sender.send_owned(receiver.rank(), tag, out).map_err(Error::from);
        let receive = receiver.receive_owned(sender.rank(), tag, into).map_err(Error::from);
        (send.expect("there is an ID"), receive.expect("there is a receive"))
    };
    let (out, into) = bulk.split_at_mut(BULK_WORDS / 2);
    let mut under_way = Some(start(out, into));
    let mut keep_busy = |_: &mut Two<'_>| {
        if let Some((send, receive)) = under_way.take_if(|(send, _)| send.test()) {
            let ends = send.wait(NEVER).ok().zip(receive.wait(NEVER).ok()).expect("it arrives");
            under_way = Some(start(ends.0.0, ends.1.0));
        }
    };
    let cost = buffers.measure_with(pair, in_turn, 192, (0, 0), &mut keep_busy);
    report(format_args!("instructions_192_during_bulk"), cost.mean);
    report(format_args!("instructions_192_during_bulk_worst"), cost.worst);

    let (data, mut into) = ([7; 192], [0; 192]);
    let deepest = (0..64).map(|_| {
        keep_busy(pair);
        stack_use(&mut || assert_eq!(in_turn(pair, &data, &mut into).1, 192))
    });
    report(format_args!("stack_bytes_192_during_bulk"), deepest.max().unwrap_or(0));
}

/// How far below this function's frame `run` writes to the stack.
#[inline(never)]
fn stack_use(run: &mut dyn FnMut()) -> usize {
    const PAINT: u32 = 0x5afe_57ac;
    const WORDS: usize = 2048;
    let top: *mut u32;
    // SAFETY: the words below the stack pointer are free stack, and no interrupt is enabled.
    unsafe {
        core::arch::asm!("mv {}, sp", out(reg) top);
        for depth in 1..=WORDS {
            top.sub(depth).write_volatile(PAINT);
        }
        core::hint::black_box(run)();
        4 * (1..=WORDS).rev().find(|depth| top.sub(*depth).read_volatile() != PAINT).unwrap_or(0)
    }
}
