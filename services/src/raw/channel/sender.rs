//! A channel's sending end.

use core::task::Context;

use moc_hal::{Deadline, Fence, Interrupts};
use moc_kernel::annex::{PeerAnnex, Unread};
use moc_kernel::{Config, Kernel};

use super::{COUNT, UNWANTED, slot_after};
use crate::bind::Hold;
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::entry::{Binding, Entry};
use crate::error::Error;
use crate::format::entry::{CURRENT, STATE};
use crate::format::{Flags, Role, binding};
use crate::node::Node;
use crate::queue::{Checks, Turn};
use crate::raw::grace;
use crate::room::Bytes;
use crate::wait::{Wait, block, is_pending, try_again};
use crate::words::At;

/// In a binding: the receiver's count at the last check.
pub(in crate::raw) const TAKEN: usize = binding::ROLE + 8;

/// A sender's state: how many slots are being filled, and above that how many are claimed and unsent.
const CLAIMS: usize = STATE;
const CLAIM: u32 = 1 << 8;
/// Two counts, and the error for a loss that no flush has told of.
const DROPPED: usize = STATE + 4;
pub(in crate::raw) const UNCONFIRMED: usize = STATE + 8;
pub(in crate::raw) const LOSS: usize = STATE + 12;
/// The grace in which a greeting's answer is waited for.
const GRACE: usize = STATE + 16;
/// A core that is running and asleep answers within this part of a second, also in an emulator.
const GRACES_PER_SECOND: u32 = 8;

/// What a send does if all of the channel's room is taken, or nobody receives it yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum WhenFull {
    /// It waits. A name that no rank offers, or a receiver that is down, is an error at once.
    Wait,
    /// It fails, with the reason.
    Refuse,
    /// It drops the new message, counts that, and succeeds.
    Drop,
}

/// What a sender's check is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::raw) enum Wish {
    Send,
    /// Room for a message, or all of the room.
    Room,
    Drained,
}

trait Sending: Wait {
    /// With no deadline it is one check, which a handler may make.
    fn put(&self, at: At, bytes: Bytes<'_>, wish: Wish, until: Option<&Deadline>) -> Outcome;
    /// A future's first check, unless other tasks go first.
    fn start(&self, at: At, bytes: Bytes<'_>) -> Outcome;
}

/// Only a channel that refuses links this.
trait Refusing {
    /// Until when to wait for the answer of a rank that has been greeted, if there is one.
    fn grace(&self, at: At) -> Option<Deadline>;
}

#[derive(Clone, Copy)]
pub struct Sender {
    kernel: &'static dyn Sending,
    pub(crate) at: At,
    pub(crate) when_full: WhenFull,
    refusing: Option<&'static dyn Refusing>,
}

impl Sender {
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
        depth: usize,
        when_full: WhenFull,
    ) -> Result<Self, Code> {
        Self::declare_as(Role::Sender, node, named, depth, when_full)
    }

    pub(in crate::raw) fn declare_as<C: Config, H: Interrupts>(
        role: Role,
        node: Node<C, H>,
        named: Named<'_>,
        depth: usize,
        when_full: WhenFull,
    ) -> Result<Self, Code> {
        let (flags, refusing) = match when_full {
            WhenFull::Wait => (Flags::WAITS, None),
            WhenFull::Refuse => (Flags::empty(), Some(node.kernel as _)),
            WhenFull::Drop => (Flags::DROPS, None),
        };
        let at = node.declare(named, (role, flags, depth), 0)?;
        Ok(Self { kernel: node.kernel, at, when_full, refusing })
    }

    pub fn kernel(&self) -> &'static dyn Wait {
        self.kernel
    }

    /// Sends, or fails with no effect.
    pub fn put(&self, bytes: Bytes<'_>) -> Outcome {
        self.kernel.put(self.at, bytes, Wish::Send, None)
    }

    /// Fails as a send would.
    pub fn has_room(&self) -> Outcome {
        self.kernel.put(self.at, Bytes::NONE, Wish::Room, None)
    }

