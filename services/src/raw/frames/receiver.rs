//! The end that reads frames: where they are, or in a copy if it cannot count on reaching them.

use core::array::from_fn;
use core::mem::MaybeUninit;

use moc_hal::{Deadline, Fence, Interrupts};
use moc_kernel::annex::{PeerAnnex, Unread};
use moc_kernel::{Config, Kernel};

use super::holds::{HELD, HELD_BOOT, OLDER, Pool, follow, stranded};
use super::{
    Frame, MOST_SLOTS, Out, POOL, POOL_END, RETURNED, SLOT_BITS, find_room, given, place_after,
    run_of,
};
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::entry::{Binding, Entry, News};
use crate::error::{Error, Name};
use crate::format::entry::{NAME, NOTES};
use crate::format::{Flags, LONGEST_NAME, Role, Shape, binding};
use crate::node::Node;
use crate::raw::channel::receiver::{RECEIPT, assign_receipt, sight};
use crate::raw::channel::{COUNT, UNWANTED};
use crate::wait::{Wait, repeat};
use crate::words::At;

/// In a binding: the start and the length of the copies' room in `FRAMES`.
const COPIES: usize = binding::LASTING + 20;
const COPIES_LEN: usize = binding::LASTING + 24;

/// In a binding: one more than the address of the sender's slots, once those are known to be sound and in
/// reach, or else 0.
const SLOTS: usize = binding::ROLE + 8;

trait Reading: Wait {
    /// With no deadline it is one check.
    fn take(&self, at: At, frame: Out<'_>, until: Option<&Deadline>) -> Outcome;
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
        let named = Named { longest: 0, ..named };
        let at = node.declare(named, (Role::FrameReceiver, Flags::empty(), 1), 0)?;
        assign_receipt(Entry::new(node.kernel, at));
        Ok(Self { kernel: node.kernel, at })
    }

    pub fn kernel(&self) -> &'static dyn Wait {
        self.kernel
    }

    /// Takes the next frame, from the ranks in turn. It starts on a line, and nothing writes it until it is
    /// given back. With no deadline it is one check.
    pub fn take(&self, until: Option<&Deadline>) -> Result<Frame, Code> {
        // SAFETY: a take that succeeds writes its frame.
        unsafe { given(|frame| self.kernel.take(self.at, frame, until)) }
    }

    /// Fails as a take would.
    pub fn has_frame(&self) -> Outcome {
        self.kernel.take(self.at, None, None)
    }

    /// # Safety
    ///
    /// It is one that this end has taken, and is not used again.
    pub unsafe fn give_back(&self, frame: &Frame) {
        self.kernel.give_back(self.at, frame.slots, frame.index);
    }

    /// The error of a take, which may be that there is no room for a copy.
    #[inline(always)]
    pub fn explain(&self, code: Code) -> Error {
        #[cold]
        fn name_of(kernel: &dyn Wait, at: At) -> Name {
            let words: [u32; LONGEST_NAME / 4] = from_fn(|word| kernel.get(at, NAME + 4 * word));
            Name(bytemuck::cast(words))
        }
        code.explain(true, || name_of(self.kernel, self.at))
    }
}

impl<C: Config, H: Interrupts> Reading for Kernel<C, H> {
    /// It calls nothing but as its last step, and so saves hardly any registers.
    fn take(&self, at: At, frame: Out<'_>, until: Option<&Deadline>) -> Outcome {
        let entry = Entry::new(self, at);
        if !entry.is_bound() {
            return bind_and_take(entry, frame, until);
        }
        match entry.find_news(COUNT) {
            None => {
                entry.keep_promise(frame.is_some())?;
                until.map_or(Err(Code::EMPTY), |deadline| wait(entry, frame, deadline))
            }
            Some((binding, Ok(News { ours, theirs }))) => {
                take_in_place(entry, frame, until, binding, theirs.wrapping_sub(ours))
            }
            Some((binding, Err(unread))) => pass_over(entry, frame, until, binding, unread),
        }
    }

