//! The conformance checks with ranks as threads, for each preset and for many rank counts.
#![cfg(target_os = "linux")]

use moc_kernel::{Config, Large, Packet, Small, Standard};

fn conform<C: Config>(ranks: usize, words: usize, filter: &'static str) {
    let ran = moc_host::run_threads_with::<C, _>(ranks, move |world| {
        let mut ran = 0;
        let mut choose = |name: &str| {
            if name.contains(filter) && world.rank().index() == 0 {
                println!("{ranks} ranks: checking that {name}");
            }
            ran += usize::from(name.contains(filter));
            name.contains(filter)
        };
        moc_conformance::run(world, &mut vec![0; words], &mut choose).unwrap();
        ran
    });
    assert!(ran[0] > 0);
}

#[test]
fn the_small_preset_conforms() {
    conform::<Small<3>>(3, 4096, "");
}

#[test]
fn the_standard_preset_conforms() {
    conform::<Standard<4>>(4, moc_conformance::WORKSPACE_WORDS, "");
}

#[test]
fn the_packet_preset_conforms() {
    conform::<Packet<3>>(3, 4096, "");
}

#[test]
fn the_large_preset_conforms() {
    conform::<Large<2>>(2, 40_000, "");
}

#[test]
fn collectives_match_the_model_for_1_to_9_and_32_ranks() {
    for ranks in (1..=9).chain([32]) {
        conform::<Standard<32>>(ranks, moc_conformance::WORKSPACE_WORDS, "collective");
    }
}
