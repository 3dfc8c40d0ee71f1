//! The end that fills frames.

use moc_hal::{Deadline, Fence, Interrupts, Mirror};
use moc_kernel::{Config, Kernel, Rank};

use super::holds::{Pool, stranded};
use super::{
    Frame, MOST_SLOTS, Out, POOL, POOL_END, RETURNED, SLOT_BITS, find_room, given, place_after,
    run_of,
};
use crate::bind::Hold;
use crate::code::{Code, Outcome};
use crate::directory::{Named, is_declared};
use crate::entry::{Binding, Entry};
use crate::error::Error;
use crate::format::entry::{BODY, CURRENT, EPOCH, NOTES, STATE};
use crate::format::{Flags, NO_EPOCH, Role, binding};
use crate::node::Node;
use crate::raw::channel::sender::{LOSS, TAKEN, UNCONFIRMED, count_losses};
use crate::raw::channel::{COUNT, UNWANTED};
use crate::wait::{Wait, check_until};
use crate::words::At;

/// A sender's state: a bit for each slot that is being filled or is stranded, and the first one's address. Then
/// the last epoch in which it was ready: bound to a receiver, and aware of all that is stranded.
const FILLING: usize = STATE;
const SLOTS: usize = STATE + 4;
const READY: usize = STATE + 16;
/// In its body: whether it has seen that no slot is stranded, and else a bit for each that was.
const IS_CLEAR: usize = 8;
const STRANDED: usize = 12;
/// In a binding: the flips of the slots sent.
const LENT: usize = binding::ROLE + 12;

/// With no deadline each call is one check.
trait Filling: Wait {
    fn reserve(&self, at: At, len: usize, frame: Out<'_>, until: Option<&Deadline>) -> Outcome;
    /// It has the frame's parts, which go in registers. If a wait fails, the frame is discarded.
    fn send(&self, at: At, len: usize, slots: u32, first: u32, until: Option<&Deadline>)
    -> Outcome;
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
        let named = Named { longest: 0, ..named };
        let at = node.declare(named, (Role::FrameSender, flags, depth), lines)?;
        if let Some(start) = start {
            let entry = Entry::new(node.kernel, at);
            entry.body().keep(POOL_END, (start + len) as u32);
            entry.body().set(POOL, (annex.frames() + start - annex.own().window()) as u32);
            entry.own().keep(SLOTS, (annex.frames() + start) as u32);
            entry.own().keep(READY, NO_EPOCH);
        }
        Ok(Self { kernel: node.kernel, at })
    }

    pub fn kernel(&self) -> &'static dyn Wait {
        self.kernel
    }

    /// Takes room for `len` bytes. Nothing else uses it until the frame is sent or discarded. With no
    /// deadline it is one check.
    pub fn reserve(&self, len: usize, until: Option<&Deadline>) -> Result<Frame, Code> {
        // SAFETY: a reserve that succeeds writes its frame.
        unsafe { given(|frame| self.kernel.reserve(self.at, len, frame, until)) }
    }

    /// Fails as that would.
    pub fn has_room(&self, len: usize) -> Outcome {
        self.kernel.reserve(self.at, len, None, None)
    }

    /// Sends a frame. With no deadline it is one check, which fails with no effect. A wait that fails
    /// discards the frame.
    ///
    /// # Safety
    ///
    /// It is one that this end has reserved, perhaps made shorter, and is not used once it has gone.
    pub unsafe fn send(&self, frame: &Frame, until: Option<&Deadline>) -> Outcome {
        self.kernel.send(self.at, frame.len, frame.slots, frame.index, until)
    }

    /// # Safety
    ///
    /// As for [`send`](Self::send).
    pub unsafe fn discard(&self, frame: &Frame) {
        discard(self.kernel, self.at, frame.slots);
    }

    /// One check of a flush.
    pub fn is_flushed(&self) -> Outcome {
        self.kernel.refresh(self.at);
        let drained = self.kernel.drain(self.at);
        // SAFETY: only an outcome is ever kept there.
        unsafe { Code::from_bits(self.kernel().swap(self.at, LOSS, 0)) }.and(drained)
    }

    pub fn unconfirmed(&self) -> u32 {
        // A check counts what has been lost. It also announces, which a sender that has had a receiver has done.
        if self.kernel().get(self.at, CURRENT) != 0 {
            self.kernel.refresh(self.at);
            let _ = self.has_room(0);
        }
        self.kernel().get(self.at, UNCONFIRMED)
    }
}

