//! Making requests, and carrying on those that no call is waiting for.

use core::cell::Cell;
use core::task::{Context, RawWaker, RawWakerVTable, Waker};
use core::time::Duration;

use moc_hal::Table;
use moc_kernel::raw::{self, Background};
use moc_kernel::{Deadline, Rank};

use super::job::Job;
use super::state::{Action, Request};
use crate::comm::Comm;
use crate::datatype::Message;
use crate::error::Result;
use crate::ffi::{Global, Ptr};
use crate::memory::Boxed;
use crate::port::Kernel;
use crate::running;
use crate::shortage::{self, Shortage};
use crate::table::{Entry, Handle, Shared};
use crate::{background, fatal, tasks};

/// How long a wait for a table lasts, with nothing moving, before the library says so.
pub(super) const SUSPICIOUS: Duration = Duration::from_secs(10);

struct Pending {
    /// The requests whose jobs need progress, in the order of their starts.
    jobs: Cell<Option<Shared<Request>>>,
    is_advancing: Cell<bool>,
    /// A job has moved, or has asked for another pass.
    has_moved: Cell<bool>,
    /// When to say that sends are stuck, if they are in line. Once it is said, that is never.
    warning: Cell<Option<Deadline>>,
    /// The entry of the last send that was ended to make room.
    last_ended: Cell<usize>,
}

static PENDING: Global<Pending> = Global(Pending {
    jobs: Cell::new(None),
    is_advancing: Cell::new(false),
    has_moved: Cell::new(false),
    warning: Cell::new(None),
    last_ended: Cell::new(0),
});

/// Has every wait of the kernel's carry this work on. A program with no requests links none of it.
#[inline(always)]
fn run_in_background() {
    // SAFETY: its release does nothing.
    const WORK: Background = unsafe { Background::new(advance, alarm, || {}) };
    background::REQUESTS.set(Some(&WORK));
}

/// One round of all pending work, for a call that does not wait. It says whether there was any.
pub fn progress(kernel: &Kernel) -> bool {
    kernel.progress() | background::advance()
}

fn advance() -> bool {
    let stalled = running::started_kernel().and_then(|it| Some((it, raw::first_waiting(it)?)));
    // A send that has ended holds its ID until it is looked at.
    let has_made_room = stalled.is_some_and(|(kernel, _)| end_sends(kernel));
    match stalled.filter(|_| !has_made_room) {
        Some((kernel, (peer, table))) => warn_when_due(kernel, peer, table),
        None => PENDING.warning.set(None),
    }
    has_made_room | (has_jobs() && advance_jobs())
}

/// Requests are mostly made in the order of their entries, or in the reverse. So the search spreads from
/// the last one found, and does not grow with the number that wait.
#[inline(never)]
fn end_sends(kernel: &Kernel) -> bool {
    let (start, all, mut has_ended) =
        (PENDING.last_ended.get(), Entry::<Request>::reached(), false);
    let mut distances = 0..0;
    while distances.end < all && raw::waits_for_owner(kernel) {
        distances = distances.end..all.min(2 * distances.end + 64);
        let indices = distances.clone().flat_map(|far| [start + far, start.wrapping_sub(far + 1)]);
        for index in indices {
            if Entry::<Request>::at(index).is_some_and(|it| it.return_id()) {
                PENDING.last_ended.set(index);
                has_ended = true;
            }
        }
    }
    has_ended
}

#[inline(always)]
fn has_jobs() -> bool {
    // SAFETY: nothing else refers to the cell's value meanwhile.
    unsafe { (*PENDING.jobs.as_ptr()).is_some() }
}

#[inline(never)]
fn advance_jobs() -> bool {
    static TABLE: RawWakerVTable =
        RawWakerVTable::new(|data| RawWaker::new(data, &TABLE), wake, wake, drop);
    fn wake(_: *const ()) {
        PENDING.has_moved.set(true);
    }
    // The program's own operation may make calls, and even start jobs.
    if PENDING.is_advancing.replace(true) {
        return false;
    }
    // SAFETY: the functions own nothing, and the waker stays within this task's turn.
    let waker = unsafe { Waker::new(core::ptr::null(), &TABLE) };
    let mut link = &PENDING.0.jobs;
    while let Some(request) = peek(link) {
        if request.job.as_ref().is_some_and(|job| job.advance(&mut Context::from_waker(&waker))) {
            link = &request.next;
        } else {
            link.set(request.next.take());
            PENDING.has_moved.set(true);
        }
    }
    PENDING.is_advancing.set(false);
    PENDING.has_moved.take()
}

