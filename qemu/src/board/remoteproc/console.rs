//! Linux's console, joined to the tool's standard input and output.
//!
//! A terminal keeps its usual mode: it echoes and edits each line itself, and Ctrl-C ends the run.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::registers::Registers;

const END_OF_FILE: u8 = 4;
const PAUSE: Duration = Duration::from_millis(100);

/// The result ends when all that Linux wrote has been shown, or cannot be.
pub fn connect(
    console: UnixStream,
    registers: Registers,
) -> io::Result<JoinHandle<io::Result<()>>> {
    let mut input = console.try_clone()?;
    thread::spawn(move || -> io::Result<()> {
        // The driver throws away what comes earlier.
        while !registers.has_console() {
            thread::sleep(PAUSE);
        }
        // A command may take the end of the input that was meant for the shell, so it is repeated.
        loop {
            let _ = io::copy(&mut io::stdin(), &mut input);
            input.write_all(&[END_OF_FILE])?;
            thread::sleep(PAUSE);
        }
    });
    Ok(thread::spawn(move || {
        let mut bytes = [0; 4096];
        // Linux may stop with input unread, which resets the connection.
        while let Ok(len @ 1..) = (&console).read(&mut bytes) {
            io::stdout().write_all(&bytes[..len])?;
            io::stdout().flush()?;
        }
        Ok(())
    }))
}
