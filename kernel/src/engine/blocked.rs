//! A blocking send or receive of one run of bytes, which its own caller moves along.
//!
//! Its record lies on that caller's stack, and no table or queue points to it. So it waits behind
//! every request that was started earlier, and needs none of the code for requests.

use moc_hal::{Hal, Table, Wait};

use super::fetch::stop_bulk;
use super::records::Record;
use super::{ANY_PEER, Call, Engine, Flags, Phase, Prompt, Stage};
use crate::config::Config;
use crate::error::{Error, Fault};
use crate::names::Status;

pub(crate) struct Blocked {
    /// [`Stage::Vacant`] until the call has a link. [`Stage::Queued`] asks for a hand-over.
    record: Record,
    /// What that link's `lost_at` was at the last look.
    lost_at: u32,
    sends: bool,
    /// The send has the message ID in its record's `entry`.
    has_id: bool,
}

impl Blocked {
    /// The call's buffer is no list, and a send's length fits 32 bits.
    #[inline(always)]
    pub fn new(call: &Call, sends: bool) -> Self {
        Self { record: Record::new(call, Stage::Vacant), lost_at: 0, sends, has_id: false }
    }

    /// Whether another look would do nothing for it.
    #[inline(always)]
    pub fn has_ended(&self) -> bool {
        self.record.stage > Stage::Moving
    }

    /// Whether it is a send that must join a backlog, having had no effect so far.
    #[inline(always)]
    pub fn must_queue(&self) -> bool {
        self.record.stage == Stage::Queued
    }

    #[inline(always)]
    pub fn call(&self) -> Call {
        let Record { tag, context, peer, flags, .. } = self.record;
        Call { buffer: self.record.buffer(Flags::empty()), tag, context, peer, flags, scope: 0 }
    }

    /// A receive's message, with its source as a rank in the world.
    #[inline(always)]
    pub fn status(&self) -> Status {
        self.record.status()
    }

    /// What it waits for, unless the tables show that.
    #[inline(always)]
    pub fn why(&self) -> Option<Wait> {
        let Record { tag, peer, .. } = self.record;
        match self.sends {
            true if self.has_id => None,
            true => Some(Wait::Send { peer: peer.into(), tag: Some(tag), collective: false }),
            false => Some(self.record.wait()),
        }
    }
}

impl<C: Config, H: Hal> Engine<C, H> {
    /// Moves the call along, and says whether to look again without sleeping.
    ///
    /// # Safety
    ///
    /// Its buffer is valid, for a receive writable and left alone, until [`end`](Self::end).
    #[inline]
    pub unsafe fn look(&mut self, call: &mut Blocked) -> bool {
        if self.has_lost(call) {
            return true;
        }
        let mut moved = false;
        if call.record.stage <= Stage::New {
            // SAFETY: the caller's promise.
            moved = unsafe { self.approach(call) };
        }
        let (peer, record) = (call.record.peer, &mut call.record);
        if peer == ANY_PEER || (C::SHORT_WAYS && record.stage > Stage::Moving) {
            return moved;
        }
        let link = &mut self.links[peer];
        (call.lost_at, record.stage) = (link.lost_at, record.stage.max(Stage::New));
        // SAFETY: the caller's promise.
        let result = unsafe {
            if link.phase == Phase::Down {
                record.stage = Stage::Lost;
                Ok(true)
            } else if call.sends {
                self.push(call)
            } else if record.stage == Stage::Moving {
                link.fetch_blocked(record, &mut self.shared, self.incarnation)
            } else {
                Ok(false)
            }
        };
        moved | self.guard_moves(peer, result)
    }

    /// Ends the call if its peer has been lost since its last look, even if that has been
    /// acknowledged by another task.
    fn has_lost(&self, call: &mut Blocked) -> bool {
        let record = &mut call.record;
        let waits = matches!(record.stage, Stage::New | Stage::Queued | Stage::Moving);
        let lost = waits && self.links[record.peer].lost_at != call.lost_at;
        if lost {
            record.stage = Stage::Lost;
        }
        lost
    }

