//! The checks that take too long for CI, which runs a quick part of each.

use std::path::Path;

use anyhow::Result;

use super::cargo_tests::search;
use crate::commands::{cargo_in, moc, succeed};

pub fn explore(root: &Path) -> Result<()> {
    search(root, &[])
}

pub fn soak(_root: &Path) -> Result<()> {
    succeed(moc().args(["soak", "--seeds=100000"]))
}

pub fn mutants(root: &Path) -> Result<()> {
    succeed(cargo_in(root)?.args(["run", "--quiet", "--package=moc-faults", "--bin=mutants"]))
}

pub fn mpich_suite(_root: &Path) -> Result<()> {
    // The second runs even if the first fails.
    let [host, chip] =
        ["host", "virt-rv32"].map(|board| succeed(moc().args(["mpich-suite", "--board", board])));
    host.and(chip)
}
