//! The Rust toolchain in use.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use rustc_version::VersionMeta;

use crate::cleanup;

/// Facts about the compiler.
#[derive(Debug)]
pub struct Toolchain {
    pub version: VersionMeta,
    pub sysroot: PathBuf,
}

fn tool(variable: &str, name: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or(name.into()))
}

/// Cargo, with no arguments yet.
pub fn cargo() -> Command {
    let mut cargo = tool("CARGO", "cargo");
    // In another folder rustup could pick another toolchain, which has not been set up.
    if let (None, Ok(toolchain)) = (env::var_os("RUSTUP_TOOLCHAIN"), get()) {
        cargo.env("RUSTUP_TOOLCHAIN", &toolchain.sysroot);
    }
    cargo
}

/// Asks the compiler, the first time.
pub fn get() -> Result<&'static Toolchain> {
    static TOOLCHAIN: OnceLock<Toolchain> = OnceLock::new();
    if let Some(known) = TOOLCHAIN.get() {
        return Ok(known);
    }
    let ask = |question| {
        cleanup::text(tool("RUSTC", "rustc").arg(question)).context("Rust's compiler does not run")
    };
    let found = Toolchain {
        version: rustc_version::version_meta_for(&ask("-vV")?)?,
        sysroot: ask("--print=sysroot")?.trim_end_matches('\n').into(),
    };
    Ok(TOOLCHAIN.get_or_init(|| found))
}

impl Toolchain {
    /// Where the libraries and tools of every target are.
    pub fn rustlib(&self) -> PathBuf {
        self.sysroot.join("lib/rustlib")
    }

    /// The linker that comes with Rust.
    pub fn linker(&self) -> PathBuf {
        self.rustlib().join(&self.version.host).join("bin/rust-lld")
    }
}
