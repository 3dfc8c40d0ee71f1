//! On every rank a timer interrupt sends numbered samples to the next rank, while the main code
//! keeps the kernel busy with large messages to that same rank. All arrive, in order.
#![no_std]
#![no_main]

use core::cell::Cell;
use core::time::Duration;

use critical_section::Mutex;
use moc_kernel::{Deadline, Error, InterruptSender, Outbox, Rank, Table, Tag};
use moc_rt::{DefaultConfig, Hal, World};
use static_cell::ConstStaticCell;

moc_rt::main!(run);

const SAMPLES: u32 = 500;
const SAMPLE: Tag = Tag::new(1);
const BULK: Tag = Tag::new(2);

/// The handler's way into the kernel, whom it sends to, and its next sample.
type Sampler = (InterruptSender<DefaultConfig, Hal, 4>, Rank, u32);
static SAMPLER: Mutex<Cell<Option<Sampler>>> = Mutex::new(Cell::new(None));

fn on_tick() {
    critical_section::with(|section| {
        let sampler = SAMPLER.borrow(section);
        let Some((sender, to, sample @ ..SAMPLES)) = sampler.get() else { return };
        match sender.try_send(to, SAMPLE, &[sample]) {
            Ok(()) => sampler.set(Some((sender, to, sample + 1))),
            // The receiver is behind, so the next tick tries again.
            Err(error) => assert_eq!(error, Error::Full(Table::Outbox)),
        }
    });
}

fn run(world: &'static World) -> Result<(), Error> {
    static OUTBOX: ConstStaticCell<Outbox<DefaultConfig, 4>> = ConstStaticCell::new(Outbox::new());
    let sender = world.interrupt_sender(OUTBOX.take())?;
    let (previous, next) = (world.neighbour(-1), world.neighbour(1));
    critical_section::with(|section| SAMPLER.borrow(section).set(Some((sender, next, 0))));
    moc_rt::start_timer(Duration::from_micros(200), on_tick);

    let (mut sample, mut block) = ([0u32], [0u32; 1024]);
    for expected in 0..SAMPLES {
        let (to, from) = ((next, BULK), (previous, BULK));
        world.send_receive(to, &[expected; 1024], from, &mut block, Deadline::NEVER)?;
        assert_eq!(block, [expected; 1024]);
        world.receive(previous, SAMPLE, &mut sample, Deadline::NEVER)?;
        assert_eq!(sample, [expected]);
    }
    // The next rank may still be waiting for this one's last samples.
    world.barrier(Deadline::NEVER)?;
    moc_rt::stop_timer();
    defmt::info!("received {} samples from an interrupt handler, in order", SAMPLES);
    Ok(())
}
