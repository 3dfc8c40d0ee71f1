//! What a board is asked to start.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::str::FromStr;

/// What `--fault` takes: `halt:RANK@STEP` or `restart:RANK@STEP`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: &'static str,
    pub rank: usize,
    pub step: u64,
}

impl FromStr for Fault {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (kind, place) = text.split_once(':')?;
            let (rank, step) = place.split_once('@')?;
            let kind = ["halt", "restart"].into_iter().find(|known| *known == kind)?;
            Some(Self { kind, rank: rank.parse().ok()?, step: step.parse().ok()? })
        };
        parse().ok_or("it is neither halt:RANK@STEP nor restart:RANK@STEP")
    }
}

/// How the ranks are to be started.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Every program gets the same.
    pub arguments: Vec<String>,
    /// For a simulated board.
    pub seed: Option<u64>,
    /// For such a board, too.
    pub faults: Vec<Fault>,
    /// A file for rank 0 to read in place of the tool's standard input.
    pub input: Option<PathBuf>,
    /// Files for the root of the Linux that a board boots.
    pub linux_files: Vec<PathBuf>,
    /// Whether a program may hide its settings, as a script or a stripped executable does. It is
    /// then trusted to agree with the others.
    pub may_hide_settings: bool,
    /// Whether to wait for a debugger.
    pub gdb: bool,
    /// Whether a rank that is killed is started again.
    pub restart: bool,
    /// Whether QEMU runs its cores in turn and counts their instructions exactly.
    pub counted: bool,
    /// In a run that may load images, the rank that each is for. They are its last parts, which
    /// have no ranks at the start.
    pub loadable: Option<Vec<usize>>,
    /// How many cores come after the programs' ranks, for MPI to spawn. They hold the first program.
    pub parked: usize,
}

/// What one rank runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    /// The first word of its command line.
    pub name: String,
    /// The words between that and the run's arguments.
    pub arguments: Vec<OsString>,
    pub file: PathBuf,
    /// Which of the programs of `a : b` it is.
    pub number: usize,
}

/// The name of a rank's bare-metal image within its run's folder.
pub fn image_name(rank: usize) -> String {
    format!("rank-{rank}.elf")
}

/// An image that rank 0 may load into another.
pub struct Loadable {
    pub rank: usize,
    /// What it was made from.
    pub image: Image,
    pub checksum: u32,
    pub bytes: Vec<u8>,
}

/// The name of the file in a run's folder that holds all its loadable images.
pub const STORE: &str = "images.moci";

/// The name in a run's folder of a link to the tool's current folder. The emulator runs in the
/// former, and `mpi/runtime/files.c` finds a program's relative paths through this.
pub const CURRENT_FOLDER: &str = "current";

pub struct Launch<'a> {
    pub options: &'a Options,
    /// One for each rank.
    pub images: &'a [Image],
    pub loadable: &'a [Loadable],
    /// The bytes of a window where the programs have to agree on them, or else 0.
    pub window: u32,
    /// A folder that lasts as long as the run. Bare-metal images are in it.
    pub folder: &'a Path,
}

impl Launch<'_> {
    /// What tells a hosted program of the window, of the loadable images and of parked cores.
    pub fn environment(&self) -> impl Iterator<Item = (&'static str, OsString)> {
        let store =
            self.options.loadable.as_ref().map(|_| ("MOC_IMAGES", self.folder.join(STORE).into()));
        let parked = self.options.parked;
        let world = if parked == 0 { 0 } else { self.images.len() - parked };
        let numbers = [("MOC_WINDOW", self.window as usize), ("MOC_WORLD", world)];
        store.into_iter().chain(numbers.map(|(name, number)| (name, number.to_string().into())))
    }

    /// Rank 0's standard input.
    pub fn input(&self) -> io::Result<Stdio> {
        let file = self.options.input.as_ref();
        file.map_or(Ok(Stdio::inherit()), |path| File::open(path).map(Into::into))
    }
}
