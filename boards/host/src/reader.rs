//! `process_vm_readv` as a DMA engine.

use std::cell::Cell;
use std::io;
use std::sync::atomic::Ordering;

use moc_hal::{Channel, Direction, Dma, DmaLimits, DmaState, Transfer};

use crate::bell::Seats;

/// Copies from a peer's address space. A transfer has ended by the time that it has started.
#[derive(Debug)]
pub struct Reader {
    seats: &'static Seats,
    states: [Cell<DmaState>; 2],
    forbidden: Cell<bool>,
}

impl Reader {
    pub(crate) fn new(seats: &'static Seats) -> Self {
        let states = [DmaState::Done, DmaState::Done].map(Cell::new);
        Self { seats, states, forbidden: crate::is_refused("process_vm_readv").into() }
    }

    /// # Safety
    ///
    /// The near end is valid for writes.
    unsafe fn get(&self, transfer: Transfer) -> bool {
        let process = self.seats[transfer.peer].process.load(Ordering::Acquire);
        let local = libc::iovec { iov_base: transfer.local.cast(), iov_len: transfer.len };
        let remote = libc::iovec { iov_base: transfer.remote as *mut _, iov_len: transfer.len };
        // SAFETY: the caller's promise; the system checks the far end.
        let copied = unsafe { libc::process_vm_readv(process, &local, 1, &remote, 1, 0) };
        if copied < 0 && io::Error::last_os_error().raw_os_error() == Some(libc::ENOSYS) {
            self.forbidden.set(true);
        }
        copied == transfer.len as isize
    }
}

// SAFETY: the system call touches only the two ends, and is over when `start` returns.
unsafe impl Dma for Reader {
    #[inline]
    fn limits(&self) -> DmaLimits {
        // Windows are always copied by the CPU: a system call never beats that.
        DmaLimits { align: 1, longest: 16 << 20, get_above: usize::MAX, put_above: usize::MAX }
    }

    #[inline]
    fn bounce(&self) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(std::ptr::dangling_mut::<u64>().cast(), 0)
    }

    #[inline]
    fn reaches(&self, _local: *const u8, _len: usize) -> bool {
        true
    }

    #[inline]
    unsafe fn start(&self, channel: Channel, transfer: Transfer) {
        let allowed = transfer.direction == Direction::Get && !self.forbidden.get();
        // SAFETY: the caller keeps the near end valid.
        let done = allowed && unsafe { self.get(transfer) };
        self.states[channel as usize].set(if done { DmaState::Done } else { DmaState::Failed });
    }

    #[inline]
    fn poll(&self, channel: Channel) -> DmaState {
        self.states[channel as usize].get()
    }

    #[inline]
    fn stop(&self, _channel: Channel) {}
}