fn discard(kernel: &dyn Wait, at: At, slots: u32) {
    kernel.change(at, FILLING, !slots, 0);
    kernel.wake_tasks();
}

impl<C: Config, H: Interrupts> Filling for Kernel<C, H> {
    /// It calls nothing but as its last step, and so saves no registers.
    fn reserve(&self, at: At, len: usize, frame: Out<'_>, until: Option<&Deadline>) -> Outcome {
        let entry = Entry::new(self, at);
        if entry.own().get(READY) == entry.annex.epoch()
            && let Ok((slots, first)) = find_slots(entry, current(entry), len)
        {
            return hand_out(entry, len, frame, slots, first);
        }
        prepare_and_reserve(entry, len, frame, until)
    }

    fn send(
        &self,
        at: At,
        len: usize,
        slots: u32,
        first: u32,
        until: Option<&Deadline>,
    ) -> Outcome {
        let entry = Entry::new(self, at);
        let unit = unit(entry);
        if entry.own().get(READY) == entry.annex.epoch()
            && slots == 1u32.wrapping_shl(first)
            && len <= unit
        {
            let binding = current(entry);
            let peer = binding.peer();
            if peer.confirm(binding.boot()).is_ok() {
                let bytes = address_of(entry, first, unit) as *mut u8;
                return lend(
                    entry,
                    binding,
                    peer.rank(),
                    &Frame { bytes, len, slots, index: first },
                );
            }
        }
        bind_and_send(entry, len, slots, first, until)
    }

    fn drain(&self, at: At) -> Outcome {
        let entry = Entry::new(self, at);
        bind(entry)?;
        let Ok(binding) = entry.provider() else { return Ok(()) };
        ask_for_rings(binding);
        let is_drained = lent(binding)? == 0;
        binding.peer().confirm(binding.boot())?;
        if is_drained { Ok(()) } else { Err(Code::FULL) }
    }
}

fn bind<C: Config, H: Interrupts>(entry: Entry<'_, C, H>) -> Outcome {
    if entry.is_bound() {
        return Ok(());
    }
    entry.annex.announce();
    entry.bind(Some(|entry| match entry.last_provider() {
        Some(binding) if binding.is_live() && lent(binding) != Ok(0) => Hold::Traffic,
        Some(binding) if !binding.is_live() => {
            entry.body().keep(IS_CLEAR, 0);
            count_losses(entry, binding, binding.own().get(COUNT));
            Hold::Nothing
        }
        _ => Hold::Nothing,
    }))
}

/// A bit for each slot that the receiver has. If that has restarted they are noise, but then it holds none.
fn lent<C: Config, H: Interrupts>(binding: Binding<'_, C, H>) -> Result<u32, Code> {
    let returned = binding.their_word(binding.their_binding_alone(), RETURNED)?;
    // That word stays what all of them start as.
    Ok(binding.own().get(LENT) ^ returned.unwrap_or_else(|| binding.own().get(TAKEN)))
}

/// Has the receiver ring for each frame that it gives back, and says whether that is new.
fn ask_for_rings<C: Config, H: Interrupts>(binding: Binding<'_, C, H>) -> bool {
    let is_new = binding.own().get(UNWANTED) != 0;
    if is_new {
        binding.own().set(UNWANTED, 0);
        // Either the next check sees the room, or the receiver sees the wish for a ring.
        binding.peer().kernel().hal().fence(Fence::Full);
    }
    is_new
}

/// Keeps clear of the slots that stranded frames cover, and takes back those that they no longer do.
fn avoid_stranded<C: Config, H: Interrupts>(entry: Entry<'_, C, H>) {
    let (own, body) = (entry.own(), entry.body());
    let pool = Pool { start: body.get(POOL) as usize, unit: unit(entry) };
    let covered = stranded(entry.annex, pool, &|end, holder| {
        let binding = entry.binding(entry.binding_offset(end.peer.rank().index()));
        end.at(BODY).is_at(binding.own().get(binding::THEIR_BODY))
            && end.peer.live_boot() != Some(holder)
    });
    let filling = own.get(FILLING) & !body.get(STRANDED);
    let covered = covered & !filling & u32::MAX >> (MOST_SLOTS - entry.shape().depth());
    own.update(FILLING, filling | covered);
    body.update(STRANDED, covered);
    body.update(IS_CLEAR, (covered == 0).into());
}

