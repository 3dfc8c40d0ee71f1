//! The outbox, with a handler that runs between the kernel's steps.

use std::cell::Cell;
use std::pin::pin;

use moc_kernel::{Any, Error, Outbox, Rank, Small, Standard, Table, Tag};

use crate::rig::{FIRST, Jam, NEVER, NOW, SECOND, TAG, poll_once, worlds};

fn outbox<C: moc_kernel::Config>() -> &'static mut Outbox<C, 3> {
    Box::leak(Box::default())
}

#[test]
fn a_handler_is_refused_a_long_message_a_missing_rank_and_a_second_outbox() {
    let [world] = worlds::<Small, 1>();
    let sender = world.interrupt_sender(outbox()).unwrap();
    assert_eq!(sender.try_send(FIRST, TAG, &[0u8; 17]), Err(Error::TooLong));
    assert_eq!(sender.try_send(SECOND, TAG, &[0u8]), Err(Error::NoSuchRank { rank: SECOND }));
    assert_eq!(world.interrupt_sender(outbox()).err(), Some(Error::Full(Table::Outbox)));
    assert_eq!(world.try_probe(Any, Any), Ok(None));
}

#[test]
fn a_full_outbox_refuses_and_then_delivers_all_that_it_took_in_order() {
    let [near, far] = worlds::<Small, 2>();
    let sender = near.interrupt_sender(outbox()).unwrap();
    let taken = (0..100u32).take_while(|number| sender.try_send(SECOND, TAG, &[*number]).is_ok());
    let (taken, mut number) = (taken.count() as u32, [0u32]);
    assert_eq!(sender.try_send(SECOND, TAG, &[0u8]), Err(Error::Full(Table::Outbox)));
    assert_eq!(near.kernel().flush(NOW), Err(Error::TimedOut));
    for expected in 0..taken {
        far.receive(FIRST, TAG, &mut number, NEVER).unwrap();
        assert_eq!(number, [expected]);
    }
    assert_eq!((near.kernel().flush(NOW), far.try_probe(Any, Any)), (Ok(()), Ok(None)));
}

#[test]
fn a_letter_to_a_stalled_peer_holds_up_none_to_another() {
    let [near, _stalled, third] = worlds::<Small<3>, 3>();
    let sender = near.interrupt_sender(outbox()).unwrap();
    while near.send_buffered(SECOND, TAG, &[0u32], NOW).is_ok() {}
    sender.try_send(SECOND, TAG, &[1u32]).unwrap();
    sender.try_send(Rank::new(2), TAG, &[2u32]).unwrap();
    let mut number = [0u32];
    assert!(third.try_receive(FIRST, TAG, &mut number).unwrap().is_some() && number == [2]);
}

#[test]
fn a_handler_that_interrupts_the_filling_of_an_envelope_sends_behind_it() {
    let [near, far] = worlds::<Small, 2>();
    let sender = near.interrupt_sender(outbox()).unwrap();
    let sent = near.send_in_place(SECOND, TAG, 4, NEVER, |draft| {
        draft.set_word(0, 1)?;
        sender.try_send(SECOND, TAG, &[2u32])
    });
    let next = || far.receive_in_place(FIRST, TAG, NOW, |view| view.word(0));
    assert_eq!((sent, next(), next()), (Ok(()), Ok(1), Ok(2)));
}

#[test]
fn a_handler_queues_behind_the_main_codes_sends_and_leaves_their_copying_to_it() {
    let [near, far] = worlds::<Standard<2>, 2>();
    let sender = near.interrupt_sender(outbox()).unwrap();
    let next = |deadline| far.receive_in_place(FIRST, TAG, deadline, |view| view.word(0));
    let result = near.scope(NEVER, |scope| {
        // It queues behind the draft, whose end is the main code's to see to.
        near.send_in_place(SECOND, TAG, 4, NOW, |draft| {
            scope.send(SECOND, TAG, &[1u32])?;
            sender.try_send(SECOND, TAG, &[2u32])?;
            assert_eq!(next(NOW), Err(Error::TimedOut));
            draft.set_word(0, 0)
        })?;
        Ok([next(NOW), next(NOW), next(NOW)])
    });
    assert_eq!(result, Ok([Ok(0), Ok(1), Ok(2)]));
}

#[test]
fn a_letter_that_comes_while_a_failure_is_seen_to_leaves_with_that_call() {
    let [near, far, _third] = worlds::<Standard<3>, 3>();
    let (sender, sent) = (near.interrupt_sender(outbox()).unwrap(), &*Box::leak(Box::default()));
    near.kernel().hal().port().at_each_ring(move |rung| {
        if rung == 0 && Cell::get(sent) < 2 {
            sender.try_send(SECOND, TAG, &[7u32]).unwrap();
            sent.set(sent.get() + 1);
        }
    });
    near.kernel().declare_failed(Rank::new(2)).unwrap();
    let arrived = std::iter::from_fn(|| far.try_receive(FIRST, TAG, &mut [0u32]).unwrap()).count();
    assert_eq!((sent.get(), arrived), (2, 2));
}

#[test]
fn a_letter_passes_a_future_that_is_in_line_and_not_polled() {
    let pair @ [near, far] = worlds::<Standard<2>, 2>();
    let (sender, jam) = (near.interrupt_sender(outbox()).unwrap(), Jam::new(pair));
    let mut idle = pin!(near.send_async(SECOND, Tag::new(9), &[1u32]));
    assert!(poll_once(idle.as_mut()).is_pending());
    jam.clear(far);
    sender.try_send(SECOND, TAG, &[7u32]).unwrap();
    assert!(far.try_receive(FIRST, TAG, &mut [0u32]).unwrap().is_some());
}

#[test]
#[cfg(target_os = "linux")]
fn the_host_refuses_a_handler_on_another_thread_which_would_race_with_the_rank() {
    moc_host::run_threads(1, |world| {
        let sender = world.interrupt_sender(outbox()).unwrap();
        assert!(std::thread::spawn(move || sender.try_send(FIRST, TAG, &[1u8])).join().is_err());
        assert_eq!(world.try_probe(Any, Any), Ok(None));
    });
}
