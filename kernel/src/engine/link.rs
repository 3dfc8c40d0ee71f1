//! All that this rank knows of one peer, and the handshake that brings the pair up.

use moc_hal::{Event, Fence, Hal};

use super::lane::{Lanes, set_header};
use super::records::{Arrival, Outgoing, Stage};
use super::short::Gate;
use crate::bus::{Unreached, trace};
use crate::capacity::Array;
use crate::config::Config;
use crate::error::{Error, Fault, check};
use crate::pool::Pool;
use crate::wire::header;
use crate::wire::lane::{FIRST_SEQUENCE, Layout};

/// In place of a receive's index: none.
pub(crate) const NOBODY: u16 = u16::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Phase {
    /// No new incarnation of the peer has shown.
    Absent,
    /// Its header shows other settings, but may be left over from an earlier run.
    Refusing,
    /// This rank has greeted it, and waits for its echo.
    Greeted,
    Up,
    /// Lost, for the reason in [`Link::fault`], until a restart is acknowledged.
    Down,
}

/// The counters come first, where short offsets reach them.
#[repr(C)]
pub(crate) struct Link<C: Config, H: 'static> {
    /// The sequence number of the next envelope out.
    pub sent: u8,
    /// Small messages may go until `sent` reaches this: both room and credit are known.
    pub limit: u8,
    /// The sequence number of the next envelope in.
    pub taken: u8,
    pub outward: Gate,
    /// The incarnation last greeted.
    pub incarnation: u32,
    pub lanes: Lanes<C, H>,
    pub inward: Gate,
    pub phase: Phase,
    pub fault: Fault,
    /// This rank has asked to be rung for acknowledgements.
    pub wanting: bool,
    /// The serial number of this rank's last ask for a piece, and whether it is unanswered.
    pub ask_serial: u8,
    pub asking: bool,
    /// The serial number of the peer's last ask that was answered.
    pub given_serial: u8,
    /// The receive that the last ask was for, or [`NOBODY`].
    pub asker: u16,
    pub notices_made: u16,
    pub notices_seen: u16,
    /// How many of the sends are detached.
    pub detached: u16,
    /// The engine's count of losses when this peer was last lost.
    pub lost_at: u32,
    /// The message-ID table. Its queue is the backlog of sends that have yet to leave.
    pub sends: Pool<Outgoing, C::Ids>,
    /// The unexpected queue: places for small messages, then one for each of the peer's IDs.
    pub arrivals: Pool<Arrival, C::Unmatched, C::Ids>,
    /// The payloads of the small arrivals.
    pub cells: Array<Array<u32, C::InlineWords>, C::Unmatched>,
}

impl<C: Config, H: Hal> Link<C, H> {
    #[inline(always)]
    pub fn is_up(&self) -> bool {
        self.phase == Phase::Up
    }

    /// The error for a call that names this peer while it is down.
    pub fn loss(&self) -> Error {
        Error::lost(self.lanes.peer, self.fault)
    }

    /// Sends every call by the general way, until the gates are opened again.
    #[inline(always)]
    pub fn shut(&mut self) {
        self.inward |= Gate::SHUT;
        self.outward |= Gate::SHUT;
    }

    /// Whether the peer's lane still belongs to the incarnation that was greeted.
    #[inline(always)]
    pub fn check_hello(&self) -> Result<(), Fault> {
        check(self.lanes.load(Layout::<C>::HELLO) == self.incarnation, Fault::BadGreeting)
    }

    /// Whether the peer's header says that the link is up. It explains what else looks wrong.
    #[inline]
    pub fn check_header(&self, ours: u32) -> Result<(), Fault> {
        self.lanes.hal.fence(Fence::Acquire);
        self.read_header(ours)
    }

    /// [`check_header`](Self::check_header), for a caller that has fenced its earlier loads.
    #[inline(always)]
    pub fn read_header(&self, ours: u32) -> Result<(), Fault> {
        let (bus, header, rank) =
            (self.lanes.bus(), self.lanes.header_address(), self.lanes.hal.rank());
        // SAFETY: these are the header's own offsets, and every window holds a header.
        let word =
            |offset| unsafe { bus.get_word(header + offset) }.map_err(|Unreached| Fault::Dma);
        let echo = word(header::SEEN + 4 * rank)?;
        // A restart voids the incarnation first, so it is read after whatever it vouches for.
        self.lanes.hal.fence(Fence::Acquire);
        check(word(header::INCARNATION)? == self.incarnation, Fault::Restarted)?;
        check(echo == ours, Fault::Disowned)
    }

