//! The fast copies. They are generic over nothing, so an image holds them once. They are unrolled
//! by hand, since a compiler that builds for size would not.

/// Words in one pass of the aligned loop.
const BLOCK: usize = 32;

/// Runs `$step!(index)` for each index below `$count`, downwards, by a jump into unrolled code.
/// The count is at most the last of `$steps`.
macro_rules! jump_into {
    ($step:ident, $count:expr; $($label:lifetime $steps:literal)*) => {
        'none: {
            jump_into!(@nest $step, match $count {
                $($steps => break $label,)*
                0 => break 'none,
                // SAFETY: the caller has at most this many steps.
                _ => unsafe { core::hint::unreachable_unchecked() },
            }; $($label $steps)*)
        }
    };
    // A block for each step, so that leaving one falls through all the lower ones.
    (@nest $step:ident, $jump:expr;) => { $jump };
    (@nest $step:ident, $jump:expr; $label:lifetime $steps:literal $($rest:tt)*) => {{
        $label: { jump_into!(@nest $step, $jump; $($rest)*) }
        $step!($steps - 1);
    }};
}

/// Copies `words` aligned words.
#[inline(never)]
unsafe fn copy_words(mut from: *const u32, mut to: *mut u32, mut words: usize) {
    macro_rules! step {
        ($index:expr) => {
            // SAFETY: the caller has `words` aligned words at both ends, and the index is below that.
            unsafe { to.add($index).write_volatile(from.add($index).read_volatile()) }
        };
    }
    macro_rules! steps {
        ($($index:literal)*) => { $(step!($index);)* };
    }
    while words > BLOCK {
        steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
        (from, to, words) = (from.wrapping_add(BLOCK), to.wrapping_add(BLOCK), words - BLOCK);
    }
    jump_into!(step, words;
        'a1 1 'a2 2 'a3 3 'a4 4 'a5 5 'a6 6 'a7 7 'a8 8 'a9 9 'a10 10 'a11 11 'a12 12 'a13 13 'a14 14
        'a15 15 'a16 16 'a17 17 'a18 18 'a19 19 'a20 20 'a21 21 'a22 22 'a23 23 'a24 24 'a25 25
        'a26 26 'a27 27 'a28 28 'a29 29 'a30 30 'a31 31 'a32 32);
}

/// Fills `words` aligned words from the misaligned `from`. It loads `words + 1` aligned words.
#[inline(never)]
unsafe fn shift_words(from: usize, mut to: *mut u32, words: usize) {
    let down = (from & 3) as u32 * 8;
    let mut from = (from & !3) as *const u32;
    // SAFETY: the caller has the words at both ends, and each step moves one.
    unsafe {
        let mut carry = from.read_volatile() >> down;
        macro_rules! steps {
            ($count:literal: $($index:literal)*) => {{
                $(
                    let next = from.add($index + 1).read_volatile();
                    to.add($index).write_volatile(carry | next.wrapping_shl(down.wrapping_neg()));
                    carry = next >> down;
                )*
                (from, to) = (from.add($count), to.add($count));
            }};
        }
        let (blocks_end, end) = (to.add(words & !7), to.add(words));
        while to != blocks_end {
            steps!(8: 0 1 2 3 4 5 6 7);
        }
        while to != end {
            steps!(1: 0);
        }
    }
}

/// See [`Hal::read`](crate::Hal::read).
#[inline(always)]
pub(crate) unsafe fn read_shared(from: usize, into: *mut u8, len: usize) {
    // SAFETY: both ends hold `len` bytes, and the test shows that both ends are whole aligned words.
    unsafe {
        if (from | into as usize | len) & 3 == 0 {
            copy_words(from as *const u32, into.cast(), len / 4);
        } else {
            read_unaligned(from, into, len);
        }
    }
}

#[inline(never)]
unsafe fn read_unaligned(mut from: usize, mut into: *mut u8, mut len: usize) {
    // SAFETY: every word loaded holds one of the caller's bytes, and the three parts add up to `len`.
    unsafe {
        let head = ((into as usize).wrapping_neg() & 3).min(len);
        if head != 0 {
            read_bytes(from, into, head);
            (from, into, len) = (from + head, into.add(head), len - head);
        }
        if len & 3 != 0 {
            read_bytes(from + (len & !3), into.add(len & !3), len & 3);
        }
        if from & 3 == 0 {
            copy_words(from as *const u32, into.cast(), len / 4);
        } else if len >= 4 {
            shift_words(from, into.cast(), len / 4);
        }
    }
}

/// Copies one to three bytes.
#[inline(always)]
unsafe fn read_bytes(from: usize, into: *mut u8, len: usize) {
    // SAFETY: the caller has these bytes at both ends, and the one or two words that hold them.
    unsafe {
        let word = |at: usize| ((at & !3) as *const u32).read_volatile();
        // With no shift the two words are one, so the second adds nothing.
        let down = (from as u32).wrapping_mul(8);
        let bytes =
            word(from).wrapping_shr(down) | word(from + len - 1).wrapping_shl(down.wrapping_neg());
        into.write(bytes as u8);
        if len > 1 {
            into.add(1).write((bytes >> 8) as u8);
        }
        if len > 2 {
            into.add(2).write((bytes >> 16) as u8);
        }
    }
}

/// See [`Hal::write`](crate::Hal::write).
#[inline(always)]
pub(crate) unsafe fn write_shared(to: usize, from: *const u8, len: usize) {
    // SAFETY: both ends hold `len` bytes, and the test shows that `from` is whole aligned words.
    unsafe {
        if (from as usize | len) & 3 == 0 {
            copy_words(from.cast(), to as *mut u32, len / 4);
        } else {
            write_unaligned(from, to as *mut u32, len);
        }
    }
}

#[inline(never)]
unsafe fn write_unaligned(from: *const u8, to: *mut u32, len: usize) {
    let words = len / 4;
    // SAFETY: only the caller's bytes are loaded: shifting leaves out the first and the last
    // whole word, whose aligned neighbours would lie outside them.
    unsafe {
        if len & 3 != 0 {
            let tail =
                (4 * words..len).rev().fold(0, |word, at| word << 8 | u32::from(*from.add(at)));
            to.add(words).write_volatile(tail);
        }
        if from as usize & 3 == 0 {
            return copy_words(from.cast(), to, words);
        }
        let Some(last) = words.checked_sub(1) else { return };
        to.write_volatile(from.cast::<u32>().read_unaligned());
        to.add(last).write_volatile(from.cast::<u32>().add(last).read_unaligned());
        if last > 1 {
            shift_words(from as usize + 4, to.add(1), last - 1);
        }
    }
}

/// See [`copy_private`](super::copy_private).
#[inline(always)]
pub(crate) unsafe fn copy_private(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: both ends hold `len` bytes, and the test shows that both ends are whole aligned words.
    unsafe {
        if (from as usize | to as usize | len) & 3 == 0 {
            copy_words(from.cast(), to.cast(), len / 4);
        } else {
            from.copy_to_nonoverlapping(to, len);
        }
    }
}
