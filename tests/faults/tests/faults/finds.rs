//! Faults that the soak has found, each cut down to its cause.

use std::cell::RefCell;

use moc_faults::{Tiny, chip, pattern, run, ticks};
use moc_kernel::{Error, PeerState};
use moc_sim::{Fault, When};

use crate::{NEVER, TAG, core, rank};

#[test]
fn a_boot_count_never_gives_the_same_incarnation_twice() {
    let mut chip = chip::<Tiny>(0, 2);
    (chip.cores[0].boots_at, chip.cores[1].keeps_window) = (None, false);
    let seen = RefCell::new(Vec::new());
    run::<Tiny>(&chip, 0, |world, _| {
        assert!(!seen.borrow().contains(&world.kernel().incarnation()));
        seen.borrow_mut().push(world.kernel().incarnation());
        if core(world).restarts() < 3 {
            core(world).inject(1, When::Steps(0), Fault::RESTART);
            core(world).pause(1);
        }
    });
    assert_eq!(seen.borrow().len(), 4);
}

#[test]
fn a_view_that_misses_its_deadline_leaves_the_message() {
    run::<Tiny>(&chip::<Tiny>(0, 2), 0, |world, me| {
        let (message, mut room) = (pattern(1, 300), [0u8; 300]);
        if me == 0 {
            let sent = world.scope(NEVER, |scope| {
                world.kernel().wait_for_peer(rank(1), NEVER)?;
                scope.send(rank(1), TAG, &message[..])?;
                world.send(rank(1), TAG, &[0u8], NEVER)?;
                core(world).pause(100_000);
                Ok(())
            });
            return sent.unwrap();
        }
        world.probe(rank(0), TAG, NEVER).unwrap();
        let by = ticks(world, 5_000);
        let late = world.receive_in_place(rank(0), TAG, by, |view| view.read(0, &mut room));
        assert_eq!(late, Err(Error::TimedOut));
        world.receive(rank(0), TAG, &mut room, NEVER).unwrap();
        assert_eq!(room[..], message);
    });
}

#[test]
fn a_recovery_that_is_retried_does_not_undo_one_that_succeeded() {
    for seed in 0..100 {
        run::<Tiny>(&chip::<Tiny>(seed, 3), seed, |world, me| {
            world.barrier(NEVER).unwrap();
            core(world).pause(3_000 * me as u64);
            while world.recover(ticks(world, 500)).is_err() {}
            world.barrier(NEVER).unwrap();
        });
    }
}

#[test]
fn a_failed_collective_holds_no_room_for_good_though_a_member_never_returns() {
    run::<Tiny>(&chip::<Tiny>(0, 3), 0, |world, me| {
        let kernel = world.kernel();
        let _ = world.barrier(NEVER);
        if me == 0 {
            world.broadcast(rank(0), &mut [0u8; 70], NEVER).unwrap();
            world.send(rank(1), TAG, &[0u8], NEVER).unwrap();
            kernel.declare_failed(rank(2)).unwrap();
            assert_ne!(kernel.flush(ticks(world, 1_000_000)), Err(Error::TimedOut));
        } else if me == 1 {
            world.receive(rank(0), TAG, &mut [0u8], NEVER).unwrap();
            kernel.declare_failed(rank(2)).unwrap();
            assert!(world.recover(NEVER).is_err());
            assert!(matches!(kernel.peer_state(rank(0)), Ok(PeerState::Up { .. })));
        }
    });
}

#[test]
fn a_send_in_place_does_not_overtake_the_backlog() {
    for step in 0..600 {
        run::<Tiny>(&chip::<Tiny>(step % 20, 2), step, |world, me| {
            world.barrier(NEVER).unwrap();
            let mut got = [0u32];
            if me == 1 {
                core(world).pause(20_000);
                return (0..4).for_each(|number| {
                    world.receive(rank(0), TAG, &mut got, NEVER).unwrap();
                    assert_eq!(got, [number]);
                });
            }
            (0..3u32)
                .for_each(|number| world.send_buffered(rank(1), TAG, &[number], NEVER).unwrap());
            core(world).inject(0, When::Steps(step / 10), Fault::Freeze { ticks: 40_000 });
            world.send_in_place(rank(1), TAG, 4, NEVER, |draft| draft.set_word(0, 3)).unwrap();
            world.kernel().flush(NEVER).unwrap();
        });
    }
}
