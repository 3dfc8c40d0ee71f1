//! Both ends of a long call. The buffer is on the stack.
#![no_std]
#![no_main]

use core::hint::black_box;

use moc_kernel::Deadline;
use moc_services::{Error, Node, ServicesOnly, long_endpoint};

moc_kernel::config!(struct Config: ServicesOnly<2> { ANNEX: 1024 });
moc_size::entry!(Config, run);

long_endpoint!(Upload: &[u8] => u32);

fn run(world: &World) -> Result<(), Error> {
    let (node, deadline) = (Node::new(world), black_box(Deadline::NEVER));
    let (client, mut buffer) = (node.long_client::<Upload>()?, [0; 4096]);
    black_box(client.call(&black_box(&[][..]), deadline)?);
    let mut server = node.long_server::<Upload>(&mut buffer)?;
    let (table, caller) = server.next(deadline)?;
    caller.try_reply(&(black_box(table).len() as u32))?;
    Ok(())
}
