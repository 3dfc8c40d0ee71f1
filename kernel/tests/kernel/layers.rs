//! The kernel's modules import downward only.

use std::fs;
use std::path::Path;

/// From the bottom.
const LAYERS: [&str; 26] = [
    "capacity",
    "slab",
    "chain",
    "config",
    "names",
    "error",
    "buffer",
    "list",
    "op",
    "wire",
    "arena",
    "standing",
    "per_core",
    "bus",
    "crash",
    "link",
    "recv",
    "send",
    "engine",
    "kernel",
    "annex",
    "remote",
    "spill",
    "operation",
    "comm",
    "collective",
];

/// The code of a file, or of all the files in a folder.
fn code(path: &Path) -> String {
    let Ok(entries) = fs::read_dir(path) else {
        let text = fs::read_to_string(path.with_extension("rs")).unwrap();
        let lines = text.lines().take_while(|line| *line != "#[cfg(test)]");
        return lines.filter(|line| !line.trim_start().starts_with("//")).collect();
    };
    entries.map(|entry| code(&entry.unwrap().path())).collect()
}

#[test]
fn a_module_names_only_those_below_it() {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    // `lib` and `raw` are on top.
    assert_eq!(fs::read_dir(&sources).unwrap().count(), LAYERS.len() + 2);
    for (height, module) in LAYERS.iter().enumerate() {
        // A macro's paths are followed in its user's crate.
        for path in code(&sources.join(module)).replace("$crate", "").split("crate::").skip(1) {
            let named = path
                .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .next()
                .unwrap();
            assert!(LAYERS[..=height].contains(&named), "{module} imports {named}");
        }
    }
}
