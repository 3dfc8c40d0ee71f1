//! Frames: each claim of the manual, on random chips.

use std::cell::Cell;
use std::collections::VecDeque;

use moc_faults::{Task, chip, pattern, run, run_tasks, ticks};
use moc_hal::DmaLimits;
use moc_kernel::{Config, window_bytes};
use moc_services::{Error, Frame, FrameSender, Node, Reserve};
use moc_sim::{Chip, Core, CoreKind};

use crate::services::{Roomy, Stage, idle_until, in_stages, restart};
use crate::{NEVER, core, rank};

const NAME: &str = "audio";
const SLOT: usize = 100;

fn sender(node: Node<Roomy, Core>, name: &str, slots: usize) -> FrameSender<u8> {
    node.frame_sender(name, Reserve(slots), SLOT).unwrap()
}

fn send(sender: FrameSender<u8>, number: usize, len: usize) {
    let mut frame = sender.reserve(len, NEVER).unwrap();
    assert!(frame.as_ptr().addr().is_multiple_of(Roomy::LINE));
    frame.copy_from_slice(&pattern(number, len));
    frame.send(NEVER).unwrap();
}

#[track_caller]
fn check(frame: &Frame<u8>, number: usize, len: usize) {
    assert!(frame.as_ptr().addr().is_multiple_of(Roomy::LINE));
    assert!(**frame == pattern(number, len), "frame {number} is wrong");
}

#[test]
fn frames_of_any_length_come_whole_and_in_order_while_others_are_held() {
    let len = |number: usize| [0, 1, 100, 128, 129, 33, 256, 7][number % 8];
    in_stages(3, |_, node, me, _| {
        if me != 0 {
            let sender = sender(node, NAME, 9);
            (0..40).for_each(|number| send(sender, 100 * me + number, len(number)));
            return assert_eq!((sender.flush(NEVER), sender.unconfirmed()), (Ok(()), 0));
        }
        let receiver = node.frame_receiver::<u8>(NAME).unwrap();
        let (mut counts, mut held) = ([0; 3], VecDeque::new());
        for turn in 0..80 {
            let frame = receiver.receive(NEVER).unwrap();
            let source = frame.source().index();
            held.push_back((frame, 100 * source + counts[source], len(counts[source])));
            counts[source] += 1;
            held.iter().for_each(|(frame, number, len)| check(frame, *number, *len));
            if held.len() == 3 {
                held.remove(turn % 3);
            }
        }
    });
}

#[test]
fn room_comes_back_from_a_frame_that_is_dropped_on_either_side_or_made_shorter() {
    in_stages(2, |world, node, me, stage| {
        if me == 1 {
            let receiver = node.frame_receiver::<u8>(NAME).unwrap();
            let held = [(); 2].map(|()| receiver.receive(NEVER).unwrap());
            assert_eq!((held[0].len(), held[1].len()), (5, SLOT));
            stage.wait_for(world, 1);
            return assert!(receiver.try_receive().unwrap().is_none());
        }
        let sender = sender(node, NAME, 2);
        assert_eq!(sender.reserve(257, NEVER).err(), Some(Error::TooLong));
        drop(sender.reserve(256, NEVER).unwrap());

        let mut whole = sender.reserve(256, NEVER).unwrap();
        assert_eq!(sender.try_reserve(0).err(), Some(Error::Full));
        whole.truncate(5);
        whole.try_send().unwrap();
        sender.try_reserve(SLOT).unwrap().try_send().unwrap();
        assert_eq!(sender.reserve(1, ticks(world, 30_000)).err(), Some(Error::TimedOut));

        assert_eq!(sender.flush(ticks(world, 500)), Err(Error::TimedOut));
        stage.advance();

        assert_eq!(sender.reserve(256, NEVER).map(|it| it.len()), Ok(256));
    });
}

