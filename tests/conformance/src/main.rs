//! Runs the conformance checks on any board. An argument picks the checks whose names contain it.
#![no_std]
#![no_main]

use moc_kernel::Error;

moc_rt::main!(run);

fn run(world: &'static moc_rt::World) -> Result<(), Error> {
    // On the stack, which every board lets peers fetch from.
    let mut workspace = [0; moc_conformance::WORKSPACE_WORDS];
    let (filter, mut count) = (moc_rt::args().next().unwrap_or(""), 0);
    moc_conformance::run(world, &mut workspace, &mut |name| {
        let chosen = name.contains(filter);
        count += u32::from(chosen);
        if chosen && world.rank().index() == 0 {
            defmt::info!("checking that {=str}", name);
        }
        chosen
    })?;
    assert!(count > 0, "no check's name contains \"{filter}\"");
    if world.rank().index() == 0 {
        defmt::info!("all {} checks passed on {} ranks", count, world.size());
    }
    Ok(())
}
