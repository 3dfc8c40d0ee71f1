//! `MPI_Status`.

use core::cell::Cell;
use core::ffi::c_int;

use crate::ffi::{ANY_SOURCE, ANY_TAG, PROC_NULL};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Status {
    pub source: c_int,
    pub tag: c_int,
    pub error: c_int,
    bytes: u32,
    /// Only a program sets these further bits, since no message is that long.
    high_bytes: u32,
    pub cancelled: u16,
    unused: [c_int; 2],
}

impl Status {
    pub const EMPTY: Self = Self {
        source: ANY_SOURCE,
        tag: ANY_TAG,
        error: 0,
        bytes: 0,
        high_bytes: 0,
        cancelled: 0,
        unused: [0; 2],
    };
    pub const FROM_NOBODY: Self = Self { source: PROC_NULL, ..Self::EMPTY };
    pub const CANCELLED: Self = Self { cancelled: 1, ..Self::EMPTY };

    /// The status of a message from a group that starts at the kernel's rank `first`.
    #[inline(always)]
    pub fn of(message: moc_kernel::Status, first: u8, capacity: usize) -> Self {
        let (source, tag) =
            (message.source.index() as c_int - c_int::from(first), message.tag.value() as c_int);
        Self { source, tag, bytes: message.len.min(capacity) as u32, ..Self::EMPTY }
    }

    /// Tells the program, if it asked. `MPI_ERROR` is left alone, as the standard wants.
    #[inline(always)]
    pub fn report(self, to: Option<&Cell<Self>>) {
        if let Some(to) = to.map(Cell::as_ptr) {
            // SAFETY: it points into a cell. Only fields are written, as it may be uninitialised.
            unsafe {
                ((*to).source, (*to).tag) = (self.source, self.tag);
                ((*to).bytes, (*to).cancelled) = (self.bytes, self.cancelled);
                (*to).high_bytes = self.high_bytes;
            }
        }
    }

    pub fn bytes(self) -> usize {
        (u64::from(self.high_bytes) << 32 | u64::from(self.bytes)) as usize
    }

    pub fn with_bytes(self, bytes: usize) -> Self {
        Self { bytes: bytes as u32, high_bytes: (bytes as u64 >> 32) as u32, ..self }
    }

    pub fn with_error(self, error: c_int) -> Self {
        Self { error, ..self }
    }

    /// Tells the program of a null or inactive request.
    pub fn report_empty(to: Option<&Cell<Self>>) {
        to.inspect(|to| to.set(Self::EMPTY));
    }
}
