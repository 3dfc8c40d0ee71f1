//! A channel's message, a typed call and its reply, and a channel's message with everything else stuck.
#![no_std]
#![no_main]

use core::future::pending;
use core::hint::black_box;
use core::mem::ManuallyDrop;
use core::pin::Pin;
use core::task::{Context, Waker};

use moc_bench::turns::{self, Meter, block_on, counted, take_turns};
use moc_bench::{MESSAGES, report};
use moc_kernel::{Deadline, Rank, Tag};
use moc_services::{
    Client, Endpoint, Masked, Message, Node, Plain, Publisher, Receiver, Reserve, Sender, Server,
    Services, Subscriber, WhenFull, endpoint,
};

moc_rt::main!(run);

moc_kernel::config!(struct Config: Services<2> { ANNEX: 8192 });
type World = turns::World<Config>;

/// Eight bytes in postcard's encoding.
type Pair = (f32, f32);

endpoint!(Encoded: Pair => Pair);
endpoint!(Number: u32 => u32);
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

/// One rank's ends of a channel.
struct Ends<T> {
    sender: Sender<T>,
    for_handler: Masked<Sender<T>>,
    receiver: Receiver<T>,
    waker: Waker,
}

type Call<T> = extern "C" fn(&Ends<T>, &mut T) -> bool;

/// Defines a call. `SITE` makes two of each, so that nothing is inlined for having one caller.
macro_rules! calls {
    ($($name:ident($ends:ident, $message:ident) $body:block)*) => {$(
        extern "C" fn $name<T: Message, const SITE: u8>($ends: &Ends<T>, $message: &mut T) -> bool {
            $body
        }
    )*};
}

calls! {
    send(ends, message) { ends.sender.send(message, NEVER).is_ok() }
    receive(ends, into) { ends.receiver.receive(NEVER).map(|it| *into = it).is_ok() }
    send_async(ends, message) { block_on(0, &ends.waker, ends.sender.send_async(message)).is_ok() }
    receive_async(ends, into) {
        block_on(1, &ends.waker, ends.receiver.receive_async()).map(|it| *into = it).is_ok()
    }
    send_from_handler(ends, message) { ends.for_handler.try_send(message).is_ok() }
}

macro_rules! pair {
    ($send:ident, $receive:ident) => {
        [[$send::<_, 0>, $receive::<_, 0>], [$send::<_, 1>, $receive::<_, 1>]]
    };
}

