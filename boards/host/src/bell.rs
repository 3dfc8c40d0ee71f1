//! Doorbells made of futexes, or of what the system has in their place.
//!
//! A ring is one load unless the peer listens. The fence that belongs between the ringer's stores
//! and that load is paid by the listener, with `membarrier`. Where that is forbidden, or where
//! ranks outnumber CPUs and so sleep often, ringers fence for themselves.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{self, AtomicBool};
use std::task::Waker;
use std::time::Duration;
use std::{io, thread};

use moc_board::tasks::Tasks;
use moc_hal::Deadline;

use crate::mailbox::{Mailbox, Mailboxes};
use crate::{system, threaded};

/// The rank wants to hear of the next ring.
const LISTENING: u32 = 1;
/// Ringers must fence.
const FENCED: u32 = 2;

/// Looks with a pause, then with a yield, before a sleep. Polling with no pause is slower.
const BRIEF_SPINS: u32 = 128;
const PAUSED_SPINS: u32 = 4096;
const YIELDING_SPINS: u32 = PAUSED_SPINS + 64;

/// After this many waits in a row that outlasted their looks, only the brief looks are made,
/// except in one wait out of so many.
const VAIN_WAITS: u32 = 8;
const RETRY_EVERY: u32 = 64;

/// Far longer than the stores of a ringer that has not yet seen `FENCED` can stay unseen.
const STORES_LAND: Duration = Duration::from_millis(1);

impl Mailbox {
    #[inline(always)]
    pub(crate) fn may_listen(&self) -> bool {
        atomic::compiler_fence(SeqCst);
        self.flags.load(Relaxed) != 0
    }

    #[inline(always)]
    pub(crate) fn ring(&self) {
        if self.may_listen() {
            self.ring_listener();
        }
    }

    #[cold]
    fn ring_listener(&self) {
        atomic::fence(SeqCst);
        if self.flags.load(Relaxed) & LISTENING != 0
            && self.flags.fetch_and(!LISTENING, SeqCst) & LISTENING != 0
        {
            self.wake();
        }
    }

    fn wake(&self) {
        self.rings.fetch_add(1, SeqCst);
        system::wake_all(&self.rings);
    }

    /// From here on, either a ring is counted or the stores before it can be seen.
    fn listen(&self, fence_everyone: impl FnOnce() -> io::Result<()>) {
        let before = self.flags.fetch_or(LISTENING, SeqCst);
        if before == 0
            && let Err(error) = fence_everyone()
        {
            if system::will_last(&error) {
                self.flags.fetch_or(FENCED, SeqCst);
                thread::sleep(STORES_LAND);
            }
            // It worked at start-up. Without it a ring could be lost, so count one.
            self.ring_listener();
        }
        atomic::fence(SeqCst);
    }
}

/// The wakers of one rank, which a thread wakes in place of an interrupt handler.
#[derive(Debug, Default)]
pub(crate) struct Wakers {
    waiting: spin::Mutex<Tasks>,
    closed: AtomicBool,
}

impl Wakers {
    fn serve(&self, mailbox: &Mailbox, mut seen: u32) {
        while !self.closed.load(SeqCst) {
            system::wait(&mailbox.rings, seen, None);
            seen = mailbox.rings.load(SeqCst);
            let waiting = self.waiting.lock().take();
            waiting.into_iter().for_each(Waker::wake);
        }
    }

    /// Ends the thread.
    pub(crate) fn close(&self, mailbox: &Mailbox) {
        self.closed.store(true, SeqCst);
        mailbox.wake();
    }
}

/// One rank's own end of its doorbell.
#[derive(Debug)]
pub(crate) struct Bell {
    pub(crate) mailbox: &'static Mailbox,
    all: &'static [Mailbox],
    pub(crate) wakers: Arc<Wakers>,
    /// Whether the wakers' thread runs, once it has been started or refused for good.
    served: Cell<Option<bool>>,
    /// The count of rings at the last `arm`, until a sleep uses it.
    armed: Cell<Option<u32>>,
    crowded: bool,
    /// Whether the last wait outlasted its looks, and how many in a row did before it.
    missed: Cell<bool>,
    misses: Cell<u32>,
}

impl Bell {
    pub(crate) fn new(mailboxes: &'static Mailboxes, rank: usize, ranks: usize) -> Self {
        let crowded = ranks > thread::available_parallelism().map_or(1, usize::from);
        if crowded || system::is_refused("membarrier") || !system::accept_fences() {
            for mailbox in mailboxes {
                mailbox.flags.fetch_or(FENCED, SeqCst);
            }
        }
        let mailbox = &mailboxes[rank];
        // An earlier boot may have left it set.
        mailbox.flags.fetch_and(!LISTENING, SeqCst);
        Self {
            mailbox,
            all: &mailboxes[..ranks],
            wakers: Arc::default(),
            served: None.into(),
            armed: None.into(),
            crowded,
            missed: false.into(),
            misses: 0.into(),
        }
    }

    pub(crate) fn arm(&self) {
        self.armed.set(Some(self.mailbox.rings.load(SeqCst)));
        self.mailbox.listen(system::fence_everyone);
    }

    pub(crate) fn sleep(&self, deadline: Deadline) {
        match self.armed.take() {
            Some(seen) => {
                let rings = &self.mailbox.rings;
                threaded::give_way(|| {
                    system::wait(rings, seen, deadline.ticks_left(system::now()))
                });
            }
            // Rings since the last sleep went unheard, so the caller has to look again.
            None => self.arm(),
        }
    }