    /// Sends by the channel's policy.
    #[inline(always)]
    pub fn send(&self, bytes: Bytes<'_>, deadline: Deadline) -> Outcome {
        if self.when_full == WhenFull::Wait {
            return self.kernel.put(self.at, bytes, Wish::Send, Some(&deadline));
        }
        self.send_unless_full(bytes, deadline)
    }

    #[inline(never)]
    fn send_unless_full(&self, bytes: Bytes<'_>, deadline: Deadline) -> Outcome {
        let mut sent = self.try_send(bytes);
        if let Some(grace) = self.grace(sent) {
            let _ = self.kernel.wait(&deadline.earlier(grace), &mut || {
                sent = self.put(bytes);
                self.grace(sent).map_or(Ok(()), |_| sent)
            });
        }
        sent
    }

    /// One poll of a send. It gives [`Code::EMPTY`] while that has not ended.
    #[inline(always)]
    pub(crate) fn poll(
        &self,
        turn: &mut Turn<'_>,
        task: &Context<'_>,
        bytes: Bytes<'_>,
    ) -> Outcome {
        if self.when_full != WhenFull::Wait {
            return self.poll_unless_full(turn, task, bytes);
        }
        let sent = turn.poll(task, (self, bytes));
        if is_pending(sent) { Err(Code::EMPTY) } else { sent }
    }

    fn poll_unless_full(
        &self,
        turn: &mut Turn<'_>,
        task: &Context<'_>,
        bytes: Bytes<'_>,
    ) -> Outcome {
        if !turn.yields() {
            let sent = self.try_send(bytes);
            // A future has no timer, so it keeps the core awake for the grace.
            if self.grace(sent).is_none() {
                return sent;
            }
        }
        task.waker().wake_by_ref();
        Err(Code::EMPTY)
    }

    /// Until when to go on trying after that result. A receiver that is running may have yet to
    /// answer this rank's greeting, and only time tells it from the remains of an earlier run.
    fn grace(&self, sent: Outcome) -> Option<Deadline> {
        self.refusing.filter(|_| sent == Err(Code::ABSENT))?.grace(self.at)
    }

    /// Sends without waiting, by the channel's policy.
    #[inline(always)]
    pub fn try_send(&self, bytes: Bytes<'_>) -> Outcome {
        self.put(bytes).or_else(|code| self.try_again(bytes, code))
    }

    #[cold]
    fn try_again(&self, bytes: Bytes<'_>, code: Code) -> Outcome {
        match try_again(self.kernel, self.at, code, &mut || self.put(bytes)) {
            Err(code) if self.when_full == WhenFull::Drop && code != Code::TOO_LONG => {
                self.kernel().add(self.at, DROPPED, 1);
                Ok(())
            }
            sent => sent,
        }
    }

    /// One check of a flush.
    #[allow(unsafe_code)]
    pub fn is_flushed(&self) -> Outcome {
        let mut drained = self.kernel.put(self.at, Bytes::NONE, Wish::Drained, None);
        // Its receiver may have just been lost.
        if drained == Err(Code::ABSENT) && self.kernel.refresh(self.at) {
            drained = self.kernel.put(self.at, Bytes::NONE, Wish::Drained, None);
        }
        // SAFETY: only an outcome is ever kept there.
        unsafe { Code::from_bits(self.kernel().swap(self.at, LOSS, 0)) }?;
        if matches!(drained, Err(Code::FULL | Code::BUSY)) { drained } else { Ok(()) }
    }

    pub fn flush(&self, deadline: Deadline) -> Outcome {
        block(self.kernel, &deadline, || self.is_flushed())
    }

    pub fn dropped(&self) -> u32 {
        self.kernel().get(self.at, DROPPED)
    }

    pub fn unconfirmed(&self) -> u32 {
        // A check counts what has been lost. It also announces, which a sender that has had a receiver has done.
        if self.kernel().get(self.at, CURRENT) != 0 {
            self.kernel.refresh(self.at);
            let _ = self.has_room();
        }
        self.kernel().get(self.at, UNCONFIRMED)
    }
}

