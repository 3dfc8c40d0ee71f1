//! MPICH's tests, from Debian's source package.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cache;
use crate::cleanup::{self, Scratch};
use crate::setup::apt::{self, Apt};
use crate::setup::{self, Need};
use crate::voice::{say, with_progress};

/// The release whose tests are listed, and whose results the manual gives.
const VERSION: &str = "4.0.2";

/// What unpacks the archive.
pub const XZ: Need = Need::new(&["xz"], &["xz-utils"]);

/// The machine's own list of package sources, made to offer source packages.
fn write_source_lists(into: &Path) -> Result<()> {
    let parts = fs::read_dir("/etc/apt/sources.list.d")
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    for (number, path) in parts.chain(["/etc/apt/sources.list".into()]).enumerate() {
        let (Some(kind), Ok(text)) = (path.extension(), fs::read_to_string(&path)) else {
            continue;
        };
        let for_sources = |line: &str| match line.strip_prefix("deb ") {
            Some(rest) => format!("deb-src {rest}\n"),
            None if line.starts_with("Types:") => "Types: deb-src\n".into(),
            None => format!("{line}\n"),
        };
        if kind == "list" || kind == "sources" {
            fs::write(
                into.join(number.to_string()).with_extension(kind),
                text.lines().map(for_sources).collect::<String>(),
            )?;
        }
    }
    Ok(())
}

/// Fills `suite` with the folder `test/mpi`, and a file `VERSION`.
fn download(suite: &Path) -> Result<()> {
    ensure!(apt::is_present(), "they come from Debian's source package, and there is no apt-get");
    ensure!(setup::is_allowed(), "they have to be downloaded, and MOC_NO_INSTALL is set");
    let (sources, files) = (Scratch::new()?, Scratch::new()?);
    write_source_lists(sources.path())?;
    let apt = Apt::update(Some(sources.path()))?;
    with_progress("downloading Debian's source package of MPICH", || {
        apt.get(files.path(), &["source", "-qq", "--download-only", "mpich"], &[])
    })?;
    let original = |file: fs::DirEntry| {
        let name = file.file_name().into_string().ok().filter(|name| !name.ends_with(".asc"))?;
        Some((file.path(), name.strip_prefix("mpich_")?.split_once(".orig.tar.")?.0.to_owned()))
    };
    let found = fs::read_dir(files.path())?.flatten().find_map(original);
    let (archive, version) = found.context("the package has no original archive")?;
    let mut tar = Command::new("tar");
    tar.current_dir(suite)
        .arg("-xf")
        .arg(archive)
        .args(["--no-same-owner", "--strip-components=3"]);
    cleanup::text(tar.args(["--wildcards", "--no-wildcards-match-slash", "*/test/mpi"]))?;
    // The suite makes the lists of its datatype tests when it is configured, from these types.
    let mut generate = Command::new("sh");
    generate.current_dir(suite).arg("maint/gentests_dtp.sh");
    cleanup::text(generate.arg("--with-dtpools-datatypes=MPI_INT,MPI_INT:4+MPI_DOUBLE:8"))?;
    Ok(fs::write(suite.join("VERSION"), version)?)
}

/// The folder `test/mpi`, which is downloaded the first time.
pub fn suite() -> Result<PathBuf> {
    let kept = cache::root()?.join("mpich-tests");
    let _turn = cache::take_turn()?;
    if !kept.join("VERSION").is_file() {
        cache::add(&kept, download).context("cannot get MPICH's tests")?;
    }
    let version = fs::read_to_string(kept.join("VERSION"))?;
    if version != VERSION {
        say(format_args!(
            "this system has the tests of MPICH {version}, and the list is for {VERSION}: a test that has changed since may fail through no fault of MOC's"
        ));
    }
    Ok(kept)
}
