use moc_sim::{Fault, When};

use crate::{LATE, NEVER, chips, in_both_orders};

sample!(channels);

fn send_speeds(world: &World) {
    let speeds = Node::new(world).sender("speed", Reserve(1), WhenFull::Wait).unwrap();
    (1..4u16).for_each(|speed| speeds.send(&speed, NEVER).unwrap());
}

#[test]
fn a_stop_is_refused_only_if_its_receiver_has_not_started() {
    in_both_orders(|world: &World, me| {
        if me == 1 {
            return assert_eq!(receive(world), Ok(()));
        }
        let is_first = world.kernel().hal().elapsed() < LATE;
        if let Err(error) = send(world) {
            assert!(is_first && error == Error::Absent, "{error}");
            send_speeds(world);
            assert_eq!(send(world), Ok(()));
        }
    });
}

#[test]
fn a_stop_arrives_whenever_the_sender_of_speeds_has_restarted() {
    for (seed, chip) in chips::<Services<2>>() {
        moc_faults::run(&chip, seed, |world: &World, me| {
            let core = world.kernel().hal();
            if me == 1 {
                return assert_eq!(receive(world), Ok(()));
            }
            send_speeds(world);
            if core.restarts() == 0 {
                core.inject(0, When::Ticks(3 * seed), Fault::RESTART);
                core.pause(LATE);
            }
            assert_eq!((send(world), core.restarts()), (Ok(()), 1));
        });
    }
}
