//! Rank 0's control of the other ranks.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use moc_board::report::{self, Kind};
use moc_board::{Board, given};
use moc_hal::{CoreError, Program, Slot};

use crate::board::Current;
use crate::mask::masked;

/// A bit for each rank that this boot has stopped. It changes under the mask.
static PARKED: AtomicU32 = AtomicU32::new(0);

/// The board's [`moc_hal::Cores`]. Rank 0 controls all the others, but not on `sifive-u` or under
/// `mpiexec`.
///
/// A rank whose program has ended can be started like a parked one. Only a run that lists
/// `images` can load any.
///
/// | board | a core is stopped by | a loaded program |
/// |---|---|---|
/// | `rp2040` | its reset | runs from the last 64 KiB of its RAM, and has 68 KiB for the rest |
/// | `rp2350` | its reset | runs from the last 128 KiB of its RAM, and has 132 KiB for the rest |
/// | `an521` | an interrupt from the second mailbox | replaces the one in its code memory |
/// | `linux-an521` | QEMU's monitor | runs from a second 2 MiB of code memory |
/// | `virt-rv32` | an external interrupt | replaces the one in its RAM, so with `images` only rank 0's code is read-only |
/// | `host`, `ucx` | a signal | is an executable, which the same process runs |
/// | `sim` | its reset | has to be one of the run's own `images` |
///
/// QEMU cannot reset one core of `an521` or `virt-rv32`, so a core there that hangs with interrupts
/// masked is `Unresponsive` after 2 s.
#[derive(Clone, Copy, Debug)]
pub struct Cores;

fn set_parked(rank: usize, is_parked: bool) {
    masked(|| {
        PARKED.store(PARKED.load(Relaxed) & !(1 << rank) | u32::from(is_parked) << rank, Relaxed)
    });
}

impl Cores {
    fn parked(&self, rank: usize) -> Result<Slot, CoreError> {
        let slot = moc_hal::Cores::slot(self, rank).ok_or(CoreError::NotControlled)?;
        if PARKED.load(Relaxed) >> rank & 1 != 0 { Ok(slot) } else { Err(CoreError::Running) }
    }
}

impl moc_hal::Cores for Cores {
    fn slot(&self, rank: usize) -> Option<Slot> {
        let is_controlled = Current::rank() == 0 && (1..Current::ranks()).contains(&rank);
        let memory = is_controlled.then(|| Current::program_memory(rank))??;
        Some(match Current::images() {
            Some(_) => Slot { board: Current::NAME, layout: given::window() as u32, memory },
            None => Slot { board: Current::NAME, layout: 0, memory: 0..0 },
        })
    }

    fn stop(&self, rank: usize) -> Result<(), CoreError> {
        self.slot(rank).ok_or(CoreError::NotControlled)?;
        Current::stop_core(rank)?;
        set_parked(rank, true);
        report::encode(rank, Kind::Stopped, &[], Current::report);
        Ok(())
    }

    fn request_stop(&self, rank: usize, is_wanted: bool) {
        self.slot(rank).inspect(|_| Current::request_stop(rank, is_wanted));
    }

    fn is_stopping(&self, rank: usize) -> bool {
        self.slot(rank).is_some() && Current::is_stopping(rank)
    }

    unsafe fn load(&self, rank: usize, address: u32, bytes: &[u8]) -> Result<(), CoreError> {
        let memory = self.parked(rank)?.memory;
        if !memory.contains(&address) || bytes.len() > (memory.end - address) as usize {
            return Err(CoreError::Unwritable);
        }
        // SAFETY: both have just been checked.
        unsafe { Current::load_core(rank, address, bytes) }
    }

    unsafe fn start(&self, rank: usize, program: Option<Program>) -> Result<(), CoreError> {
        self.parked(rank)?;
        // The tool has to know whose logs are coming.
        let checksum = program.map(|program| program.checksum.to_le_bytes());
        report::encode(
            rank,
            Kind::Started,
            checksum.as_ref().map_or(&[], |it| it),
            Current::report,
        );
        // SAFETY: it is parked, and the caller vouches for the entry.
        let started = unsafe { Current::start_core(rank, program.map(|program| program.entry)) };
        started
            .inspect(|()| set_parked(rank, false))
            .inspect_err(|_| report::encode(rank, Kind::Stopped, &[], Current::report))
    }
}
