//! MPICH's tests, from Debian's source package.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::setup::{self, Need};
use crate::{cleanup, say, sources};

fn run(command: &mut Command) -> Result<String> {
    let output = cleanup::output(command)?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{} failed: {}",
        command.get_program().display(),
        complaint.trim_end()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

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

fn download(folder: &Path) -> Result<()> {
    setup::ensure(&[Need::program("apt-get", &["apt"]), Need::program("xz", &["xz-utils"])], &[])?;
    say("downloading Debian's source package of MPICH");
    for part in ["sources", "lists/partial", "cache", "suite"] {
        fs::create_dir_all(folder.join(part))?;
    }
    write_source_lists(&folder.join("sources"))?;
    // Lists and caches of its own, so that it needs no root and changes nothing on the machine.
    let apt_get = |arguments: &[&str]| {
        let mut command = Command::new("apt-get");
        command.current_dir(folder).args(["-qq", "-oDir::Etc::SourceList=/dev/null"]);
        for (setting, part) in
            [("Etc::SourceParts", "sources"), ("State::Lists", "lists"), ("Cache", "cache")]
        {
            let mut option = OsString::from(format!("-oDir::{setting}="));
            option.push(folder.join(part));
            command.arg(option);
        }
        run(command.args(arguments))
    };
    // A source that offers no source packages fails the update, and the others may still do.
    let updated = apt_get(&["update"]);
    apt_get(&["source", "--download-only", "mpich"])
        .map_err(|error| updated.err().unwrap_or(error))?;
    let mut files = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let archive = files.find(|file| {
        file.to_string_lossy().contains(".orig.tar.")
            && file.extension().is_some_and(|kind| kind != "asc")
    });
    let mut tar = Command::new("tar");
    tar.current_dir(folder).arg("-xf").arg(archive.context("the package has no original archive")?);
    run(tar.args([
        "-C",
        "suite",
        "--no-same-owner",
        "--strip-components=3",
        "--wildcards",
        "--no-wildcards-match-slash",
        "*/test/mpi",
    ]))?;
    // The suite makes the lists of its datatype tests when it is configured, from these types.
    let mut generate = Command::new("sh");
    generate.current_dir(folder.join("suite")).arg("maint/gentests_dtp.sh");
    run(generate.arg("--with-dtpools-datatypes=MPI_INT,MPI_INT:4+MPI_DOUBLE:8")).map(drop)
}

/// The folder `test/mpi`, which is downloaded the first time.
pub fn suite() -> Result<PathBuf> {
    let cache = sources::cache()?;
    let kept = cache.with_file_name("mpich-tests");
    if !kept.is_dir() {
        let parent = cache.parent().unwrap_or(&cache);
        fs::create_dir_all(parent)?;
        let work = tempfile::tempdir_in(parent)?;
        download(work.path()).context("cannot get MPICH's tests")?;
        // Another run may have got there first.
        fs::rename(work.path().join("suite"), &kept)
            .or_else(|error| if kept.is_dir() { Ok(()) } else { Err(error) })?;
    }
    Ok(kept)
}
