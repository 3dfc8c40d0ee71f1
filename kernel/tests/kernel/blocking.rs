//! Blocking calls: alone in the kernel, beside requests and handlers, and beside the tasks that run
//! while they sleep.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::time::Duration;

use moc_kernel::{Any, Capacity, Config, Error, Outbox, Rank, Small, Standard};

use crate::rig::{
    FIRST, LONG, NEVER, NOW, OTHER, Port, Rig, SECOND, TAG, World, message, settle, worlds,
};

/// Each test runs with and without staging.
macro_rules! on_both_presets {
    ($(fn $name:ident<$config:ident>() $body:block)*) => {$(
        #[test]
        fn $name() {
            fn on<$config: Config>() $body
            on::<Small<3>>();
            on::<Standard<3>>();
        }
    )*};
}

fn port<C: Config, const TASKS: bool>(world: &World<C, TASKS>) -> &Port<TASKS> {
    world.kernel().hal().port()
}

/// Two ranks that switch tasks.
fn pair<C: Config>(rig: &Rig) -> [&'static World<C, true>; 2] {
    let worlds = [0, 1].map(|rank| rig.start_with(rank).unwrap());
    settle(&worlds);
    worlds
}

fn leaked(bytes: Vec<u8>) -> &'static mut [u8] {
    bytes.leak()
}

/// Uses up the IDs for the second rank with blocking sends.
fn fill<C: Config, const TASKS: bool>(near: &World<C, TASKS>) {
    while near.send(SECOND, TAG, &[0u8], NOW).is_ok() {}
}

fn empty<C: Config, const TASKS: bool>(far: &World<C, TASKS>) {
    while far.receive(FIRST, Any, &mut [0u8], NOW).is_ok() {}
}

