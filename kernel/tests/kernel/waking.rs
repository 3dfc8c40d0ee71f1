//! What one task does to another's operation wakes that task, though no peer rings.

use std::pin::Pin;

use moc_kernel::{Any, Error, Outbox, Standard, Table};
use moc_sim::Task;

use crate::rig::{FIRST, Jam, LONG, NEVER, NOW, OTHER, Rig, SECOND, TAG, settle, worlds};

type Pair = Standard<2>;

/// Runs `future` until it sleeps.
fn asleep<F: Future>(future: F) -> Task<Pin<Box<F>>> {
    let mut task = Task::new(Box::pin(future));
    assert!(task.run().is_none());
    task
}

#[test]
fn the_end_of_a_draft_wakes_a_future_that_has_queued_behind_it() {
    for is_sent in [false, true] {
        let [near, far] = worlds::<Pair, 2>();
        let (mut task, ended) = (None, if is_sent { Ok(()) } else { Err(Error::TooLong) });
        let drafted = near.send_in_place(SECOND, OTHER, 4, NOW, |_| {
            task = Some(asleep(near.send_async(SECOND, TAG, &[1u8])));
            ended
        });
        assert_eq!((drafted, task.unwrap().run()), (ended, Some(Ok(()))));
        let tags =
            std::iter::from_fn(|| far.try_receive(Any, Any, &mut [0u32]).unwrap()).map(|it| it.tag);
        assert!(tags.eq([OTHER, TAG].into_iter().skip(usize::from(!is_sent))));
        assert_eq!(near.kernel().flush(NOW), Ok(()));
    }
}

#[test]
fn a_future_behind_an_idle_one_leaves_without_its_poll() {
    let pair @ [near, far] = worlds::<Pair, 2>();
    let jam = Jam::new(pair);
    let _idle = asleep(near.send_async(SECOND, TAG, &[1u8]));
    let mut task = asleep(near.send_async(SECOND, TAG, &[2u8]));
    jam.clear(far);
    assert_eq!(task.run(), Some(Ok(())));
}

#[test]
fn a_call_that_sees_a_return_before_the_peer_rings_wakes_those_who_want_it() {
    let pair @ [near, far] = worlds::<Pair, 2>();
    let _jam = Jam::new(pair);
    let mut task = asleep(near.send_async(SECOND, TAG, &[1u8]));
    far.kernel().hal().port().after_next_reply(|| {
        assert_eq!(near.try_send(SECOND, TAG, &[2u8]), Err(Error::Full(Table::Ids)));
    });
    far.receive(FIRST, OTHER, &mut [0u32], NOW).unwrap();
    assert_eq!(task.run(), Some(Ok(())));
}

#[test]
fn a_future_asks_for_a_ring_again_once_a_handler_has_taken_its_return() {
    let [near, far] = worlds::<Pair, 2>();
    let handler = near.interrupt_sender(Box::leak(Box::new(Outbox::<Pair, 1>::new()))).unwrap();
    while near.try_send(SECOND, OTHER, &[0u8]).is_ok() {}
    let _request = near.send_owned(SECOND, OTHER, vec![0u8; LONG].leak()).unwrap();
    let mut task = asleep(near.send_async(SECOND, TAG, &[1u8]));
    far.kernel().hal().port().after_next_reply(move || {
        assert_eq!(handler.try_send(SECOND, OTHER, &[2u8]), Ok(()));
    });
    for ended in [None, Some(Ok(()))] {
        far.receive(FIRST, OTHER, &mut [0u32], NOW).unwrap();
        assert_eq!(task.run(), ended);
    }
}

#[test]
fn a_request_that_is_finished_wakes_a_future_that_waits_for_its_id() {
    let [near, far] = worlds::<Pair, 2>();
    let ended = near.scope(NOW, |scope| {
        let send = || scope.send_synchronous(SECOND, OTHER, &[0u8]).ok();
        let requests: Vec<_> = std::iter::from_fn(send).collect();
        let mut task = asleep(near.send_async(SECOND, TAG, &[1u8]));
        requests.iter().for_each(|_| _ = far.receive(FIRST, OTHER, &mut [0u8], NOW).unwrap());
        assert_eq!(task.run(), None);
        requests.into_iter().for_each(|request| _ = request.wait(NOW).unwrap());
        Ok(task.run())
    });
    assert_eq!(ended, Ok(Some(Ok(()))));
}

#[test]
fn a_future_that_has_more_to_copy_wakes_itself() {
    moc_kernel::config!(struct Stepping: Pair { STEP_BYTES: 64 });
    let [near, far] = worlds::<Stepping, 2>();
    let mut room = [0u8; 1000];
    let mut task = asleep(far.receive_async(FIRST, TAG, &mut room));
    near.send(SECOND, OTHER, &[0u8], NOW).unwrap();
    near.send(SECOND, TAG, &[1u8; 1000], NOW).unwrap();
    assert_eq!(task.run().map(|received| received.map(|status| status.len)), Some(Ok(1000)));
}