    fn give_back(&self, at: At, slots: u32, source: u32) {
        let (hal, entry) = (self.hal(), Entry::new(self, at));
        let binding = entry.binding(entry.binding_offset(source as usize));
        let (ours, peer) = (binding.own(), binding.peer());
        let (boot, older) = (ours.get(HELD_BOOT), ours.get(OLDER));
        ours.publish(HELD, ours.get(HELD) ^ slots);
        if older & slots != 0 || boot != binding.boot() {
            return let_stranded_go(entry, binding.at, slots);
        }
        ours.set(RETURNED, ours.get(RETURNED) ^ slots);
        // Either this sees the sender's wish for a ring or its new boot, or that sees the room.
        hal.fence(Fence::Full);
        let is_unwanted = binding.their_binding(peer).get(UNWANTED).is_ok_and(|it| it != 0);
        if !is_unwanted || peer.confirm(boot).is_err() || peer.fault().is_some() {
            hal.ring(source as usize);
        }
    }
}

#[cold]
fn let_stranded_go<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, at: At, slots: u32) {
    let (hal, binding) = (entry.hal(), Binding::new(entry, at));
    binding.own().set(OLDER, binding.own().get(OLDER) & !slots);
    hal.ring(binding.rank());
    // Another task may be waiting to follow the new boot.
    hal.ring(hal.rank());
}

#[cold]
fn bind_and_take<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    frame: Out<'_>,
    until: Option<&Deadline>,
) -> Outcome {
    if let Err(code) = entry.bind(None) {
        return go_on(entry, frame, until, code);
    }
    (0..entry.hal().ranks())
        .for_each(|it| entry.binding(entry.binding_offset(it)).own().keep(SLOTS, 0));
    entry.annex.kernel().take(entry.own().place(), frame, until)
}

fn wait<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    mut frame: Out<'_>,
    deadline: &Deadline,
) -> Outcome {
    let (kernel, at) = (entry.annex.kernel(), entry.own().place());
    // A receiver waits for most of its frames, so it has a loop of its own, with no call through `dyn`.
    repeat(kernel, deadline, || kernel.take(at, frame.as_deref_mut(), None))
}

/// Goes on after a check that has failed with `code`.
fn go_on<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    frame: Out<'_>,
    until: Option<&Deadline>,
    code: Code,
) -> Outcome {
    until.filter(|_| code.may_pass()).map_or(Err(code), |deadline| wait(entry, frame, deadline))
}

#[cold]
fn pass_over<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    frame: Out<'_>,
    until: Option<&Deadline>,
    at: At,
    why: Unread,
) -> Outcome {
    entry.pass_over(at, why).or_else(|code| go_on(entry, frame, until, code))
}

/// Takes back the hold on `slots`, which has come to nothing.
fn let_go<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    frame: Out<'_>,
    until: Option<&Deadline>,
    at: At,
    slots: u32,
    why: Unread,
) -> Outcome {
    let binding = Binding::new(entry, at);
    binding.own().set(HELD, binding.own().get(HELD) ^ slots);
    entry.hal().ring(binding.rank());
    pass_over(entry, frame, until, at, why)
}

/// What [`Binding::far_end`] gives, which is read once for a take.
type FarEnd<'a, C, H> = (Shape, PeerAnnex<'a, C, H>);

