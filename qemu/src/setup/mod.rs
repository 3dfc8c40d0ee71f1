//! Gets what this machine lacks, or says how to. Nothing on the machine is removed or replaced.
//!
//! - QEMU, UCX and the C compilers come from `apt-get install --no-remove`, as root or through
//!   `sudo`. Without root, or if another package would be displaced, they are unpacked into the
//!   cache.
//! - MPICH and Open MPI are always unpacked, since installing one can change the default `mpicc`.
//!   Debian's arm64 and armhf kernels and BusyBox are kept in the cache too.
//! - Rust targets come from `rustup target add`. If that fails, `core` and `alloc` are built into
//!   the cache for the compiler in use. The source is the toolchain's `rust-src`, or else
//!   conda-forge's, through `micromamba`, `mamba` or `conda`.

pub mod apt;
pub mod conda;
pub mod consent;
pub mod debian;
mod need;
mod packages;
pub mod targets;
mod unpack;

use anyhow::{Result, bail};

pub use self::consent::is_allowed;
pub use self::need::{Found, Need};
use self::packages::Plan;
use crate::cache;

/// Makes sure of programs and Rust targets, and has every later child process find them. What
/// cannot be had is named in one error.
pub fn ensure(needs: &[Need], triples: &[&str]) -> Result<()> {
    let lacking = || Lacking::of(needs, triples);
    if lacking()?.is_nothing() {
        return Ok(());
    }
    if is_allowed() {
        let _turn = cache::take_turn()?;
        lacking()?.get()?;
    }
    let Lacking { needs, triples } = lacking()?;
    let mut advice = Vec::from_iter(packages::advice(&needs));
    advice
        .extend((!triples.is_empty()).then(|| format!("rustup target add {}", triples.join(" "))));
    if !advice.is_empty() {
        bail!("some things are missing; run this, and try again:\n    {}", advice.join("\n    "));
    }
    Ok(())
}

struct Lacking<'a> {
    needs: Vec<Need>,
    triples: Vec<&'a str>,
}

impl<'a> Lacking<'a> {
    /// Puts to use whatever is there, and gives the rest.
    fn of(needs: &[Need], triples: &[&'a str]) -> Result<Self> {
        let mut lacking = Self { needs: Vec::new(), triples: Vec::new() };
        for need in needs {
            if !lacking.needs.contains(need) && !need.put_to_use() {
                lacking.needs.push(*need);
            }
        }
        for triple in triples {
            if !lacking.triples.contains(triple) && !targets::put_to_use(triple)? {
                lacking.triples.push(triple);
            }
        }
        Ok(lacking)
    }

    fn is_nothing(&self) -> bool {
        self.needs.is_empty() && self.triples.is_empty()
    }

    fn get(&self) -> Result<()> {
        let plan = Plan::new(&self.needs)?;
        let mut steps = plan.as_ref().map(Plan::describe).unwrap_or_default();
        steps.extend(targets::describe(&self.triples));
        if !steps.is_empty() && consent::ask(&steps)? {
            plan.map(Plan::carry_out).transpose()?;
            targets::install(&self.triples);
        }
        Ok(())
    }
}
