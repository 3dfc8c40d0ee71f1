//! Finds the guards, and puts a run-time switch on each.

/// One guard, taken away or weakened.
#[derive(Debug, PartialEq, Eq)]
pub struct Mutant {
    /// What `MOC_MUTANT` is set to: a site's number times four, plus the way it is changed.
    pub number: usize,
    pub file: String,
    pub line: usize,
    pub function: String,
    /// A function's second such change ends in "(2)", so no two are alike.
    pub change: String,
}

impl Mutant {
    pub fn site(&self) -> usize {
        self.number / 4
    }
}

/// Each kind of call, and what it becomes before the site's number.
const GUARDS: [(&str, &str); 7] = [
    (".fence(", ".fence_at("),
    (".clean(", ".clean_at("),
    (".invalidate(", ".invalidate_at("),
    ("ensure(", "ensure_at("),
    (".confirm(", ".confirm_at("),
    (".publish(", ".publish_at("),
    (".set(", ".set_at("),
];

/// The calls that ring a peer or wake a task. Each is a whole statement, match arm or closure.
const WAKES: [&str; 8] = [
    ".ring(",
    ".on_ring(",
    ".has_missed_ring.set(true",
    ".ring_all(",
    ".wake_tasks(",
    ".wake_by_ref(",
    ".register_waker(",
    ".room_freed(",
];

/// The switches, for the end of the HAL's `lib.rs`. A site whose `way` is 0 is taken out.
pub const SWITCH: &str = r#"
extern crate std;
pub fn mutant() -> usize {
    static CHOSEN: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    *CHOSEN.get_or_init(|| std::env::var("MOC_MUTANT").map_or(0, |text| text.parse().unwrap()))
}
pub fn way(site: usize) -> usize {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    static REACHED: [AtomicBool; 4096] = [const { AtomicBool::new(false) }; 4096];
    let chosen = mutant();
    if chosen == 1 && !REACHED[site / 4].load(Relaxed) {
        REACHED[site / 4].store(true, Relaxed);
        let line = std::format!("\nreached {}\n", site / 4);
        std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
    }
    chosen.wrapping_sub(site)
}
"#;

/// The mutant that only adds a step to each fence. A test that fails on that would seem to catch all.
/// It also prints each site that is reached.
pub const HARMLESS: usize = 1;

/// The switched guards, for the start of the `Hal` trait.
pub const METHODS: &str = "
    fn fence_at(&self, site: usize, fence: Fence) {
        if crate::mutant() == 1 { self.now(); }
        match crate::way(site) {
            0 => {}
            1 => self.fence(Fence::Release),
            2 => self.fence(Fence::Acquire),
            _ => self.fence(fence),
        }
    }
    fn clean_at(&self, site: usize, address: usize, len: usize) {
        if crate::way(site) != 0 { self.clean(address, len) }
    }
    unsafe fn invalidate_at(&self, site: usize, address: usize, len: usize) {
        if crate::way(site) != 0 { unsafe { self.invalidate(address, len) } }
    }
";

/// Gives `source` with its guards switched, and adds their mutants to the list.
pub fn instrument(file: &str, source: &str, mutants: &mut Vec<Mutant>) -> String {
    let (mut out, mut function, mut in_tests) = (String::new(), "", false);
    for (index, line) in source.lines().enumerate() {
        in_tests |= line == "mod tests {";
        let mut rest = line;
        if let Some((_, after)) = line.split_once("fn ").filter(|_| !line.contains("//")) {
            function = after.split(['(', '<']).next().unwrap_or(after);
        } else if !in_tests && !line.trim_start().starts_with("//") {
            let place = (file, index + 1, function);
            if let Some((before, call, after)) = split_at_wake(line) {
                let number = add_site(mutants, place, vec![format!("without `{call}`")]);
                out += &format!("{before}if moc_hal::way({number}) != 0 {{ {call} }}{after}\n");
                continue;
            }
            while let Some((at, guard, switched)) = next_guard(file, rest) {
                let site = add_site(mutants, place, changes(guard, shorten(&rest[at..])));
                out += &format!("{}{switched}{site}, ", &rest[..at]);
                rest = &rest[at + guard.len()..];
            }
        }
        out += rest;
        out += "\n";
    }
    if out.contains("ensure_at(") {
        out += "fn ensure_at(site: usize, sound: bool, fault: crate::Fault) -> Result<(), crate::Fault> {
            crate::error::ensure(sound || moc_hal::way(site) == 0, fault)
        }\n";
    }
    if out.contains("pub struct PeerAnnex") {
        out += "impl<C: Config, H: Interrupts> PeerAnnex<'_, C, H> {
            pub fn confirm_at(self, site: usize, boot: u32) -> Result<(), Unread> {
                if moc_hal::way(site) == 0 { Ok(()) } else { self.confirm(boot) }
            }
        }\n";
    }
    if out.contains("pub struct Own<") {
        out += "impl<H: Interrupts> Own<'_, H> {
            pub fn clean_at(self, site: usize, len: usize) {
                if moc_hal::way(site) != 0 { self.clean(len) }
            }
            pub fn set_at(self, site: usize, at: usize, word: u32) {
                if moc_hal::way(site) == 0 { self.keep(at, word) } else { self.set(at, word) }
            }
            pub fn publish_at(self, site: usize, at: usize, word: u32) {
                if moc_hal::way(site) == 0 { self.set(at, word) } else { self.publish(at, word) }
            }
        }\n";
    }
    out.replace("crate::error::ensure_at(", "ensure_at(")
}