/// The next frame of `binding`, which has so many `unread`, unless it is impossible. It is at `slots`.
#[inline(always)]
fn next_frame<C: Config, H: Interrupts>(
    binding: Binding<'_, C, H>,
    (shape, peer): FarEnd<'_, C, H>,
    unread: u32,
    slots: usize,
) -> Result<Option<Frame>, Unread> {
    let ours = binding.own();
    let word = binding.their_body(peer).at(NOTES + ours.get(binding::SLOT) as usize).get(0)?;
    let (len, first) = ((word >> SLOT_BITS) as usize, word % MOST_SLOTS as u32);
    let (unit, depth, held) = (binding.lengths().reply() * C::LINE, shape.depth(), ours.get(HELD));
    let run = run_of(len, unit, depth.saturating_sub(first as usize));
    let bytes = slots.wrapping_add((first as usize).wrapping_mul(unit)) as *mut u8;
    let frame =
        run.map(|run| Frame { bytes, len, slots: run << first, index: shape.rank().into() });
    Ok(frame.filter(|frame| {
        unread as usize <= depth && (first as usize) < depth && held & frame.slots == 0
    }))
}

/// The usual take, from a sender whose slots are known.
fn take_in_place<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    into: Out<'_>,
    until: Option<&Deadline>,
    at: At,
    unread: u32,
) -> Outcome {
    let (hal, binding) = (entry.hal(), Binding::new(entry, at));
    let Some(into) = into else { return sight(entry, at) };
    let (far @ (_, peer), slots) = (binding.far_end(), binding.own().get(SLOTS));
    if slots == 0 {
        return check_and_take(entry, into, until, at, unread);
    }
    let Ok(Some(frame)) = next_frame(binding, far, unread, peer.widen(slots - 1)) else {
        return check_and_take(entry, into, until, at, unread);
    };
    hold(entry, binding, frame.slots);
    if peer.rank().index() != hal.rank() {
        // SAFETY: a peer's window is only ever cached clean.
        unsafe { hal.invalidate(frame.bytes.addr(), frame.len) };
    }
    into.write(Frame { bytes: hal.pointer(frame.bytes.addr()).cast_mut(), ..frame });
    match commit(entry, binding, far, &frame) {
        Some(taken) => entry.succeed(taken),
        None => let_go(entry, Some(into), until, at, frame.slots, Unread::Lost),
    }
}

fn hold<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, binding: Binding<'_, C, H>, slots: u32) {
    binding.own().set(HELD, binding.own().get(HELD) | slots);
    // Either a sender that has lost this link sees the hold, or this sees the loss.
    entry.hal().fence(Fence::Full);
}

/// Makes `frame` this end's if its sender has kept the link until now, and gives the count of those taken.
#[inline(always)]
fn commit<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    binding: Binding<'_, C, H>,
    (shape, peer): FarEnd<'_, C, H>,
    frame: &Frame,
) -> Option<u32> {
    let ours = binding.own();
    // A sender gives its slots to another receiver only after it has ended this binding.
    let is_ours =
        binding.their_binding(peer).get(binding::BOOT) == Ok(entry.annex.kernel().incarnation());
    if !is_ours || peer.confirm(binding.boot()).is_err() {
        return None;
    }
    let taken = ours.get(COUNT).wrapping_add(1);
    ours.keep(COUNT, taken);
    ours.keep(binding::SLOT, place_after(ours.get(binding::SLOT), shape));
    // SAFETY: the declaration has put such a place there.
    unsafe { peer.leave_receipt(entry.own().get(RECEIPT), taken) };
    entry.trace(Some(peer.rank()), frame.len, false);
    entry.end_promise();
    entry.pass_turn(binding);
    Some(taken)
}

/// The address of the sender's slots and their length, unless those are impossible.
fn pool_of<C: Config, H: Interrupts>(
    binding: Binding<'_, C, H>,
) -> Result<Option<(usize, usize)>, Unread> {
    let (shape, peer) = binding.far_end();
    let offset = binding.their_body(peer).get(POOL)? as usize;
    let room = peer.kernel().hal().window(peer.rank().index()).len & !(C::LINE - 1);
    let len = (binding.lengths().reply() * C::LINE).saturating_mul(shape.depth());
    let is_possible = offset.is_multiple_of(C::LINE)
        && (peer.address() - peer.window()..=room).contains(&offset)
        && len <= room - offset
        && shape.depth() <= MOST_SLOTS;
    Ok(is_possible.then_some((peer.window() + offset, len)))
}

