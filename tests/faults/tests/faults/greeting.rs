//! The doorbell's interrupt answers a peer that starts, so that it waits for nobody's main code.

use std::cell::Cell;
use std::rc::Rc;

use moc_faults::{Tiny, World, chip, run, ticks};
use moc_hal::{Clock, Deadline, Doorbell, Hal, Mask};
use moc_kernel::config;
use moc_services::{Node, Reserve, WhenFull};
use moc_sim::{Chip, Core, Fault, Random, TICKS_PER_SECOND, When};

use crate::{NEVER, TAG, core, rank};

config!(struct Relinking: Tiny { ANNEX: 2048, RELINKS: true });

const SEEDS: u64 = 100;
const SECOND: u64 = TICKS_PER_SECOND as u64;
const SOON: u64 = SECOND / 100;

fn pair(seed: u64) -> Chip {
    let mut chip = chip::<Relinking>(seed, 2);
    chip.runs_ring_handlers = true;
    chip
}

/// What rank 0 does while rank 1 restarts.
#[derive(Clone, Copy)]
enum Away {
    Sleeps,
    Computes,
}

#[derive(Clone, Copy)]
struct Scene {
    seed: u64,
    away: Away,
    /// Whether both ranks have made tagged calls before.
    is_tagged: bool,
    has_interrupt: bool,
}

impl Scene {
    fn all(is_tagged: bool) -> impl Iterator<Item = Self> {
        let each = move |seed| {
            [Away::Sleeps, Away::Computes].map(|away| Self {
                seed,
                away,
                is_tagged,
                has_interrupt: true,
            })
        };
        (0..SEEDS).flat_map(each)
    }

