//! A request's life from start to end.

use core::cell::Cell;

use moc_kernel::Error as KernelError;
use moc_kernel::raw::{self, Mode};

use super::job::Job;
use crate::comm::{Comm, Destination, Source};
use crate::datatype::{Held, Message};
use crate::error::Result;
use crate::memory::Boxed;
use crate::port::Pinned;
use crate::status::Status;
use crate::table::{Entry, Handle, Shared, stored};

pub const NULL: Handle<Request> = Handle::new(0x180);

/// Stands for every send that ended as it started, so that those need no entry.
pub const SENT: Handle<Request> = Handle::new(0x181);

#[derive(Clone, Copy)]
pub enum Action {
    Send(Destination, Mode),
    /// With the function that copies and sends it.
    Buffered(Destination, fn(&'static Entry<Comm>, &Message, Destination) -> Result),
    Receive(Source),
    /// A receive of the message that a probe has claimed in this place.
    Claimed(&'static Pinned),
    Job,
}

#[derive(Clone, Copy)]
enum State {
    Inactive,
    /// Its place knows the rest.
    Running,
    /// Its job has been started, and knows the rest.
    Working,
    /// It ended with nothing to say: a send, or any exchange with `MPI_PROC_NULL`.
    Done,
    Received(moc_kernel::Status),
    Truncated(moc_kernel::Status),
    Failed(KernelError),
}

pub struct Request {
    /// These two refer to the fields below, and so are dropped first.
    place: Pinned,
    pub(super) job: Option<Boxed<dyn Job>>,
    pub comm: Shared<Comm>,
    message: Message,
    datatype: Held,
    pub action: Action,
    pub persistent: bool,
    state: Cell<State>,
    /// A request that was freed while under way keeps itself alive.
    pub(super) keep: Cell<Option<Shared<Request>>>,
    /// The next whose job needs progress.
    pub(super) next: Cell<Option<Shared<Request>>>,
}

stored!(Request, REQUESTS, Request, "request", grows);

impl Request {
    #[inline(always)]
    pub(super) fn new(
        comm: &'static Entry<Comm>,
        message: Message,
        (action, job): (Action, Option<Boxed<dyn Job>>),
        persistent: bool,
    ) -> Self {
        Self {
            place: Pinned::default(),
            job,
            comm: comm.share(),
            datatype: message.hold(),
            message,
            action,
            persistent,
            // Copied from a constant: by way of the stack, it stalls on the stores before it.
            state: const { Cell::new(State::Inactive) },
            keep: Cell::new(None),
            next: Cell::new(None),
        }
    }

    /// An inactive one for the library's own use, outside the table.
    pub fn apart(comm: &'static Entry<Comm>, message: Message, action: Action) -> Self {
        Self::new(comm, message, (action, None), false)
    }

    /// Starts an inactive request, whose `action` is passed in so that it folds away. It must not
    /// move until it has ended.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn start(this: &Self, action: Action) -> Result {
        let (comm, buffer) = (this.comm.entry(), this.message.buffer());
        // SAFETY: the message and the place stay in the request, which lasts until the send or
        // the receive is finished. The place of an inactive request is idle.
        let state = unsafe {
            match action {
                Action::Send(Some(to), mode) => {
                    comm.raw().start_send(to, buffer, mode, &this.place).map(|()| State::Running)?
                }
                Action::Receive(Some(from)) => {
                    comm.raw().start_receive(from, buffer, &this.place).map(|()| State::Running)?
                }
                Action::Claimed(holder) => {
                    this.place.take_over(holder, buffer);
                    State::Running
                }
                Action::Buffered(to, send) => {
                    send(comm, &this.message, to).map(|()| State::Done)?
                }
                Action::Send(None, _) | Action::Receive(None) => State::Done,
                Action::Job => {
                    this.job.iter().try_for_each(|job| job.start()).map(|()| State::Working)?
                }
            }
        };
        this.state.set(state);
        // A staged send can give its ID back at once.
        if let Action::Send(..) = action {
            this.has_ended();
        }
        Ok(())
    }

    #[inline(always)]
    pub fn is_active(&self) -> bool {
        !matches!(self.state.get(), State::Inactive)
    }

    /// Whether it is a send that the kernel still has.
    pub(super) fn is_sending(&self) -> bool {
        matches!((self.action, self.state.get()), (Action::Send(..), State::Running))
    }

    /// Has a send that no longer needs its ID give that back, and says whether it did.
    pub(super) fn return_id(&self) -> bool {
        self.is_sending() && self.place.needs_id() && (self.has_ended() || !self.place.needs_id())
    }

    /// Whether its message is both to and from this rank.
    pub(super) fn is_with_itself(&self) -> bool {
        match self.action {
            Action::Send(Some((peer, _)), _) | Action::Receive(Some((Some(peer), _))) => {
                peer == self.comm.inner().rank()
            }
            _ => false,
        }
    }

    /// Whether its end may free more than its own entry.
    pub(super) fn may_hold_objects(&self) -> bool {
        self.job.is_some() || self.comm.entry().is_freed() || self.datatype.is_freed()
    }

    /// The status of a receive that has its whole message. The request is to be dropped then.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn take_received(&self) -> Option<Status> {
        let status = self.comm.raw().take_received(&self.place)?;
        self.state.set(State::Inactive);
        Some(self.comm.status(status, usize::MAX))
    }

    /// Whether it is no longer under way. If so, it holds nothing of the kernel's afterwards.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn has_ended(&self) -> bool {
        match self.state.get() {
            State::Running => {
                let has_ended = self.place.has_ended();
                if has_ended {
                    self.finish();
                }
                has_ended
            }
            State::Working => self.job.as_ref().is_none_or(|job| job.has_ended()),
            _ => true,
        }
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn finish(&self) {
        let mut status = raw::BLANK;
        let result = self.comm.raw().finish(&self.place, &mut status);
        self.state.set(match result {
            Ok(()) if matches!(self.action, Action::Send(..)) => State::Done,
            Ok(()) => State::Received(status),
            Err(KernelError::Truncated) => State::Truncated(status),
            Err(error) => State::Failed(error),
        });
    }

    /// Asks for it to end with no effect, if it still can.
    pub fn cancel(&self) -> Result {
        match (self.state.get(), &self.job) {
            (State::Running, _) => self.place.cancel(),
            (State::Working, Some(job)) => return job.cancel(),
            _ => {}
        }
        Ok(())
    }

    /// Takes a message that is under way back from the kernel, ended or not.
    pub fn give_up(&self) {
        if let State::Running = self.state.get() {
            self.finish();
        }
    }

    /// See [`Job::complete`].
    pub fn complete(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.complete())
    }

    /// Tells the program how an ended request went.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn report(&self, to: Option<&Cell<Status>>) -> Result {
        let (status, result) = match self.state.get() {
            State::Working => return self.job.iter().try_for_each(|job| job.report(to)),
            State::Received(status) => (self.comm.status(status, usize::MAX), Ok(())),
            State::Truncated(status) => {
                (self.comm.status(status, self.message.len()), Err(KernelError::Truncated))
            }
            State::Failed(KernelError::Cancelled) => (Status::CANCELLED, Ok(())),
            State::Failed(error) => (Status::EMPTY, Err(error)),
            _ if matches!(self.action, Action::Receive(None)) => (Status::FROM_NOBODY, Ok(())),
            _ => (Status::EMPTY, Ok(())),
        };
        status.report(to);
        Ok(result?)
    }

    /// Makes an ended request inactive.
    #[inline(always)]
    pub fn retire(&self) -> Result {
        self.state.set(State::Inactive);
        self.job.iter().try_for_each(|job| job.retire())
    }
}
