//! The manual's chart: for each ordinary case, a bar for each preset and for RPMsg-Lite.

use std::path::Path;

use anyhow::Result;

use super::figures::Figures;
use super::ordinary::{CASES, ORDERS, PRESETS, rpmsg};
use cargo_moc::output;

const ROW: usize = 13;
/// Where the bars of each of the two orders start.
const LEFT: [u64; 2] = [210, 560];
const LONGEST_BAR: u64 = 290;
const COLOURS: [&str; 3] = ["#1f6feb", "#8fb8f5", "#aab2bd"];

pub fn write(path: &Path, figures: &Figures) -> Result<()> {
    let bars = |case: &str, there: u64, order: usize| {
        let [standard, packet] = PRESETS.map(|(_, preset)| {
            figures
                .get(&format!("ordinary_{preset}_{case}_{}", ORDERS[order]))
                .copied()
                .unwrap_or(0)
        });
        [standard, packet, rpmsg(there)[order]]
    };
    let all =
        CASES.iter().flat_map(|(_, case, there)| [0, 1].map(|order| bars(case, *there, order)));
    let (longest, mut shapes) = (all.flatten().max().unwrap_or(1), String::new());
    let names = ["MOC, Standard, s", "MOC, Packet, s", "RPMsg-Lite 5.4, -Os"];
    for ((name, colour), left) in names.into_iter().zip(COLOURS).zip([210, 360, 510]) {
        shapes += &format!(
            "<rect x='{left}' y='38' width='24' height='11' fill='{colour}'/><text x='{}' y='48'>{name}</text>\n",
            left + 30
        );
    }
    for (title, left) in ["the message is there", "the receiver waits first"].into_iter().zip(LEFT)
    {
        shapes += &format!("<text x='{left}' y='76' font-weight='bold'>{title}</text>\n");
    }
    let mut top = 88;
    for (title, case, there) in CASES {
        shapes += &format!("<text x='200' y='{}' text-anchor='end'>{title}</text>\n", top + 23);
        for (order, left) in LEFT.into_iter().enumerate() {
            for (line, (cost, colour)) in
                bars(case, there, order).into_iter().zip(COLOURS).enumerate()
            {
                let (width, y) = (cost * LONGEST_BAR / longest, top + line * ROW);
                shapes += &format!(
                    "<rect x='{left}' y='{y}' width='{width}' height='11' fill='{colour}'/>\
                     <text x='{}' y='{}' font-size='11'>{cost}</text>\n",
                    left + width + 5,
                    y + 10
                );
            }
        }
        top += 4 * ROW;
    }
    let drawing = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='900' height='{top}' font-family='sans-serif' font-size='13'>\n\
         <rect width='900' height='{top}' fill='white'/>\n\
         <text x='12' y='24' font-size='15'>Instructions for one message on rv32imac, send plus receive</text>\n\
         {shapes}</svg>\n"
    );
    output::write(path, |file| Ok(file.write_all(drawing.as_bytes())?))
}
