//! Leaves out the short ways of the usual calls in a build for the least code.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(least_code)");
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("OPT_LEVEL").is_ok_and(|level| level == "z") {
        println!("cargo::rustc-cfg=least_code");
    }
}
