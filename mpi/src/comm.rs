//! The table of communicators.

use core::cell::{Cell, OnceCell, RefCell};
use core::ffi::c_int;
use core::ops::Range;

use moc_kernel::{Rank, Tag};

use crate::error::{Class, Error, Result, require};
use crate::ffi::{ANY_SOURCE, ANY_TAG, Global, Hook, PROC_NULL};
use crate::group::Group;
use crate::handler::Handler;
use crate::port::{Communicator, Kernel, Raw};
use crate::running;
use crate::status::Status;
use crate::table::{Entry, Handle, Shared, stored};
use crate::tasks::{self, Turn};
use crate::topology::Topology;

pub const NULL: Handle<Comm> = Handle::new(0x100);
pub const WORLD: Handle<Comm> = Handle::new(0x101);
pub const SELF: Handle<Comm> = Handle::new(0x102);

/// The intercommunicator to the ranks that spawned this one, until it is freed.
pub static PARENT: Global<Cell<Handle<Comm>>> = Global(Cell::new(NULL));

type Survives = fn(Option<&Entry<Comm>>, c_int) -> bool;

/// [`survives`], once there are communicators.
pub static SURVIVES: Hook<Survives> = Hook::new();

/// The world and this rank alone, from MPI's first call until its last.
static PREDEFINED: Global<[Cell<Option<&Entry<Comm>>>; 2]> = Global([const { Cell::new(None) }; 2]);

const NOT_RUNNING: Error = Error::Call(Class::Other, running::IS_NOT);

/// Where a send goes: `None` is `MPI_PROC_NULL`.
pub type Destination = Option<(Rank, Tag)>;

/// What a receive matches: the outer `None` is `MPI_PROC_NULL`, and the inner ones are wildcards.
pub type Source = Option<(Option<Rank>, Option<Tag>)>;

/// The two groups of a communicator, as ranks of the kernel's. That spans both groups of an
/// intercommunicator, and for any other they are the same.
#[derive(Clone)]
pub struct Sides {
    pub local: Range<u8>,
    pub remote: Range<u8>,
}

impl Sides {
    pub fn intra(size: usize) -> Self {
        Self { local: 0..size as u8, remote: 0..size as u8 }
    }

    /// The first `first` of `size` ranks are one group, and `leads` says that it is the local one.
    pub fn inter(first: usize, size: usize, leads: bool) -> Self {
        let (low, high) = (0..first as u8, first as u8..size as u8);
        if leads { Self { local: low, remote: high } } else { Self { local: high, remote: low } }
    }
}

pub struct Comm {
    /// The kernel's communicator of all ranks, which serves if this has none of its own.
    pub all: &'static Communicator,
    /// A duplicate that is under way has yet to get it, and is not published until then.
    pub own: OnceCell<Communicator>,
    pub sides: Sides,
    pub topology: Topology,
    pub handler: RefCell<Handler>,
    /// How many persistent collectives have been made on it.
    pub persistents: Cell<u32>,
}

stored!(Comm, COMMUNICATORS, Comm, "communicator");

impl Entry<Comm> {
    /// Its name in C.
    pub fn public_handle(&self) -> Handle<Comm> {
        let at =
            PREDEFINED.iter().position(|it| it.get().is_some_and(|it| core::ptr::eq(it, self)));
        at.map_or(self.handle(), |at| Handle::new(WORLD.0 + at))
    }

    /// Whether the program has freed it.
    pub fn is_freed(&self) -> bool {
        !self.is_published() && self.public_handle() == self.handle()
    }
}

impl Comm {
    pub const NOT_INTER: Error = Error::Call(Class::Comm, "it is not an intercommunicator");

    fn new(all: &'static Communicator, sides: Sides, topology: Topology, handler: Handler) -> Self {
        let (own, handler) = (OnceCell::new(), handler.into());
        Self { all, own, sides, topology, handler, persistents: Cell::new(0) }
    }

    /// One with the same error handler, that has yet to get its [`own`](Self::own).
    pub fn child(&self, sides: Sides, topology: Topology) -> Result<Shared<Self>> {
        Shared::new(Self::new(self.all, sides, topology, self.handler.borrow().clone()))
    }

    #[inline(always)]
    pub fn inner(&self) -> &Communicator {
        self.own.get().unwrap_or(self.all)
    }

