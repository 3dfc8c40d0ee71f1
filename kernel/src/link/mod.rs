//! The connection to one peer. Only this module knows where shared words are, and orders them.
//!
//! A [`Link`] is the handshake and the way to the two lanes. [`Tx`] and [`Rx`] are the two ends of
//! the protocol over it. A word that fails its check takes the link down on the spot, so callers
//! get "no room" or "no message", and the engine ends that peer's traffic afterwards.

mod envelope;
mod handshake;
mod lane;
mod rx;
mod tx;
pub(crate) mod window;

use moc_hal::{Fence, Hal, Reach};

pub(crate) use self::envelope::{Chunk, Envelope, Source};
pub(crate) use self::lane::{LaneEnvelope, LaneWord};
pub(crate) use self::rx::{Incoming, Rx};
pub(crate) use self::tx::{Outgoing, Tx, find_region};
use crate::buffer::Buffer;
use crate::bus::{Bus, Unreached};
use crate::config::{Config, Peer, is_tagged};
use crate::error::{End, Error, Fault, ensure};
use crate::names::Rank;
use crate::per_core::PerCore;
use crate::slab::Array;
use crate::wire::lane::{Layout, Word};
use crate::wire::{self, header};

/// The most regions that a rank can lend from.
const MOST_REGIONS: u32 = 250;

/// The link to each rank, this one included.
pub(crate) type Links<C, H> = Array<Link<C, H>, <C as Config>::Ranks>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Phase {
    /// No new incarnation of the peer has shown.
    Absent,
    /// This rank has greeted it, and waits for its echo.
    Greeted,
    /// Its header shows another setting, but may be left over from an earlier run.
    Refusing,
    /// It is down until a restart is acknowledged.
    Down,
    /// It is up for the services, while the tagged messages still report its last loss.
    Held,
    Up,
}

bitflags::bitflags! {
    /// What is known of a link that is down.
    #[derive(Clone, Copy)]
    struct Marks: u8 {
        /// The engine has yet to end the traffic of the boot that is lost.
        const UNREAPED = 1;
        /// That boot has protested, so its window is not where this rank looks for it.
        const MOVED = 1 << 1;
    }
}

/// Holding one proves that both windows have room for configuration `C`.
pub(crate) struct Link<C: Config, H: 'static> {
    per_core: &'static PerCore<C, H>,
    /// The addresses of the lane that the peer writes, of this rank's, and of the peer's header.
    inbound: usize,
    outbound: usize,
    header: usize,

    /// The incarnation last greeted.
    incarnation: u32,
    /// The peer's count of notices as it was last taken.
    notices: u32,
    /// The count of losses when this peer was last lost.
    lost_at: u32,
    peer: Peer<C>,
    phase: Phase,
    /// Why it is refusing or down.
    fault: Fault,
    marks: Marks,
}

impl<C: Config, H: Hal> Link<C, H> {
    /// # Safety
    ///
    /// The port has passed [`window::admit`], and `peer` is one of its ranks.
    pub unsafe fn new(per_core: &'static PerCore<C, H>, peer: Peer<C>) -> Self {
        let hal = per_core.hal();
        let header = hal.window(peer.index()).base;
        Self {
            per_core,
            inbound: hal.window(hal.rank()).base
                + wire::lane_offset::<C>(hal.ranks(), peer.index()),
            outbound: header + wire::lane_offset::<C>(hal.ranks(), hal.rank()),
            header,

            incarnation: 0,
            notices: 0,
            lost_at: 0,
            peer,
            phase: Phase::Absent,
            fault: Fault::Restarted,
            marks: Marks::empty(),
        }
    }

