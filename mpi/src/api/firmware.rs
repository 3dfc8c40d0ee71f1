//! `moc.h`: what firmware needs and MPI lacks.

use core::cell::{Cell, UnsafeCell};
use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;
use core::time::Duration;

use moc_hal::{Clock, Hal};
use moc_kernel::{InterruptSender, Outbox, PeerState, Rank, Tag};

use super::{complete, environment, point_to_point, reduce, spread};
use crate::call::{NEVER, attempt, call, deadline, outcome};
use crate::collective::{Operation, Until};
use crate::comm::{self, Comm};
use crate::datatype::{Datatype, Message};
use crate::error::{Class, Error, Result, require};
use crate::failure::{Failure, given};
use crate::ffi::{Address, Global, Ptr};
use crate::request::{self, Request};
use crate::running;
use crate::settings::{OUTBOX, RANKS, Settings};
use crate::status::Status;
use crate::table::{Entry, Handle, Shared};
use crate::tasks::Turn;
use crate::{fatal, memory, port, spill};

type Sender = InterruptSender<Settings, port::Hal, OUTBOX>;

/// Written once, before any handler may read it.
static SENDER: Global<Cell<Option<Sender>>> = Global(Cell::new(None));

fn attempt_on(
    name: &str,
    comm: Handle<Comm>,
    body: impl FnOnce(&'static Entry<Comm>) -> Result,
) -> c_int {
    comm::with(comm, |comm| outcome(name, comm.ok(), comm.and_then(body)))
}

#[unsafe(no_mangle)]
extern "C" fn moc_window_bytes(ranks: u32) -> usize {
    moc_kernel::window_bytes::<Settings>((ranks as usize).min(RANKS))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn moc_void_window(window: usize) {
    // SAFETY: `moc.h` asks the same of the caller.
    unsafe { moc_hal::void_incarnation(window) }
}

#[unsafe(no_mangle)]
extern "C" fn moc_set_fatal_hook(hook: Option<fatal::Hook>) {
    let _turn = Turn::take();
    fatal::HOOK.set(hook);
}

#[unsafe(no_mangle)]
extern "C" fn moc_set_allocator(
    allocate: Option<memory::Allocate>,
    release: Option<memory::Release>,
) -> c_int {
    call("moc_set_allocator", || {
        memory::set_allocator(allocate.zip(release)).inspect(|()| spill::enable())
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_start(hal: *const c_void, microseconds: u64) -> c_int {
    let started = environment::start(hal, environment::THREAD_SERIALIZED);
    attempt("moc_start", || {
        started?;
        let (kernel, end) = (running::kernel()?, deadline(moc_after(microseconds)));
        (0..kernel.hal().ranks() as u8).map(Rank::new).try_for_each(|peer| {
            match kernel.wait_for_peer(peer, end) {
                Err(moc_kernel::Error::TimedOut) => {
                    Err(moc_kernel::Error::PeerAbsent { peer }.into())
                }
                result => Ok(result.map(drop)?),
            }
        })
    })
}

/// [`Duration::from_micros`] by a long division, since one of 64 bits links 750 bytes on a small core.
fn duration(microseconds: u64) -> Duration {
    const MILLION: u32 = 1_000_000;
    let digits = microseconds.to_be_bytes().into_iter().map(u32::from);
    let (seconds, rest) = match u32::try_from(microseconds) {
        Ok(short) => ((short / MILLION).into(), short % MILLION),
        Err(_) => digits.fold((0, 0), |(seconds, rest), digit| {
            let part = rest << 8 | digit;
            (seconds << 8 | u64::from(part / MILLION), part % MILLION)
        }),
    };
    Duration::new(seconds, rest % MILLION * 1000)
}

#[unsafe(no_mangle)]
extern "C" fn moc_after(microseconds: u64) -> u64 {
    let Some(kernel) = running::started_kernel().filter(|_| microseconds != NEVER) else {
        return NEVER;
    };
    let (deadline, now) = (kernel.after(duration(microseconds)), kernel.hal().now());
    deadline.ticks_left(now).map_or(NEVER, |left| now.wrapping_add(left).min(NEVER - 1))
}

#[unsafe(no_mangle)]
extern "C" fn moc_progress() -> c_int {
    let _turn = Turn::take();
    comm::kernel().is_ok_and(request::progress).into()
}

#[unsafe(no_mangle)]
extern "C" fn moc_flush(until: u64) -> c_int {
    attempt_on("moc_flush", comm::WORLD, |world| {
        Ok(world.inner().kernel().flush(deadline(until))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_flush_to_stop(until: u64) -> c_int {
    attempt_on("moc_flush_to_stop", comm::WORLD, |world| {
        Ok(world.inner().kernel().flush_to_stop(deadline(until))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_send(
    buffer: Address,
    count: c_int,
    datatype: Handle<Datatype>,
    to: c_int,
    tag: c_int,
    comm: Handle<Comm>,
    until: u64,
) -> c_int {
    attempt_on("moc_send", comm, |comm| {
        point_to_point::send(
            comm,
            &Message::new(buffer, count, datatype)?,
            to,
            tag,
            deadline(until),
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_recv(
    buffer: Address,
    count: c_int,
    datatype: Handle<Datatype>,
    from: c_int,
    tag: c_int,
    comm: Handle<Comm>,
    status: Ptr<Status>,
    until: u64,
) -> c_int {
    attempt_on("moc_recv", comm, |comm| {
        let message = Message::new(buffer, count, datatype)?;
        point_to_point::receive(comm, &message, from, tag, status, deadline(until))
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_wait(request: Ptr<Handle<Request>>, status: Ptr<Status>, until: u64) -> c_int {
    let _turn = Turn::take();
    let mut blamed = None;
    let result = complete::wait(request, status, deadline(until), &mut blamed);
    outcome("moc_wait", blamed.as_ref().map(Shared::entry), result)
}

#[unsafe(no_mangle)]
extern "C" fn moc_barrier(comm: Handle<Comm>, until: u64) -> c_int {
    attempt_on("moc_barrier", comm, |comm| spread::barrier(comm, Until(deadline(until))))
}

#[unsafe(no_mangle)]
extern "C" fn moc_bcast(
    buffer: Address,
    count: c_int,
    datatype: Handle<Datatype>,
    root: c_int,
    comm: Handle<Comm>,
    until: u64,
) -> c_int {
    attempt_on("moc_bcast", comm, |comm| {
        spread::broadcast(comm, Until(deadline(until)), buffer, count, datatype, root)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_allreduce(
    input: Address,
    output: Address,
    count: c_int,
    datatype: Handle<Datatype>,
    op: Handle<Operation>,
    comm: Handle<Comm>,
    until: u64,
) -> c_int {
    attempt_on("moc_allreduce", comm, |comm| {
        reduce::all_reduce(comm, Until(deadline(until)), input, output, count, datatype, op)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_recover(comm: Handle<Comm>, until: u64) -> c_int {
    attempt_on("moc_recover", comm, |comm| Ok(comm.inner().recover(deadline(until))?))
}

#[unsafe(no_mangle)]
extern "C" fn moc_peer_state(peer: c_int, state: Ptr<c_int>, incarnation: Ptr<u32>) -> c_int {
    attempt("moc_peer_state", || {
        let (number, known) = match running::kernel()?.peer_state(running::rank(peer)?)? {
            PeerState::Absent => (0, None),
            PeerState::Up { incarnation } => (1, Some(incarnation)),
            PeerState::Restarted { incarnation } => (2, incarnation),
            _ => (3, None),
        };
        incarnation.optional(0).inspect(|to| to.set(known.unwrap_or(0)));
        given(state.set(number))
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_declare_failed(peer: c_int) -> c_int {
    attempt("moc_declare_failed", || Ok(running::kernel()?.declare_failed(running::rank(peer)?)?))
}

#[unsafe(no_mangle)]
extern "C" fn moc_wait_for_peer(peer: c_int, until: u64) -> c_int {
    attempt("moc_wait_for_peer", || {
        Ok(running::kernel()?.wait_for_peer(running::rank(peer)?, deadline(until)).map(drop)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_acknowledge_restart(peer: c_int) -> c_int {
    attempt("moc_acknowledge_restart", || {
        Ok(running::kernel()?.acknowledge_restart(running::rank(peer)?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_enable_interrupt_send() -> c_int {
    // LLVM would merge it with statics that every program links.
    #[cfg_attr(target_os = "none", unsafe(link_section = ".bss.moc.OUTBOX"))]
    static PLACE: Global<UnsafeCell<MaybeUninit<Outbox<Settings, OUTBOX>>>> =
        Global(UnsafeCell::new(MaybeUninit::uninit()));
    attempt_on("moc_enable_interrupt_send", comm::WORLD, |world| {
        let world = world.inner();
        require(
            port::can_mask(world.kernel().hal()),
            Class::Arg,
            "the moc_hal cannot mask interrupts",
        )?;
        if SENDER.get().is_none() {
            // SAFETY: without a sender, nothing refers to the outbox.
            let outbox = unsafe { &mut *PLACE.get() }.write(Outbox::new());
            SENDER.set(Some(world.interrupt_sender(outbox)?));
        }
        Ok(())
    })
}

/// It may interrupt any other call, so it uses no table and no error handler.
#[unsafe(no_mangle)]
extern "C" fn moc_interrupt_send(bytes: Ptr<u8>, len: usize, to: c_int, tag: c_int) -> c_int {
    let send = || {
        let sender = SENDER.get().ok_or(Error::Call(Class::Other, ""))?;
        let to = u8::try_from(to).map_err(|_| Error::Call(Class::Rank, ""))?;
        let tag = u32::try_from(tag).map_err(|_| Error::Call(Class::Tag, ""))?;
        let cells = bytes.cells(len).map_err(|_| Error::Call(Class::Buffer, ""))?;
        // SAFETY: the bytes are the caller's, and nothing writes them during the call.
        let bytes = unsafe { core::slice::from_raw_parts(cells.as_ptr().cast::<u8>(), len) };
        Ok(sender.try_send(Rank::new(to), Tag::new(tag), bytes)?)
    };
    let sent = port::as_handler(|| send().map_err(|error: Error| Failure::Returned(error.code())));
    sent.map_or_else(|failure| failure.judge().0, |()| 0)
}

#[unsafe(no_mangle)]
extern "C" fn moc_wake() {
    port::wake();
}
