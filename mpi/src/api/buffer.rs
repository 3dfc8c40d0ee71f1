//! The buffers of buffered sends: the process's, and those of communicators.

use core::ffi::c_int;
use core::ptr;

use super::widths::widths;
use crate::call::{call, call_on};
use crate::comm::{self, Comm};
use crate::error::{Class, Result, require};
use crate::ffi::{Integer, Ptr, natural, or_undefined};
use crate::request::buffered::{self, Flush, Owner};
use crate::request::{self, Request};
use crate::table::Handle;

/// `MPI_BUFFER_AUTOMATIC`.
const AUTOMATIC: *mut u8 = ptr::without_provenance_mut(2);

fn attach(owner: Owner, start: *mut u8, size: impl Integer) -> Result {
    if start == AUTOMATIC {
        return buffered::attach(owner, None);
    }
    require(size.wide() == 0 || !start.is_null(), Class::Buffer, "the buffer is null")?;
    buffered::attach(owner, Some(ptr::slice_from_raw_parts_mut(start, natural(size)?)))
}

fn detach<N: Integer>(owner: Owner, start: Ptr<*mut u8>, size: Ptr<N>) -> Result {
    let (start, size) = (start.cell()?, size.cell()?);
    let (memory, flushed) = buffered::detach(owner);
    start.set(memory.map_or(ptr::null_mut(), |given| given.map_or(AUTOMATIC, |it| it.cast())));
    size.set(or_undefined(Some(memory.flatten().map_or(0, |memory| memory.len()))));
    flushed
}

widths! {
    fn MPI_Buffer_attach(start: *mut u8, size: Count) -> c_int {
        call(NAME, || attach(None, start, size))
    }

    fn MPI_Buffer_detach(start: Ptr<*mut u8>, size: Ptr<Count>) -> c_int {
        call(NAME, || detach(None, start, size))
    }

    fn MPI_Comm_attach_buffer(comm: Handle<Comm>, start: *mut u8, size: Count) -> c_int {
        call_on(NAME, comm, |comm| attach(Some(comm), start, size))
    }

    fn MPI_Comm_detach_buffer(comm: Handle<Comm>, start: Ptr<*mut u8>, size: Ptr<Count>) -> c_int {
        call_on(NAME, comm, |comm| detach(Some(comm), start, size))
    }
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Buffer_flush() -> c_int {
    call("MPI_Buffer_flush", || buffered::flush(None))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_flush_buffer(comm: Handle<Comm>) -> c_int {
    call_on("MPI_Comm_flush_buffer", comm, |comm| buffered::flush(Some(comm)))
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Buffer_iflush(made: Ptr<Handle<Request>>) -> c_int {
    call("MPI_Buffer_iflush", || {
        request::start_job(comm::find(comm::SELF)?, Flush::new(None), made, false)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Comm_iflush_buffer(comm: Handle<Comm>, made: Ptr<Handle<Request>>) -> c_int {
    call_on("MPI_Comm_iflush_buffer", comm, |comm| {
        request::start_job(comm, Flush::new(Some(comm)), made, false)
    })
}
