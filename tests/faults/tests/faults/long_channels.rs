//! Long channels: each claim of the manual, on random chips.

use std::pin::pin;
use std::task::{Context, Waker};

use moc_faults::{Task, World, pattern, run_tasks, ticks};
use moc_hal::Hal;
use moc_services::{Error, LongReceiver, LongSender, Message, Node, Reserve, heapless};
use moc_sim::Core;

use crate::services::{Roomy, idle_until, in_stages, on_chips, restart};
use crate::{NEVER, core, rank};

const NAME: &str = "files";
/// Far more than the two pieces of 64 bytes that a sender has room for.
const LONG: usize = 900;

fn sender(node: Node<Roomy, Core>) -> LongSender<&'static [u8]> {
    node.long_sender(NAME, Reserve(2), 64).unwrap()
}

fn receiver(node: Node<Roomy, Core>, buffer: &mut [u8]) -> LongReceiver<'_, &'static [u8]> {
    node.long_receiver(NAME, buffer).unwrap()
}

/// Fills the sender's room with the start of a message, and leaves that there while it does `then`.
fn half_send(world: &World<Roomy>, sender: LongSender<&'static [u8]>, then: impl FnOnce()) {
    let (message, mut task) = (pattern(0, LONG), Context::from_waker(Waker::noop()));
    sender.send(&&[][..], NEVER).unwrap();
    sender.flush(NEVER).unwrap();
    let message = &message[..];
    let mut send = pin!(sender.send_async(&message));
    assert!(send.as_mut().poll(&mut task).is_pending());
    idle_until(world, core(world).elapsed() + 20_000);
    then();
}

#[test]
fn the_long_messages_of_two_ranks_and_of_their_tasks_come_whole_and_in_order() {
    let len = |number: usize| [2, 58, 59, 60, 119, LONG, 300, 998][number % 8];
    in_stages(3, |world, node, me, _| {
        if me != 0 {
            let sender = sender(node);
            let task = |first: usize| -> Task<'_> {
                Box::pin(async move {
                    for number in first..first + 8 {
                        sender.send_async(&&pattern(number, len(number))[..]).await.unwrap();
                    }
                })
            };
            let tasks = [0, 8].map(|first| (task(16 * me + first), usize::MAX));
            run_tasks(core(world), tasks.into(), NEVER);
            return sender.flush(NEVER).unwrap();
        }
        let mut buffer = [0; 1000];
        let (mut receiver, mut counts) = (receiver(node, &mut buffer), [0; 6]);
        for _ in 0..32 {
            assert_eq!(node.select(&[&receiver], NEVER), Ok(0));
            let message = receiver.try_receive().unwrap().unwrap();
            let number = usize::from(message[0]);
            assert!(message == pattern(number, len(number)) && number % 8 == counts[number / 8]);
            assert_eq!(receiver.last_source(), Some(rank(number / 16)));
            counts[number / 8] += 1;
        }
    });
}

#[test]
fn a_message_that_is_left_half_sent_never_comes_and_holds_up_no_other_rank() {
    #[derive(Clone, Copy, PartialEq)]
    enum End {
        Dropped,
        Restarted,
        CutOff,
        CutsOff,
    }
    for end in [End::Dropped, End::Restarted, End::CutOff, End::CutsOff] {
        in_stages(3, |world, node, me, stage| match me {
            0 => {
                let mut buffer = [0; 1000];
                let mut receiver = receiver(node, &mut buffer);
                assert_eq!(receiver.receive(NEVER), Ok(&[][..]));
                while end == End::CutOff && !stage.is_at(2) {
                    assert_eq!(receiver.receive(ticks(world, 2_000)), Err(Error::TimedOut));
                }
                if end == End::CutOff {
                    world.kernel().declare_failed(rank(1)).unwrap();
                }
                assert_eq!(receiver.receive(NEVER), Ok(&pattern(2, 50)[..]));
                assert_eq!(receiver.receive(ticks(world, 10_000)), Err(Error::TimedOut));
                stage.advance();
            }
            1 if core(world).restarts() == 0 => half_send(world, sender(node), || {
                stage.advance();
                stage.wait_for(world, 2);
                match end {
                    End::Dropped => return,
                    End::Restarted => restart(world),
                    End::CutOff => {}
                    End::CutsOff => world.kernel().declare_failed(rank(0)).unwrap(),
                }
                stage.wait_for(world, 3);
            }),
            1 => stage.wait_for(world, 3),
            _ => {
                let sender = sender(node);
                stage.wait_for(world, 1);
                sender.send(&&pattern(2, 50)[..], NEVER).unwrap();
                stage.advance();
            }
        });
    }
}

#[test]
fn a_send_fails_if_its_receiver_restarts_and_the_new_boot_gets_only_the_next() {
    in_stages(2, |world, node, me, _| {
        if me == 0 {
            let sender = sender(node);
            let send = |number| sender.send(&&pattern(number, LONG)[..], NEVER);
            return assert_eq!([1, 2].map(send), [Err(Error::Restarted { peer: rank(1) }), Ok(())]);
        }
        let mut buffer = [0; 1000];
        let mut receiver = receiver(node, &mut buffer);
        if core(world).restarts() == 0 {
            idle_until(world, 60_000);
            restart(world);
        }
        assert_eq!(receiver.receive(NEVER), Ok(&pattern(2, LONG)[..]));
    });
}

