//! Whose turn it is with a wildcard. Each kind of wildcard receive has a turn of its own, or the
//! receives of one could always move the turn past the same peer of another.

use super::op::Filter;
use crate::config::{Config, Envelopes, Id, Peer};
use crate::slab::Key;

const KINDS: usize = 4;

pub(super) struct Turn<C: Config> {
    /// See [`Filter::kind`]. Zeros are no kind.
    tag: u32,
    form: u16,
    /// The peer that is tried first.
    pub peer: Peer<C>,
    /// The message of that peer's which a probe has described.
    pub probed: Option<Key<Envelopes<C>>>,
}

/// The turns of the kinds last used. Zeros are valid.
pub(super) struct Turns<C: Config> {
    turns: [Turn<C>; KINDS],
    /// The state of a generator of random numbers.
    chance: u32,
    /// The place that was last given.
    last: u8,
}

impl<C: Config> Turns<C> {
    /// The turn for `filter` among `ranks`. With more kinds in use than places, one that has lost
    /// its place starts at a peer picked by chance, so none can starve even then.
    pub fn of(&mut self, filter: &Filter<C>, ranks: usize) -> &mut Turn<C> {
        let (tag, form) = filter.kind();
        let mut place = 0;
        while !(self.turns[place].form == form && self.turns[place].tag == tag)
            && self.turns[place].form != 0
        {
            place += 1;
            if place == KINDS {
                self.chance = self.chance.wrapping_mul(0x9e37_79b5).wrapping_add(1);
                place = (self.chance >> 30) as usize;
                let peer =
                    Peer::<C>::checked(((self.chance >> 14 & 0xffff) as usize * ranks) >> 16);
                (self.turns[place].peer, self.turns[place].probed) =
                    (peer.unwrap_or(Peer::<C>::FIRST), None);
                break;
            }
        }
        self.last = place as u8;
        let turn = &mut self.turns[place];
        (turn.tag, turn.form) = (tag, form);
        turn
    }

    /// Passes on to `next` the turns of the probes that have described the message `id` of `peer`.
    pub fn pass_probed(&mut self, peer: Peer<C>, id: Id<C>, next: Peer<C>) {
        for turn in &mut self.turns {
            if turn.peer == peer && turn.probed == Some(id.into()) {
                (turn.peer, turn.probed) = (next, None);
            }
        }
    }

    /// Passes the turn that was last given on to `peer`.
    pub fn pass(&mut self, peer: Peer<C>) {
        let turn = &mut self.turns[usize::from(self.last) % KINDS];
        (turn.peer, turn.probed) = (peer, None);
    }
}
