//! What a protocol above the link needs: a part of the window, its peers' boots and news, and the wait.
//!
//! `moc-services` is such a protocol. A program needs nothing here, and it may change in any release.

mod peer;

use core::task::Context;

use moc_hal::{Deadline, Event, Fence, Interrupts, RingHandler};

pub use self::peer::{PeerAnnex, Unread};
use crate::capacity::Capacity;
use crate::config::{Config, Peer, is_tagged};
use crate::engine::Pass;
use crate::kernel::{Check, Kernel, Moment};
use crate::per_core::Progress;
use crate::wire;
use crate::wire::header;
pub use crate::wire::header::{ANNEX_START, ANNOUNCED, SUPERVISES, annex_used};
use crate::wire::lane::Layout;

/// [`ANNEX`](Config::ANNEX) bytes of this rank's window, which it writes and its peers read. Each
/// start zeroes its first three words. Nothing here links the tagged messages or waits for their tables.
///
/// `moc-services` is built on it, and a rank that uses that crate leaves the annex to it.
///
/// A handler may call all but the methods that wait, and [`grow`](Self::grow). The port's loads,
/// stores, cache operations, clock and ring may then interrupt one another.
pub struct Annex<'a, C: Config, H: Interrupts + 'static>(&'a Kernel<C, H>);

/// A kernel as the doorbell's interrupt sees it.
#[repr(transparent)]
struct Greeter<C: Config, H: Interrupts + 'static>(Kernel<C, H>);

// SAFETY: its one method is for handlers, and changes nothing but within `Interrupts::masked`.
unsafe impl<C: Config, H: Interrupts> Sync for Greeter<C, H> {}

impl<C: Config, H: Interrupts> RingHandler for Greeter<C, H> {
    fn rung(&self) {
        let annex = self.0.annex();
        for peer in annex.peers().filter(|peer| peer.peer != annex.own().peer) {
            if peer.may_have_changed() && !peer.attend() {
                // The call that this has interrupted rings again on its way out.
                self.0.per_core().has_missed_ring.set(true);
                self.0.per_core().has_deferred_work.set(true);
            }
        }
    }
}

impl<C: Config, H: Interrupts> Kernel<C, H> {
    /// This rank's annex.
    pub fn annex(&self) -> Annex<'_, C, H> {
        Annex(self)
    }
}

impl<C: Config, H: Interrupts> Clone for Annex<'_, C, H> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config, H: Interrupts> Copy for Annex<'_, C, H> {}

