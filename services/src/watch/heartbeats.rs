//! Turns a halt into an event.
//!
//! The watcher reads each peer's count of beats four times in a limit, and a peer is silent when
//! three checks in a row find it unchanged. A stall of both cores may fill any one of those three
//! gaps unnoticed. The other two still make half the limit, in which a sound peer beats.

use core::time::Duration;

use embassy_futures::select::{Either, select};
use embedded_hal_async::delay::DelayNs;
use moc_hal::{Deadline, Interrupts, MAX_RANKS};
use moc_kernel::{Config, Rank};

use super::{Event, Told, Watch};
use crate::error::Error;
use crate::format::BEATS;
use crate::node::Node;
use crate::words::Theirs;

/// What a check that finds no new beat adds to [`Pulse::doubt`]. One that a wait overslept adds
/// little, as a breakpoint may be hit many times, yet a watcher that always oversleeps finds a halt.
const MISSED: u8 = 16;
const MISSED_IN_A_STALL: u8 = 1;
const SILENT: u8 = 3 * MISSED;

/// The milliseconds, beyond the limit, that a peer has to beat again after a restart.
const DEFAULT_START_UP: u32 = 10_000;
const FOR_EVER: u32 = u32::MAX;

/// A [`Watch`] that also turns a halt into an event.
pub struct Heartbeats<C: Config, H: Interrupts + 'static> {
    watch: Watch<C, H>,
    /// The time between two checks, and that of the next.
    period: Duration,
    due: Deadline,
    /// In ticks: the time of the last check, the gap before it, and the gap planned after it.
    checked: u64,
    gap: u64,
    planned: u64,
    pulses: [Pulse; MAX_RANKS],
}

#[derive(Clone, Copy)]
struct Pulse {
    /// The peer's incarnation and count of beats at the last check, or zeros if no boot of it beats.
    beats: (u32, u32),
    /// The milliseconds that it may go with no such boot, and the ticks left once those have begun.
    start_up: u32,
    left: u64,
    doubt: u8,
    has_beaten: bool,
    is_expected: bool,
}

impl<C: Config, H: Interrupts> Watch<C, H> {
    /// Also expects each peer, from its first [`beat`](Node::beat), to beat more often than every
    /// half `limit`. One that stops is [`Event::Silent`] within `limit` and eight ticks of the
    /// clock, while this is waited on. A stall of both cores, as at a breakpoint, is no silence.
    ///
    /// After a restart, a peer that has beaten before has 10 s and `limit` to beat again.
    /// [`expecting`](Heartbeats::expecting) changes that.
    ///
    /// Without `expecting`, a peer that has never beaten is never silent, and one that has been cut
    /// off is not reported again until it is reset.
    pub fn with_heartbeats(self, limit: Duration) -> Heartbeats<C, H> {
        let now = self.node.kernel.hal().now();
        let pulse = Pulse {
            beats: (0, 0),
            start_up: millis(limit).saturating_add(DEFAULT_START_UP),
            left: 0,
            doubt: 0,
            has_beaten: false,
            is_expected: false,
        };
        Heartbeats {
            watch: self,
            period: limit / 4,
            due: Deadline::at(now),
            checked: now,
            gap: 0,
            planned: 0,
            pulses: [pulse; MAX_RANKS],
        }
    }
}

impl<C: Config, H: Interrupts> Heartbeats<C, H> {
    /// Takes `peer` for silent whenever it has gone this long with no boot that beats: if it does
    /// not start, hangs as it starts, or has not been reset after its last silence. That is found
    /// up to half the limit later. With 50 days or more, such as [`Duration::MAX`], it never is.
    #[must_use]
    pub fn expecting(mut self, peer: Rank, start_up: Duration) -> Self {
        if let Some(pulse) = self.pulses.get_mut(peer.index()) {
            (pulse.start_up, pulse.left, pulse.is_expected) = (millis(start_up), 0, true);
        }
        self
    }

    /// Waits for the next change or silence.
    pub fn next(&mut self, deadline: Deadline) -> Result<Event, Error> {
        let (clock, mut has_waited) = (self.watch.node.kernel.hal(), false);
        loop {
            if let Some(event) = self.silence(has_waited) {
                return Ok(event);
            }
            let now = clock.now();
            let due = self.due.ticks_left(now).unwrap_or(u64::MAX);
            let is_first = deadline.ticks_left(now).is_some_and(|left| left <= due);
            match self.watch.next(if is_first { deadline } else { self.due }) {
                Err(_) if !is_first => has_waited = true,
                found => return found,
            }
        }
    }

