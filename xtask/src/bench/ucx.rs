//! `moc bench --ucx`: the C program of `--host`, with each library kept to TCP on the loopback.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use cargo_moc::board::{self, Ucx};
use cargo_moc::cleanup::{self, Scratch};
use cargo_moc::voice::say;

use super::host::{MEASUREMENTS, median};
use super::table::{columns, row};
use crate::commands::moc;
use crate::system_mpi::{MPICH, OPEN_MPI, TIMEOUT};

const ROUNDS: usize = 15;
const LIBRARIES: [&str; 3] = ["moc", "mpich", "openmpi"];

fn compiler(library: &str) -> Command {
    match library {
        "mpich" => MPICH.compiler(),
        "openmpi" => OPEN_MPI.compiler(),
        _ => {
            let mut command = moc();
            command.args(["cc", "--board=ucx"]);
            command
        }
    }
}

fn launcher(library: &str, program: &Path) -> Command {
    let mut command = match library {
        "mpich" => MPICH.launcher_by_tcp(2, program),
        "openmpi" => OPEN_MPI.launcher_by_tcp(2, program),
        _ => {
            let mut command = moc();
            command.args(["run", "-n2", "--timeout", TIMEOUT]).arg(program).arg("--");
            command
        }
    };
    command.env("UCX_TLS", "tcp,self").env("UCX_NET_DEVICES", "lo");
    command
}

/// Medians, by library and measurement.
pub fn measure(root: &Path) -> Result<BTreeMap<String, f64>> {
    board::set_up(&[&Ucx], &[MPICH.need, OPEN_MPI.need])?;
    MPICH.prepare()?;
    OPEN_MPI.prepare()?;
    let (source, scratch) = (root.join("bench/host/bench.c"), Scratch::new()?);
    let file = |name| scratch.path().join(name);
    for library in LIBRARIES {
        cleanup::text(compiler(library).args(["-O2", "-o"]).arg(file(library)).arg(&source))?;
    }
    let mut samples = BTreeMap::<_, Vec<f64>>::new();
    for round in 0..ROUNDS {
        say(format_args!("round {} of {ROUNDS}", round + 1));
        for library in LIBRARIES.into_iter().cycle().skip(round).take(LIBRARIES.len()) {
            fs::write(file("page"), [0; 4096])?;
            let printed = cleanup::text(launcher(library, &file(library)).arg(file("page")))?;
            for (name, _, rate) in MEASUREMENTS {
                let time = printed.split_whitespace().skip_while(|word| *word != name).nth(1);
                let time: f64 =
                    time.with_context(|| format!("{library} gave no {name}"))?.parse()?;
                let figure = rate.map_or(time, |amount| amount / time);
                samples.entry(format!("{library}_{name}")).or_default().push(figure);
            }
        }
    }
    let medians = samples.into_iter().map(|(name, all)| Some((name, median(all.into_iter())?)));
    Ok(medians.flatten().collect())
}

pub fn table(figures: &BTreeMap<String, f64>) -> String {
    let headings = ["MOC", "MPICH", "Open MPI", "MOC / the better"].map(String::from);
    let mut rows = vec![row("TCP on the loopback", headings)];
    for (name, title, rate) in MEASUREMENTS {
        let [ours, a, b] = LIBRARIES.map(|library| figures[&format!("{library}_{name}")]);
        let (better, digits) = if rate.is_some() { (a.max(b), 2) } else { (a.min(b), 0) };
        let cells = [ours, a, b].map(|figure| format!("{figure:.digits$}"));
        rows.push(row(title, cells.into_iter().chain([format!("{:.2}", ours / better)])));
    }
    columns(&rows) + &format!("Medians of {ROUNDS} interleaved rounds.\n")
}
