//! `printf` from picolibc's build for size, while `memcpy` and the rest come from that for speed.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::Result;
use object::read::archive::ArchiveFile;

/// How the names of the members that format numbers end.
const MEMBERS: [&str; 3] = ["_vfprintf.c.o", "_dtoa_ryu.c.o", "_ryu_table.c.o"];

/// Puts those of `archive` in `folder`, and gives the options that make a library of them.
pub fn extract(archive: &Path, folder: &Path) -> Result<Vec<OsString>> {
    let bytes = fs::read(archive)?;
    let mut options = vec!["--start-lib".into()];
    for member in ArchiveFile::parse(&*bytes)?.members().flatten() {
        if let Some(end) = MEMBERS.iter().find(|end| member.name().ends_with(end.as_bytes())) {
            let file = folder.join(format!("picolibc{end}"));
            fs::write(&file, member.data(&*bytes)?)?;
            options.push(file.into());
        }
    }
    options.push("--end-lib".into());
    Ok(options)
}
