//! Every rank runs `run`. Each sends a number to rank 0, which adds them up.
#![cfg_attr(not(test), no_std, no_main)]

use moc_kernel::{Deadline, Error, Rank, Standard, Tag};

/// The sizes of the tables. `Small` is for a chip that is short of RAM.
type Preset = Standard<{ moc_rt::MOST_RANKS }>;

moc_rt::main!(run, config = Preset);

const ROOT: Rank = Rank::new(0);
const NUMBER: Tag = Tag::new(1);

fn run(world: &'static moc_rt::World<Preset>) -> Result<(), Error> {
    let me = world.rank().index() as u32;
    defmt::info!("hello from rank {} of {}", me, world.size());
    if let Some(total) = sum_at_root(world, me * me)? {
        defmt::info!("the squares add up to {}", total);
    }
    Ok(())
}

/// Gives rank 0 the sum of every rank's `number`.
fn sum_at_root(world: &moc_rt::World<Preset>, number: u32) -> Result<Option<u32>, Error> {
    if world.rank() != ROOT {
        world.send(ROOT, NUMBER, &[number], Deadline::NEVER)?;
        return Ok(None);
    }
    let mut total = number;
    for peer in 1..world.size() as u8 {
        let mut heard = [0u32];
        world.receive(Rank::new(peer), NUMBER, &mut heard, Deadline::NEVER)?;
        total += heard[0];
    }
    Ok(Some(total))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_root_gets_the_sum() {
        let sums = moc_host::run_threads_with(3, |world| super::sum_at_root(world, 7).unwrap());
        assert_eq!(sums, [Some(21), None, None]);
    }
}
