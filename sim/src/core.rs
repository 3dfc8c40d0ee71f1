//! The handle through which a rank's program uses the chip.

use std::cell::RefMut;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::rc::Rc;
use std::task::Waker;

use moc_hal::{Clock, Deadline, Doorbell, Event, Fence, Hal, Mask, Reach, Region, RingHandler};

use crate::chip::{CoreKind, TICKS_PER_SECOND};
use crate::fault::{Fault, When};
use crate::machine::{Machine, NEVER, OnRing, State};
use crate::shared::Shared;
use crate::store::Layout;

/// The most bytes that a copy moves in one step.
const COPY_STEP: usize = 2048;

/// An address just below its caller's stack frame.
#[inline(never)]
fn below_caller() -> usize {
    let place = 0u8;
    std::hint::black_box(&raw const place).addr()
}

/// One simulated core: a [`Hal`], and the levers that a test pulls.
#[derive(Clone, Copy, Debug)]
pub struct Core {
    pub(crate) shared: NonNull<Shared>,
    pub(crate) rank: usize,
}

impl Core {
    #[inline]
    fn shared(&self) -> &Shared {
        // SAFETY: `run` was promised that no core is used after it returns.
        unsafe { self.shared.as_ref() }
    }

    #[inline]
    pub(crate) fn machine(&self) -> RefMut<'_, Machine> {
        self.shared().machine.borrow_mut()
    }

    /// Lets the rest of the chip move, then does `action`. An error ends the run.
    #[inline]
    pub(crate) fn step<R>(&self, action: impl FnOnce(&mut Machine) -> Result<R, String>) -> R {
        let checked = self.machine().set_stack_floor(self.rank, below_caller());
        checked.unwrap_or_else(|what| self.fail(what));
        if !self.machine().tick(self.rank) {
            self.shared().suspend(self.rank);
        }
        self.take_interrupts();
        let result = action(&mut self.machine());
        result.unwrap_or_else(|what| self.fail(what))
    }

    /// Ends the run, with a sentence that goes on from "rank N".
    pub fn fail(&self, what: String) -> ! {
        self.machine().forbid(self.rank, what);
        self.stop_as(State::Finished, NEVER)
    }

    /// Leaves this boot for good.
    pub(crate) fn stop_as(&self, state: State, ticks: u64) -> ! {
        self.machine().enter(self.rank, state, ticks);
        loop {
            self.shared().suspend(self.rank);
        }
    }

    /// Has the core go on in its handler for faults, on a fresh stack. It returns if there is none, or if the
    /// fault has come within the simulator.
    #[cfg(target_os = "linux")]
    pub(crate) fn abandon_stack(&self, trap: moc_board::Trap) {
        let Ok(mut machine) = self.shared().machine.try_borrow_mut() else { return };
        let core = &mut machine.cores[self.rank];
        if core.on_trap.is_some() {
            (core.trap, core.masked) = (Some(trap), true);
            drop(machine);
            self.shared().suspend(self.rank);
        }
    }

    /// Masks or unmasks interrupts, and says whether they were masked.
    pub(crate) fn set_masked(&self, masked: bool) -> bool {
        std::mem::replace(&mut self.machine().cores[self.rank].masked, masked)
    }

    #[inline]
    fn take_interrupts(&self) {
        let is_due = |machine: &Machine| {
            let core = &machine.cores[self.rank];
            !core.masked
                && (core.interrupts_pending > 0
                    || !core.rung_wakers.is_empty()
                    || core.rung_handler.is_some())
        };
        while is_due(&self.machine()) {
            self.take_interrupt();
        }
    }

    #[cold]
    fn take_interrupt(&self) {
        let mut machine = self.machine();
        machine.catch_up(self.rank);
        let core = &mut machine.cores[self.rank];
        core.masked = true;
        if let Some(OnRing(handler)) = core.rung_handler.take() {
            drop(machine);
            handler.rung();
            self.set_masked(false);
            return;
        }
        let waker = core.rung_wakers.pop();
        match waker {
            // An executor that has just found its task idle must not sleep through this.
            Some(_) => core.bell = true,
            None => core.interrupts_pending -= 1,
        }
        drop(machine);
        match waker {
            Some(waker) => waker.wake(),
            None => self.shared().interrupt(self.rank),
        }
        self.set_masked(false);
    }

    pub(crate) fn part(&self, part: impl FnOnce(&Layout) -> &Range<usize>) -> *mut [u8] {
        let machine = self.machine();
        let part = part(&machine.memory.layout);
        let start = machine.base(self.rank, self.rank) + part.start;
        ptr::slice_from_raw_parts_mut(start as *mut u8, part.len())
    }

    fn region_at(&self, machine: &Machine, owner: usize, part: &Range<usize>) -> Region {
        let reach = machine.chip.cores[self.rank].reach;
        Region {
            base: machine.base(self.rank, owner) + part.start,
            len: part.len(),
            reach: if owner == self.rank { reach | Reach::CPU } else { reach },
        }
    }

    /// What kind of core this is.
    pub fn kind(&self) -> CoreKind {
        self.machine().chip.cores[self.rank]
    }

    /// Memory for buffers that, like the stack, peers and DMA reach. Each start zeroes it.
    pub fn data(&self) -> *mut [u8] {
        self.part(|layout| &layout.data)
    }

    /// How many times this core has restarted.
    pub fn restarts(&self) -> u32 {
        self.machine().cores[self.rank].boots - 1
    }

    /// The ticks since power-on. Unlike [`Clock::now`], this is not a step.
    pub fn elapsed(&self) -> u64 {
        self.machine().memory.now
    }

    /// The steps that this core has taken.
    pub fn steps(&self) -> u64 {
        self.machine().cores[self.rank].steps
    }

    /// The DMA transfers that this core has started.
    pub fn transfers(&self) -> u64 {
        self.machine().cores[self.rank].transfers
    }

    /// The word in RAM at `offset` in the window of `owner`.
    pub fn peek(&self, owner: usize, offset: usize) -> u32 {
        self.machine().memory.ram(owner).word(offset)
    }

    /// Has `fault` befall `victim`, which may be this core.
    pub fn inject(&self, victim: usize, when: When, fault: Fault) {
        self.machine().inject(victim, when, fault);
    }

    /// Calls off every fault that has yet to strike, failures of DMA among them.
    pub fn call_off_faults(&self) {
        self.machine().call_off_faults();
    }

    /// Whether `rank` is absent, or has halted for good.
    pub fn is_gone(&self, rank: usize) -> bool {
        let core = &self.machine().cores[rank];
        matches!(core.state, State::Off | State::Halted { .. }) && core.until == NEVER
    }

    /// Computes for `ticks`. Only a ring interrupts that, and only if the core has a
    /// [handler](Doorbell::on_ring) for it and is not masked.
    pub fn pause(&self, mut ticks: u64) {
        loop {
            let end = self.step(|machine| {
                machine.enter(self.rank, State::Frozen, ticks);
                Ok(machine.cores[self.rank].until)
            });
            self.shared().suspend(self.rank);
            ticks = end.saturating_sub(self.elapsed());
            if ticks == 0 || self.machine().cores[self.rank].rung_handler.is_none() {
                return;
            }
        }
    }

    /// Forgets the doorbell's [handler](Doorbell::on_ring), as a restart does. Call it before the
    /// kernel's storage goes, if the core takes any step after that.
    pub fn clear_ring_handler(&self) {
        let core = &mut self.machine().cores[self.rank];
        (core.on_ring, core.rung_handler) = (None, None);
    }

    /// Sets the handler for [`Fault::Interrupt`], until the core restarts. It runs between two
    /// steps or inside a sleep, which it does not end.
    pub fn on_interrupt(&self, handler: impl Fn() + 'static) {
        self.shared().handlers[self.rank].replace(Some(Rc::new(handler)));
    }

    /// Copies `len` bytes in several steps, so that other things happen part of the way.
    fn in_parts(&self, len: usize, mut copy: impl FnMut(Range<usize>)) {
        let middle = self.machine().random.below(len) & !3;
        let mut halves = [0..middle, middle..len];
        if self.machine().random.one_in(2) {
            halves.reverse();
        }
        for half in halves {
            half.clone().step_by(COPY_STEP).for_each(|at| copy(at..half.end.min(at + COPY_STEP)));
        }
    }
}

