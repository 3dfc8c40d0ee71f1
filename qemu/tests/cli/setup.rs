//! Machines that lack something. A script stands in for the installers.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Desk, Said};

const TARGET: &str = "thumbv8m.main-none-eabi";

/// A machine with no emulator and no Rust target.
fn bare_machine() -> Desk {
    let desk = Desk::new();
    fs::create_dir(desk.path("bin")).unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/package-manager.sh");
    for name in ["apt-cache", "apt-get", "dpkg-deb", "env", "rustc", "rustup", "sudo"] {
        symlink(&script, desk.path("bin").join(name)).unwrap();
    }
    desk
}

fn isolate<'a>(desk: &Desk, command: &'a mut Command) -> &'a mut Command {
    command
        .env("DESK", desk.path(""))
        .env("PATH", desk.path("bin"))
        .env("TMPDIR", desk.path("tmp"));
    command
        .env("XDG_CACHE_HOME", desk.path("cache"))
        .env_remove("RUSTC")
        .env_remove("MOC_NO_INSTALL")
}

/// The emulator, which prints where it is.
const EMULATE: [&str; 4] = ["exec", "--board=an521", "--", "qemu-system-arm"];

fn emulate(desk: &Desk, settings: &[(&str, &str)]) -> Said {
    desk.hear(isolate(desk, &mut desk.moc(EMULATE)).envs(settings.iter().copied()))
}

/// What the installers have been asked to do since the last call.
fn asked(desk: &Desk) -> String {
    let all = fs::read_to_string(desk.path("asked")).unwrap();
    fs::remove_file(desk.path("asked")).unwrap();
    all.lines().filter(|line| !line.starts_with("rustc")).collect::<Vec<_>>().join("\n")
}

#[test]
fn what_is_missing_is_announced_with_its_size_and_installed_once() {
    let desk = bare_machine();
    let said = emulate(&desk, &[]);
    let announced = "install qemu-system-arm (5 MB to download, 21 MB on disk) with apt-get";
    assert!(said.stderr.contains(announced) && !said.stderr.contains("Chatter"), "{said:#?}");
    assert_eq!(said.succeeded().trim_end(), desk.path("bin/qemu-system-arm").to_str().unwrap());
    let first = asked(&desk);
    assert!(first.contains("install --yes --no-remove --no-upgrade"), "{first}");
    assert!(first.ends_with(&format!("rustup target add {TARGET}")), "{first}");
    assert_eq!((&*emulate(&desk, &[]).stderr, &*asked(&desk)), ("", ""));
}

#[test]
fn what_would_remove_or_replace_a_package_runs_from_the_cache() {
    for also in ["Remv qemu-utils [10]", "Inst qemu-utils [10] (7.2 Debian [amd64])"] {
        let desk = bare_machine();
        let said = emulate(&desk, &[("ALSO", also)]);
        assert!(said.stderr.contains("would remove or replace qemu-utils"), "{said:#?}");
        assert!(said.succeeded().starts_with(desk.path("cache/moc/packages").to_str().unwrap()));
        assert!(!asked(&desk).contains("--yes") && !desk.path("bin/qemu-system-arm").exists());
        assert_eq!((emulate(&desk, &[]).status, &*asked(&desk)), (Some(0), ""));

        let report = desk.hear(isolate(&desk, &mut desk.moc(["doctor"]))).succeeded();
        for line in [
            "qemu-system-arm: in the cache",
            "qemu-system-riscv32: missing",
            "packages/qemu-system-arm: 1 MB",
        ] {
            assert!(report.contains(line), "{report}");
        }
        // The user's own comes first, once there is one.
        symlink("/bin/true", desk.path("bin/qemu-system-arm")).unwrap();
        assert_eq!(emulate(&desk, &[]).succeeded(), "");
    }
}

#[test]
fn without_root_it_runs_from_the_cache_too() {
    let desk = bare_machine();
    // Another user has to reach the tool and the installers.
    fs::copy(env!("CARGO_BIN_EXE_cargo-moc"), desk.path("moc")).unwrap();
    fs::copy(fs::read_link(desk.path("bin/env")).unwrap(), desk.path("installer")).unwrap();
    for link in fs::read_dir(desk.path("bin"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect::<Vec<_>>()
    {
        fs::remove_file(&link).and_then(|()| symlink("../installer", link)).unwrap();
    }
    for folder in ["", "tmp"] {
        fs::set_permissions(desk.path(folder), Permissions::from_mode(0o777)).unwrap();
    }
    let mut command = Command::new(desk.path("moc"));
    if cargo_moc::os::is_root() {
        command.uid(65_534);
    }
    let said =
        desk.hear(isolate(&desk, command.args(EMULATE)).env("NO_ROOT", "1").current_dir("/"));
    assert!(said.stderr.contains("since installing needs root"), "{said:#?}");
    assert!(said.succeeded().contains("cache/moc/packages") && !asked(&desk).contains("--yes"));
}

#[test]
fn on_a_terminal_it_asks_once_and_takes_no_for_an_answer() {
    for (answer, agrees) in [("n\n", false), ("\n", true)] {
        let desk = bare_machine();
        let mut terminal = Command::new(which::which("script").unwrap());
        terminal.args([
            "--quiet",
            "--return",
            "--command",
            &format!("\"$TOOL\" {}", EMULATE.join(" ")),
            "/dev/null",
        ]);
        isolate(&desk, &mut terminal)
            .env("TOOL", env!("CARGO_BIN_EXE_cargo-moc"))
            .env("SHELL", "/bin/sh");
        let mut child = terminal.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.as_mut().unwrap().write_all(answer.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let (screen, asked) = (String::from_utf8_lossy(&output.stdout), asked(&desk));
        assert_eq!(screen.matches("go ahead?").count(), 1, "{screen}");
        assert_eq!(
            [output.status.success(), asked.contains("--yes"), asked.contains("rustup")],
            [agrees; 3]
        );
    }
}

#[test]
fn the_package_manager_is_heard_when_it_fails() {
    emulate(&bare_machine(), &[("APT_FAILS", "1")]).failed(1, &["Chatter of the package manager"]);
}

#[test]
fn where_nothing_may_be_installed_or_on_another_distribution_what_is_missing_is_named() {
    let desk = bare_machine();
    let said = emulate(&desk, &[("MOC_NO_INSTALL", "1")]);
    said.failed(1, &[&format!("    rustup target add {TARGET}")]);
    assert!(said.stderr.contains("apt-get install --no-remove") && asked(&desk).is_empty());
    fs::remove_file(desk.path("bin/apt-get")).unwrap();
    emulate(&desk, &[]).failed(1, &["this system's package manager, install qemu-system-arm"]);
}

#[test]
fn a_sysroot_in_the_cache_serves_only_its_own_compiler_and_the_toolchain_is_left_alone() {
    for (compiler, serves) in [("1.0.0-012345678", true), ("1.1.0-abcdefabc", false)] {
        let desk = bare_machine();
        let sysroot = desk.path("cache/moc/sysroots").join(compiler);
        let libraries = sysroot.join(format!("lib/rustlib/{TARGET}/lib"));
        fs::create_dir_all(&libraries).unwrap();
        fs::write(libraries.join("libcore-0.rlib"), "").unwrap();
        let mut command = desk.moc(["exec", "--board=an521", "/usr/bin/env"]);
        let said = desk.hear(isolate(&desk, &mut command).env("RUSTUP_FAILS", "1"));
        assert_eq!(said.stdout.contains(&format!("--sysroot={}", sysroot.display())), serves);
        assert_eq!((said.status == Some(0), desk.path("toolchain").exists()), (serves, false));
    }
}
