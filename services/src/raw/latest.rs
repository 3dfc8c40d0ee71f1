//! A latest value: two slots in its publisher's annex, and a count that says which is whole.
//!
//! The count is twice the number of values, and one more while the next is being written. That
//! goes to the other slot, so a publisher that halts half way holds up nobody.

use core::time::Duration;

use moc_hal::{Fence, Interrupts};
use moc_kernel::{Config, Kernel, Rank};

use super::used;
use crate::directory::{End, Entry, Named, Room};
use crate::error::Error;
use crate::format::{Flags, Role, words};
use crate::node::Node;
use crate::port::Own;
use crate::wait::Wait;

/// A slot holds the time, low word first, and then a frame.
const FRAME: usize = 2;

/// How often a reader tries, while the publisher overtakes it.
const TRIES: usize = 4;

/// Where the slot of the newest whole value is, in the body.
#[inline]
fn slot_at(count: u32, stride: u16) -> usize {
    1 + (count >> 1 & 1) as usize * usize::from(stride)
}

trait Publishing: Wait {
    /// It masks interrupts throughout, so a handler may call it.
    fn put(&self, entry: &Entry, frame: &[u32]);
}

#[derive(Clone, Copy)]
pub struct Publisher(&'static dyn Publishing, Entry);

impl Publisher {
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
    ) -> Result<Self, Error> {
        let flags =
            if node.kernel.hal().is_shared() { Flags::SHARED_CLOCK } else { Flags::empty() };
        let slot = FRAME + 1 + words(named.longest);
        let room =
            Room { role: Role::Publisher, flags, depth: 2, slot, lane: 0, body: 1 + 2 * slot };
        Ok(Self(node.kernel, Entry::declare(node.own(), named, room)?))
    }

    /// [`put`](Self::put) from a task, which also lets new and restarted ranks link.
    pub fn publish(&self, frame: &[u32]) -> Result<(), Error> {
        self.0.refresh();
        self.put(frame)
    }

    pub fn put(&self, frame: &[u32]) -> Result<(), Error> {
        used(frame, self.1.shape.longest).map(|frame| self.0.put(&self.1, frame))
    }
}

impl<C: Config, H: Interrupts> Publishing for Kernel<C, H> {
    fn put(&self, entry: &Entry, frame: &[u32]) {
        self.hal().masked(|| {
            let (own, hal, body) = (Own::of(self), self.hal(), entry.body as usize);
            let (count, now) = (own.word(body), hal.now());
            // Zero says that there is no value, so the count wraps to 4, which has the same slot.
            let next = count.checked_add(2).unwrap_or(4);
            let slot = body + slot_at(next, entry.shape.slot);
            own.publish(body, count | 1);
            hal.fence(Fence::Release);
            own.0.store(slot, &[now as u32, (now >> 32) as u32]);
            own.0.store(slot + FRAME, frame);
            own.publish(body, next);
            // Of this and a new subscriber, at least one sees what the other wrote.
            hal.fence(Fence::Full);
            for peer in own.peers() {
                if !matches!(entry.end(own, peer), Err(Error::Unknown | Error::Mismatch { .. })) {
                    own.ring(peer);
                }
            }
        });
    }
}

/// Names a value that has been read. The default is none.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C)]
pub struct Seen {
    /// When it was published, by this rank's clock.
    time: u64,
    incarnation: u32,
    count: u32,
    /// How many were published between it and the one read before, by the same boot.
    pub missed: u32,
    source: u32,
}

impl Seen {
    pub fn source(&self) -> Rank {
        Rank::new(self.source as u8)
    }

    /// The count that was seen from this boot, or 0.
    fn count_of(&self, peer: Rank, incarnation: u32) -> u32 {
        if (self.source(), self.incarnation) == (peer, incarnation) { self.count } else { 0 }
    }
}

trait Subscribing: Wait {
    /// With no frame it only looks.
    fn take(&self, entry: &Entry, seen: &mut Seen, frame: Option<&mut [u32]>) -> Result<(), Error>;
    fn standing(&self, seen: &Seen) -> (Duration, bool);
}

#[derive(Clone, Copy)]
pub struct Subscriber(&'static dyn Subscribing, Entry);

impl Subscriber {
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
    ) -> Result<Self, Error> {
        let room = Room {
            role: Role::Subscriber,
            flags: Flags::empty(),
            depth: 1,
            slot: 0,
            lane: 0,
            body: 0,
        };
        Ok(Self(node.kernel, Entry::declare(node.own(), named, room)?))
    }

    pub fn kernel(&self) -> &'static dyn Wait {
        self.0
    }

    pub fn has_newer(&self, mut seen: Seen) -> bool {
        self.0.take(&self.1, &mut seen, None).is_ok()
    }

    /// Reads a value newer than `seen`, and notes it there. A failure may spoil the frame.
    pub fn take(&self, seen: &mut Seen, frame: &mut [u32]) -> Result<(), Error> {
        self.0.take(&self.1, seen, Some(frame))
    }

    /// The age of `seen`, and whether the boot that published it is still up.
    pub fn standing(&self, seen: &Seen) -> (Duration, bool) {
        self.0.standing(seen)
    }
}

impl<C: Config, H: Interrupts> Subscribing for Kernel<C, H> {
    fn take(
        &self,
        entry: &Entry,
        seen: &mut Seen,
        mut frame: Option<&mut [u32]>,
    ) -> Result<(), Error> {
        let End { theirs, body, shape, .. } = entry.provider(Own::of(self), |_, _| ())?;
        let (body, incarnation) = (body as usize, theirs.incarnation());
        let known = seen.count_of(theirs.rank(), incarnation);
        for _ in 0..TRIES {
            let count = theirs.word(body)? & !1;
            theirs.confirm()?;
            if count == known {
                break;
            }
            let Some(frame) = frame.as_deref_mut() else { return Ok(()) };
            let (slot, mut time) = (body + slot_at(count, shape.slot), [0; 2]);
            theirs.fetch(slot, &mut time)?;
            let fits = theirs.frame(slot + FRAME, frame)?;
            // Each value that overtakes this reader comes with a ring, so it may give up.
            if theirs.word(body)?.wrapping_sub(count) <= 2 {
                theirs.confirm()?;
                let is_shared = shape.flags.contains(Flags::SHARED_CLOCK) && self.hal().is_shared();
                let time = if is_shared {
                    u64::from(time[1]) << 32 | u64::from(time[0])
                } else {
                    self.hal().now()
                };
                let (missed, source) =
                    ((count.wrapping_sub(known) >> 1) - 1, theirs.rank().index() as u32);
                *seen = Seen { time, incarnation, count, missed, source };
                return if fits { Ok(()) } else { Err(Error::TooLong) };
            }
        }
        Err(Error::Empty)
    }

    fn standing(&self, seen: &Seen) -> (Duration, bool) {
        let ticks = (self.hal().now().wrapping_sub(seen.time) as i64).max(0);
        let theirs = Own::of(self).theirs(seen.source());
        (
            self.hal().duration(ticks as u64),
            theirs.is_ok_and(|it| it.incarnation() == seen.incarnation),
        )
    }
}
