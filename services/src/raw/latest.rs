//! A latest value: three slots in its publisher's annex, and a word that says which is the newest.
//!
//! Each value has a *stamp*: its number, its slot, and a bit that is always set. The next value goes to
//! another slot, so a publisher that halts half way holds up nobody. The third slot is written seldom,
//! so even a reader that the publisher always overtakes finds a whole value.

use core::time::Duration;

use moc_hal::{Fence, Interrupts, duration_at};
use moc_kernel::{Config, Kernel, Rank};

use crate::bind::Hold;
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::entry::Entry;
use crate::error::Error;
use crate::format::entry::STATE;
use crate::format::{Flags, Role, VALUE_FRAME, frame};
use crate::node::Node;
use crate::room::{Bytes, Room};
use crate::wait::{Wait, is_pending, try_again};
use crate::words::At;

/// The body starts with the stamps of the newest whole value and of the third slot's, or 0.
const NEWEST: usize = 0;
const LASTING: usize = 4;
/// A slot holds the stamp of the value that was last begun there, and its time, low word first.
const STAMP: usize = 0;
const TIME: usize = 4;

/// The parts of a stamp.
const NUMBER: u32 = 8;
const THIRD: u32 = 4;
const SECOND: u32 = 2;

/// A publisher's state: the stamp of the value that was last begun, and the low bits of the tick at
/// which the third slot was.
const BEGUN: usize = STATE;
const LASTING_SINCE: usize = STATE + 4;

/// The third slot is kept for this part of a second, which one value in so many checks.
const LASTINGS_PER_SECOND: u32 = 64;
const VALUES_BETWEEN_CHECKS: u32 = 16;

/// The most bytes that a publisher copies under one mask.
const PIECE: usize = 128;

/// Where a reader looks for a stamp after the publisher has overtaken it.
const RETRIES: [usize; 6] = [NEWEST, LASTING, NEWEST, LASTING, NEWEST, LASTING];

/// Where the slot of that value is, in the body. A peer's stamp may name a fourth, which is the third.
fn slot_at(stamp: u32, longest: usize) -> usize {
    8 + (stamp as usize / 2 % 4).min(2) * (VALUE_FRAME + frame(longest))
}

trait Publishing {
    /// A handler may call it.
    fn put(&self, at: At, bytes: Bytes<'_>) -> Outcome;
}

#[derive(Clone, Copy)]
pub struct Publisher {
    kernel: &'static dyn Publishing,
    at: At,
}

impl Publisher {
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
    ) -> Result<Self, Code> {
        let flags =
            if node.kernel.hal().is_shared() { Flags::SHARED_CLOCK } else { Flags::empty() };
        Ok(Self { kernel: node.kernel, at: node.declare(named, (Role::Publisher, flags, 1), 0)? })
    }

    pub fn publish(&self, bytes: Bytes<'_>) -> Outcome {
        self.kernel.put(self.at, bytes)
    }
}

impl<C: Config, H: Interrupts> Publishing for Kernel<C, H> {
    fn put(&self, at: At, bytes: Bytes<'_>) -> Outcome {
        let (entry, hal) = (Entry::new(self, at), self.hal());
        store(entry, bytes)?;
        entry.trace(None, bytes.len(), true);
        // Of this and a new subscriber, at least one sees what the other wrote.
        hal.fence(Fence::Full);
        ring_readers(entry, entry.annex.refresh());
        Ok(())
    }
}

/// Rings each rank that may have the other end. `is_fresh` is what the last refresh has said.
#[inline(always)]
pub(super) fn ring_readers<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, is_fresh: bool) {
    let hal = entry.hal();
    if is_fresh && (entry.is_bound() || entry.bind(None).is_ok()) {
        let epoch = entry.annex.epoch();
        entry.in_turn(|binding| {
            hal.ring(binding.rank());
            None::<()>
        });
        // A handler that binds the end anew may have made that skip a rank.
        if epoch == entry.annex.epoch() {
            return;
        }
    }
    (0..hal.ranks()).for_each(|rank| hal.ring(rank));
}

