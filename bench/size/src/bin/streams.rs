//! Both ends of a stream.
#![no_std]
#![no_main]

use core::hint::black_box;

use moc_kernel::Deadline;
use moc_services::{Error, Node, Plain, Reserve, ServicesOnly, WhenSlow};

moc_kernel::config!(struct Config: ServicesOnly<2> { ANNEX: 640 });
moc_size::entry!(Config, run);

fn run(world: &World) -> Result<(), Error> {
    let (node, deadline) = (Node::new(world), black_box(Deadline::NEVER));
    let stream = node.stream("down", Reserve(4), WhenSlow::Wait)?;
    let mut listener = node.listener::<Plain<[u32; 2]>>("up")?;
    stream.publish(&black_box(Plain([0u32; 2])), deadline)?;
    black_box(listener.next(deadline)?);
    Ok(())
}
