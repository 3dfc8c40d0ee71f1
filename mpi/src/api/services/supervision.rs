//! Peer events, heartbeats and spawn.

use core::cell::Cell;
use core::ffi::{CStr, c_char, c_int, c_void};
use core::time::Duration;

use moc_hal::{CoreError, Cores, Program, Slot};
use moc_kernel::Rank;
use moc_services::{Event, Heartbeats, SpawnError, Supervisor, Watch, find_image};

use super::buffer::bytes;
use super::node::{any_node, node};
use crate::call::{attempt, deadline, unpooled};
use crate::error::Class;
use crate::failure::{Failure, Result, ensure, given};
use crate::ffi::{Global, Ptr};
use crate::port;
use crate::running::rank;
use crate::settings::Settings;

#[allow(clippy::large_enum_variant, reason = "there is one, and no heap")]
enum Watcher {
    Plain(Watch<Settings, port::Hal>),
    Beating(Heartbeats<Settings, port::Hal>),
}

static WATCHER: Global<Cell<Option<Watcher>>> = Global(Cell::new(None));

/// The caller puts it back.
fn take_watcher() -> Result<Watcher> {
    static IS_MADE: Global<Cell<bool>> = Global(Cell::new(false));
    let node = node()?;
    let first = (!IS_MADE.replace(true)).then(|| Watcher::Plain(node.watch()));
    first
        .or(WATCHER.take())
        .ok_or(Failure::Mistake(&(Class::Other, "another task is in moc_next_event")))
}

