//! Every chip's build script. A folder with a `memory.x` holds the image `CHIP-FOLDER`.

use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    let (chip, folder) = (env!("CARGO_PKG_NAME"), Path::new(env!("CARGO_MANIFEST_DIR")));
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (core, memory) = (entry.file_name(), entry.path().join("memory.x"));
        if memory.is_file() {
            let image = format!("{chip}-{}", core.display());
            println!("cargo::rustc-link-arg-bin={image}=-L{}", entry.path().display());
            println!("cargo::rerun-if-changed={}", memory.display());
        }
    }
    for argument in ["--nmagic", "-Tlink.x"] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    for script in ["shared.x", "../layout.x"].map(|name| folder.join(name)) {
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
        println!("cargo::rerun-if-changed={}", script.display());
    }
    Ok(())
}
