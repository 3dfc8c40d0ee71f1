//! Three ranks that take turns on one thread, with doorbells, and a handler that comes when a test says.
#![allow(unsafe_code)]
#![allow(dead_code, reason = "each test file uses a part")]

use std::alloc::{Layout, alloc_zeroed};
use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::task::Waker;
use std::time::Duration;

use moc_hal::{Clock, Doorbell, Mask, RingHandler, SharedRam};
use moc_kernel::{Communicator, Deadline, Kernel, shared_bytes};
use moc_services::{Node, Receiver, Reserve, Sender, Services, WhenFull};

type Handler = Box<dyn FnOnce()>;

thread_local! {
    static NOW: Cell<u64> = const { Cell::new(0) };
    static IS_MASKED: Cell<bool> = const { Cell::new(false) };
    pub static OWN_RINGS: Cell<u32> = const { Cell::new(0) };
    /// A handler, and how often the mask is lifted before it runs.
    static INTERRUPT: RefCell<Option<(u32, Handler)>> = const { RefCell::new(None) };
    /// A handler that runs at the next ring outside a mask, which may be in the middle of the kernel.
    pub static AT_RING: Cell<Option<Handler>> = const { Cell::new(None) };
    /// Whether such a ring of rank 0 runs its doorbell's interrupt.
    pub static HAS_INTERRUPT: Cell<bool> = const { Cell::new(false) };
    static GREETER: Cell<Option<&'static dyn RingHandler>> = const { Cell::new(None) };
    static WAKERS: RefCell<[Vec<Waker>; 3]> = RefCell::default();
}

/// Runs `work`, with `handler` after so many masks, and says whether it came to that.
pub fn interrupted<R>(
    masks: u32,
    handler: impl FnOnce() + 'static,
    work: impl FnOnce() -> R,
) -> (R, bool) {
    INTERRUPT.set(Some((masks, Box::new(handler))));
    (work(), INTERRUPT.take().is_none())
}

/// A core on which a sleep takes one tick.
#[derive(Clone, Copy)]
pub struct Board(usize);

impl Clock for Board {
    fn now(&self) -> u64 {
        NOW.get()
    }

    fn ticks_per_second(&self) -> u32 {
        1000
    }
}

impl Doorbell for Board {
    fn ring(&self, peer: usize) {
        OWN_RINGS.set(OWN_RINGS.get() + u32::from(peer == self.0));
        WAKERS.with_borrow_mut(|wakers| wakers[peer].drain(..).for_each(Waker::wake));
        if !IS_MASKED.get() {
            AT_RING.take().into_iter().for_each(|handler| handler());
            GREETER.get().filter(|_| peer == 0 && HAS_INTERRUPT.get()).inspect(|it| it.rung());
        }
    }

    fn register_waker(&self, waker: &Waker) {
        WAKERS.with_borrow_mut(|wakers| wakers[self.0].push(waker.clone()));
    }

    fn on_ring(&self, handler: &'static dyn RingHandler) {
        if self.0 == 0 {
            GREETER.set(Some(handler));
        }
    }

    fn sleep(&self, _: Deadline) {
        NOW.set(NOW.get() + 1);
    }
}

// SAFETY: it stays on one thread, whose only handler runs outside `run`.
unsafe impl Mask for Board {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        let was_masked = IS_MASKED.replace(true);
        let result = run();
        IS_MASKED.set(was_masked);
        match INTERRUPT.take() {
            Some((0, handler)) if !was_masked => handler(),
            due => INTERRUPT.set(due.map(|(masks, it)| (masks - u32::from(!was_masked), it))),
        }
        result
    }
}

pub type World = Communicator<Services<3>, SharedRam<Board>>;

#[derive(Clone, Copy)]
pub struct Chip(*mut [u8]);

impl Chip {
    pub fn new() -> Self {
        let layout = Layout::from_size_align(shared_bytes::<Services<3>>(3), 64).unwrap();
        // SAFETY: its size is not 0.
        Self(std::ptr::slice_from_raw_parts_mut(unsafe { alloc_zeroed(layout) }, layout.size()))
    }

    /// Starts `rank`, or restarts it. Its last boot is not to be used again.
    pub fn boot(self, rank: u8) -> &'static World {
        // SAFETY: the block is leaked, and only the newest kernel of each rank uses it.
        let port = unsafe { SharedRam::new(self.0, rank, 3, Board(rank.into())) };
        Box::leak(Box::new(
            Kernel::start(Box::leak(Box::new(MaybeUninit::uninit())), port).unwrap(),
        ))
    }

    pub fn linked(self) -> [&'static World; 3] {
        let worlds = [0, 1, 2].map(|rank| self.boot(rank));
        link(&worlds);
        worlds
    }
}

/// Gives each the turns that a handshake takes, with no tagged call.
pub fn link(worlds: &[&World]) {
    worlds.iter().cycle().take(4 * worlds.len()).for_each(|world| Node::new(world).beat());
}

pub fn sender(world: &World, name: &str) -> Sender<u16> {
    Node::new(world).sender(name, Reserve(4), WhenFull::Wait).unwrap()
}

pub fn receiver(world: &World, name: &str) -> Receiver<u16> {
    Node::new(world).receiver(name).unwrap()
}

pub fn soon(world: &World) -> Deadline {
    world.kernel().after(Duration::from_millis(100))
}
