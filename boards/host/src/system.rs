//! The system's calls for shared memory, sleep and time, and which of them it refuses.

use std::io;

// This crate's unit tests take the calls of other systems, so that those are run on Linux too.
#[cfg(all(target_os = "linux", not(test)))]
pub(crate) use crate::linux::*;
#[cfg(any(test, not(target_os = "linux")))]
pub(crate) use crate::portable::*;

/// Whether `MOC_HOST_REFUSE`, a list with commas, says to act as if the system forbade `call`.
pub(crate) fn is_refused(call: &str) -> bool {
    std::env::var("MOC_HOST_REFUSE").is_ok_and(|calls| calls.split(',').any(|name| name == call))
}

/// Whether the system lacks or forbids the call that failed, so that trying again is of no use.
pub(crate) fn will_last(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::Unsupported | io::ErrorKind::PermissionDenied)
}
