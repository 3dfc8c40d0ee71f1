//! Peer events, heartbeats, versions and spawn.

use std::time::Duration;

use moc_faults::{Tiny, World, boot, chip, pattern, simulate, ticks};
use moc_hal::{CoreError, Cores, Hal, Slot};
use moc_kernel::{Config, Error as KernelError, Fault as Why, config};
use moc_services::{Error, Event, ImageHeader, SpawnError, find_image};
use moc_sim::{Core, Fault, When};

use crate::services::{Manual, Relinking, idle_until, on_chips};
use crate::{NEVER, TAG, core, rank};

#[test]
fn each_change_of_a_peer_is_one_event() {
    on_chips::<Relinking>(2, |world, node, me| {
        let (core, peer) = (core(world), rank(1));
        if me == 1 {
            return idle_until(world, 500_000);
        }
        let mut watch = node.watch();
        assert_eq!(watch.next(NEVER), Ok(Event::Up { peer, version: 0 }));
        for fails in [false, true] {
            if fails {
                world.kernel().declare_failed(peer).unwrap();
                assert_eq!(watch.next(NEVER), Ok(Event::Failed { peer, fault: Why::Declared }));
            }
            assert_eq!(watch.next(ticks(world, 20_000)), Err(Error::TimedOut));
            node.supervisor(core).reset(peer).unwrap();
            assert_eq!(
                [(); 2].map(|()| watch.next(NEVER).unwrap()),
                [Event::Restarted { peer }, Event::Up { peer, version: 0 }]
            );
        }
    });
}

#[test]
fn a_halt_is_an_event_within_the_limit_and_so_is_a_core_that_does_not_come_back() {
    const HALT: u64 = 330_000;
    on_chips::<Relinking>(3, |world, node, me| {
        let (core, peer) = (core(world), rank(1));
        match me {
            0 => {
                let mut watch = node
                    .watch()
                    .with_heartbeats(Duration::from_millis(1))
                    .expecting(peer, Duration::from_millis(2));
                assert!(
                    [(); 2].map(|()| matches!(watch.next(NEVER), Ok(Event::Up { .. })))
                        == [true; 2]
                );
                assert_eq!(watch.next(NEVER), Ok(Event::Silent { peer }));
                let silent = core.elapsed();
                assert!((HALT..HALT + 102_000).contains(&silent), "{silent}");
                assert_eq!(watch.next(ticks(world, 150_000)), Err(Error::TimedOut));
                assert_eq!(watch.next(NEVER), Ok(Event::Silent { peer }));
                assert!((200_000..310_000).contains(&(core.elapsed() - silent)));
            }
            1 => {
                core.inject(1, When::Ticks(HALT - core.elapsed()), Fault::Halt);
                loop {
                    node.beat();
                    core.pause(20_000);
                }
            }
            // It never beats, so nothing is expected of it.
            _ => idle_until(world, 50_000),
        }
    });
}

/// What each of two ranks finds the other's version to be.
fn versions<A: Config, B: Config>() -> [Result<u32, KernelError>; 2] {
    fn ask<C: Config>(world: &World<C>) -> Result<u32, KernelError> {
        let (kernel, peer) = (world.kernel(), rank(1 - world.rank().index()));
        let _ = world.receive(world.rank(), TAG, &mut [0u8], ticks(world, 20_000));
        kernel.peer_version(peer)
    }
    let found = std::cell::RefCell::new([Err(KernelError::TimedOut); 2]);
    let report = simulate(&chip::<Tiny>(1, 2), 1, |core| {
        let keep = |version| found.borrow_mut()[core.rank()] = version;
        if core.rank() == 0 {
            boot::<A>(core, |world| keep(ask(world)))
        } else {
            boot::<B>(core, |world| keep(ask(world)))
        }
    });
    assert_eq!(report.failure, None);
    found.into_inner()
}

