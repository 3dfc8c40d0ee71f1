//! Waiting for requests and testing them. Each test is its wait with one round of progress in
//! place of the waiting.

use core::cell::Cell;
use core::ffi::c_int;

use moc_kernel::{Deadline, raw};

use crate::call::raise;
use crate::comm::{self, Comm};
use crate::error::{Class, Error, Result};
use crate::ffi::{Ptr, UNDEFINED, natural};
use crate::request::{self, NULL, Request, SENT};
use crate::status::Status;
use crate::table::{Entry, Handle, Shared};
use crate::tasks::Turn;

type Slot = Cell<Handle<Request>>;
type Requests = Ptr<Handle<Request>>;

/// The communicator of the first request that failed, whose handler gets the error.
type Blamed = Option<Shared<Comm>>;

#[inline(always)]
fn completing(name: &str, body: impl FnOnce(&mut Blamed) -> Result) -> c_int {
    let _turn = Turn::take();
    let mut blamed = None;
    let result = body(&mut blamed);
    result.map_or_else(|error| raise(name, blamed.as_ref().map(Shared::entry), error), |()| 0)
}

#[inline(always)]
fn has_entry(handle: Handle<Request>) -> bool {
    handle != NULL && handle != SENT
}

/// The program's array, once every handle in it has been checked.
#[cfg_attr(not(target_os = "none"), inline(always))]
fn checked<'call>(count: c_int, requests: Requests) -> Result<&'call [Slot]> {
    let slots = requests.cells(natural(count)?)?;
    let mut handles = slots.iter().map(Cell::get).filter(|handle| has_entry(*handle));
    handles.try_for_each(|handle| Entry::find(handle).map(drop)).map(|()| slots)
}

fn is_idle(slot: &Slot) -> bool {
    slot.get() != SENT && active(slot).is_none()
}

/// The slot's request, if it is active and has an entry.
#[inline(always)]
fn active(slot: &Slot) -> Option<&'static Entry<Request>> {
    Entry::find(slot.get()).ok().filter(|request| request.is_active())
}

/// Waits until `ready`, or with no deadline makes progress once and looks.
#[inline(always)]
pub fn settle(deadline: Option<Deadline>, mut ready: impl FnMut() -> bool) -> Result<bool> {
    let kernel = comm::kernel()?;
    Ok(match deadline {
        Some(deadline) => ready() || raw::wait(kernel, deadline, &mut ready),
        None => {
            request::progress(kernel);
            ready()
        }
    })
}

/// Reports a request that is not under way, and frees it or makes it inactive.
#[cfg_attr(not(target_os = "none"), inline(always))]
fn retire(slot: &Slot, status: Option<&Cell<Status>>, blamed: &mut Blamed) -> Result {
    let Some(request) = active(slot) else {
        if slot.get() == SENT {
            slot.set(NULL);
            Status::EMPTY.report(status);
        } else {
            Status::report_empty(status);
        }
        return Ok(());
    };
    let result = request.report(status).and(request.retire());
    if result.is_err() && blamed.is_none() {
        *blamed = Some(request.comm.entry().share());
    }
    if !request.persistent {
        slot.set(NULL);
        request.withdraw();
    }
    result
}

/// Reports a request that is not under way, and leaves it as it is.
fn look(slot: &Slot, status: Option<&Cell<Status>>, blamed: &mut Blamed) -> Result {
    let Some(request) = active(slot) else {
        Status::report_empty(status);
        return Ok(());
    };
    request.report(status).inspect_err(|_| {
        blamed.get_or_insert_with(|| request.comm.entry().share());
    })
}

/// [`retire`] or [`look`].
trait End: Fn(&Slot, Option<&Cell<Status>>, &mut Blamed) -> Result {}

impl<F: Fn(&Slot, Option<&Cell<Status>>, &mut Blamed) -> Result> End for F {}

/// Waits for a request, and retires it.
#[cfg_attr(not(target_os = "none"), inline(always))]
fn complete(slot: &Slot, status: Option<&Cell<Status>>, blamed: &mut Blamed) -> Result {
    #[inline(never)]
    fn await_end(slot: &Slot, status: Option<&Cell<Status>>, blamed: &mut Blamed) -> Result {
        all_end(core::slice::from_ref(slot), Some(Deadline::NEVER))?;
        retire(slot, status, blamed)
    }
    if retire_plain(slot, status) { Ok(()) } else { await_end(slot, status, blamed) }
}

