//! Ranks that restart or halt at every point.

use std::cell::Cell;

use moc_faults::{Buffers, Tiny, World, chip, pattern, run, ticks};
use moc_kernel::{Any, Error, Fault as Cause, InPlace, PeerState, Tag, op, window_bytes};
use moc_sim::{Chip, CoreKind, Fault, When};

use crate::{LENS, NEVER, TAG, converse, core, pass, rank};

/// Trades one message of each kind with `peer`. Rank 1's messages say which boot sent them.
fn trade(world: &World<Tiny>, buffers: &Buffers, peer: usize, boot: usize) -> Result<(), Error> {
    LENS.into_iter().chain([300]).enumerate().try_for_each(|(index, len)| {
        let message = |from| pattern(100 * boot + 2 * index + from, len);
        let data = buffers.at(len != 300, 0, len).holding(&message(1 - peer));
        let mut room = buffers.at(true, 0, len);
        let status =
            world.send_receive((rank(peer), TAG), &*data, (rank(peer), Any), &mut *room, NEVER)?;
        assert!(status.len == len && *room == message(peer), "message {index} is old or spoilt");
        Ok(())
    })
}

/// Tries `count` from 0 up, until the fault that it places comes too late to matter.
fn sweep(least: u64, mut struck_at: impl FnMut(u64) -> bool) {
    let count = (0..).take_while(|&count| struck_at(count)).count();
    assert!(count as u64 >= least, "only {count} points were tried");
}

#[test]
fn a_restart_after_any_shared_write_fails_pending_calls_and_delivers_nothing_old() {
    for seed in 0..8 {
        sweep(40, |writes| {
            let mut chip = chip::<Tiny>(seed, 2);
            chip.cores[1].keeps_window = seed % 4 != 0;
            let finished_first = Cell::new(false);
            run::<Tiny>(&chip, writes, |world, me| {
                let (kernel, core, buffers) =
                    (world.kernel(), core(world), Buffers::new(core(world)));
                if me == 1 && core.restarts() == 1 {
                    return trade(world, &buffers, 0, 1).unwrap();
                }
                let Ok(PeerState::Up { incarnation: old }) =
                    kernel.wait_for_peer(rank(1 - me), NEVER)
                else {
                    panic!("the peer never came up");
                };
                world.barrier(NEVER).unwrap();
                if me == 1 {
                    // Rank 0 has left the barrier by now.
                    world.receive(rank(0), TAG, &mut [0u8], NEVER).unwrap();
                    let restart = Fault::Restart {
                        reset_after: writes % 3 * 50,
                        boot_after: writes % 2 * 3_000,
                    };
                    core.inject(1, When::Writes(writes), restart);
                    trade(world, &buffers, 0, 0).unwrap();
                    finished_first.set(true);
                    core.call_off_faults();
                    core.inject(1, When::Steps(0), restart);
                    return core.pause(1);
                }
                let restarted = Error::PeerRestarted { peer: rank(1) };
                let first = world
                    .send(rank(1), TAG, &[0u8], NEVER)
                    .and_then(|()| trade(world, &buffers, 1, 0));
                let pending =
                    first.and_then(|()| world.probe(rank(1), Tag::new(0), NEVER).map(drop));
                assert_eq!(pending, Err(restarted));
                let back = kernel.wait_for_peer(rank(1), NEVER).unwrap();
                assert!(
                    matches!(back, PeerState::Restarted { incarnation: Some(new) } if new != old)
                );
                assert_eq!(world.try_send(rank(1), TAG, &[0u8]), Err(restarted));
                kernel.acknowledge_restart(rank(1)).unwrap();
                trade(world, &buffers, 1, 1).unwrap();
            });
            !finished_first.get()
        });
    }
}

