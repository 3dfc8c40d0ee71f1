//! What a handler or a peer does in the middle of a call, at each point where interrupts are unmasked.
#![allow(unsafe_code)]

mod trio;

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use moc_kernel::{Any, Deadline, Fault, Outbox, Rank, Tag};
use moc_services::{Error, Node, Reserve, WhenFull};

use crate::trio::{Chip, OWN_RINGS, World, interrupted, link, receiver, sender, soon};

/// Overwrites the word `index` of the first entry of `world`.
fn spoil(world: &World, index: usize, word: u32) {
    // SAFETY: it lies in the annex, which that rank no longer uses.
    unsafe { (world.kernel().annex().address() as *mut u32).add(3 + index).write(word) };
}

#[test]
fn tasks_go_on_waiting_if_a_handler_takes_the_message() {
    for masks in 0.. {
        let [near, far, _] = Chip::new().linked();
        let (log, sender) = (receiver(near, "log"), sender(far, "log"));
        link(&[near, far]);
        let task = &mut Context::from_waker(Waker::noop());
        let (mut first, mut second) = (pin!(log.receive_async()), pin!(log.receive_async()));
        assert!(first.as_mut().poll(task).is_pending() && second.as_mut().poll(task).is_pending());
        sender.try_send(&1).unwrap();
        let take = move || assert_eq!(log.for_handler().try_receive(), Ok(Some(1)));
        let (polled, has_run) = interrupted(masks, take, || second.poll(task));
        let expected = if has_run { Poll::Pending } else { Poll::Ready(Ok(1)) };
        assert_eq!((polled, first.poll(task)), (Poll::Pending, expected), "after {masks} masks");
        if !has_run {
            return assert!(masks > 0);
        }
    }
}

#[test]
fn a_send_that_refuses_finds_a_receiver_that_answers_at_any_point() {
    for (masks, makes_tagged_calls) in (0..80).map(|both| (both / 2, both % 2 == 0)) {
        let chip = Chip::new();
        let far = chip.boot(1);
        receiver(far, "stop");
        Node::new(far).announce();
        let near = chip.boot(0);
        if makes_tagged_calls {
            near.kernel().progress();
        }
        let stop = Node::new(near).sender::<u16>("stop", Reserve(1), WhenFull::Refuse).unwrap();
        let sent = interrupted(masks, || Node::new(far).beat(), || stop.send(&1, Deadline::NEVER));
        assert_eq!(sent, (Ok(()), true), "after {masks} masks");
    }
}

#[test]
fn one_channels_receipt_does_not_confirm_anothers_message() {
    let chip = Chip::new();
    let [near, far, _] = chip.linked();
    // The two ends of both channels have the same sum of offsets.
    let (unread, _, read) = (sender(near, "a"), receiver(near, "c"), sender(near, "b"));
    let (reader, _, _) = (receiver(far, "b"), sender(far, "c"), receiver(far, "a"));
    link(&[near, far]);
    [unread, read].iter().for_each(|sender| sender.try_send(&1).unwrap());
    assert_eq!(reader.try_receive(), Ok(Some(1)));
    link(&[near, chip.boot(1)]);
    let ends = [unread, read].map(|sender| (sender.flush(soon(near)), sender.unconfirmed()));
    assert_eq!(ends, [(Err(Error::Gone { peer: Rank::new(1) }), 1), (Ok(()), 0)]);
}

#[test]
fn a_handlers_messages_for_an_old_boot_are_dropped_also_while_a_third_rank_is_down() {
    let chip = Chip::new();
    let [near, _, _] = chip.linked();
    let sender = near.interrupt_sender(Box::leak(Box::new(Outbox::<_, 4>::new()))).unwrap();
    near.kernel().declare_failed(Rank::new(1)).unwrap();
    while sender.try_send(Rank::new(2), Tag::new(1), &[7u32]).is_ok() {}
    let far = chip.boot(2);
    link(&[near, far]);
    [near, far].iter().cycle().take(8).for_each(|world| _ = world.kernel().progress());
    assert_eq!(far.try_receive(Any, Any, &mut [0u32]), Ok(None));
}

