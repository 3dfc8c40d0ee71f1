//! Runs `rp2040-emu` an instruction at a time, and makes up for what it lacks.
//!
//! This makes DMA move a word each cycle, lets an interrupt end `wfe`, and lets core 0 reset core
//! 1. Time skips ahead while both cores sleep. These differences from the chip remain:
//!
//! - Flash is read in one cycle, where the chip has a cache and a slow miss. DMA does not compete
//!   with the cores for memory.
//! - There is no boot ROM. The boot stage's checksum is checked but its code is not run, and an
//!   image that calls the ROM does not work.

use anyhow::Result;
use rp2040_emu::dma::NUM_CHANNELS;
use rp2040_emu::{Bus, Config, Emulator};

use crate::boot::BOOT2;
use crate::end::End;
use crate::semihosting::{Debugger, Memory};

impl Memory for Bus {
    fn word(&self, address: u32) -> u32 {
        self.peek32(address)
    }

    fn byte(&mut self, address: u32) -> u8 {
        self.read8(address)
    }

    fn set_byte(&mut self, address: u32, byte: u8) {
        self.write8(address, byte);
    }
}

/// Boots a Pico from `flash`. The boot stage is not run: the emulator has neither the boot ROM nor
/// the flash's serial interface.
pub(crate) fn run(flash: &[u8], mut debugger: Option<Debugger<'_>>) -> Result<End> {
    let mut pico = Emulator::new(Config::default());
    pico.load_flash(flash);
    pico.direct_boot_from_flash(BOOT2 as u32);
    loop {
        let mut any_awake = false;
        obey_reset(&mut pico);
        for core in 0..2 {
            if !wake(&mut pico, core) {
                continue;
            }
            any_awake = true;
            let registers = &mut pico.cores[core].regs;
            while let Some(debugger) = &mut debugger
                && pico.bus.is_call(registers.pc())
            {
                if let Some(status) = debugger.serve(&mut pico.bus, &mut registers.r)? {
                    return Ok(End::Exited(status));
                }
            }
        }
        if !step(&mut pico, any_awake)? {
            return Ok(End::asleep(pico.bus.sio.gpio_out & pico.bus.sio.gpio_oe));
        }
    }
}

/// Holds core 1 in reset while the power-on state machine says so, which the emulator ignores.
fn obey_reset(pico: &mut Emulator) {
    const FRCE_OFF: u32 = 0x4001_0004;
    const PROC1: u32 = 1 << 16;
    if !pico.bus.sio.is_handshake_armed() && pico.bus.read32(FRCE_OFF) & PROC1 != 0 {
        pico.halt_core1();
        (pico.bus.nvics[1], pico.bus.ppb[1]) = Default::default();
        pico.bus.wfe_waiting[1] = false;
        // It would not notice that the other core writes its code.
        pico.cores[1].invalidate_decode_cache_all();
    }
}

fn dma_is_busy(pico: &Emulator) -> bool {
    (0..NUM_CHANNELS).any(|channel| pico.bus.dma_channel(channel).busy)
}

/// Lets some time pass, and says whether anything can still happen.
fn step(pico: &mut Emulator, any_awake: bool) -> Result<bool> {
    if any_awake || dma_is_busy(pico) {
        pico.step_quantum = 1;
        // The emulator moves a DMA word a step, even one that takes no time. The chip moves one a cycle.
        match pico.step()? {
            0 => pico.clock.cycles += 1,
            cycles if dma_is_busy(pico) => (1..cycles).for_each(|_| pico.bus.tick_dma()),
            _ => {}
        }
        return Ok(true);
    }
    // With nothing running, a step skips to the next alarm.
    pico.step_quantum = u32::MAX;
    Ok(pico.step()? != 0 || wake(pico, 0) || wake(pico, 1))
}

/// Says whether `core` is awake. On the chip, but not in the emulator, an interrupt ends `wfe`.
fn wake(pico: &mut Emulator, core: usize) -> bool {
    if pico.bus.wfe_waiting[core] && pico.cores[core].regs.primask == 0 {
        pico.bus.wfe_waiting[core] = pico.bus.nvics[core].pending_and_enabled() == 0;
    }
    !pico.cores[core].is_halted() && !pico.bus.wfe_waiting[core]
}
