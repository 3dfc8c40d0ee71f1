//! The real kernel under loom: every interleaving up to a bound, in the C++ memory model. A lost
//! wake-up is a deadlock, and a missing fence a data race or a wrong value.
//!
//! Each model has two ranks and allows up to three preemptions. Control words are relaxed atomics, and
//! the words that they guard are checked for data races.

#[allow(unsafe_code)]
mod bulk;
#[allow(unsafe_code)]
mod port;
mod services;

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use moc_kernel::{Deadline, Error, Fault, PeerState, Rank, Tag};

use self::port::{LENT, Start, World, explore, explore_later, restart};

const NEVER: Deadline = Deadline::NEVER;
const NOW: Deadline = Deadline::at(0);
const TAG: Tag = Tag::new(1);
const OTHER: Tag = Tag::new(2);
const SENDER: Rank = Rank::new(0);
const RECEIVER: Rank = Rank::new(1);
const LOOSE: Start = Start::Loose { is_linked: true };

/// Too long for an envelope. Outside the region it goes in two chunks.
const LONG: [u32; 5] = [1, 2, 3, 4, 5];
const SEVEN: [u32; 5] = [7, 0, 0, 0, 0];

fn expect<const N: usize>(world: &World, tag: Tag, words: [u32; N]) {
    let mut got = [0; N];
    world.receive(SENDER, tag, &mut got, NEVER).unwrap();
    assert_eq!(got, words);
}

/// Receives `words`, or nothing.
fn expect_at_most(world: &World, words: [u32; 5]) {
    let mut got = [0; 5];
    let result = world.receive(SENDER, TAG, &mut got, NOW);
    assert!(result.is_err() || got == words, "{got:?}");
}

#[test]
fn the_first_envelope_is_cleared_before_it_is_named_and_published_after_its_body() {
    let send = |world: &World| world.send(RECEIVER, TAG, &[1u32; 2], NEVER).unwrap();
    explore(3, Start::Linked, [send, |world| expect(world, TAG, [1; 2])]);
}

#[test]
fn no_reply_is_believed_before_the_queue_is_cleared() {
    let send = |world: &World| {
        world.kernel().hal().set_lent(7);
        world.send(RECEIVER, TAG, &LENT, NEVER).unwrap();
        world.kernel().hal().set_lent(8);
    };
    explore(1, Start::Linked, [send, |world| expect(world, TAG, SEVEN)]);
}

#[test]
fn the_early_returns_hand_an_envelope_over_after_its_body() {
    let send = |world: &World| world.send(RECEIVER, TAG, &[1u32; 2], NEVER).unwrap();
    explore_later(2, 3, Start::Linked, [send, |world| expect(world, TAG, [1; 2])]);
}

#[test]
fn an_envelope_is_reused_only_after_its_reader() {
    let send = |world: &World| {
        (1..=5u32).for_each(|word| world.send(RECEIVER, TAG, &[word; 2], NEVER).unwrap());
    };
    let receive = |world: &World| (1..=4).for_each(|word| expect(world, TAG, [word; 2]));
    explore_later(1, 1, Start::Linked, [send, receive]);
}

#[test]
fn a_sender_that_sleeps_for_an_id_is_woken_by_a_return_out_of_order() {
    let send = |world: &World| {
        for (word, tag) in [(1u32, TAG), (2, OTHER), (3, OTHER)] {
            world.send(RECEIVER, tag, &[word; 2], NEVER).unwrap();
        }
    };
    let receive = |world: &World| {
        for (word, tag) in [(2, OTHER), (3, OTHER), (1, TAG)] {
            expect(world, tag, [word; 2]);
        }
    };
    explore_later(1, 1, Start::Linked, [send, receive]);
}

#[test]
fn a_flush_is_woken_and_ends_only_after_the_receive_in_either_lap_of_the_replies() {
    let send = |world: &World| {
        world.send(RECEIVER, TAG, &[1u32; 2], NEVER).unwrap();
        world.kernel().flush(NEVER).unwrap();
        world.kernel().hal().set_lent(8);
    };
    let receive = |world: &World| {
        world.kernel().hal().set_lent(7);
        expect(world, TAG, [1; 2]);
    };
    for messages in [0, 5, 6] {
        explore_later(messages, 2, Start::Linked, [send, receive]);
    }
}

#[test]
fn a_lent_buffer_is_reused_only_after_its_receiver_has_read_it() {
    let send = |world: &World| {
        world.kernel().hal().set_lent(7);
        world.send_synchronous(RECEIVER, TAG, &LENT, NEVER).unwrap();
        world.kernel().hal().set_lent(8);
    };
    explore_later(1, 3, Start::Linked, [send, |world| expect(world, TAG, SEVEN)]);
}

#[test]
fn a_request_hands_its_buffer_back_only_after_a_view_has_read_it() {
    let send = |world: &World| {
        world.kernel().hal().set_lent(7);
        let sent = world.scope(NEVER, |scope| Ok(scope.send(RECEIVER, TAG, &LENT)?.wait(NEVER)?.1));
        sent.unwrap();
        world.kernel().hal().set_lent(8);
    };
    let view = |world: &World| {
        assert_eq!(world.receive_in_place(SENDER, TAG, NEVER, |view| view.word(0)), Ok(7));
    };
    explore_later(1, 2, Start::Linked, [send, view]);
}