    #[inline]
    pub(crate) fn spin(&self, round: u32) -> bool {
        let missed = self.missed.replace(round >= PAUSED_SPINS);
        match round {
            _ if self.crowded => return false,
            1 => self.misses.set(if missed { self.misses.get().wrapping_add(1) } else { 0 }),
            BRIEF_SPINS if self.is_in_vain() => {
                self.missed.set(true);
                self.keep_apart();
                return false;
            }
            PAUSED_SPINS => self.keep_apart(),
            _ if round < PAUSED_SPINS => std::hint::spin_loop(),
            _ if round < YIELDING_SPINS => thread::yield_now(),
            _ => return false,
        }
        true
    }

    /// Moves to another CPU if a rank has been waiting on this one too. Two that wake each other seldom
    /// look busy enough for the system to part them, and each message then costs a whole spin.
    #[cold]
    fn keep_apart(&self) {
        let Some(cpu) = system::cpu() else { return };
        if self.is_sharing(cpu) {
            system::leave_cpu(cpu);
        }
    }

    /// Each report counts once, since its rank may have been moved by now.
    fn is_sharing(&self, cpu: u32) -> bool {
        self.mailbox.cpu.store(0, Relaxed);
        let has_waited =
            |it: &Mailbox| it.cpu.load(Relaxed) == cpu + 1 && it.cpu.swap(0, Relaxed) != 0;
        let is_sharing = self.all.iter().any(has_waited);
        if !is_sharing {
            self.mailbox.cpu.store(cpu + 1, Relaxed);
        }
        is_sharing
    }

    /// On a busy machine the peer is not running, and looking only keeps it from a CPU.
    fn is_in_vain(&self) -> bool {
        let misses = self.misses.get();
        misses >= VAIN_WAITS && !misses.is_multiple_of(RETRY_EVERY)
    }

    /// Whether the wakers' thread runs. It calls `start` until that works or is refused for good.
    fn is_served(&self, start: impl FnOnce() -> io::Result<()>) -> bool {
        if self.served.get().is_none() {
            self.served.set(match start() {
                Ok(()) => Some(true),
                Err(error) => system::will_last(&error).then_some(false),
            });
        }
        self.served.get() == Some(true)
    }

    pub(crate) fn register_waker(&self, waker: &Waker) {
        let served = self.is_served(|| {
            let (wakers, mailbox) = (Arc::clone(&self.wakers), self.mailbox);
            let seen = mailbox.rings.load(SeqCst);
            let serve = move || wakers.serve(mailbox, seen);
            thread::Builder::new().name("doorbell".into()).spawn(serve).map(drop)
        });
        if !served {
            return waker.wake_by_ref();
        }
        self.wakers.waiting.lock().add(waker);
        self.mailbox.listen(system::fence_everyone);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bell() -> Bell {
        Bell::new(Box::leak(Box::default()), 0, 1)
    }

    #[test]
    fn a_fence_that_is_refused_for_good_is_left_to_ringers() {
        for (kind, lasts) in
            [(io::ErrorKind::PermissionDenied, true), (io::ErrorKind::OutOfMemory, false)]
        {
            let (mailbox, mut calls) = (Mailbox::default(), 0);
            for _ in 0..3 {
                mailbox.listen(|| {
                    calls += 1;
                    Err(kind.into())
                });
            }
            assert_eq!(calls, if lasts { 1 } else { 3 });
            assert_eq!(mailbox.rings.load(SeqCst), calls);
            assert_eq!(mailbox.flags.load(SeqCst) & FENCED != 0, lasts);
        }
    }

    #[test]
    fn the_wakers_thread_is_tried_again_only_after_a_passing_failure() {
        for (kind, lasts) in
            [(io::ErrorKind::PermissionDenied, true), (io::ErrorKind::WouldBlock, false)]
        {
            let bell = bell();
            assert!(!bell.is_served(|| Err(kind.into())));
            assert_eq!(bell.is_served(|| Ok(())), !lasts);
            assert_eq!(bell.is_served(|| panic!("it was started again")), !lasts);
        }
    }

    #[test]
    fn of_two_ranks_that_wait_on_one_cpu_only_the_second_moves_and_only_once() {
        let mailboxes = &*Box::leak(Box::default());
        let [first, second] = [0, 1].map(|rank| Bell::new(mailboxes, rank, 2));
        assert_eq!([first.is_sharing(3), first.is_sharing(3), second.is_sharing(4)], [false; 3]);
        assert_eq!([second.is_sharing(3), second.is_sharing(3)], [true, false]);
    }

    #[test]
    fn looking_is_cut_short_while_it_is_in_vain_and_resumes_once_it_pays() {
        let bell = bell();
        let wait = |rounds: u32| (1..=rounds).take_while(|&round| bell.spin(round)).count() as u32;
        let looks: Vec<_> = (0..RETRY_EVERY).map(|_| wait(u32::MAX)).collect();
        let (patient, brief) = looks.split_at(VAIN_WAITS as usize);
        assert!(patient.iter().all(|&looks| looks > PAUSED_SPINS));
        assert!(brief.iter().all(|&looks| looks < BRIEF_SPINS));
        assert_eq!([wait(1000), wait(1000)], [1000, 1000]);
    }
}
