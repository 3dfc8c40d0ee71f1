//! Ranks that run in rounds. Each goes as far as it can, and sees the others' stores only in the
//! next round, so the rounds of a collective are its longest chain of messages.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ptr;

use corosensei::{Coroutine, Yielder};
use moc_hal::{Clock, Doorbell, Event, Hal, NoDma, Reach, Region};
use moc_kernel::{Communicator, Deadline, Error, InPlace, Kernel, Standard, window_bytes};

use crate::rig::{FIRST, NEVER, Rig};

type Preset = Standard<32>;
pub type World = Communicator<Preset, Port>;

pub struct Port {
    rank: usize,
    ranks: usize,
    base: usize,
    /// This round's stores.
    unseen: RefCell<BTreeMap<usize, u32>>,
    yielder: Cell<*const Yielder<(), ()>>,
    sent: Cell<usize>,
    arrived: Cell<usize>,
    bytes: Cell<usize>,
    /// The peer and the length of each message sent.
    pub log: RefCell<Vec<(usize, u32)>>,
}

// SAFETY: the windows are never freed, and the ranks share one address space. A store lands late,
// but with all the rank's others, and no rank runs in between.
unsafe impl Hal for Port {
    type Dma = NoDma;

    const TRACES: bool = true;

    fn rank(&self) -> usize {
        self.rank
    }

    fn ranks(&self) -> usize {
        self.ranks
    }

    fn window(&self, owner: usize) -> Region {
        let len = window_bytes::<Preset>(self.ranks);
        Region { base: self.base + owner * len, len, reach: Reach::CPU }
    }

    fn region(&self, _owner: usize, index: usize) -> Option<Region> {
        (index == 0).then_some(Region { base: 0, len: usize::MAX & !3, reach: Reach::CPU })
    }

    unsafe fn load(&self, address: usize) -> u32 {
        // SAFETY: it is an aligned word of the rig's memory.
        let seen = unsafe { (address as *const u32).read() };
        self.unseen.borrow().get(&address).copied().unwrap_or(seen)
    }

    unsafe fn store(&self, address: usize, value: u32) {
        self.unseen.borrow_mut().insert(address, value);
    }

    fn trace(&self, event: Event) {
        match event {
            Event::Sent { peer, len, .. } => {
                self.log.borrow_mut().push((peer, len));
                self.sent.update(|count| count + 1);
                self.bytes.update(|bytes| bytes + len as usize);
            }
            Event::Arrived { .. } => self.arrived.update(|count| count + 1),
            _ => {}
        }
    }
}

impl Doorbell for Port {
    fn ring(&self, _peer: usize) {}

    fn sleep(&self, _deadline: Deadline) {
        // SAFETY: only the rank's coroutine blocks, and it set this as it began.
        unsafe { (*self.yielder.get()).suspend(()) }
    }
}

impl Clock for Port {
    fn now(&self) -> u64 {
        0
    }

    fn ticks_per_second(&self) -> u32 {
        1000
    }
}

#[derive(Debug)]
pub struct Cost {
    pub rounds: usize,
    /// The most that one rank sent, or the most that one took.
    pub messages: usize,
    /// The most that one rank sent.
    pub bytes: usize,
}

pub struct Ranks(&'static [World]);

impl Ranks {
    pub fn start(ranks: usize) -> Self {
        let base = Rig::new::<Preset>(ranks as u8).shared.cast::<u8>() as usize;
        let start = |rank| {
            let (unseen, sent, arrived, bytes, log) = Default::default();
            let yielder = Cell::new(ptr::null());
            let port = Port { rank, ranks, base, unseen, yielder, sent, arrived, bytes, log };
            Kernel::start(Box::leak(Box::new_uninit()), port).unwrap()
        };
        let started = Self(Vec::from_iter((0..ranks).map(start)).leak());
        started.cost(|world| world.barrier(NEVER));
        started
    }

    pub fn ports(&self) -> impl Iterator<Item = &Port> {
        self.0.iter().map(|world| world.kernel().hal())
    }

    pub fn cost(&self, call: impl Fn(&World) -> Result<(), Error> + Copy + 'static) -> Cost {
        let start = |world: &'static World| {
            Coroutine::<(), (), ()>::new(move |yielder, ()| {
                world.kernel().hal().yielder.set(yielder);
                call(world).unwrap();
            })
        };
        let mut running: Vec<_> = self.0.iter().map(start).collect();
        let mut rounds = 0;
        loop {
            for (rank, world) in running.iter_mut().zip(self.0) {
                if rank.done() {
                    world.kernel().progress();
                } else {
                    rank.resume(());
                }
            }
            for (address, value) in self.ports().flat_map(|port| port.unseen.take()) {
                // SAFETY: the kernel gave this address to `store`.
                unsafe { (address as *mut u32).write(value) };
            }
            if running.iter().all(Coroutine::done) {
                break;
            }
            rounds += 1;
            assert!(rounds < 10_000, "the collective never ends");
        }
        let most = |count: fn(&Port) -> usize| self.ports().map(count).max().unwrap();
        let messages = most(|port| port.sent.take().max(port.arrived.take()));
        Cost { rounds, messages, bytes: most(|port| port.bytes.take()) }
    }

    /// The cost of the collective called `name`, with `len` bytes for each rank.
    pub fn cost_of(&self, name: &'static str, len: usize) -> Cost {
        self.cost(move |world| call(world, name, len))
    }
}

/// Calls the collective called `name`, with `len` bytes for each rank.
pub fn call(world: &World, name: &str, len: usize) -> Result<(), Error> {
    let (own, all) = (&mut vec![0u8; len][..], &mut vec![0u8; len * world.size()][..]);
    let (sum, counts) = (u8::wrapping_add, &vec![len; world.size()]);
    match name {
        "barrier" => world.barrier(NEVER),
        "broadcast" => world.broadcast(FIRST, own, NEVER),
        "reduce" => world.reduce(FIRST, InPlace, own, sum, NEVER),
        "all_reduce" => world.all_reduce(InPlace, own, sum, NEVER),
        "reduce_scatter" => world.reduce_scatter(InPlace, all, counts, sum, NEVER),
        "scan" => world.scan(InPlace, own, sum, NEVER),
        "exclusive_scan" => world.exclusive_scan(InPlace, own, sum, NEVER),
        "gather" => world.gather(FIRST, &*own, all, NEVER),
        "scatter" => world.scatter(FIRST, all, own, NEVER),
        "all_gather" => world.all_gather(InPlace, all, NEVER),
        "all_to_all" => world.all_to_all(InPlace, all, NEVER),
        "all_to_all_apart" => world.all_to_all(&all.to_vec()[..], all, NEVER),
        _ => panic!("there is no collective called {name}"),
    }
}
