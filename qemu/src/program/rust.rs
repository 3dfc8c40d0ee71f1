//! Compiles a Cargo package for a board.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::Compiled;
use crate::board::{Board, Target};
use crate::cleanup::{self, Process};
use crate::run::Job;
use crate::setup::toolchain;
use crate::{os, say, sources};

/// A package with one binary that uses `moc-rt`.
#[derive(Debug)]
pub struct Package {
    manifest: PathBuf,
    binary: String,
    /// Whether it is one of the examples and tests in MOC's own workspace.
    is_own: bool,
    /// In place of its profile's.
    opt_level: Option<&'static str>,
    /// Its `[package.metadata.moc]`, which may give a default `board` and `ranks`.
    pub settings: Value,
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Package {
    /// Reads and checks the package's manifest.
    pub fn read(manifest: &Path) -> Result<Self> {
        let folder = manifest.parent().filter(|folder| *folder != Path::new(""));
        let folder = folder.unwrap_or(Path::new(".")).display();
        let manifest = fs::canonicalize(manifest)
            .ok()
            .with_context(|| format!("{folder} is not a Cargo package: it has no Cargo.toml"))?;
        let mut cargo = toolchain::cargo();
        cargo
            .args(["metadata", "--no-deps", "--format-version=1", "--manifest-path"])
            .arg(&manifest);
        let output = cleanup::output(&mut cargo)?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "Cargo cannot read the package in {folder}:\n{}",
            complaint.trim_end()
        );
        let metadata: Value = serde_json::from_slice(&output.stdout)?;
        let package = items(&metadata["packages"])
            .find(|package| package["manifest_path"].as_str().map(Path::new) == Some(&manifest))
            .with_context(|| format!("{folder} is a workspace: name one of its programs"))?;
        let binaries: Vec<_> = items(&package["targets"])
            .filter(|target| items(&target["kind"]).any(|kind| kind == "bin"))
            .filter_map(|target| target["name"].as_str())
            .collect();
        let binary = match (&binaries[..], package["default_run"].as_str()) {
            (_, Some(binary)) | (&[binary], _) => binary.to_owned(),
            ([], _) => bail!("the package in {folder} has no binary to run"),
            _ => bail!("the package in {folder} has several binaries: pick one with `default-run`"),
        };
        let has_runtime = items(&package["dependencies"]).any(|needed| needed["name"] == "moc-rt");
        ensure!(
            has_runtime,
            "the package in {folder} is not a MOC program: it does not depend on moc-rt"
        );
        let is_own = metadata["workspace_root"].as_str().map(Path::new) == sources::birthplace();
        let settings = package["metadata"]["moc"].clone();
        Ok(Self { manifest, binary, is_own, opt_level: None, settings })
    }

    /// The same package, to run another of its binaries.
    pub fn with_binary(self, binary: &str) -> Self {
        Self { binary: binary.to_owned(), ..self }
    }

    /// The same package, to be built at another optimisation level.
    pub fn with_opt_level(self, level: &'static str) -> Self {
        Self { opt_level: Some(level), ..self }
    }

