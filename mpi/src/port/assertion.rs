//! A C program's failed `assert` and its `abort`, before which the tool's link puts these functions.
//!
//! Each is a crash if rank 0 supervises crashes, and is otherwise left to the C library.

use core::ffi::{CStr, c_char, c_int};

use super::board::{CAN_REPORT, offer_crash};

unsafe extern "C" {
    safe fn __real_abort() -> !;
    #[cfg(target_os = "none")]
    fn __real___assert_func(file: Text, line: c_int, function: Text, claim: Text) -> !;
    #[cfg(not(target_os = "none"))]
    fn __real___assert_fail(claim: Text, file: Text, line: c_int, function: Text) -> !;
}

/// A C string, or null.
type Text = *const c_char;

#[unsafe(no_mangle)]
extern "C" fn __wrap_abort() -> ! {
    if CAN_REPORT {
        // SAFETY: the rank ends next.
        unsafe { offer_crash(b"", 0, b"abort was called") };
    }
    __real_abort()
}

/// Picolibc's.
#[cfg(target_os = "none")]
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap___assert_func(
    file: Text,
    line: c_int,
    function: Text,
    claim: Text,
) -> ! {
    // SAFETY: `assert` passes strings, and the C library's function ends the rank.
    unsafe {
        offer_assertion(file, line, claim);
        __real___assert_func(file, line, function, claim)
    }
}

/// Glibc's and musl's.
#[cfg(not(target_os = "none"))]
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap___assert_fail(
    claim: Text,
    file: Text,
    line: c_int,
    function: Text,
) -> ! {
    // SAFETY: `assert` passes strings, and the C library's function ends the rank.
    unsafe {
        offer_assertion(file, line, claim);
        __real___assert_fail(claim, file, line, function)
    }
}

/// # Safety
///
/// As for [`offer_crash`], and each text is a string or null.
unsafe fn offer_assertion(file: Text, line: c_int, claim: Text) {
    if !CAN_REPORT {
        return;
    }
    let bytes = |text: Text| match text.is_null() {
        true => &[][..],
        // SAFETY: a text that is not null is a string.
        false => unsafe { CStr::from_ptr(text) }.to_bytes(),
    };
    let mut message = [0; moc_kernel::Cause::BYTES];
    let parts = b"assertion failed: ".iter().chain(bytes(claim));
    let len = message.iter_mut().zip(parts).map(|(to, from)| *to = *from).count();
    // SAFETY: the caller ends the rank next.
    unsafe { offer_crash(bytes(file), line as u32, &message[..len]) };
}
