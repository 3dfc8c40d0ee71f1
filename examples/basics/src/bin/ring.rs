//! A token goes round all the ranks, and each adds one to it. The argument is the number of laps.
#![no_std]
#![no_main]

use moc_kernel::{Deadline, Error, Tag};

moc_rt::main!(run);

const TOKEN: Tag = Tag::new(1);

fn run(world: &'static moc_rt::World) -> Result<(), Error> {
    let laps = moc_rt::args().next().map_or(Ok(100), str::parse::<u32>);
    let laps = laps.expect("the argument is a number of laps");
    let (me, size) = (world.rank().index(), world.size());
    let (previous, next) = (world.neighbour(-1), world.neighbour(1));

    let mut token = [0u64];
    for lap in 0..u64::from(laps) {
        if me != 0 {
            world.receive(previous, TOKEN, &mut token, Deadline::NEVER)?;
        }
        assert_eq!(token[0], lap * size as u64 + me as u64);
        world.send(next, TOKEN, &[token[0] + 1], Deadline::NEVER)?;
        if me == 0 {
            world.receive(previous, TOKEN, &mut token, Deadline::NEVER)?;
        }
    }
    defmt::info!("passed the token on {} times, and last saw {}", laps, token[0]);
    Ok(())
}
