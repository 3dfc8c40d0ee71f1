//! Every message has an outcome, a loop of short receives ends, and no wildcard starves a peer.

use std::pin::pin;
use std::ptr::slice_from_raw_parts_mut;
use std::task::Poll;

use moc_kernel::{Any, Error, Rank, Standard, Tag, shared_bytes};

use crate::rig::{FIRST, NEVER, NOW, OTHER, Rig, SECOND, TAG, message, poll_once, settle, worlds};

moc_kernel::config!(struct Relinking: Standard<2> { RELINKS: true });
moc_kernel::config!(struct Stepping: Standard<2> { STEP_BYTES: 1024 });
moc_kernel::config!(struct Roomy: Standard<2> { ARENA: 8192 });
moc_kernel::config!(struct Newer: Standard<2> { APP_VERSION: 1 });

#[test]
fn flush_says_exactly_whether_all_was_received_before_a_restart() {
    for (len, sent, received) in
        [4, 200].into_iter().flat_map(|len| [(len, 10, 5), (len, 10, 10), (len, 1, 0)])
    {
        let rig = Rig::new::<Relinking>(2);
        let [near, far] = rig.start_all::<Relinking, 2>();
        (0..sent).for_each(|_| near.send(SECOND, TAG, &message(0, len)[..], NOW).unwrap());
        (0..received).for_each(|_| _ = far.receive(FIRST, TAG, &mut [0u8; 200], NOW).unwrap());
        settle(&[near, rig.start::<Relinking>(1).unwrap()]);
        let expected =
            if received == sent { Ok(()) } else { Err(Error::PeerRestarted { peer: SECOND }) };
        assert_eq!([near.kernel().flush(NOW), near.kernel().flush(NOW)], [expected, Ok(())]);
    }
}

#[test]
fn flush_knows_what_was_received_before_a_restart_that_is_refused() {
    let rig = Rig::new::<Standard<2>>(2);
    let [near, far] = rig.start_all::<Standard<2>, 2>();
    near.send(SECOND, TAG, &[1u8], NOW).unwrap();
    far.receive(FIRST, TAG, &mut [0u8], NOW).unwrap();
    rig.start::<Newer>(1).unwrap();
    near.kernel().progress();
    assert_eq!(near.kernel().flush(NOW), Ok(()));
}

#[test]
fn a_rank_that_relinks_stays_asleep_beside_a_peer_with_another_spacing() {
    let mut rig = Rig::new::<Roomy>(2);
    let whole = rig.shared;
    // SAFETY: no rank uses the memory yet.
    unsafe { (*whole).fill(0) };
    rig.shared = slice_from_raw_parts_mut(whole.cast(), shared_bytes::<Relinking>(2));
    let near = rig.start::<Relinking>(0).unwrap();
    rig.shared = whole;
    rig.start::<Roomy>(1).unwrap();
    settle(&[near]);
    let rings = near.kernel().hal().port().rings();
    (0..100).for_each(|_| _ = near.kernel().progress());
    assert_eq!(near.kernel().hal().port().rings(), rings);
}

#[test]
fn flush_waits_for_a_small_message_and_a_rank_that_stops_does_not() {
    let [near, far] = worlds::<Standard<2>, 2>();
    let flushes = || [near.kernel().flush(NOW), near.kernel().flush_to_stop(NOW)];
    near.send(SECOND, TAG, &[0u8; 64], NOW).unwrap();
    assert_eq!(flushes(), [Err(Error::TimedOut), Ok(())]);
    near.send(SECOND, OTHER, &[0u8; 65], NOW).unwrap();
    assert_eq!(flushes(), [Err(Error::TimedOut); 2]);
    [OTHER, TAG]
        .into_iter()
        .for_each(|tag| _ = far.receive(FIRST, tag, &mut [0u8; 65], NOW).unwrap());
    assert_eq!(flushes(), [Ok(()); 2]);
}

