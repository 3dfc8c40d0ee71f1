//! The console and the exit of Arm's semihosting, as a debugger serves them.

use std::io::{self, Read, Write};

/// `bkpt 0xab`.
const CALL: u16 = 0xbeab;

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

/// An emulated chip's memory, as a debugger reaches it.
pub(crate) trait Memory {
    /// The word at `address` in flash or SRAM. Reading it has no effect.
    fn word(&self, address: u32) -> u32;

    fn byte(&mut self, address: u32) -> u8;

    fn set_byte(&mut self, address: u32, byte: u8);

    /// Whether the instruction at `pc` is a semihosting call.
    fn is_call(&self, pc: u32) -> bool {
        (self.word(pc & !3) >> (8 * (pc & 2))) as u16 == CALL
    }
}

enum Served {
    Returned(u32),
    Exited(u8),
}

impl Debugger<'_> {
    /// Serves the call that a core has come to, and moves it on. Gives the status of an exit.
    pub(crate) fn serve(
        &mut self,
        memory: &mut impl Memory,
        registers: &mut [u32; 16],
    ) -> io::Result<Option<u8>> {
        match self.answer(memory, registers[0], registers[1])? {
            Served::Returned(result) => registers[0] = result,
            Served::Exited(status) => return Ok(Some(status)),
        }
        registers[15] += 2;
        Ok(None)
    }

    /// No file but the console can be opened.
    fn answer(&mut self, memory: &mut impl Memory, call: u32, argument: u32) -> io::Result<Served> {
        let words = [0, 4, 8].map(|at| memory.word(argument.wrapping_add(at)));
        let mut bytes = |from: u32, len: u32| -> Vec<u8> {
            (0..len.min(MOST_BYTES)).map(|at| memory.byte(from.wrapping_add(at))).collect()
        };
        Ok(Served::Returned(match (call, words) {
            (OPEN, [name, _, len]) if bytes(name, len) == b":tt" => CONSOLE,
            (CLOSE, [CONSOLE, ..]) => 0,
            (WRITE, [CONSOLE, from, len]) => {
                let bytes = bytes(from, len);
                self.output.write_all(&bytes)?;
                self.output.flush()?;
                len - bytes.len() as u32
            }
            (READ, [CONSOLE, to, len]) => {
                let mut bytes = vec![0; len.min(MOST_BYTES) as usize];
                let count = self.input.read(&mut bytes).unwrap_or(0);
                (0..)
                    .zip(&bytes[..count])
                    .for_each(|(at, &byte)| memory.set_byte(to.wrapping_add(at), byte));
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
