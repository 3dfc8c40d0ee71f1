//! The fast copies. They are generic over nothing, so an image holds them once.

/// Words in one pass of the widest unrolled loop.
const BLOCK: usize = 32;

/// Copies `WORDS` words. An optimiser unrolls it unless it builds for size.
#[inline(always)]
unsafe fn copy_block<const WORDS: usize>(from: &mut *const u32, to: &mut *mut u32) {
    // SAFETY: the caller has `WORDS` aligned words at both ends.
    unsafe {
        for word in 0..WORDS {
            to.add(word).write_volatile(from.add(word).read_volatile());
        }
        *from = from.add(WORDS);
        *to = to.add(WORDS);
    }
}

/// Copies `words` aligned words.
#[inline(never)]
unsafe fn copy_words(mut from: *const u32, mut to: *mut u32, words: usize) {
    // SAFETY: the caller has `words` aligned words at both ends, and the blocks add up to that.
    unsafe {
        let blocks_end = from.add(words & !(BLOCK - 1));
        while from != blocks_end {
            copy_block::<BLOCK>(&mut from, &mut to);
        }
        if words & 16 != 0 {
            copy_block::<16>(&mut from, &mut to);
        }
        if words & 8 != 0 {
            copy_block::<8>(&mut from, &mut to);
        }
        if words & 4 != 0 {
            copy_block::<4>(&mut from, &mut to);
        }
        let end = from.add(words & 3);
        while from != end {
            copy_block::<1>(&mut from, &mut to);
        }
    }
}

/// Fills `words` aligned words from the misaligned `from`. It loads `words + 1` aligned words.
#[inline(never)]
unsafe fn shift_words(from: usize, mut to: *mut u32, words: usize) {
    let down = (from & 3) as u32 * 8;
    let mut from = (from & !3) as *const u32;
    // SAFETY: the caller has the words at both ends, and each step moves one.
    unsafe {
        let mut carry = from.read_volatile() >> down;
        let mut step = || {
            from = from.add(1);
            let next = from.read_volatile();
            to.write_volatile(carry | next.wrapping_shl(down.wrapping_neg()));
            to = to.add(1);
            carry = next >> down;
        };
        for _ in 0..words / 8 {
            for _ in 0..8 {
                step();
            }
        }
        if words & 4 != 0 {
            for _ in 0..4 {
                step();
            }
        }
        if words & 2 != 0 {
            for _ in 0..2 {
                step();
            }
        }
        if words & 1 != 0 {
            step();
        }
    }
}

/// See [`Hal::read`](crate::Hal::read).
#[inline(always)]
pub(crate) unsafe fn read_shared(from: usize, into: *mut u8, len: usize) {
    // SAFETY: the caller's promise, and the test shows that both ends are whole aligned words.
    unsafe {
        if (from | into as usize | len) & 3 == 0 {
            copy_words(from as *const u32, into.cast(), len / 4);
        } else {
            read_ragged(from, into, len);
        }
    }
}

#[inline(never)]
unsafe fn read_ragged(from: usize, into: *mut u8, len: usize) {
    let head = ((into as usize).wrapping_neg() & 3).min(len);
    let words = (len - head) / 4;
    // SAFETY: every word loaded holds one of the caller's bytes, and the three parts add up to `len`.
    unsafe {
        read_bytes(from, into, head);
        let (from, into) = (from + head, into.add(head));
        read_bytes(from + 4 * words, into.add(4 * words), (len - head) & 3);
        if from & 3 == 0 {
            copy_words(from as *const u32, into.cast(), words);
        } else if words != 0 {
            shift_words(from, into.cast(), words);
        }
    }
}

/// Copies at most three bytes.
#[inline]
unsafe fn read_bytes(from: usize, into: *mut u8, len: usize) {
    let Some(last) = len.checked_sub(1) else { return };
    // SAFETY: the caller has these bytes at both ends, and the one or two words that hold them.
    unsafe {
        let word = |at: usize| ((at & !3) as *const u32).read_volatile();
        // With no shift the two words are one, so the second adds nothing.
        let down = (from as u32).wrapping_mul(8);
        let bytes =
            word(from).wrapping_shr(down) | word(from + last).wrapping_shl(down.wrapping_neg());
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
    // SAFETY: the caller's promise, and the test shows that `from` is whole aligned words.
    unsafe {
        if (from as usize | len) & 3 == 0 {
            copy_words(from.cast(), to as *mut u32, len / 4);
        } else {
            write_ragged(to as *mut u32, from, len);
        }
    }
}

#[inline(never)]
unsafe fn write_ragged(to: *mut u32, from: *const u8, len: usize) {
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
