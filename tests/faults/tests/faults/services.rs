//! Channels, calls and latest values: each claim of the manual, on random chips.

use std::cell::Cell;

use moc_faults::{Tiny, World, chip, run, ticks};
use moc_hal::Hal;
use moc_kernel::{Any, Config, Fault as Why, config};
use moc_services::{Error, Node, Plain, Reserve, WhenFull, endpoint};
use moc_sim::{Core, Fault, Random, When};

use crate::{NEVER, TAG, core, rank};

config!(pub struct Manual: Tiny { ANNEX: 2048 });
config!(pub struct Relinking: Manual { RELINKS: true });
config!(pub struct Roomy: Relinking { ANNEX: 4096, FRAMES: 4096 });

endpoint!(Double: u8 => u16, calls = 1);

/// Runs `program` on a few chips of so many ranks.
#[track_caller]
pub fn on_chips<C: Config>(
    ranks: usize,
    program: impl Fn(&'static World<C>, Node<C, Core>, usize),
) {
    for seed in 0..12 {
        run::<C>(&chip::<C>(seed, ranks), seed, |world, rank| {
            program(world, Node::new(world), rank)
        });
    }
}

/// Waits, in the kernel, until this tick since power-on.
pub fn idle_until<C: Config>(world: &World<C>, tick: u64) {
    let deadline = ticks(world, tick.saturating_sub(core(world).elapsed()));
    assert_eq!(Node::new(world).select(&[], deadline), Err(Error::TimedOut));
}

/// Waits, in the kernel, until another rank has made `is_so` true.
pub fn idle_for<C: Config>(world: &World<C>, is_so: impl Fn() -> bool) {
    while !is_so() {
        idle_until(world, core(world).elapsed() + 2_000);
    }
}

/// Ends this boot.
pub fn restart<C: Config>(world: &World<C>) -> ! {
    core(world).inject(core(world).rank(), When::Steps(0), Fault::RESTART);
    loop {
        core(world).pause(1);
    }
}

/// The place that a test's ranks have got to, which they see at no cost.
#[derive(Default)]
pub struct Stage(Cell<u32>);

impl Stage {
    pub fn advance(&self) {
        self.0.set(self.0.get() + 1);
    }

    pub fn is_at(&self, stage: u32) -> bool {
        self.0.get() >= stage
    }

    pub fn wait_for<C: Config>(&self, world: &World<C>, stage: u32) {
        idle_for(world, || self.is_at(stage));
    }
}

/// [`on_chips`] for ranks that go through stages, on chips whose windows do not all outlast a reset.
#[track_caller]
pub fn in_stages(
    ranks: usize,
    program: impl Fn(&'static World<Roomy>, Node<Roomy, Core>, usize, &Stage),
) {
    for seed in 0..24 {
        let chip = if seed < 16 { chip::<Roomy>(seed, ranks) } else { narrow_chip::<Roomy>(ranks) };
        let (mut chip, stage) = (chip, Stage::default());
        chip.cores.iter_mut().for_each(|core| core.keeps_window = seed % 4 != 3);
        run::<Roomy>(&chip, seed, |world, rank| program(world, Node::new(world), rank, &stage));
    }
}

#[test]
fn a_stop_passes_unread_logs_and_full_tables_and_each_policy_does_as_it_says() {
    on_chips::<Manual>(2, |world, node, me| {
        if me == 1 {
            let (logs, stop) =
                (node.receiver::<u8>("dropped").unwrap(), node.receiver::<u8>("stop").unwrap());
            assert!(
                ["refused", "awaited"].map(|name| node.receiver::<u8>(name).is_ok()) == [true; 2]
            );
            idle_until(world, 100_000);
            assert_eq!((node.select(&[&stop, &logs], NEVER), stop.receive(NEVER)), (Ok(0), Ok(9)));
            assert_eq!(
                (node.select(&[&stop, &logs], NEVER), stop.last_source()),
                (Ok(1), Some(rank(0)))
            );
            return assert_eq!(
                [(); 4].map(|()| logs.try_receive().unwrap()),
                [Some(0), Some(1), Some(2), None]
            );
        }
        let sender = |name, policy| node.sender::<u8>(name, Reserve(3), policy).unwrap();
        let (dropped, refused) =
            (sender("dropped", WhenFull::Drop), sender("refused", WhenFull::Refuse));
        let (awaited, stop) = (sender("awaited", WhenFull::Wait), sender("stop", WhenFull::Refuse));
        (0..3).for_each(|number| awaited.send(&number, NEVER).unwrap());
        (0..3).for_each(|number| refused.send(&number, NEVER).unwrap());
        (0..10).for_each(|number| dropped.send(&number, NEVER).unwrap());
        while world.try_send(rank(1), TAG, &[0u8]).is_ok() {}
        assert_eq!((dropped.dropped(), refused.send(&3, NEVER)), (7, Err(Error::Full)));
        assert_eq!(
            (awaited.try_send(&3), awaited.send(&3, ticks(world, 500))),
            (Err(Error::Full), Err(Error::TimedOut))
        );
        stop.send(&9, NEVER).unwrap();
    });
}

#[test]
fn a_handler_sends_receives_and_publishes_whatever_it_interrupts() {
    on_chips::<Manual>(2, |world, node, me| {
        let (core, name) = (core(world), ["zero", "one"]);
        let (sender, receiver) = (
            node.sender(name[1 - me], Reserve(41), WhenFull::Wait).unwrap(),
            node.receiver::<u8>(name[me]).unwrap(),
        );
        let (publisher, mut subscriber) =
            (node.publisher(name[me]).unwrap(), node.subscriber::<u8>(name[1 - me]).unwrap());
        sender.send(&0u8, NEVER).unwrap();
        let (sender, receiver, publisher) =
            (sender.for_handler(), receiver.for_handler(), publisher.for_handler());
        let (sent, taken) = (Cell::new(1), Cell::new(0));
        core.on_interrupt(move || {
            if sent.get() <= 40 && sender.try_send(&sent.get()).is_ok() {
                sent.set(sent.get() + 1);
            }
            if let Ok(Some(number)) = receiver.try_receive() {
                assert_eq!(number, taken.replace(number + 1));
                publisher.publish(&number).unwrap();
            }
            if sent.get() <= 40 || taken.get() <= 40 {
                core.inject(me, When::Ticks(2_000 + 37 * u64::from(taken.get())), Fault::Interrupt);
            }
        });
        core.inject(me, When::Steps(1), Fault::Interrupt);
        for _ in 0..30 {
            world
                .send_receive(
                    (rank(1 - me), TAG),
                    &[1u8; 700],
                    (rank(1 - me), TAG),
                    &mut [0u8; 700],
                    NEVER,
                )
                .unwrap();
        }
        while subscriber.changed(NEVER).unwrap().value != 40 {}
        idle_until(world, 1_000_000);
    });
}

#[test]
fn a_bad_declaration_is_refused_with_its_cause() {
    on_chips::<Manual>(1, |_, node, _| {
        let sender = |name, room| node.sender::<u8>(name, Reserve(room), WhenFull::Wait).err();
        assert_eq!(
            [sender("", 1), sender("a name of twenty-five big", 1)],
            [Some(Error::BadName); 2]
        );
        assert_eq!([sender("a", 0), sender("a", 4097)], [Some(Error::BadReserve); 2]);
        let lacking = 4 * (3 + 20 + 11 + 4096 * 2) - 2048;
        assert_eq!(
            sender("a", 4096).unwrap().to_string(),
            format!("\"a\" does not fit: the setting ANNEX lacks {lacking} bytes")
        );
        assert_eq!([sender("a", 2), sender("a", 2)], [None; 2]);
        assert_eq!(sender("a", 3), Some(Error::Redeclared));
        assert_eq!(node.free_bytes(), 2048 - 4 * (3 + 20 + 11 + 2 * 2));
        assert_eq!(
            node.sender::<i8>("a", Reserve(2), WhenFull::Wait).err(),
            Some(Error::Redeclared)
        );
    });
}

#[test]
fn a_call_finds_its_server_on_any_rank_or_says_at_once_why_not() {
    endpoint!(Unserved: u8 => u16);
    endpoint!(Changed: u8 => i16, name = "Double");
    on_chips::<Manual>(3, |world, node, me| {
        let why = |failed: moc_services::CallError| (failed.error, failed.may_have_run);
        match me {
            0 => assert_eq!(
                node.client::<Changed>().unwrap().call(&1, NEVER).map_err(why),
                Err((Error::Mismatch { peer: rank(2) }, false))
            ),
            1 => {
                assert_eq!(
                    node.client::<Unserved>().unwrap().call(&1, NEVER).map_err(why),
                    Err((Error::Unknown, false))
                );
                let double = node.client::<Double>().unwrap();
                assert_eq!(double.call(&200, NEVER), Ok(400));
                assert_eq!(
                    double.call(&0, NEVER).map_err(why),
                    Err((Error::Unanswered { peer: rank(2) }, true))
                );
            }
            _ => {
                let server = node.server::<Double>().unwrap();
                let (number, caller) = server.next(NEVER).unwrap();
                assert_eq!(caller.caller(), rank(1));
                caller.reply(&(2 * u16::from(number)));
                drop(server.next(NEVER).unwrap());
            }
        }
        idle_until(world, 200_000);
    });
}

#[test]
fn a_late_reply_is_not_the_next_calls_and_a_call_that_was_not_taken_never_runs() {
    on_chips::<Manual>(2, |world, node, me| {
        if me == 0 {
            let double = node.client::<Double>().unwrap();
            let failed =
                [1, 2].map(|number| double.call(&number, ticks(world, 50_000)).unwrap_err());
            assert_eq!(
                failed.map(|it| (it.error, it.may_have_run)),
                [(Error::TimedOut, true), (Error::TimedOut, false)]
            );
            return assert_eq!(double.call(&3, NEVER), Ok(6));
        }
        let server = node.server::<Double>().unwrap();
        let (_, late) = server.next(NEVER).unwrap();
        idle_until(world, 150_000);
        let (number, caller) = server.next(NEVER).unwrap();
        late.reply(&2);
        idle_until(world, 200_000);
        caller.reply(&(2 * u16::from(number)));
    });
}

#[test]
fn a_restart_fails_the_call_under_way_at_once_and_gives_the_new_boot_nothing_old() {
    on_chips::<Manual>(2, |world, node, me| {
        let (restarted, core) = (Error::Restarted { peer: rank(1) }, core(world));
        if me == 0 {
            let (double, sender) = (
                node.client::<Double>().unwrap(),
                node.sender("numbers", Reserve(4), WhenFull::Wait).unwrap(),
            );
            [1u8, 2].iter().for_each(|number| sender.send(number, NEVER).unwrap());
            let failed = [1, 2].map(|number| double.call(&number, NEVER).unwrap_err());
            assert_eq!(
                failed.map(|it| (it.error, it.may_have_run)),
                [(restarted, true), (restarted, false)]
            );
            assert_eq!((sender.send(&3, NEVER), sender.unconfirmed()), (Err(restarted), 2));
            world.kernel().acknowledge_restart(rank(1)).unwrap();
            sender.send(&4, NEVER).unwrap();
            return assert_eq!((double.call(&5, NEVER), sender.unconfirmed()), (Ok(10), 2));
        }
        let (server, receiver) =
            (node.server::<Double>().unwrap(), node.receiver::<u8>("numbers").unwrap());
        let (number, caller) = server.next(NEVER).unwrap();
        if core.restarts() == 0 {
            core.inject(1, When::Steps(1), Fault::RESTART);
            idle_until(world, u64::MAX >> 2);
        }
        assert_eq!((number, receiver.receive(NEVER)), (5, Ok(4)));
        caller.reply(&10);
    });
}

#[test]
fn a_reader_has_the_newest_value_and_its_age_also_after_either_side_restarts() {
    on_chips::<Relinking>(2, |world, node, me| {
        let core = core(world);
        if me == 1 {
            let publisher = node.publisher::<u32>("speed").unwrap();
            if core.restarts() == 0 {
                idle_until(world, 20_000);
                (1..=5).for_each(|speed| publisher.publish(&speed).unwrap());
                core.inject(1, When::Ticks(200_000), Fault::RESTART);
            }
            idle_until(world, 400_000);
            return publisher.publish(&6).unwrap();
        }
        let mut subscriber = node.subscriber::<u32>("speed").unwrap();
        if core.restarts() == 0 {
            assert!(matches!(subscriber.latest(), Err(Error::Absent | Error::Empty)));
            core.inject(0, When::Ticks(50_000), Fault::RESTART);
        }
        idle_until(world, 120_000);
        let first = subscriber.latest().unwrap();
        assert_eq!((first.value, first.missed, first.is_live, first.source), (5, 4, true, rank(1)));
        assert!((850..1_100).contains(&first.age.as_micros()), "{first:?}");
        idle_until(world, 320_000);
        let kept = subscriber.latest().unwrap();
        assert!(
            kept.value == 5 && !kept.is_live && (2_850..3_100).contains(&kept.age.as_micros()),
            "{kept:?}"
        );
        assert_eq!(
            subscriber.changed(NEVER).map(|it| (it.value, it.missed, it.is_live)),
            Ok((6, 0, true))
        );
    });
}

#[test]
fn a_rank_with_no_annex_offers_nothing_and_still_takes_plain_messages() {
    for seed in 0..8 {
        let report =
            moc_faults::simulate(&chip::<Manual>(seed, 2), seed, |core| match core.rank() {
                0 => moc_faults::boot::<Manual>(core, |world| {
                    let sender =
                        Node::new(world).sender("log", Reserve(1), WhenFull::Wait).unwrap();
                    assert_eq!(sender.send(&1u8, NEVER), Err(Error::Unknown));
                    world.send_synchronous(rank(1), TAG, &[7u8; 90], NEVER).unwrap();
                }),
                _ => moc_faults::boot::<Tiny>(core, |world| {
                    assert_eq!(world.receive(Any, Any, &mut [0u8; 90], NEVER).unwrap().len, 90)
                }),
            });
        assert_eq!(report.failure, None);
    }
}

#[test]
#[allow(unsafe_code)]
fn an_annex_of_garbage_at_worst_cuts_its_owner_off() {
    type Words = Plain<[u32; 3]>;
    let cut_off = Cell::new(0);
    for seed in 0..400 {
        let mut chip = chip::<Manual>(seed, 2);
        chip.checks_wake_ups = false;
        run::<Manual>(&chip, seed, |world, me| {
            let (node, name, value) = (Node::new(world), ["zero", "one"], Plain([1; 3]));
            let (sender, receiver) = (
                node.sender::<Words>(name[1 - me], Reserve(2), WhenFull::Wait).unwrap(),
                node.receiver::<Words>(name[me]).unwrap(),
            );
            let (publisher, mut subscriber) = (
                node.publisher::<Words>(name[me]).unwrap(),
                node.subscriber::<Words>(name[1 - me]).unwrap(),
            );
            let (server, client) =
                (node.server::<Double>().unwrap(), node.client::<Double>().unwrap());
            let mut round = || {
                let _ = (
                    sender.send(&value, ticks(world, 300)),
                    receiver.try_receive(),
                    publisher.publish(&value),
                );
                let _ =
                    (subscriber.latest(), client.call(&1, ticks(world, 300)), server.try_next());
            };
            if me == 0 {
                (0..12).for_each(|_| round());
                let state = world.kernel().peer_state(rank(1));
                return cut_off.set(
                    cut_off.get()
                        + usize::from(state == Ok(moc_kernel::PeerState::Failed(Why::BadAnnex))),
                );
            }
            let mut random = Random::new(seed);
            (0..random.below(3)).for_each(|_| round());
            for _ in 0..60 {
                let choices =
                    [random.bits() as u32, random.below(9) as u32, u32::MAX, u32::MAX - 1, 1 << 31];
                let word = world.kernel().annex().address() + 4 * random.below(260);
                // SAFETY: it is in the annex, which this rank's services no longer use.
                unsafe { core(world).store(word, random.pick(&choices)) };
                core(world).clean(word, 4);
                // Peers read the entries anew only at news.
                let flags = if random.below(8) == 0 { random.below(64) as u32 } else { 0 };
                // SAFETY: this rank's services are no longer used.
                unsafe {
                    world.kernel().annex().tell(0, flags);
                    world.kernel().annex().tell(1 << 31, 0);
                }
                world.kernel().progress();
                core(world).pause(100);
            }
        });
    }
    assert!(cut_off.get() > 40, "only {} were noticed", cut_off.get());
}

/// Worked out from `services/format.md`. A change here parts new firmware from old.
#[test]
#[allow(unsafe_code)]
fn an_annex_holds_the_words_of_the_format() {
    run::<Manual>(&chip::<Manual>(0, 1), 0, |world, _| {
        let node = Node::new(world);
        let (receiver, sender) = (
            node.receiver::<Plain<u16>>("abcde").unwrap(),
            node.sender("abcde", Reserve(2), WhenFull::Wait).unwrap(),
        );
        [7u16, 8].map(Plain).iter().for_each(|number| sender.send(number, NEVER).unwrap());
        assert_eq!(receiver.receive(NEVER), Ok(Plain(7)));
        let (server, client) = (node.server::<Double>().unwrap(), node.client::<Double>().unwrap());
        let serve = async { server.next_async().await.1.reply(&300) };
        let call =
            async { assert_eq!(client.call_async(&9, std::future::pending()).await, Ok(300)) };
        moc_faults::run_tasks(core(world), vec![(Box::pin(serve), 9), (Box::pin(call), 9)], NEVER);
        node.publisher("v").unwrap().publish(&Plain(5u8)).unwrap();

        let (annex, boot) = (world.kernel().annex(), world.kernel().incarnation());
        // SAFETY: they are words of the annex.
        let word = |index: usize| unsafe { core(world).load(annex.address() + 4 * index) };
        let words: [u32; 178] = std::array::from_fn(word);
        assert_eq!(annex.news(), 1 << 31 | 700);
        let (name, double) = ([0x6463_6261, 0x65, 0, 0, 0, 0], [0x6275_6f44, 0x656c, 0, 0, 0, 0]);
        let (print, spread) = (DOUBLE_FINGERPRINT, |it: u32| it.wrapping_mul(0x9e37_79b9));
        let first = spread(spread(boot.wrapping_mul(2)).wrapping_add(4 * 32)) << 1 | 1;
        for (at, expected) in [
            (0, &[0][..]),
            // The receiver, its lane's boot, and its count.
            (3, &[116, 0x0001_0300, 0x0002_0000, 0x5964_6673]),
            (7, &name),
            (23, &[boot]),
            (31, &[first.wrapping_add(1)]),
            // The sender, its slots, its lane's boot, its count, and that it has not waited.
            (32, &[140, 0x0002_1200, 0x0002_0000, 0x5964_6673]),
            (36, &name),
            (52, &[2, 7, 2, 8, boot]),
            (64, &[first.wrapping_add(2), first]),
            // The server: the ticket taken, the one answered, and the reply.
            (67, &[132, 0x0001_0500, 0x0001_0003, print]),
            (71, &double),
            (96, &[2, 2, 2, 0x02ac]),
            // The client: the request, the newest ticket with the slots in use, and the slot's ticket.
            (100, &[128, 0x0001_0400, 0x0001_0000, print]),
            (120, &[1, 9]),
            (130, &[0x202, 2]),
            // The publisher, its newest and its lasting stamp, and its third slot's stamp and frame.
            (132, &[184, 0x0001_4600, 0x0001_0000, 0x39dd_0b31, 0x76]),
            (152, &[13, 13]),
            (164, &[13]),
            (167, &[1, 5]),
        ] {
            assert_eq!(&words[at..at + expected.len()], expected, "at word {at}");
        }
    });
}

/// That of an endpoint from `u8` to `u16`.
const DOUBLE_FINGERPRINT: u32 = 0x92b3_3e31;

#[test]
fn calls_that_all_end_at_once_still_let_a_late_rank_link() {
    let mut chip = chip::<Relinking>(1, 3);
    chip.cores[2].boots_at = Some(30_000);
    let has_linked = Cell::new(false);
    run::<Relinking>(&chip, 1, |world, me| {
        let node = Node::new(world);
        if me == 2 {
            (0..2).for_each(|peer| {
                _ = world.kernel().wait_for_peer(rank(peer), ticks(world, 200_000)).unwrap()
            });
            return has_linked.set(true);
        }
        let (sender, receiver) = (
            node.sender(["0", "1"][me], Reserve(2), WhenFull::Wait).unwrap(),
            node.receiver(["0", "1"][me]).unwrap(),
        );
        while !has_linked.get() {
            sender.send(&1u8, NEVER).unwrap();
            assert_eq!(receiver.receive(NEVER), Ok(1u8));
        }
    });
}

#[test]
fn a_handler_that_interrupts_a_cut_gives_its_message_to_one_receiver() {
    let chip = moc_sim::Chip::uniform(
        3,
        moc_sim::CoreKind::PLAIN,
        moc_kernel::window_bytes::<Manual>(3),
        32,
    );
    for step in 0..40 {
        let copies = Cell::new(0);
        run::<Manual>(&chip, 0, |world, me| {
            let (core, node) = (core(world), Node::new(world));
            if me != 0 {
                let receiver = node.receiver::<u8>("c").unwrap();
                assert_eq!(receiver.receive(ticks(world, 10_000)), Err(Error::TimedOut));
                core.pause(23_000 - core.elapsed());
                while let Ok(number) = receiver.receive(ticks(world, 500)) {
                    copies.set(copies.get() + u32::from(number == 2));
                }
                return;
            }
            let sender = node.sender("c", Reserve(1), WhenFull::Refuse).unwrap();
            node.announce();
            idle_until(world, 20_000);
            sender.try_send(&1u8).unwrap();
            core.on_interrupt(move || {
                sender.for_handler().try_send(&2).into_iter().for_each(|()| core.pause(15_000))
            });
            core.inject(0, When::Steps(step), Fault::Interrupt);
            world.kernel().declare_failed(rank(1)).unwrap();
        });
        assert!(copies.get() <= 1, "at step {step}");
    }
}

#[test]
fn a_task_that_waits_for_a_channel_keeps_a_long_tagged_message_moving() {
    on_chips::<Manual>(2, |world, node, me| {
        let mut bytes = [me as u8; 3000];
        if me == 0 {
            let done = node.sender("done", Reserve(1), WhenFull::Wait).unwrap();
            idle_until(world, 20_000);
            world.send_synchronous(rank(1), TAG, &bytes, NEVER).unwrap();
            return done.send(&(), NEVER).unwrap();
        }
        let done = node.receiver::<()>("done").unwrap();
        let received = world.scope(NEVER, |scope| {
            let request = scope.receive(rank(0), TAG, &mut bytes)?;
            let wait = async { done.receive_async().await.unwrap() };
            moc_faults::run_tasks(core(world), vec![(Box::pin(wait), usize::MAX)], NEVER);
            Ok(request.wait(NEVER).map(drop)?)
        });
        assert_eq!((received, bytes), (Ok(()), [0; 3000]));
    });
}

config!(struct Narrow: Tiny<4> { ANNEX: 512 });

/// A chip on which no word leaves a cache with its neighbour.
fn narrow_chip<C: Config>(ranks: usize) -> moc_sim::Chip {
    let window = moc_kernel::window_bytes::<C>(ranks);
    moc_sim::Chip::uniform(ranks, moc_sim::CoreKind::CACHED, window, 4)
}

#[test]
fn a_client_sees_through_the_caches_that_its_call_was_taken() {
    endpoint!(Hold: u8 => u8, calls = 1);
    for seed in 0..12 {
        run::<Narrow>(&narrow_chip::<Narrow>(2), seed, |world, me| {
            let node = Node::new(world);
            if me == 0 {
                let failed = node.client::<Hold>().unwrap().call(&1, ticks(world, 50_000));
                return assert!(failed.unwrap_err().may_have_run);
            }
            std::mem::forget(node.server::<Hold>().unwrap().next(NEVER).unwrap());
            core(world).pause(100_000);
        });
    }
}

#[test]
fn a_receiver_sees_through_the_caches_that_a_sender_has_turned_to_another() {
    for seed in 0..12 {
        run::<Narrow>(&narrow_chip::<Narrow>(3), seed, |world, me| {
            let node = Node::new(world);
            if me == 0 {
                let sender = node.sender("c", Reserve(1), WhenFull::Wait).unwrap();
                for (number, time) in [(1u8, 30_000), (2, 90_000)] {
                    idle_until(world, time);
                    sender.send(&number, NEVER).unwrap();
                }
                return core(world).pause(100_000);
            }
            let receiver = node.receiver::<u8>("c").unwrap();
            node.announce();
            if me == 2 {
                return assert_eq!(receiver.receive(NEVER), Ok(2));
            }
            node.select(&[&receiver], NEVER).unwrap();
            world.kernel().declare_failed(rank(0)).unwrap();
            core(world).pause(100_000);
            assert_eq!(receiver.try_receive(), Ok(None));
        });
    }
}

#[test]
fn every_word_of_a_value_leaves_a_cache_whose_lines_are_one_word() {
    let mut chip = narrow_chip::<Narrow>(2);
    chip.first_tick = 5 << 32;
    for seed in 0..12 {
        run::<Narrow>(&chip, seed, |world, me| {
            let node = Node::new(world);
            if me == 0 {
                let publisher = node.publisher("speed").unwrap();
                idle_until(world, 100_000);
                return publisher.publish(&7u8).unwrap();
            }
            let speed = node.subscriber::<u8>("speed").unwrap().changed(NEVER).unwrap();
            assert!(speed.value == 7 && speed.age.as_micros() < 100, "{speed:?}");
        });
    }
}
