//! Runs that succeed.

use std::fs::{self, File};

use crate::{BOARDS, Desk};

#[test]
fn every_ranks_log_is_shown_and_marked() {
    let desk = Desk::new();
    for board in BOARDS {
        let log = desk.hear(&mut desk.run(board, "ring -- 10")).succeeded();
        let mut lines: Vec<_> = log.lines().collect();
        lines.sort_unstable();
        let line = |(rank, last)| {
            format!("[rank {rank}] INFO  passed the token on 10 times, and last saw {last}")
        };
        assert_eq!(lines, [(0, 30), (1, 28), (2, 29)].map(line), "{board}");
    }
}

#[test]
fn arguments_arrive_as_they_were_typed() {
    let desk = Desk::new();
    let arguments =
        ["a b", "", "x,y=z,,", "é\"'\\ 漢", "--board", "$(id) */ }", &"long".repeat(500)];
    for board in BOARDS {
        let log = desk.hear(desk.run(board, "runtime -- arguments").args(arguments)).succeeded();
        assert_eq!(
            log,
            arguments.map(|argument| format!("[rank 1] <{argument}>\n")).concat(),
            "{board}"
        );
    }
}

#[test]
fn input_reaches_rank_0_and_output_comes_back_unmarked() {
    let desk = Desk::new();
    let text = "one\0\r\ntwo é\n".repeat(1000) + "no end";
    fs::write(desk.path("input"), &text).unwrap();
    for board in BOARDS {
        let input = File::open(desk.path("input")).unwrap();
        assert_eq!(
            desk.hear(desk.run(board, "runtime -- copy").stdin(input)).succeeded(),
            text,
            "{board}"
        );
    }
}

#[test]
fn lines_of_different_ranks_are_never_mixed() {
    let desk = Desk::new();
    for board in BOARDS {
        let output = desk.hear(&mut desk.run(board, "runtime -- lines")).succeeded();
        let mut lines: Vec<_> = output.lines().collect();
        lines.sort_unstable();
        assert_eq!(lines, ["a", "b", "c"].map(|letter| letter.repeat(300)), "{board}");
    }
}

#[test]
fn a_rank_reboots_with_fresh_statics_and_counts_its_boots() {
    let desk = Desk::new();
    for board in BOARDS {
        let log = desk.hear(&mut desk.run(board, "runtime -- reboot")).succeeded();
        assert_eq!(log.matches("rebooted 3 times").count(), 3, "{board}: {log}");
    }
}

#[test]
fn the_host_works_where_the_system_forbids_its_shortcuts() {
    let desk = Desk::new();
    for program in [&["runtime", "--", "large"][..], &["runtime"], &["ring", "--", "5000"]] {
        let mut run = desk.moc(["run", "--timeout=120"]);
        desk.hear(run.args(program).env("MOC_HOST_REFUSE", "process_vm_readv,membarrier"))
            .succeeded();
    }
}

#[test]
fn a_new_project_runs_from_a_path_with_spaces_commas_and_accents() {
    let desk = Desk::new();
    let project = desk.project("première, app", "sifive-u");
    let log = desk.hear(desk.moc(["run", "--timeout=120"]).current_dir(project)).succeeded();
    assert!(log.contains("[rank 0] INFO  the squares add up to 14\n"), "{log}");
    // Unlike MOC's own programs, it has link-time optimisation on these boards too.
    for board in ["host", "sim"] {
        let mut run = desk.moc(["run", "-b", board, "-n", "3", "--timeout=120"]);
        let log = desk.hear(run.arg("première, app")).succeeded();
        assert!(log.contains("[rank 0] INFO  the squares add up to 5\n"), "{board}: {log}");
    }
}
