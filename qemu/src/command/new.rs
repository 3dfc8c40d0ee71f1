//! `moc new`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::board::{self, Board, Remoteproc};
use crate::output::shell_word;
use crate::sources::{self, Dependencies};
use crate::voice::say;

const PROGRAM: &str = include_str!("../../bundled/new.rs");
const LIBRARY: &str = include_str!("../../bundled/cores/lib.rs");
const SUPERVISOR: &str = include_str!("../../bundled/cores/supervisor.rs");
const WORKER: &str = include_str!("../../bundled/cores/worker.rs");
const FAULTS: &str = include_str!("../../bundled/cores/faults.rs");
const FIRMWARE: &str = include_str!("../../bundled/remoteproc/main.rs");
const ASK: &str = include_str!("../../bundled/remoteproc/ask");
const DEMO: &str = include_str!("../../bundled/remoteproc/demo");

/// Names that Cargo keeps for itself, or that the project's dependencies have.
const TAKEN: [&str; 6] = ["build", "deps", "examples", "incremental", "test", "defmt"];

/// A crate's name has to be an identifier, or `defmt` cannot filter its logs.
const KEYWORDS: &str = "_ abstract as async await become box break const continue crate do dyn \
    else enum extern false final fn for gen if impl in let loop macro match mod move mut override \
    priv pub ref return self static struct super trait true try type typeof unsafe unsized use \
    virtual where while yield";

#[derive(Debug, clap::Args)]
pub struct New {
    /// A folder that is new or empty
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// The board that `cargo moc run` is to use there. For remoteproc, the project speaks RPMsg to Linux
    #[arg(long, short, default_value = "host")]
    board: String,

    /// Write a product on Embassy with an image for each of these cores. The first supervises
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',')]
    cores: Vec<String>,
}

/// A manifest's settings and dependencies, and the other files by their paths.
type Project = (String, &'static Dependencies, Vec<(String, String)>);

fn one_program(board: &dyn Board) -> Project {
    let ranks = 4.min(*board.ranks().end());
    (format!("ranks = {ranks}\n"), &sources::PLAIN, vec![("src/main.rs".into(), PROGRAM.into())])
}

fn beside_linux(cores: &[String]) -> Result<Project> {
    ensure!(cores.is_empty(), "--cores is not for remoteproc, where Linux supervises");
    let files = [("src/main.rs", FIRMWARE), ("linux/ask", ASK), ("linux/demo", DEMO)];
    let files = files.map(|(path, text)| (path.into(), text.into()));
    Ok(("ranks = 1\n".into(), &sources::RPMSG, files.into()))
}

fn product(board: &dyn Board, cores: &[String]) -> Result<Project> {
    ensure!(cores.len() >= 2, "--cores takes at least two names, as in app,control");
    board::check_ranks(board, cores.len())?;
    ensure!(board.controls_cores(), "on {} no core can supervise another", board.name());
    let library = LIBRARY.replace("CORES: usize = 2", &format!("CORES: usize = {}", cores.len()));
    let mut files = vec![("src/lib.rs".into(), library), ("tests/faults.rs".into(), FAULTS.into())];
    let mut settings = format!(
        "programs = {cores:?}\n\n[lib]\nname = \"product\"\ntest = false\ndoctest = false\n"
    );
    for (rank, name) in cores.iter().enumerate() {
        let is_taken = ["product", "faults"].contains(&&**name);
        ensure!(
            package_name(name) == *name && !is_taken,
            "Cargo cannot have a program called {name:?} here: try {:?}",
            package_name(&format!("{name} core"))
        );
        let is_same = |other: &String| other.replace('-', "_") == name.replace('-', "_");
        ensure!(!cores[..rank].iter().any(is_same), "--cores names {name} twice");
        settings += &format!("\n[[bin]]\nname = \"{name}\"\ntest = false\n");
        files.push((
            format!("src/bin/{name}.rs"),
            if rank == 0 { SUPERVISOR } else { WORKER }.into(),
        ));
    }
    Ok((settings, &sources::PRODUCT, files))
}

/// The nearest name to the folder's that Cargo takes.
fn package_name(folder: &str) -> String {
    let words = folder.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-").to_lowercase();
    let is_ours = name.starts_with("moc-") || name.starts_with("moc_");
    if name.is_empty() {
        "app".to_owned()
    } else if name.starts_with(|letter: char| letter.is_ascii_digit())
        || is_ours
        || KEYWORDS.split(' ').any(|keyword| keyword == name)
        || TAKEN.contains(&&*name)
    {
        format!("app-{name}")
    } else {
        name
    }
}

impl New {
    pub fn execute(self) -> Result<()> {
        let board = board::find(&self.board)?;
        let (folder, shown) = (&self.folder, self.folder.display());
        ensure!(!folder.exists() || folder.is_dir(), "{shown} is a file, not a folder");
        let mut entries = folder.read_dir().into_iter().flatten().flatten();
        ensure!(entries.all(|entry| entry.file_name() == ".git"), "{shown} is not empty");

        let (more, needs, files) = match &self.cores[..] {
            cores if board.name() == Remoteproc.name() => beside_linux(cores)?,
            [] => one_program(board),
            cores => product(board, cores)?,
        };
        let settings = format!(
            "\n# What `cargo moc run` uses unless it is told otherwise.\n[package.metadata.moc]\nboard = \"{}\"\n{more}",
            board.name()
        );
        let write = || {
            fs::create_dir_all(folder)?;
            let name = package_name(
                &folder.canonicalize()?.file_name().unwrap_or_default().to_string_lossy(),
            );
            fs::write(folder.join("Cargo.toml"), sources::manifest(&name, &settings, needs))?;
            for (path, text) in &files {
                let path = folder.join(path);
                fs::create_dir_all(path.parent().unwrap_or(folder))?;
                fs::write(path, text)?;
            }
            fs::write(folder.join(".gitignore"), "/target\n")
        };
        write().with_context(|| format!("cannot write a project in {shown}"))?;
        let place = shell_word(&folder.to_string_lossy());
        say(format_args!(
            "wrote a project for {}. Try:\n    cd {place}\n    cargo moc run\n    cargo test",
            board.name()
        ));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::package_name;

    #[test]
    fn any_folder_gives_a_name_that_cargo_takes() {
        let folders = ["blinky", "My App, v2", "3d", "test", "moc-rt", "ééé", "Match", "_"];
        assert_eq!(
            folders.map(package_name),
            [
                "blinky",
                "my-app-v2",
                "app-3d",
                "app-test",
                "app-moc-rt",
                "app",
                "app-match",
                "app-_"
            ]
        );
    }
}
