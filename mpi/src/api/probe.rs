//! Probes, and the messages that a matched probe sets aside.

use core::ffi::c_int;

use moc_kernel::Deadline;

use super::complete;
use super::widths::widths;
use crate::call::{call_on, raise};
use crate::comm::{self, Comm};
use crate::datatype::{Datatype, Message};
use crate::error::Result;
use crate::ffi::{Address, Integer, Ptr};
use crate::port::Pinned;
use crate::request::{self, Action, Request};
use crate::status::Status;
use crate::table::{Entry, Handle, Shared, stored};
use crate::tasks::Turn;

const NULL: Handle<Matched> = Handle::new(0x128);
const NO_PROC: Handle<Matched> = Handle::new(0x129);

/// A message that only one receive can have.
struct Matched {
    place: Pinned,
    comm: Shared<Comm>,
}

stored!(Matched, MESSAGES, Request, "matched message");

/// `flag` is given for a call that does not wait, and `claim` for one that sets the message aside.
fn probe(
    comm: &'static Entry<Comm>,
    (from, tag): (c_int, c_int),
    flag: Option<Ptr<c_int>>,
    claim: Option<Ptr<Handle<Matched>>>,
    status: Ptr<Status>,
) -> Result {
    let (flag, claim) = (flag.map(Ptr::cell).transpose()?, claim.map(Ptr::cell).transpose()?);
    let Some((from, tag)) = comm.source(from, tag)? else {
        flag.inspect(|flag| flag.set(1));
        claim.inspect(|claim| claim.set(NO_PROC));
        Status::FROM_NOBODY.report(status.optional(0));
        return Ok(());
    };
    let found = if flag.is_none() {
        Some(comm.inner().probe(from, tag, Deadline::NEVER)?)
    } else {
        request::progress(comm.inner().kernel());
        comm.inner().try_probe(from, tag)?
    };
    if let Some((found, claim)) = found.zip(claim) {
        let matched = Shared::new(Matched { place: Pinned::default(), comm: comm.share() })?;
        // SAFETY: the place is new, and lies in a table.
        unsafe { comm.raw().claim(found, &matched.place) }?;
        claim.set(matched.publish());
    }
    found.inspect(|found| comm.status(*found, usize::MAX).report(status.optional(0)));
    flag.inspect(|flag| flag.set(found.is_some().into()));
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Probe(
    from: c_int,
    tag: c_int,
    comm: Handle<Comm>,
    status: Ptr<Status>,
) -> c_int {
    call_on("MPI_Probe", comm, |comm| probe(comm, (from, tag), None, None, status))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Iprobe(
    from: c_int,
    tag: c_int,
    comm: Handle<Comm>,
    flag: Ptr<c_int>,
    status: Ptr<Status>,
) -> c_int {
    call_on("MPI_Iprobe", comm, |comm| probe(comm, (from, tag), Some(flag), None, status))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Mprobe(
    from: c_int,
    tag: c_int,
    comm: Handle<Comm>,
    matched: Ptr<Handle<Matched>>,
    status: Ptr<Status>,
) -> c_int {
    call_on("MPI_Mprobe", comm, |comm| probe(comm, (from, tag), None, Some(matched), status))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Improbe(
    from: c_int,
    tag: c_int,
    comm: Handle<Comm>,
    flag: Ptr<c_int>,
    matched: Ptr<Handle<Matched>>,
    status: Ptr<Status>,
) -> c_int {
    call_on("MPI_Improbe", comm, |comm| probe(comm, (from, tag), Some(flag), Some(matched), status))
}

/// Starts the receive of a matched message, and hands its request to `then`.
fn receive(
    name: &str,
    (buffer, count, datatype): (Address, impl Integer, Handle<Datatype>),
    matched: Ptr<Handle<Matched>>,
    then: impl FnOnce(Shared<Request>) -> Result,
) -> c_int {
    let _turn = Turn::take();
    let found = matched.cell().and_then(|handle| match handle.get() {
        handle if handle == NO_PROC => {
            Ok((None, comm::find(comm::SELF)?.share(), Action::Receive(None)))
        }
        handle => {
            Entry::find(handle).map(|it| (Some(it), it.comm.clone(), Action::Claimed(&it.place)))
        }
    });
    let start =
        |(entry, comm, action): &(Option<&'static Entry<Matched>>, Shared<Comm>, Action)| {
            let request =
                request::new(comm.entry(), Message::new(buffer, count, datatype)?, *action, false)?;
            request::launch(request.entry())?;
            entry.map(Entry::withdraw);
            matched.set(NULL).and_then(|()| then(request))
        };
    let (result, comm) = (found.as_ref().map_err(|it| *it).and_then(start), found.as_ref().ok());
    result.map_or_else(|error| raise(name, comm.map(|found| found.1.entry()), error), |()| 0)
}

widths! {
    fn MPI_Mrecv(
        buffer: Address,
        count: Count,
        datatype: Handle<Datatype>,
        matched: Ptr<Handle<Matched>>,
        status: Ptr<Status>,
    ) -> c_int {
        receive(NAME, (buffer, count, datatype), matched, |request| {
            complete::settle(Some(Deadline::NEVER), || request.has_ended())?;
            request.report(status.optional(0))
        })
    }

    fn MPI_Imrecv(
        buffer: Address,
        count: Count,
        datatype: Handle<Datatype>,
        matched: Ptr<Handle<Matched>>,
        made: Ptr<Handle<Request>>,
    ) -> c_int {
        receive(NAME, (buffer, count, datatype), matched, |request| made.set(request.publish()))
    }
}
