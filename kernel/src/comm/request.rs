//! A send or receive that goes on while its owner does something else.

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};

use moc_hal::{Deadline, Hal};

use super::Communicator;
use crate::buffer::{Data, DataMut, Readable};
use crate::config::Config;
use crate::error::{Error, Failed};
use crate::kernel::Age;
use crate::names::{Owner, Pattern, Rank, Status, Tag};
use crate::operation::{Handle, Operation, Running, Turn};
use crate::recv::{Receive, Target};
use crate::send::{Loan, Mode};

/// The scope that a request belongs to, if any. Holding one proves that a request started with it ends
/// within `'env`, even if that request is forgotten.
#[derive(Clone, Copy)]
pub(super) struct Parent<'a, 'env> {
    /// Its owner in the kernel's tables, and its count of unfinished requests.
    scope: Option<(Owner, &'a Cell<usize>)>,
    /// Invariant, so that a shorter borrow cannot pass for `'env`.
    env: PhantomData<Cell<&'env ()>>,
}

impl Parent<'_, 'static> {
    /// Only a request can hand a `'static` buffer back, so forgetting it just leaks both.
    const NONE: Self = Self { scope: None, env: PhantomData };
}

impl<'a> Parent<'a, '_> {
    /// # Safety
    ///
    /// Every request of `owner` is finished within `'env`, in the kernel that this is used with.
    pub unsafe fn new(owner: Owner, unfinished: &'a Cell<usize>) -> Self {
        Self { scope: Some((owner, unfinished)), env: PhantomData }
    }

    fn owner(self) -> Owner {
        self.scope.map_or(Owner::CALLER, |(owner, _)| owner)
    }
}

/// A reference whose bytes the kernel may be using. Each move of a plain `B` would claim that nothing
/// else does. Holding one proves that it is set.
struct InUse<B>(MaybeUninit<B>);

impl<B> InUse<B> {
    fn new(reference: B) -> Self {
        Self(MaybeUninit::new(reference))
    }

    fn get(&mut self) -> &mut B {
        // SAFETY: `new` has set it.
        unsafe { self.0.assume_init_mut() }
    }

    fn into_inner(self) -> B {
        // SAFETY: `new` has set it.
        unsafe { self.0.assume_init() }
    }
}

/// A send or receive under way, which holds the buffer `B` until it is waited for.
///
/// If it is dropped, a request of a [`Scope`](crate::Scope) is waited for at the scope's end, and
/// an owned one is given up.
pub struct Request<'a, B, C: Config, H: Hal + 'static> {
    comm: &'a Communicator<C, H>,
    handle: Handle<C>,
    /// Its scope's count of unfinished requests.
    unfinished: Option<&'a Cell<usize>>,
    buffer: InUse<B>,
}

/// Something to wait for: a [`Request`], a reference to one, or an `Option` whose `None` is skipped.
pub trait Pending: sealed::Test {}

impl<P: sealed::Test + ?Sized> Pending for P {}

pub(super) mod sealed {
    pub trait Test {
        /// Whether the request has ended, making no progress, or `None` if there is no request.
        fn has_ended(&self) -> Option<bool>;
    }
}

impl<B, C: Config, H: Hal> sealed::Test for Request<'_, B, C, H> {
    fn has_ended(&self) -> Option<bool> {
        Some(self.running().has_ended())
    }
}

impl<P: Pending> sealed::Test for Option<P> {
    fn has_ended(&self) -> Option<bool> {
        self.as_ref()?.has_ended()
    }
}

impl<P: Pending + ?Sized> sealed::Test for &P {
    fn has_ended(&self) -> Option<bool> {
        (**self).has_ended()
    }
}