/// Retires what most requests are, and says whether it was one: a send that ended as it started, or a
/// receive that has its whole message.
#[cfg_attr(not(target_os = "none"), inline(always))]
fn retire_plain(slot: &Slot, status: Option<&Cell<Status>>) -> bool {
    if slot.get() == SENT {
        Status::EMPTY.report(status);
    } else if let Ok(request) = Entry::find(slot.get())
        && !request.persistent
        && let Some(found) = request.take_received()
    {
        found.report(status);
        request.withdraw();
    } else {
        return false;
    }
    slot.set(NULL);
    true
}

/// Retires several requests, each by `end`. `MPI_ERROR` is written only if one of them failed, and
/// then in all.
#[cfg_attr(not(target_os = "none"), inline(always))]
fn retire_each<'a>(
    slots: impl Iterator<Item = &'a Slot>,
    statuses: Ptr<Status>,
    blamed: &mut Blamed,
    end: impl End,
) -> Result {
    let set_error = |index, code| {
        statuses.optional(index).inspect(|to| to.set(Status::with_error(to.get(), code)));
    };
    let mut first = None;
    for (index, slot) in slots.enumerate() {
        match end(slot, statuses.optional(index), blamed) {
            Ok(()) if first.is_none() => {}
            Ok(()) => set_error(index, 0),
            Err(error) => {
                if first.is_none() {
                    (0..index).for_each(|earlier| set_error(earlier, 0));
                    first = Some(error);
                }
                set_error(index, error.code());
            }
        }
    }
    match first {
        None => Ok(()),
        // A handler that ends the run should name the real cause.
        Some(error) if blamed.as_ref().is_some_and(|comm| comm.handler.borrow().is_fatal()) => {
            Err(error)
        }
        Some(_) => Err(Error::Call(Class::InStatus, "a request failed")),
    }
}

#[cfg_attr(not(target_os = "none"), inline(always))]
fn all_end(slots: &[Slot], deadline: Option<Deadline>) -> Result<bool> {
    let mut left = slots;
    settle(deadline, || {
        while let [first, rest @ ..] = left
            && active(first).is_none_or(|request| request.has_ended())
        {
            left = rest;
        }
        left.is_empty()
    })
}

fn has_ended(slot: &Slot) -> bool {
    slot.get() == SENT || active(slot).is_some_and(|request| request.has_ended())
}

#[cfg_attr(not(target_os = "none"), inline(always))]
pub fn wait(
    request: Requests,
    status: Ptr<Status>,
    deadline: Deadline,
    blamed: &mut Blamed,
) -> Result {
    let slots = checked(1, request)?;
    if !all_end(slots, Some(deadline))? {
        return Err(moc_kernel::Error::TimedOut.into());
    }
    retire(&slots[0], status.optional(0), blamed)
}

/// `flag` is given for a test.
fn any(
    slots: &[Slot],
    index: Ptr<c_int>,
    flag: Option<Ptr<c_int>>,
    status: Ptr<Status>,
    blamed: &mut Blamed,
    end: impl End,
) -> Result {
    index.set(UNDEFINED)?;
    let (idle, mut found) = (slots.iter().all(is_idle), None);
    let done = settle(flag.is_none().then_some(Deadline::NEVER), || {
        found = slots.iter().position(has_ended);
        idle || found.is_some()
    })?;
    flag.map_or(Ok(()), |flag| flag.set(done.into()))?;
    if idle {
        Status::report_empty(status.optional(0));
    }
    let Some(found) = found else { return Ok(()) };
    index.set(found as c_int)?;
    end(&slots[found], status.optional(0), blamed)
}

