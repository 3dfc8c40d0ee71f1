//! Kernels over one block of RAM. While one sleeps, the others make progress and the clock ticks.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ptr;
use std::rc::Rc;
use std::task::Waker;

pub use embassy_futures::poll_once;
use moc_hal::{Clock, Doorbell, MAX_RANKS, Mask, SharedRam};
use moc_kernel::{Communicator, Config, Deadline, Kernel, Rank, Request, StartError, Tag};

pub const FIRST: Rank = Rank::new(0);
pub const SECOND: Rank = Rank::new(1);
pub const TAG: Tag = Tag::new(1);
pub const OTHER: Tag = Tag::new(2);
pub const NEVER: Deadline = Deadline::NEVER;
/// It has passed, so a call looks once and lets no other rank run.
pub const NOW: Deadline = Deadline::at(0);

pub type World<C, const TASKS: bool = false> = Communicator<C, SharedRam<Port<TASKS>>>;

/// Where a raw request lies.
pub type Place<C, const TASKS: bool = false> =
    &'static moc_kernel::raw::Pinned<'static, C, SharedRam<Port<TASKS>>>;

pub fn place<C: Config, const TASKS: bool>() -> Place<C, TASKS> {
    Box::leak(Box::default())
}

/// What the ranks share.
#[derive(Default)]
struct Common {
    ticks: Cell<u64>,
    kernels: RefCell<Vec<(u8, Progress)>>,
    tasks: RefCell<VecDeque<Box<dyn FnOnce()>>>,
    rings: [Cell<usize>; MAX_RANKS],
    wakers: [RefCell<Vec<Waker>>; MAX_RANKS],
    after_reply: Cell<Option<Box<dyn FnOnce()>>>,
    at_ring: Cell<Option<RingHook>>,
}

type Progress = Box<dyn Fn() -> bool>;
type RingHook = Box<dyn FnMut(usize)>;

/// With `TASKS`, a sleep may run code that calls the sleeping kernel.
pub struct Port<const TASKS: bool = false> {
    rank: u8,
    common: Rc<Common>,
}

impl<const TASKS: bool> Doorbell for Port<TASKS> {
    const SWITCHES_TASKS: bool = TASKS;

    fn ring(&self, peer: usize) {
        self.common.rings[peer].update(|count| count + 1);
        self.common.wakers[peer].take().into_iter().for_each(Waker::wake);
        if let Some(mut hook) = self.common.at_ring.take() {
            hook(peer);
            self.common.at_ring.set(Some(hook));
        }
    }

    fn register_waker(&self, waker: &Waker) {
        self.common.wakers[usize::from(self.rank)].borrow_mut().push(waker.clone());
    }

    fn may_sleep(&self, _peer: usize) -> bool {
        self.common.after_reply.take().into_iter().for_each(|run| run());
        true
    }

    fn sleep(&self, _deadline: Deadline) {
        assert!(self.now() < 100_000, "rank {} would wait for ever", self.rank);
        self.common.ticks.set(self.now() + 1);
        let task = self.common.tasks.borrow_mut().pop_front();
        if let Some(task) = task {
            return task();
        }
        for (rank, progress) in self.common.kernels.borrow().iter() {
            _ = *rank != self.rank && progress();
        }
    }
}

// SAFETY: the tests keep a rig's ports to one thread, which nothing interrupts.
unsafe impl<const TASKS: bool> Mask for Port<TASKS> {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        run()
    }
}

impl<const TASKS: bool> Clock for Port<TASKS> {
    fn now(&self) -> u64 {
        self.common.ticks.get()
    }

    fn ticks_per_second(&self) -> u32 {
        1000
    }
}

impl<const TASKS: bool> Port<TASKS> {
    /// Has the next sleep run `task` in place of the other ranks.
    pub fn in_next_sleep(&self, task: impl FnOnce() + 'static) {
        self.common.tasks.borrow_mut().push_back(Box::new(task));
    }

    /// Runs `other` between the next store of a reply and the load of the peer's want.
    pub fn after_next_reply(&self, other: impl FnOnce() + 'static) {
        self.common.after_reply.set(Some(Box::new(other)));
    }

    /// Runs `hook` with the rank that is rung, at each ring from now on.
    pub fn at_each_ring(&self, hook: impl FnMut(usize) + 'static) {
        self.common.at_ring.set(Some(Box::new(hook)));
    }

