//! The end of a stream that listens. A rank has one entry for a name, with a place for each listener.

use moc_hal::{Fence, Interrupts};
use moc_kernel::{Config, Kernel};

use super::{BEGUN, FIRST_COUNT, FLOOR, FLOOR_BOOT, HAS_WAITED, LISTENERS, SENT, SLOWEST, slot_at};
use crate::bind::Hold;
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::entry::{Binding, Entry};
use crate::error::Error;
use crate::format::entry::{CURRENT, NOTES, STATE};
use crate::format::{Flags, Role};
use crate::node::Node;
use crate::room::Room;
use crate::wait::Wait;
use crate::words::At;

/// The body has the number of each listener's next event.
const MOST_LISTENERS: usize = NOTES / 4;

/// In the state: the binding and the boot that those numbers are about, and the floor there. Then a bit for
/// each listener that has yet to be told that this is not its first publisher.
const SOURCE_BINDING: usize = STATE + 4;
const SOURCE_BOOT: usize = STATE + 8;
const KNOWN_FLOOR: usize = STATE + 12;
const UNTOLD: usize = STATE + 16;

/// What comes with an event.
#[derive(Clone, Copy, Default)]
pub struct Heard {
    pub missed: u32,
    pub has_restarted: bool,
}

trait Listening: Wait {
    /// With no room it only looks.
    fn take(&self, at: At, index: usize, room: Option<&mut Room<'_>>, heard: &mut Heard)
    -> Outcome;
    fn leave(&self, at: At, index: usize);
}

#[derive(Clone, Copy)]
pub struct Listener {
    kernel: &'static dyn Listening,
    pub(crate) at: At,
    index: usize,
}

impl Listener {
    /// Each call gives another, which has its place until it [leaves](Self::leave).
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
    ) -> Result<Self, Code> {
        let at = node.declare(named, (Role::Listener, Flags::empty(), 1), 0)?;
        let entry = Entry::new(node.kernel, at);
        let (own, listeners) = (entry.own(), entry.own().get(LISTENERS));
        let index = (0..MOST_LISTENERS).find(|index| listeners >> index & 1 == 0);
        let index = index.ok_or(Code::of(Error::TooManyListeners))?;
        entry.body().keep(4 * index, own.get(KNOWN_FLOOR));
        own.keep(UNTOLD, own.get(UNTOLD) & !(1 << index));
        own.set(LISTENERS, listeners | 1 << index);
        show_slowest(entry);
        // The publisher has to see this listener before it overwrites what comes from now on.
        node.kernel.hal().fence(Fence::Full);
        Ok(Self { kernel: node.kernel, at, index })
    }

    pub fn kernel(&self) -> &'static dyn Wait {
        self.kernel
    }

    /// Takes the next event. A failure may spoil the room.
    pub fn take(&self, room: &mut Room<'_>, heard: &mut Heard) -> Outcome {
        self.kernel.take(self.at, self.index, Some(room), heard)
    }

    /// Fails as a take would. If not, it gives the error for that event's loss.
    pub fn has_event(&self) -> Result<Code, Code> {
        self.kernel.take(self.at, self.index, None, &mut Heard::default())?;
        let binding = self.kernel().get(self.at, CURRENT) as usize;
        let rank = self.kernel().get(self.at, binding + crate::format::binding::THEIR_SHAPE) as u8;
        Ok(Code::of(Error::Gone { peer: moc_kernel::Rank::new(rank) }))
    }

    pub fn leave(&self) {
        self.kernel.leave(self.at, self.index);
    }
}

impl<C: Config, H: Interrupts> Listening for Kernel<C, H> {
    fn take(
        &self,
        at: At,
        index: usize,
        mut room: Option<&mut Room<'_>>,
        heard: &mut Heard,
    ) -> Outcome {
        let entry = Entry::new(self, at);
        if !entry.is_bound() {
            entry.bind(Some(|_| Hold::Nothing))?;
        }
        // As a channel's receiver does, it sleeps through the loss of its peer.
        let binding =
            entry.provider().map_err(|code| if code.is_loss() { Code::EMPTY } else { code })?;
        if !is_placed(entry, binding) {
            place(entry, binding)?;
        }
        // One that is overtaken twice skips half of the ring, to get ahead of the publisher.
        let depth = binding.far_end().0.depth() as u32;
        for kept in [depth, depth, depth.div_ceil(2)] {
            match read(entry, binding, index, kept, room.as_deref_mut(), heard) {
                Err(Code::AGAIN) => {}
                found => return found,
            }
        }
        self.hal().ring(self.hal().rank());
        Err(Code::EMPTY)
    }

