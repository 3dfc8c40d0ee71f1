//! The reports of a rank that another launcher than the tool has started.

use std::fmt::Write;
use std::os::fd::RawFd;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, OnceLock};

use moc_board::report::{self, Kind, Record};
use rustix::pipe::PIPE_BUF;

use crate::lock::lock;
use crate::os;

const STDOUT: RawFd = 1;
const STDERR: RawFd = 2;

/// It is printed in one piece if a pipe takes that, so that those of several ranks do not mix.
static CAUSE: Mutex<heapless::Vec<u8, PIPE_BUF>> = Mutex::new(heapless::Vec::new());

/// The pipe to `moc log`, which has the strings that `defmt` leaves out of a program.
pub(crate) fn decoder() -> Option<RawFd> {
    static PIPE: OnceLock<Option<RawFd>> = OnceLock::new();
    *PIPE.get_or_init(|| std::env::var("MOC_LOG").ok()?.parse().ok())
}

/// Does with a record what the tool would, as far as a rank can. It gives the status of one that
/// ends the run. A signal handler may call this.
pub(crate) fn print(bytes: &[u8]) -> Option<u8> {
    static HAS_LOGGED: AtomicBool = AtomicBool::new(false);
    let Record { rank, kind, payload } = report::decode(&mut { bytes }).ok()??;
    match (kind, decoder()) {
        (Kind::Stdout, _) => os::write(STDOUT, payload),
        (Kind::Stderr, _) => os::write(STDERR, payload),
        (Kind::Log, Some(pipe)) => os::write(pipe, bytes),
        (Kind::Log, None) if rank == 0 && !HAS_LOGGED.swap(true, SeqCst) => {
            os::write(STDERR, b"moc: to see the program's logs, start it through `moc log`\n");
        }
        (Kind::Cause, _) => add_to_cause(rank, payload),
        (Kind::Abort, _) => {
            let mut cause = lock(&CAUSE);
            if !cause.is_empty() {
                let _ = cause.push(b'\n');
                os::write(STDERR, &cause);
            }
            return payload.first().copied();
        }
        _ => {}
    }
    None
}

fn add_to_cause(rank: usize, words: &[u8]) {
    let mut cause = lock(&CAUSE);
    if cause.is_empty() {
        let mut start = heapless::String::<32>::new();
        let _ = write!(start, "moc: rank {rank} ");
        cause.extend(start.bytes());
    } else if cause.len() + words.len() >= cause.capacity() {
        os::write(STDERR, &cause);
        cause.clear();
    }
    cause.extend(words.iter().copied());
}

/// Waits until the launcher has read what this rank has printed, since it stops reading at an abort.
pub(crate) fn drain() {
    if let Some(pipe) = decoder() {
        // `moc log` has printed all before a record once it comes back for that.
        os::drain(pipe);
        report::encode(0, Kind::Log, &[], |record| os::write(pipe, record));
        os::drain(pipe);
    }
    [STDOUT, STDERR].into_iter().for_each(os::drain);
}
