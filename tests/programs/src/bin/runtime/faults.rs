//! The ways in which a rank can end badly.

use core::hint::black_box;
use core::time::Duration;

use moc_hal::{Doorbell, Hal};
use moc_kernel::{Deadline, Error, Rank};
use moc_rt::World;

use crate::TAG;

pub fn commit(world: &World, fault: &str) -> Result<(), Error> {
    defmt::warn!("about to {}", fault);
    match fault {
        "exit" => moc_rt::exit(7),
        "abort" => moc_rt::abort(9),
        "panic" => panic!("on purpose, with {}", black_box(42)),
        "hang" => hang(world),
        "fail" => {
            let soon = world.kernel().after(Duration::from_millis(1));
            world.receive(Rank::new(0), TAG, &mut [0u8], soon)?;
        }
        "overflow" => defmt::info!("{}", recurse(0)),
        // SAFETY: it is not sound, and the board is to stop it before it has any effect.
        "scribble" => unsafe { (black_box(c"constant").as_ptr() as *mut u8).write_volatile(0) },
        "trespass" => {
            let neighbour = world.kernel().hal().window(2).base;
            // SAFETY: where the board does not stop it, it reads a word of a window.
            defmt::info!("read {}", unsafe { (neighbour as *const u32).read_volatile() });
        }
        _ => panic!("no such fault"),
    }
    Ok(())
}

pub fn hang(world: &World) -> ! {
    loop {
        world.kernel().hal().sleep(Deadline::NEVER);
    }
}

fn recurse(depth: u32) -> u32 {
    let mut frame = [depth; 64];
    if black_box(&mut frame)[0] == u32::MAX { 0 } else { recurse(depth + 1) + black_box(&frame)[1] }
}
