//! Both cores in the simulator, with restarts and halts by seed.

use std::cell::RefCell;
use std::time::Duration;

use moc_services::{Masked, Node, Sender};
use moc_sim::{Fault, When};
use moc_sim_tasks::{Core, Rig, World, image};
use motor::{Stop, V1, V2, app, control};

struct Bench<'a> {
    core: Core,
    upgrade: Vec<u8>,
    news: &'a RefCell<Vec<String>>,
}

impl app::Board for Bench<'_> {
    fn press_button(&self, stop: Masked<Sender<Stop>>) {
        self.core.on_interrupt(move || _ = stop.try_send(&Stop));
        self.core.inject(0, When::Steps(20), Fault::Interrupt);
    }

    fn upgrade(&self) -> &[u8] {
        &self.upgrade
    }

    fn say(&self, news: &str) {
        self.news.borrow_mut().push(news.to_owned());
    }
}

/// What the application said, in a run with these faults.
fn run(seed: u64, faults: impl FnOnce(Rig<'_>) -> Rig<'_>) -> Vec<String> {
    let news = RefCell::new(Vec::new());
    let rig = Rig::new(seed)
        .core(async |world: &'static World<V1>| {
            let core = *world.kernel().hal();
            let bench = Bench { core, upgrade: image(world, "control-v2", 1), news: &news };
            app::run(Node::new(world), core, &bench).await.unwrap();
        })
        .core(async |world: &'static World<V1>| control::run(Node::new(world), 1).await.unwrap())
        .loadable("control-v2", async |world: &'static World<V2>| {
            control::run(Node::new(world), 2).await.unwrap()
        });
    // SAFETY: only text leaves a core.
    #[allow(unsafe_code)]
    unsafe {
        faults(rig).run(Duration::from_secs(10))
    };
    news.take()
}

#[test]
fn the_motor_is_braked_reset_and_upgraded() {
    assert_eq!(
        run(0, |rig| rig),
        [
            "the emergency stop has braked the motor",
            "the control core hung, and is reset",
            "the motor turns again after the hang",
            "the second control firmware works with the first application"
        ]
    );
}

#[test]
fn it_gets_there_whatever_restarts_or_halts() {
    for seed in 0..1000 {
        let within = Duration::from_micros([30, 40_000, 200_000, 200_000][seed as usize % 4]);
        let news = run(seed, |rig| match seed % 5 {
            0 => rig.restart(1, within),
            1 => rig.halt(1, within),
            2 => rig.restart(0, within),
            3 => rig.restart(0, within).halt(1, within),
            _ => rig.restart(1, within).restart(1, within).halt(1, within),
        });
        assert!(
            news.last().is_some_and(|last| last.starts_with("the second control")),
            "seed {seed}: {news:?}"
        );
    }
}
