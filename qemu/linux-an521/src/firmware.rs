//! Rank 1. To `moc-arm`, Linux is core 0 and the chip's first core is core 1.

use core::ops::Range;

use moc_arm::an521::{An521, Pl081, uart};
use moc_arm::{Arm, Chip, Layout, Register, Startup};

use crate::shared::{self, ENTRY, LOADED, PROGRAM, PROGRAM_MEMORY, STARTED, WINDOW};

/// The board, for `moc-rt`.
pub type Board = Arm<BesideLinux>;

// SAFETY: QEMU maps the shared file here, and the words that are reached from this are only read.
const SHARED: Register = unsafe { Register::new(0x8000_0000) };

// SAFETY: this is the address of the core's vector table, which is only read.
const VTOR: Register = unsafe { Register::new(0xe000_ed08) };

/// The core that runs the firmware, as [`An521`] counts.
const CORE: usize = 0;

/// The chip.
#[derive(Debug)]
pub enum BesideLinux {}

// SAFETY: only one core runs, and it is never core 0.
unsafe impl Chip for BesideLinux {
    type Dma = Pl081;

    const TICKS_PER_SECOND: u32 = An521::TICKS_PER_SECOND;

    fn core() -> usize {
        1
    }

    fn now() -> u64 {
        An521::now()
    }

    fn lines(_: usize) -> u32 {
        An521::lines(CORE)
    }

    fn ring(core: usize) {
        if core == Self::core() {
            An521::ring(CORE);
        } else {
            uart::ring();
        }
    }

    fn take_ring(_: usize) -> bool {
        An521::take_ring(CORE)
    }

    fn set_alarm(_: usize, tick: Option<u64>) {
        An521::set_alarm(CORE, tick);
    }

    fn must_watch(dma: &Pl081) -> bool {
        An521::must_watch(dma)
    }
}

/// What only a rank 0 would call is left to the process.
impl Startup for BesideLinux {
    const NAME: &str = shared::NAME;
    const RAM: usize = An521::RAM;
    const RAM_LEN: usize = An521::RAM_LEN;
    const CORE1_VECTORS: u32 = 0x1000_0000;
    const PROGRAM_MEMORY: Range<u32> = PROGRAM_MEMORY;

    /// Linux reaches nothing but the windows, so no RAM is lent.
    fn layout(_: usize) -> Layout {
        let windows = [0, WINDOW].map(|offset| SHARED.at(offset).address());
        Layout { windows, window_len: WINDOW, regions: [(0, 0); 2] }
    }

    fn stop_core1() -> bool {
        false
    }

    unsafe fn start_core1(_: u32) {}

    unsafe fn power_on(_: usize) {}

    unsafe fn claim_dma(_: usize) -> Pl081 {
        // SAFETY: the caller uses no driver again that an earlier call gave.
        unsafe { An521::claim_dma(CORE) }
    }

    fn show_end(_: u8) {
        uart::stop_listening();
    }
}

/// In the program of power-on, hands over to the one that rank 0 has loaded, if there is one. The
/// core copies it, since QEMU would not notice another process changing code that it has translated.
///
/// # Safety
///
/// Only the reset code calls it.
unsafe fn boot_loaded_program() {
    let (entry, len) = (SHARED.at(ENTRY).read(), SHARED.at(LOADED).read() as usize);
    if PROGRAM_MEMORY.contains(&entry) && VTOR.read() == BesideLinux::CORE1_VECTORS {
        // SAFETY: nothing runs from the program memory yet, and rank 0 has checked the image. Its
        // reset code sets its own stack and vector table.
        unsafe {
            let program = SHARED.at(PROGRAM).address() as *const u8;
            (PROGRAM_MEMORY.start as *mut u8).copy_from(program, len.min(PROGRAM_MEMORY.len()));
            let reset = (entry as *const u32).add(1).read_volatile();
            core::arch::asm!("dsb", "isb", "bx {}", in(reg) reset, options(noreturn));
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __pre_init() {
    // SAFETY: the reset code calls this, before it initialises the statics. The UART's handler uses none.
    unsafe {
        boot_loaded_program();
        if SHARED.at(STARTED).read() != 0 {
            Board::count_as_reboot();
        }
        uart::listen();
        Board::before_statics();
    }
}

#[unsafe(no_mangle)]
extern "C" fn DefaultHandler() {
    uart::on_exception::<BesideLinux>();
}
