//! The kernel that runs. A program that calls only `moc.h` needs this, and no communicators.

use core::cell::Cell;
use core::ffi::c_int;

use moc_hal::{Clock, Hal};
use moc_kernel::{Deadline, Rank};

use crate::error::Class;
use crate::failure::{Failure, Result, ensure};
use crate::ffi::Global;
use crate::port::{Communicator, Kernel};

pub const IS_NOT: &str = "MPI is not initialised, or has been finalised";

static KERNEL: Global<Cell<Option<&Kernel>>> = Global(Cell::new(None));

/// Its communicator of all ranks, until `MPI_Finalize`.
static ALL: Global<Cell<Option<&Communicator>>> = Global(Cell::new(None));

pub fn start(all: &'static Communicator) {
    KERNEL.set(Some(all.kernel()));
    ALL.set(Some(all));
}

pub fn stop() {
    ALL.set(None);
}

/// The kernel, even after `MPI_Finalize`.
#[inline(always)]
pub fn started_kernel() -> Option<&'static Kernel> {
    KERNEL.get()
}

#[inline(always)]
pub fn all() -> Result<&'static Communicator> {
    ALL.get().ok_or(Failure::Mistake(&(Class::Other, IS_NOT)))
}

#[inline(always)]
pub fn kernel() -> Result<&'static Kernel> {
    all().map(Communicator::kernel)
}

pub fn rank(number: c_int) -> Result<Rank> {
    let is_there = (number as usize) < kernel()?.hal().ranks();
    ensure(is_there, &(Class::Rank, "there is no such rank")).map(|()| Rank::new(number as u8))
}

/// The one that comes first.
pub fn earlier(one: Deadline, other: Deadline) -> Deadline {
    let now = started_kernel().map_or(0, |kernel| kernel.hal().now());
    core::cmp::min_by_key(one, other, |it| it.ticks_left(now).unwrap_or(u64::MAX))
}
