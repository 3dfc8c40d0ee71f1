//! Channels, calls and latest values, as bytes.

use core::cell::Cell;
use core::ffi::{c_char, c_int};
use core::mem::MaybeUninit;

use moc_kernel::Rank;
use moc_services::raw::{self, Bytes, Named, Outcome, Seen, Ticket, WhenFull, block};

use super::node::{Node, attempt, bytes, node};
use crate::call::deadline;
use crate::error::{Class, Error, Result, require};
use crate::ffi::Ptr;
use crate::{comm, port};

/// The calls that one rank can have with a server in C.
const CALLS: usize = 4;

/// Tells a declared `moc_service`, or a `moc_ticket` that is not yet answered, from other bytes.
const VALID: u32 = 0x6d6f_6353;

#[derive(Clone, Copy)]
enum End {
    Sender(raw::Sender),
    Receiver(raw::Receiver),
    Client(raw::Client),
    Server(raw::Server),
    Publisher(raw::Publisher),
    Subscriber(raw::Subscriber, Seen),
}

/// What C keeps for the library in `WORDS` double words.
#[derive(Clone, Copy)]
#[repr(C)]
struct Opaque<T: Copy, const WORDS: usize> {
    mark: u32,
    value: MaybeUninit<T>,
}

type Service = Opaque<(End, usize), 12>;
type Taken = Opaque<Ticket, 2>;

impl<T: Copy + 'static, const WORDS: usize> Opaque<T, WORDS> {
    fn new(value: T) -> Self {
        const { assert!(size_of::<Self>() <= 8 * WORDS && align_of::<Self>() <= 8) };
        Self { mark: VALID, value: MaybeUninit::new(value) }
    }

    /// Where its value is. A copy of all of that would cost more than a short message does.
    fn find(this: Ptr<Self>, otherwise: &'static str) -> Result<*mut T> {
        let this = this.cell()?.as_ptr();
        // SAFETY: it points to one of these, of which C has set at least the bytes of the mark.
        unsafe {
            require((*this).mark == VALID, Class::Arg, otherwise)?;
            Ok((&raw mut (*this).value).cast())
        }
    }

    fn get<'call>(this: Ptr<Self>, otherwise: &'static str) -> Result<&'call T> {
        // SAFETY: only `new` writes that mark, and C does not look inside. Only a declaration writes
        // the value, which C does not make during another call that uses it, and a subscriber's look.
        Self::find(this, otherwise).map(|value| unsafe { &*value })
    }
}

const WRONG_END: &str = "the moc_service is not declared as that kind";

/// The end of this kind, and its longest message.
macro_rules! end {
    ($service:expr, $kind:ident) => {
        match Service::get($service, WRONG_END)? {
            (End::$kind(end), longest) => (end, *longest),
            _ => return Err(Error::Call(Class::Arg, WRONG_END)),
        }
    };
}

fn declare(
    call: &str,
    (service, name, longest): (Ptr<Service>, Ptr<c_char>, usize),
    make: impl FnOnce(Node, Named<'_>) -> Result<End>,
) -> c_int {
    attempt(call, || {
        require(longest <= raw::LONGEST_MESSAGE, Class::Count, "a message has at most 1024 bytes")?;
        let named = Named { name: name.text()?, fingerprint: 0, longest };
        service.cell()?.set(Service::new((make(node()?, named)?, longest)));
        Ok(())
    })
}

/// Where a message goes.
struct Room<'call>(&'call [Cell<u8>], Ptr<usize>);