on_both_presets! {
    fn a_blocking_receive_waits_behind_an_earlier_request<C>() {
        let [near, far] = worlds::<C, 2>();
        let earlier = far.receive_owned(Any, TAG, leaked(vec![0])).unwrap();
        port(far).in_next_sleep(move || (1..=2u8).for_each(|n| near.send(SECOND, TAG, &[n], NOW).unwrap()));
        let mut byte = [0u8];
        far.receive(FIRST, TAG, &mut byte, NEVER).unwrap();
        assert_eq!((earlier.wait(NOW).unwrap().0[0], byte[0]), (1, 2));
    }

    fn a_blocking_receive_goes_before_another_tasks_later_request<C>() {
        let [near, far] = pair::<C>(&Rig::new::<C>(2));
        let later = Rc::new(Cell::new(None));
        let theirs = later.clone();
        port(far).in_next_sleep(move || {
            theirs.set(far.receive_owned(FIRST, TAG, leaked(vec![0])).ok());
            (1..=2u8).for_each(|n| near.send(SECOND, TAG, &[n], NOW).unwrap());
        });
        let mut byte = [0u8];
        far.receive(FIRST, TAG, &mut byte, NEVER).unwrap();
        assert_eq!((byte[0], later.take().unwrap().wait(NOW).unwrap().0[0]), (1, 2));
    }

    fn a_blocking_send_waits_for_an_id_behind_a_request<C>() {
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

    fn a_blocking_send_is_not_starved_by_another_tasks_later_sends<C>() {
        let [near, far] = pair::<C>(&Rig::new::<C>(2));
        fill(near);
        for _ in 0..100 {
            port(near).in_next_sleep(move || {
                empty(far);
                while near.try_send(SECOND, TAG, &[1u8]).is_ok() {}
            });
        }
        let deadline = near.kernel().after(Duration::from_millis(90));
        assert_eq!(near.send(SECOND, OTHER, &[2u8], deadline), Ok(()));
    }

    fn a_blocking_send_is_not_starved_by_a_handler_that_keeps_pace<C>() {
        let [near, far] = worlds::<C, 2>();
        let handler = near.interrupt_sender(Box::leak(Box::<Outbox<C, 3>>::default())).unwrap();
        fill(near);
        for _ in 0..100 {
            port(near).in_next_sleep(move || {
                empty(far);
                (0..C::Ids::N).for_each(|_| _ = handler.try_send(SECOND, TAG, &[1u8]));
            });
        }
        let deadline = near.kernel().after(Duration::from_millis(90));
        assert_eq!(near.send(SECOND, OTHER, &[2u8], deadline), Ok(()));
    }

    fn a_blocked_sender_is_rung_though_a_handler_sends_as_room_comes_free<C>() {
        let [near, far] = worlds::<C, 2>();
        let handler = near.interrupt_sender(Box::leak(Box::<Outbox<C, 3>>::default())).unwrap();
        fill(near);
        port(near).in_next_sleep(move || {
            let before = port(near).rings();
            port(far).after_next_reply(move || handler.try_send(SECOND, TAG, &[1u8]).unwrap());
            empty(far);
            assert_ne!(port(near).rings(), before, "the queue is empty, and nobody has rung");
        });
        near.send(SECOND, TAG, &[2u8], NEVER).unwrap();
    }

    fn a_restart_fails_a_blocking_call_even_if_another_task_has_acknowledged_it<C>() {
        for sends in [false, true] {
            let rig = Rig::new::<C>(2);
            let [near, _] = pair::<C>(&rig);
            port(near).in_next_sleep(move || {
                let far = rig.start_with::<C, true>(1).unwrap();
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
        let [near, far] = pair::<C>(&Rig::new::<C>(2));
        let _sending = near.send_owned(SECOND, TAG, leaked(message(3, LONG))).unwrap();
        let later = Rc::new(Cell::new(None));
        let theirs = later.clone();
        port(far).in_next_sleep(move || {
            theirs.set(far.receive_owned(FIRST, TAG, leaked(vec![0; LONG])).ok());
        });
        let soon = far.kernel().after(Duration::from_millis(1));
        assert_eq!(far.receive(FIRST, TAG, &mut [0u8; LONG], soon), Err(Error::TimedOut));
        assert_eq!(later.take().unwrap().wait(NEVER).unwrap().0, message(3, LONG));
    }

    fn calls_that_end_at_once_serve_a_request_to_a_third_rank<C>() {
        for receives in [false, true] {
            let [near, far, third] = worlds::<C, 3>();
            let _sending = near.send_owned(Rank::new(2), TAG, leaked(message(1, LONG))).unwrap();
            let receive = third.receive_owned(FIRST, TAG, leaked(vec![0; LONG])).unwrap();
            let (from, to) = if receives { (far, near) } else { (near, far) };
            for _ in 0..5000 {
                from.send(to.rank(), TAG, &[0u8], NEVER).unwrap();
                to.receive(from.rank(), TAG, &mut [0u8], NEVER).unwrap();
                third.kernel().progress();
            }
            assert!(receive.test());
        }
    }
}

#[test]
fn any_number_of_views_are_open_at_once_and_hold_up_no_later_message() {
    let [near, far] = worlds::<Standard<2>, 2>();
    let lens = [4, 200, 8, 64, 1000];
    (0..5).for_each(|seed| near.send(SECOND, TAG, &message(seed, lens[seed])[..], NOW).unwrap());
    near.send(SECOND, OTHER, &[5u8], NOW).unwrap();
    fn nest(far: &World<Standard<2>>, lens: &[usize], seed: usize) -> Result<(), Error> {
        let Some(&len) = lens.get(seed) else {
            return far.receive(FIRST, OTHER, &mut [0u8], NOW).map(drop);
        };
        far.receive_in_place(FIRST, TAG, NOW, |view| {
            nest(far, lens, seed + 1)?;
            let mut bytes = vec![0; view.status().len];
            view.read(0, &mut bytes).map(|()| assert_eq!(bytes, message(seed, len)))
        })
    }
    assert_eq!((nest(far, &lens, 0), near.kernel().flush(NOW)), (Ok(()), Ok(())));
}

#[test]
fn the_view_of_another_task_may_end_first() {
    let [near, far] = pair::<Standard<2>>(&Rig::new::<Standard<2>>(2));
    (1..=2u32).for_each(|word| near.send(SECOND, TAG, &[word], NOW).unwrap());
    let raw = moc_kernel::raw::Raw(far);
    let [claimed, later] = [(); 2].map(|()| crate::rig::place());
    let first = far.receive_in_place(FIRST, TAG, NOW, |view| {
        // SAFETY: the place is never freed.
        unsafe { raw.claim(far.probe(FIRST, TAG, NOW)?, claimed) }.and(view.word(0))
    });
    assert_eq!(first, Ok(1));
    // The first envelope is back, and is used again while the second is held.
    for word in 0..100u32 {
        near.send(SECOND, OTHER, &[word], NOW).unwrap();
        assert_eq!(far.receive_in_place(FIRST, OTHER, NOW, |view| view.word(0)), Ok(word));
    }
    let mut word = 0u32;
    // SAFETY: the word outlives the handle, which is finished here.
    unsafe {
        later.take_over(claimed, moc_kernel::raw::Buffer::new((&raw mut word).cast(), 4));
        far.kernel().progress();
        assert_eq!(raw.finish(later, &mut { moc_kernel::raw::BLANK }), Ok(()));
    }
    assert_eq!(word, 2);
}

#[test]
fn nothing_is_taken_in_from_a_peer_that_was_cut_off_for_a_reply() {
    /// The first reply in the second rank's lane of the first rank's window.
    const REPLY: usize = 128 + 3136 + 64;
    let rig = Rig::new::<Standard<2>>(2);
    let [near, far] = rig.start_all::<Standard<2>, 2>();
    let lent = near.send_owned(SECOND, TAG, leaked(vec![2; LONG])).unwrap();
    far.try_probe(Any, Any).unwrap();
    far.send(FIRST, OTHER, &[77u8], NOW).unwrap();
    // SAFETY: the word is in the rig's memory. It says that message 0 was wanted back.
    unsafe { rig.shared.cast::<u8>().add(REPLY).cast::<u32>().write(3) };

    near.kernel().progress();
    let cut = Error::PeerFailed { peer: SECOND, fault: moc_kernel::Fault::BadOutcome };
    assert_eq!(lent.wait(NOW).err().map(Error::from), Some(cut));
    let far = rig.start::<Standard<2>>(1).unwrap();
    near.kernel().acknowledge_restart(SECOND).unwrap();
    settle(&[near, far]);
    assert_eq!(near.try_receive(SECOND, Any, &mut [0u8]), Ok(None));
}

moc_kernel::config!(struct Staging: Small { ARENA: 4096, STAGED: 256 });

#[test]
fn flush_reports_a_lost_staged_message_of_a_program_that_makes_no_request() {
    let [near, _far] = worlds::<Staging, 2>();
    near.send(SECOND, TAG, &[0u8; 100], NOW).unwrap();
    near.kernel().declare_failed(SECOND).unwrap();
    assert!(matches!(near.kernel().flush(NOW), Err(Error::PeerFailed { peer: SECOND, .. })));
}
