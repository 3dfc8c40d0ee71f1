//! Where MOC's own sources are: in a checkout, in Cargo's copy of a git repository, or only in a
//! registry, depending on how this tool was installed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{cache, cargo, output};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The folder whose packages can be run by name, and the packages whose binaries can.
const EXAMPLES: &str = "examples";
const COLLECTIONS: [&str; 3] = ["conformance", "examples/basics", "tests/programs"];

/// The examples that the tool carries, for when there is no workspace.
const BUNDLED: [(&str, &str); 2] =
    [("edges", include_str!("../bundled/edges.rs")), ("ring", include_str!("../bundled/ring.rs"))];

/// A program that comes with MOC.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Named {
    /// What the user calls it.
    pub name: String,
    /// Its package.
    pub folder: PathBuf,
    /// Whether it is only the package's binary of that name.
    pub is_binary: bool,
}

/// The folders of the crates that a program may depend on, by their names after `moc-`.
const FOLDERS: [(&str, &str); 4] = [
    ("embassy", "runtime/embassy"),
    ("host", "boards/host"),
    ("rt", "runtime"),
    ("sim-tasks", "sim/tasks"),
];

/// What a package needs: MOC's crates by their names after `moc-`, and other people's.
pub struct Dependencies {
    ours: &'static [&'static str],
    ours_for_tests: &'static [&'static str],
    others: &'static str,
}

/// Those of one program for every rank.
pub const PLAIN: Dependencies =
    Dependencies { ours: &["kernel", "rt"], ours_for_tests: &["host"], others: "" };

/// Those of a product on Embassy with the services.
pub const PRODUCT: Dependencies = Dependencies {
    ours: &["embassy", "hal", "kernel", "rt", "services"],
    ours_for_tests: &["sim-tasks"],
    others: r#"embassy-executor = "0.10"
embassy-futures = "0.1"
embassy-time = "0.5"
"#,
};

/// Those of an Embassy image that speaks RPMsg.
pub const RPMSG: Dependencies = Dependencies {
    ours: &["embassy", "rpmsg", "rt"],
    ours_for_tests: &[],
    others: r#"embassy-executor = "0.10"
embassy-futures = "0.1"
embassy-time = "0.5"
embedded-io-async = "0.7"
"#,
};

#[derive(Debug, Hash, PartialEq)]
enum Origin {
    Checkout(&'static Path),
    Git { url: String, commit: String },
    Registry,
}

/// The workspace that this tool was compiled in, if it is still there.
pub fn birthplace() -> Option<&'static Path> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
    root.filter(|root| root.join("kernel/Cargo.toml").is_file())
}

/// Reads a source as Cargo spells it: `cargo-moc 0.1.0 (git+URL?branch=main#COMMIT)`.
fn git_origin(package: &str) -> Option<Origin> {
    let (_, source) =
        package.strip_prefix("cargo-moc ")?.strip_suffix(')')?.split_once(" (git+")?;
    let (url, commit) = source.rsplit_once('#')?;
    Some(Origin::Git { url: url.split('?').next()?.to_owned(), commit: commit.to_owned() })
}

fn origin() -> Origin {
    // `cargo install` lists what it has installed, and from where, beside its `bin`.
    let installed = || {
        let list = env::current_exe().ok()?.parent()?.with_file_name(".crates2.json");
        let list: Value = serde_json::from_slice(&fs::read(list).ok()?).ok()?;
        list["installs"].as_object()?.keys().find_map(|package| git_origin(package))
    };
    installed().or(birthplace().map(Origin::Checkout)).unwrap_or(Origin::Registry)
}

/// A folder for what an installed tool builds of MOC's own.
fn own_folder() -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (origin(), env!("CARGO_MANIFEST_DIR")).hash(&mut hasher);
    Ok(cache::root()?.join(format!("{VERSION}-{:08x}", hasher.finish() as u32)))
}

