//! A wait for a crash, and a fault's report. A panic's adds `core::fmt`.
#![no_std]
#![no_main]

use core::hint::black_box;

use moc_kernel::Deadline;
use moc_services::{Error, Node, Registers, ServicesOnly};

moc_kernel::config!(struct Config: ServicesOnly<2> { ANNEX: 320 });
moc_size::entry!(Config, run);

fn run(world: &World) -> Result<(), Error> {
    let (node, deadline) = (Node::new(world), black_box(Deadline::NEVER));
    black_box(node.crashes().next(deadline)?);
    // SAFETY: the image is only measured.
    unsafe { node.for_handler().report_fault("trap", black_box(Registers::default())) };
    Ok(())
}
