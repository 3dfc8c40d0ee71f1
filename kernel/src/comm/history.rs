//! What a communicator's collectives have been through.

use core::cell::Cell;

use crate::slab::RankSet;

/// A collective's tag has an epoch above a sequence number of this many bits.
const SEQUENCE_BITS: u32 = 19;
/// Just below the wrap, so that every run crosses it.
const FIRST_SEQUENCE: u32 = (1 << SEQUENCE_BITS) - 8;

/// Whether the first tag is that of an earlier collective in the same epoch. No member is half the count ahead.
pub(crate) fn is_earlier(tag: u32, than: u32) -> bool {
    let steps = than.wrapping_sub(tag) % (1 << SEQUENCE_BITS);
    (tag ^ than) >> SEQUENCE_BITS == 0 && (1..1 << (SEQUENCE_BITS - 1)).contains(&steps)
}

/// Whether collectives may go on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Health {
    Sound,
    /// One was given up, or a member was lost.
    Broken,
    /// A recovery ran out of time, and the next may go on from its [`Agreement`].
    Recovering,
}

/// How far a recovery has got: the ranks in the world that have its epoch from this one, and those
/// that have given it to this one.
#[derive(Clone, Copy)]
pub(crate) struct Agreement {
    pub told: RankSet,
    pub heard: RankSet,
}

impl Agreement {
    pub const NONE: Self = Self { told: RankSet::EMPTY, heard: RankSet::EMPTY };
}

pub(crate) struct History {
    epoch: Cell<u32>,
    sequence: Cell<u32>,
    /// The engine's count of losses when the members were last looked at.
    losses_seen: Cell<u32>,
    agreement: Cell<Agreement>,
    /// How many collectives are under way.
    running: Cell<u16>,
    health: Cell<Health>,
    /// Every member has been up, so none can restart unnoticed.
    is_linked: Cell<bool>,
}

impl History {
    pub const fn new(losses_seen: u32) -> Self {
        Self {
            epoch: Cell::new(0),
            sequence: Cell::new(FIRST_SEQUENCE),
            losses_seen: Cell::new(losses_seen),
            agreement: Cell::new(Agreement::NONE),
            running: Cell::new(0),
            health: Cell::new(Health::Sound),
            is_linked: Cell::new(false),
        }
    }

    pub fn losses_seen(&self) -> u32 {
        self.losses_seen.get()
    }

    /// Notes the engine's count of losses, and whether a member was among the new ones.
    pub fn see_losses(&self, losses: u32, has_lost_member: bool) {
        self.losses_seen.set(losses);
        if has_lost_member {
            self.health.set(Health::Broken);
        }
    }

    pub fn is_sound(&self) -> bool {
        self.health.get() == Health::Sound
    }

    pub fn count_running(&self, change: i16) {
        self.running.set(self.running.get().wrapping_add_signed(change));
    }

    pub fn is_running_alone(&self) -> bool {
        self.running.get() == 1
    }

    pub fn give_up(&self) {
        if self.is_sound() {
            self.health.set(Health::Broken);
        }
    }

    pub fn is_linked(&self) -> bool {
        self.is_linked.get()
    }

    pub fn set_linked(&self) {
        self.is_linked.set(true);
    }

    /// The tag of the next collective. Its top four bits are clear.
    pub fn next_tag(&self) -> u32 {
        let sequence = self.sequence.replace((self.sequence.get() + 1) % (1 << SEQUENCE_BITS));
        (self.epoch.get() << SEQUENCE_BITS | sequence) & (u32::MAX >> 4)
    }

    pub fn epoch(&self) -> u32 {
        self.epoch.get()
    }

    pub fn set_epoch(&self, epoch: u32) {
        self.epoch.set(epoch);
    }

    /// Begins a recovery, and gives how far an earlier one got if that can be resumed.
    pub fn begin_recovery(&self) -> Option<Agreement> {
        (self.health.replace(Health::Broken) == Health::Recovering).then(|| self.agreement.get())
    }

    pub fn suspend_recovery(&self, agreement: Agreement) {
        self.agreement.set(agreement);
        self.health.set(Health::Recovering);
    }

    pub fn end_recovery(&self) {
        self.sequence.set(FIRST_SEQUENCE);
        self.health.set(Health::Sound);
    }
}