/// MOC's workspace. Where Cargo has thrown its copy of the repository away, it is fetched again.
pub fn checkout() -> Result<PathBuf> {
    if let Some(root) = birthplace() {
        return Ok(root.to_owned());
    }
    ensure!(
        origin() != Origin::Registry,
        "this needs all of MOC's sources: run `./moc` in a checkout, or install the tool with `--git`"
    );
    let kernel = dependency(&unpack(BUNDLED[0])?, "moc-kernel")?;
    Ok(kernel.parent().unwrap_or(&kernel).to_owned())
}

/// The folder of a crate that `package` depends on, fetched if need be.
fn dependency(package: &Path, name: &str) -> Result<PathBuf> {
    let metadata = cargo::metadata(&package.join("Cargo.toml"), &[]);
    let packages = metadata.context("cannot fetch MOC's sources")?.packages;
    let found = packages.iter().find(|package| package.name == name);
    let folder = found.and_then(|found| found.manifest_path.parent());
    folder.map(Into::into).context("Cargo does not say where MOC's sources are")
}

/// A package in which Cargo can build `moc-mpi` with its runtime, the options that this takes, and
/// that crate's own folder.
pub fn mpi() -> Result<(PathBuf, &'static [&'static str], PathBuf)> {
    if origin() != Origin::Registry {
        let folder = checkout()?.join("mpi");
        return Ok((folder.clone(), &["--features=rt"], folder));
    }
    let needed =
        format!("[dependencies]\nmoc-mpi = {{ version = \"={VERSION}\", features = [\"rt\"] }}");
    let package = write_package(
        "mpi",
        &manifest("mpi", "", &PLAIN).replacen("[dependencies]", &needed, 1),
        "fn main() {}\n",
    )?;
    let folder = dependency(&package, "moc-mpi")?;
    Ok((package, &["--package=moc-mpi"], folder))
}

/// The programs that come with MOC, in order.
pub fn programs() -> Result<Vec<Named>> {
    if origin() == Origin::Registry {
        let named = |example: (&str, &str)| {
            Ok(Named { name: example.0.to_owned(), folder: unpack(example)?, is_binary: false })
        };
        return BUNDLED.into_iter().map(named).collect();
    }
    let root = checkout()?;
    let entries = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten();
    let name = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let collections = COLLECTIONS.map(|folder| root.join(folder));
    let is_program = |folder: &PathBuf| {
        let manifest = fs::read_to_string(folder.join("Cargo.toml"));
        manifest.is_ok_and(|text| text.contains("\nmoc-rt")) && !collections.contains(folder)
    };
    let packages = entries(root.join(EXAMPLES)).map(|entry| entry.path()).filter(is_program);
    let mut programs: Vec<_> =
        packages.map(|folder| Named { name: name(&folder), folder, is_binary: false }).collect();
    for folder in &collections {
        let named =
            |path: PathBuf| Named { name: name(&path), folder: folder.clone(), is_binary: true };
        programs.extend(entries(folder.join("src/bin")).map(|entry| named(entry.path())));
    }
    programs.sort();
    Ok(programs)
}

/// The environment in which Cargo is to build the package at `path`, from any folder. Cargo's
/// copy of a repository is not to be written to.
pub fn build_settings(path: &Path) -> Result<Option<(&'static str, PathBuf)>> {
    const TARGET: &str = "CARGO_TARGET_DIR";
    if let Some(chosen) = env::var_os(TARGET).filter(|chosen| !chosen.is_empty()) {
        return Ok(Some((TARGET, std::path::absolute(chosen)?)));
    }
    let is_cargos = matches!(origin(), Origin::Git { .. })
        && birthplace()
            .is_some_and(|root| fs::canonicalize(root).is_ok_and(|root| path.starts_with(root)));
    Ok(if is_cargos { Some((TARGET, own_folder()?.join("target"))) } else { None })
}

/// A TOML string. JSON's escapes mean the same there.
fn toml_string(text: &str) -> String {
    Value::from(text).to_string()
}

