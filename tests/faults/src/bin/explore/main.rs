//! Searches every interleaving of every short program on real kernels: of tagged messages with the
//! least tables, and of the link and the services.
//!
//! Arguments narrow the search to the bounds whose name holds one of them.
//!
//! `stateright` runs the search. A step is one call that does not wait, or one poll, so what happens
//! inside a call is left to the loom models. Memory is coherent, and there is no DMA. Any program within
//! the bounds may start at any step, and tasks are polled only when woken, in any order within a round.
//! Some searches start after five messages, so that envelopes are reused and calls take their fast
//! paths. States are told apart by 64-bit hashes of what each rank has been told and has read.
//!
//! At every step each result must be true, and each message whole, single and for its boot. Whenever
//! nothing is on its way, an extra poll must change nothing, a message that has room must have moved in
//! order, and `flush` must be true. Once all has ended, no message or table entry may be lost.

mod book;
mod call;
#[allow(unsafe_code)]
mod chip;
mod model;
#[allow(unsafe_code)]
mod place;
mod rounds;
mod services;
mod verdict;

use std::fmt::Debug;
use std::hash::Hash;
use std::marker;
use std::process::ExitCode;

use stateright::{Checker, Model};

use crate::call::Call::{self, Receive, Send};
use crate::call::Way::{Blocking, Future, InPlace, Request, Try};
use crate::call::{INLINE, LARGE, STAGED};
use crate::model::{Allowance, Bounds};
use crate::verdict::Verdict;

const EVERY_CALL: &[Call] = &[
    Send(Future, INLINE),
    Send(Future, STAGED),
    Send(Future, LARGE),
    Send(Request, INLINE),
    Send(Request, LARGE),
    Send(Blocking, LARGE),
    Send(Try, INLINE),
    Send(Try, STAGED),
    Receive(Future, None),
    Receive(Future, Some(1)),
    Receive(Request, None),
    Receive(Request, Some(0)),
    Receive(Blocking, None),
    Receive(Try, Some(0)),
];

/// Three of these sends use up the IDs, and the last waits in line.
const FILLING: &[Call] =
    &[Send(Future, INLINE), Send(Future, LARGE), Receive(Future, None), Receive(Future, Some(2))];

/// The second envelope can come back before the first, and make room for the third send.
const OUT_OF_ORDER: &[Call] =
    &[Send(Future, INLINE), Send(Future, STAGED), Receive(Future, None), Receive(Future, Some(1))];

/// Drafts and views, among sends that wait for their receivers.
const IN_PLACE: &[Call] = &[
    Send(InPlace, INLINE),
    Send(InPlace, STAGED),
    Send(Future, LARGE),
    Send(Request, LARGE),
    Receive(InPlace, None),
    Receive(InPlace, Some(1)),
];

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
        earlier: 0,
    },
    Bounds {
        name: "two sends and a restart",
        calls: EVERY_CALL,
        sends: [2, 0],
        receives: [0, 1],
        allowance: allow(0, 1, 0),
        earlier: 0,
    },
    Bounds {
        name: "two sends and a cancel or timeout",
        calls: EVERY_CALL,
        sends: [2, 0],
        receives: [0, 1],
        allowance: allow(1, 0, 1),
        earlier: 5,
    },
    Bounds {
        name: "two sends and two receives",
        calls: EVERY_CALL,
        sends: [2, 0],
        receives: [0, 2],
        allowance: allow(0, 0, 0),
        earlier: 5,
    },
    Bounds {
        name: "a message each way",
        calls: EVERY_CALL,
        sends: [1, 1],
        receives: [1, 1],
        allowance: allow(0, 0, 0),
        earlier: 0,
    },
    Bounds {
        name: "full tables and a restart",
        calls: FILLING,
        sends: [3, 0],
        receives: [0, 1],
        allowance: allow(0, 1, 0),
        earlier: 0,
    },
    Bounds {
        name: "full tables and a timeout",
        calls: FILLING,
        sends: [3, 0],
        receives: [0, 1],
        allowance: allow(1, 0, 0),
        earlier: 5,
    },
    Bounds {
        name: "returns out of order",
        calls: OUT_OF_ORDER,
        sends: [3, 0],
        receives: [0, 2],
        allowance: allow(0, 0, 0),
        earlier: 5,
    },
    Bounds {
        name: "drafts, views and a cancel or timeout",
        calls: IN_PLACE,
        sends: [2, 0],
        receives: [0, 2],
        allowance: allow(1, 0, 0),
        earlier: 5,
    },
    Bounds {
        name: "drafts, views and a restart",
        calls: IN_PLACE,
        sends: [2, 0],
        receives: [0, 1],
        allowance: allow(0, 1, 0),
        earlier: 0,
    },
];

/// Prints what one search has found, and says whether every promise was kept.
fn search<M>(name: &str, model: M, verdict: fn(&M::State) -> Verdict) -> bool
where
    M: Model + Sync + marker::Send + 'static,
    M::State: Clone + Hash + PartialEq + Sync + marker::Send,
    M::Action: Clone + Debug + PartialEq,
{
    let checker = model.checker().spawn_dfs().join();
    if let Some(path) = checker.discoveries().into_values().next() {
        println!("{name}: {}, after", verdict(path.last_state()).err().unwrap_or_default());
        path.into_actions().iter().for_each(|step| println!("  {step:?}"));
        return false;
    }
    let (states, depth) = (checker.unique_state_count(), checker.max_depth());
    println!("{name}: {states} states, up to {depth} steps deep");
    true
}

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let is_chosen = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    let mut is_sound = true;
    for &bounds in BOUNDS.iter().filter(|bounds| is_chosen(bounds.name)) {
        is_sound &= search(bounds.name, bounds, |state| state.verdict);
    }
    for (name, bounds) in services::searches().filter(|(name, _)| is_chosen(name)) {
        is_sound &= search(&name, bounds, |state| state.verdict);
    }
    if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
