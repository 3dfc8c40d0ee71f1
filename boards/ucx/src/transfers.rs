//! The kernel's DMA engine. A put is posted, and a get from a window reads this rank's view of it.
//! Only a get from a buffer on offer asks the peer, and the kernel sets that aside rather than wait.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::slice;

use moc_hal::{Channel, Direction, Dma, DmaLimits, DmaState, Transfer};

use crate::fetch::Fetch;
use crate::lock::lock;
use crate::node::{Node, masked};
use crate::outbox::LONGEST;
use crate::record::{Kind, Record};

/// A peer's window starts at address 0, and its address space here.
pub(crate) const FAR: usize = 1 << (usize::BITS - 1);

/// Transfers to and from peers.
pub struct Transfers {
    node: &'static Node,
    bounce: *mut [u8],
    states: [Cell<DmaState>; 2],
    /// The number of the last fetch.
    serial: Cell<u32>,
    /// The one on the bulk channel, and those that are set aside, by their owners.
    current: Cell<Option<Box<Fetch>>>,
    aside: RefCell<BTreeMap<usize, Box<Fetch>>>,
    /// The number of the fetch that works the network for all, since the kernel polls them in turn.
    watcher: Cell<Option<u32>>,
}

impl Transfers {
    pub(crate) fn new(node: &'static Node) -> Self {
        let words = vec![0u32; LONGEST / 4].leak().as_mut_ptr();
        let bounce = std::ptr::slice_from_raw_parts_mut(words.cast(), LONGEST);
        let states = [const { Cell::new(DmaState::Done) }; 2];
        let (current, aside, watcher) = Default::default();
        Self { node, bounce, states, serial: 0.into(), current, aside, watcher }
    }

    /// # Safety
    ///
    /// As for [`Dma::start`].
    unsafe fn reach_window(&self, transfer: Transfer) -> Option<()> {
        let Transfer { direction, peer, remote, local, len } = transfer;
        masked(|_| {
            let view = lock(&self.node.memory.views[peer]);
            let far = view.bytes.get(remote..)?.get(..len).filter(|_| !view.is_lost)?;
            if direction == Direction::Get {
                // SAFETY: the caller has `len` bytes at `local`, which are no part of a view.
                unsafe { local.copy_from_nonoverlapping(far.as_ptr(), len) };
            }
            Some(())
        })?;
        if direction == Direction::Put {
            // SAFETY: the caller has `len` bytes at `local`, and leaves them alone.
            let bytes = unsafe { slice::from_raw_parts(local, len) };
            self.node.post(Record { kind: Kind::Put, to: peer as u8, offset: remote, bytes });
        }
        Some(())
    }

    /// # Safety
    ///
    /// As for [`Dma::start`].
    unsafe fn fetch(&self, transfer: Transfer) {
        let serial = self.serial.get().wrapping_add(1);
        self.serial.set(serial);
        let transfer = Transfer { remote: transfer.remote - FAR, ..transfer };
        // SAFETY: the caller leaves the near end alone until the transfer ends, and `poll` and
        // `stop` drop the fetch as the transfer ends.
        self.current.set(Some(Box::new(unsafe { Fetch::start(self.node, serial, transfer) })));
    }

    fn follow_fetch(&self) -> DmaState {
        let Some(mut fetch) = self.current.take() else { return DmaState::Failed };
        let serial = Some(fetch.ticket.serial);
        // A future may never be polled again.
        if self.watcher.get().is_none() && !fetch.has_let_go() {
            self.watcher.set(serial);
        }
        let state = fetch.poll(self.watcher.get() == serial);
        if state == DmaState::Busy {
            self.current.set(Some(fetch));
        } else {
            self.relieve(&fetch);
        }
        state
    }

    /// Leaves the watch to the next fetch that is polled.
    fn relieve(&self, fetch: &Fetch) {
        self.watcher.set(self.watcher.get().filter(|serial| *serial != fetch.ticket.serial));
    }
}

// SAFETY: a fetch writes nothing once it is dropped, and any other transfer is done with its
// near end when `start` returns. A put lands later, but in order with all this rank's writes for that
// peer, and the kernel reads none of them back. The bounce buffer is leaked for this value alone.
unsafe impl Dma for Transfers {
    #[inline(always)]
    fn limits(&self) -> DmaLimits {
        DmaLimits { align: 1, longest: 4 << 20, get_above: 0, put_above: 0 }
    }

    #[inline(always)]
    fn bounce(&self) -> *mut [u8] {
        self.bounce
    }

    #[inline(always)]
    fn reaches(&self, _: *const u8, _: usize) -> bool {
        true
    }

    unsafe fn start(&self, channel: Channel, transfer: Transfer) {
        let is_far = transfer.remote >= FAR && transfer.direction == Direction::Get;
        // SAFETY: the caller keeps both ends valid, and leaves the near one alone, until the transfer ends.
        let state = unsafe {
            if is_far && channel == Channel::Bulk {
                self.fetch(transfer);
                DmaState::Busy
            } else {
                self.reach_window(transfer).map_or(DmaState::Failed, |()| DmaState::Done)
            }
        };
        self.states[channel as usize].set(state);
    }

    #[inline]
    unsafe fn poll(&self, channel: Channel) -> DmaState {
        let state = &self.states[channel as usize];
        if state.get() == DmaState::Busy {
            state.set(self.follow_fetch());
        }
        state.get()
    }

    unsafe fn set_aside(&self, owner: usize, lets_go: bool) -> bool {
        let Some(mut fetch) = self.current.take() else { return false };
        if lets_go {
            if !fetch.let_go() {
                self.current.set(Some(fetch));
                return false;
            }
            self.relieve(&fetch);
        }
        self.aside.borrow_mut().insert(owner, fetch);
        true
    }

    #[inline]
    unsafe fn take_up(&self, owner: usize) -> Option<usize> {
        let fetch = self.aside.borrow_mut().remove(&owner)?;
        let len = fetch.into.len;
        self.current.set(Some(fetch));
        self.states[Channel::Bulk as usize].set(DmaState::Busy);
        Some(len)
    }

    unsafe fn stop(&self, channel: Channel) {
        self.states[channel as usize].set(DmaState::Failed);
        if channel == Channel::Bulk
            && let Some(fetch) = self.current.take()
        {
            self.relieve(&fetch);
        }
    }
}
