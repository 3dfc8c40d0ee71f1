//! Compiles a Cargo package for a board.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::build::{Build, Compiled, cargo_for};
use crate::board::{self, Board, Target};
use crate::{cargo, sources, toolchain};

/// The key by which one of MOC's own programs names the boards on which it needs the least code.
const FOR_SIZE: &str = "build-for-size";

/// The table of metadata in which one of MOC's own packages gives each binary its settings.
const BY_BINARY: &str = "moc-binaries";

const DESCRIBE: &str = "--features=moc-services/describe";

/// A package, or a workspace, as its manifest has it.
#[derive(Clone, Debug)]
pub struct Package {
    manifest: PathBuf,
    /// Where Cargo builds it, unless told otherwise.
    target: PathBuf,
    /// Its folder, as the user named it.
    shown: String,
    /// A workspace has none.
    declared: Option<Box<cargo_metadata::Package>>,
    /// In place of its only or its default binary.
    binary: Option<String>,
    /// Whether it is one of the examples and tests in MOC's own workspace.
    is_own: bool,
    /// In place of its profile's.
    opt_level: Option<&'static str>,
    /// Its `[package.metadata.moc]`, or a workspace's `[workspace.metadata.moc]`.
    pub(super) settings: Value,
}

impl Package {
    /// Reads the package's manifest.
    pub fn read(manifest: &Path) -> Result<Self> {
        let folder = manifest.parent().filter(|folder| *folder != Path::new(""));
        let shown = folder.unwrap_or(Path::new(".")).display().to_string();
        let manifest = fs::canonicalize(manifest)
            .ok()
            .with_context(|| format!("{shown} is not a Cargo package: it has no Cargo.toml"))?;
        let metadata = cargo::metadata(&manifest, &["--no-deps"])
            .with_context(|| format!("cannot read the package in {shown}"))?;
        let is_own = Some(metadata.workspace_root.as_std_path()) == sources::birthplace();
        let declared =
            metadata.packages.into_iter().find(|package| package.manifest_path == manifest);
        let is_root = manifest.parent() == Some(metadata.workspace_root.as_std_path());
        let of_package = declared.as_ref().and_then(|own| own.metadata.get("moc"));
        let of_workspace = metadata.workspace_metadata.get("moc").filter(|_| is_root);
        let settings = checked_settings(of_package, of_workspace)?;
        let declared = declared.map(Box::new);
        let target = metadata.target_directory.into();
        Ok(Self {
            manifest,
            target,
            shown,
            declared,
            binary: None,
            is_own,
            opt_level: None,
            settings,
        })
    }

    pub(super) fn folder(&self) -> &Path {
        self.manifest.parent().unwrap_or(&self.manifest)
    }

    fn binaries(&self) -> Vec<&str> {
        let targets = self.declared.iter().flat_map(|declared| &declared.targets);
        targets.filter(|target| target.is_bin()).map(|target| &*target.name).collect()
    }

    /// Whether it is a MOC program, or lists some.
    pub fn is_project(&self) -> bool {
        !self.settings.is_null() || self.depends_on("moc-rt") && !self.binaries().is_empty()
    }

    fn depends_on(&self, name: &str) -> bool {
        self.declared.iter().flat_map(|own| &own.dependencies).any(|needed| needed.name == name)
    }

    pub(super) fn has_binary(&self, name: &str) -> bool {
        self.binaries().contains(&name)
    }

    /// The same package, to run this one of its binaries.
    pub fn with_binary(self, binary: &str) -> Self {
        let own = self.declared.as_ref().filter(|_| self.is_own);
        let own = own.and_then(|it| it.metadata.get(BY_BINARY)?.get(binary)).cloned();
        Self { binary: Some(binary.to_owned()), settings: own.unwrap_or(self.settings), ..self }
    }

    /// Cargo's options for one of MOC's own programs, which is in this package.
    pub fn options(&self, program: &sources::Named) -> Vec<String> {
        let binaries =
            self.binaries().into_iter().filter(|it| !program.is_binary || *it == program.name);
        let package = self.declared.iter().map(|it| format!("--package={}", it.name));
        package.chain(binaries.map(|name| format!("--bin={name}"))).collect()
    }

