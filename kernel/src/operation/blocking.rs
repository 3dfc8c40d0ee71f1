//! The general ways of the blocking send and receive, to which their early returns go on.

use moc_hal::{Deadline, Hal};

use super::{Receiving, Sending};
use crate::buffer::Buffer;
use crate::config::{Config, Peer};
use crate::error::Error;
use crate::kernel::{Call, Kernel, Look, Outcome};
use crate::names::Owner;
use crate::recv::{Filter, Miss, Receive, Target};
use crate::send::{Message, Mode, Started};
use crate::slab::RankSet;
use crate::wire::envelope::{Context, Label};

/// A send that has missed its early return, or has none.
///
/// # Safety
///
/// The buffer is valid.
#[inline(never)]
pub(crate) unsafe fn send<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    message: &Message<C>,
    deadline: &Deadline,
) -> Result<(), Error> {
    // SAFETY: the buffer is valid, and the send stays here.
    let sending = unsafe {
        match kernel.start_send(message) {
            Ok(Started::Done) => return Ok(()),
            started => Sending::new(kernel, message, started),
        }
    };
    if sending.enlist() {
        kernel.wait(deadline, None, &mut |_| Look::new(sending.is_ready(), false));
    }
    sending.finish()
}

/// [`send`] as the general way of [`Kernel::send_bytes`].
///
/// # Safety
///
/// The bytes and the call are valid.
#[allow(clippy::too_many_arguments, reason = "they travel in registers")]
pub(crate) unsafe fn send_bytes<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    peer: Peer<C>,
    context: Context,
    tag: u32,
    data: *mut u8,
    len: usize,
    call: *mut Call,
    _: Outcome,
) -> Outcome {
    let (buffer, label) = (Buffer::new(data, len), Label { context, tag });
    let message = Message { buffer, label, peer, mode: Mode::Standard, owner: Owner::CALLER };
    // SAFETY: the bytes and the call are valid.
    unsafe { (*call).end(send(kernel, &message, &(*call).deadline).map(|()| 0)) }
}

/// A new receive, from its early return to its end.
#[inline(never)]
pub(crate) fn receive<C: Config, H: Hal>(
    receiving: &Receiving<'_, C, H>,
    deadline: &Deadline,
) -> Result<(), Error> {
    let (kernel, op) = (receiving.kernel(), receiving.op());
    // SAFETY: it is unmatched and this kernel's, and its buffer is valid while it lasts.
    let receive = || unsafe { kernel.receive_now(op) };
    let Err(mut miss) = receive() else { return Ok(()) };
    // One that names its source would have to fail if that restarts meanwhile.
    if Kernel::<C, H>::DOZES && miss == Miss::Nothing && op.filter().named().is_none() {
        let sources = op.filter().sources();
        let again = || match receive() {
            Ok(()) => Outcome::done(0),
            Err(Miss::Nothing) => Outcome::NOTHING,
            Err(Miss::Other) => Outcome::OTHER,
        };
        if kernel.doze(deadline, || op.filter().wait(), || sources.iter(), again) != Outcome::OTHER
        {
            return Ok(());
        }
        miss = Miss::Other;
    }
    receiving.run(miss, deadline);
    receiving.get().finish()
}

/// The general way of [`Kernel::receive_bytes`].
///
/// # Safety
///
/// The room is valid for writes, and so is the call.
#[allow(clippy::too_many_arguments, reason = "they travel in registers")]
pub(crate) unsafe fn receive_bytes<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    peer: Peer<C>,
    context: Context,
    tag: u32,
    into: *mut u8,
    room: usize,
    call: *mut Call,
    miss: Outcome,
) -> Outcome {
    let filter = || Filter::<C>::new(context, RankSet::EMPTY, Some(peer), Some(tag));
    // SAFETY: the room and the call are valid. With nothing posted, this receive is first in line.
    unsafe {
        if Kernel::<C, H>::DOZES && miss == Outcome::NOTHING {
            (*call).losses.write(kernel.port().losses.get());
            let outcome = kernel.doze(
                &(*call).deadline,
                || filter().wait(),
                #[inline(always)]
                || core::iter::once(peer),
                #[inline(always)]
                || kernel.receive_bytes(peer, context, tag, into, room, call, None),
            );
            if outcome != Outcome::OTHER {
                return outcome;
            }
            return post(kernel, peer, context, tag, into, room, &mut *call, true);
        }
        post(kernel, peer, context, tag, into, room, &mut *call, false)
    }
}

/// The rest of that. A receive that `has_dozed` fails if its peer has been lost meanwhile.
#[inline(never)]
#[allow(clippy::too_many_arguments, reason = "they travel in registers")]
unsafe fn post<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    peer: Peer<C>,
    context: Context,
    tag: u32,
    into: *mut u8,
    room: usize,
    call: &mut Call,
    has_dozed: bool,
) -> Outcome {
    // SAFETY: a doze has set the count.
    if has_dozed
        && let losses = unsafe { call.losses.assume_init() }
        && losses != kernel.port().losses.get()
        && let Err(error) = kernel.with(|engine| engine.health_since(peer, losses))
    {
        return call.end(Err(error));
    }
    let filter = Filter::new(context, RankSet::EMPTY, Some(peer), Some(tag));
    // SAFETY: the room is valid for writes, and the receive stays here.
    let receiving = unsafe {
        Receiving::new(kernel, Receive::new(filter, Buffer::new(into, room), Target::Borrowed))
    };
    let result = receive(&receiving, &call.deadline);
    let len = call.status.write(receiving.op().received()).len;
    core::mem::forget(receiving);
    call.end(result.map(|()| len))
}

/// Why a blocking  call has had an `outcome` that is no length.
///
/// # Safety
///
/// That is the outcome of this `call`.
#[cold]
#[inline(never)]
pub(crate) unsafe fn failure<C: Config, H: Hal>(
    kernel: &Kernel<C, H>,
    outcome: Outcome,
    call: &Call,
) -> Error {
    // SAFETY: any other outcome that ends a call is that of a general way, which has set it.
    let error = outcome.loss().map_or_else(
        || unsafe { call.error.assume_init() },
        |(peer, fault)| Error::lost(peer, fault),
    );
    kernel.leave();
    error
}
