//! The end of a stream that publishes. Handlers and tasks may share it, as they do a channel's sender.

use moc_hal::{Deadline, Fence, Interrupts};
use moc_kernel::annex::{ANNOUNCED, PeerAnnex};
use moc_kernel::{Config, Kernel};

use super::{BEGUN, FIRST_COUNT, FLOOR, FLOOR_BOOT, HAS_WAITED, LISTENERS, SENT, SLOWEST, slot_at};
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::entry::{Binding, Entry};
use crate::format::entry::{BODY, STATE};
use crate::format::{Flags, Role};
use crate::node::Node;
use crate::raw::grace;
use crate::raw::latest::ring_readers;
use crate::room::Bytes;
use crate::wait::{Wait, once};
use crate::words::At;

/// In its body: the count up to which it may publish without another check of the listeners, how many slots are being filled, and the
/// epoch of the floors.
const LIMIT: usize = 12;
const FILLING: usize = 16;
const FLOORS_EPOCH: usize = 20;
/// In its state: the grace in which the first event is kept for ranks that have yet to declare their ends.
const GRACE: usize = STATE;

/// What a stream does once a listener is its whole reserve behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum WhenSlow {
    /// It waits for that listener.
    Wait,
    /// It overwrites the oldest event, and the listener is told how many it has missed.
    Overwrite,
}

trait Streaming: Wait {
    /// With no event it only looks. A handler may call it.
    fn put(&self, at: At, event: Option<Bytes<'_>>) -> Outcome;
    /// When the wait for a rank that is starting ends.
    fn grace(&self, at: At) -> Option<Deadline>;
}

#[derive(Clone, Copy)]
pub struct Stream {
    kernel: &'static dyn Streaming,
    pub(crate) at: At,
}

impl Stream {
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
        depth: usize,
        when_slow: WhenSlow,
    ) -> Result<Self, Code> {
        let flags = if when_slow == WhenSlow::Wait { Flags::WAITS } else { Flags::empty() };
        let depth = depth.checked_next_power_of_two().filter(|_| depth != 0).unwrap_or(0);
        Ok(Self { kernel: node.kernel, at: node.declare(named, (Role::Stream, flags, depth), 0)? })
    }

    pub fn kernel(&self) -> &'static dyn Wait {
        self.kernel
    }

    /// Publishes, or fails with no effect. It gives [`Code::ABSENT`] while only the grace holds it up.
    pub fn put(&self, event: Bytes<'_>) -> Outcome {
        self.kernel.put(self.at, Some(event))
    }

    /// Fails as that would.
    pub fn has_room(&self) -> Outcome {
        self.kernel.put(self.at, None)
    }

    pub fn try_publish(&self, event: Bytes<'_>) -> Outcome {
        once(self.kernel, self.at, || self.put(event))
    }

    pub fn publish(&self, event: Bytes<'_>, deadline: Deadline) -> Outcome {
        self.put(event).or_else(|code| self.wait(event, deadline, code))
    }

    #[cold]
    fn wait(&self, event: Bytes<'_>, deadline: Deadline, mut code: Code) -> Outcome {
        // Nobody rings at the end of the grace.
        if code == Code::ABSENT
            && let Some(end) = self.kernel.grace(self.at)
        {
            let Err(still) = self.kernel.wait(&deadline.earlier(end), &mut || self.put(event))
            else {
                return Ok(());
            };
            code = if still == Code::TOO_LONG { still } else { Code::FULL };
        }
        if code.may_pass() {
            self.kernel.wait(&deadline, &mut || self.put(event))
        } else {
            Err(code)
        }
    }
}

impl<C: Config, H: Interrupts> Streaming for Kernel<C, H> {
    fn put(&self, at: At, event: Option<Bytes<'_>>) -> Outcome {
        let (entry, hal) = (Entry::new(self, at), self.hal());
        let (body, shape, longest) = (entry.body(), entry.shape(), entry.lengths().message());
        if event.is_some_and(|event| event.len() > longest) {
            return Err(Code::TOO_LONG);
        }
        entry.annex.announce();
        let is_full = || shape.has(Flags::WAITS) && body.get(BEGUN) == body.get(LIMIT);
        let (event, sent, number) = loop {
            while is_full() {
                find_room(entry)?;
            }
            let Some(event) = event else { return Ok(()) };
            // A handler that publishes the next event must not make that the first of a boot that is here.
            keep_floors(entry, || body.get(SENT));
            let claimed = hal.masked(|| {
                let (sent, number) = (body.get(SENT), body.get(BEGUN));
                // A handler may have used the room that was found, but there may be more.
                if is_full() {
                    return Ok(None);
                }
                // Or this is a handler, and has come round to a slot that is being filled.
                if number.wrapping_sub(sent) as usize == shape.depth() {
                    return Err(Code::BUSY);
                }
                body.set(BEGUN, number.wrapping_add(1));
                body.keep(FILLING, body.get(FILLING) + 1);
                Ok(Some((event, sent, number)))
            });
            if let Some(claimed) = claimed? {
                break claimed;
            }
        };
        hal.fence(Fence::Release);
        body.at(slot_at(number, shape.depth() as u32, longest))
            .begin_frame(event.len())
            .write(event);
        hal.masked(|| {
            let filling = body.get(FILLING) - 1;
            body.keep(FILLING, filling);
            // The last to finish sends all that was begun meanwhile.
            if filling == 0 {
                body.publish(SENT, body.get(BEGUN));
            }
        });
        entry.trace(None, event.len(), true);
        // Of this and a new listener, at least one sees what the other wrote.
        hal.fence(Fence::Full);
        ring_readers(entry, refresh(entry, sent));
        Ok(())
    }

