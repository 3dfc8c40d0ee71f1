//! What the tool gives a rank that is a process, in its arguments and its environment.
//!
//! The first call of each function allocates, so a signal handler must not make it.

extern crate std;

use std::ffi::{OsString, c_int};
use std::sync::OnceLock;
use std::vec::Vec;
use std::{env, fs, io};

use moc_hal::MAX_RANKS;

/// The file of loadable images, in a run that may load any.
const IMAGES: &str = "MOC_IMAGES";

/// What the tool puts in `MOC_LAUNCH`: the first four of these, with commas.
#[derive(Debug)]
pub struct Launch {
    /// This rank.
    pub rank: usize,
    /// How many ranks run.
    pub ranks: usize,
    /// The descriptor of the memory that they share.
    pub memory: c_int,
    /// The descriptor of the pipe for their [`report`](crate::report)s.
    pub report: c_int,
    /// Whether the run may load images.
    pub has_images: bool,
}

impl Launch {
    fn parse(text: &str) -> Option<Self> {
        let numbers: Option<Vec<u16>> = text.split(',').map(|part| part.parse().ok()).collect();
        let [rank, ranks, memory, report] = numbers?.try_into().ok()?;
        (rank < ranks && usize::from(ranks) <= MAX_RANKS).then(|| Self {
            rank: rank.into(),
            ranks: ranks.into(),
            memory: memory.into(),
            report: report.into(),
            has_images: env::var_os(IMAGES).is_some(),
        })
    }

    /// `None` in a process that the tool did not start, such as a unit test.
    pub fn find() -> Option<&'static Self> {
        static LAUNCH: OnceLock<Option<Launch>> = OnceLock::new();
        LAUNCH.get_or_init(|| Self::parse(&env::var("MOC_LAUNCH").ok()?)).as_ref()
    }
}

fn number(variable: &str) -> usize {
    env::var(variable).map_or(0, |text| text.parse().unwrap_or(0))
}

/// This rank, or 0 in a process that the tool did not start.
pub fn rank() -> usize {
    Launch::find().map_or(0, |launch| launch.rank)
}

/// How many ranks run, or 1 in a process that the tool did not start.
pub fn ranks() -> usize {
    Launch::find().map_or(1, |launch| launch.ranks)
}

/// The bytes of a window where the run has several programs, or else 0.
pub fn window() -> usize {
    number("MOC_WINDOW")
}

/// See [`Board::program`](crate::Board::program).
pub fn program() -> usize {
    number("MOC_PROGRAM")
}

/// See [`Board::arguments`](crate::Board::arguments).
pub fn arguments() -> &'static [u8] {
    static ARGUMENTS: OnceLock<Vec<u8>> = OnceLock::new();
    let ended = |argument: OsString| argument.into_encoded_bytes().into_iter().chain([0]);
    ARGUMENTS.get_or_init(|| env::args_os().flat_map(ended).collect())
}

/// See [`Board::images`](crate::Board::images).
pub fn images() -> Option<&'static [u8]> {
    static STORE: OnceLock<Option<Vec<u8>>> = OnceLock::new();
    STORE.get_or_init(|| fs::read(env::var_os(IMAGES)?).ok()).as_deref()
}

/// See [`Board::read_input`](crate::Board::read_input).
pub fn read_input(into: &mut [u8]) -> usize {
    io::Read::read(&mut io::stdin(), into).unwrap_or(0)
}
