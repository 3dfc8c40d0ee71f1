//! What `services/src/describe.rs` leaves in a crate's compiled files.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ObjectSymbol};
use serde::Deserialize;

use super::shape::Shape;

/// A message type, which has one form, or an endpoint, which has its request's and its reply's.
#[derive(Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    pub name: String,
    pub endpoint: Option<Endpoint>,
    pub forms: Vec<Form>,
}

#[derive(Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    /// By which callers find it.
    pub name: String,
    pub fingerprint: u32,
    pub calls: usize,
    /// The bytes of a piece of a request and of a reply. They are 0 unless it is a long endpoint.
    pub pieces: [usize; 2],
}

#[derive(Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Form {
    pub fingerprint: u32,
    /// A type that borrows has none.
    pub longest: Option<usize>,
    #[serde(default)]
    pub is_plain: bool,
    /// A type with an encoding of its own has none.
    pub shape: Option<Shape>,
}

/// The items of these executables and Rust libraries, by name.
pub fn read(files: &[impl AsRef<Path>]) -> Result<BTreeSet<Item>> {
    let mut items = BTreeSet::new();
    for file in files {
        let bytes = fs::read(file)?;
        let Ok(archive) = ArchiveFile::parse(&*bytes) else {
            items.extend(of_object(&bytes)?);
            continue;
        };
        for member in archive.members() {
            // Within the archive it is not aligned.
            items.extend(of_object(&Vec::from(member?.data(&*bytes)?))?);
        }
    }
    Ok(items)
}

fn of_object(bytes: &[u8]) -> Result<Vec<Item>> {
    let Ok(file) = object::File::parse(bytes) else { return Ok(Vec::new()) };
    let text = |symbol: object::Symbol<'_, '_>| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        section.data_range(symbol.address(), symbol.size()).ok()?
    };
    file.symbols()
        .filter(|it| it.size() != 0 && it.name().is_ok_and(|it| it.contains("__MOC_DESCRIPTION")))
        .filter_map(text)
        .map(|text| serde_json::from_slice(text).context("the package needs this tool's MOC"))
        .collect()
}
