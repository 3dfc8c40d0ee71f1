//! A peer whose words are wrong.

use std::cell::Cell;

use moc_faults::{Buffers, Tiny, World, chip, garbage, hostile, lane, run, ticks};
use moc_kernel::{Any, Error, Fault as Cause, Tag, window_bytes};
use moc_sim::{Chip, CoreKind, Fault, Random, When};

use crate::layout::*;
use crate::{ENGINE, NEVER, TAG, converse, core, rank};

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

/// Clears every envelope, and names the first.
fn opening(id: u32) -> Vec<(usize, u32)> {
    let cleared = (0..=IDS).map(|id| (envelope_at(id), 0));
    cleared.chain([(FIRST, next(id) | CHUNKED | GENERATION)]).collect()
}

/// The first use of the envelope `id`, with tag 1 and these words after that.
fn envelope(id: u32, header: u32, body: &[u32]) -> Vec<(usize, u32)> {
    let at = envelope_at(id);
    let body = body.iter().enumerate().map(|(index, word)| (at + 8 + 4 * index, *word));
    body.chain([(at + 4, 1), (at, header | GENERATION)]).collect()
}

fn receive(world: &World<Tiny>, tag: u32) -> Result<usize, Error> {
    let status = world.receive(rank(1), Tag::new(tag), &mut [0u32; 64], ticks(world, 1_000))?;
    Ok(status.len)
}

#[test]
fn each_impossible_envelope_fails_its_sender_with_the_reason() {
    let window = window_bytes::<Tiny>(2) as u32;
    // After the length come the answer, the offset, the place and the region.
    let cases: [(u32, &[u32], _); 12] = [
        (INLINE, &[37], Cause::BadEnvelope),
        (INLINE, &[40], Cause::BadEnvelope),
        (INLINE, &[u32::MAX], Cause::BadEnvelope),
        (INLINE | next(IDS + 1), &[0], Cause::BadId),
        (STAGED, &[8, 0, 0, window - 7], Cause::BadRange),
        (STAGED, &[8, 0, 0, u32::MAX - 3], Cause::BadRange),
        (STAGED, &[u32::MAX, 0, 0, 0], Cause::BadRange),
        (LENT, &[u32::MAX, 0, 0, 0, 0], Cause::BadRange),
        (LENT, &[64, 0, 0, 1, 0], Cause::BadRange),
        (LENT, &[64, 0, u32::MAX - 3, u32::MAX, 0], Cause::BadRange),
        (CHUNKED, &[64, 29 << 2 | 2, 0], Cause::BadEnvelope),
        (CHUNKED, &[64, 32 << 2, 0, window - 28], Cause::BadRange),
    ];
    for (header, body, cause) in cases {
        // The early return takes only a message that is not its link's first.
        for id in [0, 1] {
            with_silent_peer(|world| {
                forge(world, &opening(0));
                if id == 1 {
                    forge(world, &envelope(0, INLINE | next(1), &[0]));
                    assert_eq!(receive(world, 1), Ok(0));
                }
                let header = if header < next(1) { header | next(2) } else { header };
                forge(world, &envelope(id, header, body));
                assert_eq!(receive(world, 1), Err(blames(cause)), "{header:x} {body:x?} in {id}");
            });
        }
    }
}

#[test]
fn each_impossible_order_of_envelopes_fails_its_sender_with_the_reason() {
    let empty = |id, then| envelope(id, INLINE | next(then), &[0]);
    let cases = [
        (vec![opening(IDS + 1)], Cause::BadId),
        (vec![opening(0), empty(0, 0)], Cause::BadId),
        (vec![opening(0), empty(0, 1), empty(1, 2), empty(2, 1)], Cause::BadId),
        (vec![vec![(HELLO, 0x1234)]], Cause::BadGreeting),
    ];
    for (steps, cause) in &cases {
        with_silent_peer(|world| {
            steps.iter().for_each(|words| forge(world, words));
            assert_eq!(receive(world, 2), Err(blames(*cause)), "{steps:x?}");
        });
    }
}

#[test]
fn a_length_that_grows_while_its_message_waits_is_refused() {
    with_silent_peer(|world| {
        forge(world, &[opening(0), envelope(0, INLINE | next(1), &[8])].concat());
        let probed = world.probe(rank(1), Any, ticks(world, 1_000));
        assert_eq!(probed.map(|status| status.len), Ok(8));
        forge(world, &envelope(0, INLINE | next(1), &[200]));
        assert_eq!(receive(world, 1), Err(blames(Cause::BadEnvelope)));
    });
}

/// Sends `data` as message 0, and gives its end after these `replies` and this `offset` of a chunk.
fn answer(world: &World<Tiny>, data: &[u32], offset: u32, replies: &[u32]) -> Result<(), Error> {
    world.scope(ticks(world, 10_000), |scope| {
        scope.send_synchronous(rank(1), TAG, data)?;
        core(world).pause(3_000);
        let first = core(world).peek(1, lane::<Tiny>(2, 0).start + FIRST);
        let queue = (0..2 * IDS as usize)
            .map(|place| (REPLIES + 4 * place, replies.get(place).copied().unwrap_or(0)));
        forge(world, &queue.chain([(CHUNK_OFFSETS, offset), (OPENED, first)]).collect::<Vec<_>>());
        Ok(())
    })
}

