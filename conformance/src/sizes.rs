//! Any size at any alignment, by every way there is.

use moc_hal::{Dma, Hal};
use moc_kernel::list::{Gather, Scatter, Tile, TileMut};
use moc_kernel::{Any, Communicator, Config, Error, Tag};

use crate::pattern::{self, UNTOUCHED};
use crate::{NEVER, Outcome, RECEIVER, SENDER, TAG, bytes, each_way, halves, inline, large};

/// Bytes watched on each side of a receive buffer.
const GUARD: usize = 16;

/// Above this, a size is tried at a few pairs of offsets rather than at all.
const ALL_OFFSETS_UP_TO: usize = 300;

pub fn every_size_arrives<C: Config, H: Hal>(
    pair: &Communicator<C, H>,
    workspace: &mut [u32],
) -> Outcome {
    // The receiver's engine sets the thresholds that the kernel's settings do not.
    let limits = pair.kernel().hal().dma().map(Dma::limits);
    let limits = limits.map_or([0; 3], |dma| [dma.get_above, dma.put_above, dma.longest]);
    let mut limits = limits.map(|limit| u32::try_from(limit).unwrap_or(0));
    pair.broadcast(RECEIVER, &mut limits, NEVER)?;
    let buffer = bytes(workspace);
    let room = buffer.len() - 2 * GUARD - 8;
    let settings =
        [1, 4, 64, inline::<C>(), C::STAGED, C::PIECE, 2 * C::PIECE, C::ARENA, C::STEP_BYTES];
    let thresholds = settings.into_iter().chain(limits.map(|limit| limit as usize));
    let sizes = thresholds.filter(|at| (1..room).contains(at)).flat_map(|at| at - 1..=at + 1);
    for (seed, len) in sizes.enumerate() {
        let offsets = (0..64).map(|both| (both / 8, both % 8));
        let few = [(0, 0), (1, 1), (0, 3), (2, 0), (5, 7), (4, 0)];
        for (from, into) in offsets.filter(|both| len <= ALL_OFFSETS_UP_TO || few.contains(both)) {
            // A list cannot be fetched directly, so it goes in chunks.
            for listed in [false, true].into_iter().take(1 + usize::from(from == into || into == 0))
            {
                if pair.rank() == SENDER {
                    let data = pattern::fill(&mut buffer[from..][..len], seed + from);
                    match listed {
                        true => pair.send(RECEIVER, TAG, &Gather::new([data]), NEVER)?,
                        false => pair.send(RECEIVER, TAG, data, NEVER)?,
                    }
                    continue;
                }
                let watched = &mut buffer[..GUARD + into + len + GUARD];
                watched.fill(UNTOUCHED);
                let (before, rest) = watched.split_at_mut(GUARD + into);
                let status = pair.receive(SENDER, TAG, &mut rest[..len + from % 2], NEVER)?;
                assert_eq!((status.source, status.tag, status.len), (SENDER, TAG, len));
                pattern::check(&rest[..len], seed + from);
                pattern::check_untouched(before);
                pattern::check_untouched(&rest[len..]);
            }
        }
    }
    Ok(())
}

pub fn truncation<C: Config, H: Hal>(pair: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let buffer = bytes(workspace);
    for len in each_way::<C>().into_iter().skip(1) {
        for (room, listed) in [(0, false), (4, false), (len - 1, false), (len - 1, true)] {
            if pair.rank() == SENDER {
                let data = pattern::fill(&mut buffer[..len], room);
                match listed {
                    true => pair.send_synchronous(RECEIVER, TAG, &Gather::new([data]), NEVER)?,
                    false => pair.send(RECEIVER, TAG, data, NEVER)?,
                }
                pair.send(RECEIVER, TAG, &[len as u32], NEVER)?;
                continue;
            }
            buffer[..len].fill(UNTOUCHED);
            assert_eq!(
                pair.receive(SENDER, TAG, &mut buffer[..room], NEVER),
                Err(Error::Truncated)
            );
            pattern::check(&buffer[..room], room);
            pattern::check_untouched(&buffer[room..len]);
            let mut next = [0u32];
            pair.receive(SENDER, TAG, &mut next, NEVER)?;
            assert_eq!(next, [len as u32]);
        }
    }
    Ok(())
}

pub fn lists<C: Config, H: Hal>(pair: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let buffer = bytes(workspace);
    for (width, rows) in [(0, 3), (3, 4), (1, 70), (13, 11), (64, 5), (37, 80)] {
        let (len, stride) = (width * rows, width + 5);
        let cell = |at: usize| at / width * stride + at % width;
        // Three uneven slices, or one, fill a tile, and the tile goes back to slices.
        for whole in [false, true] {
            if pair.rank() == SENDER {
                let data = pattern::fill(&mut buffer[..len], width);
                let (head, rest) = data.split_at(len / 7);
                match whole {
                    true => pair.send(RECEIVER, TAG, data, NEVER)?,
                    false => pair.send(RECEIVER, TAG, &Gather::new([head, &[], rest]), NEVER)?,
                }
                buffer[..len].fill(UNTOUCHED);
                let (head, rest) = buffer[..len].split_at_mut(len / 3);
                assert_eq!(
                    pair.receive(RECEIVER, TAG, &mut Scatter::new([head, rest]), NEVER)?.len,
                    len
                );
                pattern::check(&buffer[..len], width);
                continue;
            }
            let picture = &mut buffer[1..][..rows * stride];
            picture.fill(UNTOUCHED);
            pair.receive(SENDER, TAG, &mut TileMut::new(picture, width, rows, stride)?, NEVER)?;
            assert!((0..len).all(|at| picture[cell(at)] == pattern::byte(width, at)));
            picture.chunks(stride).for_each(|row| pattern::check_untouched(&row[width..]));
            pair.send(SENDER, TAG, &Tile::new(picture, width, rows, stride)?, NEVER)?;
        }
    }
    assert_eq!(Tile::new(&buffer[..10], 4, 3, 4).err(), Some(Error::TooLong));
    Ok(())
}

pub fn to_self<C: Config, H: Hal>(world: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let (me, (out, into)) = (world.rank(), halves(workspace));
    for len in each_way::<C>() {
        let data = pattern::fill(&mut out[..len], len);
        world.send_receive((me, TAG), data, (me, TAG), into, NEVER)?;
        pattern::check(&into[..len], len);
        into[..len].fill(UNTOUCHED);
        world.send_receive((me, TAG), &Gather::new([data]), (Any, Any), into, NEVER)?;
        pattern::check(&into[..len], len);
    }
    world.send(me, Tag::new(u32::MAX), &[7u8], NEVER)?;
    assert_eq!(world.receive(me, Any, into, NEVER)?.tag, Tag::new(u32::MAX));
    Ok(())
}

pub fn round_a_ring<C: Config, H: Hal>(
    world: &Communicator<C, H>,
    workspace: &mut [u32],
) -> Outcome {
    let (next, previous, (out, into)) =
        (world.neighbour(1), world.neighbour(-1), halves(workspace));
    for len in [8, large::<C>()] {
        let data = pattern::fill(&mut out[..len], world.rank().index());
        let status = world.send_receive((next, TAG), data, (previous, TAG), into, NEVER)?;
        assert_eq!((status.source, status.len), (previous, len));
        pattern::check(&into[..len], previous.index());
    }
    Ok(())
}
