//! From what the user names to programs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::build::Part;
use super::c;
use super::rust::Package;
use crate::board::Board;
use crate::sources;

/// Something that can be run.
#[derive(Clone, Debug)]
pub enum Program {
    /// A Cargo package that uses `moc-rt`.
    Rust(Package),
    /// C sources that use MPI, or what `moc cc` made of some.
    C(c::Program),
}

impl Program {
    /// The program that comes with MOC under this name, or else the one at this path, or else
    /// the current package's binary of this name.
    pub fn find(name: &Path) -> Result<Self> {
        let programs = sources::programs()?;
        if let Some(known) = programs.iter().find(|it| name.as_os_str() == it.name.as_str()) {
            let package = Package::read(&known.folder.join("Cargo.toml"))?;
            return Ok(Self::Rust(match known.is_binary {
                true => package.with_binary(&known.name),
                false => package,
            }));
        }
        if let Some(program) = Self::at(name)? {
            return Ok(program);
        }
        ensure!(name.components().count() == 1, "there is no program at {}", name.display());
        let (here, binary) = (Package::read(Path::new("Cargo.toml")), name.to_string_lossy());
        if let Some(package) = here.ok().filter(|package| package.has_binary(&binary)) {
            return Ok(Self::Rust(package.with_binary(&binary)));
        }
        let names: Vec<_> = programs.iter().map(|known| known.name.as_str()).collect();
        bail!("there is no program or folder called {name:?}; MOC comes with {}", names.join(", "))
    }

    /// The program at `path`, if anything is there.
    fn at(path: &Path) -> Result<Option<Self>> {
        Ok(if path.is_dir() {
            Some(Self::Rust(Package::read(&path.join("Cargo.toml"))?))
        } else if path.is_file() && path.ends_with("Cargo.toml") {
            Some(Self::Rust(Package::read(path)?))
        } else if let Some(program) = c::Program::read(path)? {
            Some(Self::C(program))
        } else if path.exists() {
            bail!("{} is not a Cargo package, a C file or a program from `moc cc`", path.display())
        } else {
            None
        })
    }

    /// The board that it asks for when the command line names none.
    pub fn default_board(&self) -> Result<Option<&str>> {
        match self {
            Self::Rust(package) => {
                setting(&package.settings, "board", "a board's name", Value::as_str)
            }
            Self::C(program) => Ok(program.board()),
        }
    }

    /// The number of ranks that it asks for when the command line names none.
    pub fn default_ranks(&self) -> Result<Option<usize>> {
        let Self::Rust(package) = self else { return Ok(None) };
        setting(&package.settings, "ranks", "a number", count)
    }

    /// The files of its folder `linux`.
    pub fn linux_files(&self) -> Vec<PathBuf> {
        let Self::Rust(package) = self else { return Vec::new() };
        let entries = package.folder().join("linux").read_dir().into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect()
    }

    /// The parts of a run of this alone, with the ranks that were `asked` for or else its `own`.
    pub fn parts(&self, asked: Option<usize>, own: Option<usize>) -> Result<Vec<Part<Self>>> {
        let Some(listed) = self.listed()? else {
            return Ok(vec![Part { program: self.clone(), ranks: asked.or(own).unwrap_or(2) }]);
        };
        ensure!(
            asked.is_none(),
            "the package lists its `programs` with their ranks, so it takes no -n"
        );
        Ok(listed)
    }

    /// The parts that its manifest lists as `programs`, if it does.
    pub fn listed(&self) -> Result<Option<Vec<Part<Self>>>> {
        let Self::Rust(package) = self else { return Ok(None) };
        let filled = |value| Value::as_array(value).filter(|list| !list.is_empty());
        let list = setting(&package.settings, "programs", "a list of programs", filled)?;
        let part = |entry| {
            listed_entry(package, entry, "programs", "ranks")
                .map(|(program, ranks)| Part { program, ranks })
        };
        list.map(|list| list.iter().map(part).collect()).transpose()
    }

    /// Adds the `images` that its manifest lists to a run's `parts`, and gives the rank of each.
    pub fn add_images(
        &self,
        board: &dyn Board,
        parts: &mut Vec<Part<Self>>,
    ) -> Result<Option<Vec<usize>>> {
        let Self::Rust(package) = self else { return Ok(None) };
        let Some(list) =
            setting(&package.settings, "images", "a list of programs", Value::as_array)?
        else {
            return Ok(None);
        };
        ensure!(
            board.controls_cores(),
            "the package lists `images`, and {} cannot load any",
            board.name()
        );
        let ranks = Part::total(parts);
        let add = |entry| {
            let (program, rank) = listed_entry(package, entry, "images", "rank")?;
            ensure!(
                (1..ranks).contains(&rank),
                "`images` has one for rank {rank}, and rank 0 can load only ranks from 1 and below {ranks}"
            );
            parts.push(Part { program, ranks: 0 });
            Ok(rank)
        };
        list.iter().map(add).collect::<Result<_>>().map(Some)
    }
}

/// Reads `"NAME"` or `{ program = "NAME", NUMBER = N }` from a `list`. The number's default is 1.
fn listed_entry(
    package: &Package,
    entry: &Value,
    list: &str,
    number: &str,
) -> Result<(Program, usize)> {
    let keys = entry.as_object().into_iter().flat_map(|table| table.keys());
    if let Some(key) = keys.into_iter().find(|key| *key != "program" && *key != number) {
        bail!("an entry of `{list}` has the key `{key}`, and takes only `program` and `{number}`");
    }
    let name = entry.as_str().or(entry["program"].as_str());
    let name = name.with_context(|| {
        format!("an entry of `{list}` is neither a name nor a table with a `program`")
    })?;
    let number = setting(entry, number, "a number", count)?.unwrap_or(1);
    if package.has_binary(name) {
        return Ok((Program::Rust(package.clone().with_binary(name)), number));
    }
    let program = Program::at(&package.folder().join(name))?.with_context(|| {
        format!(
            "`{list}` lists {name:?}, which is neither a binary of the package nor a path from it"
        )
    })?;
    Ok((program, number))
}

fn count(value: &Value) -> Option<usize> {
    value.as_u64()?.try_into().ok()
}

fn setting<'a, T>(
    table: &'a Value,
    key: &str,
    kind: &str,
    read: impl Fn(&'a Value) -> Option<T>,
) -> Result<Option<T>> {
    let wrong = || format!("`{key}` under [package.metadata.moc] is not {kind}");
    table.get(key).map(|value| read(value).with_context(wrong)).transpose()
}
