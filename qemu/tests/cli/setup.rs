//! Machines that lack something. Scripts stand in for the installers.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::Desk;

/// A machine with no emulator and no Rust target, whose installers note what they are asked.
fn bare_machine(desk: &Desk, apt_get: &str, rustup: &str) -> Command {
    fs::create_dir_all(desk.path("sysroot/lib/rustlib")).unwrap();
    fs::create_dir(desk.path("bin")).unwrap();
    let rustc = r#"[ "$1" = -vV ] && printf 'host: h\nrelease: 1.0.0\n' || echo "$DESK/sysroot""#;
    let note = r#"echo "${0##*/} $*" >> "$DESK/asked""#;
    for (name, script) in [
        ("rustc", rustc),
        ("apt-get", &format!("[ $1 = --simulate ] && exit 100; {note}; {apt_get}")),
        ("rustup", &format!("{note}; {rustup}")),
        ("env", r#"exec /usr/bin/env "$@""#),
        ("sudo", r#"[ "$1" = -n ] || exec /usr/bin/env "$@""#),
    ] {
        fs::write(desk.path("bin").join(name), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(desk.path("bin").join(name), fs::Permissions::from_mode(0o755))
            .unwrap();
    }
    let mut command = desk.moc(["test", "tool"]);
    command.env("DESK", desk.path("")).env("PATH", desk.path("bin")).env("CARGO", "/bin/true");
    command.env_remove("RUSTC").env_remove("MOC_NO_INSTALL");
    command
}

#[test]
fn what_is_missing_is_announced_and_installed() {
    let desk = Desk::new();
    let apt_get = r#"for arch in riscv32 riscv64 arm; do : > "$DESK/bin/qemu-system-$arch"; done"#;
    let rustup = r#"shift 2; for target; do
        lib="$DESK/sysroot/lib/rustlib/$target/lib"; /bin/mkdir -p "$lib"; : > "$lib/libcore-0.rlib"
    done"#;
    let said = desk.hear(&mut bare_machine(&desk, apt_get, rustup));
    assert!(said.stderr.starts_with("moc: installing qemu-system-"), "{said:#?}");
    assert!(said.stderr.contains("moc: installing the Rust targets riscv32imac"), "{said:#?}");
    said.succeeded();
    let asked = fs::read_to_string(desk.path("asked")).unwrap();
    assert!(
        asked.contains(" qemu-system-misc\nrustup target add riscv32imac-unknown-none-elf "),
        "{asked}"
    );
}

#[test]
fn where_installing_fails_or_is_forbidden_the_commands_are_printed() {
    for forbidden in ["", "1"] {
        let desk = Desk::new();
        let said =
            desk.hear(bare_machine(&desk, "exit 100", "exit 1").env("MOC_NO_INSTALL", forbidden));
        said.failed(1, &["    rustup target add riscv32imac-unknown-none-elf riscv64imac"]);
        assert!(
            said.stderr.contains("apt-get install --yes --no-install-recommends qemu-system-"),
            "{said:#?}"
        );
        assert_eq!(desk.path("asked").exists(), forbidden.is_empty());
    }
}
