//! Runs `rp2350-emu`, and makes up for what it lacks.
//!
//! This adds the load-acquire and store-release instructions, the stack limit, core 1's reset, and
//! the fault of a breakpoint with no debugger. Time skips ahead to the next alarm while both cores
//! sleep. These differences from the chip remain:
//!
//! - There is no boot ROM. The image must have an `IMAGE_DEF` block, and is entered through the
//!   vector table at the start of flash. An image that calls the ROM does not work.
//! - Memory is strongly ordered, flash has no slow miss, and DMA moves about a word each cycle
//!   without competing with the cores. Interrupts arrive up to 25 cycles late.
//! - An abort of DMA ends at once, so erratum E5 cannot show. Pad isolation, security and access
//!   control have no effect, and the crystal is stable at once.
//! - SysTick does not count, and the SIO's FIFO and doorbells raise no interrupt. Peripherals other
//!   than the timers and DMA run slow.
//!
//! Its own loop lets a core that has slept run for as long with the time stopped, and feeds the
//! timer from the cores' clock. So the cores are stepped here, and that loop gets only the
//! peripherals, at the rate of the reference clock.

mod cpu;
mod instruction;
mod rom;
#[cfg(test)]
mod tests;

use anyhow::Result;
use rp2350_emu::dma::{DMA_BASE, NUM_CHANNELS};
use rp2350_emu::peripherals::ticks::{self, TICKS_BASE};
use rp2350_emu::peripherals::timer::{self, TIMER0_BASE, TIMER1_BASE};
use rp2350_emu::{Bus, Config, Cores, CortexM33, Emulator};

use self::cpu::Cpu;
use self::rom::Core1Rom;
use crate::end::End;
use crate::flash;
use crate::semihosting::{Debugger, Memory};

/// The reference clock's cycles between two steps of the peripherals: 25 of a core's at 150 MHz.
const SLICE: u32 = 2;

impl Memory for Bus {
    fn word(&self, address: u32) -> u32 {
        self.memory.peek32(address)
    }

    fn byte(&mut self, address: u32) -> u8 {
        self.memory.peek8(address)
    }

    fn set_byte(&mut self, address: u32, byte: u8) {
        self.write8(address, byte, 0);
    }
}

/// Boots a Pico 2 from the vector table at the start of `flash`.
pub(crate) fn run(flash: &[u8], mut debugger: Option<Debugger<'_>>) -> Result<End> {
    let mut chip = peripherals();
    chip.load_flash(flash);
    let (mut cpus, mut rom) = ([0, 1].map(|core| Cpu::new(core, &chip.bus)), Core1Rom::default());
    let vectors = flash::BASE as u32;
    cpus[0].enter([vectors, chip.bus.word(vectors), chip.bus.word(vectors + 4)]);
    loop {
        let bus = &mut chip.bus;
        let cycles = (SLICE * bus.sys_clk_hz() / bus.ref_clk_hz().max(1)).max(1);
        let dma_was_busy = dma_is_busy(bus);
        for _ in 0..cycles {
            for core in 0..2 {
                if !cpus[core].is_due() {
                    continue;
                }
                if let Some(status) = cpus[core].step(bus, debugger.as_mut())? {
                    return Ok(End::Exited(status));
                }
                share_writes(bus, &mut cpus, core);
                if core == 0 {
                    rom.follow(bus, &mut cpus[1]);
                }
            }
            if dma_was_busy {
                bus.tick_dma();
            }
        }
        pass(&mut chip, &mut cpus, SLICE)?;
        if !cpus.iter().any(Cpu::is_awake) && !dma_is_busy(&mut chip.bus) {
            match until_alarm(&mut chip.bus) {
                Some(wait) => pass(&mut chip, &mut cpus, wait)?,
                None => return Ok(End::asleep(chip.bus.sio.gpio_out & chip.bus.sio.gpio_oe)),
            }
        }
    }
}

/// An emulator whose own cores are halted, and cut off from whatever could wake them.
fn peripherals() -> Emulator {
    let mut chip = Emulator::new(Config::default());
    let mut halted = [CortexM33::default(), CortexM33::default()];
    halted.iter_mut().for_each(CortexM33::halt);
    chip.cores = Cores::Arm(halted);
    chip
}

/// Shows both cores what has been written to memory since the last call, which ends with an
/// instruction of the `writer`.
fn share_writes(bus: &mut Bus, cpus: &mut [Cpu; 2], writer: usize) {
    while let Some(address) = bus.pending_cache_invalidations.pop() {
        cpus.iter_mut().for_each(|cpu| cpu.forget_code(address));
        cpus[1 - writer].lose_reservation(address, bus);
    }
}

/// Runs the peripherals for so many `cycles` of the reference clock, and delivers their interrupts.
fn pass(chip: &mut Emulator, cpus: &mut [Cpu; 2], cycles: u32) -> Result<()> {
    chip.step_quantum = cycles;
    chip.step()?;
    cpus.iter_mut().for_each(|cpu| cpu.take_interrupts(&chip.bus));
    Ok(())
}

fn dma_is_busy(bus: &mut Bus) -> bool {
    const AL1_CTRL: u32 = DMA_BASE + 0x10;
    const BUSY: u32 = 1 << 26;
    (0..NUM_CHANNELS as u32).any(|channel| bus.read32(AL1_CTRL + 0x40 * channel, 0) & BUSY != 0)
}

/// The reference clock's cycles until the next alarm, if one is armed.
fn until_alarm(bus: &mut Bus) -> Option<u32> {
    // The emulator counts cycles in 32 bits, and adds to them.
    const LONGEST: u32 = 1 << 30;
    let mut read = |address| bus.read32(address, 0);
    let mut waits = Vec::new();
    for (base, tick) in [(TIMER0_BASE, ticks::DOMAIN_TIMER0), (TIMER1_BASE, ticks::DOMAIN_TIMER1)] {
        let period = read(TICKS_BASE + tick as u32 * ticks::DOMAIN_STRIDE + ticks::CYCLES_OFFSET);
        let (armed, now) = (read(base + timer::ARMED_OFFSET), read(base + timer::TIMERAWL_OFFSET));
        for alarm in (0..4).filter(|alarm| armed >> alarm & 1 != 0) {
            let ticks = read(base + timer::ALARM0_OFFSET + 4 * alarm).wrapping_sub(now);
            waits.push(ticks.saturating_mul(period).clamp(1, LONGEST));
        }
    }
    waits.into_iter().min()
}
