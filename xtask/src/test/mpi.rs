//! The C interface: MOC's own tests, the examples beside MPICH, and the library without the tool.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};

use cargo_moc::cleanup::{self, Process, Scratch};
use cargo_moc::program::c::CXX;
use cargo_moc::setup;
use cargo_moc::sources;
use cargo_moc::voice::say;

use crate::commands::{CMAKE, build_folder, cmake, moc, succeed};
use crate::system_mpi::MPICH;

const RUNS: [(&str, &str); 4] =
    [("host", "3"), ("virt-rv32", "4"), ("sifive-u", "5"), ("an521", "2")];

/// Tests from every part of MPICH's suite that take a moment each.
const QUICK: &[&str] = &[
    "attr/attrerrcomm",
    "coll/allred4",
    "coll/alltoallw_zeros",
    "coll/exscan2",
    "coll/gather2",
    "coll/opminloc",
    "coll/opprod",
    "coll/redscat",
    "coll/scatterv",
    "comm/comm_group_half",
    "datatype/getpartelm",
    "datatype/lbub",
    "datatype/subarray",
    "errors",
    "group/grouptest2",
    "init",
    "pt2pt/bsendfrag",
    "pt2pt/rcancel",
    "rma/acc_pairtype",
    "rma/linked_list",
    "rma/lockcontention",
    "rma/pscw_ordering",
    "rma/win_shared",
    "topo/cartshift1",
    "topo/dims1",
];

pub const HARD_FLOAT: &str = "thumbv7em-none-eabihf";

/// Whether the C tests are run on `board`.
pub fn runs_on(board: &str) -> bool {
    RUNS.iter().any(|run| run.0 == board)
}

fn c_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let files = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let mut files: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|kind| kind == "c")).collect();
    files.sort();
    Ok(files)
}

fn run_c(board: &str, ranks: &str) -> Command {
    let mut command = moc();
    // These two have the small preset.
    let store = if ["sifive-u", "an521"].contains(&board) { "-DLOCAL_STORE" } else { "" };
    command.args(["run", "--timeout=300", "--board", board, "-n", ranks]);
    command.arg(format!("--cflags=-Wall -Werror {store}"));
    command
}

/// MOC's own tests in C, on every board that takes C.
pub fn own(root: &Path) -> Result<()> {
    let main = root.join("tests/mpi/main.c");
    for test in c_files(&root.join("tests/mpi"))?.iter().filter(|file| **file != main) {
        for (board, ranks) in RUNS {
            succeed(run_c(board, ranks).args([test, &main]))?;
        }
        say(format_args!("ok: {}", test.display()));
    }
    for board in ["host", "virt-rv32"] {
        succeed(run_c(board, "2").arg("--universe=5").arg(root.join("tests/mpi/spawn/family.c")))?;
    }
    succeed(run_c("host", "3").arg(root.join("tests/mpi/host/threads.c")))?;

    let mut stranger = run_c("host", "1");
    stranger.arg("--universe=2").arg(root.join("tests/mpi/spawn/stranger.c"));
    fails_saying(&mut stranger, &["is no MPI program"])?;
    passes_after_warning(
        run_c("host", "2").arg(root.join("tests/mpi/host/stuck.c")).arg(&main),
        &["a greater MOC_MPI_IDS", "MOC_MPI_REQUESTS. Still waiting"],
    )
}

/// A generated header is clean C and C++, and its program agrees with the Rust types that it is from.
pub fn header(root: &Path) -> Result<()> {
    const STRICT: &str = "-Wall -Wextra -Werror";
    setup::ensure(&[CXX], &[])?;
    let scratch = Scratch::new()?;
    let header = scratch.path().join("header.h");
    for board in ["host", "an521"] {
        succeed(moc().args(["header", "header", "--board", board, "--out"]).arg(&header))?;
        let mut run = moc();
        run.args(["run", "--timeout=300", "--board", board, "header", ":"]);
        run.arg(format!("--cflags={STRICT} -I."))
            .arg(root.join("tests/programs/src/bin/header/check.c"));
        succeed(run.current_dir(scratch.path()))?;
    }
    for language in [["-xc", "-std=c11"], ["-xc++", "-std=c++11"]] {
        let mut compiler = Command::new(CXX.program());
        compiler.args(language).args(STRICT.split(' ')).args(["-pedantic", "-Wconversion"]);
        succeed(compiler.args(["-fsyntax-only", "-I"]).arg(root.join("mpi/include")).arg(&header))?;
    }
    Ok(())
}

/// Ends the run's input once it has given all the warnings. It is to give each just once.
fn passes_after_warning(command: &mut Command, warnings: &[&str]) -> Result<()> {
    let (input, writer) = io::pipe()?;
    let mut run = Process::spawn_tidy(command.stdin(input).stderr(Stdio::piped()))?;
    let (mut writer, mut said) = (Some(writer), String::new());
    let mut errors = BufReader::new(run.take_stderr().context("the run has no stderr")?);
    while errors.read_line(&mut said)? != 0 {
        writer.take_if(|_| warnings.iter().all(|warning| said.contains(warning)));
    }
    let status = run.wait()?;
    ensure!(
        status.success() && warnings.iter().all(|warning| said.matches(warning).count() == 1),
        "{command:?} was to pass after {warnings:?}, but gave {status} and {said:?}"
    );
    Ok(())
}

