//! What the conformance checks leave out: reflashing one core, handlers, and dropped communicators.

use std::thread;

use moc_hal::Deadline;
use moc_kernel as current;
use moc_released::kernel as released;

use crate::chip::{Chip, start};

const NEVER: Deadline = Deadline::NEVER;
const NOW: Deadline = Deadline::at(0);

/// The same stories for each kernel as rank 0, the `near` one.
macro_rules! stories {
    ($name:ident, $near:ident, $far:ident) => {
        mod $name {
            use super::*;

            const FAR: $near::Rank = $near::Rank::new(1);
            const TAG: $near::Tag = $near::Tag::new(1);

            #[test]
            fn a_peer_is_reflashed_with_the_other_kernel_and_gets_nothing_old() {
                let chip = Chip::new::<current::Standard<2>>(2, false);
                let near = start!($near, $near::Standard<2>, chip.hal(0));
                let old = start!($near, $near::Standard<2>, chip.hal(1));
                while near.kernel().progress() | old.kernel().progress() {}
                near.send(FAR, TAG, &[1u8], NOW).unwrap();
                near.send(FAR, TAG, &[1u8; 200], NOW).unwrap();

                let far = start!($far, $far::Standard<2>, chip.hal(1));
                let refused = near.send(FAR, TAG, &[2u8], NOW);
                assert_eq!(refused, Err($near::Error::PeerRestarted { peer: FAR }));
                near.kernel().acknowledge_restart(FAR).unwrap();
                while near.kernel().progress() | far.kernel().progress() {}
                near.send(FAR, TAG, &[3u8], NOW).unwrap();
                let mut byte = [0u8];
                far.receive($far::Any, $far::Any, &mut byte, NOW).unwrap();
                assert_eq!((byte, far.try_probe($far::Any, $far::Any)), ([3], Ok(None)));
            }

            #[test]
            fn a_handlers_messages_arrive_in_order_through_every_table() {
                let chip = Chip::new::<current::Standard<2>>(2, false);
                let near = start!($near, $near::Standard<2>, chip.hal(0));
                let far = start!($far, $far::Standard<2>, chip.hal(1));
                let sender = near.interrupt_sender::<4>(Box::leak(Box::default())).unwrap();
                while near.kernel().progress() | far.kernel().progress() {}
                let send = |number: &u32| sender.try_send(FAR, TAG, &[*number]).is_ok();
                let taken: Vec<u32> = (0..100).take_while(send).collect();
                assert!(taken.len() > 20);
                for expected in taken {
                    let mut number = [0u32];
                    near.kernel().progress();
                    far.receive($far::Any, $far::Any, &mut number, NOW).unwrap();
                    assert_eq!(number, [expected]);
                }
            }

            #[test]
            fn a_dropped_communicator_ends_a_send_and_leaves_the_link_up() {
                let chip = Chip::new::<current::Standard<2>>(2, false);
                let far = thread::spawn(|| {
                    let world = start!($far, $far::Standard<2>, chip.hal(1));
                    let copy = world.duplicate(NEVER).unwrap();
                    copy.probe($far::Any, $far::Any, NEVER).unwrap();
                    drop(copy);
                    world.barrier(NEVER).unwrap();
                });
                let world = start!($near, $near::Standard<2>, chip.hal(0));
                let sent =
                    world.duplicate(NEVER).unwrap().send_synchronous(FAR, TAG, &[1u8], NEVER);
                // A pair tells of a discarded message only if both ends have that feature.
                assert_eq!((sent, world.barrier(NEVER)), (Ok(()), Ok(())));
                far.join().unwrap();
            }
        }
    };
}

stories!(released_to_current, released, current);
stories!(current_to_released, current, released);

/// The released kernel's settings, at version 2.
struct ReleasedTwo;

impl released::Config for ReleasedTwo {
    type Ranks = released::Count<2>;
    type InlineWords = released::Count<16>;
    type Ids = released::Count<17>;
    type Unmatched = released::Count<16>;
    type Receives = released::Count<33>;
    type Blocks = released::Count<16>;
    type ContextWords = released::Count<1>;
    type ScratchBytes = released::Count<1024>;
    const APP_VERSION: u32 = 2;
}

#[test]
fn the_released_kernel_links_at_a_ranges_oldest_version_and_offers_no_service() {
    use moc_services::{Error, Node, Reserve, Services, WhenFull};
    current::config!(struct FromTwo: Services<2> { APP_VERSION: 5, OLDEST_APP_VERSION: Some(2) });
    current::config!(struct FromOne: FromTwo { OLDEST_APP_VERSION: Some(1) });
    let (chip, peer) = (Chip::new::<FromTwo>(2, false), current::Rank::new(1));
    let (near, far) =
        (start!(current, FromTwo, chip.hal(0)), start!(released, ReleasedTwo, chip.hal(1)));
    while near.kernel().progress() | far.kernel().progress() {}
    assert_eq!(near.kernel().peer_version(peer), Ok(2));
    let sender = Node::new(near).sender("log", Reserve(1), WhenFull::Wait).unwrap();
    assert_eq!(sender.send(&1u8, NEVER), Err(Error::Unknown));
    let (staged, mut room) = ([9u8; 200], [0u8; 200]);
    near.send(peer, current::Tag::new(1), &staged, NOW).unwrap();
    far.receive(released::Any, released::Any, &mut room, NOW).unwrap();
    assert_eq!(room, staged);

    let chip = Chip::new::<FromOne>(2, false);
    let (near, far) =
        (start!(current, FromOne, chip.hal(0)), start!(released, ReleasedTwo, chip.hal(1)));
    let states = [(); 3].map(|()| {
        (near.kernel().peer_state(peer), far.kernel().peer_state(released::Rank::new(0)))
    });
    let refused = (
        current::PeerState::Failed(current::Fault::AppVersion),
        released::PeerState::Failed(released::Fault::AppVersion),
    );
    assert_eq!(states[2], (Ok(refused.0), Ok(refused.1)));
}
