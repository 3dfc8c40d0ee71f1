//! Forwarded logs: each claim of the manual, on random chips.

use std::cell::Cell;
use std::rc::Rc;

use moc_faults::{chip, pattern, run, ticks};
use moc_hal::Mask;
use moc_services::{Error, LogReader, Node};
use moc_sim::{Fault, Random, When};

use crate::services::{Roomy, idle_until, in_stages, on_chips, restart};
use crate::{NEVER, core, rank};

/// The next frame, with its rank and the count of those dropped.
fn next(reader: LogReader) -> (usize, Vec<u8>, u32) {
    let mut found = None;
    let keep = |rank: moc_kernel::Rank, frame: &[u8], dropped| {
        found = Some((rank.index(), frame.to_vec(), dropped));
    };
    reader.forward(NEVER, keep).unwrap();
    found.unwrap()
}

#[test]
fn what_was_logged_before_the_reader_started_is_kept_and_what_had_no_room_is_counted() {
    in_stages(2, |world, node, me, stage| {
        if me == 1 {
            let writer = node.log_writer(100).unwrap();
            (0..7).for_each(|number| writer.write(&pattern(number, 25), true));
            stage.advance();
            stage.wait_for(world, 2);
            writer.write(&pattern(7, 124), true);
            stage.wait_for(world, 3);
            return writer.count_dropped(9);
        }
        stage.wait_for(world, 1);
        let reader = node.log_reader().unwrap();
        for number in 0..4 {
            assert_eq!(next(reader), (1, pattern(number, 25), if number == 0 { 3 } else { 0 }));
        }
        assert_eq!(reader.forward(ticks(world, 5_000), |_, _, _| ()), Err(Error::TimedOut));
        stage.advance();
        assert_eq!(next(reader), (1, pattern(7, 124), 0));
        stage.advance();
        assert_eq!((node.select(&[&reader], NEVER), next(reader)), (Ok(0), (1, vec![], 9)));
    });
}

#[test]
fn a_frame_is_the_same_in_any_parts_and_one_that_is_too_long_is_dropped_whole() {
    on_chips::<Roomy>(1, |world, node, _| {
        let (writer, reader) = (node.log_writer(2048).unwrap(), node.log_reader().unwrap());
        let mut random = Random::new(core(world).elapsed());
        for len in (0..12).chain([1024, 1025, 999, 2000, 1023, 3]) {
            let frame = pattern(len, len);
            frame.chunks(1 + random.below(len)).for_each(|part| writer.write(part, false));
            assert!(!reader.try_forward(|_, _, _| ()));
            writer.write(&[], true);
            assert_eq!(next(reader), if len <= 1024 { (0, frame, 0) } else { (0, vec![], 1) });
        }
    });
}

#[test]
fn each_frame_of_two_ranks_and_of_their_handlers_is_forwarded_in_order_or_counted() {
    const FROM_HANDLER: usize = 1 << 12;
    let len = |number| 2 + number % 37;
    for seed in 0..16 {
        let (logged, done) = (Rc::new([0, 0, 0].map(Cell::new)), Cell::new(0));
        run::<Roomy>(&chip::<Roomy>(seed, 3), seed, |world, me| {
            let (node, core) = (Node::new(world), core(world));
            if me == 0 {
                let (reader, mut counts) = (node.log_reader().unwrap(), [0; 3]);
                let mut next_numbers = [[0, FROM_HANDLER]; 3];
                while done.get() < 2 || counts.iter().zip(&*logged).any(|(a, b)| *a != b.get()) {
                    let (rank, frame, dropped) = next(reader);
                    counts[rank] += dropped + u32::from(!frame.is_empty());
                    if let Some(&start) = frame.first_chunk() {
                        let number = usize::from(u16::from_le_bytes(start));
                        let next = &mut next_numbers[rank][number / FROM_HANDLER];
                        assert!(frame == pattern(number, len(number)) && number >= *next);
                        *next = number + 1;
                    }
                }
                return;
            }
            let (writer, logged) = (node.log_writer(128).unwrap(), logged.clone());
            let count = move || logged[me].replace(logged[me].get() + 1) as usize;
            let (count_too, mut random) = (count.clone(), Random::new(seed));
            core.on_interrupt(move || {
                let number = FROM_HANDLER + count_too();
                writer.write(&pattern(number, len(number)), true);
            });
            for _ in 0..80 {
                core.inject(me, When::Steps(random.below(150) as u64), Fault::Interrupt);
                let number = count();
                let frame = pattern(number, len(number));
                match random.below(3) {
                    0 => writer.write(&frame, true),
                    1 => core.masked(|| {
                        [(&frame[..1], false), (&frame[1..], true)]
                            .map(|it| writer.write(it.0, it.1))
                    })[0],
                    _ => {
                        writer.write(&frame, true);
                        idle_until(world, core.elapsed() + 700);
                    }
                }
            }
            world.kernel().wait_for_peer(rank(0), NEVER).unwrap();
            core.masked(|| {
                core.call_off_faults();
                core.on_interrupt(|| ());
            });
            count();
            done.set(done.get() + 1);
            writer.count_dropped(1);
        });
    }
}

#[test]
fn a_log_goes_on_after_either_side_restarts_and_is_read_after_its_rank_is_cut_off() {
    in_stages(2, |world, node, me, stage| {
        let boot = core(world).restarts();
        if me == 1 {
            let writer = node.log_writer(64).unwrap();
            let log = |number| writer.write(&pattern(number, 20), true);
            if boot == 0 {
                log(0);
                stage.wait_for(world, 1);
                log(1);
                stage.advance();
                stage.wait_for(world, 3);
                restart(world);
            }
            (2..4).for_each(log);
            stage.advance();
            return stage.wait_for(world, 5);
        }
        let reader = node.log_reader().unwrap();
        let expect = |number| assert_eq!(next(reader), (1, pattern(number, 20), 0));
        if boot == 0 {
            expect(0);
            stage.advance();
            stage.wait_for(world, 2);
            restart(world);
        }
        expect(1);
        stage.advance();
        expect(2);
        stage.wait_for(world, 4);
        world.kernel().declare_failed(rank(1)).unwrap();
        expect(3);
        assert_eq!(reader.forward(ticks(world, 500), |_, _, _| ()), Err(Error::TimedOut));
        stage.advance();
    });
}
