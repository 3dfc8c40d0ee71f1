//! The system calls that the standard library lacks.

use std::fs::File;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::ioctl::{Opcode, Setter, ioctl};

/// The requests of `linux/rpmsg.h`.
#[derive(Clone, Copy)]
pub enum Request {
    CreateEndpoint,
    DestroyEndpoint,
    CreateChannel,
    ReleaseChannel,
}

/// Makes a request about the endpoint called `name`, from the address `source` to `destination`.
pub fn request(file: &File, request: Request, name: &str, source: u32, destination: u32) {
    let mut info = [0u8; 40];
    info[..name.len()].copy_from_slice(name.as_bytes());
    info[32..].copy_from_slice([source, destination].map(u32::to_ne_bytes).as_flattened());
    match request {
        Request::CreateEndpoint => set::<0x4028_b501>(file, info),
        Request::DestroyEndpoint => set::<0xb502>(file, info),
        Request::CreateChannel => set::<0x4028_b503>(file, info),
        Request::ReleaseChannel => set::<0x4028_b504>(file, info),
    }
}

fn set<const REQUEST: Opcode>(file: &File, info: [u8; 40]) {
    // SAFETY: each of the requests above reads at most those 40 bytes, and writes none.
    unsafe { ioctl(file, Setter::<REQUEST, _>::new(info)) }.unwrap();
}

/// Waits at most `limit`, and says whether a read would return at once.
pub fn is_readable(file: &File, limit: Duration) -> bool {
    poll(&mut [PollFd::new(file, PollFlags::IN)], Some(&limit.try_into().unwrap())) == Ok(1)
}
