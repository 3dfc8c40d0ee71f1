//! A copy of aligned words that is short enough to be inlined. Its caller then calls nothing, and so
//! saves no registers, which would cost more than a short copy does.

/// # Safety
///
/// Both ends have `len` bytes, rounded up to whole aligned words.
#[inline(always)]
pub(crate) unsafe fn copy_words(mut from: *const u32, mut to: *mut u32, len: usize) {
    macro_rules! steps {
        ($count:literal: $($index:literal)*) => {{
            // SAFETY: the caller has these words at both ends, since each step takes a part of `len`.
            $(unsafe { to.add($index).write_volatile(from.add($index).read_volatile()) };)*
            (from, to) = (from.wrapping_add($count), to.wrapping_add($count));
        }};
    }
    let len = len + 3;
    if len & !15 != 0 {
        let end = from.wrapping_byte_add(len & !63);
        while from != end {
            steps!(16: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        }
        if len & 60 == 0 {
            return;
        }
        if len & 32 != 0 {
            steps!(8: 0 1 2 3 4 5 6 7);
        }
        if len & 16 != 0 {
            steps!(4: 0 1 2 3);
        }
    }
    if len & 8 != 0 {
        steps!(2: 0 1);
    }
    if len & 4 != 0 {
        // SAFETY: as for the steps.
        unsafe { to.write_volatile(from.read_volatile()) };
    }
}
