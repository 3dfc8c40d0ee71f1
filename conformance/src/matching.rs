//! MPI's matching rules.

use moc_hal::Hal;
use moc_kernel::{Any, Communicator, Config, Error, Rank, Tag};

use crate::{NEVER, Outcome, RECEIVER, SENDER, TAG, bytes, each_way, halves, large, pattern, soon};

pub fn send_order<C: Config, H: Hal>(pair: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let buffer = bytes(workspace);
    let [empty, small, medium, long] = each_way::<C>();
    let lens = [long, small, medium, empty];
    // First with every message unexpected and taken by tag, then as they come.
    for (order, waits) in [([0, 1, 2, 3], true), ([1, 3, 0, 2], true), ([0, 1, 2, 3], false)] {
        let by_tag = order[0] != 0;
        let tag = |index: usize| Tag::new(index as u32 % 2);
        if pair.rank() == SENDER {
            let data = pattern::fill(&mut buffer[..long], 3);
            pair.scope(NEVER, |scope| {
                for (index, len) in lens.into_iter().enumerate() {
                    scope.send(RECEIVER, tag(index), &data[..len])?;
                }
                if waits { pair.barrier(NEVER) } else { Ok(()) }
            })?;
        } else {
            if waits {
                pair.barrier(NEVER)?;
            }
            for index in order {
                let status = pair.receive(Any, by_tag.then(|| tag(index)), buffer, NEVER)?;
                assert_eq!(
                    (status.source, status.tag, status.len),
                    (SENDER, tag(index), lens[index])
                );
                pattern::check(&buffer[..status.len], 3);
            }
        }
        crate::settle(pair)?;
    }
    Ok(())
}

pub fn posting_order<C: Config, H: Hal>(pair: &Communicator<C, H>, _: &mut [u32]) -> Outcome {
    let other = Tag::new(2);
    if pair.rank() == SENDER {
        pair.barrier(NEVER)?;
        for (value, tag) in [TAG, TAG, other, TAG].into_iter().enumerate() {
            pair.send(RECEIVER, tag, &[value as u32], NEVER)?;
        }
        return Ok(());
    }
    let mut values = [[9u32]; 4];
    let [first, second, third, fourth] = &mut values;
    pair.scope(NEVER, |scope| {
        scope.receive(SENDER, other, first)?;
        scope.receive(Any, Any, second)?;
        scope.receive(SENDER, TAG, third)?;
        scope.receive(Any, TAG, fourth)?;
        pair.barrier(NEVER)
    })?;
    assert_eq!(values, [[2], [0], [1], [3]]);
    Ok(())
}

pub fn probing<C: Config, H: Hal>(pair: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let buffer = bytes(workspace);
    assert_eq!(pair.try_probe(Any, Any), Ok(None));
    assert_eq!(pair.try_receive(Any, Any, buffer), Ok(None));
    pair.barrier(NEVER)?;
    for len in each_way::<C>() {
        if pair.rank() == SENDER {
            pair.send(RECEIVER, TAG, pattern::fill(&mut buffer[..len], len), NEVER)?;
            continue;
        }
        let status = pair.probe(Any, Any, NEVER)?;
        assert_eq!((status.source, status.tag, status.len), (SENDER, TAG, len));
        assert_eq!(pair.try_probe(SENDER, TAG), Ok(Some(status)));
        assert_eq!(pair.try_probe(SENDER, Tag::new(2)), Ok(None));
        match pair.try_receive(SENDER, TAG, buffer) {
            Err(Error::InPieces) => {
                assert_eq!(pair.receive(SENDER, TAG, buffer, NEVER), Ok(status))
            }
            taken => assert_eq!(taken, Ok(Some(status))),
        }
        pattern::check(&buffer[..len], len);
    }
    Ok(())
}

pub fn fairness<C: Config, H: Hal>(world: &Communicator<C, H>, _: &mut [u32]) -> Outcome {
    const EACH: u32 = 3;
    let server = Rank::new(0);
    if world.rank() != server {
        return world.scope(NEVER, |scope| {
            for value in const { &[[0u32], [1], [2]] } {
                scope.send(server, TAG, value)?;
            }
            scope.send(server, Tag::new(2), &[0u8; 0])?;
            Ok(())
        });
    }
    for peer in world.ranks().skip(1) {
        world.receive(peer, Tag::new(2), &mut [0u8; 0], NEVER)?;
    }
    for round in 0..EACH {
        let mut served = 0u32;
        for _ in 1..world.size() {
            let mut value = [0u32];
            served |= 1 << world.receive(Any, TAG, &mut value, NEVER)?.source.index();
            assert_eq!(value, [round], "a peer was served twice in one round");
        }
        assert_eq!(served.count_ones() as usize, world.size() - 1);
    }
    Ok(())
}

pub fn internal_traffic<C: Config, H: Hal>(
    world: &Communicator<C, H>,
    workspace: &mut [u32],
) -> Outcome {
    let (shared, into) = halves(workspace);
    world.scope(NEVER, |scope| {
        let anything = scope.receive(Any, Any, into)?;
        world.broadcast(Rank::new(0), &mut shared[..large::<C>()], NEVER)?;
        world.barrier(NEVER)?;
        assert_eq!(anything.wait(soon(world)).err().map(Error::from), Some(Error::TimedOut));
        Ok(())
    })
}