    /// The peer's incarnation and settings, if its header shows another incarnation than before.
    pub fn newcomer(&self) -> Result<Option<(u32, header::Settings)>, Fault> {
        let incarnation = self.lanes.header(header::INCARNATION)?;
        if incarnation == 0 || incarnation == self.incarnation {
            return Ok(None);
        }
        self.lanes.hal.fence(Fence::Acquire);
        let mut settings = header::Settings::default();
        for (index, word) in settings.iter_mut().enumerate() {
            *word = self.lanes.header(header::SETTINGS + 4 * index)?;
            if index == 0 && *word != header::MAGIC {
                return Ok(None);
            }
        }
        self.lanes.hal.fence(Fence::Acquire);
        let steady = self.lanes.header(header::INCARNATION)? == incarnation;
        Ok(steady.then_some((incarnation, settings)))
    }

    /// Takes the handshake as far as it will go, and says whether the link came up.
    pub fn handshake(&mut self, ours: u32) -> Result<bool, Fault> {
        let hal = self.lanes.hal;
        if let Some((incarnation, theirs)) = self.newcomer()? {
            self.incarnation = incarnation;
            match header::compare(&header::settings::<C>(hal.ranks()), &theirs) {
                Ok(()) => self.greet(ours)?,
                // Its lanes lie elsewhere, so only the header may be used to tell it.
                Err(setting) => (self.phase, self.fault) = (Phase::Refusing, setting),
            }
            self.set_echo(incarnation);
        }
        if self.phase == Phase::Absent || self.check_header(ours).is_err() {
            return Ok(false);
        }
        if self.phase == Phase::Refusing {
            return Err(self.fault);
        }
        self.phase = Phase::Up;
        trace(hal, || Event::Linked { peer: self.lanes.peer.into() });
        Ok(true)
    }

    /// Starts this rank's lane in the peer's window afresh.
    fn greet(&mut self, ours: u32) -> Result<(), Fault> {
        (self.sent, self.limit, self.taken) = (FIRST_SEQUENCE, FIRST_SEQUENCE, FIRST_SEQUENCE);
        (self.wanting, self.asking, self.asker) = (false, false, NOBODY);
        (self.ask_serial, self.given_serial, self.notices_made, self.notices_seen) = (0, 0, 0, 0);
        self.arrivals.reset();
        for arrival in self.arrivals.entries() {
            arrival.stage = Stage::Vacant;
        }
        self.lanes.mend();
        // No order is needed here: a peer that still reads the old lane looks at this rank's
        // header before it believes a fetch or blames anybody.
        let mut word = Layout::<C>::HELLO;
        self.lanes.store(word, ours);
        while let Some(next) = Layout::<C>::next_to_clear(word) {
            word = next;
            self.lanes.store(word, 0);
        }
        self.lanes.store(Layout::<C>::ACK, self.ack());
        self.phase = Phase::Greeted;
        self.lanes.health()
    }

    fn set_echo(&self, echo: u32) {
        self.lanes.hal.fence(Fence::Release);
        set_header(self.lanes.hal, header::SEEN + 4 * usize::from(self.lanes.peer), echo);
        self.lanes.ring();
    }

    /// Takes the link down. A peer that may still be running is told, since the buffers lent to it
    /// are about to be released.
    pub fn cut(&mut self, fault: Fault) {
        if fault != Fault::Restarted && matches!(self.phase, Phase::Greeted | Phase::Up) {
            // The complement is no echo, yet still keeps the peer from using that number again.
            self.set_echo(!self.incarnation);
            self.lanes.hal.fence(Fence::Release);
            self.lanes.mend();
            self.lanes.store(Layout::<C>::HELLO, 0);
            self.lanes.ring();
        }
        (self.phase, self.fault, self.limit) = (Phase::Down, fault, self.sent);
        self.shut();
    }
}