// SAFETY: the layout is fixed for the run, every access is checked against it, and words land
// whole. Only wakers and interrupt handlers run inside a call, as they do on a chip, and a
// reset does what the sixth rule asks.
unsafe impl Hal for Core {
    type Dma = Self;

    const TRACES: bool = true;

    #[inline]
    fn rank(&self) -> usize {
        self.rank
    }

    fn ranks(&self) -> usize {
        self.machine().cores.len()
    }

    fn window(&self, owner: usize) -> Region {
        let machine = self.machine();
        self.region_at(&machine, owner, &machine.memory.layout.window)
    }

    fn region(&self, owner: usize, index: usize) -> Option<Region> {
        let machine = self.machine();
        let part = *machine.memory.layout.regions().get(index)?;
        machine.chip.cores[owner].lends.then(|| self.region_at(&machine, owner, part))
    }

    fn dma(&self) -> Option<&Self> {
        self.kind().engine.map(|_| self)
    }

    fn boot_count(&self) -> Option<u32> {
        (!self.kind().keeps_window).then(|| self.restarts())
    }

    unsafe fn load(&self, address: usize) -> u32 {
        self.step(|machine| machine.load(self.rank, address))
    }

    unsafe fn store(&self, address: usize, value: u32) {
        self.step(|machine| machine.write(self.rank, address, &value.to_le_bytes()));
    }