    /// How often this rank has been rung.
    pub fn rings(&self) -> usize {
        self.common.rings[usize::from(self.rank)].get()
    }
}

pub struct Rig {
    pub shared: *mut [u8],
    pub ranks: u8,
    /// Where peers fetch from directly. Messages from elsewhere go in chunks.
    pub lendable: *const [u8],
    common: Rc<Common>,
}

impl Rig {
    /// Shared memory of just the size that `C` asks for, which starts as noise.
    pub fn new<C: Config>(ranks: u8) -> Self {
        let len = moc_kernel::shared_bytes::<C>(ranks.into());
        let noise: Vec<u8> = (0..len + C::LINE).map(|at| (at * 151 + at / 7) as u8).collect();
        let noise = noise.leak();
        let skip = noise.as_ptr().align_offset(C::LINE);
        let shared = ptr::from_mut(&mut noise[skip..][..len]);
        Self { shared, ranks, lendable: &[], common: Rc::default() }
    }

    /// Starts `rank`, in place of any earlier kernel of that rank, which must not be used again.
    pub fn start<C: Config>(&self, rank: u8) -> Result<&'static World<C>, StartError> {
        self.start_with(rank)
    }

    pub fn start_with<C: Config, const TASKS: bool>(
        &self,
        rank: u8,
    ) -> Result<&'static World<C, TASKS>, StartError> {
        self.common.kernels.borrow_mut().retain(|(known, _)| *known != rank);
        let port = Port { rank, common: Rc::clone(&self.common) };
        // SAFETY: the memories are never freed, only the rank's latest kernel runs, and its port
        // calls a kernel only in a sleep.
        let hal =
            unsafe { SharedRam::new(self.shared, rank, self.ranks, port).lending(self.lendable) };
        let world = &*Box::leak(Box::new(Kernel::start(Box::leak(Box::new_uninit()), hal)?));
        self.common.kernels.borrow_mut().push((rank, Box::new(|| world.kernel().progress())));
        Ok(world)
    }

    /// Starts every rank, and lets them greet each other.
    pub fn start_all<C: Config, const N: usize>(&self) -> [&'static World<C>; N] {
        let worlds = std::array::from_fn(|rank| self.start(rank as u8).unwrap());
        settle(&worlds);
        worlds
    }
}

pub fn worlds<C: Config, const N: usize>() -> [&'static World<C>; N] {
    Rig::new::<C>(N as u8).start_all()
}

/// Makes progress on every rank until there is none to make.
pub fn settle<C: Config, const TASKS: bool>(worlds: &[&World<C, TASKS>]) {
    let mut quiet = 0;
    while quiet < 2 {
        let moved = worlds.iter().filter(|world| world.kernel().progress()).count();
        quiet = if moved == 0 { quiet + 1 } else { 0 };
    }
}

/// Bytes that differ by message and by position.
pub fn message(seed: usize, len: usize) -> Vec<u8> {
    (0..len).map(|at| (at + at / 251 + seed * 37 + seed / 256) as u8).collect()
}

/// Sends with the tag `OTHER` that have used up a rank's message IDs for its peer. The first
/// [`SMALL`] are small, and the others wait for their receiver.
pub struct Jam<C: Config>(Vec<Request<'static, &'static mut [u8], C, SharedRam<Port>>>);

const SMALL: usize = 4;
/// Too long to be staged, so it goes in chunks.
pub const LONG: usize = 3000;

impl<C: Config> Jam<C> {
    pub fn new([near, far]: [&'static World<C>; 2]) -> Self {
        for _ in 0..SMALL {
            near.send(SECOND, OTHER, &[0u32], NOW).unwrap();
            settle(&[near, far]);
        }
        let start = || near.send_owned(SECOND, OTHER, vec![0u8; LONG].leak()).ok();
        Self(std::iter::from_fn(start).inspect(|_| settle(&[near, far])).collect())
    }

    /// Receives them all, and frees their IDs.
    pub fn clear(self, far: &World<C>) {
        for _ in 0..SMALL + self.0.len() {
            far.receive(FIRST, OTHER, &mut [0u8; LONG], NEVER).unwrap();
        }
        self.0.into_iter().for_each(|request| assert!(request.wait(NEVER).is_ok()));
    }
}
