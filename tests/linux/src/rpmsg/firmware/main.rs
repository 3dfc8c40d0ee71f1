//! Rank 0 serves Linux's checks, and rank 1 squares numbers for it. A failure ends the run.
#![no_std]
#![no_main]

#[allow(unsafe_code)]
mod chip;
mod exchange;
mod neighbour;
mod orders;
mod services;

use moc_rt::World;
use moc_services::Node;

use crate::chip::Settings;

moc_embassy::main!(run, config = Settings);

async fn run(
    world: &'static World<Settings>,
    _: embassy_executor::Spawner,
) -> Result<(), moc_rpmsg::Error> {
    if world.rank() != moc_kernel::Rank::new(0) {
        neighbour::square(Node::new(world));
    }
    let link = chip::link(world.kernel().hal())?;
    orders::serve(&link, world).await
}
