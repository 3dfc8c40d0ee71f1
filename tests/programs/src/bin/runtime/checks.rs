//! What every board promises of reboots, timers, wakers and sleep.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;
use core::task::{RawWaker, RawWakerVTable, Waker};
use core::time::Duration;

use moc_hal::{ClockDelay, Doorbell, Hal, Mask};
use moc_kernel::{Deadline, Error, Rank};
use moc_rt::World;

use crate::TAG;

const REBOOTS: u32 = 3;
const PERIOD: Duration = Duration::from_micros(500);

static TICKS: AtomicU32 = AtomicU32::new(0);

/// Some cores have no read-modify-write. Each counter has one writer at a time.
fn count(counter: &AtomicU32) {
    counter.store(counter.load(SeqCst) + 1, SeqCst);
}

pub fn all(world: &World) -> Result<(), Error> {
    a_sleep_ends_at_its_deadline(world);
    a_tick_ends_a_sleep_and_waits_for_the_mask(world);
    a_sleep_that_takes_a_ring_wakes_the_wakers(world);
    a_peers_ring_wakes_every_waker(world)?;
    #[cfg(moc_board = "sifive-u")]
    crate::pdma::a_failed_transfer_ends_and_the_next_one_works(world);
    defmt::info!("passed");
    Ok(())
}

pub fn a_reboot_gives_fresh_statics() {
    static ZEROED: AtomicU32 = AtomicU32::new(0);
    static INITIALISED: AtomicU32 = AtomicU32::new(77);
    assert_eq!((ZEROED.load(SeqCst), INITIALISED.load(SeqCst)), (0, 77));
    count(&ZEROED);
    count(&INITIALISED);
    match moc_rt::boot_count() {
        REBOOTS => defmt::info!("rebooted {} times", REBOOTS),
        // One of them comes from an interrupt handler, as a watchdog's would.
        1 => {
            moc_rt::start_timer(PERIOD, || moc_rt::reboot());
            loop {
                moc_rt::idle();
            }
        }
        _ => moc_rt::reboot(),
    }
}

fn sleep_until(world: &World, deadline: Deadline, is_over: impl Fn() -> bool) -> u32 {
    let (hal, mut sleeps) = (world.kernel().hal(), 0);
    loop {
        hal.arm();
        if is_over() {
            return sleeps;
        }
        hal.sleep(deadline);
        sleeps += 1;
    }
}

fn a_sleep_ends_at_its_deadline(world: &World) {
    let deadline = world.kernel().after(Duration::from_millis(20));
    let sleeps = sleep_until(world, deadline, || deadline.has_passed(world.kernel().hal()));
    // Peers ring a few times as they boot.
    assert!(sleeps as usize <= 50 * world.size(), "{sleeps} sleeps: the core is spinning");
}

fn a_tick_ends_a_sleep_and_waits_for_the_mask(world: &World) {
    let hal = world.kernel().hal();
    let pause = || embedded_hal::delay::DelayNs::delay_ms(&mut ClockDelay(hal), 3);
    moc_rt::start_timer(PERIOD, || count(&TICKS));
    sleep_until(world, Deadline::NEVER, || TICKS.load(SeqCst) >= 5);
    let before = hal.masked(|| {
        let before = TICKS.load(SeqCst);
        pause();
        assert_eq!(TICKS.load(SeqCst), before);
        before
    });
    sleep_until(world, Deadline::NEVER, || TICKS.load(SeqCst) > before);
    moc_rt::stop_timer();
    let last = TICKS.load(SeqCst);
    pause();
    assert_eq!(TICKS.load(SeqCst), last);
}

/// A waker that counts its wakes, and ends an `idle`.
fn waker(wakes: &'static AtomicU32) -> Waker {
    fn wake(wakes: *const ()) {
        // SAFETY: it came from a `&'static AtomicU32`.
        count(unsafe { &*wakes.cast::<AtomicU32>() });
        moc_rt::wake();
    }
    static TABLE: RawWakerVTable =
        RawWakerVTable::new(|wakes| RawWaker::new(wakes, &TABLE), wake, wake, drop);
    // SAFETY: the functions own nothing, and may be called from anywhere.
    unsafe { Waker::new(core::ptr::from_ref(wakes).cast(), &TABLE) }
}

fn idle_until(is_over: impl Fn() -> bool) {
    while !is_over() {
        moc_rt::idle();
    }
}

fn a_sleep_that_takes_a_ring_wakes_the_wakers(world: &World) {
    static WAKES: AtomicU32 = AtomicU32::new(0);
    let hal = world.kernel().hal();
    hal.masked(|| {
        hal.register_waker(&waker(&WAKES));
        hal.arm();
        hal.ring(hal.rank());
        hal.sleep(Deadline::NEVER);
    });
    idle_until(|| WAKES.load(SeqCst) > 0);
}

/// Rank 0 idles with no timer running, and rank 1 rings until it hears that this worked.
fn a_peers_ring_wakes_every_waker(world: &World) -> Result<(), Error> {
    static WAKES: [AtomicU32; 40] = [const { AtomicU32::new(0) }; 40];
    let hal = world.kernel().hal();
    world.barrier(Deadline::NEVER)?;
    match hal.rank() {
        0 => {
            WAKES.iter().for_each(|wakes| hal.register_waker(&waker(wakes)));
            idle_until(|| WAKES.iter().all(|wakes| wakes.load(SeqCst) == 1));
            world.send(Rank::new(1), TAG, &[0u8], Deadline::NEVER)?;
        }
        1 => {
            let soon = || world.kernel().after(Duration::from_millis(5));
            while world.receive(Rank::new(0), TAG, &mut [0u8], soon()).is_err() {
                hal.ring(0);
            }
        }
        _ => {}
    }
    Ok(())
}