#[test]
fn a_frame_keeps_its_bytes_through_two_restarts_of_its_sender_and_its_room_then_comes_back() {
    in_stages(2, |world, node, me, stage| {
        if me == 1 {
            let receiver = node.frame_receiver::<u8>(NAME).unwrap();
            let held = receiver.receive(NEVER).unwrap();
            stage.advance();
            stage.wait_for(world, 3);
            assert!(receiver.try_receive().unwrap().is_none(), "an old frame is delivered");
            check(&held, 1, SLOT);
            drop(held);
            return check(&receiver.receive(NEVER).unwrap(), 3, 2 * SLOT);
        }
        let (sender, boot) = (sender(node, NAME, 2), core(world).restarts());
        if boot == 0 {
            (1..=2).for_each(|number| send(sender, number, SLOT));
            stage.wait_for(world, 1);
            restart(world);
        }
        world.kernel().wait_for_peer(rank(1), NEVER).unwrap();
        assert_eq!(sender.reserve(2 * SLOT, ticks(world, 20_000)).err(), Some(Error::TimedOut));
        sender.try_reserve(SLOT).unwrap().fill(0);
        stage.advance();
        if boot == 1 {
            restart(world);
        }
        send(sender, 3, 2 * SLOT);
    });
}

#[test]
fn a_receiver_that_keeps_its_last_two_frames_goes_on_through_its_senders_restarts() {
    in_stages(2, |world, node, me, stage| {
        // The later boots send one frame each, so frames of three boots are held at once.
        let numbers = [0..3, 3..4, 4..5, 5..9];
        if me == 1 {
            let (receiver, mut held) = (node.frame_receiver(NAME).unwrap(), VecDeque::new());
            for number in 0..9 {
                held.push_back((receiver.receive(NEVER).unwrap(), number));
                held.iter().for_each(|(frame, number)| check(frame, *number, SLOT));
                held.drain(..held.len().saturating_sub(2));
                stage.advance();
            }
            return;
        }
        let (sender, boot) = (sender(node, NAME, 3), core(world).restarts() as usize);
        numbers[boot].clone().for_each(|number| send(sender, number, SLOT));
        stage.wait_for(world, numbers[boot].end as u32);
        if boot < 3 {
            restart(world);
        }
    });
}

#[test]
fn a_frame_outlasts_a_program_whose_slots_lie_otherwise_and_holds_up_only_its_own_receiver() {
    in_stages(2, |world, node, me, stage| {
        if me == 1 {
            let [audio, video] = [NAME, "video"].map(|name| node.frame_receiver(name).unwrap());
            let held = audio.receive(NEVER).unwrap();
            stage.advance();
            check(&video.receive(NEVER).unwrap(), 3, SLOT);
            assert_eq!(audio.receive(ticks(world, 20_000)).err(), Some(Error::TimedOut));
            check(&held, 1, SLOT);
            drop(held);
            return check(&audio.receive(NEVER).unwrap(), 2, SLOT);
        }
        if core(world).restarts() == 0 {
            send(sender(node, NAME, 1), 1, SLOT);
            stage.wait_for(world, 1);
            restart(world);
        }
        let (video, audio) = (sender(node, "video", 2), sender(node, NAME, 1));
        send(audio, 2, SLOT);
        send(video, 3, SLOT);
    });
}

#[test]
fn a_frame_keeps_its_bytes_when_its_senders_next_program_copies_frames_to_that_room() {
    for seed in 0..8 {
        let (mut chip, stage) = (chip::<Roomy>(seed, 3), Stage::default());
        (chip.cores[1], chip.cores[2].keeps_window) = (CoreKind::PLAIN, false);
        run::<Roomy>(&chip, seed, |world, me| {
            let node = Node::new(world);
            match (me, core(world).restarts()) {
                (0, 0) => {
                    send(sender(node, NAME, 1), 1, SLOT);
                    stage.wait_for(world, 1);
                    restart(world);
                }
                (0, _) => {
                    let receiver = node.frame_receiver("video").unwrap();
                    check(&receiver.receive(NEVER).unwrap(), 2, SLOT);
                }
                (1, _) => {
                    let held = node.frame_receiver(NAME).unwrap().receive(NEVER).unwrap();
                    stage.advance();
                    stage.wait_for(world, 2);
                    idle_until(world, core(world).elapsed() + 50_000);
                    check(&held, 1, SLOT);
                }
                _ => {
                    let sender = sender(node, "video", 1);
                    while sender.reserve(0, NEVER).is_err() {
                        idle_until(world, core(world).elapsed() + 2_000);
                    }
                    send(sender, 2, SLOT);
                    stage.advance();
                }
            }
        });
    }
}

