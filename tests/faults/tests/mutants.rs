//! A few of the mutants. It is a suite of its own, since the whole run has the others catch them.

use std::process::Command;

#[test]
fn the_kernels_tests_notice_when_a_link_wakes_no_tasks() {
    let mut mutants = Command::new(env!("CARGO_BIN_EXE_mutants"));
    let output = mutants.args(["--quick", "without `link.per_core"]).output().unwrap();
    let [found, said] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{found}{said}");
}
