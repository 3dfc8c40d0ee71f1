//! What a message costs an ordinary program over `SharedRam`: with the message already there, and
//! with the receiver waiting first.
#![no_std]
#![no_main]

use core::hint::black_box;
use core::slice;
use core::task::Waker;
use core::time::Duration;

use moc_bench::report;
use moc_bench::turns::{self, Meter, Port, World, block_on, take_turns};
use moc_hal::SharedRam;
use moc_kernel::{
    Any, Config, Deadline, Error, InterruptSender, Outbox, Packet, Rank, Small, Standard, Status,
    Tag,
};

moc_rt::main!(run, config = Small<32>);

const MESSAGES: usize = 1024;
const NEVER: Deadline = Deadline::NEVER;
const PATIENCE: Duration = Duration::from_millis(500);

/// One side's means to make its calls.
struct Side<C: Config> {
    world: &'static World<C>,
    handler: InterruptSender<C, SharedRam<Port>, 4>,
    waker: Waker,
}

/// A send, or a receive that gives the length. Each takes the other side's rank.
type Call<C> = unsafe extern "C" fn(&Side<C>, u8, *mut u8, usize) -> usize;

/// Defines a call. `SITE` makes two of each, so that nothing is inlined for having one caller.
macro_rules! calls {
    ($($name:ident($side:ident, $peer:ident, $tag:ident, $bytes:ident) $body:block)*) => {$(
        unsafe extern "C" fn $name<C: Config, const SITE: u32>(
            $side: &Side<C>,
            peer: u8,
            at: *mut u8,
            len: usize,
        ) -> usize {
            // SAFETY: the caller has these from a slice.
            let $bytes = unsafe { slice::from_raw_parts_mut(at, len) };
            let ($peer, $tag) = (Rank::new(peer), Tag::new(SITE));
            $body
        }
    )*};
}

#[inline(always)]
fn length(result: Result<Status, Error>) -> usize {
    result.map_or(0, |status| status.len)
}

calls! {
    send(side, to, tag, data) { side.world.send(to, tag, data, NEVER).is_ok().into() }
    send_by(side, to, tag, data) {
        side.world.send(to, tag, data, side.world.kernel().after(PATIENCE)).is_ok().into()
    }
    send_async(side, to, tag, data) {
        block_on(0, &side.waker, side.world.send_async(to, tag, data)).is_ok().into()
    }
    send_from_handler(side, to, tag, data) { side.handler.try_send(to, tag, data).is_ok().into() }
    receive(side, from, tag, into) { length(side.world.receive(from, tag, into, NEVER)) }
    receive_any(side, _from, _tag, into) { length(side.world.receive(Any, Any, into, NEVER)) }
    receive_by(side, from, tag, into) {
        length(side.world.receive(from, tag, into, side.world.kernel().after(PATIENCE)))
    }
    receive_async(side, from, tag, into) {
        length(block_on(1, &side.waker, side.world.receive_async(from, tag, into)))
    }
}

/// The send and the receive at both sites.
macro_rules! pair {
    ($send:ident, $receive:ident) => {
        [[$send::<_, 0>, $receive::<_, 0>], [$send::<_, 1>, $receive::<_, 1>]]
    };
}

/// Peers can fetch from the first, and not from the second. The third is the receiver's.
static mut BUFFERS: [[u32; 1026]; 3] = [[0; 1026]; 3];

/// Where a message's two buffers lie.
#[derive(Clone, Copy)]
struct Placing {
    is_lendable: bool,
    offsets: [usize; 2],
}

const ALIGNED: Placing = Placing { is_lendable: true, offsets: [0, 0] };

struct Bench<C: Config> {
    preset: &'static str,
    sides: [Side<C>; 2],
}

