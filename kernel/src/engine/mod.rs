//! The protocol's state machine. It never waits: [`Kernel`](crate::Kernel) does that.
//!
//! A record's buffer is valid from the start of its call until its end, or for [`Flags::POLLED`]
//! whenever the record is [`Engine::present`]. That is the promise behind every `unsafe` copy here.

mod arrivals;
mod backlog;
mod clog;
mod fetch;
mod ids;
mod in_place;
mod inspect;
mod lane;
mod link;
mod lone;
mod pieces;
mod posted;
mod progress;
mod prompt;
mod queue;
mod records;
mod requests;
mod short;
mod staging;
mod start;

use moc_hal::{Hal, Table};

use self::fetch::Bulk;
pub(crate) use self::link::{Link, Phase};
pub(crate) use self::lone::Lone;
pub(crate) use self::progress::Round;
pub(crate) use self::prompt::Prompt;
use self::records::Record;
pub(crate) use self::records::{ANY_PEER, Call, Flags, Kind, Stage, Ticket};
use self::requests::Requests;
pub(crate) use self::short::{Gate, Slot, Waiting};
use crate::bmalloc::Block;
use crate::capacity::Array;
use crate::capacity::sealed::Storage;
use crate::config::Config;
use crate::error::{Error, Fault};
use crate::names::Rank;
use crate::pool::Pool;

/// The counters come first, where short offsets reach them.
#[repr(C)]
pub(crate) struct Engine<C: Config, H: Hal + 'static> {
    /// The requests that somebody owns or that have yet to leave. While there are none, a call
    /// owes no progress to anything but itself.
    pub pending: u32,
    pub hal: &'static H,
    pub incarnation: u32,
    /// How many times a peer has been lost.
    pub losses: u32,
    /// Set once requests are in use.
    requests: Option<&'static Requests<C, H>>,
    /// The request whose future is being polled.
    pub present: Ticket,
    /// How many of the posted receives are unmatched, and how many are fetching.
    posted: u16,
    fetching: u16,
    /// The peer whose lane gets the next spare look.
    turn: u8,
    /// The peer that a wildcard receive tries first.
    wildcard_turn: u8,
    /// For a port that traces: the table in which a blocking call has just found no room.
    pub awaited: Option<Table>,
    /// Interrupt handlers may send.
    interruptible: bool,
    /// A bit for each peer that was lost with a buffered send. Flush reports them.
    pub undelivered: u32,
    bulk: Bulk,
    /// A call found a table full, so other tasks must be woken when an entry is freed.
    starved: bool,
    /// Set once futures are in use: frees the piece buffers that idle futures hold.
    unclog: Option<fn(&mut Self)>,
    pub links: Array<Link<C, H>, C::Ranks>,
    /// Its queue holds the unmatched and fetching receives, in posting order.
    pub receives: Pool<Record, C::Receives>,
    blocks: <C::Blocks as Storage>::Vec<Block>,
    /// A bit for each communicator that exists here. The world's is the first.
    pub contexts: Array<u32, C::ContextWords>,
}

impl<C: Config, H: Hal> Engine<C, H> {
    #[inline(always)]
    pub fn ranks(&self) -> u8 {
        self.hal.ranks() as u8
    }

    /// Wakes this core's other tasks, for something that no peer will ring for.
    #[inline]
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

    /// [`guard`](Self::guard) for work that says whether anything moved. A loss counts as that.
    #[inline(always)]
    fn guard_moves(&mut self, peer: u8, moved: Result<bool, Fault>) -> bool {
        match moved {
            Ok(moved) => moved,
            Err(fault) => {
                self.lose(peer, fault);
                true
            }
        }
    }

    /// The error for a call that ended at `stage` without success.
    #[cold]
    pub fn explain(&self, peer: u8, stage: Stage) -> Error {
        // Settings that differ are the likelier cause of a silence than a stale header.
        let is_refused = || peer != ANY_PEER && self.links[peer].phase == Phase::Refusing;
        match stage {
            Stage::Done => Error::Truncated,
            Stage::Cancelled => Error::Cancelled,
            Stage::Withdrawn => Error::Withdrawn { peer: Rank(peer) },
            Stage::Moving => Error::Unconfirmed,
            _ if stage == Stage::Lost || is_refused() => self.links[peer].loss(),
            _ => Error::TimedOut,
        }
    }

    /// The error for a table with no room, noting that somebody may wait for some.
    fn full(&mut self, table: Table) -> Error {
        self.starved = true;
        Error::Full(table)
    }
}
