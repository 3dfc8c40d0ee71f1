//! Rank 1's image at power-on.
#![no_std]
#![no_main]

use {moc_services::Node, motor::control::run};

moc_embassy::main!(async |world, _| run(Node::new(world), 1).await, config = motor::V1);
