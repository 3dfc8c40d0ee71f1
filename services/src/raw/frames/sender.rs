//! The end that fills frames.

use moc_hal::{Fence, Interrupts};
use moc_kernel::{Config, Kernel};

use super::{
    Frame, HELD_BOOT, MOST_SLOTS, PLACE, POOL_END, RETURNED, SLOT_BITS, find_room, run_of,
};
use crate::bind::Hold;
use crate::code::{Code, Outcome};
use crate::directory::{Named, entries, is_declared};
use crate::entry::{Entry, Lane};
use crate::error::Error;
use crate::format::entry::{BODY, CURRENT, NOTES, STATE};
use crate::format::{Flags, Role, lane};
use crate::node::Node;
use crate::raw::channel::sender::{LOSS, TAKEN, UNCONFIRMED, count_losses};
use crate::raw::channel::{COUNT, UNWANTED, slot_after};
use crate::wait::Wait;
use crate::words::At;

/// A sender's state: a bit for each slot that is being filled, where the first is in the window, and
/// whether it has seen that no rank holds a frame which it cannot give back.
const FILLING: usize = STATE;
const POOL: usize = STATE + 4;
const IS_CLEAR: usize = STATE + 16;
/// In a lane: the flips of the slots sent.
const LENT: usize = lane::ROLE + 12;

trait Filling: Wait {
    /// With no frame it only looks.
    fn reserve(&self, at: At, len: usize, frame: Option<&mut Frame>) -> Outcome;
    fn send(&self, at: At, frame: &Frame) -> Outcome;
    /// Fails while the receiver has frames.
    fn drain(&self, at: At) -> Outcome;
}

#[derive(Clone, Copy)]
pub struct FrameSender {
    kernel: &'static dyn Filling,
    pub(crate) at: At,
}

impl FrameSender {
    /// `named` has the bytes of one slot.
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
        depth: usize,
    ) -> Result<Self, Code> {
        let (annex, lines) = (node.kernel.annex(), named.longest.div_ceil(C::LINE));
        if !(1..=MOST_SLOTS).contains(&depth) || !(1..0xffff).contains(&lines) {
            return Err(Code::of(Error::BadReserve));
        }
        let is_fleeting = node.kernel.hal().boot_count().is_some();
        let flags = if is_fleeting { Flags::FLEETING } else { Flags::empty() };
        let len = (depth * lines).saturating_mul(C::LINE);
        let is_new = !is_declared(annex, named.name, node.shape(Role::FrameSender, flags, depth)?)?;
        let start = is_new.then(|| find_room(annex, len)).transpose()?;
        let named = Named { longest: PLACE, ..named };
        let at = node.declare(named, (Role::FrameSender, flags, depth), lines)?;
        if let Some(start) = start {
            let entry = Entry::new(node.kernel, at);
            entry.body().keep(POOL_END, (start + len) as u32);
            entry.own().keep(POOL, (annex.frames() - annex.own().window() + start) as u32);
        }
        Ok(Self { kernel: node.kernel, at })
    }

    #[inline(always)]
    pub fn kernel(&self) -> &'static dyn Wait {
        self.kernel
    }

    /// Takes room for `len` bytes. Nothing else uses it until the frame is sent or discarded.
    #[inline(always)]
    pub fn reserve(&self, len: usize, frame: &mut Frame) -> Outcome {
        self.kernel.reserve(self.at, len, Some(frame))
    }

    /// Fails as that would.
    pub fn has_room(&self, len: usize) -> Outcome {
        self.kernel.reserve(self.at, len, None)
    }

    /// Sends a frame, or fails with no effect.
    ///
    /// # Safety
    ///
    /// It is one that this end has reserved, perhaps made shorter, and is not used once it has gone.
    #[inline(always)]
    pub unsafe fn send(&self, frame: &Frame) -> Outcome {
        self.kernel.send(self.at, frame)
    }

    /// # Safety
    ///
    /// As for [`send`](Self::send).
    #[cold]
    pub unsafe fn discard(&self, frame: &Frame) {
        self.kernel.change(self.at, FILLING, !frame.slots, 0);
        self.kernel.wake_tasks();
    }

    /// One look of a flush.
    pub fn is_flushed(&self) -> Outcome {
        self.kernel.refresh(self.at);
        let drained = self.kernel.drain(self.at);
        // SAFETY: only an outcome is ever kept there.
        unsafe { Code::from_bits(self.kernel().swap(self.at, LOSS, 0)) }.and(drained)
    }

    pub fn unconfirmed(&self) -> u32 {
        // A look counts what has been lost. It also announces, which a sender that has had a receiver has done.
        if self.kernel().get(self.at, CURRENT) != 0 {
            self.kernel.refresh(self.at);
            let _ = self.has_room(0);
        }
        self.kernel().get(self.at, UNCONFIRMED)
    }
}

