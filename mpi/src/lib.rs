//! MPI for C, over the MOC kernel. Its interface is `include/mpi.h` and `include/moc.h`.
//!
//! `moc run ranks.c` builds and runs this program, which adds up the ranks' numbers:
//!
//! ```c
//! #include <mpi.h>
//! #include <stdio.h>
//!
//! int main(int argc, char **argv) {
//!     int rank, sum;
//!     MPI_Init(&argc, &argv);
//!     MPI_Comm_rank(MPI_COMM_WORLD, &rank);
//!     MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
//!     printf("rank %d: the sum is %d\n", rank, sum);
//!     return MPI_Finalize();
//! }
//! ```
//!
//! Matching, transfer and collectives are the kernel's. This crate checks arguments, keeps the
//! tables behind MPI's handles, and describes datatypes to the kernel as lists.
//!
//! Its layers, from the top: `api` has the C functions; `window`, `collective`, `request` and
//! `datatype` do their work; `comm` and the other single files hold the objects; and `port` gives the kernel its chip.
//!
//! Everything here rests on two duties that MPI gives the C caller:
//!
//! 1. Calls do not overlap, except that a callback may make calls of its own. At the level
//!    `MPI_THREAD_MULTIPLE` the library sees to that itself: each call takes a [`tasks::Turn`].
//! 2. Pointers are null or valid for what the standard says the call does with them, and a buffer
//!    stays so until its operation is complete.
//!
//! The larger steps of a hot path are forced inline only on Linux. On a chip, code size counts.
#![no_std]
#![allow(unsafe_code, reason = "every module exports symbols to C or follows its pointers")]
#![allow(non_snake_case, reason = "the standard fixes the names")]
#![allow(clippy::too_many_arguments, reason = "the standard fixes the signatures")]

#[cfg(not(target_os = "none"))]
extern crate std;

mod api;
mod background;
mod call;
mod collective;
mod comm;
mod datatype;
mod error;
mod failure;
mod fatal;
mod ffi;
mod group;
mod handler;
mod info;
mod memory;
mod pool;
mod port;
mod request;
mod running;
mod settings;
mod shortage;
#[cfg(feature = "rt")]
mod spawn;
mod spill;
mod status;
mod table;
mod tasks;
mod topology;
mod universe;
mod window;

// Each `MPI_` function is a weak alias of its `PMPI_` twin, so a profiler can take its place.
core::arch::global_asm!(include_str!(concat!(env!("OUT_DIR"), "/aliases.s")));
