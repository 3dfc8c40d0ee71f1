//! The lone way: a blocking send or receive of one run of bytes, while no request has ever been
//! made. Nothing else can enter the kernel before it ends, so it needs no place in any queue.

use moc_hal::{Hal, Table, Wait};

use super::records::Record;
use super::{ANY_PEER, Call, Engine, Flags, Phase, Stage};
use crate::config::Config;
use crate::error::{Error, Fault};
use crate::names::Status;

/// Such a call, on its caller's stack.
pub(crate) struct Lone {
    record: Record,
    sends: bool,
    /// The send has the message ID in its record's `entry`.
    has_id: bool,
}

impl Lone {
    /// The call's buffer is no list, and a send's length fits 32 bits.
    #[inline(always)]
    pub fn new(call: &Call, sends: bool) -> Self {
        Self { record: Record::new(call), sends, has_id: false }
    }

    #[inline(always)]
    pub fn has_ended(&self) -> bool {
        self.record.stage > Stage::Moving
    }

    /// The call, and whether it sends.
    #[inline(always)]
    pub fn call(&self) -> (Call, bool) {
        let Record { tag, context, peer, flags, .. } = self.record;
        let buffer = self.record.buffer(Flags::empty());
        (Call { buffer, tag, context, peer, flags, scope: 0 }, self.sends)
    }

    /// A receive's message, with its source as a rank in the world.
    #[inline(always)]
    pub fn status(&self) -> Status {
        self.record.status()
    }

    /// Takes over the status of the request that stood in for it.
    pub fn set_status(&mut self, Status { source, tag, len }: Status) {
        (self.record.peer, self.record.tag, self.record.done) = (source.0, tag.0, len as u32);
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
    pub unsafe fn look(&mut self, call: &mut Lone) -> bool {
        let moved = call.record.stage == Stage::New && self.approach(call);
        let (peer, record) = (call.record.peer, &mut call.record);
        if peer == ANY_PEER {
            return moved;
        }
        let link = &mut self.links[peer];
        // SAFETY: the caller's promise.
        let result = unsafe {
            if link.phase == Phase::Down {
                Err(link.fault)
            } else if call.sends {
                self.push(call)
            } else if record.stage == Stage::Moving {
                link.fetch_alone(record, &mut self.bulk, self.incarnation)
            } else {
                Ok(false)
            }
        };
        if result.is_err() {
            call.record.stage = Stage::Lost;
        }
        moved | self.guard_moves(peer, result)
    }

    /// Brings the call's links up to date, and looks there for a receive's message.
    #[inline(always)]
    fn approach(&mut self, call: &mut Lone) -> bool {
        let wanted = call.record.peer;
        let ((mut peer, mut left), mut moved) = (self.sources(wanted), false);
        while left != 0 {
            moved |= self.step(peer);
            if !call.sends && self.links[peer].review(Some(&mut call.record)) {
                self.served(wanted, peer);
                break;
            }
            (peer, left) = (self.next_peer(peer), left - 1);
        }
        moved
    }

    /// Sends the message if there is room, and looks for the receiver's verdict.
    #[inline(always)]
    unsafe fn push(&mut self, lone: &mut Lone) -> Result<bool, Fault> {
        let ((call, _), record) = (lone.call(), &mut lone.record);
        let link = &mut self.links[call.peer];
        if record.stage == Stage::New {
            if !link.has_room()? {
                return link.lanes.health().map(|()| false);
            }
            if !call.flags.contains(Flags::SYNCHRONOUS) && link.may_inline(call.buffer.len) {
                // SAFETY: the caller's promise, and the length was just allowed.
                unsafe { link.put_inline(call.context, call.tag, call.buffer) };
                record.stage = Stage::Done;
                return link.lanes.health().map(|()| false);
            }
            let Some(id) = link.take_id(call.context)? else {
                if H::TRACES {
                    self.awaited = Some(Table::Ids);
                }
                return Ok(false);
            };
            (record.entry, lone.has_id) = (id as u16, true);
            link.sends[id].begin(&Call { flags: Flags::empty(), ..call });
            link.offer(id, Flags::empty());
            link.lanes.health()?;
        }
        let id = usize::from(record.entry);
        link.settle(id)?;
        record.stage = link.sends[id].stage;
        Ok(false)
    }

    /// Gives the call up if it is unfinished, releases its buffer, and gives its result. Its last
    /// look came after any loss of its peer.
    #[inline]
    pub fn end(&mut self, call: &mut Lone) -> Result<(), Error> {
        let (peer, record) = (call.record.peer, &mut call.record);
        let mut stage = record.stage;
        if call.has_id {
            let link = &mut self.links[peer];
            stage = link.let_go(record.entry.into());
            let landed = link.lanes.health();
            self.guard(peer, landed);
        } else if !call.sends {
            self.bulk.stop(self.hal, record);
            if stage == Stage::Moving {
                let link = &mut self.links[peer];
                link.asks.forget(record.entry);
                (link.arrivals[record.entry].stage, stage) = (Stage::New, Stage::New);
            }
            record.trace_release(self.hal);
        }
        let whole = stage == Stage::Done && record.done <= record.len;
        if whole { Ok(()) } else { Err(self.explain(peer, stage)) }
    }
}
