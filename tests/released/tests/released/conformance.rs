//! Every kind of message and every collective, with the two kernels in turn round the ranks.

use std::thread;

use moc_released::{checks_on_current, checks_on_released, kernel as released};

use crate::chip::{Chip, start};

/// Runs the checks with each kernel at the even ranks, with lent buffers and with chunks.
fn conform<Old: released::Config, New: moc_kernel::Config>(ranks: usize, words: usize) {
    for (first_released, lends) in [(0, false), (0, true), (1, false), (1, true)] {
        let chip = Chip::new::<New>(ranks, lends);
        let run = move |rank: usize| {
            let (mut workspace, mut ran) = (vec![0; words], 0);
            let mut count = |_| {
                ran += 1;
                true
            };
            if rank % 2 == first_released {
                let world = start!(released, Old, chip.hal(rank));
                checks_on_released::run(world, &mut workspace, &mut count).unwrap();
            } else {
                let world = start!(moc_kernel, New, chip.hal(rank));
                checks_on_current::run(world, &mut workspace, &mut count).unwrap();
            }
            ran
        };
        let spawn = |rank| thread::Builder::new().stack_size(64 << 20).spawn(move || run(rank));
        let threads: Vec<_> = (0..ranks).map(|rank| spawn(rank).unwrap()).collect();
        threads.into_iter().for_each(|thread| assert_eq!(thread.join().unwrap(), 41));
    }
}

#[test]
fn the_small_presets_conform_together() {
    conform::<released::Small<3>, moc_kernel::Small<3>>(3, 4096);
}

#[test]
fn the_standard_presets_conform_together() {
    conform::<released::Standard<5>, moc_kernel::Standard<5>>(
        5,
        checks_on_current::WORKSPACE_WORDS,
    );
}

#[test]
fn the_large_presets_conform_together() {
    conform::<released::Large<2>, moc_kernel::Large<2>>(2, 40_000);
}

/// The settings of `Packet`, which the release can be given by hand.
struct Packet;

impl released::Config for Packet {
    type Ranks = released::Count<2>;
    type InlineWords = released::Count<124>;
    type Ids = released::Count<9>;
    type Unmatched = released::Count<3>;
    type Receives = released::Count<33>;
    type Blocks = released::Count<8>;
    type ContextWords = released::Count<1>;
    type ScratchBytes = released::Count<992>;
    const SLOTS: usize = 4;
    const PIECE: usize = 256;
    const ARENA: usize = 2048;
    const STAGED: usize = 496;
}

#[test]
fn the_packet_preset_conforms_with_a_release_that_has_its_settings() {
    conform::<Packet, moc_kernel::Packet<2>>(2, 4096);
}