    fn leave(&self, at: At, index: usize) {
        let entry = Entry::new(self, at);
        entry.own().publish(LISTENERS, entry.own().get(LISTENERS) & !(1 << index));
        show_slowest(entry);
        // A publisher may be waiting for it, also one that it has never looked for.
        (0..self.hal().ranks()).for_each(|rank| self.hal().ring(rank));
    }
}

/// Whether the listeners' numbers are about the boot that `binding`, the current one, is.
fn is_placed<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, binding: Binding<'_, C, H>) -> bool {
    let own = entry.own();
    own.get(SOURCE_BOOT) == binding.boot() && own.get(SOURCE_BINDING) == own.get(CURRENT)
}

/// Has every listener start at the floor of a new publisher.
fn place<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, binding: Binding<'_, C, H>) -> Outcome {
    let (own, peer) = (entry.own(), binding.peer());
    let theirs = binding.their_binding(peer);
    let (floor_boot, floor) = (theirs.get(FLOOR_BOOT)?, theirs.get(FLOOR)?);
    peer.confirm(binding.boot())?;
    // It has published nothing since this rank's last boot.
    if floor_boot != 0 && floor_boot != entry.annex.kernel().incarnation() {
        return Err(Code::EMPTY);
    }
    (0..MOST_LISTENERS).for_each(|index| entry.body().keep(4 * index, floor));
    own.keep(UNTOLD, if own.get(SOURCE_BOOT) == 0 { 0 } else { own.get(LISTENERS) });
    own.keep(KNOWN_FLOOR, floor);
    own.keep(SOURCE_BINDING, own.get(CURRENT));
    own.keep(SOURCE_BOOT, binding.boot());
    Ok(())
}

/// Reads the listener's next event, but none before the last `kept` that were begun. It gives
/// [`Code::AGAIN`] if that does not stay whole.
fn read<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    binding: Binding<'_, C, H>,
    index: usize,
    kept: u32,
    room: Option<&mut Room<'_>>,
    heard: &mut Heard,
) -> Outcome {
    let ((shape, peer), wanted) = (binding.far_end(), entry.body().get(4 * index));
    let (body, depth, longest) =
        (binding.their_body(peer), shape.depth() as u32, binding.lengths().message());
    let begun = body.get(BEGUN)?;
    let number = if begun.wrapping_sub(wanted) > kept { begun.wrapping_sub(kept) } else { wanted };
    // While a handler interrupts the publisher, those that are whole may end before those that are kept.
    if body.get(SENT)?.wrapping_sub(number) as i32 <= 0 {
        return Err(if kept == depth { Code::EMPTY } else { Code::AGAIN });
    }
    let Some(room) = room else { return Ok(peer.confirm(binding.boot())?) };
    let slot = body.at(slot_at(number, depth, longest));
    let len = slot.glance(0)?;
    let fits = slot.read_frame(len, longest, room)?;
    entry.hal().fence(Fence::Acquire);
    let is_whole = body.get(BEGUN)?.wrapping_sub(number) <= depth;
    peer.confirm(binding.boot())?;
    if !is_whole {
        return Err(Code::AGAIN);
    }
    let (own, untold) = (entry.own(), entry.own().get(UNTOLD));
    *heard = Heard { missed: number.wrapping_sub(wanted), has_restarted: untold >> index & 1 != 0 };
    own.update(UNTOLD, untold & !(1 << index));
    entry.body().keep(4 * index, number.wrapping_add(1));
    entry.trace(Some(peer.rank()), len as usize, false);
    if shape.has(Flags::WAITS) {
        show_slowest(entry);
        // Either this sees the publisher's wish for a ring, or the publisher sees the room.
        entry.hal().fence(Fence::Full);
        if body.glance(HAS_WAITED) != Ok(0) {
            entry.hal().ring(peer.rank().index());
        }
    }
    if fits { entry.succeed_after(wanted, number.wrapping_add(1)) } else { Err(Code::TOO_LONG) }
}

fn show_slowest<C: Config, H: Interrupts>(entry: Entry<'_, C, H>) {
    let Some(binding) = entry.last_provider().filter(|&binding| is_placed(entry, binding)) else {
        return;
    };
    let (mut listeners, mut place, mut slowest) = (entry.own().get(LISTENERS), entry.body(), None);
    while listeners != 0 {
        let next = place.get(0);
        if listeners & 1 != 0 && slowest.is_none_or(|it| (next.wrapping_sub(it) as i32) < 0) {
            slowest = Some(next);
        }
        (listeners, place) = (listeners >> 1, place.at(4));
    }
    let past_floor = slowest.map_or(0, |it| it.wrapping_sub(entry.own().get(KNOWN_FLOOR)));
    binding.own().publish(SLOWEST, binding.own().get(FIRST_COUNT).wrapping_add(past_floor));
}