impl<C: Config, H: Interrupts> Filling for Kernel<C, H> {
    fn reserve(&self, at: At, len: usize, frame: Option<&mut Frame>) -> Outcome {
        let entry = Entry::new(self, at);
        if !entry.is_bound() || entry.own().get(IS_CLEAR) == 0 {
            return prepare_and_reserve(entry, len, frame);
        }
        reserve(entry, len, frame)
    }

    fn send(&self, at: At, frame: &Frame) -> Outcome {
        let entry = Entry::new(self, at);
        if entry.is_bound() { send(entry, frame) } else { bind_and_send(entry, frame) }
    }

    fn drain(&self, at: At) -> Outcome {
        let entry = Entry::new(self, at);
        bind(entry)?;
        let Ok(lane) = entry.provider() else { return Ok(()) };
        ask_for_rings(lane);
        let is_drained = lent(lane)? == 0;
        lane.peer().confirm(lane.boot())?;
        if is_drained { Ok(()) } else { Err(Code::FULL) }
    }
}

fn bind<C: Config, H: Interrupts>(entry: Entry<'_, C, H>) -> Outcome {
    if entry.is_bound() {
        return Ok(());
    }
    entry.annex.announce();
    entry.bind(Some(|entry| match entry.last_provider() {
        Some(lane) if lane.is_live() && lent(lane) != Ok(0) => Hold::Traffic,
        Some(lane) if !lane.is_live() => {
            entry.own().keep(IS_CLEAR, 0);
            count_losses(entry, lane, lane.own().get(COUNT));
            Hold::Nothing
        }
        _ => Hold::Nothing,
    }))
}

/// A bit for each slot that the receiver has. If that has restarted they are noise, but then it holds none.
#[inline(always)]
fn lent<C: Config, H: Interrupts>(lane: Lane<'_, C, H>) -> Result<u32, Code> {
    let returned = lane.their_word(lane.their_lane_alone(), RETURNED)?;
    // That word stays what all of them start as.
    Ok(lane.own().get(LENT) ^ returned.unwrap_or_else(|| lane.own().get(TAKEN)))
}

/// Has the receiver ring for each frame that it gives back, and says whether that is new.
fn ask_for_rings<C: Config, H: Interrupts>(lane: Lane<'_, C, H>) -> bool {
    let is_new = lane.own().get(UNWANTED) != 0;
    if is_new {
        lane.own().set(UNWANTED, 0);
        // Either the next look sees the room, or the receiver sees the wish for a ring.
        lane.peer().kernel().hal().fence(Fence::Full);
    }
    is_new
}

/// Whether any rank holds a frame of an earlier boot of this one, or of this boot after it has been cut off.
/// Such a rank may have no link, so its annex is read as it stands.
fn is_any_stranded<C: Config, H: Interrupts>(entry: Entry<'_, C, H>) -> bool {
    let (hal, ours) = (entry.hal(), entry.annex.kernel().incarnation());
    // Either this sees a receiver's hold, or that receiver sees that the link has ended.
    hal.fence(Fence::Full);
    entry.annex.peers().any(|peer| {
        let Ok(Some((boot @ 1.., news))) = peer.glimpse() else { return false };
        entries(peer, news).filter(|it| it.2 == Role::FrameReceiver as u32).any(|(end, size, _)| {
            let lane = size.checked_sub((hal.rank() + 1) * lane::WITH_LASTING);
            let held =
                lane.filter(|&lane| lane >= BODY).and_then(|it| end.get(it + HELD_BOOT).ok());
            held.is_some_and(|held| held != 0 && (held != ours || peer.live_boot() != Some(boot)))
        })
    })
}

