//! Both ends of a channel, a call and a latest value, and supervision.
#![no_std]
#![no_main]

use core::hint::black_box;
use core::time::Duration;

use moc_kernel::Deadline;
use moc_services::{Error, Node, Plain, Reserve, Services, WhenFull, endpoint};

moc_size::entry!(Services<2>, run);

endpoint!(Motor: u32 => u32);

fn run(world: &World) -> Result<(), Error> {
    let (node, deadline) = (Node::new(world), black_box(Deadline::NEVER));
    node.sender("down", Reserve(4), WhenFull::Wait)?
        .send(&black_box(Plain([0u32; 2])), deadline)?;
    black_box(node.receiver::<Plain<[u32; 2]>>("up")?.receive(deadline)?);
    black_box(node.client::<Motor>()?.call(&black_box(0), deadline)?);
    let (request, caller) = node.server::<Motor>()?.next(deadline)?;
    caller.reply(&black_box(request));
    node.publisher("speed")?.publish(&black_box(0u32))?;
    black_box(node.subscriber::<u32>("speed")?.latest()?.value);
    node.beat();
    black_box(node.watch().with_heartbeats(black_box(Duration::ZERO)).next(deadline)?);
    Ok(())
}
