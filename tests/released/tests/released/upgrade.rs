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
