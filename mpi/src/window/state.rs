//! The table of windows.

use core::cell::{Cell, RefCell};
use core::ffi::c_int;

use moc_kernel::{Deadline, Error as KernelError, PeerState, Rank, raw};

use super::attached::Attached;
use super::reach::Reach;
use super::segment::Segment;
use crate::comm::Comm;
use crate::error::Result;
use crate::info::Text;
use crate::memory::Boxed;
use crate::port::Kernel;
use crate::table::{Handle, Shared, stored};
use crate::tasks;

pub const NULL: Handle<Window> = Handle::new(0x110);

/// With the value of its `MPI_WIN_FLAVOR_`.
#[derive(Clone, Copy, PartialEq)]
#[repr(i32)]
pub enum Flavour {
    Create = 311,
    Allocate,
    Dynamic,
    Shared,
}

/// Ranks of a window.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Set(pub u32);

impl Set {
    pub const EMPTY: Self = Self(0);

    #[inline(always)]
    pub fn has(self, rank: usize) -> bool {
        self.0 >> rank & 1 != 0
    }

    #[inline(always)]
    pub fn with(self, rank: usize, is_member: bool) -> Self {
        Self(self.0 & !(1 << rank) | u32::from(is_member) << rank)
    }

    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        core::iter::from_fn(move || {
            let first = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
            self.0 &= self.0 - 1;
            Some(first)
        })
    }
}

/// Bytes of a member's window, by their offset from its base. That of a dynamic window is 0.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: usize,
    pub len: usize,
    pub reach: Reach,
}

/// What this rank knows of one rank of a window, which may be itself.
pub struct Member {
    /// Its rank on the chip, and that of its starts which made the window.
    pub core: Rank,
    pub incarnation: u32,
    pub unit: usize,
    /// All of its memory, or in a dynamic window the attached range that was used last.
    pub span: Cell<Span>,
    pub queues: Reach,
    pub segment: Segment,
}

/// The epochs that are open here.
#[derive(Clone, Copy, Default)]
pub struct Epochs {
    /// A fence has allowed accesses, and one has followed.
    pub is_fenced: bool,
    pub has_used_fence: bool,
    pub started: Option<Set>,
    pub posted: Option<Set>,
    /// The targets that are locked or about to be, and those in whose queue this rank stands.
    pub locked: Set,
    pub queued: Set,
    pub has_locked_all: bool,
}

pub struct Window {
    pub kernel: &'static Kernel,
    /// A duplicate, for its own messages. Its error handler is the window's.
    pub comm: Shared<Comm>,
    pub rank: usize,
    pub members: Boxed<[Member]>,
    pub flavour: Flavour,
    pub base: *mut u8,
    /// The program is given pointers to these two.
    pub size: isize,
    pub unit: c_int,
    pub attached: RefCell<Attached>,
    pub hints: RefCell<Text>,
    pub epochs: Cell<Epochs>,
    /// The kernel's count of lost peers, from before the members were looked at.
    pub losses: u32,
    /// The targets that have orders which they have not confirmed.
    pub unconfirmed: Cell<Set>,
    /// A task is within a step that no other may interleave with.
    pub is_busy: Cell<bool>,
    /// Its server runs, and is to stop.
    pub is_served: Cell<bool>,
    pub is_closing: Cell<bool>,
}

stored!(Window, WINDOWS, Win, "window");

impl Window {
    /// Fails if `rank` is not the one that made the window any more, and so has other uses for its memory.
    pub fn check_alive(&self, rank: usize) -> Result {
        let Member { core: peer, incarnation: made_by, .. } = self.members[rank];
        match self.kernel.peer_state(peer)? {
            PeerState::Up { incarnation } if incarnation == made_by => Ok(()),
            _ if rank == self.rank => Ok(()),
            PeerState::Failed(fault) => Err(KernelError::PeerFailed { peer, fault }.into()),
            _ => Err(KernelError::PeerRestarted { peer }.into()),
        }
    }

    /// [`check_alive`](Self::check_alive) before a message. The kernel refuses that by itself, but only until
    /// the restart is acknowledged.
    pub fn check_link(&self, rank: usize) -> Result {
        if raw::losses(self.kernel) == self.losses { Ok(()) } else { self.check_alive(rank) }
    }

    /// [`check_alive`](Self::check_alive) before a load or a store. On Linux, a mapping outlasts its rank.
    #[inline(always)]
    pub fn check_memory(&self, rank: usize) -> Result {
        let is_mapped = cfg!(all(feature = "rt", not(target_os = "none")));
        if is_mapped { Ok(()) } else { self.check_owners(rank) }
    }

    /// Rank 0 has all the memory of a shared window, but each rank its own queues.
    #[inline(never)]
    fn check_owners(&self, rank: usize) -> Result {
        if self.flavour == Flavour::Shared && rank != 0 {
            self.check_owners(0)?;
        }
        if rank == self.rank { Ok(()) } else { self.check_alive(rank) }
    }

    /// Waits, making progress, until `look` gives something.
    pub fn wait_for(&self, look: &mut dyn FnMut() -> Option<Result>) -> Result {
        let mut found = None;
        raw::wait(self.kernel, Deadline::NEVER, &mut || {
            found = look();
            found.is_some()
        });
        found.unwrap_or(Ok(()))
    }

    /// Runs `step` while no other task runs one on this window, even though it waits.
    pub fn alone<R>(&self, step: impl FnOnce() -> Result<R>) -> Result<R> {
        if !tasks::is_shared() {
            return step();
        }
        raw::wait(self.kernel, Deadline::NEVER, &mut || !self.is_busy.replace(true));
        let result = step();
        self.is_busy.set(false);
        raw::wake_tasks(self.kernel);
        result
    }
}
