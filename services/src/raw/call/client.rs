//! A call's client.

use moc_hal::{Deadline, Fence, Interrupts};
use moc_kernel::annex::PeerAnnex;
use moc_kernel::{Config, Kernel};

use super::{NEWEST, newest, reply_at, ticket_at};
use crate::bind::Hold;
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::entry::{Binding, Entry};
use crate::error::{CallError, Error};
use crate::format::entry::STATE;
use crate::format::{Flags, Role, UNANSWERED, UNDECODED, frame};
use crate::node::Node;
use crate::room::{Bytes, Room};
use crate::wait::{Wait, block};
use crate::words::At;

/// A client's state: its last ticket, and a bit for each slot in use.
pub(in crate::raw) const ISSUED: usize = STATE;
const IN_USE: usize = STATE + 4;
/// Among those bits: a call waits for a slot.
const WANTED: u32 = 1 << 31;

/// How far a call has got.
#[derive(Default)]
pub(in crate::raw) struct State {
    posted: Option<Posted>,
    pub may_have_run: bool,
}

#[derive(Clone, Copy)]
struct Posted {
    binding: At,
    /// The server's boot.
    boot: u32,
    ticket: u32,
    slot: usize,
}

trait Calling: Wait {
    /// With no state it only looks.
    fn post(&self, at: At, state: Option<&mut State>, request: Bytes<'_>) -> Outcome;
    fn take_reply(&self, at: At, state: &mut State, room: &mut Room<'_>) -> Outcome;
    fn withdraw(&self, at: At, state: &mut State);
}

#[derive(Clone, Copy)]
pub struct Client {
    kernel: &'static dyn Calling,
    pub(crate) at: At,
}

impl Client {
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
        depth: usize,
    ) -> Result<Self, Code> {
        Self::declare_as(Role::Client, node, named, depth)
    }

    pub(in crate::raw) fn declare_as<C: Config, H: Interrupts>(
        role: Role,
        node: Node<C, H>,
        named: Named<'_>,
        depth: usize,
    ) -> Result<Self, Code> {
        let at = node.declare(named, (role, Flags::empty(), depth), 0)?;
        Ok(Self { kernel: node.kernel, at })
    }

    pub fn kernel(&self) -> &'static dyn Wait {
        self.kernel
    }

    pub fn begin(&self) -> Call<'_> {
        Call(self, State::default())
    }

    /// Fails as posting a call would.
    pub fn has_room(&self) -> Outcome {
        self.kernel.post(self.at, None, Bytes::NONE)
    }

    /// Makes a call, waits for its reply, and if that fails says whether it may have run.
    pub fn call(
        &self,
        request: Bytes<'_>,
        room: &mut Room<'_>,
        deadline: Deadline,
        may_have_run: &mut bool,
    ) -> Outcome {
        let mut call = self.begin();
        let mut answered = block(self.kernel, &deadline, || call.post(request));
        if answered.is_ok() {
            answered = self.kernel.wait(&deadline, &mut || call.take_reply(room));
        }
        call.withdraw();
        *may_have_run = call.1.may_have_run;
        answered
    }
}

/// One call, which is withdrawn if it is dropped unanswered.
pub struct Call<'a>(&'a Client, pub(in crate::raw) State);

impl Call<'_> {
    /// Leaves the request for the server, or fails with no effect.
    pub fn post(&mut self, request: Bytes<'_>) -> Outcome {
        self.0.kernel.post(self.0.at, Some(&mut self.1), request)
    }

    /// Takes the reply if it has come.
    pub fn take_reply(&mut self, room: &mut Room<'_>) -> Outcome {
        self.0.kernel.take_reply(self.0.at, &mut self.1, room)
    }

    /// Ends the call with an error.
    pub fn fail(&mut self, error: Error) -> CallError {
        self.withdraw();
        CallError { error, may_have_run: self.1.may_have_run }
    }

    pub(crate) fn withdraw(&mut self) {
        if self.1.posted.is_some() {
            self.0.kernel.withdraw(self.0.at, &mut self.1);
        }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.withdraw();
    }
}

impl<C: Config, H: Interrupts> Calling for Kernel<C, H> {
    fn post(&self, at: At, state: Option<&mut State>, request: Bytes<'_>) -> Outcome {
        let entry = Entry::new(self, at);
        if entry.is_bound() {
            post(entry, state, request)
        } else {
            bind_and_post(entry, state, request)
        }
    }

