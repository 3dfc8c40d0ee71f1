//! The ways to run a schedule: blocking until a deadline, or as a future.

use core::cell::Cell;
use core::future::poll_fn;
use core::ops::Range;
use core::pin::pin;
use core::task::{Context, Poll, Waker};

use moc_hal::{Deadline, Hal};

use super::Run;
use super::leave::Parting;
use crate::buffer::{Buffer, Readable};
use crate::config::Config;
use crate::error::Error;
use crate::kernel::{Age, Check, Kernel, Moment};
use crate::names::{Owner, Rank};
use crate::operation::{Operation, Receiving, Sending};
use crate::recv::{Filter, Miss, Receive, State, Target};
use crate::send::{Loan, Mode, Sendable, Started};

/// A member and a buffer, if that half of an exchange is wanted.
pub type Half = Option<(usize, Buffer)>;

/// The half of an exchange that is sent. Holding one proves that its buffer may be read now and whenever
/// the exchange is polled, and with [`Stepped`] until the exchange has ended or is dropped.
pub(crate) struct ToSend(Half);

/// The half that is received. Holding one proves that its buffer may be written for as long.
pub(crate) struct ToFill(Half);

impl ToSend {
    /// # Safety
    ///
    /// The buffer is as the type says, for the exchange that this is given to.
    pub(super) unsafe fn new(half: Half) -> Self {
        Self(half)
    }
}

impl ToFill {
    /// # Safety
    ///
    /// The buffer is as the type says, for the exchange that this is given to.
    pub(super) unsafe fn new(half: Half) -> Self {
        Self(half)
    }
}

/// A way to run a schedule: a [`Deadline`], or [`Stepped`].
pub trait Drives: Driver {}

impl Drives for Deadline {}
impl Drives for Stepped {}

pub(crate) trait Driver: Copy {
    /// Whether nothing else uses the kernel before the schedule has ended, unless tasks switch.
    const BLOCKS: bool = false;
    const MODE: Mode;
    const TARGET: Target;

    /// Waits until a check is ready, or until this driver gives up.
    async fn wait<C: Config, H: Hal>(
        self,
        kernel: &Kernel<C, H>,
        check: &mut dyn FnMut(Moment) -> Check,
    );

    /// See [`Run::exchange`].
    fn exchange<C: Config, H: Hal>(
        run: &Run<'_, C, H, Self>,
        send: ToSend,
        receive: ToFill,
    ) -> impl Future<Output = Result<(), Error>> {
        exchange_later(run, send, receive)
    }
}

/// One send and one receive of a schedule, under way together.
struct Exchange<'a, C: Config, H: Hal + 'static, D> {
    run: &'a Run<'a, C, H, D>,
    /// Nothing is kept of a send that has ended as it started.
    sending: Option<Sending<'a, C, H>>,
    receiving: Option<Receiving<'a, C, H>>,
    /// The bytes that must come.
    expected: usize,
    /// Why a member has left before its half had ended. It may still end a send, by dropping its message.
    parting: Cell<Option<Parting>>,
}

impl<'a, C: Config, H: Hal, D: Driver> Exchange<'a, C, H, D> {
    fn new(run: &'a Run<'a, C, H, D>) -> Self {
        Self { run, sending: None, receiving: None, expected: 0, parting: Cell::new(None) }
    }

    /// # Safety
    ///
    /// The buffers are valid as the driver's mode and `target` say, and this does not move from now on.
    #[inline(always)]
    unsafe fn start(&mut self, send: Half, receive: Half, target: Target) -> Result<(), Error> {
        let (kernel, group, label) =
            (self.run.round.comm.kernel(), self.run.group, self.run.round.label());
        let peer = |rank: usize| group.peer(Rank::new(rank as u8));
        // A restart may have been acknowledged since the last exchange, and the new boot is no member.
        if (C::RELINKS || !D::BLOCKS) && !self.run.round.comm.is_intact() {
            return Err(Error::NeedsRecovery);
        }
        // SAFETY: the buffers are valid as the mode and the target say, and both halves stay here.
        unsafe {
            if let Some((to, buffer)) = send {
                let message =
                    Sendable::new(Readable::new(buffer), label, peer(to)?, D::MODE, Owner::CALLER);
                match kernel.send(Loan::new(&message)) {
                    Ok(Started::Done) => {}
                    started => {
                        _ = self.sending.insert(Sending::new(kernel, &message, started)).enlist()
                    }
                }
            }
            if let Some((from, buffer)) = receive {
                let filter =
                    Filter::new(label.context, group.set(), Some(peer(from)?), Some(label.tag));
                self.expected = buffer.len();
                self.receiving = Some(Receiving::new(kernel, Receive::new(filter, buffer, target)));
            }
        }
        Ok(())
    }