fn changes(guard: &str, call: &str) -> Vec<String> {
    let mut changes = vec![match guard {
        ".publish(" => format!("`{call}` as `set`"),
        ".set(" => format!("`{call}` as `keep`"),
        _ => format!("without `{call}`"),
    }];
    if call == "fence(Fence::Full)" {
        changes.extend(["Release", "Acquire"].map(|to| format!("`Full` as `{to}`")));
    }
    changes
}

/// Adds a mutant for each change, and gives the number of the first.
fn add_site(
    mutants: &mut Vec<Mutant>,
    (file, line, function): (&str, usize, &str),
    changes: Vec<String>,
) -> usize {
    let first = mutants.last().map_or(4, |last| 4 * last.site() + 4);
    for (number, mut change) in (first..).zip(changes) {
        let is_alike = |it: &&Mutant| {
            it.file == file && it.function == function && it.change.starts_with(&change)
        };
        let earlier = mutants.iter().filter(is_alike).count();
        if earlier != 0 {
            change += &format!(" ({})", earlier + 1);
        }
        mutants.push(Mutant { number, file: file.into(), line, function: function.into(), change });
    }
    first
}

/// The text before a line's wake, the whole call, and the text after it.
fn split_at_wake(line: &str) -> Option<(&str, &str, &str)> {
    let at = WAKES.iter().find_map(|wake| line.find(wake))?;
    let (before, rest) = line.split_at(line[..at].rfind(' ').map_or(0, |space| space + 1));
    let (call, after) = rest.split_at(at - before.len() + 1 + shorten(&line[at..]).len());
    Some((before, call, after))
}

fn next_guard(file: &str, text: &str) -> Option<(usize, &'static str, &'static str)> {
    let is_name = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '.';
    let found = GUARDS.into_iter().flat_map(|(guard, switched)| {
        let starts = text.match_indices(guard).map(|(at, _)| at);
        let calls =
            starts.filter(move |&at| guard.starts_with('.') || !text[..at].ends_with(is_name));
        calls.map(move |at| (at, guard, switched))
    });
    // Below the typed services, of the methods with these names only those of `Own` take two arguments.
    let is_raw = file.starts_with("services/") && !file.contains("/typed/");
    let is_own = |at| is_raw && has_two_arguments(shorten(&text[at..]));
    found.filter(|&(at, guard, _)| !matches!(guard, ".publish(" | ".set(") || is_own(at)).min()
}

fn has_two_arguments(call: &str) -> bool {
    let mut depth = 0;
    call.chars().any(|letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ',' && depth == 1
    })
}

/// The call at the start of `text`, as far as this line has it.
fn shorten(text: &str) -> &str {
    let mut depth = 0;
    let end = text.find(|letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ')' && depth == 0
    });
    text[..end.map_or(text.len(), |end| end + 1)].trim_start_matches('.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_guard_outside_comments_and_tests_gets_a_switch() {
        let source = "fn step() {\n\
            // hal.clean(a, 4)\n\
            hal.fence(Fence::Full); ensure(a(b), X)?; self.to_ensure(1);\n\
            }\nmod tests {\nhal.clean(a, 4);\n";
        let mut mutants = Vec::new();
        let switched = instrument("a.rs", source, &mut mutants);
        assert!(
            switched
                .contains("fence_at(4, Fence::Full); ensure_at(8, a(b), X)?; self.to_ensure(1)")
        );
        let found: Vec<_> = mutants.iter().map(|m| (m.number, m.line, m.change.as_str())).collect();
        let expected = [
            (4, 3, "without `fence(Fence::Full)`"),
            (5, 3, "`Full` as `Release`"),
            (6, 3, "`Full` as `Acquire`"),
            (8, 3, "without `ensure(a(b), X)`"),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn only_stores_to_the_annex_are_weakened_and_each_has_its_own_name() {
        let source =
            "a.set(X, 1); cell.set(f(1, 2)); a.set(X, 1); b().publish(Y, 2); c().confirm(3)";
        let mut mutants = Vec::new();
        instrument("services/src/a.rs", source, &mut mutants);
        let expected = [
            "`set(X, 1)` as `keep`",
            "`set(X, 1)` as `keep` (2)",
            "`publish(Y, 2)` as `set`",
            "without `confirm(3)`",
        ];
        assert_eq!(mutants.iter().map(|it| &it.change).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_wake_gets_a_switch_round_its_whole_call() {
        let switched = instrument("a.rs", "    _ => task.waker().wake_by_ref(),", &mut Vec::new());
        assert_eq!(switched, "    _ => if moc_hal::way(4) != 0 { task.waker().wake_by_ref() },\n");
    }
}
