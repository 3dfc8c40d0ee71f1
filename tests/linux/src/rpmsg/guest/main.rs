//! Checks the firmware from Linux's side, through the stock drivers. A failure is a panic.

mod devices;
mod life;
mod names;
#[allow(unsafe_code)]
mod os;
mod table;
mod traffic;

use std::fs;
use std::time::Instant;

use crate::devices::{Firmware, shell};

/// What the firmware does, and the lines of Linux's log that are expected to warn of it.
type Check = (&'static str, fn(&mut Firmware), &'static [&'static str]);

const CHECKS: &[Check] = &[
    ("Linux loads it and takes its resource table", table::is_taken, &[]),
    ("its trace buffer shows the newest lines", table::trace_is_shown, &[]),
    ("it translates Linux's addresses", table::addresses_are_translated, &[]),
    ("many names come and go", names::many_come_and_go, &[]),
    ("it answers the endpoints of rpmsg_ctrl", names::unnamed_are_answered, &[]),
    ("it connects to a name of Linux's", names::linuxs_is_found, &[]),
    ("every length passes both ways, with every call", traffic::every_length_passes, &[]),
    ("both sides refuse 497 bytes", traffic::too_long_is_refused, &["message is too big (497)"]),
    ("typed messages have C's layout", traffic::typed_are_as_in_c, &[]),
    ("ttyRPMSG is a stream", traffic::tty_is_a_stream, &[]),
    ("an unread endpoint loses its oldest, and stops no other", traffic::flood_is_counted, &[]),
    ("a slow reader loses nothing", traffic::slow_reader_loses_nothing, &[]),
    ("it sleeps while idle", life::sleeps, &[]),
    ("one core serves RPMsg and a MOC channel", traffic::is_relayed, &[]),
    ("it goes on after its own reset", life::reboots, ANNOUNCED_AGAIN),
    ("so do unread messages and buffers out of order", life::reboots_holding, ANNOUNCED_AGAIN),
    ("Linux stops and starts it", life::stops_and_starts, &[]),
    (
        "Linux recovers it from a crash",
        life::recovers,
        &["crash detected", "handling crash #1", "recovering m33"],
    ),
    ("Linux attaches, detaches and attaches again", life::attaches, &[]),
];

const ANNOUNCED_AGAIN: &[&str] = &["already exist", "rpmsg_create_channel failed"];

/// A mailbox's queue of 20 kicks fills while the tool waits for a processor. Those in it still arrive.
const QUEUE_IS_FULL: [&str; 2] = ["MBOX_TX_QUEUE_LEN", "err:-105"];

/// Takes the log, which has to reach back to `start`. It gives the warnings and errors that are not `expected`.
fn complaints(start: &str, expected: &[&str]) -> Vec<String> {
    let log = shell("dmesg -r -c");
    assert!(log.contains(start), "the log has overflowed");
    let is_complaint = |line: &&str| matches!(line.as_bytes(), [b'<', b'0'..=b'4', b'>', ..]);
    let is_new = |line: &&str| !expected.iter().chain(&QUEUE_IS_FULL).any(|it| line.contains(it));
    log.lines().filter(is_complaint).filter(is_new).map(Into::into).collect()
}

fn main() {
    let mut firmware = Firmware::open();
    let is_ours =
        |line: &&String| ["rpmsg", "virtio", "proc", "ipcc"].iter().any(|it| line.contains(it));
    assert_eq!(
        complaints("Booting Linux", &[]).iter().find(is_ours),
        None,
        "Linux complained at its start"
    );
    for &(claim, check, expected) in CHECKS {
        let started = Instant::now();
        fs::write("/dev/kmsg", format!("<6>{claim}\n")).unwrap();
        check(&mut firmware);
        let complaints = complaints(claim, expected);
        assert!(complaints.is_empty(), "{claim}: Linux complained:\n{}", complaints.join("\n"));
        println!("ok: {claim} ({:.1} s)", started.elapsed().as_secs_f64());
    }
}
