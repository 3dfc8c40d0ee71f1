//! Zephyr's ICMsg: a ring of packets each way, and a handshake that binds the two sides.

mod packets;

use core::cell::Cell;
use core::fmt;
use core::task::Waker;

use moc_hal::{Fence, Interrupts};

use self::packets::Packets;
use crate::endpoint::{Attempts, Endpoint, Received, UNUSUAL};
use crate::error::{Error, Flaw};
use crate::memory::Memory;
use crate::wait::{Waitable, Waits};

/// How the first packet begins where there are no sessions.
const MAGIC: [u8; 13] = *b"Em1l1K0rn3li4";

/// The settings with which a Zephyr peer was built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IcmsgConfig {
    /// The devicetree's `dcache-alignment`.
    pub dcache_alignment: usize,
    /// Whether its `unbound` is `"enable"` or `"detect"`. Only then may either side restart.
    pub has_sessions: bool,
    /// `CONFIG_PBUF_RX_READ_BUF_SIZE`. A longer message would stop the peer for good, and so is refused.
    pub longest: usize,
}

impl IcmsgConfig {
    /// Zephyr's defaults, which have no sessions.
    pub const PLAIN: Self = Self { dcache_alignment: 0, has_sessions: false, longest: 128 };

    /// With sessions, for which Zephyr needs a `dcache-alignment` of at least 8.
    pub const SESSIONS: Self = Self { has_sessions: true, dcache_alignment: 8, ..Self::PLAIN };
}

/// One end of an ICMsg link, which has one [`endpoint`](Self::endpoint). Both ends are alike.
///
/// It has no thread, and works only inside a call or a poll. Tasks and interrupt handlers of one core may share it.
pub struct Icmsg<H: 'static> {
    hal: &'static H,
    tx: Packets,
    rx: Packets,
    kick: usize,
    longest: usize,
    has_sessions: bool,
    /// Why the link cannot be used.
    state: Cell<Result<(), Error>>,
    /// This side's session and the peer's, or 0.
    sessions: [Cell<u16>; 2],
    /// Whether the next receive, and the next send, have to tell of a restart.
    has_restart_for_receive: Cell<bool>,
    has_restart_for_send: Cell<bool>,
    restarts: Cell<u32>,
    waits: Waits,
}

// SAFETY: every cell is used only within `masked`, where no other code that can get at the port runs.
#[allow(unsafe_code)]
unsafe impl<H: Interrupts + Sync> Sync for Icmsg<H> {}

// A derived one would read the cells with no mask.
impl<H> fmt::Debug for Icmsg<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Icmsg").finish_non_exhaustive()
    }
}

impl<H: Interrupts> Icmsg<H> {
    /// Opens a link that sends in `tx` and receives in `rx`. The peer has them the other way round, as its
    /// `rx-region` and `tx-region`. This does not wait for the peer.
    ///
    /// To kick the peer, it passes `kick` to the port's `ring`. That may not be this core's own rank, which
    /// wakes its tasks.
    pub fn new(
        hal: &'static H,
        tx: Memory,
        rx: Memory,
        config: IcmsgConfig,
        kick: usize,
    ) -> Result<Self, Error> {
        if kick == hal.rank() {
            return Err(Flaw::Doorbell.into());
        }
        if tx.span.overlaps(rx.span) {
            return Err(Flaw::Ring.into());
        }
        let first = config.dcache_alignment.max(if config.has_sessions { 8 } else { 4 });
        let (tx, rx) = (Packets::new(hal, &tx, first)?, Packets::new(hal, &rx, first)?);
        let link = Self {
            hal,
            longest: config.longest.min(tx.longest()),
            tx,
            rx,
            kick,
            has_sessions: config.has_sessions,
            state: Cell::new(Err(Error::Down)),
            sessions: Default::default(),
            has_restart_for_receive: Cell::new(false),
            has_restart_for_send: Cell::new(false),
            restarts: Cell::new(0),
            waits: Waits::default(),
        };
        link.open();
        let _ = link.poll();
        Ok(link)
    }

    /// See [`Link::with_timer`](crate::Link::with_timer). An ICMsg peer never kicks when it makes room.
    #[must_use]
    pub fn with_timer(mut self, wake_soon: fn(&Waker)) -> Self {
        self.waits.timer = Some(wake_soon);
        self
    }

