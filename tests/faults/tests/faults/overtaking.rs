//! A subscriber that is much slower than its publisher.

use std::cell::Cell;

use moc_faults::{chip, run};
use moc_services::{Node, Plain, ServicesOnly};
use moc_sim::{CoreKind, Fault, When};

use crate::{ENGINE, NEVER, core};

type Config = ServicesOnly<2>;
type Value = Plain<[u32; 16]>;

/// Reads on a core of this kind, whose handler takes a hundred times as long as its main code.
fn assert_never_empty(reader: CoreKind) {
    for seed in 0..20 {
        let (published, has_read) = (Cell::new(0), Cell::new(false));
        let mut chip = chip::<Config>(seed, 2);
        chip.cores[0] = reader;
        run::<Config>(&chip, seed, |world, me| {
            let (node, core) = (Node::new(world), core(world));
            if me == 1 {
                let publisher = node.publisher::<Value>("fast").unwrap();
                node.announce();
                while !has_read.get() {
                    publisher.publish(&Plain([published.get() + 1; 16])).unwrap();
                    published.set(published.get() + 1);
                }
                return;
            }
            // A subscriber that has read nothing has no old value to fall back on.
            let fresh = node.subscriber::<Value>("fast").unwrap();
            fresh.clone().changed(NEVER).unwrap();
            core.on_interrupt(move || {
                core.pause(400);
                core.inject(0, When::Steps(16), Fault::Interrupt);
            });
            core.inject(0, When::Steps(1), Fault::Interrupt);
            let first = published.get();
            for _ in 0..10 {
                let Plain(words) = fresh.clone().latest().unwrap().value;
                assert_eq!(words, [words[0]; 16]);
            }
            assert!(published.get() > first + 100, "the publisher was not fast");
            core.call_off_faults();
            has_read.set(true);
        });
    }
}

#[test]
fn a_much_interrupted_reader_of_a_fast_publisher_always_has_a_whole_value() {
    [CoreKind::PLAIN, CoreKind::CACHED].into_iter().for_each(assert_never_empty);
}

#[test]
fn a_reader_by_dma_of_a_fast_publisher_always_has_a_whole_value() {
    assert_never_empty(CoreKind::accelerator(ENGINE));
}