/// The manifest of a program that depends on the MOC that this tool came with. `extra` goes at
/// the end of its `[package]`.
pub fn manifest(name: &str, extra: &str, needs: &Dependencies) -> String {
    let origin = origin();
    let line = |name: &&str| {
        let folder = FOLDERS.iter().find(|(known, _)| known == name).map_or(*name, |it| it.1);
        let source = match &origin {
            Origin::Checkout(root) => {
                format!("path = {}", toml_string(&root.join(folder).to_string_lossy()))
            }
            Origin::Git { url, commit } => {
                format!("git = {}, rev = \"{commit}\"", toml_string(url))
            }
            Origin::Registry => format!("version = \"={VERSION}\""),
        };
        // Every program logs with `defmt`. The runtime turns that on only in the kernel and the HAL.
        let features = if *name == "services" { r#", features = ["defmt"]"# } else { "" };
        format!("moc-{name} = {{ {source}{features} }}\n")
    };
    let [ours, for_tests] =
        [needs.ours, needs.ours_for_tests].map(|list| list.iter().map(line).collect::<String>());
    let others = needs.others;
    let patches = if origin == Origin::Registry { unpacked_neighbours() } else { String::new() };
    format!(
        "[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n{extra}\n\
         [dependencies]\ndefmt = \"1\"\n{others}{ours}\n\
         [dev-dependencies]\n{for_tests}\n\
         [profile.release]\ncodegen-units = 1\nlto = true\n\n\
         [workspace]\n{patches}"
    )
}

/// A tool that was installed from packages unpacked side by side uses those, not a registry's.
fn unpacked_neighbours() -> String {
    let own = Path::new(env!("CARGO_MANIFEST_DIR"));
    // Cargo leaves one of these in each package that it got from a registry.
    if [".cargo-ok", ".cargo-checksum.json"].iter().any(|mark| own.join(mark).exists()) {
        return String::new();
    }
    let patch = |folder: PathBuf| {
        let name = folder.file_name()?.to_str()?.strip_suffix(VERSION)?.strip_suffix('-')?;
        let is_ours = name.starts_with("moc-") && folder.join("src/lib.rs").is_file();
        is_ours
            .then(|| format!("{name} = {{ path = {} }}\n", toml_string(&folder.to_string_lossy())))
    };
    let neighbours = own.with_file_name("").read_dir().into_iter().flatten().flatten();
    let mut patches: Vec<_> = neighbours.filter_map(|entry| patch(entry.path())).collect();
    patches.sort();
    if patches.is_empty() {
        String::new()
    } else {
        format!("\n[patch.crates-io]\n{}", patches.concat())
    }
}

/// Writes a bundled example into the cache, leaving files that are right as they are.
fn unpack((name, source): (&str, &str)) -> Result<PathBuf> {
    write_package(name, &manifest(name, "", &PLAIN), source)
}

fn write_package(name: &str, manifest: &str, source: &str) -> Result<PathBuf> {
    let package = own_folder()?.join(name);
    fs::create_dir_all(package.join("src"))
        .with_context(|| format!("cannot make {}", package.display()))?;
    for (file, text) in [("Cargo.toml", manifest), ("src/main.rs", source)] {
        if fs::read_to_string(package.join(file)).ok().as_deref() != Some(text) {
            output::write(&package.join(file), |file| Ok(file.write_all(text.as_bytes())?))?;
        }
    }
    Ok(package)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_product_can_log_what_the_services_give() {
        let manifest = manifest("product", "", &PRODUCT);
        let services = manifest.lines().find(|line| line.starts_with("moc-services"));
        assert!(services.unwrap().ends_with(r#", features = ["defmt"] }"#), "{manifest}");
    }

    #[test]
    fn a_git_installation_is_traced_to_its_repository_and_commit() {
        let found = git_origin("cargo-moc 0.1.0 (git+file:///a%20b/moc?branch=next#0123abc)");
        assert_eq!(
            found,
            Some(Origin::Git { url: "file:///a%20b/moc".into(), commit: "0123abc".into() })
        );
        assert_eq!(git_origin("cargo-moc 0.1.0 (path+file:///moc/qemu)"), None);
        assert_eq!(git_origin("another 0.1.0 (git+file:///moc#0123abc)"), None);
    }
}
