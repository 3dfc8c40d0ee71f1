//! The services, with a restart or a rival at every step of a look.

use std::cell::Cell;
use std::future::pending;

use moc_faults::{Task, World, run, run_tasks, ticks};
use moc_kernel::window_bytes;
use moc_services::{Error, Event, Node, Plain, Reserve, WhenFull, endpoint};
use moc_sim::{Chip, Core, CoreKind, Fault, When};

use crate::services::{Relinking, idle_until, on_chips};
use crate::{NEVER, core, rank};

type Rank = Node<Relinking, Core>;

endpoint!(Echo: Plain<u32> => Plain<u32>, calls = 2);

/// When rank 0 starts what is tested. All is quiet by then.
const START: u64 = 20_000;

fn plain_chip() -> Chip {
    Chip::uniform(2, CoreKind::PLAIN, window_bytes::<Relinking>(2), 32)
}

/// For each step of `near` on rank 0, holds it up there while rank 1 restarts and runs `far` again,
/// which is given the number of its boot.
fn across_a_restart(
    near: impl Fn(&World<Relinking>, Rank),
    far: impl Fn(&World<Relinking>, Rank, u32),
) {
    for step in 0..400 {
        run::<Relinking>(&plain_chip(), 0, |world, me| {
            let (core, node) = (core(world), Node::new(world));
            if me == 1 {
                far(world, node, core.restarts());
                return idle_until(world, 150_000);
            }
            core.inject(1, When::Ticks(START + 5_000), Fault::RESTART);
            core.on_interrupt(move || {
                core.inject(0, When::Steps(step), Fault::Freeze { ticks: 20_000 })
            });
            core.inject(0, When::Ticks(START - 20 - core.elapsed()), Fault::Interrupt);
            near(world, node);
        });
    }
}

/// Checks that each boot's number comes at most once, and the second's in the end.
fn expect_each_boot_once(world: &World<Relinking>, mut next: impl FnMut() -> Result<u32, Error>) {
    idle_until(world, START);
    let boots: Vec<_> =
        std::iter::from_fn(|| Some(next())).take_while(|it| *it != Err(Error::TimedOut)).collect();
    assert!([&[Ok(1)][..], &[Ok(0), Ok(1)]].contains(&&boots[..]), "{boots:?}");
}

#[test]
fn a_message_is_never_read_from_the_next_boots_slot() {
    across_a_restart(
        |world, node| {
            let receiver = node.receiver::<u32>("boots").unwrap();
            node.announce();
            expect_each_boot_once(world, || receiver.receive(ticks(world, 40_000)));
        },
        |_, node, boot| {
            node.sender("boots", Reserve(1), WhenFull::Wait).unwrap().send(&boot, NEVER).unwrap()
        },
    );
}

#[test]
fn a_value_is_read_once_from_its_own_boot_wherever_the_next_one_keeps_it() {
    for has_moved in [false, true] {
        across_a_restart(
            |world, node| {
                let mut subscriber = node.subscriber::<u32>("boots").unwrap();
                expect_each_boot_once(world, || {
                    subscriber.changed(ticks(world, 40_000)).map(|it| it.value)
                });
            },
            |_, node, boot| {
                if has_moved && boot == 1 {
                    node.publisher::<u32>("other").unwrap();
                }
                let publisher = node.publisher("boots").unwrap();
                node.announce();
                publisher.publish(&boot).unwrap();
            },
        );
    }
}

#[test]
fn a_call_of_a_boot_that_is_gone_is_not_run() {
    let has_restarted = Cell::new(false);
    across_a_restart(
        |world, node| {
            let server = node.server::<Echo>().unwrap();
            node.announce();
            expect_each_boot_once(world, || {
                server.next(ticks(world, 40_000)).map(|(boot, _)| boot.0)
            });
        },
        |_, node, boot| {
            has_restarted.set(boot == 1);
            node.client::<Echo>().unwrap().call(&Plain(boot), NEVER).unwrap_err();
        },
    );
    assert!(has_restarted.get());
}

