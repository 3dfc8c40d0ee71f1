//! What `moc_linux.h` is made of. The header fills in the `moc_hal`, whose layout only C knows.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use moc_hal::{Clock, Doorbell, Hal, MAX_RANKS};
use rustix::io::Errno;

use crate::mapping::Registers;
use crate::port::Port;
use crate::start;
use crate::uio::Mailbox;

/// `moc_mailbox`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Described {
    enable: Option<extern "C" fn(*mut u32)>,
    ring: Option<extern "C" fn(*mut u32, u32)>,
    clear: Option<extern "C" fn(*mut u32)>,
}

impl Mailbox for Described {
    fn enable(&self, registers: &Registers) {
        self.enable.inspect(|enable| enable(registers.0.bytes().cast()));
    }

    fn ring(&self, registers: &Registers, peer: usize) {
        self.ring.inspect(|ring| ring(registers.0.bytes().cast(), peer as u32));
    }

    fn clear(&self, registers: &Registers) {
        self.clear.inspect(|clear| clear(registers.0.bytes().cast()));
    }
}

/// `moc_linux`, where each field is explained.
#[repr(C)]
struct Device {
    descriptor: c_int,
    error: [u8; 512],
    port: *mut c_void,
    shared: usize,
    window_bytes: usize,
}

fn open(
    name: Option<&CStr>,
    [rank, ranks]: [usize; 2],
    needed: usize,
    mailbox: Option<&Described>,
) -> io::Result<Port> {
    let wrong = |cause: &str| io::Error::new(ErrorKind::InvalidInput, cause);
    let name = name.ok_or_else(|| wrong("the device's name is NULL"))?.to_string_lossy();
    let mailbox = mailbox.filter(|mailbox| mailbox.ring.is_some() && mailbox.clear.is_some());
    let mailbox = mailbox.ok_or_else(|| wrong("the moc_mailbox needs `ring` and `clear`"))?;
    if rank >= ranks || ranks > MAX_RANKS {
        return Err(wrong(&format!("cannot be rank {rank} of {ranks}")));
    }
    start::open(&name, [rank, ranks], needed.saturating_mul(ranks), *mailbox)
}

/// # Safety
///
/// `device` is valid for writes, and `name` is a string or null.
#[unsafe(no_mangle)]
unsafe extern "C" fn moc_linux_claim(
    device: *mut Device,
    name: *const c_char,
    rank: u32,
    ranks: u32,
    window_bytes: usize,
    mailbox: Option<&Described>,
) -> c_int {
    // SAFETY: the caller's `name` is a string unless it is null.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
    let port = std::ptr::null_mut();
    let mut made = Device { descriptor: -1, error: [0; 512], port, shared: 0, window_bytes: 0 };
    let status = match open(name, [rank as usize, ranks as usize], window_bytes, mailbox) {
        Ok(port) => {
            (made.shared, made.window_bytes) = (port.window(0).base, port.window(0).len);
            made.descriptor = port.as_fd().as_raw_fd();
            made.port = Box::into_raw(Box::new(port)).cast();
            0
        }
        Err(error) => {
            let text = error.to_string();
            let len = text.len().min(made.error.len() - 1);
            made.error[..len].copy_from_slice(&text.as_bytes()[..len]);
            let errno = match error.kind() {
                ErrorKind::NotFound => Errno::NOENT,
                ErrorKind::PermissionDenied => Errno::ACCESS,
                ErrorKind::ResourceBusy => Errno::BUSY,
                ErrorKind::InvalidInput => Errno::INVAL,
                _ => Errno::IO,
            };
            errno.raw_os_error()
        }
    };
    // SAFETY: the caller's `device` is valid for writes.
    unsafe { device.write(made) };
    status
}

#[unsafe(no_mangle)]
extern "C" fn moc_linux_now(port: &Port) -> u64 {
    port.now()
}

#[unsafe(no_mangle)]
extern "C" fn moc_linux_ring(port: &Port, rank: u32) {
    port.ring(rank as usize);
}

#[unsafe(no_mangle)]
extern "C" fn moc_linux_sleep(port: &Port, ticks: u64) {
    port.sleep(port.after(Duration::from_nanos(ticks)));
}