    /// The same package, to be built at another optimisation level.
    pub fn with_opt_level(self, level: &'static str) -> Self {
        Self { opt_level: Some(level), ..self }
    }

    /// The binary to run, if this is a MOC program.
    pub(super) fn binary(&self) -> Result<&str> {
        let folder = &self.shown;
        let declared = self.declared.as_ref();
        let declared = declared
            .with_context(|| format!("{folder} is a workspace: name one of its programs"))?;
        let chosen = self.binary.as_deref().or(declared.default_run.as_deref());
        let binary = match (&self.binaries()[..], chosen) {
            (_, Some(binary)) | (&[binary], _) => binary,
            ([], _) => bail!("the package in {folder} has no binary to run"),
            _ => bail!(
                "the package in {folder} has several binaries: pick one with `default-run`, or list them as `programs` under [package.metadata.moc]"
            ),
        };
        ensure!(
            self.depends_on("moc-rt"),
            "the package in {folder} is not a MOC program: it does not depend on moc-rt"
        );
        Ok(binary)
    }

    /// Its name, and files in which its message types and those of its dependencies are described.
    pub fn describe(
        &self,
        board: &'static dyn Board,
        folder: &Path,
    ) -> Result<(&str, Vec<PathBuf>)> {
        let declared = self.declared.as_ref().filter(|_| self.depends_on("moc-services"));
        let name = &declared.with_context(|| {
            format!("{} does not depend on moc-services: name the package that has the message types", self.shown)
        })?.name;
        if self.depends_on("moc-rt") && !self.binaries().is_empty() {
            board::set_up(&[board], &[])?;
            let build = Build { describes: true, ..Build::new(board) };
            let compile =
                |binary| Ok(self.clone().with_binary(binary).compile(&build, folder)?.file);
            let binaries = self.binary.as_deref().map_or_else(|| self.binaries(), |it| vec![it]);
            let name = self.binary.as_deref().unwrap_or(name);
            return Ok((name, binaries.into_iter().map(compile).collect::<Result<_>>()?));
        }
        // Any other is built as its own settings say. With LTO a library would hold no object code.
        let mut cargo = toolchain::cargo();
        cargo.args(["build", "--quiet", "--message-format=json-render-diagnostics", DESCRIBE]);
        cargo.arg("--manifest-path").arg(&self.manifest).env("CARGO_PROFILE_DEV_LTO", "off");
        cargo.current_dir(self.folder()).envs(sources::build_settings(&self.manifest)?);
        let mut files = Vec::new();
        for artifact in cargo::build(&mut cargo, name, "its header")?.artifacts {
            let libraries = artifact
                .filenames
                .into_iter()
                .filter(|it| matches!(it.extension(), Some("rlib" | "a")));
            files.extend(libraries.chain(artifact.executable).map(PathBuf::from));
        }
        Ok((name, files))
    }

