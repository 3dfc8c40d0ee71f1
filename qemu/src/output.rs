//! Files and command lines that the tool writes for the user.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// Where the bytes for `path` end up, and a new file beside that; none for a device or a pipe.
fn draft(path: &Path) -> Result<Option<(PathBuf, NamedTempFile)>> {
    ensure!(
        !path.is_dir() && !path.as_os_str().as_encoded_bytes().ends_with(b"/"),
        "it is a folder"
    );
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Ok(None);
    }
    let place = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder =
        place.parent().filter(|folder| folder.is_dir()).context("its folder does not exist")?;
    let permissions = old.map_or(Permissions::from_mode(0o666), |old| old.permissions());
    let draft =
        tempfile::Builder::new().prefix(".moc-").permissions(permissions).tempfile_in(folder);
    // The error would name the draft, which the user has never heard of.
    let draft = draft.map_err(|error| io::Error::from(error.kind()))?;
    Ok(Some((place, draft)))
}

/// A kind of file that the tool writes, told by how it starts.
pub struct Kind {
    pub name: &'static str,
    pub starts: &'static [&'static [u8]],
}

/// Finds out before a long run whether `path` can be written, and changes nothing.
///
/// Only an older file of the same `kind` may be replaced. A build reads files that nobody has named,
/// such as headers, so no list of inputs would keep them all safe.
pub fn check(path: &Path, kind: &Kind) -> Result<()> {
    let check = || {
        let Some((place, _)) = draft(path)?.filter(|(place, _)| place.exists()) else {
            return Ok(());
        };
        let (longest, mut old) = (kind.starts.iter().map(|start| start.len()).max(), Vec::new());
        File::open(place)?.take(longest.unwrap_or(0) as u64).read_to_end(&mut old)?;
        ensure!(
            old.is_empty() || kind.starts.iter().any(|start| old.starts_with(start)),
            "that would destroy a file which is not {}",
            kind.name
        );
        Ok(())
    };
    check().with_context(|| format!("cannot write {}", path.display()))
}

/// Fails if two of a command's `files`, its inputs and then its outputs, are the same.
pub fn check_distinct(files: &[&PathBuf]) -> Result<()> {
    let identity = |path: &PathBuf| match fs::metadata(path) {
        Ok(file) => Ok((file.dev(), file.ino())),
        Err(_) => Err(std::path::absolute(path).ok()),
    };
    for (index, file) in files.iter().enumerate() {
        ensure!(
            files[..index].iter().all(|earlier| identity(earlier) != identity(file)),
            "{} would be overwritten: give each output a name of its own",
            file.display()
        );
    }
    Ok(())
}

/// Makes a folder for outputs, unless it is there.
pub fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot make {}", path.display()))
}

/// Replaces the file at `path` all at once, so that a failure leaves the old one whole.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut writer = BufWriter::new(file);
        fill(&mut writer).and_then(|()| Ok(writer.flush()?))
    };
    let outcome = draft(path).and_then(|draft| match draft {
        Some((place, draft)) => {
            fill(draft.as_file()).and_then(|()| Ok(draft.persist(place).map(drop)?))
        }
        None => fill(&File::create(path)?),
    });
    outcome.with_context(|| format!("cannot write {}", path.display()))
}

/// `text` as one word for a shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "/._-+,=:@".contains(letter);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
