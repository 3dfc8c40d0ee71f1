//! Both ends of a log of 512 bytes, without `defmt` itself.
#![no_std]
#![no_main]

use core::hint::black_box;

use moc_kernel::Deadline;
use moc_services::{Error, Node, ServicesOnly};

moc_kernel::config!(struct Config: ServicesOnly<2> { ANNEX: 1088 });
moc_size::entry!(Config, run);

fn run(world: &World) -> Result<(), Error> {
    let (node, deadline) = (Node::new(world), black_box(Deadline::NEVER));
    let (writer, reader) = (node.log_writer(512)?, node.log_reader()?);
    writer.write(black_box(&[]), black_box(true));
    reader.forward(deadline, |rank, frame, dropped| _ = black_box((rank, frame, dropped)))?;
    Ok(())
}
