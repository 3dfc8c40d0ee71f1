//! `header` for a library, and what it refuses. The step `header` runs what it writes.

use std::fs;
use std::path::Path;

use crate::{Desk, Said};

/// Runs `moc header` with these `words` in a library that has this `code`.
fn header(desk: &Desk, code: &str, words: &[&str]) -> Said {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let manifest = format!(
        "[package]\nname = \"my-protocol\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n\
         [dependencies]\nmoc-services = {{ path = {:?} }}\n[workspace]\n",
        root.join("services")
    );
    fs::write(desk.path("Cargo.toml"), manifest).unwrap();
    fs::copy(root.join("Cargo.lock"), desk.path("Cargo.lock")).unwrap();
    fs::write(desk.path("lib.rs"), format!("#![no_std]\npub use moc_services::*;\n{code}"))
        .unwrap();
    desk.hear(desk.moc(["header"]).args(words))
}

#[test]
fn a_library_gives_a_header_and_what_c_cannot_have_is_named() {
    let desk = Desk::new();
    let code = "#[derive(Message)] pub struct Wide(u128);
        #[derive(Message)] pub struct Speed(u16);
        endpoint!(pub Join: (heapless::String<4>, heapless::String<4>) => ());";
    for _ in 0..2 {
        let said = header(&desk, code, &["--prefix=my_", "--out=protocol.h"]);
        assert!(said.stderr.contains("`Wide` is left out: C has nothing for `u128`"), "{said:#?}");
        assert!(said.stderr.contains("`Join` is left out: the capacities"), "{said:#?}");
        said.succeeded();
    }
    let text = fs::read_to_string(desk.path("protocol.h")).unwrap();
    assert!(text.contains("int my_Speed_send(") && !text.contains("Wide"), "{text}");

    header(&desk, code, &["--out=lib.rs"]).refused("not a header from `moc header`");
    header(&desk, "", &[]).refused("my-protocol has nothing for C");
    let twins = "#[derive(Message)] pub struct Speed(u16);
        pub mod other { #[derive(super::Message)] pub struct Speed(u32); }";
    header(&desk, twins, &[]).refused("two things would be called `Speed`");
}
