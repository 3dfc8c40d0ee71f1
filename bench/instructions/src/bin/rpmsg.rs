//! A message over RPMsg, with one end in each role, and over ICMsg.
#![no_std]
#![no_main]

use core::hint::black_box;
use core::task::Waker;

use embedded_io::{Read, Write};
use moc_bench::turns::{self, Meter, Port, block_on, take_turns};
use moc_bench::{MESSAGES, report};
use moc_hal::SharedRam;
use moc_rpmsg::{
    Deadline, Device, Endpoint, Host, Icmsg, IcmsgConfig, Layout, Link, Memory, ResourceTable,
    Rings, Transport,
};
use moc_services::Plain;

moc_rt::main!(run);

type Hal = SharedRam<Port>;
type Pair = Plain<[u32; 2]>;

const NEVER: Deadline = Deadline::NEVER;
const BUFFERS: usize = 16;

static TABLE: ResourceTable = ResourceTable::new(Rings::new(BUFFERS as u32));

/// One half of the shared memory.
fn memory(half: usize) -> Memory {
    const WORDS: usize = 5 * 1024;
    static mut SHARED: [[u32; WORDS]; 2] = [[0; WORDS]; 2];
    // SAFETY: each side of a link stands for a core of its own, and each link ends before the next starts.
    unsafe { Memory::new((&raw mut SHARED).expose_provenance() + half * 4 * WORDS, 4 * WORDS) }
}

/// One rank's end.
struct End<'a, L: Transport> {
    endpoint: Endpoint<'a, L>,
    rank: usize,
    waker: Waker,
}

