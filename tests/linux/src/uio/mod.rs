//! What the guest and the firmware agree on. The guest gives orders: a kind, and the number of a life.

use core::convert::Infallible;

use moc_hal::Hal;
use moc_kernel::{Communicator, Deadline, Error, PeerState, Standard, Tag};

/// Both sides' settings.
pub type Config = Standard<2>;

/// The tag of an order.
pub const ORDER: Tag = Tag::new(100);
/// The tag of the data that follows one.
pub const DATA: Tag = Tag::new(101);
/// Each life leaves a message with this tag unreceived.
const LEFT: Tag = Tag::new(102);

/// Run the conformance checks.
pub const CONFORM: u32 = 0;
/// [`stream`] until the guest is killed.
pub const STREAM: u32 = 1;
/// [`stream`], and reset in the middle of that.
pub const RESET: u32 = 2;
/// Send one message back, reversed.
pub const REVERSE: u32 = 3;
/// End.
pub const END: u32 = 4;

const NEVER: Deadline = Deadline::NEVER;

/// Runs every conformance check, and gives their number.
pub fn conform<H: Hal>(world: &Communicator<Config, H>) -> Result<u32, Error> {
    let (mut workspace, mut count) = ([0; moc_conformance::WORKSPACE_WORDS], 0);
    moc_conformance::run(world, &mut workspace, &mut |_| {
        count += 1;
        true
    })?;
    Ok(count)
}

/// Exchanges blocks of each kind of size until a side restarts, and checks that all is whole and
/// of this `life`. It calls `flowing` once some have passed.
pub fn stream<H: Hal>(
    world: &Communicator<Config, H>,
    life: u32,
    flowing: impl Fn(),
) -> Result<Infallible, Error> {
    let (peer, mut first) = (world.neighbour(1), [0u32]);
    world.send(peer, LEFT, &[life], NEVER)?;
    world.send(peer, LEFT, &[life], NEVER)?;
    world.receive(peer, LEFT, &mut first, NEVER)?;
    assert_eq!(first, [life], "a message of an earlier life was delivered");

    let (mut count, mut into) = (0u32, [[0u32; 2]; 2048]);
    loop {
        let (block, len) = ([[life, count]; 2048], [1, 40, 2048][count as usize % 3]);
        let status =
            world.send_receive((peer, DATA), &block[..len], (peer, DATA), &mut into, NEVER)?;
        assert!(status.len == 8 * len && into[..len] == block[..len], "a block is torn or old");
        count += 1;
        if count == 6 {
            flowing();
        }
    }
}

/// Lets traffic resume if `error` says that the peer has restarted, and else gives it back.
pub fn resume<H: Hal>(world: &Communicator<Config, H>, error: Error) -> Result<(), Error> {
    let Error::PeerRestarted { peer } = error else { return Err(error) };
    assert!(matches!(world.kernel().wait_for_peer(peer, NEVER)?, PeerState::Restarted { .. }));
    world.kernel().acknowledge_restart(peer)
}
