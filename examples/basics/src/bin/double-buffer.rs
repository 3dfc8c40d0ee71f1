//! Rank 0 offers a signal block by block. Each other rank computes on one block while the next
//! arrives in a second buffer: on a core with a DMA engine, with no help from its CPU.
#![no_std]
#![no_main]

use moc_kernel::{Deadline, Error, Rank, Tag};
use moc_rt::World;

moc_rt::main!(run);

const BLOCKS: usize = 12;
const CONTROL: Rank = Rank::new(0);
const TAG: Tag = Tag::new(1);
const NEVER: Deadline = Deadline::NEVER;

type Block = [u32; 512];

/// Each worker's hash differs, and depends on the order of the samples.
fn hash(worker: Rank, so_far: u32, block: &Block) -> u32 {
    let factor = 31 + 2 * worker.index() as u32;
    block.iter().fold(so_far, |hash, sample| hash.wrapping_mul(factor).wrapping_add(*sample))
}

fn run(world: &'static World) -> Result<(), Error> {
    assert!(world.size() >= 2, "this needs at least two ranks");
    if world.rank() == CONTROL { control(world) } else { work(world) }
}

fn work(world: &World) -> Result<(), Error> {
    let (mut first, mut second) = ([0; 512], [0; 512]);
    let result = world.scope(NEVER, |scope| {
        let (mut full, _) = scope.receive(CONTROL, TAG, &mut first)?.wait(NEVER)?;
        let (mut spare, mut result) = (&mut second, 0);
        for _ in 1..BLOCKS {
            // The block has been offered ahead, so its transfer starts here.
            let filling = scope.receive(CONTROL, TAG, spare)?;
            result = hash(world.rank(), result, full);
            (spare, full) = (full, filling.wait(NEVER)?.0);
        }
        Ok(hash(world.rank(), result, full))
    })?;
    world.send(CONTROL, TAG, &[result], NEVER)
}

fn control(world: &World) -> Result<(), Error> {
    let signal: [Block; BLOCKS] =
        core::array::from_fn(|block| core::array::from_fn(|at| (block * 1000 + at * at) as u32));
    world.scope(NEVER, |scope| {
        for block in &signal {
            world
                .ranks()
                .skip(1)
                .try_for_each(|worker| scope.send(worker, TAG, block).map(drop))?;
        }
        Ok(())
    })?;
    for worker in world.ranks().skip(1) {
        let mut result = [0];
        world.receive(worker, TAG, &mut result, NEVER)?;
        assert_eq!(result, [signal.iter().fold(0, |so_far, block| hash(worker, so_far, block))]);
    }
    defmt::info!("{} workers each hashed {} blocks correctly", world.size() - 1, BLOCKS);
    Ok(())
}
