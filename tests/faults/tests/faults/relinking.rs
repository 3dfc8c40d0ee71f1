//! The setting `RELINKS`: new calls go to a peer's new boot, and those under way do not.

use moc_faults::{Task, World, run_tasks, ticks};
use moc_hal::Doorbell;
use moc_kernel::{Any, Error};
use moc_sim::{Fault, When};

use crate::services::{Relinking, idle_until, on_chips};
use crate::{NEVER, TAG, core, rank};

/// Restarts rank 1 slowly, and has rank 0 look while that is down.
fn restart_unseen(world: &World<Relinking>) {
    let core = core(world);
    core.inject(1, When::Ticks(30_000), Fault::Restart { reset_after: 0, boot_after: 20_000 });
    core.on_interrupt(move || core.ring(0));
    core.inject(0, When::Ticks(40_000), Fault::Interrupt);
}

#[test]
fn a_server_in_a_wildcard_receive_hears_from_a_restarted_peer_if_it_relinks() {
    on_chips::<Relinking>(2, |world, _, me| {
        let (core, mut boot) = (core(world), [0u32]);
        if me == 0 {
            while boot != [3] {
                world.receive(Any, Any, &mut boot, NEVER).unwrap();
            }
        } else {
            world.send_synchronous(rank(0), TAG, &[core.restarts()], NEVER).unwrap();
            if core.restarts() < 3 {
                core.inject(1, When::Steps(1), Fault::RESTART);
                core.pause(100);
            }
        }
    });
}

#[test]
fn a_loop_of_nothing_but_sends_or_receives_reaches_the_new_boot() {
    for sends in [true, false] {
        on_chips::<Relinking>(2, |world, _, me| {
            let exchange = |is_sender, deadline| match is_sender {
                true => world.send_synchronous(rank(1 - me), TAG, &[1u8], deadline),
                false => world.receive(rank(1 - me), TAG, &mut [0u8], deadline).map(drop),
            };
            if me == 0 {
                restart_unseen(world);
                assert_eq!(
                    [(); 2].map(|()| exchange(sends, NEVER)),
                    [Err(Error::PeerRestarted { peer: rank(1) }), Ok(())]
                );
            } else if core(world).restarts() == 0 {
                idle_until(world, 1 << 40);
            } else {
                exchange(!sends, NEVER).unwrap();
            }
        });
    }
}

#[test]
fn a_probe_and_a_recovery_that_wait_through_a_restart_fail() {
    let restarted = Err(Error::PeerRestarted { peer: rank(1) });
    for probes in [true, false] {
        on_chips::<Relinking>(2, |world, _, me| {
            if me == 0 {
                restart_unseen(world);
                assert_eq!(
                    if probes {
                        world.probe(rank(1), TAG, NEVER).map(drop)
                    } else {
                        world.recover(NEVER)
                    },
                    restarted
                );
            } else if core(world).restarts() == 0 {
                idle_until(world, 1 << 40);
            } else {
                world.send(rank(0), TAG, &[1u8], NEVER).unwrap();
            }
            assert_eq!(world.recover(NEVER).and(world.barrier(NEVER)), Ok(()));
        });
    }
}

#[test]
fn a_collective_that_began_before_a_restart_gives_the_new_boot_nothing() {
    let mut chip = moc_faults::chip::<Relinking>(0, 3);
    chip.cores[2].boots_at = Some(100_000);
    moc_faults::run::<Relinking>(&chip, 0, |world, me| {
        let (core, mut value) = (core(world), [u8::from(me == 0)]);
        if me == 0 {
            restart_unseen(world);
            let other: Task<'_> =
                Box::pin(async { _ = world.receive_async(Any, TAG, &mut [0u8]).await });
            let root = async { assert!(world.broadcast_async(rank(0), &mut value).await.is_err()) };
            run_tasks(
                core,
                vec![(other, usize::MAX), (Box::pin(root), usize::MAX)],
                ticks(world, 200_000),
            );
        } else {
            assert_eq!(
                world.broadcast(rank(0), &mut value, ticks(world, 150_000)),
                Err(Error::TimedOut)
            );
        }
    });
}