#[cold]
#[inline(never)]
fn prepare_and_reserve<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    len: usize,
    frame: Option<&mut Frame>,
) -> Outcome {
    run_of(len, unit(entry), entry.shape().depth()).ok_or(Code::TOO_LONG)?;
    bind(entry)?;
    entry.provider()?;
    if entry.own().get(IS_CLEAR) == 0 {
        if is_any_stranded(entry) {
            return Err(Code::FULL);
        }
        entry.own().keep(IS_CLEAR, 1);
    }
    reserve(entry, len, frame)
}

/// The bytes of one slot.
#[inline(always)]
fn unit<C: Config, H: Interrupts>(entry: Entry<'_, C, H>) -> usize {
    entry.lengths().reply() * C::LINE
}

#[inline(never)]
fn reserve<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    len: usize,
    frame: Option<&mut Frame>,
) -> Outcome {
    let (own, unit, depth) = (entry.own(), unit(entry), entry.shape().depth());
    let mut slots = run_of(len, unit, depth).ok_or(Code::TOO_LONG)?;
    let (lane, filling, mut first) = (entry.provider()?, own.get(FILLING), 0);
    let (taken, last) = (filling | lent(lane)?, 1 << (depth - 1));
    while slots & taken != 0 {
        if slots & last != 0 {
            return wait_for_room(entry, len, frame);
        }
        (slots, first) = (slots << 1, first + 1);
    }
    if let Some(frame) = frame {
        own.keep(FILLING, filling | slots);
        let address = entry.annex.own().window() + own.get(POOL) as usize + first * unit;
        *frame = Frame { bytes: address as *mut u8, len, slots, index: first as u32 };
    }
    Ok(())
}

#[cold]
#[inline(never)]
fn wait_for_room<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    len: usize,
    frame: Option<&mut Frame>,
) -> Outcome {
    if ask_for_rings(entry.provider()?) { reserve(entry, len, frame) } else { Err(Code::FULL) }
}

#[cold]
#[inline(never)]
fn bind_and_send<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, frame: &Frame) -> Outcome {
    bind(entry)?;
    send(entry, frame)
}

#[inline(never)]
fn send<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, frame: &Frame) -> Outcome {
    let (hal, own, lane, shape) = (entry.hal(), entry.own(), entry.provider()?, entry.shape());
    let (ours, peer, Frame { bytes, len, slots, index }) = (lane.own(), lane.peer(), *frame);
    peer.confirm(lane.boot())?;
    let used = run_of(len, unit(entry), shape.depth()).unwrap_or(0).wrapping_shl(index);
    // A program in C sets the length itself.
    if used == 0 || used & !slots != 0 {
        return Err(Code::TOO_LONG);
    }
    hal.clean(bytes.addr(), len);
    // SAFETY: the frame lies in this rank's window, and its holder has done with it.
    unsafe { hal.offer_annex(bytes.addr(), len) };
    let (slot, count) = (ours.get(lane::SLOT), ours.get(COUNT).wrapping_add(1));
    let place = entry.body().at(NOTES + slot as usize);
    place.set(0, (bytes.addr() - entry.annex.own().window()) as u32);
    place.set(4, (len as u32) << SLOT_BITS | index);
    ours.keep(lane::SLOT, slot_after(slot, shape, entry.lengths()));
    ours.keep(LENT, ours.get(LENT) ^ used);
    own.keep(FILLING, own.get(FILLING) & !slots);
    ours.publish(COUNT, count);
    entry.trace(Some(peer.rank()), len, true);
    hal.ring(peer.rank().index());
    if used != slots {
        // Another task may wait for the slots that it has not needed.
        hal.ring(hal.rank());
    }
    entry.succeed(count)
}
