//! When a rank's peers stop waiting for a name that it has not declared.

use std::cell::Cell;

use moc_faults::{World, chip, run, ticks};
use moc_hal::Doorbell;
use moc_kernel::{Any, Error as KernelError};
use moc_services::{Error, Node, Reserve, Services, WhenFull};

use crate::{NEVER, TAG, core, rank};

type Config = Services<2>;

fn wait_in_the_kernel(world: &World<Config>) {
    assert_eq!(world.probe(Any, Any, ticks(world, 50_000)), Err(KernelError::TimedOut));
}

/// What rank 0 is told of a name that rank 1 lacks, once that has declared another and made `call`.
fn assert_lack_after(call: impl Fn(&World<Config>), told: Error) {
    for seed in 0..20 {
        let [has_called, has_asked] = [(); 2].map(|()| Cell::new(false));
        run::<Config>(&chip::<Config>(seed, 2), seed, |world, me| {
            let node = Node::new(world);
            if me == 1 {
                // Nothing is declared yet, so this wait does not announce.
                wait_in_the_kernel(world);
                node.receiver::<u8>("other").unwrap();
                call(world);
                has_called.set(true);
                while !has_asked.get() {
                    core(world).pause(10_000);
                }
                return;
            }
            let sender = node.sender("lacking", Reserve(1), WhenFull::Wait).unwrap();
            while !has_called.get() {
                assert_eq!(node.select(&[], ticks(world, 5_000)), Err(Error::TimedOut));
            }
            assert_eq!(sender.send(&(), ticks(world, 50_000)), Err(told));
            has_asked.set(true);
        });
    }
}

#[test]
fn a_beat_does_not_announce() {
    assert_lack_after(|world| Node::new(world).beat(), Error::Absent);
}

#[test]
fn a_look_at_a_latest_value_does_not_announce() {
    let look = |world: &World<Config>| {
        assert!(Node::new(world).subscriber::<u8>("value").unwrap().latest().is_err());
    };
    assert_lack_after(look, Error::Absent);
}

#[test]
fn a_try_receive_does_not_announce() {
    let look = |world: &World<Config>| {
        assert_eq!(Node::new(world).receiver::<u8>("other").unwrap().try_receive(), Ok(None));
    };
    assert_lack_after(look, Error::Absent);
}

#[test]
fn a_wait_of_the_node_announces() {
    let wait = |world: &World<Config>| {
        assert_eq!(Node::new(world).select(&[], ticks(world, 1_000)), Err(Error::TimedOut));
    };
    assert_lack_after(wait, Error::Unknown);
}

#[test]
fn a_send_of_the_kernel_announces_what_has_been_declared() {
    assert_lack_after(|world| world.send(rank(0), TAG, &[1u8], NEVER).unwrap(), Error::Unknown);
}

#[test]
fn a_wait_of_the_kernel_announces_what_has_been_declared() {
    assert_lack_after(wait_in_the_kernel, Error::Unknown);
}

#[test]
fn a_rank_may_sleep_between_making_its_node_and_its_first_declaration() {
    let on_a_timer = |world: &World<Config>| {
        let deadline = ticks(world, 50_000);
        while !deadline.has_passed(&core(world)) {
            core(world).sleep(deadline);
        }
    };
    for seed in 0..40 {
        run::<Config>(&chip::<Config>(seed, 2), seed, |world, me| {
            let node = Node::new(world);
            if me == 0 {
                let late = node.sender("late", Reserve(1), WhenFull::Wait).unwrap();
                return assert_eq!(late.send(&7u8, NEVER), Ok(()));
            }
            if seed % 2 == 0 {
                on_a_timer(world)
            } else {
                wait_in_the_kernel(world)
            }
            let late = node.receiver::<u8>("late").unwrap();
            // The sender must not need this rank's next call to hear of the name.
            on_a_timer(world);
            assert_eq!(late.receive(NEVER), Ok(7));
        });
    }
}
