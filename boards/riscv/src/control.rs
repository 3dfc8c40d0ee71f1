//! Stopping and starting another hart, on a machine that cannot reset one.
//!
//! Rank 0 raises the hart's external interrupt, and it jumps to a loop in rank 0's own code, where
//! it waits while its memory is written.

use core::arch::naked_asm;
use core::mem::offset_of;
use core::ops::Range;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicPtr, AtomicU32};

use moc_hal::CoreError;

use crate::{clint, image};

/// Words that are loaded once, and that neither a reboot nor a later image changes.
#[repr(C)]
pub(crate) struct Lasting {
    pub boot_count: AtomicU32,
    /// Set to have a parked hart start.
    go: AtomicU32,
    /// Where the hart is asked to park. It clears this once it is there.
    park: AtomicPtr<()>,
    /// Where its program starts, or null while that is not whole.
    entry: AtomicPtr<()>,
}

unsafe extern "C" {
    pub(crate) fn _start() -> !;
}

#[unsafe(link_section = ".moc.lasting")]
pub(crate) static LASTING: Lasting = Lasting {
    boot_count: AtomicU32::new(0),
    go: AtomicU32::new(0),
    park: AtomicPtr::new(core::ptr::null_mut()),
    entry: AtomicPtr::new(_start as *mut ()),
};

/// Called with interrupts masked. It returns if this hart has not been asked to stop.
pub(crate) fn obey() {
    let park = LASTING.park.load(SeqCst);
    if !park.is_null() {
        // SAFETY: only `stop` sets it, to `parked`, and nothing of this boot runs again.
        unsafe {
            core::mem::transmute::<*mut (), unsafe extern "C" fn(&Lasting) -> !>(park)(&LASTING)
        }
    }
}

/// It uses no stack, and sleeps until it is rung. Only 32-bit boards have it.
#[unsafe(naked)]
unsafe extern "C" fn parked(lasting: &Lasting) -> ! {
    naked_asm!(
        "csrwi mie, 8
        csrr t0, mhartid
        slli t0, t0, 2
        li t1, {msip}
        add t0, t0, t1
    1:  sw zero, (t0)
        fence
        sw zero, {park}(a0)
        fence
        lw t1, {go}(a0)
        bnez t1, 2f
        wfi
        j 1b
    2:  sw zero, {go}(a0)
        fence
        fence.i
        lw t1, {entry}(a0)
        jr t1",
        msip = const clint::MSIP,
        park = const offset_of!(Lasting, park),
        go = const offset_of!(Lasting, go),
        entry = const offset_of!(Lasting, entry),
    )
}

/// A hart as rank 0 sees it, on a board whose ranks have equal shares of memory in order.
pub(crate) struct Other {
    hart: usize,
    /// Every image of a run has a window of the same length, and these words after it.
    lasting: &'static Lasting,
}

impl Other {
    /// # Safety
    ///
    /// This is rank 0 of such a board, and `rank` is another of the run.
    pub unsafe fn new(rank: usize) -> Self {
        let address = &raw const LASTING as usize + rank * image::own_memory().len();
        // SAFETY: the caller names a rank of this run, whose share has these words too, and they
        // are all atomics.
        Self { hart: rank, lasting: unsafe { &*(address as *const Lasting) } }
    }

    fn share(&self) -> Range<usize> {
        let own = image::own_memory();
        own.start + self.hart * own.len()..own.end + self.hart * own.len()
    }

    pub fn program_memory(&self) -> Range<u32> {
        core::ptr::from_ref(self.lasting).wrapping_add(1) as u32..self.share().end as u32
    }

    /// `interrupt` raises or lowers a hart's external interrupt.
    pub fn stop(&self, interrupt: fn(usize, bool), ticks: u64) -> Result<(), CoreError> {
        let end = clint::now() + ticks;
        self.request_stop(interrupt, true);
        while self.is_stopping() && clint::now() < end {}
        if self.request_stop(interrupt, false) {
            return Err(CoreError::Unresponsive);
        }
        // SAFETY: the window starts that rank's memory, and its kernel has stopped for good.
        unsafe { moc_hal::void_incarnation(self.share().start) };
        Ok(())
    }

    /// Asks the hart to park, or takes that back. It says whether a request was still open.
    pub fn request_stop(&self, interrupt: fn(usize, bool), is_wanted: bool) -> bool {
        if !is_wanted {
            interrupt(self.hart, false);
            return !self.lasting.park.swap(core::ptr::null_mut(), SeqCst).is_null();
        }
        self.lasting.go.store(0, SeqCst);
        let was_open = !self.lasting.park.swap(parked as *mut (), SeqCst).is_null();
        interrupt(self.hart, true);
        clint::ring(self.hart);
        was_open
    }

    pub fn is_stopping(&self) -> bool {
        !self.lasting.park.load(SeqCst).is_null()
    }

    pub fn forget_program(&self) {
        self.lasting.entry.store(core::ptr::null_mut(), SeqCst);
    }

    pub fn start(&self, entry: Option<u32>) -> Result<(), CoreError> {
        entry.inspect(|&entry| self.lasting.entry.store(entry as usize as *mut (), SeqCst));
        if self.lasting.entry.load(SeqCst).is_null() {
            return Err(CoreError::NoProgram);
        }
        self.lasting.boot_count.fetch_add(1, SeqCst);
        self.lasting.go.store(1, SeqCst);
        clint::ring(self.hart);
        Ok(())
    }
}
