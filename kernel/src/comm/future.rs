//! Sending and receiving as futures.

use core::cell::Cell;
use core::pin::Pin;
use core::task::{Context, Poll, ready};

use moc_hal::{Event, Hal};

use super::Communicator;
use crate::buffer::{Data, DataMut};
use crate::config::{Config, Peer};
use crate::error::{End, Error};
use crate::kernel::{Age, Kernel};
use crate::names::{Owner, Pattern, Rank, Status, Tag};
use crate::operation::{Operation, Receiving, Sending, Turn};
use crate::recv::{Filter, Miss, Receive, Target};
use crate::send::{Message, Mode, Started};
use crate::wire::envelope::Label;

impl<C: Config, H: Hal> Communicator<C, H> {
    /// [`send`](Self::send) as a future, which any executor can drive. The send starts at the first
    /// poll, and keeps its place in order from then on. If the future is dropped, the message
    /// arrives whole or not at all.
    ///
    /// The buffer is read only during polls, so a large message goes in chunks. For one copy or
    /// DMA, use [`send_owned`](Self::send_owned).
    pub fn send_async(
        &self,
        to: Rank,
        tag: Tag,
        data: &(impl Data + ?Sized),
    ) -> impl Future<Output = Result<(), Error>> {
        let (member, step) = self.first_step(Some(to));
        let (label, peer) = (
            Label { context: self.group.context(), tag: tag.value() },
            member.unwrap_or(Peer::<C>::FIRST),
        );
        let message = Message {
            buffer: data.buffer(),
            label,
            peer,
            mode: Mode::Polled,
            owner: Owner::CALLER,
        };
        // SAFETY: the result borrows the buffer, and starts the send only once it is pinned.
        let sending = unsafe { Sending::new(self.kernel, &message, Ok(Started::Done)) };
        SendFuture { sending, step: Cell::new(step), rank: to }
    }

    /// [`receive`](Self::receive) as a future. If the future is dropped, as the loser of a `select`
    /// is, its message stays to be received.
    ///
    /// ```
    /// # use moc_kernel::{Any, Rank, Tag};
    /// # moc_host::run_threads(1, |world| embassy_futures::block_on(async {
    /// let mut word = [0u32];
    /// let receive = world.receive_async(Any, Tag::new(1), &mut word);
    /// let send = world.send_async(Rank::new(0), Tag::new(1), &[42u32]);
    /// let (received, sent) = embassy_futures::join::join(receive, send).await;
    /// assert!(received.is_ok() && sent.is_ok() && word == [42]);
    /// # }));
    /// ```
    pub fn receive_async(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
        into: &mut (impl DataMut + ?Sized),
    ) -> impl Future<Output = Result<Status, Error>> {
        let (peer, step) = self.first_step(from.exactly());
        let filter = Filter::new(
            self.group.context(),
            self.group.set(),
            peer,
            tag.exactly().map(Tag::value),
        );
        let op = Receive::new(filter, into.buffer_mut(), Target::Polled);
        // SAFETY: the result borrows the buffer, and starts the receive only once it is pinned.
        let receiving = unsafe { Receiving::new(self.kernel, op) };
        ReceiveFuture {
            comm: self,
            receiving,
            step: Cell::new(step),
            rank: from.exactly().unwrap_or(Rank::new(0)),
        }
    }

    /// The member that a future names, and what its first poll does.
    fn first_step(&self, rank: Option<Rank>) -> (Option<Peer<C>>, Step) {
        match rank.map(|rank| self.group.peer(rank)).transpose() {
            Ok(peer) => (peer, Step::Start),
            Err(_) => (Some(Peer::<C>::FIRST), Step::Refuse),
        }
    }
}

/// What a future's next poll does. Written as `async` functions, these would be built again for each
/// type of buffer, and would copy their arguments at each step.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Start,
    Wait,
    /// It has let other tasks run, and goes on as a receive that has its place in order.
    Resume,
    /// It has let them run, and gives how it has ended.
    Return,
    /// It names a rank that is no member: before a turn, and after one.
    Refuse,
    Refused,
}

impl Step {
    /// Lets other tasks run, and then takes this step.
    fn take_later<T>(self, step: &Cell<Self>, task: &Context<'_>) -> Poll<T> {
        step.set(self);
        task.waker().wake_by_ref();
        Poll::Pending
    }

    /// The last steps of a future that names `rank`.
    fn end<C: Config, H: Hal>(
        step: &Cell<Self>,
        rank: Rank,
        kernel: &Kernel<C, H>,
        task: &Context<'_>,
    ) -> Poll<Result<(), Error>> {
        if step.get() != Self::Refuse {
            Turn::have_yielded(kernel);
        } else if Turn::new(kernel).is_due() {
            return Self::Refused.take_later(step, task);
        }
        Poll::Ready(if step.get() == Self::Return {
            Ok(())
        } else {
            Err(Error::NoSuchRank { rank })
        })
    }
}

