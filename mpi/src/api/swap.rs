//! A send and a receive as one request.

use core::cell::Cell;
use core::ffi::c_int;

use moc_kernel::raw::Mode;

use super::point_to_point::copy_of;
use super::widths::widths;
use crate::call::call_on;
use crate::comm::{Comm, Destination, Source};
use crate::datatype::{Datatype, Message};
use crate::error::Result;
use crate::ffi::{Address, Ptr};
use crate::memory::Block;
use crate::request::{self, Action, Job, Request};
use crate::status::Status;
use crate::table::{Entry, Handle, Shared};

struct Swap {
    send: Shared<Request>,
    receive: Shared<Request>,
    /// What is sent, if that is a copy.
    _copy: Option<Block>,
}

impl Job for Swap {
    fn start(&self) -> Result {
        request::launch(self.receive.entry())?;
        request::launch(self.send.entry()).inspect_err(|_| self.receive.give_up())
    }

    fn has_ended(&self) -> bool {
        self.send.has_ended() & self.receive.has_ended()
    }

    fn report(&self, to: Option<&Cell<Status>>) -> Result {
        self.send.report(None).and(self.receive.report(to))
    }

    fn cancel(&self) -> Result {
        self.send.cancel().and(self.receive.cancel())
    }
}

fn start(
    comm: &'static Entry<Comm>,
    (outgoing, to, copy): (Message, Destination, Option<Block>),
    (incoming, from): (Message, Source),
    made: Ptr<Handle<Request>>,
) -> Result {
    let send = request::new(comm, outgoing, Action::Send(to, Mode::Standard), false)?;
    let receive = request::new(comm, incoming, Action::Receive(from), false)?;
    request::start_job(comm, Swap { send, receive, _copy: copy }, made, false)
}

widths! {
    fn MPI_Isendrecv(
        output: Address,
        send_count: Count,
        send_type: Handle<Datatype>,
        to: c_int,
        send_tag: c_int,
        input: Address,
        count: Count,
        datatype: Handle<Datatype>,
        from: c_int,
        tag: c_int,
        comm: Handle<Comm>,
        made: Ptr<Handle<Request>>,
    ) -> c_int {
        call_on(NAME, comm, |comm| {
            let send = (
                Message::new(output, send_count, send_type)?,
                comm.destination(to, send_tag)?,
                None,
            );
            start(
                comm,
                send,
                (Message::new(input, count, datatype)?, comm.source(from, tag)?),
                made,
            )
        })
    }

    fn MPI_Isendrecv_replace(
        buffer: Address,
        count: Count,
        datatype: Handle<Datatype>,
        to: c_int,
        send_tag: c_int,
        from: c_int,
        tag: c_int,
        comm: Handle<Comm>,
        made: Ptr<Handle<Request>>,
    ) -> c_int {
        call_on(NAME, comm, |comm| {
            let (message, to) =
                (Message::new(buffer, count, datatype)?, comm.destination(to, send_tag)?);
            let (from, room) = (comm.source(from, tag)?, Block::new(message.len())?);
            // SAFETY: the room is long enough, and lasts as long as the request.
            let copy = unsafe { copy_of(&message, room.start()) };
            start(comm, (copy, to, Some(room)), (message, from), made)
        })
    }
}
