//! What a protocol above the link needs: a part of the window, its peers' boots and news, and the wait.

use core::task::Context;

use moc_hal::{Deadline, Event, Fence, Interrupts, RingHandler};

use crate::bus::Bus;
use crate::capacity::Capacity;
use crate::config::{Config, Peer};
use crate::engine::{Engine, Pass};
use crate::error::Fault;
use crate::kernel::{Kernel, Look, Moment};
use crate::names::Rank;
use crate::port::Progress;
use crate::standing::Standings;
use crate::wire::lane::{Layout, Word};
use crate::wire::{self, header};

/// Why a peer's annex could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    /// It takes the DMA engine, which the code that this handler interrupted may be using.
    Busy,
    /// The peer is gone or at fault, as the next [`refresh`](Annex::refresh) will tell.
    Lost,
}

/// Set in a rank's news once it has declared what it offers.
pub const ANNOUNCED: u32 = 1 << 31;

/// [`ANNEX`](Config::ANNEX) bytes of this rank's window, which it writes and its peers read, and
/// which each start zeroes. Nothing here links the tagged messages or waits for their tables.
///
/// `moc-services` is built on it, and a rank that uses that crate leaves the annex to it.
///
/// A handler may call all but the methods that wait, and [`grow`](Self::grow). The port's loads, stores, cache
/// operations, clock and ring may then interrupt one another.
pub struct Annex<'a, C: Config, H: Interrupts + 'static>(&'a Kernel<C, H>);

/// A rank's annex, and the link to that rank. Addresses are this core's.
pub struct PeerAnnex<'a, C: Config, H: Interrupts + 'static> {
    kernel: &'a Kernel<C, H>,
    peer: Peer<C>,
    window: usize,
}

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
                self.0.port().has_missed_ring.set(true);
                self.0.port().has_chores.set(true);
            }
        }
    }
}

impl<C: Config, H: Interrupts> Kernel<C, H> {
    /// This rank's annex.
    #[doc(hidden)]
    #[inline(always)]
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

impl<C: Config, H: Interrupts> Clone for PeerAnnex<'_, C, H> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config, H: Interrupts> Copy for PeerAnnex<'_, C, H> {}

impl<'a, C: Config, H: Interrupts> Annex<'a, C, H> {
    /// The kernel whose annex it is.
    #[inline(always)]
    pub fn kernel(self) -> &'a Kernel<C, H> {
        self.0
    }

    /// Where this rank's is.
    #[inline(always)]
    pub fn address(self) -> usize {
        self.own().address()
    }

    #[inline(always)]
    fn window(self) -> usize {
        self.own().window
    }

    /// Changes whenever a link has, or news has been heard. It is even.
    #[inline(always)]
    pub fn epoch(self) -> u32 {
        self.0.port().standings().epoch()
    }

    /// What this rank last [told](Self::tell) its peers, or 0.
    #[inline(always)]
    pub fn news(self) -> u32 {
        // SAFETY: it is a word of this rank's header. Only this core writes it, so no cache is stale.
        unsafe { self.0.hal().load(self.window() + header::NEWS) }
    }

    /// Adds `more` to this rank's news, sets `flags` there, and rings every rank. A peer that hears it
    /// sees all that this rank has stored so far.
    #[cold]
    #[inline(never)]
    pub fn tell(self, more: u32, flags: u32) {
        let (hal, word) = (self.0.hal(), self.window() + header::NEWS);
        hal.fence(Fence::Release);
        hal.masked(|| {
            let news = self.news().wrapping_add(more) | flags;
            // SAFETY: it is a word of this rank's header.
            unsafe { hal.store(word, news) };
            hal.clean(word, 4);
            self.own().standings().hear(self.own().peer, news);
            self.0.port().is_announced.set(news & ANNOUNCED != 0);
        });
        // Of this rank and a peer that has just written something, at least one sees the other's.
        hal.fence(Fence::Full);
        (0..hal.ranks()).for_each(|peer| hal.ring(peer));
    }

    /// Tells of so many more bytes. The rank's next tagged send, receive or wait announces them.
    #[inline(always)]
    pub fn grow(self, bytes: u32) {
        self.tell(bytes, 0);
        if C::SLOTS != 0 {
            self.0.announce_later(|kernel| kernel.annex().announce());
        }
    }

    /// Says that this rank has declared what it offers.
    #[inline(always)]
    pub fn announce(self) {
        if !self.0.port().is_announced.get() {
            self.tell(0, ANNOUNCED);
        }
    }

