//! The end that reads frames: where they are, or in a copy if it cannot count on reaching them.

use moc_hal::{Fence, Interrupts};
use moc_kernel::{Config, Kernel, Unread};

use super::{
    Frame, HELD_BOOT, MOST_SLOTS, PLACE, POOL_END, RETURNED, SLOT_BITS, find_room, run_of,
};
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::entry::{Entry, Lane, News};
use crate::error::Error;
use crate::format::entry::{NAME, NOTES};
use crate::format::{Flags, LONGEST_NAME, Role, lane};
use crate::node::Node;
use crate::raw::channel::receiver::{RECEIPT, assign_receipt};
use crate::raw::channel::{COUNT, UNWANTED, slot_after};
use crate::wait::Wait;
use crate::words::At;

/// In a lane: a bit for each slot that is held, and the start and the length of the copies' room in `FRAMES`.
const HELD: usize = lane::LASTING + 4;
const COPIES: usize = lane::LASTING + 8;
const COPIES_LEN: usize = lane::LASTING + 12;

trait Reading: Wait {
    /// With no frame it only looks.
    fn take(&self, at: At, frame: Option<&mut Frame>) -> Outcome;
    fn give_back(&self, at: At, slots: u32, source: u32);
}

#[derive(Clone, Copy)]
pub struct FrameReceiver {
    kernel: &'static dyn Reading,
    pub(crate) at: At,
}

impl FrameReceiver {
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
    ) -> Result<Self, Code> {
        let named = Named { longest: PLACE, ..named };
        let at = node.declare(named, (Role::FrameReceiver, Flags::empty(), 1), 0)?;
        assign_receipt(Entry::new(node.kernel, at));
        Ok(Self { kernel: node.kernel, at })
    }

    #[inline(always)]
    pub fn kernel(&self) -> &'static dyn Wait {
        self.kernel
    }

    /// Takes the next frame, from the ranks in turn. It starts on a line, and nothing writes it until it is
    /// given back.
    #[inline(always)]
    pub fn take(&self, frame: &mut Frame) -> Outcome {
        self.kernel.take(self.at, Some(frame))
    }

    /// Fails as a take would.
    pub fn has_frame(&self) -> Outcome {
        self.kernel.take(self.at, None)
    }

    /// # Safety
    ///
    /// It is one that this end has taken, and is not used again.
    #[inline(always)]
    pub unsafe fn give_back(&self, frame: &Frame) {
        self.kernel.give_back(self.at, frame.slots, frame.index);
    }

    /// The error of a take, which may be that there is no room for a copy.
    #[cold]
    pub fn explain(&self, code: Code) -> Error {
        if code.lack().is_none() {
            return code.into();
        }
        let words: [u32; LONGEST_NAME / 4] =
            core::array::from_fn(|word| self.kernel().get(self.at, NAME + 4 * word));
        code.explain(bytemuck::bytes_of(&words))
    }
}

impl<C: Config, H: Interrupts> Reading for Kernel<C, H> {
    /// Most looks find nothing. This part calls nothing and returns, so it saves no register.
    #[inline(never)]
    fn take(&self, at: At, frame: Option<&mut Frame>) -> Outcome {
        let entry = Entry::new(self, at);
        if !entry.is_bound() {
            return bind_and_take(entry, frame);
        }
        match entry.find_news(COUNT) {
            None => entry.keep_promise(frame.is_some()).and(Err(Code::EMPTY)),
            Some((lane, Ok(News { ours, theirs }))) => take_from(entry, frame, lane, ours, theirs),
            Some((lane, Err(unread))) => entry.pass_over(lane, unread),
        }
    }

    fn give_back(&self, at: At, slots: u32, source: u32) {
        let (hal, entry) = (self.hal(), Entry::new(self, at));
        let lane = entry.lane(entry.lane_offset(source as usize));
        let (ours, peer) = (lane.own(), lane.peer());
        let (boot, held) = (ours.get(HELD_BOOT), ours.get(HELD) & !slots);
        ours.keep(HELD, held);
        hal.fence(Fence::Release);
        if boot == lane.boot() {
            ours.set(RETURNED, ours.get(RETURNED) ^ slots);
        }
        if held == 0 {
            ours.set(HELD_BOOT, 0);
        }
        // Either this sees the sender's wish for a ring or its new boot, or that sees the room.
        hal.fence(Fence::Full);
        let is_unwanted = lane.their_lane(peer).get(UNWANTED).is_ok_and(|it| it != 0);
        if !is_unwanted || peer.confirm(boot).is_err() || peer.fault().is_some() {
            hal.ring(source as usize);
        }
    }
}

#[cold]
#[inline(never)]
fn bind_and_take<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    frame: Option<&mut Frame>,
) -> Outcome {
    entry.bind(None)?;
    entry.annex.kernel().take(entry.own().place(), frame)
}

