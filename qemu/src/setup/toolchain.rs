//! The Rust toolchain in use.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};

use crate::cleanup;

/// Facts about the compiler.
#[derive(Debug)]
pub struct Toolchain {
    /// This machine's target.
    pub host: String,
    /// Such as `1.88.0`.
    pub release: String,
    pub sysroot: PathBuf,
}

fn tool(variable: &str, name: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or(name.into()))
}

/// Cargo, with no arguments yet.
pub fn cargo() -> Command {
    tool("CARGO", "cargo")
}

fn ask_rustc(question: &str) -> Result<String> {
    let output = cleanup::output(tool("RUSTC", "rustc").arg(question))?;
    ensure!(
        output.status.success(),
        "rustc does not run: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8(output.stdout)?.trim_end_matches('\n').to_owned())
}

/// Asks the compiler, the first time.
pub fn get() -> Result<&'static Toolchain> {
    static TOOLCHAIN: OnceLock<Toolchain> = OnceLock::new();
    if let Some(known) = TOOLCHAIN.get() {
        return Ok(known);
    }
    let facts = ask_rustc("-vV")?;
    let fact = |name: &str| {
        let value = facts.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.map(str::to_owned).with_context(|| format!("`rustc -vV` names no {name}"))
    };
    let found = Toolchain {
        host: fact("host")?,
        release: fact("release")?,
        sysroot: ask_rustc("--print=sysroot")?.into(),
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
        self.rustlib().join(&self.host).join("bin/rust-lld")
    }
}
