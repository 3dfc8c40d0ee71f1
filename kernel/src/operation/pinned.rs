//! A request that lies in its owner's memory, so that no table of the kernel's limits their number.

use core::cell::UnsafeCell;

use moc_hal::Hal;

use super::{Receiving, Sending};
use crate::buffer::Buffer;
use crate::config::{Config, Peer, spills};
use crate::error::{End, Error};
use crate::kernel::Kernel;
use crate::names::{Rank, Status};
use crate::recv::{Fillable, Filter, Miss, Receive, Registered, Spilled, Target};
use crate::send::{Message, Started};
use crate::slab::RankSet;
use crate::wire::envelope::Context;

#[repr(u8)]
enum Stage<'a, C: Config, H: Hal + 'static> {
    Idle,
    Sending(Sending<'a, C, H>),
    Receiving(Receiving<'a, C, H>),
    /// A synchronous send whose message was spilled waits for word that it has been received.
    Confirming(Receiving<'a, C, H>),
    /// A spilled message that only one receive can have.
    Claimed(Claimed<'a, C, H>),
}

struct Claimed<'a, C: Config, H: Hal + 'static>(&'a Kernel<C, H>, &'a Spilled<C>);

impl<C: Config, H: Hal> Drop for Claimed<'_, C, H> {
    fn drop(&mut self) {
        // SAFETY: the message is claimed, and this was its holder.
        self.0
            .with(|engine| unsafe { engine.receives().0.spend_claimed(self.0.per_core(), self.1) });
    }
}

/// The place of one send or receive at a time. It stays where it is from a start until it is finished,
/// and dropping it there gives the request up. Its methods run no code of the user's but a release of
/// memory, so none finds another of them at work.
pub struct Pinned<'a, C: Config, H: Hal + 'static>(UnsafeCell<Stage<'a, C, H>>);

impl<C: Config, H: Hal> Default for Pinned<'_, C, H> {
    fn default() -> Self {
        Self(UnsafeCell::new(Stage::Idle))
    }
}

impl<'a, C: Config, H: Hal> Pinned<'a, C, H> {
    fn stage(&self) -> &Stage<'a, C, H> {
        // SAFETY: only `enter` changes it, whose callers keep no reference from here.
        unsafe { &*self.0.get() }
    }

    /// # Safety
    ///
    /// The kernel has let go of the last stage, and no reference to that is used again.
    unsafe fn enter(&self, stage: Stage<'a, C, H>) -> &Stage<'a, C, H> {
        // SAFETY: nothing refers to the last stage, which holds nothing to drop.
        unsafe { self.0.get().write(stage) };
        self.stage()
    }

    /// # Safety
    ///
    /// It is idle and stays where it is, and the receive's buffer is valid until it is finished.
    unsafe fn hold(&self, kernel: &'a Kernel<C, H>, op: Receive<C>) -> &Receiving<'a, C, H> {
        // SAFETY: this is idle, the receive stays here, and its buffer is valid until it is finished.
        match unsafe { self.enter(Stage::Receiving(Receiving::new(kernel, op))) } {
            Stage::Receiving(receiving) => receiving,
            // SAFETY: that stage has just been entered.
            _ => unsafe { core::hint::unreachable_unchecked() },
        }
    }

    /// Starts a send, which waits in the wait queue if a table is full. One that has ended leaves this idle, and
    /// so does a failure.
    ///
    /// # Safety
    ///
    /// It is idle and stays where it is, and the buffer is valid until it is finished.
    pub(crate) unsafe fn send(
        &self,
        kernel: &'a Kernel<C, H>,
        message: &Message<C>,
    ) -> Result<(), Error> {
        // SAFETY: this is idle, the send stays here, and its buffer is valid until it is finished.
        let stage =
            unsafe { self.enter(Stage::Sending(Sending::new(kernel, message, Ok(Started::Done)))) };
        if let Stage::Sending(sending) = stage
            && !sending.send_now()
            && sending.start()
        {
            // A task that sleeps has to make room for it.
            if H::SWITCHES_TASKS && sending.is_waiting() {
                kernel.per_core().wake_tasks();
            }
            return Ok(());
        }
        self.finish(&mut { Status::EMPTY })
    }

    /// Starts a receive. A failure leaves this idle.
    ///
    /// # Safety
    ///
    /// It is idle and stays where it is, and the receive's buffer is valid until it is finished.
    #[cfg_attr(for_speed, inline(always))]
    pub(crate) unsafe fn receive(
        &self,
        kernel: &'a Kernel<C, H>,
        op: Receive<C>,
    ) -> Result<(), Error> {
        // SAFETY: this is idle and stays, and the buffer is valid until it is finished. The receive is new,
        // and one that fails to begin has ended.
        unsafe { self.hold(kernel, op).get().begin().inspect_err(|_| _ = self.enter(Stage::Idle)) }
    }

    /// Takes the message that a probe has just found out of the matching. Its `filter` names the source.
    ///
    /// # Safety
    ///
    /// It is idle, and stays where it is until it has handed the message over.
    pub(crate) unsafe fn claim(
        &self,
        kernel: &'a Kernel<C, H>,
        filter: Filter<C>,
    ) -> Result<(), Error> {
        // SAFETY: `Claimed` spends the message once, and a view has no buffer.
        unsafe {
            let spilled = kernel.with(|engine| {
                let (receives, link) = engine.inbound(filter.named().filter(|_| spills::<C>())?);
                receives.claim_spilled(link, &filter)
            });
            let Some(spilled) = spilled else {
                return self.receive(kernel, Receive::new(filter, Buffer::EMPTY, Target::View));
            };
            self.enter(Stage::Claimed(Claimed(kernel, spilled)));
        }
        Ok(())
    }

    /// Starts the receive of the message that `holder` has claimed, and leaves that idle.
    ///
    /// # Safety
    ///
    /// This is idle and stays where it is, and the buffer is valid until it is finished. The holder has
    /// claimed a message, or is idle.
    pub unsafe fn take_over(&self, holder: &Self, buffer: Buffer) {
        let receive = |filter| Receive::new(filter, buffer, Target::Borrowed);
        // SAFETY: this is idle and stays, and the buffer is valid until it is finished. Both receives are of
        // the holder's kernel, neither is posted, and the holder has nothing left afterwards.
        unsafe {
            match holder.stage() {
                Stage::Receiving(view) => {
                    let kernel = view.kernel();
                    let op = self.hold(kernel, receive(view.op().filter())).op();
                    kernel.with(|engine| {
                        engine.receives().0.hand_over(
                            kernel.per_core(),
                            Registered::new(view.op()),
                            Registered::new(op),
                        )
                    });
                    if H::SWITCHES_TASKS {
                        kernel.per_core().wake_tasks();
                    }
                }
                &Stage::Claimed(Claimed(kernel, spilled)) => {
                    let op = self.hold(kernel, receive(spilled.filter())).op();
                    kernel.with(|engine| {
                        engine.receives().0.deliver_spilled(
                            kernel.per_core(),
                            spilled,
                            Fillable::new(op),
                        )
                    });
                }
                _ => return,
            }
            holder.enter(Stage::Idle);
        }
    }

    /// Whether finishing it would give the request's natural end. It makes no progress.
    pub fn has_ended(&self) -> bool {
        match self.stage() {
            Stage::Receiving(receiving) | Stage::Confirming(receiving) => {
                receiving.get().has_ended()
            }
            Stage::Sending(_) => self.has_send_ended(),
            _ => true,
        }
    }

    /// Whether it is a send that has an ID or waits for one.
    pub fn needs_id(&self) -> bool {
        matches!(self.stage(), Stage::Sending(_))
    }

    fn has_send_ended(&self) -> bool {
        let Stage::Sending(sending) = self.stage() else { return true };
        if !sending.is_ready() {
            return false;
        }
        let Some(tag) = spills::<C>().then(|| sending.confirmation()).flatten() else {
            return true;
        };
        let (kernel, peer) = (sending.kernel(), sending.peer());
        sending.end();
        self.await_confirmation(kernel, peer, tag)
    }

    fn await_confirmation(&self, kernel: &'a Kernel<C, H>, peer: Peer<C>, tag: u32) -> bool {
        let filter = Filter::new(Context::CONFIRMATIONS, RankSet::EMPTY, Some(peer), Some(tag));
        let op = Receive::new(filter, Buffer::EMPTY, Target::Borrowed);
        // SAFETY: the send has ended, this stays where it is, and the receive has no buffer.
        match unsafe { self.enter(Stage::Confirming(Receiving::new(kernel, op))) } {
            // An early return would first search the other posted receives.
            Stage::Confirming(receiving) => receiving.start(Miss::Other),
            _ => true,
        }
    }

    /// Asks for the request to end with no effect, if it still can. A send that was spilled just ends.
    pub fn cancel(&self) {
        self.has_ended();
        match self.stage() {
            Stage::Sending(sending) => sending.cancel(),
            Stage::Receiving(receiving) | Stage::Confirming(receiving) => receiving.get().cancel(),
            _ => {}
        }
    }

    /// [`finish`](Self::finish) for a receive that has its whole message.
    pub(crate) fn take_received(&self) -> Option<Status> {
        let Stage::Receiving(receiving) = self.stage() else { return None };
        let status = receiving.op().is_whole().then(|| receiving.op().received())?;
        // SAFETY: the receive has ended.
        unsafe { self.enter(Stage::Idle) };
        Some(status)
    }

    /// Ends the request, giving it up if need be, and leaves this idle. A receive that has consumed a
    /// message fills in `status`, with the source as a rank in the world.
    pub(crate) fn finish(&self, status: &mut Status) -> Result<(), Error> {
        let result = match self.stage() {
            Stage::Receiving(receiving) => {
                let result = receiving.get().finish();
                *status = receiving.op().status();
                result
            }
            Stage::Sending(sending) => sending.finish(),
            Stage::Confirming(receiving) => match receiving.get().end() {
                End::Cancelled => End::Done,
                End::Truncated => End::Discarded,
                end => end,
            }
            .result(Rank::of(receiving.op().peer()), 0),
            Stage::Idle | Stage::Claimed(_) => return Ok(()),
        };
        // SAFETY: the request has just ended.
        unsafe { self.enter(Stage::Idle) };
        result
    }
}
