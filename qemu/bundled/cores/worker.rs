//! A further core's image.
#![no_std]
#![no_main]

use moc_services::Node;

moc_embassy::main!(
    async |world, _| product::worker(Node::new(world)).await,
    config = product::Settings
);