impl<C: Config> Bench<C> {
    /// Every rank has an interrupt sender, as an ordinary program may.
    fn with(preset: &'static str, ranks: usize, measure: impl FnOnce(&Self)) {
        let mut outboxes = [Outbox::new(), Outbox::new()];
        let lendable = core::ptr::slice_from_raw_parts((&raw const BUFFERS).cast(), 4 * 1026);
        // SAFETY: the ranks and the outboxes are used only until this returns.
        let sides = unsafe {
            let worlds = turns::start::<C>(ranks, lendable);
            [0, 1].map(|rank| {
                let (world, outbox) = (worlds[rank], &raw mut outboxes[rank]);
                let handler = world.interrupt_sender(&mut *outbox).expect("it is the first");
                Side { world, handler, waker: turns::waker(rank) }
            })
        };
        measure(&Self { preset, sides });
    }

    /// The mean cost, with rank `first` calling first. The contents differ, and are checked.
    fn mean(&self, calls: [[Call<C>; 2]; 2], len: usize, placing: Placing, first: usize) -> usize {
        let buffer = |index: usize, offset: usize| {
            (&raw mut BUFFERS)
                .cast::<[u32; 1026]>()
                .wrapping_add(index)
                .cast::<u8>()
                .wrapping_add(offset)
        };
        let data = buffer(usize::from(!placing.is_lendable), placing.offsets[0]);
        let (into, meter) = (buffer(2, placing.offsets[1]), Meter::start());
        for message in 0..MESSAGES {
            let [send, receive] = black_box(calls[message % 2]);
            let side = |rank: usize| &raw const self.sides[rank] as usize;
            // SAFETY: the ranges lie in the buffers, which only these calls use, in turn.
            unsafe {
                (0..len).for_each(|at| data.add(at).write((at + message) as u8));
                let mut sender =
                    || assert_eq!(meter.call(0, send as _, [side(0), 1, data as _, len]), 1);
                let mut receiver =
                    || assert_eq!(meter.call(1, receive as _, [side(1), 0, into as _, len]), len);
                take_turns(first, [&mut sender, &mut receiver]);
                assert!(slice::from_raw_parts(data, len) == slice::from_raw_parts(into, len));
            }
        }
        meter.total().div_ceil(MESSAGES)
    }

    /// Reports the dearest of `placings`.
    fn case(&self, name: &str, calls: [[Call<C>; 2]; 2], len: usize, placings: &[Placing]) {
        for (first, order) in ["there", "waiting"].into_iter().enumerate() {
            let worst = placings.iter().map(|placing| self.mean(calls, len, *placing, first)).max();
            report(format_args!("{}_{len}{name}_{order}", self.preset), worst.unwrap_or(0));
        }
    }

    fn ordinary(&self) {
        for len in [8, 13, 64, 65, 128, 256, 496] {
            self.case("", pair!(send, receive), len, &[ALIGNED]);
        }
        self.case("_wildcard", pair!(send, receive_any), 8, &[ALIGNED]);
        self.case("_async", pair!(send_async, receive_async), 8, &[ALIGNED]);
        self.case("_deadlines", pair!(send_by, receive_by), 8, &[ALIGNED]);
        self.case("_handler", pair!(send_from_handler, receive), 8, &[ALIGNED]);
        let misaligned = [[1, 0], [0, 1], [1, 3]].map(|offsets| Placing { offsets, ..ALIGNED });
        for len in [8, 64, 496] {
            self.case("_misaligned", pair!(send, receive), len, &misaligned);
        }
        self.case("_lent", pair!(send, receive), 4096, &[ALIGNED]);
        self.case(
            "_chunks",
            pair!(send, receive),
            4096,
            &[Placing { is_lendable: false, ..ALIGNED }],
        );
    }
}

fn run(_: &'static moc_rt::World<Small<32>>) -> Result<(), Error> {
    Bench::<Standard<2>>::with("standard", 2, Bench::ordinary);
    Bench::<Packet<2>>::with("packet", 2, Bench::ordinary);
    Bench::<Standard<32>>::with("standard", 32, |bench| {
        bench.case("_of_32_ranks", pair!(send, receive), 8, &[ALIGNED]);
    });
    Ok(())
}