    /// Plain loads are not simulated, so they see the RAM itself, with no cache of the reader's.
    fn pointer(&self, address: usize) -> *const u8 {
        self.step(|machine| {
            let place = machine.locate(self.rank, address, 0, Reach::CPU)?;
            if place.owner == self.rank {
                return Ok(address as *const u8);
            }
            Ok((machine.memory.ram(place.owner).address() + place.offset) as *const u8)
        })
    }

    unsafe fn read(&self, from: usize, into: *mut u8, len: usize) {
        self.in_parts(len, |part| {
            self.step(|machine| {
                let place = machine.locate(self.rank, from, len, Reach::CPU)?.plus(part.start);
                let mut bytes = std::mem::take(&mut machine.scratch);
                bytes.resize(part.len(), 0);
                machine.read(self.rank, place, &mut bytes);
                // SAFETY: the caller has `len` bytes at `into`.
                unsafe { into.add(part.start).copy_from(bytes.as_ptr(), part.len()) };
                machine.scratch = bytes;
                Ok(())
            });
        });
    }

    unsafe fn write(&self, to: usize, from: *const u8, len: usize) {
        self.in_parts(len, |part| {
            self.step(|machine| {
                let mut words = std::mem::take(&mut machine.scratch);
                words.clear();
                words.resize(part.len().next_multiple_of(4), 0);
                // SAFETY: the caller has `len` bytes at `from`.
                unsafe { from.add(part.start).copy_to(words.as_mut_ptr(), part.len()) };
                let result = machine.write(self.rank, to + part.start, &words);
                machine.scratch = words;
                result
            });
        });
    }

    fn fence(&self, fence: Fence) {
        self.step(|machine| {
            machine.fence(self.rank, fence);
            Ok(())
        });
    }

    fn cache_line(&self) -> usize {
        if self.kind().cached { self.machine().chip.line } else { 1 }
    }

