//! Runs the conformance checks on any board. An argument picks the checks whose names contain it.
#![no_std]
#![no_main]

use core::time::Duration;

use moc_conformance::Handler;
use moc_kernel::{Error, Outbox};
use moc_rt::{DefaultConfig, Hal};
use static_cell::ConstStaticCell;

moc_rt::main!(run);

/// A local store has no room for the last threshold, 64 KiB, beside this program's code.
const WORDS: usize =
    if cfg!(moc_board = "sifive-u") { 4 * 1024 } else { moc_conformance::WORKSPACE_WORDS };

fn run(world: &'static moc_rt::World) -> Result<(), Error> {
    // On the stack, which every board lets peers fetch from.
    let mut workspace = [0; WORDS];
    let (filter, mut count) = (moc_rt::args().next().unwrap_or(""), 0);
    let mut choose = |name: &'static str| {
        let chosen = name.contains(filter);
        count += u32::from(chosen);
        if chosen && world.rank().index() == 0 {
            defmt::info!("checking that {=str}", name);
        }
        chosen
    };
    moc_conformance::run(world, &mut workspace, &mut choose)?;
    if choose("an interrupt handler sends while the kernel is busy") {
        interrupts(world, &mut workspace)?;
    }
    assert!(count > 0, "no check's name contains \"{filter}\"");
    if world.rank().index() == 0 {
        defmt::info!("all {} checks passed on {} ranks", count, world.size());
    }
    Ok(())
}

#[allow(unsafe_code)]
fn interrupts(world: &'static moc_rt::World, workspace: &mut [u32]) -> Result<(), Error> {
    static OUTBOX: ConstStaticCell<Outbox<DefaultConfig, 2>> = ConstStaticCell::new(Outbox::new());
    static mut HANDLER: Option<Handler<DefaultConfig, Hal>> = None;
    fn tick() {
        let handler = &raw const HANDLER;
        // SAFETY: it changes only while the timer is stopped.
        unsafe { &*handler }.iter().for_each(Handler::tick);
    }
    moc_conformance::run_interrupts(world, workspace, OUTBOX.take(), &mut |handler| {
        moc_rt::stop_timer();
        if handler.is_some() {
            // SAFETY: the timer is stopped.
            unsafe { HANDLER = handler };
            moc_rt::start_timer(Duration::from_micros(500), tick);
        }
    })
}