    pub(super) fn compile(&self, job: &Job, folder: &Path) -> Result<Compiled> {
        let mut cargo = cargo_for(job.board, "rustc")?;
        cargo.args(["--quiet", "--release", "--message-format=json-render-diagnostics"]);
        cargo.arg("--manifest-path").arg(&self.manifest).args(["--bin", &self.binary]);
        // Cargo takes its settings from the folder that it runs in.
        cargo.current_dir(self.manifest.parent().unwrap_or(&self.manifest));
        cargo.envs(sources::build_settings(&self.manifest)?);
        // With the kernel built for speed, the largest of our programs outgrows a local store.
        let is_tight = items(&self.settings["build-for-size"]).any(|on| on == job.board.name());
        let opt_level = self.opt_level.or((self.is_own && is_tight).then_some("z"));
        cargo.envs(opt_level.map(|level| ("CARGO_PROFILE_RELEASE_OPT_LEVEL", level)));
        if job.trace.is_some() || job.stats {
            cargo.arg(if job.trace.is_some() {
                "--features=moc-rt/trace"
            } else {
                "--features=moc-rt/stats"
            });
        }
        if self.is_own && matches!(job.board.target(), Target::Hosted) {
            // Optimising the standard library with them would triple the time to build them.
            cargo.env("CARGO_PROFILE_RELEASE_LTO", "off");
        }
        if job.gdb {
            cargo.env("CARGO_PROFILE_RELEASE_DEBUG", "true");
            // Macros and build scripts are not debugged, and need not be built again.
            cargo.env("CARGO_PROFILE_RELEASE_BUILD_OVERRIDE_DEBUG", "false");
        }
        cargo.arg("--").args(link_flags(job.board.target()));

        // Every build of a package for one target ends in the same file, so they take turns.
        let turn = File::open(&self.manifest)?;
        os::lock(&turn)?;
        let (name, board) = (self.binary.clone(), job.board.name());
        let mut process = Process::spawn_group(cargo.stdout(Stdio::piped()))?;
        let (mut built, mut linker_arguments, mut announced) = (None, Vec::new(), false);
        for line in BufReader::new(process.take_stdout().context("Cargo has no output")?).lines() {
            let Ok(message) = serde_json::from_str::<Value>(&line?) else { continue };
            if message["fresh"] == false && !std::mem::replace(&mut announced, true) {
                say(format_args!("building {name} for {board}"));
            }
            built = message["executable"].as_str().map(PathBuf::from).or(built);
            for path in items(&message["linked_paths"]).filter_map(Value::as_str) {
                linker_arguments.extend(["-L", without_kind(path)].map(OsString::from));
            }
        }
        let succeeded = process.wait()?.success();
        let built = built
            .filter(|_| succeeded)
            .with_context(|| format!("{name} does not build for {board}"))?;
        let file = folder.join("program");
        fs::copy(&built, &file).with_context(|| format!("cannot copy {}", built.display()))?;
        Ok(Compiled { name, file, linker_arguments })
    }
}

/// A build script's search path may start with the kind of library that it is for.
pub(super) fn without_kind(path: &str) -> &str {
    let kinds = ["native=", "all=", "dependency=", "crate=", "framework="];
    kinds.iter().find_map(|kind| path.strip_prefix(kind)).unwrap_or(path)
}

/// `cargo SUBCOMMAND` with the target and the flags that select `board`.
pub fn cargo_for(board: &dyn Board, subcommand: &str) -> Result<Command> {
    let triple = match board.target() {
        Target::Hosted => &toolchain::get()?.host,
        Target::Bare { triple, .. } => triple,
    };
    let mut flags: Vec<String> = match env::var("CARGO_ENCODED_RUSTFLAGS") {
        Ok(flags) => flags.split_terminator('\x1f').map(Into::into).collect(),
        Err(_) => {
            env::var("RUSTFLAGS").unwrap_or_default().split_whitespace().map(Into::into).collect()
        }
    };
    flags.push(format!("--cfg=moc_board={:?}", board.name()));
    flags.push("--check-cfg=cfg(moc_board,values(any()))".into());
    let mut cargo = toolchain::cargo();
    cargo.args([subcommand, "--target", triple]).env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    if env::var_os("DEFMT_LOG").is_none() {
        cargo.env("DEFMT_LOG", "info");
    }
    Ok(cargo)
}

fn link_flags(target: Target) -> Vec<String> {
    // Logs are decoded from the symbols, so a profile must not strip them.
    let mut flags = vec!["-Cstrip=none".to_owned()];
    let link = |argument: &str| format!("-Clink-arg={argument}");
    match target {
        Target::Hosted => {
            flags.extend(["-Crelocation-model=static".into(), link("-Wl,-T,moc-hosted.x")])
        }
        Target::Bare { roots, .. } => {
            flags.extend([link("--relocatable"), link("--no-gc-sections")]);
            flags.extend(roots.iter().map(|root| link(&format!("--undefined={root}"))));
        }
    }
    flags
}
