//! What Cargo says of packages and of builds.

use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Artifact, Message, Metadata, MetadataCommand};

use crate::cleanup::{self, Process};
use crate::toolchain;
use crate::voice::say;

/// With these, `cargo build` or `cargo rustc` is ready for [`build`].
pub const QUIET_RELEASE: [&str; 3] =
    ["--quiet", "--release", "--message-format=json-render-diagnostics"];

/// The workspace of `manifest`, and its dependencies unless `options` has `--no-deps`.
pub fn metadata(manifest: &Path, options: &[&str]) -> Result<Metadata> {
    let mut cargo = toolchain::cargo();
    cargo.args(["metadata", "--format-version=1"]).args(options);
    cargo.arg("--manifest-path").arg(manifest).current_dir(manifest.parent().unwrap_or(manifest));
    Ok(MetadataCommand::parse(cleanup::text(&mut cargo)?)?)
}

/// What a build has made.
#[derive(Debug, Default)]
pub struct Built {
    /// In the order in which they were finished.
    pub artifacts: Vec<Artifact>,
    /// The folders that build scripts have put on the linker's path.
    pub linked_paths: Vec<PathBuf>,
}

/// Runs a build of `name` for `board`, and says so unless there is nothing to do.
pub fn build(cargo: &mut Command, name: &str, board: &str) -> Result<Built> {
    let mut process = Process::spawn_group(cargo.stdout(Stdio::piped()))?;
    let messages = BufReader::new(process.take_stdout().context("Cargo has no output")?);
    let mut built = Built::default();
    for message in Message::parse_stream(messages) {
        match message? {
            Message::CompilerArtifact(artifact) => {
                if !artifact.fresh && built.artifacts.iter().all(|earlier| earlier.fresh) {
                    say(format_args!("building {name} for {board}"));
                }
                built.artifacts.push(artifact);
            }
            Message::BuildScriptExecuted(script) => built
                .linked_paths
                .extend(script.linked_paths.iter().map(|path| without_kind(path.as_str()).into())),
            _ => {}
        }
    }
    ensure!(process.wait()?.success(), "{name} does not build for {board}");
    Ok(built)
}

/// A build script's search path may start with the kind of library that it is for.
fn without_kind(path: &str) -> &str {
    let kinds = ["native=", "all=", "dependency=", "crate=", "framework="];
    kinds.iter().find_map(|kind| path.strip_prefix(kind)).unwrap_or(path)
}
