//! The library's own words: a warning, and the line that ends a run.

use core::cell::Cell;
use core::ffi::{CStr, c_char, c_int};
use core::fmt::{self, Write};

use moc_hal::Hal;

use crate::ffi::Global;
use crate::{port, running, tasks};

pub type Hook = extern "C" fn(c_int, *const c_char);

pub static HOOK: Global<Cell<Option<Hook>>> = Global(Cell::new(None));

const LONGEST: usize = 200;

/// A line that starts with this rank, and is cut short if it is too long. The services put theirs
/// together by hand, since `core::fmt` is as large as a channel.
pub struct Sentence {
    len: usize,
    /// It is zero from `len` on.
    text: [u8; LONGEST + 1],
}

impl Sentence {
    /// Gives `work` a new one.
    #[inline(always)]
    pub fn with<R>(work: impl FnOnce(&mut Self) -> R) -> R {
        work(Self { len: 0, text: [0; _] }.rank())
    }

    #[inline(never)]
    fn rank(&mut self) -> &mut Self {
        if let Some(kernel) = running::started_kernel() {
            self.text("rank ").number(kernel.hal().rank() as u32).text(": ");
        }
        self
    }

    #[inline(never)]
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        for &byte in bytes {
            if let Some(to) = self.text[..LONGEST].get_mut(self.len) {
                (*to, self.len) = (byte, self.len + 1);
            }
        }
        self
    }

    #[inline(always)]
    pub fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.bytes(text.as_ref())
    }

    pub fn number(&mut self, number: u32) -> &mut Self {
        if number >= 10 {
            self.number(number / 10);
        }
        self.text([b'0' + (number % 10) as u8])
    }

    fn formatted(&mut self, cause: fmt::Arguments<'_>) -> &mut Self {
        let _ = self.write_fmt(cause);
        self
    }

    fn as_c_str(&self) -> &CStr {
        // SAFETY: the last byte is never written.
        unsafe { CStr::from_ptr(self.text.as_ptr().cast()) }
    }

    pub fn warn(&self) {
        port::warn(self.as_c_str());
    }

    #[inline(always)]
    fn call_hook(&self, code: c_int) {
        let hook = HOOK.take();
        // The hook may jump out of the library.
        tasks::leave();
        hook.inspect(|hook| hook(code, self.text.as_ptr().cast()));
    }

    /// Ends the run with it, or only this rank if a supervisor hears of that.
    pub fn end(&self, code: c_int) -> ! {
        self.call_hook(code);
        if port::CAN_REPORT {
            // A report names its rank already.
            let text = self.as_c_str().to_bytes();
            let cause =
                text.strip_prefix(b"rank ").and_then(|it| it.splitn(2, |&it| it == b' ').nth(1));
            // SAFETY: the run ends next.
            unsafe { port::offer_crash(b"", 0, cause.unwrap_or(text)) };
        }
        port::abort(code, self.as_c_str())
    }
}

impl Write for Sentence {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.text(text);
        Ok(())
    }
}

#[cold]
pub fn warn(cause: fmt::Arguments<'_>) {
    Sentence::with(|line| line.formatted(cause).warn());
}

/// Says why this rank cannot go on, and ends as [`Sentence::end`] does.
#[cold]
pub fn fatal(code: c_int, cause: fmt::Arguments<'_>) -> ! {
    Sentence::with(|line| line.formatted(cause).end(code))
}

/// Ends the run, whether or not crashes are supervised.
#[inline(always)]
pub fn abort(code: c_int, cause: fmt::Arguments<'_>) -> ! {
    if !port::CAN_REPORT {
        fatal(code, cause)
    }
    Sentence::with(|line| {
        line.formatted(cause).call_hook(code);
        port::abort(code, line.as_c_str())
    })
}

#[cfg(all(target_os = "none", not(feature = "rt")))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    let code = crate::error::Class::Other as c_int;
    Sentence::with(|line| line.text("the MPI library found a fault of its own").end(code))
}