fn some(
    slots: &[Slot],
    deadline: Option<Deadline>,
    count: Ptr<c_int>,
    indices: Ptr<c_int>,
    statuses: Ptr<Status>,
    blamed: &mut Blamed,
    end: impl End,
) -> Result {
    let count = count.cell()?;
    if slots.iter().all(is_idle) {
        count.set(UNDEFINED);
        return Ok(());
    }
    let indices = indices.cells(slots.len())?;
    // Without this round, requests that end at once could starve the others.
    request::progress(comm::kernel()?);
    settle(deadline, || slots.iter().any(has_ended))?;
    count.set(0);
    let ended = (0..).zip(slots).filter(|(_, slot)| has_ended(slot)).zip(indices);
    let ended = ended.map(|((index, slot), place)| {
        place.set(index);
        count.set(count.get() + 1);
        slot
    });
    retire_each(ended, statuses, blamed, end)
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Wait(request: Requests, status: Ptr<Status>) -> c_int {
    completing("MPI_Wait", |blamed| wait(request, status, Deadline::NEVER, blamed))
}

fn test(slots: &[Slot], flag: Ptr<c_int>) -> Result<bool> {
    let done = all_end(slots, None)?;
    flag.set(done.into()).map(|()| done)
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Test(request: Requests, flag: Ptr<c_int>, status: Ptr<Status>) -> c_int {
    completing("MPI_Test", |blamed| {
        let slots = checked(1, request)?;
        if test(slots, flag)? { retire(&slots[0], status.optional(0), blamed) } else { Ok(()) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Request_get_status(
    handle: Handle<Request>,
    flag: Ptr<c_int>,
    status: Ptr<Status>,
) -> c_int {
    completing("MPI_Request_get_status", |blamed| {
        has_entry(handle).then(|| Entry::find(handle)).transpose()?;
        let slots = [Cell::new(handle)];
        if test(&slots, flag)? { look(&slots[0], status.optional(0), blamed) } else { Ok(()) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Waitall(count: c_int, requests: Requests, statuses: Ptr<Status>) -> c_int {
    completing("MPI_Waitall", |blamed| {
        let slots = comm::kernel().and(checked(count, requests))?;
        retire_each(slots.iter(), statuses, blamed, complete)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Waitany(
    count: c_int,
    requests: Requests,
    index: Ptr<c_int>,
    status: Ptr<Status>,
) -> c_int {
    completing("MPI_Waitany", |blamed| {
        any(checked(count, requests)?, index, None, status, blamed, retire)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Waitsome(
    count: c_int,
    requests: Requests,
    ended: Ptr<c_int>,
    indices: Ptr<c_int>,
    statuses: Ptr<Status>,
) -> c_int {
    completing("MPI_Waitsome", |blamed| {
        some(
            checked(count, requests)?,
            Some(Deadline::NEVER),
            ended,
            indices,
            statuses,
            blamed,
            retire,
        )
    })
}

/// Defines the three calls that do not wait, for one way to `end` a request.
macro_rules! tests {
    ($end:ident: $all:ident, $any:ident, $some:ident) => {
        #[unsafe(export_name = concat!("P", stringify!($all)))]
        extern "C" fn $all(
            count: c_int,
            requests: Requests,
            flag: Ptr<c_int>,
            statuses: Ptr<Status>,
        ) -> c_int {
            completing(stringify!($all), |blamed| {
                let slots = checked(count, requests)?;
                let done = test(slots, flag)?;
                if done { retire_each(slots.iter(), statuses, blamed, $end) } else { Ok(()) }
            })
        }

        #[unsafe(export_name = concat!("P", stringify!($any)))]
        extern "C" fn $any(
            count: c_int,
            requests: Requests,
            index: Ptr<c_int>,
            flag: Ptr<c_int>,
            status: Ptr<Status>,
        ) -> c_int {
            completing(stringify!($any), |blamed| {
                any(checked(count, requests)?, index, Some(flag), status, blamed, $end)
            })
        }

        #[unsafe(export_name = concat!("P", stringify!($some)))]
        extern "C" fn $some(
            count: c_int,
            requests: Requests,
            ended: Ptr<c_int>,
            indices: Ptr<c_int>,
            statuses: Ptr<Status>,
        ) -> c_int {
            completing(stringify!($some), |blamed| {
                some(checked(count, requests)?, None, ended, indices, statuses, blamed, $end)
            })
        }
    };
}

tests!(retire: MPI_Testall, MPI_Testany, MPI_Testsome);
tests!(look: MPI_Request_get_status_all, MPI_Request_get_status_any, MPI_Request_get_status_some);
