//! Copies that touch shared memory only by aligned words.
//!
//! The compiler's `memcpy` may use byte or unaligned accesses, and on small cores it costs more
//! than twice the unrolled loops. A build at `opt-level = "z"` gets plain ones instead.

#[cfg(any(least_code, test))]
mod compact;
mod inline;
#[cfg(any(not(least_code), test))]
mod unrolled;

pub(crate) use self::chosen::{read_shared, write_shared};
#[cfg(least_code)]
use self::compact as chosen;
pub(crate) use self::inline::copy_words;
#[cfg(not(least_code))]
use self::unrolled as chosen;

/// Copies `len` bytes within private memory. Only under an operating system
/// is `memcpy` the fastest way.
///
/// # Safety
///
/// As for [`core::ptr::copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy_private(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: both ends hold `len` bytes and lie apart.
    unsafe {
        if cfg!(target_os = "none") {
            chosen::copy_private(from, to, len);
        } else {
            from.copy_to_nonoverlapping(to, len);
        }
    }
}

/// [`copy_private`] to whole words, of which it may fill the last with zeros. It is faster from a misaligned source.
///
/// # Safety
///
/// As for that, with `len` rounded up to a word at `to`.
#[inline(always)]
pub unsafe fn copy_to_words(from: *const u8, to: *mut u32, len: usize) {
    // SAFETY: the source holds `len` bytes, and the target their words.
    unsafe {
        if cfg!(target_os = "none") {
            chosen::write_shared(to as usize, from, len);
        } else {
            from.copy_to_nonoverlapping(to.cast(), len);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{compact, unrolled};

    const READS: [unsafe fn(usize, *mut u8, usize); 2] =
        [compact::read_shared, unrolled::read_shared];
    const WRITES: [unsafe fn(usize, *const u8, usize); 2] =
        [compact::write_shared, unrolled::write_shared];

    #[repr(align(4))]
    struct Bytes([u8; 320]);

    fn counting() -> Bytes {
        Bytes(core::array::from_fn(|at| (at % 251) as u8 + 1))
    }

    #[test]
    fn a_read_moves_exactly_its_bytes_at_every_alignment() {
        let shared = counting();
        for (from, into) in (0..16).map(|both| (both / 4, both % 4)) {
            for (len, read_shared) in (0..300).flat_map(|len| READS.map(|read| (len, read))) {
                let (mut private, mut expected) = (Bytes([0; 320]), [0; 320]);
                expected[into..][..len].copy_from_slice(&shared.0[from..][..len]);
                let source = shared.0.as_ptr() as usize + from;
                // SAFETY: both ranges, and the words round the source, lie in the arrays.
                unsafe { read_shared(source, private.0[into..].as_mut_ptr(), len) };
                assert_eq!(private.0, expected, "{len} bytes from {from} to {into}");
            }
        }
    }

    #[test]
    fn a_private_copy_moves_exactly_its_bytes_at_every_alignment() {
        let source = counting();
        for (from, to, len) in (0..16 * 300).map(|all| (all % 4, all / 4 % 4, all / 16)) {
            for copy_private in [compact::copy_private, unrolled::copy_private] {
                let (mut target, mut expected) = (Bytes([0; 320]), [0; 320]);
                expected[to..][..len].copy_from_slice(&source.0[from..][..len]);
                // SAFETY: both ranges lie in the arrays.
                unsafe {
                    copy_private(source.0[from..].as_ptr(), target.0[to..].as_mut_ptr(), len)
                };
                assert_eq!(target.0, expected, "{len} bytes from {from} to {to}");
            }
        }
    }

    #[test]
    fn an_inlined_copy_moves_exactly_the_words_that_hold_its_bytes() {
        let source = counting();
        for len in 0..300usize {
            let (mut target, mut expected, whole) =
                (Bytes([0; 320]), [0; 320], len.next_multiple_of(4));
            expected[..whole].copy_from_slice(&source.0[..whole]);
            // SAFETY: the words lie in the arrays, which are aligned.
            unsafe {
                super::copy_words(source.0.as_ptr().cast(), target.0.as_mut_ptr().cast(), len)
            };
            assert_eq!(target.0, expected, "{len} bytes");
        }
    }

    #[test]
    fn a_write_pads_its_last_word_with_zeros_and_goes_no_further() {
        let private = counting();
        for from in 0..4 {
            for (len, write_shared) in
                (0..300usize).flat_map(|len| WRITES.map(|write| (len, write)))
            {
                let (mut shared, mut expected) = (Bytes([255; 320]), [255; 320]);
                expected[..len.next_multiple_of(4)].fill(0);
                expected[..len].copy_from_slice(&private.0[from..][..len]);
                let target = shared.0.as_mut_ptr() as usize;
                // SAFETY: both ranges lie in the arrays, and the target is aligned.
                unsafe { write_shared(target, private.0[from..].as_ptr(), len) };
                assert_eq!(shared.0, expected, "{len} bytes from {from}");
            }
        }
    }
}