#[test]
fn a_view_reads_what_a_draft_has_written_in_the_envelope() {
    let draft = |world: &World| {
        world.send_in_place(RECEIVER, TAG, 8, NEVER, |draft| draft.set_word(1, 7)).unwrap();
    };
    let view = |world: &World| {
        assert_eq!(world.receive_in_place(SENDER, TAG, NEVER, |view| view.word(1)), Ok(7));
    };
    explore_later(1, 3, Start::Linked, [draft, view]);
}

#[test]
fn a_staging_block_is_reused_only_after_its_receiver_has_read_it() {
    let send = |world: &World| {
        world.send_buffered(RECEIVER, TAG, &[1u32; 5], NEVER).unwrap();
        world.send_buffered(RECEIVER, TAG, &[2u32; 5], NEVER).unwrap();
    };
    explore_later(1, 2, Start::Linked, [send, |world| expect(world, TAG, [1; 5])]);
}

#[test]
fn the_chunk_buffer_changes_hands_in_order() {
    let send = |world: &World| world.send(RECEIVER, TAG, &LONG, NEVER).unwrap();
    explore_later(1, 1, Start::Linked, [send, |world| expect(world, TAG, LONG)]);
}

#[test]
fn a_future_whose_envelope_has_left_ahead_of_it_publishes_its_payload_later() {
    let send = |world: &World| {
        (0..2).for_each(|_| world.send(RECEIVER, OTHER, &[0u32], NEVER).unwrap());
        let mut future = pin!(world.send_async(RECEIVER, TAG, &[1u32; 2]));
        let mut poll = || future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        if poll().is_pending() {
            // Its passes start the send that is in line.
            world.kernel().flush(NEVER).unwrap();
            assert_eq!(poll(), Poll::Ready(Ok(())));
        }
    };
    let receive = |world: &World| {
        (0..2).for_each(|_| expect(world, OTHER, [0]));
        expect(world, TAG, [1; 2]);
    };
    explore_later(1, 1, Start::Linked, [send, receive]);
    let view = |world: &World| {
        (0..2).for_each(|_| expect(world, OTHER, [0]));
        assert_eq!(world.receive_in_place(SENDER, TAG, NEVER, |view| view.word(1)), Ok(1));
    };
    explore_later(1, 2, Start::Linked, [send, view]);
}

#[test]
fn a_withdrawn_buffer_is_never_delivered_with_its_next_contents() {
    let send = |world: &World| {
        world.kernel().hal().set_lent(7);
        let _ = world.send_synchronous(RECEIVER, TAG, &LENT, NOW);
        world.kernel().hal().set_lent(8);
    };
    explore_later(1, 3, Start::Racing, [send, |world| expect_at_most(world, SEVEN)]);
}

#[test]
fn a_block_that_a_cut_has_freed_is_never_delivered_with_its_next_contents() {
    let send = |world: &World| {
        world.send_buffered(RECEIVER, TAG, &SEVEN, NEVER).unwrap();
        world.kernel().declare_failed(RECEIVER).unwrap();
        world.send_buffered(SENDER, TAG, &[8u32, 0, 0, 0, 0], NEVER).unwrap();
    };
    explore_later(1, 2, Start::Racing, [send, |world| expect_at_most(world, SEVEN)]);
}

#[test]
fn a_cancelled_send_is_answered_by_a_sleeping_receiver() {
    let send = |world: &World| {
        let cancelled = world.scope(NEVER, |scope| {
            let request = scope.send_synchronous(RECEIVER, OTHER, &LENT)?;
            request.cancel();
            Ok(request.wait(NEVER).map(drop)?)
        });
        assert_eq!(cancelled, Err(Error::Cancelled));
        world.send(RECEIVER, TAG, &[1u32], NEVER).unwrap();
    };
    explore_later(1, 1, Start::Linked, [send, |world| expect(world, TAG, [1])]);
    // Only the notice makes it look again at a message that it has taken in.
    let look_first = |world: &World| {
        world.try_probe(SENDER, TAG).unwrap();
        expect(world, TAG, [1]);
    };
    explore_later(1, 2, Start::Linked, [send, look_first]);
}

#[test]
fn a_cancel_that_races_a_match_ends_alike_on_both_sides() {
    let send = |world: &World| {
        world.kernel().hal().set_lent(7);
        let sent = world.scope(NEVER, |scope| {
            let request = scope.send(RECEIVER, TAG, &LENT)?;
            request.cancel();
            Ok(request.wait(NEVER).map(drop)?)
        });
        assert!(matches!(sent, Ok(()) | Err(Error::Cancelled)), "{sent:?}");
        world.kernel().hal().set_lent(8);
        world.send(RECEIVER, TAG, &[u32::from(sent.is_ok())], NEVER).unwrap();
    };
    let receive = |world: &World| {
        let mut got = [0; 5];
        if world.receive(SENDER, TAG, &mut got, NEVER).unwrap().len == 4 {
            assert_eq!(got[0], 0);
        } else {
            assert_eq!(got, SEVEN);
            expect(world, TAG, [1]);
        }
    };
    explore_later(1, 1, Start::Linked, [send, receive]);
}

#[test]
fn a_flush_reports_just_what_a_restart_has_lost() {
    fn send(world: &World) -> bool {
        world.send(RECEIVER, TAG, &[1u32], NEVER).and_then(|()| world.kernel().flush(NEVER)).is_ok()
    }
    let receive = |world: &World| {
        expect(world, TAG, [1]);
        restart(world, |_| {});
    };
    explore_later(1, 1, LOOSE, [|world| assert!(send(world)), receive]);
    explore_later(1, 1, LOOSE, [|world| assert!(!send(world)), |world| restart(world, |_| {})]);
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
