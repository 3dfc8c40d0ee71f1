//! The board `remoteproc`, and the project that `moc new` writes for it.

use std::fs::{self, File};

use crate::Desk;
use crate::product::cargo_in;

#[test]
fn a_new_project_shows_its_demo_and_then_runs_its_input() {
    let desk = Desk::new();
    let project = desk.project("fan", "remoteproc");
    let run = || {
        let mut run = desk.moc(["run", "--timeout=300"]);
        run.current_dir(&project);
        run
    };
    let shown = desk.hear(&mut run()).succeeded();
    for line in ["[rank 0] INFO  the fan goes from 0 to 1200 rpm", "done", "1200 rpm"] {
        assert!(shown.lines().any(|shown| shown == line), "{shown}");
    }

    // The second command takes the rest of the input, which has no end of line.
    fs::write(desk.path("note"), "a file of the user's\n").unwrap();
    fs::write(desk.path("input"), "cat /note\nwc -c; exit 7\nfour").unwrap();
    let mut piped = run();
    piped.arg("--linux-file").arg(desk.path("note")).stdin(File::open(desk.path("input")).unwrap());
    let said = desk.hear(&mut piped);
    said.failed(7, &["Linux's shell failed"]);
    assert!(said.stdout.ends_with("a file of the user's\n4\n"), "{said:#?}");

    for words in [&["clippy", "--all-targets", "--", "-Dwarnings"][..], &["test"]] {
        desk.hear(cargo_in(&project).args(words)).succeeded();
    }
}

#[test]
fn what_does_not_suit_the_board_is_refused() {
    for (words, sentence) in [
        ("run -b remoteproc ring", "ring has no resource table"),
        ("run -b an521 --linux-file note ring", "only remoteproc takes --linux-file"),
        ("new drive -b remoteproc --cores app,control", "--cores is not for remoteproc"),
    ] {
        let desk = Desk::new();
        desk.hear(&mut desk.moc(words.split(' '))).refused(sentence);
    }
    let desk = Desk::new();
    let elsewhere =
        desk.hear(&mut desk.moc(["run", "-b", "an521", "--timeout=120", "rpmsg-shell"]));
    elsewhere.failed(1, &["has no Linux beside it"]);
}
