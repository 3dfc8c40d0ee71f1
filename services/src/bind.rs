//! How an end finds the other ends. It does so again only when the link's epoch has moved.

use moc_hal::{Fence, Interrupts};
use moc_kernel::Config;
use moc_kernel::annex::{ANNOUNCED, PeerAnnex, annex_used};

use crate::code::{Code, Outcome};
use crate::directory::{Found, Header, search};
use crate::entry::Entry;
use crate::error::Error;
use crate::format::entry::{BINDING, BODY, CURRENT, EPOCH, FINGERPRINT, FIRST, LACK, PEERS};
use crate::format::{ENTRIES, Role, binding, first_count};
use crate::words::{At, Own};

/// A bit for each role that reads what several ranks have left, and for each that reads one rank's.
const READ_MANY: u32 = 1 << Role::Receiver as u32
    | 1 << Role::FrameReceiver as u32
    | 1 << Role::LongReceiver as u32
    | 1 << Role::LogReader as u32;
const READ_ONE: u32 = 1 << Role::Subscriber as u32 | 1 << Role::Listener as u32;

/// What keeps an end that has one peer with that peer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    Nothing,
    /// Something is under way, which ends with the peer if not before.
    Traffic,
    /// The code that this has interrupted is using the binding.
    Interrupted,
}

