//! Reading one rank's annex, and keeping the link to that rank.

use moc_hal::{Fence, Interrupts};

use crate::bus::Bus;
use crate::config::{Config, Peer};
use crate::engine::Engine;
use crate::error::Fault;
use crate::kernel::Kernel;
use crate::names::Rank;
use crate::standing::Standings;
use crate::wire::lane::{Layout, Word};
use crate::wire::{self, header};

/// Why a peer's annex could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    /// It takes the DMA engine, which the code that this handler interrupted may be using.
    Busy,
    /// The peer is gone or at fault, as the next [`refresh`](super::Annex::refresh) will tell.
    Lost,
}

/// A rank's annex, and the link to that rank. Addresses are this core's.
pub struct PeerAnnex<'a, C: Config, H: Interrupts + 'static> {
    kernel: &'a Kernel<C, H>,
    pub(super) peer: Peer<C>,
    window: usize,
}

impl<C: Config, H: Interrupts> Clone for PeerAnnex<'_, C, H> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config, H: Interrupts> Copy for PeerAnnex<'_, C, H> {}

impl<'a, C: Config, H: Interrupts> PeerAnnex<'a, C, H> {
    pub(super) fn new(kernel: &'a Kernel<C, H>, peer: Peer<C>) -> Self {
        Self { kernel, peer, window: kernel.hal().window(peer.index()).base }
    }

