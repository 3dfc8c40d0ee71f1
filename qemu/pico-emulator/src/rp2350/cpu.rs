//! One Cortex-M33, mended where the emulator's differs from the chip's.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, mem};

use rp2350_emu::{Bus, CortexM33};

use super::instruction::Instruction;
use crate::semihosting::{Debugger, Memory};

const HARD_FAULT: u16 = 3;
const STACK_OVERFLOW: u32 = 1 << 20;

pub(super) struct Cpu {
    core: CortexM33,
    /// The cycles that its last instruction has yet to take.
    stalled: u64,
    /// The word of its last exclusive load.
    reserved: Option<u32>,
}

impl Cpu {
    /// Core `number`, fresh from reset and halted.
    pub(super) fn new(number: u8, bus: &Bus) -> Self {
        let mut core = CortexM33::new(number, Arc::clone(&bus.atomics));
        core.halt();
        bus.atomics.clear_wfe_waiting(number.into());
        Self { core, stalled: 0, reserved: None }
    }

    /// Starts a program, as the boot ROM does.
    pub(super) fn enter(&mut self, [vectors, stack, entry]: [u32; 3]) {
        self.core.ppb.vtor = vectors;
        self.core.regs.set_sp(stack);
        self.core.regs.set_pc(entry & !1);
        self.core.wake();
    }

    pub(super) fn is_awake(&self) -> bool {
        !self.core.is_halted() && !self.core.is_wfe_waiting()
    }

    /// Lets a cycle pass, and says whether an instruction starts in it.
    pub(super) fn is_due(&mut self) -> bool {
        self.stalled = self.stalled.saturating_sub(1);
        self.stalled == 0 && self.is_awake()
    }

    /// Runs one instruction. Gives the status if it told the debugger to exit.
    pub(super) fn step(
        &mut self,
        bus: &mut Bus,
        debugger: Option<&mut Debugger<'_>>,
    ) -> io::Result<Option<u8>> {
        let (pc, began) = (self.core.regs.pc(), self.core.cycles());
        self.execute(bus);
        self.stalled = self.core.cycles() - began;
        // The emulator halts after a breakpoint, as it does after `wfi`.
        if self.core.is_halted() && bus.is_call(pc) {
            self.core.wake();
            self.core.regs.set_pc(pc);
            match debugger {
                Some(debugger) => return debugger.serve(bus, &mut self.core.regs.r),
                None => _ = self.core.test_enter_exception(HARD_FAULT, bus),
            }
        }
        self.check_stack(bus);
        Ok(None)
    }

    fn execute(&mut self, bus: &mut Bus) {
        let (registers, it_state) = (&self.core.regs, self.core.it_state());
        let (pc, word) = (registers.pc(), bus.word(registers.pc()));
        let next = Instruction(word as u16, (word >> 16) as u16);
        let unordered = next.unordered();
        self.reserved = unordered.unwrap_or(next).reserves(&registers.r).or(self.reserved);
        if let Some(unordered) = unordered {
            return self.run_instead(unordered, pc + 4, bus);
        }
        // After a return from an exception, the emulator would apply the end of the handler's
        // `it` block to the interrupted code and its flags. So that block is ended first.
        if it_state != 0 && next.may_return() && registers.condition_passed(it_state >> 4) {
            self.run_instead(Instruction::NOTHING, pc, bus);
        }
        self.core.step(bus);
    }

    /// Runs a long `instruction` that is not in the program, which then goes on at `next`.
    fn run_instead(&mut self, Instruction(first, second): Instruction, next: u32, bus: &mut Bus) {
        /// RAM that only the emulator has.
        const SPARE: u32 = 0xefff_f000;
        bus.boot_ram_write32(SPARE, u32::from(second) << 16 | u32::from(first));
        self.core.regs.set_pc(SPARE);
        // A handler would return to the wrong place.
        let primask = mem::replace(&mut self.core.regs.primask, 1);
        self.core.step(bus);
        self.core.regs.primask = primask;
        if self.core.regs.pc() == SPARE + 4 {
            self.core.regs.set_pc(next);
        }
    }

    /// The emulator heeds the stack's limit only on entering an exception, and then takes no fault.
    fn check_stack(&mut self, bus: &mut Bus) {
        const FRAME: u32 = 32;
        let Self { core, .. } = self;
        let failed_to_enter = core.has_pending_fault() && core.ppb.cfsr & STACK_OVERFLOW != 0;
        let on_main_stack = !core.regs.active_sp_is_psp();
        if failed_to_enter || on_main_stack && core.regs.sp() < core.regs.msplim {
            // Only a halt drops the pending fault.
            core.halt();
            core.wake();
            core.ppb.cfsr |= STACK_OVERFLOW;
            // The handler starts with its stack at the limit, and with no floating-point frame.
            core.regs.control &= !(1 << 2);
            core.regs.set_sp(core.regs.msplim + FRAME);
            core.test_enter_exception(HARD_FAULT, bus);
        }
    }

    /// Has it decode anew whatever is at `address`.
    pub(super) fn forget_code(&mut self, address: u32) {
        self.core.invalidate_decode_cache_entries(&[address]);
    }

    /// Makes its exclusive store fail, if that is to the word that another has written at `address`.
    pub(super) fn lose_reservation(&mut self, address: u32, bus: &mut Bus) {
        if self.reserved.take_if(|word| *word == address & !3).is_some() {
            let (pc, Instruction(first, second)) =
                (self.core.regs.pc(), Instruction::DROP_RESERVATION);
            self.core.execute_one_wide_with_bus(first, second, bus);
            self.core.regs.set_pc(pc);
        }
    }

    /// Makes the raised lines pending, and wakes the core for any that is enabled. The emulator
    /// would let it sleep through one that was pending already, and through any in `wfe`.
    pub(super) fn take_interrupts(&mut self, bus: &Bus) {
        let (number, nvic) = (usize::from(self.core.id()), &self.core.ppb);
        let (raised, mut wakes) = (bus.atomics.take_irq_pending(number), false);
        for (word, raised) in [raised as u32, (raised >> 32) as u32].into_iter().enumerate() {
            // A line that stays raised is not pending again until its handler has returned.
            let fresh = raised & !nvic.nvic_iabr[word].load(Relaxed);
            let pending = nvic.nvic_ispr[word].load(Relaxed) | fresh;
            nvic.nvic_ispr[word].store(pending, Relaxed);
            wakes |= pending & nvic.nvic_iser[word].load(Relaxed) != 0;
        }
        if wakes {
            self.core.wake();
            if self.core.regs.primask == 0 {
                bus.atomics.clear_wfe_waiting(number);
            }
        }
    }
}
