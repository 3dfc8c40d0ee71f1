//! A channel's receiving end.

use moc_hal::{Deadline, Fence, Interrupts};
use moc_kernel::annex::{PeerAnnex, Unread};
use moc_kernel::{Config, Kernel, Rank};

use super::{COUNT, UNWANTED, slot_after};
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::entry::{Binding, Entry};
use crate::format::entry::STATE;
use crate::format::{Flags, RECEIVERS, Role, binding};
use crate::node::Node;
use crate::queue::Checks;
use crate::room::Room;
use crate::wait::{Wait, repeat};
use crate::words::{At, Own};

/// A receiver's state: one more than the rank of the last message, and where in a sender's window it
/// repeats its count. That tells the sender what was taken even if this rank then restarts.
const SOURCE: usize = STATE + 4;
pub(in crate::raw) const RECEIPT: usize = STATE + 8;

trait Receiving: Wait {
    /// With no deadline it is one check, which a handler may make. With no room it takes nothing.
    fn take(&self, at: At, room: Option<&mut Room<'_>>, until: Option<&Deadline>) -> Outcome;
    /// A future's first check, unless other tasks go first.
    fn start(&self, at: At, room: &mut Room<'_>) -> Outcome;
}

#[derive(Clone, Copy)]
pub struct Receiver {
    kernel: &'static dyn Receiving,
    pub(crate) at: At,
}

impl Receiver {
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
    ) -> Result<Self, Code> {
        Self::declare_as(Role::Receiver, node, named)
    }

    pub(in crate::raw) fn declare_as<C: Config, H: Interrupts>(
        role: Role,
        node: Node<C, H>,
        named: Named<'_>,
    ) -> Result<Self, Code> {
        let at = node.declare(named, (role, Flags::empty(), 1), 0)?;
        assign_receipt(Entry::new(node.kernel, at));
        Ok(Self { kernel: node.kernel, at })
    }

    pub fn kernel(&self) -> &'static dyn Wait {
        self.kernel
    }

    pub fn last_source(&self) -> Option<Rank> {
        (self.kernel().get(self.at, SOURCE) as u8).checked_sub(1).map(Rank::new)
    }

    /// Takes the next message, from the ranks in turn, into room for the longest.
    pub fn take(&self, room: &mut Room<'_>) -> Outcome {
        self.kernel.take(self.at, Some(room), None)
    }

    /// The same, but it waits for one.
    pub fn receive(&self, room: &mut Room<'_>, deadline: &Deadline) -> Outcome {
        self.kernel.take(self.at, Some(room), Some(deadline))
    }

    /// The same with fresh links, for a caller that does not wait.
    pub fn try_receive(&self, room: &mut Room<'_>) -> Outcome {
        crate::wait::once(self.kernel(), self.at, move || self.take(room))
    }

    /// Fails as a take would.
    pub fn has_message(&self) -> Outcome {
        self.kernel.take(self.at, None, None)
    }
}

/// The checks of a future that receives.
impl Checks for (&Receiver, &mut Room<'_>) {
    const COMPETES: bool = true;

    fn act(&mut self) -> Outcome {
        self.0.take(self.1)
    }

    fn peek(&mut self) -> Outcome {
        self.0.has_message()
    }

    fn start(&mut self, _: &dyn Wait, _: At) -> Outcome {
        self.0.kernel.start(self.0.at, self.1)
    }
}

pub(in crate::raw) fn assign_receipt<C: Config, H: Interrupts>(entry: Entry<'_, C, H>) {
    if let Some(annex) = Own::annex(entry.annex).filter(|_| entry.own().get(RECEIPT) == 0) {
        let number = annex.get(RECEIVERS);
        annex.keep(RECEIVERS, number + 1);
        entry.own().keep(RECEIPT, entry.annex.receipt_place(number as usize));
    }
}

impl<C: Config, H: Interrupts> Receiving for Kernel<C, H> {
    fn start(&self, at: At, room: &mut Room<'_>) -> Outcome {
        Entry::new(self, at).may_start()?;
        self.take(at, Some(room), None)
    }

    /// It calls nothing but as its last step, and so saves no registers.
    fn take(&self, at: At, room: Option<&mut Room<'_>>, until: Option<&Deadline>) -> Outcome {
        let entry = Entry::new(self, at);
        if !entry.is_bound() {
            return bind_and_take(entry, room, until);
        }
        match entry.find_news(COUNT) {
            None => {
                entry.keep_promise(room.is_some())?;
                until.map_or(Err(Code::EMPTY), |deadline| wait(entry, room, deadline))
            }
            Some((binding, Ok(count))) => {
                open(entry, room, until, binding, count.ours, count.theirs)
            }
            Some((binding, Err(unread))) => pass_over(entry, room, until, binding, unread),
        }
    }
}

#[cold]
fn bind_and_take<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    room: Option<&mut Room<'_>>,
    until: Option<&Deadline>,
) -> Outcome {
    match entry.bind(None) {
        Ok(()) => entry.annex.kernel().take(entry.own().place(), room, until),
        Err(code) => until.map_or(Err(code), |deadline| wait(entry, room, deadline)),
    }
}

