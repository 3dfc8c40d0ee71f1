//! Runs that end badly. In each, rank 1 is at fault.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGKILL, SIGQUIT, SIGTERM};

use crate::{BOARDS, Desk, Said};

fn commit(board: &str, fault: &str) -> Said {
    let desk = Desk::new();
    let said = desk.hear(desk.run(board, "runtime --").arg(fault));
    assert_eq!(said.stdout, format!("[rank 1] WARN  about to {fault}\n"), "{board}: {said:#?}");
    said
}

#[test]
fn a_panic_ends_the_run_and_names_rank_place_and_message() {
    for board in BOARDS {
        commit(board, "panic")
            .failed(101, &["rank 1 panicked at ", "faults.rs:", "on purpose, with 42"]);
    }
}

fn crashes(desk: &Desk, board: &str, arguments: &[&str]) -> Command {
    desk.moc(["run", "-n2", "--timeout=120", "-b", board, "crashes", "--"].iter().chain(arguments))
}

#[test]
fn a_crash_is_always_printed_and_fails_the_run_unless_it_is_supervised() {
    let desk = Desk::new();
    for board in ["host", "sim", "an521"] {
        let said = desk.hear(&mut crashes(&desk, board, &["unsupervised"]));
        said.failed(101, &["rank 1 panicked at ", "on purpose, with 42"]);
        let said = desk.hear(&mut crashes(&desk, board, &[]));
        let all = said.stderr.clone() + &said.succeeded();
        assert_eq!(all.matches("on purpose, with 42").count(), 4, "{all}");
        assert!(all.contains("[rank 1] trapped: ") && all.contains("[rank 1] WARN  last words"));
    }
}

#[test]
fn an_unsupervised_assertion_in_c_ends_the_run_and_so_does_a_supervised_mpi_abort() {
    let desk = Desk::new();
    for (board, ending) in [("host", "was killed by SIGABRT"), ("an521", "exited with status 134")]
    {
        let run = |how| {
            desk.hear(&mut desk.moc([
                "run",
                "-b",
                board,
                "--timeout=60",
                "mixed-reversed",
                "--",
                how,
            ]))
        };
        let said = run("unsupervised");
        said.failed(134, &[ending]);
        assert!(said.stderr.contains("order != ASSERT"), "{said:#?}");
        let said = run("abort");
        said.failed(7, &["rank 1 aborted the run with status 7"]);
    }
}

#[test]
fn a_supervisors_other_tasks_run_while_it_resets_a_core_that_is_deaf() {
    let desk = Desk::new();
    let said = desk.hear(&mut crashes(&desk, "an521", &["deaf"]));
    assert!(said.stdout.contains("Unresponsive"), "{said:#?}");
}

#[test]
fn one_ranks_status_becomes_the_tools() {
    for board in BOARDS {
        commit(board, "exit").failed(7, &["rank 1 exited with status 7"]);
        commit(board, "abort").failed(9, &["rank 1 aborted the run with status 9"]);
        commit(board, "fail").failed(1, &["rank 1 failed: ", "deadline"]);
    }
}

#[test]
fn a_trap_ends_the_run_and_names_the_rank() {
    commit("host", "scribble").failed(139, &["rank 1 was killed by SIGSEGV"]);
    for board in ["virt-rv32", "sifive-u"] {
        commit(board, "scribble").failed(102, &["rank 1 trapped: store access fault"]);
        commit(board, "overflow").failed(102, &["rank 1 trapped: stack overflow"]);
    }
}

#[test]
fn a_plain_load_from_a_neighbours_local_store_traps() {
    commit("sifive-u", "trespass").failed(
        102,
        &["rank 1 trapped: load access fault (pc 0x", "status 0x5, address 0x80080000)"],
    );
}

#[test]
fn a_timeout_names_the_rank_that_is_still_running() {
    let desk = Desk::new();
    for board in BOARDS {
        let said =
            desk.hear(&mut desk.moc(["run", "-b", board, "--timeout=3", "runtime", "--", "hang"]));
        said.failed(124, &["timed out after 3 s, with rank 1 still running"]);
    }
}

#[test]
fn a_message_that_nobody_receives_fails_the_run_and_does_not_hang_it() {
    let desk = Desk::new();
    let said = desk.hear(&mut desk.run("virt-rv32", "runtime -- unreceived"));
    said.failed(1, &["rank 1 sent messages that were never received"]);
}

#[test]
fn no_process_outlives_a_tool_that_is_signalled() {
    for board in ["host", "sifive-u"] {
        for signal in [SIGTERM, SIGQUIT, SIGKILL] {
            let desk = Desk::new();
            let run = desk.run(board, "runtime -- hang");
            // A background job inherits a deafness to SIGQUIT.
            let mut tool = Command::new("env");
            tool.arg("--default-signal").arg(run.get_program()).args(run.get_args());
            tool.envs(run.get_envs().filter_map(|(name, value)| Some((name, value?))));
            let mut tool = tool.current_dir(desk.path("")).stdout(Stdio::piped()).spawn().unwrap();
            let first = BufReader::new(tool.stdout.as_mut().unwrap()).lines().next();
            assert!(first.unwrap().unwrap().contains("about to hang") && desk.processes() > 0);
            let kill = format!("kill -{signal} {}", tool.id());
            assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
            assert_eq!(tool.wait().unwrap().signal(), Some(signal));
            if signal != SIGKILL {
                desk.assert_tidy();
            }
            // A tool that is killed outright cannot wait for its children.
            let is_gone = |_| {
                thread::sleep(Duration::from_millis(20));
                desk.processes() == 0
            };
            assert!((0..3000).any(is_gone));
        }
    }
}