    fn grace(&self, at: At) -> Option<Deadline> {
        grace(Entry::new(self, at), || true)
    }
}

fn grace<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    is_wanted: impl FnOnce() -> bool,
) -> Option<Deadline> {
    grace::end_of(entry.own(), GRACE, (entry.hal(), entry.hal().ticks_per_second()), is_wanted)
}

/// Refreshes the links, and says whether all could be read. The next boot of a rank that has been lost starts
/// with the event `floor`.
#[inline(always)]
fn refresh<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, floor: u32) -> bool {
    let is_fresh = entry.annex.refresh();
    keep_floors(entry, || floor);
    is_fresh
}

fn keep_floors<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, floor: impl FnOnce() -> u32) {
    if entry.body().get(FLOORS_EPOCH) != entry.annex.epoch() {
        set_floors(entry, floor());
    }
}

fn set_floors<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, floor: u32) {
    let epoch = entry.annex.epoch();
    for peer in entry.annex.peers() {
        let binding = entry.binding(entry.binding_offset(peer.rank().index())).own();
        entry.hal().masked(|| {
            let (known, boot) = (binding.get(FLOOR_BOOT), peer.live_boot().unwrap_or(0));
            if known != boot && known != 0 {
                binding.set(FLOOR, floor);
                // Its next boot may be waiting for this, and may not be linked yet.
                binding.publish(FLOOR_BOOT, boot);
                entry.hal().ring(peer.rank().index());
            } else if known != boot {
                binding.set(FLOOR_BOOT, boot);
            }
        });
    }
    entry.body().keep(FLOORS_EPOCH, epoch);
}

/// Fails if the slowest listener has left no room. Else it moves the limit by one event, since a listener that
/// is declared next would start with the one after the oldest. It moves nothing if a handler has published.
#[inline(never)]
fn find_room<C: Config, H: Interrupts>(entry: Entry<'_, C, H>) -> Outcome {
    let (body, depth) = (entry.body(), entry.shape().depth() as u32);
    refresh(entry, body.get(SENT));
    if !entry.is_bound() {
        entry.bind(None)?;
    }
    let (epoch, begun, mut behind) = (entry.annex.epoch(), body.get(BEGUN), 0);
    if begun == depth && grace(entry, || entry.annex.peers().any(is_starting)).is_some() {
        return Err(Code::ABSENT);
    }
    let unread =
        entry.in_turn(|binding| lag(binding, begun).map(|it| behind = it.max(behind)).err());
    // A handler that binds the end anew may have made that skip a rank.
    if unread.is_some() || !entry.is_bound() || epoch != entry.annex.epoch() {
        entry.hal().ring(entry.hal().rank());
        return Err(unread.filter(|&code| code == Code::BUSY).unwrap_or(Code::FULL));
    }
    let is_full = entry.hal().masked(|| {
        let is_stale = body.get(BEGUN) != begun || body.get(LIMIT) != begun;
        if !is_stale && behind < depth {
            body.keep(LIMIT, begun.wrapping_add(1));
        }
        !is_stale && behind >= depth
    });
    if !is_full {
        return Ok(());
    }
    if body.get(HAS_WAITED) != 0 {
        return Err(Code::FULL);
    }
    body.set(HAS_WAITED, 1);
    // Either the next check sees the room, or the listener sees the wish for a ring.
    entry.hal().fence(Fence::Full);
    Ok(())
}

/// Whether a rank may be about to declare a listener.
fn is_starting<C: Config, H: Interrupts>(peer: PeerAnnex<'_, C, H>) -> bool {
    peer.fault().is_none()
        && (peer.boot() == 0 || peer.news() & ANNOUNCED == 0 && peer.room() != Ok(0))
}

/// How many of the events before `begun` the slowest listener on the rank of `binding` has yet to take.
fn lag<C: Config, H: Interrupts>(binding: Binding<'_, C, H>, begun: u32) -> Result<u32, Code> {
    let (ours, peer) = (binding.own(), binding.peer());
    let listeners = binding.their_body(peer).before(BODY - LISTENERS).get(0)?;
    let (first, slowest) =
        (ours.get(FIRST_COUNT), binding.their_word(binding.their_binding(peer), SLOWEST)?);
    peer.confirm(binding.boot())?;
    let next = ours.get(FLOOR).wrapping_add(slowest.unwrap_or(first).wrapping_sub(first));
    Ok(if listeners == 0 { 0 } else { begun.wrapping_sub(next) })
}
