//! What a protocol above the link needs: a part of the window, its peers' boots and news, and the wait.

use core::task::{Context, Poll};

use moc_hal::{Deadline, Fence, Interrupts, RingHandler};

use crate::bus::Bus;
use crate::config::{Config, Peer};
use crate::engine::{Engine, Pass};
use crate::error::Fault;
use crate::kernel::{Age, Kernel, Look};
use crate::names::Rank;
use crate::port::Progress;
use crate::standing::Standings;
use crate::wire::{self, header};

/// Why a peer's annex could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    /// It takes the DMA engine, which the code that this handler interrupted may be using.
    Busy,
    /// The peer is gone or at fault, as the next [`refresh`](Annex::refresh) will tell.
    Lost,
}

/// Who makes a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// The code that owns the kernel.
    Task,
    /// Code that may have interrupted it.
    Handler,
}

/// [`ANNEX`](Config::ANNEX) bytes of this rank's window, which it writes and its peers read, and
/// which each start zeroes. Nothing here links the tagged messages or waits for their tables.
///
/// `moc-services` is built on it, and a rank that uses that crate leaves the annex to it.
///
/// A handler may call all but the methods that wait or tend. The port's loads, stores, cache
/// operations, clock and ring may then interrupt one another.
pub struct Annex<'a, C: Config, H: Interrupts + 'static>(&'a Kernel<C, H>);

/// A rank's annex, and the link to that rank. Offsets count bytes from the start of its window.
pub struct PeerAnnex<'a, C: Config, H: Interrupts + 'static> {
    kernel: &'a Kernel<C, H>,
    peer: Peer<C>,
    window: usize,
}

/// What a future keeps between its calls of [`Annex::poll`], the first of which follows a look.
pub struct Polls(Age);

impl Default for Polls {
    fn default() -> Self {
        Self(Age::Looked)
    }
}

/// A kernel as the doorbell's interrupt sees it.
#[repr(transparent)]
struct Greeter<C: Config, H: Interrupts + 'static>(Kernel<C, H>);

// SAFETY: its one method is for handlers, and changes nothing but within `Interrupts::masked`.
unsafe impl<C: Config, H: Interrupts> Sync for Greeter<C, H> {}

impl<C: Config, H: Interrupts> RingHandler for Greeter<C, H> {
    fn rung(&self) {
        self.0.annex().refresh(Caller::Handler);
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

    /// Where the annex starts in any window.
    #[inline(always)]
    pub fn offset(self) -> usize {
        wire::annex_offset::<C>(self.0.hal().ranks())
    }

    /// Where this rank's is.
    #[inline(always)]
    pub fn address(self) -> usize {
        self.window() + self.offset()
    }

    #[inline(always)]
    fn window(self) -> usize {
        self.0.hal().window(self.0.hal().rank()).base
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
        });
        // Of this rank and a peer that has just written something, at least one sees the other's.
        hal.fence(Fence::Full);
        (0..hal.ranks()).for_each(|peer| hal.ring(peer));
    }

    /// Every rank, this one included.
    #[inline(always)]
    pub fn peers(self) -> impl Iterator<Item = PeerAnnex<'a, C, H>> {
        Peer::<C>::all(self.0.hal().ranks()).map(move |peer| PeerAnnex::new(self.0, peer))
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
    pub fn refresh(self, caller: Caller) -> bool {
        let mut is_fresh = true;
        for peer in self.peers() {
            if !peer.is_quiet() {
                is_fresh &= self.attend(peer.peer, caller);
            }
        }
        is_fresh
    }

    #[cold]
    #[inline(never)]
    fn attend(self, peer: Peer<C>, caller: Caller) -> bool {
        PeerAnnex::new(self.0, peer).attend(caller)
    }

    /// Has the doorbell's interrupt [`refresh`](Self::refresh) from now on.
    #[inline(always)]
    pub fn refresh_at_each_ring(self)
    where
        'a: 'static,
    {
        // SAFETY: the wrapper is transparent.
        self.0.hal().on_ring(unsafe { &*core::ptr::from_ref(self.0).cast::<Greeter<C, H>>() });
    }

    /// Refreshes now and then. Calls that all end at once would otherwise never greet a new boot.
    #[inline(always)]
    pub fn tend(self) {
        if self.0.is_errand_due() {
            self.refresh(Caller::Task);
        }
    }

    #[inline(always)]
    fn pass(self, pass: Pass) -> Progress {
        self.refresh(Caller::Task);
        if self.0.is_hooked_up() { self.give_turn(pass) } else { Progress::empty() }
    }

    #[inline(never)]
    fn give_turn(self, pass: Pass) -> Progress {
        let epoch = self.epoch();
        let progress = self.0.with_links(|engine| engine.give_turn(pass));
        // A link that has come up meanwhile has news to be heard.
        if epoch == self.epoch() { progress } else { Progress::MORE }
    }

    /// After a first look: makes progress and sleeps until `is_ready` or the deadline. Whoever makes
    /// the condition true has to ring. `is_ready` may call the kernel, but not wait.
    #[inline(always)]
    pub fn wait(self, deadline: Deadline, is_ready: &mut dyn FnMut() -> bool) {
        self.0.wait_with(deadline, None, |pass| self.pass(pass), |_| Look::new(is_ready(), false));
    }

    /// One poll of a future that waits in that way.
    #[inline(always)]
    pub fn poll(
        self,
        task: &Context<'_>,
        polls: &mut Polls,
        is_ready: &mut dyn FnMut() -> bool,
    ) -> Poll<()> {
        let pass = || self.pass(Pass::Audit);
        self.0.poll_with(task, &mut polls.0, pass, |_| Look::new(is_ready(), false))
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

    /// The bytes of its annex that lie in its window. A peer may have none.
    pub fn room(self) -> Result<usize, Unread> {
        let window = self.kernel.hal().window(self.peer.index()).len;
        // Every window was admitted, and so reaches past the lanes.
        let room = window.wrapping_sub(self.kernel.annex().offset());
        Ok(room.min(self.header_word(header::ANNEX)? as usize))
    }

    /// Reads a word ahead of all later accesses. It means something only once
    /// [`confirm`](Self::confirm)ed.
    ///
    /// # Safety
    ///
    /// It is an aligned word of the peer's header, or of its annex's [`room`](Self::room).
    #[inline(always)]
    pub unsafe fn word(self, offset: usize) -> Result<u32, Unread> {
        let (hal, from, mut word) = (self.kernel.hal(), self.window + offset, 0u32);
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
        hal.fence(Fence::Acquire);
        Ok(word)
    }

    /// The same for `len` bytes, which are read in any order.
    ///
    /// # Safety
    ///
    /// They start on a word and lie in its annex's [`room`](Self::room), and `into` is valid for writes.
    #[inline(always)]
    pub unsafe fn read(self, offset: usize, into: *mut u8, len: usize) -> Result<(), Unread> {
        let from = self.window + offset;
        // SAFETY: the bytes lie in the peer's window, and `into` takes them.
        unsafe {
            if self.bus().by_cpu() {
                self.bus().get(from, into, len).map_err(|_| Unread::Lost)?;
            } else {
                self.read_by_dma(from, into, len)?;
            }
        }
        self.kernel.hal().fence(Fence::Acquire);
        Ok(())
    }

    /// Fails unless all that was read so far was written by `boot`, and before it cut this rank off.
    #[inline(always)]
    pub fn confirm(self, boot: u32) -> Result<(), Unread> {
        let echo = self.header_word(header::ECHOES + 4 * self.kernel.hal().rank())?;
        // A restart voids the incarnation first, so it is read after whatever it vouches for.
        let is_same = self.header_word(header::INCARNATION)? == boot;
        if is_same && echo == self.kernel.incarnation() { Ok(()) } else { Err(Unread::Lost) }
    }

    /// Cuts `boot` off for what its annex holds, unless a restart explains that.
    #[cold]
    #[inline(never)]
    pub fn blame(self, boot: u32) -> Unread {
        let failed = self.in_turn(|engine| {
            let link = engine.outbound(self.peer).1;
            if link.incarnation() == boot && link.is_up() {
                link.fail(Fault::BadAnnex);
            }
        });
        failed.err().unwrap_or(Unread::Lost)
    }

    /// Whether its link is as it was, and it has no news.
    #[inline(always)]
    fn is_quiet(self) -> bool {
        let boot = self.boot();
        // This rank hears its own news as it tells it.
        if boot != 0 && self.peer.index() == self.kernel.hal().rank() {
            return true;
        }
        boot != 0 && self.header_word(header::NEWS) == Ok(self.news()) && self.confirm(boot).is_ok()
    }

    #[inline(always)]
    fn attend(self, caller: Caller) -> bool {
        let (kernel, peer, mut is_tended) = (self.kernel, self.peer, true);
        // One round finds a restart, and the next greets the new boot.
        for _ in 0..2 {
            let epoch = self.standings().epoch();
            if caller == Caller::Task {
                kernel.with_links(|engine| engine.tend(peer, Pass::Audit));
            } else {
                is_tended &= self.in_turn(|engine| engine.tend_masked(peer)).is_ok();
            }
            if epoch == self.standings().epoch() {
                break;
            }
        }
        let heard = kernel.hal().masked(|| {
            let (boot, news) = (self.boot(), self.header_word(header::NEWS)?);
            if boot != 0 && news != self.news() && self.confirm(boot).is_ok() {
                self.standings().hear(peer, news);
            }
            Ok::<(), Unread>(())
        });
        is_tended && heard.is_ok()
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
        unsafe { self.word(offset) }
    }

    /// # Safety
    ///
    /// The bytes lie in the peer's window, and `into` is valid for writes.
    #[inline(never)]
    unsafe fn read_by_dma(self, from: usize, into: *mut u8, len: usize) -> Result<(), Unread> {
        let fetched = self.in_turn(|engine| {
            // SAFETY: both ends are valid, and the engine's control channel is free.
            let fetched = unsafe { self.bus().get(from, into, len) };
            engine.outbound(self.peer).1.accept(fetched.map_err(|_| Fault::Dma))
        });
        fetched?.ok_or(Unread::Lost)
    }
}
