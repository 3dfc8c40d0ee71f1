//! The general ways of the blocking send and receive, to which their early returns go on.

use core::mem::MaybeUninit;

use moc_hal::{Deadline, Hal};

use super::{Receiving, Sending};
use crate::buffer::{Buffer, ReadableBytes, WritableBytes, reload};
use crate::config::{Config, Peer};
use crate::engine::Engine;
use crate::error::End;
use crate::kernel::{Call, Check, GoOn, Kernel, Outcome};
use crate::names::Owner;
use crate::recv::{Filter, Miss, Receive, Target};
use crate::send::{Mode, Sendable, Started};
use crate::slab::RankSet;
use crate::wire::envelope::{Context, Label};

/// A send that has missed both tries at its early return, or has none.
pub(crate) fn send<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    message: &Sendable<'_, C>,
    deadline: &Deadline,
) -> End {
    // SAFETY: the buffer is borrowed, and the send stays here until it has ended.
    let sending = unsafe { Sending::new(kernel, message, Ok(Started::Done)) };
    if sending.start() {
        kernel.wait(deadline, None, &mut |_| Check::new(sending.is_ready(), false));
    }
    let end = sending.end();
    core::mem::forget(sending);
    end
}

/// [`send`] as the general way of [`Kernel::send_bytes`].
pub(crate) fn send_bytes<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    peer: Peer<C>,
    context: Context,
    tag: u32,
    data: ReadableBytes<'_>,
    call: &mut Call,
    _: Outcome,
) -> Outcome {
    let sent = kernel.send_again(peer, context, tag, data, false);
    if !sent.is_miss() {
        return sent;
    }
    let message =
        Sendable::new(data.readable(), Label { context, tag }, peer, Mode::Standard, Owner::CALLER);
    Outcome::of::<C>(send(kernel, &message, &call.deadline), peer, 0)
}

/// A new receive, from its early return to its end.
pub(crate) fn receive<C: Config, H: Hal>(
    receiving: &Receiving<'_, C, H>,
    deadline: &Deadline,
) -> End {
    let (kernel, op, mut has_slept) = (receiving.kernel(), receiving.op(), true);
    while let Err(miss) = receiving.receive_now() {
        // One that names its source would have to fail if that restarts meanwhile.
        if !(Kernel::<C, H>::DOZES
            && has_slept
            && miss == Miss::Nothing
            && op.filter().named().is_none())
        {
            receiving.run(miss, deadline);
            return receiving.get().end();
        }
        let is_idle = |engine: &mut Engine<C, H>, _| engine.is_idle_for_any(op.filter().sources());
        has_slept = kernel.doze(deadline, || op.filter().wait(), is_idle);
    }
    kernel.returns(true);
    End::Done
}

/// The general way of [`Kernel::receive_bytes`].
pub(crate) fn receive_bytes<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    peer: Peer<C>,
    context: Context,
    tag: u32,
    room: WritableBytes<'_>,
    call: &mut Call,
    mut miss: Outcome,
) -> Outcome {
    let losses = if C::RELINKS {
        MaybeUninit::new(kernel.per_core().losses.get())
    } else {
        MaybeUninit::uninit()
    };
    let mut named = Named { peer, context, tag, room, losses };

    // With nothing posted, this receive is first in order.
    while Kernel::<C, H>::DOZES && miss == Outcome::NOTHING {
        let has_slept = kernel.doze(
            &call.deadline,
            || named.filter().wait(),
            |engine, pass| engine.is_idle(kernel.per_core(), pass, reload(&named.peer)),
        );
        if !has_slept {
            return post(kernel, &mut named, call, true);
        }
        // To load these again costs less than to keep them in registers.
        let Named { peer, context, tag, room, .. } = &mut named;
        let (peer, context, tag) = (reload(peer), reload(context), reload(tag));

        miss = kernel.receive_bytes(peer, context, tag, room.reload(), GoOn::NOWHERE);
        if !miss.is_miss() {
            kernel.returns(true);
            return miss;
        }
    }
    post(kernel, &mut named, call, miss != Outcome::OTHER)
}

/// The arguments of that.
struct Named<'a, C: Config> {
    peer: Peer<C>,
    context: Context,
    tag: u32,
    room: WritableBytes<'a>,
    /// With `RELINKS`, which could hide a restart, the count of lost peers as it began.
    losses: MaybeUninit<u32>,
}

impl<C: Config> Named<'_, C> {
    fn filter(&self) -> Filter<C> {
        Filter::new(self.context, RankSet::EMPTY, Some(self.peer), Some(self.tag))
    }
}

/// The rest of that, which starts with another early return if that `may_succeed`.
#[inline(never)]
fn post<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    named: &mut Named<'_, C>,
    call: &mut Call,
    may_succeed: bool,
) -> Outcome {
    // SAFETY: `receive_bytes` alone makes a `Named`, and sets that for such a configuration.
    let losses = C::RELINKS.then(|| unsafe { named.losses.assume_init() });
    if let Some(losses) = losses.filter(|losses| *losses != kernel.per_core().losses.get())
        && let Some(fault) = kernel.with(|engine| engine.loss_since(named.peer, losses))
    {
        return Outcome::of::<C>(End::Lost(fault), named.peer, 0);
    }
    let (into, len) = named.room.parts();
    let op = Receive::new(named.filter(), Buffer::new(into, len), Target::Borrowed);
    // SAFETY: the room is borrowed, and the receive stays here until it has ended.
    let receiving = unsafe { Receiving::new(kernel, op) };
    let end = if may_succeed {
        receive(&receiving, &call.deadline)
    } else {
        receiving.run(Miss::Other, &call.deadline);
        receiving.get().end()
    };
    let len = *call.len.write(receiving.op().len());
    core::mem::forget(receiving);
    Outcome::of::<C>(end, named.peer, len as usize)
}
