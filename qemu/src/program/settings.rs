//! The settings that a compiled program shares with its peers, as `moc_rt::main!` records them.

use std::fs;

use anyhow::{Context, Result};
use object::{Object, ObjectSection, ObjectSymbol};

use super::build::Compiled;

/// The C library's names for all but the first word, in the runtime's order.
const NAMES: [&str; 9] = [
    "MOC_MPI_INLINE_WORDS",
    "MOC_MPI_IDS",
    "MOC_MPI_SCRATCH_BYTES",
    "MOC_MPI_LINE",
    "MOC_MPI_APP_VERSION",
    "MOC_MPI_OLDEST_APP_VERSION",
    "MOC_MPI_RELINKS",
    "MOC_MPI_ANNEX",
    "MOC_MPI_FRAMES",
];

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
        Ok(Self { window, for_c: NAMES.into_iter().zip(words).collect() })
    }
}
