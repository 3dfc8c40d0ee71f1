//! Sends, receives, streams and collectives as futures.

use core::pin::pin;
use core::task::Poll;

use embassy_futures::join::{join, join3};
use embassy_futures::poll_once;
use moc_hal::Hal;
use moc_kernel::list::Gather;
use moc_kernel::{Any, Capacity, Communicator, Config, Error, InPlace, Rank, Tag, op};

use crate::executor::block_on;
use crate::{NEVER, Outcome, RECEIVER, SENDER, TAG, bytes, each_way, halves, large, pattern};

const OTHER: Tag = Tag::new(2);

pub fn several_at_once<C: Config, H: Hal>(
    pair: &Communicator<C, H>,
    workspace: &mut [u32],
) -> Outcome {
    let (peer, (out, into)) = (pair.neighbour(1), halves(workspace));
    let (first, second) = into.split_at_mut(into.len() / 2);
    for len in each_way::<C>() {
        let data = pattern::fill(&mut out[..len], len);
        let sends = join(pair.send_async(peer, OTHER, data), pair.send_async(peer, TAG, data));
        let all = join3(
            pair.receive_async(peer, TAG, first),
            sends,
            pair.receive_async(Any, OTHER, second),
        );
        let (one, sent, two) = block_on(pair.kernel().hal(), all);
        sent.0.and(sent.1)?;
        assert_eq!((one?.len, two?.len), (len, len));
        pattern::check(&first[..len], len);
        pattern::check(&second[..len], len);
    }
    // From a blocking send, a future fetches directly.
    let len = large::<C>();
    if pair.rank() == SENDER {
        return pair.send(peer, TAG, pattern::fill(&mut out[..len], 1), NEVER);
    }
    block_on(pair.kernel().hal(), pair.receive_async(peer, TAG, first))?;
    pattern::check(&first[..len], 1);
    Ok(())
}

pub fn dropped_receive<C: Config, H: Hal>(
    pair: &Communicator<C, H>,
    workspace: &mut [u32],
) -> Outcome {
    let buffer = bytes(workspace);
    // More rounds than there are receives, so that a leak would show.
    for (seed, len) in
        each_way::<C>().into_iter().cycle().take(C::Receives::N.min(40) + 1).enumerate()
    {
        if pair.rank() == SENDER {
            pair.barrier(NEVER)?;
            let data = Gather::new([pattern::fill(&mut buffer[..len], seed)]);
            pair.scope(NEVER, |scope| {
                scope.send(RECEIVER, TAG, &data)?;
                pair.barrier(NEVER)
            })?;
            continue;
        }
        let early = {
            let mut receive = pin!(pair.receive_async(SENDER, TAG, buffer));
            assert!(poll_once(receive.as_mut()).is_pending());
            pair.barrier(NEVER)?;
            // By now it has its message. A long one is also left half fetched.
            pair.barrier(NEVER)?;
            if len == large::<C>() { poll_once(receive) } else { Poll::Pending }
        };
        let status = match early {
            Poll::Ready(status) => status?,
            Poll::Pending => pair.receive(SENDER, TAG, buffer, NEVER)?,
        };
        assert_eq!(status.len, len);
        pattern::check(&buffer[..len], seed);
    }
    Ok(())
}

pub fn dropped_send<C: Config, H: Hal>(
    pair: &Communicator<C, H>,
    workspace: &mut [u32],
) -> Outcome {
    let buffer = bytes(workspace);
    for round in 0..C::Ids::N.min(20) + 1 {
        for len in each_way::<C>() {
            if pair.rank() == SENDER {
                {
                    let mut send = pin!(pair.send_async(
                        RECEIVER,
                        TAG,
                        pattern::fill(&mut buffer[..len], round)
                    ));
                    let _ = (0..=round % 4).any(|_| poll_once(send.as_mut()).is_ready());
                }
                buffer[..len].fill(0);
                pair.send_synchronous(RECEIVER, OTHER, &[0u8; 0], NEVER)?;
                continue;
            }
            loop {
                match pair.receive(SENDER, Any, buffer, NEVER) {
                    Ok(status) if status.tag == OTHER => break,
                    Ok(status) => {
                        assert_eq!(status.len, len);
                        pattern::check(&buffer[..len], round);
                    }
                    Err(error) => assert!(matches!(error, Error::Withdrawn { .. }), "{error}"),
                }
            }
        }
    }
    Ok(())
}

