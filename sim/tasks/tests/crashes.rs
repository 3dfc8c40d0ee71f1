//! Crashes in a rig, with and without a supervisor.

use std::future::pending;
use std::time::Duration;

use embassy_time::{Delay, Timer};
use moc_services::{Node, Services};
use moc_sim_tasks::{Rig, World};

type Chip = &'static World<Services<2>>;

const SOON: Duration = Duration::from_millis(3);

fn run(rig: Rig<'_>) {
    // SAFETY: nothing leaves a core.
    #[allow(unsafe_code)]
    unsafe {
        rig.run(Duration::from_secs(1))
    };
}

/// It panics at its first boot, and says at its next that it knows why.
async fn worker(world: Chip) {
    let node = Node::new(world);
    match node.last_crash(world.rank()) {
        None => panic!("sensor {} is missing", 3),
        Some(crash) => {
            node.publisher("line").unwrap().publish(&crash.cause.place().unwrap().1).unwrap()
        }
    }
    pending().await
}

async fn idle(_: Chip) {
    Timer::after_millis(500).await;
}

#[test]
fn a_supervisor_hears_of_a_panic_and_the_next_boot_reads_it_too() {
    for seed in 0..50 {
        let supervisor = async |world: Chip| {
            let node = Node::new(world);
            let (mut crashes, cores) = (node.crashes(), node.supervisor(*world.kernel().hal()));
            let mut line = node.subscriber::<u32>("line").unwrap();
            let crash = crashes.next_async().await;
            let (file, number, _) = crash.cause.place().unwrap();
            assert_eq!((crash.cause.message(), file), ("sensor 3 is missing", file!()));
            cores.reset_async(crash.peer, &mut Delay).await.unwrap();
            assert!(crash.is_halted && !node.last_crash(crash.peer).unwrap().is_halted);
            assert_eq!(line.changed_async().await.unwrap().value, number);
        };
        run(Rig::new(seed).core(supervisor).core(worker));
    }
}

#[test]
fn a_supervisor_hears_of_a_fault_at_any_moment() {
    for seed in 0..50 {
        let supervisor = async |world: Chip| {
            let cause = Node::new(world).crashes().next_async().await.cause;
            assert!(cause.message() == "hard fault" && cause.registers().is_some());
        };
        run(Rig::new(seed).core(supervisor).core(idle).crash(1, SOON));
    }
}

#[test]
#[should_panic = "sensor 3 is missing"]
fn a_panic_with_no_supervisor_fails_the_test() {
    run(Rig::new(1).core(idle).core(worker));
}

#[test]
#[should_panic = "hard fault"]
fn a_fault_with_no_supervisor_fails_the_test() {
    run(Rig::new(1).core(idle).core(idle).crash(1, SOON));
}
