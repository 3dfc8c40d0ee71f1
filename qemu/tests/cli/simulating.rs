//! The `sim` board.

use crate::{Desk, Said};

fn simulate(words: &str) -> Said {
    let desk = Desk::new();
    desk.hear(&mut desk.run("sim", words))
}

#[test]
fn a_seed_replays_a_run_exactly_and_other_seeds_do_not() {
    let order = |seed| simulate(&format!("--seed {seed} runtime -- lines")).succeeded();
    let orders: Vec<_> = (0..6).map(order).collect();
    assert!((0..6).all(|seed| order(seed) == orders[seed]));
    assert!(orders.iter().any(|other| *other != orders[0]));
}

#[test]
fn a_deadlock_is_reported_with_what_each_rank_waits_for() {
    let said = simulate("runtime -- unreceived");
    said.failed(1, &["rank 1 waits for rank 0 to take a message with tag 1"]);
    assert!(said.stderr.contains("deadlock"), "{said:#?}");
}

#[test]
fn a_restart_gives_a_rank_fresh_statics() {
    simulate("runtime -- reboot").succeeded();
}

#[test]
fn a_panic_or_a_trap_names_its_rank() {
    simulate("runtime -- panic").failed(101, &["rank 1 panicked at ", "on purpose, with 42"]);
    for trap in ["scribble", "overflow", "trespass"] {
        simulate(&format!("runtime -- {trap}")).failed(102, &["rank 1 trapped"]);
    }
}

#[test]
fn a_fault_from_the_command_line_strikes_its_rank() {
    simulate("--fault restart:2@12000 ring").failed(1, &["rank 2 has restarted"]);
    let halted = simulate("--fault halt:2@12000 ring");
    assert!(halted.stderr.contains("from rank 2") && halted.status == Some(1), "{halted:#?}");
    simulate("--fault halt:3@0 ring").refused("a run of 3 ranks has no rank 3 to halt");
    let desk = Desk::new();
    desk.hear(&mut desk.run("host", "--fault halt:1@0 ring")).refused("only a simulated board");
}
