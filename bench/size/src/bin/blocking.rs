//! Start, send, and receive by name and by wildcard. The compiler knows none of the arguments.
#![no_std]
#![no_main]

use core::hint::black_box;

use moc_kernel::{Any, Deadline, Error, Rank, Tag};

moc_size::entry!(moc_size::Preset, run);

fn run(world: &World) -> Result<(), Error> {
    let (peer, tag, deadline) = black_box((Rank::new(0), Tag::new(0), Deadline::NEVER));
    let buffer: &mut [u8] = black_box(&mut []);
    world.send(peer, tag, buffer, deadline)?;
    black_box(world.receive(peer, tag, buffer, deadline)?);
    black_box(world.receive(Any, Any, buffer, deadline)?);
    Ok(())
}
