//! The variables by which child processes find what the cache holds.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

static ADDED: Mutex<BTreeMap<String, OsString>> = Mutex::new(BTreeMap::new());

fn added() -> MutexGuard<'static, BTreeMap<String, OsString>> {
    ADDED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The value that a child gets.
pub fn get(name: &str) -> OsString {
    added().get(name).cloned().or_else(|| env::var_os(name)).unwrap_or_default()
}

/// Gives every later child this value.
pub fn set(name: &str, value: OsString) {
    added().insert(name.to_owned(), value);
}

/// Adds them to `command`, unless it has values of its own.
pub fn apply(command: &mut Command) {
    for (name, value) in &*added() {
        if command.get_envs().all(|(own, _)| own != name.as_str()) {
            command.env(name, value);
        }
    }
}
