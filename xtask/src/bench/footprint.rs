//! The code and RAM of a few images for rv32imac, built for size.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};

use super::figures::Figures;
use super::ordinary::PRESETS;
use super::table::{cell, columns, row};
use cargo_moc::program::cargo_for;
use cargo_moc::{board, cargo, sources};

/// The images at `opt-level = "s"`: a title and a binary.
const ORDINARY: [(&str, &str); 2] = [("blocking", "blocking"), ("async", "futures")];

/// Those with no tagged call.
const SERVICES: [(&str, &str); 7] = [
    ("a channel each way; ServicesOnly, s", "channels"),
    ("frames each way; ServicesOnly, s", "frames"),
    ("a long call each way; ServicesOnly, s", "long"),
    ("a stream each way; ServicesOnly, s", "streams"),
    ("a log each way; ServicesOnly, s", "logs"),
    ("crash reports; ServicesOnly, s", "crashes"),
    ("channel, call, value, watch; Services, s", "services"),
];

/// The modules that send and receive tagged messages, as they appear in a symbol.
const TAGGED: [&str; 3] = ["moc_kernel4send", "moc_kernel4recv", "moc_kernel10collective"];

struct Image {
    binary: String,
    code: u64,
    /// The part of that which is `memcpy` and its kin.
    library: u64,
    /// How many functions of the tagged messages it has.
    tagged: usize,
    private: u64,
    shared: u64,
}

impl Image {
    fn read(binary: &str, path: &str) -> Result<Self> {
        let image = fs::read(path)?;
        let image = object::File::parse(&*image)?;
        let sections = |kinds: &[SectionKind]| -> u64 {
            let counted = |section: &object::Section<'_, '_>| {
                kinds.contains(&section.kind()) && section.name() != Ok(".eh_frame")
            };
            image.sections().filter(counted).map(|section| section.size()).sum()
        };
        let shared =
            image.symbol_by_name("SHARED").context("an image has no shared memory")?.size();
        let is_library =
            |name: &str| name.contains("compiler_builtins3mem") || name.starts_with("mem");
        let library = image.symbols().filter(|symbol| symbol.name().is_ok_and(is_library));
        let is_tagged = |name: &str| TAGGED.iter().any(|module| name.contains(module));
        Ok(Self {
            tagged: image.symbols().filter(|symbol| symbol.name().is_ok_and(is_tagged)).count(),
            binary: binary.to_owned(),
            code: sections(&[
                SectionKind::Text,
                SectionKind::ReadOnlyData,
                SectionKind::ReadOnlyString,
            ]),
            library: library.map(|symbol| symbol.size()).sum(),
            private: sections(&[SectionKind::Data, SectionKind::UninitializedData]) - shared,
            shared,
        })
    }

    fn figures(&self, code: u64, prefix: &str, pair: &str) -> [(String, u64); 4] {
        [
            (format!("{prefix}_code_bytes"), code),
            (format!("{prefix}_private_ram_bytes"), self.private),
            (format!("{prefix}_shared_ram_bytes"), self.shared),
            (format!("{pair}_ram_bytes"), self.shared + 2 * self.private),
        ]
    }
}

fn build(root: &Path, opt_level: &str, arguments: &[&str]) -> Result<Vec<Image>> {
    let mut cargo = cargo_for(board::find("virt-rv32")?, "build")?;
    cargo
        .args(cargo::QUIET_RELEASE)
        .args(arguments)
        .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", opt_level);
    cargo.current_dir(root.join("bench/size")).envs(sources::build_settings(root)?);
    let built = cargo::build(&mut cargo, "the measured images", "virt-rv32")?.artifacts;
    let images =
        built.iter().filter_map(|made| Some((&made.target.name, made.executable.as_ref()?)));
    images.map(|(binary, path)| Image::read(binary, path.as_str())).collect()
}

pub fn measure(root: &Path) -> Result<Figures> {
    board::set_up(&[board::find("virt-rv32")?], &[])?;
    let mut figures = super::c_footprint::measure(root)?;
    figures.extend(super::store::measure(root)?);
    for image in build(root, "z", &["--bin=minimal", "--bin=full"])? {
        let (prefix, pair) =
            if image.binary == "minimal" { ("min", "pair") } else { ("full", "full_pair") };
        figures.extend(image.figures(image.code, prefix, pair));
    }
    for ((_, preset), features) in PRESETS.into_iter().zip(["--features=", "--features=packet"]) {
        for image in build(root, "s", &["--bin=blocking", "--bin=futures", features])? {
            let prefix = format!("{preset}_{}", image.binary);
            ensure!(image.tagged != 0, "no function of {prefix} is known as a tagged one");
            figures.extend(image.figures(
                image.code - image.library,
                &prefix,
                &format!("{prefix}_pair"),
            ));
        }
    }
    for image in build(root, "s", SERVICES.map(|(_, binary)| ["--bin", binary]).as_flattened())? {
        let name = &image.binary;
        ensure!(image.tagged == 0, "{name} makes no tagged call, yet links their engine");
        figures.extend(image.figures(image.code - image.library, name, &format!("{name}_pair")));
    }
    for level in ["s", "z"] {
        for image in build(root, level, &["--bin=rpmsg"])? {
            figures.insert(format!("rpmsg_{level}_code_bytes"), image.code - image.library);
            figures.insert(format!("rpmsg_{level}_private_ram_bytes"), image.private);
        }
    }
    for image in build(root, "3", &["--bin=blocking", "--features=packet"])? {
        figures.extend(image.figures(image.code - image.library, "fast", "fast_pair"));
    }
    Ok(figures)
}

pub fn table(figures: &Figures) -> String {
    let ours = |title: &str, prefix: &str, pair: &str| {
        let keys =
            ["code", "private_ram", "shared_ram"].map(|kind| format!("{prefix}_{kind}_bytes"));
        row(
            title,
            keys.into_iter().chain([format!("{pair}_ram_bytes")]).map(|key| cell(figures, &key)),
        )
    };
    let text = |cells: [&str; 5]| cells.map(String::from).to_vec();
    let mut rows = vec![text([
        "bytes, rv32imac, two ranks",
        "code",
        "private RAM, each",
        "shared RAM",
        "all RAM",
    ])];
    for (name, preset) in PRESETS {
        rows.extend(ORDINARY.map(|(title, binary)| {
            let prefix = format!("{preset}_{binary}");
            ours(&format!("{title}; {name}, s"), &prefix, &format!("{prefix}_pair"))
        }));
    }
    rows.extend(SERVICES.map(|(title, binary)| ours(title, binary, &format!("{binary}_pair"))));
    rows.extend([
        ours("blocking; Packet, 3", "fast", "fast_pair"),
        ours("start, send, receive; Small, z", "min", "pair"),
        ours("every kind of call; Standard, z", "full", "full_pair"),
        ours("an RPMsg device with a name; s", "rpmsg_s", "rpmsg_s"),
        ours("the same, z, with no memcpy", "rpmsg_z", "rpmsg_z"),
        text(["RPMsg-Lite 5.4, -Os -flto, measured once", "1584", "420", "2208", "3048"]),
        text(["OpenAMP 1.10, -Os, measured once", "5356", "620", "", ""]),
    ]);
    columns(&rows)
        + "\n"
        + &super::c_footprint::table(figures)
        + "\n"
        + &super::store::table(figures)
}