/// The binding of a sender that is ready.
fn current<C: Config, H: Interrupts>(entry: Entry<'_, C, H>) -> Binding<'_, C, H> {
    entry.binding(entry.own().get(CURRENT) as usize)
}

/// The bytes of one slot.
fn unit<C: Config, H: Interrupts>(entry: Entry<'_, C, H>) -> usize {
    entry.lengths().reply() * C::LINE
}

fn address_of<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, slot: u32, unit: usize) -> usize {
    entry.annex.own().widen(entry.own().get(SLOTS)) + slot as usize * unit
}

/// The lowest free slots that hold `len` bytes, and the first of them.
#[inline(always)]
fn find_slots<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    binding: Binding<'_, C, H>,
    len: usize,
) -> Result<(u32, u32), Code> {
    let depth = entry.shape().depth();
    let (mut slots, mut first) = (run_of(len, unit(entry), depth).ok_or(Code::TOO_LONG)?, 0);
    let taken = entry.own().get(FILLING) | lent(binding)?;
    while slots & taken != 0 {
        if slots >> (depth - 1) != 0 {
            return Err(Code::FULL);
        }
        (slots, first) = (slots << 1, first + 1);
    }
    Ok((slots, first))
}

fn hand_out<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    len: usize,
    frame: Out<'_>,
    slots: u32,
    first: u32,
) -> Outcome {
    if let Some(frame) = frame {
        entry.own().keep(FILLING, entry.own().get(FILLING) | slots);
        let bytes = address_of(entry, first, unit(entry)) as *mut u8;
        frame.write(Frame { bytes, len, slots, index: first });
    }
    Ok(())
}

/// Any reserve but that of a sender which is ready and has room.
#[cold]
fn prepare_and_reserve<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    len: usize,
    mut frame: Out<'_>,
    until: Option<&Deadline>,
) -> Outcome {
    let mut check = || {
        run_of(len, unit(entry), entry.shape().depth()).ok_or(Code::TOO_LONG)?;
        bind(entry)?;
        let binding = entry.provider()?;
        if entry.body().get(IS_CLEAR) == 0 {
            avoid_stranded(entry);
        }
        entry.own().update(READY, entry.own().get(EPOCH));
        loop {
            match find_slots(entry, binding, len) {
                Ok((slots, first)) => {
                    return hand_out(entry, len, frame.as_deref_mut(), slots, first);
                }
                Err(Code::FULL) if ask_for_rings(binding) => {}
                Err(code) => return Err(code),
            }
        }
    };
    check_until(entry.annex.kernel(), until, &mut check)
}

/// Any send but that of one slot to a receiver that is there.
#[inline(never)]
fn bind_and_send<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    len: usize,
    slots: u32,
    first: u32,
    until: Option<&Deadline>,
) -> Outcome {
    let (kernel, own) = (entry.annex.kernel(), entry.own());
    let mut check = || {
        let used = run_of(len, unit(entry), entry.shape().depth()).unwrap_or(0).wrapping_shl(first);
        // A program in C sets the length itself.
        if used == 0 || used & !slots != 0 {
            return Err(Code::TOO_LONG);
        }
        bind(entry)?;
        let binding = entry.provider()?;
        binding.peer().confirm(binding.boot())?;
        if used != slots {
            discard(kernel, own.place(), slots & !used);
        }
        let bytes = address_of(entry, first, unit(entry)) as *mut u8;
        lend(
            entry,
            binding,
            binding.peer().rank(),
            &Frame { bytes, len, slots: used, index: first },
        )
    };
    let sent = check_until(kernel, until, &mut check);
    if sent.is_err() && until.is_some() {
        discard(kernel, own.place(), slots);
    }
    sent
}

#[inline(always)]
fn lend<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    binding: Binding<'_, C, H>,
    peer: Rank,
    &Frame { bytes, len, slots, index: first }: &Frame,
) -> Outcome {
    let (hal, own, ours) = (entry.hal(), entry.own(), binding.own());
    hal.clean(bytes.addr(), len);
    if let Some(mirror) = hal.mirror() {
        // SAFETY: the frame lies in this rank's window, and its holder has done with it.
        unsafe { mirror.offer_annex(bytes.addr(), len) };
    }
    let (slot, count) = (ours.get(binding::SLOT), ours.get(COUNT).wrapping_add(1));
    entry.body().at(NOTES + slot as usize).set(0, (len as u32) << SLOT_BITS | first);
    ours.keep(binding::SLOT, place_after(slot, entry.shape()));
    ours.keep(LENT, ours.get(LENT) ^ slots);
    own.keep(FILLING, own.get(FILLING) ^ slots);
    ours.publish(COUNT, count);
    entry.trace(Some(peer), len, true);
    hal.ring(peer.index());
    entry.succeed(count)
}