#[test]
fn a_restart_in_the_middle_of_start_up_is_survived() {
    for (seed, steps) in (0..4).flat_map(|seed| (0..400).map(move |steps| (seed, steps))) {
        let mut chip = chip::<Tiny>(seed, 2);
        (chip.cores[0].boots_at, chip.cores[1].boots_at) = (Some(0), Some(20));
        run::<Tiny>(&chip, steps, |world, me| {
            let (kernel, core, buffers) = (world.kernel(), core(world), Buffers::new(core(world)));
            if me == 1 && core.restarts() < 2 {
                if core.restarts() == 0 {
                    // Strikes during the next boot, or in the wait below.
                    core.inject(1, When::Steps(steps + 3), Fault::RESTART);
                    core.inject(1, When::Steps(0), Fault::RESTART);
                }
                loop {
                    kernel.progress();
                }
            }
            if me == 0 {
                while world.receive(rank(1), Tag::new(0), &mut [0u8], NEVER).is_err() {
                    kernel.acknowledge_restart(rank(1)).unwrap();
                }
            } else {
                world.send(rank(0), Tag::new(0), &[0u8], NEVER).unwrap();
            }
            trade(world, &buffers, 1 - me, 0).unwrap();
        });
    }
}

#[test]
fn a_rank_halted_at_any_step_defeats_no_deadline_and_starves_no_other_peer() {
    for seed in 0..4 {
        sweep(100, |step| {
            let survived = Cell::new(false);
            run::<Tiny>(&chip::<Tiny>(seed, 3), step, |world, me| {
                let (core, buffers) = (core(world), Buffers::new(core(world)));
                if me == 2 {
                    return converse(world, &buffers, [0, 2]);
                }
                if me == 1 {
                    core.inject(
                        1,
                        When::Steps(step * [1, 3][usize::from(core.kind().engine.is_some())]),
                        Fault::Halt,
                    );
                }
                let mut all_well = true;
                for len in [8, 70, 250] {
                    let (data, mut room) =
                        (buffers.at(len != 250, 0, len), buffers.at(true, 0, len));
                    let (peer, start) = ((rank(1 - me), TAG), core.elapsed());
                    let result =
                        world.send_receive(peer, &*data, peer, &mut *room, ticks(world, 200_000));
                    assert!(core.elapsed() - start < 210_000, "a deadline was missed");
                    all_well &= result.is_ok();
                }
                if me == 1 {
                    core.call_off_faults();
                    return survived.set(all_well);
                }
                converse(world, &buffers, [0, 2]);
            });
            !survived.get()
        });
    }
}

#[test]
fn declaring_a_peer_failed_frees_all_that_it_held_and_tells_it() {
    for seed in 0..100 {
        run::<Tiny>(&chip::<Tiny>(seed, 3), seed, |world, me| {
            let (kernel, arena) = (world.kernel(), [0u8; 512]);
            world.barrier(NEVER).unwrap();
            if me == 1 {
                let cut_off = world.probe(rank(0), Tag::new(0), NEVER);
                return assert_eq!(
                    cut_off,
                    Err(Error::PeerFailed { peer: rank(0), fault: Cause::Disowned })
                );
            }
            if me == 2 {
                world.receive(rank(0), TAG, &mut { arena }, NEVER).unwrap();
                return;
            }
            core(world).pause(50_000);
            world.send_buffered(rank(1), TAG, &arena, NEVER).unwrap();
            assert!(matches!(world.try_send(rank(2), TAG, &arena), Err(Error::Full(_))));
            kernel.declare_failed(rank(1)).unwrap();
            assert_eq!(kernel.peer_state(rank(1)), Ok(PeerState::Failed(Cause::Declared)));
            world.try_send(rank(2), TAG, &arena).unwrap();
        });
    }
}

#[test]
fn a_rank_that_is_cut_off_is_told_why_however_closely_it_watches() {
    for seed in 0..300 {
        let kind = [CoreKind::PLAIN, CoreKind::CACHED][seed as usize % 2];
        run::<Tiny>(&Chip::uniform(2, kind, window_bytes::<Tiny>(2), 32), seed, |world, me| {
            let _ = world.barrier(NEVER);
            if me == 0 {
                return world.kernel().declare_failed(rank(1)).unwrap();
            }
            let error = (0..).find_map(|_| world.try_probe(rank(0), TAG).err());
            assert_eq!(error, Some(Error::PeerFailed { peer: rank(0), fault: Cause::Disowned }));
        });
    }
}

