//! The tool's own words, which always go to standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

/// Says one sentence.
pub fn say(sentence: impl Display) {
    // With standard error closed there is nobody to tell.
    let _ = writeln!(io::stderr(), "moc: {sentence}");
}

/// Says what is being done, and until it is done, that it goes on.
pub fn with_progress<R>(doing: impl Display, work: impl FnOnce() -> R) -> R {
    say(doing);
    let is_watched = io::stderr().is_terminal();
    let period = if is_watched { 1 } else { 30 };
    let (done, end) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut seconds = 0;
            while end.recv_timeout(Duration::from_secs(period)) == Err(RecvTimeoutError::Timeout) {
                seconds += period;
                let end = if is_watched { '\r' } else { '\n' };
                let _ = write!(io::stderr(), "moc: ... {seconds} s{end}");
            }
        });
        let _done = done;
        work()
    })
}

/// A size, as people read it.
pub fn megabytes(bytes: u64) -> String {
    format!("{} MB", bytes.div_ceil(1_000_000))
}
