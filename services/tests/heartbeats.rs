//! When a peer is taken for silent. Times are in milliseconds of a manual clock.

mod rig;

use std::future::poll_fn;
use std::ops::Range;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use embedded_hal_async::delay::DelayNs;
use moc_hal::{Clock, Polled, SharedRam};
use moc_kernel::Rank;
use moc_services::{Event, Heartbeats, Node, Services};

use crate::rig::{Chip, Time, World, link};

const PEER: Rank = Rank::new(1);

/// Rank 0 watches rank 1.
struct Watcher {
    chip: Chip,
    own: World,
    peer: World,
    watch: Heartbeats<Services<2>, SharedRam<Polled<Time, Time>>>,
}

impl Watcher {
    fn new(limit: u64, start_up: Option<Duration>) -> Self {
        let chip = Chip::new();
        let [own, peer] = chip.linked();
        let mut watch = Node::new(&own).watch().with_heartbeats(Duration::from_millis(limit));
        if let Some(start_up) = start_up {
            watch = watch.expecting(PEER, start_up);
        }
        Self { chip, own, peer, watch }
    }

    /// Looks at each of `times`, just before the peer beats if it does, and gives those of `Silent`.
    fn run(&mut self, times: impl Iterator<Item = u64>, beats: impl Fn(u64) -> bool) -> Vec<u64> {
        let mut silences = Vec::new();
        for now in times {
            self.chip.time.0.set(now * 1000);
            while let Ok(event) = self.watch.next(self.own.kernel().after(Duration::ZERO)) {
                silences.extend((event == Event::Silent { peer: PEER }).then_some(now));
            }
            if beats(now) {
                Node::new(&self.peer).beat();
            }
        }
        silences
    }

    /// A peer that beats until 100, and is then reset. It may get as far as the handshake.
    fn restarted(start_up: Option<Duration>, links: bool) -> Self {
        let mut watcher = Self::new(100, start_up);
        assert_eq!(watcher.run(0..100, |_| true), []);
        watcher.restart(links);
        watcher
    }

    fn restart(&mut self, links: bool) {
        self.peer = self.chip.boot(1);
        if links {
            link(&self.own, &self.peer);
        }
    }

    /// As [`run`](Self::run), but with one future that waits all the time, until the first `Silent`.
    fn wait(
        &mut self,
        times: impl Iterator<Item = u64>,
        beats: impl Fn(u64) -> bool,
    ) -> Option<u64> {
        let mut timer = Timer(self.chip.time);
        let mut silence = pin!(async {
            while self.watch.next_async(&mut timer).await != (Event::Silent { peer: PEER }) {}
        });
        for now in times {
            self.chip.time.0.set(now * 1000);
            if silence.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
                return Some(now);
            }
            if beats(now) {
                Node::new(&self.peer).beat();
            }
        }
        None
    }
}

struct Timer(Time);

impl DelayNs for Timer {
    async fn delay_ns(&mut self, ns: u32) {
        let end = self.0.now() + u64::from(ns / 1_000_000).max(1);
        poll_fn(|_| if self.0.now() < end { Poll::Pending } else { Poll::Ready(()) }).await;
    }
}

#[track_caller]
fn assert_one_in(silences: &[u64], times: Range<u64>) {
    assert!(matches!(silences, [at] if times.contains(at)), "{silences:?} for {times:?}");
}

#[test]
fn a_halt_is_reported_once_and_within_the_limit() {
    for halt in 100..160 {
        let silences = Watcher::new(100, None).run(0..400, |now| now <= halt);
        assert_one_in(&silences, halt + 50..halt + 109);
    }
    let silences = Watcher::new(100, None).run((0..40_000).step_by(10), |now| now < 100);
    assert_one_in(&silences, 150..250);
}

#[test]
fn a_peer_that_hangs_as_it_restarts_is_reported_unasked_and_again() {
    for links in [false, true] {
        let mut watcher = Watcher::restarted(None, links);
        assert_one_in(&watcher.run(100..11_000, |_| false), 10_200..10_260);
        watcher.restart(links);
        assert_one_in(&watcher.run(11_000..22_000, |_| false), 20_300..21_160);
    }
}

#[test]
fn a_peer_that_boots_slowly_is_left_alone() {
    assert_eq!(Watcher::restarted(None, true).run(100..12_000, |now| now >= 10_100), []);
}

#[test]
fn nothing_is_expected_of_a_peer_that_has_never_beaten_or_has_for_ever_to_start() {
    let times = || (100..60_000).step_by(30);
    assert_eq!(Watcher::new(100, None).run(times(), |_| false), []);
    assert_eq!(Watcher::restarted(Some(Duration::MAX), true).run(times(), |_| false), []);
}

#[test]
fn the_time_to_start_is_the_one_given_whatever_the_limit() {
    for (limit, step) in [(1, 1), (1, 100), (1000, 1)] {
        let mut watcher = Watcher::new(limit, Some(Duration::from_secs(60)));
        assert_one_in(&watcher.run((0..61_000).step_by(step), |_| false), 60_000..60_500);
    }
}

#[test]
fn a_stall_of_both_cores_cuts_off_no_sound_peer_whenever_it_comes() {
    for start in 100..250 {
        for stall in [10, 30, 60, 5_000] {
            let times = || (0..start).chain(start + stall..start + stall + 150);
            let beats = |now| (if now < start { now } else { now - stall }) % 49 == 0;
            assert_eq!(Watcher::new(100, None).run(times(), beats), [], "{stall} at {start}");
            assert_eq!(Watcher::new(100, None).wait(times(), beats), None, "{stall} at {start}");
        }
    }
}

#[test]
fn a_breakpoint_that_is_hit_again_and_again_cuts_off_no_sound_peer() {
    let times = (0..100).chain((1..=40).map(|hit| hit * 1000)).chain(40_001..40_200);
    let beats = |now| !(100..=40_000).contains(&now);
    assert_eq!(Watcher::new(100, None).wait(times, beats), None);
}

#[test]
fn a_stall_is_not_taken_from_the_time_to_start() {
    let times = || (0..100).chain(60_100..61_000);
    let watcher = || Watcher::new(100, Some(Duration::from_millis(500)));
    assert_one_in(&watcher().run(times(), |_| false), 60_450..60_550);
    assert_one_in(watcher().wait(times(), |_| false).as_slice(), 60_450..60_550);
}

#[test]
fn a_watcher_that_is_always_late_still_finds_a_halt() {
    let times = || (0..60_000).step_by(1000);
    assert_eq!(Watcher::new(100, None).run(times(), |now| now == 0), [4000]);
    assert_eq!(Watcher::new(100, None).wait(times(), |now| now == 0), Some(49_000));
}

#[test]
fn a_new_boot_that_has_beaten_as_often_as_the_old_is_not_silent() {
    let first_silence = Watcher::new(10, None).run(0..100, |now| now == 0)[0];
    let mut watcher = Watcher::new(10, None);
    watcher.run(0..first_silence, |now| now == 0);
    watcher.peer = watcher.chip.boot(1);
    Node::new(&watcher.peer).beat();
    assert_eq!(watcher.run(first_silence..first_silence + 1, |_| false), []);
}
