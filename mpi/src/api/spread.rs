//! Barrier and broadcast.

use core::ffi::c_int;

use moc_kernel::raw::Drives;

use super::blocks::{Type, across, root_of, same};
use super::forms::collective;
use crate::call::call_on;
use crate::collective::{Collective, Form, Outcome};
use crate::comm::Comm;
use crate::datatype::{Held, Message};
use crate::error::Result;
use crate::ffi::{Address, Integer};
use crate::port::Run;
use crate::table::{Entry, Handle};

struct Barrier;

impl Collective for Barrier {
    #[inline(always)]
    async unsafe fn run<D: Drives>(&self, run: &Run<'_, D>, _: *mut u8) -> Outcome {
        run.barrier().await
    }
}

#[inline(always)]
pub fn barrier(comm: &'static Entry<Comm>, form: impl Form) -> Result {
    form.launch(comm, Barrier)
}

struct Broadcast {
    root: usize,
    message: Message,
    _datatype: Held,
}

impl Collective for Broadcast {
    async unsafe fn run<D: Drives>(&self, run: &Run<'_, D>, _: *mut u8) -> Outcome {
        // SAFETY: the buffers are valid until the future has ended.
        unsafe { run.broadcast(self.root, self.message.buffer()) }.await
    }
}

pub fn broadcast(
    comm: &'static Entry<Comm>,
    form: impl Form,
    buffer: Address,
    count: impl Integer,
    datatype: Type,
    root: c_int,
) -> Result {
    if comm.is_inter() {
        let whole = same(buffer, count, datatype);
        return form.launch(comm, across(comm, root, whole, whole, true)?);
    }
    let (message, root) = (Message::new(buffer, count, datatype)?, root_of(comm, root)?.index());
    form.launch(comm, Broadcast { root, _datatype: message.hold(), message })
}

collective! {
    MPI_Barrier, MPI_Ibarrier, MPI_Barrier_init
    barrier()
}
collective! {
    MPI_Bcast, MPI_Ibcast, MPI_Bcast_init
    (buffer: Address, count: Count, datatype: Type, root: c_int)
    broadcast(buffer, count, datatype, root)
}
