//! What each program under Linux and the firmware beside it agree on.
#![no_std]

pub mod rpmsg;
#[cfg(not(all(target_os = "linux", target_arch = "arm")))]
pub mod uio;