/// Writes a value piece by piece. If a handler publishes in between, that replaces this one.
fn store<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, bytes: Bytes<'_>) -> Outcome {
    let (hal, own, body, longest) =
        (entry.hal(), entry.own(), entry.body(), entry.lengths().message());
    if bytes.len() > longest {
        return Err(Code::TOO_LONG);
    }
    let (stamp, slot) = hal.masked(|| {
        let (number, newest) = (own.get(BEGUN) & !(NUMBER - 1), body.get(NEWEST));
        let mut stamp = number.wrapping_add(NUMBER + 1) | !newest & SECOND;
        if number.is_multiple_of(NUMBER * VALUES_BETWEEN_CHECKS) && newest & THIRD == 0 {
            let (now, is_whole) =
                (hal.now() as u32, body.get(LASTING) == body.get(slot_at(THIRD, longest)));
            let age = now.wrapping_sub(own.get(LASTING_SINCE));
            if newest == 0 || !is_whole || age > hal.ticks_per_second() / LASTINGS_PER_SECOND {
                own.keep(LASTING_SINCE, now);
                stamp = stamp & !SECOND | THIRD;
            }
        }
        let slot = body.at(slot_at(stamp, longest));
        own.keep(BEGUN, stamp);
        slot.set(STAMP, stamp);
        hal.fence(Fence::Release);
        if hal.is_shared() {
            let now = hal.now();
            slot.set(TIME, now as u32);
            slot.set(TIME + 4, (now >> 32) as u32);
        }
        slot.set(VALUE_FRAME, bytes.len() as u32);
        (stamp, slot)
    });
    let (mut rest, mut to) = (bytes, slot.at(VALUE_FRAME + 4));
    while hal.masked(|| {
        if own.get(BEGUN) != stamp {
            return false;
        }
        let piece;
        (piece, rest) = rest.split(PIECE);
        to.write(piece);
        to = to.at(PIECE);
        if rest.len() == 0 {
            if stamp & THIRD != 0 {
                body.publish(LASTING, stamp);
            }
            body.publish(NEWEST, stamp);
        }
        rest.len() != 0
    }) {}
    Ok(())
}

/// What a subscriber knows of the value that it has read.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Seen {
    /// By this rank's clock, a time that is not after its publishing, if `is_dated`.
    time: u64,
    /// When the rank before `looked_at` was last seen to have nothing newer.
    looked: u64,
    /// When its age and `is_live` were last worked out.
    now: u64,
    boot: u32,
    stamp: u32,
    /// How many were published between it and the one read before, by the same boot.
    pub missed: u32,
    source: u8,
    looked_at: u8,
    is_dated: bool,
    /// Whether the boot that published it is still up.
    pub is_live: bool,
    /// Whether a wait has told of the publisher's loss.
    is_told: bool,
}

impl Seen {
    /// That of no value.
    ///
    /// # Safety
    ///
    /// It, and all that is copied or taken from it, goes only to the ends of one kernel. They do not check
    /// the rank that it keeps.
    #[allow(unsafe_code)]
    pub unsafe fn new() -> Self {
        Self {
            time: 0,
            looked: 0,
            now: 0,
            boot: 0,
            stamp: 0,
            missed: 0,
            source: 0,
            looked_at: 0,
            is_dated: false,
            is_live: false,
            is_told: false,
        }
    }

    pub fn is_some(&self) -> bool {
        self.boot != 0
    }

    pub fn source(&self) -> Rank {
        Rank::new(self.source)
    }

    fn is_after(&self, other: &Self) -> bool {
        (self.source, self.boot) != (other.source, other.boot)
            || self.stamp.wrapping_sub(other.stamp) as i32 > 0
    }