impl<'a, C: Config, H: Interrupts> Annex<'a, C, H> {
    /// The kernel whose annex it is.
    pub fn kernel(self) -> &'a Kernel<C, H> {
        self.0
    }

    /// Where this rank's is.
    pub fn address(self) -> usize {
        self.own().address()
    }

    fn window(self) -> usize {
        self.own().window()
    }

    /// Where the [`FRAMES`](Config::FRAMES) of this rank start. They end with the window's last line.
    pub fn frames(self) -> usize {
        let window = self.0.hal().window(self.0.hal().rank());
        window.base + (window.len & !(C::LINE - 1)) - C::FRAMES.next_multiple_of(C::LINE)
    }

    /// Tells a port that traces.
    pub fn trace(self, event: impl FnOnce() -> Event) {
        self.0.per_core().trace(event);
    }

    /// Changes whenever a link has, or news has been heard. It is even.
    pub fn epoch(self) -> u32 {
        self.0.per_core().standings().epoch()
    }

    /// What this rank last [told](Self::tell) its peers, or 0.
    pub fn news(self) -> u32 {
        // SAFETY: it is a word of this rank's header. Only this core writes it, so no cache is stale.
        unsafe { self.0.hal().load(self.window() + header::NEWS) }
    }

    /// Adds `more` to this rank's news, sets `flags` there, and rings every rank. A peer that hears it
    /// sees all that this rank has stored so far.
    ///
    /// # Safety
    ///
    /// If `moc-services` is used on this kernel afterwards, the news still counts exactly the bytes of its
    /// entries. It reads and writes them without a check.
    ///
    /// ```compile_fail,E0133
    /// moc_host::run_threads(1, |world| world.kernel().annex().tell(0, 4));
    /// ```
    pub unsafe fn tell(self, more: u32, flags: u32) {
        let (hal, word) = (self.0.hal(), self.window() + header::NEWS);
        hal.fence(Fence::Release);
        hal.masked(|| {
            let news = self.news().wrapping_add(more) | flags;
            // SAFETY: it is a word of this rank's header.
            unsafe { hal.store(word, news) };
            hal.clean(word, 4);
            self.own().standings().hear(self.own().peer, news);
            self.0.per_core().is_announced.set(news & ANNOUNCED != 0);
        });
        // Of this rank and a peer that has just written something, at least one sees the other's.
        hal.fence(Fence::Full);
        (0..hal.ranks()).for_each(|peer| hal.ring(peer));
    }

    /// Tells of so many more bytes. The rank's next tagged send, receive or wait announces them.
    ///
    /// # Safety
    ///
    /// As for [`tell`](Self::tell).
    ///
    /// ```compile_fail,E0133
    /// moc_host::run_threads(1, |world| world.kernel().annex().grow(4));
    /// ```
    pub unsafe fn grow(self, bytes: u32) {
        // SAFETY: the caller answers for the new count.
        unsafe { self.tell(bytes, 0) };
        if is_tagged::<C>() {
            self.0.announce_later(|kernel| kernel.annex().announce());
        }
    }

    /// Says that this rank has declared what it offers.
    pub fn announce(self) {
        if !self.0.per_core().is_announced.get() {
            // SAFETY: that flag is no part of the count.
            unsafe { self.tell(0, ANNOUNCED) };
        }
    }

    /// Every rank, this one included.
    pub fn peers(self) -> impl DoubleEndedIterator<Item = PeerAnnex<'a, C, H>> {
        // SAFETY: each is one of the ranks.
        (0..self.0.hal().ranks()).map(move |index| unsafe { self.peer(index) })
    }

    /// This rank, as its peers see it.
    pub fn own(self) -> PeerAnnex<'a, C, H> {
        // SAFETY: the port was admitted, so its rank is one of its ranks.
        unsafe { self.peer(self.0.hal().rank()) }
    }

    /// The rank `index`.
    ///
    /// # Safety
    ///
    /// It is one of the ranks.
    pub unsafe fn peer(self, index: usize) -> PeerAnnex<'a, C, H> {
        // SAFETY: there are no more ranks than the configuration has room for.
        PeerAnnex::new(self.0, unsafe { Peer::<C>::checked(index).unwrap_unchecked() })
    }

    /// Sees to each link that is not as it was, and hears each peer's news. It says whether all
    /// could be read.
    pub fn refresh(self) -> bool {
        let (hal, mut restless) = (self.0.hal(), 0);
        // A pair needs no loop. This rank's link to itself stays up, and it hears its news as it tells it.
        let mut other = if C::Ranks::N == 2 { hal.rank() ^ 1 } else { 0 };
        while other < hal.ranks() {
            // SAFETY: it is one of the ranks.
            if (C::Ranks::N == 2 || other != hal.rank()) && !unsafe { self.peer(other) }.is_quiet()
            {
                restless |= 1 << other;
            }
            other = if C::Ranks::N == 2 { usize::MAX } else { other + 1 };
        }
        restless == 0 || self.attend(restless)
    }

    #[cold]
    fn attend(self, ranks: u32) -> bool {
        let peers = self.peers().filter(|peer| ranks >> peer.rank().index() & 1 != 0);
        peers.fold(true, |is_fresh, peer| peer.attend() & is_fresh)
    }

    /// Has the doorbell's interrupt answer each peer that starts, from now on.
    pub fn answer_at_each_ring(self)
    where
        'a: 'static,
    {
        // SAFETY: the wrapper is transparent.
        self.0.hal().on_ring(unsafe { &*core::ptr::from_ref(self.0).cast::<Greeter<C, H>>() });
    }

    #[inline(always)]
    fn pass(self, pass: Pass) -> Progress {
        self.refresh();
        if self.0.is_hooked_up() { self.give_turn(pass) } else { Progress::empty() }
    }

    fn give_turn(self, pass: Pass) -> Progress {
        let epoch = self.epoch();
        let progress = self.0.with_links(|engine| engine.give_turn(pass));
        if epoch == self.epoch() {
            return progress;
        }
        // A link that has come up meanwhile has news to be heard.
        self.refresh();
        Progress::MORE
    }

    /// After a first check: announces, and then makes progress and sleeps until `is_ready` or the
    /// deadline. Whoever makes the condition true has to ring. `is_ready` is told whether the links
    /// have just been refreshed, and may call the kernel, but not wait. It says whether that came true.
    #[inline(always)]
    pub fn wait(self, deadline: &Deadline, mut is_ready: impl FnMut(bool) -> bool) -> bool {
        self.announce();
        self.0.wait_with(
            deadline,
            None,
            |pass| self.pass(pass),
            |moment| Check::new(is_ready(moment == Moment::Served), false),
        )
    }

    /// The start of a poll of the `future` at that address, which has [`listen`](Self::listen)ed.
    pub fn check_again(self, future: usize, is_ready: impl FnOnce() -> bool) -> bool {
        self.0.trace(Event::Polling { future });
        is_ready() && self.0.returns(true)
    }

    /// The rest of a poll whose first check has failed. It announces, has any ring wake the task,
    /// refreshes the links, and says whether a last check `is_ready`.
    pub fn listen(
        self,
        task: &Context<'_>,
        future: usize,
        mut is_ready: impl FnMut() -> bool,
    ) -> bool {
        self.announce();
        self.0.listen(
            task,
            future,
            || {
                if self.pass(Pass::Audit) == Progress::MORE {
                    self.0.trace(Event::Polling { future });
                    task.waker().wake_by_ref();
                }
                Progress::empty()
            },
            |_| Check::new(is_ready(), false),
        )
    }

    /// Where in any peer's window this rank has its receipt of that number. Numbers share the words.
    pub fn receipt_place(self, number: usize) -> u32 {
        let hal = self.0.hal();
        (wire::lane_offset::<C>(hal.ranks(), hal.rank()) + Layout::<C>::receipt(number).offset())
            as u32
    }
}
