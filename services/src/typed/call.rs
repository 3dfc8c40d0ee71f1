//! Calls by name.

use core::future::poll_fn;
use core::marker::PhantomData;
use core::task::Poll;

use embassy_futures::select::{Either, select};
use moc_hal::{Deadline, Interrupts};
use moc_kernel::{Config, Rank};

use super::{assert_name, declared};
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::error::{CallError, Error};
use crate::format::Role;
use crate::message::{Message, encoded, named, taken};
use crate::node::{Node, Ready};
use crate::queue::{Queued, Turn};
use crate::raw::{self, Ticket};
use crate::room::Room;
use crate::wait::{Waiter, is_pending, once, polled_as};

/// Something that can be called. [`endpoint!`](crate::endpoint!) defines one.
pub trait Endpoint {
    /// What the caller gives.
    type Request: Message;
    /// What it gets back.
    type Reply: Message;
    /// The name by which callers find it, of at most 24 bytes.
    const NAME: &str;
    /// How many calls one rank can have under way, 1 to 8. Further ones wait for their turn.
    const CALLS: usize = 4;
}

/// Defines an [`Endpoint`], whose name is that of the type unless one is given.
///
/// ```
/// moc_services::endpoint!(pub SetSpeed: u16 => bool);
/// moc_services::endpoint!(Calibrate: () => i32, name = "motor/calibrate", calls = 1);
/// ```
#[macro_export]
macro_rules! endpoint {
    (
        $(#[$attribute:meta])*
        $visibility:vis $type:ident: $request:ty => $reply:ty
        $(, name = $name:literal)? $(, calls = $calls:literal)? $(,)?
    ) => {
        $(#[$attribute])*
        #[derive(Debug)]
        $visibility enum $type {}

        impl $crate::Endpoint for $type {
            type Request = $request;
            type Reply = $reply;
            const NAME: &str = [$($name,)? stringify!($type)][0];
            $(const CALLS: usize = $calls;)?
        }

        $crate::__describe!(endpoint::<$type>(stringify!($type)));
    };
}

fn named_endpoint<E: Endpoint>() -> Named<'static> {
    let fingerprint =
        const { crate::fingerprint::of_endpoint(E::Request::FINGERPRINT, E::Reply::FINGERPRINT) };
    Named { fingerprint, ..named::<E::Request>(E::NAME) }
}

const fn assert_endpoint_fits<C: Config, H: Interrupts + 'static, E: Endpoint>(role: Role) {
    assert_name(E::NAME);
    Node::<C, H>::assert_fits(role, E::CALLS, E::Request::LONGEST, E::Reply::LONGEST);
}

/// Calls an endpoint, on whichever rank serves it.
pub struct Client<E>(raw::Client, PhantomData<fn(E)>);
super::copyable!(Client);

/// Takes the calls of an endpoint. Several tasks may each have a copy.
pub struct Server<E>(raw::Server, PhantomData<fn(E)>);
super::copyable!(Server);

/// A call that has been taken. If it is dropped, the caller gets [`Error::Unanswered`].
pub struct Responder<E>(Server<E>, Ticket);

impl<C: Config, H: Interrupts> Node<C, H> {
    /// Declares this rank a caller of `E`.
    pub fn client<E: Endpoint>(self) -> Result<Client<E>, Error> {
        const { assert_endpoint_fits::<C, H, E>(Role::Client) };
        let client = raw::Client::declare(self, named_endpoint::<E>(), E::CALLS);
        Ok(Client(declared(client, E::NAME)?, PhantomData))
    }

    /// Declares this rank the server of `E`.
    #[inline(always)]
    pub fn server<E: Endpoint>(self) -> Result<Server<E>, Error> {
        const { assert_endpoint_fits::<C, H, E>(Role::Server) };
        let server = raw::Server::declare(self, named_endpoint::<E>(), E::CALLS, E::Reply::LONGEST);
        Ok(Server(declared(server, E::NAME)?, PhantomData))
    }
}

impl<E: Endpoint> Client<E> {
    /// Makes a call, and waits for its reply. One that fails is withdrawn, and a late reply to it is
    /// ignored.
    pub fn call(&self, request: &E::Request, deadline: Deadline) -> Result<E::Reply, CallError> {
        let mut may_have_run = false;
        let reply = taken(|room| {
            encoded(request, |bytes| self.0.call(bytes, room, deadline, &mut may_have_run))
        });
        reply.map_err(|code| CallError { error: code.into(), may_have_run })
    }

