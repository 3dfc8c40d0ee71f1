//! What a rank's thread shares with its progress thread, and which of them works the network.
//!
//! A rank sends for itself when it rings, and receives for itself while it spins. The progress thread
//! does both at all other times, so writes land while the rank computes or sleeps.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread;
use std::time::Duration;

use moc_board::Board;
use moc_host::Board as Host;

use crate::bell::Bell;
use crate::error::Result;
use crate::lock::lock;
use crate::memory::Memory;
use crate::network::Network;
use crate::os::{self, Event};
use crate::outbox::{LONGEST, Outbox};
use crate::peers::BEATS;
use crate::record::{Kind, Record};

/// How long a write waits for a ring to go with, and how often a busy progress thread looks.
const TICK: Duration = Duration::from_millis(1);

/// How long the messages of a burst are gathered for one packet.
const GATHER: Duration = Duration::from_micros(20);

/// The pause when UCX can neither move nor sleep, as while a peer's shared memory is full.
const STALL: Duration = Duration::from_micros(100);

/// How long a rank that leaves goes on sending what no peer is known to need.
const LINGER: Duration = Duration::from_millis(200);

/// How long a signal handler waits for a progress thread that does not move. That may need the
/// allocator, which the handler may have interrupted.
const STUCK: Duration = Duration::from_secs(1);

/// The last that a progress thread does.
#[derive(Clone, Copy)]
pub(crate) struct Parting {
    /// What the peers are told first, if anything.
    pub(crate) notice: Option<Kind>,
    /// A function that may allocate, and its argument.
    pub(crate) then: (fn(u8), u8),
}

pub(crate) struct Node {
    pub(crate) memory: &'static Memory,
    pub(crate) bell: Bell,
    outbox: Mutex<Outbox>,
    network: Mutex<Network>,
    /// Wakes the progress thread.
    event: Event,
    /// The outbox is to go at once, or after [`GATHER`].
    is_urgent: AtomicBool,
    is_gathering: AtomicBool,
    /// The rank has posted something since it last collected the outbox itself.
    has_posted: AtomicBool,
    /// The rank has looked at the network since the thread last asked.
    has_looked: AtomicBool,
    /// The thread does not listen to the network, so that a packet costs no switch to it.
    stands_by: AtomicBool,
    /// The thread does not come back within a tick.
    dozes: AtomicBool,
    /// The thread has begun a round since this was cleared.
    has_turned: AtomicBool,
    leaving: Mutex<Option<Parting>>,
    has_left: AtomicU32,
}

/// Runs `work` with the timer's signal held off, and tells it whether it was not already.
#[inline]
pub(crate) fn masked<R>(work: impl FnOnce(bool) -> R) -> R {
    struct Unmask;
    impl Drop for Unmask {
        #[allow(unsafe_code)]
        fn drop(&mut self) {
            // SAFETY: it is made only for the outermost mask, and outlives those inside it.
            unsafe { Host::unmask() };
        }
    }
    let outermost = Host::mask().then(|| Unmask);
    work(outermost.is_some())
}

