//! The calls that make, start, cancel and free requests.

use core::ffi::c_int;

use moc_kernel::raw::Mode;

use super::plain::transfers;
use super::widths::widths;
use crate::call::{call, call_on, raise};
use crate::comm::Comm;
use crate::datatype::{Datatype, Message};
use crate::error::{Class, Result, require};
use crate::ffi::{Address, Ptr, natural};
use crate::request::{self, Action, NULL, Request, SENT, buffered};
use crate::table::{Entry, Handle};
use crate::tasks::Turn;

#[inline(always)]
fn standard(comm: &Comm, to: c_int, tag: c_int) -> Result<Action> {
    Ok(Action::Send(comm.destination(to, tag)?, Mode::Standard))
}

fn synchronous(comm: &Comm, to: c_int, tag: c_int) -> Result<Action> {
    Ok(Action::Send(comm.destination(to, tag)?, Mode::Synchronous))
}

fn copied(comm: &Comm, to: c_int, tag: c_int) -> Result<Action> {
    comm.destination(to, tag).map(|to| Action::Buffered(to, buffered::send))
}

#[inline(always)]
fn receive(comm: &Comm, from: c_int, tag: c_int) -> Result<Action> {
    comm.source(from, tag).map(Action::Receive)
}

/// Carries out a standard send if it can end at once, and so needs no request.
#[inline(always)]
unsafe fn has_left(comm: &Comm, message: &Message, action: Action) -> bool {
    let Action::Send(Some((to, tag)), Mode::Standard) = action else { return false };
    // SAFETY: the message is valid now, and is copied if it leaves.
    unsafe { comm.raw().send_at_once(to, tag, message.buffer()) }
}

#[cfg_attr(not(target_os = "none"), inline(always))]
fn make(
    comm: &'static Entry<Comm>,
    message: Message,
    action: Action,
    persistent: bool,
    made: Ptr<Handle<Request>>,
) -> Result {
    let made = made.cell()?;
    // SAFETY: the message is the caller's until this returns.
    if !persistent && unsafe { has_left(comm, &message, action) } {
        made.set(SENT);
        return Ok(());
    }
    let request = request::new(comm, message, action, persistent)?;
    if !persistent {
        Request::start(&request, action)?;
    }
    made.set(request.publish());
    Ok(())
}

transfers! {
    fn MPI_Isend(message, to, tag, comm, made: Ptr<Handle<Request>>) {
        make(comm, message, standard(comm, to, tag)?, false, made)
    }

    fn MPI_Irecv(message, from, tag, comm, made: Ptr<Handle<Request>>) {
        make(comm, message, receive(comm, from, tag)?, false, made)
    }
}

/// These calls differ only in their action, and in whether the request waits for `MPI_Start`.
macro_rules! request_makers {
    ($($name:ident: $action:ident, persistent = $persistent:literal;)*) => {$(
        widths! {
            fn $name(
                buffer: Address,
                count: Count,
                datatype: Handle<Datatype>,
                peer: c_int,
                tag: c_int,
                comm: Handle<Comm>,
                made: Ptr<Handle<Request>>,
            ) -> c_int {
                call_on(NAME, comm, |comm| {
                    let message = Message::new(buffer, count, datatype)?;
                    make(comm, message, $action(comm, peer, tag)?, $persistent, made)
                })
            }
        }
    )*};
}

request_makers! {
    MPI_Irsend: standard, persistent = false;
    MPI_Issend: synchronous, persistent = false;
    MPI_Ibsend: copied, persistent = false;
    MPI_Send_init: standard, persistent = true;
    MPI_Rsend_init: standard, persistent = true;
    MPI_Ssend_init: synchronous, persistent = true;
    MPI_Bsend_init: copied, persistent = true;
    MPI_Recv_init: receive, persistent = true;
}

fn start_all(name: &str, count: c_int, requests: Ptr<Handle<Request>>) -> c_int {
    let _turn = Turn::take();
    let mut blamed = None;
    let result = natural(count).and_then(|count| requests.values(count)).and_then(|mut handles| {
        handles.try_for_each(|handle| {
            require(handle != SENT, Class::Request, "the request is already active")?;
            let request = Entry::find(handle)?;
            blamed = Some(request.comm.entry());
            require(!request.is_active(), Class::Request, "the request is already active")?;
            request::launch(request)
        })
    });
    result.map_or_else(|error| raise(name, blamed, error), |()| 0)
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Start(request: Ptr<Handle<Request>>) -> c_int {
    start_all("MPI_Start", 1, request)
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Startall(count: c_int, requests: Ptr<Handle<Request>>) -> c_int {
    start_all("MPI_Startall", count, requests)
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Cancel(request: Ptr<Handle<Request>>) -> c_int {
    call("MPI_Cancel", || {
        let handle = request.cell()?.get();
        if handle == SENT {
            return Ok(());
        }
        Entry::find(handle)?.cancel()
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Request_free(handle: Ptr<Handle<Request>>) -> c_int {
    call("MPI_Request_free", || {
        if handle.cell()?.get() == SENT {
            return handle.set(NULL);
        }
        request::free(Entry::find(handle.cell()?.get())?.withdraw());
        handle.set(NULL)
    })
}
