//! Starting in any order, over anything, and with settings that differ.

use std::cell::Cell;

use moc_faults::{Buffers, Tiny, World, boot, chip, run, simulate, ticks};
use moc_hal::Hal;
use moc_kernel::{Config, Count, Error, Fault, PeerState, window_bytes};
use moc_sim::{Chip, CoreKind, Fill, When};

use crate::{NEVER, TAG, converse, core, pass, rank};

struct Variant<const INLINE: usize, const IDS: usize, const CHANGE: char>;

impl<const INLINE: usize, const IDS: usize, const CHANGE: char> Config
    for Variant<INLINE, IDS, CHANGE>
{
    type Ranks = Count<2>;
    type InlineWords = Count<INLINE>;
    type Ids = Count<IDS>;

    type Receives = Count<2>;
    type Blocks = Count<1>;
    type ContextWords = Count<1>;
    type ScratchBytes = Count<96>;
    const LINE: usize = if CHANGE == 'L' { 64 } else { 32 };

    const PIECE: usize = if CHANGE == 'P' { 64 } else { 96 };
    const ARENA: usize = 64;
    const APP_VERSION: u32 = (CHANGE == 'A') as u32;
}

fn greet<C: Config>(world: &World<C>) -> Result<(), Error> {
    let (peer, mut got) = (world.neighbour(1), [0u8]);
    world
        .send_receive((peer, TAG), &[7u8], (peer, TAG), &mut got, NEVER)
        .map(|_| assert_eq!(got, [7]))
}

/// Runs `Tiny` against `C`, each starting first in turn, and expects both to get `refusal`.
fn meet<C: Config>(refusal: Option<(Fault, &str)>) {
    for seed in 0..6 {
        let mut chip = chip::<Tiny>(seed, 2);
        chip.window = chip.window.max(window_bytes::<C>(2));
        chip.cores[seed as usize % 2].boots_at = Some(10_000);
        let report = simulate(&chip, seed, |core| {
            let judge = |result: Result<(), Error>| {
                let peer = rank(1 - core.rank());
                assert_eq!(
                    result.err(),
                    refusal.map(|(fault, _)| Error::PeerFailed { peer, fault })
                );
                assert!(
                    refusal.is_none_or(|(_, name)| result.unwrap_err().to_string().contains(name))
                );
            };
            match core.rank() {
                0 => boot::<Tiny>(core, |world| judge(greet(world))),
                _ => boot::<C>(core, |world| judge(greet(world))),
            }
        });
        assert_eq!(report.failure, None, "seed {seed}, {refusal:?}");
    }
}

#[test]
fn images_with_different_layouts_refuse_each_other_and_name_the_setting() {
    meet::<Variant<8, 5, ' '>>(Some((Fault::InlineWords, "InlineWords")));
    meet::<Variant<9, 6, ' '>>(Some((Fault::Ids, "Ids")));
    meet::<Variant<9, 5, 'L'>>(Some((Fault::Line, "LINE")));

    meet::<Variant<9, 5, 'A'>>(Some((Fault::AppVersion, "APP_VERSION")));
}

#[test]
fn private_tables_may_differ_between_images() {
    meet::<Variant<9, 5, ' '>>(None);
    meet::<Variant<9, 5, 'P'>>(None);
}

#[test]
fn a_header_of_another_format_is_refused() {
    // The first makes the word that of format 1.
    let cases = [
        (12, 0x0003_0003, Some(Fault::WireVersion)),
        (12, 0x0001_0001, Some(Fault::WireVersion)),
        (16, 3, Some(Fault::Ranks)),
        (56, 4, None),
    ];
    for (offset, flip, refusal) in cases {
        let mut chip = Chip::uniform(2, CoreKind::PLAIN, window_bytes::<Tiny>(2), 32);
        chip.cores[0].boots_at = Some(10_000);
        run::<Tiny>(&chip, 0, |world, me| {
            if me == 1 {
                let change = moc_sim::Fault::Corrupt { owner: 1, offset, keep: 0, flip };
                core(world).inject(1, When::Steps(0), change);
                let _ = world.kernel().wait_for_peer(rank(0), ticks(world, 50_000));
                return;
            }
            let met = world.kernel().wait_for_peer(rank(1), ticks(world, 50_000));
            assert_eq!(met.err(), refusal.map(|fault| Error::PeerFailed { peer: rank(1), fault }));
        });
    }
}

