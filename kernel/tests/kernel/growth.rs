//! What each collective costs from 2 to 32 ranks, against what its algorithm says.
//!
//! The ranks run in rounds. Each goes as far as it can, and sees the others' stores only in the
//! next round, so the rounds of a collective are its longest chain of messages.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ptr;

use corosensei::{Coroutine, Yielder};
use moc_hal::{Clock, Doorbell, Event, Hal, NoDma, Reach, Region};
use moc_kernel::{Communicator, Deadline, Error, InPlace, Kernel, Standard, window_bytes};

use crate::rig::{FIRST, NEVER, Rig};

type Preset = Standard<32>;
type World = Communicator<Preset, Port>;

const SIZES: [usize; 10] = [2, 3, 4, 5, 7, 8, 12, 16, 31, 32];

/// Long data takes long to move without optimisation.
const FEWER_SIZES: [usize; 5] = [2, 3, 8, 13, 32];

/// A block that is too long for the short algorithms, and a broadcast's share that is.
const BLOCK: usize = 260;
const SHARE: usize = 2048;

/// A vector that does not fit the scratch space.
const VECTOR: usize = 1024;

struct Port {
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
    log: RefCell<Vec<(usize, u32)>>,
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
        // SAFETY: the caller's promise.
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
struct Cost {
    rounds: usize,
    /// The most that one rank sent, or the most that one took.
    messages: usize,
    /// The most that one rank sent.
    bytes: usize,
}

struct Ranks(&'static [World]);

impl Ranks {
    fn start(ranks: usize) -> Self {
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

    fn ports(&self) -> impl Iterator<Item = &Port> {
        self.0.iter().map(|world| world.kernel().hal())
    }

    fn cost(&self, call: impl Fn(&World) -> Result<(), Error> + Copy + 'static) -> Cost {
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
    fn cost_of(&self, name: &'static str, len: usize) -> Cost {
        self.cost(move |world| {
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
                _ => panic!("there is no collective called {name}"),
            }
        })
    }
}

/// The base-2 logarithm, rounded up.
fn levels(size: usize) -> usize {
    size.next_power_of_two().ilog2() as usize
}

#[test]
fn short_collectives_take_logarithmic_rounds_and_messages() {
    for size in SIZES {
        let (ranks, log) = (Ranks::start(size), levels(size));
        // The ranks past a power of two hand their data in first, and get the result last.
        let doubling = log + usize::from(!size.is_power_of_two());
        for (name, most) in [
            ("barrier", log),
            ("broadcast", log),
            ("reduce", log),
            ("all_reduce", doubling),
            ("reduce_scatter", doubling),
            ("scan", log),
            ("exclusive_scan", log + 1),
            ("gather", log),
            ("scatter", log),
            ("all_gather", log),
            // Three ranks go straight, and one sits out each round.
            ("all_to_all", if size == 3 { 3 } else { log }),
        ] {
            let cost = ranks.cost_of(name, 1);
            let allowed = size.ilog2() as usize..=most;
            assert!(
                allowed.contains(&cost.rounds) && allowed.contains(&cost.messages),
                "{name} among {size} ranks: {cost:?} is not in {allowed:?}"
            );
        }
    }
}

#[test]
fn long_blocks_take_one_message_for_each_peer_and_are_sent_once() {
    for size in FEWER_SIZES {
        let ranks = Ranks::start(size);
        for (name, blocks) in [("gather", 1), ("scatter", size - 1), ("all_gather", size - 1)] {
            let Cost { messages, bytes, .. } = ranks.cost_of(name, BLOCK);
            assert_eq!((messages, bytes), (size - 1, blocks * BLOCK), "{name} among {size} ranks");
        }
        let Cost { messages, bytes, .. } = ranks.cost(move |world| {
            let outgoing = vec![1u8; size * BLOCK];
            world.all_to_all(&outgoing[..], &mut outgoing.clone(), NEVER)
        });
        assert_eq!((messages, bytes), (size - 1, (size - 1) * BLOCK), "among {size} ranks");
    }
}

#[test]
fn no_rank_sends_a_long_vector_more_than_twice_to_spread_or_reduce_it() {
    for size in FEWER_SIZES {
        let (ranks, len) = (Ranks::start(size), size * SHARE);
        let broadcast = ranks.cost_of("broadcast", len);
        assert!(
            broadcast.bytes <= 2 * len && broadcast.messages < size + levels(size),
            "among {size} ranks: {broadcast:?}"
        );
        assert_eq!(ranks.cost_of("reduce", VECTOR).bytes, VECTOR, "among {size} ranks");
        let scattered = ranks.cost_of("reduce_scatter", BLOCK).bytes;
        assert_eq!(scattered, (size - 1) * BLOCK, "among {size} ranks");
        // Past a power of two, a rank that plays for a neighbour also sends it the result.
        let most = (2 + usize::from(!size.is_power_of_two())) * VECTOR;
        let all_reduce = ranks.cost_of("all_reduce", VECTOR);
        assert!(all_reduce.bytes <= most, "among {size} ranks: {all_reduce:?}");
    }
}

#[test]
fn a_long_scan_sends_its_vector_once_at_each_distance() {
    for size in FEWER_SIZES {
        let cost = Ranks::start(size).cost_of("scan", VECTOR);
        assert_eq!(cost.bytes, levels(size) * VECTOR, "among {size} ranks");
    }
}

/// Ranks that are flashed separately must agree on these, so they are part of the wire format.
#[test]
fn each_collective_sends_the_messages_of_wire_version_2() {
    for line in include_str!("schedules.txt").lines().filter(|line| !line.starts_with('#')) {
        let (case, expected) = line.split_once(": ").unwrap();
        let [name, size, len] = case.split(' ').collect::<Vec<_>>().try_into().unwrap();
        let ranks = Ranks::start(size.parse().unwrap());
        ranks.ports().for_each(|port| port.log.borrow_mut().clear());
        ranks.cost_of(name, len.parse().unwrap());
        let sent = |port: &Port| {
            let log = port.log.take();
            let runs = log.chunk_by(PartialEq::eq).map(|run| match (run[0], run.len()) {
                ((peer, len), 1) => format!("{len}>{peer}"),
                ((peer, len), count) => format!("{count}x{len}>{peer}"),
            });
            format!("[{}]", runs.collect::<Vec<_>>().join(" "))
        };
        assert_eq!(ranks.ports().map(sent).collect::<Vec<_>>().join(" "), expected, "{case}");
    }
}
