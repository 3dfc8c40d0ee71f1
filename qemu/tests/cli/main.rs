//! The tool as its users see it: its output, its exit status and what it leaves behind.

mod arm;
mod c;
mod copying;
mod demo;
mod endings;
mod header;
mod layers;
mod product;
mod refusals;
mod remoteproc;
mod running;
mod seeing;
mod setup;
mod several;
mod simulating;
mod sizing;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

const BOARDS: [&str; 3] = ["host", "virt-rv32", "sifive-u"];

/// A folder with an awkward name, in which the tool runs and keeps its temporary files.
struct Desk(TempDir);

/// What a finished command said.
#[derive(Debug)]
struct Said {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::Builder::new().prefix("moc, it's \"café\" ").tempdir().unwrap());
        fs::create_dir(desk.path("tmp")).unwrap();
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn moc(&self, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-moc"));
        command.args(words).current_dir(self.0.path()).stdin(Stdio::null());
        command.env("TMPDIR", self.path("tmp")).env_remove("DEFMT_LOG");
        // The projects that tests make share what is already compiled.
        command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
        command
    }

    /// `moc run` with three ranks and a time limit. `words` are split at spaces.
    fn run(&self, board: &str, words: &str) -> Command {
        let mut command = self.moc(["run", "-n", "3", "--timeout", "120", "--board", board]);
        command.args(words.split(' '));
        command
    }

    /// The processes of a run have their executable or their folder among its temporary files.
    fn processes(&self) -> usize {
        let temporary = self.path("tmp").canonicalize().unwrap();
        let is_ours = |process: &fs::DirEntry| {
            let links = ["exe", "cwd"].map(|link| fs::read_link(process.path().join(link)));
            links.iter().flatten().any(|target| target.starts_with(&temporary))
        };
        fs::read_dir("/proc").unwrap().flatten().filter(is_ours).count()
    }

    fn assert_tidy(&self) {
        assert_eq!(self.processes(), 0);
        assert_eq!(fs::read_dir(self.path("tmp")).unwrap().count(), 0);
    }

    /// Runs a command, and checks that it leaves nothing behind.
    fn hear(&self, command: &mut Command) -> Said {
        let output = command.output().unwrap();
        self.assert_tidy();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Said {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// A project from `moc new`, with the workspace's versions of other people's crates.
    fn project(&self, name: &str, board: &str) -> PathBuf {
        self.hear(&mut self.moc(["new", name, "--board", board])).succeeded();
        let lock = Path::new(env!("CARGO_MANIFEST_DIR")).join("../Cargo.lock");
        fs::copy(lock, self.path(name).join("Cargo.lock")).unwrap();
        self.path(name)
    }
}

impl Said {
    /// Its standard output.
    #[track_caller]
    fn succeeded(self) -> String {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self.stdout
    }

    /// Checks the status, and that the last line holds each of the `parts`.
    #[track_caller]
    fn failed(&self, status: i32, parts: &[&str]) {
        let sentence = self.stderr.lines().last().unwrap_or_default();
        assert!(
            self.status == Some(status) && parts.iter().all(|part| sentence.contains(part)),
            "{self:#?}"
        );
    }

    /// Checks that it failed with one sentence, which holds `part`, before anything ran.
    #[track_caller]
    fn refused(&self, part: &str) {
        self.failed(1, &[part]);
        let lines = self.stderr.lines().filter(|line| !line.starts_with("moc: building"));
        assert_eq!((lines.count(), &*self.stdout), (1, ""), "{self:#?}");
    }
}