    #[inline(always)]
    pub fn raw(&self) -> Raw<'_> {
        moc_kernel::raw::Raw(self.inner())
    }

    /// This rank, in the local group.
    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.inner().rank().index() - usize::from(self.sides.local.start)
    }

    /// The kernel's name for a rank that the program may send to.
    #[inline(always)]
    pub fn member(&self, rank: c_int) -> Result<Rank> {
        let Range { start, end } = self.sides.remote;
        let is_there = (rank as usize) < usize::from(end - start);
        require(is_there, Class::Rank, "the communicator has no such rank")?;
        Ok(Rank::new(start + rank as u8))
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn destination(&self, to: c_int, label: c_int) -> Result<Destination> {
        let label = tag(label)?;
        Ok(if to == PROC_NULL { None } else { Some((self.member(to)?, label)) })
    }

    /// A wildcard takes only the remote group's messages, since the local one cannot send any.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn source(&self, from: c_int, label: c_int) -> Result<Source> {
        let label = if label == ANY_TAG { None } else { Some(tag(label)?) };
        Ok(match from {
            PROC_NULL => None,
            ANY_SOURCE => Some((None, label)),
            from => Some((Some(self.member(from)?), label)),
        })
    }

    /// The status of a message, of which at most `capacity` bytes were kept.
    #[inline(always)]
    pub fn status(&self, message: moc_kernel::Status, capacity: usize) -> Status {
        Status::of(message, self.sides.remote.start, capacity)
    }

    #[inline(always)]
    pub fn is_inter(&self) -> bool {
        self.sides.local.start != self.sides.remote.start
    }

    /// Fails for an intercommunicator.
    pub fn intra(&self) -> Result {
        require(!self.is_inter(), Class::Comm, "the call takes no intercommunicator")
    }

    /// Fails for any other.
    pub fn inter(&self) -> Result {
        if self.is_inter() { Ok(()) } else { Err(Self::NOT_INTER) }
    }

    /// The local group, or else the remote one.
    pub fn group(&self, local: bool) -> Group {
        let ranks = if local { &self.sides.local } else { &self.sides.remote };
        let in_world = |rank| Some(self.inner().world_rank(Rank::new(rank)).ok()?.index() as u8);
        ranks.clone().filter_map(in_world).collect()
    }
}

#[inline(always)]
pub fn tag(tag: c_int) -> Result<Tag> {
    require(tag >= 0, Class::Tag, "the tag is negative").map(|()| Tag::new(tag as u32))
}

/// Gives `code` to an error handler, and says whether the run goes on.
pub fn survives(comm: Option<&Entry<Comm>>, code: c_int) -> bool {
    // Without a communicator, MPI 4 asks the handler of MPI_COMM_SELF and MPI 3 the world's.
    let lenient = |at: usize| PREDEFINED[at].get().filter(|it| !it.handler.borrow().is_fatal());
    let comm = comm.or_else(|| lenient(1)).or_else(|| lenient(0));
    comm.is_some_and(|comm| {
        let handler = comm.handler.borrow().clone();
        handler.survives(comm.public_handle().0, code)
    })
}

/// Makes the predefined communicators. The world is `own`, or else all ranks.
pub fn start(all: &'static Communicator, own: Option<Communicator>) -> Result {
    SURVIVES.set(Some(survives));
    let sides = Sides::intra(own.as_ref().unwrap_or(all).size());
    let world = Shared::new(Comm::new(all, sides, Topology::None, Handler::DEFAULT))?;
    if let Some(own) = own {
        let _ = world.own.set(own);
    }
    let alone = world.child(Sides::intra(1), Topology::None)?;
    let _ = alone.own.set(all.alone()?);
    for (place, comm) in PREDEFINED.iter().zip([world, alone]) {
        place.set(Some(core::mem::ManuallyDrop::new(comm).entry()));
    }
    Ok(())
}

pub fn stop() {
    running::stop();
    PREDEFINED.iter().for_each(|place| place.set(None));
    Entry::<Comm>::all().for_each(|comm| drop(comm.entry().withdraw()));
}

#[inline(always)]
pub fn kernel() -> Result<&'static Kernel> {
    running::kernel().map_err(|_| NOT_RUNNING)
}

/// Fills a place in [`PREDEFINED`] at MPI's first call after `moc_start`.
#[cold]
#[inline(never)]
fn first_use(place: &Cell<Option<&'static Entry<Comm>>>) -> Option<&'static Entry<Comm>> {
    start(running::all().ok()?, None).ok().and(place.get())
}

#[cfg_attr(not(target_os = "none"), inline(always))]
pub fn find(handle: Handle<Comm>) -> Result<&'static Entry<Comm>> {
    match PREDEFINED.get(handle.0.wrapping_sub(WORLD.0)) {
        Some(place) => place.get().or_else(|| first_use(place)).ok_or(NOT_RUNNING),
        None => Entry::find(handle),
    }
}

/// Runs a whole call on a communicator, which lasts even if another task frees it meanwhile.
#[inline(always)]
pub fn with<R>(handle: Handle<Comm>, call: impl FnOnce(Result<&'static Entry<Comm>>) -> R) -> R {
    let _turn = Turn::take();
    let comm = find(handle);
    let _kept = comm.ok().filter(|_| tasks::is_shared()).map(Entry::share);
    call(comm)
}
