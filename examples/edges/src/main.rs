//! Finds the edges of a picture that no worker could hold. This is the firmware of `moc demo`.
//!
//! Rank 0 reads grey pixels from standard input, deals them out in strips, and writes the results
//! to standard output. A strip's first and last rows need the rows beyond them, which the workers
//! get from each other. The arguments are the width and the height.
#![no_std]
#![no_main]

use moc_kernel::{Deadline, Error, Rank, Tag};
use moc_rt::World;

moc_rt::main!(run);

/// The room for a strip with its two border rows. A worker has as much again for the result.
const ROOM: usize = 48 * 1024;

const CONTROL: Rank = Rank::new(0);
const STRIP: Tag = Tag::new(1);
const BORDER: Tag = Tag::new(2);
const EDGES: Tag = Tag::new(3);

/// How the picture is cut up. Every rank works out the same plan.
struct Plan {
    width: usize,
    height: usize,
    workers: usize,
    strip_rows: usize,
    strips: usize,
}

impl Plan {
    fn new(width: usize, height: usize, workers: usize) -> Self {
        assert!(workers >= 2, "it takes at least 3 ranks");
        assert!((1..=ROOM / 3).contains(&width) && height > 0, "a worker cannot hold such rows");
        let strip_rows = height.div_ceil(workers).min(ROOM / width - 2);
        Self { width, height, workers, strip_rows, strips: height.div_ceil(strip_rows) }
    }

    fn worker(&self, strip: usize) -> Rank {
        Rank::new((1 + strip % self.workers) as u8)
    }

    fn bytes(&self, strip: usize) -> usize {
        self.strip_rows.min(self.height - strip * self.strip_rows) * self.width
    }
}

fn run(world: &'static World) -> Result<(), Error> {
    let mut numbers = moc_rt::args().map(|number| number.parse().ok());
    let mut next = || numbers.next().flatten().expect("the arguments are the width and the height");
    let plan = Plan::new(next(), next(), world.size() - 1);
    world.barrier(Deadline::NEVER)?;
    // Both roles use this one buffer, since a local store has no room for a third.
    let strip = &mut [0; ROOM];
    if world.rank() == CONTROL { control(world, &plan, strip) } else { work(world, &plan, strip) }
}

fn control(world: &World, plan: &Plan, buffer: &mut [u8]) -> Result<(), Error> {
    // A worker gets its next strip as soon as it has returned its last.
    for strip in 0..plan.strips + plan.workers {
        if let Some(done) = strip.checked_sub(plan.workers) {
            let edges = &mut buffer[..plan.bytes(done)];
            world.receive(plan.worker(done), EDGES, edges, Deadline::NEVER)?;
            moc_rt::write_stdout(edges);
        }
        if strip < plan.strips {
            let pixels = &mut buffer[..plan.bytes(strip)];
            read_exactly(pixels);
            world.send(plan.worker(strip), STRIP, pixels, Deadline::NEVER)?;
        }
    }
    defmt::info!("dealt out {} strips of up to {} rows", plan.strips, plan.strip_rows);
    Ok(())
}

fn read_exactly(mut into: &mut [u8]) {
    while !into.is_empty() {
        let count = moc_rt::read_stdin(into);
        assert!(count > 0, "the picture ends early");
        into = &mut into[count..];
    }
}

fn work(world: &World, plan: &Plan, pixels: &mut [u8]) -> Result<(), Error> {
    let (mut edges, width) = ([0; ROOM], plan.width);
    let strips = (world.rank().index() - 1..plan.strips).step_by(plan.workers);
    for strip in strips.clone() {
        let bytes = plan.bytes(strip);
        let (above, rest) = pixels[..bytes + 2 * width].split_at_mut(width);
        let (own, below) = rest.split_at_mut(bytes);
        world.receive(CONTROL, STRIP, own, Deadline::NEVER)?;

        // Of two neighbours the lower one sends first, so neither waits for the other's receive.
        let (first, last) = (&own[..width], &own[bytes - width..]);
        if strip > 0 {
            world.send(plan.worker(strip - 1), BORDER, first, Deadline::NEVER)?;
            world.receive(plan.worker(strip - 1), BORDER, above, Deadline::NEVER)?;
        } else {
            above.copy_from_slice(first);
        }
        if strip + 1 < plan.strips {
            world.receive(plan.worker(strip + 1), BORDER, below, Deadline::NEVER)?;
            world.send(plan.worker(strip + 1), BORDER, last, Deadline::NEVER)?;
        } else {
            below.copy_from_slice(last);
        }

        for (row, out) in edges[..bytes].chunks_mut(width).enumerate() {
            sobel(&pixels[row * width..][..3 * width], out);
        }
        world.send(CONTROL, EDGES, &edges[..bytes], Deadline::NEVER)?;
    }
    let rows: usize = strips.map(|strip| plan.bytes(strip) / width).sum();
    defmt::info!("found the edges in {} rows", rows);
    Ok(())
}

/// Half the sum of the two Sobel gradients, for the middle one of three rows.
fn sobel(rows: &[u8], out: &mut [u8]) {
    let width = out.len();
    // Each column smoothed from top to bottom, and its slope.
    let column = |x: usize| {
        let [top, middle, bottom] = [0, 1, 2].map(|row| i32::from(rows[row * width + x]));
        (top + 2 * middle + bottom, bottom - top)
    };
    let (mut left, mut here) = (column(0), column(0));
    for (x, out) in out.iter_mut().enumerate() {
        let right = column((x + 1).min(width - 1));
        let (across, down) = (right.0 - left.0, left.1 + 2 * here.1 + right.1);
        *out = ((across.abs() + down.abs()) / 2).min(255) as u8;
        (left, here) = (here, right);
    }
}
