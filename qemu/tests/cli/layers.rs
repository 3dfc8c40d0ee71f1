//! The files of each crate in `ROOTS` import each other in no circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

const ROOTS: [&str; 8] = [
    "qemu/src",
    "xtask/src",
    "mpi/src",
    "rpmsg/src",
    "runtime/src",
    "sim/src",
    "boards/host/src",
    "boards/ucx/src",
];

/// The paths that `a::{b, c::{self, d}}` stands for.
fn expand(tree: &str) -> Vec<String> {
    let Some(end) = tree.find('}') else { return vec![tree.to_owned()] };
    let start = tree[..end].rfind('{').unwrap();
    let stem = tree[..start].rfind(['{', ',']).map_or(0, |at| at + 1);
    let leaves =
        tree[start + 1..end].split(',').map(|leaf| format!("{}{leaf}", &tree[stem..start]));
    let flat = leaves.collect::<Vec<_>>().join(",");
    if stem == 0 {
        return flat.split(',').map(Into::into).collect();
    }
    expand(&format!("{}{flat}{}", &tree[..stem], &tree[end + 1..]))
}

/// The modules that a file declares or imports from, as paths without an extension.
fn imports(root: &Path, module: &Path, text: &str) -> BTreeSet<PathBuf> {
    let tests = ["#[cfg(test)]", "#[cfg(all(test,"].iter().filter_map(|mark| text.find(mark)).min();
    let code =
        text[..tests.unwrap_or(text.len())].lines().filter(|line| !line.starts_with(['/', '#']));
    let code = code.collect::<Vec<_>>().join(" ");
    let mut found = BTreeSet::new();
    for statement in code.split(';').map(|statement| statement.trim().trim_start_matches("pub ")) {
        found.extend(statement.strip_prefix("mod ").map(|child| module.join(child)));
        // A new name reads as an item of what is renamed.
        for path in statement
            .strip_prefix("use ")
            .map(|tree| expand(&tree.replace(" as ", "::").replace(' ', "").replace(",}", "}")))
            .unwrap_or_default()
        {
            let mut words = path.split("::");
            let mut place = match words.next() {
                Some("crate") => root.to_owned(),
                Some("super") => module.parent().unwrap().to_owned(),
                _ => continue,
            };
            let is_module = |path: PathBuf| path.is_dir() || path.with_extension("rs").is_file();
            while let Some(word) = words.next().filter(|word| is_module(place.join(word))) {
                place.push(word);
            }
            found.insert(place);
        }
    }
    found
}

#[test]
fn files_import_downward_only() {
    for root in ROOTS.map(|root| Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(root)) {
        let mut left = BTreeMap::new();
        for file in WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path()) {
            let module = match file.file_name().unwrap().to_str().unwrap() {
                "mod.rs" | "lib.rs" | "main.rs" => file.parent().unwrap().to_owned(),
                name if name.ends_with(".rs") => file.with_extension(""),
                _ => continue,
            };
            let imported = imports(&root, &module, &fs::read_to_string(&file).unwrap());
            left.entry(module).or_insert_with(BTreeSet::new).extend(imported);
        }
        assert!(left.values().flatten().count() > 20, "{} was not read", root.display());
        while let Some((lowest, _)) =
            left.iter().find(|(_, used)| used.iter().all(|it| !left.contains_key(it)))
        {
            left.remove(&lowest.clone());
        }
        assert!(left.is_empty(), "these are in a circle, or above one: {:#?}", left.keys());
    }
}
