//! A drawing of the timeline, for documents. It starts at the first message.

use std::io::{self, Write};

use super::model::{Activity, Timeline};

pub(super) const START: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="960""#;

const WIDTH: f64 = 960.0;
const LEFT: f64 = 64.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 44.0;
const ROW: f64 = 48.0;
const BAR: f64 = 16.0;

const RUNNING: &str = "#4e79a7";
const WAITING: &str = "#e3e6ea";
const DMA: &str = "#f28e2b";
const INK: &str = "#30343a";

pub(super) fn write(timeline: &Timeline, file: &mut dyn Write) -> io::Result<()> {
    let sends = timeline.messages.iter().map(|message| message.sent);
    let start = sends.chain(timeline.marks.iter().map(|mark| mark.time)).min().unwrap_or(0);
    let length = timeline.end.saturating_sub(start).max(1);
    let x = |time: u64| LEFT + time.saturating_sub(start) as f64 / length as f64 * (RIGHT - LEFT);
    let y = |rank: usize| TOP + rank as f64 * ROW;
    let (bottom, height) = (y(timeline.ranks) - 14.0, y(timeline.ranks) + 14.0);
    writeln!(file, r#"{START} height="{height}" viewBox="0 0 {WIDTH} {height}""#)?;
    writeln!(file, r#" font-family="sans-serif" font-size="13" fill="{INK}">"#)?;
    writeln!(
        file,
        r#"<marker id="tip" markerWidth="7" markerHeight="6" refX="7" refY="3" orient="auto">"#
    )?;
    writeln!(file, r#"<path d="M0 0L7 3L0 6z"/></marker>"#)?;
    bar(file, (0.0, WIDTH), 0.0, height, "white")?;

    for (index, (name, colour)) in
        [("running", RUNNING), ("waiting", WAITING), ("DMA", DMA)].into_iter().enumerate()
    {
        let left = LEFT + 100.0 * index as f64;
        bar(file, (left, left + 22.0), 12.0, 12.0, colour)?;
        text(file, (left + 28.0, 23.0), "start", name)?;
    }
    arrow(file, (LEFT + 290.0, 18.0), (LEFT + 320.0, 18.0))?;
    text(file, (LEFT + 328.0, 23.0), "start", "message")?;

    let step = tick_step(length);
    for time in (0..=length).step_by(step as usize) {
        bar(
            file,
            (x(start + time), x(start + time) + 1.0),
            TOP - 8.0,
            bottom - TOP + 8.0,
            WAITING,
        )?;
        let units = [(1_000_000_000, "s"), (1_000_000, "ms"), (1_000, "µs")];
        let (unit, name) = units.into_iter().find(|&(unit, _)| step >= unit).unwrap_or((1, "ns"));
        text(file, (x(start + time), bottom + 16.0), "middle", &format!("{} {name}", time / unit))?;
    }
    for (rank, &(first, last)) in timeline.lives.iter().enumerate() {
        text(file, (LEFT - 10.0, y(rank) + 13.0), "end", &format!("rank {rank}"))?;
        bar(file, (x(first), x(last)), y(rank), BAR, RUNNING)?;
    }
    for span in timeline.spans.iter().filter(|span| span.end > start) {
        let (left, right) = (x(span.start), x(span.end));
        match span.activity {
            Activity::Wait => bar(file, (left, right), y(span.rank), BAR, WAITING)?,
            _ => bar(file, (left, right.max(left + 1.0)), y(span.rank) + BAR + 1.0, 7.0, DMA)?,
        }
    }
    let middle = |rank| y(rank) + BAR / 2.0;
    for mark in &timeline.marks {
        let (x, y) = (x(mark.time), middle(mark.rank));
        let title = mark.title().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        writeln!(file, r#"<circle cx="{x:.1}" cy="{y}" r="2"><title>{title}</title></circle>"#)?;
    }
    let messages = timeline.messages.iter();
    let messages = messages.filter_map(|it| Some([(it.from, it.sent), (it.to, it.arrived?)]));
    let place = |index: usize| (timeline.marks[index].rank, timeline.marks[index].time);
    let pairs = timeline.pairs.iter().map(|&(send, take)| [send, take].map(place));
    for [(from, sent), (to, arrived)] in messages.chain(pairs) {
        arrow(file, (x(sent.min(arrived)), middle(from)), (x(arrived), middle(to)))?;
    }
    writeln!(file, "</svg>")
}

/// 1, 2 or 5 times a power of ten, giving at most ten steps.
fn tick_step(length: u64) -> u64 {
    let steps = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
    steps.into_iter().find(|step| length / step <= 10).unwrap_or(length)
}

fn bar(
    file: &mut dyn Write,
    (left, right): (f64, f64),
    top: f64,
    height: f64,
    colour: &str,
) -> io::Result<()> {
    let width = right - left;
    writeln!(
        file,
        r#"<rect x="{left:.1}" y="{top}" width="{width:.1}" height="{height}" fill="{colour}"/>"#
    )
}

fn text(file: &mut dyn Write, (x, y): (f64, f64), anchor: &str, words: &str) -> io::Result<()> {
    writeln!(file, r#"<text x="{x:.1}" y="{y}" text-anchor="{anchor}">{words}</text>"#)
}

fn arrow(file: &mut dyn Write, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) -> io::Result<()> {
    writeln!(
        file,
        r#"<path d="M{x1:.1} {y1}L{x2:.1} {y2}" stroke="{INK}" stroke-width=".8" marker-end="url(#tip)"/>"#
    )
}
