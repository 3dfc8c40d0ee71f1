//! Whatever has room to move, moves. The simulator fails each of these runs at a lost wake-up.

use std::cell::{Cell, RefCell};
use std::pin::{Pin, pin};
use std::task::{Context, Waker};

use moc_faults::{Task, World, boot, chip, pattern, run, run_tasks, simulate, ticks};
use moc_hal::{Doorbell, Hal};
use moc_kernel::{Any, Config, Error, Packet, Small, Standard, Tag};
use moc_sim::{Chip, CoreKind};

use crate::{NEVER, TAG, core, layout, rank};

type Pair = Standard<2>;

const STOP: Tag = Tag::new(9);

fn on_seeds<C: Config>(seeds: u64, ranks: usize, program: impl Fn(&'static World<C>, usize)) {
    (0..seeds).for_each(|seed| _ = run::<C>(&chip::<C>(seed, ranks), seed, &program));
}

fn all<'a>(tasks: impl Iterator<Item = Task<'a>>) -> Vec<(Task<'a>, usize)> {
    tasks.map(|task| (task, usize::MAX)).collect()
}

#[test]
fn a_stop_behind_unread_logs_arrives_once_one_log_is_read() {
    on_seeds::<Pair>(20, 2, |world, me| {
        world.barrier(NEVER).unwrap();
        if me == 0 {
            (0..31u64).for_each(|log| world.send(rank(1), TAG, &[log], NEVER).unwrap());
            let sent = world.scope(NEVER, |scope| {
                scope.send(rank(1), TAG, &[31u64])?;
                world.send(rank(1), STOP, &[0u8], NEVER)
            });
            return sent.and(world.kernel().flush(NEVER)).unwrap();
        }
        assert_eq!(world.probe(Any, STOP, ticks(world, 200_000)), Err(Error::TimedOut));
        let mut log = [0u64];
        world.receive(rank(0), TAG, &mut log, NEVER).unwrap();
        world.receive(rank(0), STOP, &mut [0u8], NEVER).unwrap();
        for expected in 1..32 {
            world.receive(rank(0), TAG, &mut log, NEVER).unwrap();
            assert_eq!(log, [expected]);
        }
    });
}

#[test]
fn a_buffered_send_behind_a_full_arena_leaves_once_there_is_credit() {
    on_seeds::<Pair>(20, 2, |world, me| {
        if me == 0 {
            world.send_buffered(rank(1), STOP, &[7u8; 4096], NEVER).unwrap();
            (0..17u8).for_each(|byte| world.send_buffered(rank(1), TAG, &[byte], NEVER).unwrap());
            return world.kernel().flush(NEVER).unwrap();
        }
        assert_eq!(world.probe(Any, Tag::new(0), ticks(world, 200_000)), Err(Error::TimedOut));
        let mut bytes = [0u8; 4096];
        for expected in 0..17 {
            world.receive(rank(0), TAG, &mut bytes, NEVER).unwrap();
            assert_eq!(bytes[0], expected);
        }
        assert_eq!(world.receive(rank(0), STOP, &mut bytes, NEVER).unwrap().len, 4096);
    });
}

#[test]
fn a_future_whose_message_another_task_sends_is_woken() {
    on_seeds::<Pair>(300, 2, |world, me| {
        world.barrier(NEVER).unwrap();
        if me == 1 {
            core(world).pause(5_000);
            return (0..17)
                .for_each(|_| _ = world.receive(rank(0), TAG, &mut [0u8], NEVER).unwrap());
        }
        let sender: Task<'_> = Box::pin(async {
            for _ in 0..17 {
                world.send_async(rank(1), TAG, &[1u8]).await.unwrap();
            }
        });
        let meddler: Task<'_> = Box::pin(async {
            for _ in 0..60 {
                core(world).pause(100);
                world.kernel().progress();
                embassy_futures::yield_now().await;
            }
        });
        run_tasks(core(world), all([sender, meddler].into_iter()), NEVER);
        world.kernel().flush(NEVER).unwrap();
    });
}

