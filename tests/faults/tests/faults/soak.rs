//! The first seeds of the soak.

use moc_faults::soak::{self, Totals};

#[test]
fn random_workloads_survive_random_faults() {
    let mut totals = Totals::default();
    for seed in 0..400 {
        totals += soak::run(seed, false).unwrap_or_else(|failure| {
            panic!("{failure}\nreplay it with: ./moc soak --seeds 1 --from {seed} --verbose")
        });
    }
    assert!(
        totals.messages > 20_000 && totals.collectives > 2_000 && totals.restarts > 400,
        "{totals}"
    );
}

#[test]
fn a_seed_replays_exactly_whatever_ran_before_it() {
    let forwards: Vec<_> = (0..12).map(|seed| soak::run(seed, false)).collect();
    assert!((0..12).rev().all(|seed| soak::run(seed, false) == forwards[seed as usize]));
}

#[test]
fn the_services_survive_random_faults() {
    let mut totals = Totals::default();
    for seed in 0..300 {
        totals += soak::services::run(seed).unwrap_or_else(|failure| {
            panic!("{failure}\nreplay it with: ./moc soak --seeds 1 --from {seed} --services")
        });
    }
    assert!(totals.services > 15_000 && totals.restarts > 150, "{totals}");
}

#[test]
fn ranks_settle_only_once_a_last_recovery_has_been_heard() {
    assert_eq!(soak::run(502_879, false).map(|totals| totals.seeds), Ok(1));
}

#[test]
fn a_ring_that_was_wanted_before_a_handler_opened_the_link_is_asked_for() {
    assert_eq!(soak::run(7_600, false).map(|totals| totals.seeds), Ok(1));
}
