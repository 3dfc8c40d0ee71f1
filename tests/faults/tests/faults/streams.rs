//! Streams: each claim of the manual, on random chips.

use std::cell::Cell;
use std::rc::Rc;

use moc_faults::{Task, World, chip, run, run_tasks, ticks};
use moc_kernel::window_bytes;
use moc_services::{Error, Item, Listener, Node, Plain, Reserve, Stream, WhenSlow};
use moc_sim::{Chip, Core, CoreKind, Fault, Random, When};

use crate::services::{Roomy, Stage, idle_until, in_stages, on_chips, restart};
use crate::{NEVER, core, rank};

const NAME: &str = "events";

/// Its number in each word, so that one that is torn shows.
type Event = Plain<[u32; 12]>;

fn stream(node: Node<Roomy, Core>, room: usize, when_slow: WhenSlow) -> Stream<Event> {
    node.stream(NAME, Reserve(room), when_slow).unwrap()
}

fn listener(node: Node<Roomy, Core>) -> Listener<Event> {
    node.listener(NAME).unwrap()
}

fn publish(stream: Stream<Event>, numbers: impl IntoIterator<Item = u32>) {
    numbers.into_iter().for_each(|number| stream.publish(&Plain([number; 12]), NEVER).unwrap());
}

/// The number of an event, how many were missed, and whether its publisher has restarted.
fn read(item: Result<Item<Event>, Error>) -> (u32, u32, bool) {
    let Item { value: Plain(words), missed, has_restarted, .. } = item.unwrap();
    assert_eq!(words, [words[0]; 12], "an event is torn");
    (words[0], missed, has_restarted)
}

#[test]
fn a_stream_waits_for_a_listener_that_comes_late_from_its_first_event_on() {
    for (before, has_had_one) in [(5, false), (6, true), (9, false)] {
        in_stages(2, |world, node, me, stage| {
            if me == 0 {
                let stream = stream(node, 4, WhenSlow::Wait);
                stage.wait_for(world, 1);
                publish(stream, 0..before);
                stage.advance();
                stage.wait_for(world, 3);
                publish(stream, [before]);
                assert_eq!(stream.try_publish(&Plain([0; 12])), Err(Error::Full));
                return stage.advance();
            }
            drop(has_had_one.then(|| listener(node)));
            node.announce();
            stage.advance();
            stage.wait_for(world, 2);
            let mut listener = listener(node);
            assert_eq!(read(listener.next(NEVER)), (before - 4, before - 4, false));
            stage.advance();
            stage.wait_for(world, 4);
            (before - 3..=before)
                .for_each(|it| assert_eq!(read(listener.next(NEVER)), (it, 0, false)));
        });
    }
}

#[test]
fn every_listener_of_a_stream_that_waits_gets_every_event_in_order() {
    in_stages(3, |world, node, me, _| {
        let follow = |mut listener: Listener<Event>| -> Task<'_> {
            Box::pin(async move {
                for number in 0..40 {
                    assert_eq!(read(listener.next_async().await), (number, 0, false));
                }
            })
        };
        let mut tasks = vec![follow(listener(node)), follow(listener(node))];
        if me == 1 {
            let stream = stream(node, 3, WhenSlow::Wait);
            tasks.push(Box::pin(async move {
                for number in 0..40 {
                    stream.publish_async(&Plain([number; 12])).await.unwrap();
                }
            }));
        }
        run_tasks(core(world), tasks.into_iter().map(|it| (it, usize::MAX)).collect(), NEVER);
    });
}

#[test]
fn a_listener_that_is_overtaken_is_told_exactly_how_many_it_has_missed() {
    let missed_in_all = Cell::new(0);
    for room in [1, 2, 8] {
        in_stages(3, |world, node, me, _| {
            let mut random = Random::new(core(world).elapsed());
            if me == 0 {
                let stream = stream(node, room, WhenSlow::Overwrite);
                for number in 0..=200 {
                    stream.try_publish(&Plain([number; 12])).unwrap();
                    core(world).pause(random.pick(&[0, 0, 0, 300]));
                }
                return idle_until(world, core(world).elapsed() + 50_000);
            }
            let (mut listener, mut next) = (listener(node), 0);
            while next <= 200 {
                let (number, missed, _) = read(listener.next(NEVER));
                assert_eq!(number, next + missed);
                next = number + 1;
                missed_in_all.set(missed_in_all.get() + missed);
                core(world).pause(random.pick(&[0, 0, 0, 900]));
            }
        });
    }
    assert!(missed_in_all.get() > 1_000);
}

