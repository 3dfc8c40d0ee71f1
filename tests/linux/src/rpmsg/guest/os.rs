//! The system calls that the standard library lacks.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

/// The requests of `linux/rpmsg.h`.
#[derive(Clone, Copy)]
pub enum Request {
    CreateEndpoint = 0x4028_b501,
    DestroyEndpoint = 0xb502,
    CreateChannel = 0x4028_b503,
    ReleaseChannel = 0x4028_b504,
}

/// Makes a request about the endpoint called `name`, from the address `source` to `destination`.
pub fn request(file: &File, request: Request, name: &str, source: u32, destination: u32) {
    let mut info = name.as_bytes().to_vec();
    info.resize(32, 0);
    info.extend([source, destination].map(u32::to_ne_bytes).as_flattened());
    // SAFETY: each request reads at most those 40 bytes.
    let result = unsafe { libc::ioctl(file.as_raw_fd(), request as _, info.as_ptr()) };
    assert_eq!(result, 0, "{}", io::Error::last_os_error());
}

/// Waits at most `limit`, and says whether a read would return at once.
pub fn is_readable(file: &File, limit: Duration) -> bool {
    let mut entry = libc::pollfd { fd: file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the call touches only that entry.
    unsafe { libc::poll(&raw mut entry, 1, limit.as_millis() as _) == 1 }
}