    /// Brings the call's links up to date, and looks there for a receive's message.
    #[inline(always)]
    unsafe fn approach(&mut self, call: &mut Blocked) -> bool {
        // SAFETY: the caller's promise.
        if C::SHORT_WAYS && !call.sends && unsafe { self.approach_promptly(call) } {
            return false;
        }
        let wanted = call.record.peer;
        let ((mut peer, mut left), mut moved) = (self.sources(wanted), false);
        while left != 0 {
            // A step would copy messages that are cheaper left in their slots.
            let link = &mut self.links[peer];
            let settled = C::SHORT_WAYS
                && link.is_current()
                && (call.sends || link.review(Some(&mut call.record)));
            moved |= !settled && self.step(peer);
            let next = self.next_peer(peer);
            if call.sends || settled || self.links[peer].review(Some(&mut call.record)) {
                if wanted == ANY_PEER {
                    self.wildcard_turn = next;
                }
                break;
            }
            (peer, left) = (next, left - 1);
        }
        moved
    }

    /// Says whether the prompt way has ended the receive, or has found that nothing is there.
    #[inline(always)]
    unsafe fn approach_promptly(&mut self, call: &mut Blocked) -> bool {
        let mut status = Status::EMPTY;
        // SAFETY: the caller's promise.
        let stage = match unsafe { self.receive_in_turn(&call.call(), &mut status) } {
            Prompt::Received => Stage::Done,
            Prompt::Withdrawn => Stage::Withdrawn,
            Prompt::Empty => return true,
            Prompt::Declined => return false,
        };
        let record = &mut call.record;
        (record.peer, record.tag) = (status.source.0, status.tag.0);
        (record.done, record.stage) = (status.len as u32, stage);
        true
    }

    /// Sends the message if there is room, and looks for the receiver's verdict.
    #[inline(always)]
    unsafe fn push(&mut self, call: &mut Blocked) -> Result<bool, Fault> {
        let (peer, record) = (call.record.peer, &mut call.record);
        let mut link = &mut self.links[peer];
        if record.stage == Stage::New {
            if link.sends.first().is_some() {
                record.stage = Stage::Queued;
                return Ok(true);
            }
            if !link.has_room()? {
                return link.lanes.health().map(|()| false);
            }
            let (buffer, may_copy) = (record.buffer(Flags::empty()), record.flags.is_empty());
            if may_copy && link.may_inline(buffer.len) {
                // SAFETY: the caller's promise, and the length was just allowed.
                unsafe { link.put_inline(record.context, record.tag, buffer) };
                link.lanes.health()?;
                record.stage = Stage::Done;
                return Ok(true);
            }
            let Some(id) = link.take_id(record.context)? else {
                self.shared.starved = true;
                if H::TRACES {
                    self.awaited = Some(Table::Ids);
                }
                return Ok(false);
            };
            (record.stage, record.entry, call.has_id) = (Stage::Moving, id as u16, true);
            link.sends[id].begin(&Call { flags: Flags::empty(), ..call.call() });
            // SAFETY: the caller's promise.
            if may_copy && !unsafe { self.stage_if_medium(peer, id) } {
                return Ok(true);
            }
            link = &mut self.links[peer];
            let flags = if C::STAGED == 0 { Flags::empty() } else { link.sends[id].flags };
            link.offer(id, flags & Flags::STAGED);
            link.lanes.health()?;
            if flags.contains(Flags::STAGED) {
                call.record.stage = Stage::Done;
                return Ok(true);
            }
        }
        let id = usize::from(call.record.entry);
        link.settle(id)?;
        call.record.stage = link.sends[id].stage;
        Ok(false)
    }

    /// Gives the call up if it is unfinished, releases its buffer, and gives its result.
    #[inline]
    pub fn end(&mut self, call: &mut Blocked) -> Result<(), Error> {
        self.has_lost(call);
        let (peer, record) = (call.record.peer, &mut call.record);
        let mut stage = record.stage;
        if call.has_id {
            let link = &mut self.links[peer];
            stage = link.let_go(record.entry.into());
            let landed = link.lanes.health();
            self.guard(peer, landed);
        } else if !call.sends {
            stop_bulk(self.hal, record, &mut self.shared);
            if stage == Stage::Moving {
                self.links[peer].asks.forget(record.entry);
                self.put_back(peer, record.entry.into());
                stage = Stage::New;
            }
            record.trace_release(self.hal);
        }
        self.wake_starved();
        let whole = stage == Stage::Done && record.done <= record.len;
        if whole { Ok(()) } else { Err(self.explain(peer, stage)) }
    }
}