#[test]
fn an_impossible_reply_fails_the_receiver_with_the_reason() {
    let cases: [(&[u32], _); 6] = [
        (&[reply(0, DELIVERED)], Ok(())),
        (&[reply(IDS + 1, DELIVERED)], Err(Cause::BadId)),
        (&[u32::MAX], Err(Cause::BadId)),
        (&[reply(1, DELIVERED)], Err(Cause::BadId)),
        (&[reply(1, CHUNK)], Err(Cause::BadId)),
        (&[reply(0, DROPPED)], Err(Cause::BadOutcome)),
    ];
    for (replies, end) in cases {
        with_silent_peer(|world| {
            assert_eq!(answer(world, &[0; 2], 0, replies), end.map_err(blames), "{replies:x?}");
        });
    }
}

#[test]
fn an_envelope_that_is_returned_twice_fails_the_receiver() {
    with_silent_peer(|world| {
        let _ = answer(world, &[0; 2], 0, &[reply(0, DELIVERED); 2]);
        assert_eq!(world.try_send(rank(1), TAG, &[0u8]), Err(blames(Cause::BadId)));
    });
}

#[test]
fn a_request_for_bytes_outside_a_message_gets_none() {
    for offset in [156, 160, 164, u32::MAX] {
        with_silent_peer(|world| {
            let mut words = [0x5ec2_e75e_u32; 128];
            words[..40].fill(0x0123_4567);
            let end = answer(world, &words[..40], offset, &[reply(0, CHUNK)]);
            assert_eq!(end == Err(blames(Cause::BadRange)), offset >= 160, "{end:?}");
            core(world).pause(3_000);
            let shows = |word| {
                let mut offsets = (0..window_bytes::<Tiny>(2)).step_by(4);
                offsets.any(|at| (0..2).any(|owner| core(world).peek(owner, at) == word))
            };
            assert_eq!((shows(words[0]), shows(words[40])), (offset < 160, false));
        });
    }
}

#[test]
fn a_loan_that_turns_into_chunks_during_its_fetch_leaves_the_engine_to_other_peers() {
    let chip = Chip::uniform(3, CoreKind::accelerator(ENGINE), window_bytes::<Tiny>(3), 32);
    for seed in 0..20 {
        let is_over = Cell::new(false);
        run::<Tiny>(&chip, seed, |world, me| {
            let buffers = Buffers::new(core(world));
            let [mut first, mut second] = [0, 1].map(|_| buffers.at(true, 0, 1024));
            if me != 0 {
                world.kernel().wait_for_peer(rank(0), NEVER).unwrap();
                let _ = world.scope(ticks(world, 0), |scope| {
                    scope.send(rank(0), TAG, &*first)?;
                    // Neither sender answers a request for a chunk.
                    while !is_over.get() {
                        core(world).pause(1_000);
                    }
                    Ok(())
                });
                return;
            }
            (1..3).for_each(|peer| _ = world.probe(rank(peer), TAG, NEVER).unwrap());
            let _ = world.scope(ticks(world, 0), |scope| {
                scope.receive(rank(1), TAG, &mut *first)?;
                let offset = lane::<Tiny>(3, 1).start + envelope_at(0);
                let flip = Fault::Corrupt { owner: 0, offset, keep: !0, flip: LENT ^ CHUNKED };
                core(world).inject(0, When::Steps(0), flip);
                let status = world.receive(rank(2), TAG, &mut *second, ticks(world, 100_000));
                assert_eq!(status.map(|status| status.len), Ok(1024), "seed {seed}");
                Ok(())
            });
            is_over.set(true);
        });
    }
}

#[test]
fn no_corrupt_word_causes_a_panic_a_hang_or_a_stray_access() {
    let (lane, header) = (lane::<Tiny>(3, 1), 0..lane::<Tiny>(3, 0).start);
    let words = lane.step_by(4).map(|at| (0, at)).chain(header.step_by(4).map(|at| (1, at)));
    // The flips are of a generation, a kind, a wish, a length or a context, and the next envelope.
    let changes = [(0, 0), (0, !0), (!0, 1), (!0, 4), (!0, 0x18), (!0, 0x100), (!0, 1 << 19)];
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

/// What a fuzzer might try.
fn inputs(count: u64, longest: usize) -> impl Iterator<Item = Vec<u8>> {
    (0..count).map(move |seed| {
        let mut random = Random::new(seed);
        let mut input = vec![0; random.below(longest)];
        random.fill(&mut input);
        // Small numbers get past more checks than noise does.
        input.iter_mut().skip(1).for_each(|byte| *byte >>= random.pick(&[0, 0, 5, 7]));
        input
    })
}

#[test]
fn a_window_of_arbitrary_bytes_harms_only_its_writer() {
    inputs(300, 200).for_each(|input| hostile::feed(&input));
}

#[test]
fn arbitrary_words_in_any_kind_of_end_at_worst_cut_their_owner_off() {
    let cut_off = inputs(200, 500).filter(|input| garbage::feed(input)).count();
    assert!(cut_off > 20, "only {cut_off} were noticed");
}
