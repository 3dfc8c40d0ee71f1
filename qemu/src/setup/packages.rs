//! Debian's packages.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};

use anyhow::Result;

use super::{Need, is_installed};
use crate::cleanup;
use crate::{os, say};

const INSTALL: [&str; 3] = ["install", "--yes", "--no-install-recommends"];

/// Installs the packages of unmet needs. If it cannot, it gives the command that would.
pub fn install(needs: &[Need], allowed: bool) -> Result<Option<String>> {
    if needs.iter().all(Need::is_met) {
        return Ok(None);
    }
    // Another run may be installing, and `apt-get update` does not wait for its turn.
    let turn = File::open("/etc/apt").ok();
    turn.as_ref().map(os::lock).transpose()?;
    let missing: Vec<_> = needs.iter().filter(|need| !need.is_met()).collect();
    if missing.is_empty() {
        return Ok(None);
    }
    let mut names: Vec<_> = missing.iter().map(|need| need.what).collect();
    names.sort_unstable();
    names.dedup();
    let names = names.join(", ");
    if !is_installed("apt-get") {
        return Ok(Some(format!("# with this system's package manager, install {names}")));
    }
    if allowed && may_install() {
        say(format_args!("installing {names} with apt-get"));
        // A new machine has no package lists. Where one source is down, the others may do.
        apt_get(&["update"])?;
        apt_get(&[&INSTALL[..], &packages(&missing)].concat())?;
    }
    let sudo = if os::is_root() { "" } else { "sudo " };
    let command = || {
        format!(
            "{sudo}apt-get update && {sudo}apt-get {} {}",
            INSTALL.join(" "),
            packages(&missing).join(" ")
        )
    };
    Ok((!missing.iter().all(|need| need.is_met())).then(command))
}

fn packages(needs: &[&Need]) -> Vec<&'static str> {
    // A name may be known only from backports, whose dependencies apt does not pick by itself.
    let is_offered = |name: &&str| {
        let trial =
            cleanup::output(Command::new("apt-get").arg("--simulate").args(INSTALL).arg(name));
        trial.is_ok_and(|output| output.status.success())
    };
    let choose = |need: &&Need| {
        let (&last, others) = need.packages.split_last()?;
        Some(others.iter().copied().find(is_offered).unwrap_or(last))
    };
    let mut names: Vec<_> = needs.iter().filter_map(choose).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// As root, or through `sudo` if it needs no password or there is someone to type one.
fn may_install() -> bool {
    let needs_no_password = || {
        let mut sudo = Command::new("sudo");
        sudo.args(["-n", "true"])
            .stderr(Stdio::null())
            .status()
            .is_ok_and(|status| status.success())
    };
    os::is_root() || is_installed("sudo") && (io::stdin().is_terminal() || needs_no_password())
}

fn apt_get(arguments: &[&str]) -> Result<()> {
    let mut command = Command::new(if os::is_root() { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=300"]);
    // Not a `Process`: killing an installation half-way would leave the system broken. Whether
    // it worked shows in what is there afterwards.
    command.args(arguments).stdin(Stdio::null()).stdout(io::stderr()).status()?;
    Ok(())
}