    pub fn per_core(&self) -> &'static PerCore<C, H> {
        self.per_core
    }

    pub fn hal(&self) -> &'static H {
        self.per_core.hal()
    }

    pub fn peer(&self) -> Peer<C> {
        self.peer
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn fault(&self) -> Fault {
        self.fault
    }

    pub fn lost_at(&self) -> u32 {
        self.lost_at
    }

    pub fn incarnation(&self) -> u32 {
        self.incarnation
    }

    pub fn is_up(&self) -> bool {
        matches!(self.phase, Phase::Up)
    }

    /// Whether the services can use it.
    pub fn is_linked(&self) -> bool {
        matches!(self.phase, Phase::Held | Phase::Up)
    }

    /// Why tagged calls that name the peer fail, if they do.
    pub fn loss(&self) -> Option<Fault> {
        if self.is_up() { None } else { self.per_core.standings().loss(self.peer) }
    }

    /// Fails if there is such a loss.
    pub fn check_loss(&self) -> Result<(), End> {
        self.loss().map_or(Ok(()), |fault| Err(End::Lost(fault)))
    }

    /// The same, for a call that returns it.
    pub fn health(&self) -> Result<(), Error> {
        self.loss().map_or(Ok(()), |fault| Err(self.blame(fault)))
    }

    /// Whether the stores just made on a link that was up have landed. Only DMA can fail.
    pub fn has_landed(&self) -> bool {
        self.hal().dma().is_none() || self.loss().is_none()
    }

    /// Why the peer has said nothing, if there is a reason.
    fn cause(&self) -> Option<Fault> {
        match self.phase {
            // Settings that differ are the likelier cause than a stale header.
            Phase::Refusing | Phase::Down => Some(self.fault),
            _ => self.loss(),
        }
    }

    /// How a send or a receive ends for that reason, or else `otherwise`.
    pub fn end_silence(&self, otherwise: End) -> End {
        self.cause().map_or(otherwise, End::Lost)
    }

    /// The same for any other call.
    pub fn silence(&self, otherwise: Error) -> Error {
        self.cause().map_or(otherwise, |fault| self.blame(fault))
    }

    fn blame(&self, fault: Fault) -> Error {
        Error::lost(Rank::of(self.peer), fault)
    }

    /// Whether it is up, and the peer's lane still belongs to the incarnation that was greeted.
    pub fn is_current(&mut self) -> bool {
        self.is_up() && self.accept(self.check_hello()).is_some()
    }

    fn check_hello(&self) -> Result<(), Fault> {
        ensure(self.load(Layout::HELLO) == self.incarnation, Fault::BadGreeting)
    }

    /// Whether [`poll`](Self::poll) would find it up. This is only a hint, so it orders nothing.
    pub fn is_steady(&self) -> bool {
        self.is_up() && self.check_hello().is_ok()
    }

    /// Whether a link that is up has no notice, and is steady. This too is only a hint.
    pub fn is_quiet(&self) -> bool {
        self.check_hello().is_ok() && self.load(Layout::NOTICES) == self.notices
    }

    /// Whether the peer has asked, since this last said so, that all its envelopes be looked at.
    pub fn take_notice(&mut self) -> bool {
        let notices = self.load(Layout::NOTICES);
        self.hal().fence(Fence::Acquire);
        core::mem::replace(&mut self.notices, notices) != notices
    }

    /// Has the count of notices start again, for the peer's next boot.
    pub fn forget_notices(&mut self) {
        self.notices = 0;
    }

    /// The same hint for what an audit would find in the peer's header.
    pub fn has_steady_header(&self) -> bool {
        self.header_word(header::INCARNATION) == Ok(self.incarnation)
            && self.echo() == Ok(self.per_core.incarnation())
    }

    /// Whether this core's CPU reaches the peer's window.
    pub fn is_by_cpu(&self) -> bool {
        self.bus().by_cpu()
    }

    /// Takes the handshake as far as it will go, and says whether the link is up. An audit reads
    /// the peer's header too, which alone shows a peer that is being reloaded.
    pub fn poll(&mut self, audit: bool) -> bool {
        if !self.is_up() {
            // One step greets and one hears the echo. A peer that starts anew meanwhile rings.
            let _ = self.handshake() && self.handshake();
        } else if audit {
            self.accept(self.check_header());
        }
        self.is_current()
    }

    /// Whether the peer's header says that the link is up. It explains what else looks wrong.
    fn check_header(&self) -> Result<(), Fault> {
        self.read_header()
    }

    /// The same, in line.
    fn read_header(&self) -> Result<(), Fault> {
        let echo = self.echo()?;
        // A restart voids the incarnation first, so it is read after whatever it vouches for.
        self.hal().fence(Fence::Acquire);
        ensure(self.header_word(header::INCARNATION)? == self.incarnation, Fault::Restarted)?;
        ensure(echo == self.per_core.incarnation(), Fault::Disowned)
    }

    /// Gives what was checked, or takes the link down.
    pub fn accept<T>(&mut self, checked: Result<T, Fault>) -> Option<T> {
        checked.map_err(|fault| self.fail(fault)).ok()
    }

    /// Takes the link down for what the tagged messages have found. If they have lost the peer
    /// already, what they found is not about its present boot.
    pub fn fail(&mut self, fault: Fault) {
        if self.loss().is_none() {
            self.cut(fault);
        }
    }

    /// Why it was lost, once for each loss.
    pub fn take_failure(&mut self) -> Option<Fault> {
        let fault = self.loss().filter(|_| self.is_unreaped())?;
        self.marks.remove(Marks::UNREAPED);
        Some(fault)
    }

    pub fn is_unreaped(&self) -> bool {
        self.marks.intersects(Marks::UNREAPED)
    }

    /// Lets tagged calls name the peer again, unless its link is down. Its old traffic has ended.
    pub fn resume(&mut self) {
        if is_tagged::<C>() && self.phase != Phase::Down {
            self.per_core.standings().set_loss(self.peer, None);
            self.marks.remove(Marks::UNREAPED);
            self.phase = if self.phase == Phase::Held { Phase::Up } else { self.phase };
        }
    }

    /// The newest version of the application's protocol that the peer speaks.
    pub fn version(&mut self) -> Result<u32, Error> {
        let read = |link: &Self| {
            let version = link.header_word(header::VERSION)?;
            // Its fence puts that word before the incarnation that vouches for it.
            link.check_header().map(|()| version)
        };
        let found = self.is_linked().then(|| read(self).map_err(|fault| self.cut(fault)).ok());
        let found = found.flatten();
        found.ok_or_else(|| self.silence(Error::PeerAbsent { peer: Rank::of(self.peer) }))
    }

    fn bus(&self) -> Bus<'static, H> {
        Bus::to_window(self.hal(), self.peer.index())
    }

    fn ring(&self) {
        self.hal().ring(self.peer.index());
    }

    /// The incarnation of this rank that the peer has greeted.
    fn echo(&self) -> Result<u32, Fault> {
        self.header_word(header::ECHOES + 4 * self.hal().rank())
    }

    /// Loads a word of the peer's header. Only this file calls it, with the header's own offsets.
    fn header_word(&self, offset: usize) -> Result<u32, Fault> {
        // SAFETY: every window holds a header, with an echo for each rank.
        unsafe { self.bus().get_word(self.header + offset) }.map_err(|Unreached| Fault::Dma)
    }

    fn inbound(&self, word: Word<C>) -> usize {
        self.inbound + word.offset()
    }

    fn outbound(&self, word: Word<C>) -> usize {
        self.outbound + word.offset()
    }

    /// Loads a word that the peer writes.
    fn load(&self, word: Word<C>) -> u32 {
        let address = self.inbound(word);
        // SAFETY: a `Word` lies in the lane, which is in this rank's window and never left dirty.
        unsafe {
            self.hal().invalidate(address, 4);
            self.hal().load(address)
        }
    }

    /// Makes a put, unless one has failed: no half-written body may be published.
    fn put(&mut self, put: impl FnOnce(&Self, Bus<'static, H>) -> Result<(), Unreached>) {
        if (self.hal().dma().is_none() || self.is_up()) && put(self, self.bus()).is_err() {
            self.fail(Fault::Dma);
        }
    }

    /// Stores a word for the peer, unless that is lost: the lane may be its next boot's by now.
    fn store(&mut self, word: Word<C>, value: u32) {
        if self.is_up() && LaneWord::of(self, word).put(&self.bus(), value).is_err() {
            self.fail(Fault::Dma);
        }
    }

    /// Stores a word that vouches for the accesses before it, and rings.
    fn announce(&mut self, word: Word<C>, value: u32) {
        self.hal().fence(Fence::Release);
        self.store(word, value);
        self.ring();
    }

    /// The address of this `offset` in the rank's own window.
    pub fn own(&self, offset: usize) -> usize {
        self.hal().window(self.hal().rank()).base + offset
    }

    /// Copies `len` bytes of `buffer` from `at` to the address `to`.
    ///
    /// # Safety
    ///
    /// The target is word-aligned, and lies in this rank's lane or if it `is_own` in its window. The
    /// buffer is valid and holds the range.
    #[inline(always)]
    unsafe fn write(&mut self, to: usize, is_own: bool, buffer: Buffer, at: usize, len: usize) {
        let own = Bus::new(self.hal(), self.hal().rank(), Reach::CPU);
        // A message may be staged before its link is up.
        let may_write = is_own || self.hal().dma().is_none() || self.is_up();
        let bus = if is_own { own } else { self.bus() };
        // SAFETY: the range is valid, and only this rank writes its target.
        if may_write && unsafe { bus.put_buffer(to, buffer, at, len) }.is_err() {
            self.fail(Fault::Dma);
        }
    }

    /// [`write`](Self::write), for all but the early return.
    ///
    /// # Safety
    ///
    /// As for that.
    pub unsafe fn copy_out(
        &mut self,
        to: usize,
        is_own: bool,
        buffer: &Buffer,
        at: usize,
        len: usize,
    ) {
        // SAFETY: it asks for what this does: a valid range, and a target in the lane or the window.
        unsafe { self.write(to, is_own, *buffer, at, len) }
    }
}