    pub(super) fn compile(&self, build: &Build, folder: &Path) -> Result<Compiled> {
        let (name, board) = (self.binary()?.to_owned(), build.board);
        let mut cargo = cargo_for(board, "rustc")?;
        cargo.args(cargo::QUIET_RELEASE).args(build.listener());
        cargo.args(build.describes.then_some(DESCRIBE));
        cargo.arg("--manifest-path").arg(&self.manifest).args(["--bin", &name]);
        // Cargo takes its settings from the folder that it runs in.
        let chosen = sources::build_settings(&self.manifest)?;
        cargo.current_dir(self.folder()).envs(chosen.clone());
        // With the kernel built for speed, the largest of our programs outgrows a local store.
        let mut tight = self.settings[FOR_SIZE].as_array().into_iter().flatten();
        let is_tight = self.is_own && tight.any(|on| on == board.name());
        let opt_level = self.opt_level.or(is_tight.then_some("z"));
        cargo.envs(opt_level.map(|level| ("CARGO_PROFILE_RELEASE_OPT_LEVEL", level)));
        // Optimising the standard library with our own would triple the time to build them. In a
        // loaded program it would give the library's thread-local variables an executable's form.
        if build.is_loaded || self.is_own && board.triple().is_none() {
            cargo.env("CARGO_PROFILE_RELEASE_LTO", "off");
        }
        if build.debug {
            cargo.env("CARGO_PROFILE_RELEASE_DEBUG", "true");
            // Macros and build scripts are not debugged, and need not be built again.
            cargo.env("CARGO_PROFILE_RELEASE_BUILD_OVERRIDE_DEBUG", "false");
        }
        cargo.arg("--").args(link_flags(build));

        // Builds of one name end in the same file, also those of other packages, so they take turns.
        // The build folder is Cargo's to make, so a first build has only its manifest.
        let target = chosen.map_or(self.target.clone(), |(_, target)| target);
        let turn = File::open(&self.manifest)?;
        turn.lock()?;
        let shared_turn = File::open(target).ok();
        shared_turn.iter().try_for_each(File::lock)?;
        let built = cargo::build(&mut cargo, &name, board.name())?;
        let made = built.artifacts.iter().rev().find_map(|artifact| artifact.executable.as_ref());
        let (made, file) = (made.context("Cargo names no executable")?, folder.join(&name));
        fs::copy(made, &file).with_context(|| format!("cannot copy {made}"))?;
        let search = |path: PathBuf| [OsString::from("-L"), path.into()];
        let linker_arguments = built.linked_paths.into_iter().flat_map(search).collect();
        Ok(Compiled { name, kernel: file.clone(), file, linker_arguments, arguments: Vec::new() })
    }
}

/// A manifest's table for the tool, unless some of it would be ignored.
fn checked_settings(of_package: Option<&Value>, of_workspace: Option<&Value>) -> Result<Value> {
    const KEYS: [&str; 4] = ["board", "ranks", "programs", "images"];
    let (table, place) = match (of_package, of_workspace) {
        (None, None) => return Ok(Value::Null),
        (Some(table), None) => (table, "[package.metadata.moc]"),
        (None, Some(table)) => (table, "[workspace.metadata.moc]"),
        _ => bail!(
            "the manifest has both [package.metadata.moc] and [workspace.metadata.moc]: keep one"
        ),
    };
    let keys = table.as_object().with_context(|| format!("{place} is not a table"))?;
    if let Some(key) = keys.keys().find(|key| !KEYS.contains(&key.as_str()) && *key != FOR_SIZE) {
        bail!("{place} has the key `{key}`, and takes only `{}`", KEYS.join("`, `"));
    }
    ensure!(
        !(keys.contains_key("ranks") && keys.contains_key("programs")),
        "{place} has `ranks` beside `programs`: give each its own, as in {{ program = \"app\", ranks = 2 }}"
    );
    Ok(table.clone())
}

fn link_flags(build: &Build) -> Vec<String> {
    // Logs are decoded from the symbols, so a profile must not strip them.
    let mut flags = vec!["-Cstrip=none".to_owned()];
    let link = |argument: &str| format!("-Clink-arg={argument}");
    match build.board.target() {
        // Its log strings keep the low 16 bits of their addresses, and its symbols stay its own.
        Target::Hosted if build.is_loaded => flags.extend(
            [
                "-shared",
                "-Wl,-T,moc-hosted.x,-Bsymbolic,-zmax-page-size=65536",
                "-Wl,--defsym=__data_start=ADDR(.data)",
            ]
            .map(link),
        ),
        Target::Hosted => {
            flags.extend(["-Crelocation-model=static".into(), link("-Wl,-T,moc-hosted.x")])
        }
        Target::Bare { roots, .. } => {
            flags.extend([link("--relocatable"), link("--no-gc-sections")]);
            flags.extend(roots.iter().map(|root| link(&format!("--undefined={root}"))));
        }
    }
    flags
}