/// The checks of a future that sends, and may wait.
impl Checks for (&Sender, Bytes<'_>) {
    const COMPETES: bool = true;

    fn act(&mut self) -> Outcome {
        self.0.put(self.1)
    }

    fn peek(&mut self) -> Outcome {
        self.0.has_room()
    }

    fn start(&mut self, _: &dyn Wait, _: At) -> Outcome {
        self.0.kernel.start(self.0.at, self.1)
    }
}

impl<C: Config, H: Interrupts> Sending for Kernel<C, H> {
    fn start(&self, at: At, bytes: Bytes<'_>) -> Outcome {
        Entry::new(self, at).may_start()?;
        self.put(at, bytes, Wish::Send, None)
    }

    #[inline(always)]
    fn put(&self, at: At, bytes: Bytes<'_>, wish: Wish, until: Option<&Deadline>) -> Outcome {
        let entry = Entry::new(self, at);
        if entry.is_bound() {
            put(entry, bytes, wish, until)
        } else {
            bind_and_put(entry, bytes, wish, until)
        }
    }
}

impl<C: Config, H: Interrupts> Refusing for Kernel<C, H> {
    fn grace(&self, at: At) -> Option<Deadline> {
        let entry = Entry::new(self, at);
        let whole = self.hal().ticks_per_second() / GRACES_PER_SECOND + 2;
        // A handler may have heard the answer since the send was tried.
        let is_greeting =
            || self.annex().peers().any(|peer| peer.is_greeted()) || !entry.is_bound();
        grace::end_of(entry.own(), GRACE, (self.hal(), whole), is_greeting)
    }
}

fn bind_and_put<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    bytes: Bytes<'_>,
    wish: Wish,
    until: Option<&Deadline>,
) -> Outcome {
    entry.own().update(GRACE, 0);
    entry.annex.announce();
    if entry.bind(Some(hold)).is_err() && !entry.last_provider().is_some_and(Binding::is_live) {
        return go_on(entry, bytes, wish, until, Code::BUSY);
    }
    put(entry, bytes, wish, until)
}

/// Says what holds the sender. If its receiver is lost, this counts what that did not take, once.
fn hold<C: Config, H: Interrupts>(entry: Entry<'_, C, H>) -> Hold {
    let (own, Some(binding)) = (entry.own(), entry.last_provider()) else { return Hold::Nothing };
    if own.get(CLAIMS) != 0 {
        return Hold::Interrupted;
    }
    let sent = binding.own().get(COUNT);
    if binding.is_live() {
        let is_drained = sent == binding.own().get(TAKEN)
            || binding.their_word(binding.their_binding_alone(), COUNT) == Ok(Some(sent));
        return if is_drained { Hold::Nothing } else { Hold::Traffic };
    }
    count_losses(entry, binding, sent);
    Hold::Nothing
}

/// Counts what the lost receiver of `binding` did not take of those up to `sent`, unless that has been done.
pub(in crate::raw) fn count_losses<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    binding: Binding<'_, C, H>,
    sent: u32,
) {
    let (own, peer) = (entry.own(), binding.peer());
    // Any other word is most unlikely to be among the few counts that were unread.
    let counts = peer.receipts().chain([binding.own().get(TAKEN)]);
    let unread =
        counts.fold(entry.shape().depth() as u32, |least, it| least.min(sent.wrapping_sub(it)));
    if unread != 0 {
        own.keep(UNCONFIRMED, own.get(UNCONFIRMED).wrapping_add(unread));
        own.keep(LOSS, Code::bits(Err(Code::of(Error::Gone { peer: peer.rank() }))));
    }
    binding.own().keep(TAKEN, sent);
}

/// It calls nothing but as its last step, and so saves no registers.
pub(in crate::raw) fn put<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    bytes: Bytes<'_>,
    wish: Wish,
    until: Option<&Deadline>,
) -> Outcome {
    let claimed = entry.hal().masked(|| claim(entry, bytes.len(), wish));
    match claimed {
        Ok(Some(claim)) => fill_and_send(entry, bytes, claim),
        Ok(None) => Ok(()),
        Err(code) => go_on(entry, bytes, wish, until, code),
    }
}

