//! Non-blocking calls on borrowed buffers.

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;

use moc_hal::{Deadline, Hal};

use super::{Communicator, Request};
use crate::buffer::{Data, DataMut};
use crate::config::Config;
use crate::engine::{Flags, Ticket};
use crate::error::{Error, Failed};
use crate::names::{Pattern, Rank, Status, Tag};

/// Starts requests on buffers that live for `'env`. See [`Communicator::scope`].
pub struct Scope<'env, C: Config, H: Hal + 'static> {
    comm: &'env Communicator<C, H>,
    /// From 1. The kernel's records carry it, so that forgotten requests are found too.
    number: u8,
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
    #[inline]
    pub fn scope<'env, R>(
        &'env self,
        deadline: Deadline,
        body: impl FnOnce(&Scope<'env, C, H>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let open = self.kernel.scopes.get();
        let mut number = 0;
        while open >> number & 1 != 0 {
            number += 1;
            if number == 32 {
                return Err(Error::TooManyScopes);
            }
        }
        self.kernel.scopes.set(open | 1 << number);
        let scope = Scope { comm: self, number: number + 1, env: PhantomData };
        let value = body(&scope)?;
        if scope.may_have_requests() {
            scope.wait_for_rest(deadline)?;
        }
        ManuallyDrop::new(scope).close();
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
        // SAFETY: `'env` outlives the scope, whose drop ends the request.
        unsafe { self.comm.request_send(to, tag, data, Flags::empty(), self.number) }
    }

    /// Starts a [`send_synchronous`](Communicator::send_synchronous).
    pub fn send_synchronous<D: Data + ?Sized>(
        &self,
        to: Rank,
        tag: Tag,
        data: &'env D,
    ) -> Result<Request<'_, &'env D, C, H>, Failed<&'env D>> {
        // SAFETY: `'env` outlives the scope, whose drop ends the request.
        unsafe { self.comm.request_send(to, tag, data, Flags::SYNCHRONOUS, self.number) }
    }

    /// Starts a [`receive`](Communicator::receive). It fails with no effect if a table is full.
    #[inline]
    pub fn receive<D: DataMut + ?Sized>(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
        into: &'env mut D,
    ) -> Result<Request<'_, &'env mut D, C, H>, Failed<&'env mut D>> {
        // SAFETY: `'env` outlives the scope, whose drop ends the request.
        unsafe { self.comm.request_receive(from.exactly(), tag.exactly(), into, self.number) }
    }

    #[inline(always)]
    fn may_have_requests(&self) -> bool {
        // SAFETY: no call is inside the engine, and a handler cannot take the count below this
        // scope's share of it.
        unsafe { (&raw const (*self.comm.kernel.engine.get()).pending).read_volatile() != 0 }
    }

    /// This scope's request that follows `after` in the tables.
    fn next_request(&self, mut after: Option<Ticket>) -> Option<Ticket> {
        self.comm.kernel.with(|engine| {
            loop {
                let (ticket, _, scope) = engine.next_request(after)?;
                if scope == self.number {
                    return Some(ticket);
                }
                after = Some(ticket);
            }
        })
    }

    fn wait_for_rest(&self, deadline: Deadline) -> Result<(), Error> {
        let (mut result, mut last, mut ignored) = (Ok(()), None, Status::EMPTY);
        while let Some(ticket) = self.next_request(last) {
            let ended = self.comm.kernel.wait_for(ticket, deadline, &mut ignored);
            // A request that its owner cancelled and dropped has ended as it should.
            result = result.and(
                ended.or_else(|error| if error == Error::Cancelled { Ok(()) } else { Err(error) }),
            );
            last = Some(ticket);
        }
        result
    }

    #[inline(always)]
    fn close(&self) {
        let scopes = &self.comm.kernel.scopes;
        scopes.set(scopes.get() & !(1 << (self.number - 1)));
    }

    fn give_up_rest(&self) {
        let mut last = None;
        while let Some(ticket) = self.next_request(last) {
            self.comm.kernel.give_up(ticket);
            last = Some(ticket);
        }
    }
}

impl<C: Config, H: Hal> Drop for Scope<'_, C, H> {
    #[inline]
    fn drop(&mut self) {
        if self.may_have_requests() {
            self.give_up_rest();
        }
        self.close();
    }
}
