//! Picks the board, and shows the linker where its scripts are.
//!
//! The tool names the board with `--cfg moc_board="NAME"`. With no name it is `host`, as for
//! a plain `cargo test`.

use std::env;

/// The kinds of target that have a board.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Target {
    Hosted,
    Riscv32,
    Riscv64,
    ArmWithAtomics,
    ArmWithoutAtomics,
}

/// Each has an entry in `Cargo.toml` and in `src/board.rs`, and on bare metal `link/NAME/board.x`.
/// A board whose ranks differ in their targets is here once for each.
pub(crate) const BOARDS: &[(&str, Target)] = &[
    ("host", Target::Hosted),
    ("sim", Target::Hosted),
    ("virt-rv32", Target::Riscv32),
    ("sifive-u", Target::Riscv64),
    ("an521", Target::ArmWithAtomics),
    ("rp2040", Target::ArmWithoutAtomics),
    ("rp2350", Target::ArmWithAtomics),
    ("linux-an521", Target::ArmWithAtomics),
    ("linux-an521", Target::Hosted),
    ("remoteproc", Target::ArmWithAtomics),
    ("ucx", Target::Hosted),
];

impl Target {
    fn from_cargo() -> Option<Self> {
        let has_atomics = cfg("TARGET_HAS_ATOMIC").split(',').any(|width| width == "32");
        match cfg("TARGET_ARCH").as_str() {
            _ if cfg("TARGET_OS") != "none" => Some(Self::Hosted),
            "riscv32" => Some(Self::Riscv32),
            "riscv64" => Some(Self::Riscv64),
            "arm" if has_atomics => Some(Self::ArmWithAtomics),
            "arm" => Some(Self::ArmWithoutAtomics),
            _ => None,
        }
    }

    fn example(self) -> &'static str {
        match self {
            Self::Hosted => "x86_64-unknown-linux-gnu",
            Self::Riscv32 => "riscv32imac-unknown-none-elf",
            Self::Riscv64 => "riscv64imac-unknown-none-elf",
            Self::ArmWithAtomics => "thumbv8m.main-none-eabi",
            Self::ArmWithoutAtomics => "thumbv6m-none-eabi",
        }
    }

    /// The folder of `link` that has its `moc.x`.
    pub(crate) fn scripts(self) -> Option<&'static str> {
        match self {
            Self::Hosted => None,
            Self::Riscv32 | Self::Riscv64 => Some("riscv"),
            Self::ArmWithAtomics | Self::ArmWithoutAtomics => Some("arm"),
        }
    }
}

fn cfg(name: &str) -> String {
    env::var(format!("CARGO_CFG_{name}")).unwrap_or_default()
}

/// The board called `name`, or `host` if that is empty.
pub(crate) fn choose(name: &str, target: Option<Target>) -> Result<&'static str, String> {
    if name.is_empty() {
        let advice = r#"no board is named: use `cargo moc run`, or add --cfg=moc_board="NAME" to the compiler's flags"#;
        return (target == Some(Target::Hosted)).then_some("host").ok_or(advice.into());
    }
    let named = BOARDS.iter().filter(|(known, _)| *known == name);
    match named.min_by_key(|(_, needs)| Some(*needs) != target) {
        Some((name, needs)) if Some(*needs) == target => Ok(name),
        Some((_, needs)) => {
            Err(format!("the board `{name}` needs a target such as {}", needs.example()))
        }
        None => {
            let mut names: Vec<_> = BOARDS.iter().map(|(name, _)| *name).collect();
            names.dedup();
            Err(format!("there is no board `{name}`; the boards are {}", names.join(", ")))
        }
    }
}

fn main() {
    let package = env::var("CARGO_MANIFEST_DIR").expect("Cargo names the package's folder");
    // With the whole path, a copy of the checkout does not go on using the original's scripts.
    println!("cargo::rerun-if-changed={package}/link");
    for (name, _) in BOARDS {
        println!("cargo::rustc-check-cfg=cfg(board, values({name:?}))");
    }
    let target = Target::from_cargo();
    let board = match choose(cfg("MOC_BOARD").trim_matches(','), target) {
        Ok(board) => board,
        Err(why) => {
            let triple = env::var("TARGET").expect("Cargo names the target");
            return println!("cargo::error=cannot build for {triple}: {why}");
        }
    };
    println!("cargo::rustc-cfg=board={board:?}");
    println!("cargo::rustc-link-search={package}/link");
    if let Some(architecture) = target.and_then(Target::scripts) {
        println!("cargo::rustc-link-search={package}/link/{architecture}");
        println!("cargo::rustc-link-search={package}/link/{board}");
    }
}