#[test]
fn ranks_link_if_they_share_a_version_and_each_can_read_the_others() {
    config!(struct Two: Tiny { APP_VERSION: 2 });
    config!(struct OneToThree: Tiny { APP_VERSION: 3, OLDEST_APP_VERSION: Some(1) });
    config!(struct ThreeOn: Tiny { APP_VERSION: u32::MAX, OLDEST_APP_VERSION: Some(3) });
    assert_eq!(versions::<Two, OneToThree>(), [Ok(3), Ok(2)]);
    assert_eq!(versions::<ThreeOn, OneToThree>(), [Ok(3), Ok(u32::MAX)]);
    let refused = [1, 0]
        .map(|peer| Err(KernelError::PeerFailed { peer: rank(peer), fault: Why::AppVersion }));
    assert_eq!([versions::<Two, ThreeOn>(), versions::<OneToThree, Tiny>()], [refused; 2]);
}

pub fn image(place: [u8; 2], slot: &Slot, body: &[u8]) -> Vec<u8> {
    [ImageHeader::new("worker", place, slot, 0, body).bytes(), body].concat()
}

pub fn slot(core: Core) -> Slot {
    core.slot((core.rank() + 1) % core.ranks()).unwrap()
}

#[test]
fn a_bad_image_is_refused_by_name_and_the_core_runs_on() {
    on_chips::<Manual>(2, |world, node, me| {
        if me == 1 {
            assert_eq!(core(world).restarts(), 0);
            return world.barrier(NEVER).unwrap();
        }
        let (cores, slot, body) = (node.supervisor(core(world)), slot(core(world)), pattern(1, 50));
        let good = image([1, 2], &slot, &body);
        for len in 0..good.len() {
            assert_eq!(cores.spawn(rank(1), &good[..len]), Err(SpawnError::CutShort));
            let mut spoilt = good.clone();
            spoilt[len] ^= 0x10;
            assert_eq!(
                cores.spawn(rank(1), &spoilt),
                Err(if len < 6 { SpawnError::NotAnImage } else { SpawnError::Corrupt })
            );
        }
        let end = slot.memory.end;
        for (bad, why) in [
            ([&good[..], &[0]].concat(), SpawnError::Corrupt),
            (image([1, 2], &Slot { memory: 4..end, ..slot.clone() }, &body), SpawnError::Corrupt),
            (image([0, 2], &slot, &body), SpawnError::OtherCore { rank: rank(0) }),
            (image([1, 3], &slot, &body), SpawnError::OtherLayout),
            (image([1, 2], &Slot { layout: 1, ..slot.clone() }, &body), SpawnError::OtherLayout),
            (
                image([1, 2], &Slot { board: "an521", ..slot.clone() }, &body),
                SpawnError::OtherBoard,
            ),
            (
                image([1, 2], &Slot { memory: end - 49..end, ..slot.clone() }, &body),
                SpawnError::TooLarge { len: 50, room: 49 },
            ),
        ] {
            assert_eq!(cores.spawn(rank(1), &bad), Err(why));
        }
        assert_eq!(cores.spawn(rank(0), &good), Err(SpawnError::Core(CoreError::NotControlled)));
        let store = [image([0, 2], &slot, &body), good.clone()].concat();
        assert_eq!(
            ["worker", "work"].map(|name| find_image(&store, name, rank(1))),
            [Some(&good[..]), None]
        );
        world.barrier(NEVER).unwrap();
    });
}

#[test]
fn an_image_is_loaded_from_another_ranks_messages_while_other_pairs_carry_on() {
    on_chips::<Relinking>(3, |world, node, me| {
        let (core, body) = (core(world), pattern(2, 300));
        match me {
            0 => {
                let (cores, mut part) = (node.supervisor(core), [0u8; 47]);
                for expected in [Err(SpawnError::CutShort), Ok(())] {
                    let mut loader = cores.load(rank(2));
                    while let len @ 1.. = world.receive(rank(1), TAG, &mut part, NEVER).unwrap().len
                    {
                        loader.write(&part[..len]).unwrap();
                    }
                    assert_eq!(loader.finish(), expected);
                    if expected.is_err() {
                        assert_eq!(
                            cores.reset(rank(2)),
                            Err(SpawnError::Core(CoreError::NoProgram))
                        );
                    }
                }
                idle_until(world, core.elapsed() + 20_000);
                world.receive(rank(2), TAG, &mut part, NEVER).unwrap();
            }
            1 => {
                let image = image([2, 3], &slot(core), &body);
                for sent in [&image[..200], &image] {
                    sent.chunks(47).chain([&[][..]]).for_each(|part| {
                        world.send_synchronous(rank(0), TAG, part, NEVER).unwrap()
                    });
                }
            }
            _ if core.program() == body => {
                world.send_synchronous(rank(0), TAG, &[1u8], NEVER).unwrap()
            }
            _ => idle_until(world, u64::MAX >> 2),
        }
    });
}