struct SendFuture<'a, C: Config, H: Hal + 'static> {
    sending: Sending<'a, C, H>,
    step: Cell<Step>,
    rank: Rank,
}

impl<C: Config, H: Hal> SendFuture<'_, C, H> {
    /// All of a poll but the early return.
    fn go_on(&self, task: &Context<'_>) -> Poll<Result<(), Error>> {
        let (Self { sending, step, rank }, kernel) = (self, self.sending.kernel());
        if !matches!(step.get(), Step::Start | Step::Wait) {
            ready!(Step::end(step, *rank, kernel, task))?;
            return Poll::Ready(sending.finish());
        }
        let is_new = step.replace(Step::Wait) == Step::Start;
        if !is_new || sending.start() {
            let age = if is_new { Age::Checked } else { Age::Pending };
            ready!(kernel.poll_as(task, step.as_ptr().addr(), age, |moment| sending.check(moment)));
        }
        // After a loss a retry would fail at once, until another task has seen to the peer.
        if matches!(sending.settle(), End::Lost(_)) || Turn::new(kernel).is_due() {
            return Step::Return.take_later(step, task);
        }
        Poll::Ready(sending.finish())
    }
}

impl<C: Config, H: Hal> Future for SendFuture<'_, C, H> {
    type Output = Result<(), Error>;

    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        if !(matches!(self.step.get(), Step::Start) && self.sending.send_now()) {
            return self.go_on(task);
        }
        // Before the send, a turn would let a later one overtake it.
        if Turn::new(self.sending.kernel()).is_due() {
            return Step::Return.take_later(&self.step, task);
        }
        self.step.set(Step::Wait);
        Poll::Ready(Ok(()))
    }
}

struct ReceiveFuture<'a, C: Config, H: Hal + 'static> {
    comm: &'a Communicator<C, H>,
    receiving: Receiving<'a, C, H>,
    step: Cell<Step>,
    rank: Rank,
}

impl<C: Config, H: Hal> ReceiveFuture<'_, C, H> {
    /// The early return of a poll. If it has missed, and not been left out, it says how.
    fn receive_now(&self) -> Result<(), Option<Miss>> {
        let (Self { receiving, step, .. }, kernel) = (self, self.receiving.kernel());
        if matches!(step.get(), Step::Wait) {
            kernel.trace(Event::Polling { future: step.as_ptr().addr() });
        } else if matches!(step.get(), Step::Start) && !Turn::new(kernel).is_due() {
            step.set(Step::Wait);
        } else {
            return Err(None);
        }
        receiving.receive_now().map_err(|miss| receiving.op().is_unmatched().then_some(miss))?;
        kernel.returns(true);
        Ok(())
    }

    /// The rest of the poll. It is ready once the receive has ended, or has only its last step left.
    fn go_on(&self, task: &Context<'_>, miss: Option<Miss>) -> Poll<()> {
        let (Self { receiving, step, .. }, kernel) = (self, self.receiving.kernel());
        let age = match (miss, step.get()) {
            (Some(miss), _) if receiving.start(miss) => {
                kernel.returns(true);
                return Poll::Ready(());
            }
            (Some(_), _) => Age::Checked,
            (_, Step::Start) => {
                // Before it is posted, a turn would let a later receive overtake it. After it has
                // its message, a drop would lose that.
                receiving.reserve();
                return Step::Resume.take_later(step, task);
            }
            (_, Step::Wait) => Age::New,
            (_, Step::Resume) => {
                Turn::have_yielded(kernel);
                step.set(Step::Wait);
                Age::New
            }
            _ => return Poll::Ready(()),
        };
        kernel.poll_as(task, step.as_ptr().addr(), age, |moment| receiving.get().check(moment))
    }

    fn fail(&self, task: &Context<'_>) -> Poll<Result<Status, Error>> {
        let Self { comm, receiving, step, rank } = self;
        if step.get() != Step::Wait {
            ready!(Step::end(step, *rank, receiving.kernel(), task))?;
        } else if matches!(receiving.get().end(), End::Lost(_)) {
            // A retry would fail at once, until another task has seen to the peer.
            return Step::Return.take_later(step, task);
        }
        Poll::Ready(Err(comm.fail_receive(receiving)))
    }
}

impl<C: Config, H: Hal> Future for ReceiveFuture<'_, C, H> {
    type Output = Result<Status, Error>;

    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        let op = self.receiving.op();
        if let Err(miss) = self.receive_now() {
            ready!(self.go_on(task, miss));
            if !op.is_whole() {
                return self.fail(task);
            }
        }
        Poll::Ready(Ok(Status { source: self.comm.group.rank_of(op.peer()), ..op.received() }))
    }
}
