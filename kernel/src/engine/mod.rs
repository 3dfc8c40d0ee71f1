//! The protocol's state machine. It never waits: [`Kernel`](crate::Kernel) does that.
//!
//! A record's buffer is valid from the start of its call until [`Engine::finish`], or for
//! [`Flags::POLLED`] whenever the record is [`Engine::present`]. That is the promise behind every
//! `unsafe` copy here.

mod fetch;
mod in_place;
mod inspect;
mod lane;
mod link;
mod matching;
mod pieces;
mod progress;
mod prompt;
mod queue;
mod records;
mod send;
mod short;
mod staging;

use moc_hal::{Fence, Hal, Reach, Table};

use self::fetch::Bulk;
use self::lane::{Lanes, set_header};
pub(crate) use self::link::{Link, Phase};
pub(crate) use self::prompt::Prompt;
use self::records::Incoming;
pub(crate) use self::records::{ANY_PEER, Call, Flags, Kind, Stage, Ticket};
pub(crate) use self::short::{Gate, Slot, Waiting};
use crate::bmalloc::Block;
use crate::capacity::sealed::Storage;
use crate::capacity::{Array, Capacity};
use crate::config::Config;
use crate::error::{Error, Fault, StartError};
use crate::names::{Rank, Status, Tag};
use crate::pool::Pool;
use crate::wire::{self, header};

/// The counters come first, where short offsets reach them.
#[repr(C)]
pub(crate) struct Engine<C: Config, H: 'static> {
    /// The requests that somebody owns or that have yet to leave. While there are none, a call
    /// owes no progress to anything but itself.
    pub pending: u32,
    pub hal: &'static H,
    pub incarnation: u32,
    /// How many times a peer has been lost.
    pub losses: u32,
    /// The request whose future is being polled.
    pub present: Ticket,
    /// How many receives are unmatched, and how many are fetching.
    posted: u16,
    fetching: u16,
    /// The peer whose lane gets the next spare look.
    turn: u8,
    /// The peer that a wildcard receive tries first.
    wildcard_turn: u8,
    /// A call found a table full, so other tasks must be woken when an entry is freed.
    starved: bool,
    /// For a port that traces: the table in which a blocking call has just found no room.
    pub awaited: Option<Table>,
    /// Interrupt handlers may send.
    interruptible: bool,
    /// A bit for each peer that was lost with a buffered send. Flush reports them.
    pub undelivered: u32,
    bulk: Bulk,
    /// Set once futures are in use: frees the piece buffers that idle futures hold.
    pub unclog: Option<fn(&mut Self)>,
    pub links: Array<Link<C, H>, C::Ranks>,
    /// Its queue holds the unmatched and fetching receives, in posting order.
    pub receives: Pool<Incoming, C::Receives>,
    blocks: <C::Blocks as Storage>::Vec<Block>,
    /// A bit for each communicator that exists here. The world's is the first.
    pub contexts: Array<u32, C::ContextWords>,
}

impl<C: Config, H: Hal> Engine<C, H> {
    /// Whether `hal` offers what configuration `C` needs.
    pub fn admit(hal: &H) -> Result<(), StartError> {
        let (rank, ranks) = (hal.rank(), hal.ranks());
        if rank >= ranks || ranks > C::Ranks::N {
            return Err(StartError::Ranks { rank, ranks, most: C::Ranks::N });
        }
        let needed =
            hal.dma().map_or(1, |dma| moc_hal::Dma::limits(dma).align).max(hal.cache_line());
        if needed > C::LINE {
            return Err(StartError::LineTooSmall { line: C::LINE, needed });
        }
        let needed = wire::window_bytes::<C>(ranks);
        for owner in 0..ranks {
            let window = hal.window(owner);
            if window.len < needed {
                return Err(StartError::WindowTooSmall { len: window.len, needed });
            }
            if window.base & (C::LINE - 1) != 0 {
                return Err(StartError::WindowMisaligned { address: window.base, line: C::LINE });
            }
            let by_dma = owner != rank && window.reach.contains(Reach::DMA) && hal.dma().is_some();
            if !window.reach.contains(Reach::CPU) && !by_dma {
                return Err(StartError::WindowUnreachable { owner });
            }
        }
        Ok(())
    }

    /// Builds an engine in place, since a large one would not fit the stack, and greets the peers
    /// that are there.
    ///
    /// # Safety
    ///
    /// `this` is valid for writes and all zeros, and `hal` has passed [`admit`](Self::admit).
    pub unsafe fn start(this: *mut Self, hal: &'static H) {
        // SAFETY: zeros are valid for every field but those written here. Links past the last rank
        // get this rank's own lanes, and are never used.
        let this = unsafe {
            (&raw mut (*this).hal).write(hal);
            (&raw mut (*this).awaited).write(None);
            (&raw mut (*this).blocks).write(C::Blocks::empty());
            let links = (&raw mut (*this).links).cast::<Link<C, H>>();
            for peer in 0..C::Ranks::N {
                let lanes = Lanes::new(hal, if peer < hal.ranks() { peer } else { hal.rank() });
                (&raw mut (*links.add(peer)).lanes).write(lanes);
            }
            &mut *this
        };
        this.receives.reset();
        this.contexts[0usize] = 1;
        this.incarnation = this.next_incarnation();
        this.write_header();
        for peer in 0..this.ranks() {
            this.links[peer].shut();
            this.links[peer].sends.reset();
            this.links[peer].arrivals.reset();
            this.step(peer);
        }
    }

