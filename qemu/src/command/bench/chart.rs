//! The manual's chart: for each size, a bar for each stack that carries messages of any length.

use std::path::Path;

use anyhow::Result;

use super::Figures;
use super::table::{C_STACKS, MEASURED, SIZES};
use crate::output;

const ROW: usize = 18;
const BARS_LEFT: usize = 290;
const LONGEST_BAR: u64 = 380;

pub fn write(path: &Path, figures: &Figures) -> Result<()> {
    let mut shapes = String::new();
    let mut top = 44;
    for (column, len) in SIZES.into_iter().enumerate().filter(|(_, len)| *len != 256) {
        let measured = MEASURED[..4]
            .iter()
            .filter_map(|(name, prefix)| Some((*name, *figures.get(&format!("{prefix}_{len}"))?)));
        let bars: Vec<_> =
            measured.chain(C_STACKS.map(|(name, costs)| (name, costs[column]))).collect();
        let longest = bars.iter().map(|(_, cost)| *cost).max().unwrap_or(1);
        shapes += &format!("<text x='12' y='{}' font-weight='bold'>{len} B</text>\n", top + 12);
        for (name, cost) in bars {
            let (width, colour) =
                (cost * LONGEST_BAR / longest, if name == "MOC" { "#1f6feb" } else { "#aab2bd" });
            let (baseline, end) = (top + 12, BARS_LEFT as u64 + width + 6);
            shapes += &format!(
                "<text x='{}' y='{baseline}' text-anchor='end'>{name}</text>\
                 <rect x='{BARS_LEFT}' y='{top}' width='{width}' height='14' fill='{colour}'/>\
                 <text x='{end}' y='{baseline}'>{cost}</text>\n",
                BARS_LEFT - 8
            );
            top += ROW;
        }
        top += ROW;
    }
    let drawing = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='740' height='{top}' font-family='sans-serif' font-size='13'>\n\
         <rect width='740' height='{top}' fill='white'/>\n\
         <text x='12' y='24' font-size='15'>Instructions for one message on rv32imac, send plus receive. Each size has its own scale.</text>\n\
         {shapes}</svg>\n"
    );
    output::write(path, |file| Ok(file.write_all(drawing.as_bytes())?))
}