    /// Notes how a wait has ended.
    pub fn note(&mut self, ended: Outcome) {
        self.is_told |= is_loss(ended);
    }
}

fn is_loss(taken: Outcome) -> bool {
    taken.is_err_and(Code::is_loss)
}

trait Subscribing: Wait {
    /// Reads the value whose stamp is at `from`, or gives [`Code::AGAIN`] if that does not stay whole.
    /// With no room it only looks.
    fn take(&self, at: At, seen: &mut Seen, room: Option<&mut Room<'_>>, from: usize) -> Outcome;
    fn review(&self, seen: &mut Seen);
}

#[derive(Clone, Copy)]
pub struct Subscriber {
    kernel: &'static dyn Subscribing,
    pub(crate) at: At,
    ticks_per_second: u32,
}

impl Subscriber {
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
    ) -> Result<Self, Code> {
        let at = node.declare(named, (Role::Subscriber, Flags::empty(), 1), 0)?;
        Ok(Self { kernel: node.kernel, at, ticks_per_second: node.kernel.hal().ticks_per_second() })
    }

    pub fn kernel(&self) -> &'static dyn Wait {
        self.kernel
    }

    /// A take that does not wait.
    #[inline(always)]
    pub fn latest(&self, seen: &mut Seen, room: &mut Room<'_>) -> Outcome {
        self.kernel
            .take(self.at, seen, Some(room), NEWEST)
            .or_else(|code| self.try_again(seen, room, code))
    }

    fn try_again(&self, seen: &mut Seen, room: &mut Room<'_>, code: Code) -> Outcome {
        try_again(self.kernel, self.at, code, &mut || self.take(seen, room))
            .inspect_err(|_| self.review(seen))
    }

    /// The rank that has a value newer than `seen`.
    pub fn has_newer(&self, mut seen: Seen) -> Option<Rank> {
        self.kernel.take(self.at, &mut seen, None, NEWEST).ok().map(|()| seen.source())
    }

    /// Reads a value newer than `seen`, and notes it there. A failure may spoil the room.
    fn take(&self, seen: &mut Seen, room: &mut Room<'_>) -> Outcome {
        match self.kernel.take(self.at, seen, Some(room), NEWEST) {
            Err(Code::AGAIN) => self.take_again(seen, room),
            taken => taken,
        }
    }

    fn take_again(&self, seen: &mut Seen, room: &mut Room<'_>) -> Outcome {
        for from in RETRIES {
            let mut read = *seen;
            let taken = self.kernel.take(self.at, &mut read, Some(room), from);
            if taken == Err(Code::AGAIN) {
                continue;
            }
            if from == LASTING {
                if !read.is_after(seen) {
                    break;
                }
                // That says nothing of when there was nothing newer.
                (read.looked, read.looked_at) = (seen.looked, seen.looked_at);
            }
            *seen = read;
            return taken;
        }
        // Each value that overtakes this reader comes with a ring, so it may give up.
        Err(Code::EMPTY)
    }

    /// One check of a wait, after a `select` has `promised` a value from that rank. A wait fails only
    /// once for the loss of its publisher, and the next one sleeps until that is back.
    pub fn take_change(
        &self,
        seen: &mut Seen,
        room: &mut Room<'_>,
        promised: Option<Rank>,
    ) -> Outcome {
        let taken = self.take(seen, room);
        let taken = if seen.is_told && is_loss(taken) { Err(Code::EMPTY) } else { taken };
        match promised {
            Some(peer) if is_pending(taken) => Err(Code::of(Error::Gone { peer })),
            _ => taken,
        }
    }

    /// Brings the age of `seen` and its `is_live` up to date, as a take that succeeds does.
    pub fn review(&self, seen: &mut Seen) {
        self.kernel.review(seen);
    }

    /// Its age then. A program that does not use that links no division.
    pub fn age(&self, seen: &Seen) -> Duration {
        let ticks = (seen.now.wrapping_sub(seen.time) as i64).max(0) as u64;
        if seen.is_dated { duration_at(self.ticks_per_second, ticks) } else { Duration::MAX }
    }
}

