//! Two of MOC's kernels on one hart, and the ways to move a message between them.

use core::mem::MaybeUninit;

use moc_hal::Hal;
use moc_kernel::{Communicator, Config, Deadline, Kernel, Rank, Tag};

use crate::{Ends, clear_doorbell};

pub const TAG: Tag = Tag::new(1);
pub const NEVER: Deadline = Deadline::NEVER;

/// Starts a kernel.
///
/// # Safety
///
/// Nothing else uses `storage`.
pub unsafe fn start<C: Config, H: Hal>(storage: *mut MaybeUninit<Kernel<C, H>>, hal: H) -> Communicator<C, H> {
    // SAFETY: the caller's promise.
    Kernel::start(unsafe { &mut *storage }, hal).expect("the windows fit")
}

pub struct Pair<'a, C: Config, H: Hal + 'static> {
    pub sender: &'a Communicator<C, H>,
    pub receiver: &'a Communicator<C, H>,
    pub to: Rank,
    pub from: Rank,
}

impl<'a, C: Config, H: Hal> Pair<'a, C, H> {
    /// Lets the two finish their handshake.
    pub fn new(sender: &'a Communicator<C, H>, receiver: &'a Communicator<C, H>) -> Self {
        while sender.kernel().progress() | receiver.kernel().progress() {}
        Self { sender, receiver, to: receiver.rank(), from: sender.rank() }
    }

    /// A message that waits for its receiver: non-blocking send, receive, wait.
    pub fn waiting(&mut self, data: &[u8], into: &mut [u8]) -> usize {
        #[inline(never)]
        fn receive<C: Config, H: Hal>(pair: &Pair<'_, C, H>, into: &mut [u8]) -> usize {
            pair.take(into)
        }
        let moved = self.sender.scope(NEVER, |scope| {
            let send = scope.send(self.to, TAG, data)?;
            let len = receive(self, into);
            send.wait(NEVER)?;
            Ok(len)
        });
        moved.unwrap_or(0)
    }

    #[inline(always)]
    fn take(&self, into: &mut [u8]) -> usize {
        clear_doorbell();
        self.receiver.receive(self.from, TAG, into, NEVER).map_or(0, |status| status.len)
    }
}

/// An error shows as a message that did not arrive.
impl<C: Config, H: Hal> Ends for Pair<'_, C, H> {
    #[inline(always)]
    fn send(&mut self, data: &[u8]) {
        let _ = self.sender.send(self.to, TAG, data, NEVER);
    }

    #[inline(always)]
    fn receive(&mut self, into: &mut [u8]) -> usize {
        self.take(into)
    }
}
