//! `moc demo`.
//!
//! The manual's two pictures come from `./moc demo --out docs/demo-edges.png --trace
//! docs/demo-timeline.svg`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::seconds::seconds;
use crate::board::Options;
use crate::cleanup::Scratch;
use crate::picture::Picture;
use crate::program::{Part, Program};
use crate::run::{Job, Observer};
use crate::stats::Stats;
use crate::{board, output};

/// A local store must hold a row, its two neighbours and its result. The firmware checks it too.
const WIDEST: usize = 16_384;

const PNG: output::Kind = output::Kind { name: "a PNG", starts: &[b"\x89PNG"] };

#[derive(Debug, clap::Args)]
pub struct Demo {
    /// A PNG or a JPEG, at most 16,384 pixels wide [default: a generated picture]
    picture: Option<PathBuf>,

    /// Where to write the edges, as a PNG
    #[arg(long, value_name = "FILE", default_value = "edges.png")]
    out: PathBuf,

    /// Write a timeline: JSON for Perfetto, or a drawing if the name ends in .svg
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// End the run if it lasts longer than this, building not included
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "600")]
    timeout: Duration,
}

/// The control core's output is the picture.
#[derive(Default)]
struct Collector {
    pixels: Vec<u8>,
    traffic: String,
}

impl Observer for Collector {
    fn stdout(&mut self, _rank: usize, bytes: &[u8]) -> io::Result<()> {
        self.pixels.write_all(bytes)
    }

    fn stats(&mut self, stats: &Stats) -> io::Result<()> {
        self.traffic = stats.traffic();
        Ok(())
    }
}

impl Demo {
    pub fn execute(self) -> Result<()> {
        let picture =
            self.picture.as_deref().map_or_else(|| Ok(Picture::generated()), Picture::read)?;
        let Picture { width, height, .. } = picture;
        ensure!(
            width <= WIDEST,
            "the picture is {width} pixels wide, and a local store holds rows of at most {WIDEST}"
        );
        let files: Vec<_> = self.picture.iter().chain([&self.out]).chain(&self.trace).collect();
        output::check_distinct(&files)?;
        output::check(&self.out, &PNG)?;

        let scratch = Scratch::new()?;
        let input = scratch.path().join("pixels");
        fs::write(&input, &picture.pixels)?;
        let arguments = vec![width.to_string(), height.to_string()];
        let job = Job {
            options: Options { arguments, input: Some(input), ..Options::default() },
            timeout: Some(self.timeout),
            stats: true,
            trace: self.trace,
            ..Job::new(board::find("sifive-u")?)
        };
        let mut collector = Collector::default();
        job.run(&[Part { program: Program::find(Path::new("edges"))?, ranks: 5 }], &mut collector)?;

        let edges = Picture { width, height, pixels: collector.pixels };
        let (got, all) = (edges.pixels.len(), width * height);
        ensure!(got == all, "the cores returned {got} pixels of {all}");
        let expected = picture.edges().pixels;
        let wrong = edges
            .pixels
            .iter()
            .zip(expected)
            .filter(|&(&pixel, expected)| pixel != expected)
            .count();
        ensure!(wrong == 0, "{wrong} of {all} pixels differ from the same filter on the host");
        output::write(&self.out, |file| edges.write_png(file))?;
        let (traffic, out) = (collector.traffic, self.out.display());
        writeln!(
            io::stdout(),
            "\n{traffic}\nAll {width}x{height} pixels match the same filter on the host. Wrote {out}"
        )?;
        Ok(())
    }
}