#[test]
fn a_reply_is_whole_and_a_call_that_ran_says_so() {
    for replies in [true, false] {
        let runs = Cell::new(0);
        across_a_restart(
            |world, node| {
                let client = node.client::<Echo>().unwrap();
                // The first finds the server.
                let _ = client.call(&Plain(0), ticks(world, 10_000));
                idle_until(world, START);
                runs.set(0);
                match client.call(&Plain(7), ticks(world, 3_000)) {
                    Ok(reply) => assert_eq!(reply, Plain(7)),
                    Err(failed) => {
                        assert!(
                            matches!(
                                failed.error,
                                Error::Restarted { .. } | Error::TimedOut | Error::Absent
                            ),
                            "{failed}"
                        );
                        assert!(failed.may_have_run || runs.get() == 0, "{failed}");
                    }
                }
            },
            |world, node, _| {
                let server = node.server::<Echo>().unwrap();
                while let Ok((request, caller)) = server.next(ticks(world, 40_000)) {
                    runs.set(runs.get() + 1);
                    if replies { caller.reply(&request) } else { std::mem::forget(caller) }
                }
            },
        );
    }
}

#[test]
fn a_restart_that_the_kernel_has_not_seen_fails_a_send_and_leaves_a_call_unrun() {
    on_chips::<Relinking>(2, |world, node, me| {
        let core = core(world);
        if me == 1 {
            let _declared = (
                node.receiver::<u8>("c"),
                node.server::<Echo>(),
                node.publisher::<u8>("v").unwrap().publish(&(core.restarts() as u8)),
            );
            return idle_until(world, 100_000);
        }
        let (sender, client) =
            (node.sender("c", Reserve(9), WhenFull::Wait).unwrap(), node.client::<Echo>().unwrap());
        let mut subscriber = node.subscriber::<u8>("v").unwrap();
        sender.send(&1u8, NEVER).unwrap();
        client.call(&Plain(1), ticks(world, 5_000)).unwrap_err();
        subscriber.changed(NEVER).unwrap();
        core.inject(1, When::Ticks(1), Fault::Restart { reset_after: 0, boot_after: 30_000 });
        core.pause(5_000);
        assert_eq!(sender.for_handler().try_send(&2), Err(Error::Absent));
        let failed = client.call(&Plain(2), ticks(world, 0)).unwrap_err();
        assert_eq!((failed.error, failed.may_have_run), (Error::Absent, false));

        // Nothing but looks that do not wait brings each new boot's link up.
        for boot in 1..3 {
            while subscriber.latest().unwrap().value != boot {}
            core.inject(1, When::Ticks(1), Fault::RESTART);
        }
    });
}

#[test]
fn a_dropped_call_gives_its_slot_to_one_that_waits() {
    endpoint!(Single: u8 => u8, calls = 1);
    on_chips::<Relinking>(2, |world, node, me| {
        if me == 1 {
            let server = node.server::<Single>().unwrap();
            let (_, _unanswered) = server.next(NEVER).unwrap();
            let (number, caller) = server.next(NEVER).unwrap();
            return caller.reply(&number);
        }
        let (client, core) = (node.client::<Single>().unwrap(), core(world));
        idle_until(world, START);
        let mut first: Task<'_> = Box::pin(async { _ = client.call_async(&1, pending()).await });
        assert!(
            first
                .as_mut()
                .poll(&mut std::task::Context::from_waker(std::task::Waker::noop()))
                .is_pending()
        );
        idle_until(world, 2 * START);
        let second = async { assert_eq!(client.call_async(&2, pending()).await, Ok(2)) };
        run_tasks(
            core,
            vec![(Box::pin(second), usize::MAX), (Box::pin(async { drop(first) }), 1)],
            NEVER,
        );
    });
}