    /// Every rank, this one included.
    #[inline(always)]
    pub fn peers(self) -> impl DoubleEndedIterator<Item = PeerAnnex<'a, C, H>> {
        // SAFETY: each is one of the ranks.
        (0..self.0.hal().ranks()).map(move |index| unsafe { self.peer(index) })
    }

    /// This rank, as its peers see it.
    #[inline(always)]
    pub fn own(self) -> PeerAnnex<'a, C, H> {
        // SAFETY: the port was admitted, so its rank is one of its ranks.
        unsafe { self.peer(self.0.hal().rank()) }
    }

    /// The rank `index`.
    ///
    /// # Safety
    ///
    /// It is one of the ranks.
    #[inline(always)]
    pub unsafe fn peer(self, index: usize) -> PeerAnnex<'a, C, H> {
        // SAFETY: there are no more ranks than the configuration has room for.
        PeerAnnex::new(self.0, unsafe { Peer::<C>::checked(index).unwrap_unchecked() })
    }

    /// Sees to each link that is not as it was, and hears each peer's news. It says whether all
    /// could be read.
    #[inline(never)]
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
    #[inline(never)]
    fn attend(self, ranks: u32) -> bool {
        let peers = self.peers().filter(|peer| ranks >> peer.rank().index() & 1 != 0);
        peers.fold(true, |is_fresh, peer| peer.attend() & is_fresh)
    }

    /// Has the doorbell's interrupt answer each peer that starts, from now on.
    #[inline(always)]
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

    #[inline(never)]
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

    /// After a first look: announces, and then makes progress and sleeps until `is_ready` or the
    /// deadline. Whoever makes the condition true has to ring. `is_ready` is told whether the links
    /// have just been refreshed, and may call the kernel, but not wait. It says whether that came true.
    #[inline(always)]
    pub fn wait(self, deadline: &Deadline, mut is_ready: impl FnMut(bool) -> bool) -> bool {
        self.announce();
        self.0.wait_with(
            deadline,
            None,
            #[inline(always)]
            |pass| self.pass(pass),
            #[inline(always)]
            |moment| Look::new(is_ready(moment == Moment::Served), false),
        )
    }

    /// The start of a poll of the `future` at that address, which has [`listen`](Self::listen)ed.
    #[inline(always)]
    pub fn look_again(self, future: usize, is_ready: impl FnOnce() -> bool) -> bool {
        self.0.trace(Event::Polling { future });
        is_ready() && self.0.returns(true)
    }

    /// The rest of a poll whose first look has failed. It announces, has any ring wake the task,
    /// refreshes the links, and says whether a last look `is_ready`.
    #[inline(always)]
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
            #[inline(always)]
            || {
                if self.pass(Pass::Audit) == Progress::MORE {
                    self.0.trace(Event::Polling { future });
                    task.waker().wake_by_ref();
                }
                Progress::empty()
            },
            #[inline(always)]
            |_| Look::new(is_ready(), false),
        )
    }

    #[cold]
    #[inline(never)]
    fn blame(self, peer: Peer<C>, boot: u32) -> Unread {
        let cut = PeerAnnex::new(self.0, peer).in_turn(|engine| {
            let link = engine.link_mut(peer);
            if link.incarnation() == boot {
                link.refuse_annex();
            }
        });
        cut.err().unwrap_or(Unread::Lost)
    }

    /// Where in any peer's window this rank has its receipt of that number. Numbers share the words.
    #[inline(always)]
    pub fn receipt_place(self, number: usize) -> u32 {
        let hal = self.0.hal();
        (wire::lane_offset::<C>(hal.ranks(), hal.rank()) + Layout::<C>::receipt(number).offset())
            as u32
    }
}

impl<'a, C: Config, H: Interrupts> PeerAnnex<'a, C, H> {
    #[inline(always)]
    fn new(kernel: &'a Kernel<C, H>, peer: Peer<C>) -> Self {
        Self { kernel, peer, window: kernel.hal().window(peer.index()).base }
    }