impl<B, C: Config, H: Hal> Request<'_, B, C, H> {
    /// Makes progress, and says whether [`wait`](Self::wait) would return at once.
    pub fn test(&self) -> bool {
        self.running().has_ended() || {
            self.comm.kernel.progress();
            self.running().has_ended()
        }
    }

    /// Asks for the request to be cancelled. It still has to be waited for, and then either fails
    /// with [`Error::Cancelled`], having had no effect, or ends as usual. A send that has left
    /// needs its receiver's answer.
    pub fn cancel(&self) {
        self.running().cancel();
    }

    /// Waits for the request's end, and hands the buffer back. At the deadline it is given up, as a
    /// blocking call is. Only a receive's status says anything.
    pub fn wait(self, deadline: Deadline) -> Result<(B, Status), Failed<B>> {
        let mut status = Status::EMPTY;
        // If this unwinds, the request is dropped and so given up.
        let result = self.running().wait(deadline, &mut status);
        let this = ManuallyDrop::new(self);
        // SAFETY: an `InUse` is set, and the request that this is moved out of is not used again.
        let buffer = unsafe { this.buffer.0.assume_init_read() };
        if let Some(unfinished) = this.unfinished {
            unfinished.set(unfinished.get() - 1);
        }
        let result = match this.handle {
            Handle::Receive(_) => this.comm.report(result, status),
            _ => result.map(|()| Status::EMPTY),
        };
        match result {
            Ok(status) => Ok((buffer, status)),
            Err(error) => Err(Failed { error, buffer }),
        }
    }

    /// [`wait`](Self::wait) as a future. The transfer goes on between polls, by DMA where there is
    /// an engine. The future holds the request, so to race it with a timer use [`ended`](Self::ended).
    pub async fn finished(self) -> Result<(B, Status), Failed<B>> {
        self.ended().await;
        self.wait(Deadline::NEVER)
    }

    /// Waits as a future until [`wait`](Self::wait) would return at once. Dropping this future leaves
    /// the request going, and its buffer with it.
    ///
    /// ```
    /// # use embassy_futures::select::select;
    /// # use moc_kernel::{Any, Deadline, Error};
    /// # moc_host::run_threads(1, |world| embassy_futures::block_on(async {
    /// # let (buffer, timer) = (vec![0u8; 64].leak(), async {});
    /// let request = world.receive_owned(Any, Any, buffer).unwrap();
    /// select(request.ended(), timer).await;
    /// // The buffer comes back, whichever was first.
    /// let late = request.wait(world.kernel().after(core::time::Duration::ZERO)).unwrap_err();
    /// assert_eq!((late.error, late.buffer.len()), (Error::TimedOut, 64));
    /// # }));
    /// ```
    pub async fn ended(&self) {
        Turn::new(self.comm.kernel).await;
        self.running().ready(Age::New).await;
    }

    fn running(&self) -> Running<'_, C, H> {
        // SAFETY: only `wait`, the drop and the scope's end finish it, and none while it is borrowed.
        unsafe { self.handle.on(self.comm.kernel) }
    }
}

impl<B, C: Config, H: Hal> Drop for Request<'_, B, C, H> {
    fn drop(&mut self) {
        if self.unfinished.is_none() {
            let _ = self.running().finish(&mut { Status::EMPTY });
        }
    }
}

