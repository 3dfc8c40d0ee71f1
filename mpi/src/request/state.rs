//! A request's life from start to end.

use core::cell::{Cell, UnsafeCell};

use moc_kernel::Error as KernelError;
use moc_kernel::raw::{self, Mode};

use super::job::Job;
use crate::comm::{Comm, Destination, Source};
use crate::datatype::{Held, Message};
use crate::error::Result;
use crate::memory::Boxed;
use crate::port::{Queued, Raw};
use crate::status::Status;
use crate::table::{Entry, Handle, Shared, stored};
use crate::tasks;

pub const NULL: Handle<Request> = Handle::new(0x180);

/// Stands for every send that ended as it started, so that those need no entry.
pub const SENT: Handle<Request> = Handle::new(0x181);

#[derive(Clone, Copy)]
pub enum Action {
    Send(Destination, Mode),
    /// With the function that copies and sends it.
    Buffered(Destination, fn(&'static Entry<Comm>, &Message, Destination) -> Result),
    Receive(Source),
    /// A receive of the message that a probe has claimed.
    Claimed(raw::Handle),
    Job,
}

#[derive(Clone, Copy)]
enum State {
    Inactive,
    /// A send that waits for one of the kernel's tables.
    Queued,
    Running(raw::Handle),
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
    place: UnsafeCell<Option<Queued>>,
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

stored!(Request, REQUESTS, Request, "request");

impl Request {
    #[inline(always)]
    pub(super) fn new(
        comm: &'static Entry<Comm>,
        message: Message,
        (action, job): (Action, Option<Boxed<dyn Job>>),
        persistent: bool,
    ) -> Self {
        Self {
            place: UnsafeCell::new(None),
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
        let raw: Raw<'static> = comm.raw();
        // SAFETY: the message and the place stay in the request, which lasts until the send or
        // the receive is finished. Nothing refers to the place of an inactive request.
        let state = unsafe {
            match action {
                Action::Send(Some(to), mode) => raw
                    .start_send(to, buffer, mode, &mut *this.place.get())?
                    .map_or(State::Queued, State::Running),
                Action::Receive(Some((from, tag))) => {
                    State::Running(raw.start_receive(from, tag, buffer)?)
                }
                Action::Claimed(handle) => {
                    raw.fill(handle, buffer);
                    State::Running(handle)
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
            // A task that sleeps has to make room for it.
            if matches!(state, State::Queued) && tasks::is_shared() {
                raw::wake_tasks(comm.inner().kernel());
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn is_active(&self) -> bool {
        !matches!(self.state.get(), State::Inactive)
    }

    /// Whether it is a send that the kernel still has.
    pub(super) fn is_sending(&self) -> bool {
        matches!(
            (self.action, self.state.get()),
            (Action::Send(..), State::Queued | State::Running(_))
        )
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

    /// The status of a receive that has its whole message. It holds nothing of the kernel's then.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn received(&self) -> Option<Status> {
        self.has_ended();
        let State::Received(status) = self.state.get() else { return None };
        Some(self.comm.status(status, usize::MAX))
    }

    /// Whether it is no longer under way. If so, it holds nothing of the kernel's afterwards.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn has_ended(&self) -> bool {
        let handle = match self.state.get() {
            State::Running(handle) => handle,
            State::Queued | State::Working => return self.has_ended_otherwise(),
            _ => return true,
        };
        // SAFETY: a running request's handle is unfinished.
        let ended = unsafe { self.comm.raw().has_ended(handle) };
        if ended {
            self.finish(handle);
        }
        ended
    }

    #[inline(never)]
    fn has_ended_otherwise(&self) -> bool {
        if let Some(job) = &self.job {
            return job.has_ended();
        }
        self.leave_line() && self.has_ended()
    }

    /// Says whether a queued send has had its turn, and if so takes it from its place.
    fn leave_line(&self) -> bool {
        // SAFETY: the kernel refers to the place only by shared references, and only until the turn.
        unsafe {
            let started = (*self.place.get()).as_ref().and_then(Queued::started);
            started.inspect(|started| {
                *self.place.get() = None;
                self.state.set(started.map_or_else(State::Failed, State::Running));
            })
        }
        .is_some()
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn finish(&self, handle: raw::Handle) {
        let mut status = raw::BLANK;
        // SAFETY: the handle is unfinished, and is forgotten here.
        let result = unsafe { self.comm.raw().finish(handle, &mut status) };
        self.state.set(match result {
            Ok(()) if matches!(self.action, Action::Send(..)) => State::Done,
            Ok(()) => State::Received(status),
            Err(KernelError::Truncated) => State::Truncated(status),
            Err(error) => State::Failed(error),
        });
    }

    /// Asks for it to end with no effect, if it still can.
    pub fn cancel(&self) -> Result {
        if matches!(self.state.get(), State::Queued) && !self.leave_line() {
            // SAFETY: the place is dropped where it lies, which takes the send out of the line.
            unsafe { *self.place.get() = None };
            self.state.set(State::Failed(KernelError::Cancelled));
            raw::wake_tasks(self.comm.inner().kernel());
        }
        match (self.state.get(), &self.job) {
            // SAFETY: a running request's handle is unfinished. A matched receive goes on.
            (State::Running(handle), _) => unsafe { self.comm.raw().cancel(handle) },
            (State::Working, Some(job)) => return job.cancel(),
            _ => {}
        }
        Ok(())
    }

    /// Takes a message that is under way back from the kernel, ended or not.
    pub fn give_up(&self) {
        if let State::Running(handle) = self.state.get() {
            self.finish(handle);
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
