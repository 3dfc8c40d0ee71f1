//! The `defmt` logger.

use core::cell::UnsafeCell;

use moc_board::Board;
use moc_board::report::{self, Kind};

use crate::board::Current;
use crate::tell;

/// Interrupts are masked until this is dropped. Masks are dropped in the reverse of their order.
pub(crate) struct Mask {
    pub(crate) outermost: bool,
}

impl Mask {
    pub(crate) fn new() -> Self {
        Self { outermost: Current::mask() }
    }
}

impl Drop for Mask {
    fn drop(&mut self) {
        if self.outermost {
            // SAFETY: the masks that were made since have been dropped.
            unsafe { Current::unmask() };
        }
    }
}

/// The bytes of a frame that have not been reported yet.
struct Pending {
    bytes: [u8; report::LONGEST],
    len: usize,
}

impl Pending {
    fn push(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if self.len == self.bytes.len() {
                self.report();
            }
            self.bytes[self.len] = byte;
            self.len += 1;
        }
    }

    fn report(&mut self) {
        tell(Kind::Log, &self.bytes[..self.len]);
        self.len = 0;
    }
}

struct Frame {
    /// Held from `acquire` to `release`.
    mask: Option<Mask>,
    encoder: defmt::Encoder,
    pending: Pending,
}

struct Shared(UnsafeCell<Frame>);

// SAFETY: the frame is only used under the mask.
unsafe impl Sync for Shared {}

static FRAME: Shared = Shared(UnsafeCell::new(Frame {
    mask: None,
    encoder: defmt::Encoder::new(),
    pending: Pending { bytes: [0; report::LONGEST], len: 0 },
}));

#[defmt::global_logger]
struct Logger;

// SAFETY: a frame holds the mask from `acquire` to `release`, and a nested frame panics.
unsafe impl defmt::Logger for Logger {
    fn acquire() {
        let mask = Mask::new();
        // SAFETY: under the mask nothing else runs, and no method keeps the reference.
        let Frame { mask: held, encoder, pending } = unsafe { &mut *FRAME.0.get() };
        assert!(held.is_none(), "a value logged something while it was being logged");
        *held = Some(mask);
        encoder.start_frame(|bytes| pending.push(bytes));
    }

    unsafe fn write(bytes: &[u8]) {
        // SAFETY: the caller has acquired the logger.
        let Frame { encoder, pending, .. } = unsafe { &mut *FRAME.0.get() };
        encoder.write(bytes, |bytes| pending.push(bytes));
    }

    unsafe fn flush() {}

    unsafe fn release() {
        let _mask = {
            // SAFETY: the caller has acquired the logger, and the reference ends before the mask.
            let Frame { mask, encoder, pending } = unsafe { &mut *FRAME.0.get() };
            encoder.end_frame(|bytes| pending.push(bytes));
            pending.report();
            mask.take()
        };
    }
}

// Defined here for every board, since a hosted link has no `defmt.x` to give them defaults.
defmt::timestamp!("");

#[defmt::panic_handler]
fn after_defmt_panic() -> ! {
    panic!("see the rank's last log line")
}
