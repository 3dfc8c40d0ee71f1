//! Searches every interleaving of every short program on two real kernels with the least tables.
//!
//! Arguments narrow the search to the bounds whose name holds one of them.

mod book;
mod call;
#[allow(unsafe_code)]
mod chip;
mod model;

use std::process::ExitCode;

use stateright::{Checker, Model};

use crate::call::Call::{self, Receive, Send};
use crate::call::Way::{Blocking, Future, Request, Try};
use crate::call::{EAGER, LARGE, STAGED};
use crate::model::{Allowance, Bounds};

const EVERY_CALL: &[Call] = &[
    Send(Future, EAGER),
    Send(Future, STAGED),
    Send(Future, LARGE),
    Send(Request, EAGER),
    Send(Request, LARGE),
    Send(Blocking, LARGE),
    Send(Try, EAGER),
    Send(Try, STAGED),
    Receive(Future, None),
    Receive(Future, Some(1)),
    Receive(Request, None),
    Receive(Request, Some(0)),
    Receive(Blocking, None),
    Receive(Try, Some(0)),
];

/// Three of these sends use up the slot, the credit or the IDs, and the last waits in line.
const FILLING: &[Call] =
    &[Send(Future, EAGER), Send(Future, LARGE), Receive(Future, None), Receive(Future, Some(2))];

const fn allow(signals: u8, restarts: u8, meddlings: u8) -> Allowance {
    Allowance { signals, restarts, meddlings }
}

const BOUNDS: &[Bounds] = &[
    Bounds {
        name: "one message, with every mishap",
        calls: EVERY_CALL,
        sends: [1, 0],
        receives: [0, 1],
        allowance: allow(2, 1, 1),
    },
    Bounds {
        name: "two sends and a restart",
        calls: EVERY_CALL,
        sends: [2, 0],
        receives: [0, 1],
        allowance: allow(0, 1, 0),
    },
    Bounds {
        name: "two sends and a cancel or timeout",
        calls: EVERY_CALL,
        sends: [2, 0],
        receives: [0, 1],
        allowance: allow(1, 0, 1),
    },
    Bounds {
        name: "two sends and two receives",
        calls: EVERY_CALL,
        sends: [2, 0],
        receives: [0, 2],
        allowance: allow(0, 0, 0),
    },
    Bounds {
        name: "a message each way",
        calls: EVERY_CALL,
        sends: [1, 1],
        receives: [1, 1],
        allowance: allow(0, 0, 0),
    },
    Bounds {
        name: "full tables and a restart",
        calls: FILLING,
        sends: [3, 0],
        receives: [0, 1],
        allowance: allow(0, 1, 0),
    },
    Bounds {
        name: "full tables and a timeout",
        calls: FILLING,
        sends: [3, 0],
        receives: [0, 1],
        allowance: allow(1, 0, 0),
    },
];

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let is_chosen =
        |bounds: &&Bounds| words.is_empty() || words.iter().any(|word| bounds.name.contains(word));
    for &bounds in BOUNDS.iter().filter(is_chosen) {
        let checker = bounds.checker().spawn_dfs().join();
        if let Some(path) = checker.discoveries().into_values().next() {
            let broken = path.last_state().verdict.err().unwrap_or_default();
            println!("{}: {broken}, after", bounds.name);
            path.into_actions().iter().for_each(|step| println!("  {step:?}"));
            return ExitCode::FAILURE;
        }
        let (states, depth) = (checker.unique_state_count(), checker.max_depth());
        println!("{}: {states} states, up to {depth} steps deep", bounds.name);
    }
    ExitCode::SUCCESS
}