    /// What sends and receives.
    pub fn endpoint(&self) -> Endpoint<'_, Self> {
        Endpoint::new(self, &(), 0)
    }

    /// The most bytes of a message that it sends.
    pub fn longest(&self) -> usize {
        self.longest
    }

    /// Goes on with the handshake without waiting, and says whether the link is up.
    pub fn poll(&self) -> Result<(), Error> {
        self.hal.masked(|| self.tend())
    }

    /// How often the peer has closed the link or opened it anew, as far as this core has seen.
    pub fn restarts(&self) -> u32 {
        self.hal.masked(|| self.restarts.get())
    }

    /// Opens the link anew, after the peer has failed. Without sessions it is also the answer to
    /// [`Error::Restarted`], which every call gives until then.
    pub fn reopen(&self) {
        self.hal.masked(|| self.open());
        self.hal.ring(self.hal.rank());
    }

    /// Ends this side's session, so that the peer knows. Every call then gives [`Error::Closed`].
    pub fn close(&self) {
        self.hal.masked(|| {
            self.state.set(Err(Error::Closed));
            self.has_restart_for_receive.set(false);
            self.has_restart_for_send.set(false);
            if self.has_sessions {
                self.rx.handshake.store(self.hal, 0);
            }
        });
        self.hal.ring(self.kick);
        self.hal.ring(self.hal.rank());
    }

    fn open(&self) {
        let hal = self.hal;
        self.state.set(Err(Error::Down));
        self.rx.at.set(0);
        if self.has_sessions {
            // The peer may still have either of these for this side's session.
            let (last, known) =
                (self.rx.handshake.load(hal) as u16, (self.tx.handshake.load(hal) >> 16) as u16);
            let mut session = last.max(self.sessions[0].get());
            while session == 0 || session == last || session == known {
                session = session.wrapping_add(1);
            }
            self.sessions[0].set(session);
            self.sessions[1].set(0);
            self.rx.handshake.store(hal, session.into());
            hal.fence(Fence::Release);
            self.rx.read_index.store(hal, 0);
        } else {
            self.tx.clear(hal);
            // It is sent unless the peer has spoilt the index, and that shows at the first send.
            let _ = self.tx.push(hal, &MAGIC, true);
        }
        hal.ring(self.kick);
    }

    /// Whether the peer is the one to which this side is bound.
    #[inline(always)]
    fn is_same_peer(&self) -> bool {
        if self.has_sessions {
            self.tx.handshake.load(self.hal) as u16 == self.sessions[1].get()
        } else {
            // A peer that starts sets this to 0.
            self.rx.read_index.load(self.hal) as usize == self.rx.at.get()
        }
    }

    /// Whether a peer with no sessions could start unseen, but for its first packet.
    #[inline(always)]
    fn may_be_magic(&self) -> bool {
        self.rx.at.get() == 0 && !self.has_sessions
    }

    fn lose_peer(&self) {
        self.restarts.set(self.restarts.get().wrapping_add(1));
        if self.has_sessions {
            self.has_restart_for_receive.set(true);
            self.has_restart_for_send.set(true);
            self.open();
        } else {
            // Two sides that each answered the other's opening with their own would never stop.
            self.state.set(Err(Error::Restarted));
        }
    }

    /// Follows the peer, and says whether the link is up.
    #[inline(never)]
    fn tend(&self) -> Result<(), Error> {
        if matches!(self.state.get(), Ok(()) | Err(Error::Failed { .. })) && !self.is_same_peer() {
            self.lose_peer();
        }
        if self.state.get() == Err(Error::Down)
            && if self.has_sessions { self.shake_hands() } else { self.take_magic() }
        {
            self.state.set(Ok(()));
            self.hal.ring(self.kick);
        }
        self.state.get()
    }

    /// Acknowledges the peer's session, and says whether it has done the same.
    fn shake_hands(&self) -> bool {
        let (hal, [own, peers]) = (self.hal, &self.sessions);
        let word = self.tx.handshake.load(hal);
        hal.fence(Fence::Acquire);
        if word as u16 != 0 && peers.replace(word as u16) != word as u16 {
            self.tx.clear(hal);
        }
        // A peer with a cache may have written an older word back.
        let answer = u32::from(peers.get()) << 16 | u32::from(own.get());
        // Zephyr shows its session before it listens for kicks, and then looks only when it gets one.
        if self.rx.handshake.load(hal) != answer || word as u16 != 0 {
            self.rx.handshake.store(hal, answer);
            hal.ring(self.kick);
        }
        word as u16 != 0 && (word >> 16) as u16 == own.get()
    }

    /// The length of the next packet, if that is the one with which a peer starts.
    #[inline(never)]
    fn magic_len(&self) -> Option<usize> {
        let mut start = [0; MAGIC.len()];
        self.rx.peek(self.hal, &mut start, true).ok().filter(|_| start == MAGIC)
    }

    fn take_magic(&self) -> bool {
        // Any other index is that of an earlier run, whose packets are old.
        let is_new = self.rx.read_index.load(self.hal) == 0;
        self.hal.fence(Fence::Acquire);
        is_new && self.magic_len().map(|len| self.rx.pop(self.hal, len)).is_some()
    }

    /// Cuts off a peer that has broken the protocol. One that opens the link anew only seems to.
    #[inline(never)]
    fn checked(&self, error: Error) -> Error {
        if let Error::Failed { .. } = error {
            self.state.set(Err(error));
            self.hal.ring(self.hal.rank());
            self.hal.fence(Fence::Acquire);
            return self.tend().err().unwrap_or(Error::Down);
        }
        error
    }

    /// The length of the next message, of which it copies what fits `into` a buffer.
    #[inline(always)]
    fn peek(&self, into: &mut [u8]) -> Result<usize, Error> {
        if self.state.get().is_ok() && !self.has_restart_for_receive.get() {
            let found = self.rx.peek(self.hal, into, true);
            self.hal.fence(Fence::Acquire);
            let is_magic = self.may_be_magic() && found.is_ok() && self.magic_len().is_some();
            if self.is_same_peer() && !is_magic {
                return found.map_err(|error| self.checked(error));
            }
            self.lose_peer();
        }
        Err(Error::Down)
    }

    /// Sees to the link after a receive has found it down, and says whether to try again.
    #[inline(never)]
    fn tend_for_receive(&self) -> Result<(), Error> {
        let tended = self.tend();
        self.has_restart_for_send.set(false);
        if self.has_restart_for_receive.take() { Err(Error::Restarted) } else { tended }
    }
}

