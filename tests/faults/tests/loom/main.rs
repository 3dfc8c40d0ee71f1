//! The real kernel under loom: every interleaving up to a bound, in the C++ memory model. A lost
//! wake-up is a deadlock, and a missing fence a data race or a wrong value.

#[allow(unsafe_code)]
mod port;
mod services;

use moc_kernel::{Any, Deadline, Error, Fault, PeerState, Rank, Tag};

use self::port::{LENT, LONG, Start, World, explore, restart};

const NEVER: Deadline = Deadline::NEVER;
const NOW: Deadline = Deadline::at(0);
const TAG: Tag = Tag::new(1);
const SENDER: Rank = Rank::new(0);
const RECEIVER: Rank = Rank::new(1);
const LOOSE: Start = Start::Loose { is_linked: true };

fn expect<const N: usize>(world: &World, words: [u32; N]) {
    let mut got = [0; N];
    world.receive(SENDER, TAG, &mut got, NEVER).unwrap();
    assert_eq!(got, words);
}

fn send_two(world: &World) {
    world.send(RECEIVER, TAG, &[1u32], NEVER).unwrap();
    world.send(RECEIVER, TAG, &[2u32], NEVER).unwrap();
}

#[test]
fn a_slot_is_published_after_its_body_and_reused_after_its_reader() {
    explore(
        2,
        Start::Linked,
        [send_two, |world| [1, 2].into_iter().for_each(|word| expect(world, [word]))],
    );
}

#[test]
fn a_sender_that_sleeps_for_room_is_woken() {
    let send = |world: &World| {
        world.send(RECEIVER, TAG, &[1u32], NEVER).unwrap();
        world.send_buffered(RECEIVER, Tag::new(2), &[2u32], NEVER).unwrap();
        world.probe(RECEIVER, TAG, NEVER).unwrap();
    };
    explore(
        1,
        Start::Linked,
        [send, |world| {
            world.probe(Any, Tag::new(2), NEVER).unwrap();
            world.send(SENDER, TAG, &[0u32], NEVER).unwrap();
        }],
    );
}

#[test]
fn a_lent_buffer_is_reused_only_after_its_receiver_has_read_it() {
    let send = |world: &World| {
        world.kernel().hal().set_lent(7);
        world.send_synchronous(RECEIVER, TAG, &LENT, NEVER).unwrap();
        world.kernel().hal().set_lent(8);
    };
    explore(3, Start::Linked, [send, |world| expect(world, [7])]);
}

#[test]
fn a_request_hands_its_buffer_back_only_after_its_receiver_has_read_it() {
    let send = |world: &World| {
        world.kernel().hal().set_lent(7);
        let sent = world.scope(NEVER, |scope| Ok(scope.send(RECEIVER, TAG, &LONG)?.wait(NEVER)?.1));
        sent.unwrap();
        world.kernel().hal().set_lent(8);
    };
    explore(2, Start::Linked, [send, |world| expect(world, [7; 5])]);
}

#[test]
fn a_staging_block_is_reused_only_after_its_receiver_has_read_it() {
    let send = |world: &World| {
        world.send_buffered(RECEIVER, TAG, &[1u32; 5], NEVER).unwrap();
        world.send_buffered(RECEIVER, TAG, &[2u32; 5], NEVER).unwrap();
    };
    explore(2, Start::Linked, [send, |world| expect(world, [1; 5])]);
}

#[test]
fn the_chunk_buffer_changes_hands_in_order() {
    let send = |world: &World| world.send_synchronous(RECEIVER, TAG, &[1u32, 2], NEVER).unwrap();
    explore(1, Start::Linked, [send, |world| expect(world, [1, 2])]);
}

#[test]
fn a_withdrawn_buffer_is_never_delivered_with_its_next_contents() {
    let send = |world: &World| {
        world.kernel().hal().set_lent(7);
        let _ = world.send_synchronous(RECEIVER, TAG, &LENT, NOW);
        world.kernel().hal().set_lent(8);
    };
    let receive = |world: &World| {
        let mut got = [0u32];
        let result = world.receive(SENDER, TAG, &mut got, NOW);
        assert!(result.is_err() || got == [7]);
    };
    explore(3, Start::Racing, [send, receive]);
}

#[test]
fn a_cancelled_send_is_answered_by_a_sleeping_receiver() {
    let send = |world: &World| {
        let cancelled = world.scope(NEVER, |scope| {
            let request = scope.send_synchronous(RECEIVER, Tag::new(2), &LENT)?;
            request.cancel();
            Ok(request.wait(NEVER).map(drop)?)
        });
        assert_eq!(cancelled, Err(Error::Cancelled));
        world.send(RECEIVER, TAG, &[1u32], NEVER).unwrap();
    };
    explore(1, Start::Linked, [send, |world| expect(world, [1])]);
}

#[test]
fn ranks_that_start_together_find_each_other() {
    let meet = |world: &World| _ = world.kernel().wait_for_peer(world.neighbour(1), NEVER).unwrap();
    explore(1, Start::Cold, [meet, meet]);
}

#[test]
fn a_header_that_is_being_rewritten_is_not_refused() {
    let look = |world: &World| {
        let state = world.kernel().peer_state(SENDER);
        assert!(!matches!(state, Ok(PeerState::Failed(_))), "{state:?}");
    };
    explore(1, Start::Loose { is_linked: false }, [|world| restart(world, |_| {}), look]);
}

#[test]
fn a_rank_that_is_cut_off_does_not_blame_the_greeting() {
    let look = |world: &World| {
        world.kernel().progress();
        let state = world.kernel().peer_state(SENDER).unwrap();
        assert!(
            matches!(state, PeerState::Up { .. } | PeerState::Failed(Fault::Disowned)),
            "{state:?}"
        );
    };
    explore(1, LOOSE, [|world| world.kernel().declare_failed(RECEIVER).unwrap(), look]);
}