#[test]
fn a_late_listener_starts_with_the_oldest_event_and_holds_the_stream_until_it_is_dropped() {
    on_chips::<Roomy>(1, |world, node, _| {
        let stream = stream(node, 3, WhenSlow::Wait);
        publish(stream, 0..8);
        let mut listeners: Vec<_> = (0..8).map(|_| listener(node)).collect();
        assert_eq!(node.listener::<Event>(NAME).err(), Some(Error::TooManyListeners));
        assert_eq!(stream.publish(&Plain([8; 12]), ticks(world, 500)), Err(Error::TimedOut));
        assert_eq!(node.select(&[&listeners[0]], NEVER), Ok(0));
        assert_eq!(
            [(); 2].map(|()| read(listeners[0].next(NEVER))),
            [(4, 4, false), (5, 0, false)]
        );
        assert_eq!(stream.try_publish(&Plain([8; 12])), Err(Error::Full));
        listeners.truncate(1);
        publish(stream, 8..10);
        assert_eq!(stream.try_publish(&Plain([10; 12])), Err(Error::Full));
    });
}

#[test]
fn a_publisher_that_waits_goes_on_once_its_slowest_listener_is_dropped_or_lost() {
    for end in 0..4 {
        in_stages(2, |world, node, me, stage| {
            if me == 0 {
                let stream = stream(node, 2, WhenSlow::Wait);
                publish(stream, 0..3);
                assert_eq!(
                    stream.publish(&Plain([3; 12]), ticks(world, 9_000)),
                    Err(Error::TimedOut)
                );
                stage.advance();
                if end == 0 {
                    world.kernel().declare_failed(rank(1)).unwrap();
                }
                publish(stream, 3..9);
                return stage.advance();
            }
            if core(world).restarts() == 0 {
                let mut listener = listener(node);
                assert_eq!(read(listener.next(NEVER)), (0, 0, false));
                stage.wait_for(world, 1);
                match end {
                    1 => world.kernel().declare_failed(rank(0)).unwrap(),
                    2 => restart(world),
                    3 => return,
                    _ => {}
                }
                stage.wait_for(world, 2);
            }
        });
    }
}

#[test]
fn a_listener_sleeps_through_its_publishers_restart_and_is_told_of_it_once() {
    in_stages(2, |world, node, me, stage| {
        if me == 0 {
            let stream = stream(node, 4, WhenSlow::Wait);
            if core(world).restarts() == 0 {
                publish(stream, 0..3);
                stage.wait_for(world, 1);
                restart(world);
            }
            return publish(stream, 10..20);
        }
        let (mut quick, mut slow) = (listener(node), listener(node));
        (0..3).for_each(|number| assert_eq!(read(quick.next(NEVER)), (number, 0, false)));
        stage.advance();
        for number in 10..20 {
            let both = [&mut quick, &mut slow].map(|it| read(it.next(NEVER)));
            assert_eq!(both, [(number, 0, number == 10); 2]);
        }
    });
}

/// Rank 1 reads the first of two events and restarts. Rank 0 then does `publish_more`, and the new boot
/// gets the events that this gives.
fn after_a_listeners_restart(
    world: &'static World<Roomy>,
    stage: &Stage,
    publish_more: impl FnOnce(Stream<Event>),
) -> Vec<u32> {
    let node = Node::new(world);
    if world.rank() == rank(0) {
        let stream = stream(node, 8, WhenSlow::Overwrite);
        world.kernel().wait_for_peer(rank(1), NEVER).unwrap();
        publish(stream, 0..2);
        stage.advance();
        stage.wait_for(world, 2);
        publish_more(stream);
        stage.advance();
        return Vec::new();
    }
    let mut listener = listener(node);
    if core(world).restarts() == 0 {
        assert_eq!(read(listener.next(NEVER)), (0, 0, false));
        stage.wait_for(world, 1);
        restart(world);
    }
    assert_eq!(listener.next(ticks(world, 30_000)).err(), Some(Error::TimedOut));
    stage.advance();
    let events = [(); 2].map(|()| read(listener.next(NEVER)));
    assert!(events.iter().all(|it| it.1 == 0));
    stage.wait_for(world, 3);
    events.map(|it| it.0).into()
}

