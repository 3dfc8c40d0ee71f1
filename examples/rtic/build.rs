//! The same program is linked once for each core.

fn main() {
    for core in 0..2 {
        println!("cargo::rustc-link-arg-bin=core{core}=--defsym=CORE={core}");
    }
    println!("cargo::rustc-link-arg-bins=-L{}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-link-arg-bins=-Tlink.x");
}
