//! The layout of what the ranks share besides their windows.

use std::sync::atomic::{AtomicI32, AtomicU32};

use moc_hal::MAX_RANKS;

pub(crate) const PAGE: usize = 4096;

/// What the others know of one rank. It has a pair of cache lines to itself, and starts as zeros.
#[derive(Debug, Default)]
#[repr(C, align(128))]
pub(crate) struct Mailbox {
    pub(crate) flags: AtomicU32,
    pub(crate) rings: AtomicU32,
    pub(crate) process: AtomicI32,
    pub(crate) boots: AtomicU32,
    /// One more than the CPU on which its looks were last in vain, until another rank has read that.
    pub(crate) cpu: AtomicU32,
    /// What rank 0 has told it to do, and with which program.
    #[cfg(target_os = "linux")]
    pub(crate) order: AtomicU32,
    #[cfg(target_os = "linux")]
    pub(crate) program: AtomicI32,
}

pub(crate) type Mailboxes = [Mailbox; MAX_RANKS];