#[test]
fn a_listeners_next_boot_gets_nothing_old_and_all_that_is_new() {
    in_stages(2, |world, _, me, stage| {
        let events = after_a_listeners_restart(world, stage, |stream| publish(stream, 2..4));
        assert!(me == 0 || events == [2, 3]);
    });
}

#[test]
fn a_listeners_next_boot_gets_its_first_event_though_a_handler_publishes_the_second_meanwhile() {
    let chip = Chip::uniform(2, CoreKind::PLAIN, window_bytes::<Roomy>(2), 32);
    for step in (0..70).step_by(2) {
        let stage = Stage::default();
        run::<Roomy>(&chip, 0, |world, me| {
            let events = after_a_listeners_restart(world, &stage, |stream| {
                let handle = stream.for_handler();
                core(world).on_interrupt(move || handle.try_publish(&Plain([3; 12])).unwrap());
                core(world).inject(0, When::Steps(step), Fault::Interrupt);
                publish(stream, [2]);
                idle_until(world, core(world).elapsed() + 2_000);
            });
            assert!(me == 0 || events.iter().sum::<u32>() == 5, "at step {step}");
        });
    }
}

#[test]
fn a_handler_publishes_whatever_it_interrupts_and_no_event_is_torn_or_uncounted() {
    const FROM_HANDLER: u32 = 1 << 16;
    const LAST: u32 = u32::MAX;
    for seed in 0..60 {
        let when_slow = if seed % 4 == 0 { WhenSlow::Wait } else { WhenSlow::Overwrite };
        let handled = Rc::new(Cell::new(0));
        run::<Roomy>(&chip::<Roomy>(seed, 2), seed, |world, me| {
            let (node, core) = (Node::new(world), core(world));
            if me == 1 {
                let (mut listener, mut count, mut next) = (listener(node), 0, [0, FROM_HANDLER]);
                loop {
                    let (number, missed, _) = read(listener.next(NEVER));
                    assert!(missed == 0 || when_slow == WhenSlow::Overwrite);
                    count += missed;
                    if number == LAST {
                        return assert_eq!(count, 150 + handled.get());
                    }
                    let next = &mut next[usize::from(number >= FROM_HANDLER)];
                    assert!(number >= *next, "{number} has come again");
                    (*next, count) = (number + 1, count + 1);
                }
            }
            let stream = stream(node, 2, when_slow);
            let (handle, handled) = (stream.for_handler(), handled.clone());
            core.on_interrupt(move || {
                match handle.try_publish(&Plain([FROM_HANDLER + handled.get(); 12])) {
                    Ok(()) => handled.set(handled.get() + 1),
                    Err(error) => {
                        assert!(matches!(error, Error::Busy | Error::Full | Error::Absent))
                    }
                }
            });
            let mut random = Random::new(seed);
            idle_until(world, 30_000);
            for number in 0..150 {
                core.inject(0, When::Steps(random.below(40) as u64), Fault::Interrupt);
                publish(stream, [number]);
            }
            idle_until(world, core.elapsed() + 5_000);
            core.call_off_faults();
            publish(stream, [LAST]);
        });
    }
}

#[test]
fn a_stream_that_waits_keeps_its_first_events_for_a_second_for_a_rank_that_is_starting() {
    let second = u64::from(moc_sim::TICKS_PER_SECOND);
    for boots_at in [Some(second / 2), None] {
        let mut chip = chip::<Roomy>(1, 2);
        chip.cores[1].boots_at = boots_at;
        run::<Roomy>(&chip, 1, |world, me| {
            if me == 0 {
                publish(stream(Node::new(world), 2, WhenSlow::Wait), 0..5);
                return assert_eq!(core(world).elapsed() >= second, boots_at.is_none());
            }
            let mut listener = listener(Node::new(world));
            (0..5).for_each(|number| assert_eq!(read(listener.next(NEVER)), (number, 0, false)));
        });
    }
}
