//! Calls.

use core::ffi::{c_char, c_int};
use core::mem::MaybeUninit;

use moc_services::Ready;
use moc_services::raw::{self, Bytes, Client, Ticket};

use super::buffer::{Destination, bytes};
use super::service::{End, Kind, Service, declare, short};
use crate::call::{attempt, deadline, unpooled};
use crate::error::Class;
use crate::failure::{Result, ensure, given};
use crate::ffi::Ptr;

impl End for Client {
    const KIND: Kind = Kind::Client;
}

struct Server {
    raw: raw::Server,
    longest: usize,
}

impl End for Server {
    const KIND: Kind = Kind::Server;
    const IS_READY: Option<fn(&Self) -> bool> = Some(|this| this.raw.is_ready());
}

/// A `moc_ticket`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Taken {
    mark: u32,
    ticket: MaybeUninit<Ticket>,
}

const _: () = assert!(size_of::<Taken>() <= 16 && align_of::<Taken>() <= 8);

/// Tells one that is not yet answered from other bytes.
const OPEN: u32 = 0x6d6f_6354;

/// Uses a ticket up, since a second answer could be written while the caller reads the first.
fn redeem(place: Ptr<Taken>) -> Result<Ticket> {
    let Taken { mark, ticket } = given(place.cell())?.get();
    ensure(mark == OPEN, &(Class::Arg, "the moc_ticket is of no open call"))?;
    given(place.set(Taken { mark: 0, ticket }))?;
    // SAFETY: that mark is written only with a ticket, and C does not look inside.
    Ok(unsafe { ticket.assume_init() })
}

#[unsafe(no_mangle)]
extern "C" fn moc_call_client_typed(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    fingerprint: u32,
    longest: usize,
    calls: usize,
) -> c_int {
    declare("moc_call_client", service, (name, fingerprint, longest), |node, named| {
        short(longest)?;
        Ok(Client::declare(node, named, calls)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_call_server_typed(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    fingerprint: u32,
    longest: usize,
    longest_reply: usize,
    calls: usize,
) -> c_int {
    declare("moc_call_server", service, (name, fingerprint, longest), |node, named| {
        short(longest.max(longest_reply))?;
        let raw = raw::Server::declare(node, named, calls, longest_reply)?;
        Ok(Server { raw, longest })
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_call(
    service: Ptr<Service>,
    request: Ptr<u8>,
    len: usize,
    reply: Ptr<u8>,
    room: usize,
    reply_len: Ptr<usize>,
    may_have_run: Ptr<c_int>,
    until: u64,
) -> c_int {
    attempt(unpooled!("moc_call"), || {
        let (client, request, mut has_run) =
            (service.end::<Client>()?, bytes(request, len)?, false);
        let answered = Destination(reply, room, reply_len).fill(room, |room| {
            Bytes::lend(request, |bytes| client.call(bytes, room, deadline(until), &mut has_run))
        });
        may_have_run.offer(has_run.into());
        answered.map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_call_next(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    room: usize,
    len: Ptr<usize>,
    ticket: Ptr<Taken>,
    until: u64,
) -> c_int {
    attempt("moc_call_next", || {
        let (Server { raw, longest }, place) = (service.end()?, given(ticket.cell())?);
        // SAFETY: the library has one kernel.
        let (to, mut ticket) = (Destination(buffer, room, len), unsafe { Ticket::new() });
        to.fill(*longest, |room| raw.next(room, &mut ticket, &deadline(until)))?;
        place.set(Taken { mark: OPEN, ticket: MaybeUninit::new(ticket) });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_call_reply(
    service: Ptr<Service>,
    ticket: Ptr<Taken>,
    buffer: Ptr<u8>,
    len: usize,
) -> c_int {
    attempt("moc_call_reply", || {
        let (Server { raw, .. }, reply) = (service.end()?, bytes(buffer, len)?);
        let ticket = redeem(ticket)?;
        let replied = Bytes::lend(reply, |bytes| raw.reply(&ticket, bytes));
        // A reply that is longer than any message has not even been tried.
        Ok(replied.inspect_err(|_| raw.abandon(&ticket))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_call_refuse(service: Ptr<Service>, ticket: Ptr<Taken>) -> c_int {
    attempt("moc_call_refuse", || {
        service.end::<Server>()?.raw.refuse(&redeem(ticket)?);
        Ok(())
    })
}