    /// Moves both halves along. It is ready once they have ended, one has failed, or the rest cannot end.
    fn check(&self, moment: Moment) -> Check {
        let sent = self.sending.as_ref().map_or(Check::Ready, |half| half.check(moment));
        let received =
            self.receiving.as_ref().map_or(Check::Ready, |half| half.get().check(moment));
        match sent.and(received) {
            Check::Ready => Check::Ready,
            _ if moment == Moment::Served && self.has_failed() => Check::Ready,
            check => check,
        }
    }

    /// Whether it has a [`failure`](Self::failure). The usual wait is for a receive alone, and the pass
    /// has taken in all from its source.
    fn has_failed(&self) -> bool {
        let history = self.run.round.comm.history();
        let is_usual = match (&self.sending, &self.receiving, self.run.witness.get()) {
            (None, Some(half), None) if history.is_sound() => half.kernel().with(|engine| {
                engine.losses() == history.losses_seen()
                    && !engine.receives().0.may_have_unmatched(half.op().peer())
            }),
            _ => false,
        };
        !is_usual && self.failure().is_some()
    }

    /// Why an exchange of which a half is unfinished cannot succeed, if it cannot.
    fn failure(&self) -> Option<Error> {
        let (sending, receive) =
            (self.sending.as_ref(), self.receiving.as_ref().map(Receiving::op));
        let ended = sending.and_then(Sending::failure).or_else(|| receive?.result()?.err());
        // All that a member did before it left is visible by now, so what is not done never will be.
        let round = &self.run.round;
        let parting = || {
            let sent =
                || sending.and_then(|it| round.parting(it.peer()).filter(|_| !it.is_ready()));
            let received = || {
                let op = receive.filter(|op| op.is_unmatched())?;
                round.parting(op.peer()).filter(|_| op.is_unmatched())
            };
            sent()
                .or_else(received)
                .or_else(|| round.parting(self.run.group.peer(self.run.witness.get()?).ok()?))
        };
        ended.or_else(|| {
            self.parting.update(|was| was.or_else(parting));
            match (round.comm.is_intact(), self.parting.get()) {
                (true, None) => None,
                (true, Some(Parting::Counts)) => Some(Error::Counts),
                _ => Some(Error::NeedsRecovery),
            }
        })
    }

    /// How it has ended. Dropping it then gives up what has not.
    fn result(&self) -> Result<(), Error> {
        let receive = self.receiving.as_ref().map(Receiving::op);
        let result = if self.sending.as_ref().is_none_or(Sending::is_ready)
            && receive.is_none_or(Receive::has_ended)
        {
            let sent = self.sending.as_ref().map_or(Ok(()), Sending::finish);
            sent.and(self.receiving.as_ref().map_or(Ok(()), |half| half.get().finish()))
        } else {
            Err(self.failure().unwrap_or(Error::TimedOut))
        };
        match result {
            Ok(()) if receive.is_none_or(|op| op.status().len == self.expected) => Ok(()),
            failed => {
                Err(self.run.round.leave(failed.map_or_else(for_collective, |()| Error::Counts)))
            }
        }
    }
}

/// What the failure of one of its messages means for a collective.
fn for_collective(error: Error) -> Error {
    match error {
        Error::Truncated => Error::Counts,
        // A member that withdraws or discards has given the collective up.
        Error::Withdrawn { .. } | Error::Discarded { .. } => Error::NeedsRecovery,
        error => error,
    }
}

