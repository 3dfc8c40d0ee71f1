//! `process_vm_readv` and its twin as a DMA engine. The kernel asks for chunks when a transfer fails.

use std::cell::Cell;
use std::io;
use std::sync::atomic::Ordering;

use moc_hal::{Channel, Dma, DmaLimits, DmaState, MAX_RANKS, Transfer};

use crate::mailbox::Mailboxes;
use crate::system;

/// Copies from and to a peer's address space. A transfer has ended by the time that it has started.
#[derive(Debug)]
pub struct Reader {
    mailboxes: &'static Mailboxes,
    states: [Cell<DmaState>; 2],
    /// The system has no such call.
    forbidden: Cell<bool>,
    /// For each peer, the boot that may not be read or has ended. The next may differ.
    closed: [Cell<Option<u32>>; MAX_RANKS],
}

impl Reader {
    pub(crate) fn new(mailboxes: &'static Mailboxes) -> Self {
        let states = [DmaState::Done, DmaState::Done].map(Cell::new);
        let forbidden = system::is_refused("process_vm_readv").into();
        Self { mailboxes, states, forbidden, closed: Default::default() }
    }

    /// Whether `read`, which takes the process of `peer`, copied `len` bytes. It is not called
    /// again after a refusal that will last.
    fn get(&self, peer: usize, len: usize, read: impl FnOnce(i32) -> io::Result<usize>) -> bool {
        let (mailbox, closed) = (&self.mailboxes[peer], &self.closed[peer]);
        let process = mailbox.process.load(Ordering::Acquire);
        let boot = Some(mailbox.boots.load(Ordering::Relaxed));
        if self.forbidden.get() || closed.get() == boot {
            return false;
        }
        match read(process).map_err(|error| error.kind()) {
            Ok(copied) => return copied == len,
            Err(io::ErrorKind::Unsupported) => self.forbidden.set(true),
            Err(io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound) => closed.set(boot),
            // A bad address or a want of memory says nothing of the next message.
            Err(_) => {}
        }
        false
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
        // SAFETY: the caller keeps the near end valid.
        let copy = |process| unsafe { system::copy_with(process, transfer) };
        let done = self.get(transfer.peer, transfer.len, copy);
        self.states[channel as usize].set(if done { DmaState::Done } else { DmaState::Failed });
    }

    #[inline]
    unsafe fn poll(&self, channel: Channel) -> DmaState {
        self.states[channel as usize].get()
    }

    #[inline]
    unsafe fn stop(&self, _channel: Channel) {}
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use moc_hal::Direction;
    use rustix::io::Errno;

    use super::*;
    use crate::linux;

    /// A reader whose call has just failed for peer 1.
    fn after(errno: Errno) -> Reader {
        let reader = Reader::new(Box::leak(Box::default()));
        assert!(!reader.get(1, 8, |_| Err(errno.into())));
        reader
    }

    /// Whether it makes the call for peers 1 and 2.
    fn tries(reader: &Reader) -> [bool; 2] {
        [1, 2].map(|peer| {
            let mut called = false;
            let done = reader.get(peer, 8, |_| {
                called = true;
                Ok(8)
            });
            assert_eq!(done, called);
            called
        })
    }

    #[test]
    fn a_peer_that_may_not_be_read_is_not_tried_again_until_it_reboots() {
        for reader in [Errno::PERM, Errno::ACCESS].map(after) {
            assert_eq!([tries(&reader), tries(&reader)], [[false, true]; 2]);
            reader.mailboxes[1].boots.fetch_add(1, Ordering::Relaxed);
            assert_eq!(tries(&reader), [true, true]);
        }
    }

    #[test]
    fn a_call_that_the_system_lacks_is_not_tried_again_for_any_peer() {
        assert_eq!(tries(&after(Errno::NOSYS)), [false, false]);
    }

    #[test]
    fn a_passing_failure_or_a_short_copy_is_forgotten() {
        for reader in [Errno::FAULT, Errno::NOMEM, Errno::INTR].map(after) {
            assert!(!reader.get(1, 8, |_| Ok(4)));
            assert_eq!(tries(&reader), [true, true]);
        }
    }

    #[test]
    fn a_peer_whose_process_is_gone_is_not_tried_again() {
        let (reader, mut byte) = (Reader::new(Box::leak(Box::default())), 0);
        let transfer =
            Transfer { direction: Direction::Get, peer: 1, remote: 0, local: &mut byte, len: 1 };
        // SAFETY: the near end is `byte`. No process has so high a number.
        assert!(!reader.get(1, 1, |_| unsafe { linux::copy_with(i32::MAX, transfer) }));
        assert!(!tries(&reader)[0]);
    }
}
