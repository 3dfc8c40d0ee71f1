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
    // `rustfmt`.
    step("format", All, Host, &[], lints::format),
    // `cargo test` for the tool, which includes its command line.
    step("tool", All, Boards, &[Tool], cargo_tests::tool),
    // The examples and the conformance program, on every board but `ucx` and `remoteproc`.
    step("programs", Usual, Boards, &[], programs::run_all),
    // The C tests in `tests/mpi`, on `host`, `virt-rv32`, `sifive-u` and `an521`.
    step("c", Usual, Boards, &[], mpi::own),
    // That board under the tool and two `mpiexec`s, and across network namespaces.
    step("ucx", All, Boards, &[], ucx::check),
    // The examples `motor`, `spawn` and `rpmsg-shell`, and the services between C and Rust.
    step("products", All, Boards, &[], programs::run_products),
    // `moc-rpmsg` against the drivers of Debian's armhf kernel.
    step("rpmsg", All, Boards, &[], rpmsg::check),
    // A generated header compiles as C and C++, and its program agrees with a Rust peer.
    step("header", All, Boards, &[], mpi::header),
    // `cargo install --git` from a local URL, then `demo`, `cc`, `new`, `run` and `cargo test`.
    step("installed", All, Boards, &[Tool], installed::from_git),
    // The C examples print the same under MPICH, and a quick part of its suite passes.
    step("mpich", All, Boards, &[], mpi::beside_mpich),
    // `cargo package --workspace`, and the demo from a tool made of those packages.
    step("packaged", All, Boards, &[Tool], installed::from_packages),
    // Make, CMake and pkg-config find MOC. Files and POSIX calls work on bare metal.
    step("wrappers", All, Boards, &[Tool], wrappers::check),
    // `cargo test` for all but the tool, with the soak's first seeds and a few mutants.
    step("unit", Usual, Host, &[], cargo_tests::unit),
    // `moc-linux` under Debian's arm64 kernel.
    step("linux", All, Apart, &[], linux::check),
    // The CMake example, ports written in C, and a hard-float link of the whole library.
    step("cmake", All, Apart, &[Sensor], mpi::without_tool),
    // No warning, on this machine and for every board.
    step("clippy", All, Host, &[], lints::clippy),
    // The images of `examples/chips` link and are linted, and the RT700's doorbell is checked.
    step("chips", All, Apart, &[Chips], chips::link),
    // No count or size is more than 3% worse than recorded.
    step("figures", All, Apart, &[], |root| lints::benchmarks(root).and(bench::check(root))),
    // The exhaustive searches of the link and the services, and some of tagged messages.
    step("explore", All, Host, &[], cargo_tests::explore),
    // The example `pico-audio` and the Pico's cycle counts run, and firmware is linted.
    step("firmware", All, Apart, &[Tool], firmware::check_rest),
    // `moc-host`, the simulator and a new project's tests pass clippy for macOS and Windows.
    step("portable", All, Host, &[], portable::check),
    // The examples `freertos` and `rtic` run, and the FreeRTOS port builds in varied settings.
    step("rtos", All, Apart, &[], firmware::under_rtos),
    // A release image has no panic path and no atomic, and `SharedRam` has the right barriers.
    step("image", All, Apart, &[], image::check),
    // The samples in the documentation of the crates for bare metal build for their targets.
    step("samples", All, Apart, &[], cargo_tests::samples),
    // The example `own-firmware`, after the conformance checks over its port.
    step("library", Usual, Apart, &[Sensor], firmware::run_own),
    // The RT700's images run. If Renode is not on `PATH`, 1 GB is unpacked into the cache.
    step("renode", ByName, Apart, &[Chips], chips::run_under_renode),
    // MPICH's suite on `host` and `virt-rv32`.
    step("whole-suite", Long, Boards, &[], long::mpich_suite),
    // Every mutant. It fails if one survives with no written reason.
    step("mutants", Long, Host, &[], long::mutants),
    // 100,000 seeds of the soak.
    step("soak", Long, Host, &[], long::soak),
    // Every exhaustive search.
    step("whole-search", Long, Host, &[], long::explore),
];

/// These get on while another step installs the emulators and targets.
pub const NEED_NO_BOARD: [&str; 6] =
    ["format", "unit", "explore", "mutants", "soak", "whole-search"];