    /// Most looks find no reply. This part calls nothing and returns, so it saves no register.
    fn take_reply(&self, at: At, state: &mut State, room: &mut Room<'_>) -> Outcome {
        let (entry, posted) = (Entry::new(self, at), state.posted.ok_or(Code::EMPTY)?);
        let binding = Binding::new(entry, posted.binding);
        let (shape, peer) = binding.far_end();
        // While that boot is up, the binding is still about it.
        if peer.live_boot() != Some(posted.boot) {
            return Err(lost(peer));
        }
        let answered = reply_at(shape, binding.lengths(), posted.slot).0;
        if binding.their_word(binding.their_binding(peer), answered) != Ok(Some(posted.ticket)) {
            return Err(Code::EMPTY);
        }
        read_reply(entry, state, room)
    }

    fn withdraw(&self, at: At, state: &mut State) {
        let (entry, Some(posted)) = (Entry::new(self, at), state.posted.take()) else { return };
        let (binding, Posted { boot, ticket, slot, .. }) =
            (Binding::new(entry, posted.binding), posted);
        binding.own().set(ticket_at(slot), ticket | 1);
        // Either the server sees that, or this sees that it has taken the call.
        self.hal().fence(Fence::Full);
        // A binding that is about a later boot may have fewer slots.
        let is_untaken = binding.boot() == boot
            && binding
                .their_word(binding.their_binding_alone(), ticket_at(slot))
                .is_ok_and(|it| it != Some(ticket))
            && binding.peer().confirm(boot).is_ok();
        state.may_have_run = !is_untaken;
        release(entry, slot);
    }
}

pub(in crate::raw) fn lost<C: Config, H: Interrupts>(peer: PeerAnnex<'_, C, H>) -> Code {
    Code::lost(peer.rank(), peer.fault().unwrap_or(moc_kernel::Fault::Restarted))
}

fn bind_and_post<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    state: Option<&mut State>,
    request: Bytes<'_>,
) -> Outcome {
    entry.annex.announce();
    entry.bind(Some(|entry| match entry.own().get(IN_USE) & !WANTED {
        0 => Hold::Nothing,
        _ => Hold::Traffic,
    }))?;
    post(entry, state, request)
}

pub(in crate::raw) fn post<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    state: Option<&mut State>,
    request: Bytes<'_>,
) -> Outcome {
    let (own, binding, longest) = (entry.own(), entry.provider()?, entry.lengths().message());
    let (boot, (shape, peer)) = (binding.boot(), binding.far_end());
    if request.len() > binding.lengths().message() {
        return Err(Code::TOO_LONG);
    }
    // A request for a boot that is already gone would be in doubt for nothing.
    peer.confirm(boot)?;
    let (in_use, depth) = (own.get(IN_USE), entry.shape().depth().min(shape.depth()));
    let Some(slot) = (0..depth).find(|slot| in_use >> slot & 1 == 0) else {
        own.update(IN_USE, in_use | WANTED);
        return Err(Code::FULL);
    };
    let Some(state) = state else { return Ok(()) };
    let ticket = own.get(ISSUED).wrapping_add(2);
    own.keep(ISSUED, ticket);
    own.keep(IN_USE, in_use | 1 << slot);
    state.posted = Some(Posted { binding: binding.at, boot, ticket, slot });
    entry.body().at(slot * frame(longest)).begin_frame(request.len()).write(request);
    binding.own().publish(ticket_at(slot), ticket);
    binding.own().publish(NEWEST, newest(ticket, (in_use | 1 << slot) as u8));
    entry.trace(Some(peer.rank()), request.len(), true);
    entry.hal().ring(peer.rank().index());
    Ok(())
}

fn read_reply<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    state: &mut State,
    room: &mut Room<'_>,
) -> Outcome {
    let Posted { binding, boot, slot, .. } = state.posted.ok_or(Code::EMPTY)?;
    let binding = Binding::new(entry, binding);
    let ((shape, peer), lengths) = (binding.far_end(), binding.lengths());
    let reply = binding.their_binding(peer).at(reply_at(shape, lengths, slot).1);
    let mut read = || {
        let len = reply.get(0)?;
        let fits = reply.read_frame(len, lengths.reply(), room)?;
        peer.confirm(boot).map(|()| (len, fits))
    };
    let (len, fits) = read().map_err(|_| Code::EMPTY)?;
    (state.posted, state.may_have_run) = (None, len != UNDECODED);
    release(entry, slot);
    Err(match len {
        _ if fits => {
            entry.trace(Some(peer.rank()), len as usize, false);
            return Ok(());
        }
        UNDECODED => Code::of(Error::Malformed { peer: peer.rank() }),
        UNANSWERED => Code::of(Error::Unanswered { peer: peer.rank() }),
        _ => Code::TOO_LONG,
    })
}

fn release<C: Config, H: Interrupts>(entry: Entry<'_, C, H>, slot: usize) {
    let in_use = entry.own().get(IN_USE);
    entry.own().keep(IN_USE, in_use & !(1 << slot) & !WANTED);
    if in_use & WANTED != 0 {
        entry.hal().ring(entry.hal().rank());
    }
}