    pub(super) fn standings(self) -> &'a Standings<C> {
        self.kernel.per_core().standings()
    }

    /// The kernel that reads it.
    pub fn kernel(self) -> &'a Kernel<C, H> {
        self.kernel
    }

    /// The peer.
    pub fn rank(self) -> Rank {
        Rank::of(self.peer)
    }

    /// The boot with which the link is up, or was when this rank declared it failed, or else 0.
    pub fn boot(self) -> u32 {
        self.standings().boot(self.peer)
    }

    /// The boot with which the link is up.
    pub fn live_boot(self) -> Option<u32> {
        Some(self.boot()).filter(|&boot| boot != 0 && self.standings().fault(self.peer).is_none())
    }

    /// Why the link is down, if it is. A restart that needs no acknowledging is no fault.
    pub fn fault(self) -> Option<Fault> {
        self.standings().fault(self.peer).filter(|&fault| !C::RELINKS || fault != Fault::Restarted)
    }

    /// Whether a boot has shown, and has yet to answer this rank's greeting.
    pub fn is_greeted(self) -> bool {
        self.standings().is_greeted(self.peer)
    }

    /// The news that was last heard from its [`boot`](Self::boot).
    pub fn news(self) -> u32 {
        self.standings().news(self.peer)
    }

    /// Where its annex is.
    pub fn address(self) -> usize {
        self.window + wire::annex_offset::<C>(self.kernel.hal().ranks())
    }

    /// Where its window is.
    pub fn window(self) -> usize {
        self.window
    }

    /// The same peer, for a caller that has kept the low bits of that. It spares working them out.
    ///
    /// # Safety
    ///
    /// They are those of [`window`](Self::window).
    pub unsafe fn with_window(self, low_bits: u32) -> Self {
        Self { window: self.widen(low_bits), ..self }
    }

    /// The address in its window that has these low bits. A word is thus enough to keep one.
    pub fn widen(self, low_bits: u32) -> usize {
        self.window.wrapping_add(low_bits.wrapping_sub(self.window as u32) as usize)
    }

    /// Leaves a word in its window, which outlasts this rank's restart. That may fail unnoticed.
    ///
    /// # Safety
    ///
    /// `place` is a [`receipt_place`](super::Annex::receipt_place).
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
    pub fn receipts(self) -> impl Iterator<Item = u32> {
        (0..Layout::<C>::RECEIPTS).map(move |number| self.lane_word(Layout::receipt(number)))
    }

    /// A word of its lane in this rank's window.
    fn lane_word(self, word: Word<C>) -> u32 {
        let hal = self.kernel.hal();
        let lane =
            hal.window(hal.rank()).base + wire::lane_offset::<C>(hal.ranks(), self.peer.index());
        // SAFETY: a `Word` lies in the lane, which is never left dirty.
        unsafe {
            hal.invalidate(lane + word.offset(), 4);
            hal.load(lane + word.offset())
        }
    }

    /// The bytes of its annex that lie in its window. A peer may have none.
    pub fn room(self) -> Result<usize, Unread> {
        let window = self.kernel.hal().window(self.peer.index()).len;
        // Every window was admitted, and so reaches past the lanes.
        let room = window.wrapping_sub(self.address() - self.window);
        Ok(room.min(self.header_word(header::ANNEX)? as usize))
    }

    /// The incarnation and the news that its header shows now, if that is one of this format. They
    /// need no link, and may be what an earlier run has left.
    pub fn glimpse(self) -> Result<Option<(u32, u32)>, Unread> {
        if self.header_word(header::MARK)? != header::MAGIC
            || self.header_word(header::SHARED)? != header::FORMAT
        {
            return Ok(None);
        }
        // SAFETY: both are words of the header.
        unsafe {
            let boot = self.word(self.window + header::INCARNATION)?;
            Ok(Some((boot, self.word(self.window + header::NEWS)?)))
        }
    }

    /// Whether this core's CPU reaches its window.
    pub fn is_in_reach(self) -> bool {
        self.bus().by_cpu()
    }

    /// Copies whole lines of its window, by DMA in as few transfers as the engine allows. Interrupts
    /// are not masked meanwhile, so a handler must not call it.
    ///
    /// # Safety
    ///
    /// Both ends start on a [`LINE`](Config::LINE), and `len` is whole lines. The source lies in the
    /// peer's window, and nothing else uses the target.
    pub unsafe fn fetch_lines(self, from: usize, into: *mut u8, len: usize) -> Result<(), Unread> {
        let fetched = self.kernel.with_links(|engine| {
            // SAFETY: both ends are valid and aligned, and the engine's control channel is free.
            let fetched = unsafe { self.bus().get_lines(from, into, len) };
            fetched.map_err(|_| engine.link_mut(self.peer).cut(Fault::Dma))
        });
        self.kernel.hal().fence(Fence::Acquire);
        fetched.map_err(|()| Unread::Lost)
    }

    /// Reads a word ahead of all later accesses. It means something only once
    /// [`confirm`](Self::confirm)ed.
    ///
    /// # Safety
    ///
    /// It is an aligned word of the peer's header, or of its annex's [`room`](Self::room).
    pub unsafe fn word(self, from: usize) -> Result<u32, Unread> {
        // SAFETY: it is an aligned word of the peer's header or annex.
        let word = unsafe { self.unordered_word(from) }?;
        self.kernel.hal().fence(Fence::Acquire);
        Ok(word)
    }

    /// The same with no order.
    ///
    /// # Safety
    ///
    /// As for that.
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
    pub fn confirm(self, boot: u32) -> Result<(), Unread> {
        // SAFETY: every window holds a header, with an echo for each rank.
        let echo = unsafe { self.word(self.window + self.echo()) }?;
        // A restart voids the incarnation first, so it is read after whatever it vouches for.
        let is_same = self.header_word(header::INCARNATION)? == boot;
        if is_same && echo == self.kernel.incarnation() { Ok(()) } else { Err(Unread::Lost) }
    }

    /// Where its header echoes this rank.
    fn echo(self) -> usize {
        header::ECHOES + 4 * self.kernel.hal().rank()
    }

    /// Cuts `boot` off for what its annex holds, unless a restart explains that.
    pub fn blame(self, boot: u32) -> Unread {
        blame(self.kernel, self.peer, boot)
    }

    /// Whether its link is as it was, and it has no news. This is only a hint, so it orders nothing.
    #[inline(always)]
    pub(super) fn is_quiet(self) -> bool {
        let boot = self.boot();
        boot != 0
            && self.header_word(header::NEWS) == Ok(self.news())
            && self.header_word(header::INCARNATION) == Ok(boot)
            && self.header_word(self.echo()) == Ok(self.kernel.incarnation())
    }

    /// The same question for the doorbell's interrupt. Rings may come faster than DMA transfers end, so
    /// this makes none, and sees only a greeting from a peer that needs one.
    pub(super) fn may_have_changed(self) -> bool {
        let (boot, hello) = (self.boot(), self.lane_word(Layout::HELLO));
        let is_new = |engine: &mut Engine<C, H>| engine.link(self.peer).incarnation() != hello;
        self.bus().by_cpu() && if boot == 0 { self.is_greeted() } else { !self.is_quiet() }
            || hello != 0 && hello != boot && self.in_turn(is_new) != Ok(false)
    }

    pub(super) fn attend(self) -> bool {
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
    fn in_turn<R>(self, work: impl FnOnce(&mut Engine<C, H>) -> R) -> Result<R, Unread> {
        self.kernel.hal().masked(|| self.kernel.try_enter_links(work)).ok_or(Unread::Busy)
    }

    fn bus(self) -> Bus<'a, H> {
        Bus::to_window(self.kernel.hal(), self.peer.index())
    }

    /// Only this file calls it, with the header's own offsets.
    fn header_word(self, offset: usize) -> Result<u32, Unread> {
        // SAFETY: every window holds a header, with an echo for each rank.
        unsafe { self.unordered_word(self.window + offset) }
    }

    /// # Safety
    ///
    /// The bytes lie in the peer's window, and `into` is valid for writes.
    unsafe fn read_by_dma(self, from: usize, into: *mut u8, len: usize) -> Result<(), Unread> {
        let fetched = self.in_turn(|engine| {
            // SAFETY: both ends are valid, and the engine's control channel is free.
            let fetched = unsafe { self.bus().get(from, into, len) };
            fetched.map_err(|_| engine.link_mut(self.peer).cut(Fault::Dma))
        });
        fetched?.map_err(|()| Unread::Lost)
    }
}

fn blame<C: Config, H: Interrupts>(kernel: &Kernel<C, H>, peer: Peer<C>, boot: u32) -> Unread {
    let cut = PeerAnnex::new(kernel, peer).in_turn(|engine| {
        let link = engine.link_mut(peer);
        if link.incarnation() == boot {
            link.refuse_annex();
        }
    });
    cut.err().unwrap_or(Unread::Lost)
}
