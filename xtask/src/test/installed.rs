//! The tool as its users install it, away from the checkout.

use std::env;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::commands::{build_folder, cargo_in, succeed};
use cargo_moc::cleanup::Scratch;
use cargo_moc::{cache, toolchain};

/// A user's machine, in a temporary folder.
struct Elsewhere {
    scratch: Scratch,
    /// The workspace's build folder, so that other people's crates are not compiled again.
    target: PathBuf,
}

impl Elsewhere {
    fn new(root: &Path) -> Result<Self> {
        let user = Self { scratch: Scratch::new()?, target: build_folder(root)? };
        // Nor are emulators and Rust targets fetched again.
        fs::create_dir_all(user.path("cache/moc"))?;
        for shelf in ["packages", "sysroots"] {
            fs::create_dir_all(cache::root()?.join(shelf))?;
            symlink(cache::root()?.join(shelf), user.path("cache/moc").join(shelf))?;
        }
        Ok(user)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    fn cargo(&self, folder: &str) -> Result<Command> {
        let inherited = env::var_os("PATH").unwrap_or_default();
        // Cargo looks in its own `bin` first unless that is on the `PATH`, where it then stays.
        let home = env::var_os("CARGO_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cargo")));
        let path = [self.path("bin")]
            .into_iter()
            .chain(env::split_paths(&inherited))
            .chain(home.map(|home| home.join("bin")));
        let mut cargo = toolchain::cargo();
        cargo.current_dir(self.path(folder)).env("PATH", env::join_paths(path)?);
        cargo.env("XDG_CACHE_HOME", self.path("cache")).env("CARGO_TARGET_DIR", &self.target);
        // Cargo takes its copy of a workspace for the workspace itself, and would build each over the
        // other. It keeps apart what is built through a wrapper, even one that does nothing.
        cargo.env("RUSTC_WORKSPACE_WRAPPER", "env");
        Ok(cargo)
    }

    fn install(&self) -> Result<Command> {
        let mut cargo = self.cargo("")?;
        cargo.args(["install", "--quiet", "--debug", "--root"]).arg(self.scratch.path());
        Ok(cargo)
    }

    /// Makes a C program with `cc`, and runs it.
    fn run_c(&self, root: &Path) -> Result<()> {
        succeed(
            self.cargo("")?
                .args(["moc", "cc", "--board", "sifive-u", "-o", "pi"])
                .arg(root.join("examples/mpi/pi.c")),
        )?;
        succeed(self.cargo("")?.args(["moc", "run", "--timeout=60", "./pi"]))
    }

    fn run_demo(&self) -> Result<()> {
        succeed(self.cargo("")?.args(["moc", "demo"]))?;
        ensure!(self.path("edges.png").is_file(), "the demo wrote no picture");
        Ok(())
    }
}

/// `cargo install --git`, from a repository of the working tree, and then a new user's first steps.
pub fn from_git(root: &Path) -> Result<()> {
    let user = Elsewhere::new(root)?;
    let repository = user.path("moc.git");
    succeed(Command::new("git").args(["init", "--quiet", "--bare"]).arg(&repository))?;
    for words in [
        &["add", "--all"][..],
        &["commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message=Snapshot"],
    ] {
        let mut git = Command::new("git");
        git.current_dir(root)
            .env("GIT_DIR", &repository)
            .env("GIT_WORK_TREE", root)
            .env_remove("GIT_INDEX_FILE");
        succeed(git.args(["-c", "user.name=test", "-c", "user.email=test@localhost"]).args(words))?;
    }
    let url = format!("file://{}", repository.display());
    succeed(user.install()?.args(["--locked", "--git", &url, "cargo-moc"]))?;
    user.run_demo()?;
    user.run_c(root)?;
    succeed(user.cargo("")?.args(["moc", "new", "first steps, café", "--board", "virt-rv32"]))?;
    succeed(user.cargo("first steps, café")?.args(["moc", "run", "--timeout=60"]))?;
    succeed(user.cargo("first steps, café")?.args(["test", "--quiet"]))
}

/// `cargo package`, and the demo and a new project from a tool that has nothing but those packages.
pub fn from_packages(root: &Path) -> Result<()> {
    let user = Elsewhere::new(root)?;
    let mut package = cargo_in(root)?;
    package.args([
        "package",
        "--quiet",
        "--workspace",
        "--allow-dirty",
        "--no-verify",
        "--target-dir",
    ]);
    succeed(package.arg(user.path("made")))?;

    let (version, mut patches) = (env!("CARGO_PKG_VERSION"), Vec::new());
    for entry in fs::read_dir(user.path("made/package"))? {
        let file = entry?.path();
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let Some(name) = name.strip_suffix(&format!("-{version}.crate")) else { continue };
        succeed(Command::new("tar").arg("-xf").arg(&file).current_dir(user.path("")))?;
        if ["moc-board", "moc-derive", "moc-hal", "moc-kernel", "moc-pico-emulator", "moc-services"]
            .contains(&name)
        {
            patches.push(format!("--config=patch.crates-io.{name}.path='{name}-{version}'"));
        }
    }
    succeed(user.install()?.args(patches).arg(format!("--path=cargo-moc-{version}")))?;
    user.run_demo()?;
    succeed(user.cargo("")?.args(["moc", "new", "fan", "--board", "remoteproc"]))?;
    succeed(user.cargo("fan")?.args(["moc", "build", "--out=images"]))
}
