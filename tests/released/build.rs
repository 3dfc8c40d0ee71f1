//! Takes the released kernel and its conformance checks out of the repository's history, and makes
//! modules of them. Without that history there are none, and the tests say that they are skipped.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

const RELEASE: &str = "f63bcd63a5f0fd398db235cb493c081414094861";

/// Each module, the crate that it was, and what that crate's `moc_kernel` is to mean.
const MODULES: [(&str, &str, &str); 3] = [
    ("kernel", "kernel/src", "crate::kernel::"),
    ("checks_on_released", "tests/conformance/src", "crate::kernel::"),
    ("checks_on_current", "tests/conformance/src", "moc_kernel::"),
];

fn main() -> Result<(), Box<dyn Error>> {
    let out = env::var("OUT_DIR")?;
    let out = Path::new(&out);
    println!("cargo::rustc-check-cfg=cfg(has_release)");
    if git(&["cat-file", "-t", RELEASE]).is_err() {
        // A file that is missing has this run at each build, until the history has been fetched.
        println!("cargo::rerun-if-changed={}", out.join("missing").display());
        return Ok(fs::write(out.join("modules.rs"), "")?);
    }
    let mut modules = String::new();
    for (module, folder, kernel) in MODULES {
        let tree = format!("{RELEASE}:{folder}");
        for file in git(&["ls-tree", "-r", "--full-tree", "--name-only", &tree])?.lines() {
            let source = git(&["show", &format!("{tree}/{file}")])?
                .replace("crate::", &format!("crate::{module}::"))
                .replace("moc_kernel::", kernel)
                .replace("#[cfg(test)]", "#[cfg(false)]");
            let lines: Vec<_> = source.lines().filter(|line| !line.starts_with("#![")).collect();
            let path = out.join(module).join(if file == "lib.rs" { "mod.rs" } else { file });
            fs::create_dir_all(path.parent().unwrap_or(out))?;
            fs::write(path, lines.join("\n"))?;
        }
        modules += &format!("pub mod {module};\n");
    }
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cfg=has_release");
    Ok(fs::write(out.join("modules.rs"), modules)?)
}

fn git(words: &[&str]) -> Result<String, Box<dyn Error>> {
    let output = Command::new("git").args(words).output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
