//! The counters and the timeline behind `--stats` and `--trace`. Without the feature `stats`,
//! none of this is compiled.

use core::cell::RefCell;
use core::task::Waker;

use moc_board::report::{Kind, LONGEST};
use moc_board::trace::{self, Declaration};
use moc_hal::{Clock, Deadline, Doorbell, Event, Fence, Hal, Mask, Region, RingHandler, Table};

use crate::board::tell;
use crate::mask::masked;

const TIMELINE: bool = cfg!(feature = "trace");

struct Notes {
    /// The highest level of each table that the tool knows of.
    levels: [usize; Table::ALL.len()],
    entries: [u8; LONGEST / trace::ENTRY * trace::ENTRY],
    len: usize,
}

struct Shared(RefCell<Notes>);

// SAFETY: `with_notes` is the only way in, and it holds the mask.
unsafe impl Sync for Shared {}

static NOTES: Shared = Shared(RefCell::new(Notes {
    levels: [0; Table::ALL.len()],
    entries: [0; LONGEST / trace::ENTRY * trace::ENTRY],
    len: 0,
}));

fn with_notes(change: impl FnOnce(&mut Notes)) {
    masked(|| NOTES.0.try_borrow_mut().map(|mut notes| change(&mut notes)).ok());
}

impl Notes {
    /// Whether `event` changes a figure of `--stats`.
    fn counts(&mut self, event: Event) -> bool {
        match event {
            Event::Sent { .. }
            | Event::Arrived { .. }
            | Event::DmaStarted { .. }
            | Event::Carried { .. } => true,
            Event::Level { table, used, .. } => {
                let highest = &mut self.levels[table as usize];
                core::mem::replace(highest, used.max(*highest)) < used
            }
            _ => false,
        }
    }

    fn note(&mut self, event: Event, nanos: impl Fn() -> u64) {
        if let Event::Declared { end, kind, name, bytes } = event {
            Declaration { nanos: nanos(), end, bytes, name, kind }
                .encode(|payload| tell(Kind::Declared, payload));
            return;
        }
        let counts = self.counts(event);
        let is_shown =
            TIMELINE && !matches!(event, Event::Level { .. }) && trace::encode(0, event).is_some();
        let Some(entry) = (counts || is_shown).then(|| trace::encode(nanos(), event)).flatten()
        else {
            return;
        };
        self.entries[self.len..][..trace::ENTRY].copy_from_slice(&entry);
        self.len += trace::ENTRY;
        // A core is stopped with no warning, and a sleep may be the one that never ends.
        if counts || event == Event::Sleeping || self.len == self.entries.len() {
            self.report();
        }
    }

    fn report(&mut self) {
        if self.len > 0 {
            let kind = if TIMELINE { Kind::Trace } else { Kind::Counted };
            tell(kind, &self.entries[..core::mem::take(&mut self.len)]);
        }
    }
}

/// Tells the tool all that is left to tell, as this boot ends.
pub(crate) fn report() {
    with_notes(Notes::report);
}

/// A board's HAL, with a listener for the kernel's events.
#[derive(Debug)]
pub struct Observed<H>(pub(crate) H);

impl<H> core::ops::Deref for Observed<H> {
    type Target = H;

    fn deref(&self) -> &H {
        &self.0
    }
}

// SAFETY: every method is the board's own, but `trace`, which does not call into the kernel.
unsafe impl<H: Hal> Hal for Observed<H> {
    type Dma = H::Dma;

    const ORDERS_PEERS: bool = H::ORDERS_PEERS;
    const TRACES: bool = true;

    fn trace(&self, event: Event) {
        self.0.trace(event);
        let nanos = || if TIMELINE { self.0.duration(self.0.now()).as_nanos() as u64 } else { 0 };
        with_notes(|notes| notes.note(event, nanos));
    }

    fn rank(&self) -> usize {
        self.0.rank()
    }

    fn ranks(&self) -> usize {
        self.0.ranks()
    }

    fn window(&self, owner: usize) -> Region {
        self.0.window(owner)
    }

    fn region(&self, owner: usize, index: usize) -> Option<Region> {
        self.0.region(owner, index)
    }

    fn opens_regions(&self) -> bool {
        self.0.opens_regions()
    }

    fn dma(&self) -> Option<&H::Dma> {
        self.0.dma()
    }

    fn boot_count(&self) -> Option<u32> {
        self.0.boot_count()
    }

    unsafe fn load(&self, address: usize) -> u32 {
        // SAFETY: the caller gives an aligned word that this port reaches, and the inner port is the same.
        unsafe { self.0.load(address) }
    }

    unsafe fn store(&self, address: usize, value: u32) {
        // SAFETY: the caller gives an aligned word that this port reaches, and the inner port is the same.
        unsafe { self.0.store(address, value) }
    }

    fn pointer(&self, address: usize) -> *const u8 {
        self.0.pointer(address)
    }

    unsafe fn read(&self, from: usize, into: *mut u8, len: usize) {
        // SAFETY: the caller gives `len` valid bytes at both ends, and the inner port reaches the same memory.
        unsafe { self.0.read(from, into, len) }
    }

    unsafe fn write(&self, to: usize, from: *const u8, len: usize) {
        // SAFETY: the caller gives `len` valid bytes at both ends, and the inner port reaches the same memory.
        unsafe { self.0.write(to, from, len) }
    }

    fn fence(&self, fence: Fence) {
        self.0.fence(fence);
    }

    fn cache_line(&self) -> usize {
        self.0.cache_line()
    }

    fn clean(&self, address: usize, len: usize) {
        self.0.clean(address, len);
    }

    unsafe fn invalidate(&self, address: usize, len: usize) {
        // SAFETY: the caller has nothing in that range that it has yet to clean.
        unsafe { self.0.invalidate(address, len) }
    }

    fn expect_load(&self, address: usize) {
        self.0.expect_load(address);
    }

    fn expect_store(&self, address: usize) {
        self.0.expect_store(address);
    }

    fn mirror(&self) -> Option<&impl moc_hal::Mirror> {
        self.0.mirror()
    }
}

// SAFETY: it is the board's own mask.
unsafe impl<H: Mask> Mask for Observed<H> {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        self.0.masked(run)
    }
}

impl<H: Doorbell> Doorbell for Observed<H> {
    const SWITCHES_TASKS: bool = H::SWITCHES_TASKS;

    fn ring(&self, peer: usize) {
        self.0.ring(peer);
    }

    fn sleep(&self, deadline: Deadline) {
        self.0.sleep(deadline);
    }

    fn arm(&self) {
        self.0.arm();
    }

    #[inline(always)]
    fn may_sleep(&self, peer: usize) -> bool {
        self.0.may_sleep(peer)
    }

    fn spin(&self, round: u32) -> bool {
        // Only a sleep shows on the timeline, so there every wait is one.
        !TIMELINE && self.0.spin(round)
    }

    fn register_waker(&self, waker: &Waker) {
        self.0.register_waker(waker);
    }

    fn on_ring(&self, handler: &'static dyn RingHandler) {
        self.0.on_ring(handler);
    }
}

impl<H: Clock> Clock for Observed<H> {
    fn now(&self) -> u64 {
        self.0.now()
    }

    fn ticks_per_second(&self) -> u32 {
        self.0.ticks_per_second()
    }

    fn is_shared(&self) -> bool {
        self.0.is_shared()
    }
}