/// Asks an end with one peer what holds it, with interrupts masked.
pub type Holds<C, H> = fn(Entry<'_, C, H>) -> Hold;

impl<C: Config, H: Interrupts> Entry<'_, C, H> {
    /// Looks for the other ends. With `holds` it picks one of them, which is the lowest once nothing is
    /// under way with another. It fails if a peer cannot be read now, or a binding is in use.
    ///
    /// A handler may bind the same end meanwhile, so each change is masked and checks the epoch.
    #[cold]
    pub fn bind(self, holds: Option<Holds<C, H>>) -> Outcome {
        let (own, hal) = (self.own(), self.hal());
        loop {
            let epoch = self.annex.epoch();
            if holds.is_some_and(|holds| hal.masked(|| holds(self)) == Hold::Interrupted) {
                return Err(Code::BUSY);
            }
            let current = own.get(CURRENT);
            // How the rank that it last used stands counts for more than how any other does.
            let (mut lowest, mut peers, mut lack, mut last) =
                (0, 0, Code::UNKNOWN, Err(Code::UNKNOWN));
            for rank in (0..hal.ranks()).rev() {
                let binding = self.binding_offset(rank) as u32;
                let found =
                    self.bind_binding(rank, own.at(binding as usize).place(), lowest, epoch);
                match found {
                    Ok(()) => (lowest, peers) = (binding, peers + 1),
                    Err(Code::BUSY) => return found,
                    Err(why) if why.explains_as_well_as(lack) => lack = why,
                    Err(_) => {}
                }
                last = if binding == current { found } else { last };
            }
            let is_done = hal.masked(|| {
                if epoch != self.annex.epoch() {
                    return false;
                }
                if let Some(holds) = holds {
                    let lack = if last == Err(Code::UNKNOWN) { Err(lack) } else { last };
                    own.update(LACK, if peers == 0 { Code::bits(lack) } else { 0 });
                    // If it has to stay, the old epoch has it try again at the next call.
                    if last.is_ok() && own.get(CURRENT) != lowest && holds(self) != Hold::Nothing {
                        return true;
                    }
                    // A peer that has cut this rank off may still read the slots, until it sees this.
                    if last.is_err() && peers != 0 && current != 0 {
                        own.at(current as usize).set(binding::BOOT, 0);
                        hal.fence(Fence::Release);
                    }
                } else {
                    own.keep(PEERS, peers);
                    // A check that this has interrupted may still count on there being one.
                    if peers != 0 {
                        own.keep(FIRST, lowest);
                    }
                }
                if peers != 0 {
                    own.keep(CURRENT, lowest);
                }
                own.keep(EPOCH, epoch);
                true
            });
            if is_done {
                return Ok(());
            }
        }
    }

    /// Has the binding at `binding` be about the other end as the present boot of `rank` has it, or says why
    /// there is none. `next` is the binding of the lowest higher rank that has one.
    fn bind_binding(self, rank: usize, binding: At, next: u32, epoch: u32) -> Outcome {
        let (ours, mut found, mut at) = (Own::new(self.hal(), binding), Found::default(), 0);
        // SAFETY: it is one of the ranks.
        let peer = unsafe { self.annex.peer(rank) };
        let looked_up = self.look_up(peer, ours, next == 0, (&mut at, &mut found));
        let boots = peer.boot().wrapping_add(self.annex.kernel().incarnation());
        let lasting = self.shape().role() as usize / Role::FrameSender as usize
            * (binding::WITH_LASTING - binding::LASTING);
        let set =
            (self.own().get(BINDING) as usize - lasting).min(binding::ROLE + 4 * binding::MOST_SET);
        let mut slots_entry = at;
        if found.shape.role() & 1 != 0 {
            found.lengths = found.lengths.within(self.lengths());
            slots_entry = self.own().place().after(self.annex.address());
        }
        let first = first_count(boots, slots_entry);
        let (theirs, is_new) = (peer.address(), looked_up.is_ok() && at != 0);
        self.hal().masked(|| {
            if epoch != self.annex.epoch() {
                return;
            }
            ours.keep(binding::NEXT, next);
            if is_new && ours.get(binding::BOOT) != peer.boot() {
                ours.keep(binding::THEIR_BINDING, (theirs + found.binding) as u32);
                ours.keep(binding::THEIR_BODY, (theirs + at + BODY) as u32);
                ours.keep(binding::THEIR_SHAPE, found.shape.with_rank(rank as u8).0);
                ours.keep(binding::THEIR_LENGTHS, found.lengths.0);
                ours.keep(binding::SLOT, 0);
                ours.keep(binding::WINDOW, peer.window() as u32);
                // The new boot reads none of these until it sees its own incarnation.
                ours.at(binding::ROLE).fill(ours.at(set).place(), first);
                ours.publish(binding::BOOT, peer.boot());
            }
        });
        looked_up
    }

    /// Finds the other end on `peer`, unless the binding `ours` is about that already.
    fn look_up(
        self,
        peer: PeerAnnex<'_, C, H>,
        ours: Own<'_, H>,
        is_only: bool,
        (at, found): (&mut usize, &mut Found),
    ) -> Outcome {
        let (shape, rank, boot, news) = (self.shape(), peer.rank(), peer.boot(), peer.news());
        if !shape.admits(rank.index() as u8 + 1) {
            return Err(Code::UNKNOWN);
        }
        if let Some(fault) = peer.fault() {
            // Only a rank that was declared failed keeps its boot. What it sent or published can
            // still be read, by an end with one peer only while no other rank has the name.
            let readers = if is_only { READ_MANY | READ_ONE } else { READ_MANY };
            if readers >> shape.role() & 1 == 0 || boot == 0 {
                return Err(Code::lost(rank, fault));
            }
        }
        if boot == 0 {
            return Err(Code::ABSENT);
        }
        // An entry lasts as long as its boot.
        if ours.get(binding::BOOT) == boot {
            return Ok(());
        }
        let header: Header = core::array::from_fn(|word| self.own().get(4 * word));
        // `boot` was read before `news`, so a boot that has come since is not blamed for the news of another.
        let (end, room, viewer) = (annex_used(news), peer.room()?, self.hal().rank() as u8 + 1);
        let searched = match end <= room.max(ENTRIES) {
            // SAFETY: that has just been checked.
            true => unsafe { search(peer, end, &header, shape.role() ^ 1, viewer, found) },
            false => Err(Code::IMPOSSIBLE),
        };
        *at = searched.map_err(|code| {
            if code == Code::IMPOSSIBLE { peer.blame(boot).into() } else { code }
        })?;
        peer.confirm(boot)?;
        let (ours, theirs) = (header[FINGERPRINT / 4], found.fingerprint);
        match *at {
            0 if news & ANNOUNCED != 0 || room == 0 => Err(Code::UNKNOWN),
            0 => Err(Code::ABSENT),
            _ if theirs == ours || theirs == 0 || ours == 0 => Ok(()),
            _ => Err(Code::of(Error::Mismatch { peer: rank })),
        }
    }
}
