//! Shows the linker where this crate's scripts are.

fn main() {
    let package = std::env::var("CARGO_MANIFEST_DIR").expect("Cargo names the package's folder");
    println!("cargo::rustc-link-search={package}/link");
    println!("cargo::rerun-if-changed=link");
}
