//! Debian's arm64 kernel, its UIO drivers and a shell, which are kept in the tool's cache.
//!
//! Debian does not build `uio_pdrv_genirq`, so that one file of its kernel's source is compiled here.

use std::fs;
use std::process::Command;

use anyhow::Result;
use cargo_moc::cleanup;
use cargo_moc::setup::debian::{Draft, System};
use cargo_moc::voice::with_progress;

const DRIVER: &str = "uio_pdrv_genirq";

pub fn system() -> Result<System> {
    System::get("arm64", "cloud-arm64", make)
}

fn make(draft @ Draft { apt, release, .. }: &Draft<'_>) -> Result<()> {
    let headers = format!("linux-headers-{release}");
    let common = apt.dependency(&format!("{headers}:arm64"), "linux-headers-")?;
    let series: Vec<_> = release.split('.').take(2).collect();
    let source = format!("linux-source-{}", series.join("."));
    let packages = [
        format!("{headers}:arm64"),
        apt.dependency(&format!("{headers}:arm64"), "linux-kbuild-")?,
        common.clone(),
        source.clone(),
    ];
    let files = draft.unpack(&["uio"], &packages)?;

    let (sources, module) = (files.join("usr/src"), files.join("module"));
    fs::create_dir(&module)?;
    fs::write(module.join("Kbuild"), format!("obj-m := {DRIVER}.o\n"))?;
    let mut tar = Command::new("tar");
    tar.current_dir(&module).arg("-xf").arg(sources.join(format!("{source}.tar.xz")));
    tar.args(["--occurrence", "--strip-components=3", &format!("{source}/drivers/uio/{DRIVER}.c")]);
    let mut make = Command::new("make");
    make.current_dir(sources.join(headers)).arg("-f").arg(sources.join(common).join("Makefile"));
    make.arg(format!("M={}", module.display()));
    make.args(["ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-", "modules"]);
    with_progress(format_args!("building {DRIVER}"), || {
        cleanup::text(&mut tar).and_then(|_| cleanup::text(&mut make))
    })?;
    draft.keep(&module.join(format!("{DRIVER}.ko")))
}
