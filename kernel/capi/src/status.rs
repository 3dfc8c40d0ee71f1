//! `MPI_Status`.

use core::cell::Cell;
use core::ffi::c_int;

use crate::datatype::{self, Datatype};
use crate::error::call;
use crate::ffi::{ANY_SOURCE, ANY_TAG, PROC_NULL, Ptr, or_undefined};
use crate::table::Handle;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Status {
    source: c_int,
    tag: c_int,
    error: c_int,
    bytes: u32,
    cancelled: c_int,
    unused: [c_int; 3],
}

impl Status {
    pub const EMPTY: Self =
        Self { source: ANY_SOURCE, tag: ANY_TAG, error: 0, bytes: 0, cancelled: 0, unused: [0; 3] };
    pub const FROM_NOBODY: Self = Self { source: PROC_NULL, ..Self::EMPTY };
    pub const CANCELLED: Self = Self { cancelled: 1, ..Self::EMPTY };

    /// The status of a message, of which at most `capacity` bytes were kept.
    #[inline(always)]
    pub fn of(message: moc_kernel::Status, capacity: usize) -> Self {
        let (source, tag) = (message.source.index() as c_int, message.tag.value() as c_int);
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
            }
        }
    }

    pub fn with_error(self, error: c_int) -> Self {
        Self { error, ..self }
    }

    /// Tells the program of a null or inactive request.
    pub fn report_empty(to: Option<&Cell<Self>>) {
        to.inspect(|to| to.set(Self::EMPTY));
    }
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Get_count(
    status: Ptr<Status>,
    datatype: Handle<Datatype>,
    count: Ptr<c_int>,
) -> c_int {
    call("MPI_Get_count", || {
        let (bytes, size) = (status.cell()?.get().bytes as usize, datatype::find(datatype)?.size);
        let whole = bytes.checked_div(size).unwrap_or(0);
        count.set(or_undefined((whole * size == bytes).then_some(whole)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Get_elements(
    status: Ptr<Status>,
    datatype: Handle<Datatype>,
    count: Ptr<c_int>,
) -> c_int {
    call("MPI_Get_elements", || {
        let bytes = status.cell()?.get().bytes as usize;
        count.set(or_undefined(datatype::find(datatype)?.elements_in(bytes)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Test_cancelled(status: Ptr<Status>, flag: Ptr<c_int>) -> c_int {
    call("MPI_Test_cancelled", || flag.set(status.cell()?.get().cancelled))
}
