//! Starting the tool, Cargo and other programs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Result, ensure};
use cargo_moc::output::shell_word;
use cargo_moc::program::c::ARM;
use cargo_moc::program::cargo_for_target;
use cargo_moc::setup::Need;
use cargo_moc::{cleanup, sources, toolchain};

/// The tool that started this program.
pub fn moc() -> Command {
    Command::new(env::var_os("MOC_TOOL").unwrap_or("cargo-moc".into()))
}

/// Cargo, at work on MOC's own sources.
pub fn cargo_in(root: &Path) -> Result<Command> {
    let mut cargo = toolchain::cargo();
    cargo.current_dir(root).envs(sources::build_settings(root)?);
    Ok(cargo)
}

/// Where that leaves what it builds.
pub fn build_folder(root: &Path) -> Result<PathBuf> {
    Ok(sources::build_settings(root)?.map_or(root.join("target"), |(_, folder)| folder))
}

/// `cargo SUBCOMMAND` for a static program of an emulated Linux, which `compiler` links.
pub fn cargo_for_guest(
    root: &Path,
    triple: &str,
    compiler: Need,
    subcommand: &str,
) -> Result<Command> {
    let flags = ["-Ctarget-feature=+crt-static".into(), format!("-Clinker={}", compiler.name())];
    let mut cargo = cargo_for_target(triple, subcommand, &flags)?;
    cargo.current_dir(root).env("CARGO_TARGET_DIR", build_folder(root)?);
    cargo.envs([("CARGO_PROFILE_RELEASE_LTO", "off"), ("CARGO_PROFILE_RELEASE_STRIP", "true")]);
    cargo.args(["--quiet", "--release"]);
    Ok(cargo)
}

/// Runs a command, showing what it prints.
pub fn succeed(command: &mut Command) -> Result<()> {
    let succeeded = cleanup::status(command)?.success();
    let program = Path::new(command.get_program()).file_name().filter(|&name| name != "exe");
    let words = [program.unwrap_or("moc".as_ref())].into_iter().chain(command.get_args());
    let words: Vec<_> = words.map(|word| shell_word(&word.to_string_lossy())).collect();
    ensure!(succeeded, "`{}` failed", words.join(" "));
    Ok(())
}

pub const CMAKE: [Need; 3] =
    [Need::new(&["cmake"], &["cmake"]), Need::new(&["make"], &["make"]), ARM];

/// Configures and builds a CMake project. Standard output stays free for figures.
pub fn cmake(source: &Path, build: &Path, options: &[&str]) -> Result<()> {
    succeed(
        Command::new("cmake")
            .arg("--log-level=WARNING")
            .args(options)
            .arg("-S")
            .arg(source)
            .arg("-B")
            .arg(build)
            .stdout(io::stderr()),
    )?;
    succeed(Command::new("cmake").arg("--build").arg(build).stdout(io::stderr()))
}