    fn clean(&self, address: usize, len: usize) {
        if self.kind().cached {
            self.step(|machine| {
                machine.clean(self.rank, address, len);
                Ok(())
            });
        }
    }

    unsafe fn invalidate(&self, address: usize, len: usize) {
        if self.kind().cached {
            self.step(|machine| machine.invalidate(self.rank, address, len));
        }
    }

    fn trace(&self, event: Event) {
        let checked = self.machine().note_event(self.rank, event);
        checked.unwrap_or_else(|what| self.fail(what));
        match event {
            Event::Waiting(wait) => self.machine().cores[self.rank].note_wait(wait),
            Event::Sleeping | Event::Woke | Event::Returned { .. } => {
                // Each list of waits is whole, and ends with one of these.
                let core = &mut self.machine().cores[self.rank];
                let waits = std::mem::take(&mut core.coming_waits);
                if event != (Event::Returned { is_ready: true }) || core.wakers.is_empty() {
                    core.waits = waits;
                }
                core.is_in_wait = event == Event::Sleeping;
            }
            Event::Released { address, len } => {
                let checked = self.machine().check_release(self.rank, address, len);
                checked.unwrap_or_else(|what| self.fail(what));
            }
            _ => {}
        }
    }
}

// SAFETY: a core's only other code is its handlers and its wakers, which wait while it is masked.
unsafe impl Mask for Core {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        self.step(|_| Ok(()));
        let before = self.set_masked(true);
        let result = run();
        self.set_masked(before);
        self.step(|_| Ok(result))
    }
}

impl Doorbell for Core {
    fn ring(&self, peer: usize) {
        self.step(|machine| {
            if peer >= machine.cores.len() {
                return Err(format!("rang rank {peer}, which the chip lacks"));
            }
            machine.post_ring(self.rank, peer);
            Ok(())
        });
    }

    fn sleep(&self, deadline: Deadline) {
        while self.step(|machine| {
            let now = machine.chip.first_tick.wrapping_add(machine.memory.now);
            let left = deadline.ticks_left(now).unwrap_or(NEVER);
            let core = &mut machine.cores[self.rank];
            if std::mem::take(&mut core.bell) || left == 0 {
                machine.catch_up(self.rank);
                return Ok(false);
            }
            if !core.coming_waits.is_empty() {
                core.waits = std::mem::take(&mut core.coming_waits);
            }
            machine.enter(self.rank, State::Asleep, left);
            Ok(true)
        }) {
            self.shared().suspend(self.rank);
        }
    }

    fn arm(&self) {
        if !self.kind().latches {
            self.step(|machine| {
                machine.cores[self.rank].bell = false;
                machine.catch_up(self.rank);
                Ok(())
            });
        }
    }

    fn spin(&self, round: u32) -> bool {
        round < self.kind().spins
    }

    fn register_waker(&self, waker: &Waker) {
        self.step(|machine| {
            machine.catch_up(self.rank);
            machine.cores[self.rank].wakers.add(waker);
            Ok(())
        });
    }

    fn on_ring(&self, handler: &'static dyn RingHandler) {
        let mut machine = self.machine();
        let is_heard = machine.chip.runs_ring_handlers;
        let core = &mut machine.cores[self.rank];
        if is_heard && !core.on_ring.is_some_and(|OnRing(known)| ptr::addr_eq(known, handler)) {
            core.on_ring = Some(OnRing(handler));
            // It answers for the rings before it, at the core's next step.
            core.rung_handler = core.on_ring;
        }
    }
}

impl Clock for Core {
    fn now(&self) -> u64 {
        self.step(|machine| Ok(machine.chip.first_tick.wrapping_add(machine.memory.now)))
    }

    fn ticks_per_second(&self) -> u32 {
        TICKS_PER_SECOND
    }

    fn is_shared(&self) -> bool {
        true
    }
}
