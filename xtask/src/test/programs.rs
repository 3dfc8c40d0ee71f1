//! The programs that check themselves, and where they are run.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};

use cargo_moc::program::Package;
use cargo_moc::voice::say;
use cargo_moc::{cleanup, sources};

use crate::commands::moc;

/// Each run's limit in seconds, far above what it needs.
const TIMEOUT: &str = "300";

/// A program, a board, and the numbers of ranks, or none for a package that lists its programs.
type Run = (&'static str, &'static str, &'static [usize]);

const RUNS: &[Run] = &[
    ("ring", "host", &[1, 2, 8]),
    ("ring", "virt-rv32", &[2, 7, 32]),
    ("ring", "sifive-u", &[5]),
    ("ring", "sim", &[1, 7, 32]),
    ("ring", "an521", &[1, 2]),
    ("ring", "rp2040", &[1, 2]),
    ("ring", "rp2350", &[1, 2]),
    ("runtime", "an521", &[2]),
    ("runtime", "rp2040", &[2]),
    ("runtime", "rp2350", &[2]),
    ("runtime", "linux-an521", &[2]),
    ("wire", "host", &[1]),
    ("wire", "virt-rv32", &[2]),
    ("runtime", "sim", &[3]),
    ("runtime", "host", &[2, 8]),
    ("runtime", "virt-rv32", &[3]),
    ("runtime", "sifive-u", &[5]),
    ("conformance", "host", &[2, 5]),
    ("conformance", "sim", &[4]),
    ("conformance", "virt-rv32", &[2, 7]),
    ("conformance", "sifive-u", &[5]),
    ("conformance", "an521", &[2]),
    ("conformance", "rp2040", &[2]),
    ("conformance", "rp2350", &[2]),
    ("conformance", "linux-an521", &[2]),
    ("async-tasks", "host", &[2, 5]),
    ("async-tasks", "sim", &[3]),
    ("async-tasks", "virt-rv32", &[1, 4]),
    ("async-tasks", "sifive-u", &[5]),
    ("collectives", "host", &[1, 9]),
    ("collectives", "sim", &[32]),
    ("collectives", "virt-rv32", &[7]),
    ("collectives", "sifive-u", &[5]),
    ("double-buffer", "sim", &[3]),
    ("double-buffer", "sifive-u", &[5]),
    ("interrupt-send", "host", &[2]),
    ("interrupt-send", "sim", &[3]),
    ("interrupt-send", "virt-rv32", &[2]),
    ("interrupt-send", "sifive-u", &[3]),
    ("interrupt-send", "an521", &[2]),
    ("restart", "rp2040", &[2]),
    ("restart", "rp2350", &[2]),
    ("restart", "linux-an521", &[2]),
    ("restart", "sim", &[3]),
    ("restart", "host", &[3]),
    ("restart", "virt-rv32", &[4]),
    ("restart", "sifive-u", &[5]),
    ("greeting", "virt-rv32", &[2]),
    ("greeting", "sifive-u", &[2]),
    ("greeting", "an521", &[2]),
    ("greeting", "rp2040", &[2]),
    ("greeting", "rp2350", &[2]),
];

/// These have several images each, and take long to build.
const PRODUCTS: &[Run] = &[
    ("crashes", "host", &[2]),
    ("crashes", "sim", &[2]),
    ("crashes", "virt-rv32", &[2]),
    ("crashes", "an521", &[2]),
    ("crashes", "rp2040", &[2]),
    ("crashes", "rp2350", &[2]),
    ("hub", "an521", &[]),
    ("hub", "sim", &[]),
    ("motor", "an521", &[]),
    ("motor", "linux-an521", &[]),
    ("motor", "sim", &[]),
    ("rpmsg-shell", "remoteproc", &[]),
    ("spawn", "host", &[]),
    ("spawn", "sim", &[]),
    ("spawn", "virt-rv32", &[]),
    ("spawn", "an521", &[]),
    ("spawn", "rp2040", &[]),
    ("spawn", "rp2350", &[]),
    ("spawn", "linux-an521", &[]),
    ("mixed", "host", &[]),
    ("mixed", "virt-rv32", &[]),
    ("mixed", "an521", &[]),
    ("mixed-reversed", "host", &[]),
    ("mixed-reversed", "virt-rv32", &[]),
    ("mixed-reversed", "an521", &[]),
];

/// Cargo's options for the programs that are run on `board`.
pub fn for_board(board: &str) -> Result<Vec<String>> {
    let mut options = Vec::new();
    for known in sources::programs()? {
        if RUNS.iter().chain(PRODUCTS).any(|run| (run.0, run.1) == (known.name.as_str(), board)) {
            options.extend(Package::read(&known.folder.join("Cargo.toml"))?.options(&known));
        }
    }
    Ok(options)
}

pub fn run_all(_root: &Path) -> Result<()> {
    run(RUNS)
}

pub fn run_products(_root: &Path) -> Result<()> {
    run(PRODUCTS)?;
    // Whether a send meets the boot that was just reset depends on the chip and the schedule.
    for seed in 1..=12 {
        ensure!(passes(&format!("run --board sim --seed {seed} spawn"))?, "seed {seed} failed");
    }
    Ok(())
}

/// Runs the tool with these words, and says how that went.
fn passes(words: &str) -> Result<bool> {
    let started = Instant::now();
    let output = cleanup::output(moc().args(words.split(' ')).args(["--timeout", TIMEOUT]))?;
    if output.status.success() {
        say(format_args!("ok: {words} ({:.1} s)", started.elapsed().as_secs_f64()));
    } else {
        cleanup::yield_to_signal();
        let said = [output.stdout, output.stderr].concat();
        say(format_args!("FAILED: {words}\n{}", String::from_utf8_lossy(&said)));
    }
    Ok(output.status.success())
}

fn run(runs: &[Run]) -> Result<()> {
    let mut failures = 0;
    for &(program, board, counts) in runs {
        let options = counts.iter().map(|ranks| format!(" -n {ranks}"));
        for ranks in options.chain(counts.is_empty().then(String::new)) {
            failures += usize::from(!passes(&format!("run --board {board}{ranks} {program}"))?);
        }
    }
    ensure!(failures == 0, "{failures} of the runs failed");
    Ok(())
}
