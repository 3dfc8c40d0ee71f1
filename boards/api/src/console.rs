//! The emulator's standard input and output, by semihosting.

use core::sync::atomic::{AtomicI32, Ordering};

use semihosting::fd::BorrowedFd;
use semihosting::sys::arm_compat::{OpenMode, sys_open, sys_read_orig, sys_write_orig};

/// Semihosting's handles are never 0.
const CLOSED: i32 = 0;

static INPUT: AtomicI32 = AtomicI32::new(CLOSED);
static OUTPUT: AtomicI32 = AtomicI32::new(CLOSED);

fn open(handle: &AtomicI32, mode: OpenMode) -> Option<BorrowedFd<'static>> {
    if handle.load(Ordering::Relaxed) == CLOSED {
        handle.store(sys_open(c":tt", mode).ok()?.into_raw_fd(), Ordering::Relaxed);
    }
    // SAFETY: the handle is open, and is never closed.
    Some(unsafe { BorrowedFd::borrow_raw(handle.load(Ordering::Relaxed)) })
}

/// See [`Board::report`](crate::Board::report).
pub fn write(record: &[u8]) {
    if let Some(output) = open(&OUTPUT, OpenMode::WRONLY_TRUNC) {
        // It fails only once the tool has gone, and then there is nobody to tell.
        let _ = sys_write_orig(output, record);
    }
}

/// See [`Board::read_input`](crate::Board::read_input).
pub fn read(into: &mut [u8]) -> usize {
    let unread = open(&INPUT, OpenMode::RDONLY).and_then(|input| sys_read_orig(input, into).ok());
    unread.map_or(0, |unread| into.len().saturating_sub(unread))
}

/// Has the next write open the output anew, for when statics may have been overwritten.
pub fn forget_handles() {
    OUTPUT.store(CLOSED, Ordering::Relaxed);
}
