//! Repeats the collective that the first argument names, and reports the instructions of all ranks.
#![no_std]
#![no_main]

use moc_bench::pair::NEVER;
use moc_bench::{count, report};
use moc_kernel::{Error, InPlace, Rank, op};

moc_rt::main!(run);

fn run(world: &'static moc_rt::World) -> Result<(), Error> {
    let mut arguments = moc_rt::args();
    let name = arguments.next().expect("a collective's name");
    let repeats: usize = arguments.next().and_then(|text| text.parse().ok()).expect("a count");
    let (root, size) = (Rank::new(0), world.size());
    let (mut own, mut all, mut long) = ([1u32; 2], [1u32; 64], [1u32; 16 * 1024]);
    let all = &mut all[..2 * size];
    let mut once = || match name {
        "barrier" => world.barrier(NEVER),
        "broadcast" => world.broadcast(root, &mut own, NEVER),
        "reduce" => world.reduce(root, InPlace, &mut own, op::sum, NEVER),
        "all_reduce" => world.all_reduce(InPlace, &mut own, op::sum, NEVER),
        "scan" => world.scan(InPlace, &mut own, op::sum, NEVER),
        "exclusive_scan" => world.exclusive_scan(InPlace, &mut own, op::sum, NEVER),
        "reduce_scatter" => world.reduce_scatter(InPlace, all, &[2; 32][..size], op::sum, NEVER),
        "gather" => world.gather(root, &own, all, NEVER),
        "scatter" => world.scatter(root, all, &mut own, NEVER),
        "all_gather" => world.all_gather(InPlace, all, NEVER),
        "all_to_all" => world.all_to_all(InPlace, all, NEVER),
        "broadcast_65536" => world.broadcast(root, &mut long, NEVER),
        "all_reduce_65536" => world.all_reduce(InPlace, &mut long, op::sum, NEVER),
        _ => panic!("there is no collective called {name}"),
    };
    world.barrier(NEVER)?;
    let mut result = Ok(());
    let instructions =
        count(|| result = (0..repeats).try_for_each(|_| once()).and(world.barrier(NEVER)));
    if world.rank() == root {
        report(format_args!("instructions"), instructions);
    }
    // Nobody's exit may fall into the count.
    result.and(world.barrier(NEVER))
}
