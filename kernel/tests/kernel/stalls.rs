//! Whatever has room to move, moves: with full tables, idle futures and peers that misbehave.

use std::cell::Cell;
use std::pin::pin;

use moc_kernel::{Error, Large, Standard, window_bytes};

use crate::rig::{
    FIRST, Jam, LONG, NEVER, NOW, OTHER, Rig, SECOND, TAG, poll_once, settle, worlds,
};

#[test]
fn a_peer_that_keeps_changing_its_incarnation_holds_no_call() {
    let rig = Rig::new::<Standard<2>>(2);
    let near = rig.start::<Standard<2>>(0).unwrap();
    rig.start::<Standard<2>>(1).unwrap();
    let incarnation = rig.shared.cast::<u32>().wrapping_byte_add(window_bytes::<Standard<2>>(2));
    let greetings = &*Box::leak(Box::new(Cell::new(0)));
    near.kernel().hal().port().at_each_ring(move |rung| {
        if rung == 1 && greetings.replace(greetings.get() + 1) < 1000 {
            // SAFETY: it is the first word of rank 1's window, which nothing borrows.
            unsafe { *incarnation += 1 };
        }
    });
    let sender = near.interrupt_sender::<1>(Box::leak(Box::default())).unwrap();
    assert_eq!(near.receive(SECOND, TAG, &mut [0u8], NOW), Err(Error::TimedOut));
    assert_eq!(sender.try_send(SECOND, TAG, &[0u8]), Ok(()));
    assert!(greetings.get() < 20, "{} greetings", greetings.get());
}

#[test]
fn a_future_that_has_left_in_another_calls_turn_is_copied_at_its_next_poll() {
    let [world] = worlds::<Standard<1>, 1>();
    let other = world.duplicate(NEVER).unwrap();
    let start = || world.send_owned(FIRST, OTHER, vec![0u8; LONG].leak()).ok();
    let jam: Vec<_> = std::iter::from_fn(start).collect();
    let mut small = pin!(world.send_async(FIRST, TAG, &[1u8; 100]));
    assert!(poll_once(small.as_mut()).is_pending());
    for request in jam {
        world.receive(FIRST, OTHER, &mut [0u8; LONG], NEVER).unwrap();
        assert!(request.wait(NEVER).is_ok());
    }
    other.try_send(FIRST, TAG, &[2u8]).unwrap();
    assert_eq!(poll_once(small), Ok(()).into());
}

#[test]
fn a_send_that_overtakes_an_idle_future_keeps_their_order() {
    let pair @ [near, far] = worlds::<Standard<2>, 2>();
    let jam = Jam::new(pair);
    let mut first = pin!(near.send_async(SECOND, TAG, &[1u8]));
    assert!(poll_once(first.as_mut()).is_pending());
    jam.clear(far);
    near.try_send(SECOND, TAG, &[2u8]).unwrap();
    let mut bytes = [[0u8]; 2];
    let [one, two] = &mut bytes;
    let both =
        async { (far.receive_async(FIRST, TAG, one).await, far.receive(FIRST, TAG, two, NOW)) };
    let (sent, received) = embassy_futures::block_on(embassy_futures::join::join(first, both));
    assert!(sent.is_ok() && received.0.is_ok() && received.1.is_ok() && bytes == [[1], [2]]);
}

#[test]
fn old_staged_messages_hide_no_received_ones_from_later_futures() {
    let [near, far] = worlds::<Large<2>, 2>();
    (0..16).for_each(|_| near.send(SECOND, OTHER, &[0u8; 200], NOW).unwrap());
    for _ in 0..1000 {
        let mut send = pin!(near.send_async(SECOND, TAG, &[1u8; 200]));
        // The first poll may end in a yield.
        assert!((0..2).any(|_| poll_once(send.as_mut()) == Ok(()).into()));
        far.receive(FIRST, TAG, &mut [0u8; 200], NEVER).unwrap();
        settle(&[near, far]);
    }
}

#[test]
fn a_recovery_drops_what_a_collective_between_two_attempts_has_left() {
    let all @ [root, late, other] = worlds::<Standard<3>, 3>();
    assert!(root.recover(NOW).is_err() && late.recover(NOW).is_err());
    assert_eq!(other.recover(NOW).and(root.recover(NOW)), Ok(()));
    root.broadcast(FIRST, &mut [0u8; 100], NOW).unwrap();
    assert!(root.recover(NOW).is_err() && other.recover(NOW).is_err());
    assert_eq!(late.recover(NOW).and(other.recover(NOW)).and(root.recover(NOW)), Ok(()));
    settle(&all);
    assert_eq!(root.kernel().flush(NOW), Ok(()));
}

#[test]
fn a_recovery_drops_what_a_subgroup_between_two_attempts_has_left() {
    let all @ [root, late, other] = worlds::<Standard<3>, 3>();
    let pair = |world: &crate::rig::World<_>, deadline| {
        world.subgroup(&[FIRST, SECOND], TAG, deadline).map(drop)
    };
    assert!(root.recover(NOW).is_err() && late.recover(NOW).is_err());
    assert_eq!(other.recover(NOW).and(root.recover(NOW)), Ok(()));
    assert!(pair(root, NOW).is_err());
    assert!(root.recover(NOW).is_err() && other.recover(NOW).is_err());
    assert_eq!(late.recover(NOW).and(other.recover(NOW)).and(root.recover(NOW)), Ok(()));
    settle(&all);
    // With nothing left over, it has to wait for the other member.
    assert_eq!(pair(late, NOW), Err(Error::TimedOut));
}

#[test]
fn a_recovery_that_fails_on_one_member_still_frees_what_another_holds() {
    let all @ [root, late, other] = worlds::<Standard<3>, 3>();
    assert!(root.recover(NOW).is_err() && late.recover(NOW).is_err());
    assert_eq!(other.recover(NOW).and(root.recover(NOW)), Ok(()));
    root.broadcast(FIRST, &mut [0u8; 100], NOW).unwrap();
    root.kernel().declare_failed(other.rank()).unwrap();
    assert!(matches!(root.recover(NOW), Err(Error::PeerFailed { .. })));
    assert!(late.recover(NOW).is_err());
    settle(&all);
    assert_ne!(root.kernel().flush(NOW), Err(Error::TimedOut));
}

#[test]
fn a_failing_recovery_passes_over_a_member_without_room() {
    let [root, full, late, dead] = worlds::<Standard<4>, 4>();
    assert!([root, full, late].iter().all(|world| world.recover(NOW).is_err()));
    assert_eq!(dead.recover(NOW).and(root.recover(NOW)).and(full.recover(NOW)), Ok(()));
    assert_eq!(late.recover(NOW), Ok(()));
    while root.send(SECOND, TAG, &[0u8], NOW).is_ok() {}
    root.kernel().declare_failed(dead.rank()).unwrap();
    assert!(matches!(root.recover(NOW), Err(Error::PeerFailed { .. })));
    assert_eq!(late.broadcast(FIRST, &mut [0u8], NOW), Err(Error::NeedsRecovery));
}
