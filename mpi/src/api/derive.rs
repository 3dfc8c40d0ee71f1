//! Making communicators from others.

use core::cell::Cell;
use core::ffi::c_int;

use moc_kernel::raw::Stepped;
use moc_kernel::{Deadline, InPlace, Rank};

use super::{attribute, info};
use crate::call::call_on;
use crate::comm::{self, Comm, NULL, Sides};
use crate::error::{Class, Error, Result, require};
use crate::ffi::{Hints, Ptr, UNDEFINED};
use crate::group::{self, Group};
use crate::info::{Info, Pairs};
use crate::port::{Communicator, Run};
use crate::request::{self, Request, Schedule};
use crate::settings::RANKS;
use crate::shortage::Shortage;
use crate::table::{Entry, Handle, Shared};
use crate::topology::Topology;
use crate::window;

pub type New = Ptr<Handle<Comm>>;

const NEVER: Deadline = Deadline::NEVER;

/// Runs a call that makes a communicator from `comm`. If it fails, the new handle is null.
#[inline(always)]
pub fn call_making(
    name: &'static str,
    comm: Handle<Comm>,
    new: New,
    body: impl FnOnce(&'static Entry<Comm>) -> Result,
) -> c_int {
    call_on(name, comm, |comm| new.set(NULL).and_then(|()| body(comm)))
}

/// Frees the entries and the contexts that only ended requests hold, and waits for one if need be.
fn make_room() {
    request::collect();
    Shared::<Comm>::make_room(Shortage::Objects);
}

/// Gives the program what `make` makes, with the error handler of `parent`.
pub fn derive(
    parent: &Comm,
    new: New,
    topology: Topology,
    make: impl FnOnce() -> Result<Option<(Communicator, Sides)>>,
) -> Result {
    make_room();
    let Some((own, sides)) = make()? else { return Ok(()) };
    let child = parent.child(sides, topology)?;
    let _ = child.own.set(own);
    new.set(child.publish())
}

fn intra(own: Communicator) -> (Communicator, Sides) {
    let sides = Sides::intra(own.size());
    (own, sides)
}

/// Makes intracommunicators, from both groups if `comm` has two.
pub fn split(comm: &Comm, colour: Option<u32>, key: c_int, topology: Topology, new: New) -> Result {
    derive(comm, new, topology, || Ok(comm.inner().split(colour, key, NEVER)?.map(intra)))
}

/// Splits a communicator into more of its own kind.
fn split_alike(comm: &Comm, colour: Option<u32>, key: c_int, new: New) -> Result {
    if !comm.is_inter() {
        return split(comm, colour, key, Topology::None, new);
    }
    derive(comm, new, Topology::None, || {
        let (inner, wish) = (comm.inner(), [colour.map_or(-1, u32::cast_signed), key]);
        let mut wishes = [wish; RANKS];
        inner.all_gather(InPlace, &mut wishes[..inner.size()], NEVER)?;
        let fellows = |side: &core::ops::Range<u8>| {
            side.clone().map(usize::from).filter(|&rank| wishes[rank][0] == wish[0])
        };
        let (Sides { local, remote }, own) = (&comm.sides, (key, inner.rank().index()));
        let (ours, theirs, leads) =
            (fellows(local).count(), fellows(remote).count(), local.start == 0);
        let before = fellows(local).filter(|&rank| (wishes[rank][1], rank) < own).count();
        let place = before + if leads { 0 } else { theirs };
        let made = inner.split(colour.filter(|_| theirs != 0), place as i32, NEVER)?;
        let sides = Sides::inter(if leads { ours } else { theirs }, ours + theirs, leads);
        Ok(made.zip(Some(sides)))
    })
}

/// The ranks in `comm`'s local group of the members of `group`.
fn ranks_of(comm: &Comm, group: Handle<Group>) -> Result<heapless::Vec<Rank, RANKS>> {
    let stranger = Error::Call(Class::Group, "the group is not within the communicator");
    let (own, group) = (comm.group(true), group::find(group)?);
    group
        .members()
        .map(|member| Ok(Rank::new(own.rank_of(member).ok_or(stranger)? as u8)))
        .collect()
}

fn duplicate(comm: &Entry<Comm>, new: New) -> Result {
    let make = || Ok(Some((comm.inner().duplicate(NEVER)?, comm.sides.clone())));
    derive(comm, new, comm.topology.copy()?, make)?;
    let made = new.cell()?;
    attribute::copy_all(comm.public_handle(), made.get()).inspect_err(|_| {
        attribute::discard_all(made.get());
        let _ = comm::find(made.replace(NULL)).map(|copy| copy.withdraw());
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_dup(comm: Handle<Comm>, new: New) -> c_int {
    call_making("MPI_Comm_dup", comm, new, |comm| duplicate(comm, new))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_dup_with_info(comm: Handle<Comm>, _: Hints, new: New) -> c_int {
    call_making("MPI_Comm_dup_with_info", comm, new, |comm| duplicate(comm, new))
}

/// A duplicate whose handle the program has, but cannot use yet.
struct Duplicate {
    parent: Shared<Comm>,
    /// A rank that has no room for it still takes part, or the others would wait for good.
    child: Cell<Option<Result<Shared<Comm>>>>,
}

impl Duplicate {
    async fn run(&self, run: Run<'_, Stepped>) -> Result {
        let own = run.duplicate().await?;
        if let Some(child) = self.child.take().transpose()? {
            let _ = child.own.set(own);
            child.publish();
        }
        Ok(())
    }
}

impl Drop for Duplicate {
    fn drop(&mut self) {
        if let Some(Ok(failed)) = self.child.take() {
            attribute::discard_all(failed.handle());
        }
    }
}

fn duplicate_later(comm: &'static Entry<Comm>, new: New, made: Ptr<Handle<Request>>) -> Result {
    make_room();
    let child = comm.topology.copy().and_then(|topology| comm.child(comm.sides.clone(), topology));
    let handle = child.as_ref().ok().map(|child| child.handle());
    let plan = Duplicate { parent: comm.share(), child: Cell::new(Some(child)) };
    if let Some(handle) = handle {
        attribute::copy_all(comm.public_handle(), handle).and_then(|()| new.set(handle))?;
    }
    // SAFETY: only the future keeps the plan, and it is written unless that fails.
    let job = unsafe {
        Schedule::boxed(plan, |plan, future| {
            future.write(plan.run(plan.parent.raw().begin(Stepped)?));
            Ok(())
        })
    };
    request::start_boxed(comm, job?, made, false)
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_idup(comm: Handle<Comm>, new: New, made: Ptr<Handle<Request>>) -> c_int {
    call_making("MPI_Comm_idup", comm, new, |comm| duplicate_later(comm, new, made))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_idup_with_info(
    comm: Handle<Comm>,
    _: Hints,
    new: New,
    made: Ptr<Handle<Request>>,
) -> c_int {
    call_making("MPI_Comm_idup_with_info", comm, new, |comm| duplicate_later(comm, new, made))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_split(comm: Handle<Comm>, colour: c_int, key: c_int, new: New) -> c_int {
    call_making("MPI_Comm_split", comm, new, |comm| {
        require(colour >= 0 || colour == UNDEFINED, Class::Arg, "the colour is negative")?;
        split_alike(comm, colour.try_into().ok(), key, new)
    })
}

/// MOC knows of no part of a chip or a machine, but for the ranks that can share a window.
#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_split_type(
    comm: Handle<Comm>,
    kind: c_int,
    key: c_int,
    hints: Handle<Info>,
    new: New,
) -> c_int {
    const SHARED: c_int = 221;
    const HW_GUIDED: c_int = 223;
    const RESOURCE_GUIDED: c_int = 224;
    call_making("MPI_Comm_split_type", comm, new, |comm| {
        let is_known = matches!(kind, SHARED..=RESOURCE_GUIDED | UNDEFINED);
        require(is_known, Class::Arg, "there is no such type of split")?;
        let is_guided = matches!(kind, HW_GUIDED | RESOURCE_GUIDED);
        let resource =
            |hints: Pairs<'_>| hints.get(b"mpi_hw_resource_type") == Some(b"mpi_shared_memory");
        let by_memory = kind == SHARED || is_guided && info::with_hints(hints, resource)?;
        let group = window::sharing_group(comm.inner().kernel());
        split_alike(comm, by_memory.then_some(group), key, new)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_create(comm: Handle<Comm>, group: Handle<Group>, new: New) -> c_int {
    call_making("MPI_Comm_create", comm, new, |comm| {
        let ranks = ranks_of(comm, group)?;
        let place = ranks.iter().position(|rank| rank.index() == comm.rank());
        // Ranks of one group may pass different ones, which are then disjoint, so a first member names one.
        let colour = |first: &Rank| if comm.is_inter() { 0 } else { first.index() as u32 };
        split_alike(comm, place.and(ranks.first()).map(colour), place.unwrap_or(0) as c_int, new)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_create_group(
    comm: Handle<Comm>,
    group: Handle<Group>,
    tag: c_int,
    new: New,
) -> c_int {
    call_making("MPI_Comm_create_group", comm, new, |comm| {
        comm.intra()?;
        let (ranks, tag, inner) = (ranks_of(comm, group)?, comm::tag(tag)?, comm.inner());
        derive(comm, new, Topology::None, || {
            let made = ranks.contains(&inner.rank()).then(|| inner.subgroup(&ranks, tag, NEVER));
            Ok(made.transpose()?.map(intra))
        })
    })
}