    fn run(self, program: impl Fn(&'static World<Relinking>, Node<Relinking, Core>, Core)) {
        let mut chip = pair(self.seed);
        chip.runs_ring_handlers = self.has_interrupt;
        run::<Relinking>(&chip, self.seed, |world, me| {
            if self.is_tagged && core(world).restarts() == 0 {
                let other = (rank(1 - me), TAG);
                world.send_receive(other, &[0u8], other, &mut [0u8], NEVER).unwrap();
            }
            program(world, Node::new(world), core(world));
        });
    }

    /// Restarts rank 1 in the first tenth of a second in which this core makes no call.
    fn restart_the_other_while_away(self, core: Core) {
        let mut random = Random::new(self.seed);
        let at = SOON + random.below(8 * SOON as usize) as u64;
        let [reset_after, boot_after] = [(); 2].map(|()| random.pick(&[0, 100, 10_000]));
        core.inject(1, When::Ticks(at), Fault::Restart { reset_after, boot_after });
        self.stay_away(core, SECOND);
    }

    fn stay_away(self, core: Core, ticks: u64) {
        match self.away {
            // A pause holds off all interrupts but the doorbell's.
            Away::Computes => (0..1000).for_each(|_| core.pause(ticks / 1000)),
            Away::Sleeps => {
                let end = Deadline::at(core.now().wrapping_add(ticks));
                while !end.has_passed(&core) {
                    core.sleep(end);
                }
            }
        }
    }
}

fn a_handler_stops_a_receiver_that_came_back(scene: Scene) {
    let (sent, is_stopped) = (Rc::new(Cell::new(None)), Cell::new(false));
    scene.run(|world, node, core| {
        if core.rank() == 0 {
            let stop = node.sender::<u8>("stop", Reserve(1), WhenFull::Refuse).unwrap();
            node.receiver::<()>("ready").unwrap().receive(NEVER).unwrap();
            stop.send(&1, NEVER).unwrap();
            stop.flush(NEVER).unwrap();
            let (stop, sent) = (stop.for_handler(), sent.clone());
            core.on_interrupt(move || sent.set(Some(stop.try_send(&2))));
            return scene.restart_the_other_while_away(core);
        }
        let stop = node.receiver::<u8>("stop").unwrap();
        if core.restarts() == 0 {
            let ready = node.sender::<()>("ready", Reserve(1), WhenFull::Wait).unwrap();
            ready.send(&(), NEVER).unwrap();
            return assert_eq!(stop.receive(NEVER), Ok(1));
        }
        core.inject(0, When::Ticks(SOON), Fault::Interrupt);
        is_stopped.set(stop.receive(ticks(world, 2 * SOON)) == Ok(2));
    });
    assert_eq!((sent.get(), is_stopped.get()), (Some(Ok(())), true), "seed {}", scene.seed);
}

/// How long after its restart a subscriber has the value.
fn wait_of_a_restarted_subscriber(scene: Scene, is_masked: bool) -> u64 {
    let wait = Cell::new(None);
    scene.run(|_, node, core| {
        if core.rank() == 0 {
            let seen = node.receiver::<()>("seen").unwrap();
            node.publisher::<u8>("speed").unwrap().publish(&7).unwrap();
            seen.receive(NEVER).unwrap();
            let away = || scene.restart_the_other_while_away(core);
            if is_masked {
                core.masked(away)
            } else {
                away()
            }
            return seen.receive(NEVER).unwrap();
        }
        let (start, mut speed) = (core.elapsed(), node.subscriber::<u8>("speed").unwrap());
        let seen = node.sender::<()>("seen", Reserve(1), WhenFull::Wait).unwrap();
        assert_eq!(speed.changed(NEVER).unwrap().value, 7);
        if core.restarts() == 1 {
            wait.set(Some(core.elapsed() - start));
        }
        seen.send(&(), NEVER).unwrap();
    });
    wait.get().expect("the subscriber has restarted")
}

fn a_restarted_sender_sends_at_once(scene: Scene) {
    let sent = Cell::new(None);
    scene.run(|world, node, core| {
        if core.rank() == 0 {
            let logs = node.receiver::<u32>("logs").unwrap();
            assert_eq!(logs.receive(NEVER), Ok(0));
            scene.restart_the_other_while_away(core);
            return assert_eq!(logs.try_receive(), Ok(Some(1)));
        }
        let logs = node.sender::<u32>("logs", Reserve(1), WhenFull::Wait).unwrap();
        let deadline = if core.restarts() == 0 { NEVER } else { ticks(world, SOON) };
        sent.set(Some((core.restarts(), logs.send(&core.restarts(), deadline))));
    });
    assert_eq!(sent.get(), Some((1, Ok(()))), "seed {}", scene.seed);
}

fn a_restarted_subscriber_reads_at_once(scene: Scene) {
    let wait = wait_of_a_restarted_subscriber(scene, false);
    assert!(wait < SOON, "seed {}: it waited {wait} ticks", scene.seed);
}

#[test]
fn a_handlers_stop_reaches_a_receiver_that_came_back_10_ms_before() {
    Scene::all(false).for_each(a_handler_stops_a_receiver_that_came_back);
}

#[test]
fn a_restarted_subscriber_does_not_wait_for_its_publishers_main_code() {
    Scene::all(false).for_each(a_restarted_subscriber_reads_at_once);
}

#[test]
fn a_restarted_sender_does_not_wait_for_its_receivers_main_code() {
    Scene::all(false).for_each(a_restarted_sender_sends_at_once);
}

#[test]
fn a_rank_that_has_made_tagged_calls_answers_a_restart_as_soon() {
    for scene in Scene::all(true) {
        a_handler_stops_a_receiver_that_came_back(scene);
        a_restarted_subscriber_reads_at_once(scene);
        a_restarted_sender_sends_at_once(scene);
    }
}

#[test]
fn a_rank_that_is_masked_or_has_no_interrupt_answers_at_its_next_call() {
    for scene in Scene::all(false).take(20) {
        let deaf = Scene { has_interrupt: false, ..scene };
        let waits = [
            wait_of_a_restarted_subscriber(scene, true),
            wait_of_a_restarted_subscriber(deaf, false),
        ];
        assert!(waits.iter().all(|&wait| wait > SECOND / 2), "seed {}: {waits:?}", scene.seed);
    }
}

#[test]
fn a_peer_that_rang_before_the_node_was_made_is_answered() {
    for seed in 0..SEEDS {
        let wait = Cell::new(None);
        run::<Relinking>(&pair(seed), seed, |world, me| {
            let core = core(world);
            if me == 0 {
                core.pause((10 * SOON).saturating_sub(core.elapsed()));
                Node::new(world);
                return core.pause(SECOND);
            }
            world.kernel().wait_for_peer(rank(0), ticks(world, 20 * SOON)).unwrap();
            wait.set(Some(core.elapsed()));
        });
        assert!(wait.get().is_some_and(|wait| wait < 11 * SOON), "seed {seed}");
    }
}

#[test]
fn a_link_that_the_handler_brings_up_during_a_send_is_not_absent() {
    for seed in 0..SEEDS {
        let mut chip = pair(seed);
        chip.cores[0].boots_at = Some(100_000);
        run::<Relinking>(&chip, seed, |world, me| {
            let node = Node::new(world);
            if me == 0 {
                let stop = node.sender("stop", Reserve(1), WhenFull::Refuse).unwrap();
                return assert_eq!(stop.send(&(), NEVER), Ok(()));
            }
            assert_eq!(node.receiver::<()>("stop").unwrap().receive(NEVER), Ok(()));
        });
    }
}
