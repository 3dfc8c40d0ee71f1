//! A supervisor's futures, on a chip whose cores take time to stop.

use std::cell::Cell;

use embassy_futures::yield_now;
use embedded_hal_async::delay::DelayNs;
use moc_faults::{Task, pattern, run_tasks};
use moc_hal::{CoreError, Cores, Program, Slot};
use moc_services::SpawnError;
use moc_sim::Core;

use crate::services::{Relinking, idle_until, on_chips};
use crate::supervision::{image, slot};
use crate::{NEVER, core, rank};

/// Cores that obey a request to stop `takes` microseconds after it. Only the [`Timer`] passes time.
struct Slow {
    core: Core,
    takes: u64,
    now: Cell<u64>,
    asked_at: Cell<Option<u64>>,
}

impl Slow {
    fn new(core: Core, takes: u64) -> Self {
        Self { core, takes, now: Cell::new(0), asked_at: Cell::new(None) }
    }
}

#[allow(unsafe_code)]
impl Cores for Slow {
    fn slot(&self, rank: usize) -> Option<Slot> {
        self.core.slot(rank)
    }

    fn stop(&self, rank: usize) -> Result<(), CoreError> {
        assert!(self.asked_at.get().is_some() && !self.is_stopping(rank), "a stop would block");
        self.core.stop(rank)
    }

    fn request_stop(&self, _: usize, is_wanted: bool) {
        self.asked_at.set(is_wanted.then(|| self.now.get()));
    }

    fn is_stopping(&self, _: usize) -> bool {
        self.asked_at.get().is_some_and(|at| self.now.get() - at < self.takes)
    }

    unsafe fn load(&self, rank: usize, address: u32, bytes: &[u8]) -> Result<(), CoreError> {
        // SAFETY: it is the same call, on the same cores.
        unsafe { self.core.load(rank, address, bytes) }
    }

    unsafe fn start(&self, rank: usize, program: Option<Program>) -> Result<(), CoreError> {
        // SAFETY: it is the same call, on the same cores.
        unsafe { self.core.start(rank, program) }
    }
}

struct Timer<'a>(&'a Slow);

impl DelayNs for Timer<'_> {
    async fn delay_ns(&mut self, nanos: u32) {
        self.0.now.set(self.0.now.get() + u64::from(nanos / 1000));
        yield_now().await;
    }
}

#[test]
fn a_core_that_does_not_stop_is_unresponsive_after_two_seconds_and_runs_on() {
    on_chips::<Relinking>(2, |world, node, me| {
        let (core, cores) = (core(world), Slow::new(core(world), u64::MAX));
        let reset = async {
            let reset = node.supervisor(&cores).reset_async(rank(1), &mut Timer(&cores)).await;
            assert_eq!((reset, cores.asked_at.get()), (Err(CoreError::Unresponsive.into()), None));
            assert!((2_000_000..2_020_000).contains(&cores.now.get()));
        };
        if me == 0 {
            run_tasks(core, vec![(Box::pin(reset), usize::MAX)], NEVER);
        }
        assert_eq!((world.barrier(NEVER), core.restarts()), (Ok(()), 0));
    });
}

#[test]
fn a_stop_that_is_dropped_leaves_the_core_as_it_was_or_parked() {
    for (takes, is_parked) in [(50, true), (51, false)] {
        on_chips::<Relinking>(2, |world, node, me| {
            let (core, cores) = (core(world), Slow::new(core(world), takes));
            if me == 0 {
                let stop = async {
                    _ = node.supervisor(&cores).stop_async(rank(1), &mut Timer(&cores)).await
                };
                run_tasks(core, vec![(Box::pin(stop) as Task<'_>, 1)], NEVER);
                assert_eq!((core.is_gone(1), cores.is_stopping(1)), (is_parked, false));
            }
        });
    }
}

#[test]
fn a_spawn_lets_other_tasks_run_and_stops_no_core_for_a_bad_image() {
    let body = pattern(1, 5_000);
    on_chips::<Relinking>(2, |world, node, me| {
        let (core, cores) = (core(world), Slow::new(core(world), 300));
        if me == 1 {
            assert!(core.restarts() == 0 || core.program() == body);
            return idle_until(world, if core.restarts() == 0 { u64::MAX >> 2 } else { 0 });
        }
        let (good, turns) = (image([1, 2], &slot(core), &body), Cell::new(0));
        let spawn = async {
            let (supervisor, timer) = (node.supervisor(&cores), &mut Timer(&cores));
            let cut_short = supervisor.spawn_async(rank(1), &good[..4_000], timer).await;
            assert_eq!((cut_short, cores.asked_at.get()), (Err(SpawnError::CutShort), None));
            let before = turns.get();
            supervisor.spawn_async(rank(1), &good, timer).await.unwrap();
            assert!(turns.get() >= before + 10);
        };
        let other = async {
            loop {
                turns.set(turns.get() + 1);
                yield_now().await;
            }
        };
        idle_until(world, 20_000);
        run_tasks(core, vec![(Box::pin(spawn), usize::MAX), (Box::pin(other), 50)], NEVER);
    });
}
