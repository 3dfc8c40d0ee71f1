//! A call's server.

use moc_hal::{Deadline, Fence, Interrupts};
use moc_kernel::annex::Unread;
use moc_kernel::{Config, Kernel, Rank};

use super::{NEWEST, reply_at, ticket_at};
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::entry::{Binding, Entry};
use crate::error::Error;
use crate::format::{Flags, Role, UNANSWERED, UNDECODED, frame};
use crate::node::Node;
use crate::room::{Bytes, Room};
use crate::wait::{Wait, block};
use crate::words::At;

/// Names a call that a server has taken.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Ticket {
    /// The client's boot.
    pub(in crate::raw) boot: u32,
    number: u32,
    /// Its rank, its slot, and whether it was taken after a `select` had found a call. A word moves
    /// through a register, where bytes would take a call of `memcpy`.
    place: u32,
}

impl Ticket {
    /// One that names no call.
    ///
    /// # Safety
    ///
    /// It, and all that is copied or taken from it, goes only to the ends of one kernel. They do not check
    /// the rank that it keeps.
    #[allow(unsafe_code)]
    pub unsafe fn new() -> Self {
        Self { boot: 0, number: 0, place: 0 }
    }

    pub fn peer(&self) -> Rank {
        Rank::new(self.place as u8)
    }

    fn slot(&self) -> usize {
        usize::from((self.place >> 8) as u8)
    }

    fn was_promised(&self) -> bool {
        self.place >> 16 != 0
    }
}

trait Serving: Wait {
    /// With no room it only looks.
    fn take(&self, at: At, room: Option<&mut Room<'_>>, ticket: &mut Ticket) -> Outcome;
    /// In place of the length of a reply that is empty, it sends `if_empty`.
    fn answer(&self, at: At, ticket: &Ticket, reply: Bytes<'_>, if_empty: u32) -> Outcome;
    fn has_passed(&self, deadline: Deadline) -> bool;
}

#[derive(Clone, Copy)]
pub struct Server {
    kernel: &'static dyn Serving,
    pub(crate) at: At,
}

impl Server {
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
        depth: usize,
        longest_reply: usize,
    ) -> Result<Self, Code> {
        Self::declare_as(Role::Server, node, named, depth, longest_reply)
    }

    pub(in crate::raw) fn declare_as<C: Config, H: Interrupts>(
        role: Role,
        node: Node<C, H>,
        named: Named<'_>,
        depth: usize,
        longest_reply: usize,
    ) -> Result<Self, Code> {
        let at = node.declare(named, (role, Flags::empty(), depth), longest_reply)?;
        Ok(Self { kernel: node.kernel, at })
    }

    pub fn kernel(&self) -> &'static dyn Wait {
        self.kernel
    }

    pub fn has_passed(&self, deadline: Deadline) -> bool {
        self.kernel.has_passed(deadline)
    }

    /// Fails as a take would.
    pub fn has_call(&self) -> Outcome {
        // SAFETY: it goes only to this server.
        #[allow(unsafe_code)]
        let mut ticket = unsafe { Ticket::new() };
        self.kernel.take(self.at, None, &mut ticket)
    }

    /// Takes the next call, from the ranks in turn, into room for the longest request.
    pub fn take(&self, room: &mut Room<'_>, ticket: &mut Ticket) -> Outcome {
        self.kernel.take(self.at, Some(room), ticket)
    }

    /// The same, but it waits for one.
    #[inline(always)]
    pub fn next(&self, room: &mut Room<'_>, ticket: &mut Ticket, deadline: &Deadline) -> Outcome {
        block(self.kernel, deadline, move || self.take(room, ticket))
    }

    /// Answers a call, unless its client has restarted or has had another one taken in that slot.
    /// A reply that is too long counts as none.
    pub fn reply(&self, ticket: &Ticket, reply: Bytes<'_>) -> Outcome {
        self.kernel.answer(self.at, ticket, reply, 0)
    }

    /// Says that the request could not be decoded, so the call has not run. It gives the take's result.
    pub fn refuse(&self, ticket: &Ticket) -> Code {
        let _ = self.kernel.answer(self.at, ticket, Bytes::NONE, UNDECODED);
        // Other calls have had their ring.
        self.kernel.wake_tasks();
        if ticket.was_promised() {
            Code::of(Error::Gone { peer: ticket.peer() })
        } else {
            Code::EMPTY
        }
    }

    /// Says that there will be no reply.
    pub fn abandon(&self, ticket: &Ticket) {
        let _ = self.kernel.answer(self.at, ticket, Bytes::NONE, UNANSWERED);
    }
}

