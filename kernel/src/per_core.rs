//! The HAL, and the few words that the engine shares with this core's interrupt handlers.

use core::cell::Cell;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, compiler_fence};

use moc_hal::{Event, Hal};

use crate::config::Config;
use crate::standing::Standings;

bitflags::bitflags! {
    /// What a piece of the engine's work has come to.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(crate) struct Progress: u8 {
        const MOVED = 1;
        /// It has also left work for which nobody will ring.
        const MORE = 3;
    }
}

impl From<bool> for Progress {
    fn from(moved: bool) -> Self {
        Self::from_bits_retain(moved.into())
    }
}

/// Set and cleared by this core alone.
pub(crate) struct Flag(AtomicBool);

impl Flag {
    pub fn get(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub fn set(&self, value: bool) {
        self.0.store(value, Relaxed);
    }
}

/// Zeros are valid for all but the HAL.
#[repr(C)]
pub(crate) struct PerCore<C: Config, H> {
    hal: H,
    incarnation: Cell<u32>,
    /// How many times a peer has been lost. It is used with the engine.
    pub losses: Cell<u32>,
    /// The engine is in use, so an interrupt handler must leave it alone.
    busy: AtomicBool,
    /// A link has failed or the outbox holds messages, which a call sees to on its way out.
    pub has_deferred_work: Flag,
    /// Among the chores: the outbox holds messages, and a ring found the engine in use.
    pub has_outbox_messages: Flag,
    pub has_missed_ring: Flag,
    /// This rank has said that it has declared what it offers.
    pub is_announced: Flag,
    /// It has sent a notice to itself, so its own lane is no longer always quiet.
    pub has_own_notices: Flag,
    standings: Standings<C>,
}

impl<C: Config, H: Hal> PerCore<C, H> {
    /// # Safety
    ///
    /// `this` is valid for writes and all zeros.
    #[allow(unsafe_code)]
    pub unsafe fn init(this: *mut Self, hal: H) {
        // SAFETY: `this` is valid for writes.
        unsafe { (&raw mut (*this).hal).write(hal) };
    }

    pub fn hal(&self) -> &H {
        &self.hal
    }

    pub fn incarnation(&self) -> u32 {
        self.incarnation.get()
    }

    pub fn set_incarnation(&self, incarnation: u32) {
        self.incarnation.set(incarnation);
    }

    pub fn trace(&self, event: impl FnOnce() -> Event) {
        if H::TRACES {
            self.hal.trace(event());
        }
    }

    /// Wakes this core's tasks, for something that no peer will ring for.
    pub fn wake_tasks(&self) {
        self.hal.ring(self.hal.rank());
    }

    pub fn is_busy(&self) -> bool {
        self.busy.load(Relaxed)
    }

    /// No access to the engine moves across this.
    pub fn set_busy(&self, busy: bool) {
        compiler_fence(SeqCst);
        self.busy.store(busy, Relaxed);
        compiler_fence(SeqCst);
    }

    pub fn standings(&self) -> &Standings<C> {
        &self.standings
    }
}
