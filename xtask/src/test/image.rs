//! What a release image of the kernel must not hold: a panic path, an atomic that changes memory, or
//! a barrier that stops at its own cluster.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::linux;
use crate::commands::{cargo_in, succeed};
use cargo_moc::cleanup::Scratch;
use cargo_moc::setup;

/// The first has no such atomics, so one there fails to compile or to link.
const TARGETS: [&str; 3] =
    ["thumbv6m-none-eabi", "thumbv8m.main-none-eabi", "riscv32imac-unknown-none-elf"];

/// Those of the three fences, a ring, a sleep and a wake.
const BARRIERS: [(&str, [&str; 6]); 3] = [
    (linux::TARGET, ["dmb ld", "dmb sy", "dmb sy", "dsb sy", "dsb sy", "dsb sy"]),
    (TARGETS[0], ["dmb sy", "dmb sy", "dmb sy", "dsb sy", "dsb sy", "dsb sy"]),
    // A bare `fence` orders everything.
    (TARGETS[2], ["fence ir, iorw", "fence iorw, ow", "fence", "fence", "fence", "fence"]),
];

fn is_barrier(instruction: &str) -> bool {
    ["dmb", "dsb", "fence"].iter().any(|start| instruction.starts_with(start))
}

fn is_atomic(instruction: &str) -> bool {
    let starts = ["ldrex", "strex", "ldaex", "stlex", "amo", "lr.", "sc."];
    starts.iter().any(|start| instruction.starts_with(start))
}

/// How the names end that a trace has for the ends of services.
const ENDS: [&str; 9] = [
    "client",
    "server",
    "sender",
    "receiver",
    "publisher",
    "subscriber",
    "writer",
    "reader",
    "listener",
];

/// Whether a line of a listing is text other than those, a file's name and the compiler's own check on
/// every `async fn`. The image has no other use for text than to panic.
fn is_panic_text(line: &str) -> bool {
    line.starts_with(".asci")
        && line
            .as_bytes()
            .windows(8)
            .any(|run| run.iter().all(|b| b.is_ascii_lowercase() || *b == b' '))
        && !ENDS.iter().any(|end| line.trim_end_matches('"').ends_with(end))
        && !line.contains(".rs")
        && !line.contains("`async fn` resumed after completion")
}

/// Builds a part of `tests/image`, and gives its assembly.
fn listing(root: &Path, target: &str, part: &[&str]) -> Result<String> {
    let scratch = Scratch::new()?;
    let file = scratch.path().join("listing");
    let mut cargo = cargo_in(root)?;
    cargo.args(["rustc", "--quiet", "--release", "--package=moc-image", "--target", target]);
    cargo.args(part).arg("--").arg(format!("--emit=asm={}", file.display()));
    succeed(&mut cargo).with_context(|| format!("the kernel does not link alone for {target}"))?;
    Ok(fs::read_to_string(file)?)
}

pub fn check(root: &Path) -> Result<()> {
    setup::ensure(&[], &[&TARGETS[..], &[linux::TARGET]].concat())?;
    for (target, expected) in BARRIERS {
        let listing = listing(root, target, &["--lib", "--no-default-features"])?;
        let lines = listing.lines().map(|line| line.trim().replace('\t', " "));
        let found: Vec<_> = lines.filter(|line| is_barrier(line)).collect();
        ensure!(found == expected, "the documented port has the barriers {found:?} on {target}");
    }
    listing(root, TARGETS[0], &["--bin=image"])?;
    for target in TARGETS {
        let listing = listing(root, target, &["--bin=image", "--features=schedules"])?;
        let lines = || listing.lines().map(str::trim);
        let fences = lines().filter(|line| is_barrier(line));
        ensure!(fences.count() > 20, "the listing for {target} does not hold the kernel");
        let constants = listing.split(".section").filter(|part| part.trim().starts_with(".rodata"));
        let mut constants = constants.flat_map(str::lines).map(str::trim);
        let found = constants.find(|line| is_panic_text(line));
        let found = found.or_else(|| lines().find(|line| is_atomic(line)));
        ensure!(found.is_none(), "the kernel for {target} has `{}`", found.unwrap_or_default());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn atomics_and_the_text_of_panics_are_recognised() {
        assert!(
            ["amoadd.w a0, a1, (a2)", "lr.w a0, (a1)", "ldrex r0, [r1]"].map(is_atomic)
                == [true; 3]
        );
        assert!(is_panic_text(r#".asciz "index out of bounds: the len is ""#));
        assert!(
            !is_panic_text(r#".asciz "kernel/src/operation.rs""#) && !is_atomic("lw a0, 0(a1)")
        );
    }
}
