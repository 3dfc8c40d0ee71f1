//! Caches, alignment and address views.

use std::cell::RefCell;

use moc_faults::{Buffers, Tiny, chip, pattern, run};
use moc_hal::Hal;
use moc_kernel::{Config, window_bytes};
use moc_sim::{Chip, CoreKind};

use crate::{ENGINE, NEVER, TAG, converse, core, rank};

fn converse_behind_caches<C: Config>(line: usize) {
    for seed in 0..40 {
        let mut chip = Chip::uniform(3, CoreKind::CACHED, window_bytes::<C>(3), line);
        chip.cores[2] = CoreKind::accelerator(ENGINE);
        chip.cores[2].cached = true;
        run::<C>(&chip, seed, |world, _| {
            let buffers = Buffers::new(core(world));
            [[0, 1], [0, 2], [1, 2]].into_iter().for_each(|pair| converse(world, &buffers, pair));
        });
    }
}

#[test]
fn no_dirty_line_is_evicted_over_a_peers_data() {
    converse_behind_caches::<Tiny<16>>(16);
    converse_behind_caches::<Tiny<32>>(32);
    converse_behind_caches::<Tiny<128>>(64);
    converse_behind_caches::<Tiny<128>>(128);
}

/// The simulator fails any access to a window that is not a whole aligned word.
#[test]
fn shared_memory_is_accessed_by_aligned_words_at_any_offset_and_odd_length() {
    for seed in 0..8 {
        run::<Tiny>(&chip::<Tiny>(seed, 2), seed, |world, me| {
            let buffers = Buffers::new(core(world));
            for (number, offsets) in (0..64).map(|both| [both / 8, both % 8]).enumerate() {
                for len in [1, 3, 7, 33, 37, 99, 101, 301] {
                    let mut buffer = buffers.at(seed % 2 == 0, offsets[me], len);
                    if me == 0 {
                        buffer.copy_from_slice(&pattern(number, len));
                        world.send(rank(1), TAG, &*buffer, NEVER).unwrap();
                    } else {
                        world.receive(rank(0), TAG, &mut *buffer, NEVER).unwrap();
                        assert_eq!(*buffer, pattern(number, len), "offsets {offsets:?}");
                    }
                }
            }
        });
    }
}

/// That 32- and 64-bit builds write the same bytes is the `wire` program's claim.
#[test]
fn cores_may_see_a_window_at_different_addresses() {
    let views = RefCell::new(Vec::new());
    run::<Tiny>(&chip::<Tiny>(1, 3), 1, |world, _| {
        views.borrow_mut().push(core(world).window(2).base);
        let buffers = Buffers::new(core(world));
        [[0, 2], [1, 2]].into_iter().for_each(|pair| converse(world, &buffers, pair));
    });
    let mut views = views.into_inner();
    views.sort();
    assert!(views[0] < 1 << 32 && 1 << 32 < views[1] && views[1] < views[2], "{views:x?}");
}
