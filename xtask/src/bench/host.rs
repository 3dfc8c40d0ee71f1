//! `moc bench --host`: one C program, built against MOC, MPICH and Open MPI, and timed in turn.
//!
//! What a cache line costs between two processors can change within seconds, on a virtual machine
//! above all. So each sample comes with that raw cost from before and after it, and is compared
//! only with samples of the same mode.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use cargo_moc::cleanup::{self, Scratch};
use cargo_moc::voice::say;
use cargo_moc::{setup, sources};

use super::table::{columns, row};
use crate::commands::moc;
use crate::system_mpi::{MPICH, OPEN_MPI, TIMEOUT};

const ROUNDS: usize = 15;
/// Raw costs that differ by more than this factor belong to different modes.
const SAME_MODE: f64 = 1.8;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Library {
    Moc,
    Mpich,
    OpenMpi,
}

/// With the start of their figures' names.
const LIBRARIES: [(Library, &str); 3] =
    [(Library::Moc, "moc"), (Library::Mpich, "mpich"), (Library::OpenMpi, "openmpi")];

/// The program's name for a measurement, its title, and for a rate what to divide by nanoseconds.
pub const MEASUREMENTS: [(&str, &str, Option<f64>); 11] = [
    ("latency_8", "8 B half round trip, ns", None),
    ("latency_1024", "1 KiB half round trip, ns", None),
    ("barrier", "barrier, ns", None),
    ("allreduce_8", "8 B allreduce, ns", None),
    ("iallreduce_8", "8 B non-blocking allreduce, ns", None),
    ("rate_8", "8 B messages, million/s", Some(1000.0)),
    ("bandwidth_65536", "64 KiB, GB/s", Some(65_536.0)),
    ("bandwidth_1048576", "1 MiB, GB/s", Some(1_048_576.0)),
    ("put_8", "8 B put with flush, ns", None),
    ("get_8", "8 B get with flush, ns", None),
    ("fetch_and_add_8", "8 B fetch and add with flush, ns", None),
];

impl Library {
    fn compiler(self) -> Command {
        match self {
            Self::Moc => {
                let mut command = moc();
                command.arg("cc");
                command
            }
            Self::Mpich => MPICH.compiler(),
            Self::OpenMpi => OPEN_MPI.compiler(),
        }
    }

    /// Starts two ranks, which pin themselves.
    fn launcher(self, program: &Path) -> Command {
        match self {
            Self::Moc => {
                let mut command = moc();
                command
                    .args(["run", "--board=host", "-n2", "--timeout", TIMEOUT])
                    .arg(program)
                    .arg("--");
                command
            }
            Self::Mpich => MPICH.launcher(2, program),
            Self::OpenMpi => OPEN_MPI.launcher(2, program),
        }
    }
}

/// Runs a command, and gives what it printed.
fn output_of(command: &mut Command, what: &str) -> Result<String> {
    cleanup::text(command).with_context(|| format!("cannot {what}"))
}

#[derive(Debug)]
struct Sample {
    library: &'static str,
    name: String,
    nanoseconds: f64,
    /// A cache line's half round trip, before and after.
    raw: [f64; 2],
}

fn parse(library: &'static str, line: &str) -> Option<Sample> {
    let (name, numbers) = line.split_once(' ')?;
    let numbers: Option<Vec<f64>> = numbers.split(' ').map(|number| number.parse().ok()).collect();
    let [nanoseconds, before, after] = numbers?.try_into().ok()?;
    Some(Sample { library, name: name.to_owned(), nanoseconds, raw: [before, after] })
}

fn measure() -> Result<Vec<Sample>> {
    let (source, scratch) = (sources::checkout()?.join("bench/host/bench.c"), Scratch::new()?);
    setup::ensure(&[MPICH.need, OPEN_MPI.need], &[])?;
    MPICH.prepare()?;
    OPEN_MPI.prepare()?;
    for (library, name) in LIBRARIES {
        say(format_args!("building the benchmark against {name}"));
        let mut compiler = library.compiler();
        compiler.args(["-O2", "-o"]).arg(scratch.path().join(name)).arg(&source);
        output_of(&mut compiler, &format!("build against {name}"))?;
    }
    let (page, mut samples) = (scratch.path().join("page"), Vec::new());
    for round in 0..ROUNDS {
        say(format_args!("round {} of {ROUNDS}", round + 1));
        for (library, name) in LIBRARIES.into_iter().cycle().skip(round).take(LIBRARIES.len()) {
            fs::write(&page, [0; 4096])?;
            let mut launcher = library.launcher(&scratch.path().join(name));
            for line in output_of(launcher.arg(&page), &format!("run with {name}"))?.lines() {
                let unread =
                    || format!("with {name} the benchmark said {line:?}, which is no figure");
                samples.push(parse(name, line).with_context(unread)?);
            }
        }
    }
    Ok(samples)
}

pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// Medians by library, measurement and mode, each with its count of samples. The near mode is the
/// cheapest that every library has met. A sample that is cheaper still, or whose two raw costs
/// disagree, is left out.
fn summarise(samples: &[Sample]) -> BTreeMap<String, f64> {
    let steady =
        || samples.iter().filter(|Sample { raw: [a, b], .. }| a.max(*b) <= SAME_MODE * a.min(*b));
    let raw = |sample: &Sample| sample.raw[0].midpoint(sample.raw[1]);
    let is_met_by_all = |&least: &f64| {
        let is_near = |sample: &&Sample| (least..=SAME_MODE * least).contains(&raw(sample));
        LIBRARIES
            .iter()
            .all(|(_, name)| steady().filter(is_near).any(|sample| sample.library == *name))
    };
    let least = steady().map(raw).filter(is_met_by_all).fold(f64::INFINITY, f64::min);
    let mut figures = BTreeMap::new();
    let mut add = |name: String, value: Option<f64>| {
        figures.extend(value.map(|value| (name, (value * 100.0).round() / 100.0)));
    };
    for (mode, near) in [("near", true), ("far", false)] {
        let in_mode = || {
            steady()
                .filter(|sample| raw(sample) >= least && (raw(sample) <= SAME_MODE * least) == near)
        };
        add(format!("raw_{mode}"), median(in_mode().map(raw)));
        for (name, _, rate) in MEASUREMENTS {
            for (_, library) in LIBRARIES {
                let own = || in_mode().filter(|own| own.library == library && own.name == name);
                let time = median(own().map(|sample| sample.nanoseconds));
                let figure = time.map(|time| rate.map_or(time, |amount| amount / time));
                add(format!("{library}_{name}_{mode}"), figure);
                add(format!("{library}_{name}_{mode}_samples"), time.map(|_| own().count() as f64));
            }
        }
    }
    figures
}

fn table(figures: &BTreeMap<String, f64>) -> String {
    let mut rows = Vec::new();
    for mode in ["near", "far"] {
        let Some(raw) = figures.get(&format!("raw_{mode}")) else { continue };
        let headings = ["MOC", "MPICH", "Open MPI", "MOC / the better"].map(String::from);
        rows.push(row(&format!("{mode}: a cache line takes {raw:.0} ns"), headings));
        for (name, title, rate) in MEASUREMENTS {
            let find = |suffix: &str| {
                let key = |library| format!("{library}_{name}_{mode}{suffix}");
                LIBRARIES.map(|(_, library)| figures.get(&key(library)).copied())
            };
            let (medians, digits) = (find(""), usize::from(rate.is_some()));
            let cells = medians.into_iter().zip(find("_samples")).map(|(median, count)| {
                median.zip(count).map(|(median, count)| format!("{median:.digits$} ({count})"))
            });
            let ratio = match medians {
                [Some(ours), Some(a), Some(b)] if rate.is_some() => Some(ours / a.max(b)),
                [Some(ours), Some(a), Some(b)] => Some(ours / a.min(b)),
                _ => None,
            };
            let cells = cells.chain([ratio.map(|ratio| format!("{ratio:.2}"))]);
            rows.push(row(title, cells.map(|cell| cell.unwrap_or("-".into()))));
        }
        rows.push(Vec::new());
    }
    columns(&rows)
        + &format!("Medians of {ROUNDS} interleaved rounds, with each one's samples in brackets.\n")
}

pub fn run(json: bool) -> Result<()> {
    let figures = summarise(&measure()?);
    ensure!(!figures.is_empty(), "the machine is too busy: no sample was steady");
    let text = if json { serde_json::to_string_pretty(&figures)? + "\n" } else { table(&figures) };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_compared_only_within_a_mode() {
        let said = [
            ("moc", "rate_8 50 70 74"),
            ("moc", "rate_8 200 270 290"),
            ("moc", "rate_8 1 70 280"),
            ("mpich", "rate_8 125 72 72"),
            ("mpich", "rate_8 2 34 34"),
            ("openmpi", "rate_8 100 72 72"),
        ];
        let figures = summarise(&said.map(|(library, line)| parse(library, line).unwrap()));
        assert_eq!((figures["moc_rate_8_near"], figures["moc_rate_8_far"]), (20.0, 5.0));
        assert_eq!((figures["moc_rate_8_near_samples"], figures["raw_far"]), (1.0, 280.0));
        let text = table(&figures);
        let rates: Vec<_> = text.lines().filter(|line| line.contains("million")).collect();
        assert!(rates[0].ends_with(" 2.00") && rates[1].ends_with(" -"), "{text}");
    }
}
