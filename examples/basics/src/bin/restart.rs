//! The last rank streams blocks down a chain of the others, until its watchdog reboots it in the
//! middle of a send. That happens 100 times. No block arrives torn or from an earlier boot, the
//! chain loses none, and the world's collectives recover each time.
#![no_std]
#![no_main]

use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use core::time::Duration;

use moc_kernel::{Deadline, Error, InPlace, PeerState, Rank, Tag, op};
use moc_rt::World;

moc_rt::main!(run);

const REBOOTS: u32 = 100;
const WORDS: usize = 2048;
const TAG: Tag = Tag::new(1);
const NEVER: Deadline = Deadline::NEVER;

fn run(world: &'static World) -> Result<(), Error> {
    assert!(world.size() >= 2, "this needs at least two ranks");
    let worker = Rank::new(world.size() as u8 - 1);
    if world.rank() == worker { work(world, moc_rt::boot_count()) } else { relay(world, worker) }
}

fn work(world: &World, boot: u32) -> Result<(), Error> {
    static SENDING: AtomicBool = AtomicBool::new(false);
    if boot > 0 {
        world.recover(NEVER)?;
        world.all_reduce(InPlace, &mut [0u32; 2], op::max, NEVER)?;
    }
    for count in (0..).take_while(|_| boot < REBOOTS) {
        let block = [[boot, count]; WORDS / 2];
        SENDING.store(true, SeqCst);
        world.send(world.neighbour(1), TAG, &block, NEVER)?;
        SENDING.store(false, SeqCst);
        if count == 0 {
            // Once the first block has been down the chain, every rank has left the collective.
            world.receive(world.neighbour(-1), TAG, &mut [0u8; 0], NEVER)?;
            let watchdog = || _ = SENDING.load(SeqCst).then(|| moc_rt::reboot());
            moc_rt::start_timer(Duration::from_micros(500 + 13 * u64::from(boot)), watchdog);
        }
    }
    Ok(())
}

fn relay(world: &World, worker: Rank) -> Result<(), Error> {
    let (previous, next, kernel) = (world.neighbour(-1), world.neighbour(1), world.kernel());
    let (mut block, mut total) = ([[0u32; 2]; WORDS / 2], 0);
    for boot in 0..REBOOTS {
        let mut count = 0u32;
        loop {
            match world.receive(previous, TAG, &mut block, NEVER) {
                Err(Error::PeerRestarted { peer }) if peer == worker => break,
                received if received?.len == 0 => break,
                _ => assert!(block.iter().all(|stamp| *stamp == [boot, count])),
            }
            if next != worker {
                world.send(next, TAG, &block, NEVER)?;
            } else if count == 0 {
                world.send(worker, TAG, &[0u8; 0], NEVER)?;
            }
            count += 1;
        }
        if next != worker {
            world.send(next, TAG, &[0u8; 0], NEVER)?;
        }

        assert!(matches!(kernel.wait_for_peer(worker, NEVER)?, PeerState::Restarted { .. }));
        kernel.acknowledge_restart(worker)?;
        world.recover(NEVER)?;
        let mut extremes = [count, !count];
        world.all_reduce(InPlace, &mut extremes, op::max, NEVER)?;
        assert_eq!(extremes, [count, !count], "the chain lost a block");
        total += count;
    }
    defmt::info!("got {} whole blocks through {} reboots of the worker", total, REBOOTS);
    Ok(())
}
