//! MOC on Linux. The tool runs a process for each rank; [`run_threads`] runs a thread for each,
//! for unit tests. The crate is empty on other systems.
//!
//! Windows are shared memory. A large message is fetched from its sender's address space with
//! `process_vm_readv`, and goes in chunks where the system forbids that.
#![cfg_attr(not(target_os = "linux"), no_std)]
#![cfg(target_os = "linux")]

mod bell;
#[allow(unsafe_code)]
mod hal;
#[allow(unsafe_code)]
mod interrupts;
#[allow(unsafe_code)]
mod process;
#[allow(unsafe_code)]
mod reader;
#[allow(unsafe_code)]
mod system;
#[allow(unsafe_code)]
mod threads;

pub use hal::Host;
#[doc(hidden)]
pub use process::Board;
#[doc(hidden)]
pub use reader::Reader;
pub use threads::{World, run_threads, run_threads_with};

/// Whether `MOC_HOST_REFUSE`, a list with commas, says to act as if the system forbade `call`.
fn is_refused(call: &str) -> bool {
    std::env::var("MOC_HOST_REFUSE").is_ok_and(|calls| calls.split(',').any(|name| name == call))
}
