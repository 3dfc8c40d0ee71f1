//! What a program may ask of a communicator, and freeing one.

use core::cell::Cell;
use core::ffi::c_int;

use super::attribute;
use super::name::{self, Owner};
use crate::call::{call, call_on};
use crate::comm::{Comm, NULL, PARENT, SELF, WORLD, find};
use crate::error::{Class, Result, require};
use crate::ffi::Ptr;
use crate::group::{CONGRUENT, Group, IDENT};
use crate::request::buffered;
use crate::table::{Entry, Handle, Stored};
use crate::universe::UNIVERSE;

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_rank(comm: Handle<Comm>, rank: Ptr<c_int>) -> c_int {
    call_on("MPI_Comm_rank", comm, |comm| rank.set(comm.rank() as c_int))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_size(comm: Handle<Comm>, size: Ptr<c_int>) -> c_int {
    call_on("MPI_Comm_size", comm, |comm| size.set(comm.sides.local.len() as c_int))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_remote_size(comm: Handle<Comm>, size: Ptr<c_int>) -> c_int {
    call_on("MPI_Comm_remote_size", comm, |comm| {
        comm.inter().and_then(|()| size.set(comm.sides.remote.len() as c_int))
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_remote_group(comm: Handle<Comm>, group: Ptr<Handle<Group>>) -> c_int {
    call_on("MPI_Comm_remote_group", comm, |comm| {
        comm.inter().and_then(|()| comm.group(false).publish(group))
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_test_inter(comm: Handle<Comm>, flag: Ptr<c_int>) -> c_int {
    call_on("MPI_Comm_test_inter", comm, |comm| flag.set(comm.is_inter().into()))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_group(comm: Handle<Comm>, group: Ptr<Handle<Group>>) -> c_int {
    call_on("MPI_Comm_group", comm, |comm| comm.group(true).publish(group))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_compare(
    one: Handle<Comm>,
    other: Handle<Comm>,
    result: Ptr<c_int>,
) -> c_int {
    call_on("MPI_Comm_compare", one, |ours| {
        let theirs = find(other)?;
        let [local, remote] =
            [true, false].map(|local| ours.group(local).compare(&theirs.group(local)));
        result.set(if one == other { IDENT } else { local.max(remote).max(CONGRUENT) })
    })
}

/// Frees a communicator once `settle` has returned.
pub fn free(
    name: &'static str,
    place: Ptr<Handle<Comm>>,
    settle: fn(&Entry<Comm>) -> Result,
) -> c_int {
    let Ok(handle) = place.cell().map(Cell::get) else {
        return call(name, || Err(Comm::UNKNOWN));
    };
    let code = call_on(name, handle, |comm| {
        require(
            handle != WORLD && handle != SELF,
            Class::Comm,
            "a predefined communicator cannot be freed",
        )?;
        let comm = comm.share();
        attribute::delete_all(handle)?;
        buffered::finish(Some(comm.entry())).and_then(|()| settle(&comm))?;
        name::forget(Owner::Comm(handle));
        comm.entry().withdraw();
        if PARENT.get() == handle {
            PARENT.set(NULL);
        }
        place.set(NULL)
    });
    // The call itself has kept the communicator until here.
    UNIVERSE.get().filter(|_| code == 0).map_or(code, |universe| call(name, || universe.release()))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_free(place: Ptr<Handle<Comm>>) -> c_int {
    free("MPI_Comm_free", place, |_| Ok(()))
}
