//! Feeds a kernel a window of arbitrary bytes: the body of the fuzz target and of its seeded twin.
//!
//! Rank 0 trades messages with rank 1 while the input overwrites rank 1's lane and header. Whatever
//! those then hold, no rank may panic, hang or stray, and rank 2 must still be served.

use std::cell::Cell;

use moc_hal::Hal;
use moc_kernel::{Any, Deadline, Rank, Tag};
use moc_sim::{Fault, Fill, Random, When};

use crate::{Buffers, Tiny, World, chip, lane, pattern, run, ticks};

const RANKS: usize = 3;
const LENS: [usize; 6] = [8, 250, 70, 33, 400, 0];

/// Runs one input. Its first byte picks the chip. The rest is first the windows' content at
/// power-on, and then a list of changes to them.
///
/// # Panics
///
/// If the kernel breaks a promise.
pub fn feed(input: &[u8]) {
    let Some((&seed, changes)) = input.split_first() else { return };
    let mut chip = chip::<Tiny>(seed.into(), RANKS);
    let mut content = changes.iter().copied().chain([0]).cycle();
    let window = |_| content.by_ref().take(chip.window).collect();
    chip.fill = Fill::Image((0..RANKS).map(window).collect());
    let is_over = Cell::new(false);
    run::<Tiny>(&chip, seed.into(), |world, me| {
        let (buffers, message) = (Buffers::new(*world.kernel().hal()), pattern(7, 300));
        let (tag, mut got) = (Tag::new(9), [0; 300]);
        let mut random = Random::new(seed.into());
        if me == 2 {
            return world
                .send_synchronous(Rank::new(0), tag, &message[..], Deadline::NEVER)
                .unwrap();
        }
        let _ = world.kernel().wait_for_peer(Rank::new(1 - me as u8), ticks(world, 100_000));
        if me == 1 {
            while !is_over.get() {
                trade(world, &buffers, &mut random);
            }
            return;
        }
        for changes in changes.chunks(24).take(16) {
            changes.as_chunks().0.iter().for_each(|change| spoil(world, *change));
            trade(world, &buffers, &mut random);
        }
        is_over.set(true);
        world.kernel().declare_failed(Rank::new(1)).unwrap();
        world.receive(Rank::new(2), tag, &mut got, Deadline::NEVER).unwrap();
        assert_eq!(got[..], message);
    });
}

/// Changes one word that rank 1 writes and rank 0 reads, some steps from now.
fn spoil(world: &World<Tiny>, [place, delay, a, b, c, d]: [u8; 6]) {
    let (lane, header) = (lane::<Tiny>(RANKS, 1), lane::<Tiny>(RANKS, 0).start);
    let offset = 4 * usize::from(place) % (lane.len() + header);
    let (owner, offset) =
        offset.checked_sub(lane.len()).map_or((0, lane.start + offset), |at| (1, at));
    let (keep, flip) = (if delay & 1 == 0 { 0 } else { !0 }, u32::from_le_bytes([a, b, c, d]));
    let core = world.kernel().hal();
    core.inject(
        core.rank(),
        When::Steps(delay.into()),
        Fault::Corrupt { owner, offset, keep, flip },
    );
}

/// Some of every kind of traffic between ranks 0 and 1. Any result will do.
fn trade(world: &World<Tiny>, buffers: &Buffers, random: &mut Random) {
    let (peer, tag) = (Rank::new(1 - world.rank().index() as u8), Tag::new(0));
    let (len, capacity) = (random.pick(&LENS), random.pick(&LENS));
    let (data, mut room) = (buffers.any(random, len), buffers.any(random, capacity));
    let _ = world.kernel().acknowledge_restart(peer);
    let _ = world.send_receive((peer, tag), &*data, (peer, Any), &mut *room, ticks(world, 1_500));
    let _ = world.try_send(peer, tag, &data[..len.min(8)]);
    let _ = world.receive_in_place(peer, Any, ticks(world, 300), |view| {
        let len = view.status().len.min(capacity);
        view.read(0, &mut room[..len])
    });
    if let Ok(status) = world.receive(peer, Any, &mut *room, ticks(world, 100)) {
        assert!(status.len <= capacity && status.source == peer, "{status:?}");
    }
    world.kernel().hal().pause(50);
}