/// Any other take: the first since a binding, one of an impossible frame, or one of a copy.
fn check_and_take<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    into: &mut MaybeUninit<Frame>,
    until: Option<&Deadline>,
    at: At,
    unread: u32,
) -> Outcome {
    let binding = Binding::new(entry, at);
    let (far @ (shape, peer), ours) = (binding.far_end(), binding.own());
    let checked = pool_of(binding).and_then(|pool| {
        let (slots, room) = pool.ok_or_else(|| peer.blame(binding.boot()))?;
        peer.confirm(binding.boot())?;
        let unit = binding.lengths().reply() * C::LINE;
        if !follow(binding, Pool { start: slots - peer.window(), unit }) {
            return Ok(None);
        }
        let frame =
            next_frame(binding, far, unread, slots)?.ok_or_else(|| peer.blame(binding.boot()))?;
        Ok(Some((slots, room, frame)))
    });
    let (slots, room, frame) = match checked {
        Ok(Some(checked)) => checked,
        Ok(None) => {
            return entry.keep_promise(true).and_then(|()| stand_by(entry, into, until, binding));
        }
        Err(why) => return pass_over(entry, Some(into), until, at, why),
    };
    if peer.is_in_reach() && !shape.has(Flags::FLEETING) {
        ours.keep(SLOTS, slots as u32 + 1);
        return entry.annex.kernel().take(entry.own().place(), Some(into), until);
    }
    let copy = match room_for_copies(entry, binding, room) {
        Ok(copies) => (copies + (frame.bytes.addr() - slots)) as *mut u8,
        Err(code) => return go_on(entry, Some(into), until, code),
    };
    hold(entry, binding, frame.slots);
    // SAFETY: the lines have been found to lie in the sender's window. The copy lies in this binding's room,
    // in slots that no frame holds.
    let fetched =
        unsafe { peer.fetch_lines(frame.bytes.addr(), copy, frame.len.next_multiple_of(C::LINE)) };
    into.write(Frame { bytes: copy, ..frame });
    match fetched.and_then(|()| commit(entry, binding, far, &frame).ok_or(Unread::Lost)) {
        Ok(taken) => entry.succeed(taken),
        Err(why) => let_go(entry, Some(into), until, at, frame.slots, why),
    }
}

/// Leaves `binding` until its old frames have been dropped. Any other rank that has news gets its turn.
fn stand_by<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    into: &mut MaybeUninit<Frame>,
    until: Option<&Deadline>,
    binding: Binding<'_, C, H>,
) -> Outcome {
    let has_news = |other: Binding<'_, C, H>| {
        other.at != binding.at && matches!(other.news(COUNT), Some(Ok(_)))
    };
    match entry.in_turn(|other| has_news(other).then_some(())) {
        Some(()) => pass_over(entry, Some(into), until, binding.at, Unread::Lost),
        None => go_on(entry, Some(into), until, Code::EMPTY),
    }
}

/// The address of `len` bytes of this rank's own for `binding`, which it takes from `FRAMES` at the first need.
fn room_for_copies<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    binding: Binding<'_, C, H>,
    len: usize,
) -> Result<usize, Code> {
    let ours = binding.own();
    if (ours.get(COPIES_LEN) as usize) < len {
        let start = find_room(entry.annex, len)?;
        let room =
            Pool { start: entry.annex.frames() + start - entry.annex.own().window(), unit: len };
        // An earlier program may have lent frames from there.
        if stranded(entry.annex, room, &|_, _| false) & 1 != 0 {
            return entry.keep_promise(true).and(Err(Code::EMPTY));
        }
        entry.body().keep(POOL_END, (start + len) as u32);
        ours.keep(COPIES, start as u32);
        ours.keep(COPIES_LEN, len as u32);
    }
    Ok(entry.annex.frames() + ours.get(COPIES) as usize)
}
