//! The first core's image.
#![no_std]
#![no_main]

use moc_services::{Error, Node};
use product::Settings;

moc_embassy::main!(run, config = Settings);

async fn run(
    world: &'static moc_rt::World<Settings>,
    _: embassy_executor::Spawner,
) -> Result<(), Error> {
    let level = product::supervisor(Node::new(world), moc_rt::Cores).await?;
    defmt::info!("the level is {}", level);
    Ok(())
}
