//! What a message costs an ordinary program, beside RPMsg-Lite, and how that grows with the count.

use std::path::Path;

use anyhow::{Context, Result};

use super::figures::{Figures, figures_of, package};
use super::table::{cell, columns, row};

/// What `bench/instructions/src/bin/ordinary.rs` is built with, and the start of its figures' names.
const LEVELS: [(&str, &str); 2] = [("s", HEADLINE), ("3", "ordinary_3")];
/// Firmware ships at "s", so that is what is set against RPMsg-Lite.
const HEADLINE: &str = "ordinary";
pub const PRESETS: [(&str, &str); 2] = [("Standard", "standard"), ("Packet", "packet")];
pub const ORDERS: [&str; 2] = ["there", "waiting"];

/// The cases of the mean, each with RPMsg-Lite 5.4's cost for a message that is already there. That
/// was measured once by the same method at `-Os -flto`, and is 11 more for a receiver that waits.
pub const CASES: [(&str, &str, u64); 11] = [
    ("8 B", "8", 477),
    ("13 B", "13", 499),
    ("64 B", "64", 537),
    ("65 B", "65", 551),
    ("128 B", "128", 609),
    ("256 B", "256", 753),
    ("496 B", "496", 1025),
    ("8 B, any source and tag", "8_wildcard", 477),
    ("8 B, async", "8_async", 477),
    ("8 B, with deadlines", "8_deadlines", 477),
    ("8 B from an interrupt handler", "8_handler", 477),
];

const OTHER_CASES: [(&str, &str); 6] = [
    ("8 B, misaligned", "8_misaligned"),
    ("64 B, misaligned", "64_misaligned"),
    ("496 B, misaligned", "496_misaligned"),
    ("8 B among 32 ranks", "8_of_32_ranks"),
    ("4 KiB, lent", "4096_lent"),
    ("4 KiB, in chunks", "4096_chunks"),
];

const GROWTH: [(&str, &str); 3] = [
    ("a backlog of sends", "backlog"),
    ("a scope of pairs", "scope"),
    ("futures whose messages came together", "futures"),
];

/// RPMsg-Lite's cost in each of [`ORDERS`].
pub fn rpmsg(there: u64) -> [u64; 2] {
    [there, there + 11]
}

pub fn measure(root: &Path) -> Result<Figures> {
    let mut figures = figures_of("virt-rv32", 1, package(root, "growth")?)?;
    for (level, prefix) in LEVELS {
        let costs = figures_of("virt-rv32", 1, package(root, "ordinary")?.with_opt_level(level))?;
        figures.extend(costs.into_iter().map(|(name, cost)| (format!("{prefix}_{name}"), cost)));
    }
    for (_, preset) in PRESETS {
        let (mean, worst) = ratios(&figures, preset)?;
        figures.insert(format!("{HEADLINE}_{preset}_mean_percent"), (100.0 * mean).round() as u64);
        figures
            .insert(format!("{HEADLINE}_{preset}_worst_percent"), (100.0 * worst).round() as u64);
    }
    Ok(figures)
}

/// The geometric mean and the greatest of a preset's costs over RPMsg-Lite's.
fn ratios(figures: &Figures, preset: &str) -> Result<(f64, f64)> {
    let mut ratios = Vec::new();
    for (_, case, there) in CASES {
        for (order, theirs) in ORDERS.into_iter().zip(rpmsg(there)) {
            let name = format!("{HEADLINE}_{preset}_{case}_{order}");
            let ours = figures.get(&name).with_context(|| format!("{name} was not measured"))?;
            ratios.push(*ours as f64 / theirs as f64);
        }
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    Ok((mean, ratios.into_iter().fold(0.0, f64::max)))
}

pub fn table(figures: &Figures) -> String {
    let builds = LEVELS.into_iter().flat_map(|level| PRESETS.map(|preset| (level, preset)));
    let ours = |case: &'static str| {
        builds.clone().map(move |((_, prefix), (_, preset))| {
            let cells =
                ORDERS.map(|order| cell(figures, &format!("{prefix}_{preset}_{case}_{order}")));
            if cells[0].is_empty() { String::new() } else { cells.join(" / ") }
        })
    };
    let titles = builds.clone().map(|((level, _), (preset, _))| format!("{preset}, {level}"));
    let mut rows = vec![row(
        "instructions, message there / receiver waiting",
        titles.chain(["RPMsg-Lite, -Os".into()]),
    )];
    for (title, case, there) in CASES {
        rows.push(row(
            title,
            ours(case).chain([rpmsg(there).map(|cost| cost.to_string()).join(" / ")]),
        ));
    }
    for (title, kind) in
        [("over RPMsg-Lite's, geometric mean, %", "mean"), ("the worst of those, %", "worst")]
    {
        rows.push(row(
            title,
            PRESETS
                .map(|(_, preset)| cell(figures, &format!("{HEADLINE}_{preset}_{kind}_percent"))),
        ));
    }
    rows.extend(OTHER_CASES.map(|(title, case)| row(title, ours(case))));
    rows.extend([
        Vec::new(),
        row("instructions for each of so many messages", ["200".into(), "2000".into()]),
    ]);
    rows.extend(GROWTH.map(|(title, name)| {
        row(title, [200, 2000].map(|count| cell(figures, &format!("growth_{name}_{count}"))))
    }));
    columns(&rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_is_geometric_and_needs_every_case() {
        let mut figures = Figures::new();
        assert!(ratios(&figures, "packet").is_err());
        for (_, case, there) in CASES {
            let [there, waiting] = rpmsg(there);
            figures.insert(format!("ordinary_packet_{case}_there"), there);
            figures.insert(format!("ordinary_packet_{case}_waiting"), 4 * waiting);
        }
        let (mean, worst) = ratios(&figures, "packet").unwrap();
        assert!((mean - 2.0).abs() < 1e-9 && worst == 4.0);
    }
}
