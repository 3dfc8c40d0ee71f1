//! No loop round a future starves other tasks, and a yield costs neither order nor a message.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use embassy_futures::block_on;
use embassy_futures::select::{Either, select};
use embedded_io_async::{Read, Write};
use moc_kernel::{Any, Error, Rank, Standard};

use crate::rig::{FIRST, LONG, NEVER, NOW, OTHER, SECOND, TAG, World, poll_once, settle, worlds};

type Pair = Standard<2>;

const NOBODY: Rank = Rank::new(9);

#[derive(Default)]
struct Wakes(AtomicU32);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// Checks that a loop round `step` is back at its executor, and woken, after at most 32 steps.
#[track_caller]
fn yields(mut step: impl AsyncFnMut()) {
    let (steps, wakes) = (Cell::new(0), Arc::new(Wakes::default()));
    let mut task = pin!(async {
        for _ in 0..100 {
            step().await;
            steps.update(|steps| steps + 1);
        }
    });
    let waker = Waker::from(wakes.clone());
    loop {
        let is_ready = task.as_mut().poll(&mut Context::from_waker(&waker)).is_ready();
        assert!(steps.take() <= 32, "the loop kept its executor");
        if is_ready {
            return;
        }
        assert_ne!(wakes.0.swap(0, Relaxed), 0, "the loop was not woken");
    }
}

/// Has the next future of `world` yield.
fn use_up_turn<C: moc_kernel::Config>(world: &World<C>) {
    let refused = || world.send_async(NOBODY, TAG, &[0u8]);
    while poll_once(pin!(refused())).is_ready() {}
}

#[test]
fn a_loop_of_sends_or_receives_that_succeed_at_once_yields() {
    let [near, far] = worlds::<Pair, 2>();
    yields(async || {
        near.send_async(SECOND, TAG, &[1u8]).await.unwrap();
        far.receive(FIRST, TAG, &mut [0u8], NOW).unwrap();
    });
    yields(async || {
        near.send(SECOND, TAG, &[1u8], NOW).unwrap();
        far.receive_async(Any, Any, &mut [0u8]).await.unwrap();
    });
}

#[test]
fn a_loop_of_sends_or_receives_that_fail_at_once_yields() {
    let [near, far] = worlds::<Pair, 2>();
    yields(async || {
        near.send(SECOND, TAG, &[1u8; 2], NOW).unwrap();
        assert_eq!(far.receive_async(FIRST, TAG, &mut [0u8]).await, Err(Error::Truncated));
    });
    near.kernel().declare_failed(SECOND).unwrap();
    for peer in [NOBODY, SECOND] {
        yields(async || assert!(near.send_async(peer, TAG, &[1u8]).await.is_err()));
        yields(async || assert!(near.receive_async(peer, TAG, &mut [0u8]).await.is_err()));
    }
}

#[test]
fn a_loop_round_requests_that_have_ended_yields() {
    let [near, far] = worlds::<Pair, 2>();
    let start = || {
        let request = near.send_owned(SECOND, TAG, vec![1u8].leak()).unwrap();
        far.receive(FIRST, TAG, &mut [0u8], NOW).unwrap();
        request
    };
    let request = start();
    yields(async || request.ended().await);
    yields(async || assert!(start().finished().await.is_ok()));
}

#[test]
fn a_loop_round_a_stream_that_needs_no_message_yields() {
    let [near, far] = worlds::<Pair, 2>();
    let (mut writer, mut reader) = (near.stream::<100>(SECOND, TAG), far.stream::<100>(FIRST, TAG));
    yields(async || assert_eq!(writer.write(&[]).await, Ok(0)));
    yields(async || assert_eq!(writer.flush().await, Ok(())));
    near.send(SECOND, TAG, &[1u8; 100], NEVER).unwrap();
    writer.end_writing().unwrap();
    for len in [1, 0] {
        yields(async || assert_eq!(reader.read(&mut [0]).await, Ok(len)));
    }
}

#[test]
fn a_loop_of_collectives_that_end_at_once_yields() {
    let [world] = worlds::<Pair, 1>();
    let (one, add) = (&[1u32][..], |left: u32, right| left + right);
    macro_rules! each_yields {
        ($check:ident: $($future:expr),+ $(,)?) => {
            $(yields(async || assert!($future.await.$check()));)+
        };
    }
    each_yields!(is_ok:
        world.barrier_async(),
        world.broadcast_async(FIRST, &mut [0u8]),
        world.reduce_async(FIRST, one, &mut [0], add),
        world.all_reduce_async(one, &mut [0], add),
        world.reduce_scatter_async(one, &mut [0], &[1], add),
        world.scan_async(one, &mut [0], add),
        world.exclusive_scan_async(one, &mut [0], add),
        world.gather_async(FIRST, one, &mut [0]),
        world.gather_varying_async(FIRST, one, &mut [0], &[1]),
        world.scatter_async(FIRST, one, &mut [0]),
        world.scatter_varying_async(FIRST, one, &[1], &mut [0]),
        world.all_gather_async(one, &mut [0]),
        world.all_gather_varying_async(one, &mut [0], &[1]),
        world.all_to_all_async(one, &mut [0]),
        world.all_to_all_varying_async(one, &[1], &mut [0], &[1]),
        world.duplicate_async(),
        world.split_async(Some(0), 0),
        world.subgroup_async(&[FIRST], TAG),
    );
    each_yields!(is_err:
        world.broadcast_async(NOBODY, &mut [0u8]),
        world.all_to_all_async(one, &mut [0; 2]),
        world.subgroup_async(&[NOBODY], TAG),
    );
}

