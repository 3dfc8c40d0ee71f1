//! One use of every kind of call, with the default preset.
#![no_std]
#![no_main]

use core::hint::black_box;

use moc_kernel::list::Tile;
use moc_kernel::{Any, Deadline, Error, InPlace, Rank, Standard, Tag, op};

moc_size::entry!(Standard<2>, run);

fn run(world: &World) -> Result<(), Error> {
    let (peer, tag, deadline) = black_box((Rank::new(0), Tag::new(0), Deadline::NEVER));
    let (data, into, counts): (&[u32], &mut [u32], &[usize]) = black_box((&[], &mut [], &[]));
    world.send(peer, tag, data, deadline)?;
    world.send_synchronous(peer, tag, &Tile::new(data, 2, 2, 4)?, deadline)?;
    world.send_buffered(peer, tag, data, deadline)?;
    world.try_send(peer, tag, data)?;
    world.send_in_place(peer, tag, size_of_val(data), deadline, |draft| draft.write(0, data))?;
    world.receive(peer, tag, into, deadline)?;
    world.try_receive(Any, Any, into)?;
    world.receive_in_place(peer, tag, deadline, |view| view.read(0, into))?;
    world.send_receive((peer, tag), data, (Any, Any), into, deadline)?;
    world.probe(Any, Any, deadline)?;
    world.scope(deadline, |scope| {
        scope.receive(peer, tag, into)?.cancel();
        world.wait_any(&[scope.send(peer, tag, data)?], deadline)
    })?;
    embassy_futures::block_on(async {
        world.send_async(peer, tag, data).await?;
        world.receive_async(peer, tag, into).await?;
        world.barrier_async().await
    })?;

    world.barrier(deadline)?;
    world.broadcast(peer, into, deadline)?;
    world.reduce(peer, data, into, op::sum, deadline)?;
    world.all_reduce(InPlace, into, op::sum, deadline)?;
    world.reduce_scatter(data, into, counts, op::sum, deadline)?;
    world.scan(data, into, op::sum, deadline)?;
    world.gather_varying(peer, data, into, counts, deadline)?;
    world.scatter(peer, data, into, deadline)?;
    world.all_gather(data, into, deadline)?;
    world.all_to_all(data, into, deadline)?;
    black_box(world.split(Some(tag.value()), 0, deadline)?);

    let kernel = world.kernel();
    kernel.declare_failed(peer)?;
    kernel.wait_for_peer(peer, deadline)?;
    kernel.acknowledge_restart(peer)?;
    world.recover(deadline)?;
    kernel.flush(deadline)
}