#[unsafe(no_mangle)]
extern "C" fn moc_next_event(
    kind: Ptr<c_int>,
    peer: Ptr<c_int>,
    version: Ptr<u32>,
    until: u64,
) -> c_int {
    attempt("moc_next_event", || {
        let (kind, peer, mut watcher) = (given(kind.cell())?, given(peer.cell())?, take_watcher()?);
        let event = match &mut watcher {
            Watcher::Plain(watch) => watch.next(deadline(until)),
            Watcher::Beating(watch) => watch.next(deadline(until)),
        };
        WATCHER.set(Some(watcher));
        let (number, rank, theirs) = match event? {
            Event::Up { peer, version } => (1, peer, version),
            Event::Restarted { peer } => (2, peer, 0),
            Event::Failed { peer, .. } => (3, peer, 0),
            Event::Silent { peer } => (4, peer, 0),
            _ => {
                return Err(Failure::Mistake(&(
                    Class::Other,
                    "the event is of a kind that C lacks",
                )));
            }
        };
        kind.set(number);
        peer.set(rank.index() as c_int);
        version.optional(0).inspect(|to| to.set(theirs));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_beat() -> c_int {
    attempt(unpooled!("moc_beat"), || node().map(|node| node.beat()))
}

#[unsafe(no_mangle)]
extern "C" fn moc_expect_heartbeats(microseconds: u64) -> c_int {
    attempt("moc_expect_heartbeats", || {
        let (watcher, is_first) = match take_watcher()? {
            Watcher::Plain(watch) => {
                (Watcher::Beating(watch.with_heartbeats(Duration::from_micros(microseconds))), true)
            }
            beating => (beating, false),
        };
        WATCHER.set(Some(watcher));
        ensure(is_first, &(Class::Other, "heartbeats are expected already"))
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_expect_peer(peer: c_int, microseconds: u64) -> c_int {
    attempt("moc_expect_peer", || {
        let peer = rank(peer)?;
        let (watcher, has_beats) = match take_watcher()? {
            Watcher::Beating(watch) => {
                (Watcher::Beating(watch.expecting(peer, Duration::from_micros(microseconds))), true)
            }
            plain => (plain, false),
        };
        WATCHER.set(Some(watcher));
        ensure(has_beats, &(Class::Other, "moc_expect_heartbeats has to come first"))
    })
}

type Context = *mut c_void;

/// `moc_cores`, where each field is explained.
#[derive(Clone, Copy)]
#[repr(C)]
struct Described {
    context: Context,
    board: *const c_char,
    layout: u32,
    memory: Option<extern "C" fn(Context, u32, &mut u32, &mut u32) -> c_int>,
    stop: Option<extern "C" fn(Context, u32) -> c_int>,
    load: Option<extern "C" fn(Context, u32, u32, *const u8, usize) -> c_int>,
    start: Option<extern "C" fn(Context, u32, *const u32) -> c_int>,
}

fn obeyed(status: Option<c_int>, otherwise: CoreError) -> core::result::Result<(), CoreError> {
    if status.ok_or(CoreError::NotControlled)? == 0 { Ok(()) } else { Err(otherwise) }
}

impl Cores for Described {
    fn slot(&self, rank: usize) -> Option<Slot> {
        let (mut start, mut len) = (0, 0);
        let is_known = !self.board.is_null()
            && self.memory?(self.context, rank as u32, &mut start, &mut len) == 0;
        // SAFETY: it is the caller's string, and the slot is not kept beyond the call.
        let board = is_known.then(|| unsafe { CStr::from_ptr(self.board) })?.to_str().ok()?;
        Some(Slot { board, layout: self.layout, memory: start..start.saturating_add(len) })
    }

    fn stop(&self, rank: usize) -> core::result::Result<(), CoreError> {
        obeyed(self.stop.map(|stop| stop(self.context, rank as u32)), CoreError::Unresponsive)
    }

    unsafe fn load(
        &self,
        rank: usize,
        address: u32,
        bytes: &[u8],
    ) -> core::result::Result<(), CoreError> {
        let status = self
            .load
            .map(|load| load(self.context, rank as u32, address, bytes.as_ptr(), bytes.len()));
        obeyed(status, CoreError::Unwritable)
    }

    unsafe fn start(
        &self,
        rank: usize,
        program: Option<Program>,
    ) -> core::result::Result<(), CoreError> {
        let entry = program.as_ref().map_or(core::ptr::null(), |program| &raw const program.entry);
        obeyed(
            self.start.map(|start| start(self.context, rank as u32, entry)),
            CoreError::NoProgram,
        )
    }
}

fn control(
    name: &str,
    cores: Ptr<Described>,
    peer: c_int,
    act: impl FnOnce(Supervisor<&dyn Cores>, Rank) -> Result,
) -> c_int {
    attempt(name, || {
        let described = cores.optional(0).map(Cell::get);
        let cores = described.as_ref().map(|cores| cores as &dyn Cores).or(port::CORES);
        let cores = cores.ok_or(Failure::Mistake(&(
            Class::Arg,
            "this build knows no board: give it a moc_cores",
        )))?;
        act(any_node()?.supervisor(cores), rank(peer)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_stop(cores: Ptr<Described>, peer: c_int) -> c_int {
    control(unpooled!("moc_stop"), cores, peer, |cores, peer| Ok(cores.stop(peer)?))
}

#[unsafe(no_mangle)]
extern "C" fn moc_reset(cores: Ptr<Described>, peer: c_int) -> c_int {
    control("moc_reset", cores, peer, |cores, peer| Ok(cores.reset(peer)?))
}

#[unsafe(no_mangle)]
extern "C" fn moc_spawn(cores: Ptr<Described>, peer: c_int, image: Ptr<u8>, len: usize) -> c_int {
    control("moc_spawn", cores, peer, |cores, peer| Ok(cores.spawn(peer, bytes(image, len)?)?))
}

#[unsafe(no_mangle)]
extern "C" fn moc_find_image(
    name: Ptr<c_char>,
    peer: c_int,
    image: Ptr<*const u8>,
    len: Ptr<usize>,
) -> c_int {
    attempt("moc_find_image", || {
        let (name, peer) = (core::str::from_utf8(given(name.text())?).ok(), rank(peer)?);
        let found = name.and_then(|name| find_image(port::images(), name, peer));
        let found = found.ok_or(SpawnError::Core(CoreError::NoProgram))?;
        given(image.set(found.as_ptr()).and(len.set(found.len())))
    })
}
