//! A peer restarts or cuts this rank off, and the next look comes before the kernel has seen that.

mod trio;

use std::future::pending;
use std::pin::pin;
use std::task::{Context, Waker};

use moc_kernel::{Deadline, Rank};
use moc_services::{Error, Node, Ready, endpoint};

use crate::trio::{AT_RING, Chip, World, link, receiver, sender};

endpoint!(Echo: u8 => u8);

/// Checks that what `far` has left for `end` is there until `far` cuts rank 0 off, and no longer.
fn assert_ready_until_cut(near: &World, far: &World, end: &dyn Ready) {
    link(&[near, far]);
    assert!(end.is_ready());
    far.kernel().declare_failed(Rank::new(0)).unwrap();
    assert!(!end.is_ready());
}

#[test]
fn a_message_from_a_rank_that_has_cut_this_one_off_is_not_ready() {
    let [near, far, _] = Chip::new().linked();
    let log = receiver(near, "log");
    sender(far, "log").try_send(&1).unwrap();
    assert_ready_until_cut(near, far, &log);
}

#[test]
fn a_value_from_a_rank_that_has_cut_this_one_off_is_neither_ready_nor_read() {
    let [near, far, _] = Chip::new().linked();
    let mut speed = Node::new(near).subscriber::<u8>("speed").unwrap();
    Node::new(far).publisher("speed").unwrap().publish(&1u8).unwrap();
    assert_ready_until_cut(near, far, &speed);
    assert!(speed.latest().is_err());
}

#[test]
fn a_call_from_a_rank_that_has_cut_this_one_off_is_neither_ready_nor_run() {
    let [near, far, _] = Chip::new().linked();
    let server = Node::new(near).server::<Echo>().unwrap();
    let client = Node::new(far).client::<Echo>().unwrap();
    let mut call = pin!(client.call_async(&1, pending()));
    assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    assert_ready_until_cut(near, far, &server);
    assert!(server.try_next().is_none());
}

#[test]
fn a_call_to_a_boot_that_is_gone_is_known_not_to_have_run() {
    let chip = Chip::new();
    let [near, far, _] = chip.linked();
    Node::new(far).server::<Echo>().unwrap();
    let client = Node::new(near).client::<Echo>().unwrap();
    let call = || client.call(&1, Deadline::at(0)).map_err(|it| (it.error, it.may_have_run));
    assert_eq!(call(), Err((Error::TimedOut, false)));
    chip.boot(1);
    assert_eq!(call(), Err((Error::Absent, false)));
}

#[test]
fn the_first_entries_of_a_new_boot_are_not_taken_for_all_that_it_offers() {
    let chip = Chip::new();
    let [near, far, third] = chip.linked();
    receiver(far, "log");
    [far, third].iter().for_each(|world| Node::new(world).announce());
    let log = sender(near, "log").for_handler();
    receiver(chip.boot(1), "other");
    // A handler that interrupts the kernel cannot bring the links up to date.
    AT_RING.set(Some(Box::new(move || assert_eq!(log.try_send(&1), Err(Error::Absent)))));
    near.kernel().declare_failed(Rank::new(2)).unwrap();
    assert!(AT_RING.take().is_none());
}
