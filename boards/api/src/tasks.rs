//! The tasks that wait for a ring, on a board that has a heap. A chip has [`moc_hal::Wakers`].

extern crate alloc;

use alloc::vec::Vec;
use core::task::Waker;

/// Each waiting task, once. The board locks it, and wakes what it has taken out after unlocking.
#[derive(Debug, Default)]
pub struct Tasks(Vec<Waker>);

impl Tasks {
    /// None waits yet.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Whether the task of `waker` is among them.
    pub fn contains(&self, waker: &Waker) -> bool {
        self.0.iter().any(|known| known.will_wake(waker))
    }

    /// Keeps the task of `waker`, unless it is kept already.
    pub fn add(&mut self, waker: &Waker) {
        if !self.contains(waker) {
            self.0.push(waker.clone());
        }
    }

    /// How many wait.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether none waits.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes them all out, oldest first.
    pub fn take(&mut self) -> Vec<Waker> {
        core::mem::take(&mut self.0)
    }
}
