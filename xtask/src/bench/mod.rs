//! `moc bench` and `moc size`.

mod c_footprint;
mod c_services;
mod chart;
mod collectives;
mod figures;
mod footprint;
mod host;
mod ordinary;
mod recorded;
mod rpmsg;
mod services;
mod store;
mod table;
mod ucx;

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use cargo_moc::sources;

use self::figures::{Figures, figures_of, package};

/// The packages that are measured, each with a board and the binaries that build for it.
pub const PACKAGES: [(&str, &str, &[&str]); 3] = [
    (
        "bench/instructions",
        "virt-rv32",
        &[
            "ordinary",
            "growth",
            "messages",
            "peers",
            "collectives",
            "masking",
            "services",
            "services_masking",
            "bulk_services",
            "rpmsg",
        ],
    ),
    ("bench/instructions", "sifive-u", &["dma"]),
    (
        "bench/size",
        "virt-rv32",
        &[
            "minimal", "full", "blocking", "futures", "channels", "frames", "long", "streams",
            "logs", "crashes", "services", "rpmsg",
        ],
    ),
];

#[derive(Debug, clap::Args)]
pub struct Bench {
    /// Print one flat JSON object
    #[arg(long)]
    json: bool,

    /// Measure each collective at 2 to 32 ranks instead
    #[arg(long, group = "kind")]
    collectives: bool,

    /// Measure for how long interrupts are masked instead
    #[arg(long, group = "kind")]
    masking: bool,

    /// Time one C program on this machine against MOC, MPICH and Open MPI instead
    #[arg(long, group = "kind")]
    host: bool,

    /// Time that program over TCP, with MOC on the board ucx, instead
    #[arg(long, group = "kind")]
    ucx: bool,

    /// Make these the figures that CI compares with, and draw the manual's chart
    #[arg(long, group = "kind")]
    record: bool,
}

impl Bench {
    pub fn execute(self) -> Result<()> {
        if self.host {
            return host::run(self.json);
        }
        let root = sources::checkout()?;
        if self.ucx {
            let figures = ucx::measure(&root)?;
            let json = serde_json::to_string_pretty(&figures)? + "\n";
            let text = if self.json { json } else { ucx::table(&figures) };
            return Ok(io::stdout().write_all(text.as_bytes())?);
        }
        if self.collectives {
            return print(&collectives::measure(&root)?, self.json, collectives::table);
        }
        if self.masking {
            let figures = figures_of("virt-rv32", 1, package(&root, "masking")?)?;
            return print(&figures, self.json, table::masking);
        }
        let figures = measure(&root)?;
        if self.record {
            recorded::write(&root, &figures)?;
            chart::write(&root.join("docs/performance.svg"), &figures)?;
        }
        print(&figures, self.json, |figures| {
            ordinary::table(figures)
                + "\n"
                + &services::table(figures)
                + "\n"
                + &c_services::table(figures)
                + "\n"
                + &rpmsg::table(figures)
                + "\n"
                + &table::messages(figures)
        })
    }
}

#[derive(Debug, clap::Args)]
pub struct Size {
    /// Print one flat JSON object
    #[arg(long)]
    json: bool,
}

impl Size {
    pub fn execute(self) -> Result<()> {
        print(&footprint::measure(&sources::checkout()?)?, self.json, footprint::table)
    }
}

/// Fails if a figure has become worse than its recorded value allows.
pub fn check(root: &Path) -> Result<()> {
    recorded::compare(&recorded::read(root)?, &measure(root)?)
}

fn print(figures: &Figures, json: bool, table: fn(&Figures) -> String) -> Result<()> {
    let text = if json { serde_json::to_string_pretty(figures)? + "\n" } else { table(figures) };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

fn measure(root: &Path) -> Result<Figures> {
    let mut figures = footprint::measure(root)?;
    for (board, ranks, binary) in
        [("virt-rv32", 1, "messages"), ("virt-rv32", 1, "peers"), ("sifive-u", 2, "dma")]
    {
        figures.extend(figures_of(board, ranks, package(root, binary)?)?);
    }
    figures.extend(services::measure(root)?);
    figures.extend(c_services::measure(root)?);
    figures.extend(rpmsg::measure(root)?);
    figures.extend(ordinary::measure(root)?);
    Ok(figures)
}
