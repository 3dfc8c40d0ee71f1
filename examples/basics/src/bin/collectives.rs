//! All ranks sort numbers together: each takes one range of values, and gets its numbers from all.
#![no_std]
#![no_main]

use moc_kernel::{Deadline, Error, InPlace, Rank, op};
use moc_rt::MOST_RANKS;

moc_rt::main!(run);

const EACH: usize = 100;
const ROOT: Rank = Rank::new(0);
const NEVER: Deadline = Deadline::NEVER;

fn run(world: &'static moc_rt::World) -> Result<(), Error> {
    let (me, size) = (world.rank().index(), world.size());
    let total = EACH * size;

    // The root deals out a shuffle of 0..total: a step that is a large prime meets each once.
    let mut all = [0u32; EACH * MOST_RANKS];
    let (all, mut dealt) = (&mut all[..total], [0u32; EACH]);
    if world.rank() == ROOT {
        all.iter_mut().enumerate().for_each(|(at, number)| *number = (at * 7919 % total) as u32);
    }
    world.scatter(ROOT, all, &mut dealt, NEVER)?;

    let mut greatest = [dealt.iter().copied().fold(0, u32::max)];
    world.all_reduce(InPlace, &mut greatest, op::max, NEVER)?;
    let range = greatest[0] as usize / size + 1;

    // Ranks tell each other how many numbers are coming, and then send them.
    dealt.sort_unstable();
    let (mut giving, mut getting, mut mine) = ([0; MOST_RANKS], [0; MOST_RANKS], [0u32; EACH]);
    let (giving, getting) = (&mut giving[..size], &mut getting[..size]);
    dealt.iter().for_each(|number| giving[*number as usize / range] += 1);
    world.all_to_all(&*giving, getting, NEVER)?;
    world.all_to_all_varying(&dealt, giving, &mut mine, getting, NEVER)?;
    mine.sort_unstable();

    let mut below = [0];
    world.exclusive_scan(&[mine.len() as u32], &mut below, op::sum, NEVER)?;
    assert_eq!(mine[0], below[0], "the lower ranks hold all the lesser numbers");

    world.all_gather(&mine, all, NEVER)?;
    assert!(all.iter().copied().eq(0..total as u32));
    defmt::info!("rank {} sorted {} to {} of {}", me, mine[0], mine[EACH - 1], total);
    Ok(())
}