/// One message of a schedule, read in parts from where it lies, so that it needs no room of its own.
pub(super) struct Inflow<'a, C: Config, H: Hal + 'static, D>(Exchange<'a, C, H, D>);

impl<'a, C: Config, H: Hal, D: Driver> Inflow<'a, C, H, D> {
    pub fn new(run: &'a Run<'a, C, H, D>) -> Self {
        Self(Exchange::new(run))
    }

    /// Waits for the message of a member, which must have `len` bytes.
    ///
    /// # Safety
    ///
    /// It is called once, and this does not move from now on.
    pub async unsafe fn open(&mut self, from: usize, len: usize) -> Result<(), Error> {
        if !self.0.run.round.comm.history().is_linked() {
            self.0.run.link().await?;
        }
        // SAFETY: a view has no buffer until it is aimed, and this stays where it is.
        unsafe { self.0.start(None, Some((from, Buffer::EMPTY)), Target::View) }?;
        self.go_on().await?;
        if self.0.receiving.as_ref().is_some_and(|half| half.op().len() as usize != len) {
            self.consume();
            return Err(Error::Counts);
        }
        Ok(())
    }

    /// Fetches the `bytes` of the message to `into`. With the last of them the message is consumed.
    ///
    /// # Safety
    ///
    /// It is open, and its message holds those bytes. Any progress may write to `into` until this
    /// has succeeded or is dropped, so a future's borrowed buffer will not do.
    pub async unsafe fn read(&self, bytes: Range<usize>, into: *mut u8) -> Result<(), Error> {
        let Some(half) = &self.0.receiving else { return Err(Error::Counts) };

        let part = Some((bytes.start as u32, into, bytes.len() as u32));
        self.0.run.offer_turn();
        // SAFETY: it is a view, and `into` may be written until it is ready or dropped.
        unsafe { half.aim(part) };
        self.go_on().await?;
        if bytes.end == half.op().len() as usize {
            self.consume();
        }
        Ok(())
    }

    /// Waits until the view has all that it has asked for.
    async fn go_on(&self) -> Result<(), Error> {
        let Self(exchange) = self;
        let Some(half) = &exchange.receiving else { return Err(Error::Counts) };
        if !half.op().is_ready() && !half.start(Miss::Other) {
            exchange.run.driver.wait(half.kernel(), &mut |moment| exchange.check(moment)).await;
        }
        match half.op().state() {
            State::Viewing => Ok(()),
            _ => Err(exchange.failure().map_or(Error::TimedOut, for_collective)),
        }
    }

    fn consume(&self) {
        if let Some(half) = &self.0.receiving {
            half.consume_view();
        }
    }
}

impl Driver for Deadline {
    const BLOCKS: bool = true;
    const MODE: Mode = Mode::Standard;
    const TARGET: Target = Target::Borrowed;

    async fn wait<C: Config, H: Hal>(
        self,
        kernel: &Kernel<C, H>,
        check: &mut dyn FnMut(Moment) -> Check,
    ) {
        kernel.wait_until(self, None, &mut || check(Moment::Served) == Check::Ready);
    }

    fn exchange<C: Config, H: Hal>(
        run: &Run<'_, C, H, Self>,
        send: ToSend,
        receive: ToFill,
    ) -> impl Future<Output = Result<(), Error>> {
        let result = exchange_now(run, send, receive);
        poll_fn(move |_| Poll::Ready(result))
    }
}

fn exchange_now<C: Config, H: Hal>(
    run: &Run<'_, C, H, Deadline>,
    send: ToSend,
    receive: ToFill,
) -> Result<(), Error> {
    fn link<C: Config, H: Hal>(run: &Run<'_, C, H, Deadline>) -> Result<(), Error> {
        block_on(run.link())
    }
    // Exchanges that all end at once would never let another task in.
    run.round.comm.kernel().offer_turn();
    if !run.round.comm.history().is_linked() {
        link(run)?;
    }
    let mut exchange = Exchange::new(run);
    // SAFETY: the halves prove their buffers valid, and the exchange stays here until its drop.
    unsafe { exchange.start(send.0, receive.0, Deadline::TARGET) }?;
    if exchange.check(Moment::Woken) != Check::Ready {
        run.round.comm.kernel().wait(&run.driver, None, &mut |moment| exchange.check(moment));
    }
    exchange.result()
}

/// Runs a schedule as a future.
#[derive(Clone, Copy)]
pub(crate) struct Yielding;

impl Driver for Yielding {
    const MODE: Mode = Mode::Polled;
    const TARGET: Target = Target::Polled;

    async fn wait<C: Config, H: Hal>(
        self,
        kernel: &Kernel<C, H>,
        check: &mut dyn FnMut(Moment) -> Check,
    ) {
        let mut age = Age::New;
        poll_fn(|task| kernel.poll(task, &mut age, &mut *check)).await;
    }
}

/// Runs a schedule as a future whose buffers are always valid, and whose owner polls it after each
/// pass. It wakes its waker only to ask for another pass before a sleep.
#[derive(Clone, Copy)]
pub struct Stepped;

impl Driver for Stepped {
    const MODE: Mode = Mode::Standard;
    const TARGET: Target = Target::Borrowed;

    async fn wait<C: Config, H: Hal>(
        self,
        _: &Kernel<C, H>,
        check: &mut dyn FnMut(Moment) -> Check,
    ) {
        let mut next = Moment::Woken;
        poll_fn(|task| {
            let moment = core::mem::replace(&mut next, Moment::Served);
            match check(moment) {
                Check::Ready => return Poll::Ready(()),
                Check::Pending if moment == Moment::Served => {}
                _ => task.waker().wake_by_ref(),
            }
            Poll::Pending
        })
        .await;
    }
}

async fn exchange_later<C: Config, H: Hal, D: Driver>(
    run: &Run<'_, C, H, D>,
    send: ToSend,
    receive: ToFill,
) -> Result<(), Error> {
    if !run.round.comm.history().is_linked() {
        run.link().await?;
    }
    let mut exchange = Exchange::new(run);
    // SAFETY: the halves prove their buffers valid, and this future is pinned.
    unsafe { exchange.start(send.0, receive.0, D::TARGET) }?;
    run.driver.wait(run.round.comm.kernel(), &mut |moment| exchange.check(moment)).await;
    exchange.result()
}

/// Runs a schedule whose driver blocks, and so ends in its first poll.
#[inline(always)]
pub fn block_on<T>(schedule: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    match pin!(schedule).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => Err(Error::NeedsRecovery),
    }
}