#[test]
fn a_load_that_another_has_come_between_starts_nothing() {
    on_chips::<Relinking>(2, |world, node, me| {
        if me == 1 {
            return assert!([&[][..], b"BBBB"].contains(&&core(world).program()[..]));
        }
        let cores = node.supervisor(core(world));
        let [first, second] =
            [b"AAAA", b"BBBB"].map(|body| image([1, 2], &slot(core(world)), body));
        let (mut loader, (start, rest)) = (cores.load(rank(1)), first.split_at(first.len() - 2));
        loader.write(start).unwrap();
        cores.spawn(rank(1), &second).and(cores.stop(rank(1))).unwrap();
        assert_eq!([loader.write(rest), loader.finish()], [Err(SpawnError::Superseded); 2]);
        cores.reset(rank(1)).unwrap();
    });
}

#[test]
fn a_deadline_holds_however_long_the_heartbeat() {
    on_chips::<Relinking>(1, |world, node, _| {
        assert_eq!(
            node.watch().with_heartbeats(Duration::MAX).next(ticks(world, 1_000)),
            Err(Error::TimedOut)
        );
    });
}

/// Worked out from `services/format.md`, with zlib's CRC-32.
#[test]
fn an_image_starts_with_the_header_of_the_format() {
    let slot = Slot { board: "an521", layout: 0x3440, memory: 0x1020_0000..0x1040_0000 };
    let words =
        [0x3440, 0x1020_0000, 9, 0x1020_0100, 0xcbf4_3926, 0x5d13_eff9].map(u32::to_le_bytes);
    let expected =
        [&b"MOCI\x01\0\x01\x02an521"[..], &[0; 11], b"worker", &[0; 18], words.as_flattened()]
            .concat();
    assert_eq!(
        ImageHeader::new("worker", [1, 2], &slot, 0x1020_0100, b"123456789").bytes(),
        expected
    );
}

#[test]
fn a_task_that_retries_lets_the_supervisor_run_and_its_next_call_waits_for_the_new_boot() {
    moc_services::endpoint!(Boot: () => u32);
    on_chips::<Relinking>(2, |world, node, me| {
        let (core, peer) = (core(world), rank(1));
        if me == 1 {
            return node
                .server::<Boot>()
                .unwrap()
                .serve(ticks(world, 200_000), |()| core.restarts());
        }
        let (boot, is_reset) = (node.client::<Boot>().unwrap(), std::cell::Cell::new(false));
        assert_eq!(boot.call(&(), NEVER), Ok(0));
        world.kernel().declare_failed(peer).unwrap();
        let retry = async {
            while let Err(failed) = boot.call_async(&(), std::future::pending()).await {
                assert!(!is_reset.get());
                assert_eq!(failed.error, Error::Failed { peer, fault: Why::Declared });
            }
            assert_eq!(boot.call_async(&(), std::future::pending()).await, Ok(1));
        };
        let reset = async { is_reset.set(node.supervisor(core).reset(peer).is_ok()) };
        moc_faults::run_tasks(
            core,
            vec![(Box::pin(retry), usize::MAX), (Box::pin(reset), usize::MAX)],
            NEVER,
        );
    });
}

#[test]
fn a_watch_is_woken_when_another_task_acknowledges_a_restart() {
    on_chips::<Manual>(2, |world, node, me| {
        let (core, peer) = (core(world), rank(1));
        if me == 1 {
            return idle_until(world, 300_000);
        }
        let mut watch = node.watch();
        assert_eq!(watch.next(NEVER), Ok(Event::Up { peer, version: 0 }));
        node.supervisor(core).reset(peer).unwrap();
        idle_until(world, 100_000);
        assert_eq!(watch.next(NEVER), Ok(Event::Restarted { peer }));
        let up = async { assert_eq!(watch.next_async().await, Event::Up { peer, version: 0 }) };
        let acknowledge = async { world.kernel().acknowledge_restart(peer).unwrap() };
        moc_faults::run_tasks(
            core,
            vec![(Box::pin(up), usize::MAX), (Box::pin(acknowledge), 1)],
            NEVER,
        );
    });
}