#[test]
fn ranks_link_in_every_start_order_and_without_an_absent_one() {
    for ranks in 2..=4usize {
        let places = |code: usize| (0..ranks as u32).map(move |at| code / ranks.pow(at) % ranks);
        let is_order = |code: &usize| (0..ranks).all(|place| places(*code).any(|p| p == place));
        for code in (0..ranks.pow(ranks as u32)).filter(is_order) {
            for (gap, lacks_last) in [(3, false), (1_000_000, false), (1_000, true)] {
                let mut chip = chip::<Tiny>(code as u64 + gap, ranks);
                for (kind, place) in chip.cores.iter_mut().zip(places(code)) {
                    kind.boots_at =
                        (!lacks_last || place < ranks - 1).then_some(place as u64 * gap);
                }
                let is_there = |rank: usize| chip.cores[rank].boots_at.is_some();
                run::<Tiny>(&chip, gap, |world, _| {
                    let buffers = Buffers::new(core(world));
                    for pair in (0..ranks * ranks).map(|both| [both / ranks, both % ranks]) {
                        if pair[0] != pair[1] && pair.into_iter().all(is_there) {
                            pass(world, &buffers, pair, (code, 201), (true, 0));
                        }
                    }
                    for absent in (0..ranks).filter(|&rank| !is_there(rank)).map(rank) {
                        assert_eq!(world.kernel().peer_state(absent), Ok(PeerState::Absent));
                        let sent = world.send(absent, TAG, &[0u8], ticks(world, 500));
                        assert_eq!(sent, Err(Error::TimedOut));
                    }
                });
            }
        }
    }
}

#[test]
fn nothing_in_memory_at_power_on_is_read_as_current() {
    for seed in 0..60 {
        let mut chip = chip::<Tiny>(seed, 2);
        // An earlier run that ends with envelopes, offers and acknowledgements in every lane.
        let old = run::<Tiny>(&chip, seed, |world, _| {
            converse(world, &Buffers::new(core(world)), [0, 1]);
            world.send(world.neighbour(1), TAG, &[0xeeu8; 8], NEVER).unwrap();
            world.send_buffered(world.neighbour(1), TAG, &[0xeeu8; 70], NEVER).unwrap();
        });
        for fill in [Fill::Byte(0), Fill::Byte(0xff), Fill::Noise, Fill::Image(old.windows)] {
            chip.fill = fill;
            chip.cores[seed as usize % 2].boots_at = Some([0, 40, 50_000][seed as usize % 3]);
            run::<Tiny>(&chip, seed, |world, _| {
                converse(world, &Buffers::new(core(world)), [0, 1])
            });
        }
    }
}

#[test]
fn every_counter_and_the_clock_may_wrap() {
    let mut chip = Chip::uniform(2, CoreKind::PLAIN, window_bytes::<Tiny>(2), 32);
    let mut window = vec![0; chip.window];
    window[4..8].copy_from_slice(&(u32::MAX - 2).to_le_bytes());
    (chip.fill, chip.first_tick) = (Fill::Image(vec![window; 2]), u64::MAX - 20_000);
    let incarnations = Cell::new([0; 3]);
    run::<Tiny>(&chip, 0, |world, me| {
        let (kernel, core) = (world.kernel(), core(world));
        if me == 1 {
            let mut seen = incarnations.get();
            seen[core.restarts() as usize] = kernel.incarnation();
            incarnations.set(seen);
            if core.restarts() < 2 {
                core.inject(1, When::Steps(0), moc_sim::Fault::RESTART);
                core.pause(1);
            }
        }
        let before = core.elapsed();
        assert_eq!(world.probe(world.rank(), TAG, ticks(world, 30_000)), Err(Error::TimedOut));
        assert!((30_000..31_000).contains(&(core.elapsed() - before)));
        kernel.acknowledge_restart(world.neighbour(1)).unwrap();
        world.recover(NEVER).unwrap();
        // Envelopes, generations and asks count in 8 bits, and collectives start near their limit.
        let buffers = Buffers::new(core);
        for _ in 0..300 {
            converse(world, &buffers, [0, 1]);
            world.barrier(NEVER).unwrap();
        }
        // Requests for a send back count in 16.
        if me == 1 {
            return world.barrier(NEVER).unwrap();
        }
        for _ in 0..66_000 {
            let cancelled = world.scope(NEVER, |scope| {
                let request = scope.send_synchronous(rank(1), TAG, &[0u8])?;
                request.cancel();
                Ok(request.wait(NEVER).map(drop)?)
            });
            assert_eq!(cancelled, Err(Error::Cancelled));
        }
        world.barrier(NEVER).unwrap();
    });
    let [first, second, third] = incarnations.get();
    assert!(first == u32::MAX - 1 && second != first && second != third && (1..5).contains(&third));
}
