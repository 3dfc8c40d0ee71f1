//! What one task does to another's operation wakes that task, though no peer rings.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use moc_kernel::{Any, Error, Standard, Table};

use crate::rig::{FIRST, Jam, NEVER, NOW, OTHER, SECOND, TAG, settle, worlds};

type Pair = Standard<2>;

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

struct Task<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    woken: Arc<Woken>,
}

impl<'a, T> Task<'a, T> {
    /// Runs `future` until it sleeps.
    fn pending(future: impl Future<Output = T> + 'a) -> Self {
        let mut task = Self { future: Box::pin(future), woken: Arc::new(Woken(true.into())) };
        assert!(task.run().is_none());
        task
    }

    /// Polls it for as long as it has been woken.
    fn run(&mut self) -> Option<T> {
        let waker = Waker::from(self.woken.clone());
        while self.woken.0.swap(false, Relaxed) {
            if let Poll::Ready(output) = self.future.as_mut().poll(&mut Context::from_waker(&waker))
            {
                return Some(output);
            }
        }
        None
    }
}

#[test]
fn the_end_of_a_draft_wakes_a_future_that_had_only_its_slot_to_go_in() {
    let [near, far] = worlds::<Pair, 2>();
    let start = || near.send_owned(SECOND, OTHER, vec![0u8; 600].leak()).ok();
    let _ids: Vec<_> = std::iter::from_fn(start).collect();
    settle(&[near, far]);
    let mut task = None;
    let drafted = near.send_in_place(SECOND, TAG, 4, NOW, |_| {
        task = Some(Task::pending(near.send_async(SECOND, TAG, &[1u8])));
        Ok(())
    });
    assert_eq!((drafted, task.unwrap().run()), (Ok(()), Some(Ok(()))));
}

#[test]
fn a_future_behind_an_idle_one_wakes_itself_until_it_has_overtaken() {
    let pair @ [near, far] = worlds::<Pair, 2>();
    let jam = Jam::new(pair);
    let _idle = Task::pending(near.send_async(SECOND, TAG, &[1u8]));
    let mut task = Task::pending(near.send_async(SECOND, TAG, &[2u8]));
    jam.clear(far);
    assert_eq!(task.run(), Some(Ok(())));
}

#[test]
fn a_call_that_sees_new_credit_before_the_peer_rings_wakes_those_who_want_it() {
    let pair @ [near, far] = worlds::<Pair, 2>();
    let _jam = Jam::new(pair);
    let mut task = Task::pending(near.send_async(SECOND, TAG, &[1u8]));
    far.kernel().hal().port().after_next_ack(|| {
        assert_eq!(near.try_send(SECOND, TAG, &[2u8]), Err(Error::Full(Table::Ids)));
    });
    far.receive(FIRST, OTHER, &mut [0u32], NOW).unwrap();
    assert_eq!(task.run(), Some(Ok(())));
}

#[test]
fn a_receive_that_is_dropped_wakes_the_next_that_takes_its_message() {
    let [near, far] = worlds::<Pair, 2>();
    let [mut one, mut other] = [[0u8]; 2];
    let first = Task::pending(far.receive_async(Any, Any, &mut one));
    let mut second = Task::pending(far.receive_async(Any, Any, &mut other));
    near.send(SECOND, TAG, &[7u8], NOW).unwrap();
    assert_eq!(second.run(), None);
    drop(first);
    assert_eq!(second.run().map(|received| received.map(|status| status.len)), Some(Ok(1)));
}

#[test]
fn a_view_that_gives_up_its_transfer_wakes_those_who_may_wait_for_the_channel() {
    let [near, far] = worlds::<Pair, 2>();
    let _idle = Task::pending(near.send_async(SECOND, TAG, &[1u8; 600]));
    let viewed = far.receive_in_place(FIRST, TAG, NOW, |view| {
        let rings = far.kernel().hal().port().rings();
        assert_eq!(view.read(0, &mut [0u8; 600]), Err(Error::TimedOut));
        Ok(far.kernel().hal().port().rings() - rings)
    });
    assert_eq!(viewed, Ok(1));
}

#[test]
fn cancelling_a_send_that_waits_for_a_slot_wakes_the_task_that_awaits_it() {
    let [near, _far] = worlds::<Pair, 2>();
    (0..16).for_each(|_| near.send(SECOND, TAG, &[0u8], NOW).unwrap());
    let request = near.send_owned(SECOND, TAG, vec![0u8; 4].leak()).unwrap();
    let mut task = Task::pending(request.ended());
    request.cancel();
    assert_eq!(task.run(), Some(()));
    drop(task);
    assert_eq!(request.wait(NEVER).map(drop).map_err(Error::from), Err(Error::Cancelled));
}

#[test]
fn cancelling_a_receive_wakes_the_task_that_awaits_it() {
    let [world] = worlds::<Pair, 1>();
    let request = world.receive_owned(Any, Any, vec![0u8; 4].leak()).unwrap();
    let mut task = Task::pending(request.ended());
    request.cancel();
    assert_eq!(task.run(), Some(()));
}

#[test]
fn a_future_that_leaves_the_line_wakes_the_next() {
    let pair @ [near, far] = worlds::<Pair, 2>();
    let _jam = Jam::new(pair);
    let [mut first, mut second] =
        [&[1u8], &[2]].map(|data| Task::pending(near.send_async(SECOND, TAG, data)));
    (0..3).for_each(|_| _ = far.receive(FIRST, OTHER, &mut [0u32], NOW).unwrap());
    // This takes note of the credit, so that the first future's send wakes nobody for that.
    assert_eq!(near.try_send(SECOND, TAG, &[3u8]), Err(Error::Full(Table::Ids)));
    assert_eq!([second.run(), first.run(), second.run()], [None, Some(Ok(())), Some(Ok(()))]);
}

#[test]
fn a_chunk_request_that_outlived_its_message_holds_up_no_later_send() {
    let [near, far] = worlds::<Pair, 2>();
    let mut room = [0u8; 600];
    let dropped = Task::pending(near.send_async(SECOND, TAG, &[1u8; 600]));
    assert_eq!(far.receive(FIRST, TAG, &mut room, NOW), Err(Error::TimedOut));
    drop(dropped);
    settle(&[near, far]);

    // A pending task is all that serves the request.
    let mut word = [0u8];
    let mut server = Task::pending(near.receive_async(Any, OTHER, &mut word));
    let _request = near.send_owned(SECOND, TAG, vec![2u8; 600].leak()).unwrap();
    let mut receive = Task::pending(far.receive_async(FIRST, TAG, &mut room));
    assert!(server.run().is_none() && receive.run().is_some_and(|received| received.is_ok()));
}

#[test]
fn a_future_that_is_dropped_in_line_wakes_the_next() {
    let pair @ [near, far] = worlds::<Pair, 2>();
    let _jam = Jam::new(pair);
    let large = Task::pending(near.send_async(SECOND, TAG, &[1u8; 600]));
    let mut small = Task::pending(near.send_async(SECOND, TAG, &[2u8]));
    far.receive(FIRST, OTHER, &mut [0u32], NOW).unwrap();
    assert_eq!(small.run(), None);
    drop(large);
    assert_eq!(small.run(), Some(Ok(())));
}
