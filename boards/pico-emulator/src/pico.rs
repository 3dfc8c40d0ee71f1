//! Runs `rp2040-emu` an instruction at a time, and makes up for what it lacks.

use anyhow::Result;
use rp2040_emu::dma::NUM_CHANNELS;
use rp2040_emu::{Bus, Config, Emulator};

use crate::flash::{self, Flash};
use crate::semihosting::{self, Debugger, Served};

const SRAM: u32 = 0x2000_0000;
const LED: u32 = 1 << 25;

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// A core told the debugger to exit, with this status.
    Exited(u8),
    /// Both cores are asleep, and nothing is left to wake them.
    Asleep {
        /// Whether the Pico's LED is on.
        led: bool,
    },
}

/// Boots a Pico from `flash`. The boot stage is checked, but not run: the emulator has neither
/// the boot ROM nor the flash's serial interface.
pub fn run(flash: &Flash, mut debugger: Option<Debugger<'_>>) -> Result<End> {
    let (flash, mut pico) = (flash.bootable()?, Emulator::new(Config::default()));
    pico.load_flash(&flash);
    pico.direct_boot_from_flash(flash::BOOT2 as u32);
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
                && is_call(&flash, &pico.bus, registers.pc())
            {
                match debugger.serve(&mut pico.bus, registers.r[0], registers.r[1])? {
                    Served::Returned(result) => registers.r[0] = result,
                    Served::Exited(status) => return Ok(End::Exited(status)),
                }
                registers.set_pc(registers.pc() + 2);
            }
        }
        if !step(&mut pico, any_awake)? {
            let pins = &pico.bus.sio;
            return Ok(End::Asleep { led: pins.gpio_out & pins.gpio_oe & LED != 0 });
        }
    }
}

/// Holds core 1 in reset while the power-on state machine says so, which the emulator ignores.
fn obey_reset(pico: &mut Emulator) {
    const FRCE_OFF: u32 = 0x4001_0004;
    const PROC1: u32 = 1 << 16;
    if !pico.bus.sio.is_handshake_armed() && pico.bus.read32(FRCE_OFF) & PROC1 != 0 {
        pico.halt_core1();
        pico.bus.nvics[1] = Default::default();
        pico.bus.wfe_waiting[1] = false;
        // It would not notice that the other core writes its code.
        pico.cores[1].invalidate_decode_cache_all();
    }
}

fn is_call(flash: &[u8], bus: &Bus, pc: u32) -> bool {
    if pc >= SRAM {
        return (bus.peek32(pc & !3) >> (8 * (pc & 2))) as u16 == semihosting::CALL;
    }
    let at = (pc as usize).wrapping_sub(flash::BASE);
    flash.get(at..).is_some_and(|code| code.starts_with(&semihosting::CALL.to_le_bytes()))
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
