//! Collectives whose counts differ, however the cores' steps interleave.

use moc_faults::{Tiny, chip, run};
use moc_kernel::{Error, InPlace};

use crate::{NEVER, core, rank};

/// Rank 0 sends to rank 2, which leaves, and receives from rank 1, which is late. Rank 2 may drop that
/// message just after rank 0 has seen it leave, and the send then looks as if it had gone well.
#[test]
fn a_send_that_is_dropped_by_one_that_has_left_does_not_hide_why_the_wait_ended() {
    for seed in 0..200 {
        run::<Tiny>(&chip::<Tiny>(seed, 3), seed, |world, me| {
            world.barrier(NEVER).unwrap();
            if me == 1 {
                core(world).pause(50_000);
            }
            let mut blocks = vec![0u8; 3 * if me == 2 { 4 } else { 300 }];
            assert_eq!(world.all_gather(InPlace, &mut blocks[..], NEVER), Err(Error::Counts));
            let mut word = [me];
            assert_eq!((world.broadcast(rank(0), &mut word, NEVER), word), (Ok(()), [0]));
            world.barrier(NEVER).unwrap();
        });
    }
}

#[test]
fn ranks_that_choose_different_schedules_all_return_and_work_on() {
    for seed in 0..120 {
        run::<Tiny>(&chip::<Tiny>(seed, 4), seed, |world, me| {
            let len = if (seed / 6 % 14 + 1) >> me & 1 == 0 { 4 } else { 288 };
            let (own, all) = (&mut vec![0u8; len][..], &mut vec![0u8; 4 * len][..]);
            let result = match seed % 6 {
                0 => world.gather(rank(0), &*own, all, NEVER),
                1 => world.scatter(rank(0), all, own, NEVER),
                2 => world.all_gather(InPlace, all, NEVER),
                3 => world.all_to_all(InPlace, all, NEVER),
                4 => world.all_reduce(InPlace, own, u8::max, NEVER),
                _ => world.reduce_scatter(InPlace, all, &[len; 4], u8::max, NEVER),
            };
            assert!(matches!(result, Ok(()) | Err(Error::Counts)), "{result:?}");
            let mut failures = [u32::from(result.is_err())];
            world.all_reduce(InPlace, &mut failures, u32::max, NEVER).unwrap();
            assert_eq!(failures, [1]);
        });
    }
}
