//! Builds the tests, learns which guards each reaches, and runs those that could notice a mutant.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::Result;
use crate::sites::{HARMLESS, Mutant};

/// A test has hung, which counts as noticing, after this and so many times what it usually takes.
const PATIENCE: Duration = Duration::from_secs(5);
const SLOWDOWN: u32 = 10;

pub struct Test {
    suite: PathBuf,
    name: String,
    takes: Duration,
    sites: Vec<usize>,
    /// How many mutants it has caught so far.
    catches: u32,
}

/// Every test of the suites that can notice. It fails if one does with nothing taken out.
pub fn survey(copy: &Path, is_quick: bool) -> Result<Vec<Test>> {
    let mut tests = Vec::new();
    for suite in build(copy, is_quick)? {
        // What was learnt holds until the suite is built anew.
        let notes = suite.with_extension("reached");
        let changed = |file: &Path| fs::metadata(file).and_then(|it| it.modified()).ok();
        if changed(&notes) <= changed(&suite) {
            fs::write(&notes, run_each(&suite)?)?;
        }
        for line in fs::read_to_string(&notes)?.lines() {
            let mut words = line.split(' ');
            let name = words.next().unwrap_or_default().into();
            let takes = Duration::from_micros(words.next().unwrap_or_default().parse()?);
            let sites = words.map(|site| Ok(site.parse()?)).collect::<Result<_>>()?;
            tests.push(Test { suite: suite.clone(), name, takes, sites, catches: 0 });
        }
    }
    Ok(tests)
}

/// Builds the suites, and gives their executables.
fn build(copy: &Path, is_quick: bool) -> Result<Vec<PathBuf>> {
    eprintln!("building the tests with a switch on every guard");
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["test", "--no-run", "--color=never", "--target-dir=target"]);
    cargo.args(["--package=moc-kernel", "--test=kernel"]);
    if !is_quick {
        cargo.args([
            "--package=moc-faults",
            "--test=faults",
            "--test=loom",
            "--package=moc-services",
        ]);
        for file in fs::read_dir(copy.join("services/tests"))? {
            if let Some(suite) = file?.file_name().to_string_lossy().strip_suffix(".rs") {
                cargo.args(["--test", suite]);
            }
        }
    }
    let output = cargo.env("RUSTFLAGS", "--cap-lints=allow").current_dir(copy).output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    let executables = said.lines().filter(|line| line.trim_start().starts_with("Executable"));
    let paths = executables.filter_map(|line| line.strip_suffix(')')?.rsplit_once('('));
    let suites: Vec<_> = paths.map(|(_, path)| copy.join(path)).collect();
    if suites.is_empty() || !output.status.success() {
        return Err(format!("the switched copy does not build:\n{said}").into());
    }
    Ok(suites)
}

/// A line for each test: its name, its microseconds, and the sites that it reaches.
fn run_each(suite: &Path) -> Result<String> {
    eprintln!("finding the guards that each test of {} reaches", suite.display());
    // The switches import upwards.
    let list = Command::new(suite).args(["--list", "--skip=layers::"]).output()?.stdout;
    let mut notes = String::new();
    for name in str::from_utf8(&list)?.lines().filter_map(|line| line.strip_suffix(": test")) {
        let start = Instant::now();
        let output = command(suite, name, HARMLESS).output()?;
        if !output.status.success() {
            return Err(format!("{name} fails with nothing taken out").into());
        }
        notes += &format!("{name} {}", start.elapsed().as_micros());
        let said = String::from_utf8_lossy(&output.stderr);
        notes.extend(said.lines().filter_map(|line| line.strip_prefix("reached")));
        notes += "\n";
    }
    Ok(notes)
}

fn command(suite: &Path, test: &str, mutant: usize) -> Command {
    let mut command = Command::new(suite);
    command.args(["--exact", test]).env("MOC_MUTANT", mutant.to_string()).stdout(Stdio::null());
    // A backtrace takes longer than most tests.
    command.env("RUST_BACKTRACE", "0");
    command
}

/// The name of a test that fails with this mutant. Those that are quick or have caught others go first.
pub fn first_failure(tests: &mut [Test], mutant: &Mutant) -> Result<Option<String>> {
    tests.sort_by_key(|test| test.takes / (1 + 8 * test.catches));
    for test in tests.iter_mut().filter(|test| test.sites.contains(&mutant.site())) {
        let mut command = command(&test.suite, &test.name, mutant.number);
        let (mut child, start) = (command.stderr(Stdio::null()).spawn()?, Instant::now());
        while child.try_wait()?.is_none() {
            if start.elapsed() > PATIENCE + SLOWDOWN * test.takes {
                child.kill()?;
                child.wait()?;
                return Ok(Some(format!("{}, which hangs", test.name)));
            }
            thread::sleep(Duration::from_millis(1));
        }
        if !child.wait()?.success() {
            test.catches += 1;
            return Ok(Some(test.name.clone()));
        }
    }
    Ok(None)
}
