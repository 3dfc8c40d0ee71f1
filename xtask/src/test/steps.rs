//! The list of steps.

use std::path::Path;

use anyhow::Result;

use self::Folder::{Apart, Boards, Host};
use self::Shared::{Chips, Sensor, Tool};
use self::When::{All, ByName, Long, Usual};
use super::{
    cargo_tests, chips, firmware, image, installed, lints, linux, long, mpi, portable, programs,
    rpmsg, ucx, wrappers,
};
use crate::bench;

pub struct Step {
    pub name: &'static str,
    pub when: When,
    pub folder: Folder,
    /// What no other step may use meanwhile.
    pub holds: &'static [Shared],
    /// It is given the root of the workspace.
    pub run: fn(&Path) -> Result<()>,
}

/// When a step runs without being named.
#[derive(Clone, Copy, PartialEq)]
pub enum When {
    /// With no option, and with `--all`.
    Usual,
    All,
    Long,
    /// Never, since it needs a large download.
    ByName,
}

/// Where a step does most of its building. Cargo makes one build at a time in each.
#[derive(Clone, Copy, PartialEq)]
pub enum Folder {
    /// The workspace's builds for this machine.
    Host,
    /// Its release builds, which are the programs for the boards.
    Boards,
    /// One for all that has other settings than the workspace, so that those share their macros.
    Apart,
}

#[derive(PartialEq)]
pub enum Shared {
    /// This tool's file in the build folder, which `./moc` and `cargo install` replace.
    Tool,
    /// The program `sensor`, which is built with and without the conformance checks.
    Sensor,
    /// The images of `examples/chips`, likewise.
    Chips,
}

const fn step(
    name: &'static str,
    when: When,
    folder: Folder,
    holds: &'static [Shared],
    run: fn(&Path) -> Result<()>,
) -> Step {
    Step { name, when, folder, holds, run }
}

/// In the order in which they are started. Those for the boards take longest together, and short
/// ones come last, which keeps two cores busy to the end.
pub const STEPS: &[Step] = &[
    step("format", All, Host, &[], lints::format),
    step("tool", All, Boards, &[Tool], cargo_tests::tool),
    step("programs", Usual, Boards, &[], programs::run_all),
    step("c", Usual, Boards, &[], mpi::own),
    step("ucx", All, Boards, &[], ucx::check),
    step("products", All, Boards, &[], programs::run_products),
    step("rpmsg", All, Boards, &[], rpmsg::check),
    step("header", All, Boards, &[], mpi::header),
    step("installed", All, Boards, &[Tool], installed::from_git),
    step("mpich", All, Boards, &[], mpi::beside_mpich),
    step("packaged", All, Boards, &[Tool], installed::from_packages),
    step("wrappers", All, Boards, &[Tool], wrappers::check),
    step("unit", Usual, Host, &[], cargo_tests::unit),
    step("linux", All, Apart, &[], linux::check),
    step("cmake", All, Apart, &[Sensor], mpi::without_tool),
    step("clippy", All, Host, &[], lints::clippy),
    step("chips", All, Apart, &[Chips], chips::link),
    step("figures", All, Apart, &[], |root| lints::benchmarks(root).and(bench::check(root))),
    step("explore", All, Host, &[], cargo_tests::explore),
    step("firmware", All, Apart, &[Tool], firmware::check_rest),
    step("portable", All, Host, &[], portable::check),
    step("rtos", All, Apart, &[], firmware::under_rtos),
    step("image", All, Apart, &[], image::check),
    step("library", Usual, Apart, &[Sensor], firmware::run_own),
    step("renode", ByName, Apart, &[Chips], chips::run_under_renode),
    step("whole-suite", Long, Boards, &[], long::mpich_suite),
    step("mutants", Long, Host, &[], long::mutants),
    step("soak", Long, Host, &[], long::soak),
    step("whole-search", Long, Host, &[], long::explore),
];

/// These get on while another step installs the emulators and targets.
pub const NEED_NO_BOARD: [&str; 6] =
    ["format", "unit", "explore", "mutants", "soak", "whole-search"];
