//! Whether the promises have held.

/// A promise that is broken.
pub type Verdict = Result<(), &'static str>;

pub fn require(holds: bool, broken: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(broken) }
}