#[test]
fn a_call_behind_others_that_cannot_be_decoded_is_served() {
    /// Suits any type, as C's bytes do.
    struct Byte(u8);
    impl moc_services::Message for Byte {
        const LONGEST: usize = 1;
        const FINGERPRINT: u32 = 0;
        fn encode(&self, bytes: &mut [u8]) -> Option<usize> {
            bytes[0] = self.0;
            Some(1)
        }
        fn decode(bytes: &[u8]) -> Option<Self> {
            bytes.first().copied().map(Self)
        }
    }
    endpoint!(Flag: bool => bool, calls = 8);
    endpoint!(Raw: Byte => Byte, name = "Flag", calls = 8);
    on_chips::<Relinking>(2, |world, node, me| {
        let core = core(world);
        if me == 1 {
            let server = node.server::<Flag>().unwrap();
            node.announce();
            idle_until(world, 3 * START);
            return server.next(NEVER).unwrap().1.reply(&true);
        }
        let client = node.client::<Raw>().unwrap();
        idle_until(world, START);
        let call = |byte| async move {
            let expected = if byte == 1 { Ok(1) } else { Err(Error::Malformed { peer: rank(1) }) };
            assert_eq!(
                client.call_async(&Byte(byte), pending()).await.map(|it| it.0).map_err(Error::from),
                expected
            );
        };
        run_tasks(
            core,
            [9, 9, 9, 9, 9, 1].map(|byte| (Box::pin(call(byte)) as Task<'_>, usize::MAX)).into(),
            NEVER,
        );
    });
}

#[test]
fn a_reader_that_a_publisher_races_gets_whole_values_and_the_last() {
    for seed in 0..300 {
        let mut chip = plain_chip();
        chip.longest_turn = [2, 6, 30][seed as usize % 3];
        run::<Relinking>(&chip, seed, |world, me| {
            let (node, last) = (Node::new(world), if seed < 60 { 60 } else { 1 });
            if me == 1 {
                let publisher = node.publisher("v").unwrap();
                publisher.publish(&Plain([0u32; 6])).unwrap();
                idle_until(world, START + seed % 150);
                return (1..=last).for_each(|number| {
                    publisher.for_handler().publish(&Plain([number; 6])).unwrap()
                });
            }
            idle_until(world, START);
            let mut subscriber = node.subscriber::<Plain<[u32; 6]>>("v").unwrap();
            while let Plain(words) = subscriber.changed(NEVER).unwrap().value
                && words != [last; 6]
            {
                assert_eq!(words, [words[0]; 6]);
            }
        });
    }
}

#[test]
fn every_rank_hears_at_once_that_a_core_is_parked() {
    on_chips::<Relinking>(3, |world, node, me| match me {
        0 => {
            idle_until(world, START);
            node.supervisor(core(world)).stop(rank(2)).unwrap();
        }
        1 => {
            let mut watch = node.watch();
            while watch.next(NEVER) != Ok(Event::Restarted { peer: rank(2) }) {}
            assert!(core(world).elapsed() >= START);
        }
        _ => idle_until(world, 10 * START),
    });
}

#[test]
fn a_call_behind_one_that_is_withdrawn_as_it_is_taken_is_served() {
    for step in 0..80 {
        run::<Relinking>(&plain_chip(), 0, |world, me| {
            let (core, node) = (core(world), Node::new(world));
            if me == 1 {
                let server = node.server::<Echo>().unwrap();
                node.announce();
                idle_until(world, 2 * START);
                core.inject(1, When::Steps(step), Fault::Freeze { ticks: 2 * START });
                let serve = async { while server.next_async().await.0 != Plain(2) {} };
                return run_tasks(core, vec![(Box::pin(serve), usize::MAX)], NEVER);
            }
            let client = node.client::<Echo>().unwrap();
            idle_until(world, START);
            let (first, second) = (Plain(1), Plain(2));
            let mut calls =
                [&first, &second].map(|request| Box::pin(client.call_async(request, pending())));
            for call in &mut calls {
                assert!(
                    call.as_mut()
                        .poll(&mut std::task::Context::from_waker(std::task::Waker::noop()))
                        .is_pending()
                );
            }
            idle_until(world, 3 * START);
            let [withdrawn, _kept] = calls;
            drop(withdrawn);
            idle_until(world, 6 * START);
        });
    }
}