/// A binding, its rank, and a slot's place in the body. Nothing binds it anew under a claim.
type Claim<'a, C, H> = (Binding<'a, C, H>, PeerAnnex<'a, C, H>, u32);

/// Takes the next slot if the wish is to send.
fn claim<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    len: usize,
    wish: Wish,
) -> Result<Option<Claim<'_, C, H>>, Code> {
    let binding = entry.provider()?;
    if len > binding.lengths().message() {
        return Err(Code::TOO_LONG);
    }
    let (ours, peer) = (binding.own(), binding.peer());
    let (mut taken, read) =
        (ours.get(TAKEN), binding.their_word(binding.their_binding(peer), COUNT));
    let lack = match read.and_then(|read| peer.confirm(binding.boot()).map(|()| read)) {
        Ok(read) => {
            taken = read.unwrap_or(taken);
            Code::FULL
        }
        // Room that was free at the last check still is.
        Err(Unread::Busy) => Code::BUSY,
        Err(Unread::Lost) => return Err(Code::ABSENT),
    };
    let (shape, claims) = (entry.shape(), entry.own().get(CLAIMS));
    let used = ours.get(COUNT).wrapping_add(claims / CLAIM).wrapping_sub(taken);
    if used as usize >= shape.depth() {
        return Err(if used as usize == shape.depth() { lack } else { Code::IMPOSSIBLE });
    }
    if wish != Wish::Send {
        ours.update(TAKEN, taken);
        return if wish == Wish::Drained && used != 0 { Err(lack) } else { Ok(None) };
    }
    let slot = ours.get(binding::SLOT);
    ours.keep(TAKEN, taken);
    ours.keep(binding::SLOT, slot_after(slot, shape, entry.lengths()));
    entry.own().keep(CLAIMS, claims + CLAIM + 1);
    Ok(Some((binding, peer, slot)))
}

fn fill_and_send<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    bytes: Bytes<'_>,
    (binding, peer, slot): Claim<'_, C, H>,
) -> Outcome {
    let (hal, own) = (entry.hal(), entry.own());
    entry.body().at(slot as usize).begin_frame(bytes.len()).write(bytes);
    let sent = hal.masked(|| {
        let (mut claims, mut sent) = (own.get(CLAIMS) - 1, binding.own().get(COUNT));
        // The last to finish sends all that was claimed meanwhile.
        if claims.is_multiple_of(CLAIM) {
            (sent, claims) = (sent.wrapping_add(claims / CLAIM), 0);
            binding.own().publish(COUNT, sent);
        }
        own.keep(CLAIMS, claims);
        sent
    });
    entry.trace(Some(peer.rank()), bytes.len(), true);
    hal.ring(peer.rank().index());
    entry.succeed(sent)
}

/// Goes on after a check that has failed with `code`.
fn go_on<C: Config, H: Interrupts>(
    entry: Entry<'_, C, H>,
    bytes: Bytes<'_>,
    wish: Wish,
    until: Option<&Deadline>,
    mut code: Code,
) -> Outcome {
    let (kernel, at) = (entry.annex.kernel(), entry.own().place());
    let waits = wish == Wish::Drained || entry.shape().has(Flags::WAITS);
    match (entry.last_provider(), code) {
        (Some(binding), Code::IMPOSSIBLE) => code = binding.peer().blame(binding.boot()).into(),
        (Some(binding), Code::FULL) if waits && binding.own().get(UNWANTED) != 0 => {
            binding.own().set(UNWANTED, 0);
            // Either the next check sees the room, or the receiver sees the wish for a ring.
            entry.hal().fence(Fence::Full);
            return put(entry, bytes, wish, until);
        }
        _ => {}
    }
    match until {
        Some(deadline) if code.may_pass() => {
            kernel.wait(deadline, &mut move || kernel.put(at, bytes, wish, None))
        }
        _ => Err(code),
    }
}