impl<C: Config, H: Interrupts> Serving for Kernel<C, H> {
    /// Most looks find nothing. This part calls nothing and returns, so it saves no register.
    fn take(&self, at: At, room: Option<&mut Room<'_>>, ticket: &mut Ticket) -> Outcome {
        let entry = Entry::new(self, at);
        if !entry.is_bound() {
            return bind_and_take(entry, room, ticket);
        }
        match entry.find_news(NEWEST) {
            None => entry.keep_promise(room.is_some()).and(Err(Code::EMPTY)),
            Some((binding, Ok(newest))) => take_from(entry, room, ticket, binding, newest.theirs),
            Some((binding, Err(unread))) => entry.pass_over(binding, unread),
        }
    }

    fn answer(&self, at: At, ticket: &Ticket, reply: Bytes<'_>, if_empty: u32) -> Outcome {
        let entry = Entry::new(self, at);
        let (shape, lengths, slot) = (entry.shape(), entry.lengths(), ticket.slot());
        // A ticket has the rank of a binding.
        let binding = entry.binding(entry.binding_offset(ticket.peer().index()));
        let (reply, if_empty, result) = match reply.len() > lengths.reply() {
            true => (Bytes::NONE, UNANSWERED, Err(Code::TOO_LONG)),
            false => (reply, if_empty, Ok(())),
        };
        // A program in C can pass the ticket of another server.
        if slot < shape.depth()
            && binding.boot() == ticket.boot
            && binding.own().get(ticket_at(slot)) == ticket.number
        {
            let (answered, frame) = reply_at(shape, lengths, slot);
            binding.own().set(frame, reply.len() as u32 | if_empty);
            binding.own().at(frame + 4).write(reply);
            binding.own().publish(answered, ticket.number);
            entry.trace(Some(ticket.peer()), reply.len(), true);
            self.hal().ring(ticket.peer().index());
        }
        result
    }

    fn has_passed(&self, deadline: Deadline) -> bool {
        deadline.has_passed(self.hal())
    }
}

#[cold]
fn bind_and_take<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    room: Option<&mut Room<'_>>,
    ticket: &mut Ticket,
) -> Outcome {
    entry.bind(None)?;
    entry.annex.kernel().take(entry.own().place(), room, ticket)
}

#[inline(never)]
pub(in crate::raw) fn take_from<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    room: Option<&mut Room<'_>>,
    ticket: &mut Ticket,
    binding: At,
    newest: u32,
) -> Outcome {
    match take_oldest(entry, room, ticket, Binding::new(entry, binding), newest) {
        Ok(()) => entry.succeed(newest >> 9),
        Err(why) => entry.pass_over(binding, why),
    }
}

/// Takes the oldest call of a client whose [`NEWEST`] is `newest`, if one waits.
fn take_oldest<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    room: Option<&mut Room<'_>>,
    ticket: &mut Ticket,
    binding: Binding<'_, C, H>,
    newest: u32,
) -> Result<(), Unread> {
    let ((shape, peer), ours, boot) = (binding.far_end(), binding.own(), binding.boot());
    let theirs = binding.their_binding(peer);
    let (mut number, mut slot, mut waiting) = (0, 0, 0);
    let depth = entry.shape().depth().min(shape.depth());
    let (mut in_use, mut index) = (newest >> 1 & !(u32::MAX << depth), 0);
    while in_use != 0 {
        let found = theirs.glance(ticket_at(index))?;
        if found & 1 == 0 && found != ours.get(ticket_at(index)) {
            if waiting == 0 || (found.wrapping_sub(number) as i32) < 0 {
                (number, slot) = (found, index);
            }
            waiting += 1;
        }
        (in_use, index) = (in_use >> 1, index + 1);
    }
    if waiting <= usize::from(room.is_some()) {
        ours.keep(NEWEST, newest);
    }
    if waiting == 0 {
        return Err(Unread::Lost);
    }
    let Some(room) = room else {
        return peer.confirm(boot).map(|()| entry.note_sighting(peer.rank()));
    };
    let place = (peer.rank().index() | slot << 8 | usize::from(entry.is_promised()) << 16) as u32;
    *ticket = Ticket { boot, number, place };
    ours.set(ticket_at(slot), number);
    // Either the client sees that, or this sees that it has withdrawn the call.
    entry.hal().fence(Fence::Full);
    let longest = binding.lengths().message();
    let request = binding.their_body(peer).at(slot * frame(longest));
    let len = request.get(0)?;
    let fits = request.read_frame(len, longest, room)?;
    if theirs.get(ticket_at(slot))? != number {
        return Err(Unread::Lost);
    }
    peer.confirm(boot)?;
    if !fits {
        return Err(peer.blame(boot));
    }
    entry.trace(Some(peer.rank()), len as usize, false);
    entry.end_promise();
    entry.pass_turn(binding);
    Ok(())
}
