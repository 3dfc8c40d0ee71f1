//! All that this rank knows of one peer, and the handshake that brings the pair up.

use moc_hal::{Event, Fence, Hal};

use super::lane::{Lanes, OwnHeader};
use super::pieces::Asks;
use super::records::{Arrival, Outgoing};
use super::short::Gate;
use crate::bus::trace;
use crate::capacity::Array;
use crate::config::Config;
use crate::error::{Error, Fault, check};
use crate::pool::Pool;
use crate::wire::header;
use crate::wire::lane::{FIRST_SEQUENCE, Layout};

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

pub(crate) struct Newcomer {
    pub incarnation: u32,
    /// Whether its settings let the two talk.
    agreement: Result<(), Fault>,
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
    /// This rank has asked to be rung for acknowledgements.
    pub wanting: bool,
    /// The incarnation last greeted.
    pub incarnation: u32,
    pub lanes: Lanes<C, H>,
    pub outward: Gate,
    pub inward: Gate,
    pub phase: Phase,
    pub fault: Fault,
    pub notices_made: u16,
    pub notices_seen: u16,
    pub asks: Asks,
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
    /// # Safety
    ///
    /// `this` is valid for writes and all zeros.
    #[inline(always)]
    pub unsafe fn start(this: *mut Self, lanes: Lanes<C, H>) {
        // SAFETY: the caller's promise; zeros are valid for the other fields.
        unsafe {
            (&raw mut (*this).lanes).write(lanes);
            (&raw mut (*this).fault).write(Fault::Restarted);
            (*this).shut();
        }
    }

    #[inline(always)]
    pub fn is_up(&self) -> bool {
        self.phase == Phase::Up
    }

    /// Whether it is up, and the peer's greeting shows no restart.
    #[inline(always)]
    pub fn is_current(&self) -> bool {
        self.is_up() && self.check_hello().is_ok()
    }

    /// The error for a call that names this peer while it is down.
    pub fn loss(&self) -> Error {
        Error::lost(self.lanes.peer, self.fault)
    }

    /// Sends every call by the general way, until the gates are opened again.
    #[inline(always)]
    pub fn shut(&mut self) {
        if C::SHORT_WAYS {
            self.inward |= Gate::SHUT;
            self.outward |= Gate::SHUT;
        }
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
        let word = self.lanes.header_reader();
        let echo = word(header::SEEN + 4 * self.lanes.hal.rank())?;
        // A restart voids the incarnation first, so it is read after whatever it vouches for.
        self.lanes.hal.fence(Fence::Acquire);
        check(word(header::INCARNATION)? == self.incarnation, Fault::Restarted)?;
        check(echo == ours, Fault::Disowned)
    }

    /// The peer's header, if it shows another incarnation than before.
    pub fn newcomer(&self) -> Result<Option<Newcomer>, Fault> {
        let (hal, word) = (self.lanes.hal, self.lanes.header_reader());
        let incarnation = word(header::INCARNATION)?;
        if incarnation == 0 || incarnation == self.incarnation {
            return Ok(None);
        }
        hal.fence(Fence::Acquire);
        if word(header::SETTINGS)? != header::MAGIC {
            return Ok(None);
        }
        let (mut agreement, mut index) = (Ok(()), 1);
        while agreement.is_ok() && index < header::SETTING_COUNT {
            let theirs = word(header::SETTINGS + 4 * index)?;
            (agreement, index) = (header::compare::<C>(index, hal.ranks(), theirs), index + 1);
        }
        hal.fence(Fence::Acquire);
        Ok((word(header::INCARNATION)? == incarnation)
            .then_some(Newcomer { incarnation, agreement }))
    }

    /// Takes the handshake as far as it will go, and says whether the link came up.
    pub fn handshake(&mut self, ours: u32) -> Result<bool, Fault> {
        if let Some(Newcomer { incarnation, agreement }) = self.newcomer()? {
            self.incarnation = incarnation;
            match agreement {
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
        trace(self.lanes.hal, || Event::Linked { peer: self.lanes.peer.into() });
        Ok(true)
    }

    /// Starts this rank's lane in the peer's window afresh.
    fn greet(&mut self, ours: u32) -> Result<(), Fault> {
        (self.sent, self.limit, self.taken) = (FIRST_SEQUENCE, FIRST_SEQUENCE, FIRST_SEQUENCE);
        (self.wanting, self.notices_made, self.notices_seen) = (false, 0, 0);
        (self.asks, self.phase) = (Asks::NONE, Phase::Greeted);
        self.lanes.mend();
        // No order is needed here: a peer that still reads the old lane looks at this rank's
        // header before it believes a fetch or blames anybody.
        let mut word = Layout::<C>::HELLO;
        self.lanes.store(word, ours);
        while let Some(next) = Layout::<C>::next_to_clear(word) {
            word = next;
            self.lanes.store(word, 0);
        }
        self.lanes.store(Layout::<C>::ACK, Layout::<C>::ack(FIRST_SEQUENCE, 0));
        self.lanes.health()
    }

    fn set_echo(&self, echo: u32) {
        self.lanes.hal.fence(Fence::Release);
        OwnHeader::of(self.lanes.hal).set(header::SEEN + 4 * usize::from(self.lanes.peer), echo);
        self.lanes.ring();
    }

    /// Takes the link down. A peer that may still be running is told, since the buffers lent to it
    /// are about to be released.
    pub fn cut(&mut self, fault: Fault) {
        if fault != Fault::Restarted && matches!(self.phase, Phase::Greeted | Phase::Up) {
            // The complement is no echo, yet still keeps the peer from using that number again.
            self.set_echo(!self.incarnation);
            self.lanes.mend();
            self.lanes.announce(Layout::<C>::HELLO, 0);
        }
        (self.phase, self.fault) = (Phase::Down, fault);
        self.shut();
    }
}