fn fails_saying(command: &mut Command, causes: &[&str]) -> Result<()> {
    let output = cleanup::output(command)?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(
        !output.status.success() && causes.iter().all(|cause| said.contains(cause)),
        "{command:?} was to fail with {causes:?}, but gave {} and {said:?}",
        output.status
    );
    Ok(())
}

/// What a run prints, whichever rank came first.
fn sorted_lines(command: &mut Command) -> Result<Vec<String>> {
    let mut lines: Vec<_> = cleanup::text(command)?.lines().map(String::from).collect();
    lines.sort();
    Ok(lines)
}

/// The examples print the same under MPICH, and a part of its suite passes.
pub fn beside_mpich(root: &Path) -> Result<()> {
    MPICH.prepare()?;
    let scratch = Scratch::new()?;
    for example in c_files(&root.join("examples/mpi"))? {
        let built = scratch.path().join("example");
        succeed(MPICH.compiler().arg(&example).args(["-O2", "-w", "-lm", "-o"]).arg(&built))?;
        let expected = sorted_lines(&mut MPICH.launcher(4, &built))?;
        for (board, _) in RUNS.into_iter().filter(|run| run.0 != "an521") {
            let printed = sorted_lines(run_c(board, "4").arg(&example))?;
            let name = example.display();
            ensure!(
                !printed.is_empty() && printed == expected,
                "{name} prints {printed:?} on {board}, but {expected:?} under MPICH"
            );
        }
        say(format_args!("ok: {} agrees with MPICH", example.display()));
    }
    let suite =
        |board| succeed(moc().args(["mpich-suite", "--timeout=120", "--board", board]).args(QUICK));
    ["host", "virt-rv32"].into_iter().try_for_each(suite)
}

/// The library in CMake projects: on `an521`, over ports in C, and in a hard-float program.
pub fn without_tool(root: &Path) -> Result<()> {
    setup::ensure(&CMAKE, &[HARD_FLOAT])?;
    let (example, builds) = (root.join("examples/cmake"), build_folder(root)?.join("cmake"));
    succeed(Command::new(example.join("run")).envs(sources::build_settings(root)?))?;

    cmake(&root.join("tests/mpi/port"), &builds.join("port"), &[])?;
    for program in ["port/port", "port/greeting", "port/crash", "port/windows"] {
        succeed(Command::new("timeout").arg("300").arg(builds.join(program)))?;
    }
    exports_only_its_headers(root, &builds.join("port/moc/libmoc_mpi.a"))?;
    cmake(&root.join("tests/mpi/simulated"), &builds.join("simulated"), &[])?;
    succeed(Command::new("timeout").arg("600").arg(builds.join("simulated/port")))?;

    // With nothing thrown away, every function of the library has to link.
    let options = [
        &format!("-DMOC_RUST_TARGET={HARD_FLOAT}"),
        "-DCPU=-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16",
        "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--gc-keep-exported",
    ];
    cmake(&example, &builds.join("hard-float"), &options)?;
    exports_only_its_headers(root, &builds.join("hard-float/moc/libmoc_mpi.a"))
}

/// Any other symbol could clash with one of the program's.
pub fn exports_only_its_headers(root: &Path, library: &Path) -> Result<()> {
    let (defined, declared) = (defined(library)?, declared(root)?);
    let odd: Vec<_> = defined.symmetric_difference(&declared).collect();
    ensure!(odd.is_empty(), "{} and its headers differ in {odd:?}", library.display());
    Ok(())
}

/// The library's symbols that a C program could name.
fn defined(library: &Path) -> Result<BTreeSet<String>> {
    let bytes = fs::read(library)?;
    let member =
        ArchiveFile::parse(&*bytes)?.members().next().context("the library is empty")??;
    // Within the archive it is not aligned.
    let member = member.data(&*bytes)?.to_vec();
    let file = object::File::parse(&*member)?;
    let global = file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
    Ok(global.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())).collect())
}

/// The functions of the two headers.
fn declared(root: &Path) -> Result<BTreeSet<String>> {
    let include = root.join("mpi/include");
    let text =
        fs::read_to_string(include.join("mpi.h"))? + &fs::read_to_string(include.join("moc.h"))?;
    let functions = |line: &str| {
        if let Some(twice) = line.strip_prefix("MOC_TWICE(") {
            let name = twice.split(',').nth(1)?.trim();
            return Some(vec![name.to_owned(), format!("P{name}")]);
        }
        let (result, name) = line.split_once('(')?.0.split_once(' ')?;
        ["int", "double", "void", "size_t", "moc_deadline"]
            .contains(&result)
            .then(|| vec![name.to_owned()])
    };
    Ok(text.lines().filter_map(functions).flatten().collect())
}
