//! What follows a reset or a spawn, and what a sender knows after its receiver's restart.

use std::cell::{Cell, RefCell};

use moc_faults::{World, chip, pattern, run, ticks};
use moc_hal::{Cores, Doorbell};
use moc_services::{
    Client, Error, ImageHeader, Node, Reserve, Sender, ServicesOnly, WhenFull, endpoint,
};
use moc_sim::{Fault, When};

use crate::{NEVER, core, rank};

type Config = ServicesOnly<2>;

endpoint!(WhichBoot: () => u32);

/// Starts rank 1 anew four times, and has `first_use` use it at once, given the number of the new
/// boot. That is also the only message that the boot may get, which it must if `first_use` says so.
fn after_each_start(first_use: impl Fn(Sender<u32>, Client<WhichBoot>, u32) -> bool) {
    for seed in 0..60 {
        let (boots, received) = (Cell::new(0), RefCell::new(Vec::new()));
        run::<Config>(&chip::<Config>(seed, 2), seed, |world, me| {
            let node = Node::new(world);
            if me == 1 {
                let boot = boots.replace(boots.get() + 1);
                let (numbers, server) =
                    (node.receiver("boot").unwrap(), node.server::<WhichBoot>().unwrap());
                loop {
                    match node.select(&[&numbers, &server], NEVER).unwrap() {
                        0 => received
                            .borrow_mut()
                            .extend(numbers.try_receive().unwrap().map(|it: u32| (it, boot))),
                        _ => server.try_next().into_iter().for_each(|((), it)| it.reply(&boot)),
                    }
                }
            }
            let sender = node.sender("boot", Reserve(2), WhenFull::Wait).unwrap();
            let (client, cores) =
                (node.client::<WhichBoot>().unwrap(), node.supervisor(core(world)));
            let (slot, body) = (core(world).slot(1).unwrap(), pattern(0, 20));
            let image =
                [ImageHeader::new("worker", [1, 2], &slot, 0, &body).bytes(), &body].concat();
            // Both ends have found the first boot.
            sender.send(&0, NEVER).and_then(|()| sender.flush(NEVER)).unwrap();
            assert_eq!(client.call(&(), NEVER), Ok(0));
            for boot in 1..5 {
                received.borrow_mut().clear();
                if boot % 2 == 0 { cores.reset(rank(1)) } else { cores.spawn(rank(1), &image) }
                    .unwrap();
                if !first_use(sender, client, boot) {
                    sender.send(&boot, NEVER).unwrap();
                }
                assert_eq!((sender.flush(NEVER), sender.unconfirmed()), (Ok(()), 0));
                assert_eq!(client.call(&(), NEVER), Ok(boot));
                assert_eq!(*received.borrow(), [(boot, boot)]);
            }
            cores.stop(rank(1)).unwrap();
        });
    }
}

#[test]
fn a_send_straight_after_a_reset_or_spawn_reaches_the_new_boot() {
    after_each_start(|sender, _, boot| {
        assert_eq!(sender.send(&boot, NEVER), Ok(()));
        true
    });
}

#[test]
fn a_try_send_straight_after_a_reset_or_spawn_is_absent_or_reaches_the_new_boot() {
    after_each_start(|sender, _, boot| {
        sender.try_send(&boot).inspect_err(|error| assert_eq!(*error, Error::Absent)).is_ok()
    });
}

#[test]
fn a_call_straight_after_a_reset_or_spawn_is_answered_by_the_new_boot() {
    after_each_start(|_, client, boot| {
        assert_eq!(client.call(&(), NEVER), Ok(boot));
        false
    });
}

/// Sleeps as on a timer, with no call of the kernel or the services.
fn sleep(world: &World<Config>, count: u64) {
    let deadline = ticks(world, count);
    while !deadline.has_passed(&core(world)) {
        core(world).sleep(deadline);
    }
}

#[test]
fn messages_taken_long_before_a_restart_are_confirmed_though_the_sender_made_no_call() {
    const MILLISECOND: u64 = 100_000;
    for seed in 0..30 {
        let has_sent = Cell::new(false);
        run::<Config>(&chip::<Config>(seed, 2), seed, |world, me| {
            let node = Node::new(world);
            if me == 0 {
                let sender = node.sender("log", Reserve(8), WhenFull::Wait).unwrap();
                let back = node.receiver("back").unwrap();
                (0..8u8).for_each(|number| sender.send(&number, NEVER).unwrap());
                has_sent.set(true);
                sleep(world, 12 * MILLISECOND);
                // The new boot's first message shows that the restart is known.
                assert_eq!(back.receive(NEVER), Ok(()));
                return assert_eq!((sender.unconfirmed(), sender.flush(NEVER)), (0, Ok(())));
            }
            let log = node.receiver::<u8>("log").unwrap();
            if core(world).restarts() == 1 {
                let back = node.sender("back", Reserve(1), WhenFull::Wait).unwrap();
                return back.send(&(), NEVER).unwrap();
            }
            while !has_sent.get() {
                assert_eq!(node.select(&[], ticks(world, 1_000)), Err(Error::TimedOut));
            }
            (0..8).for_each(|number| assert_eq!(log.receive(NEVER), Ok(number)));
            core(world).inject(1, When::Ticks(9 * MILLISECOND), Fault::RESTART);
            sleep(world, 10 * MILLISECOND);
        });
    }
}
