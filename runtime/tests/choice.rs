//! How the build script picks the board.

#[allow(dead_code, reason = "Cargo runs the rest")]
#[path = "../build.rs"]
mod build;

use std::path::Path;

use build::{BOARDS, Target, choose};

#[test]
fn only_a_target_with_an_operating_system_needs_no_name() {
    assert_eq!(choose("", Some(Target::Hosted)), Ok("host"));
    let unnamed = choose("", Some(Target::ArmWithAtomics)).unwrap_err();
    assert!(unnamed.starts_with("no board is named"));
}

#[test]
fn every_board_is_picked_by_its_name_and_has_its_scripts() {
    let link = Path::new(env!("CARGO_MANIFEST_DIR")).join("link");
    for &(name, target) in BOARDS {
        assert_eq!(choose(name, Some(target)), Ok(name));
        if let Some(architecture) = target.scripts() {
            assert!(link.join(architecture).join("moc.x").is_file(), "{name}");
            assert!(link.join(name).join("board.x").is_file(), "{name}");
        }
    }
}

#[test]
fn a_wrong_name_is_told_what_would_work() {
    let unknown = choose("an512", Some(Target::ArmWithAtomics)).unwrap_err();
    assert!(unknown.starts_with("there is no board `an512`") && unknown.contains("an521"));
    let unsuited = choose("rp2040", Some(Target::Hosted)).unwrap_err();
    assert_eq!(unsuited, "the board `rp2040` needs a target such as thumbv6m-none-eabi");
}
