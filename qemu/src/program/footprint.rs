//! The flash and the RAM of a linked image, and how much of each is MOC's.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use object::{Object, ObjectSection, ObjectSymbol, SectionFlags, elf};

use crate::board::Image;

/// The section of the memory that the other ranks read.
const WINDOW: &str = ".moc.window";

/// The sections of the boards' scripts that are written to. The linker marks some constants so too.
const RAM: [&str; 4] = [WINDOW, ".moc.lasting", ".data", ".bss"];

/// In bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Memory {
    /// Code, constants and the first values of data.
    pub flash: u64,
    /// Statics and the window, but no stack or heap.
    pub ram: u64,
}

#[derive(Debug, Default)]
pub struct Footprint {
    pub all: Memory,
    /// The part that is in MOC's own symbols, or is the window.
    pub moc: Memory,
    pub window: u64,
}

impl Memory {
    fn add(&mut self, section: &object::Section<'_, '_>, bytes: u64) {
        let SectionFlags::Elf { sh_flags } = section.flags() else { return };
        let name = section.name().unwrap_or_default();
        // On RISC-V the log strings have addresses, and are not loaded.
        if sh_flags & u64::from(elf::SHF_ALLOC) != 0 && name != ".defmt" {
            self.flash += if section.file_range().is_some() { bytes } else { 0 };
            self.ram += if RAM.contains(&name) { bytes } else { 0 };
        }
    }
}

impl Footprint {
    pub fn read(image: &Image) -> Result<Self> {
        let bytes = fs::read(&image.file)?;
        let (file, mut footprint) = (object::File::parse(&*bytes)?, Self::default());
        file.sections().for_each(|section| footprint.all.add(&section, section.size()));
        let own_crate = image.name.replace('-', "_");
        // By address, since a function may have several names.
        let ours: BTreeMap<_, _> = file
            .symbols()
            .filter(|it| it.size() != 0 && it.name().is_ok_and(|name| is_mocs(name, &own_crate)))
            .filter_map(|it| Some((it.address(), (it.section_index()?, it.size()))))
            .collect();
        for (section, size) in ours.into_values() {
            let section = file.section_by_index(section)?;
            if section.name() != Ok(WINDOW) {
                footprint.moc.add(&section, size);
            }
        }
        footprint.window = file.section_by_name(WINDOW).map_or(0, |window| window.size());
        footprint.moc.ram += footprint.window;
        Ok(footprint)
    }
}

/// Whether a symbol is of one of MOC's crates or C headers, or is a static that `main!` makes.
fn is_mocs(symbol: &str, own_crate: &str) -> bool {
    let name = format!("{:#}", rustc_demangle::demangle(symbol));
    let path = name.trim_start_matches(['<', '&']);
    let path = path
        .strip_prefix("core::ptr::drop_in_place")
        .map_or(path, |of| of.trim_start_matches([':', '<']));
    let is_own = path.split_once("::").is_some_and(|(first, _)| first == own_crate);
    name.contains("__MOC_")
        || !is_own && ["moc_", "MPI_", "PMPI_"].iter().any(|it| path.starts_with(it))
}
