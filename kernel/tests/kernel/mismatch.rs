//! Collectives whose counts differ. A rank that has returned calls no other until all have.

use std::cell::Cell;

use moc_kernel::{Error, InPlace, Standard};

use crate::reducing::finish;
use crate::rig::{Jam, NEVER, worlds};
use crate::rounds::{Ranks, call};

/// The ranks in the set `odd` pass the second length, and the others the first.
fn fails_and_works_on(ranks: &Ranks, name: &'static str, lens: [usize; 2], odd: u32) {
    let failures = &*Box::leak(Box::new(Cell::new(0)));
    println!("{name} among {}: {lens:?}, {odd:#b}", ranks.ports().count());
    ranks.cost(move |world| {
        match call(world, name, lens[(odd >> world.rank().index() & 1) as usize]) {
            Err(Error::Counts) => failures.update(|count| count + 1),
            result => result?,
        }
        Ok(())
    });
    assert_ne!(failures.get(), 0);
    ranks.cost(|world| {
        let mut sum = [1];
        world.all_reduce(InPlace, &mut sum, usize::wrapping_add, NEVER)?;
        assert_eq!(sum, [world.size()]);
        Ok(())
    });
}

fn however_the_ranks_divide(name: &'static str, pairs: &[[usize; 2]]) {
    for (size, stride) in [(2, 1), (3, 1), (4, 1), (5, 1), (8, 11)] {
        let ranks = Ranks::start(size);
        for odd in (1..(1 << size) - 1).step_by(stride) {
            pairs.iter().for_each(|lens| fails_and_works_on(&ranks, name, *lens, odd));
        }
    }
}

#[test]
fn a_short_broadcast_is_not_taken_for_a_share_of_a_long_one() {
    however_the_ranks_divide("broadcast", &[[2048, 8192], [0, 16384]]);
}

#[test]
fn vectors_of_different_numbers_of_steps_are_noticed() {
    for name in ["reduce", "all_reduce", "scan", "exclusive_scan"] {
        however_the_ranks_divide(name, &[[0, 4], [512, 1024], [1024, 2048], [2048, 2049]]);
    }
}

#[test]
fn blocks_on_both_sides_of_a_threshold_are_noticed() {
    for name in ["gather", "scatter", "all_gather", "reduce_scatter", "all_to_all_apart"] {
        however_the_ranks_divide(name, &[[0, 300], [4, 3000], [150, 300]]);
    }
    however_the_ranks_divide("all_to_all", &[[0, 300], [1024, 2048]]);
}

#[test]
fn a_rank_with_no_id_for_one_that_has_left_needs_no_recovery() {
    let [near, far] = worlds::<Standard<2>, 2>();
    let jam = Jam::new([near, far]);
    let (mut long, mut short) = ([0u8; 4000], [0u8; 4]);
    let results = finish([
        Box::pin(near.scan_async(InPlace, &mut long, u8::max)),
        Box::pin(far.scan_async(InPlace, &mut short, u8::max)),
    ]);
    assert_eq!(results, [Err(Error::Counts); 2]);
    jam.clear(far);
    assert_eq!(
        finish([Box::pin(near.barrier_async()), Box::pin(far.barrier_async())]),
        [Ok(()); 2]
    );
}
