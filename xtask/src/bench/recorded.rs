//! The figures that the repository holds, and how far a change may fall behind them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::figures::Figures;
use super::table::MEASURED;
use cargo_moc::output;

const FILE: &str = "bench/recorded.json";
const TOLERANCE_PERCENT: u64 = 3;

pub fn read(root: &Path) -> Result<Figures> {
    let text = fs::read(root.join(FILE)).with_context(|| format!("cannot read {FILE}"))?;
    serde_json::from_slice(&text)
        .with_context(|| format!("{FILE} is not an object of whole numbers"))
}

pub fn write(root: &Path, figures: &Figures) -> Result<()> {
    output::write(&root.join(FILE), |file| {
        Ok(writeln!(file, "{}", serde_json::to_string_pretty(figures)?)?)
    })
}

pub fn compare(recorded: &Figures, measured: &Figures) -> Result<()> {
    let is_ours = |name: &str| !MEASURED[1..].iter().any(|(_, prefix)| name.starts_with(prefix));
    let complaint = |(name, &was): (&String, &u64)| match measured.get(name) {
        None => Some(format!("{name} is no longer measured")),
        Some(now) if now * 100 > was * (100 + TOLERANCE_PERCENT) => {
            Some(format!("{name} rose from {was} to {now}"))
        }
        Some(_) => None,
    };
    let worse: Vec<_> =
        recorded.iter().filter(|(name, _)| is_ours(name)).filter_map(complaint).collect();
    ensure!(worse.is_empty(), "{}; if that is meant, run `./moc bench --record`", worse.join(", "));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figure(name: &str, value: u64) -> Figures {
        Figures::from([(name.to_owned(), value)])
    }

    #[test]
    fn only_our_own_figures_fail_and_only_past_three_percent() {
        let recorded = figure("instructions_8", 100);
        assert!(compare(&recorded, &figure("instructions_8", 103)).is_ok());
        let worse = compare(&recorded, &figure("instructions_8", 104)).unwrap_err();
        assert!(worse.to_string().starts_with("instructions_8 rose from 100 to 104"));
        assert!(compare(&recorded, &Figures::new()).is_err());
        assert!(compare(&figure("icmsg_8", 100), &figure("icmsg_8", 200)).is_ok());
    }
}
