//! Requests that nobody waits for: those that the program has freed, and those of buffered sends.

use core::cell::Cell;
use core::mem;

use moc_hal::Hal as _;
use moc_kernel::{Deadline, raw};

use super::progress::{SUSPICIOUS, peek, progress};
use super::state::{Action, Request};
use crate::comm::{self, Comm};
use crate::error::{Error, Result};
use crate::ffi::{Global, Hook};
use crate::group::Group;
use crate::port::Kernel;
use crate::running;
use crate::shortage::{self, Shortage};
use crate::table::{Entry, Shared};
use crate::tasks;
use crate::universe::UNIVERSE;
use crate::{fatal, memory, port};

/// Lets go of some kind of request where it has ended, and shows each that has not.
pub type Collector = fn(&mut dyn FnMut(&Request));

type Ending = fn(bool, &dyn Fn() -> Result) -> Result;

/// How many freed requests are still kept.
static FREED: Global<Cell<usize>> = Global(Cell::new(0));

/// How many calls are waiting for room.
static WAITERS: Global<Cell<usize>> = Global(Cell::new(0));

/// The collectors of freed requests and of buffered sends, each once there has been one.
static COLLECTORS: [Hook<Collector>; 2] = [Hook::new(), Hook::new()];

/// [`finish_around`], once a request has been freed early.
static ENDING: Hook<Ending> = Hook::new();

/// Lets a request that the program has freed go on to its end.
pub fn free(request: Shared<Request>) {
    if !request.has_ended() {
        FREED.set(FREED.get() + 1);
        COLLECTORS[0].set(Some(collect_freed));
        wait_when_short();
        ENDING.set(Some(finish_around));
        request.entry().keep.set(Some(request));
    }
}

/// Makes the buffered sends known.
pub fn include_buffered(collector: Collector) {
    COLLECTORS[1].set(Some(collector));
    wait_when_short();
}

fn wait_when_short() {
    shortage::WAIT.set(Some(wait_for_room));
    shortage::COLLECT.set(Some(collect));
    memory::wait_when_short();
}

fn collect_freed(show: &mut dyn FnMut(&Request)) {
    for request in Entry::<Request>::all().take_while(|_| FREED.get() != 0) {
        if peek(&request.keep).is_none() {
            continue;
        }
        if request.has_ended() {
            FREED.set(FREED.get() - 1);
            request.keep.set(None);
        } else {
            show(&request);
        }
    }
}

fn collect_showing(show: &mut dyn FnMut(&Request)) {
    COLLECTORS.iter().filter_map(Hook::get).for_each(|collector| collector(show));
}

/// Lets go of those that have ended, and so of their communicators and datatypes.
pub fn collect() {
    collect_showing(&mut |_| {});
}

/// A send to another rank has to be received, however late, and fails if that rank does. Any other
/// request may never end, so with only those left this gives up once none has for a long time.
fn wait_for_room(shortage: Shortage, full: Error, has_room: &mut dyn FnMut() -> bool) {
    let Ok(kernel) = comm::kernel() else { return };
    let may_help = |request: &Request| {
        (shortage == Shortage::Requests || request.may_hold_objects())
            && (tasks::is_shared() || !request.is_with_itself())
    };
    let (mut is_over, mut known, mut has_warned) = (false, None, false);
    WAITERS.set(WAITERS.get() + 1);
    tasks::ON_LEAVE.set(Some(wake_waiters));
    while !is_over {
        let mut is_sending = false;
        let has_changed = raw::wait(kernel, kernel.after(SUSPICIOUS), &mut || {
            // Progress alone ends this rank's messages to itself, if anything does.
            let (has_moved, mut left) = (progress(kernel), 0);
            is_sending = false;
            collect_showing(&mut |request| {
                if may_help(request) {
                    left += 1;
                    is_sending |= request.is_sending() && !request.is_with_itself();
                }
            });
            is_over = has_room() || left == 0 && !has_moved;
            left == 0 || is_over || known.replace(left) != Some(left)
        });
        is_over |= !has_changed && !is_sending;
        if !has_changed && !is_over && !mem::replace(&mut has_warned, true) {
            fatal::warn(format_args!(
                "{full}. Still waiting after {} s for freed or buffered sends to be received",
                SUSPICIOUS.as_secs()
            ));
        }
    }
    if WAITERS.replace(WAITERS.get() - 1) == 1 {
        tasks::ON_LEAVE.set(None);
    }
}

/// No peer rings for what another task frees. Any call may have freed something by its end, and
/// `MPI_Waitall` frees requests between its sleeps. To ring at every pause would let nobody sleep.
fn wake_waiters(is_over: bool) {
    static SEEN: Global<Cell<usize>> = Global(Cell::new(0));
    let last = Shared::<Request>::last_freed();
    if SEEN.replace(last) != last || is_over {
        running::started_kernel().into_iter().for_each(raw::wake_tasks);
    }
}

/// Ends the freed requests around `barrier`, after which every message of this world's has come.
/// Only that can show that a freed receive will get none. If it is no real barrier, they are `all`
/// waited for. Otherwise those that another world may send to are left for [`cancel_receives`].
pub fn finish(all: bool, barrier: &dyn Fn() -> Result) -> Result {
    ENDING.get().map_or_else(barrier, |ending| ending(all, barrier))?;
    // Over a network, another rank's freed receive may still have to fetch from this one.
    if all || port::Hal::ORDERS_PEERS { Ok(()) } else { barrier() }
}

fn finish_around(all: bool, barrier: &dyn Fn() -> Result) -> Result {
    let (kernel, world) = (comm::kernel()?, comm::find(comm::WORLD)?);
    for request in Entry::<Request>::all().filter(|it| all || !is_receive(it)) {
        await_if_freed(kernel, &request);
    }
    barrier()?;
    cancel_receives(kernel, &|it| peek(&it.keep).is_none() || strangers(world, it) == 0);
    Ok(())
}

/// Ends the receives that are `chosen`, once all that will ever be sent to them has come.
pub fn cancel_receives(kernel: &Kernel, chosen: &dyn Fn(&Request) -> bool) {
    // A staged message may still be unread, since its send has ended long before.
    while progress(kernel) {}
    for request in Entry::<Request>::all().filter(|it| is_receive(it) && chosen(it)) {
        let _ = request.cancel();
        await_if_freed(kernel, &request);
    }
}

fn is_receive(request: &Request) -> bool {
    matches!(request.action, Action::Receive(_))
}

fn await_if_freed(kernel: &Kernel, request: &Request) {
    if let Some(_keep) = request.keep.take() {
        FREED.set(FREED.get() - 1);
        raw::wait(kernel, Deadline::NEVER, &mut || request.has_ended());
    }
}

/// The set of other worlds' cores that the freed requests may still hear from.
#[cfg(feature = "rt")]
pub fn awaited_strangers(world: &Comm) -> u32 {
    let mut cores = 0;
    collect_freed(&mut |request| cores |= strangers(world, request));
    cores
}

fn strangers(world: &Comm, request: &Request) -> u32 {
    let cores = |group: Group| group.members().fold(0, |set, core| set | 1 << core);
    UNIVERSE.get().map_or(0, |_| cores(request.comm.group(false)) & !cores(world.group(true)))
}
