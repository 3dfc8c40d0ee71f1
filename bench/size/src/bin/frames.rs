//! Frames each way, with room for two of 1,920 bytes.
#![no_std]
#![no_main]

use core::hint::black_box;

use moc_kernel::Deadline;
use moc_services::{Error, Node, Reserve, ServicesOnly};

moc_kernel::config!(struct Config: ServicesOnly<2> { ANNEX: 576, FRAMES: 3840 });
moc_size::entry!(Config, run);

fn run(world: &World) -> Result<(), Error> {
    let (node, deadline) = (Node::new(world), black_box(Deadline::NEVER));
    let sender = node.frame_sender::<i16>("down", Reserve(2), 960)?;
    let receiver = node.frame_receiver::<i16>("up")?;
    let mut frame = sender.reserve(960, deadline)?;
    black_box(&mut *frame);
    frame.send(deadline)?;
    black_box(&*receiver.receive(deadline)?);
    Ok(())
}
