//! Engines with tight limits, whose transfers end late.

use std::cell::Cell;

use moc_faults::{Buffers, Tiny, pattern, run, ticks};
use moc_hal::{DmaLimits, Reach};
use moc_kernel::{Error, window_bytes};
use moc_sim::{Chip, CoreKind, Fault, When};

use crate::{ENGINE, NEVER, TAG, core, pass, rank};

fn accelerators(engine: DmaLimits, cached: bool) -> Chip {
    let mut chip = Chip::uniform(2, CoreKind::accelerator(engine), window_bytes::<Tiny>(2), 32);
    chip.cores.iter_mut().for_each(|kind| kind.cached = cached);
    chip.most_steps = 30_000_000;
    chip
}

#[test]
fn a_message_may_be_longer_than_the_engines_longest_transfer() {
    for (seed, longest) in [32, 64, 96, 256].into_iter().enumerate() {
        let mut chip = accelerators(DmaLimits { longest, ..ENGINE }, seed % 2 == 0);
        chip.bounce = 512;
        run::<Tiny>(&chip, seed as u64, |world, _| {
            let buffers = Buffers::new(core(world));
            let lens =
                [1, 2, 7].into_iter().flat_map(|times| longest * times - 1..=longest * times + 1);
            for (number, len) in lens.enumerate() {
                for place in [(true, 0), (true, 16), (true, 3), (false, 0)] {
                    pass(world, &buffers, [0, 1], (number, len), place);
                }
            }
        });
    }
}

/// The simulator fails a start on a busy channel, and the release of a buffer that DMA still fills.
#[test]
fn no_transfer_or_buffer_is_reused_while_the_engine_has_it() {
    let given_up = Cell::new(0);
    for seed in 0..150 {
        run::<Tiny>(&accelerators(ENGINE, seed % 2 == 0), seed, |world, me| {
            let buffers = Buffers::new(core(world));
            let [mut first, mut second] = [0, 1].map(|_| buffers.at(true, 0, 1024));
            world.barrier(NEVER).unwrap();
            if me == 0 {
                let (first, second) =
                    (first.holding(&pattern(1, 1024)), second.holding(&pattern(2, 1024)));
                let both = world.scope(NEVER, |scope| {
                    scope.send(rank(1), TAG, &*first)?;
                    Ok(scope.send(rank(1), TAG, &*second).map(drop)?)
                });
                return both.unwrap();
            }
            world.probe(rank(0), TAG, NEVER).unwrap();
            let mut doomed = buffers.at(true, 0, 1024);
            let early = world.receive(rank(0), TAG, &mut *doomed, ticks(world, seed));
            let had_first = early.is_ok_and(|_| *doomed == pattern(1, 1024));
            assert!(had_first || early == Err(Error::TimedOut), "{early:?}");
            given_up.set(given_up.get() + usize::from(!had_first));
            drop(doomed);
            let both = world.scope(NEVER, |scope| {
                if !had_first {
                    scope.receive(rank(0), TAG, &mut *first)?;
                }
                Ok(scope.receive(rank(0), TAG, &mut *second).map(drop)?)
            });
            both.unwrap();
            assert!((had_first || *first == pattern(1, 1024)) && *second == pattern(2, 1024));
            // The next lease checks that the buffer given up was left alone.
            buffers.at(true, 0, 0);
        });
    }
    assert!(given_up.get() > 50);
}

#[test]
fn a_withdrawn_message_arrives_whole_or_not_at_all() {
    let outcomes = [0, 1].map(|_| Cell::new(0));
    for seed in 0..2500 {
        let mut chip = accelerators(ENGINE, seed % 2 == 0);
        if seed % 3 != 0 {
            chip.cores.iter_mut().for_each(|kind| (kind.reach, kind.engine) = (Reach::CPU, None));
        }
        run::<Tiny>(&chip, seed, |world, me| {
            let (buffers, message) = (Buffers::new(core(world)), pattern(1, 320));
            let mut buffer = buffers.at(seed % 5 != 0, 0, 320);
            let _ = world.barrier(NEVER);
            if me == 0 {
                let data = buffer.holding(&message);
                let _ = world.scope(ticks(world, 0), |scope| {
                    scope.send(rank(1), TAG, &*data)?;
                    let _ = world.probe(rank(1), TAG, ticks(world, seed % 200));
                    // Cutting the peer off ends the send as its deadline does.
                    if seed % 7 < 3 { world.kernel().declare_failed(rank(1)) } else { Ok(()) }
                });
                drop(data);
                return core(world).pause(200);
            }
            core(world).inject(1, When::Steps(seed % 61), Fault::Freeze { ticks: seed % 150 });
            let result = world.receive(rank(0), TAG, &mut *buffer, ticks(world, 50_000));
            assert!(result.is_err() || *buffer == message, "a spoilt message was delivered");
            let count = &outcomes[usize::from(result == Err(Error::Withdrawn { peer: rank(0) }))];
            count.set(count.get() + 1);
        });
    }
    assert!(outcomes.iter().all(|count| count.get() > 50), "{outcomes:?}");
}