    /// [`next`](Self::next) as a future, with a timer of the executor's such as `embassy_time::Delay`.
    pub async fn next_async(&mut self, delay: &mut impl DelayNs) -> Event {
        let (clock, mut has_waited) = (self.watch.node.kernel.hal(), false);
        loop {
            if let Some(event) = self.silence(has_waited) {
                return event;
            }
            let left = clock.duration(self.due.ticks_left(clock.now()).unwrap_or(u64::MAX));
            let micros = seconds(left).saturating_mul(1_000_000);
            let micros = micros.saturating_add(left.subsec_micros() + 1);
            match select(self.watch.next_async(), delay.delay_us(micros)).await {
                Either::First(event) => return event,
                Either::Second(()) => has_waited = true,
            }
        }
    }

    /// Makes a check if one is due, and cuts off the first peer that is silent.
    fn silence(&mut self, has_waited: bool) -> Option<Event> {
        let node = self.watch.node;
        if self.due.has_passed(node.kernel.hal()) {
            self.check(has_waited);
        }
        // One may have come back while the caller saw to another.
        let (peer, pulse) = ranks(node)
            .zip(&mut self.pulses)
            .find(|(peer, pulse)| pulse.doubt >= SILENT && beats_of(node, *peer) == pulse.beats)?;
        (pulse.beats, pulse.left, pulse.doubt) = ((0, 0), 0, 0);
        if node.kernel.annex().peers().nth(peer.index()).is_some_and(|it| it.live_boot().is_some())
        {
            let _ = node.kernel.declare_failed(peer);
            self.watch.note(peer, Told::Failed);
        }
        Some(Event::Silent { peer })
    }

    fn check(&mut self, has_waited: bool) {
        let node = self.watch.node;
        let clock = node.kernel.hal();
        let now = clock.now();
        let gap = now.wrapping_sub(self.checked);
        // A caller that only looks now and then has a pace of its own.
        let usual = if has_waited { self.planned } else { self.planned.max(self.gap) };
        let is_stall = gap / 4 > usual;
        let passed = if is_stall { usual } else { gap };
        let missed = if is_stall && has_waited { MISSED_IN_A_STALL } else { MISSED };

        for ((peer, pulse), told) in ranks(node).zip(&mut self.pulses).zip(&self.watch.told) {
            if peer.index() == clock.rank() {
                continue;
            }
            let beats = beats_of(node, peer);
            // A peer that is cut off has been reported, and its time begins with its reset.
            let is_awaited = pulse.is_expected || pulse.has_beaten && *told != Told::Failed;
            if beats.1 != 0 {
                let is_same = beats == pulse.beats;
                pulse.doubt = if is_same { pulse.doubt.saturating_add(missed) } else { 0 };
                (pulse.left, pulse.has_beaten) = (0, true);
            } else if !is_awaited || pulse.start_up == FOR_EVER {
                (pulse.left, pulse.doubt) = (0, 0);
            } else if pulse.left == 0 {
                let end = clock.after(Duration::from_millis(pulse.start_up.into()));
                (pulse.left, pulse.doubt) = (end.ticks_left(now).unwrap_or(u64::MAX).max(1), 0);
            } else if pulse.left > passed {
                pulse.left -= passed;
            } else {
                pulse.doubt = SILENT;
            }
            pulse.beats = beats;
        }
        // From after the reads, so that the next ones are a whole period later.
        self.due = clock.after(self.period);
        self.planned = self.due.ticks_left(clock.now()).unwrap_or(u64::MAX);
        (self.checked, self.gap) = (now, gap);
    }
}

fn ranks<C: Config, H: Interrupts>(node: Node<C, H>) -> impl Iterator<Item = Rank> {
    (0..node.kernel.hal().ranks() as u8).map(Rank::new)
}

/// The incarnation of `peer` and its count of beats, or zeros unless it is up and has beaten.
fn beats_of<C: Config, H: Interrupts>(node: Node<C, H>, peer: Rank) -> (u32, u32) {
    let read = || {
        let annex = node.kernel.annex();
        let link = annex.peers().nth(peer.index())?;
        let boot = link.live_boot()?;
        let beats = Theirs::start(link)?.get(BEATS).ok().filter(|&beats| beats != 0)?;
        link.confirm(boot).ok().map(|()| (boot, beats))
    };
    read().unwrap_or_default()
}

fn seconds(time: Duration) -> u32 {
    u32::try_from(time.as_secs()).unwrap_or(u32::MAX)
}

/// Rounded up. `as_millis` would work in 128 bits, which costs flash.
fn millis(time: Duration) -> u32 {
    seconds(time).saturating_mul(1000).saturating_add(time.subsec_nanos().div_ceil(1_000_000))
}
