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
pub struct Line {
    len: usize,
    /// It is zero from `len` on.
    text: [u8; LONGEST + 1],
}

impl Line {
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

    /// Ends the run with it.
    pub fn end(&self, code: c_int) -> ! {
        let hook = HOOK.take();
        // The hook may jump out of the library.
        tasks::leave();
        hook.inspect(|hook| hook(code, self.text.as_ptr().cast()));
        port::abort(code, self.as_c_str())
    }
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.text(text);
        Ok(())
    }
}

#[cold]
pub fn warn(cause: fmt::Arguments<'_>) {
    Line::with(|line| line.formatted(cause).warn());
}

/// Says why this rank cannot go on, and ends the run.
#[cold]
pub fn fatal(code: c_int, cause: fmt::Arguments<'_>) -> ! {
    Line::with(|line| line.formatted(cause).end(code))
}

#[cfg(all(target_os = "none", not(feature = "rt")))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    let code = crate::error::Class::Other as c_int;
    Line::with(|line| line.text("the MPI library found a fault of its own").end(code))
}