    /// [`call`](Self::call) as a future, which gives up when `timeout` ends. That is a timer of the
    /// executor's, or [`pending`](core::future::pending). To drop the future withdraws the call too.
    pub async fn call_async(
        &self,
        request: &E::Request,
        timeout: impl Future<Output = ()>,
    ) -> Result<E::Reply, CallError> {
        let (kernel, mut call, mut last) = (self.0.kernel(), self.0.begin(), Code::EMPTY);
        let (mut turn, mut waiter) = (Some(Turn::new(kernel, self.0.at)), Waiter::apart());
        let mut polls = 0u8;
        let exchange = poll_fn(|task| {
            polls = polls.saturating_add(1);
            if let Some(waiting) = &mut turn {
                let posted = encoded(request, |bytes| {
                    waiting.poll(task, Queued(|| call.post(bytes), || self.0.has_room()))
                });
                last = posted.err().unwrap_or(Code::EMPTY);
                core::task::ready!(polled_as::<_, Code>(posted))?;
                turn = None;
            }
            polled_as::<_, Code>(taken(|room| {
                waiter.poll(kernel, task, &mut || call.take_reply(room))
            }))
        });
        match select(exchange, timeout).await {
            Either::First(Ok(reply)) => Ok(reply),
            Either::First(Err(code)) => Err(call.fail(code.into())),
            Either::Second(()) => {
                call.withdraw();
                drop(turn);
                // A timeout that has ended already would keep a loop of calls from ever yielding.
                if polls == 1 {
                    embassy_futures::yield_now().await;
                }
                Err(call.fail(last.at_deadline().into()))
            }
        }
    }
}

type Taken<E> = (<E as Endpoint>::Request, Responder<E>);

impl<E: Endpoint> Server<E> {
    /// The call that `wait` takes. One whose request cannot be decoded is refused, and counts as none.
    fn take(
        &self,
        wait: impl FnOnce(&mut Room<'_>, &mut Ticket) -> Outcome,
    ) -> Result<Taken<E>, Code> {
        // SAFETY: it goes only to this server, which its responder keeps.
        #[allow(unsafe_code)]
        let (mut ticket, mut is_taken) = (unsafe { Ticket::new() }, false);
        let request = taken(|room| wait(room, &mut ticket).inspect(|()| is_taken = true));
        match request {
            Ok(request) => Ok((request, Responder(*self, ticket))),
            Err(_) if is_taken => Err(self.0.refuse(&ticket)),
            Err(code) => Err(code),
        }
    }

    /// Waits for a call, which may be answered later and in any order. One whose request cannot be
    /// decoded fails at its caller.
    pub fn next(&self, deadline: Deadline) -> Result<(E::Request, Responder<E>), Error> {
        loop {
            match self.take(|room, ticket| self.0.next(room, ticket, &deadline)) {
                Err(Code::EMPTY) if self.0.has_passed(deadline) => return Err(Error::TimedOut),
                Err(Code::EMPTY) => {}
                call => return Ok(call?),
            }
        }
    }

    /// [`next`](Self::next) as a future. If that is dropped, no call is lost. It cannot fail, so after
    /// a `select`, whose call may have been withdrawn, use [`try_next`](Self::try_next).
    pub fn next_async(&self) -> impl Future<Output = (E::Request, Responder<E>)> {
        let mut turn = Turn::new(self.0.kernel(), self.0.at);
        poll_fn(move |task| {
            let mut has_ended = false;
            let call = self.take(|room, ticket| {
                let found =
                    turn.poll(task, Queued(|| self.0.take(room, ticket), || self.0.has_call()));
                has_ended = !is_pending(found);
                found
            });
            if call.is_err() && has_ended {
                turn = Turn::new(self.0.kernel(), self.0.at);
                task.waker().wake_by_ref();
            }
            call.map_or(Poll::Pending, Poll::Ready)
        })
    }

    /// Takes a call if there is one.
    pub fn try_next(&self) -> Option<(E::Request, Responder<E>)> {
        self.take(|room, ticket| once(self.0.kernel(), self.0.at, || self.0.take(room, ticket)))
            .ok()
    }

    /// Answers calls, one at a time, until the deadline.
    pub fn serve(&self, deadline: Deadline, mut answer: impl FnMut(E::Request) -> E::Reply) {
        loop {
            if let Ok((request, responder)) = self.next(deadline) {
                responder.reply(&answer(request));
            }
            if self.0.has_passed(deadline) {
                break;
            }
        }
    }

    /// Answers calls, one at a time, for ever.
    pub async fn serve_async(&self, mut answer: impl AsyncFnMut(E::Request) -> E::Reply) -> ! {
        loop {
            let (request, responder) = self.next_async().await;
            responder.reply(&answer(request).await);
        }
    }
}

impl<E> Ready for Server<E> {
    fn is_ready(&self) -> bool {
        self.0.is_ready()
    }
}

impl<E: Endpoint> Responder<E> {
    /// The rank that called.
    pub fn caller(&self) -> Rank {
        self.1.peer()
    }

    /// Answers. It never waits, since each call has its own room for a reply.
    pub fn reply(self, reply: &E::Reply) {
        // Part by part it goes through registers. As a whole, each move would be a call of `memcpy`.
        let (server, ticket) = (self.0.0, self.1);
        core::mem::forget(self);
        let mut is_sent = false;
        let _ = encoded(reply, |bytes| {
            is_sent = true;
            server.reply(&ticket, bytes)
        });
        if !is_sent {
            server.abandon(&ticket);
        }
    }
}

impl<E> Drop for Responder<E> {
    fn drop(&mut self) {
        self.0.0.abandon(&self.1);
    }
}
