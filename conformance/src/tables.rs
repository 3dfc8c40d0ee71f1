//! Every table, used up: the error names it, nothing else is held up, and it recovers.

use moc_hal::Hal;
use moc_kernel::{Any, Capacity, Communicator, Config, Error, Rank, Table, Tag};

use crate::{NEVER, Outcome, RECEIVER, SENDER, TAG, bytes, inline, large, pattern, soon};

/// Calls `attempt` with rising numbers until it fails, and gives the count and the error.
fn exhaust(mut attempt: impl FnMut(u32) -> Outcome) -> (u32, Error) {
    (0..).find_map(|count| attempt(count).err().map(|error| (count, error))).expect("it ends")
}

/// How many sends that must be copied a peer can leave unreceived.
fn most_copied<C: Config>() -> u32 {
    C::Ids::N as u32 - 2
}

/// Tells the receiver a count, by a collective, which a full share must not stop.
fn share<C: Config, H: Hal>(pair: &Communicator<C, H>, count: u32) -> Result<u32, Error> {
    let mut count = [count];
    pair.broadcast(SENDER, &mut count, NEVER).map(|()| count[0])
}

pub fn envelopes<C: Config, H: Hal>(world: &Communicator<C, H>, _: &mut [u32]) -> Outcome {
    // Only a rank's own messages are sure not to be received meanwhile.
    let me = world.rank();
    let (count, error) = exhaust(|count| world.try_send(me, TAG, &[count]));
    assert_eq!((count, error), (most_copied::<C>(), Error::Full(Table::Ids)));
    let mut value = [0u32];
    for expected in 0..count {
        world.receive(me, TAG, &mut value, NEVER)?;
        assert_eq!(value, [expected]);
    }
    assert_eq!(world.try_receive(me, Any, &mut value), Ok(None), "a refused message arrived");
    // Many laps of the queue with a receiver that lags: the sender sleeps, and is woken.
    for count in 0..600 {
        if me == SENDER {
            world.send(RECEIVER, TAG, &[count], NEVER)?;
        } else {
            world.receive(SENDER, TAG, &mut value, NEVER)?;
            assert_eq!(value, [count]);
        }
    }
    Ok(())
}

pub fn ids<C: Config, H: Hal>(pair: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let buffer = &mut bytes(workspace)[..large::<C>()];
    if pair.rank() == RECEIVER {
        for tag in (0..share(pair, 0)?).rev() {
            pair.receive(SENDER, Tag::new(tag), buffer, NEVER)?;
            pattern::check(buffer, 6);
        }
        return Ok(());
    }
    let data = pattern::fill(buffer, 6);
    pair.scope(NEVER, |scope| {
        let full = exhaust(|tag| Ok(scope.send(RECEIVER, Tag::new(tag), data).map(drop)?));
        assert_eq!(full, (C::Ids::N as u32 - 1, Error::Full(Table::Ids)));
        assert_eq!(pair.send(RECEIVER, TAG, data, soon(pair)), Err(Error::TimedOut));
        share(pair, full.0).map(drop)
    })
}

pub fn unmatched<C: Config, H: Hal>(pair: &Communicator<C, H>, _: &mut [u32]) -> Outcome {
    let (last, mut value) = (Tag::new(2), [0u32]);
    if pair.rank() == RECEIVER {
        pair.receive(SENDER, last, &mut value, NEVER)?;
        for expected in 0..value[0] {
            pair.receive(SENDER, TAG, &mut value, NEVER)?;
            assert_eq!(value, [expected]);
        }
        return Ok(());
    }
    // Copies leave an ID for a send that can wait for its receiver.
    let patient = |count| if count < most_copied::<C>() { NEVER } else { soon(pair) };
    let (count, error) =
        exhaust(|count| pair.send_buffered(RECEIVER, TAG, &[count], patient(count)));
    assert_eq!((count, error), (most_copied::<C>(), Error::TimedOut));
    pair.send(RECEIVER, last, &[count], NEVER)
}

pub fn receives<C: Config, H: Hal>(pair: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let most = C::Receives::N as u32 - 1;
    if pair.rank() == SENDER {
        share(pair, most)?;
        return (0..most).try_for_each(|count| pair.send(RECEIVER, TAG, &[count as u8], NEVER));
    }
    let values = &mut bytes(workspace)[..=most as usize];
    let mut places = values.chunks_mut(1);
    pair.scope(NEVER, |scope| {
        let full =
            exhaust(|_| Ok(scope.receive(Any, TAG, places.next().expect("a spare")).map(drop)?));
        assert_eq!(full, (most, Error::Full(Table::Receives)));
        share(pair, 0).map(drop)
    })?;
    assert!((0..most).all(|count| values[count as usize] == count as u8));
    Ok(())
}

pub fn arena<C: Config, H: Hal>(pair: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let buffer = bytes(workspace);
    let buffer = &mut buffer[..(C::ARENA / 5).clamp(inline::<C>() + 1, 16_000)];
    for _ in 0..2 {
        if pair.rank() == RECEIVER {
            for seed in 0..share(pair, 0)? {
                pair.receive(SENDER, TAG, buffer, NEVER)?;
                pattern::check(buffer, seed as usize);
            }
        } else {
            let (count, error) =
                exhaust(|seed| pair.try_send(RECEIVER, TAG, pattern::fill(buffer, seed as usize)));
            assert_eq!((count > 0, error), (true, Error::Full(Table::Arena)));
            share(pair, count)?;
        }
        crate::settle(pair)?;
    }
    Ok(())
}

pub fn other_peers<C: Config, H: Hal>(
    world: &Communicator<C, H>,
    workspace: &mut [u32],
) -> Outcome {
    let (buffer, third) = (&mut bytes(workspace)[..large::<C>()], Rank::new(2));
    if world.size() < 3 {
        return Ok(());
    }
    if world.rank() == SENDER {
        let data = pattern::fill(buffer, 2);
        // The scope fails on purpose, which withdraws the sends.
        let ended = world.scope(NEVER, |scope| {
            let (_, full) = exhaust(|_| Ok(scope.send(RECEIVER, TAG, data).map(drop)?));
            world.send(third, TAG, data, NEVER)?;
            world.barrier(NEVER).and(Err::<(), _>(full))
        });
        assert_eq!(ended, Err(Error::Full(Table::Ids)));
    } else {
        if world.rank() == third {
            world.receive(SENDER, TAG, buffer, NEVER)?;
            pattern::check(buffer, 2);
        }
        world.barrier(NEVER)?;
    }
    world.barrier(NEVER)?;
    assert_eq!(world.try_probe(Any, Any), Ok(None));
    Ok(())
}
