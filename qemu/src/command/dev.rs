//! `moc test`, `bench`, `size` and `soak`, which are the work of the crate in `xtask`.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Context, Result};

use crate::cleanup::Process;
use crate::{cargo, ending, os, sources, toolchain};

#[derive(Debug, clap::Args)]
pub struct Words {
    #[arg(allow_hyphen_values = true, trailing_var_arg = true, value_name = "ARGS")]
    words: Vec<OsString>,
}

impl Words {
    pub fn new(words: impl IntoIterator<Item: Into<OsString>>) -> Self {
        Self { words: words.into_iter().map(Into::into).collect() }
    }

    /// Builds that crate, and has it carry out `command`.
    pub fn forward(self, command: &str) -> Result<()> {
        let root = sources::checkout()?;
        let mut build = toolchain::cargo();
        build.args(["build", "--quiet", "--message-format=json-render-diagnostics"]);
        build.arg("--manifest-path").arg(root.join("xtask/Cargo.toml"));
        // The settings of the current folder may be for a chip.
        build
            .current_dir("/")
            .env_remove("CARGO_BUILD_TARGET")
            .envs(sources::build_settings(&root)?);
        let built = cargo::build(&mut build, "MOC's own tests", "this machine")?;
        let program =
            built.artifacts.iter().rev().find_map(|artifact| artifact.executable.as_ref());
        let mut program = Command::new(program.context("Cargo names no executable")?);
        program.arg(command).args(self.words).env("MOC_TOOL", os::this_program());
        ending::pass_on(Process::spawn_tidy(&mut program)?.wait()?)
    }
}
