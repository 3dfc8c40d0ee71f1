//! Making, freeing and recovering communicators.

use moc_hal::{Hal, MAX_RANKS};
use moc_kernel::{Any, Capacity, Communicator, Config, Error, InPlace, Rank, Table, Tag, op};

use crate::{NEVER, Outcome, TAG, soon};

pub fn bad_arguments<C: Config, H: Hal>(world: &Communicator<C, H>, _: &mut [u32]) -> Outcome {
    let (rank, mut word) = (Rank::new(world.size() as u8), [0u32]);
    let refused = Err(Error::NoSuchRank { rank });
    assert_eq!(world.send(rank, TAG, &word, NEVER), refused);
    assert_eq!(world.receive(rank, TAG, &mut word, NEVER).map(drop), refused);
    assert_eq!(world.broadcast(rank, &mut word, NEVER), refused);
    assert_eq!(world.kernel().peer_state(rank).map(drop), refused);
    assert_eq!(world.all_reduce(&[1u32, 2], &mut word, op::sum, NEVER), Err(Error::Counts));
    assert_eq!(world.all_gather_varying(InPlace, &mut word, &[], NEVER), Err(Error::Counts));
    assert_eq!(world.subgroup(&[], TAG, NEVER).err(), Some(Error::Counts));
    Ok(())
}

pub fn isolation<C: Config, H: Hal>(world: &Communicator<C, H>, _: &mut [u32]) -> Outcome {
    let (library, alone) = (world.duplicate(NEVER)?, world.alone()?);
    assert_eq!((alone.size(), alone.world_rank(alone.rank())), (1, Ok(world.rank())));
    let mut values = [[0u32]; 3];
    let [first, second, third] = &mut values;
    world.scope(NEVER, |scope| {
        scope.send(world.neighbour(1), TAG, &[1u32])?;
        alone.send_receive((alone.rank(), TAG), &[3u32], (Any, Any), third, NEVER)?;
        library.send_receive((world.neighbour(1), TAG), &[2u32], (Any, Any), second, NEVER)?;
        world.receive(Any, Any, first, NEVER)
    })?;
    assert_eq!(values, [[1], [2], [3]]);
    Ok(())
}

pub fn splitting<C: Config, H: Hal>(world: &Communicator<C, H>, _: &mut [u32]) -> Outcome {
    let (me, mut found) = (world.rank().index(), [0u8; MAX_RANKS]);
    // A third of the ranks stay out, and the keys turn the others round.
    let part = world.split((me % 3 != 2).then_some(me as u32 % 3), -(me as i32), NEVER)?;
    let Some(part) = part else {
        assert_eq!(me % 3, 2);
        return Ok(());
    };
    let expected = || world.ranks().rev().filter(|rank| rank.index() % 3 == me % 3);
    part.all_gather(&[me as u8], &mut found[..part.size()], NEVER)?;
    assert!(expected().eq(found[..part.size()].iter().map(|rank| Rank::new(*rank))));
    let status =
        part.send_receive((part.neighbour(1), TAG), &[0u8], (Any, TAG), &mut found, NEVER)?;
    assert_eq!(status.source, part.neighbour(-1));

    let mut members = [Rank::new(0); MAX_RANKS];
    members.iter_mut().zip(expected()).for_each(|(member, rank)| *member = rank);
    let twin = world.subgroup(&members[..part.size()], Tag::new(me as u32 % 3), NEVER)?;
    assert!(part.ranks().all(|rank| twin.world_rank(rank) == part.world_rank(rank)));
    twin.barrier(NEVER)
}

/// Holds communicators until the contexts run out, and gives their number.
#[inline(never)]
fn hoard<C: Config, H: Hal>(world: &Communicator<C, H>) -> usize {
    let mut held = [const { None }; 32];
    held.fill_with(|| world.alone().ok());
    let full = Some(Error::Full(Table::Contexts));
    assert_eq!((world.alone().err(), world.duplicate(NEVER).err()), (full, full));
    held.iter().flatten().count()
}

pub fn reuse<C: Config, H: Hal>(world: &Communicator<C, H>, _: &mut [u32]) -> Outcome {
    if C::ContextWords::N == 1 {
        assert!((29..32).contains(&hoard(world)));
    }
    for _ in 0..if world.size() > 9 { 3 } else { 40 } {
        let passing = world.duplicate(NEVER)?;
        assert_eq!(passing.try_probe(Any, Any), Ok(None), "a context's last user left a message");
        passing.barrier(NEVER)?;
        passing.send_buffered(world.neighbour(1), TAG, &[0u8], NEVER)?;
    }
    drop(world.duplicate(NEVER)?);
    assert_eq!(world.kernel().flush(NEVER), Err(Error::Discarded { peer: world.neighbour(1) }));
    Ok(())
}

pub fn recovery<C: Config, H: Hal>(world: &Communicator<C, H>, _: &mut [u32]) -> Outcome {
    if world.size() < 2 {
        return world.recover(NEVER);
    }
    // The last rank never joins. Rank 0 gives up, and its recovery frees those that wait for ever.
    let (me, mut total) = (world.rank().index(), [1u32]);
    if me == 0 {
        assert_eq!(
            world.all_reduce(InPlace, &mut total, op::sum, soon(world)),
            Err(Error::TimedOut)
        );
        assert_eq!(world.barrier(NEVER), Err(Error::NeedsRecovery));
        world.send(Rank::new(world.size() as u8 - 1), TAG, &total, NEVER)?;
    } else if me + 1 < world.size() {
        assert_eq!(
            world.all_reduce(InPlace, &mut total, op::sum, NEVER),
            Err(Error::NeedsRecovery)
        );
    } else {
        world.receive(Rank::new(0), TAG, &mut total, NEVER)?;
    }
    world.recover(NEVER)?;
    world.all_reduce(&[100u32], &mut total, op::sum, NEVER)?;
    assert_eq!(total, [100 * world.size() as u32]);
    Ok(())
}
