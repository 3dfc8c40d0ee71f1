//! Rank 1 at power-on: it sends the supervisor an image, as a network core might, and ends.
#![no_std]
#![no_main]

use moc_kernel::{Deadline, Error, Rank};
use spawn::{IMAGE, World};

moc_rt::main!(run, config = spawn::Config);

fn run(world: &World) -> Result<(), Error> {
    let image = moc_services::find_image(moc_rt::images(), "doubler", world.rank()).unwrap();
    world.send(Rank::new(0), IMAGE, image, Deadline::NEVER)
}