#[test]
fn a_collective_that_is_dropped_as_it_yields_calls_for_recovery() {
    let [world] = worlds::<Pair, 1>();
    use_up_turn(world);
    assert!(poll_once(pin!(world.barrier_async())).is_pending());
    yields(async || assert_eq!(world.barrier_async().await, Err(Error::NeedsRecovery)));
    yields(async || assert_eq!(world.duplicate_async().await.err(), Some(Error::NeedsRecovery)));
    world.recover(NEVER).unwrap();
    assert_eq!(block_on(world.barrier_async()), Ok(()));
}

#[test]
fn a_select_whose_arms_are_both_ready_yields_and_keeps_its_priority() {
    let [near, far] = worlds::<Pair, 2>();
    near.send(SECOND, OTHER, &[1u8], NOW).unwrap();
    yields(async || {
        near.send(SECOND, TAG, &[1u8], NOW).unwrap();
        let [mut urgent, mut other] = [[0u8]; 2];
        let urgent = far.receive_async(FIRST, TAG, &mut urgent);
        let first = select(urgent, far.receive_async(FIRST, OTHER, &mut other)).await;
        assert!(matches!(first, Either::First(Ok(_))));
    });
}

#[test]
fn futures_that_yield_keep_the_order_of_their_first_polls() {
    for is_unexpected in [false, true] {
        let pair @ [near, far] = worlds::<Pair, 2>();
        pair.into_iter().for_each(use_up_turn);
        let mut send = pin!(near.send_async(SECOND, TAG, &[1u8]));
        assert!(poll_once(send.as_mut()).is_pending());
        near.send(SECOND, TAG, &[2u8], NOW).unwrap();
        if is_unexpected {
            settle(&pair);
        }
        let [mut first, mut second] = [[0u8]; 2];
        {
            let mut receive = pin!(far.receive_async(Any, TAG, &mut first));
            assert!(poll_once(receive.as_mut()).is_pending());
            far.receive(FIRST, TAG, &mut second, NOW).unwrap();
            assert!(matches!(poll_once(receive), Poll::Ready(Ok(_))));
        }
        assert_eq!((poll_once(send), first, second), (Poll::Ready(Ok(())), [1], [2]));
    }
}

#[test]
fn receives_that_are_polled_once_and_dropped_get_every_message_in_order() {
    let [near, far] = worlds::<Pair, 2>();
    let mut dropped = 0;
    for number in 0..50u8 {
        near.send(SECOND, TAG, &[number], NOW).unwrap();
        let mut into = [0u8];
        let is_taken =
            |_: &u8| poll_once(pin!(far.receive_async(FIRST, TAG, &mut into))).is_ready();
        dropped += u32::from((0..128).find(is_taken).expect("a receive goes straight on"));
        assert_eq!(into, [number]);
    }
    assert_ne!(dropped, 0);
}

#[test]
fn a_wildcard_receive_that_yields_serves_the_peer_whose_turn_it_is() {
    let all @ [first, second, third] = worlds::<Standard<3>, 3>();
    third.send(FIRST, TAG, &[0u8], NOW).unwrap();
    settle(&all);
    second.send(FIRST, TAG, &[0u8], NOW).unwrap();
    use_up_turn(first);
    assert_eq!(block_on(first.receive_async(Any, TAG, &mut [0u8])).unwrap().source, SECOND);
}

#[test]
fn a_loop_of_drafts_serves_the_requests_that_are_under_way() {
    let [near, far] = worlds::<Pair, 2>();
    let _long = near.send_owned(SECOND, OTHER, vec![0u8; LONG].leak()).unwrap();
    settle(&[near, far]);
    let drafts = (0..20).map(|_| {
        let _receive = near.receive_owned(SECOND, TAG, vec![0u8; 4].leak()).unwrap();
        let counted = far.scope(NOW, |scope| {
            let (sent, mut drafts) = (scope.send_synchronous(FIRST, TAG, &[0u8])?, 0);
            while !sent.test() {
                near.send_in_place(SECOND, TAG, 4, NOW, |draft| draft.set_word(0, 1))?;
                far.receive(FIRST, TAG, &mut [0u32], NOW)?;
                drafts += 1;
            }
            Ok(drafts)
        });
        counted.unwrap()
    });
    // The first errand may still be on the count for a rank with no requests.
    assert!(drafts.skip(1).all(|drafts| drafts <= 16));
}
