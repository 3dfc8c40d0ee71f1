//! Linux's machine.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;

use anyhow::Result;

use crate::board::an521::EMULATOR;
use crate::board::{guest, qemu};
use crate::cleanup::Process;

/// The GICv2m's register that pulses the interrupt whose number is written to it.
const SET_SPI: u32 = 0x0802_0040;
const FIRST_SPI: usize = 32;

/// It runs until this is dropped.
pub struct Linux {
    _emulator: Process,
    /// QEMU's protocol for tests, which writes to the machine's bus.
    bus: BufReader<UnixStream>,
}

impl Linux {
    /// Gives it with its console.
    pub fn boot(folder: &Path, kernel: &Path, memory: &File) -> Result<(Self, UnixStream)> {
        // QEMU opens the file by this name, and has no use for its standard input.
        let shared = "memory-backend-file,mem-path=/dev/stdin,share=on";
        let mut command = guest::machine(EMULATOR.name(), "cortex-a15", folder, shared);
        let bus = BufReader::new(qemu::socket(&mut command, "bus")?);
        let console = qemu::socket(&mut command, "console")?;
        command.args(["-M", "highmem=off", "-accel", "tcg", "-serial", "chardev:console"]);
        command.args(["-object", "qtest,id=qtest,chardev=bus,log=none"]);
        // The kernel passes what it does not know on to `init`.
        let input = if io::stdin().is_terminal() { "terminal" } else { "script" };
        // Complaints of a full mailbox are not to push everything else out of the log.
        let options = format!("console=ttyAMA0 mem=256M log_buf_len=8M input={input}");
        guest::boot(&mut command, kernel, &options);
        let emulator = Process::spawn(command.stdin(memory.try_clone()?).stdout(Stdio::null()))?;
        Ok((Self { _emulator: emulator, bus }, console))
    }

    pub fn interrupt(&mut self, number: usize) {
        let order = format!("writel {SET_SPI:#x} {}\n", FIRST_SPI + number);
        // It fails only once the machine has stopped, which closes its console too.
        let _ = self.bus.get_ref().write_all(order.as_bytes());
        let _ = self.bus.skip_until(b'\n');
    }
}
