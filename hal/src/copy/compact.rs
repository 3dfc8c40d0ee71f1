//! The copies with the least code: a word at a time where both ends are aligned, else a byte.

/// See [`Hal::read`](crate::Hal::read).
#[inline(never)]
pub(crate) unsafe fn read_shared(mut from: usize, mut into: *mut u8, mut len: usize) {
    while len != 0 {
        // SAFETY: the word holds one of the caller's bytes, and the step is within `len`.
        unsafe {
            let word = ((from & !3) as *const u32).read_volatile();
            let step = if len >= 4 && (from | into as usize) & 3 == 0 {
                into.cast::<u32>().write(word);
                4
            } else {
                into.write(word.wrapping_shr((from as u32).wrapping_mul(8)) as u8);
                1
            };
            (from, into, len) = (from + step, into.add(step), len - step);
        }
    }
}

/// See [`Hal::write`](crate::Hal::write).
#[inline(never)]
pub(crate) unsafe fn write_shared(mut to: usize, mut from: *const u8, len: usize) {
    let end = from.wrapping_add(len);
    while from < end {
        // SAFETY: only the bytes before `end` are loaded, and the caller has the word at `to`.
        unsafe {
            let (next, mut word) = (from.wrapping_add(4), 0);
            if next <= end && from as usize & 3 == 0 {
                word = from.cast::<u32>().read();
            } else {
                let mut at = next.min(end);
                while at != from {
                    at = at.sub(1);
                    word = word << 8 | u32::from(*at);
                }
            }
            (to as *mut u32).write_volatile(word);
            (to, from) = (to + 4, next);
        }
    }
}

/// See [`copy_private`](super::copy_private). It is written so that no `memcpy` is linked.
#[inline(never)]
pub(crate) unsafe fn copy_private(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: both ends hold `len` bytes, and the test shows that both ends are whole aligned words.
    unsafe {
        if (from as usize | to as usize | len) & 3 == 0 {
            return write_shared(to as usize, from, len);
        }
        (0..len).for_each(|at| to.add(at).write_volatile(*from.add(at)));
    }
}
