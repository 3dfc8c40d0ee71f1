//! The counters and the timeline behind `--stats` and `--trace`. Without the feature `stats`,
//! none of this is compiled.

use core::cell::RefCell;
use core::task::Waker;

use moc_board::report::{Kind, LONGEST};
use moc_board::trace;
use moc_hal::{
    Clock, Counters, Deadline, Doorbell, Event, Fence, Hal, Interrupts, Region, RingHandler, Table,
};

use crate::{masked, tell};

const TIMELINE: bool = cfg!(feature = "trace");

struct Notes {
    counters: Option<Counters>,
    entries: [u8; LONGEST / trace::ENTRY * trace::ENTRY],
    len: usize,
}

struct Shared(RefCell<Notes>);

// SAFETY: `with_notes` is the only way in, and it holds the mask.
unsafe impl Sync for Shared {}

static NOTES: Shared = Shared(RefCell::new(Notes {
    counters: None,
    entries: [0; LONGEST / trace::ENTRY * trace::ENTRY],
    len: 0,
}));

fn with_notes(change: impl FnOnce(&mut Notes)) {
    masked(|| NOTES.0.try_borrow_mut().map(|mut notes| change(&mut notes)).ok());
}

impl Notes {
    fn report_entries(&mut self) {
        if self.len > 0 {
            tell(Kind::Trace, &self.entries[..core::mem::take(&mut self.len)]);
        }
    }
}

/// Tells the tool all that is left to tell, as this boot ends.
pub(crate) fn report() {
    with_notes(|notes| {
        notes.report_entries();
        let Some(counters) = notes.counters.take() else { return };
        let tell_numbers =
            |kind, numbers: [u64; 3]| tell(kind, numbers.map(u64::to_le_bytes).as_flattened());
        tell_numbers(Kind::Totals, [counters.sent(), counters.arrived(), counters.dma_bytes()]);
        for (index, &table) in Table::ALL.iter().enumerate() {
            let (used, capacity) = counters.high_water(table);
            tell_numbers(Kind::HighWater, [index, used, capacity].map(|number| number as u64));
        }
    });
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
        let nanos = || self.0.duration(self.0.now()).as_nanos() as u64;
        let is_shown = TIMELINE && trace::encode(0, event).is_some();
        let entry = if is_shown { trace::encode(nanos(), event) } else { None };
        with_notes(|notes| {
            notes.counters.get_or_insert_default().record(event);
            let Some(entry) = entry else { return };
            notes.entries[notes.len..][..trace::ENTRY].copy_from_slice(&entry);
            notes.len += trace::ENTRY;
            // The sleep may be the one that never ends.
            if notes.len == notes.entries.len() || event == Event::Sleeping {
                notes.report_entries();
            }
        });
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

    fn dma(&self) -> Option<&H::Dma> {
        self.0.dma()
    }

    fn boot_count(&self) -> Option<u32> {
        self.0.boot_count()
    }

    unsafe fn load(&self, address: usize) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { self.0.load(address) }
    }

    unsafe fn store(&self, address: usize, value: u32) {
        // SAFETY: the caller's promise.
        unsafe { self.0.store(address, value) }
    }

    fn pointer(&self, address: usize) -> *const u8 {
        self.0.pointer(address)
    }

    unsafe fn read(&self, from: usize, into: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.read(from, into, len) }
    }

    unsafe fn write(&self, to: usize, from: *const u8, len: usize) {
        // SAFETY: the caller's promise.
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
        // SAFETY: the caller's promise.
        unsafe { self.0.invalidate(address, len) }
    }

    fn expect_load(&self, address: usize) {
        self.0.expect_load(address);
    }

    fn expect_store(&self, address: usize) {
        self.0.expect_store(address);
    }

    unsafe fn offer_staged(&self, peer: usize, offset: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.offer_staged(peer, offset, len) }
    }

    unsafe fn offer_annex(&self, address: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.offer_annex(address, len) }
    }

    unsafe fn offer_lent(&self, peer: usize, id: usize, offset: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.offer_lent(peer, id, offset, len) }
    }

    fn end_offers(&self, peer: usize, id: Option<usize>) {
        self.0.end_offers(peer, id);
    }
}

// SAFETY: it is the board's own mask.
unsafe impl<H: Interrupts> Interrupts for Observed<H> {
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