    #[inline(always)]
    fn standings(self) -> &'a Standings<C> {
        self.kernel.port().standings()
    }

    /// The kernel that reads it.
    #[inline(always)]
    pub fn kernel(self) -> &'a Kernel<C, H> {
        self.kernel
    }

    /// The peer.
    #[inline(always)]
    pub fn rank(self) -> Rank {
        Rank::of(self.peer)
    }

    /// The boot with which the link is up, or was when this rank declared it failed, or else 0.
    #[inline(always)]
    pub fn boot(self) -> u32 {
        self.standings().boot(self.peer)
    }

    /// The boot with which the link is up.
    #[inline(always)]
    pub fn live_boot(self) -> Option<u32> {
        Some(self.boot()).filter(|&boot| boot != 0 && self.standings().fault(self.peer).is_none())
    }

    /// Why the link is down, if it is. A restart that needs no acknowledging is no fault.
    #[inline(always)]
    pub fn fault(self) -> Option<Fault> {
        self.standings().fault(self.peer).filter(|&fault| !C::RELINKS || fault != Fault::Restarted)
    }

    /// Whether a boot has shown, and has yet to answer this rank's greeting.
    #[inline(always)]
    pub fn is_greeted(self) -> bool {
        self.standings().is_greeted(self.peer)
    }

    /// The news that was last heard from its [`boot`](Self::boot).
    #[inline(always)]
    pub fn news(self) -> u32 {
        self.standings().news(self.peer)
    }

    /// Where its annex is.
    #[inline(always)]
    pub fn address(self) -> usize {
        self.window + wire::annex_offset::<C>(self.kernel.hal().ranks())
    }

    /// Where its window is.
    #[inline(always)]
    pub fn window(self) -> usize {
        self.window
    }

    /// The same peer, for a caller that has kept the low bits of that. It spares working them out.
    ///
    /// # Safety
    ///
    /// They are those of [`window`](Self::window).
    #[inline(always)]
    pub unsafe fn with_window(self, low_bits: u32) -> Self {
        Self { window: self.widen(low_bits), ..self }
    }

    /// The address in its window that has these low bits. A word is thus enough to keep one.
    #[inline(always)]
    pub fn widen(self, low_bits: u32) -> usize {
        self.window.wrapping_add(low_bits.wrapping_sub(self.window as u32) as usize)
    }

    /// Leaves a word in its window, which outlasts this rank's restart. That may fail unnoticed.
    ///
    /// # Safety
    ///
    /// `place` is a [`receipt_place`](Annex::receipt_place).
    #[inline(always)]
    pub unsafe fn leave_receipt(self, place: u32, word: u32) {
        // SAFETY: the word lies in this rank's lane, and the engine's control channel is free in turn.
        let put = || unsafe { self.bus().put_word(self.window + place as usize, word) };
        if self.bus().by_cpu() {
            let _ = put();
        } else {
            let _ = self
                .in_turn(|engine| put().map_err(|_| engine.link_mut(self.peer).cut(Fault::Dma)));
        }
    }

    /// The receipts that any of its boots has left, or noise.
    #[inline(always)]
    pub fn receipts(self) -> impl Iterator<Item = u32> {
        (0..Layout::<C>::RECEIPTS).map(move |number| self.lane_word(Layout::receipt(number)))
    }

    /// A word of its lane in this rank's window.
    #[inline(always)]
    fn lane_word(self, word: Word<C>) -> u32 {
        let hal = self.kernel.hal();
        let lane =
            self.kernel.annex().window() + wire::lane_offset::<C>(hal.ranks(), self.peer.index());
        // SAFETY: a `Word` lies in the lane, which is never left dirty.
        unsafe {
            hal.invalidate(lane + word.offset(), 4);
            hal.load(lane + word.offset())
        }
    }

    /// The bytes of its annex that lie in its window. A peer may have none.
    #[inline(always)]
    pub fn room(self) -> Result<usize, Unread> {
        let window = self.kernel.hal().window(self.peer.index()).len;
        // Every window was admitted, and so reaches past the lanes.
        let room = window.wrapping_sub(self.address() - self.window);
        Ok(room.min(self.header_word(header::ANNEX)? as usize))
    }

    /// Reads a word ahead of all later accesses. It means something only once
    /// [`confirm`](Self::confirm)ed.
    ///
    /// # Safety
    ///
    /// It is an aligned word of the peer's header, or of its annex's [`room`](Self::room).
    #[inline(always)]
    pub unsafe fn word(self, from: usize) -> Result<u32, Unread> {
        // SAFETY: the caller's promise.
        let word = unsafe { self.unordered_word(from) }?;
        self.kernel.hal().fence(Fence::Acquire);
        Ok(word)
    }

    /// The same with no order.
    ///
    /// # Safety
    ///
    /// As for that.
    #[inline(always)]
    pub unsafe fn unordered_word(self, from: usize) -> Result<u32, Unread> {
        let (hal, mut word) = (self.kernel.hal(), 0u32);
        // SAFETY: the word lies in a window, which is only ever cached clean.
        unsafe {
            if self.bus().by_cpu() {
                if self.peer.index() != hal.rank() {
                    hal.invalidate(from, 4);
                }
                word = hal.load(from);
            } else {
                self.read_by_dma(from, (&raw mut word).cast(), 4)?;
            }
        }
        Ok(word)
    }

    /// Reads the words that hold `len` bytes, in any order and ahead of all later accesses.
    ///
    /// # Safety
    ///
    /// They are aligned and lie in its annex's [`room`](Self::room), and `into` is valid for writes.
    #[inline(always)]
    pub unsafe fn read(self, from: usize, into: *mut u32, len: usize) -> Result<(), Unread> {
        let hal = self.kernel.hal();
        // SAFETY: the words lie in a window, which is only ever cached clean, and `into` takes them.
        unsafe {
            if self.bus().by_cpu() {
                if self.peer.index() != hal.rank() {
                    hal.invalidate(from, len);
                }
                hal.read_words(from, into, len);
            } else {
                self.read_by_dma(from, into.cast(), len.next_multiple_of(4))?;
            }
        }
        self.kernel.hal().fence(Fence::Acquire);
        Ok(())
    }

    /// Fails unless all that was read so far was written by `boot`, and before it cut this rank off.
    #[inline(always)]
    pub fn confirm(self, boot: u32) -> Result<(), Unread> {
        // SAFETY: every window holds a header, with an echo for each rank.
        let echo = unsafe { self.word(self.window + self.echo()) }?;
        // A restart voids the incarnation first, so it is read after whatever it vouches for.
        let is_same = self.header_word(header::INCARNATION)? == boot;
        if is_same && echo == self.kernel.incarnation() { Ok(()) } else { Err(Unread::Lost) }
    }

    /// Where its header echoes this rank.
    #[inline(always)]
    fn echo(self) -> usize {
        header::ECHOES + 4 * self.kernel.hal().rank()
    }

    /// Cuts `boot` off for what its annex holds, unless a restart explains that.
    #[inline(always)]
    pub fn blame(self, boot: u32) -> Unread {
        self.kernel.annex().blame(self.peer, boot)
    }

    /// Whether its link is as it was, and it has no news. This is only a hint, so it orders nothing.
    #[inline(always)]
    fn is_quiet(self) -> bool {
        let boot = self.boot();
        boot != 0
            && self.header_word(header::NEWS) == Ok(self.news())
            && self.header_word(header::INCARNATION) == Ok(boot)
            && self.header_word(self.echo()) == Ok(self.kernel.incarnation())
    }

    /// The same question for the doorbell's interrupt. Rings may come faster than DMA transfers end, so
    /// this makes none, and sees only a greeting from a peer that needs one.
    #[inline(always)]
    fn may_have_changed(self) -> bool {
        let (boot, hello) = (self.boot(), self.lane_word(Layout::HELLO));
        let is_new = |engine: &mut Engine<C, H>| engine.link(self.peer).incarnation() != hello;
        self.bus().by_cpu() && if boot == 0 { self.is_greeted() } else { !self.is_quiet() }
            || hello != 0 && hello != boot && self.in_turn(is_new) != Ok(false)
    }

    #[inline(always)]
    fn attend(self) -> bool {
        let is_kept = self.in_turn(|engine| engine.keep_link(self.peer)).is_ok();
        let heard = self.kernel.hal().masked(|| {
            // SAFETY: it is a word of the header.
            let (boot, news) = (self.boot(), unsafe { self.word(self.window + header::NEWS) }?);
            if boot != 0 && news != self.news() && self.confirm(boot).is_ok() {
                self.standings().hear(self.peer, news);
            }
            Ok::<(), Unread>(())
        });
        is_kept && heard != Err(Unread::Busy)
    }

    /// Runs `work` on the links, for a caller that may have interrupted them.
    #[inline(always)]
    fn in_turn<R>(self, work: impl FnOnce(&mut Engine<C, H>) -> R) -> Result<R, Unread> {
        self.kernel.hal().masked(|| self.kernel.try_enter_links(work)).ok_or(Unread::Busy)
    }

    #[inline(always)]
    fn bus(self) -> Bus<'a, H> {
        Bus::to_window(self.kernel.hal(), self.peer.index())
    }

    /// Only this file calls it, with the header's own offsets.
    #[inline(always)]
    fn header_word(self, offset: usize) -> Result<u32, Unread> {
        // SAFETY: every window holds a header, with an echo for each rank.
        unsafe { self.unordered_word(self.window + offset) }
    }

    /// # Safety
    ///
    /// The bytes lie in the peer's window, and `into` is valid for writes.
    #[inline(never)]
    unsafe fn read_by_dma(self, from: usize, into: *mut u8, len: usize) -> Result<(), Unread> {
        let fetched = self.in_turn(|engine| {
            // SAFETY: both ends are valid, and the engine's control channel is free.
            let fetched = unsafe { self.bus().get(from, into, len) };
            fetched.map_err(|_| engine.link_mut(self.peer).cut(Fault::Dma))
        });
        fetched?.map_err(|()| Unread::Lost)
    }
}
