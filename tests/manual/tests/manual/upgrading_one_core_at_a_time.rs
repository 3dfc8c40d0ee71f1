use moc_faults::{World, boot, simulate};
use moc_hal::Hal;
use moc_kernel::{Config, Rank, config};
use moc_services::{Event, Node};

use crate::{NEVER, chips};

sample!(upgrading_one_core_at_a_time);

config!(struct First: Services<2> { APP_VERSION: 1 });

fn assert_up<C: Config>(world: &World<C>, peer: u8, version: u32) {
    let event = Node::new(world).watch().next(NEVER);
    assert_eq!(event, Ok(Event::Up { peer: Rank::new(peer), version }));
}

#[test]
fn the_second_version_links_with_the_first_and_each_is_told_the_others() {
    for (seed, chip) in chips::<Second>() {
        let report = simulate(&chip, seed, |core| match core.rank() {
            0 => boot::<Second>(core, |world| assert_up(world, 1, 1)),
            _ => boot::<First>(core, |world| assert_up(world, 0, 2)),
        });
        assert_eq!(report.failure, None, "seed {seed}");
    }
}
