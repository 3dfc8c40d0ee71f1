//! Writes each sample of the manual to a file that is named after its heading, and lists those in
//! `SAMPLES`. One with assertions of its own is left out, since its doctest runs it.

use std::path::Path;
use std::{env, fs, io};

const PAGES: [&str; 3] =
    ["../../docs/guide.md", "../../docs/messages.md", "../../docs/services.md"];

fn main() -> io::Result<()> {
    let (folder, mut names) = (env::var("OUT_DIR").expect("Cargo sets it"), Vec::new());
    for page in PAGES {
        println!("cargo::rerun-if-changed={page}");
        let text = fs::read_to_string(page)?;
        let (mut lines, mut name) = (text.lines(), String::new());
        while let Some(line) = lines.next() {
            if let Some(heading) = line.strip_prefix("## ") {
                name = heading.to_lowercase().replace(',', "").replace(' ', "_");
            } else if line.starts_with("```rust") {
                let sample: Vec<_> = lines.by_ref().take_while(|line| *line != "```").collect();
                if sample.iter().any(|line| line.starts_with("assert")) {
                    continue;
                }
                while names.contains(&name) {
                    name += "_again";
                }
                fs::write(Path::new(&folder).join(format!("{name}.rs")), sample.join("\n"))?;
                names.push(name.clone());
            }
        }
    }
    println!("cargo::rustc-env=SAMPLES={}", names.join(" "));
    Ok(())
}
