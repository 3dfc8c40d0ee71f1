//! A typed call and its reply, and a channel's message with everything else stuck.
#![no_std]
#![no_main]

use core::future::pending;
use core::task::Waker;

use moc_bench::turns::{self, Meter, block_on, take_turns};
use moc_bench::{MESSAGES, report};
use moc_kernel::{Deadline, Rank, Tag};
use moc_services::{
    Client, Endpoint, Masked, Node, Plain, Publisher, Receiver, Reserve, Sender, Server, Services,
    Subscriber, WhenFull, endpoint,
};

moc_rt::main!(run);

type Config = Services<2>;
type World = turns::World<Config>;

/// Eight bytes in postcard's encoding.
type Pair = (f32, f32);

endpoint!(Encoded: Pair => Pair);
endpoint!(Raw: Plain<[u32; 2]> => Plain<[u32; 2]>);

const NEVER: Deadline = Deadline::NEVER;
const PAIR: Pair = (1.5, -2.0);
const BULK: usize = 1 << 20;

static mut BUFFERS: [[u8; BULK]; 2] = [[0; BULK]; 2];

fn start() -> [&'static World; 2] {
    // SAFETY: each measurement ends before the next starts.
    let worlds = unsafe {
        turns::start::<Config>(
            2,
            core::ptr::slice_from_raw_parts((&raw const BUFFERS).cast(), 2 * BULK),
        )
    };
    [worlds[0], worlds[1]]
}

/// Counts `work` as a call of `rank`.
fn counted<F: FnMut()>(meter: &Meter, rank: usize, mut work: F) -> usize {
    extern "C" fn call<F: FnMut()>(work: &mut F) {
        work();
    }
    let before = meter.total();
    // SAFETY: that is the function's argument.
    unsafe { meter.call(rank, call::<F> as _, [&raw mut work as _, 0, 0, 0]) };
    meter.total() - before
}

/// The mean of both ranks' work together, where rank 1 is asleep first, after a round to meet.
fn in_turns(mut first: impl FnMut(&Waker), mut second: impl FnMut(&Waker)) -> usize {
    let wakers = [turns::waker(0), turns::waker(1)];
    let mut rounds = |rounds| {
        let meter = Meter::start();
        take_turns(
            1,
            [
                &mut || (0..rounds).for_each(|_| _ = counted(&meter, 0, || first(&wakers[0]))),
                &mut || (0..rounds).for_each(|_| _ = counted(&meter, 1, || second(&wakers[1]))),
            ],
        );
        meter.total().div_ceil(rounds)
    };
    rounds(2);
    rounds(MESSAGES)
}

fn calls<E: Endpoint<Reply = T, Request = T>, T: PartialEq + moc_services::Message>(
    name: &str,
    value: T,
) {
    let [near, far] = start().map(Node::new);
    let (client, server): (Client<E>, Server<E>) = (near.client().unwrap(), far.server().unwrap());
    let blocking = in_turns(
        |_| assert!(client.call(&value, NEVER).is_ok_and(|reply| reply == value)),
        |_| server.next(NEVER).into_iter().for_each(|(request, caller)| caller.reply(&request)),
    );
    report(format_args!("call_{name}"), blocking);
    let futures = in_turns(
        |waker| {
            assert!(
                block_on(0, waker, client.call_async(&value, pending()))
                    .is_ok_and(|reply| reply == value)
            )
        },
        |waker| {
            block_on(1, waker, async {
                let (request, caller) = server.next_async().await;
                caller.reply(&request);
            });
        },
    );
    report(format_args!("call_{name}_async"), futures);
}

/// The worst of many messages, sent and then received, and the first, which has to find its way.
fn worst(mut send: impl FnMut(), mut receive: impl FnMut()) -> [usize; 2] {
    let meter = Meter::start();
    let mut one = || counted(&meter, 0, &mut send) + counted(&meter, 1, &mut receive);
    [one(), (0..MESSAGES).map(|_| one()).max().unwrap_or(0)]
}

fn channels() {
    let worlds = start();
    let [near, far] = worlds.map(Node::new);
    let (log, _unread) =
        (near.sender("log", Reserve(4), WhenFull::Refuse).unwrap(), far.receiver::<Pair>("log"));
    let sender: Sender<Pair> = near.sender("stop", Reserve(1), WhenFull::Refuse).unwrap();
    let receiver: Receiver<Pair> = far.receiver("stop").unwrap();
    let (publisher, mut subscriber): (Publisher<Pair>, Subscriber<Pair>) =
        (near.publisher("speed").unwrap(), far.subscriber("speed").unwrap());
    while log.try_send(&PAIR).is_ok() {}

    let buffers = &raw mut BUFFERS;
    // SAFETY: nothing else uses them.
    let [from, into] = unsafe { &mut *buffers };
    let ranks = [Rank::new(0), Rank::new(1)];
    let ended = worlds[0].scope(NEVER, |sends| {
        worlds[1].scope(NEVER, |receives| {
            let sending = sends.send(ranks[1], Tag::new(0), &from[..]).unwrap();
            let receiving = receives.receive(ranks[0], Tag::new(0), &mut into[..]).unwrap();
            worlds[1].kernel().progress();
            for [world, other] in [[0, 1], [1, 0]] {
                for bytes in [&[0u8; 256][..], &[0]] {
                    while worlds[world].try_send(ranks[other], Tag::new(1), bytes).is_ok() {}
                }
            }

            let [first, task] = worst(
                || sender.send(&PAIR, NEVER).unwrap(),
                || assert!(receiver.receive(NEVER) == Ok(PAIR)),
            );
            report(format_args!("channel_first"), first);
            report(format_args!("channel_task"), task);
            let wakers = [turns::waker(0), turns::waker(1)];
            let [_, futures] = worst(
                || block_on(0, &wakers[0], sender.send_async(&PAIR)).unwrap(),
                || assert!(block_on(1, &wakers[1], receiver.receive_async()) == Ok(PAIR)),
            );
            report(format_args!("channel_async"), futures);
            let (from, into): (Masked<_>, Masked<_>) =
                (sender.for_handler(), receiver.for_handler());
            let [_, handler] = worst(
                || from.try_send(&PAIR).unwrap(),
                || assert!(into.try_receive() == Ok(Some(PAIR))),
            );
            report(format_args!("channel_handler"), handler);
            let [_, latest] = worst(
                || publisher.publish(&PAIR).unwrap(),
                || assert!(subscriber.latest().is_ok_and(|it| it.value == PAIR)),
            );
            report(format_args!("latest_value"), latest);

            // The transfer was under way throughout.
            let meter = Meter::start();
            assert!(counted(&meter, 1, || _ = worlds[1].kernel().progress()) > 10_000);
            while worlds[1].kernel().progress() {}
            receiving.wait(NEVER).unwrap();
            sending.wait(NEVER).unwrap();
            Ok(())
        })
    });
    ended.unwrap();
}

fn run(_: &moc_rt::World) {
    calls::<Encoded, _>("encoded", PAIR);
    calls::<Raw, _>("plain", Plain([1, 2]));
    channels();
}
