//! The frames that a receiver holds, which outlast their sender's boot and their link.
//!
//! A frame is *stranded* once it can no longer be given back. Its holder only rings as it lets go.

use core::ops::Range;

use moc_hal::{Fence, Interrupts};
use moc_kernel::Config;
use moc_kernel::annex::{Annex, PeerAnnex, Unread};

use super::MOST_SLOTS;
use crate::directory::entries;
use crate::entry::Binding;
use crate::format::entry::BODY;
use crate::format::{Role, binding};
use crate::words::Theirs;

/// In a receiver's binding: a bit for each slot that it holds, the boot that it last took from, and a bit
/// for each of those slots that is an earlier boot's. Then where all of them lie.
pub const HELD: usize = binding::LASTING;
pub const HELD_BOOT: usize = binding::LASTING + 4;
pub const OLDER: usize = binding::LASTING + 8;
const HELD_START: usize = binding::LASTING + 12;
const HELD_UNIT: usize = binding::LASTING + 16;

/// Slots in a window: the offset of the first, and the bytes of each.
#[derive(Clone, Copy, PartialEq)]
pub struct Pool {
    pub start: usize,
    pub unit: usize,
}

impl Pool {
    fn slot(self, index: usize) -> Range<usize> {
        let start = self.start.saturating_add(index.saturating_mul(self.unit));
        start..start.saturating_add(self.unit)
    }

    /// A bit for each of its slots that overlaps one of the `slots` of `other`.
    fn covered_by(self, other: Self, slots: u32) -> u32 {
        let held = (0..MOST_SLOTS).filter(|index| slots >> index & 1 != 0);
        let slot_of = |offset: usize| offset.saturating_sub(self.start).checked_div(self.unit);
        let covered = held.map(|index| other.slot(index)).filter(|it| it.end > self.start);
        covered.fold(0, |all, bytes| {
            let from = |slot: Option<usize>| {
                u32::MAX.checked_shl(slot.unwrap_or(0).min(MOST_SLOTS) as u32).unwrap_or(0)
            };
            all | from(slot_of(bytes.start)) & !(from(slot_of(bytes.end - 1)) << 1)
        })
    }
}

/// Has `binding` hold frames of its present boot, which lie in `pool`, and says whether it can. It cannot
/// while it holds an earlier program's, whose slots lie otherwise.
pub fn follow<C: Config, H: Interrupts>(binding: Binding<'_, C, H>, pool: Pool) -> bool {
    let (ours, held) = (binding.own(), binding.own().get(HELD));
    let known = Pool { start: ours.get(HELD_START) as usize, unit: ours.get(HELD_UNIT) as usize };
    if known != pool {
        if held != 0 {
            return false;
        }
        ours.set(HELD_START, pool.start as u32);
        ours.set(HELD_UNIT, pool.unit as u32);
    }
    if ours.get(HELD_BOOT) != binding.boot() {
        ours.set(OLDER, held);
        ours.publish(HELD_BOOT, binding.boot());
    }
    true
}

/// A bit for each slot of this rank's `pool` that a stranded frame covers. Those are the frames of earlier
/// boots, and those of any end that `is_lost` to this boot, given that end's own. A holder may have no link,
/// so each annex is read as it stands.
pub fn stranded<C: Config, H: Interrupts>(
    annex: Annex<'_, C, H>,
    pool: Pool,
    is_lost: &dyn Fn(Theirs<'_, C, H>, u32) -> bool,
) -> u32 {
    let hal = annex.kernel().hal();
    // Either this sees a receiver's hold, or that receiver sees that the link has ended.
    hal.fence(Fence::Full);
    let found = annex.peers().try_fold(0, |all, peer| Ok(all | stranded_on(peer, pool, is_lost)?));
    found.unwrap_or_else(|_: Unread| {
        // A rank that cannot be read now may hold any.
        hal.ring(hal.rank());
        u32::MAX
    })
}

fn stranded_on<C: Config, H: Interrupts>(
    peer: PeerAnnex<'_, C, H>,
    pool: Pool,
    is_lost: &dyn Fn(Theirs<'_, C, H>, u32) -> bool,
) -> Result<u32, Unread> {
    let (kernel, mut all) = (peer.kernel(), 0);
    let Some((boot @ 1.., news)) = peer.glimpse()? else { return Ok(0) };
    for found in entries(peer, news) {
        let (end, size, role) = found?;
        let binding = size.saturating_sub((kernel.hal().rank() + 1) * binding::WITH_LASTING);
        if role != Role::FrameReceiver as u32 || binding < BODY {
            continue;
        }
        let word = |offset| end.get(binding + offset);
        let is_linked = word(HELD_BOOT)? == kernel.incarnation() && !is_lost(end, boot);
        let slots = word(if is_linked { OLDER } else { HELD })?;
        // Those change only while nothing is held, so if they have, these slots are free by now.
        let theirs = Pool { start: word(HELD_START)? as usize, unit: word(HELD_UNIT)? as usize };
        all |= pool.covered_by(theirs, slots);
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_is_covered_if_it_shares_a_byte_with_one_that_is_held() {
        let pools = [(0, 64), (64, 64), (128, 192), (640, 32), (4096, 64)];
        let pools = pools.map(|(start, unit)| Pool { start, unit });
        for (ours, theirs) in pools.into_iter().flat_map(|ours| pools.map(|it| (ours, it))) {
            for held in 0..MOST_SLOTS {
                let meets =
                    |&index: &usize| ours.slot(index).any(|it| theirs.slot(held).contains(&it));
                let expected: u32 = (0..MOST_SLOTS).filter(meets).map(|index| 1 << index).sum();
                assert_eq!(ours.covered_by(theirs, 1 << held), expected);
            }
        }
    }
}
