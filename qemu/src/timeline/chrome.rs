//! Chrome's trace format, which Perfetto opens. A core is a process, and its tracks are threads.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde_json::{Value, json};

use super::model::{Activity, STEP, Timeline};

pub(super) const START: &str = r#"{"displayTimeUnit":"ns","traceEvents":["#;

/// A send or an arrival is a slice this many nanoseconds long, for an arrow to hold on to.
const MARK: u64 = STEP - 1;

fn micros(nanos: u64) -> f64 {
    nanos as f64 / 1000.0
}

/// An event on a track. Viewers give process and thread 0 a meaning, so neither is used.
fn on_track(rank: usize, activity: Activity, mut event: Value) -> Value {
    event["pid"] = ((rank + 1) * 10).into();
    event["tid"] = ((rank + 1) * 10 + activity as usize).into();
    event
}

/// The start or the finish of an arrow.
fn arrow(category: &str, id: usize, phase: &str, time: u64) -> Value {
    json!({"ph": phase, "bp": "e", "cat": category, "name": category, "id": id + 1, "ts": micros(time)})
}

pub(super) fn write(timeline: &Timeline, file: &mut dyn Write) -> io::Result<()> {
    write!(file, "{START}")?;
    let mut separator = "";
    let mut emit = |rank, activity, event| {
        let separator = std::mem::replace(&mut separator, ",");
        write!(file, "{separator}\n{}", on_track(rank, activity, event))
    };
    let cores = (0..timeline.ranks).map(|rank| (rank, Activity::Wait));
    let tracks: BTreeSet<_> =
        timeline.spans.iter().map(|span| (span.rank, span.activity)).chain(cores).collect();
    for (rank, activity) in tracks {
        let name = match activity {
            Activity::Wait => format!("rank {rank}"),
            Activity::ControlDma => format!("rank {rank} control DMA"),
            Activity::BulkDma => format!("rank {rank} bulk DMA"),
        };
        if activity == Activity::Wait {
            emit(
                rank,
                activity,
                json!({"ph": "M", "name": "process_name", "args": {"name": name}}),
            )?;
        }
        emit(rank, activity, json!({"ph": "M", "name": "thread_name", "args": {"name": name}}))?;
    }
    for span in &timeline.spans {
        let category = if span.activity == Activity::Wait { "wait" } else { "dma" };
        let (ts, dur) = (micros(span.start), micros(span.end - span.start));
        emit(
            span.rank,
            span.activity,
            json!({"ph": "X", "cat": category, "name": span.name, "ts": ts, "dur": dur}),
        )?;
    }
    for (id, message) in timeline.messages.iter().enumerate() {
        let details = json!({"bytes": message.len, "tag": message.tag.map_or(json!("collective"), Value::from)});
        let mark = |name: String, time| json!({"ph": "X", "cat": "message", "name": name, "ts": micros(time), "dur": micros(MARK), "args": details});
        // An arrow cannot point backwards, as it would where a send was noted late.
        let sent = message
            .arrived
            .map_or(message.sent, |arrived| message.sent.min(arrived.saturating_sub(MARK)));
        emit(message.from, Activity::Wait, mark(format!("send to rank {}", message.to), sent))?;
        if let Some(arrived) = message.arrived {
            emit(message.from, Activity::Wait, arrow("message", id, "s", sent))?;
            emit(
                message.to,
                Activity::Wait,
                mark(format!("arrival from rank {}", message.from), arrived),
            )?;
            emit(message.to, Activity::Wait, arrow("message", id, "f", arrived))?;
        }
    }
    let mut times: Vec<_> = timeline.marks.iter().map(|mark| mark.time).collect();
    for &(send, take) in &timeline.pairs {
        times[send] = times[send].min(times[take].saturating_sub(MARK));
    }
    for (mark, &time) in timeline.marks.iter().zip(&times) {
        let details = json!({"bytes": mark.len, "end": mark.end.kind});
        let event = json!({"ph": "X", "cat": "service", "name": mark.title(), "ts": micros(time), "dur": micros(MARK), "args": details});
        emit(mark.rank, Activity::Wait, event)?;
    }
    for (&(send, take), id) in timeline.pairs.iter().zip(timeline.messages.len()..) {
        for (phase, index) in [("s", send), ("f", take)] {
            let event = arrow("service", id, phase, times[index]);
            emit(timeline.marks[index].rank, Activity::Wait, event)?;
        }
    }
    writeln!(file, "\n]}}")
}
