//! Giving other tasks a turn, so that a loop round futures that end at once cannot starve them.

use core::cell::Cell;
use core::pin::Pin;
use core::task::{Context, Poll};

use moc_hal::Hal;

use crate::config::Config;
use crate::kernel::Kernel;

/// So many of a kernel's futures go straight on between two turns.
const IN_A_ROW: u8 = 31;

/// The futures after those all yield, until one is polled again: if only one did, the next arm of a
/// `select` would end, and the task would never reach its executor. The count starts over here, so
/// that a caller who polls each future only once is served too.
const ROUND: u8 = 128;

/// A future that is pending for one poll if other tasks are due a turn. Each public future makes one.
#[must_use]
pub(crate) struct Turn<'a> {
    count: &'a Cell<u8>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    NotDue,
    Due,
    Given,
}

impl<'a> Turn<'a> {
    pub fn new<C: Config, H: Hal>(kernel: &'a Kernel<C, H>) -> Self {
        let count = kernel.futures_in_a_row();
        let before = count.replace(count.get().wrapping_add(1) % ROUND);
        Self { count, stage: if before < IN_A_ROW { Stage::NotDue } else { Stage::Due } }
    }

    /// Notes that a future which has yielded has been polled again.
    pub fn have_yielded<C: Config, H: Hal>(kernel: &Kernel<C, H>) {
        kernel.futures_in_a_row().set(0);
    }

    pub fn is_due(&self) -> bool {
        self.stage == Stage::Due
    }
}

impl Future for Turn<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<()> {
        match self.stage {
            Stage::NotDue => {}
            Stage::Due => {
                self.stage = Stage::Given;
                task.waker().wake_by_ref();
                return Poll::Pending;
            }
            Stage::Given => self.count.set(0),
        }
        Poll::Ready(())
    }
}