#[inline(never)]
fn take_from<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    frame: Option<&mut Frame>,
    at: At,
    taken: u32,
    sent: u32,
) -> Outcome {
    let lane = Lane::new(entry, at);
    let ((shape, peer), ours, boot) = (lane.far_end(), lane.own(), lane.boot());
    let Some(frame) = frame else {
        let sighted = peer.confirm(boot).map(|()| entry.note_sighting(peer.rank()));
        return sighted.or_else(|why| entry.pass_over(at, why));
    };
    let (hal, slot, lengths, held) =
        (entry.hal(), ours.get(lane::SLOT), lane.lengths(), ours.get(HELD));
    let place = lane.their_body(peer).at(NOTES + slot as usize);
    let (offset, word) = match place.glance(0).and_then(|offset| Ok((offset, place.get(4)?))) {
        Ok((offset, word)) => (offset as usize, word),
        Err(why) => return entry.pass_over(at, why),
    };
    let (len, first) = ((word >> SLOT_BITS) as usize, word % MOST_SLOTS as u32);
    let (unit, room) =
        (lengths.reply() * C::LINE, hal.window(peer.rank().index()).len & !(C::LINE - 1));
    let slots = run_of(len, unit, shape.depth()).unwrap_or(0) << first;
    let is_possible = sent.wrapping_sub(taken) as usize <= shape.depth()
        && offset.is_multiple_of(C::LINE)
        && (peer.address() - peer.window()..=room).contains(&offset)
        && len <= room - offset
        && slots != 0
        && (held == 0 || held & slots == 0 && ours.get(HELD_BOOT) == boot);
    if !is_possible {
        return blame(entry, at);
    }
    ours.set(HELD_BOOT, boot);
    // Either a sender that has lost this link sees the hold, or this sees the loss.
    hal.fence(Fence::Full);
    *frame = Frame { bytes: (peer.window() + offset) as _, len, slots, index: shape.rank().into() };
    if !peer.is_in_reach() || shape.has(Flags::FLEETING) {
        return copy_and_commit(entry, frame, at, first as usize);
    }
    if peer.rank().index() != hal.rank() {
        // SAFETY: a peer's window is only ever cached clean.
        unsafe { hal.invalidate(frame.bytes.addr(), len) };
    }
    frame.bytes = hal.pointer(frame.bytes.addr()).cast_mut();
    commit(entry, frame, at)
}

/// Makes `frame` this end's, if its sender has kept the link until now.
#[inline(always)]
fn commit<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, frame: &Frame, at: At) -> Outcome {
    let lane = Lane::new(entry, at);
    let ((shape, peer), ours) = (lane.far_end(), lane.own());
    // A sender gives its slots to another receiver only after it has ended this lane.
    let is_ours = lane.their_lane(peer).get(lane::BOOT) == Ok(entry.annex.kernel().incarnation());
    if !is_ours || peer.confirm(lane.boot()).is_err() {
        let_go(lane);
        return entry.pass_over(at, Unread::Lost);
    }
    let taken = ours.get(COUNT).wrapping_add(1);
    ours.keep(COUNT, taken);
    ours.keep(HELD, ours.get(HELD) | frame.slots);
    ours.keep(lane::SLOT, slot_after(ours.get(lane::SLOT), shape, lane.lengths()));
    // SAFETY: the declaration has put such a place there.
    unsafe { peer.leave_receipt(entry.own().get(RECEIPT), taken) };
    entry.trace(Some(peer.rank()), frame.len, false);
    entry.end_promise();
    entry.pass_turn(lane);
    entry.succeed(taken)
}

/// Takes back a hold that has come to nothing.
#[cold]
fn let_go<C: Config, H: Interrupts>(lane: Lane<'_, C, H>) {
    if lane.own().get(HELD) == 0 {
        lane.own().set(HELD_BOOT, 0);
        lane.peer().kernel().hal().ring(lane.rank());
    }
}

#[cold]
#[inline(never)]
fn blame<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, at: At) -> Outcome {
    let lane = Lane::new(entry, at);
    entry.pass_over(at, lane.peer().blame(lane.boot()))
}

/// Copies a frame to the same slot of this rank's own, which it takes from `FRAMES` at the first need.
#[inline(never)]
fn copy_and_commit<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    frame: &mut Frame,
    at: At,
    first: usize,
) -> Outcome {
    let lane = Lane::new(entry, at);
    let ((shape, peer), ours, unit) =
        (lane.far_end(), lane.own(), lane.lengths().reply() * C::LINE);
    let (room, len) = (unit * shape.depth().min(MOST_SLOTS), frame.len.next_multiple_of(C::LINE));
    if first * unit + len > room {
        let_go(lane);
        return blame(entry, at);
    }
    if (ours.get(COPIES_LEN) as usize) < room {
        let start = find_room(entry.annex, room).inspect_err(|_| let_go(lane))?;
        entry.body().keep(POOL_END, (start + room) as u32);
        ours.keep(COPIES, start as u32);
        ours.keep(COPIES_LEN, room as u32);
    }
    let copy = (entry.annex.frames() + ours.get(COPIES) as usize + first * unit) as *mut u8;
    // SAFETY: the lines have been found to lie in the sender's window. The copy lies in this lane's room,
    // in slots that no frame holds.
    if let Err(why) = unsafe { peer.fetch_lines(frame.bytes.addr(), copy, len) } {
        let_go(lane);
        return entry.pass_over(at, why);
    }
    frame.bytes = copy;
    commit(entry, frame, at)
}