impl Node {
    pub(crate) fn start(
        network: Network,
        memory: &'static Memory,
        patience: Duration,
    ) -> Result<&'static Self> {
        let unable = |error| format!("cannot start its progress thread: {error}");
        let node: &Self = Box::leak(Box::new(Self {
            memory,
            bell: Bell::default(),
            outbox: Mutex::new(Outbox::new()),
            network: Mutex::new(network),
            event: Event::new().map_err(unable)?,
            is_urgent: false.into(),
            is_gathering: false.into(),
            has_posted: false.into(),
            has_looked: false.into(),
            stands_by: false.into(),
            dozes: false.into(),
            has_turned: false.into(),
            leaving: Mutex::new(None),
            has_left: 0.into(),
        }));
        let thread = thread::Builder::new().name("progress".into());
        thread.spawn(move || node.serve(patience / BEATS)).map_err(unable)?;
        Ok(node)
    }

    /// Has `record` go with the next ring, or else within a tick or two.
    pub(crate) fn post(&self, record: Record<'_>) {
        for start in (0..record.bytes.len().max(1)).step_by(LONGEST) {
            let bytes = &record.bytes[start..record.bytes.len().min(start + LONGEST)];
            let piece = Record { offset: record.offset + start, bytes, ..record };
            let add = |_| {
                self.has_posted.store(true, Relaxed);
                lock(&self.outbox).add(piece, Host::is_in_handler)
            };
            while !masked(add) {
                self.flush();
                thread::yield_now();
            }
        }
        self.rouse();
    }

    fn rouse(&self) {
        if self.dozes.load(SeqCst) && self.dozes.swap(false, SeqCst) {
            self.event.raise();
        }
    }

    /// Runs `work` on the rank's thread if that needs no wait, and else has the outbox sent. Masked
    /// code may be a signal handler, which must stay out of UCX.
    fn work(&self, work: impl FnOnce(&mut Network)) {
        masked(|is_main_code| match is_main_code.then(|| self.network.try_lock()) {
            Some(Ok(mut network)) => {
                if self.has_posted.load(Relaxed) {
                    self.has_posted.store(false, Relaxed);
                    network.collect(&self.outbox);
                }
                work(&mut network);
                self.tell(&mut network);
            }
            _ if lock(&self.outbox).age().is_some() => {
                self.is_urgent.store(true, SeqCst);
                self.event.raise();
            }
            _ => {}
        });
    }

    /// Whatever lands rings. A sender's wish for a ring could cross the write that it waits for.
    fn tell(&self, network: &mut Network) {
        if network.peers.take_news() {
            self.bell.ring();
        }
    }

    /// Sends what has been posted, without blocking.
    pub(crate) fn flush(&self) {
        self.work(|network| _ = network.send());
    }

    /// Has the progress thread send it, unless this thread does first.
    pub(crate) fn flush_soon(&self) {
        if !self.is_gathering.swap(true, SeqCst) {
            self.event.raise();
        }
    }

    /// [`flush`](Self::flush), and lands what has come. It says whether UCX had anything to do.
    pub(crate) fn look(&self) -> bool {
        let mut has_moved = false;
        // A handler's look lands nothing, so the thread must not stand by for it.
        if !self.has_looked.load(SeqCst) && masked(|is_main_code| is_main_code) {
            self.has_looked.store(true, SeqCst);
        }
        self.work(|network| {
            network.send();
            has_moved = network.progress();
        });
        if has_moved {
            self.rouse();
        }
        has_moved
    }

    /// Leaves the network to the progress thread, before a sleep.
    pub(crate) fn hand_over(&self) {
        self.flush();
        self.has_looked.store(false, SeqCst);
        if self.stands_by.swap(false, SeqCst) {
            self.event.raise();
        }
    }

    /// Has all ranks take it that this boot of `rank` has ended.
    pub(crate) fn void(&self, rank: usize, boot: u32) {
        self.post(Record { offset: rank, ..Record::notice(Kind::Void, &boot.to_le_bytes()) });
        if !Host::is_in_handler() {
            masked(|_| {
                let mut network = lock(&self.network);
                network.collect(&self.outbox);
                self.tell(&mut network);
            });
        }
        self.is_urgent.store(true, SeqCst);
        self.event.raise();
    }

    /// Waits until the progress thread has parted. With a notice, every peer then has all that was
    /// posted, or is lost.
    pub(crate) fn leave(&self, parting: Parting) {
        *lock(&self.leaving) = Some(parting);
        let (limit, mut asked_at) = (Host::is_in_handler().then_some(STUCK), None);
        while self.has_left.load(SeqCst) == 0 {
            if asked_at.is_none_or(|at| os::now() >= at + STUCK) {
                if !self.has_turned.swap(false, SeqCst) && asked_at.and(limit).is_some() {
                    return;
                }
                asked_at = Some(os::now());
                self.event.raise();
            }
            os::wait(&self.has_left, 0, limit);
        }
    }

    fn part(&self, Parting { then: (function, argument), .. }: Parting) {
        function(argument);
        self.has_left.store(1, SeqCst);
        os::wake_all(&self.has_left);
    }

    /// Whether the rank is working the network itself.
    fn may_stand_by(&self) -> bool {
        // Either `hand_over` sees this, or this sees that the rank has stopped looking.
        self.stands_by.store(true, SeqCst);
        let has_looked = self.has_looked.swap(false, SeqCst);
        self.stands_by.fetch_and(has_looked, SeqCst);
        has_looked
    }

    /// The progress thread.
    fn serve(&self, beat: Duration) {
        let (mut next_beat, mut left_at, mut was_raised) = (os::now() + beat, None, false);
        loop {
            self.dozes.store(false, SeqCst);
            self.has_turned.store(true, SeqCst);
            if self.is_gathering.load(SeqCst) {
                self.event.wait(None, GATHER);
                self.is_gathering.store(false, SeqCst);
                self.is_urgent.store(true, SeqCst);
            }
            let (parting, now) = (*lock(&self.leaving), os::now());
            if let Some(parting @ Parting { notice: None, .. }) = parting {
                return self.part(parting);
            }
            let notice = parting.filter(|_| left_at.is_none()).and_then(|parting| parting.notice);
            left_at = left_at.or(notice.and(Some(now)));
            let is_overdue = lock(&self.outbox).age().is_some_and(|age| age >= TICK);
            let collects = self.is_urgent.swap(false, SeqCst) || is_overdue || left_at.is_some();
            if !collects && now < next_beat && self.may_stand_by() {
                self.event.wait(None, TICK);
                continue;
            }
            let mut network = lock(&self.network);
            if collects {
                network.collect(&self.outbox);
            }
            notice.into_iter().for_each(|notice| network.peers.leave(notice));
            if now >= next_beat {
                network.peers.beat();
                next_beat = now + beat;
            }
            network.send();
            let has_moved = network.progress();
            self.tell(&mut network);

            let is_sending = network.is_sending();
            let has_lingered = left_at.is_some_and(|at| !is_sending || now > at + LINGER);
            if let Some(parting) = parting.filter(|_| has_lingered && network.peers.has_left()) {
                return self.part(parting);
            }
            let limit = if has_moved {
                continue;
            } else if !network.worker.arm() {
                STALL
            } else if is_sending || was_raised {
                // A rank that keeps sending then has to raise the event only once in a tick.
                TICK
            } else {
                // Either a post sees this, or this sees the post.
                self.dozes.store(true, SeqCst);
                if lock(&self.outbox).age().is_none() { next_beat - now } else { TICK }
            };
            let events = network.worker.events;
            drop(network);
            was_raised = self.event.wait(Some(events), limit);
        }
    }
}
