//! For how long interrupts stay masked, with two ranks, the default tables and 64-byte messages.
#![no_std]
#![no_main]

use core::mem::MaybeUninit;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::SeqCst;
use core::task::{RawWaker, RawWakerVTable, Waker};

use moc_bench::pair::{NEVER, TAG, start};
use moc_bench::timed::{Timed, measure};
use moc_bench::{count, report};
use moc_hal::{Clock, Doorbell, SharedRam};
use moc_kernel::{Any, Capacity, Communicator, Config, Error, InterruptSender, Kernel};
use moc_kernel::{Outbox, Rank, Small, Standard, shared_bytes};

moc_rt::main!(run, config = Small<32>);

type Tables = Standard<2>;
type World = Communicator<Tables, SharedRam<Timed>>;
type Sender = InterruptSender<Tables, SharedRam<Timed>, 4>;

const PEER: Rank = Rank::new(1);
const LETTER: [u32; 16] = [7; 16];

/// Starts `rank` anew. Its earlier kernel, and what was made of that, must not be used again.
unsafe fn boot(hal: &'static moc_rt::Hal, rank: usize) -> &'static World {
    #[repr(align(64))]
    struct Shared([u8; shared_bytes::<Tables>(2)]);
    static mut SHARED: Shared = Shared([0; shared_bytes::<Tables>(2)]);
    static mut KERNELS: [MaybeUninit<Kernel<Tables, SharedRam<Timed>>>; 2] =
        [const { MaybeUninit::uninit() }; 2];
    static mut WORLDS: [MaybeUninit<World>; 2] = [const { MaybeUninit::uninit() }; 2];
    // SAFETY: the caller no longer uses this rank's earlier kernel; each rank has storage of its
    // own.
    unsafe {
        let hal = SharedRam::new(&raw mut SHARED.0, rank as u8, 2, Timed(hal));
        let world = &raw mut WORLDS[rank];
        (*world).write(start(&raw mut KERNELS[rank], hal))
    }
}

fn run(world: &'static moc_rt::World<Small<32>>) -> Result<(), Error> {
    static mut OUTBOX: Outbox<Tables, 4> = Outbox::new();
    let (hal, outbox) = (world.kernel().hal(), &raw mut OUTBOX);
    // SAFETY: these are each rank's first kernel, and the outbox's only use.
    let (near, far, outbox) = unsafe { (boot(hal, 0), boot(hal, 1), &mut *outbox) };
    let sender = near.interrupt_sender(outbox)?;
    kernel(near, far, sender)?;
    // SAFETY: `far` is not used again.
    let far = unsafe { boot(hal, 1) };
    far.kernel().progress();
    measure("send_restarted", || {
        assert_eq!(sender.try_send(PEER, TAG, &LETTER), Err(Error::PeerRestarted { peer: PEER }));
    });
    board(hal);
    Ok(())
}

fn kernel(near: &World, far: &World, sender: Sender) -> Result<(), Error> {
    let send = || sender.try_send(PEER, TAG, &LETTER);
    let take = || far.try_receive(Any, Any, &mut [0u8; Tables::STAGED]).expect("it fits").is_some();
    let empty = || while near.kernel().progress() | far.kernel().progress() | take() {};
    let (ids, blocks) = (<Tables as Config>::Ids::N, <Tables as Config>::Blocks::N);

    measure("send_greeting", || send().expect("there is room"));
    empty();
    measure("send", || {
        for _ in 0..2 * ids {
            send().expect("there is room");
            assert!(take());
        }
    });
    measure("send_staged", || while send().is_ok() {});
    measure("drain", empty);

    // The most returns that the main code can leave unread, with the most blocks to free.
    let medium = [0u8; Tables::STAGED];
    for count in 0..ids - 2 {
        let len = if count < blocks { Tables::ARENA / blocks } else { size_of_val(&LETTER) };
        near.try_send(PEER, TAG, &medium[..len])?;
    }
    while take() {}
    measure("send_backlog", || send().expect("there is room"));
    empty();
    near.kernel().flush(NEVER)
}

fn board(hal: &moc_rt::Hal) {
    static WAKES: AtomicUsize = AtomicUsize::new(0);
    static TABLE: RawWakerVTable =
        RawWakerVTable::new(|data| RawWaker::new(data, &TABLE), wake, wake, drop);
    fn wake(_: *const ()) {
        WAKES.fetch_add(1, SeqCst);
    }

    // The bell has rung, so the sleep runs all its code and does not wait.
    let deadline = hal.after(core::time::Duration::from_secs(1));
    hal.ring(0);
    report(format_args!("masked_sleep"), count(|| hal.sleep(deadline)));

    // SAFETY: the functions own nothing, and may be called from anywhere.
    hal.register_waker(&unsafe { Waker::new(core::ptr::null(), &TABLE) });
    let interrupt = count(|| {
        hal.ring(0);
        while WAKES.load(SeqCst) == 0 {}
    });
    report(format_args!("masked_doorbell"), interrupt);
}
