//! Ranks of the released kernel beside ranks of the current one.
#![allow(unsafe_code)]

#[cfg(has_release)]
mod chip;
#[cfg(has_release)]
mod conformance;
#[cfg(has_release)]
mod upgrade;

#[test]
#[cfg(not(has_release))]
#[ignore = "skipped: this copy lacks the released commit, which `git fetch --unshallow` brings"]
fn the_released_kernel_works_beside_the_current_one() {
    panic!("this copy lacks the released commit");
}
