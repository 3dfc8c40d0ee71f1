//! A result is true, and no message reaches another communicator or boot.

use std::cell::Cell;

use moc_faults::{Task, World, chip, run, run_tasks, ticks, with_sender};
use moc_kernel::{Any, Error, Fault as Cause, PeerState, Small, Standard, Status};
use moc_sim::{Fault, When};

use crate::{NEVER, TAG, core, rank};

type Pair = Standard<2>;

#[test]
fn a_message_for_a_dropped_communicator_reaches_no_later_one() {
    for seed in 0..20 {
        run::<Pair>(&chip::<Pair>(seed, 2), seed, |world, me| {
            let copy = world.duplicate(NEVER).unwrap();
            if me == 0 {
                world.barrier(NEVER).unwrap();
                copy.send(rank(1), TAG, &[1u8], NEVER).unwrap();
                return world.barrier(NEVER).unwrap();
            }
            drop(copy);
            let alone = world.alone().unwrap();
            world.barrier(NEVER).and(world.barrier(NEVER)).unwrap();
            assert_eq!(alone.try_receive(Any, Any, &mut [0u8]), Ok(None));
        });
    }
}

#[test]
fn a_send_that_its_receiver_drops_with_the_communicator_says_so() {
    let discarded = Err(Error::Discarded { peer: rank(1) });
    for seed in 0..20 {
        run::<Pair>(&chip::<Pair>(seed, 2), seed, |world, me| {
            let copy = world.duplicate(NEVER).unwrap();
            if me == 0 {
                // The first waits in the unexpected queue, and the others come after the drop.
                for _ in 0..2 {
                    assert_eq!(copy.send_synchronous(rank(1), TAG, &[1u8], NEVER), discarded);
                }
                copy.send_buffered(rank(1), TAG, &[1u8; 100], NEVER).unwrap();
                assert_eq!([(); 2].map(|()| world.kernel().flush(NEVER)), [discarded, Ok(())]);
            } else {
                copy.probe(Any, Any, NEVER).unwrap();
                drop(copy);
            }
            world.barrier(NEVER).unwrap();
        });
    }
}

/// Has rank 1 restart once, after `delay` ticks, and then shows that nothing reaches its new boot.
fn restart_and_expect_nothing(world: &World<Small>, delay: u64) {
    if core(world).restarts() == 0 {
        world.barrier(NEVER).unwrap();
        core(world).inject(1, When::Ticks(delay), Fault::RESTART);
        core(world).pause(2 * delay);
    }
    assert_eq!(world.probe(Any, Any, ticks(world, 200_000)), Err(Error::TimedOut));
}

#[test]
fn a_future_that_waits_for_an_id_fails_with_its_peers_restart() {
    for seed in 0..30 {
        run::<Small>(&chip::<Small>(seed, 2), seed, |world, me| {
            if me == 1 {
                return restart_and_expect_nothing(world, 10_000);
            }
            world.barrier(NEVER).unwrap();
            let failed = &Cell::new(0);
            let send = |_| -> (Task<'_>, _) {
                let task = async move {
                    let sent = world.send_async(rank(1), TAG, &[0u8; 100]).await;
                    assert_eq!(sent, Err(Error::PeerRestarted { peer: rank(1) }));
                    // The first to hear of it lets traffic resume before the others are polled.
                    world.kernel().acknowledge_restart(rank(1)).unwrap();
                    failed.set(failed.get() + 1);
                };
                (Box::pin(task), usize::MAX)
            };
            run_tasks(core(world), (0..7).map(send).collect(), NEVER);
            assert_eq!((failed.get(), world.kernel().flush(NEVER)), (7, Ok(())));
        });
    }
}

#[test]
fn a_handlers_send_to_a_peer_that_is_known_to_be_down_fails() {
    run::<Small>(&chip::<Small>(0, 2), 0, |world, me| {
        if me == 1 {
            return restart_and_expect_nothing(world, 10_000);
        }
        world.barrier(NEVER).unwrap();
        with_sender(world, |sender| {
            let (peer, kernel) = (rank(1), world.kernel());
            assert_eq!(world.probe(peer, Any, NEVER), Err(Error::PeerRestarted { peer }));
            assert_eq!(sender.try_send(peer, TAG, &[1u8]), Err(Error::PeerRestarted { peer }));
            kernel.acknowledge_restart(peer).unwrap();
            assert!(matches!(kernel.wait_for_peer(peer, NEVER), Ok(PeerState::Up { .. })));
            kernel.declare_failed(peer).unwrap();
            let failed = Error::PeerFailed { peer, fault: Cause::Declared };
            assert_eq!(sender.try_send(peer, TAG, &[1u8]), Err(failed));
        });
    });
}

#[test]
fn every_kind_of_receive_tells_the_source_and_length_of_a_truncated_message() {
    run::<Pair>(&chip::<Pair>(0, 2), 0, |world, me| {
        for (way, len) in [8, 100, 2_000].into_iter().cycle().take(9).enumerate() {
            if me == 1 {
                world.send(rank(0), TAG, &[0u8; 2_000][..len], NEVER).unwrap();
                continue;
            }
            let (mut room, result) = ([0u8; 4], Cell::new(Ok(())));
            match way / 3 {
                0 => result.set(world.receive(Any, Any, &mut room, NEVER).map(drop)),
                1 => result
                    .set(world.scope(NEVER, |scope| Ok(_ = scope.receive(Any, Any, &mut room)?))),
                _ => {
                    let task = async {
                        result.set(world.receive_async(Any, Any, &mut room).await.map(drop))
                    };
                    run_tasks(core(world), vec![(Box::pin(task), usize::MAX)], NEVER);
                }
            }
            let told =
                world.last_truncated().map(|Status { source, tag, len, .. }| (source, tag, len));
            assert_eq!((result.get(), told), (Err(Error::Truncated), Some((rank(1), TAG, len))));
        }
        world.kernel().flush(NEVER).unwrap();
    });
}
