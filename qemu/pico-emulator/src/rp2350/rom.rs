//! Core 1's reset, and its wait in the boot ROM. The emulator has neither.

use rp2350_emu::Bus;
use rp2350_emu::peripherals::psm::PSM_BASE;

use super::cpu::Cpu;

const FRCE_OFF: u32 = PSM_BASE + 4;
const PROC1: u32 = 1 << 24;

const FIFO_ST: u32 = 0xd000_0050;
const FIFO_WR: u32 = 0xd000_0054;
const FIFO_RD: u32 = 0xd000_0058;
const HAS_WORD: u32 = 1;

/// Where core 1 is.
#[derive(Default)]
pub(super) enum Core1Rom {
    #[default]
    InReset,
    /// It echoes core 0's words, and these were the last six.
    Listening([Option<u32>; 6]),
    /// It runs a program.
    Left,
}

impl Core1Rom {
    /// Answers whatever core 0 has just done.
    pub(super) fn follow(&mut self, bus: &mut Bus, core1: &mut Cpu) {
        let is_held = bus.read32(FRCE_OFF, 0) & PROC1 != 0;
        match self {
            Self::InReset if is_held => {}
            _ if is_held => (*core1, *self) = (Cpu::new(1, bus), Self::InReset),
            Self::InReset => {
                while receive(bus).is_some() {}
                bus.write32(FIFO_WR, 0, 1);
                *self = Self::Listening([None; 6]);
            }
            Self::Listening(words) => {
                let Some(word) = receive(bus) else { return };
                bus.write32(FIFO_WR, word, 1);
                words.rotate_left(1);
                words[5] = Some(word);
                if let [Some(0), Some(0), Some(1), Some(vectors), Some(stack), Some(entry)] = *words
                {
                    core1.enter([vectors, stack, entry]);
                    *self = Self::Left;
                }
            }
            Self::Left => {}
        }
    }
}

fn receive(bus: &mut Bus) -> Option<u32> {
    (bus.read32(FIFO_ST, 1) & HAS_WORD != 0).then(|| bus.read32(FIFO_RD, 1))
}