    /// A number that no peer can take for an earlier run of this rank.
    fn next_incarnation(&self) -> u32 {
        let latest = || self.links[self.hal.rank()].lanes.header(header::LATEST).unwrap_or(0);
        // Counts are spread out, so that no skip below reaches the number of a later boot.
        let counted = self.hal.boot_count().map(|count| count.rotate_left(7));
        let mut next = counted.unwrap_or_else(latest).wrapping_add(1);
        // Each echo rules out two numbers. The bound holds even if a peer keeps changing its echo.
        let (mut peer, mut skips) = (0, 2 * moc_hal::MAX_RANKS);
        while peer < self.ranks() {
            let echo = self.links[peer].lanes.echo().unwrap_or(0);
            peer += 1;
            if next == 0 || (skips != 0 && (echo == next || echo == !next)) {
                (next, peer, skips) = (next.wrapping_add(1), 0, skips.saturating_sub(1));
            }
        }
        next
    }

    fn write_header(&self) {
        let hal = self.hal;
        set_header(hal, header::INCARNATION, 0);
        set_header(hal, header::LATEST, self.incarnation);
        hal.fence(Fence::Release);
        let settings = header::settings::<C>(hal.ranks());
        for index in 0..(header::SEEN - header::SETTINGS) / 4 + hal.ranks() {
            set_header(
                hal,
                header::SETTINGS + 4 * index,
                settings.get(index).copied().unwrap_or(0),
            );
        }
        hal.fence(Fence::Release);
        set_header(hal, header::INCARNATION, self.incarnation);
        // Of two ranks that start together, at least one sees the other.
        hal.fence(Fence::Full);
    }

    #[inline(always)]
    pub fn ranks(&self) -> u8 {
        self.hal.ranks() as u8
    }

    /// Wakes this core's other tasks, for something that no peer will ring for.
    pub fn wake_tasks(&self) {
        self.hal.ring(self.hal.rank());
    }

    /// Gives the result of a link's work, taking the link down on a fault.
    #[inline(always)]
    fn guard<T: Default>(&mut self, peer: u8, result: Result<T, Fault>) -> T {
        result.unwrap_or_else(|fault| {
            self.lose(peer, fault);
            T::default()
        })
    }

    /// Whether [`finish`](Self::finish) would give the request's natural end.
    #[inline]
    pub fn is_finished(&mut self, ticket: Ticket) -> bool {
        match ticket.kind {
            Kind::Sent => true,
            Kind::Send => self.send_is_finished(ticket.peer, ticket.index),
            Kind::Receive => self.receives[ticket.index].stage >= Stage::Holding,
        }
    }

    /// Asks for a request to end with no effect, if it still can.
    pub fn cancel(&mut self, ticket: Ticket) {
        match ticket.kind {
            Kind::Sent => {}
            Kind::Send => self.cancel_send(ticket.peer, ticket.index),
            Kind::Receive => self.cancel_receive(ticket.index),
        }
    }

    /// Ends a request, giving it up if it is unfinished, and releases its buffer. A receive that
    /// was matched fills in `status`, with the source as a rank in the world.
    #[inline]
    pub fn finish(&mut self, ticket: Ticket, status: &mut Status) -> Result<(), Error> {
        let (peer, stage) = match ticket.kind {
            Kind::Sent => return Ok(()),
            Kind::Send => (ticket.peer, self.finish_send(ticket.peer, ticket.index)),
            Kind::Receive => {
                let stage = self.finish_receive(ticket.index);
                let receive = &self.receives[ticket.index];
                let (source, tag) = (Rank(receive.peer), Tag(receive.tag));
                *status = Status { source, tag, len: receive.done as usize };
                (receive.peer, stage)
            }
        };
        if core::mem::take(&mut self.starved) {
            self.wake_tasks();
        }
        match stage {
            Stage::Done if ticket.kind == Kind::Send => Ok(()),
            Stage::Done if status.len <= self.receives[ticket.index].capacity as usize => Ok(()),
            stage => Err(self.explain(peer, stage)),
        }
    }

    /// The error for a request that ended at `stage` without success.
    #[cold]
    pub fn explain(&self, peer: u8, stage: Stage) -> Error {
        match stage {
            Stage::Done => Error::Truncated,
            Stage::Cancelled => Error::Cancelled,
            Stage::Withdrawn => Error::Withdrawn { peer: Rank(peer) },
            Stage::Moving => Error::Unconfirmed,
            Stage::Lost => self.links[peer].loss(),
            // Settings that differ are the likelier cause of a silence than a stale header.
            _ if peer != ANY_PEER && self.links[peer].phase == Phase::Refusing => {
                self.links[peer].loss()
            }
            _ => Error::TimedOut,
        }
    }

    /// The error for a table with no room, noting that somebody may wait for some.
    fn full(&mut self, table: Table) -> Error {
        self.starved = true;
        Error::Full(table)
    }
}
