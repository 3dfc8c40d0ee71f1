//! Sleeping and being woken, room that comes free, and interrupts. No call here has a deadline, so
//! a lost wake-up is a deadlock.

use std::cell::Cell;
use std::rc::Rc;

use moc_faults::{Buffers, Task, Tiny, chip, pattern, run, run_tasks, with_sender};
use moc_kernel::{Any, Capacity, Config, Error, Table, Tag, window_bytes};
use moc_sim::{Chip, CoreKind, Fault, When};

use crate::{LENS, NEVER, TAG, core, pass, rank};

const IDS: usize = <Tiny as Config>::Ids::N;
const RECEIVES: usize = <Tiny as Config>::Receives::N;

/// Stops a rank at `step` for long enough that its peer does all it can meanwhile.
fn freeze_at(core: moc_sim::Core, victim: usize, step: u64) {
    core.inject(victim, When::Steps(step), Fault::Freeze { ticks: 20_000 });
}

#[test]
fn merged_early_and_last_moment_doorbells_lose_nothing() {
    for step in 0..600 {
        let mut chip = chip::<Tiny>(step % 8, 2);
        chip.cores.iter_mut().for_each(|kind| kind.latches = step % 16 < 8);
        chip.cores[1].boots_at = Some(step % 3 * 5_000);
        run::<Tiny>(&chip, step, |world, me| {
            if me == 1 {
                freeze_at(core(world), 1, step);
            }
            let buffers = Buffers::new(core(world));
            for message in LENS.into_iter().enumerate() {
                pass(world, &buffers, [0, 1], message, (step % 2 == 0, 0));
            }
        });
    }
}

#[test]
fn a_sender_asleep_on_a_full_queue_wakes_when_room_comes_free() {
    for step in 0..400 {
        run::<Tiny>(&chip::<Tiny>(step, 2), step, |world, me| {
            let buffers = Buffers::new(core(world));
            world.barrier(NEVER).unwrap();
            if me == 1 {
                core(world).pause(step % 2 * 20_000 + step % 50);
            } else {
                core(world).inject(
                    0,
                    When::Steps(step / 2),
                    Fault::Freeze { ticks: 25_000 * (step % 2) },
                );
            }
            (0..3 * IDS).for_each(|number| pass(world, &buffers, [0, 1], (number, 8), (true, 0)));
        });
    }
}

/// All IDs but two take a copy whatever its length, and the arena takes whatever fits.
#[test]
fn free_space_is_counted_exactly_at_every_offset_length_and_fill_level() {
    let (arena, line) = (<Tiny>::ARENA, <Tiny>::LINE);
    let chip = Chip::uniform(2, CoreKind::PLAIN, window_bytes::<Tiny>(2), line);
    let (accepted, round) = (Cell::new(None), Cell::new(0));
    run::<Tiny>(&chip, 0, |world, me| {
        world.barrier(NEVER).unwrap();
        let cases = (0..=arena).flat_map(|len| [1, IDS - 2, IDS].map(|tries| (len, tries)));
        for (case, (len, tries)) in cases.enumerate() {
            let wait_until = |ready: &dyn Fn() -> bool| {
                while !ready() {
                    core(world).pause(3_000);
                }
            };
            if me == 1 {
                wait_until(&|| accepted.get().is_some());
                for number in 0..accepted.take().unwrap() {
                    let mut room = vec![0; len];
                    world.receive(rank(0), TAG, &mut room[..], NEVER).unwrap();
                    assert_eq!(room, pattern(number, len));
                }
                round.set(case + 1);
                continue;
            }
            core(world).pause(3_000);
            let send = |number| world.try_send(rank(1), TAG, &pattern(number, len)[..]);
            let results: Vec<_> = (0..tries).map(send).collect();
            let fits = |count: usize| count * len.next_multiple_of(line) + len <= arena;
            let model = (0..tries).map(|count| match count {
                _ if count >= IDS - 2 && fits(IDS - 3) => Err(Error::Full(Table::Ids)),
                _ if fits(count) => Ok(()),
                _ => Err(Error::Full(Table::Arena)),
            });
            assert_eq!(results, model.collect::<Vec<_>>(), "{len} bytes");
            accepted.set(Some(results.iter().flatten().count()));
            wait_until(&|| round.get() > case);
        }
    });
}

