//! The two ways to run a schedule: blocking until a deadline, or as a future.

use core::future::poll_fn;
use core::pin::pin;
use core::task::{Context, Poll, Waker};

use moc_hal::{Deadline, Hal};

use super::{RECOVERY, Run, TAG_BODY};
use crate::buffer::Buffer;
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

    /// See [`Run::exchange`].
    ///
    /// # Safety
    ///
    /// The buffers are valid now, and whenever the future is polled.
    unsafe fn exchange<C: Config, H: Hal>(
        run: &Run<'_, C, H, Self>,
        send: Half,
        receive: Half,
    ) -> impl Future<Output = Result<(), Error>>;
}

/// A member and a buffer, if that half of an exchange is wanted.
pub(super) type Half = Option<(usize, Buffer)>;

/// The result of an exchange, given how it ended and how many bytes came of those `expected`.
#[inline(always)]
fn judge(result: Result<(), Error>, expected: Half, came: usize) -> Result<(), Error> {
    match result {
        Err(Error::Truncated) => Err(Error::Counts),
        // A member that withdraws has given the collective up.
        Err(Error::Withdrawn { .. }) => Err(Error::NeedsRecovery),
        Ok(()) if expected.is_some_and(|(_, buffer)| buffer.len != came) => Err(Error::Counts),
        result => result,
    }
}

impl<C: Config, H: Hal, D: Driver> Run<'_, C, H, D> {
    /// An exchange by the general way.
    ///
    /// # Safety
    ///
    /// The buffers are valid whenever this is polled.
    async unsafe fn exchange_requests(&self, send: Half, receive: Half) -> Result<(), Error> {
        if !self.comm.history.get().linked {
            self.link().await?;
        }
        let (comm, kernel, polled) =
            (self.comm, self.comm.kernel, D::FLAGS.contains(Flags::POLLED));
        let (outgoing, incoming) =
            (send.map(|half| self.call(half)), receive.map(|half| self.call(half)));
        let (mut result, mut status) = (Ok(()), Status::EMPTY);
        let start_send: Start<C, H> =
            if polled { Engine::start_polled_send } else { Engine::start_send };
        // SAFETY: the caller's promise; a blocking driver ends the operations within one poll.
        let mut halves = unsafe {
            [
                outgoing.as_ref().map(|call| (Operation::new(kernel, start_send, call), call)),
                incoming
                    .as_ref()
                    .map(|call| (Operation::new(kernel, Engine::start_receive, call), call)),
            ]
        };
        let mut ready = |engine: &mut Engine<C, H>, again: &mut bool| {
            for half in &mut halves {
                let Some((operation, call)) = half else { continue };
                if if polled {
                    operation.attend(engine, again)
                } else {
                    operation.look(engine, again)
                } {
                    result = result.and(operation.finish(engine, &mut status));
                    *half = None;
                } else if !comm.is_intact(engine) || has_left(comm, engine, operation, call) {
                    result = Err(Error::NeedsRecovery);
                }
            }
            result.is_err() || halves.iter().all(Option::is_none)
        };
        self.driver.wait(kernel, &mut ready).await;
        let in_time =
            if halves.iter().any(Option::is_some) { Err(Error::TimedOut) } else { Ok(()) };
        judge(result.and(in_time), receive, status.len)
    }
}

impl<C: Config, H: Hal> Run<'_, C, H, Deadline> {
    /// A blocking exchange, by the cheap ways if they are open.
    #[inline(never)]
    unsafe fn exchange_now(&self, mut send: Half, receive: Half) -> Result<(), Error> {
        let kernel = self.comm.kernel;
        // SAFETY: the caller's promise.
        unsafe {
            if C::SHORT_WAYS && self.comm.history.get().linked {
                send = send.filter(|half| !kernel.send_soon(&self.call(*half)));
                if send.is_none() {
                    let (Some(half), mut status) = (receive, Status::EMPTY) else { return Ok(()) };
                    let prompt = kernel.receive_soon(&self.call(half), &mut status);
                    if let Some(ended) = prompt.result(&status) {
                        return judge(ended, receive, status.len);
                    }
                }
            }
            self.exchange_slowly(send, receive)
        }
    }

    #[inline(never)]
    unsafe fn exchange_slowly(&self, send: Half, receive: Half) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        block_on(unsafe { self.exchange_requests(send, receive) })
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
        kernel.wait_on(self, ready);
    }

    #[inline(always)]
    unsafe fn exchange<C: Config, H: Hal>(
        run: &Run<'_, C, H, Self>,
        send: Half,
        receive: Half,
    ) -> impl Future<Output = Result<(), Error>> {
        // SAFETY: the caller's promise.
        let result = unsafe { run.exchange_now(send, receive) };
        poll_fn(move |_| Poll::Ready(result))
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

    unsafe fn exchange<C: Config, H: Hal>(
        run: &Run<'_, C, H, Self>,
        send: Half,
        receive: Half,
    ) -> impl Future<Output = Result<(), Error>> {
        // SAFETY: the caller's promise.
        unsafe { run.exchange_requests(send, receive) }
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