impl Room<'_> {
    /// It has to hold the longest message, so that none is lost.
    fn new(buffer: Ptr<u8>, room: usize, longest: usize, len: Ptr<usize>) -> Result<Self> {
        require(room >= longest, Class::Count, "the buffer is shorter than was declared")?;
        Ok(Self(buffer.cells(room)?, len))
    }

    /// Gives C the message that `take` leaves in room for `longest` bytes, and gives its source.
    fn fill(
        &self,
        longest: usize,
        take: impl FnOnce(&mut raw::Room<'_>) -> Outcome,
    ) -> Result<Rank> {
        raw::Room::lend(longest, |taken| {
            take(taken)?;
            // SAFETY: each caller's `take` ends with a take into that room.
            let (message, source) = unsafe { taken.message() };
            self.copy(message).map(|()| source)
        })
    }

    fn copy(&self, message: &[u8]) -> Result {
        let len = message.len();
        let to = self.0.get(..len).ok_or(moc_services::Error::TooLong)?;
        // SAFETY: the cells are as many bytes of the caller's, and the message is on the stack.
        unsafe { moc_hal::copy_private(message.as_ptr(), to.as_ptr().cast_mut().cast(), len) };
        self.1.optional(0).inspect(|to| to.set(len));
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn moc_channel_sender(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    longest: usize,
    reserve: usize,
    when_full: c_int,
) -> c_int {
    declare("moc_channel_sender", (service, name, longest), |node, named| {
        let policy = [WhenFull::Wait, WhenFull::Refuse, WhenFull::Drop].get(when_full as usize);
        let policy = *policy.ok_or(Error::Call(Class::Arg, "there is no such MOC_WHEN_FULL"))?;
        Ok(End::Sender(raw::Sender::declare(node, named, reserve, policy)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_channel_receiver(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    longest: usize,
) -> c_int {
    declare("moc_channel_receiver", (service, name, longest), |node, named| {
        Ok(End::Receiver(raw::Receiver::declare(node, named)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_channel_send(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    len: usize,
    until: u64,
) -> c_int {
    attempt("moc_channel_send", || {
        let (sender, _) = end!(service, Sender);
        Ok(Bytes::lend(bytes(buffer, len)?, |bytes| sender.send(bytes, deadline(until)))?)
    })
}

/// It may interrupt any other call, so it uses no table and no error handler.
#[unsafe(no_mangle)]
extern "C" fn moc_channel_interrupt_send(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    len: usize,
) -> c_int {
    let send = || {
        let (sender, _) = end!(service, Sender);
        require(
            comm::started_kernel().is_some_and(|kernel| port::can_mask(kernel.hal())),
            Class::Arg,
            "",
        )?;
        Ok(Bytes::lend(bytes(buffer, len)?, |bytes| sender.try_send(bytes))?)
    };
    port::as_handler(send).map_or_else(Error::code, |()| 0)
}

#[unsafe(no_mangle)]
extern "C" fn moc_channel_flush(service: Ptr<Service>, until: u64) -> c_int {
    attempt("moc_channel_flush", || {
        let (sender, _) = end!(service, Sender);
        Ok(sender.flush(deadline(until))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_channel_counts(
    service: Ptr<Service>,
    dropped: Ptr<u32>,
    unconfirmed: Ptr<u32>,
) -> c_int {
    attempt("moc_channel_counts", || {
        let (sender, _) = end!(service, Sender);
        dropped.optional(0).inspect(|to| to.set(sender.dropped()));
        unconfirmed.optional(0).inspect(|to| to.set(sender.unconfirmed()));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_channel_receive(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    room: usize,
    len: Ptr<usize>,
    source: Ptr<c_int>,
    until: u64,
) -> c_int {
    attempt("moc_channel_receive", || {
        let (receiver, longest) = end!(service, Receiver);
        let room = Room::new(buffer, room, longest, len)?;
        let from = room.fill(longest, |taken| receiver.receive(taken, &deadline(until)))?;
        source.optional(0).inspect(|to| to.set(from.index() as c_int));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_call_client(service: Ptr<Service>, name: Ptr<c_char>, longest: usize) -> c_int {
    declare("moc_call_client", (service, name, longest), |node, named| {
        Ok(End::Client(raw::Client::declare(node, named, CALLS)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_call_server(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    longest: usize,
    longest_reply: usize,
) -> c_int {
    declare("moc_call_server", (service, name, longest), |node, named| {
        require(
            longest_reply <= raw::LONGEST_MESSAGE,
            Class::Count,
            "a reply has at most 1024 bytes",
        )?;
        Ok(End::Server(raw::Server::declare(node, named, CALLS, longest_reply)?))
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
    attempt("moc_call", || {
        let (client, _) = end!(service, Client);
        let (request, into) = (bytes(request, len)?, Room::new(reply, room, 0, reply_len)?);
        let mut has_run = false;
        let answered = into.fill(room, |taken| {
            Bytes::lend(request, |bytes| client.call(bytes, taken, deadline(until), &mut has_run))
        });
        may_have_run.optional(0).inspect(|to| to.set(has_run.into()));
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
        let (server, longest) = end!(service, Server);
        let (room, ticket) = (Room::new(buffer, room, longest, len)?, ticket.cell()?);
        let mut call = Ticket::default();
        room.fill(longest, |taken| server.next(taken, &mut call, &deadline(until)))?;
        ticket.set(Taken::new(call));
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
        let ((server, _), reply) = (end!(service, Server), bytes(buffer, len)?);
        let (place, ticket) =
            (ticket.cell()?, *Taken::get(ticket, "the moc_ticket is of no open call")?);
        // A second reply could be written while the caller reads the first.
        place.set(Taken { mark: 0, value: MaybeUninit::uninit() });
        let replied = Bytes::lend(reply, |bytes| server.reply(&ticket, bytes));
        // A reply that is longer than any message has not even been tried.
        Ok(replied.inspect_err(|_| server.abandon(&ticket))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_value_publisher(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    longest: usize,
) -> c_int {
    declare("moc_value_publisher", (service, name, longest), |node, named| {
        Ok(End::Publisher(raw::Publisher::declare(node, named)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_value_subscriber(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    longest: usize,
) -> c_int {
    declare("moc_value_subscriber", (service, name, longest), |node, named| {
        Ok(End::Subscriber(raw::Subscriber::declare(node, named)?, Seen::default()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_value_publish(service: Ptr<Service>, buffer: Ptr<u8>, len: usize) -> c_int {
    attempt("moc_value_publish", || {
        let (publisher, _) = end!(service, Publisher);
        Ok(Bytes::lend(bytes(buffer, len)?, |bytes| publisher.publish(bytes))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_value_read(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    room: usize,
    len: Ptr<usize>,
    until: u64,
) -> c_int {
    attempt("moc_value_read", || {
        let (subscriber, longest) = match Service::get(service, WRONG_END)? {
            (End::Subscriber(subscriber, _), longest) => (*subscriber, *longest),
            _ => return Err(Error::Call(Class::Arg, WRONG_END)),
        };
        let end = Service::find(service, WRONG_END)?;
        let with_seen = |work: &mut dyn FnMut(&mut Seen) -> Outcome| {
            // SAFETY: it is as `get` has found it, and other tasks run only between two looks.
            match unsafe { &mut *end } {
                (End::Subscriber(_, seen), _) => work(seen),
                _ => Err(raw::Code::of(moc_services::Error::Redeclared)),
            }
        };
        let read = Room::new(buffer, room, longest, len)?.fill(longest, |taken| {
            let look = || with_seen(&mut |seen| subscriber.take_change(seen, taken, None));
            let ended = block(subscriber.kernel(), &deadline(until), look);
            with_seen(&mut |seen| {
                seen.note(ended);
                ended
            })
        });
        read.map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_value_age(
    service: Ptr<Service>,
    microseconds: Ptr<u64>,
    is_live: Ptr<c_int>,
) -> c_int {
    attempt("moc_value_age", || {
        let (End::Subscriber(subscriber, seen), _) = Service::get(service, WRONG_END)? else {
            return Err(Error::Call(Class::Arg, WRONG_END));
        };
        let mut seen = *seen;
        require(seen.is_some(), Class::Arg, "the moc_service has read no value")?;
        subscriber.review(&mut seen);
        let (age, live) = (subscriber.age(&seen), seen.is_live);
        is_live.optional(0).inspect(|to| to.set(live.into()));
        microseconds.set(age.as_micros().try_into().unwrap_or(u64::MAX))
    })
}