#[test]
fn futures_that_wait_for_an_id_keep_the_order_of_their_first_polls() {
    on_seeds::<Pair>(30, 2, |world, me| {
        let message = |number| pattern(number, if number < 17 { 300 } else { 4 });
        if me == 0 {
            let send = |number| -> Task<'_> {
                Box::pin(async move {
                    world.send_async(rank(1), TAG, &message(number)[..]).await.unwrap()
                })
            };
            run_tasks(core(world), all((0..18).map(send)), NEVER);
            return world.kernel().flush(NEVER).unwrap();
        }
        for number in 0..18 {
            let mut room = [0u8; 300];
            let len = world.receive(rank(0), TAG, &mut room, NEVER).unwrap().len;
            assert!(room[..len] == message(number), "message {number} is out of order");
        }
    });
}

#[test]
fn a_wildcard_probe_and_a_named_receive_serve_the_peers_in_turn() {
    on_seeds::<Standard<4>>(3, 4, |world, me| {
        let mut served = [0; 4];
        for _ in 0..if me == 0 { 300 } else { 0 } {
            (1..4).for_each(|peer| _ = world.probe(rank(peer), TAG, NEVER).unwrap());
            let source = world.probe(Any, TAG, NEVER).unwrap().source;
            world.receive(source, TAG, &mut [0u8], NEVER).unwrap();
            served[source.index()] += 1;
        }
        if me == 0 {
            (1..4).for_each(|_| _ = world.receive(Any, TAG, &mut [0u8], NEVER).unwrap());
            return assert_eq!(served, [0, 100, 100, 100]);
        }
        (0..101).for_each(|_| world.send(rank(0), TAG, &[0u8], NEVER).unwrap());
    });
}

#[test]
fn a_staged_request_that_was_received_frees_its_block_before_it_is_waited_for() {
    on_seeds::<Pair>(10, 2, |world, me| {
        if me == 1 {
            return (0..2)
                .for_each(|_| _ = world.receive(rank(0), TAG, &mut [0u8; 4000], NEVER).unwrap());
        }
        world.kernel().wait_for_peer(rank(1), NEVER).unwrap();
        let sent = world.scope(NEVER, |scope| {
            scope.send(rank(1), TAG, &[1u8; 100])?;
            world.kernel().flush(NEVER)?;
            world.send_buffered(rank(1), TAG, &[2u8; 4000], ticks(world, 0))
        });
        assert_eq!(sent.and(world.kernel().flush(NEVER)), Ok(()));
    });
}

#[test]
fn more_futures_than_the_table_of_receives_holds_each_get_their_message() {
    on_seeds::<Small>(20, 2, |world, me| {
        if me == 0 {
            return (0..5).rev().for_each(|tag| {
                world.send_synchronous(rank(1), Tag::new(tag), &[tag], NEVER).unwrap()
            });
        }
        let ended = &RefCell::new(Vec::new());
        let receive = |tag| -> Task<'_> {
            Box::pin(async move {
                let mut word = [0u32];
                world.receive_async(rank(0), Tag::new(tag), &mut word).await.unwrap();
                ended.borrow_mut().extend(word);
            })
        };
        run_tasks(core(world), all((0..5).map(receive)), NEVER);
        assert_eq!(*ended.borrow(), [4, 3, 2, 1, 0]);
    });
}

#[test]
fn a_request_keeps_its_buffer_and_its_transfer_through_timers_that_are_too_short() {
    on_seeds::<Packet<2>>(10, 2, |world, me| {
        let message = pattern(1, 3_000);
        if me == 0 {
            return world.send(rank(1), TAG, &message[..], NEVER).unwrap();
        }
        let request = world.receive_owned(Any, Any, vec![0u8; 3_000].leak()).unwrap();
        let (has_ended, mut timers) = (Cell::new(false), 0);
        while !has_ended.get() {
            let ended: Task<'_> = Box::pin(async {
                request.ended().await;
                has_ended.set(true);
            });
            run_tasks(core(world), vec![(ended, usize::MAX)], ticks(world, 50));
            timers += 1;
        }
        assert!(timers > 2 && *request.wait(NEVER).unwrap().0 == message[..]);
    });
}