#[test]
fn flush_reports_a_small_message_to_a_communicator_that_was_dropped() {
    for is_dropped_first in [false, true] {
        let [near, far] = worlds::<Standard<2>, 2>();
        let both = embassy_futures::join::join(near.duplicate_async(), far.duplicate_async());
        let (Ok(ours), Ok(theirs)) = embassy_futures::block_on(both) else { panic!("no context") };
        let theirs = (!is_dropped_first).then_some(theirs);
        ours.send(SECOND, TAG, &[1u8], NOW).unwrap();
        drop(theirs);
        assert_eq!(near.kernel().flush(NEVER), Err(Error::Discarded { peer: SECOND }));
    }
}

#[test]
fn a_loop_of_receives_that_are_too_short_ends_with_the_length() {
    const LEN: usize = 32 * 1024;
    for (is_lent, is_future) in [(false, false), (false, true), (true, false), (true, true)] {
        let (mut rig, data) = (Rig::new::<Stepping>(2), message(1, LEN).leak());
        if is_lent {
            rig.lendable = data;
        }
        let [near, far] = rig.start_all::<Stepping, 2>();
        let (_sending, mut into) = (near.send_owned(SECOND, TAG, data), vec![0u8; LEN]);
        let error = (0..20).find_map(|_| {
            near.kernel().progress();
            let result = match is_future {
                true => poll_once(pin!(far.receive_async(FIRST, TAG, &mut into[..]))),
                false => Poll::Ready(far.receive(FIRST, TAG, &mut into[..], NOW)),
            };
            let Poll::Ready(Err(error)) = result else { return None };
            (error != Error::TimedOut).then_some(error)
        });
        assert_eq!(error, Some(Error::TooSlow { len: LEN as u32 }));
        assert!(error.unwrap().to_string().contains("32768 bytes"));
        let request = far.receive_owned(FIRST, TAG, into.leak()).unwrap();
        assert_eq!(request.wait(NEVER).unwrap().0, message(1, LEN));
    }
}

#[test]
fn wildcards_with_different_tags_each_serve_the_peers_in_turn() {
    for (tags, probes) in [(2, false), (2, true), (4, false), (7, false)] {
        let [server, one, other] = worlds::<Standard<3>, 3>();
        let send = |from: Rank, tag| {
            [one, other][from.index() - 1].send(FIRST, Tag::new(tag), &[0u8], NOW)
        };
        (0..tags).for_each(|tag| (1..3).for_each(|from| send(Rank::new(from), tag).unwrap()));
        let mut served = vec![[0; 3]; tags as usize];
        for tag in (0..tags).cycle().take(200 * tags as usize) {
            let from = probes.then(|| server.probe(Any, Tag::new(tag), NOW).unwrap().source);
            let source = server.receive(from, Tag::new(tag), &mut [0u8], NOW).unwrap().source;
            served[tag as usize][source.index()] += 1;
            send(source, tag).unwrap();
        }
        // With more kinds of wildcard than turns, chance decides.
        let least = if tags <= 4 { 100 } else { 40 };
        assert!(served.iter().all(|counts| counts[1].min(counts[2]) >= least), "{served:?}");
    }
}

#[test]
fn transfers_that_have_no_chunk_buffer_still_move() {
    let [near, far] = worlds::<Standard<2>, 2>();
    let send = |tag| near.send_owned(SECOND, Tag::new(tag), message(tag as usize, 5000).leak());
    let _sends: Vec<_> = (0..4).map(|tag| send(tag).unwrap()).collect();
    for tag in 0..3 {
        // Each is given up with a chunk on its way, which takes a buffer.
        assert_eq!(far.receive(FIRST, Tag::new(tag), &mut [0u8; 5000], NOW), Err(Error::TimedOut));
        near.kernel().progress();
    }
    for tag in (0..4).rev() {
        let mut into = [0u8; 5000];
        far.receive(FIRST, Tag::new(tag), &mut into, NEVER).unwrap();
        assert_eq!(into[..], message(tag as usize, 5000));
    }
}
