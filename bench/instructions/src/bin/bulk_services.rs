//! Frames, long messages, streams and logs.
#![no_std]
#![no_main]

use core::future::pending;
use core::hint::black_box;
use core::task::Waker;

use moc_bench::turns::{self, Meter, block_on, counted, take_turns};
use moc_bench::{MESSAGES, report};
use moc_kernel::Deadline;
use moc_services::{
    FrameReceiver, FrameSender, Message, Node, Plain, Reserve, ServicesOnly, WhenSlow, heapless,
    long_endpoint,
};

moc_rt::main!(run);

moc_kernel::config!(struct Config: ServicesOnly<2> { ANNEX: 8192, FRAMES: 8192 });

const NEVER: Deadline = Deadline::NEVER;
const SAMPLES: usize = 960;
const TABLE: usize = 40_000;

#[derive(Message)]
struct Table<'a> {
    name: &'a str,
    bytes: &'a [u8],
}

long_endpoint!(Upload: Table<'_> => u32, piece = 1024);

static mut BUFFERS: [[u8; TABLE + 16]; 2] = [[0; TABLE + 16]; 2];

fn start() -> [Node<Config, moc_hal::SharedRam<turns::Port>>; 2] {
    // SAFETY: each measurement ends before the next starts.
    let worlds = unsafe { turns::start::<Config>(2, &[]) };
    [worlds[0], worlds[1]].map(Node::new)
}

/// A side's work, which is given its waker and the number of the round.
type Work<'a> = &'a mut dyn FnMut(&Waker, usize);

/// The mean of both ranks' work together over so many `rounds`, where the rank `first` starts each.
fn mean(rounds: usize, first: usize, [near, far]: [Work<'_>; 2]) -> usize {
    let wakers = [turns::waker(0), turns::waker(1)];
    let mut mean = |rounds| {
        let meter = Meter::start();
        for round in 0..rounds {
            let mut near = || _ = counted(&meter, 0, || near(&wakers[0], round));
            take_turns(
                first,
                [&mut near, &mut || _ = counted(&meter, 1, || far(&wakers[1], round))],
            );
        }
        meter.total().div_ceil(rounds)
    };
    // The two ends meet in these.
    mean(2);
    mean(rounds)
}

/// Reports that with the message there, and with the receiver waiting.
fn both_orders(name: &str, rounds: usize, [near, far]: [Work<'_>; 2]) {
    for (first, order) in ["there", "waiting"].into_iter().enumerate() {
        report(format_args!("{name}_{order}"), mean(rounds, first, [&mut *near, &mut *far]));
    }
}

/// Each side writes or reads one sample. `SITE` makes two of each, so that nothing is inlined for having
/// one caller.
extern "C" fn fill<const SITE: u8>(sender: &FrameSender<i16>, len: usize, sample: i16) -> bool {
    let Ok(mut frame) = sender.reserve(len, NEVER) else { return false };
    frame.first_mut().into_iter().for_each(|first| *first = sample);
    frame.send(NEVER).is_ok()
}

extern "C" fn read<const SITE: u8>(receiver: &FrameReceiver<i16>) -> usize {
    receiver
        .receive(NEVER)
        .map_or(0, |frame| frame.first().map_or(0, |&it| it as usize + frame.len()))
}

fn frames() {
    let [near, far] = start();
    let sender = near.frame_sender::<i16>("audio", Reserve(4), SAMPLES).unwrap();
    let receiver = far.frame_receiver::<i16>("audio").unwrap();
    let sites: [[*const (); 2]; 2] =
        [[fill::<0> as _, read::<0> as _], [fill::<1> as _, read::<1> as _]];
    for (name, len) in [("1920", SAMPLES), ("7680", 4 * SAMPLES)] {
        let mean = |first, rounds: usize| {
            let meter = Meter::start();
            for round in 0..rounds {
                let [fill, read] = black_box(sites[round % 2]);
                // SAFETY: those are the functions' arguments.
                let (mut near, mut far) = unsafe {
                    let (sender, receiver) = (&raw const sender as _, &raw const receiver as _);
                    let meter = &meter;
                    (
                        move || assert_eq!(meter.call(0, fill, [sender, len, round, 0]) & 1, 1),
                        move || assert_eq!(meter.call(1, read, [receiver, 0, 0, 0]), round + len),
                    )
                };
                take_turns(first, [&mut near, &mut far]);
            }
            meter.total().div_ceil(rounds)
        };
        mean(0, 2);
        report(format_args!("frame_{name}_there"), mean(0, MESSAGES));
        report(format_args!("frame_{name}_waiting"), mean(1, MESSAGES));
    }
    let mut fill = |waker: &Waker, round| {
        let mut frame = block_on(0, waker, sender.reserve_async(SAMPLES)).unwrap();
        frame[0] = round as i16;
        block_on(0, waker, frame.send_async()).unwrap();
    };
    let mut read = |waker: &Waker, round| {
        // The frame is given back within the poll, so that this is counted too.
        let first = block_on(1, waker, async { receiver.receive_async().await.map(|it| it[0]) });
        assert!(first == Ok(round as i16));
    };
    both_orders("frame_async", MESSAGES, [&mut fill, &mut read]);
}

fn long_messages() {
    let buffers = &raw mut BUFFERS;
    // SAFETY: nothing else uses them.
    let [from, into] = unsafe { &mut *buffers };
    from.iter_mut().enumerate().for_each(|(at, byte)| *byte = (at % 251) as u8);
    let table = |len| Table { name: "gains", bytes: &from[..len] };
    let is_whole =
        |it: &Table<'_>, len: usize| it.bytes.len() == len && it.bytes[len - 1] == from[len - 1];
    let [near, far] = start();
    {
        let sender = near.long_sender::<Table<'_>>("table", Reserve(4), 1024).unwrap();
        let mut receiver = far.long_receiver::<Table<'_>>("table", into).unwrap();
        for (name, len, rounds) in [("long_16", 16, MESSAGES), ("long_40000", TABLE, 10)] {
            let mut send = |_: &Waker, _| sender.send(&table(len), NEVER).unwrap();
            let mut take = |_: &Waker, _| assert!(is_whole(&receiver.receive(NEVER).unwrap(), len));
            both_orders(name, rounds, [&mut send, &mut take]);
        }
    }
    {
        type List = heapless::Vec<u16, 10_000>;
        let list: List = (0..10_000).collect();
        let sender = near.long_sender::<List>("list", Reserve(2), 256).unwrap();
        let mut receiver = far.long_receiver::<List>("list", into).unwrap();
        let mut send = |_: &Waker, _| sender.send(&list, NEVER).unwrap();
        let mut take =
            |_: &Waker, _| assert!(receiver.receive(NEVER).is_ok_and(|it| it[9_999] == 9_999));
        both_orders("long_list", 2, [&mut send, &mut take]);
    }
    let (client, mut server) =
        (near.long_client::<Upload>().unwrap(), far.long_server::<Upload>(into).unwrap());
    for (name, len, rounds) in [("16", 16, MESSAGES), ("40000", TABLE, 10)] {
        let mut call = |_: &Waker, _| assert!(client.call(&table(len), NEVER) == Ok(1));
        let mut serve = |_: &Waker, _| {
            let (table, caller) = server.next(NEVER).unwrap();
            caller.reply(&is_whole(&table, len).into(), NEVER).unwrap();
        };
        report(format_args!("long_call_{name}"), mean(rounds, 1, [&mut call, &mut serve]));
    }
    let mut call = |waker: &Waker, _| {
        assert!(block_on(0, waker, client.call_async(&table(TABLE), pending())) == Ok(1));
    };
    let mut serve = |waker: &Waker, _| {
        block_on(1, waker, async {
            let (table, caller) = server.next_async().await.unwrap();
            caller.try_reply(&is_whole(&table, TABLE).into()).unwrap();
        });
    };
    report(format_args!("long_call_async"), mean(10, 1, [&mut call, &mut serve]));
}

fn streams() {
    let event = |round: usize| Plain([round as u32, 0]);
    for (name, policy) in
        [("stream_wait", WhenSlow::Wait), ("stream_overwrite", WhenSlow::Overwrite)]
    {
        let [near, far] = start();
        let stream = near.stream("events", Reserve(8), policy).unwrap();
        let mut listener = far.listener::<Plain<[u32; 2]>>("events").unwrap();
        far.announce();
        let mut publish = |_: &Waker, round| stream.publish(&event(round), NEVER).unwrap();
        let mut hear =
            |_: &Waker, round| assert!(listener.next(NEVER).unwrap().value == event(round));
        both_orders(name, MESSAGES, [&mut publish, &mut hear]);
        if policy == WhenSlow::Overwrite {
            continue;
        }
        let handler = stream.for_handler();
        let mut publish = |_: &Waker, round| handler.try_publish(&event(round)).unwrap();
        both_orders("stream_handler", MESSAGES, [&mut publish, &mut hear]);
        let mut publish =
            |waker: &Waker, round| block_on(0, waker, stream.publish_async(&event(round))).unwrap();
        let mut hear = |waker: &Waker, round| {
            assert!(block_on(1, waker, listener.next_async()).unwrap().value == event(round));
        };
        both_orders("stream_async", MESSAGES, [&mut publish, &mut hear]);
    }
}

fn logs() {
    let [near, far] = start();
    let (writer, reader) = (near.log_writer(1024).unwrap(), far.log_reader().unwrap());
    for (name, len) in [("log_12", 12), ("log_200", 200)] {
        let mut write = |_: &Waker, _| writer.write(&black_box(&[7; 200])[..len], true);
        let mut read =
            |_: &Waker, _| reader.forward(NEVER, |_, it, _| assert!(it.len() == len)).unwrap();
        both_orders(name, MESSAGES, [&mut write, &mut read]);
    }
}

fn run(_: &moc_rt::World) {
    frames();
    long_messages();
    streams();
    logs();
}