/// A channel's mean cost, with the message there and with the receiver waiting. Each rank has first
/// done its `other_work`.
fn channel<T: Message + PartialEq>(
    name: &str,
    calls: [[Call<T>; 2]; 2],
    other_work: fn(&'static World),
    make: fn(u32) -> T,
) {
    let worlds = start();
    let nodes = worlds.map(Node::new);
    let ends = [0, 1].map(|rank| {
        other_work(worlds[rank]);
        let names = ["down", "up"];
        let sender = nodes[rank].sender(names[rank], Reserve(2), WhenFull::Wait).unwrap();
        let receiver = nodes[rank].receiver(names[1 - rank]).unwrap();
        Ends::<T> { sender, for_handler: sender.for_handler(), receiver, waker: turns::waker(rank) }
    });
    let mean = |first: usize, count: usize| {
        let meter = Meter::start();
        for number in 0..count {
            let sites = black_box(calls[number % 2]);
            let mut messages = [make(number as u32 + 1), make(0)];
            let call = |rank: usize, message: &mut T| {
                let arguments =
                    [&raw const ends[rank] as _, core::ptr::from_mut(message) as _, 0, 0];
                // SAFETY: those are the function's arguments.
                assert_eq!(unsafe { meter.call(rank, sites[rank] as _, arguments) } & 1, 1);
            };
            let [sent, taken] = &mut messages;
            take_turns(first, [&mut || call(0, sent), &mut || call(1, taken)]);
            assert!(sent == taken);
        }
        meter.total().div_ceil(count)
    };
    mean(0, 1);
    for (first, order) in ["there", "waiting"].into_iter().enumerate() {
        report(format_args!("channel_{name}_{order}"), mean(first, MESSAGES));
    }
}

fn declare_others(world: &'static World) {
    for name in (b'a'..).take(20) {
        Node::new(world).subscriber::<u8>(str::from_utf8(&[name]).unwrap()).unwrap();
    }
}

/// Declares them too, and leaves eight tasks waiting on receivers of their own.
fn leave_tasks_waiting(world: &'static World) {
    declare_others(world);
    for name in (b'A'..).take(8) {
        let receiver = Node::new(world).receiver::<u8>(str::from_utf8(&[name]).unwrap()).unwrap();
        let mut waiting = ManuallyDrop::new(receiver.receive_async());
        let waker = turns::waker(world.rank().index());
        // SAFETY: it is neither moved nor used again.
        let waiting = unsafe { Pin::new_unchecked(&mut *waiting) };
        assert!(waiting.poll(&mut Context::from_waker(&waker)).is_pending());
    }
}

fn words<const N: usize>(first: u32) -> Plain<[u32; N]> {
    Plain(core::array::from_fn(|index| first + index as u32))
}

fn calls<E: Endpoint<Reply = T, Request = T>, T: PartialEq + Message>(name: &str, value: T) {
    let [near, far] = start().map(Node::new);
    let (client, server): (Client<E>, Server<E>) = (near.client().unwrap(), far.server().unwrap());
    let blocking = in_turns(
        |_| assert!(client.call(&value, NEVER).is_ok_and(|reply| reply == value)),
        |_| {
            let Ok((request, caller)) = server.next(NEVER) else { panic!("no call came") };
            caller.reply(&request);
        },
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

/// The mean of one `publish` and one `latest`, each from two places.
fn latest() {
    extern "C" fn publish<const SITE: u8>(publisher: &Publisher<u32>, value: u32) -> bool {
        publisher.publish(&value).is_ok()
    }
    extern "C" fn read<const SITE: u8>(subscriber: &mut Subscriber<u32>) -> u32 {
        subscriber.latest().map_or(0, |reading| reading.value)
    }
    let [near, far] = start().map(Node::new);
    let (publisher, mut subscriber) =
        (near.publisher::<u32>("speed").unwrap(), far.subscriber::<u32>("speed").unwrap());
    let sites: [[*const (); 2]; 2] =
        [[publish::<0> as _, read::<0> as _], [publish::<1> as _, read::<1> as _]];
    let mut mean = |count: usize| {
        let meter = Meter::start();
        for value in (100_000..).take(count) {
            let [publish, read] = black_box(sites[value % 2]);
            // SAFETY: those are the functions' arguments.
            unsafe {
                assert_eq!(meter.call(0, publish, [&raw const publisher as _, value, 0, 0]) & 1, 1);
                assert_eq!(meter.call(1, read, [&raw mut subscriber as _, 0, 0, 0]), value);
            }
        }
        meter.total().div_ceil(count)
    };
    mean(1);
    report(format_args!("latest_u32"), mean(MESSAGES));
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
    // Both hear all the news, so that only the first message has to look for its name.
    far.announce();
    for node in [near, far] {
        assert!(node.select(&[], Deadline::at(0)).is_err());
    }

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
    channel("8", pair!(send, receive), |_| {}, words::<2>);
    channel("64", pair!(send, receive), |_| {}, words::<16>);
    channel("256", pair!(send, receive), |_| {}, words::<64>);
    channel("8_encoded", pair!(send, receive), |_| {}, |number| (number as f32, -2.0f32));
    channel("8_async", pair!(send_async, receive_async), |_| {}, words::<2>);
    channel("8_handler", pair!(send_from_handler, receive), |_| {}, words::<2>);
    channel("8_among_others", pair!(send, receive), declare_others, words::<2>);
    channel(
        "8_async_among_others",
        pair!(send_async, receive_async),
        leave_tasks_waiting,
        words::<2>,
    );
    channel(
        "8_beside_tagged",
        pair!(send, receive),
        |world| _ = world.kernel().progress(),
        words::<2>,
    );
    latest();
    calls::<Number, _>("u32", 100_000);
    calls::<Encoded, _>("encoded", PAIR);
    calls::<Raw, _>("plain", Plain([1, 2]));
    channels();
}
