//! Shows that the tests can fail: takes each fence, cache operation, check of a peer's data, ring
//! and wake out of the kernel and the services in turn, and looks for a test that notices.
//!
//! It builds once, in a copy of the workspace whose guards have run-time switches. Arguments
//! narrow the run to the mutants whose line in the output contains one of them, and `--quick` to the
//! kernel's own suite. A mutant may survive only if `reasons.txt` says why.
//!
//! | guard | mutant |
//! |---|---|
//! | A `fence`, `clean`, `invalidate`, ring or wake | It is taken out. A full fence is also weakened both ways. |
//! | The kernel's `check` of a peer's data, and a `confirm` of its incarnation | It always passes. |
//! | A `publish` to the annex | It has no fence. |
//! | A `set` in the annex | It has no clean. |
//!
//! Each test first has to pass with a harmless step added to every fence, so that none fails by accident.
//! That run also shows which guards a test reaches, and a mutant runs only those tests. The services'
//! bounds on a peer's data are plain conditions, and have no mutants.

mod reasons;
mod sites;
mod suites;

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let (quick, filters): (Vec<_>, Vec<_>) =
        env::args().skip(1).partition(|word| word == "--quick");
    match is_all_explained(!quick.is_empty(), &filters) {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        Err(error) => eprintln!("mutants: {error}"),
    }
    ExitCode::FAILURE
}

/// Whether the mutants that survive are exactly those that have a reason.
fn is_all_explained(is_quick: bool, filters: &[String]) -> Result<bool> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize()?;
    let copy = root.join("target/mutants");
    let mut mutants = Vec::new();
    copy_tree(&root, &copy, Path::new(""), &mut mutants)?;
    let reasons = reasons::parse(include_str!("reasons.txt"), &mutants)?;
    let name =
        |it: &sites::Mutant| format!("{}:{} {}, {}", it.file, it.line, it.function, it.change);
    mutants.retain(|it| filters.is_empty() || filters.iter().any(|word| name(it).contains(word)));
    if mutants.is_empty() {
        return Err(format!("no mutant's line contains any of {filters:?}").into());
    }
    let mut tests = suites::survey(&copy, is_quick)?;
    let (mut caught, mut excused, mut survived, mut needless) = (0, 0, 0, 0);
    for mutant in &mutants {
        let failure = suites::first_failure(&mut tests, mutant)?;
        let (count, verdict) = match (failure, reasons.get(&mutant.number)) {
            (Some(test), None) => (&mut caught, test),
            (Some(test), Some(_)) => (&mut needless, format!("HAS A REASON, but {test} fails")),
            (None, Some(reason)) => (&mut excused, format!("survived. {reason}")),
            (None, None) => (&mut survived, "SURVIVED".into()),
        };
        *count += 1;
        println!("{}: {verdict}", name(mutant));
    }
    println!(
        "{} mutants: {caught} caught, {excused} with a reason, {survived} survived without one, \
         {needless} caught in spite of one",
        mutants.len()
    );
    Ok(survived + needless == 0)
}

/// Copies `folder` of the workspace, leaving alone the files that are already right.
fn copy_tree(
    root: &Path,
    copy: &Path,
    folder: &Path,
    found: &mut Vec<sites::Mutant>,
) -> Result<()> {
    fs::create_dir_all(copy.join(folder))?;
    let entries = fs::read_dir(root.join(folder))?.map(|entry| Ok(entry?.file_name()));
    let mut names = entries.collect::<Result<Vec<_>>>()?;
    names.retain(|name| name != "target" && name != ".git");
    names.sort();
    // What has left the workspace since the last run would still be built.
    for entry in fs::read_dir(copy.join(folder))? {
        let entry = entry?;
        if entry.file_name() != "target" && !names.contains(&entry.file_name()) {
            let remove =
                if entry.file_type()?.is_dir() { fs::remove_dir_all } else { fs::remove_file };
            remove(entry.path())?;
        }
    }
    for path in names.iter().map(|name| folder.join(name)) {
        if root.join(&path).is_dir() {
            copy_tree(root, copy, &path, found)?;
            continue;
        }
        let bytes = switched(&path.to_string_lossy(), fs::read(root.join(&path))?, found)?;
        if fs::read(copy.join(&path)).ok().as_ref() != Some(&bytes) {
            fs::write(copy.join(&path), bytes)?;
        }
    }
    Ok(())
}

fn switched(path: &str, bytes: Vec<u8>, found: &mut Vec<sites::Mutant>) -> Result<Vec<u8>> {
    const TRAIT: &str = "pub unsafe trait Hal: Doorbell + Clock {";
    let text = || str::from_utf8(&bytes);
    let services = path.starts_with("services/src/").then_some(path);
    let text = match (path, path.strip_prefix("kernel/src/").or(services)) {
        ("hal/src/lib.rs", _) => format!("{}{}", text()?, sites::SWITCH),
        ("hal/src/memory.rs", _) => text()?.replace(TRAIT, &format!("{TRAIT}{}", sites::METHODS)),
        (_, Some(file)) if file.ends_with(".rs") => sites::instrument(file, text()?, found),
        _ => return Ok(bytes),
    };
    Ok(text.into_bytes())
}
