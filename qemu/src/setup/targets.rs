//! Rust's bare-metal targets: from `rustup`, or where that has no network, built from source.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::is_installed;
use super::toolchain::{self, Toolchain};
use crate::cleanup::{self, Scratch};
use crate::{os, say};

/// What a `no_std` target's library folder holds. Only older releases have the last.
const LIBRARIES: [&str; 4] =
    ["libcore-", "libcompiler_builtins-", "liballoc-", "librustc_std_workspace_"];

/// Installs the missing targets. If it cannot, it gives the command that would.
pub fn install(triples: &[&str], allowed: bool) -> Result<Option<String>> {
    if triples.is_empty() {
        return Ok(None);
    }
    let toolchain = toolchain::get()?;
    let missing = || {
        let mut missing: Vec<_> =
            triples.iter().copied().filter(|triple| !has_core(toolchain, triple)).collect();
        missing.sort_unstable();
        missing.dedup();
        missing
    };
    if allowed && !missing().is_empty() {
        // Another run may be installing the same targets.
        let turn = File::open(toolchain.rustlib())?;
        os::lock(&turn)?;
        if !missing().is_empty() && is_installed("rustup") {
            say(format_args!("installing the Rust targets {} with rustup", missing().join(", ")));
            let mut rustup = Command::new("rustup");
            cleanup::status(rustup.args(["target", "add"]).args(missing()).stdout(io::stderr()))?;
        }
        if let Err(error) = build_from_source(toolchain, &missing()) {
            say(format_args!("{error:#}"));
        }
    }
    let missing = missing();
    Ok((!missing.is_empty()).then(|| format!("rustup target add {}", missing.join(" "))))
}

fn library_folder(toolchain: &Toolchain, triple: &str) -> PathBuf {
    toolchain.rustlib().join(triple).join("lib")
}

fn libraries_in(folder: &Path, prefixes: &[&str]) -> Vec<PathBuf> {
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        prefixes.iter().any(|prefix| name.starts_with(prefix))
            && (name.ends_with(".rlib") || name.ends_with(".rmeta"))
    };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(is_wanted).collect()
}

fn has_core(toolchain: &Toolchain, triple: &str) -> bool {
    !libraries_in(&library_folder(toolchain, triple), &LIBRARIES[..1]).is_empty()
}

fn build_from_source(toolchain: &Toolchain, triples: &[&str]) -> Result<()> {
    if triples.is_empty() {
        return Ok(());
    }
    // The libraries are gathered beside their place, so that they appear all at once.
    let staging = tempfile::Builder::new().prefix(".moc-").tempdir_in(toolchain.rustlib());
    let staging =
        staging.with_context(|| format!("cannot add to {}", toolchain.rustlib().display()))?;
    let scratch = Scratch::new()?;
    fetch_source(toolchain, scratch.path(), staging.path())?;

    say(format_args!("building Rust's core library for {}, about 30 s each", triples.join(", ")));
    let package = scratch.path().join("empty");
    fs::create_dir_all(package.join("src"))?;
    fs::write(package.join("src/lib.rs"), "#![no_std]\n")?;
    fs::write(
        package.join("Cargo.toml"),
        "[package]\nname = \"empty\"\nedition = \"2021\"\n[workspace]\n",
    )?;
    let mut cargo = toolchain::cargo();
    cargo
        .current_dir(&package)
        .args(["build", "--release", "--target-dir=target"])
        .args(["-Zbuild-std=core,alloc", "-Zbuild-std-features=compiler-builtins-mem"])
        .args(triples.iter().map(|triple| format!("--target={triple}")))
        // The library is built as Rust's own release builds it, which a stable compiler can do.
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", "-Cembed-bitcode=yes\x1f-Zforce-unstable-if-unmarked");
    ensure!(cleanup::status(&mut cargo)?.success(), "Rust's core library does not build");

    for triple in triples {
        let (gathered, place) = (staging.path().join(triple), library_folder(toolchain, triple));
        fs::create_dir(&gathered)?;
        for library in
            libraries_in(&package.join(format!("target/{triple}/release/deps")), &LIBRARIES)
        {
            fs::copy(&library, gathered.join(library.file_name().unwrap_or_default()))?;
        }
        fs::create_dir_all(&place)?;
        fs::rename(&gathered, &place)
            .with_context(|| format!("cannot fill {}", place.display()))?;
    }
    Ok(())
}

/// Gives the toolchain the source of its own library, as `rustup component add rust-src` would.
fn fetch_source(toolchain: &Toolchain, scratch: &Path, staging: &Path) -> Result<()> {
    let place = toolchain.rustlib().join("src");
    if place.join("rust/library/core").is_dir() {
        return Ok(());
    }
    let installer = ["micromamba", "mamba", "conda"].into_iter().find(|name| is_installed(name));
    let installer =
        installer.context("there is no micromamba or conda to fetch Rust's source with")?;
    say(format_args!("fetching the source of Rust {} from conda-forge", toolchain.release));
    let prefix = scratch.join("source");
    let mut fetch = Command::new(installer);
    fetch.args([
        "create",
        "--yes",
        "--quiet",
        "--no-deps",
        "--override-channels",
        "--channel=conda-forge",
    ]);
    fetch
        .arg("--prefix")
        .arg(&prefix)
        .arg(format!("rust-src={}", toolchain.release))
        .stdout(io::stderr());
    ensure!(
        cleanup::status(&mut fetch)?.success(),
        "{installer} cannot fetch rust-src {}",
        toolchain.release
    );
    let mut copy = Command::new("cp");
    copy.arg("-RL").arg(prefix.join("lib/rustlib/src")).arg(staging);
    ensure!(cleanup::status(&mut copy)?.success(), "cannot copy Rust's source");
    fs::rename(staging.join("src"), &place)
        .with_context(|| format!("cannot fill {}", place.display()))
}
