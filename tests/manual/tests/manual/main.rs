//! Each sample of the manual, as it is printed there, on simulated chips and in both boot orders.
//! A module is named after the heading of its sample.

/// Brings in the text of a sample.
macro_rules! sample {
    ($name:ident) => {
        #[allow(unused_imports, reason = "a sample may name no world")]
        use crate::moc_host;
        include!(concat!(env!("OUT_DIR"), "/", stringify!($name), ".rs"));
    };
}

mod calls;
mod channels;
mod crash_reports;
mod frames;
mod long_messages;
mod nodes_names_and_types;
mod requests;
mod sending_and_receiving;
mod sending_and_receiving_again;
mod streams;
mod upgrading_one_core_at_a_time;
mod when_a_peer_halts_or_restarts;
mod without_a_copy;

use moc_faults::{World, chip, run};
use moc_kernel::{Config, Deadline, Standard};
use moc_sim::Chip;

/// Stands for the board that the samples name.
mod moc_host {
    pub type World<C = super::Tagged> = moc_faults::World<C>;
}

type Tagged = Standard<2>;

const NEVER: Deadline = Deadline::NEVER;
/// The tick at which the later rank starts: after a millisecond.
const LATE: u64 = 100_000;

/// Each seed with a chip of two cores, once for each that may start late.
fn chips<C: Config>() -> impl Iterator<Item = (u64, Chip)> {
    (0..50).flat_map(|seed| {
        [0, 1].map(|late| {
            let mut chip = chip::<C>(seed, 2);
            chip.cores[late].boots_at = Some(LATE);
            (seed, chip)
        })
    })
}

fn in_both_orders<C: Config>(program: impl Fn(&'static World<C>, usize)) {
    chips::<C>().for_each(|(seed, chip)| _ = run::<C>(&chip, seed, &program));
}

#[test]
fn every_sample_is_run() {
    for name in env!("SAMPLES").split(' ') {
        assert!(include_str!("main.rs").contains(&format!("\nmod {name};")), "{name} has no test");
    }
}
