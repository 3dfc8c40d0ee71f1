//! C's buffers, as the services take and fill them.

use core::ffi::c_int;
use core::ptr::NonNull;

use moc_kernel::Rank;
use moc_services::raw::{Bytes, LONGEST_MESSAGE, Outcome, Room};

use crate::error::Class;
use crate::failure::{Result, ensure, given};
use crate::ffi::Ptr;

/// A buffer that is only read.
pub fn bytes<'call>(buffer: Ptr<u8>, len: usize) -> Result<&'call [u8]> {
    // SAFETY: the bytes are the caller's, and nothing writes them during the call.
    given(buffer.cells(len))
        .map(|cells| unsafe { core::slice::from_raw_parts(cells.as_ptr().cast(), len) })
}

/// Gives `put` a message of C's.
pub fn give(buffer: Ptr<u8>, len: usize, put: impl FnOnce(Bytes<'_>) -> Outcome) -> Result {
    Ok(Bytes::lend(bytes(buffer, len)?, put)?)
}

/// A buffer that the library writes.
#[derive(Clone, Copy)]
pub struct Buffer(NonNull<[u8]>);

impl Buffer {
    pub fn new(buffer: Ptr<u8>, room: usize) -> Result<Self> {
        let start = NonNull::from(given(buffer.cells(room))?).cast();
        Ok(Self(NonNull::slice_from_raw_parts(start, room)))
    }

    /// Lends the bytes to one look, which runs none of the program's code that could use them.
    #[inline(always)]
    pub fn lend<R>(mut self, look: impl FnOnce(&mut [u8]) -> R) -> R {
        // SAFETY: `moc.h` has C leave them to the library, and no other task runs during a look.
        look(unsafe { self.0.as_mut() })
    }
}

/// Where a short message goes, with its length.
#[derive(Clone, Copy)]
pub struct Destination(pub Ptr<u8>, pub usize, pub Ptr<usize>);

impl Destination {
    /// Gives C the message that `take` leaves in room for `longest` bytes, and gives its source. The
    /// buffer has to hold as many, so that no message is lost.
    pub fn fill(
        self,
        longest: usize,
        take: impl FnOnce(&mut Room<'_>) -> Outcome,
    ) -> Result<c_int> {
        let Self(buffer, room, len) = self;
        ensure(room >= longest, &(Class::Count, "the buffer is shorter than was declared"))?;
        let to = given(buffer.cells(room))?.as_ptr().cast_mut();
        Room::lend(LONGEST_MESSAGE, |taken| {
            taken.shorten(longest);
            take(taken)?;
            // SAFETY: each caller's `take` ends with a take into that room. The message is on the
            // stack, and no longer than the caller's buffer.
            let (message, source) = unsafe {
                let (message, source) = taken.message();
                moc_hal::copy_private(message.as_ptr(), to.cast(), message.len());
                (message, source)
            };
            len.offer(message.len());
            Ok(number(source))
        })
    }
}

pub fn number(rank: Rank) -> c_int {
    rank.index() as c_int
}
