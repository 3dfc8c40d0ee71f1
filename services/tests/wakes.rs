//! Nothing sleeps through its event, under an executor that polls a task only when it has been woken.

mod trio;

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::pin::Pin;

use moc_kernel::{PeerState, Rank};
use moc_services::{Message, Node, Reserve, WhenFull, endpoint};
use moc_sim::Task;

use crate::trio::{AT_RING, Chip, HAS_INTERRUPT, OWN_RINGS, World, link, receiver, sender};

/// Runs `work` as far as it will go.
fn start<F: Future>(work: F) -> Task<Pin<Box<F>>> {
    let mut task = Task::new(Box::pin(work));
    task.run();
    task
}

/// Runs `task` on, and says whether it has ended.
fn ends(task: &mut Task<impl Future + Unpin>) -> bool {
    task.run();
    task.has_ended()
}

/// A byte with no type, as from C.
struct Byte(u8);

impl Message for Byte {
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

endpoint!(Switch: bool => ());
endpoint!(Loose: Byte => (), name = "Switch");

fn call(world: &World, byte: u8) -> Task<impl Future + Unpin + use<>> {
    let client = Node::new(world).client::<Loose>().unwrap();
    start(async move { _ = client.call_async(&Byte(byte), pending()).await })
}

#[test]
fn a_task_that_lets_the_others_run_is_woken_again() {
    let [near, far, _] = Chip::new().linked();
    let far_end = receiver(far, "log");
    for policy in [WhenFull::Wait, WhenFull::Refuse] {
        let node = if policy == WhenFull::Wait { Node::new(near) } else { Node::new(far) };
        let log = node.sender::<u16>("log", Reserve(1), policy).unwrap();
        link(&[near, far]);
        let mut task = start(async {
            for number in 0..40 {
                log.send_async(&number).await.unwrap();
                assert_eq!(far_end.try_receive(), Ok(Some(number)));
            }
        });
        assert!(ends(&mut task), "{policy:?}");
    }
}

#[test]
fn a_task_overtakes_one_that_is_no_longer_polled_without_another_ring() {
    let [near, far, _] = Chip::new().linked();
    let log = receiver(near, "log");
    let receive = || start(async { assert_eq!(log.receive_async().await, Ok(1)) });
    let (_stalled, mut second) = (receive(), receive());
    sender(far, "log").try_send(&1).unwrap();
    assert!(ends(&mut second));
}

#[test]
fn a_task_that_found_the_line_full_gets_the_place_that_comes_free() {
    const PLACES: usize = 127;
    let [near, far, _] = Chip::new().linked();
    let (log, sender, order) =
        (receiver(near, "log"), sender(far, "log"), &RefCell::new(Vec::new()));
    let receive = |number| {
        start(async move {
            log.receive_async().await.unwrap();
            order.borrow_mut().push(number);
        })
    };
    let mut tasks: Vec<_> = (0..=PLACES).map(receive).collect();
    tasks.remove(0);
    assert!(tasks.iter_mut().all(|task| !ends(task)));
    tasks.push(receive(PLACES + 1));
    // The newcomer is polled before the task that it must not overtake.
    tasks.swap(PLACES - 1, PLACES);
    for _ in 0..=PLACES {
        sender.try_send(&1).unwrap();
        while tasks.iter_mut().filter_map(Task::poll).count() != 0 {}
    }
    assert_eq!(order.take(), Vec::from_iter(1..=PLACES + 1));
}

#[test]
fn a_call_behind_two_ranks_that_have_withdrawn_theirs_is_served() {
    let worlds = Chip::new().linked();
    let server = Node::new(worlds[0]).server::<Switch>().unwrap();
    worlds[..2].iter().for_each(|world| drop(call(world, 1)));
    let _kept = call(worlds[2], 1);
    link(&worlds);
    assert!(start(async { assert!(server.next_async().await.0) }).has_ended());
}

#[test]
fn a_task_serves_the_call_behind_one_that_cannot_be_decoded() {
    let [near, far, _] = Chip::new().linked();
    let server = Node::new(near).server::<Switch>().unwrap();
    let _calls = [9, 1].map(|byte| call(far, byte));
    link(&[near, far]);
    assert!(start(async { assert!(server.next_async().await.0) }).has_ended());
}

#[test]
fn a_core_that_finds_only_a_call_that_cannot_be_decoded_is_rung_for_the_next() {
    let [near, far, _] = Chip::new().linked();
    let server = Node::new(near).server::<Switch>().unwrap();
    let _calls = [9, 1].map(|byte| call(far, byte));
    link(&[near, far]);
    OWN_RINGS.set(0);
    assert!(server.try_next().is_none() && OWN_RINGS.get() != 0);
    assert!(server.try_next().is_some());
}

#[test]
fn a_handler_that_interrupts_the_kernel_wakes_a_subscriber_that_it_has_not_heard_of() {
    let [near, far, _] = Chip::new().linked();
    let publisher = Node::new(near).publisher::<u8>("speed").unwrap().for_handler();
    let (mut speed, value) = (Node::new(far).subscriber::<u8>("speed").unwrap(), Cell::new(0));
    let mut task = start(async { value.set(speed.changed_async().await.unwrap().value) });
    AT_RING.set(Some(Box::new(move || publisher.publish(&7).unwrap())));
    near.kernel().declare_failed(Rank::new(2)).unwrap();
    assert_eq!((ends(&mut task), value.get()), (true, 7));
}

#[test]
fn a_greeting_that_interrupts_the_kernel_is_answered_on_its_way_out() {
    let chip = Chip::new();
    let [near, _, _] = chip.linked();
    let far = &*Box::leak(Box::new(Cell::new(None)));
    HAS_INTERRUPT.set(true);
    AT_RING.set(Some(Box::new(move || {
        far.set(Some(chip.boot(1)));
        Node::new(far.get().unwrap()).beat();
    })));
    near.kernel().declare_failed(Rank::new(2)).unwrap();
    HAS_INTERRUPT.set(false);
    let state = far.get().unwrap().kernel().peer_state(Rank::new(0));
    assert!(matches!(state, Ok(PeerState::Up { .. })), "{state:?}");
}
