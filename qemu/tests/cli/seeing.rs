//! `--stats`, `--trace` and `--gdb`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::Value;

use crate::{BOARDS, Desk};

/// A rank's messages sent, messages arrived and DMA bytes.
pub fn traffic(report: &str, rank: usize) -> Vec<u64> {
    let mut rows = report.lines().skip_while(|line| !line.contains("DMA bytes"));
    rows.nth(1 + rank)
        .unwrap()
        .split_whitespace()
        .skip(1)
        .map(|cell| cell.parse().unwrap())
        .collect()
}

fn read_trace(desk: &Desk) -> Vec<Value> {
    let trace: Value = serde_json::from_slice(&fs::read(desk.path("t.json")).unwrap()).unwrap();
    trace["traceEvents"].as_array().unwrap().clone()
}

#[test]
fn stats_count_messages_and_give_high_water_marks() {
    let desk = Desk::new();
    for board in BOARDS {
        let report = desk.hear(&mut desk.run(board, "--stats ring -- 10")).succeeded();
        assert!((0..3).all(|rank| traffic(&report, rank)[..2] == [10, 10]), "{board}: {report}");
        let marks = report.lines().skip_while(|line| !line.contains("Ids")).nth(1).unwrap();
        let (used, capacity) = marks.split_whitespace().nth(1).unwrap().split_once('/').unwrap();
        assert!(
            (1..=capacity.parse().unwrap()).contains(&used.parse::<u32>().unwrap()),
            "{report}"
        );
    }
}

#[test]
fn a_large_message_crosses_the_dma_engine_once() {
    let desk = Desk::new();
    let report = desk.hear(&mut desk.run("sifive-u", "--stats runtime -- large")).succeeded();
    assert!((65_536..67_000).contains(&traffic(&report, 1)[2]), "{report}");
}

#[test]
fn a_trace_has_tracks_waits_dma_and_an_arrow_for_each_message() {
    let desk = Desk::new();
    desk.hear(&mut desk.run("sifive-u", "--trace t.json ring -- 10")).succeeded();
    let events = read_trace(&desk);
    let having = |key: &str, value: &str| -> Vec<_> {
        events.iter().filter(|event| event[key] == value).collect()
    };
    assert_eq!(having("name", "process_name").len(), 3);
    assert!(!having("cat", "wait").is_empty() && !having("cat", "dma").is_empty());
    let (tails, heads) = (having("ph", "s"), having("ph", "f"));
    assert_eq!((tails.len(), heads.len()), (30, 30));
    for (tail, head) in tails.into_iter().zip(heads) {
        assert!(tail["id"] == head["id"] && tail["pid"] != head["pid"]);
        assert!(tail["ts"].as_f64() < head["ts"].as_f64());
    }
}

#[test]
fn stats_and_a_trace_show_the_services_also_of_a_core_that_was_reset() {
    let desk = Desk::new();
    let mut run = desk.moc(["run", "--timeout=120", "--stats", "--trace=t.json", "motor"]);
    let report = desk.hear(&mut run).succeeded();
    let traffic = |end: [&str; 3]| -> Vec<u64> {
        let rows = report.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let row = rows.into_iter().find(|row| row.starts_with(&end)).unwrap();
        row[4..].iter().map(|cell| cell.parse().unwrap()).collect()
    };
    let (client, server) = (traffic(["0", "Motor", "client"]), traffic(["1", "Motor", "server"]));
    assert!(server[0] >= 3 && server[..2] == client[2..], "{report}");
    assert_eq!(traffic(["1", "stop", "receiver"]), [0, 0, 1, 0]);

    let events = read_trace(&desk);
    let arrow = |name: &str, phase: &str| {
        let mark = events.iter().find(|event| event["name"] == name).unwrap();
        let is_held = |it: &&Value| it["ph"] == phase && it["ts"] == mark["ts"];
        events.iter().find(is_held).unwrap()["id"].clone()
    };
    assert_eq!(arrow("stop: send to rank 1", "s"), arrow("stop: take from rank 0", "f"));
}

#[test]
fn a_run_that_fails_still_leaves_its_trace() {
    let desk = Desk::new();
    desk.hear(&mut desk.run("host", "--trace t.json runtime -- fail"))
        .failed(1, &["rank 1 failed"]);
    assert!(read_trace(&desk).iter().any(|event| event["cat"] == "wait"));
}

#[test]
fn with_gdb_the_machine_waits_at_the_address_that_is_printed() {
    let desk = Desk::new();
    let mut command = desk.run("virt-rv32", "--gdb ring");
    let mut tool = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(tool.stderr.take().unwrap()).lines().map(Result::unwrap);
    let invitation = lines.find(|line| line.contains("GDB server at ")).unwrap();
    assert!(lines.next().unwrap().contains("gdb-multiarch -x "));
    let address = invitation.split_once(" at ").unwrap().1.split_once(". ").unwrap().0;

    // In GDB's protocol: read the registers, of which the last is the program counter; continue.
    let (mut server, mut registers) = (TcpStream::connect(address).unwrap(), Vec::new());
    server.write_all(b"$g#67").unwrap();
    BufReader::new(&server).read_until(b'#', &mut registers).unwrap();
    let general = String::from_utf8(registers).unwrap().replace(['+', '$', '#'], "");
    assert_eq!(general[..32 * 8], "0".repeat(32 * 8), "the hart has already run");
    server.write_all(b"+$c#63").unwrap();
    let output = tool.wait_with_output().unwrap();
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stdout).contains("last saw 300")
    );
}
