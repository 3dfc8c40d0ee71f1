//! Non-blocking calls on borrowed buffers.

use core::cell::Cell;
use core::marker::PhantomData;

use moc_hal::{Deadline, Hal};

use super::Communicator;
use super::request::{Parent, Request};
use crate::buffer::{Data, DataMut};
use crate::config::Config;
use crate::error::{Error, Failed};
use crate::names::{Owner, Pattern, Rank, Status, Tag};
use crate::operation::{Handle, Running};
use crate::send::Mode;

/// Starts requests on buffers that live for `'env`. See [`Communicator::scope`].
pub struct Scope<'env, C: Config, H: Hal + 'static> {
    comm: &'env Communicator<C, H>,
    /// The kernel's tables carry it, so that forgotten requests are found too.
    number: u8,
    unfinished: Cell<usize>,
    /// Invariant, so that a shorter borrow cannot pass for `'env`.
    env: PhantomData<Cell<&'env ()>>,
}

impl<C: Config, H: Hal> Communicator<C, H> {
    /// Runs `body`, which may start requests on borrowed buffers, as `std::thread::scope` starts
    /// threads. No request outlives the call.
    ///
    /// If `body` succeeds, the requests that it did not wait for are waited for until `deadline`,
    /// and the first error among them is returned. If it fails or panics, they are given up.
    ///
    /// ```
    /// # use moc_kernel::{Deadline, Tag};
    /// # moc_host::run_threads(2, |world| {
    /// let (peer, tag) = (world.neighbour(1), Tag::new(0));
    /// let (mine, mut theirs) = ([world.rank().index() as u32; 1000], [0u32; 1000]);
    /// world.scope(Deadline::NEVER, |scope| {
    ///     let incoming = scope.receive(peer, tag, &mut theirs)?;
    ///     scope.send(peer, tag, &mine)?;
    ///     let (theirs, _status) = incoming.wait(Deadline::NEVER)?;
    ///     assert_eq!(theirs[999] as usize, peer.index());
    ///     Ok(())
    /// }).unwrap();
    /// # });
    /// ```
    ///
    /// A buffer in flight cannot be touched:
    ///
    /// ```compile_fail,E0506
    /// # use moc_kernel::{Any, Communicator, Config, Deadline};
    /// # fn bad<C: Config, H: moc_hal::Hal>(world: &Communicator<C, H>) {
    /// let mut buffer = [0u8; 4];
    /// world.scope(Deadline::NEVER, |scope| {
    ///     core::mem::forget(scope.receive(Any, Any, &mut buffer)?);
    ///     buffer[0] = 1;
    ///     Ok(())
    /// });
    /// # }
    /// ```
    ///
    /// It cannot die before the scope ends:
    ///
    /// ```compile_fail,E0597
    /// # use moc_kernel::{Any, Communicator, Config, Deadline};
    /// # fn bad<C: Config, H: moc_hal::Hal>(world: &Communicator<C, H>) {
    /// world.scope(Deadline::NEVER, |scope| {
    ///     let mut buffer = [0u8; 4];
    ///     scope.receive(Any, Any, &mut buffer)?;
    ///     Ok(())
    /// });
    /// # }
    /// ```
    ///
    /// And a request cannot escape:
    ///
    /// ```compile_fail,E0521
    /// # use moc_kernel::{Any, Communicator, Config, Deadline};
    /// # fn bad<C: Config, H: moc_hal::Hal>(world: &Communicator<C, H>) {
    /// let (mut buffer, mut escaped) = ([0u8; 4], None);
    /// world.scope(Deadline::NEVER, |scope| {
    ///     escaped = Some(scope.receive(Any, Any, &mut buffer)?);
    ///     Ok(())
    /// });
    /// # }
    /// ```
    pub fn scope<'env, R>(
        &'env self,
        deadline: Deadline,
        body: impl FnOnce(&Scope<'env, C, H>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let number = self.kernel.open_scope()?;
        let scope = Scope { comm: self, number, unfinished: Cell::new(0), env: PhantomData };
        let value = body(&scope)?;
        if scope.unfinished.get() != 0 {
            scope.end_rest(&|request, status| request.wait(deadline, status))?;
        }
        Ok(value)
    }
}

impl<'env, C: Config, H: Hal> Scope<'env, C, H> {
    /// Starts a [`send`](Communicator::send). It fails with no effect if a table is full.
    #[inline(always)]
    pub fn send<D: Data + ?Sized>(
        &self,
        to: Rank,
        tag: Tag,
        data: &'env D,
    ) -> Result<Request<'_, &'env D, C, H>, Failed<&'env D>> {
        self.comm.request_send((to, tag, Mode::Standard), data, self.parent())
    }

    /// Starts a [`send_synchronous`](Communicator::send_synchronous).
    pub fn send_synchronous<D: Data + ?Sized>(
        &self,
        to: Rank,
        tag: Tag,
        data: &'env D,
    ) -> Result<Request<'_, &'env D, C, H>, Failed<&'env D>> {
        self.comm.request_send((to, tag, Mode::Synchronous), data, self.parent())
    }

    /// Starts a [`receive`](Communicator::receive). It fails with no effect if a table is full.
    ///
    /// If it asks for the same source and tag as the last receive that was posted, it only joins
    /// the queue, and makes no progress.
    pub fn receive<D: DataMut + ?Sized>(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
        into: &'env mut D,
    ) -> Result<Request<'_, &'env mut D, C, H>, Failed<&'env mut D>> {
        self.comm.request_receive(from.exactly(), tag.exactly(), into, self.parent())
    }

    fn parent(&self) -> Parent<'_, 'env> {
        // SAFETY: the scope lies in a frame that `'env` outlives, and its drop finishes its requests.
        unsafe { Parent::new(Owner::scope(self.number), &self.unfinished) }
    }

    /// Finishes each request that is left by `end`, and gives the first error.
    fn end_rest(&self, end: &End<'_, C, H>) -> Result<(), Error> {
        let (kernel, mut result, mut last) = (self.comm.kernel, Ok(()), None);
        while self.unfinished.get() != 0 {
            last = Handle::next_of(kernel, Owner::scope(self.number), last);
            let (Some(handle), mut status) = (last, Status::EMPTY) else { break };
            // SAFETY: it is unfinished, and the scope's requests can no longer be used.
            let ended = end(unsafe { handle.on(kernel) }, &mut status);
            self.unfinished.set(self.unfinished.get() - 1);
            // A request that its owner cancelled and dropped has ended as it should.
            if result.is_ok() && ended != Err(Error::Cancelled) {
                result = self.comm.report(ended, status).map(drop);
            }
        }
        result
    }
}

type End<'a, C, H> = dyn Fn(Running<'_, C, H>, &mut Status) -> Result<(), Error> + 'a;

impl<C: Config, H: Hal> Drop for Scope<'_, C, H> {
    fn drop(&mut self) {
        if self.unfinished.get() != 0 {
            let _ = self.end_rest(&|request, status| request.finish(status).or(Ok(())));
        }
        self.comm.kernel.close_scope(self.number);
    }
}
