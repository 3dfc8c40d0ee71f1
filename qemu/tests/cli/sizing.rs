//! `size`, and the ELF files of `build`.

use std::fs;

use object::{Object, ObjectSegment};
use serde_json::Value;

use crate::Desk;

#[test]
fn a_table_of_the_programs_own_counts_as_flash_and_ram_that_are_not_mocs() {
    let desk = Desk::new();
    let project = desk.project("sized", "an521");
    let measure = || -> [u64; 4] {
        let said = desk.hear(desk.moc(["size", "--json"]).current_dir(&project)).succeeded();
        let images: Value = serde_json::from_str(&said).unwrap();
        ["flash_bytes", "moc_flash_bytes", "ram_bytes", "moc_ram_bytes"]
            .map(|key| images[1][key].as_u64().unwrap())
    };
    let before = measure();
    assert!(before[1] > before[0] / 4 && before[3] > before[2] / 2, "{before:?}");
    let source = fs::read_to_string(project.join("src/main.rs")).unwrap();
    let table = "#[used]\nstatic mut TABLE: [u8; 4096] = [1; 4096];\n";
    fs::write(project.join("src/main.rs"), source + table).unwrap();
    let after = measure();
    assert_eq!([0, 1, 2, 3].map(|at| after[at] - before[at]), [4096, 0, 4096, 0]);
    desk.hear(&mut desk.moc(["size", "-b", "host", "ring"])).refused("pick a bare-metal board");
}

#[test]
fn a_window_is_for_the_configurations_most_ranks_and_not_the_boards() {
    let desk = Desk::new();
    let window = |board| {
        let said = desk.hear(&mut desk.moc(["size", "--json", "-b", board, "crashes"])).succeeded();
        serde_json::from_str::<Value>(&said).unwrap()[0]["shared_ram_bytes"].as_u64().unwrap()
    };
    // They differ only in what a board keeps after the window.
    assert!(window("virt-rv32").abs_diff(window("an521")) < 64);
    let said =
        desk.hear(&mut desk.moc(["run", "-b", "virt-rv32", "--timeout=60", "-n", "3", "crashes"]));
    assert!(said.stderr.contains("cannot start its kernel"), "{said:#?}");
}

#[test]
fn size_and_build_take_programs_side_by_side() {
    let desk = Desk::new();
    let parts = ["-b", "virt-rv32", "crashes", ":", "-n", "2", "crashes"];
    let said = desk.hear(desk.moc(["size", "--json"]).args(parts)).succeeded();
    assert_eq!(serde_json::from_str::<Vec<Value>>(&said).unwrap().len(), 3);
    desk.hear(desk.moc(["build", "--out", "elf"]).args(parts).args(["--", ":"])).succeeded();
    assert!(desk.path("elf/crashes-2.elf").exists());
}

#[test]
fn build_writes_each_ranks_image_and_replaces_nothing_else() {
    let desk = Desk::new();
    let mut build = desk.moc(["build", "-b", "an521", "motor", "--out", "elf"]);
    desk.hear(&mut build).succeeded();
    for (name, flash) in [
        ("app-0.elf", 0x1000_0000),
        ("control-1.elf", 0x1020_0000),
        ("control-v2-1.loadable.elf", 0x1020_0000),
    ] {
        let bytes = fs::read(desk.path("elf").join(name)).unwrap();
        let image = object::File::parse(&*bytes).unwrap();
        assert_eq!(image.segments().next().unwrap().address(), flash, "{name}");
    }
    fs::write(desk.path("elf/control-1.elf"), "notes").unwrap();
    desk.hear(&mut build).refused("not an executable");
}
