//! The registers that Linux's drivers use, at the places that `linux.dts` and the scripts give.
//!
//! They are plain words of shared memory. So that no request is missed between two looks, each is
//! read from a word that stays changed until it is taken here.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use moc_board::remoteproc::{KICKED, REGISTERS};

use crate::os;

/// An IPCC of which only the first channel is used. Plain words cannot say which of several channels
/// an interrupt is for, so each channel has its own.
#[derive(Clone, Copy)]
pub struct Mailbox(usize);

pub const RINGS: [Mailbox; 2] = [Mailbox(0), Mailbox(1)];
pub const SHUTDOWN: Mailbox = Mailbox(2);
pub const DETACH: Mailbox = Mailbox(3);

/// The interrupts are numbered as in the device tree.
pub const WATCHDOG: usize = 56;

const C1MR: usize = 0x4;
const C1SCR: usize = 0x8;
const C2TOC1SR: usize = 0x1c;
const HWCFGR: usize = 0x3f0;
/// The first channel's bit for sending, in `C1MR` and `C1SCR`.
const SENDING: u32 = 1 << 16;

/// The driver clears it to start the core.
const DEEP_SLEEP: usize = 0x1008;
const CORE_STATE: usize = 0x100c;
const RUNNING: u32 = 2;
const TABLE_ADDRESS: usize = 0x1010;

/// `init` sets it once the console takes input.
const CONSOLE: usize = 0x4000;
/// One more than the shell's status, once that has ended.
const STATUS: usize = 0x4004;
/// `firmware attach` sets it, and waits until it is clear.
const BOOT_LOADER: usize = 0x4008;

impl Mailbox {
    /// The interrupt that says that the firmware has kicked.
    pub fn received(self) -> usize {
        48 + 2 * self.0
    }

    /// The interrupt that says that Linux's kick has been taken.
    pub fn sent(self) -> usize {
        self.received() + 1
    }

    fn at(self, register: usize) -> usize {
        0x400 * self.0 + register
    }
}

#[derive(Clone, Copy)]
pub struct Registers(&'static [AtomicU32]);

impl Registers {
    /// Gives them their values of power-on.
    pub fn new(memory: &File) -> io::Result<Self> {
        let registers = Self(&os::map_words(memory)?[REGISTERS / 4..]);
        for mailbox in RINGS.into_iter().chain([SHUTDOWN, DETACH]) {
            // It has one channel, which is occupied whenever an interrupt makes the driver look.
            registers.set(mailbox.at(HWCFGR), 1);
            registers.set(mailbox.at(C2TOC1SR), 1);
            registers.set(mailbox.at(C1MR), u32::MAX);
        }
        registers.set(DEEP_SLEEP, 1);
        Ok(registers)
    }

    fn get(self, offset: usize) -> u32 {
        self.0[offset / 4].load(SeqCst)
    }

    /// Gives what it held.
    fn set(self, offset: usize, value: u32) -> u32 {
        self.0[offset / 4].swap(value, SeqCst)
    }

    /// Whether Linux has kicked since the last call. The driver only ever sets bits here.
    pub fn take_linuxs_kick(self, mailbox: Mailbox) -> bool {
        self.set(mailbox.at(C1SCR), 0) & SENDING != 0
    }

    /// Whether Linux waits to hear that its kick has been taken.
    pub fn is_sending(self, mailbox: Mailbox) -> bool {
        self.get(mailbox.at(C1MR)) & SENDING == 0
    }

    pub fn take_firmwares_kick(self, Mailbox(ring): Mailbox) -> bool {
        self.set(KICKED + 4 * ring, 0) != 0
    }

    pub fn take_start(self) -> bool {
        self.set(DEEP_SLEEP, 1) == 0
    }

    pub fn wants_boot_loader(self) -> bool {
        self.get(BOOT_LOADER) != 0
    }

    /// Leaves what a boot loader does: word that the core runs, and where its resource table is.
    pub fn finish_boot_loader(self, table: u32) {
        self.set(TABLE_ADDRESS, table);
        self.set(CORE_STATE, RUNNING);
        self.set(BOOT_LOADER, 0);
    }

    pub fn has_console(self) -> bool {
        self.get(CONSOLE) != 0
    }

    pub fn shell_status(self) -> Option<u8> {
        self.get(STATUS).checked_sub(1).map(|status| status as u8)
    }
}