impl<H: Interrupts> Waitable for Icmsg<H> {
    type Hal = H;

    fn hal(&self) -> &H {
        self.hal
    }

    fn waits(&self) -> &Waits {
        &self.waits
    }

    #[inline(always)]
    fn needs_timer(&self, lack: Error) -> bool {
        matches!(lack, Error::Full)
    }
}

impl<H: Interrupts> Attempts for Icmsg<H> {
    type Slot = ();

    #[inline(always)]
    fn send_quickly(&Endpoint { link, .. }: &Endpoint<'_, Self>, bytes: &[u8]) -> bool {
        link.hal.masked(
            #[inline(always)]
            || {
                let is_usual = link.state.get().is_ok()
                    && !link.has_restart_for_send.get()
                    && bytes.len().wrapping_sub(1) < link.longest;
                let is_sent =
                    is_usual && link.is_same_peer() && link.tx.push(link.hal, bytes, false).is_ok();
                if is_sent {
                    link.hal.ring(link.kick);
                }
                is_sent
            },
        )
    }

    #[inline(always)]
    fn receive_quickly(
        &Endpoint { link, .. }: &Endpoint<'_, Self>,
        into: &mut [u8],
        received: &mut Received,
    ) -> Result<(), Error> {
        link.hal.masked(
            #[inline(always)]
            || {
                if link.state.get().is_err()
                    || link.has_restart_for_receive.get()
                    || link.may_be_magic()
                {
                    return Err(UNUSUAL);
                }
                let found = link.rx.peek(link.hal, into, false);
                link.hal.fence(Fence::Acquire);
                match found {
                    Ok(len) if link.is_same_peer() => {
                        received.len = len;
                        link.rx.pop(link.hal, len);
                        Ok(())
                    }
                    Err(Error::Empty) if link.is_same_peer() => Err(Error::Empty),
                    _ => Err(UNUSUAL),
                }
            },
        )
    }

    #[inline(always)]
    fn try_send(&Endpoint { link, .. }: &Endpoint<'_, Self>, bytes: &[u8]) -> Result<(), Error> {
        if bytes.len().wrapping_sub(1) >= link.longest {
            return Err(if bytes.is_empty() {
                Error::NoBytes
            } else {
                Error::TooLong { limit: link.longest as u32 }
            });
        }
        link.hal.masked(|| {
            let tended = link.tend();
            // What was meant for the peer that is gone must not go to the next unasked.
            if link.has_restart_for_send.take() {
                return Err(Error::Restarted);
            }
            tended?;
            link.tx.push(link.hal, bytes, true).map_err(|error| link.checked(error))?;
            link.hal.ring(link.kick);
            Ok(())
        })
    }

    #[inline(always)]
    fn try_receive(
        &Endpoint { link, .. }: &Endpoint<'_, Self>,
        into: &mut [u8],
        received: &mut Received,
    ) -> Result<(), Error> {
        link.hal.masked(|| {
            for _ in 0..2 {
                match link.peek(into) {
                    Err(Error::Down) => link.tend_for_receive()?,
                    found => {
                        received.len = found?;
                        link.rx.pop(link.hal, received.len);
                        return Ok(());
                    }
                }
            }
            // The peer has opened the link again meanwhile, and kicks.
            Err(Error::Empty)
        })
    }

    fn is_ready(&Endpoint { link, .. }: &Endpoint<'_, Self>) -> Result<(), Error> {
        link.hal.masked(|| {
            let found = link.tend().and_then(|()| link.peek(&mut []).map(drop));
            if link.has_restart_for_receive.get() {
                Ok(())
            } else {
                found.or_else(|lack| link.state.get().and(Err(lack)))
            }
        })
    }
}
