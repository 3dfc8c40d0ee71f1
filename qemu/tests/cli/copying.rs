//! A checkout that is copied with its `target`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Desk;

/// Like the tool, it has its own folder compiled in, and stands on `moc-hal`.
const PROGRAM: &str = r#"fn main() { print!(env!("CARGO_MANIFEST_DIR")) }"#;

const MANIFEST: &str = r#"package = { name = "tool", edition = "2024" }
dependencies.moc-hal.path = "../hal""#;

#[test]
fn a_copy_builds_its_own_sources() {
    let (desk, root) = (Desk::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    let copy = |from: &Path, to: &str| {
        desk.hear(Command::new("cp").arg("-a").arg(from).arg(desk.path(to))).succeeded();
    };
    fs::create_dir_all(desk.path("original/tool/src")).unwrap();
    ["hal", "Cargo.lock"].iter().for_each(|name| copy(&root.join(name), "original"));
    let workspace = fs::read_to_string(root.join("Cargo.toml")).unwrap();
    let inherited = &workspace[workspace.find("[workspace.package]").unwrap()..];
    let workspace = format!("[workspace]\nresolver = \"3\"\nmembers = [\"tool\"]\n{inherited}");
    // Only its samples need the kernel, which would bring in the rest of the workspace.
    let hal = fs::read_to_string(root.join("hal/Cargo.toml")).unwrap();
    let hal = hal.replace("moc-kernel =", "# moc-kernel =");
    let files = [
        ("Cargo.toml", &*workspace),
        ("hal/Cargo.toml", &hal),
        ("tool/Cargo.toml", MANIFEST),
        ("tool/src/main.rs", PROGRAM),
    ];
    for (name, text) in files {
        fs::write(desk.path("original").join(name), text).unwrap();
    }
    let folder_seen_in = |checkout: &str| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["run", "--quiet", "--target-dir=target"]).current_dir(desk.path(checkout));
        desk.hear(&mut cargo).succeeded()
    };
    assert!(folder_seen_in("original").ends_with("/original/tool"));
    copy(&desk.path("original"), "copy");
    assert!(folder_seen_in("copy").ends_with("/copy/tool"));
}