impl<C: Config, H: Interrupts> Subscribing for Kernel<C, H> {
    fn take(&self, at: At, seen: &mut Seen, room: Option<&mut Room<'_>>, from: usize) -> Outcome {
        let entry = Entry::new(self, at);
        if entry.is_bound() {
            read(entry, seen, room, from)
        } else {
            bind_and_read(entry, seen, room, from)
        }
    }

    #[allow(unsafe_code)]
    fn review(&self, seen: &mut Seen) {
        // SAFETY: it is 0, or the rank of a binding of this kernel's, as `Seen::new` asks.
        seen.is_live =
            unsafe { self.annex().peer(seen.source.into()) }.live_boot() == Some(seen.boot);
        seen.now = self.hal().now();
    }
}

fn bind_and_read<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    seen: &mut Seen,
    room: Option<&mut Room<'_>>,
    from: usize,
) -> Outcome {
    entry.bind(Some(|_| Hold::Nothing))?;
    read(entry, seen, room, from)
}

fn read<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    seen: &mut Seen,
    room: Option<&mut Room<'_>>,
    from: usize,
) -> Outcome {
    let (hal, binding) = (entry.hal(), entry.provider()?);
    let ((shape, peer), boot) = (binding.far_end(), binding.boot());
    let (body, source) = (binding.their_body(peer), peer.rank().index() as u8);
    let lost =
        |unread| peer.fault().map_or(Code::from(unread), |fault| Code::lost(peer.rank(), fault));
    let is_shared = hal.is_shared() && shape.has(Flags::SHARED_CLOCK);
    let now = if is_shared { 0 } else { hal.now() };
    let known = if (seen.source, seen.boot) == (source, boot) { seen.stamp } else { 0 };
    // A publisher that is cut off may go on, but rings no more. So nothing waits for its values.
    let is_ignored = (seen.is_told || room.is_none()) && peer.fault().is_some();
    let stamp = if is_ignored { known } else { body.get(from)? };
    let Some(room) = room.filter(|_| stamp != known) else {
        peer.confirm(boot).map_err(lost)?;
        if stamp != known {
            seen.source = source;
            return Ok(());
        }
        if let Some(fault) = peer.fault() {
            return Err(Code::lost(peer.rank(), fault));
        }
        (seen.looked, seen.looked_at, seen.is_told) = (now, source + 1, false);
        return Err(Code::EMPTY);
    };
    let longest = binding.lengths().message();
    let slot = body.at(slot_at(stamp, longest));
    let len = slot.get(VALUE_FRAME)?;
    let fits = slot.at(VALUE_FRAME).read_frame(len, longest, room)?;
    let (time, is_dated) = match is_shared {
        true => (u64::from(slot.glance(TIME + 4)?) << 32 | u64::from(slot.get(TIME)?), true),
        false => (seen.looked, seen.looked_at == source + 1),
    };
    let is_whole = slot.get(STAMP)? == stamp;
    peer.confirm(boot).map_err(lost)?;
    if !is_whole {
        return Err(Code::AGAIN);
    }
    entry.trace(Some(peer.rank()), len as usize, false);
    let missed = (stamp / NUMBER).wrapping_sub(known / NUMBER + 1) % (1 << 29);
    let (looked, looked_at) = (now, source + 1);
    let is_live = peer.fault().is_none();
    let now = if is_shared { hal.now() } else { now };
    *seen = Seen {
        time,
        looked,
        now,
        boot,
        stamp,
        missed,
        source,
        looked_at,
        is_dated,
        is_live,
        is_told: false,
    };
    if fits { entry.succeed_after(known / NUMBER, stamp / NUMBER) } else { Err(Code::TOO_LONG) }
}
