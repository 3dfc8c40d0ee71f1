//! For how long the services mask interrupts on a link that is up, from each end's first use on.
#![no_std]
#![no_main]

use core::future::pending;
use core::mem::MaybeUninit;
use core::pin::pin;
use core::task::{Context, Poll, Waker};

use moc_bench::pair::{NEVER, start};
use moc_bench::timed::{Timed, measure};
use moc_hal::SharedRam;
use moc_kernel::{Communicator, Kernel, Rank, Small, shared_bytes};
use moc_services::{Node, Plain, Reserve, Services, WhenFull, endpoint};

moc_rt::main!(run, config = Small<32>);

moc_kernel::config!(struct Config: Services<2> { ANNEX: 32 * 1024 });
type World = Communicator<Config, SharedRam<Timed>>;

/// The longest message.
type Long = Plain<[u32; 256]>;
const LONG: Long = Plain([7; 256]);

endpoint!(Echo: Long => Long, calls = 8);

fn run(world: &'static moc_rt::World<Small<32>>) {
    #[repr(align(64))]
    struct Shared([u8; shared_bytes::<Config>(2)]);
    static mut SHARED: Shared = Shared([0; shared_bytes::<Config>(2)]);
    static mut KERNELS: [MaybeUninit<Kernel<Config, SharedRam<Timed>>>; 2] =
        [const { MaybeUninit::uninit() }; 2];
    // SAFETY: each rank is started once, in storage of its own.
    let worlds: [World; 2] = [0, 1].map(|rank| unsafe {
        let hal = SharedRam::new(&raw mut SHARED.0, rank, 2, Timed(world.kernel().hal()));
        start(&raw mut KERNELS[usize::from(rank)], hal)
    });
    for rank in [0, 1] {
        worlds[rank].kernel().wait_for_peer(Rank::new(1 - rank as u8), NEVER).unwrap();
    }
    let [near, far] = worlds.each_ref().map(Node::new);

    measure("channel", || {
        let sender = near.sender("log", Reserve(2), WhenFull::Wait).unwrap();
        let receiver = far.receiver::<Long>("log").unwrap();
        for _ in 0..200 {
            sender.send(&LONG, NEVER).unwrap();
            assert!(receiver.receive(NEVER) == Ok(LONG));
        }
    });
    measure("latest", || {
        let publisher = near.publisher("speed").unwrap();
        let mut subscriber = far.subscriber::<Long>("speed").unwrap();
        for _ in 0..200 {
            publisher.publish(&LONG).unwrap();
            assert!(subscriber.latest().is_ok_and(|reading| reading.value == LONG));
        }
    });
    measure("call", || {
        let (client, server) = (near.client::<Echo>().unwrap(), far.server::<Echo>().unwrap());
        for _ in 0..200 {
            let mut call = pin!(client.call_async(&LONG, pending()));
            while call.as_mut().poll(&mut Context::from_waker(Waker::noop()))
                != Poll::Ready(Ok(LONG))
            {
                if let Some((request, caller)) = server.try_next() {
                    caller.reply(&request);
                }
            }
        }
    });
}