impl<C: Config, H: Hal> Communicator<C, H> {
    /// Starts a send of `data`.
    #[inline(always)]
    pub(super) fn request_send<'a, 'env, D: Data + ?Sized>(
        &'a self,
        (to, tag, mode): (Rank, Tag, Mode),
        data: &'env D,
        parent: Parent<'a, 'env>,
    ) -> Result<Request<'a, &'env D, C, H>, Failed<&'env D>> {
        // The closure of an `and_then` would not be inlined with this.
        let started = match self.group.message(to, tag, Readable::of(data), mode) {
            Ok(message) => {
                let message = message.owned_by(parent.owner());
                // SAFETY: the bytes are borrowed for `'env`, within which the parent ends the request.
                Handle::send(self.kernel, unsafe { Loan::new(&message) })
            }
            Err(error) => Err(error),
        };
        self.request(started, InUse::new(data), parent)
    }

    pub(super) fn request_receive<'a, 'env, D: DataMut + ?Sized>(
        &'a self,
        from: Option<Rank>,
        tag: Option<Tag>,
        into: &'env mut D,
        parent: Parent<'a, 'env>,
    ) -> Result<Request<'a, &'env mut D, C, H>, Failed<&'env mut D>> {
        let mut into = InUse::new(into);
        let buffer = into.get().buffer_mut();
        let started = self.group.filter(from, tag).and_then(|filter| {
            let op = Receive::new(filter, buffer, Target::Borrowed);
            // SAFETY: the bytes are borrowed for `'env`, within which the parent ends the request.
            // Only that request hands them back.
            unsafe { Handle::receive(self.kernel, op, parent.owner()) }
        });
        self.request(started, into, parent)
    }

    /// The request that has just `started` in this kernel, or its failure.
    fn request<'a, B>(
        &'a self,
        started: Result<Handle<C>, Error>,
        buffer: InUse<B>,
        parent: Parent<'a, '_>,
    ) -> Result<Request<'a, B, C, H>, Failed<B>> {
        match started {
            Ok(handle) => {
                // A send that has already ended leaves its scope nothing to do.
                let counted = parent.scope.filter(|_| !matches!(handle, Handle::Sent));
                let unfinished =
                    counted.map(|(_, count)| count).inspect(|count| count.set(count.get() + 1));
                Ok(Request { comm: self, handle, unfinished, buffer })
            }
            Err(error) => Err(Failed { error, buffer: buffer.into_inner() }),
        }
    }

    /// Starts a send from a `'static` buffer, which needs no [`scope`](Self::scope). A mutable
    /// buffer comes back mutable.
    pub fn send_owned<D: Data + ?Sized>(
        &self,
        to: Rank,
        tag: Tag,
        data: &'static mut D,
    ) -> Result<Request<'_, &'static mut D, C, H>, Failed<&'static mut D>> {
        let mut data = InUse::new(data);
        let started =
            self.group.message(to, tag, Readable::of(&**data.get()), Mode::Standard).and_then(
                // SAFETY: the bytes are `'static`, and only the request can hand them back.
                |message| Handle::send(self.kernel, unsafe { Loan::new(&message) }),
            );
        self.request(started, data, Parent::NONE)
    }

    /// Starts a receive into a `'static` buffer, which needs no [`scope`](Self::scope). If the
    /// request is dropped after it has ended, its message goes with the buffer.
    pub fn receive_owned<D: DataMut + ?Sized>(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
        into: &'static mut D,
    ) -> Result<Request<'_, &'static mut D, C, H>, Failed<&'static mut D>> {
        self.request_receive(from.exactly(), tag.exactly(), into, Parent::NONE)
    }

    /// Waits until one of `requests` has ended, and gives its index, or `None` if there are none.
    /// At the deadline they all go on.
    pub fn wait_any(
        &self,
        requests: &[impl Pending],
        deadline: Deadline,
    ) -> Result<Option<usize>, Error> {
        let mut found = None;
        let ready = self.kernel.wait_until(deadline, None, &mut || {
            found = requests.iter().position(|request| request.has_ended() == Some(true));
            found.is_some() || requests.iter().all(|request| request.has_ended().is_none())
        });
        if ready { Ok(found) } else { Err(Error::TimedOut) }
    }

    /// Waits until all of `requests` have ended. At the deadline they go on.
    pub fn wait_all(&self, requests: &[impl Pending], deadline: Deadline) -> Result<(), Error> {
        let mut left = requests;
        let ready = self.kernel.wait_until(deadline, None, &mut || {
            while let [first, rest @ ..] = left
                && first.has_ended() != Some(false)
            {
                left = rest;
            }
            left.is_empty()
        });
        if ready { Ok(()) } else { Err(Error::TimedOut) }
    }
}
