//! One core's control of the others.

use moc_hal::{CoreError, Cores, Hal, Program, Slot};

use crate::core::Core;
use crate::machine::{Machine, NEVER, State};

/// The ticks from a start to the core's first step.
const BOOT_TICKS: u64 = 100;

impl Core {
    /// What this core was last [loaded](Cores::load) with, or nothing. The simulator cannot run
    /// those bytes, so a test's program looks at them to know which it is.
    pub fn program(&self) -> Vec<u8> {
        self.machine().cores[self.rank].program.clone()
    }

    fn control(
        &self,
        rank: usize,
        act: impl FnOnce(&mut Machine) -> Result<(), CoreError>,
    ) -> Result<(), CoreError> {
        self.slot(rank).ok_or(CoreError::NotControlled)?;
        self.step(|machine| Ok(act(machine)))
    }

    fn control_parked(
        &self,
        rank: usize,
        act: impl FnOnce(&mut Machine) -> Result<(), CoreError>,
    ) -> Result<(), CoreError> {
        self.control(rank, |machine| match (machine.cores[rank].state, machine.cores[rank].until) {
            (State::Off, NEVER) => act(machine),
            _ => Err(CoreError::Running),
        })
    }
}

/// Any core controls any other, whatever that is doing.
impl Cores for Core {
    fn slot(&self, rank: usize) -> Option<Slot> {
        (rank != self.rank && rank < self.ranks()).then_some(Slot {
            board: "sim",
            layout: 0,
            memory: 0..1 << 20,
        })
    }

    fn stop(&self, rank: usize) -> Result<(), CoreError> {
        self.control(rank, |machine| {
            machine.park(rank);
            Ok(())
        })
    }

    unsafe fn load(&self, rank: usize, address: u32, bytes: &[u8]) -> Result<(), CoreError> {
        self.control_parked(rank, |machine| {
            let core = &mut machine.cores[rank];
            core.program.resize(address as usize, 0);
            core.program.extend(bytes);
            core.has_program = false;
            Ok(())
        })
    }

    unsafe fn start(&self, rank: usize, program: Option<Program>) -> Result<(), CoreError> {
        self.control_parked(rank, |machine| {
            machine.cores[rank].has_program |= program.is_some();
            if !machine.cores[rank].has_program {
                return Err(CoreError::NoProgram);
            }
            machine.enter(rank, State::Off, BOOT_TICKS);
            Ok(())
        })
    }
}