#[test]
fn a_large_message_matched_while_every_table_is_full_completes() {
    for seed in 0..100 {
        run::<Tiny>(&chip::<Tiny>(seed, 2), seed, |world, me| {
            let (buffers, peer, other) = (Buffers::new(core(world)), rank(1 - me), Tag::new(1));
            let large = buffers.at(seed % 2 == 0, 1, 900).holding(&pattern(me, 900));
            let (mut room, mut unwanted) = (buffers.at(true, 0, 900), [[0u8; 0]; RECEIVES]);
            world.barrier(NEVER).unwrap();
            let done = world.scope(NEVER, |scope| {
                let send = scope.send(peer, TAG, &*large)?;
                // Fill the arena and the IDs, in both directions, and then all receives but one.
                let mut fillers = usize::from(world.try_send(peer, other, &[0u8; 512]).is_ok());
                let full = loop {
                    match scope.send(peer, other, &[0u8; 4]) {
                        Ok(_) => fillers += 1,
                        Err(failed) => break failed.error,
                    }
                };
                assert_eq!(full, Error::Full(Table::Ids));
                let idle = unwanted.iter_mut().take(RECEIVES - 2);
                let idle: Vec<_> =
                    idle.map(|room| scope.receive(Any, Tag::new(2), room).ok()).collect();
                scope.receive(peer, TAG, &mut *room)?.wait(NEVER)?;
                send.wait(NEVER)?;
                idle.iter().flatten().for_each(|request| request.cancel());
                let mut counts = [0; 2];
                world.all_gather(&[fillers], &mut counts, NEVER)?;
                (0..counts[1 - me])
                    .try_for_each(|_| world.receive(peer, other, &mut [0u8; 512], NEVER).map(drop))
            });
            assert!(done.is_ok() && *room == pattern(1 - me, 900), "{done:?}");
        });
    }
}

#[test]
fn an_interrupt_may_send_at_every_step_of_a_send() {
    let fired = Rc::new(Cell::new(0));
    for (len, step) in LENS.into_iter().flat_map(|len| (0..120).map(move |step| (len, step))) {
        let before = fired.get();
        run::<Tiny>(&chip::<Tiny>(step % 6, 2), step, |world, me| {
            let (core, buffers) = (core(world), Buffers::new(core(world)));
            world.barrier(NEVER).unwrap();
            with_sender(world, |sender| {
                let fired = fired.clone();
                core.on_interrupt(move || {
                    fired.set(fired.get() + 1);
                    sender.try_send(rank(1), Tag::new(1), &[fired.get()]).unwrap();
                });
                let mut count = [0];
                if me == 0 {
                    core.inject(0, When::Steps(step), Fault::Interrupt);
                    // In case the rank is asleep by then, and so takes no more steps.
                    core.inject(0, When::Ticks(100_000), Fault::Interrupt);
                } else {
                    // Only the interrupt's message lets this rank go on.
                    world.receive(rank(0), Tag::new(1), &mut count, NEVER).unwrap();
                    assert_eq!(count, [before + 1]);
                }
                pass(world, &buffers, [0, 1], (1, len), (true, 0));
                world.barrier(NEVER).unwrap();
            });
        });
        assert!(fired.get() > before);
    }
}

#[test]
fn only_a_peers_send_wakes_an_async_receiver_and_it_always_does() {
    for (len, step) in LENS.into_iter().flat_map(|len| (0..100).map(move |step| (len, step))) {
        run::<Tiny>(&chip::<Tiny>(step % 10, 2), step, |world, me| {
            let (core, mut room) = (core(world), vec![0; len]);
            world.barrier(NEVER).unwrap();
            if me == 0 {
                core.pause(10_000);
                return world.send_synchronous(rank(1), TAG, &pattern(3, len)[..], NEVER).unwrap();
            }
            freeze_at(core, 1, step);
            let receive =
                async { _ = world.receive_async(rank(0), TAG, &mut room[..]).await.unwrap() };
            // A future that polled for want of a wake-up would use up these polls.
            run_tasks(core, vec![(Box::pin(receive) as Task<'_>, 60)], NEVER);
            assert_eq!(room, pattern(3, len));
        });
    }
}