/// Why a binding gives no message.
#[derive(Clone, Copy)]
enum Trouble {
    Unread(Unread),
    /// Its sender is cut off, unless the binding is no longer at the count `taken`.
    Impossible,
}

fn pass_over<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    room: Option<&mut Room<'_>>,
    until: Option<&Deadline>,
    at: At,
    why: Unread,
) -> Outcome {
    give_up(entry, room, until, at, Trouble::Unread(why), 0)
}

#[cold]
fn give_up<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    room: Option<&mut Room<'_>>,
    until: Option<&Deadline>,
    at: At,
    trouble: Trouble,
    taken: u32,
) -> Outcome {
    let binding = Binding::new(entry, at);
    let boot = binding.boot();
    let why = match trouble {
        Trouble::Unread(why) => why,
        Trouble::Impossible if binding.own().get(COUNT) == taken => binding.peer().blame(boot),
        Trouble::Impossible => Unread::Lost,
    };
    let passed = entry.pass_over(at, why);
    until.map_or(passed, |deadline| wait(entry, room, deadline))
}

fn wait<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    mut room: Option<&mut Room<'_>>,
    deadline: &Deadline,
) -> Outcome {
    let (kernel, at) = (entry.annex.kernel(), entry.own().place());
    // A receiver waits for most of its messages, so it has a loop of its own, with no call through `dyn`.
    repeat(kernel, deadline, || kernel.take(at, room.as_deref_mut(), None))
}

/// Checks the message after the count `taken`, unless a handler has used the binding since that was read.
#[allow(unsafe_code)]
pub(in crate::raw) fn open<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    room: Option<&mut Room<'_>>,
    until: Option<&Deadline>,
    at: At,
    taken: u32,
    sent: u32,
) -> Outcome {
    let binding = Binding::new(entry, at);
    let (count, shape, body, slot, lengths) = entry.hal().masked(|| {
        let ((shape, peer), ours) = (binding.far_end(), binding.own());
        (
            ours.get(COUNT),
            shape,
            binding.their_body(peer),
            ours.get(binding::SLOT),
            binding.lengths(),
        )
    });
    let Some(room) = room else { return sight(entry, at) };
    let frame = body.at(slot as usize);
    if count == taken && sent.wrapping_sub(taken) as usize <= shape.depth() {
        let next = slot_after(slot, shape, lengths);
        let read = match frame.glance(0) {
            Ok(len) => frame.read_frame(len, lengths.message(), room),
            Err(unread) => Err(unread),
        };
        match read {
            Ok(true) => {
                // SAFETY: the frame has just been read into the room.
                return unsafe { commit(entry, room, until, at, (taken, next), frame.peer) };
            }
            Ok(false) => {}
            Err(unread) => return pass_over(entry, Some(room), until, at, unread),
        }
    }
    give_up(entry, Some(room), until, at, Trouble::Impossible, taken)
}

pub(in crate::raw) fn sight<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, at: At) -> Outcome {
    let binding = Binding::new(entry, at);
    match binding.peer().confirm(binding.boot()) {
        Ok(()) => {
            entry.note_sighting(binding.peer().rank());
            Ok(())
        }
        Err(unread) => entry.pass_over(at, unread),
    }
}

/// Takes the message that `room` has just got from `peer`, unless the binding has moved on meanwhile.
///
/// # Safety
///
/// The room has been filled, and so knows its message's length.
#[allow(unsafe_code)]
unsafe fn commit<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    room: &mut Room<'_>,
    until: Option<&Deadline>,
    at: At,
    (taken, next): (u32, u32),
    peer: PeerAnnex<'_, C, H>,
) -> Outcome {
    let (hal, own, binding) = (entry.hal(), entry.own(), Binding::new(entry, at));
    let committed = hal.masked(|| {
        let ours = binding.own();
        if ours.get(COUNT) != taken {
            return Err(Unread::Lost);
        }
        // A sender gives its slots to another receiver only after it has ended this binding.
        let theirs = binding.their_binding(peer);
        if theirs.glance(binding::BOOT)? != entry.annex.kernel().incarnation() {
            return Err(Unread::Lost);
        }
        peer.confirm(binding.boot())?;
        ours.publish(COUNT, taken.wrapping_add(1));
        ours.keep(binding::SLOT, next);
        own.keep(SOURCE, peer.rank().index() as u32 + 1);
        entry.end_promise();
        entry.pass_turn(binding);
        // SAFETY: the declaration has put such a place there.
        unsafe { peer.leave_receipt(own.get(RECEIPT), taken.wrapping_add(1)) };
        Ok(theirs)
    });
    let theirs = match committed {
        Ok(theirs) => theirs,
        Err(why) => return pass_over(entry, Some(room), until, at, why),
    };
    // SAFETY: the room still expects the message that has been copied.
    entry.trace(Some(theirs.peer.rank()), unsafe { room.words() }.1, false);
    // Either this sees the sender's wish for a ring, or the sender sees the room.
    hal.fence(Fence::Full);
    if !theirs.glance(UNWANTED).is_ok_and(|it| it != 0) {
        hal.ring(theirs.peer.rank().index());
    }
    entry.succeed(taken)
}
