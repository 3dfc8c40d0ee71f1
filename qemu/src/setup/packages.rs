//! Decides for each missing program between installing it and unpacking it into the cache.

use anyhow::{Context, Result};

use super::apt::{self, Apt};
use super::need::Need;
use super::unpack::unpack;
use crate::os;
use crate::voice::{megabytes, with_progress};

pub struct Plan {
    apt: Apt,
    steps: Vec<Step>,
}

struct Step {
    need: Need,
    /// The packages that were asked for.
    named: Vec<String>,
    /// Those, and whatever they depend on that the system lacks.
    all: Vec<String>,
    sizes: (u64, u64),
    /// Why it is not installed on the system.
    obstacle: Option<String>,
}

impl Plan {
    /// There is none if nothing is missing, or on another distribution.
    pub fn new(needs: &[Need]) -> Result<Option<Self>> {
        if needs.is_empty() || !apt::is_present() {
            return Ok(None);
        }
        let (apt, has_root) = (Apt::update(None)?, apt::has_root());
        let mut steps: Vec<Step> = Vec::new();
        for &need in needs {
            if steps.iter().any(|step| step.need.packages == need.packages) {
                continue;
            }
            let step = Step::new(&apt, need, has_root);
            steps.push(step.with_context(|| format!("cannot find a package for {}", need.name()))?);
        }
        Ok(Some(Self { apt, steps }))
    }

    pub fn describe(&self) -> Vec<String> {
        let describe = |Step { need, named, sizes: (download, disk), obstacle, .. }: &Step| {
            let (named, download, disk) =
                (named.join(", "), megabytes(*download), megabytes(*disk));
            let what = format!("{named} ({download} to download, {disk} on disk)");
            match (obstacle, need.home()) {
                (Some(obstacle), Ok(home)) => {
                    format!("unpack {what} into {}, since {obstacle}", home.display())
                }
                _ => format!("install {what} with apt-get"),
            }
        };
        self.steps.iter().map(describe).collect()
    }

    pub fn carry_out(self) -> Result<()> {
        // Unpacked packages count on the system for what it had when they were planned.
        for Step { need, named, all, obstacle, .. } in &self.steps {
            let name = need.name();
            match obstacle {
                None => {
                    with_progress(format_args!("installing {name}"), || self.apt.install(named))
                }
                Some(_) => with_progress(format_args!("downloading and unpacking {name}"), || {
                    unpack(&self.apt, all, &need.home()?)
                }),
            }
            .with_context(|| format!("cannot get {name}"))?;
        }
        Ok(())
    }
}

impl Step {
    fn new(apt: &Apt, need: Need, has_root: bool) -> Result<Self> {
        // A name may be known only from backports, whose dependencies apt does not pick by itself.
        let choose = |choices: &&str| {
            let (others, last) = choices.rsplit_once('|').unwrap_or(("", choices));
            let is_offered = |name: &&str| apt.simulate(&[(*name).to_owned()]).is_ok();
            others.split_terminator('|').find(is_offered).unwrap_or(last).to_owned()
        };
        let named: Vec<_> = need.packages.iter().map(choose).collect();
        let changes = apt.simulate(&named)?;
        let obstacle = if !changes.displaced.is_empty() {
            Some(format!("installing would remove or replace {}", changes.displaced.join(", ")))
        } else if need.claims_defaults {
            Some("installing could change the system's default commands".to_owned())
        } else {
            (!has_root).then(|| "installing needs root".to_owned())
        };
        Ok(Self { need, named, sizes: apt.sizes(&changes.added)?, all: changes.added, obstacle })
    }
}

/// What the user can do about `needs`.
pub fn advice(needs: &[Need]) -> Option<String> {
    let mut packages: Vec<_> = needs.iter().flat_map(Need::debian_names).collect();
    packages.dedup();
    let (packages, sudo) = (packages.join(" "), if os::is_root() { "" } else { "sudo " });
    let names: Vec<_> = needs.iter().map(Need::name).collect();
    (!needs.is_empty()).then(|| match apt::is_present() {
        true => format!(
            "{sudo}apt-get update && {sudo}apt-get install --no-remove --no-install-recommends {packages}"
        ),
        false => format!(
            "# with this system's package manager, install {} (in Debian: {packages})",
            names.join(", ")
        ),
    })
}
