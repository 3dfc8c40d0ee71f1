//! Rank 0 supervises rank 1: it loads a program that comes as a message, resets that when it hangs,
//! and replaces it with one from flash. This is what all the programs share.
#![no_std]

use moc_kernel::{Deadline, Tag};
use moc_services::{Error, Node, Services, endpoint};

/// The kernel's settings.
pub type Config = Services<2>;

/// The communicator of both ranks.
pub type World = moc_rt::World<Config>;

/// A message that is a whole image.
pub const IMAGE: Tag = Tag::new(1);

endpoint! {
    /// What a worker does with a number. It hangs if it gets none.
    pub Work: Option<u32> => u32
}

/// The whole life of a worker.
pub fn work(world: &World, name: &str, function: fn(u32) -> u32) -> Result<(), Error> {
    defmt::info!("the {=str} has started, as boot {}", name, moc_rt::boot_count());
    Node::new(world)
        .server::<Work>()?
        .serve(Deadline::NEVER, |number| number.map_or_else(|| hang(world), function));
    Ok(())
}

fn hang(world: &World) -> ! {
    loop {
        // The simulator gives other cores their turns only at calls on the port.
        core::hint::black_box(moc_hal::Clock::now(world.kernel().hal()));
    }
}
