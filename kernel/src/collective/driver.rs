//! The two ways to run a schedule: blocking until a deadline, or as a future.

use core::future::poll_fn;
use core::pin::pin;
use core::task::{Context, Poll, Waker};

use moc_hal::{Deadline, Hal};

use super::{RECOVERY, TAG_BODY};
use crate::comm::Communicator;
use crate::config::Config;
use crate::engine::{Call, Engine, Flags, Kind, Stage};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::names::Status;
use crate::operation::{Operation, Start};

/// A condition on the engine. It sets its second argument if it has more to do at once.
type Ready<'a, C, H> = &'a mut dyn FnMut(&mut Engine<C, H>, &mut bool) -> bool;

pub(crate) trait Driver: Copy {
    const FLAGS: Flags;

    /// Waits until `ready`, or until this driver gives up.
    async fn wait<C: Config, H: Hal>(self, kernel: &Kernel<C, H>, ready: Ready<'_, C, H>);

    /// Sends one call and fills the other's buffer exactly.
    ///
    /// # Safety
    ///
    /// The buffers are valid whenever this is polled.
    #[inline]
    async unsafe fn exchange<C: Config, H: Hal>(
        self,
        comm: &Communicator<C, H>,
        mut send: Option<&Call>,
        mut receive: Option<&Call>,
    ) -> Result<(), Error> {
        let (kernel, polled) = (comm.kernel, Self::FLAGS.contains(Flags::POLLED));
        let (mut result, mut status) = (Ok(()), Status::EMPTY);
        let expected = receive.map(|call| call.buffer.len);
        if C::SHORT_WAYS && !polled {
            // SAFETY: the caller's promise.
            send = send.filter(|call| !kernel.with(|engine| unsafe { engine.send_promptly(call) }));
            // SAFETY: the caller's promise.
            let prompt = |call| unsafe { kernel.receive_soon(call, &mut status) }.result(&status);
            if let Some(ended) = receive.filter(|_| send.is_none()).and_then(prompt) {
                (result, receive) = (ended, None);
            }
        }
        let start_send: Start<C, H> =
            if polled { Engine::start_polled_send } else { Engine::start_send };
        // SAFETY: the caller's promise; a blocking driver ends the operations within one poll.
        let mut halves = unsafe {
            [
                send.map(|call| (Operation::new(kernel, start_send, call), call)),
                receive.map(|call| (Operation::new(kernel, Engine::start_receive, call), call)),
            ]
        };
        let mut ready = |engine: &mut Engine<C, H>, again: &mut bool| {
            for half in &mut halves {
                let Some((operation, call)) = half else { continue };
                if if polled { operation.attend(engine, again) } else { operation.advance(engine) }
                {
                    result = result.and(operation.finish(engine, &mut status));
                    *half = None;
                } else if !comm.is_intact(engine) || has_left(comm, engine, operation, call) {
                    result = Err(Error::NeedsRecovery);
                }
            }
            result.is_err() || halves.iter().all(Option::is_none)
        };
        if send.is_some() || receive.is_some() {
            self.wait(kernel, &mut ready).await;
        }
        match result {
            Err(Error::Truncated) => Err(Error::Counts),
            // A member that withdraws has given the collective up.
            Err(Error::Withdrawn { .. }) => Err(Error::NeedsRecovery),
            Ok(()) if halves.iter().any(Option::is_some) => Err(Error::TimedOut),
            Ok(()) if expected.is_some_and(|len| len != status.len) => Err(Error::Counts),
            result => result,
        }
    }
}

/// Whether the member that an unfinished operation waits for has gone on to recovery instead.
fn has_left<C: Config, H: Hal>(
    comm: &Communicator<C, H>,
    engine: &mut Engine<C, H>,
    operation: &Operation<'_, C, H>,
    call: &Call,
) -> bool {
    let epoch = comm.history.get().epoch;
    let recovering = |tag| tag & RECOVERY == RECOVERY && tag & TAG_BODY > epoch;
    // All that it did beforehand is visible by now, so what is still not done never will be.
    engine.has_arrival(call.peer, call.context, recovering)
        && operation.ticket().is_none_or(|ticket| match ticket.kind {
            Kind::Receive => engine.receives[ticket.index()].stage == Stage::New,
            _ => !engine.is_finished(ticket),
        })
}

impl Driver for Deadline {
    const FLAGS: Flags = Flags::empty();

    #[inline]
    async fn wait<C: Config, H: Hal>(self, kernel: &Kernel<C, H>, ready: Ready<'_, C, H>) {
        kernel.wait(self, None, &mut || kernel.with(|engine| ready(engine, &mut false)));
    }
}

/// Runs a schedule as a future.
#[derive(Clone, Copy)]
pub(crate) struct Yielding;

impl Driver for Yielding {
    const FLAGS: Flags = Flags::POLLED;

    async fn wait<C: Config, H: Hal>(self, kernel: &Kernel<C, H>, ready: Ready<'_, C, H>) {
        poll_fn(|task| kernel.poll(task, ready)).await;
    }
}

/// Runs a schedule whose driver blocks, and so ends in its first poll.
#[inline(always)]
pub(crate) fn block_on(schedule: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    match pin!(schedule).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => Err(Error::NeedsRecovery),
    }
}
