use std::cell::Cell;

use moc_faults::pattern;
use moc_kernel::{Rank, Tag};

use crate::{NEVER, in_both_orders};

sample!(sending_and_receiving_again);

thread_local!(static TICKS: Cell<u32> = const { Cell::new(0) });

#[test]
fn a_frame_arrives_whole_though_the_wait_for_it_times_out() {
    in_both_orders(|world: &moc_host::World, me| {
        let sent = pattern(1, 3_000);
        if me == 1 {
            world.barrier(NEVER).unwrap();
            // Three and a half of the sample's periods.
            world.kernel().hal().pause(35_000);
            return world.send(Rank::new(0), Tag::new(0), &sent[..], NEVER).unwrap();
        }
        world.barrier(NEVER).unwrap();
        let mut frame = [0; 4_000];
        TICKS.set(0);
        assert_eq!(receive_and_tick(world, &mut frame, || TICKS.set(TICKS.get() + 1)), Ok(3_000));
        assert!(frame[..3_000] == sent && TICKS.get() >= 2);
    });
}
