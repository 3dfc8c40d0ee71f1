//! What a message costs over RPMsg and ICMsg.

use std::path::Path;

use anyhow::Result;

use super::figures::{Figures, figures_of, package};
use super::ordinary::ORDERS;
use super::table::{cell, columns, row};

const WAYS: [(&str, &str); 3] =
    [("to the device", "to_device"), ("to the host", "to_host"), ("ICMsg", "icmsg")];

const CASES: [(&str, &str); 11] = [
    ("8 B", "8"),
    ("13 B", "13"),
    ("64 B", "64"),
    ("256 B", "256"),
    ("496 B", "496"),
    ("8 B, async", "async"),
    ("8 B from an interrupt handler", "handler"),
    ("8 B, typed", "typed"),
    ("in place, any length", "in_place"),
    ("a stream, 64 B", "stream"),
    ("8 B past 8 unread messages", "past_unread"),
];

pub fn measure(root: &Path) -> Result<Figures> {
    let costs = figures_of("virt-rv32", 1, package(root, "rpmsg")?.with_opt_level("s"))?;
    Ok(costs.into_iter().map(|(name, cost)| (format!("rpmsg_{name}"), cost)).collect())
}

pub fn table(figures: &Figures) -> String {
    let heading = "moc-rpmsg at s, both ends; message there / receiver waiting";
    let mut rows = vec![row(heading, WAYS.map(|(title, _)| title.to_owned()))];
    rows.extend(CASES.map(|(title, case)| {
        let both = |way| ORDERS.map(|order| cell(figures, &format!("rpmsg_{way}_{case}_{order}")));
        let is_measured = |cells: &[String; 2]| !cells[0].is_empty();
        row(
            title,
            WAYS.map(|(_, way)| {
                Some(both(way)).filter(is_measured).map_or_else(String::new, |it| it.join(" / "))
            }),
        )
    }));
    columns(&rows)
}
