//! The kernel's port.

use std::marker::PhantomData;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::task::Waker;
use std::thread::{self, ThreadId};
use std::time::Duration;

use moc_hal::{Clock, Deadline, Doorbell, Hal, Mask, NoDma, Reach, Region};
use rustix::time::{ClockId, clock_gettime};

use crate::bell::Bell;
use crate::mapping::Mapping;

const NANOS_PER_SECOND: u32 = 1_000_000_000;

/// This process's view of the chip. It stays on the thread that started the kernel.
///
/// Its descriptor is for `poll`: it is readable from a ring until [`clear_ring`](Self::clear_ring),
/// or until a blocking call sleeps.
#[derive(Debug)]
pub struct Port {
    rank: usize,
    ranks: usize,
    memory: Mapping,
    window_len: usize,
    bell: Arc<Bell>,
    mask: fn(&mut dyn FnMut()),
    thread: ThreadId,
    not_send: PhantomData<*const ()>,
}

impl Port {
    /// `memory` is cut into windows as [`SharedRam`](moc_hal::SharedRam) cuts its block.
    ///
    /// # Safety
    ///
    /// Only the ranks' kernels use `memory`, and no other live kernel is this rank. `mask` calls
    /// its argument with every signal held off whose handler uses the kernel.
    #[doc(hidden)]
    pub unsafe fn new(
        memory: Mapping,
        [rank, ranks]: [usize; 2],
        bell: Arc<Bell>,
        mask: fn(&mut dyn FnMut()),
    ) -> Self {
        let window_len = moc_hal::window_len(memory.bytes().len(), ranks);
        let thread = thread::current().id();
        Self { rank, ranks, memory, window_len, bell, mask, thread, not_send: PhantomData }
    }

    /// Makes the descriptor unreadable until the next ring. Look for messages after this, not before.
    ///
    /// An event loop sleeps only after a round that found nothing to do:
    ///
    /// ```no_run
    /// use moc_kernel::{Any, Deadline, Standard};
    /// use rustix::event::{PollFd, PollFlags, poll};
    ///
    /// # fn serve(world: moc_linux::World<Standard<2>>) -> Result<(), Box<dyn std::error::Error>> {
    /// let (port, mut buffer) = (world.kernel().hal(), [0u8; 64]);
    /// loop {
    ///     port.clear_ring();
    ///     if world.try_probe(Any, Any)?.is_some() {
    ///         world.receive(Any, Any, &mut buffer, Deadline::NEVER)?;
    ///     } else if !world.kernel().progress() {
    ///         poll(&mut [PollFd::new(port, PollFlags::IN), /* others */], None)?;
    ///     }
    /// }
    /// # }
    /// ```
    pub fn clear_ring(&self) {
        self.bell.clear();
    }
}

impl AsFd for Port {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}

// SAFETY: the fields never change, the mapping lasts as long as they do, and `new` was promised
// the rest. It lends no memory, so a process may end without voiding its incarnation. The trait's
// own loads, stores and copies touch only aligned words, as device memory requires.
unsafe impl Hal for Port {
    type Dma = NoDma;

    #[inline(always)]
    fn rank(&self) -> usize {
        self.rank
    }

    #[inline(always)]
    fn ranks(&self) -> usize {
        self.ranks
    }

    #[inline(always)]
    fn window(&self, owner: usize) -> Region {
        let (first, len) = (self.memory.bytes().cast::<u8>() as usize, self.window_len);
        Region { base: first + owner * len, len, reach: Reach::CPU }
    }

    #[inline(always)]
    fn window_spacing(&self) -> u32 {
        self.window_len as u32
    }
}

// SAFETY: it runs only on the kernel's thread, where `new` was promised that `mask` holds off all else.
unsafe impl Mask for Port {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        assert!(thread::current().id() == self.thread, "a kernel was used from another thread");
        let (mut run, mut result) = (Some(run), None);
        (self.mask)(&mut || result = run.take().map(|run| run()));
        result.expect("the mask calls its argument once")
    }
}

impl Doorbell for Port {
    fn ring(&self, peer: usize) {
        if peer == self.rank { self.bell.ring_own() } else { self.bell.ring_peer(peer) }
    }

    fn sleep(&self, deadline: Deadline) {
        self.bell.sleep(deadline.ticks_left(self.now()).map(Duration::from_nanos));
    }

    fn register_waker(&self, waker: &Waker) {
        self.bell.register(waker);
    }
}

impl Clock for Port {
    fn now(&self) -> u64 {
        let time = clock_gettime(ClockId::Monotonic);
        time.tv_sec as u64 * u64::from(NANOS_PER_SECOND) + time.tv_nsec as u64
    }

    fn ticks_per_second(&self) -> u32 {
        NANOS_PER_SECOND
    }
}
