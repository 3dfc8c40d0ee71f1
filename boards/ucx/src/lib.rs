//! MOC across machines: a Linux process for each rank, joined by the UCX library.
//!
//! The kernel waits on the spot for a read of a peer's window, and a network may never answer. So
//! each rank keeps a copy of what its peers show it of their windows, and every write travels, in
//! order, in an active message. UCX is loaded when a rank starts, so building needs none.
//!
//! ```no_run
//! # #[cfg(target_os = "linux")] {
//! use moc_board::Board as _;
//! use moc_ucx::Board;
//!
//! // The launcher says these, whether it is `moc run`, `mpiexec` or `srun`.
//! println!("this is rank {} of {}", Board::rank(), Board::ranks());
//! # }
//! ```
//!
//! This crate is internal to MOC, and may change in any release.
//!
//! # How writes travel
//!
//! A *view* is such a copy of a peer's window.
//!
//! | write | goes to | when |
//! |---|---|---|
//! | a put | that peer's window | with the next ring, so a small message and the last acknowledgement are one packet |
//! | a staged message | the receiver's view | with its offer |
//! | a word of the header or the annex | every peer's view | with the next ring |
//!
//! From the ninth of a run of messages to one peer that are less than 2 µs apart, the progress
//! thread is woken to send them about 0.1 ms later, unless the rank waits first, so they share
//! packets. A write that no ring follows goes before the rank sleeps, or within about 2 ms. Of a
//! latest value that outruns the link, the older values are dropped. A waiting rank polls UCX for
//! 200 µs, and seldom while that proves vain. At all other times a progress thread lands what
//! comes, so a message or a latest value can be read while its owner computes. An idle rank wakes
//! only to send and take four heartbeats in each period of `MOC_UCX_PATIENCE`.
//!
//! Writes from one rank keep their order, but those from different ranks need not. News of a reset
//! is the exception: each rank passes it on ahead of its own next write. So a message that was sent
//! before a barrier may arrive after it, as MPI allows. Making a communicator takes a message
//! between every two members, so that nothing is left on its way in the context that it reuses.
//!
//! A large message is fetched from its sender's buffer. No memory is registered with UCX: the
//! sender checks each request against what it has on offer to that peer. So a peer can write a
//! rank's window and read those buffers, and nothing else. A sender serves a peer's fetches in
//! order. After 20 ms of polling in which nothing comes for any of them, a fetch is given up and
//! the message goes in chunks, for which its sender has to be in a call. A fetch comes in pieces of
//! 255 KiB, so that can happen on a link of 100 Mbit/s or less.
//!
//! Each receive has its own fetch, so a peer that stalls holds up no other's messages. A future's
//! buffer can be written only during a poll, so what has not come within 0.5 ms lands in memory of
//! the port's, and a later poll copies it. Such a fetch is never given up.
//!
//! A large message is copied on both sides, because a deadline has to give a buffer back at once,
//! and UCX cannot end a transfer in place without closing its endpoint.
//!
//! # Starting and ending
//!
//! A rank speaks PMI-1 if the launcher sets `PMI_FD`, and otherwise PMIx through `libpmix.so.2`.
//! Ranks are on one machine if they have the same running Linux, host name, and network and IPC
//! namespaces, and `MPI_COMM_TYPE_SHARED` groups them so. If any rank sets a size of TCP's
//! segments, the defaults of all ranks follow it.
//!
//! A peer is lost after a silence of 1 to 1.25 times `MOC_UCX_PATIENCE`, but not when it has ended
//! with status 0. A rank that ends or reboots in a timer's handler may have interrupted `malloc`,
//! and so be unable to tell its peers. It then goes ahead within 2 s, and they take it as killed.
//! `MPI_Abort` ends all ranks, and the launcher exits with its code, even if that is 0.
#![cfg_attr(not(target_os = "linux"), no_std)]
#![cfg(target_os = "linux")]

mod batch;
mod bell;
#[allow(unsafe_code)]
mod board;
mod burst;
mod console;
mod contact;
mod error;
#[allow(unsafe_code)]
mod fetch;
#[allow(unsafe_code)]
mod hal;
mod launcher;
#[allow(unsafe_code)]
mod loans;
mod lock;
mod memory;
mod network;
mod node;
#[allow(unsafe_code)]
mod os;
mod outbox;
mod peers;
mod record;
mod settings;
mod setup;
mod site;
#[allow(unsafe_code)]
mod transfers;
#[allow(unsafe_code)]
mod ucp;

pub use board::Board;
pub use hal::Ucx;
