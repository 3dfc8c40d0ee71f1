//! Crash reports: each claim of the manual, on random chips.

use std::cell::Cell;

use moc_faults::{World, boot, chip, run_tasks, simulate, ticks};
use moc_hal::{Hal, Mask};
use moc_kernel::Config;
use moc_services::{Cause, Crash, Error, Node, Registers, Reserve, WhenFull};
use moc_sim::{Core, Fault, When};

use crate::services::{Roomy, idle_until, in_stages, on_chips};
use crate::{NEVER, core, rank};

fn fault(pc: u64) -> Cause {
    Cause::fault("hard fault", Registers { pc, status: 0x8200, address: 1 << 40 })
}

/// Leaves a report and halts, as a handler does.
#[allow(unsafe_code)]
fn crash(core: Core, cause: Cause) -> ! {
    core.masked(|| {
        // SAFETY: it is this core's port, and nothing runs afterwards.
        assert!(unsafe { cause.report(&core) });
        core.inject(core.rank(), When::Steps(0), Fault::Halt);
        loop {
            core.pause(1);
        }
    })
}

fn parts(crash: Crash) -> (usize, Cause, bool) {
    (crash.peer.index(), crash.cause, crash.is_halted)
}

fn reset(world: &World<Roomy>, peer: usize) {
    Node::new(world).supervisor(core(world)).reset(rank(peer)).unwrap();
}

#[test]
fn each_crash_wakes_the_supervisor_once_and_can_be_read_after_the_reset() {
    let (panic, crashed_at) =
        (Cause::panic("no sensor", Some(std::panic::Location::caller())), Cell::new(0));
    on_chips::<Roomy>(3, |world, node, me| {
        let core = core(world);
        if me == 1 && core.restarts() < 2 {
            idle_until(world, core.elapsed() + 50_000);
            crashed_at.set(core.elapsed());
            crash(core, if core.restarts() == 0 { panic } else { fault(7) });
        }
        if me == 1 {
            return assert_eq!(node.last_crash(rank(1)).map(parts), Some((1, fault(7), false)));
        }
        if me == 2 {
            return;
        }
        let mut crashes = node.crashes();
        assert_eq!(node.last_crash(rank(1)), None);
        assert_eq!(crashes.next(NEVER).map(parts), Ok((1, panic, true)));
        assert!(core.elapsed() - crashed_at.get() < 10_000);
        reset(world, 1);
        let second = async { assert_eq!(parts(crashes.next_async().await), (1, fault(7), true)) };
        run_tasks(core, vec![(Box::pin(second), usize::MAX)], NEVER);
        reset(world, 1);
        assert_eq!(crashes.next(ticks(world, 50_000)), Err(Error::TimedOut));
        assert_eq!(node.last_crash(rank(1)).map(parts), Some((1, fault(7), false)));
        assert_eq!((node.last_crash(rank(2)), node.last_crash(rank(3))), (None, None));
    });
}

#[test]
fn a_late_supervisor_hears_of_a_core_that_is_halted_however_full_its_annex_and_not_of_one_since_reset()
 {
    for is_full in [false, true] {
        in_stages(2, |world, node, me, stage| {
            if me == 1 {
                let slots = if is_full { (Roomy::ANNEX - 200) / 8 } else { 2 };
                let sender = node.sender("numbers", Reserve(slots), WhenFull::Wait).unwrap();
                if core(world).restarts() == 0 {
                    (0..2u8).for_each(|number| sender.send(&number, NEVER).unwrap());
                    stage.advance();
                    crash(core(world), fault(1));
                }
                return stage.advance();
            }
            let receiver = node.receiver::<u8>("numbers").unwrap();
            stage.wait_for(world, 1);
            idle_until(world, core(world).elapsed() + 20_000);
            let mut crashes = node.crashes();
            assert_eq!(node.select(&[&crashes], NEVER), Ok(0));
            assert_eq!(crashes.try_next().map(parts), Some((1, fault(1), true)));
            // A report that covers an entry voids it.
            assert_eq!(receiver.try_receive(), Ok((!is_full).then_some(0)));
            reset(world, 1);
            assert_eq!(node.crashes().try_next(), None);
            stage.wait_for(world, 2);
            world.kernel().wait_for_peer(rank(1), ticks(world, 20_000)).ok();
            assert_eq!((crashes.try_next(), node.crashes().try_next()), (None, None));
        });
    }
}

#[test]
fn a_crash_before_the_kernel_has_started_again_is_not_taken_for_the_last_one() {
    for seed in 0..8 {
        let report =
            simulate(&chip::<Roomy>(seed, 2), seed, |core| match (core.rank(), core.restarts()) {
                (0, _) => boot::<Roomy>(core, |world| {
                    let mut crashes = Node::new(world).crashes();
                    for pc in 0..3 {
                        assert_eq!(crashes.next(NEVER).map(parts), Ok((1, fault(pc), true)));
                        reset(world, 1);
                    }
                }),
                (_, 0) => boot::<Roomy>(core, |world| {
                    idle_until(world, 50_000);
                    crash(core, fault(0))
                }),
                (_, restarts) => crash(core, fault(restarts.into())),
            });
        assert_eq!(report.failure, None);
    }
}

#[test]
fn a_report_with_any_word_wrong_is_not_believed() {
    on_chips::<Roomy>(2, |world, node, me| {
        let core = core(world);
        if me == 1 {
            crash(core, fault(1));
        }
        idle_until(world, 50_000);
        let end = world.kernel().annex().address() - core.window(0).base + Roomy::ANNEX;
        for offset in (end - 256..end).step_by(4) {
            for is_whole in [false, true] {
                core.inject(
                    0,
                    When::Steps(0),
                    Fault::Corrupt { owner: 1, offset, keep: !0, flip: 4 },
                );
                core.pause(3_000);
                assert_eq!(node.last_crash(rank(1)).is_some(), is_whole, "at {offset}");
            }
        }
    });
}
