//! A timer's handler that has interrupted the allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use moc_services::{Masked, Node, Publisher};

use crate::{Config, FIRST, NEVER, Outcome, SECOND, TAG, World, compute_until, marker};

/// Their writes are several times what a rank has room for at its start.
const VALUES: u32 = 100_000;

/// Stands for the lock of `malloc`, which no test could be sure to interrupt.
static IS_LOCKED: AtomicBool = AtomicBool::new(false);

static PUBLISHER: OnceLock<Masked<Publisher<u32>>> = OnceLock::new();

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn wait_for_lock() {
    while IS_LOCKED.load(SeqCst) {
        thread::sleep(Duration::from_millis(1));
    }
}

// SAFETY: it is the system's allocator, after a wait.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        wait_for_lock();
        // SAFETY: the system's allocator asks no more than this one.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        wait_for_lock();
        // SAFETY: the block is the system's.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Holds the lock until the handler lets go of it.
fn interrupt_allocator(handler: fn()) {
    moc_rt::masked(|| {
        moc_rt::start_timer(Duration::from_millis(20), handler);
        IS_LOCKED.store(true, SeqCst);
    });
    wait_for_lock();
}

fn publish_all() {
    let publisher = PUBLISHER.get().expect("it is set before the timer");
    (1..=VALUES).for_each(|value| publisher.publish(&value).expect("there is always room"));
    moc_rt::stop_timer();
    IS_LOCKED.store(false, SeqCst);
}

/// For two ranks. The second publishes, reboots and exits, each from a handler.
pub fn never_wait_for_the_allocator(world: &World) -> Outcome {
    let node = Node::<Config, _>::new(world);
    if world.rank() == FIRST {
        let mut subscriber = node.subscriber::<u32>("count")?;
        while subscriber.changed(NEVER)?.value != VALUES {}
        return Ok(std::fs::write(marker("read"), "")?);
    }
    if moc_rt::boot_count() == 0 {
        let publisher = node.publisher::<u32>("count")?.for_handler();
        PUBLISHER.get_or_init(|| publisher);
        world.kernel().wait_for_peer(FIRST, NEVER)?;
        interrupt_allocator(publish_all);
        compute_until("read");
        interrupt_allocator(|| moc_rt::reboot());
    }
    interrupt_allocator(|| moc_rt::exit(0));
    Err("it has outlived its exit".into())
}

/// For two ranks under `mpiexec`, where a reboot is an error.
pub fn a_refused_reboot_ends_the_run(world: &World) -> Outcome {
    world.barrier(NEVER)?;
    if world.rank() == SECOND {
        interrupt_allocator(|| moc_rt::reboot());
    }
    Ok(world.receive(SECOND, TAG, &mut [0u8], NEVER).map(drop)?)
}