#[test]
fn a_receiver_that_is_cut_off_keeps_its_frame_and_holds_up_only_that_channel() {
    for cutter in [0, 1] {
        in_stages(3, |world, node, me, stage| {
            let cut = || {
                if me == cutter {
                    world.kernel().declare_failed(rank(1 - me)).unwrap();
                    stage.advance();
                }
                stage.wait_for(world, 2);
            };
            if me == 0 {
                let (audio, video) = (sender(node, NAME, 1), sender(node, "video", 1));
                world.kernel().wait_for_peer(rank(1), NEVER).unwrap();
                idle_until(world, 60_000);
                send(audio, 1, SLOT);
                stage.wait_for(world, 1);
                cut();
                assert_eq!(audio.reserve(1, ticks(world, 20_000)).err(), Some(Error::TimedOut));
                send(video, 2, SLOT);
                stage.advance();
                return send(audio, 3, SLOT);
            }
            let audio = node.frame_receiver(NAME).unwrap();
            if me == 1 {
                let held = audio.receive(NEVER).unwrap();
                stage.advance();
                cut();
                stage.wait_for(world, 3);
                return check(&held, 1, SLOT);
            }
            check(&node.frame_receiver("video").unwrap().receive(NEVER).unwrap(), 2, SLOT);
            check(&audio.receive(NEVER).unwrap(), 3, SLOT);
        });
    }
}

#[test]
fn a_receivers_restart_frees_what_it_held_and_what_it_did_not_take_is_counted() {
    in_stages(2, |world, node, me, stage| {
        if me == 1 {
            let held = node.frame_receiver(NAME).unwrap().receive(NEVER).unwrap();
            if core(world).restarts() == 0 {
                stage.wait_for(world, 1);
                idle_until(world, core(world).elapsed() + 5_000);
                restart(world);
            }
            return check(&held, 7, SLOT);
        }
        let sender = sender(node, NAME, 4);
        (0..3).for_each(|number| send(sender, number, SLOT));
        let mut kept = sender.reserve(SLOT, NEVER).unwrap();
        kept.copy_from_slice(&pattern(7, SLOT));
        stage.advance();
        assert_eq!(sender.flush(NEVER), Err(Error::Gone { peer: rank(1) }));
        kept.send(NEVER).unwrap();
        assert_eq!((sender.flush(NEVER), sender.unconfirmed()), (Ok(()), 2));
        assert!(sender.try_reserve(4 * SLOT).is_ok());
    });
}

#[test]
fn a_core_with_only_dma_fetches_a_frames_bytes_in_one_transfer() {
    let engine = DmaLimits { align: 16, longest: 4096, get_above: 0, put_above: 0 };
    for cached in [false, true] {
        let window = window_bytes::<Roomy>(2);
        let mut chip = Chip::uniform(2, CoreKind::accelerator(engine), window, Roomy::LINE);
        // A frame that is the 64th or so refreshes the links, and so does a handler.
        (chip.cores[1].cached, chip.runs_ring_handlers) = (cached, false);
        run::<Roomy>(&chip, 0, |world, me| {
            let node = Node::new(world);
            if me == 0 {
                let sender = sender(node, NAME, 20);
                return [0, 0, 1920, 0, 1].into_iter().for_each(|len| send(sender, 1, len));
            }
            let receiver = node.frame_receiver(NAME).unwrap();
            idle_until(world, 100_000);
            let [_, empty, long, ..] = [0, 0, 1920].map(|len| {
                let (before, frame) = (core(world).transfers(), receiver.receive(NEVER).unwrap());
                check(&frame, 1, len);
                core(world).transfers() - before
            });
            assert_eq!(long, empty + 1);
        });
    }
}

