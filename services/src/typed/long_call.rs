//! Calls whose requests or replies borrow, or are longer than their room.

use core::cell::RefCell;
use core::future::poll_fn;
use core::marker::PhantomData;

use embassy_futures::select::{Either, select};
use moc_hal::{Deadline, Interrupts};
use moc_kernel::{Config, Rank};

use super::{assert_name, declared, if_any};
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::error::{CallError, Error};
use crate::format::{LONGEST_MESSAGE, Role};
use crate::node::{Node, Ready};
use crate::payload::{Payload, fingerprint, longest};
use crate::queue::{Apart, Queued, Turn};
use crate::raw::{self, Exchange};
use crate::room::Room;
use crate::wait::{block, once, polled, until};

/// An endpoint whose requests and replies go in pieces. [`long_endpoint!`](crate::long_endpoint!) defines one.
pub trait LongEndpoint {
    /// What the caller gives.
    type Request: Payload;
    /// What it gets back.
    type Reply: Payload;
    /// The name by which callers find it, of at most 24 bytes.
    const NAME: &str;
    /// The most bytes of a piece, 8 to 1,024, of which four are the call's own.
    const PIECE: usize = 512;
}

/// Defines a [`LongEndpoint`], whose name is that of the type unless one is given.
///
/// ```
/// #[derive(moc_services::Message)]
/// struct Table<'a> {
///     name: &'a str,
///     bytes: &'a [u8],
/// }
///
/// moc_services::long_endpoint!(Upload: Table<'_> => u32);
/// moc_services::long_endpoint!(pub Fetch: &str => Option<&[u8]>, name = "files/fetch", piece = 256);
/// ```
#[macro_export]
macro_rules! long_endpoint {
    (
        $(#[$attribute:meta])*
        $visibility:vis $type:ident: $request:ty => $reply:ty
        $(, name = $name:literal)? $(, piece = $piece:expr)? $(,)?
    ) => {
        $(#[$attribute])*
        #[derive(Debug)]
        $visibility enum $type {}

        impl $crate::LongEndpoint for $type {
            // A function's result takes its argument's lifetime wherever one is left out.
            type Request = <fn(&'static ()) -> $request as $crate::__private::Returns>::Output;
            type Reply = <fn(&'static ()) -> $reply as $crate::__private::Returns>::Output;
            const NAME: &str = [$($name,)? stringify!($type)][0];
            $(const PIECE: usize = $piece;)?
        }

        $crate::__describe!(long_endpoint::<$type>(stringify!($type)));
    };
}

type Request<'a, E> = <<E as LongEndpoint>::Request as Payload>::Of<'a>;
type Reply<'a, E> = <<E as LongEndpoint>::Reply as Payload>::Of<'a>;

/// The bytes of a piece of `T` in a call of `E`. A short type takes no more room than it needs.
pub const fn piece_of<E: LongEndpoint, T: Payload>() -> usize {
    assert!(matches!(E::PIECE, 8..=LONGEST_MESSAGE), "a piece has 8 to 1,024 bytes");
    match longest::<T>().saturating_add(4) {
        ..8 => 8,
        whole if whole < E::PIECE => whole,
        _ => E::PIECE,
    }
}

pub const fn fingerprint_of<E: LongEndpoint>() -> u32 {
    crate::fingerprint::of_endpoint(fingerprint::<E::Request>(), fingerprint::<E::Reply>())
}

/// What an end declares whose pieces are of `T`.
const fn named<E: LongEndpoint, T: Payload>() -> Named<'static> {
    assert_name(E::NAME);
    Named {
        name: E::NAME.as_bytes(),
        fingerprint: fingerprint_of::<E>(),
        longest: piece_of::<E, T>(),
    }
}

/// Calls a long endpoint, on whichever rank serves it. A rank has one such call under way, and more wait.
pub struct LongClient<E>(raw::LongClient, PhantomData<fn(E)>);
super::copyable!(LongClient);

/// Takes the calls of a long endpoint, one at a time, and puts each request together in a buffer.
///
/// A request that it is assembling is lost if this handle is dropped.
pub struct LongServer<'b, E> {
    raw: raw::LongServer,
    /// `select` fills it too, and has only a shared borrow.
    request: RefCell<(raw::Request, &'b mut [u8])>,
    calls: PhantomData<fn(E)>,
}

/// A long call that has been taken. If it is dropped, the caller gets [`Error::Unanswered`].
pub struct LongResponder<'a, E> {
    server: &'a raw::LongServer,
    reply: raw::Reply,
    calls: PhantomData<fn(E)>,
}

impl<C: Config, H: Interrupts> Node<C, H> {
    /// Declares this rank a caller of `E`.
    pub fn long_client<E: LongEndpoint>(self) -> Result<LongClient<E>, Error> {
        const { Self::assert_fits(Role::LongClient, 1, piece_of::<E, E::Request>(), 0) };
        let client = raw::LongClient::declare(self, const { named::<E, E::Request>() });
        Ok(LongClient(declared(client, E::NAME)?, PhantomData))
    }

    /// Declares this rank the server of `E`. A request whose encoding does not fit `buffer` is
    /// [`Error::TooLong`] for its caller. There is one such handle for an endpoint at a time.
    pub fn long_server<E: LongEndpoint>(
        self,
        buffer: &mut [u8],
    ) -> Result<LongServer<'_, E>, Error> {
        const { Self::assert_fits(Role::LongServer, 1, 0, piece_of::<E, E::Reply>()) };
        let raw =
            declared(raw::LongServer::declare(self, const { named::<E, E::Reply>() }), E::NAME)?;
        // SAFETY: it stays with this end, and a responder keeps the end beside its reply.
        #[allow(unsafe_code)]
        let request = RefCell::new((unsafe { raw::Request::new() }, buffer));
        Ok(LongServer { raw, request, calls: PhantomData })
    }
}

impl<E: LongEndpoint> LongClient<E> {
    /// Repeats a `step` of a call until that ends.
    fn run(
        &self,
        exchange: &mut Exchange<'_>,
        deadline: Deadline,
        mut step: impl FnMut(&mut Exchange<'_>) -> Outcome,
    ) -> Result<(), CallError> {
        let ended = block(self.0.pieces.kernel(), &deadline, || step(exchange));
        ended.map_err(|code| exchange.fail(code.into()))
    }

    async fn run_async(
        &self,
        exchange: &mut Exchange<'_>,
        timeout: impl Future<Output = ()>,
        mut step: impl FnMut(&mut Exchange<'_>) -> Outcome,
    ) -> Result<(), CallError> {
        let (pieces, mut last, mut polls) = (&self.0.pieces, Code::EMPTY, 0u8);
        let mut turn = Turn::new(pieces.kernel(), pieces.at);
        let steps = poll_fn(|task| {
            let is_under_way = exchange.is_under_way();
            let looks = Queued(|| step(exchange), || pieces.has_room());
            let ended = turn.poll_until_begun(task, is_under_way, looks);
            (last, polls) = (ended.err().unwrap_or(last), polls.saturating_add(1));
            polled(ended)
        });
        let error = match select(steps, timeout).await {
            Either::First(Ok(())) => return Ok(()),
            Either::First(Err(error)) => error,
            Either::Second(()) => last.at_deadline().into(),
        };
        let failed = exchange.fail(error);
        drop(turn);
        // A timeout that has ended already would keep a loop of calls from ever yielding.
        if polls == 1 {
            embassy_futures::yield_now().await;
        }
        Err(failed)
    }

    /// Makes a call, and waits for its reply, which borrows `buffer`. The server sees all of the request
    /// or none. A call that fails is withdrawn.
    pub fn call_into<'b>(
        &self,
        request: &Request<'_, E>,
        buffer: &'b mut [u8],
        deadline: Deadline,
    ) -> Result<Reply<'b, E>, CallError> {
        let mut exchange = self.0.begin();
        self.run(&mut exchange, deadline, |it| it.go_on(&|to| request.write_whole(to), buffer))?;
        E::Reply::read_whole(exchange.reply.message(buffer)).ok_or_else(|| exchange.malformed())
    }

    /// [`call_into`](Self::call_into) as a future, which gives up when `timeout` ends. To drop the future
    /// withdraws the call too.
    pub async fn call_into_async<'b>(
        &self,
        request: &Request<'_, E>,
        buffer: &'b mut [u8],
        timeout: impl Future<Output = ()>,
    ) -> Result<Reply<'b, E>, CallError> {
        let mut exchange = self.0.begin();
        let step = |it: &mut Exchange<'_>| it.go_on(&|to| request.write_whole(to), buffer);
        self.run_async(&mut exchange, timeout, step).await?;
        E::Reply::read_whole(exchange.reply.message(buffer)).ok_or_else(|| exchange.malformed())
    }
}

