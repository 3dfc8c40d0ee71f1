//! Feeds a kernel a window of arbitrary bytes: the body of the fuzz target and of its seeded twin.
//!
//! Rank 0 trades messages with rank 1 while the input overwrites rank 1's lane and header. Whatever
//! those then hold, no rank may panic, hang or stray, and rank 2 must still be served.

use std::cell::Cell;

use moc_hal::Hal;
use moc_kernel::{Any, Deadline, Rank, Tag};
use moc_sim::{Fault, Fill, Random, When};

use crate::{Buffers, Tiny, World, chip, lane, pattern, run, run_tasks, ticks};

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
    let keep = if delay & 1 == 0 { 0 } else { !0 };
    // Noise in a header's high half nearly always names an envelope that does not exist.
    let flip = if delay & 2 == 0 { u32::from_le_bytes([a, b, c, d]) } else { 1 << (a % 22) };
    let core = world.kernel().hal();
    core.inject(
        core.rank(),
        When::Steps(delay.into()),
        Fault::Corrupt { owner, offset, keep, flip },
    );
}

/// Some of every kind of traffic between ranks 0 and 1. Any result will do.
fn trade(world: &World<Tiny>, buffers: &Buffers, random: &mut Random) {
    let peer = Rank::new(1 - world.rank().index() as u8);
    let (tag, wanted) = (Tag::new(random.pick(&[0, 1])), Tag::new(random.pick(&[0, 1])));
    let (len, capacity) = (random.pick(&LENS), random.pick(&LENS));
    let (data, mut room) = (buffers.any(random, len), buffers.any(random, capacity));
    let _ = world.kernel().acknowledge_restart(peer);
    let _ = world.send_receive((peer, tag), &*data, (peer, Any), &mut *room, ticks(world, 1_500));
    let _ = world.try_send(peer, tag, &data[..len.min(8)]);
    match random.below(4) {
        0 => _ = world.send_in_place(peer, tag, len, ticks(world, 300), |it| it.write(0, &data)),
        1 => _ = world.kernel().flush(ticks(world, 300)),
        2 => {
            _ = world.scope(ticks(world, 300), |scope| {
                scope.send_synchronous(peer, tag, &*data)?.cancel();
                Ok(())
            });
        }
        _ => {
            let send = async { _ = world.send_async(peer, tag, &*data).await };
            let receive = async { _ = world.receive_async(peer, Any, &mut *room).await };
            let polls = 1 + random.below(5);
            let tasks = vec![(Box::pin(send) as _, polls), (Box::pin(receive) as _, 5)];
            run_tasks(*world.kernel().hal(), tasks, ticks(world, 1_000));
        }
    }
    // The inner message is returned before the outer.
    let _ = world.receive_in_place(peer, Any, ticks(world, 300), |view| {
        if let Ok(status) = world.receive(peer, wanted, &mut *room, ticks(world, 100)) {
            let is_as_asked = (status.source, status.tag) == (peer, wanted);
            assert!(status.len <= capacity && is_as_asked, "{status:?}");
        }
        let len = view.status().len.min(capacity);
        view.read(0, &mut room[..len])
    });
    world.kernel().hal().pause(50);
}