#[test]
fn tasks_hold_frames_across_awaits_and_a_dropped_future_loses_none() {
    in_stages(2, |world, node, me, _| {
        let (core, count) = (core(world), Cell::new(0));
        if me == 0 {
            let sender = sender(node, NAME, 3);
            let send = |len| async move {
                let frame = sender.reserve_async(len).await.unwrap();
                embassy_futures::yield_now().await;
                frame
            };
            while count.get() < 30 {
                let task = |len| -> Task<'_> {
                    let count = &count;
                    Box::pin(async move {
                        let mut frame = send(len).await;
                        frame.fill(len as u8);
                        frame.send_async().await.unwrap();
                        count.set(count.get() + 1);
                    })
                };
                let polls = 1 + core.steps() as usize % 5;
                let tasks = vec![(task(200), polls), (task(9), 6 - polls), (task(50), 4)];
                run_tasks(core, tasks, ticks(world, 5_000));
            }
            sender.flush(NEVER).unwrap();
            let mut last = sender.try_reserve(300).unwrap();
            last.fill(count.get() as u8);
            return last.send(NEVER).unwrap();
        }
        let (receiver, is_over) = (node.frame_receiver::<u8>(NAME).unwrap(), Cell::new(false));
        let receive = async || {
            let frame = receiver.receive_async().await.unwrap();
            is_over.set(frame.len() == 300);
            let byte = if is_over.get() { count.get() } else { frame.len() };
            count.set(count.get() + 1);
            embassy_futures::yield_now().await;
            assert!(frame.iter().all(|&it| it == byte as u8));
        };
        while !is_over.get() {
            let tasks = [2, 5].map(|polls| (Box::pin(receive()) as Task<'_>, polls));
            run_tasks(core, tasks.into(), ticks(world, 5_000));
        }
    });
}

#[test]
fn room_that_is_lacking_for_frames_or_for_their_copies_is_named() {
    let lack = |error: Error| match error {
        Error::NoRoomForFrames { name, lacking } => (name.to_string(), lacking),
        error => panic!("{error}"),
    };
    let mut chip = chip::<Roomy>(0, 2);
    chip.cores[0].keeps_window = false;
    run::<Roomy>(&chip, 0, |world, me| {
        let node = Node::new(world);
        if me == 0 {
            let declare = |slots, len| node.frame_sender::<u8>(NAME, Reserve(slots), len).err();
            assert_eq!(
                [(0, 1), (33, 1), (1, 0)].map(|(a, b)| declare(a, b)),
                [Some(Error::BadReserve); 3]
            );
            assert_eq!(declare(3, 1400).map(lack), Some((NAME.into(), 128)));
            assert_eq!([declare(2, 2048), declare(2, 2048)], [None; 2]);
            assert_eq!(declare(2, 100), Some(Error::Redeclared));
            return send(node.frame_sender(NAME, Reserve(2), 2048).unwrap(), 0, 9);
        }
        let (_, receiver) = (sender(node, "own", 1), node.frame_receiver::<u8>(NAME).unwrap());
        assert_eq!(receiver.receive(NEVER).err().map(lack), Some((NAME.into(), 128)));
    });
}

#[test]
fn a_task_that_waits_for_room_is_woken_when_another_drops_its_draft() {
    in_stages(1, |world, node, _, _| {
        let (sender, _) = (sender(node, NAME, 1), node.frame_receiver::<u8>(NAME).unwrap());
        let draft = sender.reserve(1, NEVER).unwrap();
        idle_until(world, core(world).elapsed() + 2_000);
        let wait = async { drop(sender.reserve_async(1).await.unwrap()) };
        let tasks: [Task<'_>; 2] = [Box::pin(wait), Box::pin(async { drop(draft) })];
        run_tasks(core(world), tasks.map(|it| (it, usize::MAX)).into(), NEVER);
    });
}
