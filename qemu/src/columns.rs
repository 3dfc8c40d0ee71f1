//! Tables of text.

use std::iter;

/// The `rows` under their `headings`. The columns in `words` go to the left, and numbers to the right.
pub fn table(
    headings: &[&str],
    words: &[usize],
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let headings = headings.iter().map(ToString::to_string).collect();
    let rows: Vec<Vec<String>> = iter::once(headings).chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let pad = |(column, cell): (usize, &String)| match width(column).unwrap_or(0) {
        width if words.contains(&column) => format!("{cell:<width$}"),
        width => format!("{cell:>width$}"),
    };
    let line = |row: &Vec<String>| row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ");
    rows.iter().map(|row| line(row) + "\n").collect()
}