#[test]
fn a_rank_that_cuts_itself_off_keeps_its_entries() {
    let world = Chip::new().boot(0);
    let (_, free) = (sender(world, "a"), Node::new(world).free_bytes());
    world.kernel().declare_failed(Rank::new(0)).unwrap();
    world.kernel().peer_state(Rank::new(0)).unwrap();
    sender(world, "a");
    assert_eq!(Node::new(world).free_bytes(), free);
}

#[test]
fn a_receiver_sleeps_beside_an_impossible_message_of_a_rank_that_is_cut_off() {
    let [near, far, _] = Chip::new().linked();
    let (log, sender) = (receiver(near, "log"), sender(far, "log"));
    link(&[near, far]);
    sender.try_send(&1).unwrap();
    near.kernel().declare_failed(Rank::new(1)).unwrap();
    // The length of the first slot.
    spoil(far, 20, 9999);
    OWN_RINGS.set(0);
    assert_eq!(log.receive(soon(near)), Err(Error::TimedOut));
    assert!(OWN_RINGS.get() < 5, "it rang itself {} times", OWN_RINGS.get());
}

#[test]
fn a_receiver_with_an_impossible_count_is_cut_off() {
    let [near, far, _] = Chip::new().linked();
    let (log, receiver) = (sender(near, "log"), receiver(far, "log"));
    link(&[near, far]);
    log.try_send(&1).unwrap();
    assert_eq!(receiver.try_receive(), Ok(Some(1)));
    // The count in the last lane, which is rank 0's.
    spoil(far, 20 + 3 * 9 - 1, 12345);
    let failed = Error::Failed { peer: Rank::new(1), fault: Fault::BadAnnex };
    assert_eq!(log.send(&2, soon(near)), Err(failed));
}

#[test]
fn the_news_of_a_new_boot_is_never_heard_as_the_old_ones() {
    for masks in 0.. {
        let chip = Chip::new();
        let [near, far, _] = chip.linked();
        let old = far.kernel().incarnation();
        receiver(far, "log");
        let (annex, news) = (near.kernel().annex(), far.kernel().annex().news());
        let restart = move || _ = sender(chip.boot(1), "log");
        let (_, has_run) = interrupted(masks, restart, || annex.refresh());
        let peer = annex.peers().nth(1).unwrap();
        assert!(peer.boot() != old || [0, news].contains(&peer.news()), "after {masks} masks");
        if !has_run {
            return assert!(masks > 0);
        }
    }
}

#[test]
fn messages_stay_readable_when_their_sender_finds_that_it_is_cut_off() {
    let [near, far, _] = Chip::new().linked();
    let (log, sender) = (receiver(near, "log"), sender(far, "log"));
    link(&[near, far]);
    [1, 2].iter().for_each(|number| sender.try_send(number).unwrap());
    near.kernel().declare_failed(Rank::new(1)).unwrap();
    let failed = Error::Failed { peer: Rank::new(0), fault: Fault::Disowned };
    assert_eq!(sender.try_send(&3), Err(failed));
    assert_eq!([(); 3].map(|()| log.try_receive()), [Some(1), Some(2), None].map(Ok));
}

#[test]
fn a_receiver_never_takes_what_a_sender_that_it_has_cut_off_sends_to_another() {
    for masks in 0.. {
        let [near, far, other] = Chip::new().linked();
        let (log, spare, sender) =
            (receiver(near, "log"), receiver(other, "log"), sender(far, "log"));
        link(&[near, far, other]);
        sender.try_send(&1).unwrap();
        near.kernel().declare_failed(Rank::new(1)).unwrap();
        let send = move || sender.try_send(&2).unwrap();
        let (taken, has_run) = interrupted(masks, send, || log.try_receive());
        assert!(matches!(taken, Ok(None | Some(1))), "{taken:?} after {masks} masks");
        if !has_run {
            return assert_eq!(taken, Ok(Some(1)));
        }
        assert_eq!(spare.try_receive(), Ok(Some(2)));
    }
}