#[test]
fn a_receive_that_is_dropped_wakes_the_next_that_takes_its_message() {
    let [near, far] = worlds::<Pair, 2>();
    let [mut one, mut other] = [[0u8]; 2];
    let first = asleep(far.receive_async(Any, Any, &mut one));
    let mut second = asleep(far.receive_async(Any, Any, &mut other));
    near.send(SECOND, TAG, &[7u8], NOW).unwrap();
    assert_eq!(second.run(), None);
    drop(first);
    assert_eq!(second.run().map(|received| received.map(|status| status.len)), Some(Ok(1)));
}

#[test]
fn a_view_that_gives_up_its_transfer_wakes_those_who_may_wait_for_the_channel() {
    let [near, far] = worlds::<Pair, 2>();
    let _idle = asleep(near.send_async(SECOND, TAG, &[1u8; LONG]));
    let viewed = far.receive_in_place(FIRST, TAG, NOW, |view| {
        let rings = far.kernel().hal().port().rings();
        assert_eq!(view.read(0, &mut [0u8; LONG]), Err(Error::TimedOut));
        Ok(far.kernel().hal().port().rings() - rings)
    });
    assert_eq!(viewed, Ok(1));
}

#[test]
fn cancelling_a_send_that_waits_for_its_peer_to_start_wakes_the_task_that_awaits_it() {
    let near = Rig::new::<Pair>(2).start::<Pair>(0).unwrap();
    let request = near.send_owned(SECOND, TAG, vec![0u8; 4].leak()).unwrap();
    let mut task = asleep(request.ended());
    request.cancel();
    assert_eq!(task.run(), Some(()));
    drop(task);
    assert_eq!(request.wait(NEVER).map(drop).map_err(Error::from), Err(Error::Cancelled));
}

#[test]
fn cancelling_a_receive_wakes_the_task_that_awaits_it() {
    let [world] = worlds::<Pair, 1>();
    let request = world.receive_owned(Any, Any, vec![0u8; 4].leak()).unwrap();
    let mut task = asleep(request.ended());
    request.cancel();
    assert_eq!(task.run(), Some(()));
}

#[test]
fn a_future_that_leaves_the_line_wakes_the_next() {
    let pair @ [near, far] = worlds::<Pair, 2>();
    let _jam = Jam::new(pair);
    let [mut first, mut second] =
        [&[1u8], &[2]].map(|data| asleep(near.send_async(SECOND, TAG, data)));
    (0..3).for_each(|_| _ = far.receive(FIRST, OTHER, &mut [0u32], NOW).unwrap());
    assert_eq!([first.run(), second.run()], [Some(Ok(())); 2]);
}

#[test]
fn a_chunk_request_that_outlived_its_message_holds_up_no_later_send() {
    let [near, far] = worlds::<Pair, 2>();
    let mut room = [0u8; LONG];
    let dropped = asleep(near.send_async(SECOND, TAG, &[1u8; LONG]));
    assert_eq!(far.receive(FIRST, TAG, &mut room, NOW), Err(Error::TimedOut));
    drop(dropped);
    settle(&[near, far]);

    // A pending task is all that serves the request.
    let mut word = [0u8];
    let mut server = asleep(near.receive_async(Any, OTHER, &mut word));
    let _request = near.send_owned(SECOND, TAG, vec![2u8; LONG].leak()).unwrap();
    let mut receive = asleep(far.receive_async(FIRST, TAG, &mut room));
    let received = (0..LONG.div_ceil(<Pair as moc_kernel::Config>::PIECE)).find_map(|_| {
        assert!(server.run().is_none());
        receive.run()
    });
    assert!(received.is_some_and(|received| received.is_ok()));
}

#[test]
fn a_send_that_gives_up_its_place_in_line_wakes_the_next() {
    let [near, _far] = worlds::<Pair, 2>();
    while near.try_send(SECOND, OTHER, &[0u8; 1024]).is_ok() {}
    let task = &*Box::leak(Box::new(std::cell::RefCell::new(None)));
    near.kernel().hal().port().in_next_sleep(|| {
        *task.borrow_mut() = Some(asleep(near.send_async(SECOND, TAG, &[2u8])));
    });
    let soon = near.kernel().after(std::time::Duration::from_millis(2));
    assert_eq!(near.send_buffered(SECOND, TAG, &[1u8; 1024], soon), Err(Error::TimedOut));
    assert_eq!(task.take().unwrap().run(), Some(Ok(())));
}