#[test]
fn a_send_that_cannot_end_says_why_and_sends_nothing() {
    on_chips::<Roomy>(1, |world, node, _| {
        let (sender, mut buffer) = (sender(node), [0; 200]);
        let mut receiver = receiver(node, &mut buffer);
        assert_eq!(node.long_receiver::<&[u8]>(NAME, &mut []).err(), Some(Error::Redeclared));
        let try_send = |len| sender.try_send(&&pattern(len, len)[..]);
        let send = |len| sender.send(&&pattern(len, len)[..], ticks(world, 500));
        assert_eq!([send(199), try_send(120)], [Err(Error::TooLong); 2]);
        assert_eq!(
            [try_send(5), try_send(60), send(198)],
            [Ok(()), Err(Error::Full), Err(Error::TimedOut)]
        );
        assert_eq!(receiver.try_receive(), Ok(Some(&pattern(5, 5)[..])));
        assert_eq!(receiver.try_receive(), Ok(None));
        assert_eq!((try_send(119), receiver.receive(NEVER)), (Ok(()), Ok(&pattern(119, 119)[..])));
        drop(receiver);
        assert_eq!(try_send(5), Err(Error::Absent));
    });
}

#[test]
fn a_nested_value_comes_whole_wherever_its_pieces_end() {
    #[derive(Message, Clone, Debug, PartialEq)]
    enum Part<'a> {
        Empty,
        Text(&'a str, Option<(u64, &'a [u8])>),
        Numbers { small: [i16; 3], large: Result<u128, bool> },
    }
    type Deep<'a> = heapless::Vec<(u8, ((((Part<'a>, u32),), char),)), 6>;
    let parts = [
        Part::Text("sixteen letters.", Some((u64::MAX, &[7; 40]))),
        Part::Empty,
        Part::Numbers { small: [-300, 0, 9], large: Ok(u128::MAX) },
        Part::Text("", None),
    ];
    let value: Deep<'_> = parts.map(|it| (1, ((((it, 70_000),), 'é'),))).into_iter().collect();
    for piece in (8..64).step_by(4) {
        moc_faults::run::<Roomy>(&moc_faults::chip::<Roomy>(0, 1), 0, |world, _| {
            let (node, mut buffer) = (Node::new(world), [0; 200]);
            let sender = node.long_sender::<Deep<'_>>(NAME, Reserve(50), piece).unwrap();
            let mut receiver = node.long_receiver::<Deep<'_>>(NAME, &mut buffer).unwrap();
            sender.try_send(&value).unwrap();
            assert_eq!(receiver.receive(NEVER).as_ref(), Ok(&value));
        });
    }
}

#[test]
fn a_long_send_that_has_overtaken_a_future_that_is_not_polled_goes_on_to_its_end() {
    in_stages(2, |world, node, me, stage| {
        if me == 1 {
            let mut buffer = [0; 1000];
            node.long_receiver::<&[u8]>(NAME, &mut []).map(drop).unwrap();
            stage.wait_for(world, 1);
            return assert_eq!(
                receiver(node, &mut buffer).receive(NEVER),
                Ok(&pattern(2, LONG)[..])
            );
        }
        let (sender, message) = (sender(node), pattern(2, LONG));
        let (nothing, mut task) = (&[][..], Context::from_waker(Waker::noop()));
        idle_until(world, 60_000);
        let mut neglected = pin!(sender.send_async(&nothing));
        assert!(neglected.as_mut().poll(&mut task).is_pending());
        stage.advance();
        let send = async { sender.send_async(&&message[..]).await.unwrap() };
        run_tasks(core(world), vec![(Box::pin(send), usize::MAX)], NEVER);
    });
}

#[test]
#[allow(unsafe_code)]
fn a_message_is_not_taken_for_one_that_was_given_up_when_the_count_was_last_the_same() {
    on_chips::<Roomy>(1, |world, node, _| {
        let (sender, annex, mut buffer) = (sender(node), world.kernel().annex(), [0; 200]);
        // The role's words of the lane that ends the sender's entry.
        let words = annex.address() + moc_kernel::annex::annex_used(annex.news()) - 32;
        let mut receiver = receiver(node, &mut buffer);
        sender.flush(NEVER).unwrap();
        // SAFETY: both are words of the annex, and the second is as it would be 2³² pieces later.
        unsafe { core(world).store(words + 12, core(world).load(words).wrapping_add(1)) };
        sender.try_send(&&pattern(1, 100)[..]).unwrap();
        assert_eq!(receiver.try_receive(), Ok(Some(&pattern(1, 100)[..])));
    });
}

#[test]
fn a_message_of_many_steps_goes_on_by_itself_while_it_has_room() {
    in_stages(2, |world, node, me, stage| {
        let mut buffer = [0; 2002];
        if me == 0 {
            let sender = node.long_sender::<&[u8]>(NAME, Reserve(40), 64).unwrap();
            idle_until(world, 60_000);
            let send = async { sender.send_async(&&pattern(1, 2000)[..]).await.unwrap() };
            run_tasks(core(world), vec![(Box::pin(send), usize::MAX)], NEVER);
            return stage.advance();
        }
        let mut receiver = receiver(node, &mut buffer);
        stage.wait_for(world, 1);
        assert_eq!(receiver.receive(NEVER), Ok(&pattern(1, 2000)[..]));
    });
}
