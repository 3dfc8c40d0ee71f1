//! What the services cost, at both levels of optimisation.

use std::path::Path;

use anyhow::Result;

use super::figures::{Figures, figures_of, package};
use super::ordinary::ORDERS;
use super::table::{cell, columns, row};

/// What `bench/instructions/src/bin/services.rs` is built with, and the start of its figures' names.
const LEVELS: [(&str, &str); 2] = [("s", "services_s"), ("3", "services")];

/// The cases that are measured in both [`ORDERS`].
const IN_BOTH_ORDERS: [(&str, &str); 21] = [
    ("a channel, 8 B", "channel_8"),
    ("64 B", "channel_64"),
    ("256 B", "channel_256"),
    ("8 B, encoded", "channel_8_encoded"),
    ("8 B, async", "channel_8_async"),
    ("8 B from an interrupt handler", "channel_8_handler"),
    ("8 B, with 20 other ends declared", "channel_8_among_others"),
    ("8 B, async, with those and 8 other tasks waiting", "channel_8_async_among_others"),
    ("8 B, in a program with tagged messages", "channel_8_beside_tagged"),
    ("a frame, 1,920 B", "frame_1920"),
    ("7,680 B, in four slots", "frame_7680"),
    ("1,920 B, async", "frame_async"),
    ("a long channel, a name and 16 B", "long_16"),
    ("a name and 40,000 B, in pieces of 1,024", "long_40000"),
    ("a list of 10,000 u16, in pieces of 256", "long_list"),
    ("a stream that waits, 8 B", "stream_wait"),
    ("the same, async", "stream_async"),
    ("the same from an interrupt handler", "stream_handler"),
    ("a stream that overwrites", "stream_overwrite"),
    ("a log frame, 12 B", "log_12"),
    ("200 B", "log_200"),
];

const OTHERS: [(&str, &str); 18] = [
    ("a call and its reply, u32, both asleep first", "call_u32"),
    ("the same, async", "call_u32_async"),
    ("a call of 8 plain bytes", "call_plain"),
    ("the same, async", "call_plain_async"),
    ("the same, encoded", "call_encoded"),
    ("the same, encoded and async", "call_encoded_async"),
    ("a long call, a name and 16 B, and its reply", "long_call_16"),
    ("a name and 40,000 B, in pieces of 1,024", "long_call_40000"),
    ("the same, async", "long_call_async"),
    ("a latest value, u32, published and read", "latest_u32"),
    ("a channel at worst, encoded, with tables full and 1 MiB under way", "channel_task"),
    ("the same, async", "channel_async"),
    ("the same between handlers", "channel_handler"),
    ("the first message after a start, which finds the name", "channel_first"),
    ("a latest value at worst, encoded, published and read", "latest_value"),
    ("interrupts masked at most by a channel of 1,024 B", "masked_channel"),
    ("by a latest value", "masked_latest"),
    ("by a call", "masked_call"),
];

pub fn measure(root: &Path) -> Result<Figures> {
    let mut figures = Figures::new();
    for (level, prefix) in LEVELS {
        for program in ["services", "services_masking", "bulk_services"] {
            let costs = figures_of("virt-rv32", 1, package(root, program)?.with_opt_level(level))?;
            figures
                .extend(costs.into_iter().map(|(name, cost)| (format!("{prefix}_{name}"), cost)));
        }
    }
    Ok(figures)
}

pub fn table(figures: &Figures) -> String {
    let heading = "services, both ends; message there / receiver waiting";
    let mut rows = vec![row(heading, LEVELS.map(|(level, _)| level.to_owned()))];
    rows.extend(IN_BOTH_ORDERS.map(|(title, case)| {
        let both = |prefix| ORDERS.map(|it| cell(figures, &format!("{prefix}_{case}_{it}")));
        row(title, LEVELS.map(|(_, prefix)| both(prefix).join(" / ")))
    }));
    rows.extend(OTHERS.map(|(title, name)| {
        row(title, LEVELS.map(|(_, prefix)| cell(figures, &format!("{prefix}_{name}"))))
    }));
    columns(&rows)
}
