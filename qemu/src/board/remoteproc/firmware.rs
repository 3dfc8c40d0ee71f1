//! The firmware's machine. Each start is a new emulator, since one would not notice Linux
//! replacing code that it has translated.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result};
use moc_board::remoteproc::BASE;
use object::elf::PT_LOAD;
use object::read::elf::{ElfFile32, ProgramHeader};
use object::{LittleEndian, Object, ObjectSection};

use crate::board::an521::EMULATOR;
use crate::board::launch::{Image, image_name};
use crate::board::qemu;
use crate::cleanup::Process;

type Elf<'a> = ElfFile32<'a, LittleEndian>;

fn table_address(elf: &Elf<'_>) -> Option<u32> {
    let table = elf.section_by_name(".resource_table").filter(|table| table.size() != 0)?;
    Some(table.address() as u32)
}

/// Refuses a program that Linux could not talk to, and whose run would end with Linux's shell.
pub fn check(Image { name, file, .. }: &Image) -> Result<()> {
    table_address(&Elf::parse(&*fs::read(file)?)?).map(drop).with_context(|| {
        format!("{name} has no resource table for Linux; the board an521 is this chip alone")
    })
}

/// Puts rank 0's program into the shared memory as a boot loader would, and gives its table's address.
pub fn load(folder: &Path, memory: &File) -> Result<u32> {
    let bytes = fs::read(folder.join(image_name(0)))?;
    let elf = Elf::parse(&*bytes)?;
    for segment in elf.elf_program_headers().iter().filter(|it| it.p_type(LittleEndian) == PT_LOAD)
    {
        let offset = u64::from(segment.p_paddr(LittleEndian)).checked_sub(BASE as u64);
        let data = segment.data(LittleEndian, &*bytes).ok();
        let (data, offset) = data.zip(offset).context("the program lies outside its memory")?;
        memory.write_all_at(data, offset)?;
    }
    table_address(&elf).context("the program has no resource table")
}

/// It runs until this is dropped.
pub struct Firmware {
    emulator: Process,
    bell: UnixStream,
}

impl Firmware {
    /// Starts the program that is in the shared memory.
    pub fn start(folder: &Path, memory: &File, ranks: usize, reports: &File) -> Result<Self> {
        // The core takes its stack and its first address from its own memory.
        let mut vectors = [0; 8];
        memory.read_exact_at(&mut vectors, 0)?;
        fs::write(folder.join("vectors"), vectors)?;

        let mut command = qemu::in_folder(EMULATOR.name(), folder, false);
        let bell = qemu::an521_on(&mut command, memory)?;
        bell.set_nonblocking(true)?;
        command.args(["-no-reboot", "-device", "loader,file=vectors,addr=0x10000000,force-raw=on"]);
        if ranks > 1 {
            command.args(["-device", &format!("loader,file={}", image_name(1))]);
        }
        let emulator = Process::spawn(command.stdin(Stdio::null()).stdout(reports.try_clone()?))?;
        Ok(Self { emulator, bell })
    }

    pub fn kick(&self) {
        // If the socket is full, a byte that is in it serves as this kick too.
        let _ = (&self.bell).write(&[0]);
    }

    /// Whether the chip has reset itself, as by its watchdog.
    pub fn has_reset(&mut self) -> Result<bool> {
        let status = self.emulator.status()?;
        let failure = status.filter(|status| !status.success());
        failure
            .map_or(Ok(status.is_some()), |it| anyhow::bail!("the firmware's machine failed: {it}"))
    }
}
