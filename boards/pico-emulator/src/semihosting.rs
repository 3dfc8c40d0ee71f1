//! The console and the exit of Arm's semihosting, as a debugger serves them.

use std::io::{self, Read, Write};

use rp2040_emu::Bus;

/// `bkpt 0xab`.
pub(crate) const CALL: u16 = 0xbeab;

const OPEN: u32 = 0x01;
const CLOSE: u32 = 0x02;
const WRITE: u32 = 0x05;
const READ: u32 = 0x06;
const EXIT: u32 = 0x18;
const EXIT_EXTENDED: u32 = 0x20;

const APPLICATION_EXIT: u32 = 0x2_0026;
const FAILED: u32 = u32::MAX;
const CONSOLE: u32 = 1;

/// The most that one call moves. It says how much it has left undone.
const MOST_BYTES: u32 = 1 << 16;

/// What the cores' console is joined to.
pub struct Debugger<'a> {
    /// What they read.
    pub input: &'a mut dyn Read,
    /// What they write. It is flushed after each call.
    pub output: &'a mut dyn Write,
}

pub(crate) enum Served {
    Returned(u32),
    Exited(u8),
}

impl Debugger<'_> {
    /// Serves one call. No file but the console can be opened.
    pub(crate) fn serve(&mut self, bus: &mut Bus, call: u32, argument: u32) -> io::Result<Served> {
        let words = |bus: &Bus| [0, 4, 8].map(|at| bus.peek32(argument.wrapping_add(at)));
        let bytes = |bus: &mut Bus, from: u32, len: u32| -> Vec<u8> {
            (0..len.min(MOST_BYTES)).map(|at| bus.read8(from.wrapping_add(at))).collect()
        };
        Ok(Served::Returned(match (call, words(bus)) {
            (OPEN, [name, _, len]) if bytes(bus, name, len) == b":tt" => CONSOLE,
            (CLOSE, [CONSOLE, ..]) => 0,
            (WRITE, [CONSOLE, from, len]) => {
                let bytes = bytes(bus, from, len);
                self.output.write_all(&bytes)?;
                self.output.flush()?;
                len - bytes.len() as u32
            }
            (READ, [CONSOLE, to, len]) => {
                let mut bytes = vec![0; len.min(MOST_BYTES) as usize];
                let count = self.input.read(&mut bytes).unwrap_or(0);
                (0..)
                    .zip(&bytes[..count])
                    .for_each(|(at, &byte)| bus.write8(to.wrapping_add(at), byte));
                len - count as u32
            }
            (EXIT_EXTENDED, [APPLICATION_EXIT, status, _]) => {
                return Ok(Served::Exited(u8::try_from(status).unwrap_or(u8::MAX)));
            }
            (EXIT | EXIT_EXTENDED, _) => {
                return Ok(Served::Exited((argument != APPLICATION_EXIT).into()));
            }
            _ => FAILED,
        }))
    }
}
