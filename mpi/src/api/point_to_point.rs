//! Blocking sends and receives. They need no request.

use core::ffi::c_int;

use moc_kernel::Deadline;
use moc_kernel::raw::{self, Mode};

use super::plain::transfers;
use super::widths::widths;
use crate::call::call_on;
use crate::comm::{Comm, Destination};
use crate::datatype::{Datatype, Message};
use crate::error::Result;
use crate::ffi::{Address, Ptr};
use crate::memory;
use crate::port::Pinned;
use crate::request::buffered;
use crate::status::Status;
use crate::table::Handle;

#[cfg_attr(not(target_os = "none"), inline(always))]
pub fn send(comm: &Comm, message: &Message, to: c_int, tag: c_int, deadline: Deadline) -> Result {
    let Some((to, tag)) = comm.destination(to, tag)? else { return Ok(()) };
    let _datatype = message.hold();
    // SAFETY: the message is the caller's until this returns.
    Ok(unsafe { comm.raw().send(to, tag, message.buffer(), deadline) }?)
}

#[cfg_attr(not(target_os = "none"), inline(always))]
pub fn receive(
    comm: &Comm,
    message: &Message,
    from: c_int,
    tag: c_int,
    status: Ptr<Status>,
    deadline: Deadline,
) -> Result {
    let Some((from, tag)) = comm.source(from, tag)? else {
        Status::FROM_NOBODY.report(status.optional(0));
        return Ok(());
    };
    let (mut found, _datatype) = (raw::BLANK, message.hold());
    // SAFETY: the message is the caller's until this returns.
    let result = unsafe { comm.raw().receive(from, tag, message.buffer(), deadline, &mut found) };
    comm.status(found, message.len()).report(status.optional(0));
    Ok(result?)
}

/// Sends in `mode`, and runs `meanwhile` before waiting for the send's end.
fn send_during(
    comm: &Comm,
    message: &Message,
    to: Destination,
    mode: Mode,
    meanwhile: &mut dyn FnMut() -> Result,
) -> Result {
    let Some(to) = to else { return meanwhile() };
    let _datatype = message.hold();
    let (raw, place) = (comm.raw(), Pinned::default());
    // SAFETY: the message and the place stay here until the send is finished below.
    unsafe { raw.start_send(to, message.buffer(), mode, &place) }?;
    let other = meanwhile();
    raw::wait(comm.inner().kernel(), Deadline::NEVER, &mut || place.has_ended());
    other.and(raw.finish(&place, &mut { raw::BLANK }).map_err(Into::into))
}

/// The bytes of `message`, packed.
///
/// # Safety
///
/// The message is valid, and so is `room` for its length, for as long as the copy is used.
pub unsafe fn copy_of(message: &Message, room: *mut u8) -> Message {
    // SAFETY: the message is valid, and `room` holds its length while the copy is used.
    unsafe {
        message.pack(0, room, message.len());
        Message::bytes(room, message.len())
    }
}

transfers! {
    fn MPI_Send(message, to, tag, comm) {
        send(comm, &message, to, tag, Deadline::NEVER)
    }

    fn MPI_Recv(message, from, tag, comm, status: Ptr<Status>) {
        receive(comm, &message, from, tag, status, Deadline::NEVER)
    }
}

widths! {
    fn MPI_Rsend(
        buffer: Address,
        count: Count,
        datatype: Handle<Datatype>,
        to: c_int,
        tag: c_int,
        comm: Handle<Comm>,
    ) -> c_int {
        call_on(NAME, comm, |comm| {
            send(comm, &Message::new(buffer, count, datatype)?, to, tag, Deadline::NEVER)
        })
    }

    fn MPI_Ssend(
        buffer: Address,
        count: Count,
        datatype: Handle<Datatype>,
        to: c_int,
        tag: c_int,
        comm: Handle<Comm>,
    ) -> c_int {
        call_on(NAME, comm, |comm| {
            let message = Message::new(buffer, count, datatype)?;
            send_during(comm, &message, comm.destination(to, tag)?, Mode::Synchronous, &mut || {
                Ok(())
            })
        })
    }

    fn MPI_Bsend(
        buffer: Address,
        count: Count,
        datatype: Handle<Datatype>,
        to: c_int,
        tag: c_int,
        comm: Handle<Comm>,
    ) -> c_int {
        call_on(NAME, comm, |comm| {
            buffered::send(
                comm,
                &Message::new(buffer, count, datatype)?,
                comm.destination(to, tag)?,
            )
        })
    }

    fn MPI_Sendrecv(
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
        status: Ptr<Status>,
    ) -> c_int {
        call_on(NAME, comm, |comm| {
            let (outgoing, to) =
                (Message::new(output, send_count, send_type)?, comm.destination(to, send_tag)?);
            let (incoming, _) = (Message::new(input, count, datatype)?, comm.source(from, tag)?);
            let _datatype = incoming.hold();
            let mut take = || receive(comm, &incoming, from, tag, status, Deadline::NEVER);
            send_during(comm, &outgoing, to, Mode::Standard, &mut take)
        })
    }

    fn MPI_Sendrecv_replace(
        buffer: Address,
        count: Count,
        datatype: Handle<Datatype>,
        to: c_int,
        send_tag: c_int,
        from: c_int,
        tag: c_int,
        comm: Handle<Comm>,
        status: Ptr<Status>,
    ) -> c_int {
        call_on(NAME, comm, |comm| {
            let (message, to) =
                (Message::new(buffer, count, datatype)?, comm.destination(to, send_tag)?);
            let _datatype = message.hold();
            let mut take = || receive(comm, &message, from, tag, status, Deadline::NEVER);
            if comm.source(from, tag)?.is_none() || to.is_none() {
                return send_during(comm, &message, to, Mode::Standard, &mut take);
            }
            // The receiver may use a plain receive, so the message must be whole, and so must its copy.
            memory::lend(message.len(), |room| {
                // SAFETY: the room is long enough, and this call's alone.
                let saved = unsafe { copy_of(&message, room) };
                send_during(comm, &saved, to, Mode::Standard, &mut take)
            })
        })
    }
}
