//! Blocking calls, which no table holds, beside requests and beside the tasks that run while they sleep.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use moc_kernel::{Any, Capacity, Config, Count, Error, Small, Standard, Table};

use crate::rig::{
    FIRST, NEVER, NOW, OTHER, Port, Rig, SECOND, TAG, World, message, settle, worlds,
};

/// Each test runs with and without the short ways.
macro_rules! on_both_presets {
    ($(fn $name:ident<$config:ident>() $body:block)*) => {$(
        #[test]
        fn $name() {
            fn on<$config: Config>() $body
            on::<Small>();
            on::<Standard<2>>();
        }
    )*};
}

/// Too long to be staged, so it goes in pieces.
const LONG: usize = 3000;

fn port<C: Config>(world: &World<C>) -> &Port {
    world.kernel().hal().port()
}

fn leaked(bytes: Vec<u8>) -> &'static mut [u8] {
    bytes.leak()
}

on_both_presets! {
    fn a_blocking_receive_needs_no_place_and_waits_behind_earlier_requests<C>() {
        let [near, far] = worlds::<C, 2>();
        let post = |_| far.receive_owned(Any, TAG, leaked(vec![0])).unwrap();
        let mut posted: Vec<_> = (1..C::Receives::N).map(post).collect();
        let refusal = far.receive_owned(Any, TAG, leaked(vec![0])).err().map(Error::from);
        assert_eq!(refusal, Some(Error::Full(Table::Receives)));
        port(far).in_next_sleep(move || {
            (0..C::Receives::N).for_each(|n| near.send(SECOND, TAG, &[n as u8], NEVER).unwrap());
        });
        let mut last = [0u8];
        far.receive(FIRST, TAG, &mut last, NEVER).unwrap();
        assert_eq!(usize::from(last[0]), posted.len());
        assert_eq!(posted.remove(0).wait(NOW).unwrap().0, [0]);
    }

    fn a_blocking_send_goes_behind_the_backlog<C>() {
        let [near, far] = worlds::<C, 2>();
        let fits = |n: &u8| near.try_send(SECOND, TAG, &[*n]).is_ok();
        let count = (0..).take_while(fits).count() as u8;
        let queued = near.send_owned(SECOND, TAG, leaked(vec![count])).unwrap();
        assert_eq!(near.send(SECOND, TAG, &[99u8], NOW), Err(Error::TimedOut));
        let got = Rc::new(Cell::new(Vec::new()));
        let theirs = got.clone();
        port(near).in_next_sleep(move || {
            let receive = |_| {
                let mut byte = [0u8];
                far.receive(FIRST, TAG, &mut byte, NEVER).map(|_| byte[0]).unwrap()
            };
            theirs.set((0..count + 2).map(receive).collect());
        });
        near.send(SECOND, TAG, &[count + 1], NEVER).unwrap();
        assert!(queued.wait(NOW).is_ok());
        assert_eq!(got.take(), (0..count + 2).collect::<Vec<_>>());
    }

    fn a_restart_fails_a_blocking_call_even_if_another_task_has_acknowledged_it<C>() {
        for sends in [false, true] {
            let rig = Rig::new::<C>(2);
            let [near, _] = rig.start_all::<C, 2>();
            port(near).in_next_sleep(move || {
                let far = rig.start::<C>(1).unwrap();
                near.kernel().acknowledge_restart(SECOND).unwrap();
                settle(&[near, far]);
                far.send(FIRST, TAG, &[7u8], NOW).unwrap();
            });
            let mut byte = [0u8];
            let result = match sends {
                true => near.send_synchronous(SECOND, TAG, &byte, NEVER),
                false => near.receive(SECOND, TAG, &mut byte, NEVER).map(drop),
            };
            assert_eq!((result, byte), (Err(Error::PeerRestarted { peer: SECOND }), [0]));
            near.receive(SECOND, TAG, &mut byte, NOW).unwrap();
            assert_eq!(byte, [7]);
        }
    }

    fn a_sleep_that_unwinds_gives_the_blocking_call_up<C>() {
        let [near, far] = worlds::<C, 2>();
        let unwinds = |call: &mut dyn FnMut()| {
            port(near).in_next_sleep(|| resume_unwind(Box::new(())));
            assert!(catch_unwind(AssertUnwindSafe(call)).is_err());
        };
        unwinds(&mut || _ = near.send(SECOND, OTHER, &message(1, LONG)[..], NEVER));
        assert_eq!(far.try_probe(FIRST, OTHER), Ok(None));

        let _sending = near.send_owned(SECOND, TAG, leaked(message(2, LONG))).unwrap();
        let mut room = vec![0u8; LONG];
        unwinds(&mut || _ = far.receive(FIRST, TAG, &mut room[..], NEVER));
        far.receive(FIRST, Any, &mut room[..], NEVER).unwrap();
        assert_eq!(room, message(2, LONG));
    }

    fn a_message_that_a_blocking_receive_gives_up_goes_to_a_later_request<C>() {
        let [near, far] = worlds::<C, 2>();
        let _sending = near.send_owned(SECOND, TAG, leaked(message(3, LONG))).unwrap();
        let later = Rc::new(Cell::new(None));
        let theirs = later.clone();
        port(far).in_next_sleep(move || {
            theirs.set(far.receive_owned(FIRST, TAG, leaked(vec![0; LONG])).ok());
        });
        let soon = far.kernel().after(core::time::Duration::from_millis(1));
        assert_eq!(far.receive(FIRST, TAG, &mut [0u8; LONG], soon), Err(Error::TimedOut));
        assert_eq!(later.take().unwrap().wait(NEVER).unwrap().0, message(3, LONG));
    }

    fn a_task_that_waits_for_the_piece_buffer_is_woken_when_a_blocking_receive_ends<C>() {
        let [near, far] = worlds::<C, 2>();
        let send = |tag, len| near.send_owned(SECOND, tag, leaked(message(len, len))).unwrap();
        let _sending = [send(TAG, LONG), send(OTHER, LONG + 1)];
        let stalled = Rc::new(Cell::new(None));
        let theirs = stalled.clone();
        port(far).in_next_sleep(move || {
            near.kernel().progress();
            theirs.set(far.receive_owned(FIRST, OTHER, leaked(vec![0; LONG + 1])).ok());
        });
        let before = port(far).rings_to_self();
        far.receive(FIRST, TAG, &mut [0u8; LONG], NEVER).unwrap();
        assert_eq!(port(far).rings_to_self(), before + 1);
        assert_eq!(stalled.take().unwrap().wait(NEVER).unwrap().0, message(LONG + 1, LONG + 1));
    }
}

struct Staging;

impl Config for Staging {
    type Ranks = Count<2>;
    type InlineWords = Count<4>;
    type Ids = Count<4>;
    type Unmatched = Count<1>;
    type Receives = Count<2>;
    type Blocks = Count<1>;
    type ContextWords = Count<1>;
    type ScratchBytes = Count<32>;
    const SHORT_WAYS: bool = false;
}

#[test]
fn flush_reports_a_lost_staged_message_of_a_program_that_makes_no_request() {
    let [near, _far] = worlds::<Staging, 2>();
    near.send(SECOND, TAG, &[0u8; 100], NOW).unwrap();
    near.kernel().declare_failed(SECOND).unwrap();
    assert!(matches!(near.kernel().flush(NOW), Err(Error::PeerFailed { peer: SECOND, .. })));
}