/// A reply that borrows nothing and fits one piece needs no buffer.
impl<E: LongEndpoint<Reply = R>, R: for<'a> Payload<Of<'a> = R>> LongClient<E> {
    /// One step, which leaves such a reply in `reply`.
    fn step(
        exchange: &mut Exchange<'_>,
        request: &Request<'_, E>,
        reply: &mut Option<R>,
    ) -> Outcome {
        const {
            assert!(
                longest::<R>().saturating_add(4) <= E::PIECE,
                "this reply may be longer than a piece: use `call_into`"
            );
        }
        Room::lend(longest::<R>(), |room| {
            let buffer = room.bytes();
            let ended = exchange.go_on(&|to| request.write_whole(to), buffer);
            if exchange.is_half_answered() {
                return Err(Code::TOO_LONG);
            }
            ended.map(|()| *reply = R::read_whole(exchange.reply.message(buffer)))
        })
    }

    /// [`call_into`](Self::call_into) for such a reply.
    pub fn call(&self, request: &Request<'_, E>, deadline: Deadline) -> Result<R, CallError> {
        let (mut exchange, mut reply) = (self.0.begin(), None);
        self.run(&mut exchange, deadline, |it| Self::step(it, request, &mut reply))?;
        reply.ok_or_else(|| exchange.malformed())
    }