/// It sends those bytes, or receives into them, and gives the count.
type Call<L> = extern "C" fn(&End<'_, L>, *mut u8, usize) -> usize;

/// Defines calls. `SITE` makes two of each, so that nothing is inlined for having one caller.
macro_rules! calls {
    ($generics:tt $link:ty: $($name:ident($end:ident, $bytes:ident) $body:block)*) => {$(
        calls!(@one $generics $link: $name($end, $bytes) $body);
    )*};
    (@one [$($generics:tt)*] $link:ty: $name:ident($end:ident, $bytes:ident) $body:block) => {
        extern "C" fn $name<const SITE: u8, $($generics)*>($end: &End<'_, $link>, bytes: *mut u8, len: usize) -> usize {
            // SAFETY: `measure` passes a slice of its own.
            let $bytes = unsafe { core::slice::from_raw_parts_mut(bytes, len) };
            $body.unwrap_or(0)
        }
    };
}

calls! { [L: Transport] L:
    send(end, bytes) { end.endpoint.send(bytes, NEVER).map(|()| bytes.len()) }
    receive(end, bytes) { end.endpoint.receive(bytes, NEVER).map(|it| it.len) }
    send_from_handler(end, bytes) { end.endpoint.try_send(bytes).map(|()| bytes.len()) }
    send_async(end, bytes) {
        block_on(end.rank, &end.waker, end.endpoint.send_async(bytes)).map(|()| bytes.len())
    }
    receive_async(end, bytes) {
        block_on(end.rank, &end.waker, end.endpoint.receive_async(bytes)).map(|it| it.len)
    }
    send_typed(end, bytes) {
        // SAFETY: the bytes are those of a pair, and aligned.
        end.endpoint.typed().send(unsafe { &*bytes.as_ptr().cast::<Pair>() }, NEVER).map(|()| 8)
    }
    receive_typed(end, bytes) {
        // SAFETY: as for the send.
        let into = unsafe { &mut *bytes.as_mut_ptr().cast::<Pair>() };
        end.endpoint.typed().receive(NEVER).map(|it| *into = it).map(|()| 8)
    }
}

calls! { [const IS_HOST: bool] Link<Hal, IS_HOST, 4>:
    send_in_place(end, bytes) {
        end.endpoint.draft(NEVER).and_then(|mut draft| {
            // SAFETY: the host sets up the link only once.
            let place = unsafe { draft.as_mut_slice(bytes.len()) }?;
            place[0] = bytes[0];
            draft.send().map(|()| bytes.len())
        })
    }
    receive_in_place(end, bytes) {
        end.endpoint.receive_in_place(NEVER).map(|message| {
            // SAFETY: as for the send.
            bytes[0] = unsafe { message.as_slice() }[0];
            message.len()
        })
    }
    write(end, bytes) { end.endpoint.stream().write(bytes) }
    read(end, bytes) { end.endpoint.stream().read(bytes) }
}

/// A pair of calls, from each of its two sites.
type Calls<S, R> = [(Call<S>, Call<R>); 2];

macro_rules! pair {
    ($send:ident, $receive:ident) => {
        [($send::<0, _>, $receive::<0, _>), ($send::<1, _>, $receive::<1, _>)]
    };
}

/// The mean cost of messages of `len` bytes, there and with the receiver waiting. The first `checked` bytes
/// have to arrive.
fn measure<S: Transport, R: Transport>(
    (sender, receiver): (&End<'_, S>, &End<'_, R>),
    calls: Calls<S, R>,
    (len, checked): (usize, usize),
) -> [usize; 2] {
    [sender.rank, receiver.rank].map(|first| {
        let meter = Meter::start();
        for number in 0..MESSAGES {
            let (send, receive) = black_box(calls[number % 2]);
            let mut sent: [u32; 124] = core::array::from_fn(|at| (number * 124 + at + 1) as u32);
            let mut taken = [0u32; 124];
            let call = |rank, function, end, bytes: *mut [u32; 124]| {
                // SAFETY: those are the function's arguments.
                assert_eq!(unsafe { meter.call(rank, function, [end, bytes as _, len, 0]) }, len);
            };
            let mut work: [&mut dyn FnMut(); 2] = [
                &mut || {
                    call(sender.rank, send as _, core::ptr::from_ref(sender) as _, &raw mut sent)
                },
                &mut || {
                    call(
                        receiver.rank,
                        receive as _,
                        core::ptr::from_ref(receiver) as _,
                        &raw mut taken,
                    )
                },
            ];
            work.swap(0, sender.rank);
            take_turns(first, work);
            let bytes =
                |words: [u32; 124]| words.into_iter().flat_map(u32::to_le_bytes).take(checked);
            assert!(bytes(sent).eq(bytes(taken)));
        }
        meter.total().div_ceil(MESSAGES)
    })
}

fn report_both(name: core::fmt::Arguments<'_>, [there, waiting]: [usize; 2]) {
    report(format_args!("{name}_there"), there);
    report(format_args!("{name}_waiting"), waiting);
}

fn copying<S: Transport, R: Transport>(name: &str, ends: (&End<'_, S>, &End<'_, R>)) {
    for len in [8, 13, 64, 256, 496] {
        report_both(format_args!("{name}_{len}"), measure(ends, pair!(send, receive), (len, len)));
    }
    let others: [(_, Calls<S, R>); 3] = [
        ("async", pair!(send_async, receive_async)),
        ("handler", pair!(send_from_handler, receive)),
        ("typed", pair!(send_typed, receive_typed)),
    ];
    for (case, calls) in others {
        report_both(format_args!("{name}_{case}"), measure(ends, calls, (8, 8)));
    }
}

type Ends<'a, const S: bool, const R: bool> =
    (&'a End<'a, Link<Hal, S, 4>>, &'a End<'a, Link<Hal, R, 4>>);

/// `unread` sends a message that the receiver's core leaves in its buffer.
fn one_way<const S: bool, const R: bool>(
    name: &str,
    ends: Ends<'_, S, R>,
    unread: Endpoint<'_, Link<Hal, S, 4>>,
) {
    copying(name, ends);
    report_both(
        format_args!("{name}_in_place"),
        measure(ends, pair!(send_in_place, receive_in_place), (496, 1)),
    );
    report_both(format_args!("{name}_stream"), measure(ends, pair!(write, read), (64, 64)));
    (0..BUFFERS / 2).for_each(|_| unread.try_send(b"unread").unwrap());
    report_both(format_args!("{name}_past_unread"), measure(ends, pair!(send, receive), (8, 8)));
}

fn end<L: Transport>(rank: usize, endpoint: Endpoint<'_, L>) -> End<'_, L> {
    End { endpoint, rank, waker: turns::waker(rank) }
}

fn run(_: &'static moc_rt::World) {
    let hals = turns::hals();
    let layout = || Layout::openamp(&TABLE, memory(0));
    let host = Host::<_, 4>::new(hals[0], layout(), [1; 2]).unwrap();
    let device = Device::<_, 4>::new(hals[1], layout(), [0; 2]).unwrap();
    let ends = (end(0, host.connect("it").unwrap()), end(1, device.announce("it").unwrap()));
    let others = (host.endpoint_at(1).unwrap().to(1), device.endpoint_at(1).unwrap().to(1));
    one_way("to_device", (&ends.0, &ends.1), others.0);
    one_way("to_host", (&ends.1, &ends.0), others.1);

    let config = IcmsgConfig { longest: 496, ..IcmsgConfig::SESSIONS };
    let links = [0, 1].map(|rank| {
        Icmsg::new(hals[rank], memory(rank), memory(1 - rank), config, 1 - rank).unwrap()
    });
    links.iter().cycle().take(4).for_each(|link| _ = link.poll());
    copying("icmsg", (&end(0, links[0].endpoint()), &end(1, links[1].endpoint())));
}
