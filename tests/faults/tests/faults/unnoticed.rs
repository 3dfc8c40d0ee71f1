//! The first call after a peer's reset, of which nothing has told this rank.

use moc_services::{Ready, Reserve, WhenSlow};
use moc_sim::{Fault, When};

use crate::services::{idle_until, in_stages};
use crate::{NEVER, core};

#[test]
fn no_frame_event_or_log_is_found_from_a_boot_that_is_gone_and_no_frame_goes_to_it() {
    for call in 0..6 {
        in_stages(2, |world, node, me, stage| {
            let core = core(world);
            if core.restarts() != 0 {
                return;
            }
            let names = ["zero", "one"];
            let sender = node.frame_sender::<u8>(names[1 - me], Reserve(3), 32).unwrap();
            let receiver = node.frame_receiver::<u8>(names[me]).unwrap();
            if me == 1 {
                node.log_writer(64).unwrap().write(&[1], true);
                node.stream("events", Reserve(1), WhenSlow::Overwrite)
                    .unwrap()
                    .try_publish(&1u8)
                    .unwrap();
                sender.reserve(1, NEVER).unwrap().send(NEVER).unwrap();
                stage.advance();
                return stage.wait_for(world, 2);
            }
            let (listener, reader) =
                (node.listener::<u8>("events").unwrap(), node.log_reader().unwrap());
            stage.wait_for(world, 1);
            idle_until(world, core.elapsed() + 10_000);
            let [short, long] = [1, 64].map(|len| sender.reserve(len, NEVER).unwrap());
            let ends: [&dyn Ready; 3] = [&receiver, &listener, &reader];
            assert!(ends.iter().all(|end| end.is_ready()));
            core.inject(
                1,
                When::Ticks(1_000),
                Fault::Restart { reset_after: 0, boot_after: 50_000 },
            );
            core.pause(10_000);
            assert!(match call {
                0..3 => !ends[call].is_ready(),
                3 => receiver.try_receive().unwrap().is_none(),
                4 => short.try_send().is_err(),
                _ => long.try_send().is_err(),
            });
        });
    }
}
