//! The settings that a compiled program shares with its peers, as `moc_rt::main!` records them.

use std::fs;

use anyhow::{Context, Result};
use object::{Object, ObjectSection, ObjectSymbol};

use super::build::Compiled;

pub struct Settings {
    /// The bytes of window that it needs among the most ranks that it and the board allow.
    pub window: u32,
    /// What gives the C library the same shared settings.
    pub for_c: Vec<(&'static str, u32)>,
}

impl Settings {
    pub fn read(program: &Compiled) -> Result<Self> {
        let bytes = fs::read(&program.kernel)?;
        let file = object::File::parse(&*bytes)?;
        let record = || {
            let symbol = file
                .symbols()
                .find(|symbol| symbol.name().is_ok_and(|name| name.contains("__MOC_SETTINGS")))?;
            let section = file.section_by_index(symbol.section_index()?).ok()?;
            section.data_range(symbol.address(), symbol.size()).ok()?
        };
        let lacking = || {
            format!(
                "{} cannot run beside another program: build it with this tool's MOC",
                program.name
            )
        };
        let (words, _) = record().with_context(lacking)?.as_chunks();
        let mut words = words.iter().copied().map(u32::from_le_bytes);
        let window = words.next().with_context(lacking)?;
        let names = moc_kernel::Settings::inherited::<moc_kernel::Small>().map(|(name, _)| name);
        Ok(Self { window, for_c: names.into_iter().zip(words).collect() })
    }
}