#[test]
fn a_header_that_is_being_written_or_wiped_is_not_taken_for_a_mismatch() {
    for seed in 0..3000 {
        let mut chip = Chip::uniform(2, CoreKind::PLAIN, window_bytes::<Tiny>(2), 32);
        (chip.cores[1].keeps_window, chip.cores[1].boots_at) = (false, Some(300));
        chip.longest_turn = 8;
        run::<Tiny>(&chip, seed, |world, me| {
            if me == 0 {
                core(world).inject(1, When::Ticks(150 + seed % 150), Fault::RESTART);
            }
            while me == 0 && core(world).elapsed() < 700 {
                let state = world.kernel().peer_state(rank(1));
                assert!(!matches!(state, Ok(PeerState::Failed(_))), "{state:?}");
            }
        });
    }
}

#[test]
fn a_wildcard_receive_stays_posted_through_a_restart_and_other_pairs_notice_nothing() {
    for seed in 0..100 {
        run::<Tiny>(&chip::<Tiny>(seed, 3), seed, |world, me| {
            let (core, buffers, mut got) = (core(world), Buffers::new(core(world)), [0u32]);
            if me == 1 && core.restarts() == 1 {
                return world.send(rank(0), Tag::new(0), &[42u32], NEVER).unwrap();
            }
            let _ = world.barrier(NEVER);
            if me == 1 {
                core.inject(1, When::Ticks(20_000 + 40 * seed), Fault::RESTART);
                return core.pause(1_000_000);
            }
            let waited = world.scope(NEVER, |scope| {
                let wildcard = scope.receive(Any, Tag::new(0), &mut got)?;
                core.pause(19_000);
                converse(world, &buffers, [0, 2]);
                if me == 2 {
                    wildcard.cancel();
                    return Ok(());
                }
                let lost = world.probe(rank(1), TAG, NEVER);
                assert_eq!(lost, Err(Error::PeerRestarted { peer: rank(1) }));
                world.kernel().acknowledge_restart(rank(1))
            });
            assert!(waited.is_ok() && got == [[42], [0], [0]][me], "{waited:?}");
        });
    }
}

#[test]
fn survivors_leave_a_collective_once_its_lost_member_restarts_and_can_recover() {
    for seed in 0..600 {
        let (ranks, victim) = (3 + seed as usize % 3, seed as usize % 3);
        run::<Tiny>(&chip::<Tiny>(seed, ranks), seed, |world, me| {
            let (kernel, core) = (world.kernel(), core(world));
            let sum = |round: usize| {
                let mut words = [(round + me) as u32; 40];
                world.all_reduce(InPlace, &mut words, op::sum, NEVER)?;
                assert_eq!(words, [(ranks * round + ranks * (ranks - 1) / 2) as u32; 40]);
                Ok::<(), Error>(())
            };
            if core.restarts() == 0 {
                let ended = (0..).try_for_each(|round| {
                    if me == victim && round == 1 {
                        core.inject(me, When::Writes(seed / 3 % 70), Fault::RESTART);
                    }
                    sum(round)
                });
                assert!(matches!(ended, Err(Error::NeedsRecovery | Error::PeerRestarted { .. })));
            }
            while world.recover(NEVER).is_err() {
                kernel.acknowledge_restart(rank(victim)).unwrap();
            }
            sum(1000).unwrap();
        });
    }
}

#[test]
fn a_message_from_a_rank_that_is_being_reloaded_is_not_delivered() {
    for seed in 0..300 {
        run::<Tiny>(&chip::<Tiny>(seed, 2), seed, |world, me| {
            let (core, buffers) = (core(world), Buffers::new(core(world)));
            if core.restarts() == 1 {
                return;
            }
            pass(world, &buffers, [0, 1], (0, 8), (true, 0));
            let mut buffer = buffers.at(true, 0, 280).holding(&pattern(me, 280));
            if me == 1 {
                return world.send(rank(0), TAG, &*buffer, NEVER).unwrap_or_default();
            }
            world.probe(rank(1), TAG, NEVER).unwrap();
            // The sender's memory is zeroed at once, and it says nothing for a long time.
            core.inject(
                1,
                When::Ticks(seed % 40),
                Fault::Restart { reset_after: 0, boot_after: 1 << 30 },
            );
            match world.receive(rank(1), TAG, &mut *buffer, NEVER) {
                Ok(_) => assert_eq!(*buffer, pattern(1, 280)),
                Err(error) => assert_eq!(error, Error::PeerRestarted { peer: rank(1) }),
            }
        });
    }
}
