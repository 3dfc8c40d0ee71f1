//! Errors of the DMA engine of `sifive-u`.

use moc_hal::{Channel, Direction, Dma, DmaState, Hal, Transfer};
use moc_rt::World;

/// Has this rank's transfers fail: QEMU refuses reads and writes of different sizes.
fn spoil(rank: usize) {
    let next_config = 0x300_0004 + 0x1000 * (rank - 1);
    // SAFETY: it is a register of this rank's own channel, which then copies nothing.
    unsafe { (next_config as *mut u32).write_volatile(2 << 28 | 3 << 24) };
}

/// Copies a word within this rank's store.
fn copy(dma: &impl Dma, rank: usize) -> DmaState {
    let (from, mut to) = (7u32, 0u32);
    let (remote, local) = (&raw const from as usize, (&raw mut to).cast());
    let transfer = Transfer { direction: Direction::Get, peer: rank, remote, local, len: 4 };
    // SAFETY: the kernel leaves this channel idle between calls, and both words outlast `stop`.
    let state = unsafe {
        dma.start(Channel::Control, transfer);
        let state = dma.poll(Channel::Control);
        dma.stop(Channel::Control);
        state
    };
    // QEMU's transfers end at once.
    assert_ne!(state, DmaState::Busy);
    assert_eq!(to == from, state == DmaState::Done);
    state
}

pub fn a_failed_transfer_ends_and_the_next_one_works(world: &World) {
    let hal = world.kernel().hal();
    let Some(dma) = hal.dma() else { return };
    spoil(hal.rank());
    assert_eq!(copy(dma, hal.rank()), DmaState::Failed);
    assert_eq!(copy(dma, hal.rank()), DmaState::Done);
}

/// Each boot finds its channel working, and leaves it failed.
pub fn a_reboot_recovers_a_failed_channel(world: &World) {
    let hal = world.kernel().hal();
    let Some(dma) = hal.dma() else { return };
    assert_eq!(copy(dma, hal.rank()), DmaState::Done);
    spoil(hal.rank());
    assert_eq!(copy(dma, hal.rank()), DmaState::Failed);
}
