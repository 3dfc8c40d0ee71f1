//! Kinds of fault that other inter-core stacks have shipped, and the kernel's other promises under
//! faults, each as a test on the simulator. `docs/failure-model.md` is the index.

mod announcing;
mod boot;
mod corruption;
mod crashes;
mod dma;
mod finds;
mod frames;
mod greeting;
mod layout;
mod leaving;
mod logs;
mod long_calls;
mod long_channels;
mod memory;
mod moving;
mod overtaking;
mod providers;
mod races;
mod relinking;
mod resets;
mod restart;
mod services;
mod soak;
mod stopping;
mod streams;
mod supervision;
mod truth;
mod unnoticed;
mod waking;

use moc_faults::{Buffers, World, pattern};
use moc_hal::DmaLimits;
use moc_kernel::{Config, Deadline, Rank, Tag};
use moc_sim::Core;

const NEVER: Deadline = Deadline::NEVER;
const TAG: Tag = Tag::new(5);
const ENGINE: DmaLimits = DmaLimits { align: 16, longest: 128, get_above: 0, put_above: 0 };

/// For `Tiny`: empty, in the envelope twice, staged, and lent or in chunks twice.
const LENS: [usize; 6] = [0, 8, 35, 70, 201, 700];

fn rank(index: usize) -> Rank {
    Rank::new(index as u8)
}

fn core<C: Config>(world: &World<C>) -> Core {
    *world.kernel().hal()
}

/// Where a buffer lies: within peers' reach or not, and how far past a cache line.
type Place = (bool, usize);

/// Passes message `number` from one rank to another, and checks it. Other ranks do nothing.
fn pass<C: Config>(
    world: &World<C>,
    buffers: &Buffers,
    [from, to]: [usize; 2],
    (number, len): (usize, usize),
    (near, offset): Place,
) {
    let message = pattern(number, len);
    if world.rank() == rank(from) {
        let data = buffers.at(near, offset, len).holding(&message);
        world.send(rank(to), TAG, &*data, NEVER).unwrap();
    } else if world.rank() == rank(to) {
        let mut room = buffers.at(near, offset, len);
        let status = world.receive(rank(from), TAG, &mut *room, NEVER).unwrap();
        assert!(status.len == len && *room == message, "message {number} of {len} bytes is wrong");
    }
}

/// Passes a message of each kind, each way, between two ranks.
fn converse<C: Config>(world: &World<C>, buffers: &Buffers, [one, other]: [usize; 2]) {
    let pairs = [[one, other], [other, one]];
    for (number, len) in LENS.into_iter().chain(LENS).enumerate() {
        for (way, pair) in pairs.into_iter().enumerate() {
            pass(world, buffers, pair, (2 * number + way, len), (number < LENS.len(), number % 5));
        }
    }
}
