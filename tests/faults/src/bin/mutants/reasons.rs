//! Reads the list of why some mutants survive.

use std::collections::HashMap;

use crate::Result;
use crate::sites::Mutant;

/// The reason for each mutant that has one, by its number. A paragraph of `text` names mutants, one
/// to a line, and then gives their reason on indented lines.
pub fn parse(text: &str, mutants: &[Mutant]) -> Result<HashMap<usize, String>> {
    let mut reasons = HashMap::new();
    for paragraph in text.split("\n\n").filter(|it| !it.starts_with('#')) {
        let (reason, names): (Vec<_>, Vec<_>) =
            paragraph.lines().partition(|it| it.starts_with(' '));
        let reason = reason.iter().map(|line| line.trim()).collect::<Vec<_>>().join(" ");
        for name in names {
            let is_named =
                |it: &&Mutant| name == format!("{} {}, {}", it.file, it.function, it.change);
            let mutant = mutants.iter().find(is_named).ok_or(format!("no mutant is \"{name}\""))?;
            if reason.is_empty() || reasons.insert(mutant.number, reason.clone()).is_some() {
                return Err(format!("\"{name}\" needs exactly one reason").into());
            }
        }
    }
    Ok(reasons)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_needs_a_mutant_and_some_words() {
        let mut mutants = Vec::new();
        crate::sites::instrument("a.rs", "fn step() {\nhal.clean(a, 4);", &mut mutants);
        let name = "a.rs step, without `clean(a, 4)`";
        let parsed = parse(&format!("# Title\n\n{name}\n  No cache\n  here.\n"), &mutants);
        assert_eq!(parsed.unwrap(), HashMap::from([(4, "No cache here.".into())]));
        assert!(parse(name, &mutants).is_err());
        assert!(parse(&format!("{name}\n  No cache."), &[]).is_err());
    }
}
