//! A peer whose words are wrong.

use std::cell::Cell;

use moc_faults::{Buffers, Tiny, World, chip, hostile, lane, run, ticks};
use moc_kernel::{Any, Error, Fault as Cause, Tag, window_bytes};
use moc_sim::{Chip, CoreKind, Fault, Random, When};

use crate::layout::*;
use crate::{NEVER, TAG, converse, core, rank};

/// Puts words, at offsets in rank 1's lane, into rank 0's window.
fn forge(world: &World<Tiny>, words: &[(usize, u32)]) {
    for &(offset, flip) in words {
        let offset = lane::<Tiny>(2, 1).start + offset;
        core(world).inject(0, When::Steps(0), Fault::Corrupt { owner: 0, offset, keep: 0, flip });
    }
    core(world).pause(3_000);
}

/// Runs `program` on rank 0, linked to a rank 1 that does nothing more.
fn with_silent_peer(program: impl Fn(&'static World<Tiny>)) {
    let chip = Chip::uniform(2, CoreKind::PLAIN, window_bytes::<Tiny>(2), 32);
    run::<Tiny>(&chip, 0, |world, me| {
        world.kernel().wait_for_peer(rank(1 - me), NEVER).unwrap();
        if me == 0 {
            core(world).pause(3_000);
            program(world);
        }
    });
}

fn blames(cause: Cause) -> Error {
    Error::PeerFailed { peer: rank(1), fault: cause }
}

/// The envelope that comes `count` after the first, with these words after its tag.
fn envelope(count: u32, header: u32, body: &[u32]) -> Vec<(usize, u32)> {
    let slot = SLOTS[count as usize % 2];
    let body = body.iter().enumerate().map(|(index, word)| (slot + 8 + 4 * index, *word));
    body.chain([(slot + 4, 1), (slot, (FIRST_SEQUENCE + count) << 24 | header)]).collect()
}

#[test]
fn each_impossible_envelope_fails_its_sender_with_the_reason() {
    let offer = |count, len, name, low, high| envelope(count, OFFER, &[len, name, low, high]);
    let (in_window, in_region, window) = (1 << 24, 2 << 24, window_bytes::<Tiny>(2) as u32);
    let cases = [
        (vec![envelope(0, 0, &[])], Cause::BadEnvelope),
        (vec![envelope(0, EAGER | OFFER, &[])], Cause::BadEnvelope),
        (vec![envelope(0, EAGER | 37, &[])], Cause::BadEnvelope),
        (vec![envelope(0, EAGER | 40, &[])], Cause::BadEnvelope),
        ((0..3).map(|count| envelope(count, EAGER, &[])).collect(), Cause::BadCredit),
        (vec![offer(0, 8, 4, 0, 0)], Cause::BadId),
        (vec![offer(0, 8, in_window | 4, 0, 0)], Cause::BadId),
        (vec![offer(0, 8, 1, 0, 0), offer(1, 8, 1, 0, 0)], Cause::BadId),
        (vec![offer(0, 8, in_window, window - 7, 0)], Cause::BadRange),
        (vec![offer(0, u32::MAX, in_region, 0, 0)], Cause::BadRange),
        (vec![offer(0, 8, in_region, 0, 1)], Cause::BadRange),
        (vec![offer(0, 8, in_region, u32::MAX - 3, u32::MAX)], Cause::BadRange),
        (vec![vec![(HELLO, 0x1234)]], Cause::BadGreeting),
    ];
    for (envelopes, cause) in &cases {
        // With its tag, a last envelope is a candidate for the fast path too.
        for tag in [Tag::new(0), Tag::new(1)].into_iter().take(3 - envelopes.len().min(2)) {
            with_silent_peer(|world| {
                for words in envelopes {
                    world.kernel().progress();
                    forge(world, words);
                }
                let result = world.receive(rank(1), tag, &mut [0u32; 64], ticks(world, 1_000));
                assert_eq!(result, Err(blames(*cause)), "{envelopes:x?}");
            });
        }
    }
}

#[test]
fn the_fast_path_refuses_a_length_beyond_the_slot() {
    with_silent_peer(|world| {
        let receive = || world.receive(rank(1), Tag::new(1), &mut [0u32; 64], ticks(world, 1_000));
        forge(world, &envelope(0, EAGER, &[]));
        assert_eq!(receive().map(|status| status.len), Ok(0));
        forge(world, &envelope(1, EAGER | 40, &[]));
        assert_eq!(receive(), Err(blames(Cause::BadEnvelope)));
    });
}

#[test]
fn an_impossible_acknowledgement_or_completion_fails_the_receiver_with_the_reason() {
    let completion = |word| (0..4).map(|id| (COMPLETIONS + 4 * id, word)).collect();
    let cases: [(Vec<_>, _); 5] = [
        (vec![(ACK, 2 << 8 | (FIRST_SEQUENCE + 3))], Cause::BadAck),
        (vec![(ACK, 1 << 16 | 2 << 8 | FIRST_SEQUENCE)], Cause::BadAck),
        (completion(1 << 8 | 4), Cause::BadOutcome),
        (completion(1 << 8 | 2), Cause::BadOutcome),
        (vec![(CHUNK_REQUEST, 1 << 16 | 4)], Cause::BadId),
    ];
    for (words, cause) in &cases {
        with_silent_peer(|world| {
            forge(world, words);
            let result = world.send_synchronous(rank(1), TAG, &[0u8; 8], ticks(world, 1_000));
            assert_eq!(result, Err(blames(*cause)), "{words:x?}");
        });
    }
}

#[test]
fn an_ask_for_bytes_outside_a_message_gets_none() {
    for offset in [8, 12, u32::MAX] {
        with_silent_peer(|world| {
            let (secret, outbound) = ([0x5ec2_e75e_u32; 64], lane::<Tiny>(2, 0));
            let _ = world.scope(ticks(world, 10_000), |scope| {
                scope.send_synchronous(rank(1), TAG, &secret[..2])?;
                forge(world, &[(CHUNK_OFFSET, offset), (CHUNK_REQUEST, 1 << 16)]);
                Ok(())
            });
            core(world).pause(3_000);
            assert!(outbound.step_by(4).all(|at| core(world).peek(1, at) != secret[0]));
        });
    }
}

#[test]
fn no_corrupt_word_causes_a_panic_a_hang_or_a_stray_access() {
    let (lane, header) = (lane::<Tiny>(3, 1), 0..lane::<Tiny>(3, 0).start);
    let words = lane.step_by(4).map(|at| (0, at)).chain(header.step_by(4).map(|at| (1, at)));
    let changes =
        [(0, 0), (0, !0), (!0, 1), (!0, 0x100), (!0, 1 << 15), (!0, 1 << 22), (!0, 1 << 24)];
    let errors = Cell::new(0);
    for (seed, (owner, offset)) in words.enumerate() {
        for (round, (keep, flip)) in changes.into_iter().enumerate() {
            let seed = (seed * changes.len() + round) as u64;
            run::<Tiny>(&chip::<Tiny>(seed, 3), seed, |world, me| {
                let (core, buffers, mut random) =
                    (core(world), Buffers::new(core(world)), Random::new(seed));
                let _ = world.barrier(ticks(world, 100_000));
                for len in [8, 70, 300, 36, 300].into_iter().filter(|_| me != 2) {
                    let when = When::Steps(random.below(100) as u64);
                    core.inject(me, when, Fault::Corrupt { owner, offset, keep, flip });
                    let (data, mut room) =
                        (buffers.any(&mut random, len), buffers.any(&mut random, len));
                    let (peer, by) = (rank(1 - me), ticks(world, 20_000));
                    let result =
                        world.send_receive((peer, TAG), &*data, (peer, Any), &mut *room, by);
                    errors.set(
                        errors.get() + usize::from(matches!(result, Err(Error::PeerFailed { .. }))),
                    );
                }
                converse(world, &buffers, [0, 2]);
            });
        }
    }
    assert!(errors.get() > 100, "only {errors:?} calls noticed");
}

#[test]
fn a_window_of_arbitrary_bytes_harms_only_its_writer() {
    for seed in 0..300 {
        let mut random = Random::new(seed);
        let mut input = vec![0; random.below(200)];
        random.fill(&mut input);
        // Small numbers get past more checks than noise does.
        input.iter_mut().skip(1).for_each(|byte| *byte >>= random.pick(&[0, 0, 5, 7]));
        hostile::feed(&input);
    }
}
