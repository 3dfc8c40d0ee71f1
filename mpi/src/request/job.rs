//! What a request may stand for, beside one message.

use core::cell::{Cell, UnsafeCell};
use core::mem::MaybeUninit;
use core::pin::Pin;
use core::task::{Context, Poll};

use crate::error::{Class, Error, Result};
use crate::memory::Boxed;
use crate::status::Status;

/// It lies in a `Boxed`, so it never moves.
pub trait Job {
    /// Sets it going. A persistent one is started again only after it has ended.
    fn start(&self) -> Result {
        Ok(())
    }

    /// Moves it along after a pass of the kernel's, and says whether it needs that again.
    fn advance(&self, _task: &mut Context<'_>) -> bool {
        false
    }

    fn has_ended(&self) -> bool;

    /// Ends it if it is the program's to end, and says whether it did.
    fn complete(&self) -> bool {
        false
    }

    /// Tells the program how it has ended.
    fn report(&self, to: Option<&Cell<Status>>) -> Result;

    fn cancel(&self) -> Result;

    /// Comes once the program has been told.
    fn retire(&self) -> Result {
        Ok(())
    }
}

/// Starts a schedule's future in its place, where there is none. A copy of one can cost more than running it.
type Begin<P, F> = fn(&'static P, &mut MaybeUninit<F>) -> Result;

/// A job that runs a future, which borrows its `plan`.
pub struct Schedule<P: 'static, F> {
    future: UnsafeCell<MaybeUninit<F>>,
    is_running: Cell<bool>,
    outcome: Cell<Option<Result>>,
    begin: Begin<P, F>,
    plan: P,
}

impl<P, F: Future<Output = Result> + 'static> Schedule<P, F> {
    /// # Safety
    ///
    /// `begin` keeps the plan only in the future, and has written that if it succeeds.
    #[inline(always)]
    pub unsafe fn boxed(plan: P, begin: Begin<P, F>) -> Result<Boxed<dyn Job>> {
        // SAFETY: every field is written but the future, which need not be. The rest is a coercion.
        unsafe {
            let made = Boxed::in_place(|this: *mut Self| {
                (&raw mut (*this).is_running).write(Cell::new(false));
                (&raw mut (*this).outcome).write(Cell::new(None));
                (&raw mut (*this).begin).write(begin);
                (&raw mut (*this).plan).write(plan);
            });
            Ok(made?.unsize::<dyn Job>(|job| job))
        }
    }
}

impl<P, F> Schedule<P, F> {
    fn stop(&self) {
        if self.is_running.replace(false) {
            // SAFETY: there was a future, and it is not being polled.
            unsafe { (*self.future.get()).assume_init_drop() };
        }
    }
}

impl<P, F> Drop for Schedule<P, F> {
    fn drop(&mut self) {
        self.stop();
    }
}

impl<P, F: Future<Output = Result>> Job for Schedule<P, F> {
    fn start(&self) -> Result {
        self.outcome.set(None);
        // SAFETY: the plan lies in a box that outlasts the future, and no future is under way.
        unsafe { (self.begin)(&*core::ptr::from_ref(&self.plan), &mut *self.future.get()) }?;
        self.is_running.set(true);
        Ok(())
    }

    fn advance(&self, task: &mut Context<'_>) -> bool {
        // SAFETY: there is a future, it stays where it is, and progress is never made from within progress.
        let future = || unsafe { Pin::new_unchecked((*self.future.get()).assume_init_mut()) };
        if self.is_running.get()
            && let Poll::Ready(outcome) = future().poll(task)
        {
            self.stop();
            self.outcome.set(Some(outcome));
        }
        !self.has_ended()
    }

    fn has_ended(&self) -> bool {
        self.outcome.get().is_some()
    }

    fn report(&self, to: Option<&Cell<Status>>) -> Result {
        Status::EMPTY.report(to);
        self.outcome.get().unwrap_or(Ok(()))
    }

    fn cancel(&self) -> Result {
        Err(Error::Call(Class::Request, "a collective cannot be cancelled"))
    }
}
