//! Links each program for its core.

fn main() {
    println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-link-arg-bin=controller=--defsym=CORE=0");
    println!("cargo::rustc-link-arg-bin=sensor=--defsym=CORE=1");
    println!("cargo::rustc-link-arg-bins=-Tlink.x");
    println!("cargo::rerun-if-changed=memory.x");
}
