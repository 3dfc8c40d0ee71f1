//! Tasks of different urgency: the transfer that the running one waits for moves first.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};

use moc_kernel::raw::{self, BLANK, Buffer, Raw, Stepped};
use moc_kernel::{Config, Standard};

use crate::rig::{FIRST, NEVER, OTHER, Rig, SECOND, TAG, World, message, place, settle};

moc_kernel::config!(struct Stepping: Standard<2> { STEP_BYTES: 1024 });

const LONG: usize = 64 * 1024;
const URGENT: usize = 8 * 1024;

/// How much of a long message came while a later one was waited for.
fn long_bytes_during_an_urgent_receive(lends: bool) -> usize {
    let mut rig = Rig::new::<Stepping>(2);
    let bytes = [vec![1; LONG], message(1, URGENT)].concat().leak();
    if lends {
        rig.lendable = bytes;
    }
    let [near, far]: [&World<Stepping, true>; 2] = [0, 1].map(|rank| rig.start_with(rank).unwrap());
    settle(&[near, far]);

    let (long, urgent) = bytes.split_at_mut(LONG);
    let _sends =
        [(OTHER, long), (TAG, urgent)].map(|(tag, data)| near.send_owned(SECOND, tag, data));
    let part = std::ptr::from_mut(vec![0u8; LONG].leak());
    // SAFETY: the buffer is never freed, and is read only once the request has let go of it.
    let slow = far.receive_owned(FIRST, OTHER, unsafe { &mut *part }).unwrap();
    let mut into = [0u8; URGENT];
    far.receive(FIRST, TAG, &mut into, NEVER).unwrap();
    assert_eq!(into[..], message(1, URGENT));

    drop(slow);
    // SAFETY: as above.
    unsafe { &*part }.iter().filter(|&&byte| byte == 1).count()
}

#[test]
fn a_long_fetch_holds_up_a_later_one_for_no_more_than_a_step() {
    // The long one's own start takes a step, and a call's errand a sixteenth of one.
    assert_eq!(long_bytes_during_an_urgent_receive(true), Stepping::STEP_BYTES * 17 / 16);
}

#[test]
fn a_long_message_in_chunks_moves_only_while_a_later_one_waits_for_its_own() {
    assert!(long_bytes_during_an_urgent_receive(false) <= URGENT + Stepping::PIECE);
}

#[test]
fn favours_for_messages_of_idle_futures_do_not_starve_another() {
    let rig = Rig::new::<Stepping>(2);
    let [near, far]: [&World<Stepping, true>; 2] = [0, 1].map(|rank| rig.start_with(rank).unwrap());
    settle(&[near, far]);
    let data: &[u8] = message(1, LONG).leak();
    let mut idle = [0, 1].map(|_| Box::pin(near.send_async(SECOND, OTHER, data)));
    for future in &mut idle {
        assert!(future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    }
    let mut polled = Box::pin(near.send_async(SECOND, TAG, data));

    let raw = Raw(far);
    // SAFETY: the buffers are never freed, and each handle is finished once, at the end.
    unsafe {
        let room = || Buffer::new(vec![0u8; LONG].leak().as_mut_ptr(), LONG);
        let [x, w, live] = [OTHER, OTHER, TAG].map(|tag| (tag, place())).map(|(tag, place)| {
            raw.start_receive((Some(FIRST), Some(tag)), room(), place).map(|()| place).unwrap()
        });
        for _ in 0..10_000 {
            assert!(polled.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
            far.kernel().progress();
            if [live, x, w].into_iter().any(|handle| handle.has_ended()) {
                break;
            }
        }
        assert!(live.has_ended());
        assert_eq!(raw.finish(live, &mut { BLANK }), Ok(()));
    }
}

#[test]
fn sleeping_tasks_are_rung_for_work_that_no_peer_rings_for() {
    let mut rig = Rig::new::<Stepping>(2);
    let bytes = vec![1u8; 2 * LONG].leak();
    rig.lendable = bytes;
    let [near, far]: [&World<Stepping, true>; 2] = [0, 1].map(|rank| rig.start_with(rank).unwrap());
    settle(&[near, far]);
    let (first, second) = bytes.split_at_mut(LONG);
    let _sends = [(TAG, first), (OTHER, second)].map(|(tag, it)| near.send_owned(SECOND, tag, it));
    settle(&[near, far]);
    let rings = |work: &dyn Fn()| {
        let before = far.kernel().hal().port().rings();
        work();
        far.kernel().hal().port().rings() > before
    };
    let (raw, room) = (Raw(far), || vec![0u8; LONG].leak().as_mut_ptr());
    let claimed = place();
    // SAFETY: the buffers and the places are never freed.
    unsafe {
        raw.claim(far.probe(FIRST, OTHER, NEVER).unwrap(), claimed).unwrap();
        let room = || Buffer::new(room(), LONG);
        assert!(rings(&|| raw.start_receive((Some(FIRST), Some(TAG)), room(), place()).unwrap()));
        assert!(rings(&|| place().take_over(claimed, room())));
    }
    assert!(rings(&|| raw::wake_tasks(far.kernel())));
}

#[test]
fn a_stepped_collective_asks_for_one_pass_before_its_owner_sleeps() {
    struct Wakes(AtomicUsize);
    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Relaxed);
        }
    }
    let [world, _] = crate::rig::worlds::<Stepping, 2>();
    let (run, wakes) = (Raw(world).begin(Stepped).unwrap(), Arc::new(Wakes(0.into())));
    let (mut barrier, waker) = (Box::pin(run.barrier()), Waker::from(wakes.clone()));
    let asked = [(); 3].map(|()| {
        assert!(barrier.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        wakes.0.swap(0, Relaxed)
    });
    assert_eq!(asked, [1, 0, 0]);
}
