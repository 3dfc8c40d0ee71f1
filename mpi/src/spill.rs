//! Lending the heap to the kernel, for the unmatched messages of a sender that they hold up.

use core::cell::Cell;
use core::ptr::NonNull;
use core::time::Duration;

use moc_kernel::Deadline;
use moc_kernel::raw::{self, Background, Heap};

use crate::ffi::Global;
use crate::memory::Block;
use crate::port::{Hal, Kernel};
use crate::settings::Settings;
use crate::{background, running};

/// The time between surveys, which doubles for as long as they bring nothing.
const INTERVAL: Duration = Duration::from_millis(10);
const MOST_DOUBLINGS: u8 = 7;

struct State {
    /// Counts passes. A call that does not sleep reads the clock only now and then.
    passes: Cell<u8>,
    survey: Cell<Option<Deadline>>,
    doublings: Cell<u8>,
    /// The bytes that are lent, and how many may be before the heap is tried again.
    lent: Cell<usize>,
    allowed: Cell<usize>,
}

static STATE: Global<State> = Global(State {
    passes: Cell::new(0),
    survey: Cell::new(None),
    doublings: Cell::new(0),
    lent: Cell::new(0),
    allowed: Cell::new(0),
});

/// At most half of the heap's free room, so that a sender which runs ahead leaves the program the rest.
struct Half;

// SAFETY: a block is long enough and aligned, and an allocator makes no call of the library's.
unsafe impl Heap for Half {
    fn allocate(&self, len: usize) -> Option<NonNull<u8>> {
        let lent = STATE.lent.get();
        if lent.checked_add(len)? > STATE.allowed.get() {
            let more = len.max(lent / 8);
            Block::in_heap(more.checked_mul(2)?.checked_add(lent)?)?;
            STATE.allowed.set(lent + more);
        }
        let block = Block::in_heap(len)?;
        STATE.lent.set(lent + len);
        STATE.doublings.set(0);
        NonNull::new(block.leak())
    }

    unsafe fn release(&self, memory: NonNull<[u8]>) {
        STATE.lent.update(|lent| lent - memory.len());
        STATE.allowed.set(0);
        // SAFETY: `allocate` has leaked it.
        drop(unsafe { Block::take_back(memory.cast().as_ptr()) });
    }
}

#[inline(always)]
fn spiller(kernel: &Kernel) -> raw::Spiller<'_, Settings, Hal, Half> {
    // SAFETY: it is the only heap, and the settings have a background.
    unsafe { raw::Spiller::new(kernel, Half) }
}

/// Has every wait see to it from now on. A program with no allocator links none of it.
#[inline(always)]
pub fn enable() {
    // SAFETY: its release is the spiller's, and an allocator in C does not unwind.
    const WORK: Background = unsafe { Background::new(advance, alarm, release) };
    background::SPILLS.set(Some(&WORK));
}

fn advance() -> bool {
    let Some(kernel) = running::started_kernel() else { return false };
    let is_time = STATE.passes.replace(STATE.passes.get().wrapping_add(1)) == 0;
    (is_time && survey_if_due(kernel)) | (spiller(kernel).has_work() && spiller(kernel).spill())
}

/// The time of the next survey, if there is a reason for one.
fn next_survey(kernel: &Kernel) -> Option<Deadline> {
    if !spiller(kernel).needs_survey() {
        STATE.survey.set(None);
        STATE.doublings.set(0);
    } else if STATE.survey.get().is_none() {
        STATE.survey.set(Some(kernel.after(INTERVAL.saturating_mul(1 << STATE.doublings.get()))));
    }
    STATE.survey.get()
}

#[inline(never)]
fn survey_if_due(kernel: &Kernel) -> bool {
    let is_due = next_survey(kernel).is_some_and(|due| due.has_passed(kernel.hal()));
    if is_due {
        STATE.survey.set(None);
        STATE.doublings.update(|doublings| MOST_DOUBLINGS.min(doublings + 1));
        spiller(kernel).survey();
    }
    is_due
}

/// Ends a sleep in time for a survey, which the pass after it then looks for.
fn alarm(deadline: Deadline) -> Deadline {
    let due = running::started_kernel().and_then(next_survey);
    due.inspect(|_| STATE.passes.set(0)).map_or(deadline, |due| running::earlier(deadline, due))
}

fn release() {
    running::started_kernel().inspect(|kernel| _ = spiller(kernel).release());
}