fn plain_pair<C: Config>() -> Chip {
    Chip::uniform(2, CoreKind::PLAIN, moc_kernel::window_bytes::<C>(2), C::LINE)
}

#[test]
#[allow(unsafe_code)]
fn the_simulator_reports_a_message_that_came_with_no_ring() {
    for is_async in [false, true] {
        let report = simulate(&plain_pair::<Small>(), 0, |core| {
            boot::<Small>(core, |world| {
                world.barrier(NEVER).unwrap();
                if core.rank() == 0 {
                    core.pause(5_000);
                    // An empty message with tag 0, in the second envelope of rank 1's window.
                    let envelope =
                        core.window(1).base + moc_faults::lane::<Small>(2, 0).start + 140 + 28;
                    // SAFETY: they are words of this rank's lane.
                    return unsafe {
                        core.store(envelope + 4, 0);
                        core.store(envelope + 8, 0);
                        core.store(envelope, layout::GENERATION | layout::next(2));
                    };
                }
                let receive: Task<'_> =
                    Box::pin(async { _ = world.receive_async(Any, Any, &mut [0u8]).await });
                match is_async {
                    true => run_tasks(core, vec![(receive, usize::MAX)], ticks(world, 1_000_000)),
                    false => _ = world.receive(Any, Any, &mut [0u8], ticks(world, 1_000_000)),
                }
            });
        });
        assert!(report.failure.unwrap().to_string().starts_with("rank 1 lost a wake-up"));
    }
}

#[test]
fn a_deadlock_names_the_full_tables_and_the_messages_in_them() {
    let report = simulate(&plain_pair::<Pair>(), 0, |core| {
        boot::<Pair>(core, |world| {
            if core.rank() == 1 {
                let stop: Task<'_> =
                    Box::pin(async { _ = world.receive_async(Any, STOP, &mut [0u8]).await });
                return run_tasks(core, vec![(stop, usize::MAX)], NEVER);
            }
            loop {
                world.send_buffered(rank(1), TAG, &[0u8], NEVER).unwrap();
            }
        });
    });
    let expected = "deadlock: every rank that is left sleeps with no deadline
  rank 0 waits for room in the message-ID table
    its message-ID table (Ids) is full, and holds 31 messages with tag 5 to rank 1
  rank 1 waits for a message with tag 9 from any rank";
    assert_eq!(report.failure.unwrap().to_string(), expected);
}

fn is_ready<F: Future>(future: Pin<&mut F>) -> bool {
    future.poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

#[test]
fn the_extra_ring_keeps_no_program_busy_that_works_at_each_wake() {
    let wakes = Cell::new(0);
    run::<Small>(&plain_pair::<Small>(), 0, |world, me| {
        if me == 1 {
            core(world).pause(100_000_000);
            return world.send(rank(0), TAG, &[1u8], NEVER).unwrap();
        }
        let mut room = [0u8];
        let mut receive = pin!(world.receive_async(Any, Any, &mut room));
        while !is_ready(receive.as_mut()) {
            core(world).sleep(NEVER);
            core(world).pause(10);
            wakes.set(wakes.get() + 1);
        }
    });
    assert!(wakes.get() < 10);
}

#[test]
fn the_extra_ring_blames_nobody_for_a_future_that_was_woken_and_is_polled_late() {
    run::<Small>(&plain_pair::<Small>(), 0, |world, me| {
        world.barrier(NEVER).unwrap();
        if me == 1 {
            core(world).pause(1_000);
            return world.send(rank(0), TAG, &[1u8], NEVER).unwrap();
        }
        let [mut early, mut other] = [[0u8]; 2];
        let mut early = pin!(world.receive_async(Any, TAG, &mut early));
        assert!(!is_ready(early.as_mut()));
        core(world).pause(2_000);
        let mut other = pin!(world.receive_async(Any, STOP, &mut other));
        assert!(!is_ready(other.as_mut()));
        [0, 5_000].into_iter().for_each(|nap| core(world).sleep(ticks(world, nap)));
        assert!(is_ready(early));
    });
}