pub(super) fn peek(link: &Cell<Option<Shared<Request>>>) -> Option<&'static Entry<Request>> {
    let request = link.take();
    let entry = request.as_ref().map(Shared::entry);
    link.set(request);
    entry
}

/// A run that waits for a table may be stuck for good, or its receiver may only be busy.
#[inline(never)]
fn warn_when_due(kernel: &Kernel, peer: Rank, table: Table) {
    let mut due = PENDING.warning.get().unwrap_or_else(|| kernel.after(SUSPICIOUS));
    if due.has_passed(kernel.hal()) {
        let setting = if table == Table::Arena { "ARENA" } else { "IDS" };
        fatal::warn(format_args!(
            "sends to {peer} have waited {} s, as the {table} is full. If it wants a later one \
             first, it needs room on its heap, or a greater MOC_MPI_{setting}",
            SUSPICIOUS.as_secs()
        ));
        due = Deadline::NEVER;
    }
    PENDING.warning.set(Some(due));
}

/// Ends a sleep in time for the warning.
fn alarm(deadline: Deadline) -> Deadline {
    PENDING.warning.get().map_or(deadline, |due| running::earlier(deadline, due))
}

/// Makes sure of an entry for a request, if there is a way.
#[inline(always)]
pub(super) fn make_room() {
    if Shared::<Request>::is_full() {
        reclaim_or_grow();
    }
}

/// Takes back the requests that nobody waits for. Unless that frees many, the table grows, so that they are
/// not searched for each new one.
#[cold]
#[inline(never)]
fn reclaim_or_grow() {
    shortage::COLLECT.get().inspect(|collect| collect());
    if Entry::<Request>::all().count() > Entry::<Request>::reached() / 2 {
        Shared::<Request>::grow();
    }
    Shared::<Request>::make_room(Shortage::Requests);
}

#[inline(always)]
fn store(request: impl FnOnce() -> Request) -> Result<Shared<Request>> {
    run_in_background();
    make_room();
    Shared::new_with(|_| request())
}

/// An inactive request for one message.
#[cfg_attr(not(target_os = "none"), inline(always))]
pub fn new(
    comm: &'static Entry<Comm>,
    message: Message,
    action: Action,
    persistent: bool,
) -> Result<Shared<Request>> {
    store(|| Request::new(comm, message, (action, None), persistent))
}

/// Gives the program a request for `job`, which is started unless it is persistent.
#[inline(always)]
pub fn start_job(
    comm: &'static Entry<Comm>,
    job: impl Job + 'static,
    made: Ptr<Handle<Request>>,
    persistent: bool,
) -> Result {
    // SAFETY: it is only a coercion.
    start_boxed(comm, unsafe { Boxed::new(job)?.unsize::<dyn Job>(|job| job) }, made, persistent)
}

/// The same for one that has its box.
pub fn start_boxed(
    comm: &'static Entry<Comm>,
    job: Boxed<dyn Job>,
    made: Ptr<Handle<Request>>,
    persistent: bool,
) -> Result {
    made.cell()?.set(for_job(comm, job, persistent)?.publish());
    Ok(())
}

/// A request for `job`, which is started unless it is persistent.
#[inline(always)]
pub fn for_job(
    comm: &'static Entry<Comm>,
    job: Boxed<dyn Job>,
    persistent: bool,
) -> Result<Shared<Request>> {
    let request =
        store(|| Request::new(comm, Message::NONE, (Action::Job, Some(job)), persistent))?;
    if !persistent {
        launch(request.entry())?;
    }
    Ok(request)
}

/// Starts an inactive request of any kind.
pub fn launch(request: &'static Entry<Request>) -> Result {
    Request::start(request, request.action)?;
    if request.job.is_some() {
        let mut last = &PENDING.0.jobs;
        while let Some(earlier) = peek(last) {
            last = &earlier.next;
        }
        last.set(Some(request.share()));
        // Its first messages leave now. A task that sleeps in the library has to carry on the rest.
        advance_jobs();
        if tasks::is_shared() {
            raw::wake_tasks(request.comm.inner().kernel());
        }
    }
    Ok(())
}
