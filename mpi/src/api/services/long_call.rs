//! Calls whose requests and replies go in pieces.

use core::cell::Cell;
use core::ffi::{c_char, c_int};

use moc_services::raw::{self, Code, LongClient, Outcome, Reply, Request, block};

use super::buffer::{Buffer, bytes, number};
use super::service::{End, Kind, Service, declare};
use crate::call::{attempt, deadline};
use crate::error::Class;
use crate::failure::{Result, ensure};
use crate::ffi::Ptr;

impl End for LongClient {
    const KIND: Kind = Kind::LongClient;
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Listening,
    /// The program has the request, and owes an answer.
    Open,
    Answering,
}

pub struct LongServer {
    raw: raw::LongServer,
    buffer: Buffer,
    request: Cell<Request>,
    stage: Cell<Stage>,
}

impl End for LongServer {
    const KIND: Kind = Kind::LongServer;
    const IS_READY: Option<fn(&Self) -> bool> = Some(|this| this.look().is_ok());
}

impl LongServer {
    fn look(&self) -> Outcome {
        if self.stage.get() != Stage::Listening {
            return Err(Code::EMPTY);
        }
        let mut request = self.request.get();
        let filled = self.buffer.lend(|buffer| self.raw.fill(&mut request, buffer));
        self.request.set(request);
        filled
    }

    /// Ends the call that is open.
    fn answer(&self, answer: impl FnOnce(Reply) -> Outcome) -> Result {
        ensure(self.stage.get() == Stage::Open, &(Class::Arg, "the server has no open call"))?;
        self.stage.set(Stage::Answering);
        let answered = answer(self.request.replace(no_request()).take());
        self.stage.set(Stage::Listening);
        // Another task may have slept through the ring of the next call.
        self.raw.pieces().kernel().wake_tasks();
        Ok(answered?)
    }

    pub fn leave(&self) {
        self.raw.leave(&mut self.request.replace(no_request()));
    }
}

#[inline]
fn no_request() -> Request {
    // SAFETY: the library has one kernel.
    unsafe { Request::new() }
}

#[unsafe(no_mangle)]
extern "C" fn moc_long_client(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    fingerprint: u32,
    piece: usize,
) -> c_int {
    declare("moc_long_client", service, (name, fingerprint, piece), |node, named| {
        Ok(LongClient::declare(node, named)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_long_server(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    fingerprint: u32,
    piece: usize,
    buffer: Ptr<u8>,
    room: usize,
) -> c_int {
    declare("moc_long_server", service, (name, fingerprint, piece), |node, named| {
        let buffer = Buffer::new(buffer, room)?;
        let raw = raw::LongServer::declare(node, named)?;
        Ok(LongServer {
            raw,
            buffer,
            request: Cell::new(no_request()),
            stage: Stage::Listening.into(),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_long_call(
    service: Ptr<Service>,
    request: Ptr<u8>,
    len: usize,
    reply: Ptr<u8>,
    room: usize,
    reply_len: Ptr<usize>,
    may_have_run: Ptr<c_int>,
    until: u64,
) -> c_int {
    attempt("moc_long_call", || {
        let (client, request) = (service.end::<LongClient>()?, bytes(request, len)?);
        let (asked, answered) = (request.as_ptr().addr(), reply.address());
        let are_apart = asked.max(answered) >= (asked + len).min(answered + room);
        ensure(are_apart, &(Class::Buffer, "the request and the reply overlap"))?;
        let (reply, mut exchange) = (Buffer::new(reply, room)?, client.begin());
        let look = || reply.lend(|reply| exchange.go_on(&|to| to.bytes(request), reply));
        let ended = block(client.pieces().kernel(), &deadline(until), look);
        let has_run = ended.map_or_else(|code| exchange.fail(code.into()).may_have_run, |()| true);
        may_have_run.offer(has_run.into());
        ended?;
        reply_len.offer(reply.lend(|reply| exchange.reply.message(reply).len()));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_long_next(
    service: Ptr<Service>,
    len: Ptr<usize>,
    source: Ptr<c_int>,
    until: u64,
) -> c_int {
    attempt("moc_long_next", || {
        let this = service.end::<LongServer>()?;
        block(this.raw.pieces().kernel(), &deadline(until), || this.look())?;
        this.stage.set(Stage::Open);
        let mut request = this.request.get();
        len.offer(this.buffer.lend(|buffer| request.assembly.message(buffer).len()));
        source.offer(number(request.take().caller()));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_long_reply(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    len: usize,
    until: u64,
) -> c_int {
    attempt("moc_long_reply", || {
        let (this, message) = (service.end::<LongServer>()?, bytes(buffer, len)?);
        this.answer(|mut reply| {
            let look = || reply.go_on(&this.raw, &|to| to.bytes(message), false);
            let sent = block(this.raw.pieces().kernel(), &deadline(until), look);
            reply.abandon(&this.raw);
            sent
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_long_refuse(service: Ptr<Service>) -> c_int {
    attempt("moc_long_refuse", || {
        let this = service.end::<LongServer>()?;
        this.answer(|reply| {
            reply.refuse(&this.raw);
            Ok(())
        })
    })
}