    /// [`call_into_async`](Self::call_into_async) for such a reply.
    pub async fn call_async(
        &self,
        request: &Request<'_, E>,
        timeout: impl Future<Output = ()>,
    ) -> Result<R, CallError> {
        let (mut exchange, mut reply) = (self.0.begin(), None);
        self.run_async(&mut exchange, timeout, |it| Self::step(it, request, &mut reply)).await?;
        reply.ok_or_else(|| exchange.malformed())
    }
}

type Taken<'a, E> = (Request<'a, E>, LongResponder<'a, E>);

impl<E> LongServer<'_, E> {
    fn check(&self) -> Outcome {
        let (request, buffer) = &mut *self.request.try_borrow_mut().map_err(|_| Code::BUSY)?;
        self.raw.fill(request, buffer)
    }
}

impl<E: LongEndpoint> LongServer<'_, E> {
    /// Hands out the request that is whole.
    fn take(&mut self) -> Result<Taken<'_, E>, Error> {
        let (server, (request, buffer)) = (&self.raw, self.request.get_mut());
        let reply = request.take();
        let Some(request) = E::Request::read_whole(request.assembly.message(buffer)) else {
            let peer = reply.caller();
            reply.refuse(server);
            return Err(Error::Malformed { peer });
        };
        Ok((request, LongResponder { server, reply, calls: PhantomData }))
    }

    /// Waits for a call, whose request borrows the buffer. What has come of one by the deadline is kept for
    /// the next wait. A request that cannot be decoded is [`Error::Malformed`], here and for its caller.
    pub fn next(&mut self, deadline: Deadline) -> Result<Taken<'_, E>, Error> {
        block(self.raw.pieces.kernel(), &deadline, || self.check())?;
        self.take()
    }

    /// [`next`](Self::next) as a future. If that is dropped, nothing is lost.
    pub async fn next_async(&mut self) -> Result<Taken<'_, E>, Error> {
        let mut turn = Turn::new(self.raw.pieces.kernel(), self.raw.pieces.at);
        poll_fn(|task| polled(turn.poll(task, Apart(|| self.check())))).await?;
        self.take()
    }

    /// Takes a piece if there is one, and gives a call if that makes its request whole.
    pub fn try_next(&mut self) -> Result<Option<Taken<'_, E>>, Error> {
        match once(self.raw.pieces.kernel(), self.raw.pieces.at, || self.check()) {
            Ok(()) => self.take().map(Some),
            Err(Code::ABSENT) => Ok(None),
            Err(code) => if_any(Err(code.into())),
        }
    }
}

impl<E> Ready for LongServer<'_, E> {
    fn is_ready(&self) -> bool {
        self.check().is_ok()
    }
}

impl<E> Drop for LongServer<'_, E> {
    fn drop(&mut self) {
        self.raw.leave(&mut self.request.get_mut().0);
    }
}

impl<E: LongEndpoint> LongResponder<'_, E> {
    /// The rank that called.
    pub fn caller(&self) -> Rank {
        self.reply.caller()
    }

    fn check(&mut self, reply: &Reply<'_, E>, is_all_or_none: bool) -> Outcome {
        self.reply.go_on(self.server, &|to| reply.write_whole(to), is_all_or_none)
    }

    /// Answers. A reply of several pieces waits until the caller has asked for the last, and gives
    /// [`Error::Gone`] if that has given up or is lost.
    pub fn reply(mut self, reply: &Reply<'_, E>, deadline: Deadline) -> Result<(), Error> {
        Ok(block(self.server.pieces.kernel(), &deadline, || self.check(reply, false))?)
    }

    /// [`reply`](Self::reply) as a future.
    pub async fn reply_async(mut self, reply: &Reply<'_, E>) -> Result<(), Error> {
        Ok(until(self.server.pieces.kernel(), || self.check(reply, false)).await?)
    }

    /// Answers with a reply that fits one piece. A longer one is [`Error::TooLong`], and counts as none.
    pub fn try_reply(mut self, reply: &Reply<'_, E>) -> Result<(), Error> {
        Ok(self.check(reply, true)?)
    }
}

impl<E> Drop for LongResponder<'_, E> {
    fn drop(&mut self) {
        self.reply.abandon(self.server);
    }
}