pub fn idle_future<C: Config, H: Hal>(pair: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let (hal, len) = (pair.kernel().hal(), large::<C>());
    let (first, second) = halves(workspace);
    let (first, second) = (&mut first[..len], &mut second[..len]);
    // Both ends leave the first transfer unpolled while the second goes in chunks, blocking or not.
    for blocking in [true, false] {
        if pair.rank() == SENDER {
            let mut idle = pin!(pair.send_async(RECEIVER, TAG, pattern::fill(first, 1)));
            assert!(poll_once(idle.as_mut()).is_pending());
            pair.barrier(NEVER)?;
            pair.barrier(NEVER)?;
            let data = Gather::new([pattern::fill(second, 2)]);
            match blocking {
                true => pair.send(RECEIVER, OTHER, &data, NEVER)?,
                false => block_on(hal, pair.send_async(RECEIVER, OTHER, &data))?,
            }
            block_on(hal, idle)?;
            continue;
        }
        {
            pair.barrier(NEVER)?;
            let mut idle = pin!(pair.receive_async(SENDER, TAG, first));
            assert!(poll_once(idle.as_mut()).is_pending());
            pair.barrier(NEVER)?;
            match blocking {
                true => pair.receive(SENDER, OTHER, second, NEVER)?,
                false => block_on(hal, pair.receive_async(SENDER, OTHER, second))?,
            };
            block_on(hal, idle)?;
        }
        pattern::check(first, 1);
        pattern::check(second, 2);
    }
    Ok(())
}

pub fn streams<C: Config, H: Hal>(pair: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let (hal, buffer) = (pair.kernel().hal(), &mut bytes(workspace)[..1000]);
    let mut stream = pair.stream::<96>(pair.neighbour(1), TAG);
    // One end blocks and the other yields, and the reads do not line up with the writes.
    if pair.rank() == SENDER {
        use embedded_io::{Read, Write};
        stream.write_all(pattern::fill(buffer, 1))?;
        stream.end_writing()?;
        buffer.chunks_mut(7).for_each(|part| stream.read_exact(part).expect("the reply is whole"));
        pattern::check(buffer, 2);
        return Ok(());
    }
    block_on(hal, async {
        use embedded_io_async::{Read, Write};
        for part in buffer.chunks_mut(130) {
            stream.read_exact(part).await.expect("the request is whole");
        }
        pattern::check(buffer, 1);
        assert_eq!(stream.read(buffer).await, Ok(0));
        stream.write_all(pattern::fill(buffer, 2)).await
    })
}

pub fn collectives<C: Config, H: Hal>(
    world: &Communicator<C, H>,
    workspace: &mut [u32],
) -> Outcome {
    let (hal, root) = (world.kernel().hal(), Rank::new(world.size() as u8 - 1));
    let (totals, shared) = workspace.split_at_mut(700);
    let shared = &mut bytes(shared)[..large::<C>()];
    let second = world.duplicate(NEVER)?;
    totals
        .iter_mut()
        .zip(0..)
        .for_each(|(total, index)| *total = index + world.rank().index() as u32);
    shared.fill(0);
    if world.rank() == root {
        pattern::fill(shared, 9);
    }
    let reduce = world.all_reduce_async(InPlace, totals, op::sum);
    let (reduced, spread) = block_on(hal, join(reduce, second.broadcast_async(root, shared)));
    reduced.and(spread).and(block_on(hal, world.barrier_async()))?;
    pattern::check(shared, 9);
    let ranks = world.size() as u32;
    assert!(
        totals
            .iter()
            .zip(0..)
            .all(|(total, index)| *total == index * ranks + ranks * (ranks - 1) / 2)
    );
    Ok(())
}
