//! The image that the application upgrades rank 1 to.
#![no_std]
#![no_main]

use {moc_services::Node, motor::control::run};

moc_embassy::main!(async |world, _| run(Node::new(world), 2).await, config = motor::V2);
