//! A channel each way, and nothing else.
#![no_std]
#![no_main]

use core::hint::black_box;

use moc_kernel::Deadline;
use moc_services::{Error, Node, Plain, Reserve, ServicesOnly, WhenFull};

// The annex has just the room that the two ends take.
moc_kernel::config!(struct Config: ServicesOnly<2> { ANNEX: 384 });
moc_size::entry!(Config, run);

type Message = Plain<[u32; 2]>;

fn run(world: &World) -> Result<(), Error> {
    let (node, deadline) = (Node::new(world), black_box(Deadline::NEVER));
    let sender = node.sender::<Message>("down", Reserve(4), WhenFull::Wait)?;
    let receiver = node.receiver::<Message>("up")?;
    sender.send(&black_box(Plain([0; 2])), deadline)?;
    black_box(receiver.receive(deadline)?);
    Ok(())
}
