//! Text and panics go to the debugger, by the one semihosting call that Renode has too.
//! With no debugger that call is a fault, so it is not made.

use core::fmt::{self, Write};

use cortex_m::peripheral::DCB;
use semihosting::sys::arm_compat::{ExitReason, sys_exit_extended, sys_write0};

struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for piece in text.as_bytes().chunks(63) {
            let mut ended = [0; 64];
            ended[..piece.len()].copy_from_slice(piece);
            sys_write0(core::ffi::CStr::from_bytes_until_nul(&ended).map_err(|_| fmt::Error)?);
        }
        Ok(())
    }
}

pub fn say(line: fmt::Arguments) {
    if DCB::is_debugger_attached() {
        // There is nowhere else to report that it failed.
        let _ = writeln!(Console, "{line}");
    }
}

/// Ends the debugger's run with `status`. With no debugger, or under Renode, the core sleeps.
pub fn exit(status: usize) -> ! {
    if DCB::is_debugger_attached() {
        sys_exit_extended(ExitReason::ADP_Stopped_ApplicationExit, status);
    }
    loop {
        crate::wait_for_interrupt();
    }
}

#[panic_handler]
fn panic(panic: &core::panic::PanicInfo) -> ! {
    say(format_args!("{panic}"));
    exit(101)
}
